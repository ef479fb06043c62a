//! Antigravity and Cursor can't be installed here. Scripts play their older wires, which proves our
//! side of those and nothing about the real programs.

use std::fs;

use serde_json::{Value, json};

use crate::rig::Rig;

fn plays(agent: &str, program: &str, script: &str, expected_args: [&str; 2]) {
    let rig = Rig::new();
    rig.put_program(&format!("home/.local/bin/{program}"), script);
    fs::write(rig.path("home/id"), "first").unwrap();
    let turn = |args: &[&str]| rig.run(&[args, &["--json"]].concat()).ok().json();
    let mut turns = vec![turn(&["run", agent, "Look.", "--name", "s"]), turn(&["send", "s", "Again."])];
    rig.run(&["set", "s", "--model", "other"]).ok();
    turns.push(turn(&["send", "s", "Once more."]));
    for events in turns {
        let blocks = events.iter().map(|event| &event["message"]["content"][0]);
        let tools = blocks.filter_map(|block| match block["type"].as_str()? {
            "tool_use" => Some(json!([block["name"], block["input"]])),
            "tool_result" => Some(json!([block["content"], block["is_error"]])),
            _ => None,
        });
        let (read, run) = (json!(["Read", {"file_path": "/note.txt"}]), json!(["Bash", {"command": "false"}]));
        assert_eq!(
            tools.collect::<Value>(),
            json!([read, ["seven sheep", false], run, ["user denied permission", true]])
        );
        let result = events.last().unwrap();
        assert_eq!(json!([result["result"], result["usage"]["input_tokens"]]), json!(["Baa.", 100]));
    }
    let args = fs::read_to_string(rig.path("home/args")).unwrap();
    assert!(args.starts_with(expected_args[0]) && args.trim_end().ends_with(expected_args[1]), "{args}");
    assert_eq!(rig.run(&["once", agent, "Look."]).ok().stdout, "Baa.\n");

    let mut hanging = rig.spawn(&["send", "s", "Hang.", "--json"]);
    hanging.until(|event| event["type"] == "stream_event");
    rig.run(&["interrupt", "s"]).ok();
    hanging.finish().exits(130);
    assert!(rig.processes_run_as(&["600"]).is_empty());

    fs::write(rig.path("home/id"), "second").unwrap();
    assert!(rig.run(&["send", "s", "Hang."]).exits(1).stderr.contains("no longer has the conversation first"));
    assert_eq!(rig.results("s").len(), 5);
    let listed = rig.run(&["agents", "--json"]).ok().json().into_iter().find(|it| it["agent"] == agent).unwrap();
    assert_eq!([&listed["unverified"], &listed["capabilities"]["can_ask"]], [true, false]);
}

#[test]
fn antigravity_without_acp_speaks_stream_json() {
    let refusing = r#"--settings {"permissions":{"deny":["write_file(*)","command(*)""#;
    plays("antigravity", "agy", include_str!("agy.sh"), [refusing, "--model=other --conversation=first"]);
}

#[test]
fn cursor_without_acp_prints_a_turn_at_a_time() {
    plays("cursor", "agent", include_str!("cursor.sh"), ["--mode=ask --print", "--model=other --resume=first"]);
}

#[test]
fn another_program_of_the_same_name_is_passed_over_and_acp_is_preferred() {
    let mut rig = Rig::new();
    rig.put_program("home/bin/agent", "#!/bin/sh\necho >>\"$HOME/asked\"; echo 'Travel agent 3.1'\n");
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", rig.path("home/bin").display()));
    assert!(
        rig.run(&["run", "cursor", "hi", "--json"]).fails(1, "not_installed").contains("bin/agent is another program")
    );

    rig.put_program("home/.local/bin/agent", "#!/bin/sh\necho '2026.1 Start the Cursor Agent as an ACP server'\n");
    let found = rig.run(&["agent", "locate", "cursor", "--json"]).ok().json().remove(0);
    let shown = json!([found["path"], found["version"], found["capabilities"]["can_ask"]]);
    assert_eq!(shown, json!([rig.path("home/.local/bin/agent"), "2026.1", true]));
    // Once for its version and once for its help.
    assert_eq!(fs::read_to_string(rig.path("home/asked")).unwrap(), "\n\n");
}
