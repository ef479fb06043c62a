//! Lanes: making and removing worktrees, and taking their work to the base or to another machine.
//! Each command may come again after a cut link, and then does no harm.

mod base;
mod bundle;
mod checks;
mod conversation;
mod draft_note;
mod included;
mod merge;
mod moving;
mod proof;
mod removal;
mod removed;
mod restore;
mod script;
pub mod script_runner;
mod unpushed;
mod worktree;

use std::fs::File;
use std::sync::Arc;

use drover_protocol::command::Done;
use drover_protocol::lane::Lane;
use drover_protocol::sidecar::{Diff, Env, SidecarCommand};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result, json};
use drover_system::{files, hash};
use serde_json::Value;

pub use self::script::{Runners, end_script_of_deleted, end_scripts};
use crate::git::checkpoints::Checkpoints;
use crate::git::{Confinement, Git};
use crate::link::{Context, start};
use crate::store::{SessionFiles, Store};

/// A machine's lanes, and the repositories and a bundle that it keeps for them.
pub struct LaneStore<'a> {
    context: &'a Context,
    store: &'a Store,
    env: &'a Env,
}

/// A lane that no other command works on meanwhile.
struct LockedLane {
    lane: Lane,
    git: Git,
    _lock: File,
}

impl LaneStore<'_> {
    /// Blocks, perhaps for minutes.
    pub fn carry_out(&self, command: SidecarCommand) -> Result<Value> {
        use SidecarCommand as C;
        fn value(outcome: Result<impl serde::Serialize>) -> Result<Value> {
            outcome.map(|output| json::to_value(&output))
        }
        let done = |outcome: Result<()>| value(outcome.map(|()| Done {}));
        match command {
            C::Survey(survey) => {
                value(start::folder(survey.dir).and_then(|dir| self.git(dir).without_fetching().survey(survey.base)))
            }
            C::Identify(identify) => {
                value(start::folder(identify.dir).map(|dir| self.git(dir).without_fetching().identify()))
            }
            C::OpenRepo(open) => value(self.open_repo(open)),
            C::PackCommit(pack) => value(self.pack_commit(&pack)),
            C::ReadCargo(read) => value(self.read_bundle(&read)),
            C::WriteCargo(write) => done(self.write_bundle(&write)),
            C::DropCargo(unwanted) => done(self.drop_bundle(&unwanted.cargo)),
            C::StartLane(start) => value(self.start_lane(start)),
            C::Diff(diff) => value(self.diff(&diff)),
            C::CommitLane(commit) => value(self.commit_lane(commit)),
            C::MergeBase(merge) => value(self.merge_base(merge)),
            C::CheckLane(check) => done(self.check_lane(check)),
            C::Advance(advance) => value(self.advance(advance)),
            C::FindUnpushed(find) => value(self.find_unpushed(find.work)),
            C::Propose(propose) => value(self.propose(propose)),
            C::MarkKept(mark) => done(self.mark_kept(&mark)),
            C::FindLanding(find) => value(self.find_landing(&find.landing)),
            C::RemovedLanes(_) => value(Ok(self.removed_lanes())),
            C::Restore(restore) => value(self.restore(&restore)),
            C::DiscardLane(discard) => done(self.discard_lane(&discard.removed_id)),
            C::PackSession(pack) => value(self.pack_session(&pack)),
            C::Arrive(arrive) => value(self.arrive(arrive)),
            C::CloseMove(close) => value(self.close_move(&close)),
            _ => Err(Error::new(Code::UnknownCommand, "that command is not about lanes")),
        }
    }

    fn git(&self, dir: impl Into<std::path::PathBuf>) -> Git {
        Git::new(dir, self.env)
    }

    /// With the environment of a local caller, which has their tools and their credentials.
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

    /// Keeps out the other threads and sidecars that work on the same thing. A few files serve for all things.
    fn lock(&self, kind: &str, what: &str) -> Result<File> {
        let path = self.folder("locks")?.join(format!("{kind}-{}", &hash::of_bytes(what.as_bytes())[..2]));
        files::lock(&path).map_err(|cause| Error::io("take a lock", cause))
    }

    fn session(&self, session_id: &str) -> Result<(SessionFiles, Summary)> {
        let files = self.store.files(session_id)?;
        if !files.exists() {
            return Err(files.unknown());
        }
        let summary = files.summary().map_err(|cause| Error::io("read the session's journal", cause))?;
        Ok((files, summary))
    }

    /// Whether drover has made its worktree, on this machine.
    fn is_own_root(&self, lane: &Lane) -> bool {
        std::path::Path::new(&lane.root).parent() == Some(&self.store.root.join("lanes"))
    }

    fn sessions_in(&self, lane: &Lane) -> Vec<(SessionFiles, Summary)> {
        let sessions = self.store.session_ids().into_iter().filter_map(|id| self.session(&id).ok());
        sessions.filter(|(_, summary)| summary.lane.as_ref().is_some_and(|it| it.root == lane.root)).collect()
    }

    fn lock_lane(&self, session_id: &str, caller_env: Option<Env>) -> Result<LockedLane> {
        let no_lane = || Error::new(Code::NoLane, "the session has no lane").hint("start one with drover run --lane");
        let (files, summary) = self.session(session_id)?;
        let lane = summary.lane.clone().ok_or_else(no_lane)?;
        let git = self.git_of(&files, &summary, caller_env)?.signing_as(lane.author.as_ref());
        Ok(LockedLane { _lock: self.lock("lane", &lane.root)?, lane, git })
    }

    fn diff(&self, diff: &Diff) -> Result<drover_protocol::lane::Patch> {
        let (files, summary) = self.session(&diff.session_id)?;
        self.checkpoints(&files, &summary)?.diff(diff.turn, summary.lane.as_ref())
    }
}

pub fn is_lane_command(command: &SidecarCommand) -> bool {
    use SidecarCommand as C;
    matches!(
        command,
        C::Survey(_)
            | C::Identify(_)
            | C::OpenRepo(_)
            | C::PackCommit(_)
            | C::ReadCargo(_)
            | C::WriteCargo(_)
            | C::DropCargo(_)
            | C::StartLane(_)
            | C::Diff(_)
            | C::CommitLane(_)
            | C::MergeBase(_)
            | C::CheckLane(_)
            | C::Advance(_)
            | C::FindUnpushed(_)
            | C::Propose(_)
            | C::MarkKept(_)
            | C::FindLanding(_)
            | C::RemovedLanes(_)
            | C::Restore(_)
            | C::DiscardLane(_)
            | C::PackSession(_)
            | C::Arrive(_)
            | C::CloseMove(_)
    )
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
                let _ = in_thread(&own, trim).await;
            }
            tokio::time::sleep(std::time::Duration::from_secs(60 * 60)).await;
        }
    });
    for path in draft_note::all_in(&context.store.root) {
        let context = Arc::clone(context);
        tokio::spawn(async move { in_thread(&context, move |lanes| lanes.clear_abandoned_draft(&path)).await });
    }
}

/// Runs git work on a thread of its own, since it would keep one of the runtime's few for long.
pub async fn in_thread<T: Send + 'static>(
    context: &Arc<Context>,
    work: impl FnOnce(LaneStore) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    let context = Arc::clone(context);
    let work =
        move || sender.send(work(LaneStore { context: &context, store: &context.store, env: &context.env })).is_ok();
    std::thread::Builder::new().spawn(work).map_err(|cause| Error::io("start a thread", cause))?;
    outcome.await.unwrap_or_else(|_| Err(Error::new(Code::Io, "the git work was cut short")))
}
