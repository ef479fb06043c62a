//! A turn's result says what has happened, and a prompt is taken as it was typed.

use std::fs;

use drover_protocol::config::scenario::Scenario;
use drover_scenarios::mock::MockModel;
use serde_json::{Value, json};

use crate::rig::{Rig, prompts_in};

fn with_agent(agent: &str) -> (Rig, MockModel) {
    let scenario = r#"version = 1
        turn = [
          { prompt = "Hello.", steps = [{ say = "Hi." }] },
          { prompt = "/srv/app/main.py is broken", steps = [{ say = "Mended." }] },
          { prompt = "/tmp is full", steps = [{ say = "Emptied." }] },
          { prompt = "Spend.", steps = [{ fail = "insufficient_quota" }] },
          { prompt = "Ramble.", steps = [{ fail = "context_length_exceeded" }] },
        ]"#;
    Rig::with_agent(agent, "local", Scenario::parse("", scenario.as_bytes()).unwrap())
}

fn result_of(rig: &Rig, args: &[&str]) -> (Option<i32>, Value) {
    let finished = rig.run(&[args, &["--json"]].concat());
    let result = finished.json().into_iter().rfind(|event| event["type"] == "result");
    (finished.code, result.unwrap_or_else(|| panic!("{}", finished.stdout)))
}

#[test]
#[ignore = "needs the pinned agents"]
fn opencode_answers_a_prompt_that_starts_with_a_path() {
    let (rig, _mock) = with_agent("opencode");
    rig.run(&["run", "opencode", "Hello.", "--name", "s"]).ok();
    for (prompt, answer) in [("/srv/app/main.py is broken", "Mended."), ("/tmp is full", "Emptied.")] {
        assert_eq!(result_of(&rig, &["send", "s", prompt]).1["result"], answer);
    }
}

#[test]
#[ignore = "needs the pinned agents"]
fn a_prompt_that_a_hook_blocks_is_an_error_with_the_hooks_reason() {
    let (rig, mock) = with_agent("claude");
    fs::create_dir_all(rig.path("home/.claude")).unwrap();
    let hooks = [
        "echo not today >&2; exit 2",
        r#"echo '{"decision": "block", "reason": "not today"}'"#,
        r#"echo '{"continue": false, "stopReason": "not today"}'"#,
    ];
    for command in hooks {
        let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]}});
        fs::write(rig.path("home/.claude/settings.json"), settings.to_string()).unwrap();
        let (code, result) = result_of(&rig, &["run", "claude", "Hello."]);
        assert_eq!((code, &result["result"]), (Some(1), &json!("a hook has blocked the prompt: not today")));
    }
    assert_eq!(mock.requests().len(), 0);
}

#[test]
#[ignore = "needs the pinned agents"]
fn codex_without_credit_or_context_gets_the_advice_that_helps() {
    let (rig, _mock) = with_agent("codex");
    for (prompt, advice) in [("Spend.", "add credit"), ("Ramble.", "/compact")] {
        let (_, result) = result_of(&rig, &["run", "codex", prompt]);
        assert!(result["hint"].as_str().unwrap().contains(advice), "{result}");
    }
}

/// It says nothing to the prompt "quiet", and fails to resume while the file "broken" exists.
const FICKLE_AGENT: &str = r#"#!/bin/sh
while read -r line; do
  id=$(printf %s "$line" | jq .id)
  reply() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$1}"; }
  printf %s "$line" | jq -r .method >>methods
  case $line in
    *'"initialize"'*) reply '"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}' ;;
    *session/new*) reply '"result":{"sessionId":"one"}' ;;
    *session/load*) if [ -e broken ]; then reply "\"error\":$(cat broken)"; else reply '"result":{}'; fi ;;
    *session/prompt*quiet*) reply '"result":{"stopReason":"end_turn"}' ;;
    *session/prompt*)
      echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"one","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"Hi."}}}}'
      reply '"result":{"stopReason":"end_turn"}' ;;
  esac
done
"#;

fn with_fickle_agent() -> Rig {
    let rig = Rig::new();
    let program = rig.put_program("shared/fickle", FICKLE_AGENT);
    rig.run(&["agent", "add", "fickle", "--acp", program.to_str().unwrap()]).ok();
    rig.run(&["run", "fickle", "Hello.", "--name", "s"]).ok();
    rig
}

#[test]
#[ignore = "needs jq"]
fn a_turn_in_which_nothing_happened_is_no_success() {
    let rig = with_fickle_agent();
    for prompt in ["quiet", "/srv/app/quiet.py"] {
        let (code, result) = result_of(&rig, &["send", "s", prompt]);
        assert!(code == Some(1) && result["result"].as_str().unwrap().contains("without a word"), "{result}");
    }
}

#[test]
#[ignore = "needs jq"]
fn a_conversation_outlasts_a_resume_that_fails_unless_it_is_gone() {
    let rig = with_fickle_agent();
    let calls = |method: &str| fs::read_to_string(rig.project().join("methods")).unwrap().matches(method).count();
    let broken = rig.project().join("broken");
    rig.run(&["stop", "s"]).ok();
    fs::write(&broken, r#"{"code":-32603,"message":"Internal error"}"#).unwrap();
    assert_eq!(result_of(&rig, &["send", "s", "Go on."]).0, Some(1));
    fs::remove_file(&broken).unwrap();
    rig.run(&["send", "s", "Go on."]).ok();
    assert_eq!(["session/new", "session/load", "session/prompt"].map(calls), [1, 2, 2]);

    rig.run(&["stop", "s"]).ok();
    fs::write(&broken, r#"{"code":-32603,"message":"Session not found"}"#).unwrap();
    assert!(rig.run(&["send", "s", "Go on."]).ok().stdout.contains("starts a new one"));
}

#[test]
fn a_prompt_may_start_with_a_hyphen_and_a_mistyped_flag_is_still_an_error() {
    let rig = Rig::new();
    let prompts = ["- [ ] shear", "--force is broken", "-h shows nothing", "---\ntitle: a=b", "--json"];
    rig.run(&["run", "fake", prompts[0], "--name", "s", "--json"]).ok().json();
    for prompt in &prompts[1..4] {
        rig.run(&["send", "s", prompt, "--json"]).ok().json();
    }
    rig.run(&["send", "s", "--", prompts[4]]).ok();
    assert_eq!(prompts_in(&rig.journal("s")), prompts);
    rig.run(&["send", "s", "--detatch", "--json"]).fails(2, "usage");
    rig.run(&["send", "s", prompts[0], "--detatch", "--json"]).fails(2, "usage");
}
