//! What a sidecar reports of each agent on its machine.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The field of an `init` event that lists, as [`ModeInfo`], the modes that an agent has and its manifest doesn't.
pub const OWN_MODES: &str = "own_modes";

/// One way in which agents differ. Code and views read a flag, never an agent's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    Structured,
    CanAsk,
    CanResume,
    CanSteer,
    AcceptsImages,
    TakesEffort,
    CanBranch,
    RestoresFiles,
    CanSwitchAccounts,
    HasPlanLimits,
    ListsModels,
    HasSlashCommands,
    AsksQuestions,
    ProposesPlans,
    KeepsTodos,
    ReportsExitCodes,
    ShowsToolImages,
    LinksSubagents,
    TakesMcpServers,
    CanAdopt,
    HasAccounts,
    ReadsSkills,
    CanMove,
}

impl Flag {
    pub const ALL: [Self; 23] = [
        Self::Structured,
        Self::CanAsk,
        Self::CanResume,
        Self::CanSteer,
        Self::AcceptsImages,
        Self::TakesEffort,
        Self::CanBranch,
        Self::RestoresFiles,
        Self::CanSwitchAccounts,
        Self::HasPlanLimits,
        Self::ListsModels,
        Self::HasSlashCommands,
        Self::AsksQuestions,
        Self::ProposesPlans,
        Self::KeepsTodos,
        Self::ReportsExitCodes,
        Self::ShowsToolImages,
        Self::LinksSubagents,
        Self::TakesMcpServers,
        Self::CanAdopt,
        Self::HasAccounts,
        Self::ReadsSkills,
        Self::CanMove,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Structured => "structured",
            Self::CanAsk => "can_ask",
            Self::CanResume => "can_resume",
            Self::CanSteer => "can_steer",
            Self::AcceptsImages => "accepts_images",
            Self::TakesEffort => "takes_effort",
            Self::CanBranch => "can_branch",
            Self::RestoresFiles => "restores_files",
            Self::CanSwitchAccounts => "can_switch_accounts",
            Self::HasPlanLimits => "has_plan_limits",
            Self::ListsModels => "lists_models",
            Self::HasSlashCommands => "has_slash_commands",
            Self::AsksQuestions => "asks_questions",
            Self::ProposesPlans => "proposes_plans",
            Self::KeepsTodos => "keeps_todos",
            Self::ReportsExitCodes => "reports_exit_codes",
            Self::ShowsToolImages => "shows_tool_images",
            Self::LinksSubagents => "links_subagents",
            Self::TakesMcpServers => "takes_mcp_servers",
            Self::CanAdopt => "can_adopt",
            Self::HasAccounts => "has_accounts",
            Self::ReadsSkills => "reads_skills",
            Self::CanMove => "can_move",
        }
    }
}

/// Flags by name. A missing one is off, and one from a later version is kept.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Capabilities(BTreeMap<String, bool>);

impl Capabilities {
    pub fn has(&self, flag: Flag) -> bool {
        self.0.get(flag.name()) == Some(&true)
    }

    pub fn set(&mut self, flag: Flag, on: bool) {
        self.0.insert(flag.name().to_owned(), on);
    }

    /// Returns a copy that lists every known flag, those that are off too.
    #[must_use]
    pub fn complete(&self) -> Self {
        let mut all = self.clone();
        for flag in Flag::ALL {
            all.set(flag, self.has(flag));
        }
        all
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, bool)> {
        self.0.iter().map(|(name, &on)| (name.as_str(), on))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentInfo {
    pub agent: String,
    pub installed: bool,
    #[serde(default)]
    pub path: Option<String>,
    /// Unknown until the binary has been asked.
    #[serde(default)]
    pub version: Option<String>,
    /// Unknown where the agent keeps its login out of sight.
    #[serde(default)]
    pub signed_in: Option<bool>,
    pub capabilities: Capabilities,
    /// Every name that `--mode` takes.
    pub modes: Vec<String>,
    #[serde(default)]
    pub mode_help: Vec<ModeInfo>,
    /// No test has proven the flags against the real program.
    #[serde(default)]
    pub unverified: bool,
    /// Whether this version has passed `agent check` on its machine. Absent if it was never checked there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_check: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModeInfo {
    /// Those that `--mode` takes for it.
    pub names: Vec<String>,
    pub description: String,
}
