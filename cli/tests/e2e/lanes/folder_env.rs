//! The variables that direnv and mise give a folder, on the real tools.

use super::*;
use crate::rig::{repository, wait_for_file};

const SHOW: &str = "echo $WOOL ${GONE-unset} $(command -v shear | sed \"s|$PWD|.|\") > seen";

struct Tool {
    file: &'static str,
    content: &'static str,
    allow: &'static str,
}

const DIRENV: Tool =
    Tool { file: ".envrc", content: "export WOOL=soft FARM_TOKEN=hush-hush-hush; PATH_add bin", allow: "direnv allow" };
const MISE: Tool = Tool {
    file: "mise.toml",
    content: "[env]\nWOOL = 'soft'\nFARM_TOKEN = 'hush-hush-hush'\n_.path = ['./bin']",
    allow: "mise trust",
};

fn rig_with(tool: &Tool, place: &str) -> Rig {
    let mut rig = Rig::new();
    let path = format!("{}:{}", repository().join("target/mise/node_modules/.bin").display(), rig.env["PATH"]);
    rig.env.extend([("PATH".into(), path), ("MISE_OFFLINE".into(), "1".into())]);
    let rig = with_repo(rig.with(place));
    fs::write(rig.project().join(tool.file), tool.content).unwrap();
    rig.put_program("project/bin/shear", "");
    at_home(&rig, "echo seen >> .gitignore; git add .; git commit -qm Tools");
    rig
}

fn clone_and_allow_on_the_box(rig: &Rig, tool: &Tool) {
    clone_to_box(rig);
    let script = format!("HOME={} {}", rig.sshd().home().display(), tool.allow);
    sh(rig, rig.workdir(), &script);
}

fn warnings(rig: &Rig, name: &str) -> String {
    let events = rig.journal(name).into_iter();
    events.filter(|event| event["subtype"] == "notice").map(|event| event.to_string()).collect()
}

#[test]
#[ignore = "needs sshd, direnv and mise"]
fn allowed_files_hold_for_the_agent_and_in_a_lane_for_its_set_up_and_checks() {
    for (tool, place) in [&DIRENV, &MISE].into_iter().flat_map(|tool| [(tool, "local"), (tool, "openssh")]) {
        let rig = rig_with(tool, place);
        let dir = lane(&rig, "blocked", &[SHOW]);
        assert_eq!(sh(&rig, dir, "cat seen"), "unset", "{place}");
        assert!(warnings(&rig, "blocked").contains(tool.allow), "{place}");

        at_home(&rig, tool.allow);
        set_project(&rig, "setup = ['test $WOOL = soft']\nchecks = ['shear']");
        rig.run(&["trust"]).ok();
        let dir = lane(&rig, "s", &[&format!("{SHOW}; touch fleece; echo $FARM_TOKEN")]);
        assert_eq!(sh(&rig, dir, "cat seen"), "soft unset ./bin/shear", "{} {place}", tool.file);
        assert_eq!(warnings(&rig, "s"), "");
        rig.run(&["land", "s", "-m", "Shear"]).ok();
        sh(&rig, rig.session_dir(rig.session("s")["id"].as_str().unwrap()), "! grep -r hush-hush .");

        if place == "openssh" {
            clone_and_allow_on_the_box(&rig, tool);
        }
        run_with(&rig, "plain", &["--dir", rig.workdir().to_str().unwrap(), "--env", "WOOL=mine"], &[SHOW]).ok();
        assert_eq!(sh(&rig, rig.workdir(), "cat seen"), "mine unset ./bin/shear", "{} {place}", tool.file);
    }
}

#[test]
#[ignore = "needs direnv"]
fn a_lane_gets_an_untracked_envrc_but_not_one_that_its_agent_has_changed() {
    let mut rig = rig_with(&DIRENV, "local");
    rig.env.insert("GONE".into(), "here".into());
    at_home(&rig, "direnv allow");
    let dir = lane(&rig, "changed", &["echo 'touch ran' >> .envrc", SHOW]);
    rig.run(&["stop", "changed"]).ok();
    rig.run(&["send", "changed", "again"]).ok();
    assert!(!dir.join("ran").exists() && warnings(&rig, "changed").contains("direnv allow"));

    at_home(
        &rig,
        "git rm -q .envrc; git commit -qm Private; echo 'export WOOL=own; unset GONE' > .envrc; direnv allow",
    );
    assert_eq!(sh(&rig, lane(&rig, "untracked", &[SHOW]), "cat seen"), "own unset");
}

#[test]
#[ignore = "needs sshd and direnv"]
fn a_box_cannot_allow_a_file_for_the_laptop() {
    let rig = rig_with(&DIRENV, "openssh");
    clone_and_allow_on_the_box(&rig, &DIRENV);
    run_with(&rig, "s", &["--lane", "--dir", rig.workdir().to_str().unwrap()], &[SHOW, SHOW]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "cut -c1-4 seen"), "soft");
    rig.run(&["move", "s", "--to", "local"]).ok();
    rig.run(&["send", "s", "again"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "cat seen"), "unset");
}

#[test]
#[ignore = "needs sshd and direnv"]
fn a_landing_takes_the_bases_new_envrc_once_that_is_allowed_and_else_says_so() {
    let rig = rig_with(&DIRENV, "openssh");
    at_home(&rig, "direnv allow");
    set_project(&rig, "checks = ['test $WOOL = coarse']");
    rig.run(&["trust"]).ok();
    lane(&rig, "s", &["touch fleece"]);
    at_home(&rig, "echo 'export WOOL=coarse' > .envrc; git commit -qam Coarse");
    assert!(rig.run(&["land", "s", "-m", "Shear", "--json"]).fails(1, "check_failed").contains("direnv allow"));
    at_home(&rig, "direnv allow");
    rig.run(&["land", "s", "-m", "Shear"]).ok();
}

#[test]
#[ignore = "needs direnv"]
fn stop_ends_an_envrc_that_hangs() {
    for options in [&[][..], &["--lane"]] {
        let rig = rig_with(&DIRENV, "local");
        at_home(
            &rig,
            &format!(
                "echo 'touch {}; sleep 999' > .envrc; git commit -qam Hang; direnv allow",
                rig.path("began").display()
            ),
        );
        let _starting = rig.spawn_agent("fake", "s", &[&["go"], options].concat());
        wait_for_file(&rig.path("began"));
        let session = rig.wait_until("s", |_| true);
        let hanging = rig.processes_of(session["id"].as_str().unwrap());
        rig.run(&["stop", "s"]).ok();
        assert!(!hanging.is_empty());
        hanging.iter().for_each(|process| process.wait_for_end());
        assert!(warnings(&rig, "s").contains("was cut short"), "{options:?}: {}", warnings(&rig, "s"));
    }
}
