//! What in a session or a run is worth telling the user. Each cause has an id of its own.

use drover_protocol::config::workflow::{RunState, RunView};
use drover_protocol::domain::account::Meter;
use drover_protocol::domain::ask::{Ask, AskKind};
use drover_protocol::domain::notify::{Notification, Occasion};
use drover_protocol::domain::state::State;
use drover_protocol::domain::turn::Outcome;
use drover_protocol::ids::LOCAL;
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::session::summary::Summary;
use drover_protocol::text::{clip, inert, tool_call};
use drover_protocol::{Code, Millis};

const FAILURE_IS_NEWS_MS: Millis = 24 * 60 * 60 * 1000;

/// `events` are those since the last look, or the results among them.
pub fn causes(machine: &str, session: &Summary, events: &[Event], now: Millis) -> Vec<Notification> {
    let notification = |key: String, occasion, detail: &str| {
        let name = clip(&inert(&session.name), 64);
        Notification {
            id: format!("{}/{key}", session.id),
            occasion,
            text: format!("{name} on {machine} {}", words_for(occasion)),
            detail: clip(&inert(detail), 300),
            session_id: session.id.clone(),
            session: name,
            machine: machine.to_owned(),
            at: now,
            ask_id: None,
            url: None,
        }
    };
    // A turn may wait for a limit's reset, or fail because of that limit. Both get one id, and so one notification.
    let reset =
        session.meters.get(session.billed_account()).and_then(Meter::blocked_until).filter(|&reset| reset > now);
    let limit = reset.map(|reset| format!("limit-{reset}"));
    // The turns before a branch or an adoption are copies.
    let own = events
        .rsplit(|event| matches!(event.body, Body::System(System::Branched { .. } | System::Adopted { .. })))
        .next()
        .unwrap_or_default();
    let results = own.iter().filter_map(|event| {
        let Body::Result(result) = &event.body else { return None };
        let key = event.seq.to_string();
        // "Finished" is not sent for a child, which reports to its parent, nor while more prompts are queued.
        let is_the_end =
            session.parent.is_none() && event.seq == session.result_seq && session.state() != State::Working;
        match (result.subtype, &result.error_code) {
            (_, Some(Code::RateLimited)) => {
                Some(notification(limit.clone().unwrap_or(key), Occasion::Limit, &result.result))
            }
            (Outcome::Error, _) => Some(notification(key, Occasion::Failed, &result.result)),
            (Outcome::Success, _) if is_the_end => Some(notification(key, Occasion::Finished, &result.result)),
            _ => None,
        }
    });
    let waits = limit.clone().filter(|_| session.in_turn).map(|key| notification(key, Occasion::Limit, ""));
    let asks = session.asks.iter().map(|ask| Notification {
        ask_id: Some(ask.ask_id.clone()),
        ..notification(ask.ask_id.clone(), Occasion::NeedsYou, &subject(ask, &session.dir))
    });
    results.chain(waits).chain(asks).collect()
}

/// A run's gates and its failure. The asks and the results of its agents are their sessions' causes.
pub fn causes_of_run(run: &RunView, now: Millis) -> Vec<Notification> {
    let notification = |key: &str, occasion, detail: &str| Notification {
        id: format!("{}/{key}", run.id),
        occasion,
        text: format!("the run {} {}", clip(&inert(&run.name), 64), words_for(occasion)),
        detail: clip(&inert(detail), 300),
        session_id: run.id.clone(),
        session: clip(&inert(&run.name), 64),
        machine: LOCAL.to_owned(),
        at: now,
        ask_id: None,
        url: None,
    };
    let gates = run.open_gates().map(|ask| {
        let question = ask.request.input["description"].as_str().unwrap_or_default();
        Notification { ask_id: Some(ask.ask_id.clone()), ..notification(&ask.ask_id, Occasion::NeedsYou, question) }
    });
    // An earlier release told of no failure, and those are not news.
    let is_news =
        |ended_at: &Millis| run.state == RunState::Failed && now.saturating_sub(*ended_at) < FAILURE_IS_NEWS_MS;
    let failure = run.ended_at.filter(is_news).zip(run.error.as_ref());
    gates
        .chain(failure.map(|(at, error)| notification(&format!("failed-{at}"), Occasion::Failed, &error.message)))
        .collect()
}

fn words_for(occasion: Occasion) -> &'static str {
    match occasion {
        Occasion::NeedsYou => "needs you",
        Occasion::Finished => "has finished",
        Occasion::Failed => "has failed",
        Occasion::Limit => "has hit a limit",
        Occasion::Paired => "has paired",
    }
}

fn subject(Ask { request, .. }: &Ask, dir: &str) -> String {
    match request.input["questions"][0]["question"].as_str().filter(|_| request.kind == AskKind::Question) {
        Some(question) => question.to_owned(),
        None => tool_call::headline(&request.tool_name, &request.input, dir),
    }
}

#[cfg(test)]
mod tests {
    use drover_protocol::Error;
    use drover_protocol::domain::account::LimitWindow;
    use drover_protocol::domain::turn::TurnResult;

    use super::*;

    const NOW: Millis = 1_000;

    /// The id and the occasion of each cause, after these events of a running turn.
    fn causes_after(bodies: Vec<Body>) -> Vec<(String, Occasion)> {
        let event = |(seq, body)| Event { body, session_id: "s".into(), seq, at: NOW, turn: Some(1) };
        let events: Vec<Event> = (1..).zip(bodies).map(event).collect();
        let mut session = Summary { id: "s".into(), ..Summary::default() };
        for event in &events {
            session.apply(event);
        }
        causes("box", &session, &events, NOW).into_iter().map(|cause| (cause.id, cause.occasion)).collect()
    }

    fn limits(used_percent: f64, resets_at: Millis) -> Body {
        let window = LimitWindow { name: "week".into(), used_percent: Some(used_percent), resets_at: Some(resets_at) };
        Body::System(System::Limits { windows: vec![window], original: serde_json::Value::Null })
    }

    fn failure(code: Code) -> Body {
        Body::Result(TurnResult::failed(Error::new(code, "no more hay")))
    }

    #[test]
    fn a_limit_is_one_cause_whether_the_turn_waits_or_fails() {
        let table = [
            (vec![limits(100.0, 5_000)], Some(("s/limit-5000", Occasion::Limit))),
            (vec![limits(100.0, 5_000), failure(Code::RateLimited)], Some(("s/limit-5000", Occasion::Limit))),
            (vec![failure(Code::RateLimited)], Some(("s/1", Occasion::Limit))),
            (vec![limits(100.0, 5_000), failure(Code::AgentDied)], Some(("s/2", Occasion::Failed))),
            (vec![limits(99.0, 5_000)], None),
            (vec![limits(100.0, NOW)], None),
        ];
        for (bodies, expected) in table {
            let expected = expected.map(|(id, occasion)| (id.to_owned(), occasion));
            assert_eq!(causes_after(bodies.clone()), expected.as_slice(), "{bodies:?}");
        }
    }
}
