use drover_protocol::domain::ask::Decision;
use drover_protocol::session::event::Body;
use serde_json::{Value, json};

use crate::Output;
use crate::rig::{self, Rig};

/// In a turn that Codex has not started yet.
fn prompted(mode: &str) -> Rig {
    let mut rig = Rig::start(rig::settings(rig::builtin("codex"), mode));
    rig.reply("initialize", "result", json!({}));
    rig.reply("account/read", "result", json!({}));
    rig.reply("config/read", "result", json!({}));
    rig.reply("thread/start", "result", json!({"thread": {"id": "th"}}));
    rig.act(|codex, out| codex.prompt(rig::prompt("go"), out));
    rig
}

fn turn(event: &str, status: &str) -> Value {
    json!({"method": format!("turn/{event}"), "params": {"threadId": "th", "turn": {"id": "t", "status": status}}})
}

fn working(mode: &str) -> Rig {
    let mut rig = prompted(mode);
    rig.hear(turn("started", "inProgress"));
    rig
}

fn request(method: &str, params: Value) -> Value {
    json!({"id": 0, "method": method, "params": params})
}

#[test]
fn what_we_do_not_know_passes_through_and_a_request_is_refused() {
    let item = |item| json!({"method": "item/completed", "params": {"turnId": "t", "item": item}});
    let cases = [
        json!({"method": "novel/thing", "params": {}}),
        json!({"id": 99, "result": {}}),
        item(json!({"type": "hologram", "id": "i"})),
        item(json!({"type": "commandExecution", "id": "i", "command": "ls", "status": "vanished"})),
        item(json!({"type": "fileChange", "id": "i", "changes": [{"path": "a", "kind": {"type": "link"}}]})),
        turn("completed", "paused"),
        request("novel/request", json!({})),
        request("item/fileChange/requestApproval", json!({"itemId": "never started"})),
    ];
    for message in cases {
        let mut rig = working("ask");
        assert!(rig.hear(message.clone()).contains(&Output::Event(Body::unknown(message.clone()))), "{message}");
        assert_eq!(rig.last_written()["error"].is_object(), message["id"] == 0, "{message}");
    }
}

#[test]
fn no_turn_begins_before_the_thread_is_open() {
    let early = json!({"method": "turn/started", "params": {"turn": {"id": "t"}}});
    let outputs = Rig::start(rig::settings(rig::builtin("codex"), "ask")).hear(early.clone());
    assert_eq!(outputs, [Output::Event(Body::unknown(early))]);
}

#[test]
fn a_plan_holds_the_turn_until_the_user_has_decided() {
    let deny = |reason: Option<&str>| Some(Decision::Deny { reason: reason.map(Into::into) });
    // The decision or an interrupt; then how our turn ends, or the mode of Codex's next.
    let cases = [
        (Some(Decision::Allow { always: false }), "default"),
        (deny(Some("shorter")), "plan"),
        (deny(None), "success"),
        (None, "interrupted"),
    ];
    for (decision, expected) in cases {
        let mut rig = Rig::start(rig::settings(rig::builtin("codex"), "plan"));
        rig.reply("initialize", "result", json!({}));
        rig.reply("account/read", "result", json!({}));
        rig.reply("config/read", "result", json!({}));
        rig.reply("thread/start", "result", json!({"thread": {"id": "th"}, "model": "m"}));
        rig.act(|codex, out| codex.prompt(rig::prompt("go"), out));
        rig.hear(json!({"method": "item/completed", "params": {"item": {"type": "plan", "text": "p"}}}));
        assert!(matches!(rig.hear(turn("completed", "completed"))[..], [Output::Ask { key: 1, .. }]));
        let outputs = rig.act(|codex, out| match &decision {
            Some(decision) => codex.answer(1, decision, out),
            None => codex.interrupt(out),
        });
        let outcome = match outputs.last() {
            Some(Output::TurnEnded(result)) => json!(result.subtype),
            _ => rig.last_written()["params"]["collaborationMode"]["mode"].clone(),
        };
        assert_eq!(outcome, expected);
    }
}

