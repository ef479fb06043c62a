//! Makes a lane's worktree, and the session that starts in it.

use std::path::Path;

use drover_protocol::domain::lane::{Lane, name_some};
use drover_protocol::ids::SessionId;
use drover_protocol::sidecar::{AllowedEnvFiles, FindAllowedEnvFiles, LanePlan, Recorded, SparseCheckout, StartLane};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use drover_system::{clock, files};

use super::draft_note::DraftNote;
use super::{LaneStore, included};
use crate::git::checkpoints::LANE_BASE;
use crate::git::{Confinement, Git, Repository, object_id};
use crate::link::start;
use crate::machine::folder_env;
use crate::session::NewSession;

/// A new worktree. Dropping this removes it, unless [`DraftLane::keep`] was called.
pub(super) struct DraftLane {
    pub lane: Lane,
    pub git: Git,
    /// For the user.
    pub warnings: Vec<String>,
    repo: Git,
    /// The home's, for a repository that doesn't have the home's settings.
    sparse: Option<SparseCheckout>,
    homes_filters: Vec<String>,
    is_kept: bool,
    /// Keeps the branch's name free until the worktree has it.
    lock: Option<std::fs::File>,
    _note: DraftNote,
}

impl LaneStore<'_> {
    pub fn start_lane(&self, StartLane { mut start, plan }: StartLane) -> Result<Recorded> {
        let files = self.store.files(&start.session_id)?;
        let _lock = self.lock("birth", &files.id)?;
        if !files.exists() {
            // The settings are checked first, since the set-up may take long.
            start.launch.dir = Some(plan.repo.clone());
            let mut config = start::config_for(&start, self.context)?;
            let repo = self.git_for(&plan.repo, start.caller_env);
            // Such a lane comes from the files, and perhaps the repository, of a sandboxed agent.
            let is_agents = config.sandbox.is_some() && config.parent.is_some();
            let repo = if is_agents { repo.without_hooks() } else { repo };
            let bundle = self.take_commits(&repo, plan.cargo.as_deref())?;
            let name = &start.name;
            let tip = &plan.checkout.tip;
            let mut draft = self.draft(&repo, &plan, &files.id, name, None)?;
            draft.check_out(tip, !is_agents)?;
            if is_agents {
                let scratch = self.scratch()?;
                let confinement = Confinement::of(&config, Some(&draft.lane), scratch.path(), self.env);
                draft.git.clone().confined(confinement).run(&[
                    "reset",
                    "--quiet",
                    "--hard",
                    "--no-recurse-submodules",
                ])?;
            }
            draft.git.set_ref(LANE_BASE, tip)?;
            draft.git.fill_submodules(tip, Some(&repo), &repo)?;
            match bundle {
                Some(bundle) => draft.include_from(bundle.path())?,
                None => included::copy(&included::list(&repo)?, &repo.dir, &draft.git.dir)?,
            }
            self.set_up(&SessionId::new(&files.id), &draft, &plan)?;
            config.dir = draft.folder(&plan.checkout.subfolder)?;
            if !is_agents {
                draft.warn_of_lfs_pointers()?;
                draft.warn_of_missing_hooks();
            }
            files.create(NewSession::in_lane(config, draft.lane.clone(), &draft.warnings, clock::now()))?;
            draft.keep();
        }
        files.recorded()
    }

    pub(super) fn set_up(&self, session_id: &SessionId, draft: &DraftLane, plan: &LanePlan) -> Result<()> {
        let git = &draft.git;
        folder_env::allow_copies(&plan.allowed_env_files, &git.dir, &git.env);
        self.run_script(session_id, "set-up", &plan.setup, &draft.lane, &git.env)
    }

    pub fn allowed_env_files(
        &self,
        FindAllowedEnvFiles { root, subfolder, caller_env }: FindAllowedEnvFiles,
    ) -> AllowedEnvFiles {
        folder_env::allowed_in(root.as_ref(), &subfolder, caller_env.as_ref().unwrap_or(self.env))
    }

    /// `id` names this attempt, so that its remains can be recognised after a crash.
    pub(super) fn draft(
        &self,
        repo: &Git,
        plan: &LanePlan,
        id: &str,
        name: &str,
        wanted_branch: Option<&str>,
    ) -> Result<DraftLane> {
        let slug = slug(name);
        let checkout = &plan.checkout;
        let root = self.folder("lanes")?.join(format!("{slug}-{}", id[id.len() - 6..].to_lowercase()));
        let git = repo.at(&root);
        let mut note = self.take_draft_note(id)?;
        let lock = self.lock("repo", &checkout.project_id)?;
        if root.join(".git").exists() {
            remove_with_its_branch(repo, &root);
        }
        let kind = repo.kind();
        let sparse = checkout.sparse.clone().filter(|_| kind.is_some());
        if let Some(sparse) =
            sparse.as_ref().filter(|_| kind == Some(Repository::Clone) && repo.resolve("HEAD").is_none())
        {
            repo.make_sparse(sparse)?;
        }
        if kind.is_some() {
            repo.add_excludes(&checkout.excludes)?;
            repo.copy_conversions(&checkout.conversions)?;
        }
        self.give_base(repo, &checkout.base, &checkout.tip)?;
        let here = repo.lane_branches()?;
        let is_free = |branch: &str| repo.resolve(&format!("refs/heads/{branch}")).is_none();
        let mut numbered = (1..).map(|number| format!("agent/{slug}-{number}"));
        let branch = match wanted_branch.filter(|wanted| wanted.starts_with("agent/") && is_free(wanted)) {
            Some(wanted) => wanted.to_owned(),
            None => numbered.find(|it| !is_taken(it, &here) && !is_taken(it, &checkout.branches)).unwrap_or_default(),
        };
        let lane = Lane {
            project_id: checkout.project_id.clone(),
            root: root.to_string_lossy().into_owned(),
            repo: main_worktree(repo)?,
            branch,
            base: checkout.base.clone(),
            home: plan.home.clone(),
            author: checkout.author.clone(),
            ..Lane::default()
        };
        note.write(&lane)?;
        Ok(DraftLane {
            lane,
            git,
            warnings: Vec::new(),
            repo: repo.clone(),
            sparse,
            homes_filters: checkout.conversions.filters.clone(),
            is_kept: false,
            lock: Some(lock),
            _note: note,
        })
    }

    /// Gives the base branch to a copy that drover keeps, or to a repository that it has just made.
    pub(super) fn give_base(&self, repo: &Git, base: &str, tip: &str) -> Result<()> {
        let branch = format!("refs/heads/{base}");
        if !repo.has_commit(object_id(tip)?) {
            Ok(())
        } else if repo.dir.starts_with(self.store.root.join("repos")) {
            // Another lane's branch is that lane's to move.
            if base.starts_with("agent/") { Ok(()) } else { repo.set_ref(&branch, tip) }
        } else if repo.text(&["for-each-ref", "--count=1", "refs/heads"])?.is_empty() && repo.resolve("HEAD").is_none()
        {
            repo.run(&["checkout", "--quiet", "-b", base, tip])
        } else {
            Ok(())
        }
    }
}

