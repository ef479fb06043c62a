//! `drover sidecar` and `drover api`, spoken by hand.

use drover_system::clock::new_id;
use serde_json::json;

use crate::rig::{Rig, prompts_in};

#[test]
fn a_sidecar_greets_first_and_answers_every_line() {
    let rig = Rig::new();
    let mut sidecar = rig.spawn_piped(&["sidecar"]);
    let hello = sidecar.next_json();
    assert_eq!((&hello["type"], &hello["protocol"]), (&json!("hello"), &json!(1)));
    assert!(
        hello["agents"]
            .as_array()
            .unwrap()
            .iter()
            .any(|agent| agent["agent"] == "fake" && agent["capabilities"]["can_ask"] == true)
    );
    let cases = [
        (r#"{"id":"a","command":"frolic"}"#, json!("a"), "unknown_command"),
        ("baa", json!(null), "bad_request"),
        (r#"{"id":"b","command":"prompt"}"#, json!("b"), "bad_request"),
        (r#"{"id":"c","command":"stop","session_id":"../.."}"#, json!("c"), "bad_request"),
    ];
    for (line, id, code) in cases {
        sidecar.write(line);
        let reply = sidecar.next_json();
        assert_eq!(
            json!([reply["type"], reply["id"], reply["ok"], reply["error"]["code"]]),
            json!(["reply", id, false, code])
        );
    }
    sidecar.write(r#"{"id":"w","command":"watch"}"#);
    sidecar.write(&json!({"id": "s", "command": "start", "session_id": new_id(), "name": "s", "agent": "fake", "prompt": {"text": "hi"}}).to_string());
    assert_eq!(sidecar.until(|line| line["type"] == "result")["result"], "You said: hi");
    sidecar.finish().ok();
}

#[test]
fn the_api_gives_a_snapshot_and_then_numbered_deltas() {
    let rig = Rig::new();
    let mut api = rig.api();
    assert_eq!(api.next_json()["type"], "hello");
    api.write(r#"{"id":"1","command":"subscribe"}"#);
    let snapshot = api.next_json();
    assert_eq!(json!([snapshot["type"], snapshot["machines"][0]["name"]]), json!(["snapshot", "local"]));
    api.write(r#"{"id":"2","command":"run","agent":"fake","prompt":{"text":"hi"}}"#);
    for rev in snapshot["rev"].as_u64().unwrap() + 1.. {
        let delta = api.until(|line| line["type"] != "reply");
        assert_eq!(delta["rev"], rev);
        if delta["session"]["last_outcome"] == "success" {
            break;
        }
    }
    api.write(r#"{"id":"3","command":"send","session":7}"#);
    assert_eq!(api.until(|line| line["id"] == "3")["error"]["code"], "bad_request");
    api.finish().ok();
}

#[test]
fn a_repeated_id_gets_the_first_answer_even_from_the_next_host() {
    let rig = Rig::new();
    let scenario = json!({"version": 1, "turn": [{"steps": [{"run": "true"}]}]});
    let commands = [
        json!({"id": new_id(), "command": "run", "agent": "fake", "name": "s", "scenario": scenario, "prompt": {"text": "one"}}),
        json!({"id": new_id(), "command": "send", "session": "s", "text": "two"}),
    ];
    let call = |command: &serde_json::Value| {
        let mut api = rig.api();
        api.write(&command.to_string());
        api.finish().ok().json().pop().unwrap()
    };
    let mut replies = commands.each_ref().map(call).to_vec();
    let answer = json!({"id": new_id(), "command": "answer", "ask": rig.wait_for_state("s", "needs_you")["asks"][0]["ask_id"], "decision": "allow"});
    replies.push(call(&answer));
    rig.run(&["wait", "s"]).ok();
    rig.kill_host();
    assert!(replies.iter().all(|reply| reply["ok"] == true), "{replies:?}");
    assert_eq!(commands.iter().chain([&answer]).map(call).collect::<Vec<_>>(), replies);
    assert_eq!(prompts_in(&rig.journal("s")), ["one", "two"]);
}
