//! A link that is the stdio of a child process.

use std::process::{Command, Stdio};

use drover_protocol::{Code, Error, Result};
use drover_system::process;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Connection;

const KEPT_STDERR_BYTES: usize = 2 << 10;

pub fn spawn(mut command: Command, machine: &str) -> Result<Connection> {
    let program = command.get_program().to_string_lossy().into_owned();
    process::detach(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let mut child = tokio::process::Command::from(command)
        .kill_on_drop(true)
        .spawn()
        .map_err(|cause| Error::new(Code::Unreachable, format!("can't run {program}: {cause}")))?;
    let (Some(writer), Some(reader), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three were piped")
    };
    let (pid, last_words, machine) = (child.id(), tokio::spawn(end_of(stderr)), machine.to_owned());
    let ended = Box::pin(async move {
        let status = child.wait().await.map_or_else(|cause| cause.to_string(), |status| status.to_string());
        let last_words = last_words.await.unwrap_or_default();
        Error::new(Code::Unreachable, format!("the link to {machine} ended ({status})\n{last_words}").trim_end())
    });
    Ok(Connection { reader: Box::new(reader), writer: Box::new(writer), pid, ended })
}

async fn end_of(mut stream: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::new();
    while stream.read_buf(&mut kept).await.is_ok_and(|read| read > 0) {
        kept.drain(..kept.len().saturating_sub(KEPT_STDERR_BYTES));
    }
    String::from_utf8_lossy(&kept).into_owned()
}
