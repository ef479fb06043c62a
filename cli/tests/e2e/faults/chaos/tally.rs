//! Counts what differs between the two ends.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::{fmt, fs};

use drover_scenarios::check;
use serde_json::Value;

use super::damage;
use super::fault::is_agent_of;
use super::rounds::{Kind, Round, Rounds};
use super::user::Session;
use crate::lanes::at_home;
use crate::rig::{Process, Rig, Running, events_in, prompts_in, text_in};

#[derive(Default)]
pub struct Tally {
    compared: BTreeMap<&'static str, usize>,
    lost: usize,
    repeated: usize,
    orphans: usize,
    /// Turns whose keeper or agent was killed.
    cut_short: usize,
    findings: Vec<String>,
}

/// What passed between an agent and the user in one turn.
#[derive(Default)]
struct Turn {
    prompt: String,
    said: Vec<String>,
    answers: Vec<String>,
    has_failed: bool,
}

fn parse(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split_inclusive(' ').map(str::to_owned)
}

fn turns_on_the_wire(log: &str) -> Vec<Turn> {
    let mut turns = Vec::<Turn>::new();
    // A kill can tear a line of the log. The agent had not printed that one yet.
    for message in log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let (kind, body) = message.as_object().unwrap().iter().next().unwrap();
        match (kind.as_str(), turns.last_mut()) {
            ("prompt", _) => turns.push(Turn { prompt: body.as_str().unwrap().to_owned(), ..Turn::default() }),
            ("text", Some(turn)) => turn.said.extend(words(body.as_str().unwrap())),
            ("tool_use", Some(turn)) => turn.said.push(format!("call {}", body["id"])),
            ("tool_result", Some(turn)) => turn.said.push(format!("output {} {}", body["id"], body["output"])),
            ("ask", Some(turn)) => turn.said.push(format!("ask {}", body["tool_use_id"])),
            ("answer", Some(turn)) => turn.answers.push(body["text"].to_string()),
            ("done", Some(turn)) => turn.said.push("done".to_owned()),
            _ => {}
        }
    }
    turns
}

fn turns_in_the_log(events: &[Value]) -> Vec<Turn> {
    let turns = events.chunk_by(|one, next| one["turn"] == next["turn"]).filter(|turn| turn[0]["turn"].is_u64());
    let turn = |events: &[Value]| {
        let mut turn = Turn { prompt: prompts_in(events).concat(), ..Turn::default() };
        let is_stream = |event: &Value| event["type"] == "stream_event";
        for run in events.chunk_by(|one, next| is_stream(one) && is_stream(next)) {
            turn.said.extend(words(&text_in(run)));
            let (event, block) = (&run[0], &run[0]["message"]["content"][0]);
            match event["subtype"].as_str().or(block["type"].as_str()) {
                Some("tool_use") => turn.said.push(format!("call {}", block["id"])),
                // No tool here fails, so an error is the keeper's closing of a call.
                Some("tool_result") if block["is_error"] != true => {
                    turn.said.push(format!("output {} {}", block["tool_use_id"], block["content"]));
                }
                Some("ask") => turn.said.push(format!("ask {}", event["tool_use_id"])),
                Some("ask_resolved") if event["decision"] == "answer" => turn.answers.push(event["text"].to_string()),
                Some("success") => turn.said.push("done".to_owned()),
                Some("error") => turn.has_failed = true,
                _ => {}
            }
        }
        turn
    };
    turns.map(turn).collect()
}

impl Tally {
    pub fn compare(&mut self, what: &'static str, place: &str, sent: &[impl AsRef<str>], arrived: &[impl AsRef<str>]) {
        *self.compared.entry(what).or_default() += sent.len();
        let (sent, arrived) = (sent.iter().map(AsRef::as_ref), arrived.iter().map(AsRef::as_ref));
        if sent.clone().eq(arrived.clone()) {
            return;
        }
        let mut counts = HashMap::<&str, (usize, usize)>::new();
        sent.clone().for_each(|item| counts.entry(item).or_default().0 += 1);
        arrived.clone().for_each(|item| counts.entry(item).or_default().1 += 1);
        for (sent, arrived) in counts.into_values() {
            self.lost += sent.saturating_sub(arrived);
            self.repeated += arrived.saturating_sub(sent.max(1));
        }
        let same = sent.clone().zip(arrived.clone()).take_while(|(sent, arrived)| sent == arrived).count();
        let [sent, arrived] = [sent.clone().nth(same), arrived.clone().nth(same)].map(|item| item.unwrap_or("nothing"));
        self.findings.push(format!("{place}: {what} differ after {same}: sent {sent:.200}, arrived {arrived:.200}"));
    }

