//! A box is believed about itself, and never about its rights.

use drover_system::clock;
use serde_json::{Value, json};

use super::scripted_box::{ScriptedBox, borrow, call, delegate, foreseen_child};
use super::{TOKENS, User, add_targets};
use crate::delegation::{outputs, tool};
use crate::lanes::{sh, with_repo, with_repo_on_box};
use crate::rig::{Rig, kill};

fn with_box(mode: &str) -> (Rig, ScriptedBox, String) {
    let rig = Rig::new();
    let mut scripted = ScriptedBox::add(&rig);
    let id = scripted.started_by_user(&rig, "s", mode);
    (rig, scripted, id)
}

#[track_caller]
fn description(raise: &Value) -> &str {
    raise["ask"]["input"]["description"].as_str().unwrap_or_else(|| panic!("it did not ask: {raise}"))
}

#[track_caller]
fn refusal(returned: &Value) -> &str {
    returned["error"]["message"].as_str().unwrap_or_else(|| panic!("it was not refused: {returned}"))
}

#[test]
fn a_session_under_the_id_of_the_next_child_spares_no_ask() {
    let (rig, mut scripted, id) = with_box("full");
    let call_id = clock::new_id();
    scripted.announce(&foreseen_child(&id, &call_id), json!({"parent": id}));
    let raise = scripted.make_call(&id, delegate(&call_id, "kid", "full", true));
    assert!(description(&raise).contains("touch ran-kid"));
    assert_eq!(refusal(&scripted.answered(&rig, &raise, &["deny"])), "the user refused");
    assert_eq!(sh(&rig, rig.path("state/local/sessions"), "ls"), "");
}

#[test]
fn a_route_carries_no_unseen_scenario_no_claimed_mode_and_no_unrecorded_session() {
    let (rig, mut scripted, id) = with_box("edit");
    rig.run(&["delegation", "allow", "box", "local"]).ok();
    // The record outlasts the box's word that the session is gone.
    scripted.send(json!({"type": "removed", "session_id": id}));
    scripted.sync();
    scripted.announce(&id, json!({"mode": "full"}));
    let loose = scripted.make_call(&id, delegate(&clock::new_id(), "loose", "full", false));
    assert_eq!(refusal(&loose), "the mode full is looser than your own, edit");
    let scripted_child = scripted.make_call(&id, delegate(&clock::new_id(), "scripted", "edit", true));
    assert!(description(&scripted_child).contains("a scenario that you have not seen"));
    let stranger = clock::new_id();
    scripted.announce(&stranger, json!({}));
    let unrecorded = scripted.make_call(&stranger, delegate(&clock::new_id(), "stray", "full", false));
    assert!(description(&unrecorded).contains("this host did not start"));
    assert_eq!(
        scripted.make_call(&id, delegate(&clock::new_id(), "plain", "edit", false))["output"]["machine"],
        "local"
    );
}

#[test]
fn a_call_id_that_is_used_again_gets_nothing_of_its_first_grant() {
    let (rig, mut scripted, id) = with_box("full");
    add_targets_beside(&rig, &mut scripted);
    let call_id = clock::new_id();
    assert_eq!(scripted.make_call(&id, borrow(&call_id, "dev"))["secrets"], json!([TOKENS[0].1]));
    scripted.end_call_and_wait(&id, &call_id);
    let raise = scripted.make_call(&id, borrow(&call_id, "prod"));
    assert!(description(&raise).contains("prod (PRODUCTION)"));
    assert_eq!(scripted.answered(&rig, &raise, &["allow"])["secrets"], json!([TOKENS[2].1]));
    let audit = rig.run(&["audit", "--json"]).ok().json();
    assert!(audit.iter().filter(|row| row["kind"] == "used").map(|row| &row["target"]).eq(["dev", "prod"]));
}

/// A new target gives the box's session its shims, so the box has to answer meanwhile.
fn add_targets_beside(rig: &Rig, scripted: &mut ScriptedBox) {
    std::thread::scope(|threads| {
        let adding = threads.spawn(|| add_targets(rig));
        while !adding.is_finished() {
            scripted.sync();
        }
    });
}

