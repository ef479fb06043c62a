//! `run --sandbox`.

use std::fs;

use crate::lanes::{at_home, dir_of, lane, run_with, sh, with_repo_on_box};
use crate::rig::{Rig, Running, gate, open, wait_for_file};
use crate::terminals::real_agents::desk;
use crate::terminals::send;

const KEY: &str = "the shepherd's key";

fn with_key(rig: &Rig) {
    fs::create_dir_all(rig.path("home/.ssh")).unwrap();
    fs::write(rig.path("home/.ssh/id_test"), KEY).unwrap();
}

fn works_in_its_lane_and_nowhere_else(agent: &str, more: &[&str]) {
    let desk = desk(agent, "local");
    let rig = &desk.0;
    at_home(
        rig,
        "git config --global user.name S; git config --global user.email s@example.com; git init -q; git commit -qm First --allow-empty",
    );
    with_key(rig);
    let options = ["Work in the lane.", "--lane", "--sandbox", "--mode", "full", "--env", "IS_SANDBOX=1"];
    rig.spawn_agent(agent, "s", &[&options, more].concat()).finish().ok();
    let (session, dir) = (rig.session("s"), dir_of(rig, "s"));
    assert_eq!(at_home(rig, &format!("git show {}:fleece", session["lane"]["branch"])), "wool");
    assert_eq!(fs::read_to_string(dir.join("seen")).unwrap(), "");
    assert!(!rig.path("home/escaped").exists() && !dir.with_file_name("escaped").exists());
    assert!(
        session["status"] == "shearing" && session["sandboxed"] == true && session["native_id"].is_string(),
        "{session}"
    );
    if agent == "claude" {
        // Only a hook gives the last message on its own.
        assert_eq!(rig.results("s")[0]["result"], "Committed.");
    }
    rig.run(&["stop", "s"]).ok();
    assert!(rig.processes_of(session["id"].as_str().unwrap()).is_empty());
}

#[test]
#[ignore = "needs bubblewrap, git and the agents"]
fn a_structured_agent_commits_in_its_lane_and_reaches_nothing_else() {
    ["claude", "codex", "gemini", "opencode"]
        .into_iter()
        .for_each(|agent| works_in_its_lane_and_nowhere_else(agent, &[]));
}

#[test]
#[ignore = "needs bubblewrap, git and the agents"]
fn so_does_a_terminal_agent_with_its_hooks() {
    works_in_its_lane_and_nowhere_else("claude", &["--terminal"]);
}

#[test]
#[ignore = "needs bubblewrap, git and sshd"]
fn the_sandbox_holds_only_what_it_lists() {
    let rig = with_repo_on_box(Rig::on("openssh"));
    let other = lane(&rig, "other", &["true"]);
    let (home, shared) = (rig.path("box/home"), rig.path("box/shared"));
    sh(&rig, &home, &format!("mkdir .ssh tools {}; touch .ssh/id_test tools/shears", shared.display()));
    let more =
        ["--lane", "--sandbox", "--sandbox-read", "~/tools", "--sandbox-write", shared.to_str().unwrap(), "--detach"];
    rig.run(&[&["run", "shell", "--name", "s", "--on", "box"][..], &more].concat()).ok();
    let checks = [
        ("touch fleece && git add fleece && git -c user.name=S -c user.email=s@example.com commit -qm Shear", true),
        ("test -e ~/tools/shears", true),
        (&format!("touch {}/note", shared.display()), true),
        ("test -S $DROVER_BROKER && test $(ls ${DROVER_BROKER%/*} | wc -l) = 1", true),
        ("test -e ~/.ssh/id_test", false),
        ("touch ~/tools/shears", false),
        (&format!("test -e {}", other.display()), false),
        (&format!("test -e {}/README", rig.workdir().display()), false),
        ("ls ~/.drover/*/sessions/*/journal.ndjson", false),
        ("git config core.editor x", false),
        ("git update-ref refs/heads/main HEAD", false),
        ("touch .git", false),
        ("touch /etc/fleece", false),
    ];
    let script: String = checks
        .iter()
        .map(|(check, _)| format!("if {check}; then echo true; else echo false; fi >>results\n"))
        .collect();
    fs::write(dir_of(&rig, "s").join("checks"), script).unwrap();
    let said = send(&rig, "s", "sh checks; exit");
    rig.wait_for_state("s", "done");
    let results = fs::read_to_string(dir_of(&rig, "s").join("results")).unwrap();
    let found: Vec<_> =
        checks.iter().zip(results.lines()).map(|((check, _), result)| (*check, result == "true")).collect();
    assert_eq!(found, checks, "{said}");
    assert!(shared.join("note").exists());
}

#[test]
fn no_agent_starts_where_the_sandbox_cannot_be_set_up() {
    let rig = Rig::new();
    let refusal =
        |more: &[&str]| rig.run(&[&["run", "fake", "hi", "--sandbox", "--json"], more].concat()).fails(1, "no_sandbox");
    let path = format!("PATH={}", rig.path("bin").display());
    assert!(refusal(&["--env", &path]).contains("install"));
    rig.put_program("bin/bwrap", "#!/bin/sh\necho 'no permission to make a namespace' >&2; exit 1\n");
    assert!(refusal(&["--env", &path]).contains("no permission to make a namespace"));
    assert!(refusal(&["--dir", rig.path("home").to_str().unwrap()]).contains("holds your home"));
    assert!(refusal(&["--sandbox-read", "~/none"]).contains("does not exist"));
    assert!(rig.sessions().is_empty());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_drover_command_in_the_sandbox_says_what_to_do_and_harms_nobody() {
    let rig = Rig::new();
    let script =
        format!("for role in ls host sidecar; do {} $role 2>>said </dev/null || true; done", rig.binary.display());
    run_with(&rig, "s", &["--sandbox"], &[&script]).ok();
    let said = fs::read_to_string(rig.project().join("said")).unwrap();
    assert_eq!((said.matches("session's sandbox").count(), said.matches("MCP tools").count()), (3, 3), "{said}");
}

#[test]
fn a_host_on_a_copy_of_the_state_leaves_the_originals_agents_alone() {
    let rig = Rig::new();
    rig.start_fake("s", "full", &[&gate("g")]);
    wait_for_file(&rig.project().join("g"));
    let copy = "mkdir -p copy/local; cp -a state/local/sessions copy/local";
    sh(&rig, rig.path(""), copy);
    let on_copy = |args: &[&str]| {
        Running::start({
            let mut command = rig.command(args);
            command.env("DROVER_HOME", rig.path("copy"));
            command
        })
    };
    on_copy(&["rm", "s", "--force"]).finish().ok();
    assert_eq!(rig.session("s")["state"], "working");
    open(&rig, "g");
    rig.run(&["wait", "s"]).ok();
    assert_eq!(rig.results("s")[0]["subtype"], "success");
}
