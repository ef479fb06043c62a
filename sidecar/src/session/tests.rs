//! Each table is a story: what happens to a session, and the effects that it then wants, in order.

use std::io::Cursor;

use drover_capabilities::builtin;
use drover_protocol::domain::ask::AskRequest;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::format::json;
use drover_protocol::wire::command::Request;
use drover_protocol::{Code, Error, Millis};
use drover_providers::Output;
use serde_json::{Value, json};

use super::{
    ChangedFiles, Config, Effect, GitOutcome, JournalState, KeeperEnvironment, QueuedPrompt, Session, Stored,
    first_line,
};
use crate::store::journal::Journal;

/// A session of the fake agent, with its files in memory.
struct Bench {
    session: Session,
    journal: Vec<u8>,
    kept: Vec<QueuedPrompt>,
    now: Millis,
    last_ask: Value,
}

fn config() -> Config {
    let manifest = builtin().iter().find(|agent| agent.name == "fake");
    let config = json!({"session_id": "s", "name": "s", "manifest": manifest, "dir": "/", "mode": "ask", "env": {}});
    serde_json::from_value(config).unwrap()
}

fn open(journal: &[u8], waiting: Vec<QueuedPrompt>, now: Millis) -> Session {
    let mut journal_state = JournalState::default();
    let mut counter = 0;
    Journal::new(Cursor::new(journal)).replay(0, &mut journal_state).unwrap();
    let environment = KeeperEnvironment {
        worktree: None,
        broker: None,
        inherited_env: Default::default(),
        attachments_dir: Default::default(),
        read_config: |_| None,
        random: Box::new(move || {
            counter += 1;
            counter
        }),
    };
    Session::open(Stored { config: config(), ledger: journal_state, waiting }, environment, now)
}

/// The strings among these, joined by colons.
fn label<'a>(parts: impl IntoIterator<Item = &'a Value>) -> String {
    parts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(":")
}

impl Bench {
    fn new() -> Self {
        let journal = first_line(&config(), 0);
        Self { session: open(&journal, Vec::new(), 0), journal, kept: Vec::new(), now: 0, last_ask: Value::Null }
    }

    /// A command's second word is its id, and also a prompt's text.
    fn happen(&mut self, step: &str) {
        match step.split(' ').collect::<Vec<_>>()[..] {
            ["agent", "ready"] => self.hear(json!({"ready": {"conversation": "talk"}})),
            ["agent", "asks"] => {
                self.hear(json!({"tool_use": {"id": "t", "name": "Bash", "input": {}}}));
                self.hear(json!({"ask": AskRequest::permission("Bash", json!({}), None, false)}));
            }
            ["agent", "wants", what] => {
                let request = AskRequest::permission("Bash", json!({}), None, false).with_always(Some(what.into()));
                self.hear(json!({"ask": request}));
            }
            ["always", id] => {
                let answer = json!({"command": "answer", "ask_id": self.last_ask, "decision": "allow", "always": true});
                self.command(id, answer);
            }
            ["take_back", id, "last"] => self.command(id, json!({"command": "take_back", "ask_id": self.last_ask})),
            ["set", id, mode] => self.command(id, json!({"command": "set", "mode": mode})),
            ["agent", "finishes"] => self.hear(json!({"done": {"read": 0, "written": 0}})),
            ["with", "git"] => self.session.git.is_on = true,
            ["git", how] => {
                let cancelled = Error::new(Code::Interrupted, "cancelled");
                let changed = if how == "ends" { Ok(Some(ChangedFiles::default())) } else { Err(cancelled) };
                self.session.git_done(self.now, GitOutcome { changed, lane: None });
            }
            ["agent", "goes", "on"] => self.session.absorb(vec![Output::TurnBegan]),
            ["agent", "rests"] => self.session.absorb(vec![Output::TurnEnded(TurnResult::success(""))]),
            ["agent", "yields"] => self.hear(json!({"interrupted": {}})),
            ["agent", "gone"] => self.session.agent_gone(self.now, Error::new(Code::AgentDied, "it ended")),
            ["keeper", "dies"] => self.session = open(&self.journal, self.kept.clone(), self.now),
            ["private", "file", "lost"] => self.kept.clear(),
            ["after", millis, ref rest @ ..] => {
                self.now += millis.parse::<Millis>().unwrap();
                if self.session.deadline().is_some_and(|due| due <= self.now) {
                    self.session.tick(self.now, || rest == ["with", "a", "daemon"]);
                }
            }
            ["prompt", id] => self.command(id, json!({"command": "prompt", "text": id})),
            ["steer", id] => self.command(id, json!({"command": "prompt", "text": id, "now": true})),
            [decision @ ("allow" | "deny"), id] => {
                self.command(id, json!({"command": "answer", "ask_id": self.last_ask, "decision": decision}));
            }
            [command, id] => self.command(id, json!({"command": command})),
            _ => panic!("no such step: {step}"),
        }
    }

