//! Lanes: making and removing worktrees, and taking their work to the base or to another machine.
//! Each command may come again after a cut link, and then does no harm.

mod archive;
mod backup;
mod base;
mod bundle;
mod checks;
mod conversation;
mod draft_note;
mod exports;
mod included;
mod merge;
mod moving;
mod paths;
mod proof;
mod pull_request;
mod removal;
mod removed;
mod restore;
mod script;
pub mod script_runner;
mod unpushed;
mod worktree;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use drover_protocol::domain::lane::{Lane, Patch};
use drover_protocol::domain::review::{PatchPiece, Review};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::{Checkout, DiffFile, DiffPaths, Identity, ListChanges, Survey};
use drover_protocol::{Code, Env, Error, Result};
use drover_system::log::OrLog;
use drover_system::{files, hash};

pub use self::removed::delete as delete_tree;
pub use self::script::{Runners, end_script_of_deleted, end_scripts};
use crate::git::checkpoints::Checkpoints;
use crate::git::{Confinement, Git, PathFilter};
use crate::link::{Context, start};
use crate::store::{SessionFiles, Store};

/// A machine's lanes, and the repositories and bundles that it keeps for them. Its methods block, perhaps for minutes.
pub struct LaneStore<'a> {
    context: &'a Context,
    store: &'a Store,
    env: &'a Env,
}

/// A lane that no other command works on meanwhile.
struct LockedLane {
    session_name: String,
    lane: Lane,
    git: Git,
    _lock: File,
}

impl LaneStore<'_> {
    pub fn survey(&self, survey: Survey) -> Result<Checkout> {
        self.git(start::folder(survey.dir)?).without_fetching().survey(survey.base)
    }

    pub fn identify(&self, dir: Option<String>) -> Result<Identity> {
        Ok(self.git(start::folder(dir)?).without_fetching().identify())
    }

    fn git(&self, dir: impl Into<std::path::PathBuf>) -> Git {
        Git::new(dir, self.env)
    }

    /// Git with a local caller's environment, so that it has that caller's tools and credentials.
    fn git_for(&self, dir: &str, caller_env: Option<Env>) -> Git {
        Git::new(dir, caller_env.as_ref().unwrap_or(self.env))
    }

    /// Git for a session's files: in its lane or else its folder, and in its sandbox if it has one.
    fn git_of(&self, files: &SessionFiles, summary: &Summary, caller_env: Option<Env>) -> Result<Git> {
        let lane = summary.lane.as_ref();
        let git = self.git_for(lane.map_or(&summary.dir, |lane| &lane.root), caller_env);
        if !summary.sandboxed {
            return Ok(git);
        }
        Ok(git.confined(Confinement::of(&files.load()?.stored.config, lane, &files.dir, self.env)))
    }

    fn checkpoints(&self, files: &SessionFiles, summary: &Summary) -> Result<Checkpoints> {
        Ok(Checkpoints::new(&files.id, &files.dir, &self.git_of(files, summary, None)?))
    }

    /// A private folder under the machine's root.
    fn folder(&self, name: &str) -> Result<std::path::PathBuf> {
        let dir = self.store.root.join(name);
        files::private_dir(&dir).map_err(|cause| Error::io(format!("make {}", dir.display()), cause)).map(|()| dir)
    }

    /// Locks `what` against other threads and sidecars. Names are hashed onto 256 lock files for each `kind`.
    fn lock(&self, kind: &str, what: &str) -> Result<File> {
        let path = self.folder("locks")?.join(format!("{kind}-{}", &hash::of_bytes(what.as_bytes())[..2]));
        files::lock(&path).map_err(|cause| Error::io("take a lock", cause))
    }

    fn session(&self, session_id: &str) -> Result<(SessionFiles, Summary)> {
        let files = self.store.existing(session_id)?;

        let summary = files.summary().map_err(|cause| Error::io("read the session's journal", cause))?;
        Ok((files, summary))
    }

    /// Whether drover has made its worktree, on this machine.
    fn is_own_root(&self, lane: &Lane) -> bool {
        Path::new(&lane.root).parent() == Some(&self.store.root.join("lanes"))
    }

    fn sessions_in(&self, lane: &Lane) -> Vec<(SessionFiles, Summary)> {
        let sessions = self.store.session_ids().into_iter().filter_map(|id| self.session(&id).ok());
        let is_there = |summary: &Summary| summary.lane.as_ref().is_some_and(|it| it.root == lane.root);
        sessions.filter(|(_, summary)| is_there(summary) && !summary.archived).collect()
    }

    fn lock_lane(&self, session_id: &str, caller_env: Option<Env>) -> Result<LockedLane> {
        let no_lane = || Error::new(Code::NoLane, "the session has no lane").hint("start one with drover run --lane");
        let (files, summary) = self.session(session_id)?;
        let lane = summary.lane.clone().ok_or_else(no_lane)?;
        let git = self.git_of(&files, &summary, caller_env)?.signing_as(lane.author.as_ref());
        Ok(LockedLane { _lock: self.lock("lane", &lane.root)?, session_name: summary.name, lane, git })
    }

    fn checkpoints_of(&self, session_id: &str) -> Result<(Checkpoints, Summary)> {
        let (files, summary) = self.session(session_id)?;
        Ok((self.checkpoints(&files, &summary)?, summary))
    }

    pub fn diff(&self, diff: &DiffPaths) -> Result<Patch> {
        let (checkpoints, summary) = self.checkpoints_of(&diff.session_id)?;
        checkpoints.diff(diff.turn, summary.lane.as_ref(), &PathFilter::new(&diff.paths, Path::new(&summary.dir)))
    }

    pub fn list_changes(&self, list: &ListChanges) -> Result<Review> {
        let (checkpoints, summary) = self.checkpoints_of(&list.session_id)?;
        checkpoints.review(list.turn, summary.lane.as_ref())
    }

    pub fn diff_file(&self, diff: &DiffFile) -> Result<PatchPiece> {
        let (checkpoints, summary) = self.checkpoints_of(&diff.session_id)?;
        checkpoints.diff_file(diff.turn, summary.lane.as_ref(), &diff.file, diff.offset)
    }
}

