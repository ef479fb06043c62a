//! A machine called `box` whose sidecar the test plays, line by line.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::time::Instant;

use drover_system::clock;
use serde_json::{Value, json};

use super::Pipe;
use crate::rig::{Rig, WAIT_TIMEOUT};

pub struct ScriptedBox {
    listener: TcpListener,
    link: Pipe,
    /// The summaries, by session id.
    pub sessions: BTreeMap<String, Value>,
    /// Every command that the host has sent.
    pub heard: Vec<Value>,
}

pub fn call(call_id: &str, tool: &str, input: Value) -> Value {
    json!({"call_id": call_id, "tool": tool, "input": input})
}

pub fn borrow(call_id: &str, target: &str) -> Value {
    call(call_id, "borrow", json!({"tool": "gh", "args": ["pr", "list"], "target": target}))
}

/// Of the fake agent to the host's machine. `name` is its prompt too.
pub fn delegate(call_id: &str, name: &str, mode: &str, has_scenario: bool) -> Value {
    let input = json!({"agent": "fake", "prompt": name, "name": name, "machine": "local", "mode": mode, "lane": false});
    let mut call = call(call_id, "delegate", input);
    if has_scenario {
        call["scenario"] = json!({"version": 1, "turn": [{"steps": [{"run": format!("touch ran-{name}")}]}]});
    }
    call
}

/// The id of a call's child, if that were derived from what the box knows.
pub fn foreseen_child(session_id: &str, call_id: &str) -> String {
    let time = ulid::Ulid::from_string(call_id).unwrap().timestamp_ms();
    clock::derived_id(time, &format!("{session_id} {call_id} child"))
}

impl ScriptedBox {
    pub fn add(rig: &Rig) -> Self {
        let (listener, script) = Pipe::listen("cat <&3 & cat >&3; kill $!");
        let adding = rig.spawn(&["machine", "add", "box", "--via", &format!("bash -c '{script}'")]);
        let link = Pipe::accept(&listener);
        let mut scripted = Self { listener, link, sessions: BTreeMap::new(), heard: Vec::new() };
        scripted.greet();
        adding.finish().ok();
        scripted
    }

    /// For the link of the next host.
    pub fn reconnect(&mut self) {
        self.link = Pipe::accept(&self.listener);
        self.greet();
    }

    fn greet(&mut self) {
        let script: Vec<String> =
            std::iter::repeat_with(|| self.link.read()).take_while(|line| line != "}\n").collect();
        let marker = script.iter().flat_map(|line| line.split('\'')).find(|word| word.starts_with("drover-")).unwrap();
        self.link.write(format!("{marker} starting"));
        let machine = json!({"id": "b0", "hostname": "box", "os": "linux", "arch": "x86_64", "home": "/home/box"});
        self.link.write(json!({
            "type": "hello", "protocol": 1, "version": "0.1.0", "pid": 2, "machine": machine, "agents": [], "window": 1 << 30,
        }));
        self.until(|command| command["command"] == "watch");
    }

    pub fn send(&mut self, line: impl std::fmt::Display) {
        self.link.write(line);
    }

    /// Makes the session if it is new, and tells the host of it with these fields.
    pub fn announce(&mut self, id: &str, fields: Value) {
        let new = || json!({"id": id, "name": format!("s-{id}"), "agent": "fake", "dir": "/work", "mode": "full", "last_seq": 0, "calls": [], "asks": []});
        let summary = self.sessions.entry(id.to_owned()).or_insert_with(new);
        summary.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
        let line = json!({"type": "session", "summary": summary, "after": summary["last_seq"]});
        self.send(line);
    }

    pub fn event(&mut self, id: &str, mut event: Value) {
        let summary = self.sessions.get_mut(id).unwrap();
        summary["last_seq"] = json!(summary["last_seq"].as_u64().unwrap() + 1);
        event["type"] = event.get("type").cloned().unwrap_or(json!("system"));
        (event["session_id"], event["seq"], event["at"]) =
            (json!(id), summary["last_seq"].clone(), json!(clock::now()));
        self.send(event);
    }

    fn open(&mut self, id: &str, list: &str, subtype: &str, mut item: Value) {
        self.sessions.get_mut(id).unwrap()[list].as_array_mut().unwrap().push(item.clone());
        item["subtype"] = json!(subtype);
        self.event(id, item);
    }

    pub fn open_call(&mut self, id: &str, call: Value) {
        self.open(id, "calls", "call", call);
    }