    fn hear(&mut self, message: Value) {
        self.session.agent_line(self.now, Ok(message.to_string().as_bytes()));
    }

    fn command(&mut self, id: &str, mut fields: Value) {
        (fields["id"], fields["session_id"]) = (id.into(), "s".into());
        let command = fields["command"].as_str().unwrap().to_owned();
        self.session.command(self.now, 1, &Request { id: id.to_owned(), command, line: json::line(&fields) });
    }

    /// An event is shown in brackets, a line for the agent after `>`, and a reply after `<`.
    fn carry_out(&mut self, effect: Effect) -> String {
        match effect {
            Effect::Journal(lines) => {
                self.journal.extend(&lines);
                let lines = lines.split_inclusive(|&byte| byte == b'\n');
                let events: Vec<_> = lines.map(|line| self.show_event(&json::parse(line).unwrap())).collect();
                format!("[{}]", events.join(" "))
            }
            Effect::Keep(prompt) => {
                self.kept.push(prompt);
                "keep".to_owned()
            }
            Effect::Write(line) => match json::parse(&line).unwrap() {
                Value::Object(message) => {
                    let (kind, body) = message.iter().next().unwrap();
                    let resumed = Some(&body["conversation"]).filter(|id| *id == "talk");
                    format!(">{}", label([&json!(kind), body, &body["decision"]].into_iter().chain(resumed)))
                }
                word => format!(">{}", label([&word])),
            },
            Effect::Reply(_, reply) => match reply.into_result::<Value>() {
                Ok(recorded) => format!("<{}", recorded["seq"]),
                Err(error) => format!("<{}", label([&json!(error.code)])),
            },
            Effect::Git(task) => format!("{:?}", task.step),
            Effect::Spawn { .. } => "spawn".to_owned(),
            other => format!("{other:?}").to_lowercase(),
        }
    }

    fn show_event(&mut self, event: &Value) -> String {
        let subtype = &event["subtype"];
        let block = &event["message"]["content"][0];
        if subtype == "ask" {
            self.last_ask = event["ask_id"].clone();
        }
        match (event["type"].as_str().unwrap(), subtype.as_str()) {
            ("user", _) if event["prompt_id"].is_string() => label([&event["type"], &event["prompt_id"]]),
            (_, None) => label([&block["type"]]),
            (_, Some("state")) => label([&event["state"]]),
            (_, Some("ask_resolved")) => label([&event["decision"]]),
            _ => label([subtype, &event["prompt_id"], &event["error_code"]]),
        }
    }
}

type Story<'a> = &'a [(&'a str, &'a str)];

const STARTING: Story = &[("prompt a", "[user:a working] spawn >setup sync <2")];
const WORKING: Story = &[STARTING[0], ("agent ready", "[init] settled sync >prompt:a")];
const ASKING: Story = &[WORKING[0], WORKING[1], ("agent asks", "[tool_use ask needs_you]")];
const IDLE: Story = &[WORKING[0], WORKING[1], ("agent finishes", "[success idle] sync")];

#[track_caller]
fn check(opening: Story, story: Story) {
    let mut bench = Bench::new();
    for (step, expected) in [opening, story].concat() {
        bench.happen(step);
        let effects: Vec<_> = bench.session.take_effects().into_iter().map(|effect| bench.carry_out(effect)).collect();
        assert_eq!(effects.join(" "), expected, "at {step:?}");
    }
}

#[test]
fn an_agent_that_obeys_an_interrupt_stays() {
    let story = [
        ("interrupt i", "[needs_you cancelled] >interrupt [working] sync <8"),
        ("allow x", "<already_answered"),
        ("agent yields", "[tool_result interrupted idle] sync"),
        ("after 5000", ""),
        ("prompt b", "[idle user:b working] sync >prompt:b sync <15"),
    ];
    check(ASKING, &story);
}

