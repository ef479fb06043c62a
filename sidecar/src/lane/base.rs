//! The steps in the checkout that a lane came from: landing its commit on the base, or opening a pull request.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use drover_protocol::sidecar::{Advance, Propose};
use drover_protocol::{Code, Error, Result};
use drover_system::{files, job};

use super::LaneStore;
use crate::git::{Git, lossy, object_id, output_tail};

impl LaneStore<'_> {
    pub fn advance(&self, advance: Advance) -> Result<Option<String>> {
        let Advance { dir, base, commit, branch, cargo, caller_env } = advance;
        let git = self.git_for(&dir, caller_env).signing_as(None);
        let git =
            self.sandboxed_git_at(&git.dir, &branch)?.map_or(git.clone(), |_| git.without_hooks().without_fetching());
        let name = format!("refs/heads/{base}");
        let _lock = self.lock("base", &dir)?;
        self.take_commits(&git, cargo.as_deref())?;
        git.run(&["rev-list", "--objects", "--quiet", object_id(&commit)?, "--not", "--branches"])?;
        let tip = git.text(&["show-ref", "--verify", "--hash", &name])?;
        if git.is_ancestor(&commit, &tip) {
            return Ok(Some(tip));
        }
        if !git.is_ancestor(&tip, &commit) {
            return Ok(None);
        }
        refuse_during_rebase(&git, &base)?;
        // The base's own line of history stays its first parent.
        let line = git.text(&["rev-list", "--first-parent", "--parents", &commit, "--not", &tip])?;
        let landed = match line.lines().last().and_then(|oldest| oldest.split(' ').nth(1)) {
            Some(parent) if parent == tip => commit,
            _ => {
                let tree = format!("{commit}^{{tree}}");
                let message = format!("Merge {branch}");
                git.text(&["commit-tree", &tree, "-p", &tip, "-p", &commit, "-m", &message])?
            }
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
    fn sandboxed_git_at(&self, checkout: &Path, branch: &str) -> Result<Option<Git>> {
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

    /// Git in the checkout that the lane came from, after that has taken the lane's commits.
    pub(super) fn git_to_push(&self, work: &Advance) -> Result<Git> {
        let git = self.git_for(&work.dir, work.caller_env.clone());
        let git = self.sandboxed_git_at(&git.dir, &work.branch)?.map_or(git.clone(), |_| git.without_hooks());
        self.take_commits(&git, work.cargo.as_deref())?;
        if !work.branch.starts_with("agent/") {
            return Err(Error::new(Code::BadRequest, format!("{} is not a lane's branch", work.branch)));
        }
        Ok(git)
    }

    pub fn propose(&self, Propose { work, message, draft }: Propose) -> Result<String> {
        let git = self.git_to_push(&work)?;
        let refspec = format!("{}:refs/heads/{}", object_id(&work.commit)?, work.branch);
        git.run(&["push", "--quiet", "--", &remote(&git, &work.base)?, &refspec])?;
        let (title, body) = message.trim().split_once('\n').unwrap_or((message.trim(), ""));
        let head = format!("--head={}", work.branch);
        let base = format!("--base={}", work.base);
        let title = format!("--title={title}");
        let open = gh(&git, &["pr", "list", &head, &base, "--json=url", "--jq=.[0].url // empty"], "")?;
        if !open.is_empty() {
            return Ok(open);
        }
        let create = ["pr", "create", &head, &base, &title, "--body-file=-", "--draft"];
        gh(&git, &create[..create.len() - usize::from(!draft)], body.trim())
    }
}

/// No worktree has a branch checked out while it is rebased, and an abort puts it back where it was.
fn refuse_during_rebase(git: &Git, base: &str) -> Result<()> {
    let shared = git.dir.join(git.text(&["rev-parse", "--git-common-dir"])?);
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

pub(super) fn remote(git: &Git, base: &str) -> Result<String> {
    let configured = ["remote.pushDefault".to_owned(), format!("branch.{base}.remote")];
    let named = configured.iter().find_map(|key| git.text(&["config", "--get", key]).ok()).filter(|name| name != ".");
    let all = git.text(&["remote"])?;
    let usual = || all.lines().find(|&name| name == "origin").or(all.lines().next()).map(str::to_owned);
    named.or_else(usual).ok_or_else(|| {
        Error::new(Code::NoRepo, format!("{} has no remote", git.dir.display()))
            .hint("add one with git remote add, or use drover land")
    })
}

fn gh(place: &Git, args: &[&str], input: &str) -> Result<String> {
    let mut command = Command::new("gh");
    command.args(args).current_dir(&place.dir).env_clear().envs(&place.env).env("GH_PROMPT_DISABLED", "1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (code, why) = match job::run(command, input.as_bytes(), Duration::from_secs(120)) {
        Ok(Some(output)) if output.status.success() => return Ok(lossy(output.stdout.trim_ascii())),
        Ok(Some(output)) => (Code::GitFailed, format!("gh failed\n{}", output_tail(&output.stderr, &place.env))),
        Ok(None) => (Code::Timeout, "gh gave no answer".to_owned()),
        Err(cause) => (Code::NotInstalled, format!("gh can't be run: {cause}")),
    };
    Err(Error::new(code, format!("the branch is pushed, but it has no pull request: {why}"))
        .hint("see that gh auth status passes there, and publish again"))
}
