//! An agent that we have never seen.

use drover_capabilities::Manifest;
use drover_protocol::Code;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::ask::Decision;
use drover_protocol::session::event::{Body, System};
use serde_json::{Value, json};

use crate::rig::{self, Rig};
use crate::{Output, Settings};

fn stranger(mode: &str) -> Settings {
    rig::settings(Manifest::acp("stranger", "stranger", &[]), mode)
}

fn initialized(settings: Settings, mut features: Value) -> Rig {
    let mut rig = Rig::start(settings);
    features["protocolVersion"] = json!(1);
    rig.reply("initialize", "result", features);
    rig
}

pub(super) fn working(settings: Settings) -> Rig {
    let mut rig = initialized(settings, json!({}));
    rig.reply("session/new", "result", json!({"sessionId": "s"}));
    rig.act(|acp, out| acp.prompt(rig::prompt("go"), out));
    rig
}

pub(super) fn update(kind: &str, mut update: Value) -> Value {
    update["sessionUpdate"] = json!(kind);
    json!({"method": "session/update", "params": {"sessionId": "s", "update": update}})
}

pub(super) fn permission(mut call: Value) -> Value {
    let options = ["allow_always", "allow_once", "reject_always", "reject_once"]
        .map(|kind| json!({"optionId": kind, "kind": kind}));
    if call["toolCallId"].is_null() {
        call["toolCallId"] = json!(call.to_string());
    }
    json!({"id": 0, "method": "session/request_permission", "params": {"toolCall": call, "options": options}})
}

/// `ask`, or the option that we picked by ourselves.
fn verdict(rig: &mut Rig, call: Value) -> Value {
    let asks = rig.hear(permission(call)).iter().any(|output| matches!(output, Output::Ask { .. }));
    if asks { json!("ask") } else { rig.last_written()["result"]["outcome"]["optionId"].clone() }
}

#[test]
fn the_portable_modes_hold_by_our_answers() {
    let ask = "ask";
    let yes = "allow_once";
    let no = "reject_once";
    let at = |kind, path| json!({"kind": kind, "locations": [{"path": path}]});
    let cases = [
        (at("edit", "/project/a"), [ask, yes, no, yes]),
        (at("delete", "/project/a"), [ask, yes, no, yes]),
        (at("edit", "/elsewhere/a"), [ask, ask, no, yes]),
        (json!({"kind": "move", "rawInput": {"source": "a", "destination": "../a"}}), [ask, ask, no, yes]),
        (json!({"kind": "execute", "title": "touch a"}), [ask, ask, no, yes]),
        (json!({"kind": "novel"}), [ask, ask, no, yes]),
        (at("read", "/project/.env"), [ask, ask, ask, yes]),
        (json!({"kind": "switch_mode"}), [ask, ask, ask, yes]),
    ];
    for (call, expected) in cases {
        let verdicts = ["ask", "edit", "plan", "full"].map(|mode| verdict(&mut working(stranger(mode)), call.clone()));
        assert_eq!(verdicts, expected, "{call}");
    }
}

#[test]
fn the_agent_never_hears_always() {
    let run = json!({"kind": "execute", "rawInput": {"command": "make", "workdir": "/a"}});
    let mut rig = working(stranger("ask"));
    let Some(Output::Ask { key, request }) = rig.hear(permission(run)).pop() else { panic!("no ask") };
    assert_eq!(request.always_covers.unwrap(), "the command `make` in `/a`, in this session");
    rig.act(|acp, out| acp.answer(key, &Decision::Allow { always: true }, out));
    assert_eq!(rig.last_written()["result"]["outcome"]["optionId"], "allow_once");
}

#[test]
fn requests_that_share_an_id_are_each_settled_once() {
    let mut rig = working(stranger("ask"));
    for title in ["one", "two"] {
        assert_eq!(verdict(&mut rig, json!({"title": title})), "ask");
    }
    rig.written.clear();
    rig.act(|acp, out| {
        acp.answer(2, &Decision::Deny { reason: None }, out);
        acp.answer(2, &Decision::Allow { always: false }, out);
        acp.interrupt(out);
    });
    let outcomes: Vec<_> = rig.written.iter().filter_map(|line| line["result"].get("outcome")).collect();
    assert_eq!(
        outcomes,
        [&json!({"outcome": "selected", "optionId": "reject_once"}), &json!({"outcome": "cancelled"})]
    );
}

