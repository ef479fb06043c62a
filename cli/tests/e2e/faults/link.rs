//! The link goes, and the work goes on.

use std::fs;

use drover_protocol::config::scenario::Scenario;
use drover_protocol::session::sdk_fields::event_uuid;
use rustix::process::Signal;
use serde_json::json;

use crate::rig::{Rig, gate, kill, open, prompts_in, text_in, wait_for_file, wait_for_results};

#[test]
#[ignore = "needs sshd"]
fn a_turn_and_its_queue_finish_on_the_box_when_ssh_is_killed() {
    let mut rig = Rig::on("openssh");
    let id =
        rig.start_fake("there", "full", &[&format!("{{ say = 'a ' }}, {}, {{ count = {{ to = 3 }} }}", gate("g"))]);
    rig.machine = "local";
    rig.start_fake("here", "ask", &[]);
    rig.machine = "box";
    assert!(rig.sessions().iter().map(|session| &session["machine"]).eq(["box", "local"]));
    let mut second = rig.spawn(&["send", "there", "two", "--json"]);
    second.until_stderr("queued");
    let waiting = rig.spawn(&["wait", "there"]);

    rig.sshd().refuse();
    let ssh = rig.wait_until("box", |machine| machine["link"] == "up")["link_pid"].clone();
    kill(rig.processes().iter().filter(|process| ssh == process.pid));
    second.until_stderr("the link to box is down");
    open(&rig, "g");
    wait_for_results(&rig.session_dir(&id), 2);
    assert_eq!(rig.session("there")["link"], "down");

    rig.sshd().admit();
    assert!(second.finish().ok().stderr.contains("the link to box is back"));
    waiting.finish().ok();
    assert_eq!(text_in(&rig.journal("there")), "a 1 2 3 You said: two");
    assert_eq!(
        rig.run(&["log", "there", "--json"]).stdout,
        fs::read_to_string(rig.session_dir(&id).join("journal.ndjson")).unwrap()
    );
}

