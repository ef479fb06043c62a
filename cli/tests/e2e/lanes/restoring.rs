//! A removed lane can be had back.

use serde_json::{Value, json};

use super::*;
use crate::rig::gate;

const COMMIT: &str = "git -c user.name=A -c user.email=a@example.com commit -qm";
const STATE: &str = "git status --short --ignored; git log --format=%s; git diff --cached; git fsck --no-dangling 2>&1 | grep -v ^notice || true";

fn work() -> String {
    format!(
        "{ODD_FILES}; echo secret > .env; echo 1 > done; git add done; {COMMIT} Done; echo staged > list; git add list
         echo later >> list; git init -q app; echo wool > app/fleece; git -C app add .; (cd app; {COMMIT} Own)"
    )
}

fn removed(rig: &Rig) -> Vec<Value> {
    rig.run(&["restore", "--json"]).ok().json()
}

fn comes_back_whole(rig: &Rig, options: &[&str]) {
    run_with(rig, "s", &[&["--lane"], options].concat(), &[&work(), "echo again > done"]).ok();
    let (dir, before) = (dir_of(rig, "s"), rig.session("s"));
    let state = || sh(rig, &dir, &format!("{LISTING}; {STATE}; git -C app log --format=%s"));
    let (files, repo) = (state(), before["lane"]["repo"].as_str().unwrap());
    assert!(rig.run(&["rm", "s", "--force"]).ok().stderr.contains("drover restore s brings it back"));
    let traces = "git worktree list | sed 1d; git for-each-ref refs/heads/agent refs/drover; git gc -q --prune=now";
    assert_eq!((sh(rig, repo, traces), dir.exists()), (String::new(), false));
    let listed = removed(rig).remove(0);
    assert_eq!(json!([listed["name"], listed["machine"], listed["ignored"]]), json!(["s", rig.machine, [".env"]]));

    rig.run(&["restore", "s"]).ok();
    assert_eq!(state(), files);
    let after = rig.session("s");
    assert_eq!(json!([after["id"], after["lane"], after["state"]]), json!([before["id"], before["lane"], "done"]));
    assert!(removed(rig).is_empty());
    rig.run(&["restore", "s", "--json"]).fails(1, "already_exists");
    rig.run(&["send", "s", "next"]).ok();
    sh(rig, &dir, "rm -r app");
    rig.run(&["land", "s"]).ok();
    assert_eq!((at_home(rig, "cat done list"), rig.results("s").len()), ("again\nstaged\nlater".to_owned(), 2));
}

#[test]
fn a_lane_comes_back_with_its_session_commits_index_and_ignored_files() {
    comes_back_whole(&with_repo(Rig::new()), &[]);
}

#[test]
#[ignore = "needs sshd"]
fn so_it_does_on_a_box() {
    comes_back_whole(&with_repo(Rig::on("openssh")), &[]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn so_it_does_in_a_sandbox() {
    comes_back_whole(&with_repo(Rig::new()), &["--sandbox"]);
}

#[test]
fn so_it_does_with_the_repository_on_another_disk() {
    let rig = with_repo(Rig::new());
    let other = tempfile::tempdir_in("/dev/shm").unwrap();
    at_home(&rig, &format!("mv .git {0}/git; ln -s {0}/git .git", other.path().display()));
    comes_back_whole(&rig, &[]);
}

#[test]
fn a_name_and_a_branch_that_were_taken_since_are_left_to_their_new_owner() {
    let rig = with_repo(Rig::new());
    for text in ["oldest", "old"] {
        lane(&rig, "s", &[&format!("echo {text} > fleece; git add .; {COMMIT} {text}")]);
        rig.run(&["rm", "s", "--force"]).ok();
    }
    let new = lane(&rig, "s", &["echo new > fleece"]);
    let restored = rig.run(&["restore", "s", "--json"]).ok().json().remove(0);
    assert_eq!(json!([restored["session"]["name"], restored["branch"]]), json!(["s-2", "agent/s-2"]));
    let show = "git branch --show-current; git log -1 --format=%s; git status --short";
    assert_eq!(sh(&rig, dir_of(&rig, "s-2"), show), "agent/s-2\nold");
    assert_eq!(sh(&rig, new, show), "agent/s-1\nFirst\n?? fleece");

    let oldest = removed(&rig).remove(0);
    rig.run(&["restore", oldest["id"].as_str().unwrap(), "--discard"]).ok();
    assert_eq!(sh(&rig, rig.path("state/local/removed"), "ls"), "");
    rig.run(&["restore", "nobody", "--json"]).fails(1, "unknown_session");
}

#[test]
fn a_session_that_was_at_work_comes_back_stopped_with_its_queue() {
    let rig = with_repo(Rig::new());
    let scenario = rig.scenario("s", &[&gate("gate"), "{ say = 'Second.' }"]);
    rig.run(&["run", "fake", "go", "--name", "s", "--lane", "--mode", "full", "--scenario", &scenario, "--detach"])
        .ok();
    crate::rig::wait_for_file(&dir_of(&rig, "s").join("gate"));
    rig.run(&["send", "s", "next", "--detach"]).ok();
    rig.run(&["rm", "s", "--force"]).ok();
    rig.run(&["restore", "s"]).ok();
    assert_eq!(rig.wait_for_state("s", "done")["queued"], 1);
    assert_eq!(rig.results("s").len(), 1);
}

#[test]
fn with_its_repository_gone_the_files_are_named_and_a_later_try_works() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["echo wool > fleece"]);
    rig.run(&["rm", "s", "--force"]).ok();
    sh(&rig, rig.path(""), "mv project renamed");
    let mut restore = rig.command(&["restore", "s", "--json"]);
    restore.current_dir(rig.path(""));
    let refusal = crate::rig::Running::start(restore).finish().fails(1, "no_such_dir");
    assert_eq!(sh(&rig, refusal.rsplit(' ').next().unwrap(), "cat fleece"), "wool");
    sh(&rig, rig.path(""), "mv renamed project");
    rig.run(&["restore", "s"]).ok();
    rig.run(&["land", "s"]).ok();
}

