//! The commands that a keeper takes.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_capabilities::require;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::content::Block;
use drover_protocol::domain::screen::Screen;
use drover_protocol::domain::state::Hold;
use drover_protocol::ids::{AskId, CommandId};
use drover_protocol::session::event::{Body, System};
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::sidecar::{
    Configure, Delivery, KeeperCommand, Prompt, Recorded, Rewind, Routed, Seal, SidecarCommand, Stop, Tell, Undo,
};
use drover_protocol::wire::command::{Command, Reply, Request};
use drover_protocol::{Code, Env, Error, Millis, Result};

use super::agent::Ending;
use super::{ClientId, Effect, GitStep, QueuedPrompt, Session};

/// Starts the block that says where an attachment is.
pub(super) const ATTACHED: &str = "Attached file: ";

/// A command that is answered when git has done its work.
pub(super) struct DeferredCommand {
    client: ClientId,
    request: Request,
    /// False if the command waits for git to finish before it begins.
    has_begun: bool,
}

impl Session {
    /// A command whose id has taken effect before is answered again, and does nothing.
    pub fn command(&mut self, now: Millis, client: ClientId, request: &Request) {
        self.encoder.now = now;
        if request.command == Screen::NAME {
            return self.screen(client, request);
        }
        let id = &request.id;
        let is_new = !self.encoder.state.recorded.contains_key(id);
        let needs_rest = [Undo::NAME, Seal::NAME, Rewind::NAME, Configure::NAME].contains(&request.command.as_str());
        if is_new && needs_rest && self.only_git_is_at_work() {
            return self.deferred.push(DeferredCommand { client, request: request.clone(), has_begun: false });
        }
        let outcome = if is_new { self.carry_out(request) } else { Ok(()) };
        let has_git_work = is_new && [Undo::NAME, Tell::NAME].contains(&request.command.as_str());
        match outcome {
            Err(error) => self.then(Effect::Reply(client, Reply::refusal(Some(id.clone()), error))),
            Ok(()) if has_git_work && self.has_work_for_commands() => {
                self.deferred.push(DeferredCommand { client, request: request.clone(), has_begun: true });
            }
            Ok(()) if request.command == Stop::NAME && self.is_being_stopped(id) => {
                self.stopping.push((client, id.clone()));
            }
            Ok(()) => match (&mut self.rewinding, &mut self.sealing) {
                (Some(rewinding), _) if rewinding.command_id == *id => rewinding.clients.push(client),
                (_, Some(sealing)) => sealing.waiting.push((client, id.clone())),
                _ => self.acknowledge(client, id),
            },
        }
    }

    fn only_git_is_at_work(&self) -> bool {
        !self.git.is_idle() && (!self.summary().in_turn || self.closing.is_some())
    }

    fn has_work_for_commands(&self) -> bool {
        self.git.has(|step| matches!(step, GitStep::Undo { .. } | GitStep::CountFiles))
    }

    /// After a git task: answers the commands that it has finished, and begins those that it has deferred.
    pub(super) fn go_on_with_commands(&mut self) {
        for deferred in std::mem::take(&mut self.deferred) {
            let is_done =
                self.encoder.state.recorded.contains_key(&deferred.request.id) || !self.has_work_for_commands();
            if !deferred.has_begun {
                self.command(self.encoder.now, deferred.client, &deferred.request);
            } else if is_done {
                self.acknowledge(deferred.client, &deferred.request.id);
            } else {
                self.deferred.push(deferred);
            }
        }
        self.answer_stops();
    }

    pub(super) fn refuse_waiting(&mut self, command_id: &str, why: &Error) {
        self.refuse_deferred(why, |deferred| deferred.request.id == command_id);
    }

    /// Refuses the deferred commands that have not begun.
    pub(super) fn refuse_waiting_commands(&mut self, why: &Error) {
        let begun: Vec<String> =
            self.deferred.iter().filter(|it| it.has_begun).map(|it| it.request.id.clone()).collect();
        self.refuse_deferred(why, |deferred| !begun.contains(&deferred.request.id));
    }

