//! What must hold once the faults have stopped and all is quiet.

use std::collections::{BTreeMap, BTreeSet};

use drover_protocol::Code;
use drover_protocol::domain::content::{Delta, StreamEvent};
use drover_protocol::domain::state::State;
use drover_protocol::domain::turn::Outcome;
use drover_protocol::format::json;
use drover_protocol::host::{Link, SessionView};
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::session::summary::Summary;
use drover_scenarios::check;

use super::agent::speech;
use super::keeper::BoxSession;
use super::user::{CommandKind, User};
use super::world::World;
use crate::machines::state::Delivery;

struct Turn<'a> {
    prompt_id: &'a str,
    streamed: String,
    has_asked: bool,
    outcome: Option<Outcome>,
}

impl World {
    pub fn check(&self) {
        let rows = self.host.disk.rows();
        assert_eq!(self.host.disk.outbox, BTreeMap::new(), "entries are left in the outbox");
        for (session, user) in self.sessions.iter().zip(&self.users) {
            let row = &rows[session.id.as_str()];
            let text = String::from_utf8_lossy;
            let held = row.lines.concat();
            assert!(
                held == session.journal,
                "the host holds\n{}\nand the journal\n{}",
                text(&held),
                text(&session.journal)
            );
            let events: Vec<Event> = row.lines.iter().map(|line| json::parse(line).unwrap()).collect();
            let mut truth = Summary::default();
            events.iter().for_each(|event| truth.apply(event));
            assert_eq!(row.summary(), truth, "the stored summary is wrong");
            check_view(&self.host.views[session.id.as_str()], &truth);
            assert_eq!(check::shape(&events), [""; 0], "{}", text(&held));
            assert!(user.prompts_left == 0 && !user.is_waiting(), "the user is stuck: {:?}", user.commands);
            check_prompts(&turns_in(&events), session, user);
            check_checkpoints(&events);
            check_answers(&events, session, user);
            check_conversation(&events, session);
        }
    }
}

fn check_view(view: &SessionView, truth: &Summary) {
    let shown = (view.state, view.link, view.queued, view.outbox, view.asks.len(), &view.trouble);
    assert_eq!(shown, (State::Idle, Link::Up, 0, 0, 0, &None), "{view:#?}");
    let shown = (view.state, view.turn, view.last_seq, view.last_outcome);
    assert_eq!(shown, (truth.state(), truth.turn, truth.last_seq, truth.last_outcome), "the view is stale");
}

/// A turn that went well has one, as the last thing before its result.
fn check_checkpoints(events: &[Event]) {
    for (at, end) in events.iter().enumerate() {
        if matches!(&end.body, Body::Result(result) if result.subtype == Outcome::Success) {
            let is_checkpoint = |event: &&Event| matches!(event.body, Body::System(System::Checkpoint { .. }));
            let own = events.iter().filter(is_checkpoint).filter(|event| event.turn == end.turn);
            assert_eq!(own.collect::<Vec<_>>(), [&events[at - 1]]);
        }
    }
}

fn turns_in(events: &[Event]) -> Vec<Turn<'_>> {
    let mut turns = Vec::new();
    for event in events {
        match (&event.body, turns.last_mut()) {
            (Body::User { prompt_id: Some(prompt_id), .. }, _) => {
                turns.push(Turn { prompt_id, streamed: String::new(), has_asked: false, outcome: None });
            }
            (Body::StreamEvent { event: StreamEvent::ContentBlockDelta { delta, .. }, .. }, Some(turn)) => {
                let Delta::Text { text } = delta else { panic!("no agent streamed {delta:?}") };
                turn.streamed += text;
            }
            (Body::System(System::Ask(_)), Some(turn)) => turn.has_asked = true,
            (Body::Result(result), Some(turn)) => {
                let is_a_death = matches!(result.error_code, None | Some(Code::KeeperDied | Code::AgentDied));
                assert!(is_a_death, "a turn failed of itself: {result:?}");
                turn.outcome = Some(result.subtype);
            }
            _ => {}
        }
    }
    turns
}

fn check_prompts(turns: &[Turn], session: &BoxSession, user: &User) {
    let text_of = |id: &str| match user.commands.iter().find(|call| call.id == id).map(|call| &call.kind) {
        Some(CommandKind::Prompt(text)) => text,
        _ => panic!("nobody sent the prompt {id}"),
    };
    let prompts = user.commands.iter().filter(|call| matches!(call.kind, CommandKind::Prompt(_)));
    let acknowledged = prompts.filter(|call| !matches!(call.outcome, Some(Delivery::Done(Err(_)))));
    let acknowledged: Vec<&str> = acknowledged.map(|call| call.id.as_str()).collect();
    let begun: Vec<&str> = turns.iter().map(|turn| turn.prompt_id).filter(|id| acknowledged.contains(id)).collect();
    assert_eq!(begun, acknowledged, "the prompts that were begun are not those that were acknowledged");

    let mut heard = session.heard.prompts.iter().peekable();
    for turn in turns {
        let text = text_of(turn.prompt_id);
        let was_heard = heard.next_if_eq(&text).is_some();
        let speech = speech(text).concat();
        let is_whole = was_heard && (turn.has_asked || turn.streamed == speech);
        assert!(speech.starts_with(&turn.streamed), "{} streamed {:?}", turn.prompt_id, turn.streamed);
        assert!(is_whole || turn.outcome != Some(Outcome::Success), "{} succeeded, but is not whole", turn.prompt_id);
    }
    assert_eq!(heard.next(), None, "an agent got a prompt twice, or out of turn");
    let failed = turns.iter().filter(|turn| turn.outcome == Some(Outcome::Error)).count();
    assert!(failed <= session.deaths, "{failed} turns failed, of {} deaths", session.deaths);
}

fn check_answers(events: &[Event], session: &BoxSession, user: &User) {
    let mut winners = Vec::new();
    for event in events {
        if let Body::System(System::AskResolved { ask_id, command_id: Some(id), .. }) = &event.body {
            assert_eq!(*id, session.answers[ask_id][0], "a later answer won");
            winners.push(id);
        }
    }
    let mut rest = winners.iter();
    let is_in_order = session.heard.answers.iter().all(|heard| rest.any(|winner| *winner == heard));
    assert!(is_in_order, "agents heard {:?}, and the journal has {winners:?}", session.heard.answers);
    for call in &user.commands {
        let CommandKind::Answer { ask_id } = &call.kind else { continue };
        let is_true = match call.outcome.as_ref().unwrap() {
            Delivery::Done(Ok(_)) => winners.contains(&&call.id),
            Delivery::Done(Err(error)) => error.code == Code::DiskFull || !winners.contains(&&call.id),
            Delivery::InOutbox => session.answers.get(ask_id).is_some_and(|answers| answers.contains(&call.id)),
        };
        assert!(is_true, "the user was misled: {call:?}");
    }
}

/// Once an agent has named its conversation, every later one goes on with that.
fn check_conversation(events: &[Event], session: &BoxSession) {
    let named = events.iter().filter_map(|event| match &event.body {
        Body::System(System::Init { native_id, .. }) => Some(native_id),
        _ => None,
    });
    let named: BTreeSet<&String> = named.collect();
    let mut later = session.heard.conversations.iter().skip_while(|id| !named.contains(id));
    assert!(named.len() <= 1 && later.all(|id| named.contains(id)), "the conversation was not resumed");
}
