//! Turns events and views into text for people. Nothing here does I/O.

pub mod log_line;
pub mod patch;
pub mod plain_lines;
pub mod queue;
pub mod sessions;
pub mod status_line;
pub mod style;
mod table;
pub mod text;
pub mod tool;
mod transcript;
pub mod workflow;

use drover_protocol::Error;
use drover_protocol::domain::conversation::Choices;
use drover_protocol::domain::lane::{LeftOut, name_some};
use drover_protocol::host::{LOCAL, Landed};

use self::style::{BAD, DIM, paint};
pub use self::table::{table, table_within};
pub use self::transcript::Transcript;

pub fn warning(Error { message, hint, .. }: &Error) -> String {
    let hint = hint.as_ref().map(|hint| format!("\n  hint: {hint}")).unwrap_or_default();
    style::paint(style::ATTENTION, &format!("warning: {message}{hint}")) + "\n"
}

pub fn error(error: &Error) -> String {
    let message = text::inert(&error.message).replace('\n', "\n  ");
    let hint = error.hint.as_ref().map(|hint| format!("  {} {}\n", paint(DIM, "hint:"), text::inert(hint)));
    format!("{} {message}\n{}", paint(BAD.bold(), "error:"), hint.unwrap_or_default())
}

pub fn choices(Choices { model, effort, mode, account, on_limit, dump_wire }: &Choices) -> String {
    let dump = dump_wire.map(|is_on| if is_on { "on" } else { "off" }.to_owned());
    let on_limit = on_limit.as_ref().map(|steps| steps.join(","));
    let named = [
        ("model", model),
        ("effort", effort),
        ("mode", mode),
        ("account", account),
        ("on a limit", &on_limit),
        ("wire dump", &dump),
    ];
    named.iter().filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?))).collect::<Vec<_>>().join(", ")
}

pub fn rewound(to_turn: u64, files: bool) -> String {
    let place = if to_turn == 0 { "its start".to_owned() } else { format!("the end of turn {to_turn}") };
    format!("went back to {place}{}", if files { ", with its files" } else { "" })
}

pub fn undone(turn: u64, redo: bool, files: &[String]) -> String {
    match files {
        [] => format!("no file had to change for turn {turn}"),
        _ => format!("{} turn {turn}: {}", if redo { "brought back" } else { "undid" }, name_some(files, 10)),
    }
}

pub fn left_out(left_out: &LeftOut) -> Option<String> {
    left_out.name_some(5).map(|names| format!("left out of the checkpoints: {names}"))
}

pub fn landed(name: &str, Landed { machine, dir, base, commit }: &Landed) -> String {
    let machine = if machine == LOCAL { String::new() } else { format!("{machine}:") };
    match commit {
        Some(commit) => format!("landed {name} in {base} of {machine}{dir}, at {commit:.12}"),
        None => format!("{name} has nothing that {base} lacks"),
    }
}

pub fn prompt_to_settle(conflict: &Error) -> String {
    format!(
        "A merge is under way in your folder: {conflict}. Edit those files so that they keep what both sides \
         meant, with no conflict marker left. Don't commit, and don't abort the merge.\nSettle the conflicts now."
    )
}
