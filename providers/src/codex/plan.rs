//! Plan approval. Codex ends its turn with the plan, and leaves the asking to its client.

use drover_capabilities::Access;
use drover_protocol::domain::ask::{AskKind, AskRequest, Decision};
use serde_json::json;

use super::Codex;
use super::turn::text_input;
use crate::Output;

impl Codex {
    pub(super) fn propose(&mut self, plan: &str, out: &mut Vec<Output>) {
        let ask = AskRequest::permission("ExitPlanMode", json!({"plan": plan}), None, false);
        out.push(Output::Ask { key: self.asks.open_about_plan(), request: AskRequest { kind: AskKind::Plan, ..ask } });
    }

    /// What follows is another turn of Codex's, within ours.
    pub(super) fn answer_plan(&mut self, decision: &Decision, out: &mut Vec<Output>) {
        self.asks.cancel_all(&mut self.items, out);
        match decision {
            Decision::Allow { .. } => {
                self.settings.mode.access = Access::Ask;
                self.thread.has_left_plan = true;
                out.push(Output::LeftPlan);
                self.start_turn(vec![text_input("Implement the plan.")], out);
            }
            Decision::Deny { reason: Some(reason) } => self.start_turn(vec![text_input(reason)], out),
            _ => self.settle_turn(out),
        }
    }
}