    pub fn add_session(&mut self, rig: &Rig, session: &Session, log: &str) {
        let name = &session.name;
        let journal = fs::read_to_string(rig.session_dir(&session.id).join("journal.ndjson")).unwrap();
        self.compare("events", name, &journal.lines().collect::<Vec<_>>(), &log.lines().collect::<Vec<_>>());
        self.findings.extend(check::shape(&events_in(log)).iter().map(|problem| format!("{name}: {problem}")));
        let events = parse(log);
        self.compare("prompts", name, &session.prompts, &prompts_in(&events));
        self.add_answers(session, &events);

        let mut on_the_wire = turns_on_the_wire(&fs::read_to_string(&session.wire_log).unwrap()).into_iter().peekable();
        let mut failed = 0;
        for mut held in turns_in_the_log(&events) {
            let mut real = on_the_wire.next_if(|real| real.prompt == held.prompt).unwrap_or_default();
            if held.has_failed {
                // What was in a pipe at the kill is gone, and the turn's result says so.
                real.said.truncate(held.said.len());
                held.answers.truncate(real.answers.len());
                failed += 1;
            }
            self.compare("agents' messages", &held.prompt, &real.said, &held.said);
            self.compare("answers heard", &held.prompt, &held.answers, &real.answers);
        }
        for unheld in on_the_wire {
            self.compare("agents' messages", &unheld.prompt, &unheld.said, &[""; 0]);
            self.findings.push(format!("{name}: an agent ran {}, which the log doesn't show there", unheld.prompt));
        }
        self.cut_short += failed;
        if failed > session.deaths {
            self.findings.push(format!("{name}: {failed} turns failed, of {} kills", session.deaths));
        }
    }

    /// An answer from the outbox may find its ask cancelled by a kill.
    fn add_answers(&mut self, session: &Session, events: &[Value]) {
        let resolved = events.iter().filter(|event| event["subtype"] == "ask_resolved");
        let (answered, cancelled): (Vec<_>, Vec<_>) = resolved.partition(|event| event["decision"] == "answer");
        let is_due = |(ask_id, _): &&(String, String)| cancelled.iter().all(|event| event["ask_id"] != *ask_id);
        let given: Vec<_> =
            session.answers.iter().filter(is_due).map(|(ask_id, text)| format!("{ask_id:?} {text:?}")).collect();
        let held: Vec<_> = answered.iter().map(|event| format!("{} {}", event["ask_id"], event["text"])).collect();
        self.compare("answers", &session.name, &given, &held);
    }

    /// A `log --follow` that has run through all the faults.
    pub fn add_follower(&mut self, log: &str, follower: &mut Running) {
        let mut printed = Vec::<String>::new();
        while printed.last().map(String::as_str) != log.lines().last() {
            printed.push(follower.next_line().expect("the follower gave up"));
        }
        self.compare("followed events", "the follower", &log.lines().collect::<Vec<_>>(), &printed);
    }

