//! A conflict is shown for as long as it lasts.

use serde_json::json;

use super::*;

fn in_conflict(turns: &[&str]) -> (Rig, PathBuf) {
    let rig = with_repo(Rig::new());
    let dir = lane(&rig, "s", &[&["echo agent | tee README > list"], turns].concat());
    at_home(&rig, "echo user | tee README > list; git commit -qam Theirs");
    rig.run(&["sync", "s", "--json"]).fails(1, "conflict");
    (rig, dir)
}

fn conflicts(rig: &Rig) -> serde_json::Value {
    rig.session("s")["lane"]["conflicts"].clone()
}

#[test]
fn it_is_listed_and_told_until_it_is_settled() {
    let (rig, dir) = in_conflict(&[]);
    assert_eq!(conflicts(&rig), json!(["README", "list"]));
    assert!(rig.run(&["ls"]).ok().stdout.ends_with("\nconflict: s has to settle README, list\n"));
    assert!(heard(&rig, "s").contains("conflicts that are not settled yet, in: README, list."));
    sh(&rig, &dir, "echo both > README; git add list");
    assert_eq!(conflicts(&rig), json!(["list"]));
    sh(&rig, &dir, "echo both > list");
    assert_eq!(json!([conflicts(&rig), heard(&rig, "s")]), json!([null, "You said: next"]));
}

#[test]
fn a_turn_may_settle_it() {
    let (rig, _) = in_conflict(&["echo both | tee README > list"]);
    rig.run(&["send", "s", "settle"]).ok();
    let lanes = rig.journal("s").into_iter().filter(|event| event["subtype"] == "lane");
    let listed: Vec<_> = lanes.map(|event| event["conflicts"].clone()).collect();
    assert!(listed.ends_with(&[json!(["README", "list"]), json!(null)]), "{listed:?}");
}

#[test]
fn an_abort_ends_it_in_a_stopped_session_too() {
    let (rig, dir) = in_conflict(&[]);
    rig.run(&["stop", "s"]).ok();
    assert_eq!(conflicts(&rig), json!(["README", "list"]));
    sh(&rig, &dir, "git merge --abort");
    assert_eq!(json!([conflicts(&rig), rig.session("s")["state"]]), json!([null, "done"]));
}
