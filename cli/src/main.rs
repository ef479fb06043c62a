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

use drover_protocol::Result;
use drover_protocol::host::{Progress, Relocation};
use drover_system::home::Home;

struct LinkedHost;

impl commands::Daemon for LinkedHost {
    async fn serve(&self, home: Home) {
        drover_host::run(home).await;
    }

    async fn serve_gate(&self) -> Result<()> {
        drover_host::serve_gate().await
    }

    async fn watch(&self, home: &Home) -> Result<()> {
        drover_host::watch(home).await
    }

    async fn relocate(
        &self,
        home: &Home,
        wanted: Relocation,
        interactive: bool,
        report: impl AsyncFnMut(Progress) -> Result<Option<String>>,
    ) -> Result<()> {
        drover_host::relocate(home, wanted, interactive, report).await
    }
}

fn main() -> ExitCode {
    if let Some(code) = drover_transport::askpass::run_if_asked() {
        return code;
    }
    let args: Vec<OsString> = std::env::args_os().collect();
    match args.split_at_checked(2) {
        Some(([_, role], rest)) if role == "sidecar" => drover_sidecar::main(rest),
        _ => commands::main(&args, LinkedHost),
    }
}
