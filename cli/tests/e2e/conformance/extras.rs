//! What single agents offer beyond the flags.

use std::fs;

use drover_protocol::config::scenario::Scenario;
use drover_scenarios::mock::MockModel;
use serde_json::{Value, json};

use crate::rig::{Rig, repository};

fn with_agent(agent: &str) -> (Rig, MockModel) {
    let scenario = r#"version = 1
        turn = [
          { prompt = "Count.", steps = [{ mcp = { server = "farm", tool = "count" } }] },
          { prompt = "Work.", steps = [{ run = "echo baa; exit 3" }, { write = { path = "note", content = "baa\n" } }] },
        ]"#;
    Rig::with_agent(agent, "local", Scenario::parse("", scenario.as_bytes()).unwrap())
}

#[test]
#[ignore = "needs the pinned agents"]
fn an_mcp_servers_form_is_a_question_in_any_mode() {
    for agent in ["claude", "codex"] {
        let (rig, mock) = with_agent(agent);
        let script = repository().join("cli/tests/e2e/conformance/elicit.sh");
        let servers = json!({"mcpServers": {"farm": {"command": "sh", "args": [script]}}});
        fs::write(rig.project().join("mcp.json"), servers.to_string()).unwrap();
        let mode = if agent == "claude" { "full" } else { "ask" };
        let mut running =
            rig.spawn_agent(agent, "s", &["Count.", "--mcp-config", "mcp.json", "--mode", mode, "--json"]);
        while running.until(|event| event["subtype"] == "ask")["kind"] != "question" {
            rig.run(&["allow", "s"]).ok();
        }
        let questions = rig.session("s")["asks"][0]["input"]["questions"].clone();
        let answer = |question: &Value| if question["question"] == "Which pen? (pen)" { "South" } else { "7" };
        let answers: Vec<&str> = questions.as_array().unwrap().iter().map(answer).collect();
        rig.run(&["answer", "s", &answers.join("\n")]).ok();
        running.finish().ok();
        assert!(mock.has_heard_last(r#""pen":"South""#) || mock.has_heard_last(r#"\"pen\":\"South\""#), "{agent}");
    }
}

/// The mock doesn't pass Claude's safety check on, so Claude refuses the command, which `full` would run.
#[test]
#[ignore = "needs the pinned agents"]
fn claude_keeps_its_auto_mode_itself_unless_its_settings_rule_that_out() {
    let (rig, _mock) = with_agent("claude");
    let ran = rig.spawn_agent("claude", "s", &["Work.", "--mode", "auto"]).finish().exits(1);
    assert!(ran.stdout.contains("Auto mode is unavailable"), "{}", ran.stdout);
    assert!(rig.project().join("note").exists() && rig.session("s")["mode"] == "auto");

    fs::write(rig.path("home/.claude/settings.json"), r#"{"permissions": {"disableAutoMode": "disable"}}"#).unwrap();
    let mut running = rig.spawn_agent("claude", "t", &["Work.", "--mode", "auto", "--json"]);
    running.until(|event| event["subtype"] == "ask");
    assert_eq!(rig.session("t")["mode"], "ask");
}

#[test]
#[ignore = "needs the pinned agents"]
fn an_added_acp_adapter_starts_in_its_mode_that_asks_and_loses_no_output() {
    let (rig, _mock) = with_agent("codex");
    // Behind `env`, no built-in manifest describes it.
    rig.run(&["agent", "add", "mine", "--acp", "env codex-acp"]).ok();
    assert!(rig.run(&["agent", "modes", "mine"]).ok().stdout.contains("Its own mode agent-full-access"));
    let mut running = rig.spawn_agent("mine", "s", &["Work.", "--json"]);
    assert_eq!(running.until(|event| event["subtype"] == "init")["own_mode"], "read-only");
    let ran = running.until(|event| event["tool_use_result"].is_object());
    assert_eq!(
        json!([ran["message"]["content"][0]["content"], ran["tool_use_result"]["exit_code"]]),
        json!(["baa\n", 3])
    );
    assert!(ran["tool_use_result"]["other_fields"]["_meta"]["terminal_info"].is_object(), "{ran}");
    assert_eq!(running.until(|event| event["subtype"] == "ask")["tool_name"], "Write");
    rig.run(&["deny", "s"]).ok();
    running.until(|event| event["type"] == "result");
    assert!(!rig.project().join("note").exists());
}
