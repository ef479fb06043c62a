//! Processes die on the session's machine, or refuse to.

use std::fs;
use std::io::Write;

use rustix::process::Signal;
use serde_json::Value;

use crate::rig::{Rig, gate, kill, open, prompts_in, wait_for_file};

/// Leaves a process with a session of its own, and one that is deaf to SIGTERM.
const DAEMONS: &str = r#"{ run = "setsid sleep 999 >/dev/null 2>&1 & setsid sh -c 'trap \"\" TERM; touch up; exec sleep 999' >/dev/null 2>&1 &" }"#;

fn native_ids(journal: &[Value]) -> Vec<&Value> {
    journal.iter().filter(|event| event["subtype"] == "init").map(|init| &init["native_id"]).collect()
}

/// Strikes while daemons run, an ask is open and a prompt is queued.
fn the_turn_fails_and_the_queue_goes_on(code: &str, strike: impl Fn(&Rig, &str)) {
    let rig = Rig::new();
    let id = rig.start_fake("s", "full", &[&format!("{DAEMONS}, {{ question = {{ text = 'Well?', options = [] }} }}")]);
    rig.wait_for_state("s", "needs_you");
    wait_for_file(&rig.project().join("up"));
    rig.run(&["send", "s", "two", "--detach"]).ok();
    strike(&rig, &id);
    rig.wait_until("s", |session| session["turn"] == 2 && session["state"] == "idle");

    let (journal, results) = (rig.journal("s"), rig.results("s"));
    assert_eq!((&results[0]["error_code"], &results[1]["result"]), (&code.into(), &"You said: two".into()));
    assert!(matches!(native_ids(&journal)[..], [first, second] if first == second));
    assert_eq!(rig.processes_run_as(&["999"]).len(), 0);
}

#[test]
fn a_killed_keeper_is_replaced() {
    the_turn_fails_and_the_queue_goes_on("keeper_died", |rig, id| kill([&rig.keeper_of(id)]));
}

#[test]
fn a_killed_agent_is_replaced() {
    the_turn_fails_and_the_queue_goes_on("agent_died", |rig, _| {
        kill(&rig.processes_run_as(&["sidecar", "fake-agent"]))
    });
}

/// A shutdown, or a scheduler that ends a job, signals one process after the other.
#[test]
fn a_queued_prompt_does_not_begin_between_the_signals_of_a_shutdown() {
    let rig = Rig::new();
    rig.start_fake("s", "full", &[&gate("g")]);
    wait_for_file(&rig.project().join("g"));
    rig.run(&["send", "s", "two", "--detach"]).ok();
    let signalled_at = drover_system::clock::now();
    rig.processes_run_as(&["sidecar", "fake-agent"])[0].signal(Signal::TERM);
    rig.wait_until("s", |session| session["turn"] == 2 && session["state"] == "idle");

    let journal = rig.journal("s");
    let second = journal.iter().find(|event| event["turn"] == 2).unwrap();
    assert!(second["at"].as_u64().unwrap() >= signalled_at + 1900, "{second} after {signalled_at}");
    assert_eq!(rig.results("s")[1]["result"], "You said: two");
}

