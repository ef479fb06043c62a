use drover_protocol::config::scenario::Scenario;
use serde_json::{Value, json};

use super::node;
use crate::rig::{Rig, Running, open};

/// The script says when the link should be cut, and checks the rest itself.
#[test]
#[ignore = "needs sshd, the pinned agents and the web tools"]
fn the_official_client_drives_codex_on_a_box_through_a_cut_link() {
    let scenario = r#"version = 1
        turn = [
          { prompt = "Shear.", steps = [{ run = "mkfifo g && mv g gate && cat gate && echo soft > wool" }, { say = "All shorn." }] },
          { prompt = "Dream.", steps = [{ say = "Zzz" }, { hang = {} }] },
          { prompt = "Write.", steps = [{ write = { path = "note", content = "baa\n" } }] },
        ]"#;
    let (rig, _mock) = Rig::with_agent("codex", "openssh", Scenario::parse("", scenario.as_bytes()).unwrap());
    let mut editor =
        node(&rig, "editor.mjs", &["acp", "--agent", "codex", "--on", "box", "--dir", rig.workdir().to_str().unwrap()]);
    crate::rig::wait_for_file(&rig.workdir().join("gate"));
    rig.cut_off();
    assert_eq!(editor.next_json(), "told that the link is down");
    open(&rig, "gate");
    rig.kill_host();
    rig.reconnect();
    editor.finish().ok();
    assert_eq!(
        ["wool", "note"].map(|file| std::fs::read_to_string(rig.workdir().join(file)).unwrap()),
        ["soft\n", "baa\n"]
    );
}

#[test]
fn a_bad_request_is_refused_and_an_ask_that_is_answered_elsewhere_is_taken_back() {
    let rig = Rig::new();
    rig.start_fake("s", "ask", &[r#"{ question = { text = "Which?", options = ["Ewe", "Ram"] } }, { run = "true" }"#]);
    let mut command = rig.command(&["acp", "--agent", "fake"]);
    command.stdin(std::process::Stdio::piped());
    let mut editor = Running::start(command);
    let mut ask = |method: &str, params: Value| {
        editor.write(&json!({"id": "ours", "method": method, "params": params}).to_string());
        editor.until(|message| message["id"] == "ours")
    };
    assert_eq!(ask("fs/novelty", json!({}))["error"]["code"], -32601);
    assert_eq!(ask("session/prompt", json!({"sessionId": "s"}))["error"]["code"], -32002);
    assert!(ask("session/new", json!({"cwd": "/no/such"}))["error"]["message"].as_str().unwrap().contains("/no/such"));
    rig.wait_for_state("s", "needs_you");
    editor.write(r#"{"id":1,"method":"session/load","params":{"sessionId":"s"}}"#);
    let question = editor.until(|message| message["method"] == "session/request_permission");
    editor.write(&json!({"id": question["id"], "result": {"outcome": {"optionId": question["params"]["options"][1]["optionId"]}}}).to_string());
    let permission = editor.until(|message| message["method"] == "session/request_permission");
    rig.run(&["deny", "s"]).ok();
    assert_eq!(
        editor.until(|message| message["method"] == "$/cancel_request")["params"]["requestId"],
        permission["id"]
    );
    rig.run(&["wait", "s"]).ok();
    assert!(rig.journal("s").iter().any(|event| event["decision"] == "answer" && event["text"] == "Ram"));
}

#[test]
fn broken_lines_are_refused_and_a_request_before_the_hang_up_is_answered() {
    let rig = Rig::new();
    let input = [
        "not json",
        "[]",
        r#"{"id":1,"method":"session/prompt","params":{"sessionId":7}}"#,
        r#"{"id":2,"method":"session/cancel","params":{"sessionId":"s"}}"#,
        "",
        "{\"id\":3,\"method\":\"initialize\"}\r\n",
    ];
    std::fs::write(rig.project().join("input"), input.join("\n")).unwrap();
    let mut command = rig.command(&["acp", "--agent", "fake"]);
    let output = command.stdin(std::fs::File::open(rig.project().join("input")).unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let replies: Vec<Value> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect();
    let mut codes: Vec<_> =
        replies.iter().map(|reply| (reply["id"].as_u64(), reply["error"]["code"].as_i64())).collect();
    codes.sort_unstable();
    let expected =
        [(None, Some(-32700)), (None, Some(-32600)), (Some(1), Some(-32602)), (Some(2), Some(-32002)), (Some(3), None)];
    assert_eq!(codes, expected, "{replies:?}");
    let wrong = replies.iter().find(|reply| reply["id"] == 1).unwrap()["error"]["message"].as_str().unwrap();
    assert!(wrong.starts_with("the params of session/prompt are wrong: invalid type: integer `7`"), "{wrong}");
}
