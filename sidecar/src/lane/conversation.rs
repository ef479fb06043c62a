//! The files in which an agent keeps a conversation, on their way to another machine. The manifest
//! names them, so no login can be among them.

use std::path::{Path, PathBuf};

use drover_capabilities::Isolation;
use drover_protocol::{Code, Env, Error, Result};
use drover_system::files;

use super::included::files_below;
use crate::machine::detect;

/// Their folder in a bundle.
const FOLDER: &str = "conversation";

fn root(account: &Isolation, env: &Env) -> Option<PathBuf> {
    [&format!("${}", account.variable), &account.home].iter().find_map(|root| detect::expand(root, env).pop())
}

pub fn bundle_entries(account: &Isolation, native_ids: &[String], env: &Env) -> Vec<(PathBuf, PathBuf)> {
    let Some(root) = root(account, env) else { return Vec::new() };
    let env = Env::from([("ROOT".to_owned(), root.to_string_lossy().into_owned())]);
    let patterns = account.patterns(native_ids).map(|pattern| format!("$ROOT/{}", pattern.replace("{dir}", "*")));
    let mut found: Vec<PathBuf> =
        patterns.flat_map(|pattern| detect::expand(&pattern, &env)).filter(|path| path.exists()).collect();
    // An earlier stay on this machine may have left an older copy, and the last one in wins.
    found.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    let name =
        |path: &Path| Some(Path::new(FOLDER).join(account.placed(path.strip_prefix(&root).ok()?, native_ids, "-")?));
    found.into_iter().filter_map(|path| Some((name(&path)?, path))).collect()
}

/// Puts the conversation's files where the agent looks when it works in `dir`.
pub fn put_in_place(bundle: &Path, account: &Isolation, native_ids: &[String], env: &Env, dir: &str) -> Result<()> {
    let Some(root) = root(account, env) else { return Ok(()) };
    let folder = bundle.join(FOLDER);
    for file in files_below(&folder) {
        let foreign = || Error::new(Code::BadRequest, format!("{} is no part of the conversation", file.display()));
        let target = root.join(account.placed(&file, native_ids, dir).ok_or_else(foreign)?);
        let place = || {
            target.parent().filter(|parent| !parent.exists()).map_or(Ok(()), files::private_dir)?;
            files::replace(&target, &std::fs::read(folder.join(&file))?)
        };
        place().map_err(|cause| Error::io(format!("write {}", target.display()), cause))?;
    }
    Ok(())
}
