//! The program of `drover sdk`, spoken to line by line.

use std::io::{BufRead, BufReader, Write};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::*;

fn start(rig: &Rig, program: &str, flags: &[&str]) -> Running {
    let mut command = Command::new(program);
    // An SDK may replace the whole environment.
    command.args(flags).env_clear().envs(&rig.env).env_remove("DROVER_HOME").current_dir(rig.project());
    command.stdin(Stdio::piped());
    Running::start(command)
}

fn prompt(content: Value) -> String {
    json!({"type": "user", "message": {"role": "user", "content": content}}).to_string()
}

fn playing(rig: &Rig, turns: &[&str]) -> String {
    program_for(rig, "fake", &["--scenario", &rig.scenario("s", turns)])
}

#[test]
fn a_target_that_no_sdk_could_drive_is_refused_at_once() {
    let rig = Rig::new();
    rig.run(&["sdk", "--agent", "nobody", "--json"]).fails(1, "unknown_agent");
    rig.run(&["sdk", "--agent", "shell", "--json"]).fails(1, "unsupported");
    rig.run(&["sdk", "--agent", "fake", "--scenario", "absent.toml", "--json"]).fails(1, "bad_file");
    assert_eq!(program_for(&rig, "fake", &[]), program_for(&rig, "fake", &[]));
}

#[test]
fn a_signal_stops_the_agent_and_a_bad_prompt_fails_alone() {
    let rig = Rig::new();
    let mut program = start(&rig, &playing(&rig, &["{ hang = {} }"]), &[]);
    program.write(&prompt(json!([{"type": "image", "source": {"type": "url", "url": "x"}}])));
    assert!(program.next_json()["errors"][0].as_str().unwrap().contains("image url"));
    program.write(&prompt(json!("Wait.")));
    program.write(
        r#"{"type":"control_request","request_id":"r","request":{"subtype":"set_permission_mode","mode":"plan"}}"#,
    );
    assert!(program.next_json()["response"]["error"].as_str().unwrap().contains("can't tighten"));
    rig.wait_for_state("fake-1", "working");
    rustix::process::kill_process(rustix::process::Pid::from_child(&program.child), Signal::TERM).unwrap();
    program.finish();
    assert_eq!(rig.session("fake-1")["state"], "done");
}

#[test]
fn a_signal_stops_the_agent_of_a_program_that_reads_no_more() {
    let rig = Rig::new();
    let more_than_a_pipe_holds = format!(r#"{{ say = "{}" }}"#, "baa ".repeat(100_000));
    let mut command = Command::new(playing(&rig, &[&more_than_a_pipe_holds]));
    command.env_clear().envs(&rig.env).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut program = command.spawn().unwrap();
    writeln!(program.stdin.as_mut().unwrap(), "{}", prompt(json!("Talk."))).unwrap();
    let mut output = BufReader::new(program.stdout.take().unwrap());
    let mut read = Vec::new();
    while !read.ends_with(b"baa baa ") {
        assert_ne!(output.read_until(b' ', &mut read).unwrap(), 0);
    }
    rustix::process::kill_process(rustix::process::Pid::from_child(&program), Signal::TERM).unwrap();
    rig.wait_for_state("fake-1", "done");
    program.wait().unwrap();
}

#[test]
fn an_ask_that_is_answered_elsewhere_is_taken_back_and_the_hosts_own_stays_with_the_user() {
    let rig = Rig::new();
    let change_settings = format!(r#"{{ run = "{} profile rm mine" }}"#, rig.binary.display());
    let rule = format!("Bash({} *)", rig.binary.display());
    let program = playing(&rig, &[&format!(r#"{{ run = "touch made" }}, {change_settings}"#)]);
    let mut program = start(&rig, &program, &["--permission-prompt-tool", "stdio", "--allowedTools", &rule]);
    program.write(&prompt(json!("Go.")));
    let asked = program.until(|line| line["type"] == "control_request");
    rig.run(&["allow", "fake-1"]).ok();
    assert_eq!(program.until(|line| line["type"] == "control_cancel_request")["request_id"], asked["request_id"]);
    let next = program.until(|line| line["type"] == "control_request" || line["subtype"] == "informational");
    assert!(next["content"].as_str().is_some_and(|text| text.contains("drover allow")), "{next}");
    rig.run(&["deny", "fake-1"]).ok();
    program.until(|line| line["type"] == "result");
}

#[test]
fn a_callback_that_fails_denies_the_call_with_a_notice() {
    let rig = Rig::new();
    let program = playing(&rig, &[r#"{ run = "touch made" }"#]);
    let mut program = start(&rig, &program, &["--permission-prompt-tool", "stdio"]);
    program.write(&prompt(json!("Go.")));
    let asked = program.until(|line| line["type"] == "control_request");
    let response = json!({"subtype": "error", "request_id": asked["request_id"], "error": "no such key"});
    program.write(&json!({"type": "control_response", "response": response}).to_string());
    let told = program.until(|line| line["type"] == "result" || line["subtype"] == "informational");
    assert_eq!(told["content"], "Bash was denied: the permission callback failed: no such key");
    program.until(|line| line["type"] == "result");
    assert!(!rig.project().join("made").exists());
}
