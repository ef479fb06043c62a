//! The session commands, on the fake agent.

use std::fs;

use serde_json::json;

use crate::rig::{Rig, gate, open, prompts_in, text_in, wait_for_file};

const HANG: &str = r#"{ say = "begun" }, { hang = {} }"#;

#[test]
fn the_demo_shows_an_ask_and_a_cut_link_and_leaves_nothing() {
    let rig = Rig::new();
    let demo = rig.run(&["demo"]).ok();
    assert!(demo.stdout.contains("3 sheep") && demo.stdout.contains("59 60 That is all"), "{}", demo.stdout);
    assert!(demo.stderr.contains("is down") && demo.stderr.contains("is back"), "{}", demo.stderr);
    rig.processes().iter().for_each(|process| process.wait_for_end());
    assert!(!rig.path("state").exists());
}

#[test]
fn the_exit_code_of_run_says_how_its_turn_ended() {
    let rig = Rig::new();
    let cases = [
        ("said", r#"{ say = "baa" }"#, 0, "success"),
        ("tool-failed", r#"{ run = "false" }"#, 0, "success"),
        ("failed", r#"{ fail = "no hay" }"#, 1, "error"),
        ("limited", r#"{ fail = "429 no more hay" }"#, 1, "error"),
        ("crashed", r#"{ crash = "wolf" }"#, 1, "error"),
        ("interrupted", HANG, 130, "interrupted"),
    ];
    for (name, steps, code, outcome) in cases {
        let scenario = rig.scenario(name, &[steps]);
        let mut run = rig.spawn_agent("fake", name, &["go", "--mode", "full", "--scenario", &scenario, "--json"]);
        if steps == HANG {
            run.until(|event| event["type"] == "stream_event");
            rig.run(&["interrupt", name]).ok();
        }
        run.finish().exits(code);
        assert_eq!(rig.session(name)["last_outcome"], outcome, "{name}");
    }
}

#[test]
fn prompts_sent_mid_turn_run_in_order_and_send_shows_only_its_own_turn() {
    let rig = Rig::new();
    rig.start_fake("s", "full", &[&gate("g")]);
    rig.run(&["send", "s", "two", "--detach"]).ok();
    let mut third = rig.spawn(&["send", "s", "three", "--json"]);
    third.until_stderr("queued");
    let session = rig.session("s");
    assert_eq!((&session["state"], &session["queued"]), (&json!("working"), &json!(2)));
    rig.run(&["wait", "s", "--timeout", "0", "--json"]).fails(124, "timeout");
    open(&rig, "g");
    assert_eq!(text_in(&third.finish().ok().json()), "You said: three");
    assert_eq!(prompts_in(&rig.journal("s")), ["go", "two", "three"]);
}

#[test]
fn an_interrupt_holds_the_queue_until_resume_or_the_next_send() {
    let rig = Rig::new();
    for (name, lift) in [("a", &["resume", "a"][..]), ("b", &["send", "b", "three"])] {
        rig.start_fake(name, "ask", &[HANG]);
        rig.spawn(&["log", name, "--follow", "--json"]).until(|event| event["type"] == "stream_event");
        rig.run(&["send", name, "two", "--detach"]).ok();
        assert_eq!(rig.run(&["interrupt", name]).ok().stdout, format!("{name} is paused, with 1 queued\n"));
        rig.run(&["wait", name]).exits(3);
        rig.run(lift).ok();
        rig.run(&["wait", name]).ok();
        assert_eq!(prompts_in(&rig.journal(name))[..2], ["go", "two"]);
        assert_eq!(rig.results(name)[0]["subtype"], "interrupted");
    }
}

#[test]
fn a_pause_lets_the_turn_finish_and_only_resume_lifts_it() {
    let rig = Rig::new();
    rig.start_fake("s", "full", &[&gate("g")]);
    rig.run(&["pause", "s"]).ok();
    open(&rig, "g");
    rig.wait_for_state("s", "paused");
    rig.run(&["send", "s", "two", "--detach"]).ok();
    assert_eq!(rig.session("s")["queued"], 1);
    rig.run(&["resume", "s"]).ok();
    rig.run(&["wait", "s"]).ok();
    assert!(rig.results("s").iter().map(|result| &result["subtype"]).eq(["success", "success"]));
}

#[test]
fn the_first_answer_wins_and_always_is_remembered() {
    let rig = Rig::new();
    let steps =
        r#"{ run = "touch a" }, { run = "touch b" }, { question = { text = "Which?", options = ["ewe", "ram"] } }"#;
    let id = rig.start_fake("s", "ask", &[steps]);
    rig.run(&["wait", "s"]).exits(3);
    let ask = rig.run(&["asks", "--json"]).ok().json().remove(0);
    assert_eq!(
        (&ask["session_id"], &ask["kind"], &ask["input"]),
        (&json!(id), &json!("permission"), &json!({"command": "touch a"}))
    );
    assert!(rig.run(&["asks"]).stdout.contains("● Bash touch a"));
    let ask_id = ask["ask_id"].as_str().unwrap();
    rig.run(&["allow", ask_id, "--always"]).ok();
    rig.run(&["deny", ask_id, "--json"]).fails(1, "already_answered");

    rig.run(&["wait", "s"]).exits(3);
    assert!(rig.project().join("b").exists());
    rig.run(&["allow", "s", "--json"]).fails(1, "bad_request");
    rig.run(&["answer", "s", "ram"]).ok();
    rig.run(&["wait", "s"]).ok();
    assert!(rig.run(&["log", "s"]).stdout.contains("│ ram"));
    rig.run(&["allow", "s", "--json"]).fails(1, "unknown_ask");
}

#[test]
fn without_a_terminal_the_command_says_how_to_answer_and_waits() {
    let rig = Rig::new();
    let scenario = rig.scenario("s", &[r#"{ run = "touch a" }"#]);
    let mut run = rig.spawn_agent("fake", "s", &["go", "--scenario", &scenario]);
    run.until_stderr("drover allow s, or drover deny s");
    rig.run(&["deny", "s", "not today"]).ok();
    assert!(run.finish().ok().stdout.contains("Denied: not today"));
}

#[test]
fn log_gives_the_range_that_is_asked_for() {
    let rig = Rig::new();
    rig.run(&["run", "fake", "hello", "--name", "s"]).ok();
    let all = rig.journal("s");
    let log = |args: &[&str]| rig.run(&[&["log", "s", "--json"], args].concat()).ok().json();
    assert_eq!(log(&["--after", "3"]), all[3..]);
    assert_eq!(log(&["--tail", "2"]), all[all.len() - 2..]);
    assert_eq!(log(&["--tail", "999", "--after", "1"]), all[1..]);
    assert!(log(&["--tail", "0"]).is_empty() && log(&["--after", &u64::MAX.to_string()]).is_empty());
}

#[test]
fn a_session_is_found_by_name_id_or_unique_prefix() {
    let rig = Rig::new();
    let ids = ["ewe", "ewe-2", "ram"].map(|name| rig.start_fake(name, "ask", &[]));
    for (typed, id) in [("ewe", &ids[0]), ("r", &ids[2]), (&ids[1].to_lowercase()[..24], &ids[1])] {
        assert_eq!(rig.run(&["wait", typed, "--json"]).ok().json()[0]["id"], *id);
    }
    assert!(rig.run(&["log", "ew", "--json"]).fails(1, "ambiguous").contains(&ids[1]));
    rig.run(&["run", "fake", "go", "--name", "ram", "--json"]).fails(1, "already_exists");
}

#[test]
fn rm_ends_the_processes_and_the_followers_and_deletes_the_journal() {
    let rig = Rig::new();
    let id = rig.start_fake("s", "full", &[&gate("g")]);
    let (dir, mut follower) = (rig.session_dir(&id), rig.spawn(&["log", "s", "--follow", "--json"]));
    follower.next_json();
    wait_for_file(&rig.project().join("g"));
    rig.run(&["rm", "s"]).ok();
    follower.finish().fails(1, "unknown_session");
    assert!(rig.processes_of(&id).is_empty() && !dir.exists() && rig.sessions().is_empty());
}

#[test]
fn agents_outlive_a_shutdown_unless_it_is_for_all() {
    let rig = Rig::new();
    let id = rig.start_fake("s", "full", &[&gate("g")]);
    wait_for_file(&rig.project().join("g"));
    let mut follower = rig.spawn(&["log", "s", "--follow", "--json"]);
    follower.next_json();
    rig.run(&["shutdown"]).ok();
    follower.finish().fails(1, "host_down");
    assert!(rig.processes_run_as(&["host"]).is_empty() && rig.processes_of(&id).len() > 2);
    rig.run(&["shutdown", "--all"]).ok();
    assert!(rig.processes_of(&id).is_empty());
    assert_eq!(rig.session("s")["state"], "done");
}

#[test]
fn a_local_agent_gets_the_callers_environment_and_no_file_gets_its_secrets() {
    let mut rig = Rig::new();
    rig.run(&["ls"]).ok();
    rig.env.extend(
        [("FLOCK", "sheep"), ("FLOCK_TOKEN", "baa-baa-black-sheep")].map(|(name, value)| (name.into(), value.into())),
    );
    let scenario = rig.scenario("s", &[r#"{ run = "echo $FLOCK $DOG $FLOCK_TOKEN | tee seen" }"#]);
    let run = rig
        .spawn_agent("fake", "s", &["go", "--mode", "full", "--scenario", &scenario, "--env", "DOG=a=b"])
        .finish()
        .ok();
    assert_eq!(fs::read_to_string(rig.project().join("seen")).unwrap(), "sheep a=b baa-baa-black-sheep\n");
    assert!(run.stdout.contains("sheep a=b") && !run.stdout.contains("baa-baa"), "{}", run.stdout);
    let search = std::process::Command::new("grep").args(["-rl", "baa-baa"]).arg(rig.path("state")).output().unwrap();
    assert_eq!(search.status.code(), Some(1), "{search:?}");
}

#[test]
fn two_homes_do_not_see_each_others_sessions() {
    let mut rig = Rig::new();
    rig.start_fake("s", "ask", &[]);
    rig.env.insert("DROVER_HOME".into(), rig.path("other").to_str().unwrap().into());
    assert!(rig.sessions().is_empty());
}

#[test]
fn prompts_come_from_stdin_as_people_save_them() {
    let rig = Rig::new();
    for (name, args, prompts) in [("a", &["-"][..], &["one\n\ntwo"][..]), ("b", &[], &["one", "two"])] {
        let mut run = rig.spawn_piped(&[&["run", "fake", "--name", name], args].concat());
        run.write("\u{feff}one\r\n\r\ntwo\r");
        assert!(run.finish().ok().stdout.contains("two\n✓ done"));
        assert_eq!(prompts_in(&rig.journal(name)), prompts);
    }
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn any_acp_command_is_an_agent_on_every_machine() {
    let scenario =
        drover_protocol::config::scenario::Scenario::parse("", include_bytes!("../../../scenarios/files/say.toml"))
            .unwrap();
    let (rig, _mock) = Rig::with_agent("opencode", "openssh", scenario.clone());
    rig.run(&["agent", "add", "mine", "--acp", "'opencode' acp"]).ok();
    let listed = rig.run(&["agents", "--json"]).ok().json();
    let mine: Vec<_> = listed
        .iter()
        .filter(|agent| agent["agent"] == "mine")
        .map(|agent| json!([agent["machine"], agent["installed"], agent["unverified"]]))
        .collect();
    assert_eq!(mine, [json!(["box", true, true]), json!(["local", false, true])]);
    let run = rig.spawn_agent("mine", "s", &[&scenario.turns[0].prompt, "--json"]).finish().ok();
    assert_eq!(drover_scenarios::expect::turn(&scenario.turns[0].expect, &run.events(), Default::default()), []);
}
