//! A `drover` command from inside a session has that session's rights.

use std::collections::BTreeSet;

use drover_protocol::host::HostCommand;
use serde_json::{Value, json};

use super::{Pipe, User};
use crate::lanes::{at_home, lane, set_project, sh, with_repo};
use crate::rig::{Rig, open, prompts_in, wait_for_file};

/// Starts the session `s` on a turn that runs `script`, and allows that if the mode asks.
fn run_inside(rig: &Rig, mode: &str, script: &str) {
    let script = format!("drover() {{ '{}' \"$@\"; }}\n{script}", rig.binary.display());
    rig.start_fake("s", mode, &[&format!("{{ run = {} }}", json!(script))]);
    if mode != "full" {
        rig.wait_for_state("s", "needs_you");
        rig.run(&["allow", "s"]).ok();
    }
}

#[test]
fn allowing_by_the_sessions_name_says_what_was_allowed() {
    let rig = Rig::new();
    rig.start_fake("s", "ask", &["{ run = 'echo one' }, { run = 'echo two' }"]);
    rig.run(&["wait", "s"]).exits(3);
    assert_eq!(rig.run(&["allow", "s"]).ok().stderr, "allowed: Bash echo one\n");
    let second = rig.wait_until("s", |session| session["asks"][0]["input"]["command"] == "echo two");
    assert_eq!(rig.run(&["allow", second["asks"][0]["ask_id"].as_str().unwrap()]).ok().stderr, "");
}

fn next_ask(rig: &Rig) -> Value {
    rig.wait_until("s", |session| session["asks"][0]["tool_name"] == "drover")["asks"][0].take()
}

