//! Numbers and times for people.

pub use drover_protocol::text::{clip, inert, inert_json};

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
