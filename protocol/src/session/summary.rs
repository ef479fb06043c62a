//! The current state of a session, computed by applying its events in order.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Millis;
use crate::domain::access::GuardedTool;
use crate::domain::account::{DEFAULT_ACCOUNT, Meter, Spend};
use crate::domain::ask::{Ask, StandingApproval};
use crate::domain::lane::{Departure, Landing, Lane, PullRequest};
use crate::domain::state::{Hold, State};
use crate::domain::turn::{ContextUse, Outcome};
use crate::session::event::{Body, BrokerCall, Event, System};
use crate::session::title::{title_of, title_of_prompt};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Summary {
    pub id: String,
    pub name: String,
    pub agent: String,
    pub dir: String,
    pub mode: String,
    pub model: Option<String>,
    pub native_id: Option<String>,
    pub account: Option<String>,
    /// That of the agent's process, which a running turn keeps.
    pub billed_account: Option<String>,
    /// By account.
    pub meters: BTreeMap<String, Meter>,
    pub hold: Option<Hold>,
    /// The ids of the prompts that wait, oldest first.
    pub queue: Vec<String>,
    pub asks: Vec<Ask>,
    /// The latest turn, running or not.
    pub turn: u64,
    pub in_turn: bool,
    pub last_outcome: Option<Outcome>,
    pub last_seq: u64,
    pub created_at: Millis,
    pub updated_at: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<Lane>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub departure: Option<Departure>,
    /// How often it has moved. Of two copies, the one with the higher epoch is the session.
    pub epoch: u64,
    /// If its latest move was a rescue: the last event of that backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescued_after: Option<u64>,
    pub parent: Option<String>,
    pub owner: Option<String>,
    pub status: Option<String>,
    pub calls: Vec<BrokerCall>,
    /// Of the latest `result`.
    pub result_seq: u64,
    pub effort: Option<String>,
    pub hourly: Vec<Spend>,
    pub terminal: bool,
    pub sandboxed: bool,
    /// Of the latest event that shows it stopped.
    pub stopped_seq: u64,
    pub guarded: Vec<GuardedTool>,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub always: Vec<StandingApproval>,
    /// The latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed: Option<Landing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequest>,
    /// The agent's own, else the start of the first prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<ContextUse>,
    /// How many turns have changed files and have not been undone.
    pub changing_turns: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
}

impl Summary {
    pub fn state(&self) -> State {
        match self.hold {
            _ if !self.asks.is_empty() => State::NeedsYou,
            _ if self.in_turn => State::Working,
            Some(Hold::Stopped) => State::Done,
            Some(Hold::Paused) => State::Paused,
            _ if self.queue.is_empty() => State::Idle,
            Some(Hold::Interrupted) => State::Paused,
            None => State::Working,
        }
    }

    /// Advances past an event that changes nothing else, such as a `stream_event`.
    pub fn skip(&mut self, seq: u64, at: Millis) {
        self.last_seq = seq;
        self.updated_at = at;
    }

    pub fn billed_account(&self) -> &str {
        self.billed_account.as_deref().unwrap_or(DEFAULT_ACCOUNT)
    }

    fn note_spend(&mut self, used: &Meter) {
        const HOUR_MS: Millis = 60 * 60 * 1000;
        let at = self.updated_at / HOUR_MS * HOUR_MS;
        let tokens = used.input_tokens.saturating_add(used.output_tokens);
        if tokens > 0 && self.hourly.last().is_none_or(|last| last.at != at) {
            self.hourly.retain(|earlier| at.saturating_sub(earlier.at) < 30 * 24 * HOUR_MS);
            self.hourly.push(Spend { at, ..Spend::default() });
        }
        if let Some(last) = self.hourly.last_mut() {
            last.add(tokens, used.total_cost_usd.unwrap_or(0.0));
        }
    }

    fn bill(&mut self, used: &Meter) {
        if *used != Meter::default() {
            self.meters.entry(self.billed_account().to_owned()).or_default().add(used);
        }
    }