impl DraftLane {
    /// Makes the worktree and its branch.
    pub fn check_out(&mut self, commit: &str, with_files: bool) -> Result<()> {
        let add =
            ["-c", "submodule.recurse=false", "worktree", "add", "--quiet", "--no-track", "-b", &self.lane.branch];
        // The patterns and the keys can be put in place only once the worktree is there.
        let is_put_off = self.sparse.is_some() || self.repo.git_crypt_keys()?.is_some();
        let files = if with_files && !is_put_off { "--checkout" } else { "--no-checkout" };
        match self.repo.call(&add).arg(files).arg(&self.git.dir).arg(object_id(commit)?).bytes() {
            Ok(_) => {}
            // git removes a worktree whose checkout has failed, and keeps one whose hook has.
            Err(error) if self.git.dir.join(".git").exists() => {
                self.warn_of_failed_hook(error)?;
            }
            Err(error) => return Err(error),
        }
        if let Some(sparse) = &self.sparse {
            self.git.make_sparse(sparse)?;
        }
        self.git.share_git_crypt_keys(&self.repo)?;
        if with_files && is_put_off {
            self.git.run(&["reset", "--quiet", "--hard", "--no-recurse-submodules"])?;
            self.repo.run_post_checkout(&self.git, commit).or_else(|error| self.warn_of_failed_hook(error))?;
        }
        self.lock = None;
        self.warnings.extend(self.git.note_missing_filters(&self.homes_filters)?);
        Ok(())
    }