    fn refuse_deferred(&mut self, why: &Error, is_it: impl Fn(&DeferredCommand) -> bool) {
        for DeferredCommand { client, request, .. } in
            self.deferred.extract_if(.., |deferred| is_it(deferred)).collect::<Vec<_>>()
        {
            self.then(Effect::Reply(client, Reply::refusal(Some(request.id), why.clone())));
        }
    }

    fn is_being_stopped(&self, command_id: &str) -> bool {
        let has_agent = self.agent.as_ref().is_some_and(|agent| agent.stopped_by.iter().any(|id| id == command_id));
        has_agent || self.only_git_is_at_work()
    }

    pub(super) fn answer_stops(&mut self) {
        for (client, id) in self.stopping.clone() {
            if !self.is_being_stopped(&id) {
                self.stopping.retain(|waiting| *waiting != (client, id.clone()));
                self.acknowledge(client, &id);
            }
        }
    }

    pub(super) fn acknowledge(&mut self, client: ClientId, id: &str) {
        let seq = self.encoder.state.recorded.get(id).copied().unwrap_or(self.summary().last_seq);
        self.then(Effect::Sync);
        self.then(Effect::Reply(client, Reply::new(id, Ok(Recorded { seq }))));
    }

    fn carry_out(&mut self, request: &Request) -> Result<()> {
        let id = request.id.clone();
        let hold = self.summary().hold;
        let Routed::Keeper(command) = SidecarCommand::parse(request)?.route() else { return Err(request.unknown()) };
        // A sealed session has no process left, and its journal must stay as it was packed.
        if matches!(command, KeeperCommand::Stop(_)) && self.departure().is_some() {
            return Ok(());
        }
        if !matches!(command, KeeperCommand::Seal(_) | KeeperCommand::Unseal(_)) {
            self.require_unsealed()?;
        }
        self.require_fit_if_archived(&command)?;
        match command {
            KeeperCommand::Prompt(prompt) => self.prompt(id, prompt)?,
            KeeperCommand::Answer(answer) => self.answer(CommandId::new(id), answer)?,
            KeeperCommand::TakeBack(take_back) => {
                self.take_back(CommandId::new(id), take_back.ask_id.map(AskId::new))?
            }
            KeeperCommand::ChangeQueue(change) => self.change_queue(id, change)?,
            KeeperCommand::Rename(rename) => self.rename(id, rename.name),
            KeeperCommand::MarkArchived(_) => self.mark_archived(id)?,
            KeeperCommand::Unarchive(unarchive) => self.unarchive(unarchive.branch),
            KeeperCommand::Interrupt(_) => {
                self.set_hold(hold.or(Some(Hold::Interrupted)), Some(id));
                self.interrupt_turn();
            }
            KeeperCommand::Pause(_) => self.set_hold(Some(Hold::Paused), Some(id)),
            KeeperCommand::Resume(resume) => {
                self.note_caller(resume.caller_env);
                self.set_hold(None, Some(id));
                self.open_terminal();
            }
            KeeperCommand::Stop(_) => {
                self.set_hold(Some(Hold::Stopped), Some(id.clone()));
                self.interrupt_turn();
                self.stop_git();
                self.end_agent(Ending::interrupted());
                if let Some(agent) = &mut self.agent {
                    agent.stopped_by.push(id);
                }
            }
            KeeperCommand::Set(set) => self.set(id, set)?,
            KeeperCommand::Configure(configure) => self.configure(configure.settings)?,
            KeeperCommand::AnswerCall(answer) => self.answer_call(answer),
            KeeperCommand::Rewind(mut rewind) => {
                self.note_caller(rewind.caller_env.take());
                self.rewind(id, rewind)?;
            }
            KeeperCommand::Return(answer) => self.returned(answer),
            KeeperCommand::Raise(raise) => self.raise(raise),
            KeeperCommand::Guard(guard) => self.guard(guard.tools),
            KeeperCommand::Undo(undo) => self.undo(id, undo)?,
            KeeperCommand::Tell(tell) => {
                self.note(tell.topic, tell.text);
                if !self.summary().in_turn {
                    self.count_lane_files();
                }
            }
            KeeperCommand::RecordDelivery(record) => self.record_delivery(record.delivery),
            KeeperCommand::Seal(seal) => self.seal(seal.departure)?,
            KeeperCommand::Unseal(unseal) => self.unseal(&unseal.move_id),
        }
        self.advance();
        Ok(())
    }

