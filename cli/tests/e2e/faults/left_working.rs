//! A command takes something away from under work that is running.

use crate::delegation::tool;
use crate::rig::{Rig, gate, wait_for_file};

/// The boss delegates to `kid` on `machine`, which then waits at its gate.
fn start_family(rig: &Rig, machine: &str) -> String {
    let delegate = tool("delegate", &format!("agent = 'fake', name = 'kid', prompt = 'work', machine = '{machine}'"));
    let work = format!("{{ run = 'touch {}' }}, {{ hang = {{}} }}", rig.shared("working").display());
    let turns = format!("turn = [{{ prompt = 'go', steps = [{delegate}] }}, {{ prompt = 'work', steps = [{work}] }}]");
    let file = rig.path("family.toml");
    std::fs::write(&file, format!("version = 1\n{turns}")).unwrap();
    rig.run(&["run", "fake", "go", "--name", "boss", "--mode", "full", "--scenario", file.to_str().unwrap()]).ok();
    wait_for_file(&rig.shared("working"));
    rig.session("kid")["id"].as_str().unwrap().to_owned()
}

#[test]
fn rm_stops_the_children_and_says_so() {
    let rig = Rig::new();
    let kid = start_family(&rig, "local");
    let removed = rig.run(&["rm", "boss"]).ok();
    assert!(removed.stderr.contains("stopped its child kid"), "{removed:?}");
    assert_eq!((&rig.session("kid")["state"], rig.processes_of(&kid).len()), (&"done".into(), 0));
}

#[test]
#[ignore = "needs sshd"]
fn rm_names_a_child_that_it_cannot_reach() {
    let rig = Rig::on("openssh");
    rig.run(&["delegation", "allow", "local", "box"]).ok();
    start_family(&rig, "box");
    rig.cut_off();
    let removed = rig.run(&["rm", "boss"]).ok();
    assert!(removed.stderr.contains("kid may work on") && removed.stderr.contains("drover stop kid"), "{removed:?}");
}

#[test]
#[ignore = "needs sshd"]
fn machine_rm_names_the_turns_that_go_on() {
    let rig = Rig::on("openssh");
    rig.start_fake("busy", "full", &[&gate("g")]);
    rig.start_fake("resting", "full", &[]);
    rig.run(&["wait", "resting"]).ok();
    wait_for_file(&rig.workdir().join("g"));
    let said = rig.run(&["machine", "rm", "box"]).ok().stderr;
    assert!(said.contains("still at work on box: busy\n") && said.contains("drover stop"), "{said}");
    rig.add_box("openssh").ok();
    rig.run(&["stop", "busy"]).ok();
    assert_eq!(rig.run(&["machine", "rm", "box"]).ok().stderr, "");
}
