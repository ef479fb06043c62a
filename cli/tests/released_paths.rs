//! Every public path of the first release (commit 3a19676) still resolves, or this file doesn't compile.
//!
//! The list is that commit's rustdoc: the items of each module, and the variants of each enum. Never remove an entry.

#![allow(deprecated, unused_imports)]

macro_rules! resolves {
    ($($($parent:ident)::+: $($name:ident)*;)*) => {
        $(resolves!(@in [$($parent)::+] $($name)*);)*
    };
    (@in $parent:tt $($name:ident)*) => {
        $(resolves!(@one $parent $name);)*
    };
    (@one [$($parent:tt)*] $name:ident) => {
        use $($parent)*::$name as _;
    };
}

resolves! {
    drover_capabilities: Access AcpQuirks Binary Fallback History HookEvent HookFormat Hooks Isolation Launch
        MANIFEST_VERSION MODEL Manifest McpStrategy Mode OptOut OwnFiles Package Region Rule Rules SignIn Store Terminal
        Wire builtin bundled require;
    drover_capabilities::Access: Ask Edit Plan Full;
    drover_capabilities::HookFormat: NestedJson FlatJson Yaml Toml;
    drover_capabilities::McpStrategy: Claude Codex Gemini Cursor Pi OpenCode;
    drover_capabilities::Region: Title Screen Bottom Cursor;
    drover_capabilities::Wire: Claude Codex Acp Antigravity CursorPrint Terminal Fake;

    drover_protocol: Code Error Extra Millis PROTOCOL_VERSION Result;
    drover_protocol::access: AddTarget AddedTarget Audit AuditHead AuditRow Grant GrantState Grants Guard GuardedTool
        Identify Identity Keeping Loan RemoveTarget Revoke Rule Rules SHIMS_VARIABLE Scope Scopes Secret TARGET_VARIABLE
        Target Targets Terms Tightening Verdict VerifyAudit WITH;
    drover_protocol::access::GrantState: Requested Active Denied Revoked Expired;
    drover_protocol::access::Keeping: Keyring File;
    drover_protocol::access::Scope: Read Write Deploy Delete;
    drover_protocol::access::Tightening: Ask Deny;
    drover_protocol::access::Verdict: Allow Ask Deny;
    drover_protocol::account: Account DEFAULT_ACCOUNT FAIL Meter Spend UsageOverTime WAIT check_folder_name;
    drover_protocol::agent: AgentInfo Capabilities Flag ModeInfo;
    drover_protocol::agent::Flag: Structured CanAsk CanResume CanSteer AcceptsImages TakesEffort CanBranch RestoresFiles
        CanSwitchAccounts HasPlanLimits ListsModels HasSlashCommands AsksQuestions ProposesPlans KeepsTodos
        ReportsExitCodes ShowsToolImages LinksSubagents TakesMcpServers CanAdopt HasAccounts ReadsSkills CanMove;
    drover_protocol::ask: Ask AskKind AskRequest Decision already_answered;
    drover_protocol::ask::AskKind: Permission Question Plan Grant Other;
    drover_protocol::ask::Decision: Allow Deny Answer Cancelled;
    drover_protocol::broker: BrokerCommand Call CallTool Delegate Delegation DelegationPolicy MAX_CALL_BYTES
        MAX_OPEN_CALLS PASS_VARIABLE Raise Return SERVER SOCKET_VARIABLE TOOLS Tool is_own_tool listed;
    drover_protocol::broker::BrokerCommand: CallTool;
    drover_protocol::broker::Tool: AskUser ReportStatus Land ListAgents Delegate Send Wait Read Cancel RequestAccess
        CheckGrant GetCredential Borrow Sign GiveBack;
    drover_protocol::caller_env: CallerEnv;
    drover_protocol::command: Command Done Reply Request;
    drover_protocol::content: Block Delta ImageSource Message Role StreamEvent ToolOutput Usage;
    drover_protocol::content::Block: Text Thinking Image ToolUse ToolResult Other;
    drover_protocol::content::Delta: Text Thinking InputJson Other;
    drover_protocol::content::ImageSource: Base64 Url;
    drover_protocol::content::Role: User Assistant;
    drover_protocol::content::StreamEvent: ContentBlockStart ContentBlockDelta ContentBlockStop Other;
    drover_protocol::content::ToolOutput: Text Blocks;
    drover_protocol::conversation: Bookmark Choices Conversation FinalText Model;
    drover_protocol::error: Code Error Result;
    drover_protocol::error::Code: Usage BadRequest BadFile TooLarge UnknownCommand UnknownSession UnknownMachine
        UnknownAgent UnknownAsk UnknownMode UnknownAccount UnknownRun UnknownTarget UnknownGrant Ambiguous AlreadyExists
        AlreadyAnswered InUse Unsupported NotInstalled SignedOut NoSuchDir AgentDied AgentError ModelError RateLimited
        KeeperDied Unreachable NeedsSignIn HostKeyChanged NoSidecar InstallFailed NoRepo NoLane Untrusted Conflict
        CheckFailed StepFailed GitFailed Moving Forbidden Unauthorized Denied NoSandbox AuditBroken DiskFull NeedsYou
        Timeout Interrupted HostDown NewerFormat Io Other;
    drover_protocol::event: BRIEFING_TOPIC Body Event Hold LimitWindow Outcome SlashCommand State System TurnResult;
    drover_protocol::event::Body: User Assistant StreamEvent Result System Later;
    drover_protocol::event::Hold: Interrupted Stopped Paused;
    drover_protocol::event::Outcome: Success Interrupted Error;
    drover_protocol::event::State: Idle Working NeedsYou Paused Done;
    drover_protocol::event::System: Created Init State Queued Ask AskResolved Changed Rewound Branched Adopted Lane
        Checkpoint Undone Note NotesRead Handoff Status Call CallEnded Guarded Sealed Unsealed Moved Wire Limits Context
        Commands Notice Unknown Later;
    drover_protocol::frame: Frame NoNote RawEvent;
    drover_protocol::frame::Frame: Request Reply Event Note Unreadable;
    drover_protocol::host: AccountView Accounts AddAccount AddAgent AddMachine Adopt AgentView Agents Answer Branch
        Caller Change ChangeHooks ChangeProgram ConnectMachine Conversations Diff Doctor Find Forward Handoff
        HostCommand HostNote Interrupt LOCAL Land Landed LendPort Limits LimitsView Link LinkStatus List Log MachineView
        Models Move NewLane OneShot OpenTerminal Pause Probe Profiles Progress ProjectMcp Publish Published Receipt
        Recipe Release Released Remove RemoveAccount RemoveAgent RemoveMachine RemoveProfile Resume Rewind Route Run
        SaveProfile Send SessionView Set Shutdown SidecarView Skills SlashCommands Snapshot SshTarget Stop Subject
        Subscribe SyncLane Synced TellSsh Terminal Trust Trusted Undo Undone ViewScreen;
    drover_protocol::host::Change: Session SessionRemoved Workflow WorkflowRemoved Machine MachineRemoved Later;
    drover_protocol::host::HostCommand: List Subscribe Find Log Run Send Answer Interrupt Pause Resume Stop Remove Set
        Rewind Branch Adopt Release OneShot Models SlashCommands Conversations ProjectMcp Trust Diff Undo SyncLane Land
        Publish Move Handoff Forward LendPort Delegation RunWorkflow CheckWorkflow Workflows ShowWorkflow ResumeWorkflow
        CancelWorkflow RemoveWorkflow Execute AddTarget Targets RemoveTarget Rules Grants Revoke Audit VerifyAudit
        UsageOverTime AddChannel Channels RemoveChannel TestChannel AddMachine ConnectMachine RemoveMachine TellSsh
        Agents AddAgent RemoveAgent Accounts AddAccount RemoveAccount Limits Probe Recipe ChangeProgram OpenTerminal
        Terminal ViewScreen ChangeHooks Skills Profiles SaveProfile RemoveProfile Doctor Shutdown;
    drover_protocol::host::HostNote: Hello Snapshot Delta Progress Bye Later;
    drover_protocol::host::Link: Up Down;
    drover_protocol::host::LinkStatus: Connecting Up Down NeedsSignIn;
    drover_protocol::host::Progress: Step Transfer Notice Listening Question Later;
    drover_protocol::host::Route: Local Openssh Russh Via;
    drover_protocol::job: EndJob Execute Job JobOutcome KEPT_OUTPUT_BYTES RunJob;
    drover_protocol::json: line nesting parse parse_outside repair to_value;
    drover_protocol::lane: Author Departure Home Lane MAX_LISTED_FILES Overlap Patch name_some;
    drover_protocol::limits: MAX_ATTACHMENT_BYTES MAX_LINE_BYTES MAX_NESTING MAX_TOML_BYTES;
    drover_protocol::lines: LineSplitter;
    drover_protocol::mask: MASK Masker StreamMask is_secret_name;
    drover_protocol::mcp: McpServer McpServers Transport check expand parse;
    drover_protocol::mcp::Transport: Stdio Http Sse;
    drover_protocol::mux: CHUNK_BYTES Control Mux WINDOW;
    drover_protocol::mux::Control: Chunk Credit Heartbeat;
    drover_protocol::notify: AddChannel Channel Channels Notification Occasion RemoveChannel TestChannel Way;
    drover_protocol::notify::Occasion: NeedsYou Finished Failed Limit;
    drover_protocol::notify::Way: Desktop Webhook Command;
    drover_protocol::project: DefaultMode Defaults PROJECT_FILE PROJECT_VERSION Project Script;
    drover_protocol::project::DefaultMode: Ask Edit Plan;
    drover_protocol::sandbox: Sandbox;
    drover_protocol::scenario: Expectation NOTES_END NOTES_START RunExpectation SCENARIO_VERSION Scenario Step Turn
        UserAction WorkflowTest answer_of is_an_agents;
    drover_protocol::scenario::Step: Think Say Run Read Write Edit Question Todo Plan Delegate Mcp If Image Usage Limits
        Emit Quietly Fail Hang Count Pace Print Crash;
    drover_protocol::scenario::UserAction: Allow Deny Interrupt;
    drover_protocol::screen: ChangeHooks DIALOG HOOK_CALL HOOK_VARIABLE HookChange Picture Reasons RuleOutcome Screen
        ScreenOutput ScreenStep Seen;
    drover_protocol::screen::HookChange: Install InstallIdentity Remove;
    drover_protocol::screen::ScreenStep: Watch Type Text Explain;
    drover_protocol::setup: ChangeProgram Chore DEFAULT_PROFILE Findings McpSighting OpenTerminal Profile ProgramChange
        Skill SkillChange SkillFile TerminalOutput TerminalSize TerminalStep;
    drover_protocol::setup::Chore: Install Login RemoteLogin;
    drover_protocol::setup::ProgramChange: Locate Forget;
    drover_protocol::setup::SkillChange: Add Remove;
    drover_protocol::setup::TerminalStep: Read Type Resize Close;
    drover_protocol::sidecar: AcceptPort Accounts AddAccount Adopt Advance Agents Answer Arrive Attachment Branch Bytes
        CARGO_PIECE_BYTES ChangeHooks ChangeProgram Check CheckLane CheckStatus Checkout CloseMove ClosePort CommitLane
        Conversations Cursor Depart Destination Diff DropCargo Env HEARTBEAT_MS Handoff Hello Holdings Inspect Interrupt
        LaneHead LanePlan Launch Lines ListenPort Machine MarkKept MergeBase Models OneShot OpenPort OpenRepo
        OpenTerminal PackCommit PackSession Packed Pause Probe ProjectMcp Prompt Propose ReadCargo ReadPort Recipe
        Recorded Remove RemoveAccount Resume Rewind SILENCE_MS Seal Set SidecarCommand SidecarNote Skills SlashCommands
        Start StartLane Stop Subject Survey Tail Tell Terminal Undo Unseal Watch Watching Words WriteCargo WritePort;
    drover_protocol::sidecar::CheckStatus: Ok Warning Failed;
    drover_protocol::sidecar::Destination: Lane Folder;
    drover_protocol::sidecar::SidecarCommand: Watch Tail Agents Inspect Start Prompt Answer Interrupt Pause Resume Stop
        Remove Set Rewind Branch Adopt OneShot Models SlashCommands Conversations ProjectMcp Accounts AddAccount
        RemoveAccount Probe Recipe ChangeProgram OpenTerminal Terminal Screen ChangeHooks Skills RunJob EndJob Survey
        OpenRepo PackCommit ReadCargo WriteCargo DropCargo StartLane Diff Undo Tell CommitLane MergeBase CheckLane
        Advance Propose MarkKept Handoff Seal Unseal PackSession Arrive CloseMove Depart Return Raise Identify Guard
        OpenPort ListenPort AcceptPort ReadPort WritePort ClosePort;
    drover_protocol::sidecar::SidecarNote: Hello Session Removed Trouble Later;
    drover_protocol::summary: Summary;
    drover_protocol::toml_file: keys locate parse;
    drover_protocol::workflow: CancelWorkflow CheckWorkflow Condition Input Inputs MAX_ITEMS RemoveWorkflow
        ResumeWorkflow RunState RunView RunWorkflow ShowWorkflow StepKind StepView Texts WORKFLOW_VERSION Workflow
        WorkflowStep Workflows;
    drover_protocol::workflow::RunState: Pending Running NeedsYou Succeeded Failed Skipped Cancelled;
    drover_protocol::workflow::StepKind: Agent Command Gate Land;
    drover_protocol::workflow::Texts: One Many;
    drover_protocol::workflow::template: FIELDS Reference fill references;
    drover_protocol::workflow::template::Reference: Input Step Item Failure Unknown;

    drover_providers: Errand Found Output Prompt Provider Ready Settings Spawn Translator;
    drover_providers::Errand: Models Commands Conversations History RestoreFiles;
    drover_providers::Found: Models Conversations History FilesRestored;
    drover_providers::Output: Write WriteLast Spent Ready Event Streamed Ask AskWithdrawn TurnBegan TurnEnded LeftPlan
        Found Background ConversationLost Failed;
    drover_providers::dump: line;
    drover_providers::fake: FromAgent ToAgent;
    drover_providers::fake::FromAgent: Ready Text Thinking ToolUse ToolResult Ask Event Spent Done Interrupted Failed;
    drover_providers::fake::ToAgent: Setup Prompt Steer Answer Interrupt;
    drover_providers::history: PastTurn describe read;
    drover_providers::terminal: Emulator Launch Listed Loan Need Terminal USUAL_SIZE;
    drover_providers::terminal::Need: Type Resize SaveText List;
    drover_providers::terminal::hooks: IDENTITY_ONLY install is_opted_out remove;

    drover_scenarios::check: shape;
    drover_scenarios::expect: Problem file run turn;
    drover_scenarios::forge: MockForge Request;
    drover_scenarios::junit: Case Verdict count xml;
    drover_scenarios::junit::Verdict: Passed Failed Skipped;
    drover_scenarios::mock: INPUT_TOKENS MockModel OUTPUT_TOKENS PIXEL PLAN_KEY USED_PERCENT layout;
    drover_scenarios::record: Detail join_deltas record;
    drover_scenarios::record::Detail: Exact Plain;
    drover_scenarios::sshd: Sshd new_key;

    drover_sidecar: Relay main;
    drover_sidecar::session: ACCOUNT_MARK Arrival Broker CallerEnv Client Config Effect GIVEN_FOLDER JOURNAL_VERSION
        Ledger Origin SCREEN_FILE Session Stored Surroundings Waiting Worktree first_line folder_name uuid;
    drover_sidecar::session::Effect: Journal Repeat Sync Keep Save Spawn Settled Write Resize Lend List End Reply;
    drover_sidecar::store: SessionFiles Store;
    drover_sidecar::store::journal: CatchUp Journal Position Unsent;
    drover_sidecar::store::journal::Unsent: Lines Long;
    drover_sidecar::store::private: Private decode encode;

    drover_system::clock: derived_id is_id maybe millis new_id now random sleep_until;
    drover_system::duplex: Duplex Pumped Reader Writer stdin;
    drover_system::duplex::Pumped: Read Wrote Ended;
    drover_system::files: Scratch free_bytes is_executable lock names_in open_private private_dir replace sync_disk
        sync_parent try_lock;
    drover_system::hash: hex of_bytes of_file unhex;
    drover_system::identity: env home machine shell user;
    drover_system::job: run;
    drover_system::process: FIXTURE_MARKER Family Group SESSION_MARKER Signal Uptime adopt_orphans detach
        end_with_parent exists output_within own_binary own_group raise_file_limit reap sessions_around;
    drover_system::pty: Pty take_over;
    drover_system::socket: accept connect dir_for listen;
}
