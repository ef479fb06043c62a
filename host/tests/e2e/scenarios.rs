//! The same scenario files on every agent, locally and over a real sshd.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use drover_protocol::scenario::{Scenario, Turn, UserAction};
use drover_scenarios::check;

use crate::rig::{Rig, Running, events_in, repository};

fn files() -> Vec<(PathBuf, Scenario)> {
    let paths: BTreeSet<PathBuf> =
        fs::read_dir(repository().join("scenarios/files")).unwrap().map(|file| file.unwrap().path()).collect();
    paths.into_iter().map(|path| (path.clone(), Scenario::parse("", &fs::read(&path).unwrap()).unwrap())).collect()
}

fn contents(dir: &Path) -> BTreeSet<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(dir).unwrap().map(|file| file.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap_or_default())).collect()
}

/// Does what the turn's user does, and returns what went wrong.
fn attend(rig: &Rig, turn: &Turn, mut running: Running, is_default_mode: bool) -> Vec<String> {
    let (mut problems, mut action) = (Vec::new(), turn.user);
    let mut untouched = is_default_mode.then(|| contents(&rig.project()));
    while let Some(line) = running.next_line() {
        let event: serde_json::Value = serde_json::from_str(&line).unwrap();
        let ask = event["ask_id"].as_str().filter(|_| event["subtype"] == "ask");
        if (ask.is_some() || event["type"] == "result")
            && untouched.as_ref().is_some_and(|before| *before != contents(&rig.project()))
        {
            problems.push("the folder changed before anything was allowed".to_owned());
        }
        match (action, ask) {
            (Some(UserAction::Interrupt), _) if ask.is_some() || event["event"]["delta"]["text"].is_string() => {
                action = None;
                rig.run(&["interrupt", "s"]).ok();
            }
            (Some(UserAction::Allow), Some(ask)) => {
                untouched = None;
                rig.run(&["allow", ask]).ok();
            }
            (_, Some(ask)) => drop(rig.run(&["deny", ask]).ok()),
            _ => {}
        }
    }
    let finished = running.finish();
    problems.extend(check::turn(&turn.expect, &events_in(&finished.stdout), &rig.project()));
    let exit = match finished.json().last().map(|last| last["subtype"].clone()) {
        Some(subtype) if subtype == "success" => 0,
        Some(subtype) if subtype == "interrupted" => 130,
        _ => 1,
    };
    problems.extend((finished.code != Some(exit)).then(|| format!("it exited with {:?}", finished.code)));
    problems
}

fn play(agent: &str, place: &str, path: &Path, scenario: Scenario) {
    let (rig, mock) = Rig::with_agent(agent, place, scenario.clone());
    let mut options = vec!["--json"];
    options.extend(scenario.mode.iter().flat_map(|mode| ["--mode", mode]));
    options.extend(["--scenario", path.to_str().unwrap()].into_iter().filter(|_| agent == "fake"));
    for (index, turn) in scenario.turns.iter().enumerate() {
        if turn.after_stop {
            let stopped = rig.run(&["stop", "s", "--json"]).ok().json().remove(0);
            assert_eq!(rig.processes_of(stopped["id"].as_str().unwrap()).len(), 0);
        }
        let running = match index {
            0 => rig.spawn_agent(agent, "s", &[&[turn.prompt.as_str()], &options[..]].concat()),
            _ => rig.spawn(&["send", "s", &turn.prompt, "--json"]),
        };
        let problems = attend(&rig, turn, running, scenario.mode.is_none());
        assert_eq!(problems, [""; 0], "{}, turn {}:\n{}", scenario.name, index + 1, rig.run(&["log", "s"]).stdout);
        // A resumed agent tells its model what was said before.
        if let Some(request) = mock.requests().last().filter(|_| turn.after_stop) {
            assert!(request.to_string().contains(&scenario.turns[0].prompt), "{request}");
        }
    }
    assert_eq!(rig.results("s").len(), scenario.turns.len());
}

fn play_all(agent: &str, place: &str) {
    files().into_iter().for_each(|(path, scenario)| play(agent, place, &path, scenario));
}

#[test]
fn fake_local() {
    play_all("fake", "local");
}

macro_rules! matrix {
    ($($test:ident: $agent:literal $place:literal,)*) => {$(
        #[test]
        #[ignore = "needs sshd and the pinned agents"]
        fn $test() {
            play_all($agent, $place);
        }
    )*};
}

matrix! {
    fake_over_ssh: "fake" "openssh",
    claude_local: "claude" "local",
    claude_over_ssh: "claude" "openssh",
    codex_local: "codex" "local",
    codex_over_ssh: "codex" "openssh",
    opencode_local: "opencode" "local",
    opencode_over_ssh: "opencode" "openssh",
    gemini_local: "gemini" "local",
    gemini_over_ssh: "gemini" "openssh",
    full_qwen_local: "qwen" "local",
    full_copilot_local: "copilot" "local",
}
