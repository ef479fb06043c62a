//! The host dies, has a rival, or has a client that won't read.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::rig::{Rig, gate, open, prompts_in, text_in, wait_for_file};

#[test]
fn a_run_carries_on_when_the_host_is_killed() {
    let rig = Rig::new();
    let scenario = rig.scenario("s", &[&format!("{{ say = 'a ' }}, {}, {{ say = 'b' }}", gate("g"))]);
    let mut run = rig.spawn_agent("fake", "s", &["go", "--scenario", &scenario, "--json"]);
    let ask = run.until(|event| event["subtype"] == "ask");
    rig.kill_host();
    rig.run(&["allow", ask["ask_id"].as_str().unwrap()]).ok();
    wait_for_file(&rig.project().join("g"));
    rig.kill_host();
    open(&rig, "g");
    let events = run.finish().ok().json();
    assert_eq!((text_in(&events).as_str(), &events[..]), ("a b", &rig.journal("s")[..events.len()]));
}

#[test]
fn twenty_commands_racing_get_one_host() {
    let rig = Rig::new();
    let racers: Vec<_> = (0..20).map(|_| rig.api()).collect();
    let hosts: BTreeSet<u64> =
        racers.into_iter().map(|api| api.finish().ok().json()[0]["pid"].as_u64().unwrap()).collect();
    assert_eq!(hosts.len(), 1);
    rig.processes_run_as(&["host"])
        .iter()
        .filter(|host| !hosts.contains(&host.pid.into()))
        .for_each(|loser| loser.wait_for_end());

    rig.kill_host();
    let racers: Vec<_> = (0..20).map(|_| rig.spawn(&["run", "fake", "--detach"])).collect();
    for run in racers {
        run.finish().ok();
    }
    assert_eq!(rig.sessions().iter().map(|session| session["name"].to_string()).collect::<BTreeSet<_>>().len(), 20);
}

#[test]
fn a_database_from_a_later_version_is_left_alone() {
    let rig = Rig::new();
    rig.run(&["shutdown", "--all"]).ok();
    rusqlite::Connection::open(rig.path("state/host.db")).unwrap().pragma_update(None, "user_version", 999).unwrap();
    assert!(rig.run(&["ls", "--json"]).fails(1, "newer_format").contains("version 999"));
}

#[test]
#[ignore = "needs sshd"]
fn a_second_host_finds_and_drives_the_sessions_on_a_box() {
    let mut rig = Rig::on("openssh");
    rig.start_fake("s", "ask", &["{ run = 'true' }"]);
    let mut first_host = rig.spawn(&["log", "s", "--follow", "--json"]);
    first_host.until(|event| event["subtype"] == "ask");

    let first_home = rig.env.insert("DROVER_HOME".into(), rig.path("second").to_str().unwrap().into()).unwrap();
    rig.add_box("openssh").ok();
    rig.run(&["allow", "s"]).ok();
    rig.run(&["send", "s", "two"]).ok();
    rig.start_fake("new", "ask", &[]);
    first_host.until(|event| event["result"] == "You said: two");
    let journal = rig.journal("s");

    rig.env.insert("DROVER_HOME".into(), first_home);
    assert_eq!((prompts_in(&journal), &rig.journal("s")), (vec!["go", "two"], &journal));
    rig.wait_for_state("new", "idle");
}

#[test]
fn a_reader_that_stalls_holds_nobody_up_and_misses_nothing() {
    const MEGABYTES: usize = 48;
    let rig = Rig::new();
    let loud = vec!["{ run = 'yes baa baa | head -c 1000000' }"; MEGABYTES].join(", ");
    rig.start_fake("loud", "full", &[&format!("{}, {loud}", gate("g"))]);
    let mut reader = rig.command(&["log", "loud", "--follow", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(reader.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.next().unwrap();
    open(&rig, "g");
    rig.run(&["run", "fake", "hi"]).ok();
    rig.run(&["wait", "loud"]).ok();

    let status = fs::read_to_string(format!("/proc/{}/status", rig.processes_run_as(&["host"])[0].pid)).unwrap();
    let kilobytes: usize = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(kilobytes < MEGABYTES * 1000 * 2 / 3, "the host holds {kilobytes} kB");
    let outputs =
        lines.take_while(|line| !line.starts_with(r#"{"type":"result""#)).filter(|line| line.len() > 1_000_000);
    assert_eq!(outputs.count(), MEGABYTES);
    reader.kill().and_then(|()| reader.wait()).unwrap();
}
