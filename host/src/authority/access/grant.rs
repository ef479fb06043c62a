//! A grant's life, as a state machine.

use drover_protocol::domain::access::{Grant, GrantState, Scope, Scopes};
use drover_protocol::{Code, Error, Millis, Result};

pub const HOUR_MS: Millis = 60 * 60 * 1000;

/// A grant that has not been used for so long ends.
const IDLE_MS: Millis = HOUR_MS;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GrantEvent {
    /// A duration past the request's is cut to that, and no scopes means all of the request's.
    Allow {
        by: &'static str,
        for_ms: Option<Millis>,
        scopes: Scopes,
    },
    Deny(String),
    Use(String),
    Tick,
    /// By the user, or because its session, its call or its target has gone.
    Revoke(&'static str),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub grant: Grant,
    /// The kind and the detail of the step's audit row.
    pub kind: &'static str,
    pub detail: String,
    /// What the session has to be told.
    pub note_for_agent: Option<String>,
}

/// When an active grant expires, or has been idle for too long.
pub fn deadline(grant: &Grant) -> Option<Millis> {
    let idle_at = grant.used_at.map(|used_at| used_at.saturating_add(IDLE_MS));
    grant.expires_at.into_iter().chain(idle_at).min().filter(|_| grant.state == GrantState::Active)
}

pub fn is_usable(grant: &Grant, now: Millis) -> bool {
    deadline(grant).is_some_and(|deadline| now < deadline)
}

/// None if nothing changes.
pub fn step(grant: &Grant, event: GrantEvent, now: Millis) -> Result<Option<Step>> {
    use GrantState::{Active, Denied, Expired, Requested, Revoked};
    let mut next = grant.clone();
    let (state, kind, detail) = match (grant.state, event) {
        (Requested, GrantEvent::Allow { by, for_ms, scopes }) => {
            next.scopes = narrowed(grant, scopes)?;
            next.duration_ms = for_ms.map_or(grant.duration_ms, |wanted| wanted.min(grant.duration_ms));
            next.expires_at = Some(now.saturating_add(next.duration_ms));
            next.used_at = Some(now);
            (Active, "allowed", format!("{} for {} s, by {by}", Scope::list(&next.scopes), next.duration_ms / 1000))
        }
        (Requested, GrantEvent::Deny(why)) => (Denied, "denied", why),
        (Requested | Active, GrantEvent::Revoke(why)) => (Revoked, "revoked", why.to_owned()),
        (Active, GrantEvent::Use(command)) if is_usable(grant, now) => {
            next.used_at = Some(now);
            (Active, "used", command)
        }
        (Active, GrantEvent::Tick) if !is_usable(grant, now) => {
            let why =
                if deadline(grant) == grant.expires_at { "its time is up" } else { "it was not used for an hour" };
            (Expired, "expired", why.to_owned())
        }
        (_, GrantEvent::Tick | GrantEvent::Revoke(_)) => return Ok(None),
        (_, GrantEvent::Use(_)) => {
            return Err(Error::new(Code::Denied, format!("the grant for {} has ended", grant.target)));
        }
        (_, GrantEvent::Allow { .. } | GrantEvent::Deny(_)) => {
            return Err(drover_protocol::domain::ask::already_answered());
        }
    };
    let note_for_agent = (grant.state == Active && state != Active)
        .then(|| format!("Your access to {} ({}) has ended: {detail}.", grant.target, Scope::list(&grant.scopes)));
    Ok(Some(Step { grant: Grant { state, ..next }, kind, detail, note_for_agent }))
}

pub fn narrowed(grant: &Grant, scopes: Scopes) -> Result<Scopes> {
    if !scopes.is_subset(&grant.scopes) {
        return Err(Error::new(Code::Usage, format!("the request is only for: {}", Scope::list(&grant.scopes)))
            .hint("name some of those"));
    }
    Ok(if scopes.is_empty() { grant.scopes.clone() } else { scopes })
}

#[cfg(test)]
pub mod tests {
    use GrantState::*;
    use proptest::prelude::*;

    use super::*;

    pub fn grant(state: GrantState) -> Grant {
        let (id, session_id, session, machine, target, purpose) = Default::default();
        let scopes = [Scope::Read, Scope::Write].into();
        let is_active = state == Active;
        let expires_at = is_active.then_some(3 * HOUR_MS);
        let used_at = is_active.then_some(0);
        Grant {
            id,
            state,
            session_id,
            session,
            machine,
            since_seq: 0,
            target,
            scopes,
            duration_ms: 3 * HOUR_MS,
            purpose,
            requested_at: 0,
            expires_at,
            used_at,
        }
    }

    fn allow(for_ms: Option<Millis>, scopes: &[Scope]) -> GrantEvent {
        GrantEvent::Allow { by: "", for_ms, scopes: scopes.iter().copied().collect() }
    }

    fn events() -> [GrantEvent; 5] {
        [
            allow(None, &[]),
            GrantEvent::Deny(String::new()),
            GrantEvent::Use(String::new()),
            GrantEvent::Tick,
            GrantEvent::Revoke(""),
        ]
    }

    #[test]
    fn every_state_meets_every_event() {
        // Allow, deny, use, tick, revoke. `-` changes nothing, `!` is refused, and `+` tells the session.
        let table = [
            (Requested, 0, "Active Denied ! - Revoked"),
            (Requested, 9 * HOUR_MS, "Active Denied ! - Revoked"),
            (Active, HOUR_MS - 1, "! ! Active - Revoked+"),
            (Active, HOUR_MS, "! ! ! Expired+ Revoked+"),
            (Denied, 0, "! ! ! - -"),
            (Revoked, 0, "! ! ! - -"),
            (Expired, 0, "! ! ! - -"),
        ];
        for (state, now, expected) in table {
            let outcome = |event| match step(&grant(state), event, now) {
                Ok(Some(step)) => {
                    format!("{:?}{}", step.grant.state, if step.note_for_agent.is_some() { "+" } else { "" })
                }
                Ok(None) => "-".to_owned(),
                Err(_) => "!".to_owned(),
            };
            assert_eq!(events().map(outcome).join(" "), expected, "{state:?} at {now}");
        }
    }

    #[test]
    fn the_user_can_shorten_and_narrow_but_not_widen() {
        let allowed = |event| {
            step(&grant(Requested), event, 5)
                .map(|step| step.unwrap().grant)
                .map(|it| (it.expires_at.unwrap(), it.scopes.len()))
        };
        assert_eq!(allowed(allow(Some(60), &[Scope::Read])).unwrap(), (65, 1));
        assert_eq!(allowed(allow(Some(u64::MAX), &[])).unwrap(), (3 * HOUR_MS + 5, 2));
        assert_eq!(allowed(allow(None, &[Scope::Delete])).unwrap_err().code, Code::Usage);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 256, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_use_comes_before_the_allow_or_after_an_end(steps in prop::collection::vec((prop_oneof![0_usize..5, Just(2)], 0..HOUR_MS * 5 / 4), 0..12)) {
            let mut held = grant(Requested);
            let mut now = 0;
            let mut allowed_at = None;
            let mut used_at = 0;
            let mut has_ended = false;
            for (event, wait) in steps {
                now += wait;
                let Ok(Some(step)) = step(&held, events()[event].clone(), now) else { continue };
                prop_assert!(!has_ended);
                match step.kind {
                    "allowed" => prop_assert!(allowed_at.replace(now).is_none()),
                    "used" => prop_assert!(now < allowed_at.unwrap() + 3 * HOUR_MS && now < used_at + HOUR_MS),
                    _ => has_ended = true,
                }
                held = step.grant;
                used_at = now;
            }
        }
    }
}
