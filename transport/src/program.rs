//! A link that is the stdio of a child process.

use std::process::{Command, Stdio};

use drover_protocol::{Code, Error, Result};
use drover_system::process::{self, Group, Signal};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};

use super::Connection;
use super::output_tail::TailReader;

/// A child that ends, with those it started, when this is dropped or the host dies.
pub struct Program {
    child: Child,
    group: Option<Group>,
}

impl Program {
    pub fn start(mut command: Command) -> Result<(Self, ChildStdin, ChildStdout, ChildStderr)> {
        let program = command.get_program().to_string_lossy().into_owned();
        process::detach(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
        process::end_with_parent(&mut command);
        let mut child = tokio::process::Command::from(command).kill_on_drop(true).spawn().map_err(|cause| {
            Error::new(Code::Unreachable, format!("can't run {program}: {cause}"))
                .hint("check that it is installed, and on PATH")
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three were piped")
        };
        Ok((Self { group: child.id().map(Group::led_by), child }, stdin, stdout, stderr))
    }

    pub fn pid(&self) -> Option<u32> {
        self.child.id()
    }

    /// How it ended, in words.
    pub async fn wait(&mut self) -> String {
        let status = self.child.wait().await;
        self.end_group();
        status.map_or_else(|cause| cause.to_string(), |status| status.to_string())
    }

    /// Only once, since the id of a group that has emptied may be given out again.
    fn end_group(&mut self) {
        if let Some(group) = self.group.take() {
            group.signal(Signal::TERM);
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.end_group();
    }
}

pub fn spawn(command: Command, machine: &str) -> Result<Connection> {
    let (mut program, writer, reader, stderr) = Program::start(command)?;
    let pid = program.pid();
    let stderr_tail = TailReader::of(stderr);
    let machine = machine.to_owned();
    let ended = Box::pin(async move {
        let status = program.wait().await;
        Error::new(
            Code::Unreachable,
            stderr_tail.finish().await.append_to(&format!("the link to {machine} ended ({status})")),
        )
    });
    Ok(Connection { reader: Box::new(reader), writer: Box::new(writer), pid, ended })
}
