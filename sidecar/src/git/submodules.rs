//! Submodules, taken from what the machine has before their own remotes are tried.

use std::path::PathBuf;

use drover_protocol::Result;

use super::{Git, fields, lossy, path};

/// In a submodule that drover filled: the commit that it was given.
const GIVEN: &str = "refs/drover/given";

/// Keeps the commits of submodules that came as a bundle.
pub const SUBMODULE_REFS: &str = "refs/drover/submodules/";

impl Git {
    /// The path and the commit of each submodule in `tree`, without those inside them.
    fn gitlinks(&self, tree: &str) -> Result<Vec<(PathBuf, String)>> {
        if self.resolve(&format!("{tree}:.gitmodules")).is_none() {
            return Ok(Vec::new());
        }
        let gitlink = |entry: &[u8]| {
            let (id, file) = entry.strip_prefix(b"160000 commit ")?.split_at(memchr::memchr(b'\t', entry)? - 14);
            Some((path(&file[1..]).to_owned(), lossy(id)))
        };
        Ok(fields(&self.call(&["ls-tree", "-r", "-z", "--full-tree", tree]).bytes()?).filter_map(gitlink).collect())
    }

    fn submodule(&self, at: &PathBuf) -> Option<Self> {
        Some(self.at(self.dir.join(at))).filter(|inner| inner.dir.join(".git").exists())
    }

    /// Each commit that `tree` wants of a submodule, at any depth, with a repository that has it.
    pub fn submodule_commits(&self, tree: &str) -> Result<Vec<(Self, String)>> {
        let mut found = Vec::new();
        for (at, commit) in self.gitlinks(tree)? {
            if let Some(holder) =
                self.submodule(&at).into_iter().chain([self.clone()]).find(|git| git.has_commit(&commit))
            {
                found.extend(holder.submodule_commits(&commit)?);
                found.push((holder, commit));
            }
        }
        Ok(found)
    }

    /// Checks out each submodule as `tree` has it. `source` is a checkout that may have them, and
    /// `receiver` the repository that took a bundle.
    pub fn fill_submodules(&self, tree: &str, source: Option<&Self>, receiver: &Self) -> Result<()> {
        for (at, commit) in self.gitlinks(tree)? {
            let inner = self.at(self.dir.join(&at));
            let theirs = source.and_then(|source| source.submodule(&at));
            let is_filled = self.submodule(&at).is_some();
            match theirs.iter().chain([receiver]).find(|holder| holder.has_commit(&commit)) {
                _ if is_filled && inner.resolve("HEAD").as_ref() == Some(&commit) => {}
                Some(holder) => {
                    if !is_filled {
                        self.call(&["init", "--quiet", "--"]).arg(&at).bytes()?;
                    }
                    let fetch = [
                        "-c",
                        "protocol.version=2",
                        "-c",
                        "protocol.file.allow=always",
                        "fetch",
                        "--quiet",
                        "--update-shallow",
                        // A sandbox sees the source's repository, and not the checkout that its config names.
                        "--upload-pack=git --work-tree=/ upload-pack",
                    ];
                    let source = holder.common_dir()?;
                    inner.seeing(&source).call(&fetch).arg(&source).arg(format!("+{commit}:{GIVEN}")).bytes()?;
                    // The submodule has no remote that Git LFS could ask.
                    if let Some(storage) = holder.lfs_storage().ok().filter(|storage| storage.is_dir()) {
                        inner.call(&["config", "lfs.storage"]).arg(storage).bytes()?;
                    }
                    inner.run(&["checkout", "--quiet", "--detach", &commit])?;
                }
                None => {
                    let git = self.with("GIT_LITERAL_PATHSPECS", "1");
                    git.call(&["submodule", "update", "--init", "--checkout", "--"]).arg(&at).bytes()?;
                }
            }
            if self.submodule(&at).is_some() {
                inner.fill_submodules(&commit, theirs.as_ref(), receiver)?;
            }
        }
        Ok(())
    }

    /// The submodules with changes or commits that only this worktree has. No checkpoint covers those.
    pub fn submodules_with_own_work(&self) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for (at, inner) in self.gitlinks("HEAD")?.iter().filter_map(|(at, _)| Some((at, self.submodule(at)?))) {
            let own_commits = [
                "rev-list",
                "-1",
                "HEAD",
                "--branches",
                "--glob=refs/stas[h]",
                "--not",
                "--remotes",
                "--tags",
                "--glob=refs/drover/*",
            ];
            if !inner.text(&["status", "--porcelain"])?.is_empty() || !inner.text(&own_commits)?.is_empty() {
                found.push(at.to_string_lossy().into_owned());
            }
        }
        Ok(found)
    }
}
