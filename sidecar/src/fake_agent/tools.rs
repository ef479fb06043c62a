//! The fake agent's tools, which really read, write and run things.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use drover_capabilities::Access;
use drover_protocol::config::scenario::Step;
use drover_system::process::{self, Group, Signal};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

pub enum Rule {
    Allowed,
    Asks,
    Refused,
}

fn absolute(path: &str) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

/// The tool's name and input, if the step is a tool call.
pub fn call_of(step: &Step) -> Option<(&'static str, Value)> {
    let shown = |path: &str| absolute(path).to_string_lossy().into_owned();
    Some(match step {
        Step::Run(command) => ("Bash", json!({"command": command})),
        Step::Read(path) => ("Read", json!({"file_path": shown(path)})),
        Step::Write { path, content } => ("Write", json!({"file_path": shown(path), "content": content})),
        Step::Edit { path, old, new } => {
            ("Edit", json!({"file_path": shown(path), "old_string": old, "new_string": new}))
        }
        _ => return None,
    })
}

pub fn rule_for(step: &Step, access: Access) -> Rule {
    match (step, access) {
        (Step::Read(_), _) | (_, Access::Full) | (Step::Write { .. } | Step::Edit { .. }, Access::Edit) => {
            Rule::Allowed
        }
        (_, Access::Plan) => Rule::Refused,
        (_, Access::Ask | Access::Edit) => Rule::Asks,
    }
}

/// An error is what a failed tool reports.
pub async fn perform(step: &Step) -> io::Result<String> {
    match step {
        Step::Run(command) => run(command).await,
        Step::Read(path) => Ok(String::from_utf8_lossy(&std::fs::read(path)?).into_owned()),
        Step::Write { path, content } => {
            Path::new(path).parent().map_or(Ok(()), std::fs::create_dir_all)?;
            std::fs::write(path, content).map(|()| format!("Wrote {path}"))
        }
        Step::Edit { path, old, new } => match std::fs::read_to_string(path)?.split_once(old.as_str()) {
            Some((before, after)) => {
                std::fs::write(path, [before, new, after].concat()).map(|()| format!("Edited {path}"))
            }
            None => Err(io::Error::other(format!("{path} does not hold the text to replace"))),
        },
        _ => Err(io::Error::other("that step is no tool")),
    }
}

/// Kills a command that is given up on.
struct Running(Option<Group>);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = &self.0 {
            group.signal(Signal::KILL);
        }
    }
}

async fn run(script: &str) -> io::Result<String> {
    let (reader, writer) = io::pipe()?;
    let mut command = Command::new("sh");
    process::detach(command.args(["-c", script]).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer));
    let mut child = tokio::process::Command::from(command).spawn()?;
    let mut running = Running(child.id().map(Group::led_by));
    let mut reader = pipe::Receiver::from_owned_fd(reader.into())?;
    let mut output = Vec::new();
    // The command ends with its shell, though a daemon that it started may keep the pipe open.
    let status = loop {
        tokio::select! {
            Ok(1..) = reader.read_buf(&mut output) => {}
            status = child.wait() => break status?,
        }
    };
    running.0 = None;
    let _ = io::Read::read_to_end(&mut std::fs::File::from(reader.into_nonblocking_fd()?), &mut output);
    let output = String::from_utf8_lossy(&output).into_owned();
    match status.code() {
        Some(0) => Ok(output),
        code => Err(io::Error::other(format!("Exit code {}\n{output}", code.unwrap_or(-1)))),
    }
}