#[test]
fn an_agent_that_ignores_an_interrupt_is_ended_five_seconds_after_the_first() {
    let story = [
        ("interrupt i", "[working] >interrupt sync <5"),
        ("after 4999", ""),
        ("interrupt j", "[working] sync <6"),
        ("agent asks", "[tool_use]"),
        ("after 1", "[notice] end"),
        ("agent finishes", ""),
        ("agent gone", "[tool_result interrupted idle] sync"),
    ];
    check(WORKING, &story);
}

#[test]
fn a_prompt_that_is_interrupted_during_the_handshake_never_reaches_the_agent() {
    check(STARTING, &[("interrupt i", "[working interrupted idle] sync <4"), ("agent ready", "[init] settled")]);
}

#[test]
fn a_handshake_that_takes_a_minute_fails_the_turn_and_holds_the_queue() {
    let story = [
        ("prompt b", "keep [queued:b] sync <4"),
        ("after 59999", ""),
        ("after 1", "end"),
        ("agent ready", ""),
        ("agent gone", "[working error:agent_died paused] sync"),
        ("resume r", "[working user:b] spawn >setup sync <8"),
    ];
    check(STARTING, &story);
}

#[test]
fn a_turn_has_no_time_limit_but_idleness_has() {
    check(WORKING, &[("after 86400000", "")]);
    let story = [
        ("after 1799999", ""),
        ("after 1 with a daemon", ""),
        ("after 1800000", "end"),
        ("prompt b", "keep [queued:b working] sync <7"),
        ("agent gone", "[user:b] spawn >setup:talk"),
    ];
    check(IDLE, &story);
}

#[test]
fn a_repeated_id_gets_its_first_reply_and_does_nothing() {
    let story = [
        ("prompt a", "sync <2"),
        ("prompt b", "keep [queued:b] sync <8"),
        ("prompt b", "sync <8"),
        ("allow x", "[allow working] sync >answer:allow sync <9"),
        ("allow x", "sync <9"),
        ("deny y", "<already_answered"),
        ("steer c", "[user:c] sync >steer:c sync <11"),
        ("steer c", "sync <11"),
        ("pause p", "[working] sync <12"),
        ("resume r", "[working] sync <13"),
        ("pause p", "sync <12"),
        ("agent finishes", "[tool_result success] sync [user:b] sync >prompt:b"),
        ("prompt b", "sync <8"),
        ("keeper dies", "[error:keeper_died idle] sync"),
        ("prompt a", "sync <2"),
        ("prompt b", "sync <8"),
        ("allow x", "sync <9"),
    ];
    check(ASKING, &story);
}

const ALLOWED_FOR_GOOD: Story = &[
    WORKING[0],
    WORKING[1],
    ("agent wants hay", "[ask needs_you]"),
    ("always x", "[allow always_allowed working] sync >answer:allow sync <7"),
];

#[test]
fn an_always_answers_only_its_like_and_only_until_it_is_taken_back() {
    let story = [
        ("agent wants hay", ">answer:allow"),
        ("take_back t last", "[taken_back] sync <10"),
        ("take_back t last", "sync <10"),
        ("take_back u last", "<unknown_ask"),
        ("agent wants hay", "[ask needs_you]"),
    ];
    check(ALLOWED_FOR_GOOD, &story);
    check(ALLOWED_FOR_GOOD, &[("agent wants oats", "[ask needs_you]")]);
    check(ALLOWED_FOR_GOOD, &[("take_back t", "[taken_back] sync <10"), ("agent wants hay", "[ask needs_you]")]);
}

#[test]
fn an_always_outlasts_its_keeper_and_ends_with_a_new_mode() {
    let story = [
        ("keeper dies", "[error:keeper_died idle] sync"),
        ("prompt b", "[user:b working] spawn >setup:talk sync <12"),
        ("agent ready", "[init] settled sync >prompt:b"),
        ("agent wants hay", ">answer:allow"),
        ("set m ask", "[changed] sync <15"),
        ("agent wants hay", "[ask needs_you]"),
    ];
    check(ALLOWED_FOR_GOOD, &story);
}

#[test]
fn a_pause_lets_the_turn_finish_and_only_resume_lifts_it() {
    let story = [
        ("prompt b", "keep [queued:b] sync <5"),
        ("pause p", "[working] sync <6"),
        ("agent finishes", "[success paused] sync"),
        ("prompt c", "keep [queued:c] sync <9"),
        ("interrupt i", "[paused] sync <10"),
        ("prompt d", "keep [queued:d] sync <11"),
        ("resume r", "[working user:b] sync >prompt:b sync <12"),
        ("agent finishes", "[success] sync [user:c] sync >prompt:c"),
    ];
    check(WORKING, &story);
}

