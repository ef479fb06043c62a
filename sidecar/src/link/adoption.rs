//! Finds the conversations that an agent has on record, and reads one.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use drover_capabilities::History;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::conversation::Conversation;
use drover_protocol::format::json;
use drover_protocol::format::lines::LineSplitter;
use drover_protocol::format::mask::Masker;
use drover_protocol::session::launch::Launch;
use drover_protocol::sidecar::{Adopt, Subject};
use drover_protocol::{Code, Env, Error, Result};
use drover_providers::{AgentQuery, Found, Output, history};
use drover_system::{clock, job};
use serde_json::Value;

use super::query::{QUERY_TIMEOUT, QueryContext};
use super::{Context, one_shot};
use crate::machine::detect;
use crate::session::{Config, NewSession};
use crate::store::Store;

const ACTION: &str = "hand over a conversation";
const LONGEST_TITLE: usize = 200;

pub async fn list(subject: Subject, context: &Context) -> Result<Vec<Conversation>> {
    let query = QueryContext::new(subject, context, Flag::CanAdopt, ACTION)?;
    let holders = holders(&context.store);
    let mut masker = Masker::default();
    masker.learn_env(&query.env);
    let leftovers = one_shot::leftovers(&context.store);
    let is_free = |id: &String| !holders.contains_key(id) && !leftovers.contains(id);
    let free = on_record(&query).await?.into_iter().filter(|(found, _)| is_free(&found.native_id));
    let shown = |found: Conversation| Conversation {
        title: masker.mask(&found.title).chars().take(LONGEST_TITLE).collect(),
        ..found
    };
    Ok(free.map(|(found, _)| shown(found)).collect())
}

pub async fn adopt(Adopt { session_id, name, native_id, subject }: Adopt, context: &Context) -> Result<NewSession> {
    let agent = subject.agent.clone();
    let mut found = on_record(&QueryContext::new(subject.clone(), context, Flag::CanAdopt, ACTION)?).await?;
    found.retain(|(found, _)| !native_id.is_empty() && found.native_id.starts_with(&native_id));
    let listing = format!("drover adopt {agent} lists them");
    if found.len() > 1 {
        return Err(
            Error::new(Code::Ambiguous, format!("\"{native_id}\" fits more than one conversation")).hint(listing)
        );
    }
    let unknown =
        || Error::new(Code::UnknownSession, format!("{agent} has no conversation \"{native_id}\"")).hint(listing);
    let (Conversation { native_id, dir, .. }, file) = found.pop().ok_or_else(unknown)?;
    if let Some(holder) = holders(&context.store).get(&native_id) {
        return Err(Error::new(Code::AlreadyExists, format!("{holder} holds that conversation already"))
            .hint(format!("drover attach {holder}")));
    }
    let launch = Launch { dir: Some(dir), ..subject.launch.clone() };
    let query = QueryContext::new(Subject { launch, ..subject }, context, Flag::CanAdopt, ACTION)?;
    let turns = match file.and_then(|file| history::read(&query.config.manifest, lines_of(&file)?)) {
        Some(turns) => turns,
        None => match query.run(AgentQuery::History, Some(native_id.clone())).await? {
            Output::Found(Found::History(turns)) => turns,
            _ => return Err(query.failure("could not open that conversation")),
        },
    };
    let config = Config { session_id, name, ..query.config };
    Ok(NewSession::adoption(config, &query.env, native_id, turns, clock::now()))
}

/// The name of the session that has used each conversation.
fn holders(store: &Store) -> HashMap<String, String> {
    let sessions = store.session_ids().into_iter().filter_map(|id| store.files(&id).ok()?.load().ok());
    let held = sessions.flat_map(|private| {
        let name = private.stored.config.name;
        private.stored.ledger.lineage.native_ids.into_iter().map(move |id| (id, name.clone()))
    });
    held.collect()
}

/// The agent's conversations, the latest first. Each comes with its file, if the manifest says where those are.
async fn on_record(query: &QueryContext) -> Result<Vec<(Conversation, Option<PathBuf>)>> {
    let history = query.config.manifest.history.clone();
    let env = query.env.clone();
    let mut found = if let Some(printed) = printed(query).await {
        printed.into_iter().map(|found| (found, None)).collect()
    } else if history.files.is_empty() {
        let Output::Found(Found::Conversations(found)) = query.run(AgentQuery::Conversations, None).await? else {
            return Err(query.failure("listed no conversations"));
        };
        found.into_iter().map(|found| (found, None)).collect()
    } else {
        let reading = tokio::task::spawn_blocking(move || in_files(&history, &env));
        reading.await.map_err(|cause| Error::io("read the agent's conversations", cause))?
    };
    found.sort_by_key(|(found, _)| std::cmp::Reverse(found.updated_at));
    let mut seen = HashSet::new();
    found.retain(|(found, _)| seen.insert(found.native_id.clone()));
    Ok(found)
}

/// None if the manifest names no such command, or this version of the agent lacks it.
async fn printed(query: &QueryContext) -> Option<Vec<Conversation>> {
    let Config { manifest, root, dir, .. } = &query.config;
    let history = Some(&manifest.history).filter(|history| !history.list_args.is_empty())?;
    let mut command = detect::locate(manifest, &query.env, root).ok()?.command(&query.env);
    command.args(&history.list_args).current_dir(dir).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let output = tokio::task::spawn_blocking(|| job::run(command, &[], QUERY_TIMEOUT)).await.ok()?.ok()??;
    let describe = |item: Value| {
        let updated_at = item.pointer(&history.updated_at).and_then(Value::as_u64);
        Some(Conversation { updated_at, ..history::describe(history, std::iter::once(item))? })
    };
    Some(json::parse_outside::<Vec<Value>>(&output.stdout).ok()?.into_iter().filter_map(describe).collect())
}

fn in_files(history: &History, env: &Env) -> Vec<(Conversation, Option<PathBuf>)> {
    let is_set = |pattern: &&String| {
        pattern.strip_prefix('$').is_none_or(|rest| rest.split('/').next().is_some_and(|name| env.contains_key(name)))
    };
    let files = history.files.iter().find(is_set).map(|pattern| detect::expand(pattern, env)).unwrap_or_default();
    let describe = |file: PathBuf| {
        let mut found = history::describe(history, lines_of(&file)?)?;
        found.updated_at = file.metadata().and_then(|file| file.modified()).ok().map(clock::millis);
        if let Some(dir_file) = &history.dir_file {
            found.dir = std::fs::read_to_string(file.parent()?.join(dir_file)).ok()?.trim_end_matches('\n').into();
        }
        Some((found, Some(file)))
    };
    files.into_iter().filter_map(describe).collect()
}

/// The file's lines of JSON, read as they are wanted.
fn lines_of(path: &Path) -> Option<impl Iterator<Item = Value> + use<>> {
    let mut file = Some(File::open(path).ok()?);
    let mut lines = LineSplitter::default();
    Some(std::iter::from_fn(move || {
        loop {
            match lines.next_line().map(|line| json::parse_outside(line?)) {
                Some(Ok(value)) => return Some(value),
                Some(Err(_)) => {}
                None if file.as_ref()?.take(64 << 10).read_to_end(lines.input()).is_ok_and(|read| read > 0) => {}
                None => {
                    file = None;
                    lines.finish();
                }
            }
        }
    }))
}