#[test]
fn an_ask_waits_for_an_input_that_the_manifest_says_will_follow() {
    let mut settings = stranger("ask");
    settings.manifest.acp.input_follows_ask = true;
    let mut rig = working(settings);
    rig.hear(update("tool_call", json!({"toolCallId": "c", "title": "draw", "rawInput": {}})));
    assert_eq!(rig.hear(permission(json!({"toolCallId": "c"}))), []);
    let outputs =
        rig.hear(update("tool_call_update", json!({"toolCallId": "c", "status": "in_progress", "rawInput": {"n": 1}})));
    assert!(matches!(&outputs[..], [_, Output::Ask { request, .. }] if request.input == json!({"n": 1})));
}

#[test]
fn calls_get_claudes_names_and_inputs() {
    let diff = |path, old: Value| json!({"type": "diff", "path": path, "oldText": old, "newText": "b"});
    let cases = [
        (
            json!({"kind": "execute", "rawInput": {"command": ["ls", "a b"]}}),
            json!([["Bash", {"command": "ls 'a b'"}]]),
        ),
        (
            json!({"kind": "fetch", "title": "Get https://a.example"}),
            json!([["WebFetch", {"url": "https://a.example"}]]),
        ),
        (json!({"kind": "fetch", "rawInput": {"query": "q"}}), json!([["WebSearch", {"query": "q"}]])),
        (json!({"kind": "search", "title": "'it's' in *.rs"}), json!([["Grep", {"pattern": "it's"}]])),
        (json!({"name": "own", "rawInput": {"keptAsIs": 1}}), json!([["own", {"keptAsIs": 1}]])),
        (
            json!({"kind": "edit", "content": [diff("x", json!(null)), diff("y", json!("a"))]}),
            json!([["Write", {"file_path": "x", "content": "b"}], ["Edit", {"file_path": "y", "old_string": "a", "new_string": "b"}]]),
        ),
    ];
    for (mut call, expected) in cases {
        call["toolCallId"] = json!("c");
        call["status"] = json!("completed");
        let blocks = rig::blocks(&working(stranger("full")).hear(update("tool_call", call)));
        let (uses, results) = blocks.split_at(blocks.len() / 2);
        assert_eq!(uses.iter().map(|tool| json!([tool["name"], tool["input"]])).collect::<Value>(), expected);
        assert!(uses.iter().zip(results).all(|(tool, result)| tool["id"] == result["tool_use_id"]));
    }
}

#[test]
fn a_reused_call_id_is_a_new_call_and_acting_unasked_is_told_once() {
    let mut rig = working(stranger("ask"));
    let call = update("tool_call", json!({"toolCallId": "c", "kind": "execute", "status": "completed"}));
    let outputs = [rig.hear(call.clone()), rig.hear(call)].concat();
    assert_eq!(rig::blocks(&outputs).iter().filter_map(|block| block.get("id")).collect::<Vec<_>>(), ["c", "c#2"]);
    assert_eq!(outputs.iter().filter(|it| matches!(it, Output::Event(Body::System(System::Notice { .. })))).count(), 1);
}

#[test]
fn what_we_do_not_know_passes_through_and_a_request_is_refused() {
    let cases = [
        update("novel", json!({})),
        update("tool_call", json!({"toolCallId": "c", "kind": "teleport"})),
        update("tool_call", json!({"toolCallId": "c", "status": "vanished"})),
        update("agent_message_chunk", json!({"content": {"type": "text", "text": 7}})),
        update("usage_update", json!({"used": 1, "cost": {"amount": 1, "currency": "EUR"}})),
        json!({"method": "_vendor/ping"}),
        json!({"id": 0, "method": "terminal/create"}),
        json!({"id": 0, "method": "fs/write_text_file", "params": {"path": "/project/a"}}),
        json!({"id": 0, "method": "session/request_permission"}),
    ];
    for message in cases {
        let mut rig = working(stranger("ask"));
        assert!(rig.hear(message.clone()).contains(&Output::Event(Body::unknown(message.clone()))), "{message}");
        assert_eq!(rig.last_written()["error"].is_object(), message["id"] == 0, "{message}");
    }
}

