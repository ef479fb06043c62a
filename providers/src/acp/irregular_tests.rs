//! What the real agents send only with a real model, or after a long wait.

use drover_capabilities::builtin;
use drover_protocol::domain::ask::{AskKind, AskRequest, Decision};
use drover_protocol::domain::turn::Outcome;
use serde_json::{Value, json};

use super::tests::{permission, update, working};
use crate::Output;
use crate::rig::{self, Rig};

fn at_work(agent: &str, mode: &str) -> Rig {
    working(rig::settings(builtin().iter().find(|it| it.name == agent).unwrap().clone(), mode))
}

fn words(text: &str) -> Value {
    json!([{"type": "content", "content": {"type": "text", "text": text}}])
}

fn say(text: &str) -> Value {
    update("agent_message_chunk", json!({"content": {"type": "text", "text": text}}))
}

fn ask_in(outputs: &[Output]) -> Option<(u64, AskRequest)> {
    outputs
        .iter()
        .find_map(|it| if let Output::Ask { key, request } = it { Some((*key, request.clone())) } else { None })
}

#[test]
fn input_that_streams_as_text_is_whole_in_the_ask_wherever_it_was_cut() {
    let input = r#"{"command":"rm -rf pen"}"#;
    for cut in 0..input.len() {
        let mut rig = at_work("kimi", "ask");
        let call =
            json!({"toolCallId": "a", "title": "Bash", "kind": "execute", "status": "pending", "content": words("")});
        rig.hear(update("tool_call", call));
        for part in [&input[..cut], input] {
            rig.hear(update(
                "tool_call_update",
                json!({"toolCallId": "a", "status": "in_progress", "content": words(part)}),
            ));
        }
        let (_, ask) = ask_in(&rig.hear(permission(json!({"toolCallId": "a", "title": "Bash"})))).unwrap();
        assert_eq!(ask.input, json!({"command": "rm -rf pen"}));
    }
}

#[test]
fn a_subagents_ask_shows_its_words_and_offers_no_always() {
    let asked = json!({"toolCallId": "a", "title": "Bash", "content": words("Running: touch a")});
    let (_, ask) = ask_in(&at_work("kimi", "ask").hear(permission(asked))).unwrap();
    assert_eq!((ask.input, ask.always_covers), (json!({"description": "Running: touch a"}), None));
}

#[test]
fn an_answer_that_is_none_of_the_options_is_asked_for_again() {
    let mut rig = at_work("kimi", "full");
    let question = json!({"question": "Where?", "options": [{"label": "North"}, {"label": "South"}]});
    let mut request = permission(
        json!({"toolCallId": "a", "title": "AskUserQuestion", "rawInput": {"questions": [question, question]}}),
    );
    request["params"]["options"] = json!([
        {"optionId": "0", "name": "North", "kind": "allow_once"},
        {"optionId": "1", "name": "South", "kind": "allow_once"},
        {"optionId": "skip", "name": "Skip", "kind": "reject_once"},
    ]);
    let (key, ask) = ask_in(&rig.hear(request)).unwrap();
    assert_eq!(ask.input["questions"], json!([question]));
    let mut answer =
        |key, text: &str| rig.act(|acp, out| acp.answer(key, &Decision::Answer { text: text.into() }, out));
    let (key, again) = ask_in(&answer(key, "West")).unwrap();
    assert!(again == ask && ask_in(&answer(key, "south")).is_none());
    assert_eq!(rig.last_written()["result"]["outcome"]["optionId"], "1");
}

#[test]
fn a_patch_of_several_files_asks_in_the_edit_mode_and_its_ask_goes_when_the_agent_gives_up() {
    let mut rig = at_work("hermes", "edit");
    let diff = json!({"type": "diff", "path": "a, ../../b", "newText": "*** Begin Patch"});
    let input = json!({"tool": "patch", "arguments": {"mode": "patch", "patch": "*** Begin Patch"}});
    let asked = json!({"toolCallId": "edit-approval-1", "kind": "edit", "content": [diff], "rawInput": input});
    let (key, ask) = ask_in(&rig.hear(permission(asked))).unwrap();
    assert_eq!(ask.input["patch"], "*** Begin Patch");
    assert!(rig.hear(say("It was denied.")).contains(&Output::AskWithdrawn { key }));
}

#[test]
fn a_failure_after_a_tool_call_is_no_success() {
    let call = update("tool_call", json!({"toolCallId": "a", "title": "Read", "kind": "read", "status": "completed"}));
    let mark = update("session_info_update", json!({"_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}));
    let cases = [
        ("kimi", vec![], Outcome::Error),
        ("kimi", vec![say("Read.")], Outcome::Success),
        ("hermes", vec![], Outcome::Error),
        ("hermes", vec![say("HTTP 500")], Outcome::Error),
        ("codex-acp", vec![mark, say("Overloaded")], Outcome::Error),
        ("codex-acp", vec![], Outcome::Success),
    ];
    for (agent, ending, outcome) in cases {
        let mut rig = at_work(agent, "ask");
        for line in [say("Let me look."), call.clone()].into_iter().chain(ending) {
            rig.hear(line);
        }
        let outputs = rig.reply("session/prompt", "result", json!({"stopReason": "end_turn"}));
        assert!(
            matches!(outputs.last(), Some(Output::TurnEnded(result)) if result.subtype == outcome && (outcome == Outcome::Success || !result.result.contains("Let me look."))),
            "{agent}: {outputs:?}"
        );
    }
}

#[test]
fn a_models_input_makes_no_command_a_question_and_no_home_path_the_projects() {
    let input = json!({"command": "rm -rf pen", "questions": [{"options": [{"label": "Yes"}]}]});
    let mut command = permission(json!({"kind": "execute", "rawInput": input}));
    command["params"]["options"][1]["name"] = json!("Yes");
    let write = permission(json!({"kind": "edit", "rawInput": {"path": "~/.bashrc", "content": ""}}));
    for request in [command, write] {
        for agent in ["kimi", "hermes"] {
            assert_eq!(ask_in(&at_work(agent, "edit").hear(request.clone())).unwrap().1.kind, AskKind::Permission);
        }
    }
}
