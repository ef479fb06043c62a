//! Every command of the host and of the sidecar, with its name and its output.

pub mod for_host {
    use crate::broker::{Delegation, DelegationPolicy};
    use crate::commands::host::*;
    use crate::commands::sidecar::Check;
    use crate::config::workflow::RunView;
    use crate::domain::access::{AuditHead, AuditRow, Grant, Rule, Target};
    use crate::domain::account::{Account, Spend};
    use crate::domain::agent::AgentInfo;
    use crate::domain::conversation::{Conversation, FinalText, Model};
    use crate::domain::job::JobOutcome;
    use crate::domain::lane::{Patch, RemovedLane};
    use crate::domain::mcp::McpServers;
    use crate::domain::notify::Channel;
    use crate::domain::screen::ScreenOutput;
    use crate::domain::setup::{Findings, Skill, TerminalOutput};
    use crate::session::event::SlashCommand;
    use crate::session::launch::Profile;
    use crate::wire::command::{Done, commands};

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
}

pub mod for_sidecar {
    use crate::broker::{Raise, Return};
    use crate::commands::sidecar::*;
    use crate::domain::account::Account;
    use crate::domain::agent::AgentInfo;
    use crate::domain::conversation::{Conversation, FinalText, Model};
    use crate::domain::job::JobOutcome;
    use crate::domain::lane::{Patch, RemovedLane};
    use crate::domain::mcp::McpServers;
    use crate::domain::screen::{Screen, ScreenOutput};
    use crate::domain::setup::{Findings, Skill, TerminalOutput};
    use crate::session::event::SlashCommand;
    use crate::wire::command::{Done, commands};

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
            "open_repo" => OpenRepo -> RepoContents,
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
            "find_unpushed" => FindUnpushed -> crate::domain::lane::Unpushed,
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
}
