//! A line of a process's log: `TIME ROLE[PID] LEVEL TEXT`. One from a box may hold anything.

use drover_protocol::domain::log::LogLevel;
use serde::Serialize;

use super::style::{ATTENTION, BAD, PLAIN, paint};

/// Twice what drover writes.
const LONGEST_LINE: usize = 4 << 10;

/// A line in another format has only its `text`.
#[derive(Debug, Default, Serialize)]
pub struct LogLine<'a> {
    #[serde(skip)]
    whole: &'a str,
    time: Option<&'a str>,
    process: Option<&'a str>,
    pid: Option<u32>,
    level: Option<LogLevel>,
    text: &'a str,
}

impl<'a> LogLine<'a> {
    pub fn parse(line: &'a str) -> Self {
        let whole = &line[..line.floor_char_boundary(LONGEST_LINE)];
        Self::with_fields(whole).unwrap_or(Self { whole, text: whole, ..Self::default() })
    }

    fn with_fields(whole: &'a str) -> Option<Self> {
        let (time, rest) = whole.split_once(' ')?;
        let (process, rest) = rest.split_once('[')?;
        let (pid, rest) = rest.split_once("] ")?;
        let (level, text) = rest.split_once(' ')?;
        let pid = pid.parse().ok()?;
        let level = level.parse().ok()?;
        Some(Self { whole, time: Some(time), process: Some(process), pid: Some(pid), level: Some(level), text })
    }

    pub fn styled(&self) -> String {
        let style = match self.level {
            Some(LogLevel::Error) => BAD,
            Some(LogLevel::Warn) => ATTENTION,
            _ => PLAIN,
        };
        paint(style, self.whole) + "\n"
    }
}
