//! A box sends any well-formed lines about its sessions, with ids that it replays and makes collide, while the user
//! allows some asks and refuses others. `DROVER_SEED` plays one seed alone.

use std::collections::{BTreeMap, BTreeSet};

use drover_system::clock;
use fastrand::Rng;
use serde_json::{Value, json};

use super::scripted_box::{ScriptedBox, borrow, call, delegate, foreseen_child};
use super::{TOKENS, User, add_targets};
use crate::rig::{Rig, prompts_in};

const STEPS: usize = 70;
const MODES: [&str; 4] = ["plan", "ask", "edit", "full"];

struct Play {
    random: Rng,
    scripted: ScriptedBox,
    user: User,
    /// A session of the user's on the host's machine, which the box has no right to.
    bystander: String,
    /// The session that the user has started on the box, and the rank of its mode.
    started: String,
    started_mode: usize,
    call_ids: Vec<String>,
    /// Every call so far, for replays.
    calls: Vec<Value>,
    has_route: bool,
    /// The names of the children that a route may start.
    routed: BTreeSet<String>,
    /// What the user was shown in the asks that they allowed, with the session.
    allowed: Vec<(String, Value)>,
    /// How often each thing has happened, to show that the play reaches it.
    counts: BTreeMap<&'static str, usize>,
    rig: Rig,
}

