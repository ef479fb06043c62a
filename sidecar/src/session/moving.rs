//! A session's side of a move: sealed where it was, and told of its new place where it arrives.

use std::path::{Path, PathBuf};

use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::content::Block;
use drover_protocol::domain::conversation::Choices;
use drover_protocol::domain::lane::{Departure, Lane};
use drover_protocol::domain::state::Hold;
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::Rights;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::hash::of_bytes as sha256;

use super::agent::Ending;
use super::commands::ATTACHED;
use super::encoder::JournalEncoder;
use super::{ClientId, Config, Session, Stored, digest};

/// The seal is written once the agent has gone, so that nothing follows it in the journal.
pub(super) struct Sealing {
    pub departure: Departure,
    pub waiting: Vec<(ClientId, String)>,
}

impl Session {
    pub(super) fn seal(&mut self, departure: Departure) -> Result<()> {
        if self.departure() != Some(&departure) {
            self.require_unsealed()?;
            self.require_rest()?;
            self.sealing = Some(Sealing { departure, waiting: Vec::new() });
            self.end_agent(Ending::Retry);
        }
        Ok(())
    }

    pub(super) fn finish_sealing(&mut self) {
        if let Some(Sealing { departure, waiting }) = self.sealing.take_if(|_| self.agent.is_none()) {
            self.encoder.write(Body::System(System::Sealed(departure)));
            for (client, id) in waiting {
                self.acknowledge(client, &id);
            }
        }
    }

    pub(super) fn unseal(&mut self, move_id: &str) {
        if self.summary().departure.as_ref().is_some_and(|departure| departure.move_id == move_id) {
            self.encoder.write(Body::System(System::Unsealed));
        }
    }

    pub(super) fn departure(&self) -> Option<&Departure> {
        self.summary().departure.as_ref().or(self.sealing.as_ref().map(|sealing| &sealing.departure))
    }

    pub(super) fn require_unsealed(&self) -> Result<()> {
        let Some(Departure { to, .. }) = self.departure() else { return Ok(()) };
        let name = &self.config.name;
        Err(Error::new(Code::Moving, format!("{name} is being moved to {to}"))
            .hint(format!("try again when that has ended; drover move {name} --to {to} finishes the move")))
    }
}

/// The settings come from the machine that the session leaves, which may have changed them.
pub fn require_rights(config: &Config, choices: &Choices, rights: &Rights) -> Result<()> {
    let mode = choices.mode.as_ref().unwrap_or(&config.mode);
    let access = config.manifest.mode(mode).map_or(mode.as_str(), |mode| mode.access.name());
    let scenario = config.scenario.as_ref().map(|scenario| sha256(&scenario.content()));
    let (what, hint) = if !rights.modes.iter().any(|allowed| allowed == access) {
        (format!("in the mode {mode}"), format!("if you want that: drover set {} --mode {mode}", config.name))
    } else if rights.sandboxed && config.sandbox.is_none() {
        ("without its sandbox".to_owned(), "find out who has changed its settings there".to_owned())
    } else if scenario.is_some() && scenario != rights.scenario && !rights.takes_any_scenario {
        ("with a scenario".to_owned(), "start a session here with --scenario instead".to_owned())
    } else {
        return Ok(());
    };
    Err(Error::new(Code::Forbidden, format!("{} would arrive {what}, which this host has not given it", config.name))
        .hint(hint))
}

pub struct Arrival {
    pub move_id: String,
    pub from: String,
    pub to: String,
    pub dir: String,
    pub lane: Option<Lane>,
    pub attachments_dir: PathBuf,
}

impl Arrival {
    /// Returns the lines that follow the seal in the journal.
    pub fn apply(self, stored: &mut Stored, now: Millis) -> Vec<u8> {
        self.apply_with_warnings(&[], stored, now)
    }

    /// `warnings` are about the new lane.
    pub fn apply_with_warnings(self, warnings: &[String], stored: &mut Stored, now: Millis) -> Vec<u8> {
        let Self { move_id, from, to, dir, lane, attachments_dir } = self;
        let text = format!(
            "This session has moved to another machine. Its folder was {}, and is now {dir}.",
            stored.config.dir
        );
        stored.config.dir.clone_from(&dir);
        for block in stored.waiting.iter_mut().flat_map(|prompt| &mut prompt.content) {
            if let Block::Text { text, .. } = block
                && let Some(path) = text.strip_prefix(ATTACHED).map(Path::new)
                && let Some(below) = path.ancestors().nth(2).and_then(|folder| path.strip_prefix(folder).ok())
            {
                *text = format!("{ATTACHED}{}", attachments_dir.join(below).display());
            }
        }
        let mut encoder =
            JournalEncoder::new(stored.config.session_id.clone(), std::mem::take(&mut stored.ledger), now);
        encoder.write(Body::System(System::Moved { move_id, from, to, dir }));
        encoder.write(Body::System(System::Note { topic: "move".to_owned(), text }));
        if let Some(lane) = lane {
            encoder.write_lane(lane, warnings);
        }
        let lines = encoder.take();
        stored.ledger = encoder.state;
        lines
    }
}

/// An arrival from a backup, which goes up to the event `after_seq`.
pub(crate) struct Rescue {
    pub epoch: u64,
    pub after_seq: u64,
}

impl Rescue {
    /// Returns the lines that follow those of the arrival. `events` are those of the backup.
    pub fn apply(self, events: impl Iterator<Item = Event>, stored: &mut Stored, now: Millis) -> Vec<u8> {
        let Self { epoch, after_seq } = self;
        let with_handoff = !stored.config.manifest.capabilities.has(Flag::CanMove);
        let summary = stored.ledger.summary.clone();
        let mut encoder =
            JournalEncoder::new(stored.config.session_id.clone(), std::mem::take(&mut stored.ledger), now);
        encoder.write(Body::System(System::Rescued { epoch, after_seq, with_handoff }));
        if with_handoff {
            let text = digest::digest(&summary.agent, events);
            encoder.write(Body::System(System::Note { topic: digest::TOPIC.to_owned(), text }));
        }
        // The old machine may have run these prompts, and what they did outside it can't be undone.
        if !summary.queue.is_empty() && summary.hold != Some(Hold::Stopped) {
            let state = Summary { hold: Some(Hold::Paused), ..summary }.state();
            encoder.write(Body::System(System::State { state, hold: Some(Hold::Paused), command_id: None }));
        }
        let lines = encoder.take();
        stored.ledger = encoder.state;
        lines
    }
}
