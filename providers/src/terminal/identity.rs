//! Which of the agent's conversations a terminal holds. Only a source that is sure of it counts.

use drover_protocol::Millis;

/// File times are coarser than the clock.
const SLACK_MS: Millis = 50;

/// An entry of the agent's own store, in the session's folder, that no other session holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub id: String,
    pub created_at: Millis,
    pub updated_at: Millis,
}

#[derive(Debug, Default)]
pub struct Identity {
    id: Option<String>,
    /// An agent stores no conversation that has had no turn, so it could not be resumed.
    has_content: bool,
    /// Hooks tell of every change.
    is_hooked: bool,
    /// Something was typed that may have changed the conversation.
    may_have_changed: bool,
}

impl Identity {
    pub fn new(id: Option<String>, has_content: bool) -> Self {
        Self { id, has_content, ..Self::default() }
    }

    pub fn to_resume(&self) -> Option<&str> {
        self.id.as_deref().filter(|_| self.has_content)
    }

    pub fn is_another(&self, id: &str) -> bool {
        self.is_hooked && self.id.as_deref() != Some(id)
    }

    pub fn record_hook(&mut self, id: &str) {
        if is_safe_id(id) {
            self.has_content &= self.id.as_deref() == Some(id);
            self.id = Some(id.to_owned());
            self.is_hooked = true;
        }
    }

    pub fn worked(&mut self) {
        self.has_content = true;
    }

    pub fn mark_uncertain(&mut self) {
        self.may_have_changed = true;
    }

    pub fn cleared(&mut self) {
        self.id = None;
        self.has_content = false;
        self.is_hooked = false;
    }

    pub fn needs_the_store(&self) -> bool {
        !self.is_hooked && (self.id.is_none() || self.may_have_changed)
    }

    /// A turn began at `turn_at`, so our conversation is among those that were written to since.
    pub fn settle(&mut self, mut listed: Vec<Listed>, started_at: Millis, turn_at: Millis) {
        listed.retain(|entry| entry.updated_at + SLACK_MS >= turn_at);
        if !self.is_hooked && !listed.iter().any(|entry| Some(&entry.id) == self.id.as_ref()) {
            self.id = match &listed[..] {
                [only] if only.created_at + SLACK_MS >= started_at && is_safe_id(&only.id) => Some(only.id.clone()),
                _ => None,
            };
        }
        self.may_have_changed = false;
    }
}

/// The id goes on a command line, so it must not look like a flag.
fn is_safe_id(id: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    id.len() <= 200 && id.starts_with(|first: char| first.is_ascii_alphanumeric()) && id.chars().all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_store_counts_only_where_it_leaves_one_match() {
        // The process started at 1000, and the turn at 5000.
        let cases = [
            (None, vec![("a", 5100, 6000), ("old", 10, 20)], Some("a")),
            (None, vec![("a", 5100, 6000), ("b", 5200, 6000)], None),
            (None, vec![("a", 2000, 6000), ("b", 2000, 3000)], Some("a")),
            (None, vec![("older", 10, 6000)], None),
            (None, vec![("--yolo", 5100, 6000)], None),
            (Some("a"), vec![("a", 10, 6000), ("b", 5200, 6000)], Some("a")),
            (Some("a"), vec![("a", 10, 3000), ("cleared", 4000, 6000)], Some("cleared")),
            (Some("a"), vec![("a", 10, 3000)], None),
        ];
        for (known, listed, expected) in cases {
            let mut identity = Identity::new(known.map(str::to_owned), true);
            let entry =
                |&(id, created_at, updated_at): &(&str, _, _)| Listed { id: id.to_owned(), created_at, updated_at };
            identity.settle(listed.iter().map(entry).collect(), 1000, 5000);
            assert_eq!(identity.to_resume(), expected, "{listed:?}");
        }
    }
}
