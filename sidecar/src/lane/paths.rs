//! Completes a path in a session's folder.

use std::collections::BTreeSet;
use std::path::Path;

use drover_protocol::Result;
use drover_protocol::sidecar::FindPaths;
use drover_system::files;

use super::LaneStore;
use crate::git::{fields, lossy};

const MOST_PATHS: usize = 50;

impl LaneStore<'_> {
    pub fn find_paths(&self, FindPaths { session_id, text }: &FindPaths) -> Result<Vec<String>> {
        let (session, summary) = self.session(session_id)?;
        let mut found = in_named_folder(Path::new(&summary.dir), text);
        if !text.is_empty() && !text.ends_with('/') {
            let git = self.git_of(&session, &summary, None)?.without_fetching().at(summary.dir.clone());
            // Outside a repository there is only the named folder, since the whole tree may be of any size.
            let listed = git.call(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).bytes();
            found.extend(best_fits(fields(&listed.unwrap_or_default()).map(lossy), text));
        }
        let mut seen = BTreeSet::new();
        Ok(found.into_iter().filter(|path| seen.insert(path.clone())).take(MOST_PATHS).collect())
    }
}

/// As a shell completes `text`.
fn in_named_folder(dir: &Path, text: &str) -> Vec<String> {
    let (folder, start) = text.split_at(text.rfind('/').map_or(0, |slash| slash + 1));
    // Any session may ask this, so it shows nothing of the rest of the machine.
    let is_inside =
        dir.join(folder).canonicalize().is_ok_and(|real| dir.canonicalize().is_ok_and(|dir| real.starts_with(dir)));
    let mut names = if is_inside { files::names_in(&dir.join(folder)) } else { Vec::new() };
    let is_hidden = |name: &str| name.starts_with('.') && start.is_empty() || name == ".git";
    names.retain(|name| name.to_lowercase().starts_with(&start.to_lowercase()) && !is_hidden(name));
    names.sort();
    let path = |name: String| {
        let slash = if dir.join(folder).join(&name).is_dir() { "/" } else { "" };
        format!("{folder}{name}{slash}")
    };
    names.into_iter().take(MOST_PATHS).map(path).collect()
}

/// First the files whose names start with `text`, then the paths that hold it, and last those that hold its letters in order.
fn best_fits(paths: impl Iterator<Item = String>, text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let rank = |path: String| {
        let lower = path.to_lowercase();
        let mut letters = lower.chars();
        let fits = [
            lower.rsplit('/').next()?.starts_with(&text),
            lower.contains(&text),
            text.chars().all(|wanted| letters.any(|letter| letter == wanted)),
        ];
        Some((fits.iter().position(|&fits| fits)?, path.len(), path))
    };
    let ranked: BTreeSet<(usize, usize, String)> = paths.filter_map(rank).collect();
    ranked.into_iter().take(MOST_PATHS).map(|(_, _, path)| path).collect()
}