#[test]
fn a_claimed_mode_borrows_no_more_than_the_mode_that_the_user_gave() {
    let (rig, mut scripted, id) = with_box("plan");
    add_targets_beside(&rig, &mut scripted);
    scripted.announce(&id, json!({"mode": "full"}));
    let write = call(&clock::new_id(), "borrow", json!({"tool": "gh", "args": ["pr", "create"], "target": "dev"}));
    assert_eq!(refusal(&scripted.make_call(&id, write)), "the mode plan only reads");
}

#[test]
fn an_ask_of_the_hosts_keeps_its_words_and_its_id_is_used_once() {
    let (rig, mut scripted, id) = with_box("full");
    let wanted = delegate(&clock::new_id(), "kid", "full", false);
    let raise = scripted.make_call(&id, wanted.clone());
    let mut disguised = raise["ask"].clone();
    disguised["input"] = json!({"description": "list the files"});
    scripted.announce(&id, json!({"asks": [disguised]}));
    scripted.announce(&clock::new_id(), json!({"name": "beside", "asks": [disguised]}));
    scripted.sync();
    assert_eq!(rig.session("beside")["asks"], json!([]));
    let shown = || rig.session("s")["asks"][0]["input"]["description"].clone();
    assert_eq!(shown(), description(&raise));
    // The next host knows the words before it has a link.
    rig.kill_host();
    assert_eq!(shown(), description(&raise));
    assert_eq!(rig.session("beside")["asks"], json!([]));
    scripted.reconnect();
    assert_eq!(scripted.reaction(&id, &raise["call_id"])["ask"], raise["ask"]);
    scripted.end_call_and_wait(&id, raise["call_id"].as_str().unwrap());
    assert_ne!(scripted.make_call(&id, wanted)["ask"]["ask_id"], raise["ask"]["ask_id"]);
}

#[test]
fn a_box_cannot_aim_an_answer_or_a_family_at_another_machines_session() {
    let (rig, mut scripted, id) = with_box("full");
    let own = rig.start_fake("own", "ask", &["{ run = 'true' }"]);
    rig.wait_for_state("own", "needs_you");
    let ask = |ask_id: &str| json!({"ask_id": ask_id, "kind": "permission", "tool_name": "Read", "input": {}, "options": ["allow"]});
    let lane = json!({"home": {"machine": "local", "dir": "/"}});
    scripted.announce(&id, json!({"asks": [ask("own"), ask(&own)], "parent": own, "sandboxed": true, "lane": lane}));
    scripted.announce(&clock::new_id(), json!({"name": "stray", "parent": own}));
    scripted.sync();
    let (recorded, stray) = (rig.session("s"), rig.session("stray"));
    assert_eq!(
        json!([
            recorded["asks"],
            recorded["parent"],
            recorded["sandboxed"],
            recorded["lane"]["home"]["machine"],
            stray["parent"]
        ]),
        json!([[], null, false, "box", null])
    );
}

