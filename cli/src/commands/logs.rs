use std::time::Duration;

use drover_protocol::domain::log::{KeepersAsked, LogCursor, LogLevel, LogText};
use drover_protocol::host::{ReadLog, SetLogLevel};
use drover_protocol::{Code, Error, Result};
use drover_system::{files, process};

use super::{Context, Exit};
use crate::console;
use crate::show::log_line::LogLine;

const FOLLOW_EVERY: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct Args {
    /// Print the log of this session's keeper
    session: Option<String>,
    /// Print the log of this machine's sidecar [default: the host's log]
    #[arg(long, value_name = "MACHINE")]
    on: Option<String>,
    /// Go on with new lines
    #[arg(long, short)]
    follow: bool,
    /// Set the level until that process ends: error, warn, info or debug. With --on, also for the machine's keepers
    #[arg(long)]
    level: Option<LogLevel>,
}

pub async fn run(context: &mut Context, Args { session, on, follow, level }: Args) -> Exit {
    if let Some(level) = level {
        let command = SetLogLevel { machine: on.clone(), session: session.clone(), level };
        let keepers = context.client.call(&command).await.map_err(with_hint)?;
        let words = describe_change(&command, keepers);
        if !follow {
            return context.done(&serde_json::json!({"level": level, "keepers": keepers}), &words);
        }
        console::remark(&words);
    }
    let mut read = ReadLog { machine: on, session, after: None };
    let mut is_link_down = false;
    loop {
        let outcome = if read.machine.is_none() && read.session.is_none() {
            read_host_log(context, read.after.as_ref()).await
        } else {
            context.client.call(&read).await
        };
        match outcome {
            Ok(log) => {
                print(&log.text, context.json);
                read.after = log.cursor;
                is_link_down = false;
            }
            Err(error) if follow && is_about_the_link(&error) => {
                if !std::mem::replace(&mut is_link_down, true) {
                    console::remark(&format!("waiting for the link: {}", error.message));
                }
            }
            Err(error) => return Err(with_hint(error)),
        }
        if !follow {
            return Ok(0);
        }
        tokio::time::sleep(FOLLOW_EVERY).await;
    }
}

/// Reads the file itself, so that it works when the host can't start. A host that may be on a box is asked first.
pub async fn read_host_log(context: &mut Context, after: Option<&LogCursor>) -> Result<LogText> {
    process::require_no_sandbox()?;
    if context.client.home.has_been_moved()
        && let Ok(log) = context.client.call(&ReadLog { machine: None, session: None, after: after.cloned() }).await
    {
        return Ok(log);
    }
    let home = &context.client.home;
    let log = home.log_file();
    // A host that runs moves its stderr to its log by itself.
    if log.has_stderr() && files::try_lock(&home.lock()).is_ok_and(|lock| lock.is_some()) {
        log.collect_stderr("client");
    }
    log.read(after).map_err(|cause| Error::io(format!("read {}", home.log().display()), cause))
}

fn print(text: &str, json: bool) {
    for line in text.lines().map(LogLine::parse) {
        if json {
            console::print_json(&line);
        } else {
            console::print(&line.styled());
        }
    }
}

fn is_about_the_link(error: &Error) -> bool {
    use Code::*;
    matches!(error.code, Unreachable | NeedsSignIn | HostKeyChanged | NoSidecar | InstallFailed)
}

fn with_hint(error: Error) -> Error {
    if error.code == Code::UnknownSession {
        return error
            .hint("drover ls lists them; for a machine's log, and a lane that failed to start, use --on MACHINE");
    }
    if !is_about_the_link(&error) {
        return error;
    }
    let also = error.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
    error.hint(format!("drover logs prints the host's log, which says when the link went down{also}"))
}

fn describe_change(command: &SetLogLevel, KeepersAsked { changed, unchanged }: KeepersAsked) -> String {
    let level = command.level.name();
    match (&command.session, &command.machine) {
        (Some(session), _) if changed > 0 => format!("the keeper of {session} logs at the level {level}"),
        (Some(session), _) if unchanged > 0 => {
            format!("the keeper of {session} keeps its level: it runs an older drover, or gave no answer")
        }
        (Some(session), _) => {
            format!("{session} has no keeper now; the next one gets the level of its machine's sidecar")
        }
        (None, Some(machine)) if unchanged > 0 => format!(
            "the sidecar on {machine} logs at the level {level}; keepers changed: {changed}, \
             too old or not answering: {unchanged}"
        ),
        (None, Some(machine)) => format!("the sidecar on {machine} and its keepers log at the level {level}"),
        (None, None) => format!("the host logs at the level {level}"),
    }
}
