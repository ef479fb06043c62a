//! A session's own calls: who may make them, and how they outlast faults.

use serde_json::json;

use super::{HANG, WAIT, assert_start, delegate, next_ask, outputs, start, tool};
use crate::lanes::{at_home, sh, with_repo, with_repo_on_box};
use crate::rig::{Rig, Running, gate, kill, open, prompts_in, wait_for_file, wait_on_files};

#[test]
fn an_agent_reports_its_status_and_asks_the_user() {
    let rig = Rig::new();
    let ask = tool("ask_user", r#"question = "Which?", options = ["Ewe", "Ram"]"#);
    let steps = [&*tool("report_status", r#"status = "counting\nsheep""#), &ask, &ask, &tool("ask_user", ""), &ask];
    let mut boss = start(&rig, &[], &[("go", &steps)]);
    assert_eq!(next_ask(&mut boss)["options"], json!(["Ewe", "Ram"]));
    let listed = rig.run(&["ls"]).ok().stdout;
    assert!(listed.contains(" needs_you ") && listed.ends_with(" counting sheep · go\n"), "{listed}");
    rig.run(&["answer", "boss", "Ram"]).ok();
    next_ask(&mut boss);
    rig.run(&["deny", "boss", "busy"]).ok();
    next_ask(&mut boss);
    rig.run(&["interrupt", "boss"]).ok();
    assert_start(
        &outputs(&rig, "boss"),
        &[
            "Noted.",
            "Ram",
            "!the user declined: busy",
            "!can't read the call of ask_user: missing field `question`",
            "!",
        ],
    );
}

#[test]
fn landing_asks_the_user_unless_nothing_asks() {
    let rig = with_repo(Rig::new());
    let land = tool("land", r#"message = "Add wool""#);
    let mut boss = start(
        &rig,
        &["--lane", "--mode", "edit"],
        &[("go", &[r#"{ write = { path = "wool", content = "" } }"#, &land, &land])],
    );
    assert!(next_ask(&mut boss)["input"]["description"].as_str().unwrap().starts_with("land boss in main"));
    rig.run(&["deny", "boss"]).ok();
    next_ask(&mut boss);
    assert_eq!(at_home(&rig, "git log -1 --format=%s"), "First");
    rig.kill_host();
    rig.run(&["allow", "boss"]).ok();
    boss.finish().ok();
    assert_eq!(at_home(&rig, "git log -1 --format=%s"), "Add wool");
    assert_start(&outputs(&rig, "boss"), &["!the user refused", "{"]);
}

#[test]
fn only_the_token_of_a_running_session_is_taken() {
    let rig = Rig::new();
    let [one, two] = ["one", "two"].map(|name| {
        rig.start_fake(name, "full", &[&format!(r#"{{ run = "echo $DROVER_BROKER $DROVER_PASS | tee {name}" }}"#)]);
        rig.run(&["wait", name]).ok();
        at_home(&rig, &format!("cat {name}")).split(' ').map(str::to_owned).collect::<Vec<_>>()
    });
    let is_taken = |socket: &str, pass: &str| {
        let mut server = rig.command(&["sidecar", "mcp"]);
        server.env("DROVER_BROKER", socket).env("DROVER_PASS", pass).stdin(std::process::Stdio::piped());
        let mut server = Running::start(server);
        server.write("not json");
        assert_eq!(server.next_json()["error"]["code"], -32700);
        server.write(r#"{"id":1,"method":"tools/call","params":{"name":"report_status","arguments":{"status":"x"}}}"#);
        server.next_json()["result"]["isError"] == false
    };
    assert_eq!([is_taken(&one[0], &one[1]), is_taken(&one[0], &two[1]), is_taken(&one[0], "")], [true, false, false]);
    rig.run(&["stop", "one"]).ok();
    assert!(!is_taken(&one[0], &one[1]));
    rig.run(&["send", "one", "again"]).ok();
    assert!(!is_taken(&one[0], &one[1]));
    assert_eq!(at_home(&rig, &format!("grep -rlF -e {} -e {} ../state ../home || :", one[1], two[1])), "");
}

#[test]
fn a_killed_keeper_leaves_no_call_open() {
    let rig = Rig::new();
    let mut boss = start(&rig, &[], &[("go", &[&delegate("kid", "hang", ""), WAIT]), ("hang", &[HANG])]);
    let id = boss.until(|event| event["tool"] == "wait")["session_id"].as_str().unwrap().to_owned();
    kill([&rig.keeper_of(&id)]);
    boss.finish().exits(1);
    assert_eq!(rig.journal("boss").iter().filter(|event| event["subtype"] == "call_ended").count(), 2);
}

/// Each tool is called while the link is down and the host is dead, and takes effect once.
#[test]
#[ignore = "needs sshd"]
fn every_call_waits_through_a_cut_link_and_a_killed_host() {
    let rig = with_repo_on_box(Rig::on("openssh"));
    let kid = r#"session = "kid""#;
    let calls = [
        tool("list_agents", ""),
        delegate("kid", "write", ""),
        WAIT.into(),
        tool("send", &format!(r#"{kid}, prompt = "more""#)),
        WAIT.into(),
        tool("read", kid),
        tool("land", kid),
        tool("cancel", kid),
    ];
    let steps: Vec<String> =
        calls.iter().enumerate().map(|(nth, call)| format!("{}, {call}", gate(&format!("gate{nth}")))).collect();
    let steps: Vec<&str> = steps.iter().map(String::as_str).collect();
    sh(&rig, rig.workdir(), "echo 'gate*' >> .git/info/exclude");
    let mut boss = start(
        &rig,
        &["--mode", "full"],
        &[("go", &steps), ("write", &[r#"{ run = "touch wool" }"#]), ("more", &[r#"{ say = "Again." }"#])],
    );
    let dir = rig.session_dir(boss.next_json()["session_id"].as_str().unwrap());
    drop(boss);
    let count = |subtype: &str| {
        std::fs::read_to_string(dir.join("journal.ndjson"))
            .unwrap()
            .matches(&format!(r#""subtype":"{subtype}""#))
            .count()
    };
    for nth in 0..calls.len() {
        wait_for_file(&rig.workdir().join(format!("gate{nth}")));
        rig.cut_off();
        open(&rig, &format!("gate{nth}"));
        wait_on_files(&dir, || count("call") > nth);
        rig.kill_host();
        assert_eq!(count("call_ended"), nth);
        rig.reconnect();
        // This host dies with the call in its hands.
        rig.kill_host();
        rig.reconnect();
    }
    rig.run(&["wait", "boss"]).ok();
    assert_start(
        &outputs(&rig, "boss"),
        &["{", "{", "{", "Sent.", "{", r#"{"session":"kid","state":"idle""#, "{", "Stopped."],
    );
    assert_eq!(
        (prompts_in(&rig.journal("kid")), rig.sessions().len(), rig.workdir().join("wool").exists()),
        (vec!["write", "more"], 2, true)
    );
}