    /// Call it once every session of a round has been removed.
    pub fn add_rounds(&mut self, rig: &Rig, rounds: &Rounds, box_root: &Path) {
        self.findings.append(&mut rounds.failures.lock().unwrap());
        let in_base = at_home(rig, "git grep -h '' main -- work || true");
        let effects: Vec<String> = in_base.lines().map(str::to_owned).chain(rounds.lines_of("effects")).collect();
        for Round { kind, name, effects: wanted, outputs: [due, given] } in rounds.finished.lock().unwrap().iter() {
            let (what, returned) = match kind {
                Kind::Lane | Kind::Script => ("landings", None),
                Kind::Workflow => ("workflow steps", Some("steps' outputs")),
                Kind::Delegation => ("delegated turns", Some("children's answers")),
            };
            let found: Vec<_> = effects.iter().filter(|line| line.starts_with(&format!("{name}/"))).collect();
            self.compare(what, name, wanted, &found);
            returned.into_iter().for_each(|returned| self.compare(returned, name, due, given));
        }

        let (start, passed) = (at_home(rig, "git rev-parse 'start^{tree}'"), rounds.lines_of("passed-trees"));
        let reflog = at_home(rig, "git log --walk-reflogs --format=%T main");
        let trees: Vec<&str> = reflog.lines().take_while(|tree| *tree != start).collect();
        let checked: Vec<_> = trees.iter().filter(|tree| passed.iter().any(|it| it == *tree)).collect();
        self.compare("checked trees", "the base", &trees, &checked);

        for kind in Kind::ALL {
            for process in rig.processes_run_as(&[&kind.daemon_argument()]) {
                self.findings.push(format!("a daemon of a {kind:?} is left"));
                self.orphan(&process);
            }
        }
        for lane in drover_system::files::names_in(&box_root.join("lanes")) {
            self.orphans += 1;
            self.findings.push(format!("orphan: the worktree {lane}"));
        }
    }

    /// Looks while the sessions are idle, after half are stopped, and after the box has lost its state folder and all
    /// has been told to stop.
    pub fn add_orphans(&mut self, rig: &Rig, sessions: &[Session]) {
        for Session { id, .. } in sessions {
            let processes = rig.processes_of(id);
            let keeper = processes.iter().find(|process| process.is_keeper_of(id));
            let agent = keeper.and_then(|_| processes.iter().find(|process| is_agent_of(process, id)));
            let is_accounted_for = |process: &&Process| {
                [keeper, agent].into_iter().flatten().any(|known| known.pid == process.pid)
                    || agent.is_some_and(|agent| process.has_variable(&format!("STARTER={}", agent.pid)))
            };
            processes.iter().filter(|process| !is_accounted_for(process)).for_each(|process| self.orphan(process));
        }
        for Session { id, .. } in &sessions[sessions.len() / 2..] {
            rig.run(&["stop", id]).ok();
            self.add_orphans_of(rig, id);
        }
        damage::delete(&damage::root_of(rig, &sessions[0]));
        let shutdown = rig.run(&["shutdown", "--all"]);
        sessions.iter().for_each(|session| self.add_orphans_of(rig, &session.id));
        if shutdown.code != Some(0) {
            self.findings.push(shutdown.stderr);
        }
        // The sidecar of a silent link stays for a minute.
        rig.processes().iter().filter(|process| !process.ends_in_time()).for_each(|process| self.orphan(process));
    }

    /// For a session that has been stopped.
    pub fn add_orphans_of(&mut self, rig: &Rig, session_id: &str) {
        rig.processes_of(session_id).iter().for_each(|process| self.add_left(process));
    }

    /// Only a keeper and its git may still be on their way out.
    pub fn add_left(&mut self, process: &Process) {
        let is_keepers = process.args.get(2).is_some_and(|role| role == "keeper")
            || process.args.first().is_none_or(|it| it.ends_with("git"));
        if !is_keepers || !process.ends_in_time() {
            self.orphan(process);
        }
    }

    fn orphan(&mut self, process: &Process) {
        self.orphans += 1;
        self.findings.push(format!("orphan: {:?}", process.args));
    }

    /// Lost, repeated and orphaned.
    pub fn counts(&self) -> [usize; 3] {
        [self.lost, self.repeated, self.orphans]
    }

    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    pub fn findings(&self) -> String {
        self.findings[..self.findings.len().min(40)].join("\n")
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { compared, lost, repeated, orphans, cut_short, .. } = self;
        writeln!(out, "compared {compared:?}\n{cut_short} turns ended with their keeper or agent")?;
        write!(out, "{lost} lost, {repeated} repeated, {orphans} orphans")
    }
}
