//! A recipe of the user's, whose machine is a folder.

use std::fs;

use serde_json::json;

use super::{run_line, wait_for_allocation, wait_for_backup};
use crate::lanes::{at_home, heard, lane, with_repo};
use crate::rig::{Rig, repository};

fn sample() -> String {
    fs::read_to_string(repository().join("cli/tests/e2e/formats/v1/recipe.toml")).unwrap()
}

pub fn add_folder_machine(rig: &mut Rig, options: &str) {
    fs::write(rig.path("recipe.toml"), format!("\u{feff}{}", sample().replace('\n', "\r\n"))).unwrap();
    run_line(
        rig,
        &format!("machine add pod --recipe ../recipe.toml {options} -- '{}'", rig.path("the pods").display()),
    )
    .ok();
    rig.machine = "pod";
}

#[test]
fn a_session_comes_back_by_itself_on_a_machine_that_went_with_its_disk() {
    let mut rig = with_repo(Rig::new());
    add_folder_machine(&mut rig, "--idle 1s");
    let first = lane(&rig, "s", &["echo wool > fleece; git add fleece; git commit -qm Shear; echo loose > ends"]);
    wait_for_allocation(&rig, "pod", "released");
    assert!(!first.exists() && rig.session("s")["backed_up_turn"] == 1);
    run_line(&rig, "machine rm pod --json").fails(1, "in_use");
    assert!(heard(&rig, "s").contains("next"));
    wait_for_allocation(&rig, "pod", "released");
    run_line(&rig, "rm s --json").fails(1, "in_use");
    run_line(&rig, "land s -m Ends").ok();
    assert_eq!(at_home(&rig, "cat fleece ends"), "wool\nloose");
    run_line(&rig, "archive s").ok();
    wait_for_allocation(&rig, "pod", "released");
    run_line(&rig, "rm s --force").ok();
    run_line(&rig, "machine rm pod").ok();
    assert_eq!(at_home(&rig, "ls '../the pods' ../state/backups | grep -v : | xargs"), "");
}

#[test]
fn a_machine_stays_while_it_holds_what_has_no_backup() {
    let mut rig = with_repo(Rig::new());
    add_folder_machine(&mut rig, "");
    crate::lanes::run_with(&rig, "loose", &[], &["echo wool > fleece"]).ok();
    assert!(run_line(&rig, "machine release pod --json").fails(1, "in_use").contains("files of loose have no backup"));
    run_line(&rig, "stop loose").ok();
    let dir = lane(&rig, "s", &["true"]);
    wait_for_backup(&rig, "s", 1);
    crate::lanes::sh(&rig, &dir, "git init -q inner; echo 1 > inner/file");
    assert!(run_line(&rig, "machine release pod --json").fails(1, "in_use").contains("s can't be backed up"));
    assert!(rig.run(&["ls"]).ok().stderr.contains("inner"));
    run_line(&rig, "machine release pod --force").ok();
    assert!(!dir.exists());
}

#[test]
fn a_recipe_that_fails_says_why() {
    let rig = Rig::new();
    let add = |from: &str, to: &str| {
        fs::write(rig.path("recipe.toml"), sample().replace(from, to)).unwrap();
        run_line(&rig, &format!("machine add pod --recipe ../recipe.toml --json -- {}", rig.path("pods").display()))
    };
    assert!(add("attach =", "atach =").fails(1, "bad_file").contains("recipe.toml:"));
    assert!(add("echo gone", "echo away").fails(4, "unreachable").contains("has named no state\naway"));
    assert_eq!(
        json!(add("mkdir -p", "echo no quota; exit 3;").ok().json()[0]["allocation"]),
        json!({"state": "released"})
    );
    assert!(run_line(&rig, "run fake hi --on pod --json").fails(4, "unreachable").contains("exited with 3\nno quota"));
    run_line(&rig, "machine release local --json").fails(2, "usage");
}

#[test]
fn a_machine_is_destroyed_also_if_its_creation_or_its_status_has_failed() {
    let rig = Rig::new();
    let half_made = ("create = 'mkdir -p \"$1/$DROVER_NAME\"", "create = 'mkdir -p \"$1/$DROVER_NAME\"; exit 3");
    for (from, to) in [half_made, ("echo running", "echo RUNNING")] {
        fs::write(rig.path("recipe.toml"), sample().replace(from, to)).unwrap();
        run_line(&rig, &format!("machine add pod --recipe ../recipe.toml -- {}", rig.path("pods").display())).ok();
        run_line(&rig, "machine connect pod --json").fails(4, "unreachable");
        assert_eq!(fs::read_dir(rig.path("pods")).unwrap().count(), 1);
        assert_eq!(rig.run(&["ls"]).ok().stderr.matches("waits in the queue").count(), 0);
        run_line(&rig, "machine rm pod --force").ok();
        assert_eq!(fs::read_dir(rig.path("pods")).unwrap().count(), 0);
    }
}
