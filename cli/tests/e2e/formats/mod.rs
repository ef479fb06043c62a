//! What earlier releases stored. A sample is never edited: a new version gets a folder of its own.
//!
//! `v1` has a host with one machine and one agent of the user's. The machine's session has had one
//! turn and is paused, with a second prompt in its queue and a third in the host's outbox.
//! `database-6` has the tables that came later, a secret, and a run that waits for approval.
//! `database-7` has a mirror of its own, the host's id, two records, and an open ask of the host's.
//! `state-8.tar.gz` has a removed session's spend, a search index, a history, and an archived session with a draft, a new
//! name and an edited queue.
//! `database-9` has a public address, a device that may watch, a schedule, and a channel with no buttons.
//! `placement-1.ndjson` has each kind of `placement.json`, one to a line.
//! `backup-1.tar.gz` has a released machine on demand, and the backup of a session with two turns whose repository was there.
//! `lanes-1.tar.gz` has a repository, a lane that was removed from it, and one whose sidecar died in its set-up.

use std::fs;
use std::mem::discriminant;
use std::path::{Path, PathBuf};

use drover_capabilities::Manifest;
use drover_protocol::config::project::Project;
use serde_json::{Value, json};

use crate::access::with_stand_in;
use crate::lanes::{dir_of, sh};
use crate::rig::{Rig, Terminal, free_port, prompts_in, repository, request, wait_on_files};

const SESSION: &str = "01MAPV85AJ0NAC4EEYXX3E77HA";

/// What `DROVER_MACHINE_ID=sample` comes to.
const MACHINE_ID: &str = "af2bdbe1aa9b";

fn sample(name: &str) -> PathBuf {
    repository().join("cli/tests/e2e/formats/v1").join(name)
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}

#[test]
#[ignore = "needs user namespaces and the SDKs"]
fn a_host_and_a_session_of_version_1_open_whole_and_go_on() {
    let mut rig = Rig::new();
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", rig.project().display()));
    copy_folder(&sample("outbox"), &rig.path("state/outbox"));
    copy_folder(&sample("session"), &rig.path(&format!("box/home/.drover/{MACHINE_ID}/sessions/{SESSION}")));
    let dump = fs::read_to_string(sample("host.sql")).unwrap();
    rusqlite::Connection::open(rig.path("state/host.db")).unwrap().execute_batch(&dump).unwrap();

    // The box can't be reached yet, so all of this is from the host's own files.
    let (old_journal, view) = (fs::read_to_string(sample("session/journal.ndjson")).unwrap(), rig.session("old"));
    let shown = ["id", "machine", "link", "state", "turn", "queued", "outbox"].map(|field| &view[field]);
    assert_eq!(json!(shown), json!([SESSION, "box", "down", "paused", 1, 2, 1]));
    let read = rig.run(&["log", "old", "--json"]).ok();
    let written: Value = old_journal.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert!(has_values_of(&json!(read.json()), &written), "{}", read.stdout);
    crate::sdk::assert_sdk_parses(&rig, &read.stdout);
    assert!(rig.run(&["log", "old"]).ok().stdout.contains("echo baa"));
    rig.run(&["deny", "01MAPV85GGJDK9ZRM56V4GM6DZ", "--json"]).fails(1, "already_answered");
    assert!(rig.run(&["run", "collie", "hi", "--json"]).fails(1, "not_installed").contains("collie"));

    let enter = format!("#!/bin/sh\nDROVER_MACHINE_ID=sample exec {} \"$@\"\n", rig.way_in());
    rig.put_program("project/enter-the-box", &enter);
    rig.run(&["machine", "connect", "box"]).ok();
    rig.run(&["resume", "old"]).ok();
    rig.wait_for_state("old", "needs_you");
    rig.run(&["allow", "old"]).ok();
    rig.run(&["wait", "old"]).ok();

    let journal = rig.journal("old");
    assert!(rig.run(&["log", "old", "--json"]).ok().stdout.starts_with(&read.stdout));
    assert_eq!(prompts_in(&journal), ["one", "two", "three"]);
    assert!(rig.results("old").iter().map(|result| &result["result"]).eq(["First.", "1 2 Second.", "Third."]));
    assert!(journal.iter().any(|event| event["message"]["content"][0]["content"] == "merino"), "--env was forgotten");
    let conversations: Vec<&Value> = journal.iter().filter_map(|event| event.get("native_id")).collect();
    assert_eq!(conversations, [&view["native_id"]; 2]);

    rig.kill_host();
    let record = "SELECT id, body ->> 'machine', body ->> 'access' FROM session_records WHERE body ->> 'is_migrated'";
    let db = rusqlite::Connection::open(rig.path("state/host.db")).unwrap();
    let record: (String, String, String) = db.query_row(record, [], |row| row.try_into()).unwrap();
    assert_eq!(json!(record), json!([SESSION, "box", view["mode"]]));
}

