//! `rewind`. Files are put back by the agent, in processes that take no prompt.

use drover_capabilities::require;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::conversation::Bookmark;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::session::event::{Body, System};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::Rewind;
use drover_protocol::wire::command::Reply;
use drover_protocol::{Code, Error, Result};
use drover_providers::{AgentQuery, Settings};

use super::agent::Ending;
use super::{ChangedFiles, ClientId, Effect, GitStep, Session};

/// A rewind in progress. It is journalled only at its end. After a crash the command comes again, and starts over.
pub(super) struct Rewinding {
    pub command_id: String,
    pub clients: Vec<ClientId>,
    to_turn: u64,
    files: bool,
    changes: Vec<Bookmark>,
}

/// Refuses a turn that has not ended.
pub(super) fn check_turn(summary: &Summary, turn: u64) -> Result<()> {
    let ended = summary.turn - u64::from(summary.in_turn);
    if turn <= ended {
        return Ok(());
    }
    let hint = if ended == 0 { "none has ended yet".to_owned() } else { format!("name one from 1 to {ended}") };
    Err(Error::new(Code::Usage, format!("{} has not ended a turn {turn}", summary.name)).hint(hint))
}

impl Session {
    pub(super) fn rewind(&mut self, command_id: String, Rewind { turn, files, .. }: Rewind) -> Result<()> {
        if self.rewinding.as_ref().is_some_and(|rewinding| rewinding.command_id == command_id) {
            return Ok(());
        }
        if files {
            require(&self.config.manifest, Flag::RestoresFiles, "restore files")?;
        }
        self.config.manifest.require_partial_copies("rewind")?;
        self.require_rest()?;
        check_turn(self.summary(), turn)?;
        let adopted = self.encoder.state.lineage.adopted_turns;
        if files && turn < adopted {
            return Err(Error::new(Code::Usage, "the agent has no files from before the session was adopted or moved")
                .hint(format!("name turn {adopted} or a later one, or leave --files out")));
        }
        let changes = if files { self.encoder.state.lineage.file_changes_since(turn) } else { Vec::new() };
        // An agent puts whole files back, and so also takes away what the user has written in them since.
        if self.git.is_on && !changes.is_empty() {
            self.want_git(GitStep::BeforeRewind(self.summary().last_seq));
        }
        self.rewinding = Some(Rewinding { command_id, clients: Vec::new(), to_turn: turn, files, changes });
        self.end_agent(Ending::Retry);
        Ok(())
    }

    /// Where there are checkpoints, no file is put back without one.
    pub(super) fn note_files_kept(&mut self, number: u64, kept: Result<Option<ChangedFiles>>) {
        match kept {
            Ok(Some(_)) => self.warn(format!(
                "the files before this rewind are kept: git restore --source=refs/drover/{}/rewind/{number} FILE",
                self.config.session_id
            )),
            Ok(None) => {}
            Err(error) => self.give_up_rewinding(&TurnResult::failed(error)),
        }
    }

    /// Takes the next step, once the process of the last one is gone.
    pub(super) fn go_on_rewinding(&mut self) {
        if self.git.has(|step| matches!(step, GitStep::BeforeRewind(_))) {
            return;
        }
        let Some(rewinding) = self.rewinding.as_mut().filter(|_| self.agent.is_none()) else { return };
        if let Some(Bookmark { native_id, files_before, .. }) = rewinding.changes.pop() {
            let query = files_before.map(AgentQuery::RestoreFiles);
            return match self.settings() {
                Ok(settings) => self.spawn(Settings { resume: Some(native_id), errand: query, ..settings }),
                Err(error) => self.give_up_rewinding(&TurnResult::failed(error)),
            };
        }
        let Some(Rewinding { command_id, clients, to_turn, files, .. }) = self.rewinding.take() else { return };
        self.encoder.write(Body::System(System::Rewound { to_turn, files, command_id: command_id.clone() }));
        for client in clients {
            self.acknowledge(client, &command_id);
        }
        if files {
            self.count_lane_files();
        }
    }

    pub(super) fn give_up_rewinding(&mut self, why: &TurnResult) {
        let Some(Rewinding { command_id, clients, .. }) = self.rewinding.take() else { return };
        let error = why.error().unwrap_or_else(|| Error::new(Code::Interrupted, "the session was stopped meanwhile"));
        for client in clients {
            self.then(Effect::Reply(client, Reply::refusal(Some(command_id.clone()), error.clone())));
        }
    }
}
