//! The mirror can be thrown away. A loss of the rest is told, and fails closed.

use serde_json::json;

use super::add_targets;
use crate::access::with_stand_in;
use crate::delegation::tool;
use crate::lanes::{at_home, sh};
use crate::rig::Rig;

/// Scripts that harm the database `$1`, whose host is gone.
const MISHAPS: [&str; 4] = [
    "rm $1",
    ": >$1",
    "yes 'not a database' | head -c 9000 >$1",
    // The header stays sound.
    "yes baa | dd of=$1 bs=4096 seek=1 count=40 iflag=fullblock conv=notrunc 2>/dev/null",
];

fn harm(rig: &Rig, file: &str, mishap: &str) {
    rig.kill_host();
    // This moves its log into the file.
    rusqlite::Connection::open(rig.path("state").join(file))
        .unwrap()
        .execute_batch("PRAGMA journal_mode = DELETE")
        .unwrap();
    sh(rig, rig.path("state"), &format!("set -- {file}; {mishap}"));
}

#[test]
fn a_lost_or_damaged_mirror_is_filled_again_and_takes_nothing_with_it() {
    let rig = Rig::new();
    add_targets(&rig);
    rig.run(&["run", "fake", "hi", "--name", "s"]).ok();
    let kept =
        || ["target ls", "rule ls", "audit verify"].map(|words| rig.run(&words.split(' ').collect::<Vec<_>>()).ok());
    let (journal, before) = (rig.journal("s"), kept().map(|listing| listing.stdout));
    for mishap in MISHAPS {
        harm(&rig, "mirror.db", mishap);
        rig.wait_for_state("s", "idle");
        assert_eq!(rig.journal("s"), journal, "{mishap}");
        assert_eq!(kept().map(|listing| listing.stdout + &listing.stderr), before, "{mishap}");
    }
    rig.kill_host();
    let mirror = rusqlite::Connection::open(rig.path("state/mirror.db")).unwrap();
    assert_eq!(mirror.execute(r#"UPDATE sessions SET summary = '{"turn": "many"}'"#, []), Ok(1));
    drop(mirror);
    rig.wait_for_state("s", "idle");
    assert_eq!(rig.journal("s"), journal);
}

#[test]
fn an_open_request_for_access_outlasts_the_mirror() {
    let rig = with_stand_in("gh");
    add_targets(&rig);
    rig.start_fake("s", "full", &["{ run = 'DROVER_TARGET=staging gh pr list' }"]);
    let asks = rig.wait_for_state("s", "needs_you")["asks"].take();
    harm(&rig, "mirror.db", MISHAPS[0]);
    assert_eq!(rig.wait_for_state("s", "needs_you")["asks"], asks);
    rig.run(&["allow", "s"]).ok();
    rig.run(&["wait", "s"]).ok();
    assert_eq!(at_home(&rig, "cat ~/saw"), format!("GH_TOKEN={}", super::TOKENS[1].1));
}

#[test]
fn a_loss_of_the_settings_is_told_by_every_command_until_the_user_accepts_it() {
    let rig = Rig::new();
    rig.run(&["run", "fake", "hi", "--name", "s"]).ok();
    let journal = rig.journal("s");
    for mishap in MISHAPS {
        harm(&rig, "host.db", mishap);
        for command in [&["ls"][..], &["target", "ls"], &["rule", "ls", "--json"]] {
            assert!(rig.run(command).ok().stderr.contains("warning: the host's database was"), "{mishap}: {command:?}");
            rig.kill_host();
        }
        assert_eq!(super::User::new(&rig).value("list", json!({}))["warnings"][0]["code"], "settings_lost");
        assert!(rig.run(&["doctor"]).exits(1).stdout.contains("--accept-loss"));
        assert_eq!(rig.journal("s"), journal);
        rig.run(&["doctor", "--accept-loss"]).ok();
        assert_eq!(rig.run(&["ls"]).ok().stderr, "");
    }
    assert_eq!(sh(&rig, rig.path("state"), "ls damaged-*.db | wc -l"), "2");
}

#[test]
fn a_database_that_lacks_its_latest_rule_counts_as_lost() {
    let rig = Rig::new();
    add_targets(&rig);
    harm(&rig, "host.db", "cp $1 earlier");
    rig.run(&["rule", "deny"]).ok();
    harm(&rig, "host.db", "mv earlier $1");
    assert!(rig.run(&["ls"]).ok().stderr.contains("has lost its latest changes"));
    rig.run(&["audit", "verify", "--json"]).fails(1, "audit_broken");
    assert!(!rig.run(&["doctor", "--accept-loss"]).ok().stderr.contains("warning"));
    rig.run(&["audit", "verify"]).ok();
}

#[test]
fn after_a_loss_no_tool_runs_on_the_users_own_login_and_no_agent_starts_another_unasked() {
    let mut rig = with_stand_in("gh");
    rig.env.insert("GH_TOKEN".into(), "the-users-own".into());
    add_targets(&rig);
    let list = "{ run = 'gh pr list' }";
    rig.start_fake("old", "full", &["", list, list]);
    rig.run(&["wait", "old"]).ok();
    harm(&rig, "host.db", MISHAPS[2]);
    rig.run(&["send", "old", "next"]).ok();
    rig.start_fake("new", "full", &[&format!("{list}, {}", tool("delegate", "agent = 'fake', prompt = 'hi'"))]);
    let ask = rig.wait_for_state("new", "needs_you")["asks"][0].take();
    assert!(ask["input"]["description"].as_str().unwrap().contains("caps on delegation were lost"));
    assert!(!rig.path("home/ran").exists() && rig.run(&["log", "old"]).ok().stdout.contains("database was damaged"));
    rig.run(&["doctor", "--accept-loss"]).ok();
    rig.run(&["stop", "old"]).ok();
    rig.run(&["send", "old", "next"]).ok();
    assert_eq!(at_home(&rig, "cat ~/saw"), "GH_TOKEN=the-users-own");
}
