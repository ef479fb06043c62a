//! No host runs, and the command that starts one is inside a session or a job. What that host starts is the user's.

use std::fs;

use crate::rig::{Rig, gate, kill, open, wait_for_file};

const HANG: &str = "{ hang = {} }";

/// Starts `a`, which runs `drover ls` once the gate `g` is opened.
fn start_a(rig: &Rig) -> String {
    let list = format!("{{ run = '{} ls && touch listed' }}", rig.binary.display());
    let id = rig.start_fake("a", "full", &[&format!("{}, {list}, {HANG}", gate("g"))]);
    wait_for_file(&rig.project().join("g"));
    id
}

fn let_a_start_the_host(rig: &Rig) {
    open(rig, "g");
    wait_for_file(&rig.project().join("listed"));
}

#[test]
fn a_session_that_the_user_starts_next_outlives_it() {
    let rig = Rig::new();
    let a = start_a(&rig);
    rig.run(&["shutdown"]).ok();
    let_a_start_the_host(&rig);
    let b = rig.start_fake("b", "full", &[&gate("b")]);
    wait_for_file(&rig.project().join("b"));
    rig.run(&["stop", "a"]).ok();
    assert!(!rig.processes_of(&b).is_empty() && rig.processes_of(&a).is_empty());
    open(&rig, "b");
    rig.run(&["wait", "b"]).ok();
}

#[test]
fn a_keeper_that_its_host_has_revived_outlives_it() {
    let rig = Rig::new();
    let a = start_a(&rig);
    let b = rig.start_fake("b", "full", &[&format!("{{ run = 'touch first' }}, {HANG}"), &gate("b")]);
    wait_for_file(&rig.project().join("first"));
    rig.run(&["send", "b", "two", "--detach"]).ok();
    rig.run(&["shutdown"]).ok();
    kill([&rig.keeper_of(&b)]);
    let_a_start_the_host(&rig);
    wait_for_file(&rig.project().join("b"));
    let keeper = rig.keeper_of(&b).pid;

    rig.run(&["stop", "a"]).ok();
    assert_eq!((rig.keeper_of(&b).pid, rig.processes_of(&a).len()), (keeper, 0));
    open(&rig, "b");
    rig.run(&["wait", "b"]).ok();
    assert_eq!(rig.results("b")[1]["subtype"], "success");
}

/// A workflow of two commands. The second waits at the gate `second`.
fn start_workflow(rig: &Rig, first: &str) {
    let step = |name: &str, script: &str| format!("[[step]]\nname = '{name}'\nrun = ['sh', '-c', '{script}']\n");
    let at_gate = |name: &str| format!("mkfifo {name}.new; mv {name}.new {name}; cat {name}");
    let steps = [step("one", &format!("{}; {first}", at_gate("first"))), step("two", &at_gate("second"))];
    fs::write(rig.project().join("w.toml"), format!("version = 1\n{}needs = ['one']", steps.concat())).unwrap();
    let _watching = rig.spawn(&["workflow", "run", "w.toml"]);
    wait_for_file(&rig.project().join("first"));
}

#[test]
fn a_workflows_command_that_its_host_has_started_outlives_it() {
    let rig = Rig::new();
    start_a(&rig);
    start_workflow(&rig, "true");
    rig.run(&["shutdown"]).ok();
    open(&rig, "first");
    let_a_start_the_host(&rig);
    wait_for_file(&rig.project().join("second"));

    rig.run(&["stop", "a"]).ok();
    assert_eq!(rig.processes_run_as(&["second"]).len(), 1);
    open(&rig, "second");
    rig.run(&["workflow", "resume", "w-1"]).ok();
}

#[test]
fn the_end_of_a_workflows_command_takes_no_session_with_its_host() {
    let rig = Rig::new();
    start_workflow(&rig, &format!("{} ls; mkfifo l.new; mv l.new listed; cat listed", rig.binary.display()));
    rig.run(&["shutdown"]).ok();
    open(&rig, "first");
    wait_for_file(&rig.project().join("listed"));
    let b = rig.start_fake("b", "full", &[&gate("b")]);
    wait_for_file(&rig.project().join("b"));
    let keeper = rig.keeper_of(&b).pid;

    open(&rig, "listed");
    rig.run(&["ls"]).ok();
    wait_for_file(&rig.project().join("second"));
    assert_eq!(rig.keeper_of(&b).pid, keeper);
}

#[test]
fn a_host_in_a_scratch_home_ends_with_the_session_and_so_do_its_keepers() {
    let rig = Rig::new();
    let run = format!("DROVER_HOME=$PWD/scratch {} run fake hi && touch ran", rig.binary.display());
    rig.start_fake("a", "full", &[&format!("{{ run = '{run}' }}, {HANG}")]);
    wait_for_file(&rig.project().join("ran"));
    assert_eq!(rig.processes_run_as(&["sidecar", "keeper"]).len(), 2);
    rig.run(&["stop", "a"]).ok();
    assert_eq!((rig.processes_run_as(&["sidecar", "keeper"]).len(), rig.processes_run_as(&["host"]).len()), (0, 1));
}
