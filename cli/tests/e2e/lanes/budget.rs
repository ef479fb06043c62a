//! What checkpoints add to a repository, and what `rm` takes out again.

use serde_json::{Value, json};

use super::*;

const OBJECTS: &str = "find .git/objects -type f | sort";

fn objects_kib(rig: &Rig) -> u64 {
    at_home(rig, "du -sk .git/objects | cut -f1").parse().unwrap()
}

fn last_checkpoint(rig: &Rig) -> Value {
    rig.journal("s").into_iter().rfind(|event| event["subtype"] == "checkpoint").unwrap()
}

#[test]
fn a_large_file_is_left_out_named_and_never_undone() {
    let rig = with_repo(Rig::new());
    at_home(
        &rig,
        "echo small > grows; head -c 11M /dev/zero | tee shrinks tracked > unchanged; git add tracked unchanged
         git commit -qm Large; head -c 11M /dev/urandom > untracked",
    );
    let turn =
        "head -c 11M /dev/urandom | tee grows tracked untracked > new; echo small > shrinks; echo agent > README";
    let held = objects_kib(&rig);
    run_with(&rig, "s", &[], &[turn, "echo more >> untracked"]).ok();
    let large = json!(["grows", "new", "shrinks", "tracked", "untracked"]);
    assert_eq!(last_checkpoint(&rig)["left_out"], large);

    let diff = rig.run(&["diff", "s", "--json"]).ok().json().remove(0);
    assert_eq!(json!([diff["files"], diff["left_out"]]), json!([["README"], large]));
    let words = "left out of the checkpoints: grows, new, shrinks, tracked, untracked";
    assert!(rig.run(&["diff", "s", "--turn", "1"]).ok().stderr.contains(words));

    // The latest change is that of a large file, and not the turn before it.
    rig.run(&["send", "s", "next"]).ok();
    let sums = "cksum grows new shrinks tracked unchanged untracked";
    let files = at_home(&rig, sums);
    let undone = rig.run(&["undo", "s", "--json"]).ok().json().remove(0);
    assert_eq!(json!([undone["of_turn"], undone["files"], undone["left_out"][3]]), json!([2, [], "untracked"]));
    for (args, readme) in [(&["--turn", "1"][..], "a flock"), (&["--turn", "1", "--redo"], "agent")] {
        assert!(rig.run(&[&["undo", "s"], args].concat()).ok().stderr.contains(words));
        assert_eq!([at_home(&rig, "cat README"), at_home(&rig, sums)], [readme, &files]);
    }
    assert!(objects_kib(&rig) < held + 500);
}

#[test]
fn a_file_that_has_grown_past_the_budget_since_its_turn_stays() {
    let rig = with_repo(Rig::new());
    run_with(&rig, "s", &[], &["echo 1 | tee log > README"]).ok();
    at_home(&rig, "head -c 11M /dev/zero | tee -a log >> README");
    assert_eq!(rig.run(&["undo", "s", "--json"]).ok().json()[0]["left_out"], json!(["README", "log"]));
    assert_eq!(at_home(&rig, "stat -c %s log README"), "11534338\n11534338");
}

#[test]
fn a_lane_lists_and_shows_many_and_large_files_without_storing_them() {
    let rig = with_repo(Rig::new());
    let held = objects_kib(&rig);
    let many = "mkdir -p app/deps; cd app; echo 1 > main; seq 5001 | split -l1 -a4 - deps/";
    let dir = lane(&rig, "s", &[&format!("head -c 11M /dev/urandom > list; {many}")]);
    assert_eq!(rig.session("s")["lane"]["files"], json!(["app/main", "app/deps/", "list"]));
    sh(&rig, &dir, "head -c 2M /dev/urandom > since");
    let diff = rig.run(&["diff", "s", "--json"]).ok().json().remove(0);
    assert_eq!(json!([diff["files"], diff["left_out"]]), json!([["app/main", "since"], ["app/deps/", "list"]]));
    assert!(objects_kib(&rig) < held + 500);
    assert_eq!(rig.run(&["undo", "s"]).ok().stdout, "undid turn 1: app/main\n");
    assert_eq!(sh(&rig, &dir, "ls app/deps | wc -l"), "5001");
}

