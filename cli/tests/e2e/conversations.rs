//! `set`, `branch`, `rewind`, `mcp` and `wire`, on the fake agent.

use std::fs;

use serde_json::{Value, json};

use crate::rig::{Rig, gate, open, wait_for_file};

fn after_turns(count: usize) -> Rig {
    let rig = Rig::new();
    rig.spawn_agent("fake", "s", &["turn 1"]).finish().ok();
    for turn in 2..=count {
        rig.run(&["send", "s", &format!("turn {turn}")]).ok();
    }
    rig
}

fn column(rig: &Rig, name: &str, subtype: &str, field: &str) -> Value {
    rig.journal(name).iter().filter(|event| event["subtype"] == subtype).map(|event| event[field].clone()).collect()
}

#[test]
fn a_model_is_taken_in_place_and_both_it_and_a_mode_outlive_the_keeper() {
    let rig = after_turns(1);
    let id = rig.session("s")["id"].as_str().unwrap().to_owned();
    let pids = || rig.processes_of(&id).iter().map(|process| process.pid).collect::<Vec<_>>();
    let before = pids();
    assert_eq!(rig.run(&["set", "s", "--model", "big"]).ok().stdout, "s: model big\n");
    rig.run(&["send", "s", "again"]).ok();
    assert_eq!(pids(), before);
    rig.run(&["set", "s", "--mode", "plan"]).ok();
    rig.run(&["stop", "s"]).ok();
    rig.run(&["send", "s", "again"]).ok();
    assert_eq!(column(&rig, "s", "init", "model"), json!(["scripted", "big", "big"]));
    assert_eq!(column(&rig, "s", "init", "mode"), json!(["ask", "ask", "plan"]));
}

#[test]
fn a_running_turn_keeps_its_mode_and_a_queued_one_gets_the_new_one() {
    let rig = Rig::new();
    let write = |path: &str| format!(r#"{{ write = {{ path = "{path}", content = "" }} }}"#);
    rig.start_fake("s", "full", &[&format!("{}, {}", gate("gate"), write("first")), &write("second")]);
    wait_for_file(&rig.project().join("gate"));
    rig.run(&["send", "s", "next", "--detach"]).ok();
    assert_eq!(rig.run(&["set", "s", "--mode", "plan"]).ok().stdout, "s: mode plan, once this turn has ended\n");
    assert!(rig.run(&["rewind", "s", "--turn", "0", "--json"]).fails(1, "in_use").contains("drover interrupt s"));
    rig.run(&["branch", "s", "--turn", "1", "--json"]).fails(2, "usage");
    open(&rig, "gate");
    rig.run(&["wait", "s"]).ok();
    assert_eq!(["first", "second"].map(|path| rig.project().join(path).exists()), [true, false]);
}

#[test]
fn a_branch_holds_the_turns_up_to_its_own_and_no_cost() {
    let rig = after_turns(3);
    rig.run(&["set", "s", "--mode", "edit"]).ok();
    let branch = rig.run(&["branch", "s", "--turn", "2", "--json"]).ok().json().remove(0);
    assert_eq!(json!([branch["name"], branch["mode"], branch["state"]]), json!(["fake-1", "edit", "idle"]));
    rig.run(&["rm", "s"]).ok();
    rig.run(&["send", "fake-1", "onward"]).ok();
    assert_eq!(
        column(&rig, "fake-1", "success", "result"),
        json!(["You said: turn 1", "You said: turn 2", "You said: onward"])
    );
    assert_eq!(rig.results("fake-1").iter().filter(|result| result["usage"].is_object()).count(), 1);
}

#[test]
fn a_rewind_is_an_event_and_takes_effect_once() {
    let rig = after_turns(2);
    let mut api = rig.api();
    for _ in 0..2 {
        api.write(r#"{"id":"01ARZ3NDEKTSV4RRFFQ69G5FAV","command":"rewind","session":"s","turn":1}"#);
        assert_eq!(api.until(|line| line["type"] == "reply")["ok"], true);
    }
    rig.run(&["send", "s", "onward"]).ok();
    assert_eq!(column(&rig, "s", "rewound", "to_turn"), json!([1]));
    assert_eq!(column(&rig, "s", "success", "turn"), json!([1, 2, 3]));
    let conversations = column(&rig, "s", "init", "native_id");
    assert_ne!(conversations[0], conversations[1]);
    assert!(rig.run(&["log", "s"]).ok().stdout.contains("went back to the end of turn 1"));
}

#[test]
fn bad_input_names_its_cause() {
    let rig = after_turns(1);
    fs::write(rig.project().join("bad.json"), r#"{"mcpServers": {"a": {}}}"#).unwrap();
    let cases: [(&[&str], i32, &str, &str); 9] = [
        (&["set", "s"], 2, "usage", "nothing to set"),
        (&["set", "s", "--model", ""], 2, "usage", "the model is empty"),
        (&["set", "s", "--mode", "wild"], 1, "unknown_mode", "ask, edit, plan, full"),
        (&["branch", "s", "--turn", "2"], 2, "usage", "from 1 to 1"),
        (&["branch", "s", "--name", "s"], 1, "already_exists", "pick another name"),
        (&["rewind", "s", "--turn", "18446744073709551615"], 2, "usage", "from 1 to 1"),
        (&["release", "s"], 1, "unsupported", "no command of its own"),
        (&["mcp", "bad.json"], 1, "bad_file", "has no command"),
        (&["agent", "models", "claude"], 1, "not_installed", "drover agent install claude"),
    ];
    for (args, exit, code, part) in cases {
        let said = rig.run(&[args, &["--json"]].concat()).fails(exit, code);
        assert!(said.contains(part), "{args:?}: {said}");
    }
}

#[test]
fn a_folder_has_the_mcp_servers_of_those_above_it() {
    let rig = Rig::new();
    for (dir, servers) in
        [(".", json!({"a": {"command": "far"}, "b": {"url": "u"}})), ("in", json!({"a": {"command": "near"}}))]
    {
        fs::create_dir_all(rig.project().join(dir)).unwrap();
        fs::write(rig.project().join("mcp.json"), json!({"mcpServers": servers}).to_string()).unwrap();
        rig.run(&["mcp", "mcp.json", "--dir", dir]).ok();
    }
    fs::create_dir(rig.project().join("inn")).unwrap();
    let servers = |dir| {
        rig.run(&["mcp", "--dir", dir, "--json"]).ok().json().iter().map(|it| it["server"].clone()).collect::<Value>()
    };
    assert_eq!([servers("in"), servers("inn"), servers("..")], [json!(["near", "u"]), json!(["far", "u"]), json!([])]);
}

#[test]
fn the_wire_is_kept_only_on_request_and_without_secrets() {
    let rig = after_turns(1);
    assert!(rig.run(&["wire", "s"]).ok().stderr.contains("drover set s --dump-wire"));
    rig.run(&["set", "s", "--dump-wire"]).ok();
    rig.run(&["send", "s", "use Bearer 0123456789abcdefghijkl"]).ok();
    rig.run(&["set", "s", "--dump-wire", "false"]).ok();
    rig.run(&["send", "s", "unheard"]).ok();
    let wire = rig.run(&["wire", "s"]).ok().stdout;
    assert!(wire.starts_with("> {\"prompt\":\"use [masked]\"}\n< "), "{wire}");
    assert!(!wire.contains("0123456789") && !wire.contains("unheard"), "{wire}");
}
