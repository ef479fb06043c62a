//! A new binary takes the old one's place under running turns.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;

use crate::rig::{Rig, gate, open, prompts_in, wait_for_file, wait_on_files};

/// Installs a binary whose hash is its own.
fn install(rig: &mut Rig, version: &str) {
    let script = r#"cp "$1" "$2.new" && echo "$3" >> "$2.new" && mv "$2.new" "$2""#;
    let installed = rig.path("drover");
    assert!(
        Command::new("sh")
            .args(["-c", script, "sh"])
            .arg(&rig.binary)
            .arg(&installed)
            .arg(version)
            .status()
            .unwrap()
            .success()
    );
    rig.binary = installed;
}

#[test]
#[ignore = "needs sshd"]
fn turns_finish_on_their_old_binary_which_then_goes() {
    let mut rig = Rig::new();
    install(&mut rig, "old");
    let mut rig = rig.with("openssh");
    let there = rig.start_fake("there", "full", &[&gate("there")]);
    rig.machine = "local";
    let here = rig.start_fake("here", "full", &[&gate("here")]);
    ["here", "there"].iter().for_each(|gate| wait_for_file(&rig.project().join(gate)));
    let mut queued = rig.spawn(&["send", "there", "two"]);
    queued.until_stderr("queued");
    let (old_host, keepers) =
        (rig.processes_run_as(&["host"]).remove(0), [&here, &there].map(|id| rig.keeper_of(id).pid));

    install(&mut rig, "new");
    rig.run(&["machine", "upgrade", "box"]).ok();
    old_host.wait_for_end();
    let shelf = rig.path("box/home/.drover/bin");
    let installed = || fs::read_dir(&shelf).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir()).count();
    assert_eq!(installed(), 2);
    assert_eq!([&here, &there].map(|id| rig.keeper_of(id).pid), keepers);

    ["here", "there"].iter().for_each(|gate| open(&rig, gate));
    queued.finish().ok();
    rig.run(&["send", "here", "two"]).ok();
    for name in ["here", "there"] {
        assert_eq!(prompts_in(&rig.journal(name)), ["go", "two"]);
    }
    rig.run(&["stop", "there"]).ok();
    wait_on_files(&shelf, || installed() == 1);
    rig.run(&["send", "there", "three"]).ok();
}

#[test]
fn a_keeper_refuses_a_command_from_a_later_version_at_once() {
    let rig = Rig::new();
    let id = rig.start_fake("s", "ask", &["{ hang = {} }"]);
    let mut keeper = UnixStream::connect(rig.path(&format!("state/local/run/{id}.sock"))).unwrap();
    writeln!(keeper, r#"{{"id":"1","command":"teleport","session_id":"{id}"}}"#).unwrap();
    let reply =
        BufReader::new(keeper).lines().map(Result::unwrap).find(|line| line.contains(r#""type":"reply""#)).unwrap();
    assert!(reply.contains(r#""code":"unknown_command""#), "{reply}");
    assert_eq!(rig.session("s")["state"], "working");
}
