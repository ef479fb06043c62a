//! A `/command` or a `!command`. Another `drover` carries it out, so each has all of its flags and its own words.

use std::process::Stdio;

use drover_protocol::{Error, Result};
use drover_system::process::{self, Group, Signal};
use tokio::io::AsyncReadExt;

use super::Chat;
use crate::console;
use crate::show::style::{BAD, BOLD, DIM, PLAIN, paint};
use crate::ui::app::App;
use crate::ui::tasks::Tasks;

/// So much of the end of its output is kept.
const KEPT_BYTES: usize = 256 << 10;

pub struct LocalCommand {
    pub line: String,
    pub output: Vec<u8>,
    is_cut: bool,
    group: Group,
}

impl LocalCommand {
    pub fn text(&self) -> String {
        anstream::adapter::strip_str(String::from_utf8_lossy(&self.output).trim_end()).to_string()
    }

    /// As Ctrl-C would in a shell.
    pub fn interrupt(&self) {
        self.group.signal(Signal::INT);
    }
}

impl Chat {
    /// The command goes on if the user turns to another session, and then ends in the banner.
    pub(super) fn run_command(&mut self, tasks: &Tasks, line: &str, args: &[String]) -> Result<()> {
        if let Some(running) = &self.command {
            return Err(Error::new(drover_protocol::Code::InUse, format!("{} is still running", running.line))
                .hint("Ctrl-C ends it"));
        }
        let failed = |cause| Error::io("run the command", cause);
        let (reader, writer) = std::io::pipe().map_err(failed)?;
        let mut command = console::drover(&tasks.home, args)?;
        // With no terminal it asks nothing, and with a group of its own it gets only the signal that is meant for it.
        process::detach(command.stdin(Stdio::null()).stdout(writer.try_clone().map_err(failed)?).stderr(writer));
        process::end_with_parent(&mut command);
        let mut child = tokio::process::Command::from(command).spawn().map_err(failed)?;
        let mut output = tokio::net::unix::pipe::Receiver::from_owned_fd(reader.into()).map_err(failed)?;
        let group = Group::led_by(child.id().unwrap_or_default());
        self.command = Some(LocalCommand { line: line.to_owned(), output: Vec::new(), is_cut: false, group });
        let (tasks, id, line) = (tasks.clone(), self.session_id.clone(), line.to_owned());
        tokio::task::spawn_local(async move {
            let mut last_words = Vec::new();
            let mut buffer = vec![0; 64 << 10];
            while let Ok(length @ 1..) = output.read(&mut buffer).await {
                last_words = buffer[..length].to_vec();
                let (id, line, bytes) = (id.clone(), line.clone(), last_words.clone());
                tasks
                    .update(move |app| app.chat_of(&id).into_iter().for_each(|chat| chat.add_output(&line, &bytes)))
                    .await;
            }
            let exit_code = child.wait().await.ok().and_then(|status| status.code()).unwrap_or(130);
            tasks.update(move |app| app.command_ended(&id, &line, exit_code, &last_words)).await;
        });
        Ok(())
    }

    fn add_output(&mut self, line: &str, bytes: &[u8]) {
        let Some(command) = self.command.as_mut().filter(|command| command.line == line) else { return };
        command.output.extend(bytes);
        let excess = command.output.len().saturating_sub(KEPT_BYTES);
        command.is_cut |= excess > 0;
        command.output.drain(..excess);
    }
}

impl App {
    fn command_ended(&mut self, session_id: &str, line: &str, exit_code: i32, last_words: &[u8]) {
        let ended = self.chat_of(session_id).and_then(|chat| Some((chat.command.take_if(|it| it.line == line)?, chat)));
        let Some((command, chat)) = ended else {
            let words = format!(
                "{line}: {}",
                String::from_utf8_lossy(last_words).trim_end().lines().next_back().unwrap_or("done")
            );
            return if exit_code == 0 { self.banner.say(&words) } else { self.banner.warn(&words) };
        };
        let mut painted = format!("\n{}\n", paint(BOLD, line));
        if command.is_cut {
            painted += &(paint(DIM, &format!("  only the last {} KiB are kept", KEPT_BYTES >> 10)) + "\n");
        }
        painted.extend(command.text().lines().map(|text| format!("  {}\n", paint(PLAIN, text))));
        if exit_code != 0 {
            painted += &paint(BAD, &format!("  exit code {exit_code}"));
        }
        chat.transcript.add_painted(painted);
    }
}
