//! A recording: one agent process's wire in both directions, and what the keeper did meanwhile.
//!
//! It is a file `recordings/<agent>/<name>.jsonl`. The first line is a [`Header`], and each further
//! line an [`Entry`]. The process is taken to have started before the first entry.
//! `$VERSION` stands for the version of drover.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::content::Block;
use drover_protocol::domain::conversation::Bookmark;
use drover_protocol::domain::mcp::McpServers;
use drover_protocol::format::json;
use drover_providers::{AgentQuery, Output, Prompt, Settings, Translator};
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Header {
    pub agent: String,
    /// `ask` unless given.
    pub mode: Option<String>,
    /// `/project` unless given.
    pub dir: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub resume: Option<String>,
    pub fork: Option<Bookmark>,
    pub mcp_servers: McpServers,
    pub errand: Option<AgentQuery>,
    pub fresh_uuid: String,
    pub env: BTreeMap<String, String>,
    pub earlier_turns: u64,
    /// Fields that the events rightly leave out, each with the reason. A key is the end of a field's
    /// path, without list indices, such as `tokenUsage/last`, and covers all that the field holds.
    pub left_out: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// A line from the agent. A string stands for a line that is not JSON.
    From(Value),
    /// A line to the agent, which the translator must have written by now.
    To(Value),
    Prompt {
        uuid: String,
        content: Vec<Block>,
    },
    Steer {
        uuid: String,
        content: Vec<Block>,
    },
    Answer {
        key: u64,
        #[serde(flatten)]
        decision: Decision,
    },
    Choose {
        model: Option<String>,
        effort: Option<String>,
    },
    Interrupt {},
    Close {},
}

#[derive(Debug, Clone)]
pub struct Recording {
    /// Such as `claude-say`.
    pub name: String,
    pub header: Header,
    pub entries: Vec<Entry>,
}

impl Header {
    pub fn settings(self) -> Option<Settings> {
        let manifest = drover_capabilities::builtin().iter().find(|it| it.name == self.agent)?.clone();
        let mode = manifest.mode(self.mode.as_deref().unwrap_or("ask")).ok()?.clone();
        let Self { model, effort, resume, fork, mcp_servers, errand, fresh_uuid, env, earlier_turns, .. } = self;
        let plain = Settings::new(manifest, mode, self.dir.unwrap_or_else(|| "/project".into()));
        Some(Settings { model, effort, resume, fork, mcp_servers, errand, fresh_uuid, env, earlier_turns, ..plain })
    }
}

impl Recording {
    pub fn all() -> Vec<Self> {
        let list = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings");
        let files = list(&root).flat_map(|folder| list(&folder));
        let mut files: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).collect();
        files.sort();
        assert!(!files.is_empty());
        files.iter().map(|path| Self::read(path)).collect()
    }

    fn read(path: &Path) -> Self {
        fn parse<'a, T: Deserialize<'a>>(path: &Path, (index, line): (usize, &'a str)) -> T {
            serde_json::from_str(line).unwrap_or_else(|error| panic!("{}:{}: {error}", path.display(), index + 1))
        }
        let text = fs::read_to_string(path).unwrap().replace("$VERSION", env!("CARGO_PKG_VERSION"));
        let mut lines = text.lines().enumerate();
        let header: Header = parse(path, lines.next().unwrap());
        let name = format!("{}-{}", header.agent, path.file_stem().unwrap().display());
        Self { name, header, entries: lines.map(|line| parse(path, line)).collect() }
    }

    pub fn translator(&self) -> Translator {
        Translator::new(self.header.clone().settings().unwrap())
    }

    /// What the translator puts out at the start (`None`), and after each entry.
    pub fn replay(&self) -> Vec<(Option<&Entry>, Vec<Output>)> {
        let mut translator = self.translator();
        let mut started = Vec::new();
        translator.start(&mut started);
        let played = self.entries.iter().map(|entry| (Some(entry), entry.play(&mut translator)));
        [(None, started)].into_iter().chain(played).collect()
    }
}

impl Entry {
    pub fn play(&self, translator: &mut Translator) -> Vec<Output> {
        let mut out = Vec::new();
        match self.clone() {
            Self::From(Value::String(line)) => translator.line(line.as_bytes(), &mut out),
            Self::From(message) => translator.line(&json::line(&message), &mut out),
            Self::To(_) => {}
            Self::Prompt { uuid, content } => translator.prompt(Prompt { uuid, content }, &mut out),
            Self::Steer { uuid, content } => drop(translator.steer(Prompt { uuid, content }, &mut out)),
            Self::Answer { key, decision } => translator.answer(key, &decision, &mut out),
            Self::Choose { model, effort } => translator.choose(model, effort, &mut out),
            Self::Interrupt {} => translator.interrupt(&mut out),
            Self::Close {} => translator.close(&mut out),
        }
        out
    }
}

/// An output as a label, and the data that it hands to the keeper.
pub fn describe(output: &Output) -> (&'static str, Value) {
    use serde_json::json;
    match output {
        Output::Write(line) => ("write", line.clone()),
        Output::WriteLast(text) => ("write last", json!(text)),
        Output::Spent => ("spent", Value::Null),
        Output::Ready(ready) => {
            let lacks: Vec<_> = ready.lacks.iter().map(|flag| flag.name()).collect();
            ("ready", json!({"native_id": ready.native_id, "model": ready.model, "lacks": lacks, "extra": ready.extra}))
        }
        Output::Event(body) => ("event", json!(body)),
        Output::Streamed(block) => ("streamed", json!(block)),
        Output::Ask { key, request } => ("ask", json!([key, request])),
        Output::AskWithdrawn { key } => ("ask withdrawn", json!(key)),
        Output::TurnBegan => ("turn began", Value::Null),
        Output::TurnEnded(result) => ("turn ended", json!(result)),
        Output::LeftPlan => ("left plan", Value::Null),
        Output::ModeRefused => ("mode refused", Value::Null),
        Output::Found(found) => ("found", json!(found)),
        Output::Background(is_running) => ("background", json!(is_running)),
        Output::ConversationLost => ("conversation lost", Value::Null),
        Output::Failed(error) => ("failed", json!(error)),
    }
}
