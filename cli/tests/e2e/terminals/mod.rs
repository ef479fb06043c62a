//! Agents that run in a terminal.

mod attaching;
mod hooks;
mod more_agents;
mod programs;
pub mod real_agents;

use serde_json::Value;

use crate::rig::Rig;

/// What the turn gave.
#[track_caller]
pub fn send(rig: &Rig, name: &str, prompt: &str) -> String {
    let mut sent = rig.run(&["send", name, prompt, "--json"]);
    if sent.code != Some(0) {
        sent.stderr += &screen(rig, name);
    }
    sent.ok().json().pop().unwrap()["result"].as_str().unwrap().to_owned()
}

pub fn screen(rig: &Rig, name: &str) -> String {
    rig.run(&["log", name]).ok().stdout
}

fn notices(rig: &Rig, name: &str) -> String {
    let is_notice = |event: &&Value| event["subtype"] == "notice";
    rig.run(&["log", name, "--json"])
        .json()
        .iter()
        .filter(is_notice)
        .map(|event| format!("{}\n", event["text"]))
        .collect()
}
