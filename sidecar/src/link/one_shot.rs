//! A prompt in and the final text out, with no session.

use std::collections::HashSet;
use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::time::Duration;

use drover_capabilities::Access;
use drover_protocol::Result;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::ask::{AskKind, Decision};
use drover_protocol::domain::content::Block;
use drover_protocol::domain::conversation::FinalText;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::sidecar::OneShot;
use drover_providers::{Output, Prompt, Settings};
use drover_system::log::OrLog;
use drover_system::{clock, files};

use super::Context;
use super::ephemeral_agent::EphemeralAgent;
use super::query::{QueryContext, fresh_uuid};
use crate::store::Store;

const ONE_SHOT_TIMEOUT: Duration = Duration::from_secs(600);

/// The conversations of one-shot calls, an id to a line. Some agents keep them whatever they are told.
const LEFTOVERS_FILE: &str = "one-shots";

const REFUSAL: &str = "Nobody is here to answer. Change nothing, and reply with your final text.";

pub async fn call(OneShot { prompt, subject }: OneShot, context: &Context) -> Result<FinalText> {
    PromptInput { text: prompt.clone(), attachments: Vec::new() }.check()?;
    let query = QueryContext::new(subject, context, Flag::Structured, "take a one-shot call")?;
    let began = clock::now();
    let config = &query.config;
    // No mode holds an MCP server's tools back, so none is handed over.
    let settings = Settings {
        model: config.model.clone(),
        effort: config.effort.clone(),
        scenario: config.scenario.clone(),
        is_ephemeral: true,
        ..query.settings(Access::Plan)?
    };
    let converse = async |agent: &mut EphemeralAgent| one_turn(agent, prompt, &context.store).await;
    let answer = query.with_agent(settings, ONE_SHOT_TIMEOUT, converse).await?;
    Ok(FinalText { text: query.mask(&answer.text), duration_ms: clock::now().saturating_sub(began), ..answer })
}

async fn one_turn(agent: &mut EphemeralAgent, prompt: String, store: &Store) -> Result<FinalText> {
    let ready = loop {
        if let Output::Ready(ready) = agent.next().await? {
            break ready;
        }
    };
    note_leftover(store, &ready.native_id);
    agent.tell(|translator, out| {
        translator.prompt(Prompt { uuid: fresh_uuid(), content: vec![Block::text(prompt)] }, out)
    });
    let mut plan = String::new();
    loop {
        match agent.next().await? {
            Output::Ask { key, request } => {
                if request.kind == AskKind::Plan {
                    request.input["plan"].as_str().unwrap_or_default().clone_into(&mut plan);
                }
                agent.tell(|translator, out| {
                    translator.answer(key, &Decision::Deny { reason: Some(REFUSAL.into()) }, out)
                });
            }
            Output::TurnEnded(result) => {
                result.error().map_or(Ok(()), Err)?;
                let TurnResult { result, usage, total_cost_usd, .. } = result;
                // In its read-only mode an agent may put all that it has to say in a plan.
                let text = if result.trim().is_empty() { plan } else { result };
                return Ok(FinalText { text, model: ready.model, usage, total_cost_usd, duration_ms: 0 });
            }
            _ => {}
        }
    }
}

/// Hides a conversation from `adopt`. If this fails, `adopt` lists one too many.
pub fn note_leftover(store: &Store, native_id: &str) {
    files::open_private(&store.root.join(LEFTOVERS_FILE))
        .and_then(|mut file| {
            file.seek(SeekFrom::End(0))?;
            file.write_all(format!("{native_id}\n").as_bytes())
        })
        .or_log("note a one-shot call's conversation");
}

pub fn leftovers(store: &Store) -> HashSet<String> {
    fs::read_to_string(store.root.join(LEFTOVERS_FILE)).unwrap_or_default().lines().map(str::to_owned).collect()
}