    /// A cancel or a timeout stays an error.
    fn warn_of_failed_hook(&mut self, error: Error) -> Result<()> {
        if error.code != Code::GitFailed {
            return Err(error);
        }
        let said = error.message.split_once('\n').map_or("", |(_, said)| said);
        self.warnings.push(format!("the repository's post-checkout hook failed in the new lane\n{said}"));
        Ok(())
    }

    /// git looks for a relative `core.hooksPath` in each worktree, and husky's folder is ignored.
    pub fn warn_of_missing_hooks(&mut self) {
        let is_missing = |hook: &&str| self.repo.has_hook(hook) && !self.git.has_hook(hook);
        let Ok(folder) = self.repo.text(&["config", "core.hooksPath"]) else { return };
        let missing: Vec<&str> = ["pre-commit", "commit-msg"].into_iter().filter(is_missing).collect();
        if !missing.is_empty() {
            self.warnings.push(format!(
                "the lane's commits skip the {} hook, since git doesn't track it in {folder}\n  \
                 hint: install the hooks in the project's setup, or name that folder in .worktreeinclude",
                missing.join(" and ")
            ));
        }
    }

    pub fn warn_of_lfs_pointers(&mut self) -> Result<()> {
        let pointers = self.git.lfs_pointers_on_disk()?;
        if !pointers.is_empty() {
            let next_step = if self.git.succeeds(&["lfs", "version"]) {
                "run git lfs pull in the checkout that the lane comes from"
            } else {
                "install git-lfs on the lane's machine"
            };
            self.warnings.push(format!(
                "the lane has only the Git LFS pointers of {}\n  hint: {next_step}, and start a new lane",
                name_some(&pointers, 5)
            ));
        }
        Ok(())
    }

    pub fn include_from(&self, bundle: &Path) -> Result<()> {
        let folder = bundle.join(included::FOLDER);
        let files = included::files_below(&folder);
        included::copy(&files, &folder, &self.git.dir)?;
        // The rule that ignores them may be one that only the other machine has.
        self.git.keep_ignored(&files)
    }

    /// The session's folder, which the base may not have.
    pub fn folder(&self, subfolder: &str) -> Result<String> {
        let dir = self.git.dir.join(if files::stays_below(subfolder) { subfolder } else { "" });
        let _ = std::fs::create_dir_all(&dir);
        start::folder(Some(dir.to_string_lossy().into_owned()))
    }

    pub fn keep(mut self) {
        self.is_kept = true;
    }
}

impl Drop for DraftLane {
    fn drop(&mut self) {
        if !self.is_kept {
            remove(&self.repo, &self.git.dir, Some(&self.lane.branch));
        }
    }
}

/// Only for a worktree that no session has used.
pub(super) fn remove_with_its_branch(repo: &Git, root: &Path) {
    let checked_out = || repo.at(root).text(&["symbolic-ref", "--short", "HEAD"]).ok();
    let branch = root.join(".git").exists().then(checked_out).flatten();
    remove(repo, root, branch.as_deref().filter(|branch| branch.starts_with("agent/")));
}

pub(super) fn remove(repo: &Git, root: &Path, branch: Option<&str>) {
    if repo.call(&["worktree", "remove", "--force", "--force", "--"]).arg(root).bytes().is_err() {
        let _ = std::fs::remove_dir_all(root);
        repo.run(&["worktree", "prune"]).or_log("prune git's worktrees");
    }
    if let Some(branch) = branch {
        repo.run(&["branch", "--delete", "--force", "--", branch]).or_log("delete the lane's branch");
    }
}

/// A lane may come from another worktree, which may go before it does.
fn main_worktree(repo: &Git) -> Result<String> {
    let listed = repo.text(&["worktree", "list", "--porcelain"])?;
    // Where the git folder is kept apart, git names that in the place of its checkout.
    let is_usable = |main: &&str| listed.lines().nth(1) == Some("bare") || Path::new(main).join(".git").exists();
    let main = listed.lines().next().and_then(|line| line.strip_prefix("worktree ")).filter(is_usable);
    Ok(main.map_or_else(|| repo.dir.to_string_lossy().into_owned(), str::to_owned))
}

/// A branch also takes each name that is a folder in its own.
fn is_taken(name: &str, branches: &[String]) -> bool {
    branches.iter().any(|branch| Path::new(branch).starts_with(name))
}

/// A session's name, fit for a branch and a folder.
fn slug(name: &str) -> String {
    name.chars().take(48).map(|letter| if letter.is_alphanumeric() || letter == '_' { letter } else { '-' }).collect()
}
