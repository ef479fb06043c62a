//! The modules that were at the top of the crate. An alias inherits its module's deprecation.

macro_rules! aliases {
    ($first:ident $(::$second:ident)?: $name:ident $(, $rest:ident)*) => {
        pub type $name = crate::$first$(::$second)?::$name;
        aliases!($first $(::$second)?: $($rest),*);
    };
    ($first:ident $(::$second:ident)?:) => {};
}

#[deprecated(note = "moved to `domain::access`, or `sidecar`, or `host`")]
pub mod access {
    pub use crate::domain::access::*;
    pub use crate::domain::access::{ProjectVerdict as Tightening, SecretStorage as Keeping};
    aliases!(domain::access: Scopes, Target, Grant, Terms, AuditRow, GuardedTool, Loan, AuditHead);
    aliases!(sidecar: Guard, Identify, Identity);
    aliases!(host: AddTarget, AddedTarget, Targets, RemoveTarget, Rules, Grants, Revoke, Audit, VerifyAudit);
}

#[deprecated(note = "moved to `domain::account`, or `host`")]
pub mod account {
    pub use crate::domain::account::*;
    aliases!(domain::account: Account, Meter, Spend);
    aliases!(host: UsageOverTime);
}

#[deprecated(note = "moved to `domain::agent`")]
pub mod agent {
    pub use crate::domain::agent::*;
    aliases!(domain::agent: AgentInfo, ModeInfo);
}

#[deprecated(note = "moved to `domain::ask`")]
pub mod ask {
    pub use crate::domain::ask::*;
    aliases!(domain::ask: AskRequest, Ask);
}

#[deprecated(note = "moved to `domain::caller_env`")]
pub mod caller_env {
    aliases!(domain::caller_env: CallerEnv);
}

#[deprecated(note = "moved to `wire::command`")]
pub mod command {
    pub use crate::wire::command::*;
    aliases!(wire::command: Request, Done, Reply);
}

#[deprecated(note = "moved to `domain::content`")]
pub mod content {
    pub use crate::domain::content::*;
    aliases!(domain::content: Message, Usage);
}

#[deprecated(note = "moved to `domain::conversation`")]
pub mod conversation {
    aliases!(domain::conversation: Bookmark, Choices, Model, Conversation, FinalText);
}

#[deprecated(note = "moved to `session::event`, or `domain::turn`, or `domain::account`")]
pub mod event {
    pub use crate::domain::state::{Hold, State};
    pub use crate::domain::turn::Outcome;
    pub use crate::session::event::*;
    aliases!(session::event: Event, SlashCommand);
    aliases!(domain::turn: TurnResult);
    aliases!(domain::account: LimitWindow);
}

#[deprecated(note = "moved to `wire::frame`")]
pub mod frame {
    pub use crate::wire::frame::*;
    aliases!(wire::frame: RawEvent);
}

#[deprecated(note = "moved to `domain::job`, or `sidecar`, or `host`")]
pub mod job {
    pub use crate::domain::job::*;
    aliases!(domain::job: Job, JobOutcome);
    aliases!(sidecar: RunJob, EndJob);
    aliases!(host: Execute);
}

#[deprecated(note = "moved to `format::json`")]
pub mod json {
    pub use crate::format::json::*;
}

#[deprecated(note = "moved to `domain::lane`")]
pub mod lane {
    pub use crate::domain::lane::*;
    aliases!(domain::lane: Lane, Home, Author, Overlap, Patch, Departure);
}

#[deprecated(note = "moved to `format::limits`")]
pub mod limits {
    pub use crate::format::limits::*;
}

#[deprecated(note = "moved to `format::lines`")]
pub mod lines {
    aliases!(format::lines: LineSplitter);
}

#[deprecated(note = "moved to `format::mask`")]
pub mod mask {
    pub use crate::format::mask::*;
    aliases!(format::mask: Masker, StreamMask);
}

#[deprecated(note = "moved to `domain::mcp`")]
pub mod mcp {
    pub use crate::domain::mcp::*;
    aliases!(domain::mcp: McpServers, McpServer);
}

#[deprecated(note = "moved to `wire::mux`")]
pub mod mux {
    pub use crate::wire::mux::*;
    aliases!(wire::mux: Mux);
}

#[deprecated(note = "moved to `domain::notify`, or `host`")]
pub mod notify {
    pub use crate::domain::notify::ChannelKind as Way;
    pub use crate::domain::notify::*;
    aliases!(domain::notify: Channel, Notification);
    aliases!(host: AddChannel, Channels, RemoveChannel, TestChannel);
}

#[deprecated(note = "moved to `config::project`")]
pub mod project {
    pub use crate::config::project::*;
    aliases!(config::project: Project, Defaults, Script);
}

#[deprecated(note = "moved to `domain::sandbox`")]
pub mod sandbox {
    aliases!(domain::sandbox: Sandbox);
}

#[deprecated(note = "moved to `config::scenario`")]
pub mod scenario {
    pub use crate::config::scenario::*;
    pub use crate::session::event::is_agent_event as is_an_agents;
    aliases!(config::scenario: Scenario, Turn, Expectation, WorkflowTest, RunExpectation);
}

#[deprecated(note = "moved to `domain::screen`")]
pub mod screen {
    pub use crate::domain::screen::*;
    aliases!(domain::screen: Screen, Seen, ScreenOutput, Picture, Reasons, RuleOutcome);
}

#[deprecated(note = "moved to `domain::setup`, or `session::launch`")]
pub mod setup {
    pub use crate::domain::setup::SetupTask as Chore;
    pub use crate::domain::setup::*;
    pub use crate::session::launch::DEFAULT_PROFILE;
    pub type McpSighting = crate::domain::setup::McpProbeResult;
    aliases!(session::launch: Profile);
    aliases!(domain::setup: Findings, TerminalSize, TerminalOutput, SkillFile, Skill);
}

#[deprecated(note = "moved to `session::summary`")]
pub mod summary {
    aliases!(session::summary: Summary);
}

#[deprecated(note = "moved to `format::toml_file`")]
pub mod toml_file {
    pub use crate::format::toml_file::*;
}

#[deprecated(note = "moved to `config::workflow`, or `host`")]
pub mod workflow {
    pub use crate::config::workflow::*;
    pub use crate::host::CheckWorkflow;
    aliases!(config::workflow: Inputs, Workflow, Input, WorkflowStep, Condition, RunView, StepView);
    aliases!(host: RunWorkflow, Workflows, ShowWorkflow, ResumeWorkflow, CancelWorkflow, RemoveWorkflow);
}