#[test]
fn the_next_prompt_lifts_the_hold_of_an_interrupt_and_takes_its_place_in_the_queue() {
    let story = [
        ("prompt b", "keep [queued:b] sync <5"),
        ("interrupt i", "[working] >interrupt sync <6"),
        ("agent yields", "[interrupted paused] sync"),
        ("prompt c", "[working] keep [queued:c user:b] sync >prompt:b sync <10"),
    ];
    check(WORKING, &story);
}

#[test]
fn stop_is_answered_only_when_the_processes_are_gone() {
    let story = [
        ("prompt b", "keep [queued:b] sync <5"),
        ("stop s", "[working] >interrupt end"),
        ("stop s", ""),
        ("agent gone", "[interrupted done] sync <6 sync <6"),
        ("resume r", "[working user:b] spawn >setup:talk sync <9"),
    ];
    check(WORKING, &story);
}

#[test]
fn a_death_closes_all_that_the_turn_left_open_and_the_queue_resumes_the_conversation() {
    for (death, code) in [("keeper dies", "keeper_died"), ("agent gone", "agent_died")] {
        let story = [
            ("prompt b", "keep [queued:b] sync <8"),
            (death, &format!("[cancelled tool_result error:{code} working] sync [user:b] spawn >setup:talk")),
            ("allow x", "<already_answered"),
            ("agent ready", "[init] settled sync >prompt:b"),
        ];
        check(ASKING, &story);
    }
}

#[test]
fn a_new_keeper_never_sends_a_prompt_that_had_begun() {
    check(STARTING, &[("keeper dies", "[error:keeper_died idle] sync"), ("keeper dies", ""), ("prompt a", "sync <2")]);
    check(IDLE, &[("keeper dies", "")]);
}

#[test]
fn a_new_keeper_keeps_a_pause_and_tells_of_a_queued_prompt_that_is_missing() {
    let story = [
        ("pause p", "[paused] sync <7"),
        ("prompt b", "keep [queued:b] sync <8"),
        ("private file lost", ""),
        ("prompt c", "keep [queued:c] sync <9"),
        ("keeper dies", ""),
        ("resume r", "[working user:b error:io] sync [user:c] spawn >setup:talk sync <10"),
    ];
    check(IDLE, &story);
}

#[test]
fn a_command_that_is_refused_leaves_no_mark() {
    check(IDLE, &[("teleport b", "<unknown_command"), ("prompt b", "[user:b working] sync >prompt:b sync <7")]);
}

const CHECKPOINTING: Story = &[("with git", ""), STARTING[0], ("agent ready", "[init] settled BeforeTurn(1)")];
const CLOSING: Story = &[
    CHECKPOINTING[0],
    CHECKPOINTING[1],
    CHECKPOINTING[2],
    ("git ends", "sync >prompt:a"),
    ("agent finishes", "AfterTurn(1)"),
];

#[test]
fn nothing_overtakes_a_prompt_that_waits_for_its_checkpoint() {
    let story = [
        ("steer b", "keep [queued:b] sync <5"),
        ("agent rests", ""),
        ("after 86400000", ""),
        ("git ends", "sync >prompt:a"),
    ];
    check(CHECKPOINTING, &story);
}

#[test]
fn a_turn_that_the_agent_begins_by_itself_follows_the_last_ones_checkpoint() {
    let story = [
        ("agent goes on", ""),
        ("agent rests", ""),
        ("git ends", "[checkpoint success idle] sync [notice] BeforeTurn(2) [working]"),
        ("git ends", "AfterTurn(2)"),
        ("git ends", "[checkpoint success idle] sync"),
    ];
    check(CLOSING, &story);
}

#[test]
fn an_agent_is_heard_and_answered_while_a_checkpoint_runs() {
    let story = [
        ("git ends", "[checkpoint success idle] sync"),
        ("agent goes on", "[notice] BeforeTurn(2)"),
        ("agent asks", "[tool_use working ask needs_you]"),
        ("allow x", "[allow working] sync >answer:allow sync <13"),
    ];
    check(CLOSING, &story);
}

#[test]
fn stop_gives_the_checkpoint_after_a_turn_three_seconds() {
    let story = [
        ("stop s", "[working] end"),
        ("agent gone", ""),
        ("after 2999", ""),
        ("after 1", "cancelgit"),
        ("git fails", "[notice success done] sync <5"),
    ];
    check(CLOSING, &story);
}
