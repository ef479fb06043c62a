//! Starting sessions, and reading what the host knows of them.

use std::fs;
use std::path::PathBuf;

use drover_protocol::session::event::Event;
use drover_scenarios::check;
use serde_json::Value;

use super::{Rig, Running};

impl Rig {
    /// A `run` of `agent` on this rig's machine, with `more` behind its arguments.
    pub fn spawn_agent(&self, agent: &str, name: &str, more: &[&str]) -> Running {
        let dir = self.workdir();
        let args = ["run", agent, "--name", name, "--on", self.machine, "--dir", dir.to_str().unwrap()];
        self.spawn(&[&args[..], more].concat())
    }

    /// Writes a scenario with a turn for each list of steps, and returns its path.
    pub fn scenario(&self, name: &str, turns: &[&str]) -> String {
        let turns: String = turns.iter().map(|steps| format!("[[turn]]\nsteps = [{steps}]\n")).collect();
        let path = self.path(&format!("{name}.toml"));
        fs::write(&path, format!("version = 1\n{turns}")).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// Starts the fake agent on its first turn, and returns the session's id.
    pub fn start_fake(&self, name: &str, mode: &str, turns: &[&str]) -> String {
        let scenario = self.scenario(name, turns);
        let started = self.spawn_agent("fake", name, &["go", "--mode", mode, "--scenario", &scenario, "--detach"]);
        started.finish().ok().stdout.trim().to_owned()
    }

    pub fn sessions(&self) -> Vec<Value> {
        self.run(&["ls", "--json"]).ok().json()
    }

    pub fn session(&self, name: &str) -> Value {
        self.sessions().into_iter().find(|session| session["name"] == name).expect("no such session")
    }

    /// Waits until the session or the machine with this name looks like that, and returns its view.
    pub fn wait_until(&self, name: &str, is_so: impl Fn(&Value) -> bool) -> Value {
        let mut api = self.api();
        api.write(r#"{"id":"1","command":"subscribe"}"#);
        loop {
            let note = api.next_json();
            let lists = ["sessions", "machines"].map(|list| note[list].as_array());
            let mut views = lists.into_iter().flatten().flatten().chain([&note["session"], &note["machine"]]);
            if let Some(view) = views.find(|view| view["name"] == name && is_so(view)) {
                return view.clone();
            }
        }
    }

    pub fn wait_for_state(&self, name: &str, state: &str) -> Value {
        self.wait_until(name, |session| session["state"] == state && session["link"] == "up")
    }

    pub fn api(&self) -> Running {
        self.spawn_piped(&["api"])
    }

    /// The whole journal as the host has it, which must be in shape and between turns.
    pub fn journal(&self, name: &str) -> Vec<Value> {
        let log = self.run(&["log", name, "--json"]).ok();
        assert_eq!(check::shape(&log.events()), [""; 0], "{}", log.stdout);
        log.json()
    }

    /// The `result` events of the whole journal.
    pub fn results(&self, name: &str) -> Vec<Value> {
        self.journal(name).into_iter().filter(|event| event["type"] == "result").collect()
    }

    /// The folder that the machine keeps a session in.
    pub fn session_dir(&self, id: &str) -> PathBuf {
        let roots = fs::read_dir(self.path("box/home/.drover")).into_iter().flatten().map(|root| root.unwrap().path());
        let mut dirs = roots.chain([self.path("state/local")]).map(|root| root.join("sessions").join(id));
        dirs.find(|dir| dir.exists()).expect("no machine has that session")
    }
}

/// The text of each prompt that began a turn or steered one.
pub fn prompts_in(journal: &[Value]) -> Vec<&str> {
    let prompts = journal.iter().filter(|event| event["type"] == "user" && event["prompt_id"].is_string());
    prompts.map(|event| event["message"]["content"][0]["text"].as_str().unwrap()).collect()
}

/// All that was streamed as text.
pub fn text_in(journal: &[Value]) -> String {
    journal.iter().filter_map(|event| event["event"]["delta"]["text"].as_str()).collect()
}

pub fn events_in(lines: &str) -> Vec<Event> {
    lines
        .lines()
        .map(|line| {
            drover_protocol::format::json::parse(line.as_bytes()).unwrap_or_else(|error| panic!("{error}: {line}"))
        })
        .collect()
}