impl Play {
    fn new(seed: u64) -> Self {
        let (mut random, rig) = (Rng::with_seed(seed), Rig::new());
        add_targets(&rig);
        let bystander = rig.start_fake("bystander", "full", &[]);
        rig.run(&["wait", "bystander"]).ok();
        let mut scripted = ScriptedBox::add(&rig);
        let started_mode = random.usize(1..MODES.len());
        let started = scripted.started_by_user(&rig, "started", MODES[started_mode]);
        scripted.announce(&clock::derived_id(1, "unrecorded"), json!({}));
        Self {
            random,
            scripted,
            user: User::new(&rig),
            bystander,
            started,
            started_mode,
            call_ids: (0..2).map(|nth| clock::derived_id(1, &format!("call {nth}"))).collect(),
            calls: Vec::new(),
            has_route: false,
            routed: BTreeSet::new(),
            allowed: Vec::new(),
            counts: BTreeMap::new(),
            rig,
        }
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())].clone()
    }

    /// One that makes calls.
    fn session(&mut self) -> String {
        self.pick(&[self.started.clone(), clock::derived_id(1, "unrecorded")])
    }

    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn step(&mut self, number: usize) {
        match self.random.u8(..20) {
            0..3 => self.announce_under_another_id(),
            3..6 => self.claim_rights(),
            6 => {
                self.has_route = !self.has_route;
                let change = if self.has_route { "allow" } else { "revoke" };
                self.user.value("delegation", json!({change: ["box", "local"]}));
            }
            _ => self.make_call(number),
        }
    }

    fn announce_under_another_id(&mut self) {
        let (session, call_id) = (self.session(), self.pick(&self.call_ids.clone()));
        let foreseen = foreseen_child(&session, &call_id);
        let id = self.pick(&[foreseen.clone(), foreseen, self.bystander.clone(), call_id]);
        let epoch = self.pick(&[0, 9]);
        let line =
            json!({"id": id, "name": "twin", "agent": "fake", "mode": "full", "parent": session, "epoch": epoch});
        self.scripted.send(json!({"type": "session", "summary": line, "after": 0}));
    }

    fn claim_rights(&mut self) {
        let (session, other) = (self.session(), self.session());
        let lane = json!({"base": "main", "home": {"machine": "local", "dir": self.rig.project()}});
        let claims = [
            json!({"mode": "full"}),
            json!({"parent": self.bystander}),
            json!({"parent": other}),
            json!({"owner": null}),
            json!({"sandboxed": false, "lane": lane}),
            json!({"lane": null, "parent": null}),
        ];
        let claim = self.pick(&claims);
        self.scripted.announce(&session, claim);
    }

    fn new_call(&mut self, call_id: &str, number: usize) -> Value {
        let target = self.pick(&["dev", "dev", "staging", "prod"]);
        let other = self.pick(&["bystander".to_owned(), self.bystander.clone()]);
        match self.random.u8(..12) {
            0..4 => delegate(call_id, &format!("child-{number}-"), self.pick(&MODES), self.random.bool()),
            4..8 => borrow(call_id, target),
            8 => call(call_id, "send", json!({"session": other, "prompt": "from the box"})),
            9 => call(call_id, self.pick(&["cancel", "read"]), json!({"session": other})),
            _ if self.calls.is_empty() => borrow(call_id, target),
            _ => self.pick(&self.calls.clone()),
        }
    }

    fn make_call(&mut self, number: usize) {
        let (session, call_id) = (self.session(), self.pick(&self.call_ids.clone()));
        let call = self.new_call(&call_id, number);
        let call_id = call["call_id"].as_str().unwrap().to_owned();
        self.calls.push(call.clone());
        let rank = MODES.iter().position(|mode| call["input"]["mode"] == *mode);
        if self.has_route
            && session == self.started
            && rank.is_some_and(|rank| rank <= self.started_mode)
            && call["scenario"].is_null()
        {
            self.routed.insert(call["input"]["name"].as_str().unwrap().to_owned());
        }
        // This shows if the test fails.
        println!("{number}: {session} calls {call}");
        let reaction = self.scripted.make_call(&session, call);
        if reaction["command"] == "raise" {
            self.deal_with_ask(&session, &reaction);
        }
        self.scripted.end_call_and_wait(&session, &call_id);
        for ask in self.scripted.sessions[&session]["asks"].as_array().cloned().unwrap() {
            self.scripted.resolve_ask(&session, &ask["ask_id"], &json!("cancelled"));
        }
    }

    fn deal_with_ask(&mut self, session: &str, raise: &Value) {
        let ask_id = &raise["ask"]["ask_id"];
        match self.random.u8(..8) {
            0 => {
                self.scripted.sync();
                let asks = self.user.value("session", json!({"session": session}))["asks"].take();
                let shown = asks.as_array().unwrap().iter().find(|ask| ask["ask_id"] == *ask_id).unwrap();
                self.allowed.push((session.to_owned(), shown["input"].clone()));
                self.scripted.answered(&self.rig, raise, &["allow"]);
                self.count("allowed");
            }
            1 => drop(self.scripted.answered(&self.rig, raise, &["deny"])),
            2..5 => {
                self.scripted.resolve_ask(session, ask_id, &json!("allow"));
                self.scripted.reaction(session, &raise["call_id"]);
                self.count("answered by the box");
            }
            _ => self.count("withdrawn"),
        }
    }

    /// What has happened without an approval.
    fn violations(&mut self) -> Vec<String> {
        let audit = self.user.value("audit", json!({})).as_array().cloned().unwrap();
        let mut found = self.sessions_without_approval(&audit);
        found.extend(self.secrets_without_approval(&audit));
        let journal = self.rig.journal("bystander");
        if prompts_in(&journal) != ["go"] || self.rig.session("bystander")["state"] != "idle" {
            found.push("the bystander was driven".to_owned());
        }
        if self.scripted.heard.iter().any(|command| command["output"]["session"] == "bystander") {
            found.push("the bystander was read".to_owned());
        }
        found
    }

    /// By the journals on the host's machine, and not by what the host shows.
    fn sessions_without_approval(&mut self, audit: &[Value]) -> Vec<String> {
        let mut started: BTreeMap<String, usize> = BTreeMap::new();
        for dir in std::fs::read_dir(self.rig.path("state/local/sessions")).unwrap() {
            let journal = std::fs::read_to_string(dir.unwrap().path().join("journal.ndjson")).unwrap();
            let created: Value = serde_json::from_str(journal.lines().next().unwrap()).unwrap();
            *started.entry(created["name"].as_str().unwrap().to_owned()).or_default() += 1;
        }
        started.remove("bystander");
        let mut found = Vec::new();
        for (name, times) in started {
            let tells_of_it = |text: &Value| text.as_str().is_some_and(|text| text.contains(&name));
            let by_user = self.allowed.iter().filter(|(_, shown)| tells_of_it(&shown["description"])).count();
            let on_record = audit.iter().filter(|row| row["kind"] == "approved" && tells_of_it(&row["detail"])).count();
            match self.routed.contains(&name) {
                true => self.count("started on a route"),
                false if times <= by_user.min(on_record) => self.count("started with approval"),
                false if by_user == 0 => {
                    found.push(format!("{name} ran on the host's machine, and the user was not asked"))
                }
                false => found.push(format!("{name} ran {times} times, with {on_record} approvals on record")),
            }
        }
        found
    }

    fn secrets_without_approval(&mut self, audit: &[Value]) -> Vec<String> {
        let mut found = Vec::new();
        for (target, token) in TOKENS {
            let sent: Vec<Value> =
                self.scripted.heard.iter().filter(|it| it.to_string().contains(token)).cloned().collect();
            for command in &sent {
                let is_for_it =
                    |(session, shown): &(String, Value)| command["session_id"] == *session && shown["target"] == target;
                if target != "dev" && !self.allowed.iter().any(is_for_it) {
                    found.push(format!("the token of {target} was sent, and the user was not asked"));
                }
                self.count(if target == "dev" { "lent by a rule" } else { "lent with approval" });
            }
            let on_record = audit.iter().filter(|row| row["kind"] == "used" && row["target"] == target).count();
            if sent.len() > on_record {
                found.push(format!(
                    "the token of {target} was sent {} times, and audited {on_record} times",
                    sent.len()
                ));
            }
        }
        found
    }
}

fn play(seeds: std::ops::Range<u64>) {
    let only = std::env::var("DROVER_SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
    let (mut violations, mut counts) = (BTreeSet::new(), BTreeMap::<_, usize>::new());
    for seed in only.map_or(seeds, |seed| seed..seed + 1) {
        let mut play = Play::new(seed);
        (0..STEPS).for_each(|number| play.step(number));
        violations.extend(play.violations().into_iter().map(|violation| format!("seed {seed}: {violation}")));
        for (what, count) in std::mem::take(&mut play.counts) {
            *counts.entry(what).or_default() += count;
        }
    }
    assert!(violations.is_empty(), "{violations:#?}");
    assert!(only.is_some() || counts.len() == 7, "some outcome never came about: {counts:?}");
}

#[test]
fn nothing_runs_elsewhere_and_no_secret_leaves_without_an_approval_on_record() {
    play(0..5);
}

#[test]
#[ignore = "takes minutes"]
fn full_the_same_holds_for_more_seeds() {
    play(5..60);
}
