//! All that a keeper needs to know of its journal, as a fold over it.

use std::collections::BTreeMap;

use drover_protocol::Millis;
use drover_protocol::domain::content::Block;
use drover_protocol::domain::conversation::Choices;
use drover_protocol::domain::state::State;
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::session::sdk_fields::SdkFields;
use drover_protocol::session::summary::Summary;
use serde::{Deserialize, Serialize};

use super::lineage::Lineage;
use super::notes::Notes;
use super::worktree::Changes;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JournalState {
    pub summary: Summary,
    /// Each command that took effect, with the `seq` of its event. A command's id is journalled in the same line
    /// as its effect, so no crash can leave one without the other.
    pub recorded: BTreeMap<String, u64>,
    /// Tool calls that have no result yet, each with its parent.
    pub open_tools: Vec<(String, Option<String>)>,
    pub turn_began_at: Millis,
    /// The state in the latest `state` event.
    pub announced: State,
    /// What has been set since the session was made.
    pub choices: Choices,
    pub lineage: Lineage,
    pub changes: Changes,
    pub notes: Notes,
    pub sdk_fields: SdkFields,
}

impl JournalState {
    /// Returns whether there was a conversation to resume.
    pub fn forget_conversation(&mut self) -> bool {
        self.summary.native_id.take().is_some() | self.lineage.fork.take().is_some()
    }

    pub fn apply(&mut self, event: &Event) {
        if event.turn.is_some() && !self.summary.in_turn {
            self.turn_began_at = event.at;
        }
        self.summary.apply(event);
        self.lineage.apply(event);
        self.changes.apply(event);
        self.notes.apply(event);
        self.sdk_fields.apply(event);
        let command_id = match &event.body {
            Body::Assistant { message, parent_tool_use_id } => {
                for block in &message.content {
                    if let Block::ToolUse { id, .. } = block {
                        self.open_tools.push((id.clone(), parent_tool_use_id.clone()));
                    }
                }
                None
            }
            Body::User { message, prompt_id, .. } => {
                for block in &message.content {
                    if let Block::ToolResult { tool_use_id, .. } = block {
                        self.open_tools.retain(|(id, _)| id != tool_use_id);
                    }
                }
                prompt_id.as_ref()
            }
            Body::System(System::State { state, command_id, .. }) => {
                self.announced = *state;
                command_id.as_ref()
            }
            Body::System(System::Queued { prompt_id, .. }) => Some(prompt_id),
            Body::System(System::AskResolved { command_id, .. }) => command_id.as_ref(),
            Body::System(System::Changed { choices, command_id }) => {
                self.choices = choices.clone().over(std::mem::take(&mut self.choices));
                command_id.as_ref()
            }
            Body::System(System::Rewound { command_id, .. } | System::Undone { command_id, .. }) => Some(command_id),
            Body::System(System::TakenBack { command_id, .. }) => Some(command_id),
            Body::System(System::QueueEdited { command_id, .. } | System::Renamed { command_id, .. }) => {
                Some(command_id)
            }
            Body::System(System::Archived { command_id }) => Some(command_id),
            Body::System(System::Dequeued { prompt_ids, command_id }) => {
                // One that is still on its way must not run when it arrives.
                for id in prompt_ids {
                    self.recorded.entry(id.clone()).or_insert(event.seq);
                }
                Some(command_id)
            }
            Body::System(System::Moved { move_id, .. }) => Some(move_id),
            _ => None,
        };
        if let Some(id) = command_id {
            self.recorded.entry(id.clone()).or_insert(event.seq);
        }
    }
}
