//! Plays the user's side of a scenario's turns.

use std::collections::HashSet;
use std::path::Path;

use drover_capabilities::bundled;
use drover_client::{Changes, Feed, Item};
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

use super::{Findings, Player, Scratch};
use crate::commands::prompt;

struct User<'a> {
    scratch: &'a mut Scratch,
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
    scratch: &mut Scratch,
    scenario: &Scenario,
    &Player { agent, version, .. }: &Player<'_>,
    folder: &Path,
    findings: &mut Findings,
) -> Result<()> {
    let mock = (agent != bundled().name).then(|| MockModel::start(scenario.clone())).transpose();
    let mock = mock.map_err(|cause| Error::io("start the mock model", cause))?;
    if let Some(mock) = &mock {
        scratch.point_at_mock(agent, mock).await?;
    }
    let session_id = clock::new_id();
    let caller_env = scratch.caller_env();
    let mut env = scratch.env.clone();
    // Locally a variable can be left out. On a box it can only be emptied.
    env.retain(|_, value| caller_env.is_none() || !value.is_empty());
    let dir = Some(scratch.project());
    let mode = scenario.mode.clone();
    let played = mock.is_none().then(|| scenario.clone());
    let launch =
        Launch { dir, mode, env, scenario: played, trial_version: version.map(str::to_owned), ..Launch::default() };
    let machine = Some(scratch.machine.clone());
    let name = Some(format!("scenario-{}", session_id[20..].to_lowercase()));
    scratch.session_ids.push(session_id.clone());
    let run = Run { agent: agent.to_owned(), machine, name, launch, prompt: None, lane: None, caller_env };
    scratch.client.call_as(&CommandId::new(&session_id), &run).await?;

    let feed = Feed::after(&scratch.client.home, &session_id, 0);
    let changes = Changes::new(&scratch.client.home);
    let mut user = User {
        scratch,
        session_id,
        mock,
        feed,
        changes,
        children: HashSet::new(),
        answered: HashSet::new(),
        events: Vec::new(),
    };
    for (index, turn) in scenario.turns.iter().enumerate() {
        let at = format!("/turn/{index}");
        let from = user.events.len();
        user.scratch.pointer.clone_from(&at);
        let is_folder_unchanged = user.play(turn, folder, scenario.mode.is_none()).await?;
        let remembers = |mock: &MockModel| mock.has_heard_last(&scenario.turns[0].prompt);
        for (holds, key, text) in [
            (is_folder_unchanged, "steps", "the folder changed before anything was allowed"),
            (
                !turn.after_stop || user.mock.as_ref().is_none_or(remembers),
                "after_stop",
                "the agent forgot the conversation",
            ),
        ] {
            if !holds {
                findings.0.push((format!("{at}/{key}"), text.to_owned()));
            }
        }
        let scratch = &mut *user.scratch;
        let at = format!("{at}/expect");
        let session = scratch.client.call(&Find { session: user.session_id.clone() }).await?;
        findings.add(&at, expect::turn(&turn.expect, &user.events[from..], session.state));
        findings.add(&at, scratch.check_files(&session.dir, &turn.expect.files, &turn.expect.no_files).await?);
    }
    findings.0.extend(check::shape(&user.events).into_iter().map(|problem| (String::new(), problem)));
    Ok(())
}

/// An ask that has gone meanwhile needs no answer.
pub async fn answer(scratch: &mut Scratch, ask: &Ask, decision: Decision) -> Result<()> {
    match scratch.client.call(&Answer { ask: ask.ask_id.clone(), decision, terms: Default::default() }).await {
        Err(error) if !matches!(error.code, Code::AlreadyAnswered | Code::UnknownAsk) => Err(error),
        _ => Ok(()),
    }
}

impl User<'_> {
    /// Returns false if `is_guarded` and the folder changed before any ask was allowed.
    async fn play(&mut self, turn: &Turn, folder: &Path, is_guarded: bool) -> Result<bool> {
        let session = self.session_id.clone();
        if turn.after_stop {
            self.scratch.client.call(&Stop { session: session.clone() }).await?;
        }
        let mut untouched = if is_guarded { Some(self.scratch.fingerprint().await?) } else { None };
        let attachments: Vec<_> = turn.attach.iter().map(|path| folder.join(path)).collect();
        let text = if ["", "-"].contains(&turn.prompt.trim()) { "Go on." } else { &turn.prompt };
        let words = prompt::read(text.to_owned(), &attachments)?;
        let caller_env = self.scratch.caller_env();
        let send = Send { session: session.clone(), words, now: false, until_delivered: true, caller_env };
        self.scratch.client.call(&send).await?;
        let mut asks = 0;
        let mut is_folder_unchanged = true;
        let mut will_interrupt = turn.user == Some(UserAction::Interrupt);
        loop {
            let body = self.next().await?;
            if let Some(before) =
                untouched.as_ref().filter(|_| matches!(body, Body::System(System::Ask(_)) | Body::Result(_)))
            {
                is_folder_unchanged &= *before == self.scratch.fingerprint().await?;
            }
            let is_text = matches!(
                body,
                Body::StreamEvent { event: StreamEvent::ContentBlockDelta { delta: Delta::Text { .. }, .. }, .. }
            );
            match body {
                Body::Result(_) => return Ok(is_folder_unchanged),
                _ if will_interrupt
                    && asks >= turn.answers.len()
                    && (is_text || matches!(body, Body::System(System::Ask(_)))) =>
                {
                    will_interrupt = false;
                    self.scratch.client.call(&Interrupt { session: session.clone() }).await?;
                }
                Body::System(System::Ask(ask)) => {
                    let decision = turn.decision(asks, &ask);
                    untouched.take_if(|_| matches!(decision, Decision::Allow { .. }));
                    if let Some(mock) = &self.mock {
                        mock.note_answer(answer_of(&decision));
                    }
                    answer(self.scratch, &ask, decision).await?;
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
