//! `.drover/project.toml`: how a repository's lanes are set up and checked.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::access::{ProjectVerdict, Rule};
use crate::format::mask::Masker;
use crate::format::toml_file;
use crate::{Code, Error, Result};

pub const PROJECT_FILE: &str = ".drover/project.toml";
pub const PROJECT_VERSION: u32 = 1;

const DEFAULT_TIMEOUT_SECONDS: u64 = 30 * 60;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub version: u32,
    /// The branch that lanes start from and land in. Without it, the one that is checked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Shell commands that make a new lane ready.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<String>,
    /// Shell commands that must pass before a lane lands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    /// For each of those commands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    /// Whether a lane lands as one commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub squash: bool,
    /// For new lanes, by agent. Those under `all` hold for every agent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub defaults: BTreeMap<String, Defaults>,
    /// These only tighten, so they need no trust.
    #[serde(default, skip_serializing)]
    pub access: Vec<Rule<ProjectVerdict>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Defaults {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<DefaultMode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
}

/// There is no `full`, which only the user can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DefaultMode {
    Ask,
    Edit,
    Plan,
}

impl DefaultMode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ask => "ask",
            Self::Edit => "edit",
            Self::Plan => "plan",
        }
    }
}

/// Commands of a project that the user has trusted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Script {
    pub commands: Vec<String>,
    pub timeout_seconds: u64,
}

impl Project {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let project = toml_file::parse(file, bytes, PROJECT_VERSION)?;
        let masker = Masker::default();
        let text = String::from_utf8_lossy(bytes);
        match text.lines().position(|line| masker.mask(line) != line) {
            Some(index) => Err(Error::new(Code::BadFile, format!("{file}:{}: this looks like a secret", index + 1))
                .hint("the file is committed, so read the secret from the environment instead")),
            None => Ok(project),
        }
    }

    /// Whether it runs or loosens anything.
    pub fn needs_trust(&self) -> bool {
        !(self.setup.is_empty() && self.checks.is_empty() && self.defaults.is_empty())
    }

    pub fn script(&self, commands: &[String]) -> Script {
        Script { commands: commands.to_vec(), timeout_seconds: self.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS) }
    }

    pub fn defaults_for(&self, agent: &str) -> Defaults {
        let [own, all] = [agent, "all"].map(|key| self.defaults.get(key).cloned().unwrap_or_default());
        Defaults { mode: own.mode.or(all.mode), model: own.model.or(all.model), effort: own.effort.or(all.effort) }
    }

    /// What trusting it lets happen, a line for each thing.
    pub fn describe(&self) -> String {
        let setup = self.setup.iter().map(|command| format!("set-up: {command}"));
        let checks = self.checks.iter().map(|command| format!("check: {command}"));
        let defaults = self
            .defaults
            .iter()
            .map(|(agent, defaults)| format!("for {agent}: {}", crate::format::json::to_value(defaults)));
        setup.chain(checks).chain(defaults).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_can_hold_no_secret_and_loosen_little() {
        let token = format!("setup = ['GH_TOKEN=ghp_{} make']", "a1B2".repeat(9));
        let cases = [
            (token.as_str(), "p:2: this looks like a secret"),
            ("defaults.all.mode = 'full'", "p:2: unknown variant `full`"),
            ("access = [{ verdict = 'allow' }]", "p:2: unknown variant `allow`"),
            ("check = []", "p:2: unknown field `check`"),
        ];
        for (line, part) in cases {
            let error = Project::parse("p", format!("version = 1\n{line}").as_bytes()).unwrap_err();
            assert!(error.message.starts_with(part) && !error.message.contains("ghp_"), "{error}");
        }
    }

    #[test]
    fn the_defaults_of_an_agent_come_before_those_of_all() {
        let text = "version = 1\ndefaults.all = { mode = 'edit', model = 'a' }\ndefaults.one.model = 'b'";
        let defaults = Project::parse("p", text.as_bytes()).unwrap().defaults_for("one");
        assert_eq!((defaults.mode, defaults.model.as_deref()), (Some(DefaultMode::Edit), Some("b")));
    }
}