#[test]
fn requests_that_share_an_id_are_separate_asks_each_answered_once() {
    let mut rig = working("ask");
    for command in ["one", "two"] {
        let outputs = rig.hear(request("item/commandExecution/requestApproval", json!({"command": command})));
        assert!(matches!(&outputs[..], [Output::Ask { request, .. }] if request.input["command"] == command));
    }
    rig.written.clear();
    for key in [1, 1, 2] {
        rig.act(|codex, out| codex.answer(key, &Decision::Allow { always: key == 2 }, out));
    }
    let decisions: Vec<_> = rig.written.iter().map(|line| &line["result"]["decision"]).collect();
    assert_eq!(decisions, ["accept", "accept"]);
}

#[test]
fn each_kind_of_request_gets_its_own_shape_of_reply() {
    let answer = |text: &str| Decision::Answer { text: text.into() };
    let form = json!({"serverName": "s", "requestedSchema": {"properties": {"n": {"type": "number"}, "s": {"type": "string"}}}});
    let wider = json!({"permissions": {"network": {"enabled": true}}});
    let cases = [
        (
            "mcpServer/elicitation/request",
            form.clone(),
            answer("1\n2"),
            json!({"action": "accept", "content": {"n": 1, "s": "2"}}),
        ),
        ("mcpServer/elicitation/request", form, Decision::Deny { reason: None }, json!({"action": "decline"})),
        (
            "item/tool/requestUserInput",
            json!({"questions": [{"id": "a"}, {"id": "b"}]}),
            answer("x\ny\nz"),
            json!({"answers": {"a": {"answers": ["x"]}, "b": {"answers": ["y\nz"]}}}),
        ),
        (
            "item/permissions/requestApproval",
            wider.clone(),
            Decision::Allow { always: false },
            json!({"permissions": wider["permissions"], "scope": "turn"}),
        ),
    ];
    for (method, params, decision, expected) in cases {
        let mut rig = working("ask");
        rig.hear(request(method, params));
        rig.act(|codex, out| codex.answer(1, &decision, out));
        assert_eq!(rig.last_written()["result"], expected);
    }
}

#[test]
fn plan_refuses_a_request_and_full_leaves_it_to_the_user() {
    let touch = request("item/commandExecution/requestApproval", json!({"command": "touch a"}));
    let mut rig = working("plan");
    assert_eq!(rig.hear(touch.clone()), []);
    assert_eq!(rig.last_written()["result"]["decision"], "decline");
    assert!(matches!(working("full").hear(touch)[..], [Output::Ask { .. }]));
}

#[test]
fn a_config_that_cannot_be_read_is_not_taken_for_an_empty_one() {
    for (message, opens) in [("Invalid request: unknown variant `config/read`", true), ("bad config", false)] {
        let mut rig = Rig::start(rig::settings(rig::builtin("codex"), "ask"));
        rig.reply("initialize", "result", json!({}));
        rig.reply("account/read", "result", json!({}));
        let outputs = rig.reply("config/read", "error", json!({"code": -32600, "message": message}));
        assert_eq!(matches!(outputs[..], [Output::Failed(_)]), !opens);
        assert_eq!(rig.last_written()["method"] == "thread/start", opens);
    }
}

#[test]
fn an_early_interrupt_waits_for_the_turn_to_have_an_id() {
    let mut rig = prompted("ask");
    rig.act(|codex, out| codex.interrupt(out));
    assert_eq!(rig.last_written()["method"], "turn/start");
    rig.hear(turn("started", "inProgress"));
    assert_eq!(rig.last_written()["params"], json!({"threadId": "th", "turnId": "t"}));
}

#[test]
fn steering_that_comes_too_late_still_runs_within_the_turn() {
    let mut rig = working("ask");
    rig.act(|codex, out| assert!(codex.steer(rig::prompt("also"), out)));
    assert_eq!(rig.hear(turn("completed", "completed")), []);
    assert_eq!(rig.reply("turn/steer", "error", json!({"code": -32600, "message": "no active turn"})), []);
    assert_eq!(rig.last_written()["method"], "turn/start");
    assert_eq!(rig.last_written()["params"]["input"][0]["text"], "also");
    assert_eq!(rig.hear(turn("started", "inProgress")), []);
    assert!(matches!(rig.hear(turn("completed", "completed"))[..], [Output::TurnEnded(_)]));
}
