//! Taking back and editing the prompts that wait.

use serde_json::Value;

use crate::rig::{Rig, gate, open, prompts_in, wait_for_results};

/// Returns the prompts' ids.
fn send_all<const N: usize>(rig: &Rig, texts: [&str; N]) -> [String; N] {
    texts.map(|text| {
        rig.run(&["send", "s", text, "--detach"]).ok();
        waiting(rig).pop().unwrap()["prompt_id"].as_str().unwrap().to_owned()
    })
}

fn waiting(rig: &Rig) -> Vec<Value> {
    rig.run(&["queue", "s", "--json"]).ok().json()
}

fn texts(rig: &Rig) -> Vec<String> {
    waiting(rig).iter().map(|prompt| prompt["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn an_edit_keeps_its_place_and_its_attachment_through_a_power_cut() {
    let rig = Rig::new();
    rig.start_fake("s", "full", &[&gate("g")]);
    std::fs::write(rig.project().join("notes.txt"), "wool").unwrap();
    rig.run(&["send", "s", "tow", "--attach", "notes.txt", "--detach"]).ok();
    let [wrong, _] = send_all(&rig, ["wrong", "three"]);
    let first = waiting(&rig)[0]["prompt_id"].as_str().unwrap().to_owned();
    rig.run(&["queue", "s", "--edit", &first, "- two"]).ok();
    rig.run(&["queue", "s", "--drop", &wrong.to_lowercase()]).ok();
    assert!(
        rig.run(&["queue", "s", "--drop", &wrong, "--json"]).fails(1, "unknown_prompt").contains("no longer waits")
    );
    assert!(rig.run(&["queue", "s", "--drop", "zz", "--json"]).fails(1, "unknown_prompt").contains("drover queue s"));
    rig.run(&["queue", "s", "--drop", "0", "--json"]).fails(1, "ambiguous");
    rig.run(&["queue", "s", "--edit", &first, " ", "--json"]).exits(2);
    rig.run(&["pause", "s"]).ok();
    rig.power_off();
    assert_eq!(texts(&rig), ["- two", "three"]);

    rig.run(&["resume", "s"]).ok();
    rig.run(&["wait", "s"]).ok();
    let journal = rig.journal("s");
    assert_eq!(prompts_in(&journal), ["go", "- two", "three"]);
    let edited = journal.iter().find(|event| event["prompt_id"] == first && event["type"] == "user").unwrap();
    assert!(edited["message"]["content"][1]["text"].as_str().unwrap().ends_with("notes.txt"));
    rig.run(&["queue", "s", "--edit", &first, "late", "--json"]).fails(1, "unknown_prompt");
}

#[test]
fn a_send_that_waits_for_a_dropped_prompt_ends() {
    let rig = Rig::new();
    rig.start_fake("s", "full", &[&gate("g")]);
    let sender = rig.spawn(&["send", "s", "two"]);
    rig.wait_until("s", |session| session["queued"] == 1);
    assert_eq!(rig.run(&["queue", "s", "--clear"]).ok().stdout, "dropped 1\n");
    assert!(sender.finish().exits(130).stderr.contains("dropped"));
    rig.run(&["queue", "s", "--clear"]).ok();
    open(&rig, "g");
    rig.run(&["wait", "s"]).ok();
    assert_eq!(prompts_in(&rig.journal("s")), ["go"]);
}

#[test]
#[ignore = "needs sshd"]
fn prompts_in_the_outbox_and_behind_a_cut_link_can_be_changed() {
    let rig = Rig::on("openssh");
    rig.start_fake("s", "full", &[&gate("g")]);
    let [there, _] = send_all(&rig, ["on the box", "two"]);
    rig.cut_off();
    let [edited, dropped] = send_all(&rig, ["trhee", "a mistake"]);
    rig.run(&["queue", "s", "--edit", &edited, "three"]).ok();
    assert_eq!(rig.run(&["queue", "s", "--drop", &dropped]).ok().stdout, "dropped it\n");
    for _twice in 0..2 {
        assert!(rig.run(&["queue", "s", "--drop", &there]).ok().stdout.contains("may still start"));
    }
    rig.run(&["queue", "s", "--edit", &there, "back again", "--json"]).fails(1, "unknown_prompt");
    rig.kill_host();
    let marks = |prompt: &Value| format!("{} {} {}", prompt["text"], prompt["in_outbox"], prompt["has_drop_waiting"]);
    let shown: Vec<String> = waiting(&rig).iter().map(marks).collect();
    assert_eq!(shown, [r#""on the box" false true"#, r#""two" false false"#, r#""three" true false"#]);

    rig.reconnect();
    let view = rig.wait_until("s", |session| session["outbox"] == 0 && session["queued"] == 2);
    assert_eq!(view["trouble"], Value::Null);
    open(&rig, "g");
    rig.run(&["wait", "s"]).ok();
    assert_eq!(prompts_in(&rig.journal("s")), ["go", "two", "three"]);
}

#[test]
#[ignore = "needs sshd"]
fn a_drop_that_comes_too_late_is_reported_until_the_next_prompt() {
    let rig = Rig::on("openssh");
    let id = rig.start_fake("s", "full", &[&gate("g")]);
    let [late] = send_all(&rig, ["two"]);
    rig.cut_off();
    rig.run(&["queue", "s", "--drop", &late]).ok();
    open(&rig, "g");
    wait_for_results(&rig.session_dir(&id), 2);
    rig.reconnect();
    rig.wait_until("s", |session| session["trouble"]["code"] == "unknown_prompt");
    rig.run(&["send", "s", "three"]).ok();
    assert_eq!(rig.session("s")["trouble"], Value::Null);
}
