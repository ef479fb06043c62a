//! A turn that hits a plan limit stays open where the user has opted in, and goes on under another
//! account or after the reset.

use drover_protocol::domain::account::{FAIL, Meter, WAIT};
use drover_protocol::domain::content::Block;
use drover_protocol::domain::conversation::Choices;
use drover_protocol::domain::turn::{Outcome, TurnResult};
use drover_protocol::session::event::{Body, System};
use drover_protocol::{Code, Millis};

use super::agent::Ending;
use super::{QueuedPrompt, Session};

/// The agent has the turn's prompt already, and must not get it twice.
const GO_ON: &str = "A usage limit cut you off. Go on from where you were.";

/// An agent that is refused this often in one turn, after each reset, will not get through.
const MOST_WAITS: u32 = 12;

/// The plan limits that the running turn has hit.
#[derive(Debug, Default)]
pub(super) struct LimitRetries {
    /// No agent starts before this.
    pub until: Option<Millis>,
    /// The accounts that have hit their limit since the last wait, with their reset where it is known.
    spent: Vec<(String, Option<Millis>)>,
    waits: u32,
    parts: Vec<TurnResult>,
}

impl LimitRetries {
    /// Counts what the turn used before each limit.
    pub fn add_to(self, result: &mut TurnResult) {
        for part in self.parts {
            result.total_cost_usd = match (result.total_cost_usd, part.total_cost_usd) {
                (Some(later), Some(earlier)) => Some(later + earlier),
                (later, earlier) => later.or(earlier),
            };
            result.bookmark = result.bookmark.take().or_else(|| part.bookmark.clone());
            if let (Some(bookmark), Some(earlier)) = (&mut result.bookmark, part.bookmark) {
                bookmark.files_before = earlier.files_before.or(bookmark.files_before.take());
            }
            if let Some(used) = &part.usage {
                result.usage.get_or_insert_default().add(used);
            }
        }
    }

    /// The account to go on under, and the reset to wait for first.
    fn next(&mut self, steps: &[String]) -> Option<(String, Option<Millis>)> {
        let is_fresh = |step: &&String| *step != WAIT && self.spent.iter().all(|(spent, _)| spent != *step);
        let steps = steps.split(|step| step == FAIL).next().unwrap_or_default();
        if let Some(account) = steps.iter().find(is_fresh) {
            return Some((account.clone(), None));
        }
        if !steps.iter().any(|step| step == WAIT) || self.waits == MOST_WAITS {
            return None;
        }
        self.waits += 1;
        self.spent.drain(..).filter(|(_, reset)| reset.is_some()).min_by_key(|(_, reset)| *reset)
    }
}

impl Session {
    /// Returns whether the turn goes on in spite of this result.
    pub(super) fn retry_after_limit(&mut self, result: &TurnResult) -> bool {
        if result.error_code != Some(Code::RateLimited) || self.agent.as_ref().is_none_or(|agent| agent.interrupted) {
            return false;
        }
        let journal_state = &self.encoder.state;
        let now = self.encoder.now;
        let billed = journal_state.summary.billed_account().to_owned();
        self.limit_retries
            .spent
            .push((billed.clone(), journal_state.summary.meters.get(&billed).and_then(Meter::blocked_until)));
        let Some((account, reset)) =
            self.limit_retries.next(journal_state.choices.on_limit.as_ref().unwrap_or(&self.config.on_limit))
        else {
            return false;
        };
        // The vendor's clock may differ from ours, so the wait has a margin. It grows with each wait that didn't help.
        self.limit_retries.until =
            reset.map(|reset| reset.max(now).saturating_add(250 << (2 * self.limit_retries.waits.min(5))));
        let when = self.limit_retries.until.map(|until| format!(" in {} min", (until - now).div_ceil(60_000)));
        let cause = result.result.lines().next().unwrap_or_default();
        let when = when.unwrap_or_default();
        self.encoder.write(Body::notice(format!("{cause}\nthe turn goes on{when} under the account {account}")));
        if account != billed {
            let choices = Choices { account: Some(account), ..Choices::default() };
            self.encoder.write(Body::System(System::Changed { choices, command_id: None }));
        }
        self.encoder.close_tools(false, Outcome::Error);
        self.limit_retries.parts.insert(0, result.clone());
        self.undelivered = Some(QueuedPrompt { id: String::new(), content: vec![Block::text(GO_ON)] });
        self.end_agent(Ending::Retry);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounts_are_tried_in_order_and_then_the_first_reset_is_waited_for() {
        let cases = [
            ("", &[("a", Some(5))][..], None),
            ("wait", &[("a", Some(5))], Some(("a", Some(5)))),
            ("wait", &[("a", None)], None),
            ("a b c", &[("a", None)], Some(("b", None))),
            ("a b", &[("a", Some(5)), ("b", Some(3))], None),
            ("wait b", &[("a", Some(5))], Some(("b", None))),
            ("b c wait", &[("a", Some(5)), ("b", Some(3)), ("c", None)], Some(("b", Some(3)))),
            ("fail b", &[("a", Some(5))], None),
        ];
        for (steps, spent, expected) in cases {
            let spent = spent.iter().map(|(account, reset)| (account.to_string(), *reset)).collect();
            let next = LimitRetries { spent, ..LimitRetries::default() }
                .next(&steps.split_whitespace().map(str::to_owned).collect::<Vec<_>>());
            assert_eq!(next.as_ref().map(|(account, reset)| (account.as_str(), *reset)), expected, "{steps}");
        }
    }
}
