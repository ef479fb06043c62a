//! Lists and changes the prompts that wait, on a session's machine and in the outbox.

use std::collections::HashMap;
use std::ops::ControlFlow;

use drover_protocol::domain::queue::{QueueChange, WaitingPrompt};
use drover_protocol::format::mask::Masker;
use drover_protocol::host::{ChangeQueue, Link, Receipt, SessionView};
use drover_protocol::ids::CommandId;
use drover_protocol::session::event::{Body, System};
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::{Code, Error, Result, sidecar};

use super::SessionControl;
use super::prompts::if_keeper_is_old;
use crate::names::{ambiguous, starts_id};

impl SessionControl {
    pub async fn queue(&self, typed: &str) -> Result<Vec<WaitingPrompt>> {
        self.waiting_prompts(&self.sessions.find_current(typed).await?).await
    }

    async fn waiting_prompts(&self, session: &SessionView) -> Result<Vec<WaitingPrompt>> {
        let session_id = session.session_id();
        // The summary may be ahead of the events.
        self.machines.event(&session_id, session.last_seq).await;
        let queued = self.machines.with_summary(&session_id, |_, summary| summary.queue.clone()).unwrap_or_default();
        let mut texts = HashMap::new();
        if !queued.is_empty() {
            self.machines.scan_back(&session_id, "queue", |event| {
                if let Body::System(System::Queued { prompt_id, text } | System::QueueEdited { prompt_id, text, .. }) =
                    event.body
                    && queued.contains(&prompt_id)
                {
                    texts.entry(prompt_id).or_insert(text);
                }
                if texts.len() == queued.len() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        let changes = self.machines.pending_for::<sidecar::ChangeQueue>(&session_id);
        let row = |prompt_id: String, text, in_outbox| {
            let own = || changes.iter().map(|(_, it)| &it.change).filter(|it| it.prompt_ids().contains(&prompt_id));
            let has_edit_waiting = own().any(|change| matches!(change, QueueChange::Edit { .. }));
            let has_drop_waiting = own().any(|change| matches!(change, QueueChange::Drop { .. }));
            WaitingPrompt { prompt_id, text, in_outbox, has_edit_waiting, has_drop_waiting }
        };
        let mut rows: Vec<_> =
            queued.iter().map(|id| row(id.clone(), texts.remove(id).unwrap_or_default(), false)).collect();
        for (id, prompt) in self.machines.pending_for::<sidecar::Prompt>(&session_id) {
            if !queued.iter().any(|queued| id == *queued) {
                rows.push(row(id.into(), Masker::default().mask(&prompt.words.text).into_owned(), true));
            }
        }
        Ok(rows)
    }

    pub async fn change_queue(
        &self,
        id: &CommandId,
        ChangeQueue { session, mut change }: ChangeQueue,
    ) -> Result<Receipt> {
        let session = self.sessions.find_current(&session).await?;
        let waiting = self.waiting_prompts(&session).await?;
        let is_dropped = |id: &String| waiting.iter().any(|it| it.prompt_id == *id && it.has_drop_waiting);
        match &mut change {
            QueueChange::Drop { prompt_ids } => {
                prompt_ids.iter_mut().try_for_each(|typed| complete_id(typed, &waiting, &session))?;
                if !prompt_ids.is_empty() && prompt_ids.iter().all(is_dropped) {
                    return Ok(Receipt { session_id: session.id, command_id: id.to_string(), in_outbox: true });
                }
            }
            QueueChange::Edit { prompt_id, text } => {
                PromptInput { text: text.clone(), attachments: Vec::new() }.check()?;
                complete_id(prompt_id, &waiting, &session)?;
                if is_dropped(prompt_id) {
                    let hint = format!("send the text anew: drover send {} TEXT", session.name);
                    return Err(Error::new(Code::UnknownPrompt, "that prompt is being dropped").hint(hint));
                }
            }
        }
        let machine = session.machine_name();
        let wanted = sidecar::ChangeQueue { session_id: session.id.clone(), change, may_not_have_arrived: false };
        let mut in_outbox = false;
        if let Some(command) = self.machines.change_pending_prompts(&machine, id, wanted)? {
            let delivered = self.machines.deliver_or_queue(&machine, command).await;
            in_outbox = delivered.map_err(|error| if_keeper_is_old(error, &session.name))?;
        }
        Ok(Receipt { session_id: session.id, command_id: id.to_string(), in_outbox })
    }
}

/// An id that fits none goes to the keeper as typed, which can tell a mistake from a command that comes again.
fn complete_id(typed: &mut String, waiting: &[WaitingPrompt], session: &SessionView) -> Result<()> {
    let fitting: Vec<&WaitingPrompt> = waiting.iter().filter(|prompt| starts_id(typed, &prompt.prompt_id)).collect();
    let name = &session.name;
    match fitting[..] {
        [] if session.link == Link::Up => {}
        [] => {
            return Err(Error::new(Code::UnknownPrompt, format!("{name} has no queued prompt with that id"))
                .hint(format!("drover queue {name} lists them")));
        }
        [one] => typed.clone_from(&one.prompt_id),
        _ => return Err(ambiguous(typed, "prompt", fitting.iter().map(|prompt| prompt.prompt_id.clone()))),
    }
    Ok(())
}
