//! What a child may do, and what its parent may do with it.

use serde_json::json;

use super::{HANG, WAIT, assert_start, delegate, next_ask, outputs, start, tool};
use crate::lanes::{at_home, dir_of, with_repo};
use crate::rig::Rig;

#[test]
fn a_child_works_in_a_lane_of_its_own_which_lands_in_its_parents() {
    let rig = with_repo(Rig::new());
    let (send, land_child) = (tool("send", r#"session = "kid", prompt = "fail""#), tool("land", r#"session = "kid""#));
    let steps =
        [&*delegate("kid", "write", ""), WAIT, &send, WAIT, &tool("list_agents", ""), &land_child, &tool("land", "")];
    let write = [r#"{ write = { path = "wool", content = "soft\n" } }"#, r#"{ say = "Shorn." }"#];
    start(
        &rig,
        &["--lane", "--mode", "full"],
        &[("go", &steps), ("write", &write), ("fail", &[r#"{ fail = "no hay" }"#])],
    )
    .finish()
    .ok();
    let outputs = outputs(&rig, "boss");
    let (first, second) = (&outputs[1]["sessions"][0], &outputs[3]["sessions"][0]);
    assert_eq!(
        json!([outputs[0]["branch"], first["answer"], first["files"], second["outcome"], second["answer"]]),
        json!(["agent/kid-1", "Shorn.", ["wool"], "error", "no hay"])
    );
    assert!(first["diff"].as_str().unwrap().contains("+soft\n"));
    assert_eq!(
        json!([outputs[4]["family"][1]["parent"], outputs[5]["base"], outputs[6]["base"]]),
        json!(["boss", "agent/boss-1", "main"])
    );
    assert_eq!(at_home(&rig, "cat wool"), "soft");
    assert!(dir_of(&rig, "kid") != dir_of(&rig, "boss") && rig.run(&["ls"]).ok().stdout.contains("\n└ kid "));
    for name in ["boss", "kid"] {
        rig.run(&["rm", name]).ok();
    }
}

#[test]
fn a_childs_ask_goes_to_the_user_and_its_mode_is_no_looser() {
    let rig = Rig::new();
    let (loose, brief) = (delegate("wild", "run", r#", mode = "edit""#), tool("wait", "timeout_seconds = 0"));
    let steps = [&*loose, &delegate("kid", "run", ""), &brief, WAIT];
    let mut boss = start(&rig, &[], &[("go", &steps), ("run", &[r#"{ run = "touch ran" }"#])]);
    for _ in 0..4 {
        boss.until(|event| event["subtype"] == "call");
    }
    assert_eq!(rig.wait_for_state("kid", "needs_you")["mode"], "ask");
    assert_eq!(json!([rig.session("boss")["state"], rig.project().join("ran").exists()]), json!(["working", false]));
    rig.run(&["allow", "kid"]).ok();
    boss.finish().ok();
    assert_start(
        &outputs(&rig, "boss"),
        &["!the mode edit is looser", "{", r#"{"timed_out":true"#, r#"{"timed_out":false"#],
    );
}

#[test]
fn a_session_sees_only_its_family_and_directs_only_its_children() {
    let rig = Rig::new();
    rig.start_fake("stranger", "ask", &[]);
    let on = |name: &str, session: &str| tool(name, &format!("session = {session:?}"));
    let pry = [
        &*on("read", "stranger"),
        &on("cancel", "boss"),
        &tool("send", r#"session = "boss", prompt = "x""#),
        &tool("list_agents", ""),
    ];
    start(&rig, &[], &[("go", &[&delegate("kid", "pry", ""), WAIT, &on("read", "kid")]), ("pry", &pry)]).finish().ok();
    let seen = outputs(&rig, "kid");
    assert_start(&seen[..3], &["!you have no child called"; 3]);
    assert!(seen[3]["family"].as_array().unwrap().len() == 2 && !seen[3].to_string().contains("stranger"));
    assert_eq!(outputs(&rig, "boss")[2]["state"], "idle");
}

#[test]
fn depth_count_and_spend_are_capped() {
    let rig = Rig::new();
    rig.run(&["delegation", "limit", "--depth", "1", "--count", "2"]).ok();
    let steps = [
        &*delegate("a", "nest", ""),
        WAIT,
        &delegate("b", "hang", ""),
        &delegate("c", "hang", ""),
        &tool("cancel", r#"session = "b""#),
        &delegate("c", "hang", ""),
    ];
    let more = [&*tool("send", r#"session = "a", prompt = "nest""#)];
    let nest = [&*delegate("deep", "hang", "")];
    start(&rig, &[], &[("go", &steps), ("nest", &nest), ("hang", &[HANG]), ("more", &more), ("anew", &nest)])
        .finish()
        .ok();
    rig.run(&["delegation", "limit", "--tokens", "1"]).ok();
    rig.run(&["send", "boss", "more"]).ok();
    assert_start(&outputs(&rig, "a"), &["!delegation may go 1 deep"]);
    assert_start(
        &outputs(&rig, "boss"),
        &["{", "{", "{", "!this family may have 2", "Stopped.", "{", "!this family's children have used"],
    );

    rig.run(&["rm", "a", "b", "c"]).ok();
    rig.run(&["send", "boss", "anew"]).ok();
    assert_start(&outputs(&rig, "boss")[7..], &["!this family's children have used"]);
}

#[test]
fn stopping_a_parent_stops_them_all() {
    let rig = Rig::new();
    let turns: [(&str, &[&str]); 3] = [
        ("go", &[&delegate("kid", "nest", ""), WAIT]),
        ("nest", &[&delegate("grandkid", "hang", ""), WAIT]),
        ("hang", &[HANG]),
    ];
    let _boss = start(&rig, &[], &turns);
    rig.wait_for_state("grandkid", "working");
    rig.run(&["stop", "boss"]).ok();
    for session in rig.sessions() {
        assert_eq!(
            json!([session["state"], rig.processes_of(session["id"].as_str().unwrap()).len()]),
            json!(["done", 0])
        );
        rig.journal(session["name"].as_str().unwrap());
    }
}

#[test]
#[ignore = "needs sshd"]
fn another_machine_is_reached_only_where_the_user_allows_it() {
    let rig = Rig::on("openssh");
    let to_laptop = |name| delegate(name, "hi", r#", machine = "local""#);
    let mut boss =
        start(&rig, &["--mode", "full"], &[("go", &[&to_laptop("a"), &to_laptop("b"), &to_laptop("c")]), ("hi", &[])]);
    next_ask(&mut boss);
    rig.run(&["deny", "boss"]).ok();
    // Another host may answer in the session, but that is only the box's word to the owner.
    let mut other = Rig::new();
    other.env.insert("DROVER_HOME".into(), rig.path("other").to_str().unwrap().into());
    other
        .run(&[
            "machine",
            "add",
            "box",
            "--via",
            &format!("ssh -F {} {}", rig.sshd().ssh_config().display(), drover_scenarios::sshd::Sshd::DEST),
        ])
        .ok();
    next_ask(&mut boss);
    other.wait_for_state("boss", "needs_you");
    other.run(&["allow", "boss"]).ok();
    next_ask(&mut boss);
    assert_eq!((rig.sessions().len(), other.sessions().len()), (1, 1));
    rig.run(&["allow", "boss", "--always"]).ok();
    boss.finish().ok();
    assert_start(
        &outputs(&rig, "boss"),
        &["!the user refused", r#"{"session":"b","machine":"local""#, r#"{"session":"c""#],
    );
    assert_eq!(rig.run(&["delegation", "--json"]).ok().json()[0]["routes"], json!([["box", "local"]]));
}
