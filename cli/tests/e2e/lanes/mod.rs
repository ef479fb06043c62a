//! Lanes, on real git.

mod budget;
mod bytes;
mod cancelling;
mod commits;
mod conflicts;
mod conversions;
mod filter_changes;
mod folder_env;
mod forward;
mod history;
mod hooks;
mod keeping;
mod landing;
mod large_repository;
mod lives;
mod moving;
pub mod publishing;
mod real_agents;
mod repositories;
mod restoring;
mod reviewing;
mod sandboxed;
mod slow_git;
mod starting;
mod undo;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::rig::{Finished, Rig};

/// Runs a script as the rig's user, and returns what it printed.
#[track_caller]
pub fn sh(rig: &Rig, dir: impl AsRef<Path>, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(dir).env_clear().envs(&rig.env).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

#[track_caller]
pub fn at_home(rig: &Rig, script: &str) -> String {
    sh(rig, rig.project(), script)
}

/// Makes the rig's project a repository with one commit. Only the local user has an identity.
pub fn with_repo(rig: Rig) -> Rig {
    at_home(
        &rig,
        "git config --global user.name Shepherd; git config --global user.email shepherd@example.com
         git config --global init.defaultBranch main; git init -q
         seq 20 > list; echo 'a flock' > README; echo .env > .gitignore; git add .; git commit -qm First",
    );
    rig
}

/// The same, and the rig's box has a clone of its own, where its sessions work.
pub fn with_repo_on_box(rig: Rig) -> Rig {
    let rig = with_repo(rig);
    clone_to_box(&rig);
    rig
}

fn clone_to_box(rig: &Rig) {
    sh(rig, rig.path("box/project"), "git clone -q ../../project .");
}

pub fn set_project(rig: &Rig, lines: &str) {
    fs::create_dir_all(rig.project().join(".drover")).unwrap();
    fs::write(rig.project().join(".drover/project.toml"), format!("version = 1\n{lines}")).unwrap();
}

/// Starts the fake agent on the first of these scripts, each of which is a turn.
pub fn run_with(rig: &Rig, name: &str, options: &[&str], scripts: &[&str]) -> Finished {
    let turns: Vec<String> =
        scripts.iter().map(|script| format!("{{ run = {} }}", serde_json::json!(script))).collect();
    let scenario = rig.scenario(&name.replace('/', "-"), &turns.iter().map(String::as_str).collect::<Vec<_>>());
    let args =
        ["run", "fake", "go", "--name", name, "--on", rig.machine, "--mode", "full", "--scenario", &scenario, "--json"];
    rig.run(&[&args, options].concat())
}

/// Returns its folder.
pub fn lane(rig: &Rig, name: &str, scripts: &[&str]) -> PathBuf {
    run_with(rig, name, &["--lane"], scripts).ok();
    dir_of(rig, name)
}

pub fn dir_of(rig: &Rig, name: &str) -> PathBuf {
    rig.session(name)["dir"].as_str().unwrap().into()
}

/// What the fake agent heard, once its script has run out.
pub fn heard(rig: &Rig, name: &str) -> String {
    rig.run(&["send", name, "next", "--json"]).ok().json().pop().unwrap()["result"].as_str().unwrap().to_owned()
}

/// Has each git that a keeper starts run this script first.
pub fn before_keepers_git(rig: &mut Rig, script: &str) {
    let git = at_home(rig, "command -v git");
    let wrapper =
        format!("#!/bin/sh\nif grep -qzx keeper /proc/$PPID/cmdline; then\n{script}\nfi\nexec {git} \"$@\"\n");
    rig.put_program("wrapper/git", &wrapper);
    let path = format!("{}:{}", rig.path("wrapper").display(), rig.env["PATH"]);
    rig.env.insert("PATH".to_owned(), path);
}

/// Every file but git's own, with its kind, its mode and its content.
pub const LISTING: &str =
    r"find . -name .git -prune -o ! -type d -printf '%p %y %m %l ' -exec cksum {} \; 2>/dev/null | sort";

/// Odd names, a binary file, a link and a program.
pub const ODD_FILES: &str = r#"mkdir -p 'a dir'; echo 1 > 'a dir/-ünï "cödé" *'; echo 2 > "$(printf 'new\nline\377')"
    printf '\000\001\377' > blob.bin; ln -s README link; echo 'exit 0' > tool; chmod 755 tool"#;
