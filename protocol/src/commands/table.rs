//! Every command of the host and of the sidecar.
//!
//! A line `"name" => Input -> Output` names a struct of `commands/host` or `commands/sidecar`. A command that the host
//! only passes on is declared under `relayed`, which makes both of its structs. Where a name stands under `host` and
//! again below, those are two commands with different fields: `answer` takes what the user typed, and then exact ids.

use super::declare::{declare_commands, relayed_struct};
use super::relay::{AgentCommand, MachineCommand, SessionCommand};
use super::{host, sidecar};
use crate::broker::{Delegation, DelegationPolicy, Raise, Return};
use crate::config::workflow::RunView;
use crate::domain::access::{AuditHead, AuditRow, Grant, Rule, Target};
use crate::domain::account::{Account, Spend};
use crate::domain::agent::AgentInfo;
use crate::domain::conversation::{Choices, Conversation, FinalText, Model};
use crate::domain::device::Device;
use crate::domain::folder::{ProgramOutput, ProgramStep};
use crate::domain::job::JobOutcome;
use crate::domain::lane::{Patch, RemovedLane, Unpushed};
use crate::domain::log::{KeepersAsked, LogText};
use crate::domain::mcp::McpServers;
use crate::domain::notify::Channel;
use crate::domain::queue::WaitingPrompt;
use crate::domain::review::{FileChange, PatchPiece, Review};
use crate::domain::screen::{self, Screen, ScreenOutput};
use crate::domain::setup::{self, Findings, Skill, SkillChange, TerminalOutput, TerminalSize, TerminalStep};
use crate::session::client_settings::ClientSettings;
use crate::session::event::SlashCommand;
use crate::session::launch::Profile;
use crate::wire::command::Done;

