//! A user who keeps twenty sessions busy from the command line, and notes what was acknowledged.

use std::path::PathBuf;

use fastrand::Rng;
use serde_json::Value;

use crate::rig::{Rig, Running};

const SESSIONS: usize = 20;
const PROMPTS_AT_A_TIME: usize = 3;

/// Outlives its turn, so that there is something to orphan. It notes which agent started it.
const DAEMON: &str = r#"{ run = "STARTER=$PPID setsid sleep 99999 >/dev/null 2>&1 &" }"#;

pub struct Session {
    pub id: String,
    pub name: String,
    /// Both directions of its agents' wire.
    pub wire_log: PathBuf,
    pub prompts: Vec<String>,
    /// Each as the ask's id and the text.
    pub answers: Vec<(String, String)>,
    /// How often its keeper or its agent was killed.
    pub deaths: usize,
}

enum Sent {
    Prompt(String),
    Answer { ask_id: String, text: String },
}

pub struct User<'a> {
    rig: &'a Rig,
    rng: Rng,
    pub sessions: Vec<Session>,
    /// Each with the index of its session.
    running: Vec<(usize, Sent, Running)>,
}

fn turn(nth: usize, rng: &mut Rng) -> String {
    let count = |rng: &mut Rng| format!("{{ count = {{ to = {} }} }}", rng.u32(5..40));
    let middle = match rng.u8(..16) {
        _ if nth == 0 => DAEMON,
        0 => DAEMON,
        // More than a chunk, so a link can end in the middle of an event.
        1 => "{ run = 'seq 20000' }",
        2..8 => "{ question = { text = 'Which?', options = [] } }",
        _ => "{ run = 'echo $$' }",
    };
    format!("{{ pace = 40 }}, {}, {middle}, {}", count(rng), count(rng))
}

impl<'a> User<'a> {
    pub fn start(rig: &'a Rig, faults: usize, mut rng: Rng) -> Self {
        let mut start = |number| {
            // With room to spare. Past its script an agent only echoes.
            let turns: Vec<String> =
                (0..faults * PROMPTS_AT_A_TIME * 3 / SESSIONS / 2 + 5).map(|nth| turn(nth, &mut rng)).collect();
            let name = format!("s{number:02}");
            let scenario = rig.scenario(&name, &turns.iter().map(String::as_str).collect::<Vec<_>>());
            let (wire_log, prompt) = (rig.shared(&format!("{name}.wire")), format!("{name}/0"));
            let env = format!("DROVER_FAKE_LOG={}", wire_log.display());
            let args = ["run", "fake", &prompt, "--name", &name, "--on", "box", "--mode", "full", "--detach"];
            let started = rig.run(&[&args[..], &["--scenario", &scenario, "--env", &env]].concat());
            let id = started.ok().stdout.trim().to_owned();
            Session { id, name, wire_log, prompts: vec![prompt], answers: Vec::new(), deaths: 0 }
        };
        let sessions = (0..SESSIONS).map(&mut start).collect();
        Self { rig, rng, sessions, running: Vec::new() }
    }

    /// Starts an answer to each open ask, and some prompts.
    pub fn begin_commands(&mut self) {
        self.begin_answers(&self.rig.sessions());
        for index in self.rng.choose_multiple(0..SESSIONS, PROMPTS_AT_A_TIME) {
            let Session { name, prompts, .. } = &self.sessions[index];
            let text = format!("{name}/{}", prompts.len());
            let command = self.rig.spawn(&["send", name, &text, "--detach", "--json"]);
            self.running.push((index, Sent::Prompt(text), command));
        }
    }

    fn begin_answers(&mut self, views: &[Value]) {
        for (index, session) in self.sessions.iter().enumerate() {
            let view = views.iter().find(|view| view["id"] == session.id).expect("a session is gone");
            for ask in view["asks"].as_array().unwrap() {
                let (ask_id, text) = (ask["ask_id"].as_str().unwrap().to_owned(), format!("a{}", self.rng.u32(..)));
                let command = self.rig.spawn(&["answer", &ask_id, &text, "--json"]);
                self.running.push((index, Sent::Answer { ask_id, text }, command));
            }
        }
    }

    /// No fault may make a command fail, unless it took the ask away.
    pub fn finish_commands(&mut self) {
        for (index, sent, command) in self.running.drain(..) {
            let (session, finished) = (&mut self.sessions[index], command.finish());
            if matches!(sent, Sent::Answer { .. }) && finished.code != Some(0) && session.deaths > 0 {
                finished.fails(1, "already_answered");
                continue;
            }
            finished.ok();
            match sent {
                Sent::Prompt(text) => session.prompts.push(text),
                Sent::Answer { ask_id, text } => session.answers.push((ask_id, text)),
            }
        }
    }

    /// Each session's events as the host gives them, or as many as it gives in a minute.
    pub fn read_logs(&self) -> Vec<String> {
        let log = |session: &Session| {
            Running::start(self.rig.command_after(&["timeout", "60"], "true", &["log", &session.name, "--json"]))
        };
        let readers: Vec<_> = self.sessions.iter().map(log).collect();
        readers.into_iter().map(|reader| reader.finish().stdout).collect()
    }

    /// Answers until every queue is empty. Returns false if the work is stuck.
    pub fn see_the_work_through(&mut self) -> bool {
        let names: Vec<String> = self.sessions.iter().map(|session| session.name.clone()).collect();
        let wait: Vec<&str> = ["wait", "--timeout", "90"].into_iter().chain(names.iter().map(String::as_str)).collect();
        loop {
            match self.rig.run(&wait).code {
                Some(0 | 1) => return true,
                Some(3) => {}
                _ => return false,
            }
            let views = self.rig.sessions();
            self.begin_answers(&views);
            self.finish_commands();
            // An agent that is killed as it starts leaves its queue held.
            for held in views.iter().filter(|view| view["state"] == "paused") {
                self.rig.run(&["resume", held["name"].as_str().unwrap()]).ok();
            }
        }
    }
}
