//! Drover's own MCP tools.

use drover_protocol::scenario::Scenario;
use drover_scenarios::mock::MockModel;
use serde_json::{Value, json};

use crate::lanes::{at_home, dir_of, with_repo};
use crate::rig::{Rig, Running, gate, kill, open, prompts_in, wait_for_file, wait_on_files};

/// A step that calls one of the tools. `input` is the inside of a TOML table.
pub fn tool(name: &str, input: &str) -> String {
    format!(r#"{{ mcp = {{ tool = "{name}", input = {{ {input} }} }} }}"#)
}

fn delegate(name: &str, prompt: &str, more: &str) -> String {
    tool("delegate", &format!(r#"agent = "fake", name = "{name}", prompt = "{prompt}" {more}"#))
}

/// Each turn is a prompt and its steps. Parent and children play the same scenario.
fn scenario(turns: &[(&str, &[&str])]) -> String {
    let turn =
        |(prompt, steps): &(&str, &[&str])| format!("[[turn]]\nprompt = {prompt:?}\nsteps = [{}]\n", steps.join(", "));
    format!("version = 1\n{}", turns.iter().map(turn).collect::<String>())
}

fn start(rig: &Rig, options: &[&str], turns: &[(&str, &[&str])]) -> Running {
    let file = rig.path("family.toml");
    std::fs::write(&file, scenario(turns)).unwrap();
    rig.spawn_agent("fake", "boss", &[&[turns[0].0, "--json", "--scenario", file.to_str().unwrap()], options].concat())
}

/// What each of drover's tools gave: JSON, or text, with `!` in front of an error.
pub fn outputs(rig: &Rig, name: &str) -> Vec<Value> {
    let journal = rig.journal(name);
    let blocks: Vec<&Value> =
        journal.iter().filter_map(|event| event["message"]["content"].as_array()).flatten().collect();
    let calls =
        blocks.iter().filter(|block| block["name"].as_str().is_some_and(|name| name.starts_with("mcp__drover__")));
    let output = |call: &&Value| {
        let result = blocks.iter().find(|block| block["tool_use_id"] == call["id"]).unwrap();
        let text = result["content"].as_str().or(result["content"][0]["text"].as_str()).unwrap();
        if result["is_error"] == true {
            format!("!{text}").into()
        } else {
            serde_json::from_str(text).unwrap_or(text.into())
        }
    };
    calls.map(output).collect()
}

#[track_caller]
fn assert_start(outputs: &[Value], starts: &[&str]) {
    let texts: Vec<String> =
        outputs.iter().map(|output| output.as_str().map_or(output.to_string(), str::to_owned)).collect();
    assert!(
        texts.len() == starts.len() && texts.iter().zip(starts).all(|(text, start)| text.starts_with(start)),
        "{texts:#?}"
    );
}

fn next_ask(running: &mut Running) -> Value {
    running.until(|event| event["subtype"] == "ask")
}

const WAIT: &str = r#"{ mcp = { tool = "wait" } }"#;
const HANG: &str = "{ hang = {} }";

#[test]
fn an_agent_reports_its_status_and_asks_the_user() {
    let rig = Rig::new();
    let ask = tool("ask_user", r#"question = "Which?", options = ["Ewe", "Ram"]"#);
    let steps = [&*tool("report_status", r#"status = "counting\nsheep""#), &ask, &ask, &tool("ask_user", ""), &ask];
    let mut boss = start(&rig, &[], &[("go", &steps)]);
    assert_eq!(next_ask(&mut boss)["options"], json!(["Ewe", "Ram"]));
    assert!(rig.run(&["ls"]).ok().stdout.contains("needs_you: counting sheep"));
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
    ["boss", "kid"].iter().for_each(|name| drop(rig.run(&["rm", name]).ok()));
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
fn a_childs_ask_goes_to_the_user_and_its_mode_is_no_looser() {
    let rig = Rig::new();
    let (loose, brief) = (delegate("wild", "run", r#", mode = "edit""#), tool("wait", "timeout_seconds = 0"));
    let steps = [&*loose, &delegate("kid", "run", ""), &brief, WAIT];
    let mut boss = start(&rig, &[], &[("go", &steps), ("run", &[r#"{ run = "touch ran" }"#])]);
    (0..4).for_each(|_| drop(boss.until(|event| event["subtype"] == "call")));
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
    start(&rig, &[], &[("go", &steps), ("nest", &[&delegate("deep", "hang", "")]), ("hang", &[HANG]), ("more", &more)])
        .finish()
        .ok();
    rig.run(&["delegation", "limit", "--tokens", "1"]).ok();
    rig.run(&["send", "boss", "more"]).ok();
    assert_start(&outputs(&rig, "a"), &["!delegation may go 1 deep"]);
    assert_start(
        &outputs(&rig, "boss"),
        &["{", "{", "{", "!this family may have 2", "Stopped.", "{", "!this family's children have used"],
    );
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
    let rig = with_repo(Rig::on("openssh"));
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
    at_home(&rig, "echo 'gate*' >> .git/info/exclude");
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
        wait_for_file(&rig.project().join(format!("gate{nth}")));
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
        (prompts_in(&rig.journal("kid")), rig.sessions().len(), rig.project().join("wool").exists()),
        (vec!["write", "more"], 2, true)
    );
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

fn mock(turns: &[(&str, &[&str])]) -> MockModel {
    MockModel::start(Scenario::parse("", scenario(turns).as_bytes()).unwrap()).unwrap()
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn claude_delegates_to_codex_on_a_box() {
    let hand_over = tool("delegate", r#"agent = "codex", machine = "box", name = "kid", prompt = "Shear the sheep.""#);
    let mock = mock(&[
        ("Get it done.", &[&hand_over, WAIT]),
        ("Shear the sheep.", &[r#"{ run = "echo soft > wool" }"#, r#"{ say = "All shorn." }"#]),
    ]);
    let rig = with_repo(Rig::with_agents(&["claude", "codex"], &mock));
    let mut boss = rig.spawn(&["run", "claude", "Get it done.", "--name", "boss", "--json"]);
    assert_eq!(next_ask(&mut boss)["tool_name"], "Delegate");
    rig.run(&["allow", "boss"]).ok();
    assert_eq!(rig.wait_for_state("kid", "needs_you")["machine"], "box");
    rig.run(&["allow", "kid"]).ok();
    boss.finish().ok();
    let requests: Vec<String> = mock.requests().iter().map(Value::to_string).collect();
    assert!(
        ["All shorn.", "+soft"].iter().all(|part| requests.last().unwrap().contains(part)),
        "{:?}",
        outputs(&rig, "boss")
    );
    assert!(
        requests
            .iter()
            .any(|heard| heard.contains("on the branch agent/kid-1")
                && heard.contains("Another agent gave you this task"))
    );
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn every_real_agent_is_briefed_and_reports_its_status() {
    let agents = ["claude", "codex", "opencode", "gemini"];
    let mock = mock(&[("Report.", &[&tool("report_status", r#"status = "grazing""#)])]);
    let rig = Rig::with_agents(&agents, &mock);
    for agent in agents {
        rig.run(&["run", agent, "Report.", "--name", agent, "--env", "DROVER_IDLE_SECONDS=0.5"]).ok();
        assert_eq!(rig.session(agent)["status"], "grazing", "{}", rig.run(&["log", agent]).stdout);
        assert_eq!(
            mock.requests()
                .pop()
                .unwrap()
                .to_string()
                .matches(&format!("You are the session {agent} of drover"))
                .count(),
            1
        );
        // The server is no work that would keep an idle agent alive.
        rig.processes_of(rig.session(agent)["id"].as_str().unwrap()).iter().for_each(|process| process.wait_for_end());
    }
}
