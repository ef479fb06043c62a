//! `archive`, `prune` and `machine rm --purge`, and the spend that outlasts a session.

use serde_json::{Value, json};

use crate::lanes::{at_home, dir_of, lane, sh, with_repo};
use crate::rig::{Rig, Terminal, prompts_in};

fn archived(rig: &Rig) -> Vec<Value> {
    let mut sessions = rig.run(&["ls", "--state", "archived", "--json"]).ok().json();
    sessions.sort_by_key(|session| session["name"].to_string());
    sessions.into_iter().map(|mut session| session["name"].take()).collect()
}

#[test]
fn archive_frees_the_lane_and_the_processes_and_restore_brings_all_back() {
    let rig = with_repo(Rig::new());
    let folder = lane(&rig, "s", &["echo wool > fleece; echo key > .env; sleep 600 >/dev/null 2>&1 &"]);
    let id = rig.session("s")["id"].as_str().unwrap().to_owned();
    assert!(rig.run(&["archive", "s", "--json"]).fails(1, "in_use").contains("fleece"));
    assert_eq!(rig.session("s")["state"], "idle");

    rig.run(&["archive", "s", "--force"]).ok();
    rig.processes_of(&id).iter().for_each(|process| process.wait_for_end());
    assert!(!folder.exists() && at_home(&rig, "git worktree list | wc -l") == "1");
    rig.run(&["archive", "s"]).ok();
    rig.kill_host();
    assert!(rig.sessions().is_empty() && rig.run(&["ls"]).ok().stderr.contains("1 archived"));
    assert_eq!(archived(&rig), ["s"]);
    assert_eq!(prompts_in(&rig.journal("s")), ["go"]);
    for refused in
        [&["send", "s", "more"][..], &["diff", "s"], &["land", "s"], &["undo", "s"], &["resume", "s"], &["shell", "s"]]
    {
        assert!(rig.run(&[refused, &["--json"]].concat()).fails(1, "archived").contains("drover restore s"));
    }

    rig.run(&["restore", "s"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "cat fleece .env"), "wool\nkey");
    rig.run(&["send", "s", "more"]).ok();
    rig.run(&["land", "s"]).ok();
    assert_eq!(at_home(&rig, "cat fleece"), "wool");
}

#[test]
fn a_session_without_a_lane_keeps_its_folder_and_an_archived_one_can_be_removed() {
    let rig = with_repo(Rig::new());
    rig.start_fake("plain", "full", &["{ run = 'touch fleece' }, { hang = {} }"]);
    crate::rig::wait_for_file(&rig.project().join("fleece"));
    lane(&rig, "clean", &["true"]);
    rig.run(&["archive", "plain", "clean"]).ok();
    assert_eq!(archived(&rig), ["clean", "plain"]);
    rig.run(&["restore", "plain"]).ok();
    rig.run(&["send", "plain", "more"]).ok();
    rig.run(&["rm", "clean", "plain"]).ok();
    assert!(rig.run(&["ls", "--all", "--json"]).ok().json().is_empty() && rig.project().join("fleece").exists());
}

#[test]
#[ignore = "needs sshd and util-linux's script"]
fn prune_takes_only_finished_work_and_counts_each_machines_disk() {
    let mut rig = with_repo(Rig::on("openssh"));
    let far = lane(&rig, "far", &["touch far; head -c 3145728 /dev/urandom > .env"]);
    rig.machine = "local";
    for name in ["landed", "idle", "unlanded"] {
        lane(&rig, name, &[&format!("touch {name}")]);
    }
    ["far", "landed"].iter().for_each(|name| drop(rig.run(&["land", name]).ok()));
    rig.run(&["stop", "unlanded"]).ok();
    assert!(rig.run(&["prune", "--older-than", "1d"]).ok().stderr.contains("nothing to prune"));

    let dry = rig.run(&["prune", "--dry-run"]).ok();
    let lines = ["would free 3.0", " MiB on box", " KiB on local"];
    assert!(lines.iter().all(|line| dry.stdout.contains(line)) && dry.stderr.contains("unlanded stays"), "{dry:?}");
    Terminal::run(&rig, &["prune"]).answer("archive these?", "").exits(130);
    assert!(archived(&rig).is_empty());

    assert!(rig.run(&["prune", "--discard"]).ok().stdout.contains("frees 3.0"));
    assert_eq!(archived(&rig), ["far", "landed"]);
    assert!(!far.exists() && sh(&rig, rig.path("box/home"), "find . -name .env").is_empty());
    assert!(dir_of(&rig, "unlanded").join("unlanded").exists());
}