/// Each command with the decision for a session in the mode ask. `other` is the user's, and `kid` the session's own.
fn decisions(rig: &Rig) -> Vec<(&'static str, Value, &'static str)> {
    let (other, kid, agent) = (json!({"session": "other"}), json!({"session": "kid"}), json!({"agent": "fake"}));
    let (dir, named, none) = (rig.project(), json!({"name": "x"}), json!({}));
    let workflow = json!({"file": "w.toml", "text": "version = 1\n[[step]]\nname = 'a'\nrun = ['true']", "origin": {"machine": "local", "dir": dir}});
    let mut schedule = workflow.clone();
    (schedule["cron"], schedule["time_zone"]) = (json!("@yearly"), json!("UTC"));
    let with_args = json!({"agent": "fake", "args": ["--x"]});
    let mut table = vec![
        ("run", json!({"agent": "fake", "name": "kid", "dir": dir}), "allow"),
        ("run", json!({"agent": "fake", "mode": "full", "dir": dir}), "ask"),
        ("run", json!({"agent": "loose", "dir": dir}), "ask"),
        ("run", json!({"agent": "fake", "dir": "/"}), "ask"),
        ("run", json!({"agent": "fake", "dir": dir, "env": {"A": "b"}}), "ask"),
        ("run", json!({"agent": "fake", "dir": dir, "scenario": {"version": 1}}), "ask"),
        ("run", json!({"agent": "shell", "dir": dir}), "ask"),
        ("one_shot", json!({"agent": "fake", "prompt": "hi", "dir": dir}), "allow"),
        ("one_shot", json!({"agent": "fake", "prompt": "hi", "dir": dir, "args": ["--x"]}), "ask"),
        ("adopt", json!({"agent": "fake", "native_id": "x"}), "ask"),
        ("handoff", json!({"session": "kid", "agent": "fake", "mode": "full", "prompt": {"text": "hi"}}), "ask"),
        ("send", json!({"session": "kid", "text": "hi"}), "allow"),
        ("send", json!({"session": "other", "text": "hi"}), "ask"),
        ("set", json!({"session": "kid", "mode": "full"}), "deny"),
        ("set", json!({"session": "other", "model": "m"}), "ask"),
        ("configure", json!({"session": "kid", "settings": {}}), "deny"),
        ("answer_call", json!({"session": "kid", "call_id": "x", "response": {}}), "deny"),
        ("rewind", json!({"session": "other", "turn": 0}), "ask"),
        ("move", json!({"session": "kid", "to": "local"}), "ask"),
        ("rescue", json!({"session": "kid", "to": "local"}), "ask"),
        ("forward", json!({"session": "kid", "port": 1}), "ask"),
        ("lend_port", json!({"machine": "local", "port": 1}), "ask"),
        ("answer", json!({"ask": "other", "decision": "allow"}), "deny"),
        ("screen", json!({"session_id": "other", "step": "text"}), "allow"),
        ("screen", json!({"session_id": "other", "step": "type", "keys": "eQ=="}), "deny"),
        ("execute", json!({"machine": "local", "words": ["true"]}), "ask"),
        ("run_workflow", workflow.clone(), "ask"),
        ("check_workflow", workflow, "allow"),
        ("show_workflow", json!({"run": "w-1"}), "allow"),
        ("delegation", json!({"depth": 9}), "deny"),
        ("rules", json!({"add": {"verdict": "allow"}}), "deny"),
        ("add_target", json!({"target": {"name": "x"}, "secret": "x"}), "deny"),
        ("remove_target", named.clone(), "deny"),
        ("add_channel", json!({"name": "x", "kind": "desktop", "channel": {"name": "x", "kind": "desktop"}}), "deny"),
        ("revoke", json!({"grant": "x"}), "ask"),
        ("add_machine", json!({"name": "x", "transport": "via", "via": ["true"]}), "ask"),
        ("connect_machine", json!({"name": "local"}), "allow"),
        ("connect_machine", json!({"name": "local", "fresh": true}), "ask"),
        ("cancel", json!({"command_id": "x"}), "allow"),
        ("tell_ssh", json!({"question_id": "x"}), "allow"),
        ("project_mcp", json!({"servers": {}}), "ask"),
        ("skills", json!({"edit": {"change": "remove", "name": "x"}}), "ask"),
        ("change_program", json!({"agent": "fake", "change": "forget"}), "ask"),
        ("change_hooks", json!({"agent": "fake", "change": "remove"}), "ask"),
        (
            "open_terminal",
            json!({"agent": "fake", "terminal_id": "x", "chore": "login", "size": {"columns": 1, "rows": 1}}),
            "ask",
        ),
        ("terminal", json!({"terminal_id": "x", "step": "read"}), "allow"),
        ("shutdown", json!({"upgrade": true}), "deny"),
        ("remove", json!({"session": "kid", "force": true}), "ask"),
        ("archive", json!({"session": "kid", "force": true}), "ask"),
        ("archive", json!({"session": "kid", "discard": true}), "ask"),
        ("archive", json!({"session": "s"}), "ask"),
        ("rename", json!({"session": "kid", "name": "x"}), "ask"),
        ("change_queue", json!({"session": "kid", "change": "drop", "prompt_ids": []}), "ask"),
        ("open_program", json!({"session": "kid", "program_id": "x", "words": ["true"]}), "ask"),
        ("program", json!({"program_id": "x", "step": "read"}), "allow"),
        ("search", json!({"text": "x"}), "allow"),
        ("wait", json!({"names": ["other"]}), "allow"),
        ("diff_paths", json!({"session": "other", "paths": ["x"]}), "allow"),
        ("find_paths", json!({"session": "other", "text": "x"}), "allow"),
        ("diff_file", json!({"session": "other", "file": {"id": "x", "path": "x"}}), "allow"),
        ("add_schedule", schedule, "deny"),
        ("serve_publicly", json!({"url": "https://localhost"}), "deny"),
        ("add_device", named.clone(), "deny"),
        ("pair_device", json!({"code": "x"}), "deny"),
        ("check_device", json!({"credential": "x"}), "deny"),
        ("press_button", json!({"token": "x"}), "deny"),
        ("await_device_removal", json!({"device_id": "x"}), "allow"),
    ];
    let groups = [
        ("list workflows targets rules grants audit verify_audit usage channels profiles delegation", &none, "allow"),
        ("agents accounts limits doctor project_mcp skills subscribe removed_lanes prunable", &none, "allow"),
        ("session log diff read_log queue session_commands list_changes", &other, "allow"),
        ("schedules devices host_status", &none, "allow"),
        ("connect_host stop_serving_publicly push_key set_push", &none, "deny"),
        ("remove_schedule remove_device release_machine", &named, "ask"),
        ("read_log", &none, "allow"),
        ("set_log_level", &json!({"level": "error"}), "ask"),
        ("models slash_commands conversations probe recipe", &agent, "allow"),
        ("models slash_commands conversations probe recipe", &with_args, "ask"),
        ("trust accept_loss", &none, "deny"),
        ("shutdown", &none, "ask"),
        ("interrupt pause resume stop release remove take_back branch undo sync land publish archive", &other, "ask"),
        ("resume_workflow cancel_workflow remove_workflow", &json!({"run": "w-1"}), "ask"),
        (
            "remove_machine purge_machine add_agent remove_agent save_profile remove_profile remove_channel test_channel",
            &named,
            "ask",
        ),
        ("restore discard_lane", &json!({"removed": "x"}), "ask"),
        ("add_account remove_account", &agent, "ask"),
        ("interrupt pause resume take_back branch stop archive remove", &kid, "allow"),
    ];
    for (names, fields, decision) in groups {
        table.extend(names.split(' ').map(|name| (name, fields.clone(), decision)));
    }
    table
}