/// Clears away the removed lanes that have expired, and the unfinished lanes of sidecars that die or have died.
pub fn start_cleanup(context: &Arc<Context>) {
    let own = Arc::clone(context);
    tokio::spawn(async move {
        loop {
            if own.store.root.join(removed::FOLDER).exists() {
                let trim = |lanes: LaneStore| {
                    lanes.trim_removed();
                    Ok(())
                };
                in_thread(&own, trim).await.or_log("trim the removed lanes");
            }
            tokio::time::sleep(std::time::Duration::from_secs(60 * 60)).await;
        }
    });
    for path in draft_note::all_in(&context.store.root) {
        let context = Arc::clone(context);
        tokio::spawn(async move { in_thread(&context, move |lanes| lanes.clear_abandoned_draft(&path)).await });
    }
}

/// Runs git work on a thread of its own, since it would occupy one of the runtime's few blocking threads for long.
pub async fn in_thread<T: Send + 'static>(
    context: &Arc<Context>,
    work: impl FnOnce(LaneStore) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    let context = Arc::clone(context);
    let span = tracing::Span::current();
    let work = move || {
        let lanes = LaneStore { context: &context, store: &context.store, env: &context.env() };
        let _ = sender.send(span.in_scope(|| work(lanes)));
    };
    std::thread::Builder::new().spawn(work).map_err(|cause| Error::io("start a thread", cause))?;
    outcome.await.unwrap_or_else(|_| {
        Err(Error::new(Code::Io, "the sidecar crashed during its git work, and its log says where"))
    })
}
