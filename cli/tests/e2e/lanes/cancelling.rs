//! A project's commands end when they are no longer wanted, and leave nothing behind.

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::delegation::tool;
use crate::rig::{Process, Running, gate, kill, open, wait_for_file, wait_on_files};

/// It leaves a daemon that has no variable of drover's, and passes when it is told to end.
fn hang_in(rig: &Rig, key: &str, more: &str) {
    let marker = format!("DROVER_TEST_RIG={}", rig.env["DROVER_TEST_RIG"]);
    let daemon =
        format!("setsid env -i {marker} sh -c 'touch {}; exec tail -f /dev/null'", rig.shared("began").display());
    let script = format!("trap 'exit 0' TERM; ({daemon} &); tail -f /dev/null & wait");
    set_project(rig, &format!("{key} = [{}]\n{more}", serde_json::json!(script)));
    rig.run(&["trust"]).ok();
}

/// The project's command, with the runner above it and all below.
fn hanging(rig: &Rig) -> Vec<Process> {
    let mut processes = rig.processes();
    processes.retain(|process| process.args.join(" ").contains("tail -f /dev/null"));
    processes
}

fn once_begun(rig: &Rig, args: &[&str]) -> Running {
    let running = rig.spawn(args);
    wait_for_file(&rig.shared("began"));
    running
}

fn press_control_c(running: &Running) {
    kill_process(Pid::from_child(&running.child), Signal::INT).unwrap();
}

fn while_checking(more: &str) -> (Rig, Running) {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["touch fleece"]);
    rig.run(&["stop", "s"]).ok();
    hang_in(&rig, "checks", more);
    let landing = once_begun(&rig, &["land", "s", "--json"]);
    (rig, landing)
}

#[test]
fn a_check_ends_with_control_c_stop_rm_and_shutdown() {
    for words in ["Ctrl-C", "stop s", "rm s --force", "shutdown --all"] {
        let (rig, landing) = while_checking("");
        if words == "Ctrl-C" {
            press_control_c(&landing);
        } else {
            rig.run(&words.split(' ').collect::<Vec<_>>()).ok();
            assert!(hanging(&rig).is_empty(), "{words}: {:?}", hanging(&rig));
        }
        let landed = landing.finish();
        assert!(hanging(&rig).is_empty(), "{words}: {:?}", hanging(&rig));
        // The host may have gone before its reply did.
        if words != "shutdown --all" {
            assert!(landed.fails(130, "interrupted").contains("the base is untouched"), "{words}");
        }
        assert_eq!(at_home(&rig, "git log --format=%s"), "First");
    }
}

#[test]
fn a_check_outlives_neither_its_client_nor_the_host_nor_the_sidecar() {
    for victims in [&[][..], &["host", "land"], &["host", "land", "sidecar --root"]] {
        let (rig, landing) = while_checking("");
        let check = hanging(&rig);
        let run_as = |words: &&str| rig.processes_run_as(&words.split(' ').collect::<Vec<_>>());
        let processes: Vec<Process> = victims.iter().flat_map(run_as).collect();
        processes.iter().for_each(|process| process.signal(Signal::STOP));
        kill(&processes);
        drop(landing);
        assert!(check.len() >= 3, "{check:?}");
        check.iter().for_each(Process::wait_for_end);
    }
}

#[test]
fn a_check_that_runs_out_of_time_leaves_no_daemon() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["touch fleece"]);
    hang_in(&rig, "checks", "timeout_seconds = 1");
    assert!(rig.run(&["land", "s", "--json"]).fails(1, "check_failed").contains("took more than 1 s"));
    assert!(hanging(&rig).is_empty());
}

#[test]
fn a_workflow_that_is_cancelled_ends_its_set_up_or_checks_and_can_be_resumed() {
    for (key, sessions_left) in [("setup", 0), ("checks", 1)] {
        let rig = with_repo(Rig::new());
        hang_in(&rig, key, "");
        let steps = "[[step]]\nname = 'a'\nagent = 'fake'\nprompt = 'p'\nlane = true\nmode = 'full'
                     [[step]]\nname = 'b'\nland = 'a'";
        let file = rig.path("w.toml");
        fs::write(&file, format!("version = 1\n{steps}")).unwrap();
        let scenario = rig.scenario("s", &["{ run = 'touch fleece' }"]);
        let running = once_begun(&rig, &["workflow", "run", file.to_str().unwrap(), "--scenario", &scenario]);

        rig.run(&["workflow", "cancel", "w-1"]).ok();
        assert!(hanging(&rig).is_empty(), "{key}: {:?}", hanging(&rig));
        running.finish().exits(130);
        assert_eq!(rig.sessions().len(), sessions_left, "{key}");
        assert_eq!(at_home(&rig, "git log --format=%s"), "First");

        set_project(&rig, "");
        rig.run(&["workflow", "resume", "w-1"]).ok();
        assert!(rig.project().join("fleece").exists(), "{key}");
    }
}

#[test]
fn an_interrupt_or_a_stop_ends_the_set_up_or_checks_of_an_agents_call() {
    let delegate = tool("delegate", "agent = 'fake', name = 'kid', prompt = 'p', lane = true");
    for (key, call) in [("setup", delegate), ("checks", tool("land", "message = 'Shear'"))] {
        for command in ["interrupt", "stop"] {
            let rig = with_repo(Rig::new());
            let scenario = rig.scenario("s", &["{ run = 'touch fleece' }", &call]);
            rig.spawn_agent("fake", "s", &["go", "--lane", "--mode", "full", "--scenario", &scenario]).finish().ok();
            hang_in(&rig, key, "");
            // A child's lane comes from its parent's, so that needs the project file too.
            at_home(&rig, "git add .drover; git commit -qm Project");
            rig.run(&["sync", "s"]).ok();
            let _sending = once_begun(&rig, &["send", "s", "again"]);
            let processes = hanging(&rig);

            rig.run(&[command, "s"]).ok();
            assert!(processes.len() >= 3, "{processes:?}");
            processes.iter().for_each(Process::wait_for_end);
            assert_eq!(rig.sessions().len(), 1, "{key} {command}");
            assert_eq!(at_home(&rig, "git log -1 --format=%s"), "Project");
        }
    }
}

