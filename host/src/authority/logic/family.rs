//! Who is whose child, and how far a family may grow.

use drover_protocol::broker::DelegationPolicy;
use drover_protocol::domain::state::State;
use drover_protocol::session::summary::Summary;
use drover_protocol::{Code, Error, Result};

/// Children before grandchildren. A box names the parents of the sessions that have no record, so
/// parents may form a circle. Each session is listed once all the same.
pub fn descendants<'a>(all: &[&'a Summary], of: &str) -> Vec<&'a Summary> {
    let mut others: Vec<&Summary> =
        all.iter().copied().filter(|session| session.parent.is_some() && session.id != of).collect();
    let mut found: Vec<&Summary> = others.extract_if(.., |session| session.parent.as_deref() == Some(of)).collect();
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(others.extract_if(.., |session| session.parent.as_ref() == Some(&parent.id)));
        next += 1;
    }
    found
}

/// The sessions that a user's session has started, as one of them sees it.
pub struct Family<'a> {
    pub root: &'a Summary,
    pub below_root: Vec<&'a Summary>,
    /// The depth of that one session. The root's is 0.
    depth: u32,
}

impl<'a> Family<'a> {
    pub fn of(all: &[&'a Summary], member: &'a Summary) -> Self {
        let parent =
            |child: &&'a Summary| all.iter().copied().find(|session| Some(&session.id) == child.parent.as_ref());
        let line: Vec<&Summary> = std::iter::successors(Some(member), parent).take(all.len().max(1)).collect();
        let root = line.last().copied().unwrap_or(member);
        // A parent that was removed still counts.
        let depth = line.iter().filter(|session| session.parent.is_some()).count() as u32;
        Self { root, below_root: descendants(all, &root.id), depth }
    }

    pub fn may_have_another(&self, policy: &DelegationPolicy) -> Result<()> {
        if self.depth >= policy.depth {
            return Err(capped(format!("delegation may go {} deep", policy.depth), "depth"));
        }
        self.may_wake_one(policy)
    }

    pub fn may_wake_one(&self, policy: &DelegationPolicy) -> Result<()> {
        if self.below_root.iter().filter(|session| session.state() != State::Done).count() >= policy.count as usize {
            return Err(capped(
                format!("this family may have {} children that are not cancelled", policy.count),
                "count",
            ));
        }
        self.may_spend(policy)
    }

    pub fn may_spend(&self, policy: &DelegationPolicy) -> Result<()> {
        let meters = || self.below_root.iter().flat_map(|session| session.meters.values());
        let usd: f64 = meters().filter_map(|meter| meter.total_cost_usd).sum();
        let tokens = meters().flat_map(|meter| [meter.input_tokens, meter.output_tokens]).fold(0, u64::saturating_add);
        if usd >= policy.usd {
            return Err(capped(format!("this family's children have spent ${usd:.2} of ${:.2}", policy.usd), "usd"));
        }
        if tokens >= policy.tokens {
            let message = format!("this family's children have used {tokens} of {} tokens", policy.tokens);
            return Err(capped(message, "tokens"));
        }
        Ok(())
    }
}

fn capped(message: String, flag: &str) -> Error {
    Error::new(Code::Forbidden, message)
        .hint(format!("do the work yourself, or have the user run: drover delegation limit --{flag} N"))
}

#[cfg(test)]
mod tests {
    use drover_protocol::domain::account::Meter;
    use drover_protocol::domain::state::Hold;

    use super::*;

    /// `b<a` is a child of `a`. With `.` it is stopped, and with `$` it has spent a dollar.
    fn sessions(words: &str) -> Vec<Summary> {
        let session = |word: &str| Summary {
            id: word[..1].to_owned(),
            parent: word.split_once('<').map(|(_, parent)| parent[..1].to_owned()),
            hold: word.contains('.').then_some(Hold::Stopped),
            meters: [(String::new(), Meter { total_cost_usd: word.contains('$').then_some(1.0), ..Meter::default() })]
                .into(),
            ..Summary::default()
        };
        words.split(' ').map(session).collect()
    }

    #[test]
    fn depth_count_and_spend_are_those_of_the_whole_family() {
        let policy = DelegationPolicy { depth: 2, count: 3, usd: 2.0, ..DelegationPolicy::default() };
        // The first one delegates.
        let cases = [
            ("a$ b<a$ x y<x$ z<x", None),
            ("b<a a c<b", None),
            ("c<b a b<a", Some("2 deep")),
            ("c<b b<a", Some("2 deep")),
            ("a<b b<a", Some("2 deep")),
            ("b<a a c<a d<c", Some("3 children")),
            ("b<a a c<a. d<c", None),
            ("b<a a c<a.$ d<c$", Some("$2.00 of")),
        ];
        for (words, refusal) in cases {
            let sessions = sessions(words);
            let outcome = Family::of(&sessions.iter().collect::<Vec<_>>(), &sessions[0]).may_have_another(&policy);
            assert_eq!(
                outcome.err().map(|error| error.message.contains(refusal.unwrap())),
                refusal.map(|_| true),
                "{words}"
            );
        }
    }
}
