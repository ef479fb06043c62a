//! `allow`, `deny` and `answer`.

use drover_protocol::ask::Decision;
use drover_protocol::host;

use super::{Context, Exit, send};

#[derive(clap::Args)]
pub struct Allow {
    /// An ask's id, a unique prefix of one, or a session with one open ask
    ask: String,
    /// Also allow its like for the rest of this session
    #[arg(long)]
    always: bool,
}

#[derive(clap::Args)]
pub struct Deny {
    /// An ask's id, a unique prefix of one, or a session with one open ask
    ask: String,
    /// For the agent to read
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Answer {
    /// An ask's id, a unique prefix of one, or a session with one open ask
    ask: String,
    /// An option, or your own words; a line for each question
    text: String,
}

impl From<Allow> for host::Answer {
    fn from(Allow { ask, always }: Allow) -> Self {
        Self { ask, decision: Decision::Allow { always } }
    }
}

impl From<Deny> for host::Answer {
    fn from(Deny { ask, reason }: Deny) -> Self {
        Self { ask, decision: Decision::Deny { reason } }
    }
}

impl From<Answer> for host::Answer {
    fn from(Answer { ask, text }: Answer) -> Self {
        Self { ask, decision: Decision::Answer { text } }
    }
}

pub async fn run(context: &mut Context, answer: host::Answer) -> Exit {
    let receipt = context.client.call(&answer).await?;
    send::report(context, &receipt)
}
