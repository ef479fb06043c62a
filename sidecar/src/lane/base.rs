//! Lands a lane's commit on the base, in the checkout that the lane came from.

use std::path::Path;

use drover_protocol::sidecar::{Advance, Rewrite};
use drover_protocol::{Code, Error, Result};
use drover_system::files;

use super::LaneStore;
use crate::git::{Git, object_id};

impl LaneStore<'_> {
    /// Git in the lane's home, once that has all of the lane's commit.
    fn git_with_commit(&self, work: &Advance) -> Result<Git> {
        let git = self.git_for(&work.dir, work.caller_env.clone()).signing_as(None);
        let is_sandboxed = self.sandboxed_git_at(&git.dir, &work.branch)?.is_some();
        let git = if is_sandboxed { git.without_hooks().without_fetching().without_signing() } else { git };
        self.take_commits(&git, work.cargo.as_deref())?;
        git.run(&["rev-list", "--objects", "--quiet", object_id(&work.commit)?, "--not", "--branches"])?;
        Ok(git)
    }

    pub fn rewrite(&self, Rewrite { work, onto, squash }: Rewrite) -> Result<String> {
        let git = self.git_with_commit(&work)?;
        let onto = onto.as_deref().map(object_id).transpose()?;
        if let Some((onto, message)) = onto.zip(squash) {
            return git.squash(&work.commit, onto, &message, self.scratch()?.path());
        }
        if !git.signs_commits() {
            return Ok(work.commit);
        }
        let base = format!("refs/heads/{}", work.base);
        let mut kept = vec![base.as_str(), "--exclude=agent/*", "--branches"];
        // A push has to follow what is pushed. A landing signs that too, if it is a lane's.
        if let Some(onto) = onto {
            kept.extend([onto, "--exclude=*/agent/*"]);
        }
        kept.push("--remotes");
        git.sign(&work.commit, &kept)
    }

    pub fn advance(&self, advance: Advance, onto: Option<&str>) -> Result<Option<String>> {
        let _lock = self.lock("base", &advance.dir)?;
        let git = self.git_with_commit(&advance)?;
        let Advance { base, commit, branch, .. } = advance;
        let name = format!("refs/heads/{base}");
        let tip = git.text(&["show-ref", "--verify", "--hash", &name])?;
        if git.is_ancestor(&commit, &tip) {
            return Ok(Some(tip));
        }
        let onto = onto.map(object_id).transpose()?;
        if !git.is_ancestor(&tip, &commit) || onto.is_some_and(|onto| !git.is_ancestor(onto, &tip)) {
            return Ok(None);
        }
        refuse_during_rebase(&git, &base)?;
        // The base's own line of history stays its first parent.
        let line = git.text(&["rev-list", "--first-parent", "--parents", &commit, "--not", &tip])?;
        let landed = match line.lines().last().and_then(|oldest| oldest.split(' ').nth(1)) {
            Some(parent) if parent == tip => commit,
            _ => git.commit_tree(&commit, &[&tip, &commit], format!("Merge {branch}\n").as_bytes())?,
        };
        match checkout_of(&git, &name)? {
            Some(checkout) => {
                fast_forward(&self.sandboxed_git_at(&checkout.dir, &branch)?.unwrap_or(checkout), &landed)?
            }
            None => git.run(&["update-ref", "-m", &format!("land {branch}"), &name, &landed, &tip])?,
        }
        Ok(Some(landed))
    }

    /// Git in the sandbox of the session whose checkout this is: its lane, or the folder from which it
    /// gave a child the lane on `branch`.
    pub(super) fn sandboxed_git_at(&self, checkout: &Path, branch: &str) -> Result<Option<Git>> {
        let sessions = self.store.session_ids().into_iter().filter_map(|id| self.session(&id).ok());
        let sandboxed: Vec<_> = sessions.filter(|(_, summary)| summary.sandboxed).collect();
        let is_parent = |id: &String| {
            let mut children = sandboxed.iter().filter(|(_, child)| child.parent.as_ref() == Some(id));
            children.any(|(_, child)| child.lane.as_ref().is_some_and(|lane| lane.branch == branch))
        };
        let owner = sandboxed.iter().find(|(_, summary)| match &summary.lane {
            Some(lane) => checkout.starts_with(&lane.root),
            None => checkout.starts_with(&summary.dir) && is_parent(&summary.id),
        });
        owner.map(|(files, summary)| Ok(self.git_of(files, summary, None)?.at(checkout))).transpose()
    }
}

/// No worktree has a branch checked out while it is rebased, and an abort puts it back where it was.
fn refuse_during_rebase(git: &Git, base: &str) -> Result<()> {
    let shared = git.common_dir()?;
    let worktrees = shared.join("worktrees");
    let linked = files::names_in(&worktrees).into_iter().map(|name| worktrees.join(name));
    let notes = linked
        .chain([shared.clone()])
        .flat_map(|dir| ["merge", "apply"].map(|kind| dir.join(format!("rebase-{kind}/head-name"))));
    let mut rebased = notes.filter(|note| note.is_file()).filter_map(|note| std::fs::read_to_string(note).ok());
    if rebased.any(|branch| branch.trim_end().strip_prefix("refs/heads/") == Some(base)) {
        return Err(Error::new(Code::InUse, format!("{base} is being rebased in {}", git.dir.display()))
            .hint("nothing was touched; finish or abort the rebase, and land again"));
    }
    Ok(())
}

/// The worktree that has this branch checked out.
fn checkout_of(git: &Git, branch: &str) -> Result<Option<Git>> {
    // Where the git folder is kept apart, git names that in the place of its checkout.
    if git.dir.join(".git").exists() && git.text(&["symbolic-ref", "--quiet", "HEAD"]).is_ok_and(|head| head == branch)
    {
        return Ok(Some(git.clone()));
    }
    let path = git.text(&["for-each-ref", "--format=%(worktreepath)", branch])?;
    let checkout = Some(git.at(&path)).filter(|checkout| !path.is_empty() && checkout.dir.join(".git").exists());
    Ok(checkout)
}

/// git keeps the changes that are not committed there, and refuses if it would have to touch one.
fn fast_forward(checkout: &Git, commit: &str) -> Result<()> {
    let merge = [
        "-c",
        "merge.autoStash=false",
        "merge",
        "--quiet",
        "--ff-only",
        "--no-squash",
        "--no-overwrite-ignore",
        commit,
    ];
    checkout.run(&merge).map_err(|error| {
        let files: Vec<&str> = error.message.lines().filter_map(|line| line.strip_prefix('\t')).collect();
        if files.is_empty() {
            return error;
        }
        let message = format!(
            "landing would overwrite changes in {} that are not committed: {}",
            checkout.dir.display(),
            files.join(", ")
        );
        Error::new(Code::InUse, message)
            .hint("nothing was touched; commit or stash those, or move ignored ones away, and land again")
    })
}