declare_commands! {
    // After `for` comes the field by which a client addresses the command. The macro adds it:
    // - `session`: `session` for the host, and `session_id` for the sidecar. `+ caller_env` adds that field too.
    // - `agent`: each side's `Subject`.
    // - `machine`: `machine`, for the host only.
    // - `nothing`: no field. A handler of the host's builds the sidecar's command. `Agents` is each side's own.
    // Then come the host's output, and who carries the command out (`keeper` or `sidecar`) with its output.
    // `@host(…)` and `@sidecar(…)` are attributes for one side only.
    relayed {
        @host(doc = "Replies when the turn has ended.")
        @sidecar(doc = "Ends the turn, and holds the queue until `resume` or the next prompt.")
        "interrupt" => Interrupt {} for session: host -> SessionView, keeper -> Recorded;

        /// Lets the running turn finish, and holds the queue until `resume`.
        "pause" => Pause {} for session: host -> SessionView, keeper -> Recorded;

        /// Lets the queue go on.
        "resume" => Resume { + caller_env } for session: host -> SessionView, keeper -> Recorded;

        /// Ends the session's processes, and replies when they are gone.
        "stop" => Stop {} for session: host -> SessionView, keeper -> Recorded;

        /// Ends the session's processes and deletes its journal.
        "remove" => Remove {
            #[serde(default)]
            @host(doc = "Even if its lane holds work that has not landed or been pushed.")
            @sidecar(doc = "Even if its lane holds work that is nowhere else.")
            force: bool,
        } for session: host -> Done, sidecar -> Done;

        /// Changes a session's choices, from its next turn on.
        "set" => Set {
            #[serde(flatten)]
            choices: Choices,
        } for session: host -> SessionView, keeper -> Recorded;

        /// Replaces what the session's client gives its agent. The session has to be between turns.
        "configure" => Configure {
            settings: ClientSettings,
        } for session: host -> SessionView, keeper -> Recorded;

        /// Ends a call of the tool `client_mcp`.
        "answer_call" => AnswerCall {
            call_id: String,
            /// The server's JSON-RPC response.
            response: serde_json::Value,
        } for session: host -> SessionView, keeper -> Recorded;

        /// Takes the conversation back to the end of a turn, or with 0 to its start.
        "rewind" => Rewind {
            turn: u64,
            /// Also put back the files that the agent has edited since.
            #[serde(default)]
            files: bool,
            + caller_env
        } for session: host -> SessionView, keeper -> Recorded;

        @host(doc = "What one turn changed. Without a turn: a lane against its base, or a plain session since it began.")
        @sidecar(doc = "What one turn changed, or all that the session has.")
        "diff" => Diff {
            @host(serde(default))
            turn: Option<u64>,
        } for session: host -> Patch, sidecar -> Patch;

        /// Like `diff`, for some files only.
        "diff_paths" => DiffPaths {
            #[serde(default)]
            turn: Option<u64>,
            /// Files, folders and patterns with `*` and `?`, from the session's folder or from the repository's top.
            paths: Vec<String>,
        } for session: host -> Patch, sidecar -> Patch;

        /// The files of `diff`, however many and large they are.
        "list_changes" => ListChanges {
            #[serde(default)]
            turn: Option<u64>,
        } for session: host -> Review, sidecar -> Review;

        /// Up to 4 MiB of the patch for a file of `list_changes`. Fails with `outdated` if that has changed since.
        "diff_file" => DiffFile {
            #[serde(default)]
            turn: Option<u64>,
            file: FileChange,
            #[serde(default)]
            offset: u64,
        } for session: host -> PatchPiece, sidecar -> PatchPiece;

        /// Up to 50 files and folders below the session's folder that fit the text, the best first. A folder ends in `/`.
        "find_paths" => FindPaths {
            text: String,
        } for session: host -> Vec<String>, sidecar -> Vec<String>;

        /// Prepares a program in the session's folder, for `program`. It starts with its first step, so it runs at most once.
        "open_program" => OpenProgram {
            /// A ULID.
            program_id: String,
            /// The program and its arguments. Without any, the user's shell.
            #[serde(default)]
            words: Vec<String>,
            /// With a size it gets a terminal, and otherwise pipes.
            #[serde(default)]
            terminal: Option<TerminalSize>,
            + caller_env
        } for session: host -> Done, sidecar -> Done;

        "rename" => Rename {
            name: String,
        } for session: host -> SessionView, keeper -> Recorded;

        /// Takes back what a turn changed, and nothing else. Without a turn: the latest change, which may be an undo.
        "undo" => Undo {
            @host(serde(default))
            turn: Option<u64>,
            /// Take back the turn's undo instead.
            @host(serde(default))
            redo: bool,
        } for session: host -> Undone, keeper -> Recorded;

        /// Gives an agent one prompt in its read-only mode, refuses all that it asks, and keeps no session.
        "one_shot" => OneShot {
            prompt: String,
        } for agent: host -> FinalText, sidecar -> FinalText;

        "models" => Models() for agent: host -> Vec<Model>, sidecar -> Vec<Model>;

        /// With the agent's skills.
        "slash_commands" => SlashCommands() for agent: host -> Vec<SlashCommand>, sidecar -> Vec<SlashCommand>;

        /// Those that no session holds, the latest first.
        "conversations" => Conversations() for agent: host -> Vec<Conversation>, sidecar -> Vec<Conversation>;

        /// Makes the folder of the subject's account. It has no login yet.
        "add_account" => AddAccount() for agent: host -> Account, sidecar -> Account;

        /// Deletes the folder of the subject's account, with its login and its conversations.
        "remove_account" => RemoveAccount() for agent: host -> Done, sidecar -> Done;

        "probe" => Probe() for agent: host -> Findings, sidecar -> Findings;

        /// The steps that an install would take.
        "recipe" => Recipe() for agent: host -> Vec<String>, sidecar -> Vec<String>;

        // These three were released as aliases of a generic struct: [its module: its other fields].
        "change_program" => ChangeProgram[setup: change] for agent: host -> AgentInfo, sidecar -> AgentInfo;
        "open_terminal" => OpenTerminal[setup: terminal_id, chore, size] for agent: host -> Done, sidecar -> Done;
        "change_hooks" => ChangeHooks[screen: change] for agent: host -> String, sidecar -> String;

        /// Gives the MCP servers that a new session in this folder gets.
        #[derive(Default)]
        #[serde(default)]
        "project_mcp" => ProjectMcp {
            dir: Option<String>,
            /// First replaces those of the folder, which also hold below it.
            servers: Option<McpServers>,
        } for machine: host -> McpServers, sidecar -> McpServers;

        "terminal" => Terminal {
            terminal_id: String,
            #[serde(flatten)]
            step: TerminalStep,
        } for machine: host -> TerminalOutput, sidecar -> TerminalOutput;

        /// A step with a program of `open_program`, which lasts no longer than the link.
        "program" => Program {
            program_id: String,
            #[serde(flatten)]
            step: ProgramStep,
        } for machine: host -> ProgramOutput, sidecar -> ProgramOutput;

        @sidecar(doc = "Those of the installed agents.")
        "accounts" => Accounts(Agents) for nothing: host -> Vec<AccountView>, sidecar -> Vec<Account>;

        @host(doc = "Gives the skills that drover has put where a machine's agents read them, after any change.")
        @sidecar(doc = "Gives the skills that drover has put where the installed agents read them, after any change.")
        "skills" => Skills {
            #[serde(default)]
            edit: Option<SkillChange>,
            #[serde(flatten)]
            agents: Agents,
        } for nothing: host -> Vec<Skill>, sidecar -> Vec<Skill>;

        @host(doc = "Those of every machine that can be reached, the newest first. A `progress` names each of the others.")
        @sidecar(doc = "The newest first.")
        "removed_lanes" => RemovedLanes {} for nothing: host -> Vec<RemovedLane>, sidecar -> Vec<RemovedLane>;
    }

    host {
        "list" => List -> Snapshot,
        "subscribe" => Subscribe -> Done,
        "session" => Find -> SessionView,
        "log" => Log -> Done,
        "run" => Run -> Receipt,
        "send" => Send -> Receipt,
        "answer" => Answer -> Receipt,
        "take_back" => TakeBack -> SessionView,
        "queue" => ListQueue -> Vec<WaitingPrompt>,
        "change_queue" => ChangeQueue -> Receipt,
        "session_commands" => SessionCommands -> Vec<SlashCommand>,
        "search" => Search -> Vec<Hit>,
        "wait" => Wait -> Waited,
        "archive" => Archive -> Archived,
        "prunable" => Prunable -> Vec<PruneCandidate>,
        "branch" => Branch -> SessionView,
        "adopt" => Adopt -> SessionView,
        "release" => Release -> Released,
        "trust" => Trust -> Trusted,
        "sync" => SyncLane -> Synced,
        "land" => Land -> Landed,
        "publish" => Publish -> Published,
        "move" => Move -> SessionView,
        "rescue" => Rescue -> Rescued,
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
        "add_schedule" => AddSchedule -> Schedule,
        "schedules" => Schedules -> Vec<Schedule>,
        "remove_schedule" => RemoveSchedule -> Done,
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
        "serve_publicly" => ServePublicly -> PublicWeb,
        "stop_serving_publicly" => StopServingPublicly -> Done,
        "add_device" => AddDevice -> PairingCode,
        "pair_device" => PairDevice -> Paired,
        "check_device" => CheckDevice -> Device,
        "devices" => Devices -> Vec<Device>,
        "remove_device" => RemoveDevice -> Done,
        "await_device_removal" => AwaitDeviceRemoval -> Done,
        "push_key" => PushKey -> String,
        "set_push" => SetPush -> Done,
        "press_button" => PressButton -> Receipt,
        "host_status" => DescribeHost -> HostStatus,
        "connect_host" => ConnectHost -> HostStatus,
        "add_machine" => AddMachine -> MachineView,
        "release_machine" => ReleaseMachine -> MachineView,
        "connect_machine" => ConnectMachine -> MachineView,
        "remove_machine" => RemoveMachine -> Done,
        "purge_machine" => PurgeMachine -> Done,
        "cancel" => Cancel -> Done,
        "tell_ssh" => TellSsh -> Done,
        "agents" => Agents -> Vec<AgentView>,
        "add_agent" => AddAgent -> Done,
        "remove_agent" => RemoveAgent -> Done,
        "limits" => Limits -> Vec<LimitsView>,
        "screen" => ViewScreen -> ScreenOutput,
        "profiles" => Profiles -> Vec<Profile>,
        "save_profile" => SaveProfile -> Done,
        "remove_profile" => RemoveProfile -> Done,
        "doctor" => Doctor -> Vec<sidecar::Check>,
        "read_log" => ReadLog -> LogText,
        "set_log_level" => SetLogLevel -> KeepersAsked,
        "accept_loss" => AcceptLoss -> Done,
        "shutdown" => Shutdown -> Done,
    }

    // The sidecar passes these on to the keeper of their `session_id`.
    keeper {
        "prompt" => Prompt -> Recorded,
        "answer" => Answer -> Recorded,
        "take_back" => TakeBack -> Recorded,
        "change_queue" => ChangeQueue -> Recorded,
        "mark_archived" => MarkArchived -> Recorded,
        "unarchive" => Unarchive -> Recorded,
        "tell" => Tell -> Recorded,
        "record_delivery" => RecordDelivery -> Recorded,
        "seal" => Seal -> Recorded,
        "unseal" => Unseal -> Recorded,
        "return" => Return -> Recorded,
        "raise" => Raise -> Recorded,
        "guard" => Guard -> Recorded,
    }

    sidecar {
        "watch" => Watch -> Watching,
        "tail" => Tail -> Lines,
        "mend" => Mend -> Done,
        "check_journal" => CheckJournal -> Done,
        "agents" => Agents -> Vec<AgentInfo>,
        "inspect" => Inspect -> Vec<Check>,
        "read_log" => ReadLog -> LogText,
        "set_log_level" => SetLogLevel -> KeepersAsked,
        "start" => Start -> Recorded,
        "branch" => Branch -> Recorded,
        "adopt" => Adopt -> Recorded,
        "screen" => Screen -> ScreenOutput,
        "run_job" => RunJob -> JobOutcome,
        "run_job_in_sandbox" => RunJobInSandbox -> JobOutcome,
        "end_job" => EndJob -> Done,
        "survey" => Survey -> Checkout,
        "find_allowed_env_files" => FindAllowedEnvFiles -> AllowedEnvFiles,
        "open_repo" => OpenRepo -> RepoContents,
        "pack_commit" => PackCommit -> Packed,
        "read_cargo" => ReadCargo -> Bytes,
        "write_cargo" => WriteCargo -> Done,
        "drop_cargo" => DropCargo -> Done,
        "start_lane" => StartLane -> Recorded,
        "commit_lane" => CommitLane -> LaneHead,
        "uncommitted" => Uncommitted -> Patch,
        "merge_base" => MergeBase -> LaneHead,
        "check_lane" => CheckLane -> Done,
        "end_scripts" => EndScripts -> Done,
        "rewrite" => Rewrite -> String,
        "replace_head" => ReplaceHead -> Done,
        "advance" => Advance -> Option<String>,
        "advance_from" => AdvanceFrom -> Option<String>,
        "find_unpushed" => FindUnpushed -> Unpushed,
        "propose" => Propose -> String,
        "mark_kept" => MarkKept -> Done,
        "find_landing" => FindLanding -> bool,
        "check_archive" => CheckArchive -> u64,
        "free_lane" => FreeLane -> u64,
        "purge" => Purge -> Done,
        "restore" => Restore -> RestoredLane,
        "discard_lane" => DiscardLane -> Done,
        "handoff" => Handoff -> Recorded,
        "pack_session" => PackSession -> Packed,
        "arrive" => Arrive -> Recorded,
        "close_move" => CloseMove -> bool,
        "depart" => Depart -> Done,
        "pack_backup" => PackBackup -> PackedBackup,
        "arrive_from_backup" => ArriveFromBackup -> Done,
        "fence" => Fence -> Option<FencedCopy>,
        "check_old_copies" => CheckOldCopies -> Done,
        "identify" => Identify -> Identity,
        "open_port" => OpenPort -> Done,
        "listen_port" => ListenPort -> u16,
        "accept_port" => AcceptPort -> Done,
        "read_port" => ReadPort -> Bytes,
        "write_port" => WritePort -> Done,
        "close_port" => ClosePort -> Done,
    }
}
