//! A new binary takes the old one's place under running turns.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::formats::has_values_of;
use crate::lanes::{at_home, with_repo};
use crate::rig::{Rig, gate, prompts_in, repository, wait_for_file, wait_on_files};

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
    let there_gate = rig.workdir().join("there");
    rig.machine = "local";
    let here = rig.start_fake("here", "full", &[&gate("here")]);
    let gates = [there_gate, rig.workdir().join("here")];
    gates.iter().for_each(|gate| wait_for_file(gate));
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

    gates.iter().for_each(|gate| fs::write(gate, "").unwrap());
    queued.finish().ok();
    rig.run(&["send", "here", "two"]).ok();
    for name in ["here", "there"] {
        assert_eq!(prompts_in(&rig.journal(name)), ["go", "two"]);
    }
    rig.run(&["stop", "there"]).ok();
    wait_on_files(&shelf, || installed() == 1);
    rig.run(&["send", "there", "three"]).ok();
}

fn released_binary() -> PathBuf {
    let built = Command::new(repository().join("scripts/build-released")).stderr(Stdio::inherit()).output().unwrap();
    assert!(built.status.success());
    String::from_utf8(built.stdout).unwrap().trim_end().into()
}

/// Each machine has a lane whose turn waits at an ask, with a prompt queued behind it.
#[test]
#[ignore = "needs sshd, and builds the first release"]
fn full_turns_with_open_asks_outlive_an_upgrade_from_the_first_release() {
    let mut rig = Rig::new();
    let current = std::mem::replace(&mut rig.binary, released_binary());
    install(&mut rig, "old");
    let rig = &mut with_repo(rig.with("openssh"));
    // The first release had no such command, which shows that it is the one that runs.
    rig.run(&["restore"]).exits(2);
    let sessions = [("here", "local"), ("there", "box")];
    let ids = sessions.map(|(name, machine)| {
        let turns = [format!(r#"{{ run = "echo wool >> {name}" }}"#), r#"{ say = "Done." }"#.to_owned()];
        let scenario = rig.scenario(name, &[&turns[0], &turns[1], &turns[1]]);
        let run = ["run", "fake", "go", "--name", name, "--on", machine, "--lane", "--scenario", &scenario, "--detach"];
        let id = rig.run(&run).ok().stdout.trim().to_owned();
        rig.wait_for_state(name, "needs_you");
        rig.run(&["send", name, "two", "--detach"]).ok();
        id
    });
    let ask_ids =
        |rig: &Rig| sessions.map(|(name, _)| rig.session(name)["asks"][0]["ask_id"].as_str().unwrap().to_owned());
    let keepers = |rig: &Rig| ids.each_ref().map(|id| rig.keeper_of(id).pid);
    let asked = ask_ids(rig);
    let old_keepers = keepers(rig);
    let old_host = rig.processes_run_as(&["host"]).remove(0);
    let logs = sessions.map(|(name, _)| rig.run(&["log", name, "--json"]).ok().json());

    rig.binary = current;
    install(rig, "new");
    rig.run(&["restore"]).ok();
    old_host.wait_for_end();
    for (name, _) in sessions {
        assert_eq!(rig.wait_for_state(name, "needs_you")["queued"], 1);
    }
    assert_eq!(ask_ids(rig), asked);
    assert_eq!(keepers(rig), old_keepers);

    for (((name, _), ask_id), earlier_log) in sessions.into_iter().zip(&asked).zip(&logs) {
        rig.run(&["allow", ask_id]).ok();
        rig.run(&["wait", name]).ok();
        // The next prompt gets a keeper of this release, which goes on from the old one's files.
        rig.run(&["stop", name]).ok();
        rig.run(&["send", name, "three"]).ok();
        assert_eq!(prompts_in(&rig.journal(name)), ["go", "two", "three"]);
        assert_eq!(rig.results(name).iter().map(|result| &result["subtype"]).collect::<Vec<_>>(), ["success"; 3]);
        assert!(has_values_of(&json!(rig.journal(name)[..earlier_log.len()]), &json!(earlier_log)));
        assert!(rig.run(&["diff", name, "--turn", "1"]).ok().stdout.contains("+wool"));
        rig.run(&["land", name]).ok();
        assert_eq!(at_home(rig, &format!("cat {name}")).trim_end(), "wool");
        rig.run(&["rm", name]).ok();
    }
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