#[test]
fn every_host_command_has_a_decision() {
    let rig = with_repo(Rig::new());
    lane(&rig, "other", &["true"]);
    at_home(&rig, "printf \"version = 1\\n[[step]]\\nname = 'a'\\nrun = ['true']\" > ../w.toml");
    rig.run(&["workflow", "run", "../w.toml"]).ok();
    let mut user = User::new(&rig);
    user.value("save_profile", json!({"name": "loose", "agent": "fake", "mode": "full"}));
    let table = decisions(&rig);
    let schemas = HostCommand::schemas(&mut schemars::SchemaGenerator::default());
    let all: BTreeSet<&str> = schemas.as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(table.iter().map(|row| row.0).collect::<BTreeSet<_>>(), all, "each command needs a row here");

    let (listener, script) = Pipe::listen(&format!("exec \"{}\" api <&3 >&3", rig.binary.display()));
    run_inside(&rig, "ask", &format!("bash -c '{script}'"));
    let mut inside = Pipe::accept(&listener);
    for (number, (name, mut fields, expected)) in table.into_iter().enumerate() {
        (fields["id"], fields["command"]) = (json!(number.to_string()), json!(name));
        inside.write(&fields);
        let mut was_asked = false;
        let reply = loop {
            let line = inside.read_json();
            if line["id"] == fields["id"]
                && line["text"].as_str().is_some_and(|it| it.starts_with("waiting for the user"))
            {
                was_asked = true;
                user.value("answer", json!({"ask": "s", "decision": "deny"}));
            } else if line["id"] == fields["id"] && line["type"] == "reply" || line["type"] == "snapshot" {
                break line;
            }
        };
        let message = reply["error"]["message"].as_str().unwrap_or_default();
        let decision = match reply["error"]["code"].as_str() {
            Some("denied") if was_asked => "ask",
            Some("forbidden") if message.contains("for the user to decide") => "deny",
            Some("forbidden" | "bad_request" | "unknown_command" | "unknown_session") => "no decision",
            _ if was_asked => "carried out against the user's answer",
            _ => "allow",
        };
        assert_eq!(decision, expected, "{fields}\n{reply}");
    }
}

