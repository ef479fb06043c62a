//! Drover's files are deleted under running sessions.

use std::fs;

use crate::rig::{Rig, gate, kill, open, prompts_in, wait_for_file};

const DAEMON: &str = "{ run = 'setsid sleep 999 >/dev/null 2>&1 &' }";

fn start_working(rig: &Rig, name: &str) -> String {
    let id = rig.start_fake(name, "full", &[&format!("{DAEMON}, {}", gate(name))]);
    wait_for_file(&rig.workdir().join(name));
    id
}

#[test]
#[ignore = "needs sshd"]
fn nothing_runs_on_after_a_box_has_lost_its_folder() {
    for is_linked in [true, false] {
        let rig = Rig::on("openssh");
        let ids = ["stopped", "removed", "last"].map(|name| start_working(&rig, name));
        if !is_linked {
            rig.cut_off();
            kill([&rig.keeper_of(&ids[1])]);
        }
        // With the sidecars put back, the next link needs no upload.
        fs::rename(rig.path("box/home/.drover/bin"), rig.path("bin")).unwrap();
        fs::remove_dir_all(rig.path("box/home/.drover")).unwrap();
        fs::create_dir(rig.path("box/home/.drover")).unwrap();
        fs::rename(rig.path("bin"), rig.path("box/home/.drover/bin")).unwrap();
        rig.reconnect();

        rig.run(&["rm", "removed"]).ok();
        assert_eq!(rig.processes_of(&ids[1]).len(), 0);
        assert_eq!(rig.run(&["stop", "stopped"]).ok().stdout, "stopped is done\n");
        assert_eq!(rig.processes_of(&ids[0]).len(), 0);
        rig.start_fake("new", "ask", &[]);
        rig.run(&["wait", "new"]).ok();
        rig.run(&["shutdown", "--all"]).ok();
        assert_eq!(rig.processes_of(&ids[2]).len(), 0);
        assert_eq!(prompts_in(&rig.run(&["log", "last", "--json"]).ok().json()), ["go"]);
    }
}

#[test]
fn a_session_whose_folder_is_deleted_ends_and_keeps_its_log() {
    let rig = Rig::new();
    let (gone, other) = (start_working(&rig, "gone"), start_working(&rig, "other"));
    fs::remove_dir_all(rig.session_dir(&gone)).unwrap();
    assert_eq!(rig.wait_for_state("gone", "done")["trouble"]["code"], "unknown_session");
    assert_eq!(rig.processes_of(&gone).len(), 0);
    assert_eq!(prompts_in(&rig.run(&["log", "gone", "--json"]).ok().json()), ["go"]);

    open(&rig, "other");
    rig.run(&["wait", "other"]).ok();
    assert_eq!(rig.results("other")[0]["subtype"], "success");
    assert!(rig.processes_of(&other).iter().any(|process| process.args.join(" ").contains("sleep 999")));
}

#[test]
fn shutdown_ends_the_sessions_and_commands_of_a_home_that_was_deleted() {
    let rig = Rig::new();
    let id = start_working(&rig, "s");
    let step = "[[step]]\nname = 'a'\nrun = ['sh', '-c', 'touch job; sleep 888']";
    fs::write(rig.project().join("w.toml"), format!("version = 1\n{step}")).unwrap();
    let watching = rig.spawn(&["workflow", "run", "w.toml"]);
    wait_for_file(&rig.project().join("job"));
    drop(watching);
    rig.kill_host();
    fs::remove_dir_all(rig.path("state")).unwrap();
    rig.run(&["shutdown", "--all"]).ok();
    assert_eq!((rig.processes_of(&id).len(), rig.processes_run_as(&["888"]).len()), (0, 0));
}

#[test]
fn a_home_that_was_only_renamed_keeps_its_sessions_running() {
    let rig = Rig::new();
    let id = start_working(&rig, "s");
    rig.run(&["shutdown"]).ok();
    let keeper = rig.keeper_of(&id).pid;
    fs::rename(rig.path("state"), rig.path("renamed")).unwrap();
    rig.run(&["shutdown", "--all"]).ok();
    assert_eq!(rig.keeper_of(&id).pid, keeper);
}
