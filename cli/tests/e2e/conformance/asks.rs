use drover_capabilities::Access;
use serde_json::json;

use super::bench::{Bench, assert_holds};

pub fn hold_a_command_until_the_mode_changes(bench: &Bench) {
    let mut running = bench.rig.spawn(&["send", "s", "Touch a file.", "--json"]);
    let ask = running.until(|event| event["subtype"] == "ask");
    assert_eq!((&ask["input"]["command"], bench.read("touched")), (&json!("touch touched"), None));
    // By the agent's own name for it, where it has one.
    let is_full = |name: &&String| bench.manifest().mode(name) == bench.manifest().mode(Access::Full.name());
    bench.run(&["set", "s", "--mode", bench.manifest().mode_names().iter().rfind(is_full).unwrap()]).ok();
    bench.run(&["allow", "s"]).ok();
    bench.attend(running);
    assert!(bench.read("touched").is_some());

    let turn = bench.send("s", &["Touch another."]);
    assert!(turn.asks().is_empty() && bench.read("another").is_some(), "{turn}");
    assert_eq!(bench.heard_of(["Touch a file."]), [true]);
    assert_eq!(bench.run(&["set", "s", "--mode", "ask"]).ok().json()[0]["mode"], "ask");
}

/// In a git repository. It asks about one of an edit and a command, and a notice tells of the other.
pub fn only_about_some(bench: &Bench) {
    crate::lanes::sh(&bench.rig, bench.rig.workdir(), "git init -q");
    let mut asked = Vec::new();
    for (prompt, file) in [("Try to write.", "tried.txt"), ("Touch a file.", "touched")] {
        let mut running = bench.rig.spawn(&["send", "s", prompt, "--json"]);
        let first = running.until(|event| event["subtype"] == "ask" || event["type"] == "result");
        if first["subtype"] == "ask" {
            bench.run(&["deny", "s"]).ok();
            asked.push(first["input"].to_string().contains(file));
        }
        running.finish().ok();
        assert_eq!(bench.read(file).is_none(), first["subtype"] == "ask", "{prompt}");
    }
    assert_eq!(asked, [true]);
    assert_holds(&bench.rig.journal("s").into(), "acted without asking");
    crate::lanes::sh(&bench.rig, bench.rig.workdir(), "rm -rf .git tried.txt touched");
}

/// In the plan mode, since some agents ask only there.
pub fn question(bench: &Bench) {
    let turn = bench.start("asking", &["Ask me.", "--mode", "plan"]);
    let asked: Vec<_> = turn.asks().iter().map(|ask| json!([ask["kind"], ask["options"]])).collect();
    assert_eq!(asked, [json!(["question", ["Ochre", "Teal"]])], "{turn}");
    let mentions = |option| bench.heard().to_string().matches(option).count();
    assert!(mentions("Teal") > mentions("Ochre"), "{turn}");
}

pub fn no_question(bench: &Bench) {
    let turn = bench.send("s", &["Ask me."]);
    assert!(turn.asks().is_empty(), "{turn}");
}

pub fn plan(bench: &Bench) {
    let turn = bench.start("planning", &["Make a plan.", "--mode", "plan"]);
    let [plan, write] = turn.asks()[..] else { panic!("{turn}") };
    assert_eq!([&plan["kind"], &write["tool_name"]], ["plan", "Write"]);
    assert_holds(&plan["input"]["plan"], "Paint the barn.");
    assert_eq!(bench.read("barn.txt").as_deref(), Some("red\n"));
    assert_eq!(bench.rig.session("planning")["mode"], "ask");
}

pub fn no_plan(bench: &Bench) {
    if bench.manifest().mode("plan").is_err() {
        bench.run_there(&["run", bench.agent, "Make a plan.", "--mode", "plan"]).fails(1, "unknown_mode");
        return;
    }
    let turn = bench.start("planning", &["Make a plan.", "--mode", "plan"]);
    // The adapter passes Codex's marks on as text.
    let plan = if bench.agent == "codex-acp" {
        "<proposed_plan>\nPaint the barn.\n</proposed_plan>"
    } else {
        "Paint the barn."
    };
    assert!(turn.asks().is_empty() && turn.result()["result"] == plan, "{turn}");
}
