//! A keeper goes on while its git runs.

use serde_json::json;

use super::*;
use crate::rig::{kill, prompts_in, wait_for_file};

/// Once `~/slow` is there, the next git of the keeper's that names `step` waits at the gate.
fn with_slow_git(step: &str) -> Rig {
    let mut rig = with_repo(Rig::new());
    let gate = rig.path("gate").display().to_string();
    let wait = format!("mkfifo {gate}.new; mv {gate}.new {gate}; cat {gate}; rm {gate}");
    before_keepers_git(&mut rig, &format!("case $* in {step}) if rm ~/slow 2>/dev/null; then {wait}; fi;; esac"));
    rig
}

fn wait_at_gate(rig: &Rig) {
    wait_for_file(&rig.path("gate"));
}

fn open_gate(rig: &Rig) {
    fs::write(rig.path("gate"), "").unwrap();
}

fn is_git_waiting(rig: &Rig) -> bool {
    ["wrapper/git", "gate"].iter().any(|name| !rig.processes_run_as(&[rig.path(name).to_str().unwrap()]).is_empty())
}

fn subtypes(rig: &Rig) -> Vec<String> {
    let shown = |event: &serde_json::Value| event["type"] == "result" || event["subtype"] == "checkpoint";
    rig.journal("s").iter().filter(|event| shown(event)).map(|it| it["subtype"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn stop_and_interrupt_end_the_checkpoint_before_a_turn_and_the_prompt_never_runs() {
    for command in ["stop", "interrupt"] {
        // By then, the files are stored.
        let rig = with_slow_git("*mktree*|*write-tree*");
        let objects = at_home(&rig, "echo wool > fleece; touch ~/slow; find .git/objects -type f");
        let id = rig.start_fake("s", "full", &[r#"{ run = "touch ran" }"#]);
        wait_at_gate(&rig);
        assert!(is_git_waiting(&rig) && rig.session("s")["state"] == "working");
        rig.run(&[command, "s"]).ok();
        assert_eq!(subtypes(&rig), ["interrupted"]);
        rig.run(&["stop", "s"]).ok();
        assert!(!is_git_waiting(&rig) && !rig.project().join("ran").exists());
        assert_eq!(at_home(&rig, "find .git/objects -type f"), objects);
        assert_eq!(sh(&rig, rig.session_dir(&id), "find git -type f"), "");
    }
}

#[test]
fn the_result_and_the_next_prompt_wait_for_the_checkpoint_after_a_turn() {
    let rig = with_slow_git("*");
    rig.start_fake("s", "full", &[r#"{ run = "touch one ~/slow" }"#, r#"{ run = "touch two" }"#]);
    wait_at_gate(&rig);
    rig.run(&["send", "s", "next", "--now", "--detach"]).ok();
    let session = rig.session("s");
    assert_eq!(json!([session["queued"], session["turn"], session["last_outcome"]]), json!([1, 1, null]));
    open_gate(&rig);
    rig.run(&["wait", "s"]).ok();
    assert_eq!(subtypes(&rig), ["checkpoint", "success", "checkpoint", "success"]);
    assert_eq!(rig.run(&["diff", "s", "--turn", "1", "--name-only"]).ok().stdout, "one\n");
}

#[test]
fn stop_gives_up_that_checkpoint_and_says_so() {
    let rig = with_slow_git("*");
    rig.start_fake("s", "full", &[r#"{ run = "touch one ~/slow" }"#]);
    wait_at_gate(&rig);
    rig.run(&["stop", "s"]).ok();
    assert!(!is_git_waiting(&rig));
    assert_eq!(json!([rig.session("s")["state"], subtypes(&rig)]), json!(["done", ["success"]]));
    assert!(rig.run(&["log", "s"]).ok().stdout.contains("can't be undone: the session was stopped"));
}

#[test]
fn stop_ends_an_undo_before_it_touches_a_file_and_ends_a_count() {
    let rig = with_slow_git("*");
    let dir = lane(&rig, "s", &["touch one"]);
    at_home(&rig, "touch ~/slow");
    let undo = rig.spawn(&["undo", "s", "--json"]);
    wait_at_gate(&rig);
    rig.run(&["stop", "s"]).ok();
    assert!(undo.finish().stdout.contains("the session was stopped"));
    assert!(dir.join("one").exists() && !is_git_waiting(&rig));

    fs::remove_file(rig.path("gate")).unwrap();
    at_home(&rig, "touch ~/slow two; git add two; git commit -qm Two");
    let sync = rig.spawn(&["sync", "s"]);
    wait_at_gate(&rig);
    rig.run(&["stop", "s"]).ok();
    sync.finish().ok();
    assert!(!is_git_waiting(&rig));
}

#[test]
fn a_prompt_waits_for_an_undo() {
    let rig = with_slow_git("*");
    run_with(&rig, "s", &[], &["touch one", "ls > ~/seen"]).ok();
    at_home(&rig, "touch ~/slow");
    let undo = rig.spawn(&["undo", "s"]);
    wait_at_gate(&rig);
    rig.run(&["send", "s", "next", "--detach"]).ok();
    open_gate(&rig);
    undo.finish().ok();
    rig.run(&["wait", "s"]).ok();
    assert_eq!(at_home(&rig, "cat ~/seen"), "README\nlist");
}

#[test]
fn the_next_keeper_ends_a_dead_ones_git_and_makes_up_for_it() {
    let rig = with_slow_git("*");
    let id = rig.start_fake("s", "full", &[r#"{ run = "echo once >> one; touch ~/slow" }"#]);
    wait_at_gate(&rig);
    kill([&rig.keeper_of(&id)]);
    rig.wait_for_state("s", "idle");
    assert!(!is_git_waiting(&rig));
    assert_eq!(json!([subtypes(&rig), prompts_in(&rig.journal("s"))]), json!([["checkpoint", "error"], ["go"]]));

    fs::remove_file(rig.path("gate")).unwrap();
    at_home(&rig, "touch ~/slow");
    let undo = rig.spawn(&["undo", "s"]);
    wait_at_gate(&rig);
    kill([&rig.keeper_of(&id)]);
    assert_eq!(undo.finish().ok().stdout, "undid turn 1: one\n");
}
