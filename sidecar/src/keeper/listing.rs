//! Reads an agent's own store, for the conversation that a terminal holds.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use drover_capabilities::Store as Listing;
use drover_protocol::Env;
use drover_protocol::format::json;
use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_providers::terminal::Listed;
use drover_system::{clock, process};
use serde_json::Value;

use crate::machine::detect;
use crate::store::{SessionFiles, Store};

/// Only the newest files can have been written in the turn that has just ended.
const FILES_READ: usize = 50;

/// The conversations in `dir` that no other session holds. `program` runs the agent. Blocks.
pub fn unclaimed(listing: &Listing, program: Option<Command>, dir: &str, env: &Env, own: &SessionFiles) -> Vec<Listed> {
    let mut found = if listing.args.is_empty() {
        in_files(listing, env)
    } else {
        program.and_then(|it| printed(listing, it)).unwrap_or_default()
    };
    let held = held_by_others(own);
    found.retain(|(folder, entry)| folder == dir && !held.contains(&entry.id));
    let mut seen = HashSet::new();
    found.into_iter().map(|(_, entry)| entry).filter(|entry| seen.insert(entry.id.clone())).collect()
}

fn held_by_others(own: &SessionFiles) -> HashSet<String> {
    let Some(store) = own.dir.ancestors().nth(2).and_then(|root| Store::open(root).ok()) else { return HashSet::new() };
    let others =
        store.session_ids().into_iter().filter(|id| *id != own.id).filter_map(|id| store.files(&id).ok()?.load().ok());
    others.flat_map(|private| private.stored.ledger.lineage.native_ids).collect()
}

fn text_at(entry: &Value, pointer: &str) -> Option<String> {
    entry.pointer(pointer)?.as_str().map(str::to_owned)
}

fn printed(listing: &Listing, mut program: Command) -> Option<Vec<(String, Listed)>> {
    process::detach(program.args(&listing.args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()));
    let mut output = Vec::new();
    // The keeper reaps it, and ends it with the agent.
    program.spawn().ok()?.stdout.take()?.take(MAX_LINE_BYTES as u64).read_to_end(&mut output).ok()?;
    let read = |entry: &Value| {
        let [created_at, updated_at] = [&listing.created_at, &listing.updated_at].map(|at| entry.pointer(at)?.as_u64());
        let listed = Listed { id: text_at(entry, &listing.id_at)?, created_at: created_at?, updated_at: updated_at? };
        Some((text_at(entry, &listing.dir_at)?, listed))
    };
    Some(json::parse_outside::<Vec<Value>>(&output).ok()?.iter().filter_map(read).collect())
}

fn in_files(listing: &Listing, env: &Env) -> Vec<(String, Listed)> {
    let paths = listing.files.iter().flat_map(|pattern| detect::expand(pattern, env));
    let mut files: Vec<_> =
        paths.filter_map(|path| Some((path.metadata().ok().filter(fs::Metadata::is_file)?, path))).collect();
    files.sort_by_key(|(file, _)| std::cmp::Reverse(file.modified().ok()));
    let read = |file: &fs::Metadata, path: &Path| {
        let mut line = Vec::new();
        BufReader::new(File::open(path).ok()?.take(MAX_LINE_BYTES as u64)).read_until(b'\n', &mut line).ok()?;
        let entry: Value = json::parse_outside(&line).ok()?;
        let dir = match &listing.dir_file {
            Some(name) => detect::read_config(path.parent()?.join(name).to_str()?)?.trim_end_matches('\n').to_owned(),
            None => text_at(&entry, &listing.dir_at)?,
        };
        let updated = file.modified().ok()?;
        let [created_at, updated_at] = [file.created().unwrap_or(updated), updated].map(clock::millis);
        Some((dir, Listed { id: text_at(&entry, &listing.id_at)?, created_at, updated_at }))
    };
    files.iter().take(FILES_READ).filter_map(|(file, path)| read(file, path)).collect()
}
