use std::fs;

use drover_protocol::domain::agent::Flag;
use drover_scenarios::mock::PIXEL;

use super::bench::{Bench, assert_holds};
use crate::rig::{Running, open, wait_for_file};

pub fn wait_at_the_gate(bench: &Bench) -> Running {
    let mut running = bench.rig.spawn(&["send", "s", "Wait at the gate.", "--json"]);
    if bench.asks_about_commands() {
        running.until(|event| event["subtype"] == "ask");
        bench.run(&["allow", "s"]).ok();
    }
    wait_for_file(&bench.rig.workdir().join("gate"));
    running
}

pub fn steer(bench: &Bench) {
    let running = wait_at_the_gate(bench);
    bench.run(&["send", "s", "Turn left.", "--now", "--detach"]).ok();
    open(&bench.rig, "gate");
    let turn = bench.attend(running);
    assert_eq!(turn.result()["result"], "Turned left.", "{turn}");
    fs::remove_file(bench.rig.workdir().join("gate")).unwrap();
}

pub fn do_not_steer(bench: &Bench) {
    let running = wait_at_the_gate(bench);
    bench.refuses(Flag::CanSteer, bench.run(&["send", "s", "Turn left.", "--now", "--detach"]));
    open(&bench.rig, "gate");
    bench.attend(running);
    fs::remove_file(bench.rig.workdir().join("gate")).unwrap();
}

/// The model sees an image, and is told where on its machine a file is.
pub fn carry_attachments(bench: &Bench) {
    bench.write_on_laptop("tally.txt", "two rams\n");
    let turn = bench.send("s", &["Look at these.", "--attach", "dot.png", "--attach", "tally.txt"]);
    let prompt = &turn.0.iter().find(|event| event["prompt_id"].is_string()).unwrap()["message"]["content"];
    let path = prompt[2]["text"].as_str().unwrap().strip_prefix("Attached file: ").unwrap();
    assert_eq!(bench.heard_of([PIXEL, path]), [true, true], "{turn}");
    assert_eq!(fs::read_to_string(path).unwrap(), "two rams\n");
    assert_eq!(path.contains("/box/"), bench.rig.machine == "box");
}

/// One of the user's own, where the agent's wire has those, and one that is built in.
pub fn run_slash_commands(bench: &Bench) {
    let (own, built_in) = match bench.agent {
        "claude-agent-acp" => (Some(".claude/skills/greet/SKILL.md"), None),
        "codex-acp" => (None, Some(("status", "Model"))),
        "kimi" => (None, Some(("status", "mock"))),
        "hermes" => (None, Some(("version", "Hermes"))),
        "claude" => (Some(".claude/skills/greet/SKILL.md"), Some(("compact", "compacted the conversation"))),
        "codex" => (Some(".agents/skills/greet/SKILL.md"), Some(("compact", "was compacted"))),
        "opencode" => (Some(".opencode/command/greet.md"), None),
        "copilot" => (None, Some(("cwd", "project"))),
        "qwen" => (None, Some(("status", "Qwen Code"))),
        _ => (None, Some(("about", "Version"))),
    };
    own.inspect(|path| bench.write(path, "---\nname: greet\ndescription: Greets\n---\nGreet the flock.\n"));
    let listed = bench.run_there(&["agent", "commands", bench.agent]).ok().json();
    let is_listed = |name: &str| listed.iter().any(|command| command["name"] == name);
    if own.is_some() {
        let turn = bench.start("commanded", &["/greet"]);
        assert!(is_listed("greet") && turn.result()["result"] == "Baa.", "{listed:?}\n{turn}");
    }
    if let Some((name, outcome)) = built_in {
        assert!(is_listed(name), "{listed:?}");
        let turn = bench.send(if own.is_some() { "commanded" } else { "s" }, &[&format!("/{name}")]);
        assert_holds(&turn.0.into(), outcome);
    }
}

pub fn have_no_slash_commands(bench: &Bench) {
    bench.refuses(Flag::HasSlashCommands, bench.run_there(&["agent", "commands", bench.agent]));
}

/// That it leaves no conversation to adopt is seen in the case of that flag.
pub fn once(bench: &Bench) {
    let before = bench.rig.sessions().len();
    if bench.manifest().mode("plan").is_err() {
        bench.run_there(&["once", bench.agent, "Try to write."]).fails(1, "unknown_mode");
        return;
    }
    let answer = bench.run_there(&["once", bench.agent, "Try to write."]).ok().json().remove(0);
    // A denial ends this one's turn.
    let said = if bench.agent == "codex-acp" { "" } else { "I tried." };
    assert_eq!((&answer["text"], bench.read("tried.txt")), (&said.into(), None), "{answer}");
    assert_eq!(bench.rig.sessions().len(), before);
}

pub fn know_of_a_skill(bench: &Bench) {
    assert!(bench.mock.requests()[0].to_string().contains("shearing"));
}

pub fn know_of_no_skill(bench: &Bench) {
    bench.refuses(Flag::ReadsSkills, bench.add_skill());
}
