//! Drover's own MCP tools.

mod calls;
mod children;
mod real_agents;

use serde_json::Value;

use crate::rig::{Rig, Running};

/// A step that calls one of the tools. `input` is the inside of a TOML table.
pub fn tool(name: &str, input: &str) -> String {
    format!(r#"{{ mcp = {{ tool = "{name}", input = {{ {input} }} }} }}"#)
}

fn delegate(name: &str, prompt: &str, more: &str) -> String {
    tool("delegate", &format!(r#"agent = "fake", name = "{name}", prompt = "{prompt}" {more}"#))
}

/// Each turn is a prompt and its steps. Parent and children play the same scenario.
fn scenario(turns: &[(&str, &[&str])]) -> String {
    let turn =
        |(prompt, steps): &(&str, &[&str])| format!("[[turn]]\nprompt = {prompt:?}\nsteps = [{}]\n", steps.join(", "));
    format!("version = 1\n{}", turns.iter().map(turn).collect::<String>())
}

fn start(rig: &Rig, options: &[&str], turns: &[(&str, &[&str])]) -> Running {
    let file = rig.path("family.toml");
    std::fs::write(&file, scenario(turns)).unwrap();
    rig.spawn_agent("fake", "boss", &[&[turns[0].0, "--json", "--scenario", file.to_str().unwrap()], options].concat())
}

/// What each of drover's tools gave: JSON, or text, with `!` in front of an error.
pub fn outputs(rig: &Rig, name: &str) -> Vec<Value> {
    let journal = rig.journal(name);
    let blocks: Vec<&Value> =
        journal.iter().filter_map(|event| event["message"]["content"].as_array()).flatten().collect();
    let calls =
        blocks.iter().filter(|block| block["name"].as_str().is_some_and(|name| name.starts_with("mcp__drover__")));
    let output = |call: &&Value| {
        let result = blocks.iter().find(|block| block["tool_use_id"] == call["id"]).unwrap();
        let text = result["content"].as_str().or(result["content"][0]["text"].as_str()).unwrap();
        if result["is_error"] == true {
            format!("!{text}").into()
        } else {
            serde_json::from_str(text).unwrap_or(text.into())
        }
    };
    calls.map(output).collect()
}

#[track_caller]
fn assert_start(outputs: &[Value], starts: &[&str]) {
    let texts: Vec<String> =
        outputs.iter().map(|output| output.as_str().map_or(output.to_string(), str::to_owned)).collect();
    assert!(
        texts.len() == starts.len() && texts.iter().zip(starts).all(|(text, start)| text.starts_with(start)),
        "{texts:#?}"
    );
}

fn next_ask(running: &mut Running) -> Value {
    running.until(|event| event["subtype"] == "ask")
}

const WAIT: &str = r#"{ mcp = { tool = "wait" } }"#;
const HANG: &str = "{ hang = {} }";
