//! A real disk fills up: a small tmpfs, in a namespace that only the host and its children see.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use crate::rig::{Rig, Running, gate, open, prompts_in, text_in, wait_for_file, wait_for_results};

const COUNT: u64 = 100_000;

/// Starts the host with a small disk at `relative`, then a turn, and fills the disk at its gate.
fn fill_mid_turn(rig: &Rig, relative: &str) -> (String, PathBuf) {
    let disk = rig.path(relative);
    fs::create_dir_all(&disk).unwrap();
    let mount = format!("mount -t tmpfs -o size=16m,mode=700 small {}", disk.display());
    Running::start(rig.command_after(&["unshare", "-Urm"], &mount, &["ls"])).finish().ok();
    let id = rig.start_fake(
        "s",
        "full",
        &[&format!("{}, {{ count = {{ to = {COUNT} }} }}, {{ run = 'touch through' }}", gate("g"))],
    );
    wait_for_file(&rig.project().join("g"));
    let filler =
        PathBuf::from(format!("/proc/{}/root{}/filler", rig.processes_run_as(&["host"])[0].pid, disk.display()));
    assert_eq!(
        fs::File::create(&filler).unwrap().write_all(&vec![0; 17 << 20]).unwrap_err().kind(),
        std::io::ErrorKind::StorageFull
    );
    open(rig, "g");
    assert_eq!(rig.wait_until("s", |session| session["trouble"].is_object())["trouble"]["code"], "disk_full");
    assert!(rig.run(&["ls"]).ok().stderr.contains("free some space"));
    (id, filler)
}

fn nothing_was_dropped(rig: &Rig) {
    rig.wait_until("s", |session| session["trouble"].is_null() && session["turn"] == 2 && session["state"] == "idle");
    let journal = rig.journal("s");
    assert!(text_in(&journal) == (1..=COUNT).map(|number| format!("{number} ")).collect::<String>() + "You said: two");
    assert_eq!(prompts_in(&journal), ["go", "two"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_under_a_journal_holds_the_agent_back() {
    let rig = Rig::new();
    let (_, filler) = fill_mid_turn(&rig, "state/local/sessions");
    assert_eq!(rig.run(&["send", "s", "two", "--detach", "--json"]).ok().json()[0]["in_outbox"], true);
    rig.run(&["run", "fake", "hi", "--json"]).fails(1, "disk_full");
    assert!(!rig.project().join("through").exists());
    fs::remove_file(filler).unwrap();
    nothing_was_dropped(&rig);
}

#[test]
#[ignore = "needs user namespaces"]
fn stop_and_rm_work_on_a_full_disk() {
    let rig = Rig::new();
    let (id, _) = fill_mid_turn(&rig, "state/local/sessions");
    rig.run(&["stop", "s"]).ok();
    assert_eq!(rig.processes_run_as(&["sidecar", "fake-agent"]).len(), 0);
    rig.run(&["rm", "s"]).ok();
    assert!(rig.processes_of(&id).is_empty() && rig.sessions().is_empty());
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_under_the_host_leaves_the_events_in_the_journal() {
    let rig = Rig::new();
    fs::create_dir(rig.path("state")).unwrap();
    std::os::unix::fs::symlink(rig.path("small/mirror.db"), rig.path("state/mirror.db")).unwrap();
    let (id, filler) = fill_mid_turn(&rig, "small");
    rig.run(&["send", "s", "two", "--detach"]).ok();
    wait_for_results(&rig.session_dir(&id), 2);
    fs::remove_file(filler).unwrap();
    nothing_was_dropped(&rig);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_new_host_lists_logs_stops_and_removes_on_a_full_disk() {
    let rig = Rig::new();
    fs::create_dir(rig.path("state")).unwrap();
    let scenario = rig.scenario(
        "s",
        &[&format!("{}, {{ say = 'unmirrored' }}, {{ run = 'touch said' }}, {{ hang = {{}} }}", gate("g"))],
    );
    // One shell runs it all, since only its children see the disk.
    let script = format!(
        r#"mount -t tmpfs -o size=16m,mode=700 small "$DROVER_HOME"; drover=$1
        $drover run fake hi --name resting >/dev/null 2>&1
        $drover run fake go --name s --mode full --scenario {scenario} --detach >/dev/null
        $drover shutdown >/dev/null; echo down; read -r _
        ! head -c 17000000 /dev/zero >"$DROVER_HOME/filler" 2>/dev/null
        for command in 'ls' 'log resting' 'log s' 'stop s' 'stop resting' 'ls' 'rm s' 'rm resting' 'ls'; do
            echo "> $command"; $drover $command 2>&1 || echo failed
            [ "$command" != 'stop resting' ] || read -r _
        done"#
    );
    let mut command = rig.command_after(&["unshare", "-Urm"], &format!("{{ {script}; exit; }}"), &[]);
    command.stdin(std::process::Stdio::piped());
    let mut shell = Running::start(command);
    assert_eq!(shell.next_line().unwrap(), "down");
    open(&rig, "g");
    wait_for_file(&rig.project().join("said"));
    shell.write("");
    while shell.next_line().unwrap() != "> stop resting" {}
    assert_eq!(shell.next_line().unwrap(), "resting is done");
    assert_eq!(rig.processes_run_as(&["sidecar", "fake-agent"]).len(), 0);
    shell.write("");
    let said = shell.finish().ok().stdout;
    let outputs: Vec<&str> = said.split("\n> ").skip(1).collect();
    let expected =
        ["working", "You said: hi", "unmirrored", "s is done", "done", "done", "removed", "removed", "no sessions"];
    assert!(outputs.iter().zip(expected).all(|(output, part)| output.contains(part)), "{said}");
    assert!(!said.contains("failed") && !outputs[5].contains("working"), "{said}");
}
