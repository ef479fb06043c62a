//! What a session wants done. Effects are carried out in order, and none before those ahead of it
//! have succeeded: that order is what makes a crash at any point harmless.

use std::ops::Range;
use std::path::PathBuf;

use drover_protocol::Env;
use drover_protocol::domain::content::Block;
use drover_protocol::domain::setup::TerminalSize;
use drover_protocol::wire::command::Reply;
use drover_providers::terminal::Loan;
use serde::{Deserialize, Serialize};

use super::{GitTask, Stored};

/// Tells a keeper's connections apart.
pub type ClientId = u64;

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Append these lines to the journal. A `Repeat` may follow in the middle of the last one.
    Journal(Vec<u8>),
    /// Append again these bytes of the journal, which are counted from its end when the session was opened.
    Repeat(Vec<Range<u64>>),
    /// Make the journal last through a power cut.
    Sync,
    /// Store a queued prompt in the private file, durably.
    Keep(QueuedPrompt),
    /// Write the private file anew, since the settings have changed.
    Snapshot(Box<Stored>),
    /// Write an attachment.
    Save {
        path: PathBuf,
        content: Vec<u8>,
    },
    /// Start the agent. If that fails, call `agent_gone`.
    Spawn {
        args: Vec<String>,
        env: Env,
    },
    /// The agent is ready: whatever process starts from now on is its work, not its start-up.
    Settled,
    /// Write this to the agent's stdin. With nothing to write, close that.
    Write(Vec<u8>),
    Resize(TerminalSize),
    /// Put these MCP servers in a file of the session's folder, until the agent is gone.
    Lend(Loan),
    /// Read the agent's store with this environment, then call `conversations_listed`.
    List(Env),
    /// End the agent and all that it started, then call `agent_gone`.
    End,
    /// Run this git task in the background, and call `git_done` at its end. No second task comes before that.
    Git(GitTask),
    /// End that task early.
    CancelGit,
    Reply(ClientId, Reply),
}

/// A queued prompt, as typed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QueuedPrompt {
    pub id: String,
    pub content: Vec<Block>,
}