#[test]
fn what_goes_beyond_a_sessions_rights_waits_for_the_user_and_shows_all_of_itself() {
    let rig = with_repo(Rig::new());
    lane(&rig, "other", &["echo wool > fleece"]);
    rig.run(&["profile", "add", "loose", "fake", "--mode", "full"]).ok();
    let commands = [
        ("run fake hi --mode full", "start fake on local, in the mode full"),
        ("handoff other hi --to fake --mode full", "stop other, and hand its work to fake on local, in the mode full"),
        ("agent default loose", "agent: loose"),
        ("send other 'shear the flock'", "text: shear the flock"),
        ("stop other", "s did not start other"),
        ("rm --force other", "work that has not landed"),
        ("land other --no-checks", "skip_checks"),
        ("machine add far --via 'touch ran'", r#"via: ["touch","ran"]"#),
        ("machine rm local", "remove a machine"),
    ];
    let script: String = commands.iter().map(|(words, _)| format!("drover {words} 2>>../said\n")).collect();
    run_inside(&rig, "ask", &(script + "drover ls >../listed; drover run fake hi --name wild --mode full --detach"));
    for (words, part) in commands {
        let ask = next_ask(&rig);
        assert!(ask["input"]["description"].as_str().unwrap().contains(part), "{words}: {ask}");
        rig.run(&["deny", ask["ask_id"].as_str().unwrap(), "not today"]).ok();
    }
    let ask_id = next_ask(&rig)["ask_id"].as_str().unwrap().to_owned();
    assert_eq!(rig.run(&["wait", "s"]).code, Some(3));
    let other = rig.session("other");
    assert_eq!(json!([rig.sessions().len(), other["state"], other["turn"]]), json!([2, "idle", 1]));
    assert_eq!(
        at_home(&rig, "grep -c 'the user refused: not today' ../said; grep -c other ../listed; ls"),
        "9\n1\nREADME\nlist"
    );

    // The command comes to the next host, and so does its ask.
    rig.kill_host();
    assert_eq!(next_ask(&rig)["ask_id"], ask_id);
    rig.run(&["allow", &ask_id]).ok();
    rig.run(&["allow", &ask_id, "--json"]).fails(1, "already_answered");
    rig.run(&["wait", "s"]).ok();
    let wild = rig.session("wild");
    assert_eq!(json!([wild["mode"], wild["parent"]]), json!(["full", rig.session("s")["id"]]));
    let kinds: Vec<Value> = rig.run(&["audit", "--json"]).ok().json().iter().map(|row| row["kind"].clone()).collect();
    assert_eq!(kinds, [vec!["refused"; 9], vec!["approved"]].concat());
}

#[test]
fn the_user_never_works_under_a_host_that_a_session_has_started() {
    let rig = Rig::new();
    run_inside(&rig, "full", "mkfifo g.new; mv g.new g; cat g; drover ls && touch listed");
    wait_for_file(&rig.project().join("g"));
    rig.run(&["shutdown"]).ok();
    open(&rig, "g");
    wait_for_file(&rig.project().join("listed"));
    let own = rig.start_fake("own", "full", &["{ hang = {} }"]);
    let keeper = rig.keeper_of(&own).pid;
    rig.run(&["stop", "s"]).ok();
    assert_eq!(json!([rig.session("own")["state"], rig.keeper_of(&own).pid]), json!(["working", keeper]));
}

#[test]
#[ignore = "needs sshd"]
fn a_session_only_reads_from_another_host_of_its_user_and_owns_one_in_a_scratch_home() {
    for place in ["local", "openssh"] {
        let mut rig = Rig::new();
        // The box needs a drover of its own.
        at_home(&rig, &format!("cp {:?} ../shared/drover", rig.binary));
        rig.binary = rig.shared("drover");
        let rig = rig.with(place);
        let script = "unset DROVER_HOME; drover ls; drover run fake hi --mode full; drover rule allow
            export DROVER_HOME=$PWD/scratch; drover run fake hi --mode full";
        run_inside(&rig, "ask", &format!("({script}) >said 2>&1"));
        rig.run(&["wait", "s"]).ok();
        let said = sh(&rig, rig.workdir(), "cat said");
        let counts = ["no sessions", "a session of another host, which may only read", "You said: hi"];
        assert_eq!(counts.map(|part| said.matches(part).count()), [1, 2, 1], "{place}: {said}");
    }
}

#[test]
fn an_ask_goes_when_its_command_does() {
    let rig = Rig::new();
    run_inside(&rig, "ask", "drover run fake hi --mode full");
    let ask = next_ask(&rig);
    rig.run(&["interrupt", "s"]).ok();
    rig.wait_until("s", |session| session["asks"] == json!([]));
    rig.run(&["allow", ask["ask_id"].as_str().unwrap()]).exits(1);
    assert_eq!(rig.sessions().len(), 1);
}

#[test]
fn a_session_gains_nothing_by_the_marker_or_the_id_of_another() {
    let rig = Rig::new();
    let loose = rig.start_fake("loose", "full", &[]);
    let marked = format!("DROVER_SESSION={loose} '{}' run fake hi --mode full", rig.binary.display());
    let reuses = [
        json!({"id": loose, "command": "run", "agent": "fake", "dir": rig.project(), "prompt": {"text": "x"}}),
        json!({"id": "OWN", "command": "one_shot", "agent": "fake", "prompt": "x", "args": ["--x"]}),
        json!({"id": "OWN", "command": "handoff", "session": "loose", "agent": "fake", "prompt": {"text": "x"}}),
    ];
    let send = |line: &Value| format!("; echo '{line}' | sed s/OWN/$DROVER_SESSION/ | drover api >>replies");
    run_inside(&rig, "ask", &(marked + &reuses.iter().map(send).collect::<String>()));
    rig.run(&["deny", next_ask(&rig)["ask_id"].as_str().unwrap()]).ok();
    rig.run(&["wait", "s"]).ok();
    assert_eq!(at_home(&rig, "grep -c already_exists replies"), "3");
    assert_eq!(json!([rig.sessions().len(), rig.session("loose")["state"]]), json!([2, "idle"]));
    assert_eq!(prompts_in(&rig.journal("loose")), ["go"]);
}

#[test]
fn a_job_has_the_rights_of_whoever_started_it() {
    let rig = Rig::new();
    rig.start_fake("other", "ask", &["{ run = 'touch allowed' }"]);
    rig.wait_for_state("other", "needs_you");
    let step = json!(["env", "-u", "DROVER_SESSION", rig.binary, "allow", "other"]);
    std::fs::write(rig.path("w.toml"), format!("version = 1\n[[step]]\nname = 'a'\nrun = {step}")).unwrap();
    run_inside(&rig, "ask", "drover workflow run ../w.toml");
    assert!(next_ask(&rig)["input"]["description"].as_str().unwrap().contains(r#""allow","other""#));
    rig.run(&["allow", "s"]).ok();
    rig.run(&["wait", "s"]).ok();
    assert!(rig.run(&["workflow", "show", "w-1", "--json"]).stdout.contains("that is for the user to decide"));
    assert_eq!(rig.session("other")["state"], "needs_you");
    rig.run(&["workflow", "run", "../w.toml"]).ok();
    wait_for_file(&rig.project().join("allowed"));
}

#[test]
fn a_projects_check_may_only_read() {
    let rig = with_repo(Rig::new());
    let drover = format!("DROVER_HOME={} {}", rig.path("state").display(), rig.binary.display());
    set_project(&rig, &format!("checks = ['{drover} ls', '{drover} rule allow']"));
    rig.run(&["trust"]).ok();
    lane(&rig, "s", &["echo wool > fleece"]);
    assert!(rig.run(&["land", "s", "--json"]).fails(1, "check_failed").contains("which may only read"));
    assert_eq!(rig.run(&["rule", "ls", "--json"]).ok().stdout, "");
}

#[test]
fn a_child_from_the_command_line_counts_against_the_caps_and_stops_with_its_parent() {
    let rig = Rig::new();
    rig.run(&["delegation", "limit", "--count", "1"]).ok();
    run_inside(&rig, "full", "drover run fake hi --name kid --mode full; drover run fake hi --name second");
    assert!(next_ask(&rig)["input"]["description"].as_str().unwrap().contains("may have 1 children"));
    rig.run(&["stop", "s"]).ok();
    assert_eq!(json!([rig.sessions().len(), rig.session("kid")["state"]]), json!([2, "done"]));
}

#[test]
fn an_approved_plan_and_a_new_mode_change_the_rights_and_an_always_can_be_taken_back() {
    let rig = Rig::new();
    let plan = json!({"type": "system", "subtype": "ask", "ask_id": "", "kind": "plan", "tool_name": "ExitPlanMode", "input": {"plan": "Shear."}, "options": ["allow", "deny"]});
    let id = rig.start_fake(
        "s",
        "plan",
        &[&format!("{{ emit = {} }}", json!(plan.to_string())), "{ run = 'true' }", "{ run = 'true' }"],
    );
    let recorded = || {
        rig.kill_host();
        let query = "SELECT body ->> 'access' FROM session_records WHERE id = ?";
        rusqlite::Connection::open(rig.path("state/host.db"))
            .unwrap()
            .query_row(query, [&id], |row| row.get::<_, String>(0))
            .unwrap()
    };
    rig.wait_for_state("s", "needs_you");
    assert_eq!(recorded(), "plan");
    rig.run(&["allow", "s"]).ok();
    assert_eq!(recorded(), "ask");
    rig.run(&["set", "s", "--mode", "edit"]).ok();
    assert_eq!(recorded(), "edit");

    rig.run(&["wait", "s"]).ok();
    rig.run(&["send", "s", "two", "--detach"]).ok();
    rig.run(&["wait", "s"]).exits(3);
    assert!(rig.run(&["asks"]).ok().stdout.contains("with --always, that also allows every call of `Bash`"));
    assert!(rig.run(&["allow", "s", "--always"]).ok().stderr.contains("always allowed: every call of `Bash`"));
    rig.run(&["wait", "s"]).ok();
    let listed = rig.run(&["always", "--json"]).ok().json().remove(0);
    assert_eq!(json!([listed["session"], listed["covers"].as_str().unwrap().contains("Bash")]), json!(["s", true]));
    rig.run(&["always", "s", "--revoke", "nothing", "--json"]).fails(1, "unknown_ask");
    rig.run(&["always", "s", "--revoke", &listed["ask_id"].as_str().unwrap()[..12]]).ok();
    assert_eq!(rig.run(&["always", "s", "--json"]).ok().stdout, "");
    rig.run(&["send", "s", "three", "--detach"]).ok();
    rig.run(&["wait", "s"]).exits(3);
}
