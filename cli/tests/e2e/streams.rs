//! Whatever an agent prints, the turn goes on and the text arrives.

use std::fs;

use drover_protocol::format::json::line;
use serde_json::{Value, json};

use crate::rig::{Rig, text_in};

/// Runs a turn in which these bytes appear on the agent's stdout.
fn turn_with(rig: &Rig, bytes: &[u8]) -> Vec<Value> {
    fs::write(rig.project().join("raw"), bytes).unwrap();
    rig.start_fake("s", "full", &[r#"{ run = "cat raw > /proc/$PPID/fd/1" }"#]);
    rig.run(&["wait", "s"]).ok();
    rig.journal("s")
}

#[test]
fn odd_text_arrives_whole_and_odd_lines_pass_through() {
    let rig = Rig::new();
    let raw = [
        "{\"text\":\"a\u{2028}b\u{2029} \"}\r\n\n".as_bytes(),
        br#"{"text":"c\ud83dd "}"#,
        b"\n{\"text\":\"e\xfff\"}\nwarning: a log line\n{\"novelty\":[1]}\n",
    ];
    let journal = turn_with(&rig, &raw.concat());
    assert_eq!(text_in(&journal), "a\u{2028}b\u{2029} c\u{fffd}d e\u{fffd}f");
    assert!(journal.iter().any(|event| event["subtype"] == "notice" && event["text"] == "warning: a log line"));
    assert!(journal.iter().any(|event| event["subtype"] == "unknown" && event["original"]["novelty"][0] == 1));
}

#[test]
fn a_ten_megabyte_line_arrives_whole() {
    let text = "éwe \"".repeat(10_000_000 / 6);
    let journal = turn_with(&Rig::new(), &line(&json!({"thinking": text})));
    assert!(journal.iter().any(|event| event["message"]["content"][0]["thinking"] == text));
}

#[test]
fn a_secret_is_masked_even_when_it_comes_in_parts() {
    let rig = Rig::new();
    let steps = r#"{ pace = 20 }, { say = "key sk-ant-api03-abcdefgh" }, { say = "ijklmnopqrstuvwxyz done" }"#;
    rig.start_fake("s", "ask", &[steps]);
    rig.run(&["wait", "s"]).ok();
    let log = rig.run(&["log", "s", "--json"]).stdout;
    assert!(
        !log.contains("abcdefgh") && !log.contains("stuvwxyz") && text_in(&rig.journal("s")).ends_with(" done"),
        "{log}"
    );
}

#[test]
fn long_streamed_text_is_repeated_whole_and_masked() {
    let chunk = "éwe \"\n".repeat(40);
    let (secret, chunks) = (["sk-ant-api03-abcdefgh", "ijklmnopqrstuvwxyz "], vec![chunk.as_str(); 2000]);
    let lines = |voice: &str| {
        let parts = chunks.iter().chain(&secret).chain(&chunks);
        parts.flat_map(|part| line(&json!({voice: part}))).collect::<Vec<u8>>()
    };
    let journal = turn_with(&Rig::new(), &[lines("thinking"), lines("text")].concat());
    let whole = format!("{0}[masked] {0}", chunks.concat());
    let has_block = |field: &str| journal.iter().any(|event| event["message"]["content"][0][field] == whole);
    assert!(has_block("thinking") && has_block("text"));
    assert!(journal.iter().any(|event| event["result"] == whole));
}

#[test]
fn streamed_text_past_the_line_limit_is_cut_only_where_it_is_repeated() {
    let (rig, mebibytes) = (Rig::new(), 65);
    let chunk = line(&json!({"text": "x ".repeat(1 << 19)}));
    fs::write(rig.project().join("raw"), chunk.repeat(mebibytes)).unwrap();
    let scenario = rig.scenario("s", &[r#"{ run = "cat raw > /proc/$PPID/fd/1" }"#]);
    let events = rig.run(&["run", "fake", "go", "--mode", "full", "--scenario", &scenario, "--json"]).ok().json();
    let streamed = events.iter().filter_map(|event| event["event"]["delta"]["text"].as_str());
    assert_eq!(streamed.map(str::len).sum::<usize>(), mebibytes << 20);
    let result = events.last().unwrap()["result"].as_str().unwrap();
    assert!(result.len() > 62 << 20 && result.ends_with("x \n[cut: the event was past the line limit]"));
}
