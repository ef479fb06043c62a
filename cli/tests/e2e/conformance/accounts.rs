use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use drover_protocol::domain::agent::Flag;
use drover_scenarios::mock::{PLAN_KEY, USED_PERCENT};
use serde_json::{Value, json};

use super::bench::Bench;
use crate::rig::{kill, wait_for_file};

fn key(account: &str) -> String {
    format!("{PLAN_KEY}of-{account}")
}

fn account(bench: &Bench, verb: &str, name: &str) -> crate::rig::Finished {
    bench.run(&["account", verb, bench.agent, name, "--on", bench.rig.machine])
}

/// Returns its folder.
fn sign_in(bench: &Bench, name: &str) -> PathBuf {
    let added = account(bench, "add", name).ok().json().remove(0);
    let folder = PathBuf::from(added["env"][&bench.manifest().account.variable].as_str().unwrap());
    bench.mock.sign_in(bench.agent, &folder, &key(name)).unwrap();
    folder
}

/// Goes by names and contents, and follows links.
fn mentions(path: &Path, text: &str) -> bool {
    let is_in = |bytes: Vec<u8>| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
    let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
    path.to_string_lossy().contains(text)
        || path.is_file() && fs::read(path).is_ok_and(is_in)
        || entries.any(|entry| !entry.path().ends_with("tmp/arg0") && mentions(&entry.path(), text))
}

fn last_key(bench: &Bench) -> String {
    bench.mock.keys().pop().unwrap()
}

pub fn run_side_by_side(bench: &Bench) {
    let (names, before) = (["ewe", "ram"], bench.mock.keys().len());
    let folders = names.map(|name| sign_in(bench, name));
    let start = |name| bench.rig.spawn_agent(bench.agent, name, &["Say hello.", "--account", name, "--json"]);
    for running in names.map(start) {
        bench.attend(running);
    }
    let mut keys = bench.mock.keys().split_off(before);
    keys.sort();
    assert_eq!(keys, names.map(key));
    for (name, is_ewe) in names.into_iter().zip([true, false]) {
        account(bench, "rm", name).fails(1, "in_use");
        let stopped = bench.run(&["stop", name]).ok().json().remove(0);
        for secret in [stopped["native_id"].as_str().unwrap(), &key(name)] {
            assert_eq!(folders.each_ref().map(|folder| mentions(folder, secret)), [is_ewe, !is_ewe], "{secret}");
        }
    }
    bench.run(&["rm", "ram"]).ok();
    account(bench, "rm", "ram").ok();
    let listed = bench.run(&["account", "ls", "--on", bench.rig.machine]).ok().json();
    let is_listed = |name: &str| listed.iter().any(|it| it["agent"] == bench.agent && it["account"] == name);
    assert_eq!((["default", "ewe", "ram"].map(is_listed), folders[1].exists()), ([true, true, false], false));
    bench.run_there(&["run", bench.agent, "Say hello.", "--account", "ram"]).fails(1, "unknown_account");
}

pub fn are_not_kept(bench: &Bench) {
    bench.refuses(Flag::HasAccounts, account(bench, "add", "ewe"));
}

/// There and back again, by hand and on a limit.
pub fn switch(bench: &Bench) {
    sign_in(bench, "hill");
    sign_in(bench, "dale");
    bench.start("roaming", &["Say hello.", "--account", "hill"]);
    bench.run(&["set", "roaming", "--account", "nowhere"]).fails(1, "unknown_account");
    bench.run(&["set", "roaming", "--account", "dale", "--on-limit", "hill"]).ok();
    bench.send("roaming", &["Say more."]);
    assert_eq!((last_key(bench), bench.heard_of(["Say hello."])), (key("dale"), [true]));

    bench.mock.use_up(&key("dale"), Duration::from_secs(3600));
    let turn = bench.send("roaming", &["Turn left."]);
    assert_eq!((last_key(bench), bench.heard_of(["Say hello.", "Say more.", "Turn left."])), (key("hill"), [true; 3]));
    assert_eq!([&turn.result()["result"], &bench.rig.session("roaming")["account"]], ["Went on.", "hill"], "{turn}");
    let command = bench.run(&["release", "roaming"]).ok().json()[0]["command"].take();
    assert!(command[0] == "env" && command[1].as_str().unwrap().ends_with("/hill"), "{command}");
}

