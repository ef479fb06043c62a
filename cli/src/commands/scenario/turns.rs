//! Plays the user's side of a scenario's turns.

use std::collections::HashSet;
use std::path::Path;

use drover_capabilities::bundled;
use drover_protocol::config::scenario::{Scenario, Turn, UserAction, answer_of};
use drover_protocol::domain::ask::{Ask, Decision};
use drover_protocol::domain::content::{Delta, StreamEvent};
use drover_protocol::host::{Answer, Change, Find, Interrupt, Run, Send, Stop};
use drover_protocol::ids::CommandId;
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::session::launch::Launch;
use drover_protocol::{Code, Error, Result};
use drover_scenarios::mock::MockModel;
use drover_scenarios::{check, expect};
use drover_system::clock;

use super::{Findings, Stage};
use crate::commands::prompt;
use drover_client::{Changes, Feed, Item};

struct User<'a> {
    stage: &'a mut Stage,
    session_id: String,
    mock: Option<MockModel>,
    feed: Feed,
    changes: Changes,
    /// The session's descendants, whose asks come to the same user.
    children: HashSet<String>,
    answered: HashSet<String>,
    events: Vec<Event>,
}

pub async fn play(
    stage: &mut Stage,
    scenario: &Scenario,
    agent: &str,
    folder: &Path,
    findings: &mut Findings,
) -> Result<()> {
    let mock = (agent != bundled().name).then(|| MockModel::start(scenario.clone())).transpose();
    let mock = mock.map_err(|cause| Error::io("start the mock model", cause))?;
    if let Some(mock) = &mock {
        stage.wire_up(agent, mock).await?;
    }
    let (session_id, caller_env, mut env) = (clock::new_id(), stage.caller_env(), stage.env.clone());
    // Here a variable can be left out, and on a box only be emptied.
    env.retain(|_, value| caller_env.is_none() || !value.is_empty());
    let (dir, mode, played) = (Some(stage.project()), scenario.mode.clone(), mock.is_none().then(|| scenario.clone()));
    let launch = Launch { dir, mode, env, scenario: played, ..Launch::default() };
    let (machine, name) = (Some(stage.machine.clone()), Some(format!("scenario-{}", session_id[20..].to_lowercase())));
    stage.session_ids.push(session_id.clone());
    let run = Run { agent: agent.to_owned(), machine, name, launch, prompt: None, lane: None, caller_env };
    stage.client.call_as(&CommandId::new(&session_id), &run).await?;

    let (feed, changes) = (Feed::after(&stage.client.home, &session_id, 0), Changes::new(&stage.client.home));
    let (children, answered, events) = Default::default();
    let mut user = User { stage, session_id, mock, feed, changes, children, answered, events };
    for (index, turn) in scenario.turns.iter().enumerate() {
        let (at, from) = (format!("/turn/{index}"), user.events.len());
        user.stage.pointer.clone_from(&at);
        let has_kept_still = user.play(turn, folder, scenario.mode.is_none()).await?;
        let remembers = |mock: &MockModel| mock.has_heard_last(&scenario.turns[0].prompt);
        for (holds, key, text) in [
            (has_kept_still, "steps", "the folder changed before anything was allowed"),
            (!turn.after_stop || user.mock.iter().all(remembers), "after_stop", "the agent forgot the conversation"),
        ] {
            findings.0.extend((!holds).then(|| (format!("{at}/{key}"), text.to_owned())));
        }
        let (stage, at) = (&mut *user.stage, format!("{at}/expect"));
        let session = stage.client.call(&Find { session: user.session_id.clone() }).await?;
        findings.add(&at, expect::turn(&turn.expect, &user.events[from..], session.state));
        findings.add(&at, stage.check_files(&session.dir, &turn.expect.files, &turn.expect.no_files).await?);
    }
    findings.0.extend(check::shape(&user.events).into_iter().map(|problem| (String::new(), problem)));
    Ok(())
}

/// An ask that has gone meanwhile needs no answer.
pub async fn answer(stage: &mut Stage, ask: &Ask, decision: Decision) -> Result<()> {
    match stage.client.call(&Answer { ask: ask.ask_id.clone(), decision, terms: Default::default() }).await {
        Err(error) if !matches!(error.code, Code::AlreadyAnswered | Code::UnknownAsk) => Err(error),
        _ => Ok(()),
    }
}

impl User<'_> {
    /// False if the folder is `guarded` and changed before any ask was allowed.
    async fn play(&mut self, turn: &Turn, folder: &Path, is_guarded: bool) -> Result<bool> {
        let session = self.session_id.clone();
        if turn.after_stop {
            self.stage.client.call(&Stop { session: session.clone() }).await?;
        }
        let mut untouched = if is_guarded { Some(self.stage.fingerprint().await?) } else { None };
        let attachments: Vec<_> = turn.attach.iter().map(|path| folder.join(path)).collect();
        let text = if ["", "-"].contains(&turn.prompt.trim()) { "Go on." } else { &turn.prompt };
        let (words, caller_env) = (prompt::words(text.to_owned(), &attachments)?, self.stage.caller_env());
        let send = Send { session: session.clone(), words, now: false, until_delivered: true, caller_env };
        self.stage.client.call(&send).await?;
        let (mut asks, mut has_kept_still, mut will_interrupt) = (0, true, turn.user == Some(UserAction::Interrupt));
        loop {
            let body = self.next().await?;
            if let Some(before) =
                untouched.as_ref().filter(|_| matches!(body, Body::System(System::Ask(_)) | Body::Result(_)))
            {
                has_kept_still &= *before == self.stage.fingerprint().await?;
            }
            let is_text = matches!(
                body,
                Body::StreamEvent { event: StreamEvent::ContentBlockDelta { delta: Delta::Text { .. }, .. }, .. }
            );
            match body {
                Body::Result(_) => return Ok(has_kept_still),
                _ if will_interrupt
                    && asks >= turn.answers.len()
                    && (is_text || matches!(body, Body::System(System::Ask(_)))) =>
                {
                    will_interrupt = false;
                    self.stage.client.call(&Interrupt { session: session.clone() }).await?;
                }
                Body::System(System::Ask(ask)) => {
                    let decision = turn.decision(asks, &ask);
                    untouched.take_if(|_| matches!(decision, Decision::Allow { .. }));
                    self.mock.iter().for_each(|mock| mock.note_answer(answer_of(&decision)));
                    answer(self.stage, &ask, decision).await?;
                    asks += 1;
                }
                _ => {}
            }
        }
    }

    /// The session's next event, or an ask of one of its children.
    async fn next(&mut self) -> Result<Body> {
        loop {
            tokio::select! {
                item = self.feed.next() => if let Item::Event(raw) = item? {
                    let event = raw.parse()?;
                    self.events.push(event.clone());
                    return Ok(event.body);
                },
                change = self.changes.next() => if let Change::Session { session } = change?
                    && session.parent.is_some_and(|parent| parent == self.session_id || self.children.contains(&parent))
                {
                    self.children.insert(session.id);
                    if let Some(ask) = session.asks.into_iter().find(|ask| self.answered.insert(ask.ask_id.clone())) {
                        return Ok(Body::System(System::Ask(ask)));
                    }
                },
            }
        }
    }
}
