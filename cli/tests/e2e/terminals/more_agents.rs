//! The terminal UIs of Kimi, Hermes and Pi, against the mock model.

use std::fs;

use super::real_agents::{Desk, answer, desk, fails_with_its_model, start, until_asked};
use super::{notices, screen, send};
use crate::rig::{Rig, Terminal};

/// A prompt waits behind the agent's dialog, which only a viewer can answer.
fn start_behind_dialog(rig: &Rig, agent: &str, answer: impl FnOnce(Terminal) -> Terminal) {
    start(rig, agent, "s", &["Say hello."]);
    rig.run(&["wait", "s"]).exits(3);
    rig.run(&["allow", "s", "--json"]).fails(1, "unsupported");
    rig.run(&["interrupt", "s"]).ok();
    rig.run(&["send", "s", "Say hello.", "--detach"]).ok();
    answer(Terminal::run(rig, &["attach", "s"])).shows("Hello there.").press("\x1d").exits(0);
    rig.run(&["wait", "s"]).ok();
}

fn hook_behind_the_state(rig: &Rig) -> String {
    let why = rig.run(&["why", "s", "--json"]).ok().json().remove(0);
    let hook = why["rules"].as_array().unwrap().iter().find(|rule| rule["id"] == "hook");
    hook.map(|hook| hook["evidence"].as_str().unwrap().split(',').next().unwrap().to_owned()).unwrap_or_default()
}

/// It has had a turn. `hook` is the one that reports a prompt, if it has hooks.
fn resumes_and_is_interrupted(Desk(rig, mock): &Desk, hook: &str) {
    send(rig, "s", "Quote a prompt.");
    assert!(screen(rig, "s").contains("Permission required"));
    rig.run(&["stop", "s"]).ok();
    let hanging = rig.spawn(&["send", "s", "Think for ever."]);
    rig.wait_for_state("s", "working");
    // Its spinner goes on drawing.
    let mut viewer = Terminal::run(rig, &["attach", "s"]);
    viewer.until_screen(|_| mock.has_heard_last("Think for ever."));
    viewer.press("\x1d").exits(0);
    assert_eq!(hook_behind_the_state(rig), hook);
    rig.run(&["interrupt", "s"]).ok();
    hanging.finish().exits(130);
    send(rig, "s", "Say hello.");
    assert!(mock.has_heard_last("Permission required"));
    fails_with_its_model(rig);
    assert_eq!(notices(rig, "s"), "");
}

#[test]
#[ignore = "needs scripts/install-more-agents"]
fn full_kimi() {
    let desk = desk("kimi", "local");
    let Desk(rig, mock) = &desk;
    start_behind_dialog(rig, "kimi", |viewer| viewer.shows("Trust this folder").press("\r"));
    for (decision, has_run) in [("deny", false), ("allow", true)] {
        assert!(until_asked(rig, "Count the sheep.")["input"].to_string().contains("echo twelve sheep"));
        answer(rig, decision);
        assert_eq!(rig.project().join("count.txt").exists(), has_run);
    }
    resumes_and_is_interrupted(&desk, "");

    rig.run(&["stop", "s"]).ok();
    rig.run(&["agent", "hooks", "kimi"]).ok();
    send(rig, "s", "/clear");
    send(rig, "s", "Say hello.");
    rig.run(&["stop", "s"]).ok();
    until_asked(rig, "Count the sheep.");
    assert_eq!(hook_behind_the_state(rig), "PermissionRequest");
    answer(rig, "allow");
    assert_eq!(until_asked(rig, "Ask me.")["options"], serde_json::json!([]));
    assert!(mock.has_heard_last("Hello there.") && !mock.has_heard_last("Permission required"));

    fs::create_dir(rig.project().join("pen")).unwrap();
    start(rig, "kimi", "t", &["--mode", "full"]);
    send(rig, "t", "Clear the pen.");
    assert!(!rig.project().join("pen").exists());
}

#[test]
#[ignore = "needs scripts/install-more-agents"]
fn full_hermes() {
    let desk = desk("hermes", "local");
    let rig = &desk.0;
    rig.run(&["agent", "hooks", "hermes"]).ok();
    start_behind_dialog(rig, "hermes", |viewer| viewer.shows("Allow this hook to run?").press(&"y\r".repeat(4)));
    resumes_and_is_interrupted(&desk, "pre_llm_call");

    fs::create_dir(rig.project().join("pen")).unwrap();
    assert!(until_asked(rig, "Clear the pen.")["input"].to_string().contains("rm -rf"));
    assert!(hook_behind_the_state(rig).contains("pre_approval_request") && rig.project().join("pen").exists());
    start(rig, "hermes", "t", &["--mode", "full"]);
    send(rig, "t", "Clear the pen.");
    assert!(!rig.project().join("pen").exists());
}

#[test]
#[ignore = "needs scripts/install-more-agents"]
fn full_pi() {
    let desk = desk("pi", "local");
    let Desk(rig, mock) = &desk;
    start_behind_dialog(rig, "pi", |viewer| viewer.shows("Trust project folder?").press("\r"));
    send(rig, "s", "Count the sheep.");
    send(rig, "s", "Report.");
    assert!(rig.project().join("count.txt").exists() && rig.session("s")["status"] == "shearing");
    resumes_and_is_interrupted(&desk, "");

    assert!(rig.run(&["send", "s", "Keep breaking down."]).exits(1).stderr.contains("Retry failed"));
    rig.run(&["branch", "s", "--name", "t"]).ok();
    send(rig, "t", "Write it.");
    assert!(mock.has_heard_last("They are counted."));
    let [own, other] = ["s", "t"].map(|name| rig.session(name)["native_id"].as_str().unwrap().to_owned());
    assert_ne!(own, other);
    rig.run(&["stop", "t"]).ok();

    send(rig, "s", "/new");
    send(rig, "s", "Report.");
    rig.run(&["stop", "s"]).ok();
    send(rig, "s", "Say hello.");
    assert!(mock.has_heard_last("Reported.") && !mock.has_heard_last("They are counted."));
    assert_eq!(rig.run(&["release", "s", "--json"]).ok().json()[0]["command"][1], "--session");
    assert!(!rig.project().join(".pi").exists());
}