/// Whether `new` has every value of `old`, in its place.
pub fn has_values_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (_, Value::Object(old)) => old.iter().all(|(key, old)| has_values_of(&new[key], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| has_values_of(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn a_database_of_version_6_shows_all_that_it_did_and_goes_on() {
    let (rig, folder) = (with_stand_in("gh"), sample("../database-6"));
    copy_folder(&folder.join("secrets"), &rig.path("state/secrets"));
    fs::copy(folder.join("audit.head"), rig.path("state/audit.head")).unwrap();
    let dump = fs::read_to_string(folder.join("host.sql")).unwrap();
    rusqlite::Connection::open(rig.path("state/host.db")).unwrap().execute_batch(&dump).unwrap();

    let listings = fs::read_to_string(folder.join("listings.transcript")).unwrap();
    assert_eq!(listings.matches("$ ").count(), 9);
    for (command, old) in listings.split("$ ").filter_map(|listing| listing.split_once('\n')) {
        let new = json!(rig.run(&command.split(' ').chain(["--json"]).collect::<Vec<_>>()).ok().json());
        let old: Value = old.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
        assert!(has_values_of(&new, &old), "{command} gave {old}, and now gives {new}");
    }

    rig.run(&["allow", "ship-1"]).ok();
    let run = rig.run(&["workflow", "resume", "ship-1", "--json"]).ok().json().pop().unwrap();
    assert_eq!(run["steps"][2]["output"], "forty ewes");
    rig.start_fake("s", "full", &[r#"{ run = "gh pr list" }"#]);
    rig.run(&["wait", "s"]).ok();
    assert_eq!(fs::read_to_string(rig.path("home/saw")).unwrap(), "GH_TOKEN=seven-sheep-in-a-pen\n");
}

#[test]
fn a_database_of_version_7_keeps_its_id_its_records_and_its_open_ask() {
    let (rig, folder) = (Rig::new(), sample("../database-7"));
    copy_folder(&folder, &rig.path("state"));
    for name in ["host", "mirror"] {
        let dump = fs::read_to_string(folder.join(format!("{name}.sql"))).unwrap();
        let db = rusqlite::Connection::open(rig.path(&format!("state/{name}.db"))).unwrap();
        db.execute_batch(&dump).unwrap();
        // These make the mirror differ from the records, and the ask young enough to be kept.
        let changes = match name {
            "host" => "UPDATE own_asks SET body = json_set(body, '$.asked_at', unixepoch() * 1000)",
            _ => "UPDATE sessions SET summary = json_remove(summary, '$.parent', '$.asks[0].input.description')",
        };
        db.execute_batch(changes).unwrap();
    }
    let (boss, kid) = (rig.session("boss"), rig.session("kid"));
    assert_eq!(json!([kid["parent"], boss["state"]]), json!([boss["id"], "needs_you"]));
    assert!(boss["asks"][0]["input"]["description"].as_str().unwrap().starts_with("start fake on local"));
    assert_eq!(rig.run(&["log", "boss", "--json"]).ok().json().len(), boss["last_seq"]);
    rig.run(&["allow", "boss", "--always"]).ok();
    assert_eq!(rig.run(&["delegation", "--json"]).ok().json()[0]["routes"], json!([["box", "local"]]));
    let verified = rig.run(&["audit", "verify", "--json"]).ok();
    assert_eq!(json!([verified.json()[0]["rows"], verified.stderr]), json!([3, ""]));
    assert_eq!(fs::read(rig.path("state/host.id")).unwrap(), fs::read(folder.join("host.id")).unwrap());
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_state_of_version_8_keeps_its_spend_its_index_and_its_archived_session() {
    let rig = Rig::new();
    sh(&rig, rig.path(""), &format!("tar -xzf {} --no-same-owner", sample("../state-8.tar.gz").display()));
    let kept = rig.run(&["ls", "--all", "--json"]).ok().json().remove(0);
    assert_eq!(json!([kept["name"], kept["title"], kept["archived"]]), json!(["kept", "Shearing day", true]));
    assert_eq!(rig.run(&["limits", "--json"]).ok().json()[0]["total_cost_usd"], 3.0);
    assert_eq!(rig.run(&["search", "fleece", "--json"]).ok().json().len(), 1);
    rig.run(&["restore", "kept"]).ok();
    rig.run(&["resume", "kept"]).ok();
    Terminal::run(&rig, &["attach", "kept"]).shows("You said: two").shows("› a draft").press("\x1b[A").shows("› /help");
    rig.run(&["wait", "kept"]).ok();
    assert_eq!(prompts_in(&rig.journal("kept")), ["go", "two"]);
}

#[test]
fn a_database_of_version_9_keeps_its_device_and_its_schedule() {
    let (rig, folder, port) = (Rig::new(), sample("../database-9"), free_port().to_string());
    copy_folder(&folder, &rig.path("state"));
    let dump = fs::read_to_string(folder.join("host.sql")).unwrap().replace("27420", &port);
    rusqlite::Connection::open(rig.path("state/host.db")).unwrap().execute_batch(&dump).unwrap();
    let listed = |kind| rig.run(&[kind, "ls", "--json"]).ok().json().remove(0);
    let values = [&listed("device")["may"], &listed("schedule")["time_zone"], &listed("notify")["no_buttons"]];
    assert_eq!(json!(values), json!(["watch", "Europe/Berlin", true]));

    let device = format!("Authorization: Bearer {}", fs::read_to_string(folder.join("credential")).unwrap().trim());
    let call = |command| {
        let url = format!("http://127.0.0.1:{port}/api/{command}");
        request(&["--retry", "20", "--retry-connrefused", "-H", &device, "--data", "{}", &url]).0
    };
    assert_eq!(["list", "profiles"].map(call), [200, 403]);
}

#[test]
fn a_backup_of_version_1_is_rescued() {
    let rig = Rig::new();
    sh(&rig, rig.path(""), &format!("tar -xzf {} --no-same-owner", sample("../backup-1.tar.gz").display()));
    assert_eq!(rig.session("s")["backed_up_turn"], 2);
    rig.run(&["rescue", "s", "--to", "local", "--dir", "../anew"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "cat README fleece"), "flock\nwool\ndip");
    assert_eq!(prompts_in(&rig.journal("s")), ["one", "two"]);
}

#[test]
fn fences_of_version_1_name_the_old_copy() {
    let rig = Rig::new();
    sh(&rig, rig.path(""), &format!("tar -xzf {} --no-same-owner", sample("../backup-1.tar.gz").display()));
    fs::copy(sample("../fences-1.json"), rig.path("state/backups/fences.json")).unwrap();
    assert_eq!(rig.session("s")["old_copy"]["dir"], "/srv/flock");
}

/// It has packed rows, an event in parts, and rows that are not packed yet.
#[test]
fn a_mirror_of_version_3_reads_back_as_its_journal() {
    let rig = Rig::new();
    sh(&rig, rig.path(""), &format!("tar -xzf {} --no-same-owner", sample("../mirror-3.tar.gz").display()));
    assert!(rig.run(&["log", "s", "--json"]).ok().stdout == fs::read_to_string(rig.path("journal.ndjson")).unwrap());
}

#[test]
fn an_sdk_target_of_version_1_is_served() {
    let rig = Rig::new();
    let mut program = rig.spawn_piped(&["serve-sdk", sample("sdk-target.json").to_str().unwrap(), "--", "--verbose"]);
    program.write(r#"{"type":"user","message":{"role":"user","content":"baa"}}"#);
    assert_eq!(program.until(|line| line["type"] == "result")["result"], "You said: baa");
}

#[test]
fn a_scenario_of_version_1_plays() {
    let (rig, scenario) = (Rig::new(), sample("scenario.toml"));
    let args = ["run", "fake", "one", "--mode", "full", "--scenario", scenario.to_str().unwrap(), "--json"];
    assert!(rig.run(&args).ok().json().iter().any(|event| event["result"] == "First."));
}

#[test]
fn a_manifest_of_version_1_keeps_every_value() {
    let text = fs::read_to_string(sample("manifest.toml")).unwrap();
    let read = json!(Manifest::parse("manifest.toml", text.as_bytes()).unwrap());
    // Unknown fields are passed over, so a field that was renamed would go in silence.
    for value in text.split('"').skip(1).step_by(2) {
        assert!(read.to_string().contains(&json!(value).to_string()), "{value} is gone from {read}");
    }
    assert_eq!([&read["acp"]["prompt_steers"], &read["capabilities"]["can_ask"]], [true; 2]);
}

#[test]
fn a_workflow_of_version_1_runs() {
    let run = Rig::new().run(&["workflow", "run", sample("workflow.toml").to_str().unwrap(), "--json"]).ok();
    assert_eq!(run.json().pop().unwrap()["steps"][2]["output"], "You said: Hello ewe\nYou said: Hello ram");
}

#[test]
fn a_project_file_of_version_1_keeps_every_value() {
    let project = Project::parse("project.toml", &fs::read(sample("project.toml")).unwrap()).unwrap();
    assert_eq!(
        json!([project.base, project.setup, project.checks, project.timeout_seconds, project.defaults_for("fake")]),
        json!(["trunk", ["echo fence > gate"], ["test -s gate"], 600, {"mode": "edit", "model": "merino", "effort": "high"}])
    );
    let rule = json!(project.access[0]);
    assert_eq!(json!([rule["verdict"], rule["target"], rule["scopes"]]), json!(["deny", "hub", ["delete"]]));
}

/// Whether `new` has every field of `old`, with the same type.
fn has_fields_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (_, Value::Null) => true,
        (Value::Object(_), Value::Object(old)) => old.iter().all(|(key, old)| has_fields_of(&new[key], old)),
        (Value::Array(new), Value::Array(old)) => old.iter().all(|old| new.iter().any(|new| has_fields_of(new, old))),
        _ => discriminant(new) == discriminant(old),
    }
}

#[test]
fn a_sidecar_still_holds_a_conversation_of_version_1() {
    let rig = Rig::new();
    let mut sidecar = rig.spawn_piped(&["sidecar"]);
    let (mut unmatched, mut ask_id) = (Vec::<Value>::new(), String::new());
    for line in fs::read_to_string(sample("sidecar.transcript")).unwrap().lines() {
        if let Some(command) = line.strip_prefix("> ") {
            sidecar.write(&command.replace("ASK", &ask_id));
            continue;
        }
        // A reply and its events come in either order, and a later release may send more lines.
        let old: Value = serde_json::from_str(&line[2..]).unwrap();
        let kind = |it: &Value| json!([it["type"], it["subtype"], it["id"], it["state"], it["event"]["type"]]);
        let new = loop {
            match unmatched.iter().position(|new| kind(new) == kind(&old)) {
                Some(index) => break unmatched.remove(index),
                None => unmatched.push(sidecar.next_json()),
            }
        };
        assert!(has_fields_of(&new, &old) && new["ok"] == old["ok"] && new["result"] == old["result"], "{old}\n{new}");
        if let Some(id) = new["ask_id"].as_str() {
            id.clone_into(&mut ask_id);
        }
    }
    sidecar.finish().ok();
}

#[test]
fn a_removed_lane_of_version_1_comes_back_and_an_unfinished_one_is_cleared_away() {
    let rig = Rig::new();
    // A rig's folder has a name of the same length, so the journal's offsets still hold.
    let unpack = format!(
        "tar -xzf {} --no-same-owner; grep -rlI drover-sample . | xargs sed -i \"s|/var/tmp/drover-sample|$PWD|g\"
         sed -i -E \"s/(removed_at.:)[0-9]+/\\1$(date +%s)000/\" state/local/removed/*/removed.json",
        sample("../lanes-1.tar.gz").display()
    );
    sh(&rig, rig.path(""), &unpack);
    rig.run(&["restore", "old"]).ok();
    let state =
        sh(&rig, dir_of(&rig, "old"), "git status --short --branch; git log --format=%s; git show :list; cat .env");
    assert_eq!(state, "## agent/old-1\nA  list\nWool\nFirst\nstaged\nsecret");
    assert_eq!(rig.results("old").len(), 1);

    let drafts = rig.path("state/local/drafts");
    wait_on_files(&drafts, || fs::read_dir(&drafts).unwrap().count() == 0);
    assert_eq!(
        sh(&rig, rig.project(), "git branch --format='%(refname:short)'; git worktree list | wc -l"),
        "agent/old-1\nmain\n2"
    );
}
