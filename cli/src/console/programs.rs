//! Lets another program have the terminal: a pager, an editor or a shell.

use std::io::{IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use drover_protocol::{Error, Result};
use drover_system::home::Home;
use drover_system::process;
use tokio::signal::unix::SignalKind;

use super::{in_wanted_colours, listen, print, size_of};

fn first_set(variables: &[&str]) -> Option<String> {
    variables.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.trim().is_empty()))
}

pub fn editor_command() -> String {
    first_set(&["VISUAL", "EDITOR"]).unwrap_or_else(|| "vi".to_owned())
}

/// This program, for one of its own commands.
pub fn drover(home: &Home, args: &[String]) -> Result<Command> {
    let mut command =
        Command::new(process::own_binary().map_err(|cause| Error::io("find drover's own binary", cause))?);
    command.args(args).env("DROVER_HOME", &home.dir);
    Ok(command)
}

/// Runs a program to its end, and returns its exit code. Ctrl-C is the program's meanwhile.
pub async fn hand_over(command: &mut Command) -> Result<u8> {
    let _control_c = listen(SignalKind::interrupt())?;
    let name = command.get_program().display().to_string();
    let mut command = tokio::process::Command::from(std::mem::replace(command, Command::new("")));
    let status = command.status().await.map_err(|cause| Error::io(format!("run {name}"), cause))?;
    Ok(status.code().or_else(|| Some(128 + status.signal()?)).and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}

/// Prints styled text, through the user's pager if a terminal can't show it at once.
pub fn page(styled: &str) {
    let is_long = size_of(std::io::stdout()).is_some_and(|size| styled.lines().count() >= size.rows.into());
    if !is_long || !std::io::stdin().is_terminal() || !show_in_pager(&in_wanted_colours(styled)) {
        print(styled);
    }
}

/// False if there is no pager.
fn show_in_pager(text: &str) -> bool {
    const NOT_FOUND: i32 = 127;
    let _control_c = listen(SignalKind::interrupt());
    let mut pager = Command::new("sh");
    pager.arg("-c").arg(
        first_set(&["DROVER_PAGER", "PAGER"])
            .unwrap_or_else(|| "command -v less >/dev/null && exec less -R; exit 127".to_owned()),
    );
    // Colours, no paging of what fits, and the text stays on the screen.
    pager.env("LESS", first_set(&["LESS"]).unwrap_or_else(|| "FRX".to_owned()));
    let Ok(mut pager) = pager.stdin(Stdio::piped()).spawn() else { return false };
    // The user may quit before the end.
    drop(pager.stdin.take().map(|mut stdin| stdin.write_all(text.as_bytes())));
    pager.wait().is_ok_and(|status| status.code() != Some(NOT_FOUND))
}
