//! Where each turn lies in the agent's own conversations. A branch or a rewind never changes one of
//! those: the agent goes on with a copy that is cut off at a bookmark.

use std::collections::{BTreeMap, BTreeSet};

use drover_protocol::domain::conversation::Bookmark;
use drover_protocol::session::event::{Body, Event, System};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    /// Every conversation that the session has used, the latest last.
    pub native_ids: Vec<String>,
    /// Where to cut the copy. This stays set until the copy has a message of its own, since an agent may not store
    /// the copy before that.
    pub fork: Option<Bookmark>,
    /// How many turns were held outside drover or on another machine, so that the agent lacks their files.
    pub adopted_turns: u64,
    /// Where the conversation stood at the end of each turn.
    ends: BTreeMap<u64, Bookmark>,
    latest: Option<Bookmark>,
}

impl Lineage {
    pub fn apply(&mut self, event: &Event) {
        if let Body::System(System::Adopted { .. } | System::Moved { .. }) = event.body {
            self.adopted_turns = self.ends.last_key_value().map_or(0, |(turn, _)| *turn);
        }
        match &event.body {
            Body::System(System::Init { native_id, .. } | System::Adopted { native_id })
                if self.native_ids.last() != Some(native_id) =>
            {
                self.native_ids.push(native_id.clone());
                // Unless it is a copy, another conversation holds nothing of the one before.
                self.latest.take_if(|latest| self.fork.is_none() && latest.native_id != *native_id);
            }
            Body::Assistant { .. } => self.fork = None,
            Body::System(System::Rescued { with_handoff: true, .. }) => {
                *self = Self { adopted_turns: self.adopted_turns, ..Self::default() };
            }
            Body::Result(result) => {
                self.latest = match result.bookmark.as_deref() {
                    Some(bookmark) => {
                        self.fork = None;
                        Some(bookmark.clone())
                    }
                    None => self.latest.take().map(|earlier| Bookmark { files_before: None, ..earlier }),
                };
                self.ends.extend(event.turn.zip(self.latest.clone()));
            }
            Body::System(System::Rewound { to_turn, .. }) => {
                self.latest = self.ends.get(to_turn).cloned();
                self.fork.clone_from(&self.latest);
            }
            Body::System(System::Branched { .. }) => {
                self.fork.clone_from(&self.latest);
                self.native_ids.clear();
            }
            _ => {}
        }
    }

    /// Every conversation that the session may go on with, copy or restore files from.
    pub fn conversations(&self) -> Vec<String> {
        let marked = self.ends.values().map(|bookmark| &bookmark.native_id);
        let all: BTreeSet<&String> = self.native_ids.iter().chain(marked).collect();
        all.into_iter().cloned().collect()
    }

    /// The first change of files in each conversation since `turn`. They are undone last to first.
    pub fn file_changes_since(&self, turn: u64) -> Vec<Bookmark> {
        let later = self.ends.iter().filter(|(ended, bookmark)| **ended > turn && bookmark.files_before.is_some());
        let mut changes: Vec<_> = later.map(|(_, bookmark)| bookmark.clone()).collect();
        changes.dedup_by(|later, first| later.native_id == first.native_id);
        changes
    }
}

#[cfg(test)]
mod tests {
    use drover_protocol::domain::turn::TurnResult;
    use serde_json::json;

    use super::*;

    /// `A` starts the conversation A, `a` is a turn in it, `-` one with no bookmark, and a digit a rewind.
    fn after(steps: &str) -> Lineage {
        let mut lineage = Lineage::default();
        let mut turn = 0;
        for step in steps.chars() {
            let native_id = step.to_ascii_lowercase().to_string();
            let body = if let Some(to_turn) = step.to_digit(10) {
                Body::System(System::Rewound { to_turn: to_turn.into(), files: false, command_id: String::new() })
            } else if step.is_uppercase() {
                let init = json!({"subtype": "init", "agent": "", "mode": "", "flags": {}, "native_id": native_id});
                Body::System(System::deserialize(init).unwrap())
            } else {
                turn += 1;
                let bookmark = Bookmark { native_id, end: turn.to_string(), files_before: Some(turn.to_string()) };
                Body::Result(TurnResult { bookmark: (step != '-').then(|| bookmark.into()), ..TurnResult::success("") })
            };
            lineage.apply(&Event { body, session_id: String::new(), seq: 0, at: 0, turn: Some(turn) });
        }
        lineage
    }

    fn name(bookmark: Bookmark) -> String {
        bookmark.native_id + &bookmark.end
    }

    #[test]
    fn a_rewind_forks_where_the_turn_left_the_conversation() {
        let cases = [
            ("Aaa1", Some("a1")),
            ("Aaa0", None),
            ("Aa-a2", Some("a1")),
            ("AaB-b2", None),
            ("Aaa1B-", Some("a1")),
            ("Aaa1Bb", None),
            ("Aaa1B-b3", Some("a1")),
            ("Aaa1Bb2", Some("a2")),
        ];
        for (steps, fork) in cases {
            assert_eq!(after(steps).fork.map(name).as_deref(), fork, "{steps}");
        }
    }

    #[test]
    fn files_go_back_through_every_conversation_since() {
        let changes = after("Aa-aa3Bbb").file_changes_since(1);
        assert_eq!(changes.into_iter().map(name).collect::<Vec<_>>(), ["a3", "b5"]);
    }
}