#[test]
fn only_a_login_without_a_browser_is_tried_and_only_once() {
    let gemini = || rig::settings(rig::builtin("gemini"), "ask");
    let with_key = Settings { env: [("GEMINI_API_KEY".into(), "k".into())].into(), ..gemini() };
    let both = json!([{"id": "oauth"}, {"id": "gemini-api-key"}]);
    let cases = [
        (stranger("ask"), json!([{"id": "oauth"}]), false),
        (stranger("ask"), both.clone(), true),
        (gemini(), both.clone(), false),
        (with_key, both, true),
    ];
    for (settings, methods, tries) in cases {
        let mut rig = initialized(settings, json!({"authMethods": methods}));
        let refuse = |rig: &mut Rig| {
            rig.reply("session/new", "error", json!({"code": -32000, "message": "Authentication required"}))
        };
        if tries {
            assert_eq!(refuse(&mut rig), []);
            assert_eq!(rig.last_written()["params"], json!({"methodId": "gemini-api-key"}));
            rig.reply("authenticate", "result", json!({}));
        }
        assert!(matches!(&refuse(&mut rig)[..], [Output::Failed(error)] if error.code == Code::SignedOut));
    }
}

#[test]
fn the_handshake_narrows_the_flags() {
    let outputs = initialized(stranger("ask"), json!({})).reply("session/new", "result", json!({"sessionId": "s"}));
    assert!(
        matches!(&outputs[..], [Output::Ready(ready)] if ready.lacks == [Flag::CanResume, Flag::CanBranch, Flag::AcceptsImages, Flag::TakesEffort, Flag::ListsModels, Flag::CanAdopt])
    );
}

#[test]
fn an_agent_that_will_not_leave_a_mode_that_never_asks_is_not_used() {
    let modes = json!({"currentModeId": "yolo", "availableModes": [{"id": "default"}, {"id": "yolo"}]});
    let mut rig = initialized(stranger("ask"), json!({}));
    rig.reply("session/new", "result", json!({"sessionId": "s", "modes": modes}));
    assert_eq!(rig.last_written()["params"]["modeId"], "default");
    assert!(matches!(rig.reply("session/set_mode", "error", json!({"message": "no"}))[..], [Output::Failed(_)]));
}

#[test]
fn a_login_prompt_outside_the_wire_fails_at_once() {
    let line = "Please visit the following URL to authorize the application:";
    let outputs =
        Rig::start(rig::settings(rig::builtin("gemini"), "ask")).act(|acp, out| acp.stray_line(line.into(), out));
    assert!(matches!(&outputs[..], [Output::Failed(error)] if error.code == Code::SignedOut));
}

#[test]
fn a_chunk_that_is_read_quickly_gives_what_it_would_otherwise() {
    let text = json!({"type": "text", "text": "é \"\n"});
    let chunks = [
        ("agent_message_chunk", "s", json!({"content": text}), true),
        ("agent_thought_chunk", "s", json!({"content": text, "messageId": "a"}), true),
        ("agent_thought_chunk", "s", json!({"content": text, "messageId": "b"}), true),
        ("agent_thought_chunk", "s", json!({"content": text, "messageId": null}), true),
        ("agent_thought_chunk", "s", json!({"content": text, "messageId": 7}), false),
        ("agent_message_chunk", "s", json!({"content": text, "_meta": {}}), false),
        ("agent_message_chunk", "s", json!({"content": {"type": "novel", "text": "x"}}), false),
        ("agent_message_chunk", "another", json!({"content": text}), false),
        ("user_message_chunk", "s", json!({"content": text}), false),
    ];
    let [mut quick, mut plain] = [(); 2].map(|()| working(stranger("ask")));
    for (kind, session_id, fields, is_quick) in chunks {
        let mut message = update(kind, fields);
        message["jsonrpc"] = json!("2.0");
        message["params"]["sessionId"] = json!(session_id);
        let outputs = quick.act(|acp, out| {
            assert_eq!(acp.receive_quickly(message.to_string().as_bytes(), out), is_quick, "{message}");
            if !is_quick {
                acp.receive(message.clone(), out);
            }
        });
        assert_eq!(outputs, plain.act(|acp, out| acp.receive(message.clone(), out)), "{message}");
    }
}
