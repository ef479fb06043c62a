//! Each example, through its own test and through every mishap.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::{held, held_processes, hold, starts, wait_for_starts};
use crate::lanes::{sh, with_repo, with_repo_on_box};
use crate::rig::{Finished, Rig, Running, repository};

/// The file, its first step, and how many agents that starts.
const EXAMPLES: [(&str, &str, usize); 3] =
    [("review", "implement", 1), ("best-of-three", "attempt", 3), ("many-repos", "fix", 1)];

fn start(rig: &Rig, (example, step, _): (&str, &str, usize), first: &str, timeout: &str) -> Running {
    let text = fs::read_to_string(repository().join(format!("examples/workflows/{example}.toml"))).unwrap();
    let (file, scenario) = (rig.path("w.toml"), rig.path("s.toml"));
    fs::write(&file, text.replace("\"edit\"", "\"full\"").replace("1800", timeout)).unwrap();
    let turn = format!("[[turn]]\nstep = '{step}'\nsteps = [{first}, {{ run = 'echo yes > fixed' }}]\n");
    fs::write(&scenario, format!("version = 1\n{}", turn.repeat(3))).unwrap();
    let [machine, repos] = [format!("machine={}", rig.machine), format!("repos={}", rig.workdir().display())];
    let mut args = vec!["workflow", "run", file.to_str().unwrap(), "--scenario", scenario.to_str().unwrap(), "--json"];
    let inputs = ["task=Fix it.", "tests=test -e fixed", &machine, &repos];
    args.extend(inputs.iter().take(if example == "many-repos" { 4 } else { 3 }).flat_map(|input| ["--input", input]));
    rig.spawn(&args)
}

fn start_held(rig: &Rig, example: (&str, &str, usize)) -> Running {
    let running = start(rig, example, &format!("{{ run = '{}' }}", held(rig)), "1800");
    wait_for_starts(rig, example.2);
    running
}

/// Allows the gate, and expects the fix at home.
fn see_through(rig: &Rig, mut running: Running, home: PathBuf) {
    if running.until(|run| run["state"] != "running")["state"] == "needs_you" {
        let asks = rig.run(&["asks", "--json"]).ok().json();
        rig.run(&["allow", asks[0]["ask_id"].as_str().unwrap()]).ok();
    }
    running.finish().ok();
    assert_eq!(sh(rig, home, "git show HEAD:fixed"), "yes");
}

fn assert_nothing_is_left(rig: &Rig, finished: &Finished, cause: &str) {
    let run: Value = finished.json().pop().unwrap();
    assert!(run.to_string().contains(cause), "{run}");
    assert!(rig.sessions().iter().all(|session| session["state"] == "done"));
    assert_eq!((held_processes(rig), rig.project().join("fixed").exists()), (0, false));
}

#[test]
fn their_own_tests_pass_and_leave_nothing_behind() {
    let rig = Rig::new();
    let played = rig.run(&["scenario", "run", repository().join("examples/workflows").to_str().unwrap()]).ok();
    assert!(played.stdout.ends_with("3 passed, 0 failed, 0 skipped\n"), "{}", played.stdout);
    assert!(rig.sessions().is_empty() && rig.run(&["workflow", "ls", "--json"]).ok().json().is_empty());
}

#[test]
fn a_failure_or_a_timeout_lands_nothing() {
    for example in EXAMPLES {
        let rig = with_repo(Rig::new());
        assert_nothing_is_left(
            &rig,
            &start(&rig, example, "{ fail = 'no luck' }", "1800").finish().exits(1),
            "no luck",
        );
        let late = start(&rig, example, "{ hang = {} }", "0.8").finish();
        assert_ne!(late.code, Some(0));
        assert_nothing_is_left(&rig, &late, "took more than 0.8 s");
    }
}

#[test]
fn a_cancel_stops_all_and_a_resume_goes_on() {
    for example in EXAMPLES {
        let rig = with_repo(Rig::new());
        let (held_up, running) = (hold(&rig), start_held(&rig, example));
        rig.run(&["workflow", "cancel", "w-1"]).ok();
        assert_nothing_is_left(&rig, &running.finish().exits(130), "cancelled");
        drop(held_up);
        see_through(&rig, rig.spawn(&["workflow", "resume", "w-1", "--json"]), rig.project());
    }
}

#[test]
fn a_killed_host_repeats_no_turn() {
    for example in EXAMPLES {
        let rig = with_repo(Rig::new());
        let (held_up, running) = (hold(&rig), start_held(&rig, example));
        rig.kill_host();
        drop(held_up);
        see_through(&rig, running, rig.project());
        assert_eq!(starts(&rig), example.2);
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_cut_link_repeats_no_turn() {
    for example in EXAMPLES {
        let rig = with_repo_on_box(Rig::on("openssh"));
        let (held_up, mut running) = (hold(&rig), start_held(&rig, example));
        rig.cut_off();
        drop(held_up);
        running.until(|run| run["steps"][0]["note"] == "waits for box");
        rig.reconnect();
        // Only this one names a folder, which is then the box's.
        see_through(&rig, running, if example.0 == "many-repos" { rig.workdir() } else { rig.project() });
        assert_eq!(starts(&rig), example.2);
    }
}