    pub fn apply(&mut self, event: &Event) {
        self.skip(event.seq, event.at);
        if let Some(turn) = event.turn {
            self.turn = turn;
            self.in_turn = true;
        }
        match &event.body {
            Body::User { prompt_id: Some(started), message, .. } => {
                self.queue.retain(|waiting| waiting != started);
                if self.title.is_none() && self.turn <= 1 {
                    self.title = title_of_prompt(&message.content);
                }
            }
            Body::Result(result) => {
                self.in_turn = false;
                self.last_outcome = Some(result.subtype);
                self.result_seq = event.seq;
                self.note_spend(&Meter::of_turn(result));
                self.bill(&Meter::of_turn(result));
            }
            Body::System(System::Created {
                name,
                agent,
                dir,
                mode,
                parent,
                owner,
                account,
                terminal,
                sandboxed,
                model,
                effort,
                ..
            }) => {
                self.model.clone_from(model);
                self.effort.clone_from(effort);
                self.terminal = *terminal;
                self.sandboxed = *sandboxed;
                self.account.clone_from(account);
                self.id.clone_from(&event.session_id);
                self.name.clone_from(name);
                self.agent.clone_from(agent);
                self.dir.clone_from(dir);
                self.mode.clone_from(mode);
                self.created_at = event.at;
                self.parent = parent.clone();
                self.owner = owner.clone();
            }
            Body::System(System::Init { model, mode, native_id, .. }) => {
                self.model.clone_from(model);
                self.mode.clone_from(mode);
                // Some agents name a new conversation only once it has a prompt.
                self.native_id = Some(native_id.clone()).filter(|id| !id.is_empty());
                self.billed_account.clone_from(&self.account);
            }
            Body::System(System::Limits { windows, .. }) if !windows.is_empty() => {
                self.bill(&Meter { windows: windows.clone(), reported_at: Some(event.at), ..Meter::default() });
            }
            Body::System(System::Changed { choices, command_id }) => {
                // A user who sets a mode expects no earlier `always` to loosen it.
                if choices.mode.is_some() && command_id.is_some() {
                    self.always.clear();
                }
                self.model = choices.model.clone().or(self.model.take());
                self.effort = choices.effort.clone().or(self.effort.take());
                self.account = choices.account.clone().or(self.account.take());
                self.mode = choices.mode.clone().unwrap_or(std::mem::take(&mut self.mode));
            }
            // The agent makes its copy of the conversation with the next prompt.
            Body::System(System::Rewound { .. } | System::Branched { .. }) => self.native_id = None,
            Body::System(System::Adopted { native_id }) => self.native_id = Some(native_id.clone()),
            Body::System(System::Status { text }) => self.status = Some(text.clone()).filter(|text| !text.is_empty()),
            Body::System(System::Call(call)) => self.calls.push(call.clone()),
            Body::System(System::CallEnded { call_id, .. }) => self.calls.retain(|call| call.call_id != *call_id),
            Body::System(System::Lane(lane)) => self.lane = Some(lane.clone()),
            Body::System(System::Landed(landing)) => self.landed = Some(landing.clone()),
            Body::System(System::Published(request)) => self.pull_request = Some(request.clone()),
            Body::System(System::Restored { name }) => {
                self.name.clone_from(name);
                self.always.clear();
                self.archived = false;
            }
            Body::System(System::Renamed { name, .. }) => self.name.clone_from(name),
            Body::System(System::Archived { .. }) => self.archived = true,
            Body::System(System::Title { text }) => self.title = title_of(text).or(self.title.take()),
            &Body::System(System::Context { used_tokens, max_tokens }) => {
                let max_tokens = max_tokens.or(self.context.and_then(|known| known.max_tokens));
                self.context = Some(ContextUse { used_tokens, max_tokens });
            }
            Body::System(System::Checkpoint { files, .. }) if !files.is_empty() => {
                self.changing_turns = self.changing_turns.saturating_add(1);
            }
            Body::System(System::Undone { redo, .. }) => {
                self.changing_turns = self.changing_turns.saturating_add_signed(if *redo { 1 } else { -1 });
            }
            Body::System(System::Sealed(departure)) => self.departure = Some(departure.clone()),
            Body::System(System::Unsealed) => self.departure = None,
            Body::System(System::Rescued { epoch, after_seq, with_handoff }) => {
                self.epoch = *epoch;
                self.rescued_after = Some(*after_seq);
                self.native_id.take_if(|_| *with_handoff);
            }
            Body::System(System::Moved { dir, .. }) => {
                self.rescued_after = None;
                self.departure = None;
                self.lane = None;
                self.epoch = self.epoch.saturating_add(1);
                // The `always` answers were given for another machine.
                self.always.clear();
                self.dir.clone_from(dir);
            }
            Body::System(System::Guarded { tools }) => self.guarded.clone_from(tools),
            Body::System(System::State { hold, .. }) => {
                self.hold = *hold;
                if *hold == Some(Hold::Stopped) {
                    self.stopped_seq = event.seq;
                }
            }
            Body::System(System::Queued { prompt_id, .. }) => self.queue.push(prompt_id.clone()),
            Body::System(System::Dequeued { prompt_ids, .. }) => self.queue.retain(|id| !prompt_ids.contains(id)),
            Body::System(System::Ask(ask)) => self.asks.push(ask.clone()),
            Body::System(System::AskResolved { ask_id, .. }) => self.asks.retain(|ask| ask.ask_id != *ask_id),
            Body::System(System::AlwaysAllowed { ask_id, tool_name, covers }) => self.always.push(StandingApproval {
                ask_id: ask_id.clone(),
                tool_name: tool_name.clone(),
                covers: covers.clone(),
                at: event.at,
            }),
            Body::System(System::TakenBack { ask_ids, .. }) => self.always.retain(|it| !ask_ids.contains(&it.ask_id)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::ask::AskRequest;

    #[test]
    fn the_state_follows_from_turn_asks_hold_and_queue() {
        use {Hold::*, State as S};
        // In a turn, an open ask, the hold, a queued prompt.
        let table = [
            (false, false, None, false, S::Idle),
            (false, false, None, true, S::Working),
            (true, false, None, false, S::Working),
            (true, false, Some(Paused), true, S::Working),
            (true, true, Some(Paused), false, S::NeedsYou),
            (false, false, Some(Paused), false, S::Paused),
            (false, false, Some(Interrupted), false, S::Idle),
            (false, false, Some(Interrupted), true, S::Paused),
            (false, false, Some(Stopped), true, S::Done),
        ];
        for (in_turn, asking, hold, queued, expected) in table {
            let ask = Ask { ask_id: "a".into(), request: AskRequest::permission("Bash", json!({}), None, false) };
            let summary = Summary {
                in_turn,
                hold,
                asks: asking.then_some(ask).into_iter().collect(),
                queue: queued.then(|| "p".to_owned()).into_iter().collect(),
                ..Summary::default()
            };
            assert_eq!(summary.state(), expected, "{summary:?}");
        }
    }
}
