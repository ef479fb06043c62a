//! Turns events and views into text for people. Nothing here does I/O.

pub mod log_line;
pub mod sessions;
pub mod style;
mod table;
pub mod text;
pub mod tool;
mod transcript;
pub mod window;
pub mod workflow;

use drover_protocol::Error;
use drover_protocol::domain::conversation::Choices;
use drover_protocol::domain::lane::{LeftOut, name_some};

use self::style::{ACTIVE, BAD, BOLD, DIM, GOOD, PLAIN, paint};
pub use self::table::table;
pub use self::transcript::Transcript;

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

pub fn patch(patch: &str) -> String {
    let mut in_hunk = false;
    let line = |line: &str| {
        in_hunk = line.starts_with("@@") || in_hunk && !line.starts_with("diff ");
        let style = match line.as_bytes().first() {
            _ if !in_hunk => BOLD,
            Some(b'@') => ACTIVE,
            Some(b'+') => GOOD,
            Some(b'-') => BAD,
            _ => PLAIN,
        };
        paint(style, line) + "\n"
    };
    patch.lines().map(line).collect()
}
