//! Targets, shims and grants. No service is asked but a mock.

pub mod credentials;
mod grants;
mod own_credentials;

use std::os::unix::fs::PermissionsExt;

use drover_protocol::config::scenario::Scenario;
use drover_scenarios::forge::MockForge;
use drover_scenarios::mock::MockModel;
use serde_json::{Value, json};

use crate::lanes::{at_home, sh, with_repo};
use crate::rig::{Finished, Rig};

/// It is shaped like no known secret, so only a mask that was told of it hides it.
const TOKEN: &str = "seven-sheep-in-a-pen";

pub fn add_target(rig: &Rig, args: &[&str], secret: &str) -> Finished {
    let mut adding = rig.spawn_piped(&[&["target", "add", "--secret-stdin", "--json"], args].concat());
    adding.write(secret);
    adding.finish()
}

/// A rig with a program of this name that shows its arguments and its variables.
pub fn with_stand_in(tool: &str) -> Rig {
    let mut rig = Rig::new();
    at_home(&rig, "mkdir ../shared/bin");
    let script = "#!/bin/sh\necho \"$*\" >> ~/ran; env | grep -E '_TOKEN|^AWS' | sort | tee ~/saw; exit ${EXIT:-0}";
    std::fs::write(rig.shared("bin").join(tool), script).unwrap();
    std::fs::set_permissions(rig.shared("bin").join(tool), PermissionsExt::from_mode(0o755)).unwrap();
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", rig.shared("bin").display()));
    rig
}

/// Starts the session `s`, whose turns each run one of these.
fn start(rig: &Rig, scripts: &[&str]) {
    let turns: Vec<String> = scripts.iter().map(|script| format!("{{ run = {} }}", json!(script))).collect();
    rig.start_fake("s", "full", &turns.iter().map(String::as_str).collect::<Vec<_>>());
}

fn next_turn(rig: &Rig) {
    rig.run(&["send", "s", "next", "--detach"]).ok();
}

/// Waits for the turn, and returns its last tool's output.
fn output(rig: &Rig) -> String {
    rig.run(&["wait", "s"]).ok();
    let result =
        rig.journal("s").into_iter().rfind(|event| event["message"]["content"][0]["type"] == "tool_result").unwrap();
    result["message"]["content"][0]["content"].as_str().unwrap().trim().to_owned()
}

fn open_ask(rig: &Rig) -> Value {
    assert_eq!(rig.run(&["wait", "s"]).code, Some(3), "{}", rig.run(&["log", "s"]).stdout);
    rig.run(&["asks", "--json"]).ok().json().remove(0)
}

/// The kinds of its rows, once the host has heard of every command's end.
fn audit(rig: &Rig) -> String {
    let mut log = rig.spawn(&["log", "s", "--follow", "--json"]);
    let calls = rig.run(&["log", "s", "--json"]).ok().stdout.matches(r#""subtype":"call""#).count();
    for _ in 0..calls {
        log.until(|event| event["subtype"] == "call_ended");
    }
    rig.run(&["audit", "verify"]).ok();
    rig.run(&["audit", "--json"])
        .ok()
        .json()
        .iter()
        .map(|row| row["kind"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

fn lends_to_the_real_gh(agent: &str) {
    let scenario = r#"version = 1
        turn = [{ prompt = "File an issue.", steps = [{ run = "gh api repos/farm/flock/issues -f title=Fence; echo own=$GH_TOKEN" }] }]"#;
    let mock = MockModel::start(Scenario::parse("", scenario.as_bytes()).unwrap()).unwrap();
    let rig = with_repo(Rig::with_agents(&[agent], &mock));
    let forge = MockForge::start(&rig.shared("forge")).unwrap();
    sh(&rig, rig.path("box/home"), "echo 'PATH=/usr/bin:$PATH' | tee -a .profile .bashrc");
    add_target(&rig, &["hub", "--tool", "gh", "--no-check"], TOKEN).ok();
    let config = format!("GH_CONFIG_DIR={}", forge.env["GH_CONFIG_DIR"]);
    let options =
        ["--on", "box", "--lane", "--mode", "full", "--env", &config, "--env", "GH_TOKEN=the-boxs-own", "--detach"];
    rig.run(&[&["run", agent, "File an issue.", "--name", "s"][..], &options].concat()).ok();
    let ask = open_ask(&rig);
    assert_eq!(
        json!([ask["kind"], ask["input"]["scopes"], forge.requests().len()]),
        json!(["grant", ["read", "write"], 0])
    );
    rig.run(&["allow", ask["ask_id"].as_str().unwrap(), "--for", "1m"]).ok();
    rig.run(&["wait", "s"]).ok();
    let (request, grant) = (forge.requests().remove(0), rig.run(&["grant", "ls", "--json"]).ok().json().remove(0));
    assert_eq!(
        json!([request.method, request.authorization, grant["duration_ms"]]),
        json!(["POST", format!("token {TOKEN}"), 60_000])
    );
    // The forge has sent the token back, and gh has printed it.
    let heard = mock.requests().pop().unwrap().to_string();
    assert!(heard.contains("token [masked]") && !heard.contains(TOKEN) && !heard.contains("the-boxs-own"), "{heard}");

    rig.run(&["grant", "revoke", grant["id"].as_str().unwrap()]).ok();
    rig.run(&["send", "s", "File an issue.", "--detach"]).ok();
    rig.run(&["deny", open_ask(&rig)["ask_id"].as_str().unwrap()]).ok();
    rig.run(&["wait", "s"]).ok();
    assert!(
        mock.requests().pop().unwrap().to_string().contains("has ended: the user revoked it")
            && forge.requests().len() == 1
    );
    assert_eq!(audit(&rig), "target_added requested allowed used finished revoked requested denied");
    rig.run(&["shutdown", "--all"]).ok();
    let holders = sh(&rig, rig.path(""), &format!("grep -rlF -D skip {TOKEN} . | xargs stat -c '%n %a'"));
    assert!(
        holders.starts_with("./state/secrets/") && holders.ends_with(" 600") && holders.lines().count() == 1,
        "{holders}"
    );
}

#[test]
#[ignore = "needs sshd, gh and the pinned agents"]
fn claude_on_a_box_borrows_a_token_that_stays_nowhere() {
    lends_to_the_real_gh("claude");
}

#[test]
#[ignore = "needs sshd, gh and the pinned agents"]
fn full_so_do_the_other_agents() {
    ["codex", "opencode", "gemini"].into_iter().for_each(lends_to_the_real_gh);
}
