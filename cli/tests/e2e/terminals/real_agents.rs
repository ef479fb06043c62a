//! The real terminal UIs, against the mock model.

use std::fs;

use drover_protocol::config::scenario::Scenario;
use drover_scenarios::mock::MockModel;
use serde_json::{Value, json};

use super::{notices, screen, send};
use crate::rig::{Rig, Terminal, prompts_in};

/// Shows the screens when a test fails.
pub struct Desk(pub Rig, pub MockModel);

impl Drop for Desk {
    fn drop(&mut self) {
        for name in ["s", "t"].into_iter().filter(|_| std::thread::panicking()) {
            for command in [&["log", name][..], &["why", name], &["log", name, "--json", "--tail", "12"]] {
                eprintln!("{}", self.0.run(command).stdout);
            }
        }
    }
}

/// The agent is past its first-run questions.
pub fn desk(agent: &str, place: &str) -> Desk {
    let scenario = Scenario::parse("scenario.toml", include_bytes!("scenario.toml")).unwrap();
    let (rig, mock) = Rig::with_agent(agent, place, scenario);
    answer_first_run_questions(&rig, place);
    Desk(rig, mock)
}

/// Otherwise Claude Code's terminal UI would begin by calling its maker's service.
pub fn answer_first_run_questions(rig: &Rig, place: &str) {
    let (home, project) = (rig.path(if place == "local" { "home" } else { "box/home" }), rig.workdir());
    let answered = json!({
        "hasCompletedOnboarding": true,
        "bypassPermissionsModeAccepted": true,
        "customApiKeyResponses": {"approved": ["mock"]},
        "projects": {project.to_str().unwrap(): {"hasTrustDialogAccepted": true}},
    });
    fs::write(home.join(".claude.json"), answered.to_string()).unwrap();
}

pub fn start(rig: &Rig, agent: &str, name: &str, more: &[&str]) {
    rig.spawn_agent(agent, name, &[&["--terminal", "--detach"], more].concat()).finish().ok();
}

/// Sends the prompt, and waits until the agent asks.
pub fn until_asked(rig: &Rig, prompt: &str) -> Value {
    rig.run(&["send", "s", prompt, "--detach"]).ok();
    rig.run(&["wait", "s"]).exits(3);
    rig.run(&["asks", "--json"]).ok().json().remove(0)
}

pub fn answer(rig: &Rig, decision: &str) {
    rig.run(&[decision, "s"]).ok();
    rig.run(&["wait", "s"]).ok();
}

/// The error stays on the screen, and the next turn succeeds all the same.
pub fn fails_with_its_model(rig: &Rig) {
    let result = rig.run(&["send", "s", "Break down.", "--json"]).exits(1).json().pop().unwrap();
    assert!(
        result["result"].as_str().unwrap().contains("HTTP 400") || result.to_string().contains("out to pasture"),
        "{result}"
    );
    send(rig, "s", "Say hello.");
}

fn states(rig: &Rig) -> String {
    rig.journal("s").iter().filter_map(|event| event["state"].as_str()).collect::<Vec<_>>().join(" ")
}

fn has_heard(mock: &MockModel, text: &str) -> bool {
    let requests = mock.requests();
    let is_main = |request: &&Value| request.to_string().contains("report_status");
    requests.iter().rfind(is_main).unwrap().to_string().contains(text)
}

fn goes_through_its_states(agent: &str, place: &str) -> Desk {
    let desk = desk(agent, place);
    let rig = &desk.0;
    start(rig, agent, "s", &[]);
    assert_eq!(rig.session("s")["state"], "idle");
    let ask = until_asked(rig, "Count the sheep.");
    assert!(
        ask["input"].to_string().contains("echo twelve sheep") && !rig.workdir().join("count.txt").exists(),
        "{ask}"
    );
    assert_eq!(rig.run(&["why", "s", "--json"]).ok().json()[0]["rule"], "permission");
    answer(rig, "allow");
    assert_eq!(fs::read_to_string(rig.workdir().join("count.txt")).unwrap(), "twelve sheep\n");
    assert!(screen(rig, "s").contains("They are counted."));
    assert_eq!(states(rig), "idle working needs_you working idle");
    desk
}

