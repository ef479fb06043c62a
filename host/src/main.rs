//! `drover`: the command line, the host behind it, and the sidecar that it puts on a box.

mod access;
mod authority;
mod cli;
mod client;
mod console;
mod credentials;
mod daemon;
mod editor;
mod home;
mod http;
mod pattern;
mod reach;
mod show;
mod station;
mod store;
mod web;
mod workflow;

use std::ffi::OsString;
use std::process::ExitCode;

fn main() -> ExitCode {
    if let Some(code) = reach::askpass::run_if_asked() {
        return code;
    }
    let args: Vec<OsString> = std::env::args_os().collect();
    match args.split_at_checked(2) {
        Some(([_, role], rest)) if role == "sidecar" => drover_sidecar::main(rest),
        _ => cli::main(&args),
    }
}