    fn rename(&mut self, command_id: String, name: String) {
        self.config.name.clone_from(&name);
        self.encoder.write(Body::System(System::Renamed { name, command_id }));
    }

    /// Recording the same delivery again changes nothing.
    fn record_delivery(&mut self, delivery: Delivery) {
        let event = match delivery {
            Delivery::Landed(it) if self.summary().landed.as_ref() != Some(&it) => System::Landed(it),
            Delivery::Published(it) if self.summary().pull_request.as_ref() != Some(&it) => System::Published(it),
            _ => return,
        };
        self.encoder.write(Body::System(event));
    }

    fn note_caller(&mut self, env: Option<Env>) {
        if env.is_some() {
            self.latest_caller_env = env;
            self.learn_secrets();
        }
    }

    fn prompt(&mut self, id: String, prompt: Prompt) -> Result<()> {
        let steers = prompt.now && self.summary().in_turn;
        if steers {
            require(&self.config.manifest, Flag::CanSteer, "take a prompt mid-turn")?;
        }
        let text = prompt.words.text.clone();
        let waiting = QueuedPrompt { id: id.clone(), content: self.content_of(prompt.words)? };
        self.note_caller(prompt.caller_env);
        if steers && self.steer(&waiting) {
            return Ok(());
        }
        // The hold is lifted ahead of the prompt's own event, since a repeat of the command does nothing.
        if matches!(self.summary().hold, Some(Hold::Interrupted | Hold::Stopped)) {
            self.set_hold(None, None);
        }
        if self.may_begin_turn() && self.summary().queue.is_empty() {
            self.begin_turn(waiting);
        } else {
            self.then(Effect::Keep(waiting.clone()));
            self.waiting.insert(id.clone(), waiting);
            self.encoder.write(Body::System(System::Queued { prompt_id: id, text }));
        }
        Ok(())
    }

    /// Images go to the model. Any other file is saved, and the prompt says where.
    fn content_of(&mut self, words: PromptInput) -> Result<Vec<Block>> {
        words.check()?;
        let mut content: Vec<Block> = (!words.text.is_empty()).then(|| Block::text(words.text)).into_iter().collect();
        let mut files = Vec::new();
        for attachment in words.attachments {
            let bad =
                |what: &str| Error::new(Code::BadRequest, format!("the attachment \"{}\" {what}", attachment.name));
            let bytes = BASE64_STANDARD.decode(&attachment.data).map_err(|_| bad("is not base64"))?;
            if let Some(media_type) = &attachment.image_type {
                require(&self.config.manifest, Flag::AcceptsImages, "take an image")?;
                content.push(Block::image(media_type, attachment.data));
                continue;
            }
            let name = Path::new(&attachment.name).file_name().filter(|name| name.len() < 256);
            let name =
                name.filter(|_| !attachment.name.contains('\0')).ok_or_else(|| bad("has no usable file name"))?;
            let folder = self.new_id();
            let path = self.environment.attachments_dir.join(folder).join(name);
            content.push(Block::text(format!("{ATTACHED}{}", path.display())));
            files.push(Effect::Save { path, content: bytes });
        }
        for file in files {
            self.then(file);
        }
        Ok(content)
    }
}
