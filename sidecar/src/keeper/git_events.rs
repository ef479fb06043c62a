//! What a keeper does around its git work: it plans the exchanges of a sandbox's commits, and takes the outcomes.

use drover_protocol::{Code, Error, Millis};
use drover_system::clock;
use drover_system::log::Cause;

use super::Keeper;
use super::git_worker::{AfterExchange, GitEvent};

/// How often a sandbox's commits are taken into the repository while its agent may be making some.
const EXCHANGE_MS: Millis = 1_000;

impl Keeper {
    pub(super) fn plan_exchange(&mut self) {
        let may_commit = self.session.summary().in_turn || self.session.config().manifest.is_terminal();
        if self.git.is_confined() && self.agent.is_some() && may_commit {
            self.exchange_due.get_or_insert_with(|| clock::now() + EXCHANGE_MS);
        }
    }

    pub(super) fn exchange(&mut self, then: AfterExchange) {
        self.exchange_due = None;
        if self.git.is_confined() && !self.is_being_removed {
            self.git.exchange(then)
        } else {
            self.after_exchange(then)
        }
    }

    fn after_exchange(&mut self, then: AfterExchange) {
        match then {
            AfterExchange::Nothing => {}
            AfterExchange::Call(caller, request) => self.session.call(clock::now(), caller, &request),
            AfterExchange::CallerLeft(caller) => self.session.caller_left(clock::now(), caller),
            AfterExchange::Start => self.go_on_starting(true),
        }
    }

    pub(super) fn handle_git_event(&mut self, event: GitEvent) {
        match event {
            GitEvent::Done(outcome) => {
                if let Err(error) = &outcome.changed {
                    tracing::warn!("a checkpoint or an undo has failed: {}", error.for_log());
                }
                self.session.git_done(clock::now(), outcome);
            }
            GitEvent::Exchanged(outcome, waiting) => {
                let was_failing = std::mem::replace(&mut self.is_exchange_failing, outcome.is_err());
                if let Some(error) =
                    outcome.err().filter(|_| !was_failing && self.session.summary().departure.is_none())
                {
                    tracing::warn!("can't take the sandbox's commits: {}", error.for_log());
                    self.session
                        .warn(format!("what is committed in the sandbox has not reached the repository: {error}"));
                }
                waiting.into_iter().for_each(|then| self.after_exchange(then));
            }
            GitEvent::Named => {}
            GitEvent::Lent(outcome) => {
                if let Err(error) = outcome {
                    tracing::warn!("can't give the agent its MCP servers: {}", error.for_log());
                    self.session.warn(format!("the agent gets no MCP servers: {error}"));
                }
                self.go_on_starting(false);
            }
        }
    }

    fn go_on_starting(&mut self, has_exchanged: bool) {
        match self.git.release(has_exchanged).filter(|_| !self.is_being_removed) {
            Some(held) => held.into_iter().rev().for_each(|effect| self.backlog.push_front(effect)),
            None => {
                self.end_loan();
                self.session
                    .agent_gone(clock::now(), Error::new(Code::Interrupted, "the agent was ended before it started"));
            }
        }
    }
}