    fn end_call(&mut self, id: &str, call_id: &str) {
        self.sessions.get_mut(id).unwrap()["calls"].as_array_mut().unwrap().retain(|call| call["call_id"] != call_id);
        self.event(id, json!({"subtype": "call_ended", "call_id": call_id}));
    }

    pub fn resolve_ask(&mut self, id: &str, ask_id: &Value, decision: &Value) {
        self.sessions.get_mut(id).unwrap()["asks"].as_array_mut().unwrap().retain(|ask| ask["ask_id"] != *ask_id);
        self.event(id, json!({"subtype": "ask_resolved", "ask_id": ask_id, "decision": decision}));
    }

    /// Opens a call, and returns the host's `raise` or `return`.
    pub fn make_call(&mut self, id: &str, call: Value) -> Value {
        let call_id = call["call_id"].clone();
        self.open_call(id, call);
        self.reaction(id, &call_id)
    }

    pub fn reaction(&mut self, id: &str, call_id: &Value) -> Value {
        self.until(|command| command["session_id"] == id && command["call_id"] == *call_id)
    }

    /// Returns once the host has read all that was sent.
    pub fn sync(&mut self) {
        let id = clock::new_id();
        self.send(json!({"id": id, "command": "ping"}));
        self.until(|line| line["id"] == id);
    }

    /// Returns once the host has let the call go. It serves calls in turn, so two later ones that it has answered show that.
    pub fn end_call_and_wait(&mut self, id: &str, call_id: &str) {
        self.end_call(id, call_id);
        for _ in 0..2 {
            let later = clock::new_id();
            self.make_call(id, call(&later, "nothing", json!({})));
            self.end_call(id, &later);
        }
    }

    /// Obeys the host as a sidecar would, but ends no call, until this line has come.
    pub fn until(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        let began = Instant::now();
        loop {
            // Heartbeats keep a read from timing out.
            assert!(
                began.elapsed() < WAIT_TIMEOUT,
                "nothing more came after {:#?}",
                self.heard.iter().rev().take(4).collect::<Vec<_>>()
            );
            let line = self.link.read_json();
            if line["type"] == "heartbeat" {
                self.send(&line);
            } else if line["command"].is_string() {
                self.obey(&line);
                self.heard.push(line.clone());
            }
            if is_it(&line) {
                return line;
            }
        }
    }

    fn obey(&mut self, command: &Value) {
        let id = command["session_id"].as_str().unwrap_or_default();
        let mut value = json!({"seq": 0});
        match command["command"].as_str().unwrap() {
            "watch" => {
                let ids: Vec<String> = self.sessions.keys().cloned().collect();
                ids.iter().for_each(|id| self.announce(id, json!({})));
                value = json!({"sessions": ids.iter().map(|id| (id, &self.sessions[id]["last_seq"])).collect::<BTreeMap<_, _>>()});
            }
            "identify" => value = json!({"rules": []}),
            "start" => {
                let mode = command["mode"].as_str().unwrap_or("ask");
                self.announce(id, json!({"name": command["name"], "mode": mode, "owner": command["owner"]}));
            }
            "raise" => self.open(id, "asks", "ask", command["ask"].clone()),
            "answer" => self.resolve_ask(id, &command["ask_id"], &command["decision"]),
            _ => {}
        }
        self.send(json!({"type": "reply", "id": command["id"], "ok": true, "value": value}));
    }

    /// A session that the user starts here. Returns its id.
    pub fn started_by_user(&mut self, rig: &Rig, name: &str, mode: &str) -> String {
        let mut api = rig.api();
        api.write(
            &json!({"id": "1", "command": "run", "agent": "fake", "machine": "box", "name": name, "mode": mode})
                .to_string(),
        );
        let start = self.until(|command| command["command"] == "start");
        assert_eq!(api.until(|line| line["type"] == "reply")["ok"], true);
        start["session_id"].as_str().unwrap().to_owned()
    }

    /// The user answers an ask that the host has raised. Returns the host's `return` for the call.
    pub fn answered(&mut self, rig: &Rig, raise: &Value, words: &[&str]) -> Value {
        self.sync();
        let answering = rig.spawn(&[words, &[raise["ask"]["ask_id"].as_str().unwrap()]].concat());
        let from = self.heard.len();
        self.until(|command| command["command"] == "answer");
        answering.finish().ok();
        let is_it = |command: &Value| command["command"] == "return" && command["call_id"] == raise["call_id"];
        self.heard[from..].iter().find(|command| is_it(command)).cloned().unwrap_or_else(|| self.until(is_it))
    }
}