#[test]
fn a_reboot_that_tears_the_last_line_costs_only_the_turn() {
    the_turn_fails_and_the_queue_goes_on("keeper_died", |rig, id| {
        rig.power_off();
        let mut journal = fs::File::options().append(true).open(rig.session_dir(id).join("journal.ndjson")).unwrap();
        journal.write_all(br#"{"type":"assistant","message":{"ro"#).unwrap();
    });
}

#[test]
fn events_that_a_power_cut_took_from_the_journal_leave_the_mirror_too() {
    let rig = Rig::new();
    let id = rig.start_fake("s", "ask", &["{ pace = 1 }, { count = { to = 30 } }, { hang = {} }"]);
    rig.spawn(&["log", "s", "--follow", "--json"])
        .until(|event| event["event"]["delta"]["text"].as_str().is_some_and(|text| text.contains("30")));
    rig.power_off();
    let path = rig.session_dir(&id).join("journal.ndjson");
    fs::write(&path, fs::read_to_string(&path).unwrap().split_inclusive('\n').take(4).collect::<String>()).unwrap();
    rig.wait_for_state("s", "idle");
    rig.run(&["send", "s", "two"]).ok();
    assert_eq!(prompts_in(&rig.journal("s")), ["go", "two"]);
    assert_eq!(rig.run(&["log", "s", "--json"]).stdout, fs::read_to_string(path).unwrap());
}

#[test]
fn a_summary_that_told_of_events_which_a_power_cut_took_is_put_right() {
    let rig = Rig::new();
    rig.run(&["run", "fake", "hi", "--name", "s"]).ok();
    let stopped = rig.run(&["stop", "s", "--json"]).ok().json().remove(0);
    rig.power_off();
    let ahead = "UPDATE sessions SET summary = json_set(summary, '$.last_seq', 99, '$.in_turn', json('true'))";
    assert_eq!(rusqlite::Connection::open(rig.path("state/mirror.db")).unwrap().execute(ahead, []), Ok(1));
    assert_eq!(rig.wait_until("s", |session| session["link"] == "up"), stopped);
}

#[test]
fn a_session_that_its_machine_lost_keeps_its_log() {
    let rig = Rig::new();
    let id = rig.start_fake("s", "ask", &[]);
    rig.run(&["wait", "s"]).ok();
    let journal = rig.journal("s");
    rig.power_off();
    fs::remove_dir_all(rig.session_dir(&id)).unwrap();
    assert_eq!(rig.wait_for_state("s", "done")["trouble"]["code"], "unknown_session");
    assert_eq!(rig.journal("s"), journal);
    rig.run(&["send", "s", "two", "--json"]).fails(1, "unknown_session");
    rig.run(&["rm", "s"]).ok();
    assert!(rig.sessions().is_empty());
}

#[test]
fn stop_leaves_nothing_not_even_a_daemon() {
    let rig = Rig::new();
    let id = rig.start_fake("s", "full", &[DAEMONS]);
    wait_for_file(&rig.project().join("up"));
    rig.run(&["wait", "s"]).ok();
    assert_eq!(rig.processes_of(&id).len(), 4);
    assert_eq!(rig.run(&["stop", "s"]).ok().stdout, "s is done\n");
    assert_eq!(rig.processes_of(&id).len(), 0);
}

#[test]
fn an_agent_that_ignores_an_interrupt_is_ended() {
    let rig = Rig::new();
    rig.start_fake("s", "ask", &["{ say = 'no' }, { hang = { stubborn = true } }"]);
    rig.spawn(&["log", "s", "--follow", "--json"]).until(|event| event["type"] == "stream_event");
    assert_eq!(rig.run(&["interrupt", "s"]).ok().stdout, "s is idle\n");
    assert_eq!(
        (rig.processes_run_as(&["sidecar", "fake-agent"]).len(), &rig.results("s")[0]["subtype"]),
        (0, &"interrupted".into())
    );
}

#[test]
fn an_idle_agent_leaves_unless_it_has_work_in_the_background() {
    let mut rig = Rig::new();
    rig.env.insert("DROVER_IDLE_SECONDS".into(), "0.2".into());
    let background = "{ run = 'mkfifo task && (cat task; touch finished) >/dev/null 2>&1 &' }";
    let busy = rig.start_fake("busy", "full", &[&format!("{}, {background}", gate("g"))]);
    open(&rig, "g");
    rig.run(&["wait", "busy"]).ok();
    // This one's time is up after the other's.
    let idle = rig.start_fake("idle", "ask", &[]);
    rig.processes_of(&idle).iter().for_each(|process| process.wait_for_end());
    assert_eq!(rig.session("idle")["state"], "idle");

    let keeper = rig.keeper_of(&busy);
    open(&rig, "task");
    keeper.wait_for_end();
    assert!(rig.project().join("finished").exists());
    rig.run(&["send", "idle", "two"]).ok();
    assert!(matches!(native_ids(&rig.journal("idle"))[..], [first, second] if first == second));
}
