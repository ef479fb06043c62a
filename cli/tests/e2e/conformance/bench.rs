//! One agent on one machine. Cases share the session `s` where they can, since agents are slow to start.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_capabilities::{Manifest, builtin};
use drover_protocol::config::scenario::Scenario;
use drover_protocol::domain::agent::Flag;
use drover_scenarios::mock::{MockModel, PIXEL};
use serde_json::Value;

use crate::rig::{Finished, Rig, Running};

pub struct Bench {
    pub agent: &'static str,
    pub rig: Rig,
    pub mock: MockModel,
    /// What every session is started with.
    options: &'static [&'static str],
    /// The turns that several cases look at.
    pub own_tools: OnceCell<Turn>,
    pub mcp_tools: OnceCell<Turn>,
}

/// The events of one turn.
pub struct Turn(pub Vec<Value>);

impl Bench {
    pub fn new(agent: &'static str, place: &str, options: &'static [&'static str]) -> Self {
        let scenario = Scenario::parse("scenario.toml", include_bytes!("scenario.toml")).unwrap();
        let (rig, mock) = Rig::with_agent(agent, place, scenario);
        let bench = Self { agent, rig, mock, options, own_tools: OnceCell::new(), mcp_tools: OnceCell::new() };
        bench.write("note.txt", "seven sheep\n");
        let picture = BASE64_STANDARD.decode(PIXEL).unwrap();
        bench.write("dot.png", &picture);
        bench.write_on_laptop("dot.png", picture);
        bench.write_on_laptop(
            "../shearing/SKILL.md",
            "---\nname: shearing\ndescription: Takes the wool off\n---\nBegin at the belly.\n",
        );
        if bench.manifest().capabilities.has(Flag::ReadsSkills) {
            bench.add_skill().ok();
        }
        let effort: &[&str] =
            if bench.manifest().capabilities.has(Flag::TakesEffort) { &["--effort", "high"] } else { &[] };
        bench.start("s", &[&["Say hello.", "--dump-wire"], effort].concat());
        bench
    }

    pub fn manifest(&self) -> &'static Manifest {
        builtin().iter().find(|manifest| manifest.name == self.agent).unwrap()
    }

    /// And about MCP tools.
    pub fn asks_about_commands(&self) -> bool {
        self.agent != "hermes"
    }

    /// The agent's home folder.
    pub fn home(&self) -> PathBuf {
        self.rig.path(if self.rig.machine == "local" { "home" } else { "box/home" })
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        write_file(&self.rig.workdir().join(path), content);
    }

    /// For a file that the command line names.
    pub fn write_on_laptop(&self, path: &str, content: impl AsRef<[u8]>) {
        write_file(&self.rig.project().join(path), content);
    }

    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.rig.workdir().join(path)).ok()
    }

    pub fn run(&self, args: &[&str]) -> Finished {
        self.rig.run(&[args, &["--json"]].concat())
    }

    /// Runs a command that takes `--on` and `--dir`.
    pub fn run_there(&self, args: &[&str]) -> Finished {
        self.run(&[args, &["--on", self.rig.machine, "--dir", self.rig.workdir().to_str().unwrap()]].concat())
    }

    pub fn add_skill(&self) -> Finished {
        self.run(&["skill", "add", "../shearing", "--agent", self.agent, "--on", self.rig.machine])
    }

    pub fn start(&self, name: &str, more: &[&str]) -> Turn {
        self.attend(self.rig.spawn_agent(self.agent, name, &[more, self.options, &["--json"]].concat()))
    }

    pub fn send(&self, name: &str, more: &[&str]) -> Turn {
        self.attend(self.rig.spawn(&[&["send", name, "--json"], more].concat()))
    }

    /// Allows every ask, and answers every question with its last option. The turn must succeed.
    pub fn attend(&self, mut running: Running) -> Turn {
        while let Some(line) = running.next_line() {
            let event: Value = serde_json::from_str(&line).unwrap();
            if event["subtype"] == "ask" {
                let answer =
                    if event["kind"] == "question" { event["options"].as_array().unwrap().last() } else { None };
                let answer = answer.map_or("allow", |option| option.as_str().unwrap());
                self.run(&["answer", event["ask_id"].as_str().unwrap(), answer]).ok();
            }
        }
        let mut events = running.finish().ok().json();
        events.retain(|event| event["subtype"] != "wire" && event["type"] != "stream_event");
        Turn(events)
    }

    /// What the model was last sent.
    pub fn heard(&self) -> Value {
        self.mock.requests().pop().unwrap()
    }

    /// Which of these the model was last sent.
    pub fn heard_of<const N: usize>(&self, texts: [&str; N]) -> [bool; N] {
        let heard = self.heard().to_string();
        texts.map(|text| heard.contains(text))
    }

    #[track_caller]
    pub fn refuses(&self, flag: Flag, finished: Finished) {
        let refusal = finished.fails(1, "unsupported");
        assert!(refusal.contains(flag.name()), "{refusal}");
    }
}

fn write_file(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

impl Turn {
    pub fn asks(&self) -> Vec<&Value> {
        self.0.iter().filter(|event| event["subtype"] == "ask").collect()
    }

    fn blocks(&self) -> impl Iterator<Item = (&Value, &Value)> {
        let blocks = self.0.iter().filter_map(|event| Some((event, event["message"]["content"].as_array()?)));
        blocks.flat_map(|(event, blocks)| blocks.iter().map(move |block| (event, block)))
    }

    /// Each `tool_use` block of the agent's own, with the event that holds its result.
    pub fn calls(&self) -> Vec<(&Value, &Value)> {
        let is_own =
            |(event, block): &(&Value, &Value)| block["type"] == "tool_use" && event["parent_tool_use_id"].is_null();
        let result_of = |call: &Value| self.blocks().find(|(_, block)| block["tool_use_id"] == call["id"]).unwrap().0;
        self.blocks().filter(is_own).map(|(_, call)| (call, result_of(call))).collect()
    }

    pub fn result(&self) -> &Value {
        self.0.iter().rfind(|event| event["type"] == "result").unwrap()
    }
}

impl std::fmt::Display for Turn {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.iter().try_for_each(|event| writeln!(out, "{:.1500}", event.to_string()))
    }
}

#[track_caller]
pub fn assert_holds(value: &Value, part: &str) {
    assert!(value.to_string().contains(part), "no {part:?} in {value}");
}
