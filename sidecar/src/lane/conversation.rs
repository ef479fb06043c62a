//! An agent's own conversation, on its way to another machine. The manifest names its files, so no login can be
//! among them.

use std::path::{Path, PathBuf};

use drover_capabilities::{Isolation, Manifest, builtin};
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::lane::Lane;
use drover_protocol::{Code, Env, Error, Result};
use drover_system::{files, hash};

use super::exports::Exports;
use super::included::files_below;
use crate::machine::detect;
use crate::session::{Config, Stored};

/// Their folder in a bundle.
const FOLDER: &str = "conversation";

fn root(account: &Isolation, env: &Env) -> Option<PathBuf> {
    [&format!("${}", account.variable), &account.home].iter().find_map(|root| detect::expand(root, env).pop())
}

/// A session keeps the manifest that it began with, which may be from before its agent could move.
fn current(manifest: &Manifest) -> &Manifest {
    let is_same = |known: &&Manifest| known.name == manifest.name && known.binary.names == manifest.binary.names;
    builtin().iter().find(is_same).filter(|_| !manifest.capabilities.has(Flag::CanMove)).unwrap_or(manifest)
}

/// Names in the bundle, and the files for them. What has to be exported goes to `scratch`.
pub fn bundle_entries(stored: &Stored, env: &Env, scratch: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let Manifest { account, history, .. } = current(&stored.config.manifest);
    let (summary, native_ids) = (&stored.ledger.summary, stored.ledger.lineage.conversations());
    let exports = Exports { history, config: &stored.config, lane: summary.lane.as_ref(), env, scratch };
    let mut entries = exports.bundle_entries(&native_ids, summary.native_id.as_deref())?;
    entries.extend(file_entries(account, &native_ids, env));
    Ok(entries)
}

fn file_entries(account: &Isolation, native_ids: &[String], env: &Env) -> Vec<(PathBuf, PathBuf)> {
    let Some(root) = root(account, env) else { return Vec::new() };
    let patterns = account.patterns(native_ids).map(|pattern| pattern.replace("{dir}", "*"));
    let mut found: Vec<PathBuf> =
        patterns.flat_map(|pattern| detect::expand_in(root.clone(), &pattern)).filter(|path| path.exists()).collect();
    // An earlier stay on this machine may have left an older copy, and the last one in wins.
    found.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    let name =
        |path: &Path| Some(Path::new(FOLDER).join(account.placed(path.strip_prefix(&root).ok()?, native_ids, "-")?));
    found.into_iter().filter_map(|path| Some((name(&path)?, path))).collect()
}

/// Puts the conversation where the agent looks when it works in the folder of `config`.
pub fn put_in_place(
    bundle: &Path,
    config: &Config,
    lane: Option<&Lane>,
    native_ids: &[String],
    env: &Env,
    scratch: &Path,
) -> Result<()> {
    let Manifest { account, history, .. } = &config.manifest;
    Exports { history, config, lane, env, scratch }.import(bundle, native_ids)?;
    let folder = bundle.join(FOLDER);
    let arrived = files_below(&folder);
    let root = root(account, env).filter(|_| !arrived.is_empty() && !account.conversation.is_empty());
    let Some(root) = root else { return Ok(()) };
    let slug = marked_folder(account, &root, &config.dir)?;
    for file in arrived {
        let placed = match &slug {
            Some(slug) => account.placed_in(&file, native_ids, slug),
            None => account.placed(&file, native_ids, &config.dir),
        };
        let foreign = || Error::new(Code::BadRequest, format!("{} is no part of the conversation", file.display()));
        let bytes = std::fs::read(folder.join(&file)).map_err(|cause| Error::io("unpack the conversation", cause))?;
        write(&root.join(placed.ok_or_else(foreign)?), &bytes)?;
    }
    Ok(())
}

/// The name of the agent's own folder for `dir`, which is made if there is none. None if the manifest has no `dir_file`.
fn marked_folder(account: &Isolation, root: &Path, dir: &str) -> Result<Option<String>> {
    let Some((parent, mark)) = account.parent_of_dirs().zip(account.dir_file.as_ref()) else { return Ok(None) };
    let mark_of = |name: &str| root.join(parent).join(name).join(mark);
    let names_dir = |name: &String| std::fs::read_to_string(mark_of(name)).is_ok_and(|path| path.trim() == dir);
    if let Some(name) = files::names_in(&root.join(parent)).into_iter().find(names_dir) {
        return Ok(Some(name));
    }
    let name = format!("drover-{:.12}", hash::of_bytes(dir.as_bytes()));
    write(&mark_of(&name), dir.as_bytes())?;
    Ok(Some(name))
}

fn write(target: &Path, bytes: &[u8]) -> Result<()> {
    let folder = target.parent().filter(|parent| !parent.exists()).map_or(Ok(()), files::private_dir);
    let written = folder.and_then(|()| files::replace(target, bytes));
    written.map_err(|cause| Error::io(format!("write {}", target.display()), cause))
}
