//! What an agent asks of the user, and the user's answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Code, Error, Millis, Result};

/// The key, in a permission ask's `input`, of a sentence that the user must see before they allow it.
pub const WARNING: &str = "approval_warning";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AskKind {
    Permission,
    /// Its `input` is that of Claude's `AskUserQuestion`: `questions`, each with `question` and `options`.
    Question,
    /// Its `input` has the `plan`.
    Plan,
    Grant,
    #[serde(untagged)]
    Other(String),
}

/// An ask as the provider words it, before the keeper gives it an id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AskRequest {
    pub kind: AskKind,
    pub tool_name: String,
    pub input: Value,
    /// For a question, the answers on offer. Otherwise some of `allow`, `always` and `deny`.
    pub options: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// What `always` would cover, as a phrase that completes "Always allow …". An agent's later ask with
    /// the same phrase is allowed by the keeper.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub always_covers: Option<String>,
}

impl AskRequest {
    /// A permission ask. `always` says whether that answer is on offer.
    pub fn permission(tool_name: impl Into<String>, input: Value, tool_use_id: Option<String>, always: bool) -> Self {
        let options: &[&str] = if always { &["allow", "always", "deny"] } else { &["allow", "deny"] };
        Self {
            kind: AskKind::Permission,
            tool_name: tool_name.into(),
            input,
            options: options.iter().map(|&option| option.to_owned()).collect(),
            tool_use_id,
            always_covers: None,
        }
    }

    /// A question, whose `input` has the `questions`.
    pub fn question(input: Value, options: Vec<String>, tool_use_id: Option<String>) -> Self {
        Self { kind: AskKind::Question, options, ..Self::permission("AskUserQuestion", input, tool_use_id, false) }
    }

    /// This permission ask with `always` on offer for what `covers` says, or with no `always`.
    pub fn with_always(self, covers: Option<String>) -> Self {
        let offered = Self::permission(self.tool_name, self.input, self.tool_use_id, covers.is_some());
        Self { always_covers: covers, ..offered }
    }
}

/// An `always` that is in force.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StandingApproval {
    /// The ask that it answered.
    pub ask_id: String,
    pub tool_name: String,
    /// That ask's `always_covers`.
    pub covers: String,
    pub at: Millis,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ask {
    /// Ours, since agents reuse theirs.
    pub ask_id: String,
    #[serde(flatten)]
    pub request: AskRequest,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Decision {
    Allow {
        /// Also allow its like for the rest of this session.
        #[serde(default)]
        always: bool,
    },
    Deny {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// The reply to a question. Where an ask holds several questions, a line answers each.
    Answer { text: String },
    /// Nobody answered: the turn ended, or the agent took the ask back.
    Cancelled,
}

impl Ask {
    /// Whether only someone at the agent's terminal can answer it.
    pub fn is_for_the_terminal(&self) -> bool {
        self.request.tool_name == crate::domain::screen::DIALOG && self.request.options.is_empty()
    }

    /// Checks that the decision suits this kind of ask. The text `allow`, `always` or `deny` counts as that decision.
    pub fn accept(&self, decision: Decision) -> Result<Decision> {
        let id = &self.ask_id;
        let options = &self.request.options;
        let is_question = self.request.kind == AskKind::Question;
        let refuse = |message: &str, hint: String| Err(Error::new(Code::BadRequest, message).hint(hint));
        match decision {
            _ if self.is_for_the_terminal() => {
                Err(Error::new(Code::Unsupported, "drover doesn't know which keys answer that dialog")
                    .hint("answer it at the terminal: drover attach SESSION"))
            }
            Decision::Answer { text } if !is_question => match text.trim() {
                "allow" | "always" => self.accept(Decision::Allow { always: text.trim() == "always" }),
                "deny" => Ok(Decision::Deny { reason: None }),
                _ => refuse("that ask is not a question", format!("drover allow {id}, or drover deny {id} REASON")),
            },
            Decision::Allow { .. } if is_question => {
                refuse("that ask is a question", format!("drover answer {id} TEXT"))
            }
            Decision::Allow { always: true } if !options.iter().any(|option| option == "always") => {
                Err(Error::new(Code::Unsupported, "the agent can't remember an answer to that ask")
                    .hint(format!("allow it once: drover allow {id}")))
            }
            Decision::Cancelled => refuse("only a keeper cancels an ask", format!("drover deny {id}")),
            suitable => Ok(suitable),
        }
    }
}

/// The refusal of an answer to an ask that is no longer open.
pub fn already_answered() -> Error {
    Error::new(Code::AlreadyAnswered, "that ask has been answered, or its turn has ended")
        .hint("drover asks lists the open ones")
}
