//! `drover`: the command line. This file alone links the host and the sidecar, so that one installed file is enough.

mod acp;
mod client;
mod commands;
mod console;
mod editor;
mod sdk;
mod show;
mod ui;

use std::ffi::OsString;
use std::process::ExitCode;

fn main() -> ExitCode {
    if let Some(code) = drover_transport::askpass::run_if_asked() {
        return code;
    }
    let args: Vec<OsString> = std::env::args_os().collect();
    match args.split_at_checked(2) {
        Some(([_, role], rest)) if role == "sidecar" => drover_sidecar::main(rest),
        _ => commands::main(&args, drover_host::run),
    }
}