#[test]
#[ignore = "needs sshd"]
fn prompts_and_answers_wait_in_the_outbox_and_take_effect_once() {
    let rig = Rig::on("openssh");
    rig.start_fake("s", "ask", &["{ run = 'echo ran >> count' }"]);
    let ask = rig.wait_for_state("s", "needs_you")["asks"][0]["ask_id"].as_str().unwrap().to_owned();
    rig.cut_off();
    assert!(rig.run(&["allow", &ask]).ok().stderr.contains("outbox"));
    rig.run(&["deny", &ask, "--json"]).fails(1, "already_answered");
    for prompt in ["two", "three"] {
        assert_eq!(rig.run(&["send", "s", prompt, "--detach", "--json"]).ok().json()[0]["in_outbox"], true);
    }
    rig.run(&["stop", "s", "--json"]).fails(4, "unreachable");
    rig.run(&["machine", "rm", "box", "--json"]).fails(1, "in_use");

    // A host that dies between a letter's delivery and its deletion sends it again.
    let letters: Vec<_> = fs::read_dir(rig.path("state/outbox"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .map(|path| (fs::read(&path).unwrap(), path))
        .collect();
    for _ in 0..2 {
        rig.kill_host();
        for (content, path) in &letters {
            fs::write(path, content).unwrap();
        }
        let session = rig.session("s");
        assert_eq!(json!([session["link"], session["queued"], session["outbox"]]), json!(["down", 2, 3]));
        rig.reconnect();
        rig.run(&["wait", "s"]).ok();
        assert_eq!(prompts_in(&rig.journal("s")), ["go", "two", "three"]);
        assert_eq!(fs::read_dir(rig.path("state/outbox")).unwrap().count(), 0);
        rig.cut_off();
    }
    assert_eq!(fs::read_to_string(rig.workdir().join("count")).unwrap(), "ran\n");
}

#[test]
#[ignore = "needs sshd"]
fn a_laptop_that_sleeps_misses_nothing() {
    let rig = Rig::on("openssh");
    let id = rig.start_fake("s", "full", &[&format!("{}, {{ say = 'later' }}", gate("g"))]);
    let mut follower = rig.spawn(&["log", "s", "--follow", "--json"]);
    follower.until(|event| event["type"] == "assistant");
    let host = rig.processes_run_as(&["host"]).remove(0);
    host.signal(Signal::STOP);
    rig.sshd().cut();
    open(&rig, "g");
    wait_for_results(&rig.session_dir(&id), 1);
    host.signal(Signal::CONT);
    assert_eq!(follower.until(|event| event["type"] == "result")["result"], "later");
    assert_eq!(text_in(&rig.journal("s")), "later");
}

#[test]
fn a_killed_sidecar_goes_unnoticed() {
    let rig = Rig::new();
    let id = rig.start_fake("s", "ask", &[&gate("g")]);
    rig.wait_for_state("s", "needs_you");
    let pids = || rig.processes_of(&id).iter().map(|process| process.pid).collect::<Vec<_>>();
    let before = pids();
    kill(&rig.processes_run_as(&["sidecar", "--root"]));
    assert_eq!(pids(), before);
    rig.run(&["allow", "s"]).ok();
    wait_for_file(&rig.project().join("g"));
    kill(&rig.processes_run_as(&["sidecar", "--root"]));
    open(&rig, "g");
    rig.run(&["wait", "s"]).ok();
    assert_eq!(rig.results("s").len(), 1);
}

/// The link carries about 160 kB a second.
fn the_tail_comes_first(events: u64) {
    let mut rig = Rig::new();
    let throttle = r#""$@" | while dd bs=16k count=1 2>/dev/null; do sleep 0.1; done"#;
    let via = format!("sh -c '{throttle}' sh {}", rig.way_in());
    rig.run(&["machine", "add", "box", "--via", &via]).ok();
    rig.machine = "box";
    let id = rig.start_fake("s", "ask", &[]);
    let stopped = rig.run(&["stop", "s", "--json"]).ok().json().remove(0);
    rig.run(&["shutdown"]).ok();

    let (dir, at) = (rig.session_dir(&id), &stopped["updated_at"]);
    let mut journal = fs::read_to_string(dir.join("journal.ndjson")).unwrap();
    let line = |seq: u64| {
        let place = format!(r#""session_id":"{id}","seq":{seq},"at":{at},"uuid":"{}""#, event_uuid(&id, seq));
        // The link is compressed, and a uuid of another session has little in common with the last.
        let noise = event_uuid(&format!("{seq} {seq}"), seq.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        format!(r#"{{"type":"stream_event","event":{{"type":"ping","noise":"{noise}"}},{place}}}"#) + "\n"
    };
    journal.extend((journal.lines().count() as u64 + 1..=events).map(line));
    fs::write(dir.join("journal.ndjson"), &journal).unwrap();
    fs::write(dir.join("lock"), journal.len().to_string()).unwrap();

    rig.wait_until("s", |session| session["link"] == "up");
    let tail = rig.run(&["log", "s", "--tail", "2", "--json"]).ok();
    assert_eq!(tail.stdout, line(events - 1) + &line(events));
    let stored: u64 =
        ["mirror.db", "mirror.db-wal"].iter().map(|file| rig.path("state").join(file).metadata().unwrap().len()).sum();
    assert!(stored < journal.len() as u64 / 2, "{stored} bytes came before the tail");
    rig.spawn(&["log", "s", "--json"]).until(|event| event["seq"] == 1_000);
}

#[test]
#[ignore = "needs user namespaces"]
fn the_tail_of_a_long_session_shows_before_the_rest_is_in() {
    the_tail_comes_first(100_000);
}

#[test]
#[ignore = "takes long"]
fn full_the_tail_of_a_million_events_shows_before_the_rest_is_in() {
    the_tail_comes_first(1_000_000);
}

fn an_ask_and_a_queue_outlive_link_and_host(agent: &str) {
    let scenario = br#"version = 1
        turn = [{ prompt = "Open the gate.", steps = [{ run = "touch gate.txt" }, { say = "Open." }] },
                { prompt = "Say bye.", steps = [{ say = "Bye." }] }]"#;
    let (rig, _mock) = Rig::with_agent(agent, "openssh", Scenario::parse("", scenario).unwrap());
    rig.spawn_agent(agent, "s", &["Open the gate.", "--detach"]).finish().ok();
    let ask = rig.wait_for_state("s", "needs_you")["asks"][0]["ask_id"].clone();
    rig.run(&["send", "s", "Say bye.", "--detach"]).ok();
    rig.cut_off();
    rig.kill_host();
    rig.reconnect();
    assert!(!rig.workdir().join("gate.txt").exists());
    rig.run(&["allow", ask.as_str().unwrap()]).ok();
    rig.run(&["wait", "s"]).ok();
    assert!(
        rig.results("s").iter().map(|result| &result["result"]).eq(["Open.", "Bye."])
            && rig.workdir().join("gate.txt").exists()
    );
}

macro_rules! on_each_agent {
    ($($agent:ident)*) => {
        mod an_ask_and_a_queue_outlive_link_and_host {$(
            #[test]
            #[ignore = "needs sshd and the pinned agents"]
            fn $agent() {
                super::an_ask_and_a_queue_outlive_link_and_host(stringify!($agent));
            }
        )*}
    };
}

on_each_agent!(claude codex opencode gemini);
