//! Very long answers, very many asks and a compressed link give the same events as any other. The agent is the benchmark's.

use std::fs;

use serde_json::Value;

use crate::limits::capped;
use crate::rig::{Rig, repository, text_in, wait_on_files};

fn with_agent(rig: Rig) -> Rig {
    rig.run(&["agent", "add", "bench", "--acp", &format!("python3 {:?}", repository().join("bench/agent.py"))]).ok();
    rig
}

fn journal_file(rig: &Rig) -> String {
    fs::read_to_string(rig.session_dir(rig.session("s")["id"].as_str().unwrap()).join("journal.ndjson")).unwrap()
}

fn last_result(lines: &str) -> Value {
    serde_json::from_str(lines.lines().rfind(|line| line.starts_with(r#"{"type":"result""#)).unwrap()).unwrap()
}

#[test]
fn a_long_answer_is_packed_smaller_than_its_text_and_reads_back_byte_for_byte() {
    let rig = with_agent(Rig::new());
    let shown = rig.run(&["run", "bench", "prose 3000", "--name", "s", "--json"]).ok().stdout;
    let text = last_result(&shown)["result"].as_str().unwrap().len() as u64;
    let size = |file| rig.path("state").join(file).metadata().unwrap().len();
    wait_on_files(&rig.path("state"), || size("mirror.db") + size("mirror.db-wal") < text);
    rig.run(&["stop", "s"]).ok();
    rig.run(&["shutdown"]).ok();
    assert!(text > 2_900_000 && rig.run(&["log", "s", "--json"]).ok().stdout == journal_file(&rig));
    assert_eq!(rig.run(&["search", "sidecar", "--json"]).ok().json().len(), 1);
}

#[test]
fn a_reply_never_cuts_a_very_long_event() {
    let rig = with_agent(Rig::new());
    rig.run(&["run", "bench", "prose 3000", "--name", "s", "--json"]).ok();
    let mut api = rig.api();
    api.write(r#"{"id":"log","command":"log","session":"s"}"#);
    let mut results = 0;
    // Each line is parsed as it is read.
    while let line = api.next_json()
        && line["id"] != "log"
    {
        results += usize::from(line["type"] == "result");
        if line["seq"].is_u64() {
            api.write(r#"{"id":"other","command":"frolic"}"#);
        }
    }
    assert_eq!(results, 1);
}

#[test]
fn one_chunk_near_the_line_limit_arrives_under_a_memory_cap() {
    let rig = with_agent(Rig::new());
    capped(&rig, &["run", "bench", "lump 60", "--name", "s", "--detach"], std::process::Stdio::null()).finish().ok();
    assert_eq!(rig.wait_until("s", |session| session["last_outcome"].is_string())["last_outcome"], "success");
    assert_eq!(last_result(&journal_file(&rig))["result"].as_str().unwrap().len(), 60 * 990_000);
}

#[test]
fn an_agent_that_reads_late_gets_every_reply_in_order() {
    let rig = with_agent(Rig::new());
    rig.run(&["run", "bench", "deaf 3", "--name", "s", "--json"]).ok();
    assert_eq!(text_in(&rig.journal("s")).trim(), format!("<{:061}>", 30));
}

#[test]
fn a_follower_gets_the_latest_of_very_many_asks() {
    let rig = with_agent(Rig::new());
    rig.run(&["run", "bench", "asks 300", "--name", "s", "--detach"]).ok();
    rig.wait_until("s", |session| session["asks"].as_array().unwrap().len() == 300);
    rig.run(&["stop", "s"]).ok();
    assert_eq!(rig.wait_for_state("s", "done")["asks"], Value::Array(Vec::new()));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_link_carries_a_fraction_of_the_journal() {
    let mut rig = with_agent(Rig::new());
    let via = format!(r#"sh -c '"$@" | tee {}' sh {}"#, rig.path("carried").display(), rig.way_in());
    rig.run(&["machine", "add", "box", "--via", &via]).ok();
    rig.machine = "box";
    rig.run(&["run", "bench", "calls 1000", "--name", "s", "--on", "box", "--json"]).ok();
    rig.run(&["stop", "s"]).ok();
    let journal = journal_file(&rig);
    assert!(rig.run(&["log", "s", "--json"]).ok().stdout == journal);
    assert!(rig.path("carried").metadata().unwrap().len() < journal.len() as u64 / 5);
}

/// `srun` is such a carrier.
#[test]
#[ignore = "needs user namespaces"]
fn a_compressed_link_gets_through_a_carrier_that_buffers_lines() {
    let mut rig = with_agent(Rig::new());
    let via = format!(r#"sh -c '"$@" | grep --text --line-buffered ""' sh {}"#, rig.way_in());
    rig.run(&["machine", "add", "box", "--via", &via]).ok();
    rig.machine = "box";
    rig.run(&["run", "bench", "prose 300", "--name", "s", "--on", "box", "--json"]).ok();
    rig.run(&["stop", "s"]).ok();
    assert!(rig.run(&["log", "s", "--json"]).ok().stdout == journal_file(&rig));
}