fn rm_leaves_the_objects_as_they_were(options: &[&str]) {
    let rig = with_repo(Rig::new());
    let objects = at_home(&rig, OBJECTS);
    let turn = "mkdir -p out; head -c 100k /dev/urandom > out/data";
    run_with(&rig, "s", options, &[turn, turn, "rm -r out"]).ok();
    for command in ["send s next", "diff s", "undo s", "undo s", "send s next"] {
        rig.run(&command.split(' ').collect::<Vec<_>>()).ok();
    }
    assert!(objects_kib(&rig) > 200);
    at_home(&rig, "git fsck --no-dangling");
    rig.run(&["rm", "s"]).ok();
    assert_eq!(at_home(&rig, OBJECTS), objects, "{options:?}");
    at_home(&rig, "git fsck --no-dangling");
}

#[test]
fn rm_gives_back_all_that_the_checkpoints_added() {
    rm_leaves_the_objects_as_they_were(&[]);
    rm_leaves_the_objects_as_they_were(&["--lane"]);
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn so_it_does_for_a_sandbox() {
    rm_leaves_the_objects_as_they_were(&["--sandbox"]);
    rm_leaves_the_objects_as_they_were(&["--sandbox", "--lane"]);
}

#[test]
#[ignore = "needs sshd"]
fn and_for_checkpoints_that_came_by_a_move() {
    let rig = with_repo(Rig::on("openssh"));
    lane(&rig, "s", &["head -c 1M /dev/urandom > data", "rm data"]);
    rig.run(&["send", "s", "next"]).ok();
    rig.run(&["move", "s", "--to", "local"]).ok();
    assert!(objects_kib(&rig) > 1000);
    rig.run(&["rm", "s"]).ok();
    assert!(objects_kib(&rig) < 200);
}

#[test]
fn what_two_sessions_hold_goes_with_the_second() {
    let rig = with_repo(Rig::new());
    let objects = at_home(&rig, OBJECTS);
    run_with(&rig, "a", &[], &["echo wool > fleece"]).ok();
    run_with(&rig, "b", &[], &["rm fleece"]).ok();
    rig.run(&["rm", "a"]).ok();
    rig.run(&["undo", "b"]).ok();
    assert_eq!(at_home(&rig, "cat fleece"), "wool");
    rig.run(&["rm", "b"]).ok();
    assert_eq!(at_home(&rig, OBJECTS), objects);
}

#[test]
fn a_file_that_has_become_ignored_leaves_the_checkpoints() {
    let rig = with_repo(Rig::new());
    let turns = ["echo 1 > dev.db", "echo dev.db >> .gitignore; echo 2 > dev.db", "echo 3 > dev.db; touch new"];
    run_with(&rig, "s", &[], &turns).ok();
    for _ in 0..2 {
        rig.run(&["send", "s", "next"]).ok();
    }
    let id = rig.session("s")["id"].as_str().unwrap().to_owned();
    assert_eq!(at_home(&rig, &format!("git ls-tree --name-only refs/drover/{id}/3/after dev.db new")), "new");
    assert_eq!(rig.run(&["diff", "s", "--turn", "2", "--name-only"]).ok().stdout, ".gitignore\n");
    assert_eq!(rig.run(&["undo", "s", "--turn", "2"]).ok().stdout, "undid turn 2: .gitignore\n");
    assert_eq!(at_home(&rig, "cat dev.db"), "3");
}

#[test]
fn an_ignored_file_that_a_turn_commits_is_not_deleted_by_its_undo() {
    let rig = with_repo(Rig::new());
    at_home(&rig, "echo KEY=1 > .env");
    run_with(&rig, "s", &[], &["touch new; git add -f .env new; git commit -qm All"]).ok();
    assert_eq!(rig.run(&["undo", "s"]).ok().stdout, "undid turn 1: new\n");
    assert_eq!(at_home(&rig, "cat .env"), "KEY=1");
}
