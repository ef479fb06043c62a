//! A prompt, with its attachments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::format::limits::MAX_ATTACHMENT_BYTES;
use crate::{Code, Error, Result};

/// What the user says to an agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Words")]
pub struct PromptInput {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

impl PromptInput {
    pub fn check(&self) -> Result<()> {
        if self.text.trim().is_empty() && self.attachments.is_empty() {
            return Err(Error::new(Code::Usage, "the prompt is empty").hint("say what the agent should do"));
        }
        self.attachments.iter().try_for_each(|attachment| {
            let digits = attachment.data.trim_end_matches('=').len() as u64;
            Attachment::check_size(&attachment.name, digits * 3 / 4)
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    /// A file name, without a folder.
    pub name: String,
    /// Set for an image, which the model sees. Any other file is put on the agent's machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_type: Option<String>,
    /// Base64.
    pub data: String,
}

impl Attachment {
    pub fn check_size(name: &str, bytes: u64) -> Result<()> {
        if bytes <= MAX_ATTACHMENT_BYTES as u64 {
            return Ok(());
        }
        Err(Error::new(Code::TooLarge, format!("{name} is larger than {} MiB", MAX_ATTACHMENT_BYTES >> 20))
            .hint("put it in the session's folder, and name it in the prompt"))
    }
}

/// The name in a prompt such as `/review now`. None for one that starts with a file's path, such as `/srv/app/main.py`.
pub fn slash_command(text: &str) -> Option<&str> {
    let name = text.strip_prefix('/')?.split(char::is_whitespace).next()?;
    // Some agents name a command after its folder and its file.
    let is_path = name.split_once('/').is_some_and(|(_, rest)| rest.contains(['/', '.']));
    (!is_path).then_some(name)
}
