//! The wire between a client and the host: named commands in; a snapshot, then numbered deltas out.

mod agents;
mod changes;
mod conversations;
mod lanes;
mod machines;
mod sessions;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::agents::*;
pub use self::changes::*;
pub use self::conversations::*;
pub use self::lanes::*;
pub use self::machines::*;
pub use self::sessions::*;
use crate::access::{
    AddTarget, AddedTarget, Audit, AuditHead, AuditRow, Grant, Grants, RemoveTarget, Revoke, Rule, Rules, Target,
    Targets, VerifyAudit,
};
use crate::account::{Account, Spend, UsageOverTime};
use crate::agent::AgentInfo;
use crate::broker::{Delegation, DelegationPolicy};
use crate::command::{Done, commands};
use crate::conversation::{Conversation, FinalText, Model};
use crate::event::SlashCommand;
pub use crate::ids::LOCAL;
use crate::job::{Execute, JobOutcome};
use crate::lane::{Patch, RemovedLane};
use crate::mcp::McpServers;
use crate::notify::{AddChannel, Channel, Channels, RemoveChannel, TestChannel};
use crate::screen::ScreenOutput;
use crate::setup::{Findings, Profile, Skill, TerminalOutput};
use crate::sidecar::Check;
use crate::workflow::{
    CancelWorkflow, CheckWorkflow, RemoveWorkflow, ResumeWorkflow, RunView, RunWorkflow, ShowWorkflow, Workflows,
};

commands! {
    /// Any command that the host takes.
    HostCommand {
        "list" => List -> Snapshot,
        "subscribe" => Subscribe -> Done,
        "session" => Find -> SessionView,
        "log" => Log -> Done,
        "run" => Run -> Receipt,
        "send" => Send -> Receipt,
        "answer" => Answer -> Receipt,
        "take_back" => TakeBack -> SessionView,
        "interrupt" => Interrupt -> SessionView,
        "pause" => Pause -> SessionView,
        "resume" => Resume -> SessionView,
        "stop" => Stop -> SessionView,
        "remove" => Remove -> Done,
        "set" => Set -> SessionView,
        "rewind" => Rewind -> SessionView,
        "branch" => Branch -> SessionView,
        "adopt" => Adopt -> SessionView,
        "release" => Release -> Released,
        "one_shot" => OneShot -> FinalText,
        "models" => Models -> Vec<Model>,
        "slash_commands" => SlashCommands -> Vec<SlashCommand>,
        "conversations" => Conversations -> Vec<Conversation>,
        "project_mcp" => ProjectMcp -> McpServers,
        "trust" => Trust -> Trusted,
        "diff" => Diff -> Patch,
        "undo" => Undo -> Undone,
        "sync" => SyncLane -> Synced,
        "land" => Land -> Landed,
        "publish" => Publish -> Published,
        "move" => Move -> SessionView,
        "removed_lanes" => RemovedLanes -> Vec<RemovedLane>,
        "restore" => Restore -> Restored,
        "discard_lane" => DiscardLane -> RemovedLane,
        "handoff" => Handoff -> Receipt,
        "forward" => Forward -> Done,
        "lend_port" => LendPort -> Done,
        "delegation" => Delegation -> DelegationPolicy,
        "run_workflow" => RunWorkflow -> RunView,
        "check_workflow" => CheckWorkflow -> RunView,
        "workflows" => Workflows -> Vec<RunView>,
        "show_workflow" => ShowWorkflow -> RunView,
        "resume_workflow" => ResumeWorkflow -> RunView,
        "cancel_workflow" => CancelWorkflow -> RunView,
        "remove_workflow" => RemoveWorkflow -> Done,
        "execute" => Execute -> JobOutcome,
        "add_target" => AddTarget -> AddedTarget,
        "targets" => Targets -> Vec<Target>,
        "remove_target" => RemoveTarget -> Done,
        "rules" => Rules -> Vec<Rule>,
        "grants" => Grants -> Vec<Grant>,
        "revoke" => Revoke -> Grant,
        "audit" => Audit -> Vec<AuditRow>,
        "verify_audit" => VerifyAudit -> AuditHead,
        "usage" => UsageOverTime -> Vec<Spend>,
        "add_channel" => AddChannel -> Channel,
        "channels" => Channels -> Vec<Channel>,
        "remove_channel" => RemoveChannel -> Done,
        "test_channel" => TestChannel -> Done,
        "add_machine" => AddMachine -> MachineView,
        "connect_machine" => ConnectMachine -> MachineView,
        "remove_machine" => RemoveMachine -> Done,
        "cancel" => Cancel -> Done,
        "tell_ssh" => TellSsh -> Done,
        "agents" => Agents -> Vec<AgentView>,
        "add_agent" => AddAgent -> Done,
        "remove_agent" => RemoveAgent -> Done,
        "accounts" => Accounts -> Vec<AccountView>,
        "add_account" => AddAccount -> Account,
        "remove_account" => RemoveAccount -> Done,
        "limits" => Limits -> Vec<LimitsView>,
        "probe" => Probe -> Findings,
        "recipe" => Recipe -> Vec<String>,
        "change_program" => ChangeProgram -> AgentInfo,
        "open_terminal" => OpenTerminal -> Done,
        "terminal" => Terminal -> TerminalOutput,
        "screen" => ViewScreen -> ScreenOutput,
        "change_hooks" => ChangeHooks -> String,
        "skills" => Skills -> Vec<Skill>,
        "profiles" => Profiles -> Vec<Profile>,
        "save_profile" => SaveProfile -> Done,
        "remove_profile" => RemoveProfile -> Done,
        "doctor" => Doctor -> Vec<Check>,
        "accept_loss" => AcceptLoss -> Done,
        "shutdown" => Shutdown -> Done,
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Shutdown {
    /// Stop every session first.
    pub all: bool,
    /// A newer host is about to take over, so clients should carry on with that one.
    pub upgrade: bool,
}

/// Says that the user has set up again what they need after a `settings_lost`, so that credentials are lent again.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AcceptLoss {}

/// Gives up a `run` in a lane, a `sync`, a `land`, a `publish` or a `move` of this connection. That command then fails with
/// `interrupted`, or succeeds if it was too late. Closing the connection does the same.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Cancel {
    pub command_id: String,
}
