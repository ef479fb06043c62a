//! Commits in a repository that has hooks.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use drover_protocol::{Code, Error, Result};

use super::{Git, hints};

impl Git {
    pub fn has_hook(&self, name: &str) -> bool {
        let Ok(path) = self.text(&["rev-parse", "--git-path", &format!("hooks/{name}")]) else { return false };
        self.dir.join(path).metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
    }

    /// Runs `post-checkout` in a new worktree as `git worktree add` does, which takes the hook from this checkout.
    pub fn run_post_checkout(&self, worktree: &Git, commit: &str) -> Result<()> {
        if !self.has_hook("post-checkout") {
            return Ok(());
        }
        let setting = format!("core.hooksPath={}", self.path_of("hooks")?.display());
        let no_commit = "0".repeat(commit.len());
        worktree.run(&["-c", &setting, "hook", "run", "post-checkout", "--", &no_commit, commit, "1"])
    }

    /// git doesn't say that a hook has refused a command. So this names those of `hooks` that the repository has.
    pub fn blame_hooks(&self, error: Error, hooks: &[&str]) -> Error {
        if error.code != Code::GitFailed || hints::for_failure(&error.message).is_some() {
            return error;
        }
        let present: Vec<&str> = hooks.iter().copied().filter(|hook| self.has_hook(hook)).collect();
        let next_step = match present[..] {
            [] => return error,
            ["commit-msg"] => "give a message that it accepts with -m",
            [.., "commit-msg"] => "fix what it reports, or give a message that it accepts with -m",
            _ => "fix what it reports, and try again",
        };
        error.hint(format!("the repository's {} hook has refused it; {next_step}", present.join(" or ")))
    }

    /// Commits a merge whose first try has failed with `refusal`. The user doesn't choose the message of drover's
    /// merges, so `commit-msg` is left out. `content_hook` judges the files, and still has to pass.
    pub fn commit_refused_merge(&self, refusal: Error, content_hook: &str) -> Result<()> {
        if refusal.code != Code::GitFailed || !self.has_hook("commit-msg") {
            return Err(self.blame_hooks(refusal, &[content_hook]));
        }
        if self.has_hook(content_hook) {
            self.run(&["hook", "run", content_hook]).map_err(|_| self.blame_hooks(refusal, &[content_hook]))?;
        }
        self.run(&["commit", "--quiet", "--no-edit", "--no-verify", "--cleanup=strip"])
    }

    /// The message as `commit-msg` leaves it, for a commit that is made without `git commit`.
    pub(super) fn checked_message(&self, message: &str, scratch: &Path) -> Result<Vec<u8>> {
        let failed = |cause| Error::io("hand the message to the commit-msg hook", cause);
        let message = self.call(&["stripspace"]).input(message.as_bytes()).bytes()?;
        if !self.has_hook("commit-msg") {
            return Ok(message);
        }
        let file = scratch.join("COMMIT_EDITMSG");
        std::fs::write(&file, message).map_err(failed)?;
        let checked = self.call(&["hook", "run", "commit-msg", "--"]).arg(&file).bytes();
        checked.map_err(|error| self.blame_hooks(error, &["commit-msg"]))?;
        std::fs::read(file).map_err(failed)
    }
}
