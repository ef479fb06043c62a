//! The wire between a host and a sidecar. A sidecar passes session commands on to their keeper.

mod agents;
mod conversations;
mod lanes;
mod link;
mod sessions;

use std::collections::BTreeMap;

pub use self::agents::*;
pub use self::conversations::*;
pub use self::lanes::*;
pub use self::link::*;
pub use self::sessions::*;
use crate::access::{Guard, Identify, Identity};
use crate::account::Account;
use crate::agent::AgentInfo;
use crate::broker::{Raise, Return};
use crate::command::{Done, commands};
use crate::conversation::{Conversation, FinalText, Model};
use crate::event::SlashCommand;
use crate::job::{EndJob, JobOutcome, RunJob};
use crate::lane::{Patch, RemovedLane};
use crate::mcp::McpServers;
use crate::screen::{Screen, ScreenOutput};
use crate::setup::{Findings, Skill, TerminalOutput};

pub type Env = BTreeMap<String, String>;

commands! {
    /// Any command that a sidecar takes.
    SidecarCommand {
        "watch" => Watch -> Watching,
        "tail" => Tail -> Lines,
        "mend" => Mend -> Done,
        "check_journal" => CheckJournal -> Done,
        "agents" => Agents -> Vec<AgentInfo>,
        "inspect" => Inspect -> Vec<Check>,
        "start" => Start -> Recorded,
        "prompt" => Prompt -> Recorded,
        "answer" => Answer -> Recorded,
        "take_back" => TakeBack -> Recorded,
        "interrupt" => Interrupt -> Recorded,
        "pause" => Pause -> Recorded,
        "resume" => Resume -> Recorded,
        "stop" => Stop -> Recorded,
        "remove" => Remove -> Done,
        "set" => Set -> Recorded,
        "rewind" => Rewind -> Recorded,
        "branch" => Branch -> Recorded,
        "adopt" => Adopt -> Recorded,
        "one_shot" => OneShot -> FinalText,
        "models" => Models -> Vec<Model>,
        "slash_commands" => SlashCommands -> Vec<SlashCommand>,
        "conversations" => Conversations -> Vec<Conversation>,
        "project_mcp" => ProjectMcp -> McpServers,
        "accounts" => Accounts -> Vec<Account>,
        "add_account" => AddAccount -> Account,
        "remove_account" => RemoveAccount -> Done,
        "probe" => Probe -> Findings,
        "recipe" => Recipe -> Vec<String>,
        "change_program" => ChangeProgram -> AgentInfo,
        "open_terminal" => OpenTerminal -> Done,
        "terminal" => Terminal -> TerminalOutput,
        "screen" => Screen -> ScreenOutput,
        "change_hooks" => ChangeHooks -> String,
        "skills" => Skills -> Vec<Skill>,
        "run_job" => RunJob -> JobOutcome,
        "end_job" => EndJob -> Done,
        "survey" => Survey -> Checkout,
        "open_repo" => OpenRepo -> Holdings,
        "pack_commit" => PackCommit -> Packed,
        "read_cargo" => ReadCargo -> Bytes,
        "write_cargo" => WriteCargo -> Done,
        "drop_cargo" => DropCargo -> Done,
        "start_lane" => StartLane -> Recorded,
        "diff" => Diff -> Patch,
        "undo" => Undo -> Recorded,
        "tell" => Tell -> Recorded,
        "commit_lane" => CommitLane -> LaneHead,
        "merge_base" => MergeBase -> LaneHead,
        "check_lane" => CheckLane -> Done,
        "end_scripts" => EndScripts -> Done,
        "advance" => Advance -> Option<String>,
        "find_unpushed" => FindUnpushed -> crate::lane::Unpushed,
        "propose" => Propose -> String,
        "mark_kept" => MarkKept -> Done,
        "record_delivery" => RecordDelivery -> Recorded,
        "find_landing" => FindLanding -> bool,
        "removed_lanes" => RemovedLanes -> Vec<RemovedLane>,
        "restore" => Restore -> RestoredLane,
        "discard_lane" => DiscardLane -> Done,
        "handoff" => Handoff -> Recorded,
        "seal" => Seal -> Recorded,
        "unseal" => Unseal -> Recorded,
        "pack_session" => PackSession -> Packed,
        "arrive" => Arrive -> Recorded,
        "close_move" => CloseMove -> bool,
        "depart" => Depart -> Done,
        "return" => Return -> Recorded,
        "raise" => Raise -> Recorded,
        "identify" => Identify -> Identity,
        "guard" => Guard -> Recorded,
        "open_port" => OpenPort -> Done,
        "listen_port" => ListenPort -> u16,
        "accept_port" => AcceptPort -> Done,
        "read_port" => ReadPort -> Bytes,
        "write_port" => WritePort -> Done,
        "close_port" => ClosePort -> Done,
    }
}