/// All that a manifest claims for a terminal. The agent has had a turn.
fn keeps_its_claims(agent: &str, Desk(rig, mock): &Desk) {
    let earlier = states(rig);
    send(rig, "s", "Quote a prompt.");
    assert!(screen(rig, "s").contains("Permission required"));
    assert_eq!(states(rig), earlier + " working idle");
    // For the tests of the rules, when an agent's UI has changed.
    if let Some(folder) = std::env::var_os("DROVER_CAPTURE_SCREENS") {
        fs::write(std::path::Path::new(&folder).join(format!("{agent}.txt")), screen(rig, "s")).unwrap();
    }
    until_asked(rig, "Write it.");
    answer(rig, "deny");
    assert!(!rig.workdir().join("pen.txt").exists());
    send(rig, "s", "Report.");
    assert_eq!(rig.session("s")["status"], "shearing");

    // Another session in the same folder, where nothing asks.
    start(rig, agent, "t", &["--mode", "full", "--env", "IS_SANDBOX=1"]);
    send(rig, "t", "Write it.");
    assert!(rig.workdir().join("pen.txt").exists());
    let [own, other] = ["s", "t"].map(|name| rig.session(name)["native_id"].as_str().unwrap().to_owned());
    assert_ne!(own, other);
    rig.run(&["rm", "t"]).ok();

    let branch = rig.run(&["branch", "s", "--name", "t", "--json"]);
    if agent == "gemini" {
        branch.fails(1, "unsupported");
    } else {
        branch.ok();
        send(rig, "t", "Say hello.");
        assert!(has_heard(mock, "Quote a prompt.") && rig.session("t")["native_id"].as_str().unwrap() != own);
        rig.run(&["stop", "t"]).ok();
    }

    send(rig, "s", "/clear");
    send(rig, "s", "Report.");
    assert_ne!(rig.session("s")["native_id"].as_str().unwrap(), own);
    rig.run(&["stop", "s"]).ok();
    let hanging = rig.spawn(&["send", "s", "Think for ever."]);
    rig.wait_for_state("s", "working");
    let mut viewer = Terminal::run(rig, &["attach", "s"]);
    viewer.until_screen(|screen| screen.contents().contains("Think for ever.") && screen.contents().contains("esc "));
    viewer.press("\x1d").exits(0);
    rig.run(&["interrupt", "s"]).ok();
    hanging.finish().exits(130);
    send(rig, "s", "Say hello.");
    assert!(has_heard(mock, "Reported.") && !has_heard(mock, "Quote a prompt."));
    if agent != "opencode" {
        fails_with_its_model(rig);
    }
    assert_eq!(notices(rig, "s"), "");
}

#[test]
#[ignore = "needs the agents and script"]
fn claude() {
    let desk = goes_through_its_states("claude", "local");
    keeps_its_claims("claude", &desk);
    assert_eq!(until_asked(&desk.0, "Ask me.")["options"], json!([]));
    desk.0.run(&["allow", "s", "--json"]).fails(1, "unsupported");
}

#[test]
#[ignore = "needs the agents and script"]
fn full_gemini() {
    let desk = goes_through_its_states("gemini", "local");
    keeps_its_claims("gemini", &desk);
    let rig = &desk.0;
    rig.run(&["stop", "s"]).ok();
    assert!(!rig.project().join(".gemini").exists());
    rig.run(&["agent", "hooks", "gemini"]).ok();
    until_asked(rig, "Ask me.");
    let why = rig.run(&["why", "s"]).ok().stdout;
    assert!(why.contains("Notification"), "{why}");
}

#[test]
#[ignore = "needs the agents and script"]
fn full_opencode() {
    keeps_its_claims("opencode", &goes_through_its_states("opencode", "local"));
}

#[test]
#[ignore = "needs the agents and script"]
fn codex_takes_every_typed_prompt_once_its_folder_is_trusted() {
    let desk = desk("codex", "local");
    let Desk(rig, mock) = &desk;
    crate::lanes::at_home(rig, "git init -q");
    start(rig, "codex", "s", &["Say hello."]);
    for _ in 0..4 {
        rig.run(&["send", "s", "Say hello.", "--detach"]).ok();
    }
    rig.run(&["wait", "s"]).exits(3);
    rig.run(&["allow", "s", "--json"]).fails(1, "unsupported");
    Terminal::run(rig, &["attach", "s"]).shows("Trust").press("\r\x1d").exits(0);
    rig.wait_for_state("s", "idle");
    assert_eq!(prompts_in(&rig.journal("s")).len(), 5);
    let most =
        mock.requests().iter().map(|request| request["input"].to_string().matches("\"Say hello.\"").count()).max();
    assert_eq!(most, Some(5));
    keeps_its_claims("codex", &desk);
}

#[test]
#[ignore = "needs sshd and the agents"]
fn claude_over_ssh() {
    goes_through_its_states("claude", "openssh");
}

#[test]
#[ignore = "needs sshd and the agents"]
fn full_gemini_over_ssh() {
    goes_through_its_states("gemini", "openssh");
}

#[test]
#[ignore = "needs sshd and the agents"]
fn full_opencode_over_ssh() {
    goes_through_its_states("opencode", "openssh");
}

#[test]
#[ignore = "needs the pinned agents"]
fn a_prompt_that_a_hook_blocks_in_claudes_ui_is_an_error() {
    let Desk(rig, mock) = &desk("claude", "local");
    let hook = json!({"type": "command", "command": "echo not today >&2; exit 2"});
    fs::create_dir_all(rig.path("home/.claude")).unwrap();
    let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}});
    fs::write(rig.path("home/.claude/settings.json"), settings.to_string()).unwrap();
    start(rig, "claude", "s", &[]);
    assert!(rig.run(&["send", "s", "Count the sheep."]).exits(1).stderr.contains("not today"));
    assert_eq!(mock.requests().len(), 0);
}
