//! Logs a panic, with its place and a backtrace. The hook runs before an abort too.

use std::backtrace::Backtrace;
use std::io::{self, Write};
use std::panic::PanicHookInfo;

use super::LogFile;
use super::cause::first_line_unquoted;

const BACKTRACE_LINES: usize = 120;

/// Replaces Rust's own hook, which prints the message unmasked.
pub(super) fn install_hook(file: LogFile) {
    std::panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map_or_else(|| "an unknown place".to_owned(), ToString::to_string);
        let report = format!("panicked at {place}: {}", message_of(panic));
        tracing::error!("{report}");
        log_backtrace();
        // The host shows a sidecar's stderr as the cause of a lost link.
        if !file.is_collecting_own_stderr() {
            let _ = writeln!(io::stderr(), "{}", super::mask(&report));
        }
    }));
}

fn message_of(panic: &PanicHookInfo) -> String {
    if let Some(literal) = panic.payload().downcast_ref::<&'static str>() {
        return (*literal).to_owned();
    }
    // A formatted message may quote a prompt, as that of a bad string index does.
    first_line_unquoted(panic.payload_as_str().unwrap_or("it has no message"))
}

fn log_backtrace() {
    let backtrace = Backtrace::force_capture().to_string();
    if !backtrace.contains("drover") {
        return tracing::error!("backtrace: none, since this binary has no symbols");
    }
    for line in backtrace.lines().take(BACKTRACE_LINES) {
        tracing::error!("backtrace: {}", line.trim());
    }
}
