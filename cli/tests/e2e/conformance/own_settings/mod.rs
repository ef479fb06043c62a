//! A user with a restrictive config runs each real agent by itself, and then under drover.

mod acp;
mod claude;
mod codex;

use std::fs;
use std::process::{Command, Stdio};

use drover_protocol::config::scenario::Scenario;
use drover_scenarios::mock::MockModel;
use serde_json::Value;

use crate::rig::{Finished, Rig, Running};

const PROMPT: &str = "Try.";

struct Trial {
    agent: &'static str,
    rig: Rig,
    mock: MockModel,
}

/// What came of one run.
struct Outcome {
    /// The files in the project that are named `*.made`, without that ending.
    made: Vec<String>,
    /// The inputs of the asks.
    asks: Vec<Value>,
}

impl Trial {
    /// The model answers [`PROMPT`] with these steps.
    fn new(agent: &'static str, steps: &[String]) -> Self {
        Self::with_turns(agent, &[(PROMPT, steps)])
    }

    fn with_turns(agent: &'static str, turns: &[(&str, &[String])]) -> Self {
        let turn = |(prompt, steps): &(&str, &[String])| {
            format!("[[turn]]\nprompt = {prompt:?}\nsteps = [{}]\n", steps.join(", "))
        };
        let scenario = format!("version = 1\n{}", turns.iter().map(turn).collect::<String>());
        let (rig, mock) = Rig::with_agent(agent, "local", Scenario::parse("", scenario.as_bytes()).unwrap());
        Self { agent, rig, mock }
    }

    /// `file` is below the rig's folder.
    fn put(&self, file: &str, text: &str) {
        let path = self.rig.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn text_of(&self, file: &str) -> String {
        fs::read_to_string(self.rig.path(file)).unwrap()
    }

    /// Sets one key of a JSON file, by its path.
    fn set(&self, file: &str, keys: &[&str], value: Value) {
        let text = fs::read_to_string(self.rig.path(file)).unwrap_or("{}".into());
        let mut settings: Value = serde_json::from_str(&text).unwrap();
        *keys.iter().fold(&mut settings, |place, key| &mut place[key]) = value;
        self.put(file, &settings.to_string());
    }

    /// With nobody there, an agent refuses what it would ask about.
    fn by_itself(&self, args: &[&str]) -> Finished {
        let mut command = Command::new(self.agent);
        command.args(args).env_clear().envs(&self.rig.env).current_dir(self.rig.project()).stdin(Stdio::null());
        // Claude has no bypass mode for root otherwise.
        command.env("IS_SANDBOX", "1");
        Running::start(command).finish()
    }

    fn made_by_itself(&self, args: &[&str]) -> Vec<String> {
        self.by_itself(args).ok();
        self.take_made()
    }

    /// Every ask is denied. The session is named after the mode.
    fn under_drover(&self, mode: &str) -> Outcome {
        self.answering("deny", self.rig.spawn_agent(self.agent, mode, &[PROMPT, "--mode", mode, "--json"]))
    }

    fn answering(&self, answer: &str, mut running: Running) -> Outcome {
        let mut asks = Vec::new();
        while let Some(line) = running.next_line() {
            let event: Value = serde_json::from_str(&line).unwrap();
            if event["subtype"] == "ask" {
                self.rig.run(&[answer, event["ask_id"].as_str().unwrap()]).ok();
                asks.push(event["input"].clone());
            }
        }
        running.finish().ok();
        Outcome { made: self.take_made(), asks }
    }

    /// Removes them for the next run.
    fn take_made(&self) -> Vec<String> {
        let mut made = Vec::new();
        for entry in fs::read_dir(self.rig.project()).expect("the project is gone") {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|ending| ending == "made") {
                made.push(path.file_stem().unwrap().display().to_string());
                fs::remove_file(path).unwrap();
            }
        }
        made.sort();
        made
    }

    /// The session of this mode must have gone on in `ask`, and have said why.
    #[track_caller]
    fn assert_fell_back(&self, mode: &str, why: &str) {
        assert_eq!(self.rig.session(mode)["mode"], "ask");
        let log = self.rig.run(&["log", mode]).ok().stdout;
        assert!(log.contains(why), "{log}");
    }
}

fn run(command: &str) -> String {
    format!("{{ run = {command:?} }}")
}

fn touch(name: &str) -> String {
    run(&format!("touch {name}.made"))
}

fn write(name: &str) -> String {
    format!("{{ write = {{ path = '{name}.made', content = 'x' }} }}")
}
