//! Reaching a box: links, logins, signing in, and putting the sidecar there.

/// Makes a test of a function for each transport named.
macro_rules! over {
    ($test:ident: $($transport:ident),+) => {
        mod $test {
            $(#[test]
            #[ignore = "needs sshd"]
            fn $transport() {
                super::$test(stringify!($transport));
            })+
        }
    };
}

mod busybox;
mod install;
mod jump_host;
mod link;
mod login_shell;
mod platforms;
mod sign_in;
mod ssh_config;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::rig::{Finished, Rig};

/// Its box runs, and is not added yet.
fn rig_with_box(mut rig: Rig) -> Rig {
    rig.start_box();
    rig.machine = "box";
    rig
}

/// Moves the rig's `drover` into the folder "bin", where the test decides what lies beside it.
fn install_host(rig: &mut Rig) {
    fs::create_dir(rig.path("bin")).unwrap();
    assert!(Command::new("cp").arg(&rig.binary).arg(rig.path("bin/drover")).status().unwrap().success());
    rig.binary = rig.path("bin/drover");
    rig.machine = "box";
}

fn add_args(rig: &Rig, transport: &str) -> Vec<String> {
    let config = rig.sshd().ssh_config().to_str().unwrap().to_owned();
    let via = format!("ssh -F {config} box");
    let way: &[&str] =
        if transport == "via" { &["--via", &via] } else { &["box", "--ssh-config", &config, "--transport", transport] };
    ["machine", "add", "box"].iter().chain(way).map(|&arg| arg.to_owned()).collect()
}

fn add_as_json(rig: &Rig, transport: &str) -> Finished {
    rig.run(&add_args(rig, transport).iter().map(String::as_str).chain(["--json"]).collect::<Vec<_>>())
}

/// `prefix` runs on the box.
fn add_via(rig: &Rig, name: &str, prefix: &[&str]) -> Finished {
    let via = format!("{} {}", rig.way_in(), shlex::try_join(prefix.iter().copied()).unwrap());
    rig.run(&["machine", "add", name, "--json", "--via", &via])
}

/// They win over what the box's ssh config had.
fn put_first_in_config(rig: &Rig, lines: &str) {
    let config = rig.sshd().ssh_config();
    fs::write(&config, format!("{lines}\n{}", fs::read_to_string(&config).unwrap())).unwrap();
}

fn write_script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Has the fake agent run `command` on the rig's machine, in a new session, and returns what it printed.
#[track_caller]
fn output_there(rig: &Rig, command: &str) -> String {
    let name = format!("s{}", rig.sessions().len());
    rig.start_fake(&name, "full", &[&run_step(&format!("({command}) >{name}.out 2>&1"))]);
    rig.run(&["wait", &name]).ok();
    fs::read_to_string(rig.workdir().join(format!("{name}.out"))).unwrap().trim().to_owned()
}

fn run_step(command: &str) -> String {
    format!("{{ run = {} }}", Value::from(command))
}

/// Cuts the link, and waits for the next.
fn reconnect(rig: &Rig) {
    let before = rig.wait_until("box", |machine| machine["link"] == "up")["sidecar"]["pid"].clone();
    rig.sshd().cut();
    rig.wait_until("box", |machine| machine["link"] == "up" && machine["sidecar"]["pid"] != before);
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
