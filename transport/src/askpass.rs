//! Brings ssh's prompts to the user. ssh runs this very binary under another name, and that asks
//! the host over a socket beside it.

use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use drover_protocol::Result;
use drover_protocol::format::json;
use drover_system::log::OrLog;
use drover_system::{process, socket};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use super::sign_in::SignIn;

const PROGRAM: &str = "drover-askpass";
const SOCKET: &str = "prompts";

#[derive(Serialize, Deserialize)]
enum Prompt {
    /// It takes no answer, like the request to touch a security key.
    Notice(String),
    Question {
        text: String,
        secret: bool,
    },
}

/// Plays ssh's askpass program, if that is what this process was started as.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut args = std::env::args_os();
    let program = args.next().map(PathBuf::from).filter(|program| program.ends_with(PROGRAM))?;
    let text = args.next().unwrap_or_default().to_string_lossy().trim_end().to_owned();
    let prompt = match std::env::var("SSH_ASKPASS_PROMPT").as_deref() {
        Ok("none") => Prompt::Notice(text),
        Ok("confirm") => Prompt::Question { text: format!("{text} (yes/no)"), secret: false },
        _ => Prompt::Question { secret: !text.contains("(yes/no") && !text.contains("'yes'"), text },
    };
    Some(relay(&program.with_file_name(SOCKET), &prompt).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn relay(socket: &Path, prompt: &Prompt) -> io::Result<()> {
    let mut host = std::os::unix::net::UnixStream::connect(socket)?;
    writeln!(host, "{}", json::to_value(prompt))?;
    let answer = io::BufReader::new(host).lines().next().ok_or(io::ErrorKind::UnexpectedEof)??;
    writeln!(io::stdout(), "{answer}")
}

/// The host's end.
pub(super) struct Prompts(UnixListener);

/// The askpass program that waits. Dropping it declines.
pub(super) struct PendingPrompt(BufReader<UnixStream>);

impl Prompts {
    /// Has `ssh` send its prompts here. `dir` is private to it.
    pub fn of(ssh: &mut Command, dir: &Path) -> io::Result<Self> {
        std::os::unix::fs::symlink(process::own_binary()?, dir.join(PROGRAM))?;
        ssh.env("SSH_ASKPASS", dir.join(PROGRAM)).env("SSH_ASKPASS_REQUIRE", "force");
        socket::listen(&dir.join(SOCKET)).map(Self)
    }

    pub async fn next(&self) -> PendingPrompt {
        PendingPrompt(BufReader::new(socket::accept(&self.0).await))
    }
}

impl PendingPrompt {
    /// Fails if the user gives no answer. ssh would otherwise try an empty password.
    pub async fn pass_on(mut self, sign_in: &SignIn) -> Result<()> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).await.or_log("read a prompt of ssh");
        match json::parse(&line) {
            Ok(Prompt::Question { text, secret }) => {
                let answer = sign_in.ask(&text, secret).await?;
                self.0.write_all(format!("{answer}\n").as_bytes()).await.or_log("give ssh the answer to its prompt");
            }
            Ok(Prompt::Notice(text)) => sign_in.announce(&text),
            Err(_) => tracing::warn!("the askpass program sent no readable prompt"),
        }
        Ok(())
    }
}
