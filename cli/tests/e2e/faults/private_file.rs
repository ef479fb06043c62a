//! A session's private file is cut short, overwritten or missing.

use std::fs;
use std::path::Path;

use crate::rig::{Rig, gate, wait_for_file};

const DAEMON: &str = "{ run = 'setsid sleep 999 >/dev/null 2>&1 &' }";

const DAMAGES: [fn(&Path); 4] = [
    |file| fs::write(file, "").unwrap(),
    |file| fs::write(file, &fs::read(file).unwrap()[..100]).unwrap(),
    |file| fs::write(file, b"\xff\0 baa\n").unwrap(),
    |file| fs::remove_file(file).unwrap(),
];

/// Damages these files of a session in a turn, and kills its keeper with nobody there to start another.
fn strike(rig: &Rig, name: &str, queued: &[&str], files: &[&str], damage: fn(&Path)) -> String {
    let id = rig.start_fake(name, "full", &[&format!("{DAEMON}, {}", gate(name)), "{ say = 'Still here.' }"]);
    wait_for_file(&rig.project().join(name));
    queued.iter().for_each(|prompt| drop(rig.run(&["send", name, prompt, "--detach"]).ok()));
    rig.run(&["shutdown"]).ok();
    crate::rig::kill([&rig.keeper_of(&id)]);
    files.iter().map(|file| rig.session_dir(&id).join(file)).filter(|it| it.exists()).for_each(|it| damage(&it));
    id
}

#[test]
fn the_session_and_its_queue_go_on_from_the_copy() {
    let rig = Rig::new();
    let cut_last_line: fn(&Path) = |file| fs::write(file, fs::read_to_string(file).unwrap().trim_end()).unwrap();
    for (damage, name) in DAMAGES.into_iter().chain([cut_last_line]).zip(["a", "b", "c", "d", "e"]) {
        let id = strike(&rig, name, &["two"], &["private.ndjson"], damage);
        rig.run(&["wait", name]).ok();
        let results = rig.results(name);
        assert_eq!((&results[0]["error_code"], &results[1]["result"]), (&"keeper_died".into(), &"Still here.".into()));
        rig.run(&["stop", name]).ok();
        assert_eq!(rig.processes_of(&id).len(), 0);
    }
}

#[test]
fn without_any_settings_status_is_true_and_stop_and_rm_work() {
    let rig = Rig::new();
    for (damage, name) in DAMAGES.into_iter().zip(["a", "b", "c", "d"]) {
        let id = strike(&rig, name, &[], &["private.ndjson", "launch.ndjson"], damage);
        let session = rig.wait_until(name, |session| session["link"] == "up");
        assert_eq!((&session["state"], rig.processes_of(&id).len()), (&"idle".into(), 0));
        assert!(session["trouble"]["message"].as_str().unwrap().contains("private file"), "{session}");
        assert!(rig.run(&["send", name, "two", "--json"]).fails(1, "io").contains("drover rm"));
        assert_eq!(rig.run(&["stop", name]).ok().stdout, format!("{name} is done\n"));
        assert_eq!(rig.results(name).len(), 1);
        rig.run(&["rm", name]).ok();
    }
}

#[test]
fn a_keeper_that_runs_is_not_hindered() {
    let rig = Rig::new();
    let id = rig.start_fake("s", "full", &[&gate("g")]);
    wait_for_file(&rig.project().join("g"));
    DAMAGES[1](&rig.session_dir(&id).join("private.ndjson"));
    rig.run(&["send", "s", "two", "--detach"]).ok();
    rig.run(&["stop", "s"]).ok();
    rig.run(&["resume", "s"]).ok();
    rig.run(&["wait", "s"]).ok();
    assert_eq!(rig.results("s")[1]["result"], "You said: two");
}
