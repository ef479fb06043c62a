//! The folders of the sockets are cleaned away, as temporary folders are.

use std::fs;
use std::path::PathBuf;

use drover_system::socket;

use crate::delegation::{outputs, tool};
use crate::rig::{Rig, gate, kill, open, wait_for_file};

/// Those of the host and of its local sessions. They are this rig's own, also under `/tmp`.
fn folders(rig: &Rig) -> [PathBuf; 2] {
    let home = PathBuf::from(&rig.env["DROVER_HOME"]);
    [home.clone(), home.join("local")].map(|root| socket::dir_for(&root, 32).unwrap())
}

fn clean(rig: &Rig) {
    folders(rig).iter().for_each(|folder| fs::remove_dir_all(folder).unwrap());
}

#[test]
fn a_turn_goes_on_and_stop_and_rm_work() {
    for home in ["state".to_owned(), "deep".repeat(30)] {
        let mut rig = Rig::new();
        rig.env.insert("DROVER_HOME".into(), rig.path(&home).to_str().unwrap().into());
        let ids = ["goes-on", "stopped", "removed"].map(|name| rig.start_fake(name, "full", &[&gate(name)]));
        ["goes-on", "stopped", "removed"].iter().for_each(|gate| wait_for_file(&rig.project().join(gate)));
        assert_eq!(folders(&rig)[1].starts_with("/tmp"), home != "state");
        rig.kill_host();
        clean(&rig);

        rig.run(&["stop", "stopped"]).ok();
        rig.run(&["rm", "removed"]).ok();
        assert_eq!((rig.processes_of(&ids[1]).len(), rig.processes_of(&ids[2]).len()), (0, 0));
        assert_eq!(rig.processes_run_as(&["sidecar", "keeper"]).len(), 1);
        open(&rig, "goes-on");
        rig.run(&["wait", "goes-on"]).ok();
        rig.run(&["shutdown", "--all"]).ok();
        clean(&rig);
    }
}

#[test]
fn an_agent_still_reaches_its_keeper_with_nobody_connected() {
    let rig = Rig::new();
    let report = tool("report_status", "status = 'grazing'");
    rig.start_fake("s", "full", &[&format!("{}, {report}, {{ run = 'touch reported' }}", gate("g"))]);
    wait_for_file(&rig.project().join("g"));
    rig.run(&["shutdown"]).ok();
    clean(&rig);
    open(&rig, "g");
    wait_for_file(&rig.project().join("reported"));
    rig.run(&["wait", "s"]).ok();
    assert_eq!(rig.session("s")["status"], "grazing", "{:?}", outputs(&rig, "s"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_sandboxed_agent_still_reaches_its_keeper_and_so_does_the_next() {
    let rig = Rig::new();
    let report = |status: &str| tool("report_status", &format!("status = '{status}'"));
    let scenario = rig.scenario("s", &[&format!("{}, {}", gate("g"), report("one")), &report("two")]);
    rig.spawn_agent("fake", "s", &["go", "--sandbox", "--mode", "full", "--scenario", &scenario, "--detach"])
        .finish()
        .ok();
    wait_for_file(&rig.project().join("g"));
    rig.run(&["shutdown"]).ok();
    clean(&rig);
    rig.wait_for_state("s", "working");
    open(&rig, "g");
    assert_eq!(rig.wait_for_state("s", "idle")["status"], "one");

    fs::remove_dir_all(&folders(&rig)[1]).unwrap();
    rig.run(&["stop", "s"]).ok();
    rig.run(&["send", "s", "two"]).ok();
    assert_eq!(rig.session("s")["status"], "two");
}

#[test]
fn the_host_stays_and_shutdown_finds_it() {
    let rig = Rig::new();
    rig.run(&["ls"]).ok();
    let host = rig.processes_run_as(&["host"]).remove(0);
    clean(&rig);
    assert_eq!(rig.api().next_json()["pid"], host.pid);
    clean(&rig);
    assert_eq!(rig.run(&["shutdown"]).ok().stdout, "stopped the host; agents go on\n");
    host.wait_for_end();
}

#[test]
fn a_keeper_that_never_listens_again_is_ended_by_stop() {
    let rig = Rig::new();
    let id = rig.start_fake("s", "full", &[&gate("g")]);
    wait_for_file(&rig.project().join("g"));
    // A keeper of an earlier release doesn't either.
    rig.keeper_of(&id).signal(rustix::process::Signal::STOP);
    fs::remove_dir_all(&folders(&rig)[1]).unwrap();
    kill(&rig.processes_run_as(&["sidecar", "--root"]));
    rig.wait_until("s", |session| session["trouble"].is_object());
    assert_eq!(rig.run(&["stop", "s"]).ok().stdout, "s is done\n");
    assert_eq!(rig.processes_of(&id).len(), 0);
}
