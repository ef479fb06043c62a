//! Words for the prompts that wait.

use drover_protocol::domain::queue::WaitingPrompt;

pub const IN_OUTBOX: &str = "it waits in the outbox, and takes effect when the machine can be reached";

pub const CHANGE_WAITS: &str =
    "the change waits in the outbox; until the machine can be reached, the prompt may still start as it was";

pub fn where_it_waits(prompt: &WaitingPrompt) -> &'static str {
    match prompt {
        WaitingPrompt { has_drop_waiting: true, .. } => "drop waits",
        WaitingPrompt { has_edit_waiting: true, .. } => "edit waits",
        WaitingPrompt { in_outbox: true, .. } => "outbox",
        _ => "",
    }
}
