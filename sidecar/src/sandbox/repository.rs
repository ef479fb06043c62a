//! As much of a git repository as a commit needs. Its config and its hooks stay read-only, since
//! git outside the sandbox runs what they name.

use std::fs;
use std::path::{Path, PathBuf};

use drover_protocol::lane::Lane;

use super::mounts::Access;

/// `top` is the folder that the agent may write in.
pub fn mounts(top: &Path, lane: Option<&Lane>) -> Vec<(PathBuf, Access)> {
    let own = top.join(".git");
    let mut mounts = match linked(&own) {
        Some((entry, common)) => of_worktree(own, &entry, &common, lane),
        None if own.is_dir() && !own.is_symlink() => {
            let _ = fs::create_dir(own.join("hooks"));
            vec![(own.join("config"), Access::Read), (own.join("hooks"), Access::Read), (own, Access::Write)]
        }
        None => Vec::new(),
    };
    mounts.retain(|(path, _)| path.canonicalize().is_ok_and(|real| real == *path));
    mounts
}

/// For a linked worktree: its entry in the repository, and that. The entry must name the worktree
/// too, since the agent could have written this file.
fn linked(git_file: &Path) -> Option<(PathBuf, PathBuf)> {
    let named_in = |file: &Path| {
        let text = crate::machine::detect::read_config(file.to_str()?)?;
        file.parent()?.join(text.trim_start_matches("gitdir: ").trim_end_matches('\n')).canonicalize().ok()
    };
    let entry = named_in(git_file)?;
    let common = entry.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?.to_owned();
    (named_in(&entry.join("gitdir"))? == git_file).then_some((entry, common))
}

fn of_worktree(git_file: PathBuf, entry: &Path, common: &Path, lane: Option<&Lane>) -> Vec<(PathBuf, Access)> {
    // A ref is replaced by a rename, so it takes its folder to change one.
    let branches =
        Path::new("refs/heads").join(lane.and_then(|lane| Path::new(&lane.branch).parent()).unwrap_or("".as_ref()));
    let written =
        [common.join("objects"), common.join(&branches), common.join("logs").join(&branches), entry.to_owned()];
    for folder in &written {
        let _ = fs::create_dir_all(folder);
    }
    let _ = fs::File::create_new(entry.join("config.worktree"));
    let fixed = ["commondir", "gitdir", "config.worktree", "modules"].map(|name| entry.join(name));
    let read = fixed.into_iter().chain([git_file, common.to_owned(), common.join("objects/info")]);
    let mounts = read
        .map(|path| (path, Access::Read))
        .chain(written.into_iter().chain([common.join("lfs")]).map(|path| (path, Access::Write)));
    mounts.chain([(common.join("worktrees"), Access::Empty)]).collect()
}
