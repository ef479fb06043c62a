//! Edits and drops the prompts that their machine has not confirmed yet.

use drover_protocol::Result;
use drover_protocol::domain::queue::{QueueChange, dropped};
use drover_protocol::ids::CommandId;
use drover_protocol::sidecar::{ChangeQueue, Prompt};

use super::{CommandQueue, Delivery, MachineEvent, PendingCommand};
use crate::store::{OutboxEntry, Storage};

impl CommandQueue {
    /// Returns the command that the machine still needs, if it has one of the prompts or may have. That may be pending
    /// already, ahead of such a prompt, so that a prompt which never arrived can't start first.
    pub fn change_prompts(
        &mut self,
        id: &CommandId,
        mut wanted: ChangeQueue,
        storage: &mut impl Storage,
        events: &mut Vec<MachineEvent>,
    ) -> Result<Option<PendingCommand>> {
        let prompt_ids = wanted.change.prompt_ids().to_vec();
        let is_meant = |command: &PendingCommand| command.is_prompt() && prompt_ids.iter().any(|id| command.id == *id);
        let is_only_here = |command: &PendingCommand| is_meant(command) && !command.may_have_arrived;
        let only_here: Vec<String> =
            self.pending.iter().filter(|it| is_only_here(it)).map(|it| it.id.to_string()).collect();
        if let QueueChange::Drop { prompt_ids } = &mut wanted.change {
            prompt_ids.retain(|id| !only_here.contains(id));
        }
        let first_in_doubt = self.pending.iter().position(|command| is_meant(command) && command.may_have_arrived);
        wanted.may_not_have_arrived = first_in_doubt.is_some();
        if let Some(at) = first_in_doubt.filter(|_| self.pending.iter().all(|known| known.id != *id)) {
            self.insert_before(at, PendingCommand::queue_change(id, &wanted), storage)?;
        }
        if let QueueChange::Edit { text, .. } = &wanted.change {
            self.pending
                .iter_mut()
                .filter(|it| is_meant(it))
                .try_for_each(|prompt| prompt.replace_text(text, storage))?;
        } else {
            for prompt in self.pending.extract_if(.., |command| is_only_here(command)) {
                if prompt.is_in_outbox {
                    storage.discard(&prompt.id);
                }
                events.push(MachineEvent::Delivery(prompt.id, Delivery::Done(Err(dropped()))));
            }
        }
        Ok((only_here.len() < prompt_ids.len()).then(|| PendingCommand::queue_change(id, &wanted)))
    }

    fn insert_before(&mut self, at: usize, mut change: PendingCommand, storage: &mut impl Storage) -> Result<()> {
        let prompt = &self.pending[at];
        change.due = prompt.due;
        change.is_in_outbox = prompt.is_in_outbox;
        if let Some((own, later)) = change.outbox_entry.as_mut().zip(prompt.outbox_entry.as_ref()) {
            own.order = later.order.saturating_sub(1);
            if change.is_in_outbox {
                storage.put_in_outbox(own)?;
            }
        }
        self.pending.insert(at, change);
        Ok(())
    }
}

impl PendingCommand {
    fn replace_text(&mut self, text: &str, storage: &mut impl Storage) -> Result<()> {
        let Some((mut prompt, earlier)) = self.as_command::<Prompt>().zip(self.outbox_entry.as_ref()) else {
            return Ok(());
        };
        text.clone_into(&mut prompt.words.text);
        let edited = Self::prompt(&self.id, prompt);
        let entry = edited.outbox_entry.map(|entry| OutboxEntry { order: earlier.order, ..entry });
        if let Some(entry) = entry.as_ref().filter(|_| self.is_in_outbox) {
            storage.put_in_outbox(entry)?;
        }
        self.line = edited.line;
        self.outbox_entry = entry;
        Ok(())
    }
}