#[test]
fn a_shared_lane_goes_with_its_last_session_and_comes_back_with_any() {
    let rig = with_repo(Rig::new());
    let folder = lane(&rig, "s", &["echo wool > fleece"]);
    rig.run(&["branch", "s", "--name", "twin"]).ok();
    rig.run(&["stop", "s", "twin"]).ok();
    assert!(rig.run(&["prune", "--dry-run"]).ok().stderr.contains("has work that has not landed"));
    rig.run(&["archive", "s", "twin", "--force"]).ok();
    assert!(!folder.exists());
    rig.run(&["restore", "s"]).ok();
    rig.run(&["restore", "twin"]).ok();

    rig.run(&["archive", "s"]).ok();
    rig.run(&["rm", "twin", "--force"]).ok();
    let refusal = rig.run(&["restore", "s", "--json"]).fails(1, "in_use");
    rig.run(&["restore", refusal.split_once("drover restore ").unwrap().1]).ok();
    rig.run(&["restore", "s"]).ok();
    rig.run(&["land", "s"]).ok();
    assert_eq!(at_home(&rig, "cat fleece"), "wool");

    assert!(rig.run(&["prune", "--dry-run"]).ok().stdout.contains("would free"));
    rig.run(&["prune", "--discard"]).ok();
    assert!(rig.run(&["restore", "s", "--json"]).fails(1, "unknown_session").contains("drover log s"));
    assert!(!folder.exists() && prompts_in(&rig.journal("s")) == ["go"]);
}

#[test]
fn spend_and_limits_outlast_a_session_and_count_once() {
    let rig = with_repo(Rig::new());
    let steps = "{ usage = { input_tokens = 700, output_tokens = 30, cost_usd = 1.5 } },
        { limits = [{ name = 'week', used_percent = 80, resets_at = 9000000000000 }] }";
    let scenario = rig.scenario("s", &[steps]);
    for name in ["kept", "gone"] {
        rig.run(&["run", "fake", "go", "--lane", "--name", name, "--scenario", &scenario]).ok();
    }
    for step in ["archive kept", "rm gone", "shutdown", "restore gone", "rm gone kept", "shutdown"] {
        rig.run(&step.split(' ').collect::<Vec<_>>()).ok();
        let row = rig.run(&["limits", "--json"]).ok().json().into_iter().find(|row| row["agent"] == "fake").unwrap();
        let shown = json!([row["input_tokens"], row["total_cost_usd"], row["windows"][0]["used_percent"]]);
        assert_eq!(shown, json!([1400, 3.0, 80.0]), "after {step}");
    }
}

#[test]
#[ignore = "needs sshd and util-linux's script"]
fn a_purge_leaves_the_box_as_it_was_and_refuses_unlanded_work() {
    let mut rig = with_repo(Rig::new());
    rig.start_box();
    let listing = |rig: &Rig| sh(rig, rig.path("box/home"), "find . | sort");
    let before = listing(&rig);
    rig.join_box("openssh");
    rig.machine = "box";
    lane(&rig, "s", &["touch fleece"]);
    let id = rig.start_fake("busy", "full", &["{ hang = {} }"]);
    rig.run(&["branch", "s", "--name", "twin"]).ok();
    lane(&rig, "dropped", &["touch burr"]);
    rig.run(&["rm", "dropped", "--force"]).ok();
    let purge = ["machine", "rm", "box", "--purge", "--json", "--yes"];
    assert!(rig.run(&purge[..5]).fails(2, "usage").contains("the removed lanes of dropped"));
    assert!(rig.run(&purge).fails(1, "in_use").contains("--purge --force"));
    assert!(rig.session("busy")["state"] == "working" && rig.sessions().len() == 3);
    rig.run(&["land", "s"]).ok();
    Terminal::run(&rig, &["machine", "rm", "box", "--purge"]).answer("3 sessions", "").exits(130);
    rig.run(&["machine", "rm", "local", "--purge"]).exits(2);

    let on_box = rig.processes().into_iter().filter(|process| process.args[0].ends_with("drover-sidecar"));
    let on_box: Vec<_> = on_box.chain(rig.processes_of(&id)).collect();
    rig.run(&purge).ok();
    on_box.iter().for_each(|process| process.wait_for_end());
    assert_eq!(listing(&rig), before);
    assert!(rig.sessions().is_empty() && rig.run(&["machine", "ls", "--json"]).ok().json().len() == 1);
}
