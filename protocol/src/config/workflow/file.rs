//! The keys of a workflow file.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::runs::StepKind;
use super::template::{self, Reference};
use crate::domain::sandbox::Sandbox;

pub const WORKFLOW_VERSION: u32 = 1;

/// The most items that one step fans out over.
pub const MAX_ITEMS: usize = 256;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workflow {
    pub version: u32,
    /// Its runs and their sessions are named after it. The file's own name, unless given.
    pub name: Option<String>,
    /// How many steps and items run at once: 4, unless given.
    pub concurrency: Option<usize>,
    /// For the whole run.
    pub timeout_seconds: Option<f64>,
    #[serde(default)]
    pub inputs: BTreeMap<String, Input>,
    #[serde(default, rename = "step")]
    pub steps: Vec<WorkflowStep>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub description: Option<String>,
    /// Without one, the input has to be given. A list is a line for each entry.
    pub default: Option<Texts>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a text in quotes, or a list of such texts")]
pub enum Texts {
    One(String),
    Many(Vec<String>),
}

/// It has exactly one of `agent`, `run`, `approve` and `land`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkflowStep {
    pub name: String,
    /// An agent or a profile, which gets `prompt`.
    pub agent: Option<String>,
    /// A command: a list of words, or a line that is split into them. No shell sees it.
    pub run: Option<Texts>,
    /// A question that the user has to allow.
    pub approve: Option<String>,
    /// The step whose lane is landed.
    pub land: Option<String>,
    pub prompt: Option<String>,
    pub mode: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    #[serde(default)]
    pub lane: bool,
    /// For its agent and its commands. A step with `in` has that of the other step, unless it says otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<StepSandbox>,
    /// A machine, or a pool of them.
    pub on: Option<Texts>,
    pub dir: Option<String>,
    /// The step whose machine and folder this one works in.
    #[serde(rename = "in")]
    pub within: Option<String>,
    /// Steps to wait for, besides those that it refers to.
    #[serde(default)]
    pub needs: Vec<String>,
    /// It is skipped unless this holds.
    pub when: Option<Condition>,
    /// It runs once for each entry, or for each line of a text.
    pub for_each: Option<Texts>,
    /// A command that has to succeed after each try.
    pub until: Option<Texts>,
    /// How often it may be tried: 1, or 3 with `until`.
    pub tries: Option<u32>,
    /// What the agent is told on a later try.
    pub retry_prompt: Option<String>,
    /// For each try.
    pub timeout_seconds: Option<f64>,
    /// The run goes on if it fails or is skipped.
    #[serde(default)]
    pub optional: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected true, false, or a table with the lists read and write")]
pub enum StepSandbox {
    Plain(bool),
    WithPaths {
        #[serde(default)]
        read: Vec<String>,
        #[serde(default)]
        write: Vec<String>,
    },
}

/// All the comparisons that it has must hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub value: String,
    pub is: Option<String>,
    pub is_not: Option<String>,
    pub contains: Option<String>,
    pub lacks: Option<String>,
}

impl Workflow {
    pub fn position(&self, step: &str) -> Option<usize> {
        self.steps.iter().position(|it| it.name == step)
    }

    pub fn sandbox_of(&self, step: &WorkflowStep) -> Option<Sandbox> {
        match step.sandbox.clone() {
            Some(StepSandbox::Plain(is_on)) => is_on.then(Sandbox::default),
            Some(StepSandbox::WithPaths { read, write }) => Some(Sandbox { read, write }),
            None => self.sandbox_of(&self.steps[self.position(step.within.as_ref()?)?]),
        }
    }
}

impl Texts {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }

    /// Reads it as a command. It is split before anything is filled in, so no value can become two words.
    pub fn words(&self) -> Option<Vec<String>> {
        match self {
            Self::One(line) => shlex::split(&template::without_inner_spaces(line)),
            Self::Many(words) => Some(words.clone()),
        }
    }

    /// Reads it as a list, and drops blank entries.
    pub fn entries(&self, fill: impl Fn(&str) -> String) -> Vec<String> {
        let entries: Vec<String> = match self {
            Self::One(text) => fill(text).lines().map(|line| line.trim().to_owned()).collect(),
            Self::Many(texts) => texts.iter().map(|text| fill(text)).collect(),
        };
        entries.into_iter().filter(|entry| !entry.is_empty()).collect()
    }
}

impl Condition {
    pub(super) fn comparisons(&self) -> impl Iterator<Item = &String> {
        [&self.is, &self.is_not, &self.contains, &self.lacks].into_iter().flatten()
    }

    pub fn holds(&self, fill: impl Fn(&str) -> String) -> bool {
        let value = fill(&self.value);
        self.is.iter().all(|it| value.trim() == fill(it))
            && self.is_not.iter().all(|it| value.trim() != fill(it))
            && self.contains.iter().all(|it| value.contains(&fill(it)))
            && self.lacks.iter().all(|it| !value.contains(&fill(it)))
    }
}

impl WorkflowStep {
    pub fn kind(&self) -> StepKind {
        match self {
            Self { agent: Some(_), .. } => StepKind::Agent,
            Self { run: Some(_), .. } => StepKind::Command,
            Self { land: Some(_), .. } => StepKind::Land,
            _ => StepKind::Gate,
        }
    }

    pub fn most_tries(&self) -> u32 {
        self.tries.unwrap_or(if self.until.is_some() && self.agent.is_some() { 3 } else { 1 })
    }

    /// The step whose folder it takes.
    pub fn host_step(&self) -> Option<&String> {
        self.within.as_ref().or(self.land.as_ref())
    }

    /// Every text that is filled in, with its key.
    fn templates(&self) -> Vec<(&'static str, &String)> {
        let texts = [
            ("agent", &self.agent),
            ("approve", &self.approve),
            ("prompt", &self.prompt),
            ("mode", &self.mode),
            ("model", &self.model),
            ("effort", &self.effort),
            ("dir", &self.dir),
            ("retry_prompt", &self.retry_prompt),
        ];
        let lists = [("run", &self.run), ("on", &self.on), ("for_each", &self.for_each), ("until", &self.until)];
        let mut all: Vec<_> = texts.into_iter().filter_map(|(key, text)| Some((key, text.as_ref()?))).collect();
        for (key, list) in lists {
            all.extend(list.iter().flat_map(Texts::all).map(|text| (key, text)));
        }
        all.extend(self.when.iter().flat_map(|when| when.comparisons().chain([&when.value])).map(|it| ("when", it)));
        all
    }

    /// Every `{{…}}` of the step, with the key that it is under.
    pub fn references(&self) -> impl Iterator<Item = (&'static str, Reference<'_>)> {
        self.templates().into_iter().flat_map(|(key, text)| template::references(text).map(move |it| (key, it)))
    }

    /// The steps whose results make its list of items.
    pub fn list_makers(&self) -> impl Iterator<Item = &str> {
        self.references().filter(|(key, _)| *key == "for_each").filter_map(|(_, reference)| reference.step())
    }

    /// The steps that it names anywhere, and so has to wait for.
    pub fn dependencies(&self) -> Vec<&str> {
        let named = self.needs.iter().chain(self.host_step()).map(String::as_str);
        let mut all: Vec<&str> = named.chain(self.references().filter_map(|(_, it)| it.step())).collect();
        all.sort_unstable();
        all.dedup();
        all
    }
}
