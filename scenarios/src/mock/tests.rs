use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::script::{Conversation, Entry, Part, play};
use super::*;

const SCENARIO: &str = r#"
version = 1
turn = [
  { prompt = "hi", steps = [{ think = "hm" }, { run = "ls" }, { read = "a" }, { say = "all well" }] },
  { prompt = "again", steps = [{ say = "first" }] },
  { prompt = "again", steps = [{ say = "second" }] },
  { prompt = "wait", steps = [{ say = "stalling" }, { hang = {} }] },
  { prompt = "limit", steps = [{ fail = "429 slow down" }] },
  { prompt = "plan", steps = [{ plan = "p" }, { say = "approved" }] },
  { prompt = "crash", steps = [{ crash = "x" }] },
]
"#;

fn scenario() -> Scenario {
    Scenario::parse("test.toml", SCENARIO.as_bytes()).unwrap()
}

#[test]
fn a_conversation_finds_its_place_in_the_scenario() {
    use Entry::{Model, System, ToolResult};
    let user = |text: &str| Entry::User(text.into());
    let cases = [
        (vec![user("hi")], r#"hm | Bash {"command":"ls"}"#),
        (vec![System("Working directory: /p\n".into()), user("hi"), Model, ToolResult], r#"Read {"file_path":"/p/a"}"#),
        (vec![user("hi"), Model, ToolResult, Model, ToolResult, user("this is boilerplate")], "all well"),
        (vec![user("hi"), Model, ToolResult, user("again")], "first"),
        (vec![user("again"), Model, user("again")], "second"),
        (vec![user("limit\nagain")], "first"),
        (vec![user("wait"), Model, user("a task has finished")], "Done."),
        (
            vec![System("in /h/plans/a.md.".into()), user("plan")],
            r#"Write {"file_path":"/h/plans/a.md","content":"p"}"#,
        ),
        (vec![user("plan"), Model, ToolResult], "ExitPlanMode {}"),
        (vec![user("plan"), Model, ToolResult, Model, ToolResult], "approved"),
        (vec![user("this")], "no turn of the scenario has this prompt"),
        (vec![user("crash")], r#"only the fake agent can play this step: Crash("x")"#),
    ];
    for (entries, expected) in cases {
        let conversation = Conversation { entries, tools: vec!["Read".into()], subagent: None };
        let word = |part| match part {
            Part::Think(text) | Part::Say(text) => text,
            Part::ToolUse(call) => format!("{} {}", call.name, call.input),
        };
        let said = match play(&scenario(), &conversation, 1) {
            Ok(reply) => reply.parts.into_iter().map(word).collect::<Vec<_>>().join(" | "),
            Err(failure) => failure.message,
        };
        assert_eq!(said, expected, "{conversation:?}");
    }
}

fn post(mock: &MockModel, path: &str, body: &Value) -> BufReader<TcpStream> {
    let mut socket = TcpStream::connect(mock.url().trim_start_matches("http://")).unwrap();
    let body = body.to_string();
    let head = format!("POST {path} HTTP/1.0\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
    socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
    BufReader::new(socket)
}

fn rest(mut response: impl Read) -> String {
    let mut text = String::new();
    response.read_to_string(&mut text).unwrap();
    text
}

/// A prompt as each API words it, with the name of that agent's shell tool.
fn requests(prompt: &str) -> [(&'static str, Value, &'static str); 4] {
    let messages = json!([{"role": "user", "content": prompt}]);
    let contents = json!([{"role": "user", "parts": [{"text": prompt}]}]);
    [
        ("/v1/messages", json!({"stream": true, "messages": messages, "tools": [{"name": "Read"}]}), "Bash"),
        (
            "/v1/responses",
            json!({"stream": true, "input": messages, "tools": [{"name": "exec_command"}]}),
            "exec_command",
        ),
        (
            "/v1/chat/completions",
            json!({"stream": true, "messages": messages, "tools": [{"function": {"name": "read"}}]}),
            "bash",
        ),
        (
            "/v1beta/models/m:streamGenerateContent",
            json!({"model": "m", "contents": contents, "tools": [{"functionDeclarations": [{"name": "read_file"}]}]}),
            "run_shell_command",
        ),
    ]
}

#[test]
fn every_api_calls_its_agents_tool_and_keeps_side_calls_out_of_the_record() {
    for (path, mut request, shell) in requests("hi") {
        let mock = MockModel::start(scenario()).unwrap();
        let response = rest(post(&mock, path, &request));
        assert!(response.contains(&format!(r#""name":"{shell}""#)), "{response}");
        let recorded = [request.clone()];
        request["tools"].take();
        assert!(rest(post(&mock, path, &request)).contains("scenario"));
        assert_eq!(mock.requests(), recorded);
    }
}

#[test]
fn a_failure_may_name_its_status() {
    let mock = MockModel::start(scenario()).unwrap();
    for (path, request, _) in requests("limit") {
        let response = rest(post(&mock, path, &request));
        assert!(response.starts_with("HTTP/1.0 429") && response.contains("slow down"), "{response}");
    }
}

#[test]
fn a_hanging_reply_never_completes_and_ends_with_the_mock() {
    for (path, request, _) in requests("wait") {
        let mock = MockModel::start(scenario()).unwrap();
        let mut response = post(&mock, path, &request);
        assert!(response.by_ref().lines().any(|line| line.unwrap().contains("stalling")));
        drop(mock);
        assert_eq!(rest(response).trim(), "", "{path}");
    }
}

#[test]
fn configuring_points_an_agent_at_the_mock() {
    let mock = MockModel::start(scenario()).unwrap();
    let home = tempfile::tempdir().unwrap();
    assert_eq!(mock.configure("claude", home.path()).unwrap()["ANTHROPIC_BASE_URL"], mock.url());
    mock.configure("codex", home.path()).unwrap();
    assert!(std::fs::read_to_string(home.path().join(".codex/config.toml")).unwrap().contains(mock.url()));
    let error = mock.configure("nobody", home.path()).unwrap_err().to_string();
    let known = "claude, claude-agent-acp, codex, codex-acp, copilot, fake, gemini, hermes, kimi, opencode, pi, qwen";
    assert!(error.ends_with(&format!("use one of: {known}")), "{error}");
}

#[test]
fn every_scenario_file_holds_only_steps_that_real_agents_can_play() {
    use drover_protocol::config::scenario::Step::{Count, Crash, Hang, Pace, Print};
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("files")).unwrap();
    let files: Vec<_> = files.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    assert!(!files.is_empty());
    for path in files {
        let scenario = Scenario::parse(&path.to_string_lossy(), &std::fs::read(&path).unwrap()).unwrap();
        for step in scenario.turns.iter().flat_map(|turn| &turn.steps) {
            let fake_only = matches!(step, Count { .. } | Crash(_) | Pace(_) | Print(_) | Hang { stubborn: true });
            assert!(!fake_only, "{}: {step:?}", path.display());
        }
    }
}