#[test]
fn over_the_cap_large_ignored_files_go_first_and_then_the_oldest_lane() {
    let mut rig = with_repo(Rig::new());
    rig.env.insert("DROVER_RESTORE_MIB".into(), "5".into());
    at_home(&rig, "echo build >> .git/info/exclude");
    let remove = |name: &str, script: &str| {
        lane(&rig, name, &[script]);
        rig.run(&["rm", name, "--force"]).ok().stderr
    };
    let names = || removed(&rig).iter().map(|lane| lane["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>();
    let fill = |file: &str, mib: u32| format!("head -c {mib}M /dev/urandom > {file}");
    remove("first", &fill("data", 2));
    let said = remove("built", &format!("echo secret > .env; mkdir build; {}", fill("build/out", 4)));
    assert!(said.contains("without build, for lack of room"), "{said}");
    assert!(remove("huge", &fill("data", 6)).contains("can't be restored"));
    assert_eq!(names(), ["built", "first"]);
    remove("last", &fill("data", 3));
    assert_eq!(names(), ["last", "built"]);
    assert!(rig.run(&["restore", "built"]).ok().stderr.contains("no room to keep build"));
    assert_eq!(sh(&rig, dir_of(&rig, "built"), "cat .env; ls"), "secret\nREADME\nlist");
}

#[test]
fn a_lane_is_kept_for_a_week() {
    const DAY_MS: u64 = 24 * 60 * 60 * 1000;
    let rig = with_repo(Rig::new());
    for (name, age) in [("six", 6 * DAY_MS), ("eight", 8 * DAY_MS)] {
        lane(&rig, name, &["true"]);
        rig.run(&["rm", name]).ok();
        let path = Path::new(removed(&rig)[0]["dir"].as_str().unwrap()).with_file_name("removed.json");
        let mut manifest: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        manifest["removed_at"] = json!(manifest["removed_at"].as_u64().unwrap() - age);
        fs::write(path, manifest.to_string()).unwrap();
    }
    assert!(matches!(&removed(&rig)[..], [only] if only["name"] == "six"));
    assert_eq!(sh(&rig, rig.path("state/local/removed"), "ls | wc -l"), "1");
}

#[test]
#[ignore = "needs sshd"]
fn the_ignored_files_that_a_move_leaves_behind_can_be_had_back() {
    let mut rig = with_repo(Rig::on("openssh"));
    rig.machine = "local";
    let dir = lane(&rig, "s", &["echo secret > .env; echo wool > fleece"]);
    assert!(rig.run(&["move", "s", "--to", "box"]).ok().stderr.contains("ignored files (.env)"));
    assert_eq!(removed(&rig)[0]["moved_to"], "box");
    assert_eq!(rig.run(&["restore", "s", "--json"]).ok().json()[0]["session"], Value::Null);
    assert_eq!(sh(&rig, dir, "cat .env; git status --short"), "secret\n?? fleece");
    assert!(matches!(&rig.sessions()[..], [only] if only["machine"] == "box"));
}

#[test]
#[ignore = "needs sshd"]
fn a_removal_goes_on_after_its_sidecar_has_died_between_the_files_and_the_branch() {
    let rig = with_repo(Rig::on("openssh"));
    let dir = lane(&rig, "s", &["touch fleece"]);
    rig.run(&["land", "s", "-m", "Shear"]).ok();
    let hook = format!("{}/hooks/reference-transaction", sh(&rig, &dir, "git rev-parse --git-common-dir"));
    // Its parent is git, whose parent is the sidecar.
    let script = r#"#!/bin/sh
        [ "$1" = prepared ] && grep -q refs/heads/agent/ || exit 0
        rm "$0"; kill -KILL $(cut -d ' ' -f 4 /proc/$PPID/stat); exit 1"#;
    rig.put_program(&hook, script);
    let first = rig.run(&["rm", "s"]);
    assert!(!Path::new(&hook).exists(), "{}", first.stderr);
    if first.code == Some(4) {
        rig.run(&["machine", "connect", "box"]).ok();
        rig.run(&["rm", "s"]).ok();
    } else {
        first.ok();
    }
    rig.run(&["restore", "s"]).ok();
    assert!(dir_of(&rig, "s").join("fleece").exists());
}
