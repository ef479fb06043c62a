//! Numbers and times for people.

pub use drover_protocol::text::{clip, inert, inert_json};
use unicode_width::UnicodeWidthStr;

pub fn duration(millis: u64) -> String {
    match millis / 1000 {
        ..60 => format!("{:.1}s", millis as f64 / 1000.0),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

pub fn count(number: u64) -> String {
    if number < 10_000 { number.to_string() } else { format!("{:.1}k", number as f64 / 1000.0) }
}

/// Such as "1 file" and "2 files".
pub fn counted(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// In its largest unit only.
pub fn age(millis: u64) -> String {
    match millis / 60_000 {
        0 => "now".to_owned(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..1440 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

/// Inert, on one line, and at most `columns` wide with its ellipsis.
pub fn fit(text: &str, columns: usize) -> String {
    let clipped = clip(&inert(text), columns);
    match columns.checked_sub(1) {
        _ if clipped.width() <= columns => clipped,
        Some(room) => clip(&clipped, room),
        None => String::new(),
    }
}
