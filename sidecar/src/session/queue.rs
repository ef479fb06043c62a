//! Edits and drops the prompts that wait.

use drover_protocol::domain::content::Block;
use drover_protocol::domain::queue::QueueChange;
use drover_protocol::session::event::{Body, System};
use drover_protocol::sidecar::ChangeQueue;
use drover_protocol::{Code, Error, Result};

use super::commands::ATTACHED;
use super::{Effect, QueuedPrompt, Session};

impl Session {
    pub(super) fn change_queue(&mut self, command_id: String, wanted: ChangeQueue) -> Result<()> {
        let ChangeQueue { change, may_not_have_arrived, .. } = wanted;
        let is_known = |id: &String| self.encoder.state.recorded.contains_key(id);
        let can_change = |id: &&String| self.summary().queue.contains(id) || may_not_have_arrived && !is_known(id);
        let prompt_ids: Vec<String> = change.prompt_ids().iter().filter(can_change).cloned().collect();
        if prompt_ids.is_empty() {
            return Err(self.no_longer_queued(change.prompt_ids().iter().any(is_known)));
        }
        match change {
            QueueChange::Drop { .. } => {
                self.waiting.retain(|id, _| !prompt_ids.contains(id));
                self.encoder.write(Body::System(System::Dequeued { prompt_ids, command_id }));
            }
            // One that has not arrived follows this command, with its new text.
            QueueChange::Edit { prompt_id, .. } if !is_known(&prompt_id) => {}
            QueueChange::Edit { prompt_id, text } => self.edit_queued(command_id, prompt_id, text),
        }
        Ok(())
    }

    fn edit_queued(&mut self, command_id: String, prompt_id: String, text: String) {
        let earlier = self.waiting.remove(&prompt_id).map(|prompt| prompt.content).unwrap_or_default();
        let is_typed = |block: &Block| matches!(block, Block::Text { text, .. } if !text.starts_with(ATTACHED));
        let attachments = earlier.into_iter().filter(|block| !is_typed(block));
        let content = [Block::text(&text)].into_iter().chain(attachments).collect();
        let edited = QueuedPrompt { id: prompt_id.clone(), content };
        self.then(Effect::Keep(edited.clone()));
        self.waiting.insert(prompt_id.clone(), edited);
        self.encoder.write(Body::System(System::QueueEdited { prompt_id, text, command_id }));
    }

    fn no_longer_queued(&self, was_queued: bool) -> Error {
        let name = &self.config.name;
        if !was_queued {
            return Error::new(Code::UnknownPrompt, format!("{name} has no queued prompt with that id"))
                .hint(format!("drover queue {name} lists them"));
        }
        Error::new(Code::UnknownPrompt, "that prompt no longer waits: it has started, or was dropped")
            .hint(format!("drover log {name} shows which, and drover interrupt {name} ends a turn"))
    }
}