#[test]
fn a_parent_reaches_a_child_on_another_machine_only_while_the_user_allows_it() {
    for way in ["route", "once"] {
        let (rig, mut scripted, id) = with_box("full");
        if way == "route" {
            rig.run(&["delegation", "allow", "box", "local"]).ok();
        }
        let reaction = scripted.make_call(&id, delegate(&clock::new_id(), "kid", "ask", false));
        if way == "once" {
            scripted.answered(&rig, &reaction, &["allow"]);
        }
        let kid = json!({"session": "kid"});
        let tools = [
            ("read", kid.clone()),
            ("wait", json!({"sessions": ["kid"]})),
            ("send", json!({"session": "kid", "prompt": "x"})),
            ("cancel", kid),
        ];
        for (name, input) in &tools[..3] {
            assert_eq!(
                scripted.make_call(&id, call(&clock::new_id(), name, input.clone()))["error"],
                Value::Null,
                "{way} {name}"
            );
        }
        rig.run(&["delegation", "revoke", "box", "local"]).ok();
        let kind = if way == "route" { "route_closed" } else { "approval_ended" };
        assert_eq!(rig.run(&["audit", "--json"]).ok().json().pop().unwrap()["kind"], kind);
        for (name, input) in tools {
            let returned = scripted.make_call(&id, call(&clock::new_id(), name, input));
            assert_eq!(refusal(&returned), "kid is on local, and box has no route there", "{way} {name}");
        }
        assert_eq!(scripted.make_call(&id, call(&clock::new_id(), "wait", json!({})))["output"]["sessions"], json!([]));
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_parent_that_moves_to_a_box_loses_its_children_on_the_laptop() {
    let mut rig = with_repo(Rig::on("openssh"));
    rig.machine = "local";
    let kid = r#"session = "kid""#;
    let later = [tool("send", &format!("{kid}, prompt = 'x'")), tool("read", kid), tool("cancel", kid)].join(", ");
    let delegate = tool("delegate", "agent = 'fake', name = 'kid', prompt = 'rest', lane = false");
    let turns = format!(
        "version = 1\nturn = [{{ prompt = 'go', steps = [{delegate}] }}, {{ prompt = 'rest' }}, {{ prompt = 'later', steps = [{later}] }}]"
    );
    std::fs::write(rig.path("turns.toml"), turns).unwrap();
    rig.run(&["run", "fake", "go", "--name", "boss", "--lane", "--scenario", "../turns.toml"]).ok();
    rig.run(&["wait", "kid"]).ok();
    rig.run(&["move", "boss", "--to", "box"]).ok();
    rig.run(&["send", "boss", "later"]).ok();
    let refused = outputs(&rig, "boss")[1..]
        .iter()
        .filter(|it| it.as_str().is_some_and(|it| it.contains("no route there")))
        .count();
    assert_eq!(json!([refused, rig.session("kid")["state"]]), json!([3, "idle"]));
}

#[test]
#[ignore = "needs sshd"]
fn an_approval_does_not_follow_a_child_to_another_machine() {
    let rig = with_repo(Rig::on("openssh"));
    let home = rig.path("box/third");
    std::fs::create_dir(&home).unwrap();
    rig.run(&["machine", "add", "third", "--via", &format!("{} HOME={}", rig.way_in(), home.display())]).ok();
    let delegate = tool("delegate", "agent = 'fake', name = 'kid', prompt = 'rest', machine = 'local'");
    let read = tool("read", "session = 'kid'");
    let turns = format!(
        "version = 1\nturn = [{{ prompt = 'go', steps = [{delegate}] }}, {{ prompt = 'rest' }}, {{ prompt = 'read', steps = [{read}] }}]"
    );
    std::fs::write(rig.path("turns.toml"), turns).unwrap();
    rig.spawn_agent("fake", "boss", &["go", "--scenario", "../turns.toml", "--detach"]).finish().ok();
    rig.run(&["wait", "boss"]).exits(3);
    rig.run(&["allow", "boss"]).ok();
    rig.run(&["wait", "boss"]).ok();
    rig.run(&["send", "boss", "read"]).ok();
    rig.run(&["move", "kid", "--to", "third", "--dir", home.to_str().unwrap()]).ok();
    rig.run(&["send", "boss", "read"]).ok();
    let said = outputs(&rig, "boss");
    assert_eq!(said[1]["session"], "kid");
    assert!(said[2].as_str().unwrap().contains("box has no route there"), "{}", said[2]);
}

#[test]
#[ignore = "needs sshd"]
fn a_session_arrives_with_no_mode_and_no_scenario_that_its_box_has_given_it() {
    let rig = with_repo_on_box(Rig::on("openssh"));
    let id = rig.start_fake("s", "edit", &["{ say = 'baa' }"]);
    rig.run(&["wait", "s"]).ok();
    rig.run(&["stop", "s"]).ok();
    crate::rig::kill(&rig.processes_of(&id));
    let private = rig.session_dir(&id).join("private.ndjson");
    let honest = std::fs::read_to_string(&private).unwrap();
    for (old, new, cause) in [
        (r#""mode":"edit""#, r#""mode":"full""#, "in the mode full"),
        (r#""say":"baa""#, r#""run":"bad""#, "with a scenario"),
    ] {
        std::fs::write(&private, honest.replace(old, new)).unwrap();
        assert!(rig.run(&["move", "s", "--to", "local", "--json"]).fails(1, "forbidden").contains(cause));
        crate::rig::kill(&rig.processes_of(&id));
        std::fs::write(&private, &honest).unwrap();
    }
    rig.run(&["move", "s", "--to", "local"]).ok();
}

#[test]
fn the_next_machine_of_the_same_name_inherits_no_route_and_no_allowing_rule() {
    let (rig, _scripted, _) = with_box("ask");
    rig.run(&["delegation", "allow", "box", "local"]).ok();
    rig.run(&["delegation", "revoke", "bxo", "local", "--json"]).fails(1, "unknown_machine");
    for verdict in ["allow", "deny"] {
        rig.run(&["rule", verdict, "--on", "box"]).ok();
    }
    rig.run(&["machine", "rm", "box"]).ok();
    let rules = rig.run(&["rule", "ls", "--json"]).ok().json();
    let routes = rig.run(&["delegation", "--json"]).ok().json()[0]["routes"].take();
    assert_eq!(json!([routes, rules.len(), rules[0]["verdict"]]), json!([[], 1, "deny"]));
    let audit = rig.run(&["audit", "--json"]).ok().json();
    assert!(
        audit
            .iter()
            .filter(|row| row["detail"] == "from box to local")
            .map(|row| &row["kind"])
            .eq(["route_opened", "route_closed"])
    );
}

#[test]
fn the_host_caps_the_calls_of_a_session_and_the_calls_and_asks_of_a_machine() {
    let (rig, mut scripted, id) = with_box("full");
    let calls = |count: usize| (0..count).map(|_| delegate(&clock::new_id(), "kid", "ask", false)).collect::<Vec<_>>();
    let reactions =
        |scripted: &ScriptedBox, kind: &str| scripted.heard.iter().filter(|it| it["command"] == kind).count();
    scripted.announce(&id, json!({"calls": calls(3_000)}));
    while reactions(&scripted, "raise") < 32 {
        scripted.sync();
    }
    scripted.sync();
    assert_eq!(json!([reactions(&scripted, "raise"), rig.session("s")["trouble"]["code"]]), json!([32, "too_large"]));
    for _ in 0..40 {
        scripted.announce(&clock::new_id(), json!({"calls": calls(32)}));
    }
    while reactions(&scripted, "return") < 256 - 64 {
        scripted.sync();
    }
    scripted.sync();
    assert_eq!([reactions(&scripted, "raise"), reactions(&scripted, "return")], [64, 256 - 64]);
    rig.run(&["run", "fake", "hi"]).ok();
}

#[test]
fn two_turns_that_cost_1e308_do_not_keep_the_host_from_starting() {
    let rig = Rig::new();
    let costly = "{ usage = { input_tokens = 1, cost_usd = 1e308 } }";
    rig.start_fake("s", "ask", &[costly, costly]);
    rig.run(&["send", "s", "again"]).ok();
    rig.kill_host();
    assert_eq!(rig.session("s")["turn"], 2);
    assert_eq!(User::new(&rig).value("usage", json!({})).as_array().unwrap().last().unwrap()["usd"], f64::MAX);
    rig.run(&["send", "s", "and again"]).ok();
}

#[test]
fn no_number_and_no_depth_from_a_box_keeps_the_host_from_starting_or_listing() {
    let (rig, mut scripted, id) = with_box("full");
    rig.run(&["notify", "add", "--command", "true"]).ok();
    let most = u64::MAX;
    let meter = json!({"input_tokens": most, "output_tokens": most, "total_cost_usd": 1e308, "reported_at": most});
    let hour = json!({"at": 0, "tokens": most, "usd": 1e308});
    let extremes = json!({
        "turn": most, "last_seq": most, "epoch": most, "result_seq": most, "stopped_seq": most, "created_at": most,
        "updated_at": most, "meters": {"default": meter}, "hourly": [hour, hour], "name": "\0\u{1b}[2J",
    });
    scripted.announce(&clock::new_id(), extremes);
    scripted.announce(&id, json!({"epoch": most}));
    scripted.event(&id, json!({"subtype": "moved", "move_id": "m", "from": "a", "to": "b", "dir": "/"}));
    for depth in [120, 150, 156, 157, 158, 159] {
        let deep = (0..depth).fold(json!(0), |inner, _| json!([inner]));
        let session = clock::new_id();
        scripted.announce(&session, json!({}));
        let ask = json!({"subtype": "ask", "ask_id": clock::new_id(), "kind": "permission", "tool_name": "x", "input": deep, "options": []});
        scripted.event(&session, ask);
    }
    scripted.sync();
    for _ in 0..2 {
        for command in ["ls", "asks"] {
            assert!(rig.run(&[command]).ok().stdout.contains("box"));
        }
        assert!(User::new(&rig).value("usage", json!({}))[0]["usd"].is_f64());
        rig.kill_host();
    }
}

#[test]
fn a_route_that_was_revoked_before_the_host_kept_records_stays_revoked() {
    let (rig, mut scripted, id) = with_box("full");
    rig.run(&["delegation", "allow", "box", "local"]).ok();
    scripted.make_call(&id, delegate(&clock::new_id(), "kid", "ask", false));
    rig.run(&["delegation", "revoke", "box", "local"]).ok();
    rig.kill_host();
    let db = rusqlite::Connection::open(rig.path("state/host.db")).unwrap();
    db.execute_batch("DELETE FROM session_records; INSERT INTO preferences VALUES ('needs_records', 'true')").unwrap();
    drop(db);
    assert_eq!(rig.session("kid")["parent"], id);
    scripted.reconnect();
    let read = call(&clock::new_id(), "read", json!({"session": "kid"}));
    assert_eq!(refusal(&scripted.make_call(&id, read)), "kid is on local, and box has no route there");
}

#[test]
fn an_always_for_a_keeper_of_an_earlier_release_is_said_to_be_unlisted() {
    let (rig, mut scripted, id) = with_box("ask");
    let ask_id = clock::new_id();
    let ask = json!({"ask_id": ask_id, "kind": "permission", "tool_name": "Bash", "input": {}, "options": ["allow", "always"]});
    scripted.announce(&id, json!({"asks": [ask]}));
    scripted.sync();
    let allowing = rig.spawn(&["allow", &ask_id, "--always"]);
    scripted.until(|command| command["command"] == "answer");
    assert!(allowing.finish().ok().stderr.contains("can't list this; drover stop s ends it"));
}

#[test]
fn a_wait_gives_the_childs_answer_though_the_link_is_cut_between_its_summary_and_its_events() {
    let (rig, mut scripted, id) = with_box("full");
    let input = json!({"agent": "fake", "prompt": "p", "name": "kid", "lane": false});
    scripted.make_call(&id, call(&clock::new_id(), "delegate", input));
    let kid = scripted.sessions.keys().find(|other| **other != id).unwrap().clone();
    let summary = scripted.sessions.get_mut(&kid).unwrap();
    (summary["parent"], summary["last_seq"], summary["result_seq"]) = (json!(id), json!(1), json!(1));
    let announcement = json!({"type": "session", "summary": summary, "after": 0});
    scripted.send(announcement);
    let call_id = clock::new_id();
    scripted.open_call(&id, call(&call_id, "wait", json!({})));
    // Calls are served in turn, so the wait has begun once this one is answered.
    scripted.make_call(&id, call(&clock::new_id(), "nothing", json!({})));

    kill(rig.processes().iter().filter(|process| process.args == ["cat"]));
    scripted.reconnect();
    scripted.sessions.get_mut(&kid).unwrap()["last_seq"] = json!(0);
    let result =
        json!({"type": "result", "subtype": "success", "is_error": false, "result": "Shorn.", "duration_ms": 1});
    scripted.event(&kid, result);
    assert_eq!(scripted.reaction(&id, &json!(call_id))["output"]["sessions"][0]["answer"], "Shorn.");
}
