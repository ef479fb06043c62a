//! The page, the HTTP API, editors and notifications.

mod api;
mod devices;
mod editor;
mod notifications;
mod page;

use std::process::{Command, Stdio};

use crate::rig::{Rig, Running, repository};

/// Starts `drover web`, and returns it with its address.
fn serve(rig: &Rig) -> (Running, String) {
    let mut web = rig.spawn(&["web"]);
    let url = web.next_line().unwrap();
    (web, url)
}

/// Runs one of the scripts beside this file as the rig's user.
fn node(rig: &Rig, script: &str, args: &[&str]) -> Running {
    let tools = repository().join("target/web/node_modules");
    assert!(tools.exists(), "the web tools are missing; run scripts/install-web-tools");
    let mut command = Command::new("node");
    command.arg(repository().join("cli/tests/e2e/faces").join(script)).args(args).env_clear().envs(&rig.env);
    command.env("PATH", std::env::var("PATH").unwrap()).env("DROVER", &rig.binary).env("TOOLS", tools);
    command.envs(std::env::vars().filter(|(name, _)| ["DROVER_SCREENSHOTS", "DROVER_PAGE_TIMEOUT"].contains(&&**name)));
    command.current_dir(rig.project()).stdin(Stdio::piped());
    Running::start(command)
}