pub fn do_not_switch(bench: &Bench) {
    bench.refuses(Flag::CanSwitchAccounts, bench.run(&["set", "s", "--account", "other"]));
    bench.refuses(Flag::CanSwitchAccounts, bench.run(&["set", "s", "--on-limit", "other"]));
}

pub fn have_limits(bench: &Bench) {
    let limits = || -> Value {
        let is_it = |it: &Value| it["account"] == "fold" && it["machine"] == bench.rig.machine;
        bench.run(&["limits"]).ok().json().into_iter().find(is_it).unwrap()
    };
    sign_in(bench, "fold");
    bench.start("limited", &["Say hello.", "--account", "fold"]);
    let (seen, window) = (limits(), |limits: &Value, field: &str| limits["windows"][0][field].clone());
    let figures = json!([window(&seen, "name"), window(&seen, "used_percent"), seen["output_tokens"]]);
    assert_eq!(figures, json!(["five_hour", f64::from(USED_PERCENT), 20]), "{seen}");
    assert!(window(&seen, "resets_at").as_u64() > seen["reported_at"].as_u64(), "{seen}");

    bench.mock.use_up(&key("fold"), Duration::from_secs(3600));
    assert_eq!(
        bench.run(&["send", "limited", "Say more."]).exits(1).json().pop().unwrap()["error_code"],
        "rate_limited"
    );
    assert_eq!(window(&limits(), "used_percent"), 100.0);

    bench.run(&["set", "limited", "--on-limit", "wait"]).ok();
    bench.mock.use_up(&key("fold"), Duration::from_secs(3600));
    let mut waiting = bench.rig.spawn(&["send", "limited", "Say more.", "--json"]);
    waiting.until(|event| event["text"].as_str().is_some_and(|text| text.contains("goes on in")));
    bench.run(&["interrupt", "limited"]).ok();
    waiting.finish().exits(130);

    bench.mock.use_up(&key("fold"), Duration::from_secs(2));
    let turn = bench.send("limited", &["Turn left."]);
    let mut reports = turn.0.iter().filter(|event| event["subtype"] == "limits");
    let reset = reports.find(|event| window(event, "used_percent") == 100.0).map(|event| window(event, "resets_at"));
    assert!(turn.result()["result"] == "Went on." && turn.result()["at"].as_u64() >= reset.unwrap().as_u64(), "{turn}");
}

pub fn have_no_limits(bench: &Bench) {
    assert!(bench.rig.journal("s").iter().all(|event| event["subtype"] != "limits"));
    bench.refuses(Flag::HasPlanLimits, bench.run(&["set", "s", "--on-limit", "wait"]));
}

#[test]
#[ignore = "needs the pinned agents"]
fn five_codex_sessions_share_an_account_and_outlive_the_death_of_one() {
    let bench = Bench::new("codex", "local", &[]);
    sign_in(&bench, "flock");
    let names = ["a", "b", "c", "d", "e"];
    let gate = |name: &str| bench.rig.project().join(format!("gate-{name}"));
    let start = |name| {
        let options =
            ["Wait at your gate.", "--account", "flock", "--mode", "full", "--env", &format!("PEN={name}"), "--json"];
        bench.rig.spawn_agent("codex", name, &options)
    };
    let [victim, others @ ..] = names.map(start);
    names.iter().for_each(|name| wait_for_file(&gate(name)));
    let id = bench.rig.session("a")["id"].as_str().unwrap().to_owned();
    kill(bench.rig.processes_of(&id).iter().filter(|process| process.args.iter().any(|arg| arg == "app-server")));
    assert_eq!(victim.finish().exits(1).json().pop().unwrap()["error_code"], "agent_died");
    for (name, running) in names[1..].iter().zip(others) {
        assert_eq!(bench.rig.session(name)["state"], "working");
        fs::write(gate(name), "open").unwrap();
        assert_eq!(bench.attend(running).result()["result"], "Through.");
    }
    assert!(bench.mock.keys()[1..].iter().all(|used| *used == key("flock")));
}