#[test]
fn control_c_during_a_set_up_leaves_no_lane_and_runs_no_prompt() {
    let rig = with_repo(Rig::new());
    hang_in(&rig, "setup", "");
    let starting = once_begun(&rig, &["run", "fake", "go", "--lane", "--json"]);
    press_control_c(&starting);
    assert!(starting.finish().fails(130, "interrupted").contains("was ended early"));
    assert!(hanging(&rig).is_empty() && rig.sessions().is_empty());
    assert_eq!(at_home(&rig, "git worktree list | wc -l; git branch --list 'agent/*'"), "1");
}

#[test]
fn control_c_says_when_it_came_too_late() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["touch fleece"]);
    rig.put_program("project/.git/hooks/post-merge", "#!/bin/sh\nmkfifo gate.new; mv gate.new gate; cat gate");
    let mut landing = rig.spawn(&["land", "s"]);
    wait_for_file(&rig.project().join("gate"));
    press_control_c(&landing);
    landing.until_stderr("cancelling");
    open(&rig, "gate");
    let landed = landing.finish().ok();
    assert!(landed.stderr.contains("too late to cancel") && landed.stdout.starts_with("landed s"), "{landed:?}");
}

#[test]
#[ignore = "needs sshd"]
fn a_set_up_whose_link_is_cut_leaves_no_worktree_on_the_box() {
    let rig = with_repo(Rig::on("openssh"));
    hang_in(&rig, "setup", "");
    let starting = once_begun(&rig, &["run", "fake", "go", "--lane", "--on", "box"]);
    let lanes = PathBuf::from(sh(&rig, rig.path("box/home"), "echo $PWD/.drover/*/lanes"));
    let mut processes = rig.processes();
    processes.retain(|it| {
        it.args.get(1).is_some_and(|role| role == "host" || role == "run") || it.args.contains(&"--login".into())
    });
    processes.iter().for_each(|process| process.signal(Signal::STOP));
    kill(&processes);
    drop(starting);
    hanging(&rig).iter().for_each(Process::wait_for_end);
    assert_eq!(fs::read_dir(&lanes).unwrap().count(), 1);

    rig.run(&["machine", "connect", "box"]).ok();
    let drafts = lanes.with_file_name("drafts");
    wait_on_files(&drafts, || fs::read_dir(&drafts).unwrap().count() == 0);
    assert_eq!(sh(&rig, &lanes, "ls; git -C ../repos/* branch --list 'agent/*'"), "");
}

#[test]
#[ignore = "needs sshd"]
fn a_move_that_waits_for_a_turn_leaves_the_session_paused_only_if_the_user_did() {
    for way in ["Ctrl-C", "kill both", "kill the host", "pause"] {
        let mut rig = with_repo(Rig::on("openssh"));
        rig.machine = "local";
        at_home(&rig, "echo 'gate*' >> .git/info/exclude");
        rig.start_fake("s", "full", &[&gate("gate"), "{ say = 'Second.' }"]);
        rig.run(&["send", "s", "next", "--detach"]).ok();
        let mut moving = rig.spawn(&["move", "s", "--to", "box", "--json"]);
        moving.until_stderr("waiting for the turn");
        match way {
            "kill both" => {
                let client = rig.processes_run_as(&["move"]);
                client[0].signal(Signal::STOP);
                rig.kill_host();
                kill(&client);
            }
            "kill the host" => {
                rig.kill_host();
                moving.until_stderr("waiting for the turn");
            }
            _ => {
                if way == "pause" {
                    rig.run(&["pause", "s"]).ok();
                }
                press_control_c(&moving);
                assert_eq!(moving.next_json()["error"]["code"], "interrupted");
            }
        }
        open(&rig, "gate");
        let session = rig.wait_for_state("s", if way == "pause" { "paused" } else { "idle" });
        let expected = serde_json::json!([
            if way == "pause" { 1 } else { 2 },
            if way == "kill the host" { "box" } else { "local" }
        ]);
        assert_eq!(serde_json::json!([session["turn"], session["machine"]]), expected, "{way}");
    }
}

#[test]
#[ignore = "needs sshd"]
fn stop_and_rm_hold_during_the_set_up_of_a_move() {
    for words in ["stop s", "rm s --force"] {
        let mut rig = with_repo(Rig::on("openssh"));
        rig.machine = "local";
        at_home(&rig, "echo 'gate*' >> .git/info/exclude");
        rig.start_fake("s", "full", &[&gate("gate"), "{ say = 'Second.' }"]);
        rig.run(&["send", "s", "next", "--detach"]).ok();
        hang_in(&rig, "setup", "");
        let mut moving = rig.spawn(&["move", "s", "--to", "box", "--json"]);
        moving.until_stderr("waiting for the turn");
        open(&rig, "gate");
        wait_for_file(&rig.shared("began"));
        rig.run(&words.split(' ').collect::<Vec<_>>()).ok();
        assert!(hanging(&rig).is_empty(), "{words}");
        moving.finish().fails(130, "interrupted");
        let left: Vec<_> =
            rig.sessions().iter().map(|it| format!("{} {} {}", it["machine"], it["state"], it["turn"])).collect();
        assert_eq!(left, if words == "stop s" { vec![r#""local" "done" 1"#] } else { vec![] });
    }
}
