//! `host move`, in both directions.

use std::fs;

use serde_json::{Value, json};

use super::status;
use crate::access::add_target;
use crate::lanes::{at_home, sh};
use crate::rig::{Rig, Running, Terminal, kill};

const GATE: &str = "version = 1\nname = 'flow'\n[[step]]\nname = 'gate'\napprove = 'Go on?'\n";

/// A host with one of each thing that it keeps.
fn furnish(rig: &Rig) {
    rig.start_fake("s", "ask", &[r#"{ run = "true" }"#]);
    rig.run(&["wait", "s"]).exits(3);
    fs::write(rig.project().join("flow.toml"), GATE).unwrap();

    add_target(rig, &["forge", "--tool", "gh", "--no-check"], "seven-sheep-in-a-pen").ok();
    let commands = [
        "workflow run flow.toml --detach",
        "schedule add flow.toml --cron @yearly",
        "agent add collie --acp collie",
        "profile add careful collie --mode plan",
        "rule deny forge",
        "delegation allow local hub",
        "notify add --webhook http://127.0.0.1:9/hush-hush --when limit",
    ];
    for command in commands {
        rig.run(&command.split(' ').collect::<Vec<_>>()).ok();
    }
}

fn furniture(rig: &Rig) -> Value {
    let listed = [
        "workflow ls",
        "schedule ls",
        "profile ls",
        "rule ls",
        "delegation",
        "notify ls",
        "target ls",
        "asks",
        "log s",
    ];
    let list = |command: &str| rig.run(&command.split(' ').chain(["--json"]).collect::<Vec<_>>()).ok().json();
    let machines: Vec<Value> = list("machine ls").iter().map(|it| json!([it["name"], it["transport"]])).collect();
    rig.run(&["audit", "verify"]).ok();
    json!([listed.map(list), machines, list("audit")[..3]])
}

#[test]
#[ignore = "needs sshd"]
fn all_that_the_host_keeps_goes_to_the_box_and_comes_back() {
    let rig = Rig::on("openssh").with_hub();
    furnish(&rig);
    let before = furniture(&rig);

    let refusal = rig.run(&["host", "move", "hub", "--json"]).fails(4, "unreachable");
    assert!(refusal.contains("hub can't reach box") && refusal.contains("ssh-copy-id box"), "{refusal}");
    assert!(status(&rig)["machine"] == "local" && !rig.on_hub(".drover/host").exists());
    rig.let_hub_into_box();
    Terminal::run(&rig, &["host", "move", "hub"]).shows("any command here as you").answer("Trust hub", "n").exits(130);
    rig.run(&["host", "move", "nowhere", "--json"]).fails(1, "unknown_machine");

    assert!(rig.run(&["host", "move", "hub"]).ok().stdout.contains("the host runs on hub"));
    assert_eq!(furniture(&rig), before);
    let key = fs::read_to_string(rig.sshd().identity()).unwrap();
    let holders = |text: &str| sh(&rig, rig.on_hub(""), &format!("grep -rlF -D skip -e '{text}' . | xargs -r dirname"));
    assert_eq!([holders(key.lines().nth(4).unwrap()), holders("seven-sheep-in-a-pen")], ["", ""]);
    assert_eq!(holders("hush-hush"), "./.drover/host/secrets");
    rig.run(&["machine", "rm", "hub", "--json"]).fails(1, "in_use");
    rig.run(&["host", "move", "hub"]).ok();
    rig.run(&["run", "fake", "hi", "--on", "hub", "--name", "there"]).ok();

    assert!(rig.run(&["host", "move", "local"]).ok().stdout.contains("runs on this machine"));
    assert_eq!(furniture(&rig), before);
    assert!(!rig.on_hub(".drover/host").exists() && fs::read(rig.on_hub("crontab")).unwrap().is_empty());
    rig.run(&["allow", "s"]).ok();
    rig.run(&["allow", "flow-1"]).ok();
    rig.run(&["wait", "s", "flow-1"]).ok();
    rig.run(&["send", "there", "again"]).ok();
    rig.run(&["shutdown", "--all"]).ok();
    assert!(rig.processes().iter().all(|process| process.ends_in_time()));
}

/// Whatever has become of a move, one host answers, has everything, and keeps what it is told.
fn assert_one_whole_host(rig: &Rig, before: &Value, marks: &mut Vec<String>) -> Value {
    let place = status(rig)["machine"].clone();
    assert_eq!(&furniture(rig), before);
    marks.push(format!("mark{}", marks.len()));
    let session = rig.run(&["run", "fake", "hi", "--on", "hub", "--name", marks.last().unwrap(), "--json"]).ok();
    let names: Vec<Value> = rig.sessions().into_iter().map(|mut session| session["name"].take()).collect();
    assert!(marks.iter().all(|mark| names.contains(&json!(mark))), "{names:?} {}", session.stderr);
    let placement = fs::read_to_string(rig.on_hub(".drover/host/placement.json")).unwrap_or_default();
    assert_eq!(placement.contains("on_box"), place == "hub", "{placement}");
    place
}

#[test]
#[ignore = "needs sshd and strace"]
fn a_move_that_is_killed_at_any_step_leaves_one_whole_host() {
    let rig = Rig::new().with_hub();
    furnish(&rig);
    let (before, mut marks) = (furniture(&rig), Vec::new());
    let mut places_after = Vec::new();
    let outward =
        ["installing the host", "stopping the host", "copying its files", "handing over", "starting the host"];
    let homeward =
        ["connecting to", "stopping the host", "copying its files", "handing over", "clearing", "putting its files"];
    for (from, to, steps) in [("local", "hub", &outward[..]), ("hub", "local", &homeward[..])] {
        let mut check = || {
            let place = assert_one_whole_host(&rig, &before, &mut marks);
            if place != from {
                rig.run(&["host", "move", from]).ok();
            }
            places_after.push((to, place));
        };
        // Both ends die as the step begins.
        for step in steps {
            let mut moving = rig.spawn(&["host", "move", to]);
            moving.until_stderr(step);
            let gates = rig.processes_run_as(&["host-gate"]);
            kill(rig.processes_run_as(&["host", "move"]).iter().chain(&gates));
            check();
        }
        // The laptop's end dies just before each of its renames, which is how it changes any file.
        for nth in 1.. {
            let inject = format!("inject=rename:signal=KILL:when={nth}");
            let strace = ["strace", "-o", "/dev/null", "-e", "trace=rename", "-e", &inject];
            if Running::start(rig.command_after(&strace, "true", &["host", "move", to])).finish().code == Some(0) {
                assert!(nth > 1, "no rename was seen");
                break;
            }
            check();
        }
    }
    for (to, place) in [("hub", "local"), ("hub", "hub"), ("local", "hub"), ("local", "local")] {
        assert!(places_after.contains(&(to, place.into())), "no move to {to} has ended on {place}: {places_after:?}");
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_laptop_whose_box_is_lost_goes_back_to_its_copy_only_when_told_to() {
    let rig = Rig::new().with_hub();
    furnish(&rig);
    rig.run(&["host", "move", "hub"]).ok();
    rig.hub().sshd.refuse();
    rig.switch_off("hub");
    rig.hub().sshd.cut();
    assert!(rig.run(&["host", "move", "local", "--json"]).fails(4, "unreachable").contains("--force"));
    assert!(rig.run(&["host", "move", "local", "--force"]).ok().stderr.contains("settings from before"));
    assert_eq!(["workflow", "profile"].map(|kind| rig.run(&[kind, "ls", "--json"]).ok().json().len()), [0, 1]);
    rig.run(&["allow", "s"]).ok();
    rig.hub().sshd.admit();
    rig.run(&["host", "move", "hub", "--json"]).fails(1, "already_exists");
}

#[test]
#[ignore = "needs sshd"]
fn an_agent_can_neither_move_the_host_nor_pass_for_the_user_through_the_laptop() {
    let rig = Rig::new().with_host_on_hub();
    let tries = ["host move local", "host use local", "host upgrade", "rule allow", "device add spy", "ls"];
    let script: String =
        tries.map(|words| format!("{} {words} >/dev/null 2>&1; echo $? >> codes; ", rig.binary.display())).concat();
    crate::lanes::run_with(&rig, "s", &[], &[&script]).ok();
    assert_eq!(at_home(&rig, "xargs < codes"), "1 1 1 1 1 0");
    assert_eq!(status(&rig)["machine"], "hub");
}
