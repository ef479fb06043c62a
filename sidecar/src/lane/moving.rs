//! The two ends of a move. The source is sealed before it is packed. The move commits atomically, by a rename at the
//! destination, unless it was closed first. So the session goes on at exactly one end.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use drover_capabilities::require;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::lane::{Lane, name_some};
use drover_protocol::format::json;
use drover_protocol::ids::SessionId;
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::{Arrive, CloseMove, Destination, LanePlan, PackSession, Packed, Recorded};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use drover_system::{clock, files};
use serde::{Deserialize, Serialize};

use super::backup::object_folders;
use super::merge::KEPT;
use super::worktree::DraftLane;
use super::{LaneStore, conversation, included};
use crate::git::checkpoints::{Checkpoints, LANE_BASE};
use crate::git::filtered_edits::FilteredEdits;
use crate::git::pack::Wanted;
use crate::git::quarantine::Quarantine;
use crate::git::{Git, object_id};
use crate::link::start;
use crate::machine::detect;
use crate::session::{Arrival, CallerEnv, Config, Rescue};
use crate::store::{SessionFiles, private};

/// The state of a worktree, by the ids of git's objects.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Work {
    head: String,
    staged: String,
    on_disk: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct BundleManifest {
    work: Work,
    subfolder: String,
    pub base: String,
    kept: Option<String>,
    checkpoints: Vec<(String, String)>,
    /// git has written the text files with CRLF, and takes that out again when it commits.
    #[serde(default)]
    has_crlf: bool,
    #[serde(default)]
    filtered_edits: Option<FilteredEdits>,
}

impl BundleManifest {
    pub fn objects_and_snapshots(&self) -> (Vec<String>, Vec<String>) {
        let Self { work, base, kept, checkpoints, .. } = self;
        let objects = [&work.head, &work.staged, base].into_iter().chain(kept);
        let snapshots = [&work.on_disk].into_iter().chain(checkpoints.iter().map(|(_, tree)| tree));
        (objects.cloned().collect(), snapshots.cloned().collect())
    }
}

pub(super) const MANIFEST_FILE: &str = "waybill.json";
const EPOCH: &str = "epoch-";

pub fn is_later_epoch(checkpoint: &str, epoch: u64) -> bool {
    checkpoint.strip_prefix(EPOCH).and_then(|number| number.parse::<u64>().ok()).is_some_and(|other| other > epoch)
}

impl LaneStore<'_> {
    pub fn pack_session(&self, pack: &PackSession) -> Result<Packed> {
        let (files, summary) = self.session(&pack.session_id)?;
        if summary.departure.as_ref().is_none_or(|departure| departure.move_id != pack.move_id) {
            return Err(given_up());
        }
        let stored = files.load()?.stored;
        let scratch = self.scratch()?;
        let own = ["journal.ndjson", "private.ndjson", "attachments"]
            .into_iter()
            .filter(|name| files.dir.join(name).exists());
        let mut parts: Vec<(PathBuf, PathBuf)> =
            own.map(|name| (Path::new("session").join(name), files.dir.join(name))).collect();
        let env = stored.config.env_under(summary.account.as_deref(), self.env, None);
        let exports = self.scratch()?;
        parts.extend(conversation::bundle_entries(&stored, &env, exports.path())?);
        if pack.with_worktree {
            let git = self.git_of(&files, &summary, None)?.at(&summary.dir).top()?;
            git.require_held(&git.dir)?;
            let git = git.seeing(&git.dir);
            let quarantine = Quarantine::new(&files.dir)?;
            let bundle_manifest = self.bundle_manifest(&git, &files, &summary, &quarantine)?;
            let (objects, snapshots) = bundle_manifest.objects_and_snapshots();
            let base = &bundle_manifest.base;
            let wanted = Wanted { objects: &objects, base, except: &pack.except, partial: pack.partial.as_ref() };
            quarantine.reader(&git).pack_with_snapshots(&wanted, &snapshots, scratch.path())?;
            files::replace(&files.dir.join(MANIFEST_FILE), &json::line(&bundle_manifest))
                .map_err(|cause| Error::io("pack the session", cause))?;
            parts.extend([
                ("git".into(), scratch.path().to_owned()),
                (MANIFEST_FILE.into(), files.dir.join(MANIFEST_FILE)),
            ]);
            parts.extend(included::bundle_entries(&git)?);
        }
        self.pack_bundle(&pack.move_id, &parts)
    }

    pub(super) fn bundle_manifest(
        &self,
        git: &Git,
        files: &SessionFiles,
        summary: &Summary,
        quarantine: &Quarantine,
    ) -> Result<BundleManifest> {
        require_movable(git, summary.lane.as_ref())?;
        if summary.lane.is_some() {
            git.refuse_unfiltered_commits(&summary.name)?;
        }
        let work = self.work(git, quarantine)?;
        let subfolder =
            Path::new(&summary.dir).strip_prefix(&git.dir).unwrap_or(Path::new("")).to_string_lossy().into();
        let base = git.resolve(LANE_BASE).unwrap_or_else(|| work.head.clone());
        let kept = git.resolve(KEPT);
        let checkpoints = self.checkpoints(files, summary)?.all()?;
        let epoch = format!("{EPOCH}{}", summary.epoch);
        let arrived = checkpoints.iter().find(|(name, _)| *name == epoch).map(|(_, tree)| tree.as_str());
        let filtered_edits =
            Some(quarantine.reader(git).filtered_edits(&work.on_disk, arrived, self.scratch()?.path())?);
        Ok(BundleManifest { work, subfolder, base, kept, checkpoints, has_crlf: git.writes_crlf(), filtered_edits })
    }

    /// The objects of `on_disk` that the repository lacks are in the quarantine.
    fn work(&self, git: &Git, quarantine: &Quarantine) -> Result<Work> {
        let scratch = self.scratch()?;
        // write-tree writes to the index that it reads.
        let index = scratch.path().join("staged");
        fs::copy(git.path_of("index")?, &index).map_err(|cause| Error::io("read git's index", cause))?;
        let staged = git.with_index(&index).text(&["write-tree"])?;
        Ok(Work { head: git.text(&["rev-parse", "HEAD"])?, staged, on_disk: git.snapshot(quarantine)? })
    }

    /// Whether the lane holds nothing but what was packed. Someone may have gone on in it by hand.
    pub(super) fn is_as_packed(&self, files: &SessionFiles, git: &Git, lane: &Lane) -> bool {
        let packed =
            fs::read(files.dir.join(MANIFEST_FILE)).ok().and_then(|bytes| json::parse::<BundleManifest>(&bytes).ok());
        packed.is_some_and(|packed| {
            require_movable(git, Some(lane))
                .and_then(|()| self.work(git, &Quarantine::new(&files.dir)?))
                .is_ok_and(|now| now == packed.work)
        })
    }

    fn closed_mark(&self, move_id: &str) -> Result<PathBuf> {
        self.store.files(move_id)?;
        Ok(self.folder("closed-moves")?.join(move_id))
    }

    fn has_arrived(&self, files: &SessionFiles, move_id: &str) -> Result<bool> {
        Ok(files.exists() && files.load()?.stored.ledger.recorded.contains_key(move_id))
    }

    pub fn close_move(&self, CloseMove { session_id, move_id }: &CloseMove) -> Result<bool> {
        let files = self.store.files(session_id)?;
        let _lock = self.lock("arrival", session_id)?;
        let has_arrived = self.has_arrived(&files, move_id)?;
        if !has_arrived {
            files::replace(&self.closed_mark(move_id)?, b"").map_err(|cause| Error::io("close the move", cause))?;
        }
        Ok(has_arrived)
    }

    /// With `rescue_epoch`, the cargo is a backup, which no seal has ended.
    pub fn arrive(&self, arrive: Arrive, rescue_epoch: Option<u64>) -> Result<Recorded> {
        let files = self.store.files(&arrive.session_id)?;
        let closed = self.closed_mark(&arrive.move_id)?;
        let _lock = self.lock("birth", &files.id)?;
        if self.has_arrived(&files, &arrive.move_id)? {
            return files.recorded();
        }
        let bundle = self.unpack_bundle(&arrive.move_id)?;
        let incoming = SessionFiles { dir: bundle.path().join("session"), ..files.clone() };
        let private::Private { mut stored, journal_offset, .. } = incoming.load()?;
        let mut summary = stored.ledger.summary.clone();
        let is_sealed = summary.departure.as_ref().is_some_and(|it| it.move_id == arrive.move_id);
        if summary.id != files.id || !is_sealed && rescue_epoch.is_none() {
            return Err(given_up());
        }
        if rescue_epoch.is_some() && files.exists() {
            return Err(Error::new(Code::AlreadyExists, "the machine has that session already")
                .hint("drover ls shows where it is"));
        }
        summary.epoch = rescue_epoch.map_or(summary.epoch, |epoch| epoch.saturating_sub(1));
        let config = &mut stored.config;
        let args = std::mem::take(&mut config.manifest.launch.args);
        config.manifest = start::manifest_of(&arrive.agent, arrive.manifest.as_ref())?;
        config.session_id = files.id.clone();
        config.root = self.store.root.clone();
        config.caller = arrive.caller_env.as_ref().map(CallerEnv::new);
        if let Some(account) = &summary.account {
            config.check_account(account, detect::read_config)?;
        }
        let env = config.env_under(summary.account.as_deref(), self.env, arrive.caller_env.as_ref());
        config.manifest = detect::locate(&config.manifest, &env, &config.root)?.narrow(config.manifest.clone());
        if rescue_epoch.is_none() || !summary.terminal {
            require(&config.manifest, Flag::Structured, "go on there without its wire")?;
        }
        config.manifest.launch.args = args;

        if let Some(rights) = &arrive.rights {
            crate::session::require_rights(config, &stored.ledger.choices, rights)?;
        }

        let (draft, dir) = match &arrive.place {
            Destination::Folder(dir) => (None, start::folder(Some(dir.clone()))?),
            Destination::Lane(plan) => {
                let (draft, dir) = self.rebuild(plan, bundle.path(), &arrive, &summary)?;
                (Some(draft), dir)
            }
        };
        let here = Config { dir: dir.clone(), ..config.clone() };
        let env = here.env_under(summary.account.as_deref(), self.env, arrive.caller_env.as_ref());
        let (new_lane, native_ids) = (draft.as_ref().map(|draft| &draft.lane), stored.ledger.lineage.conversations());
        conversation::put_in_place(bundle.path(), &here, new_lane, &native_ids, &env, self.scratch()?.path())?;
        let lane = draft.as_ref().map(|draft| {
            let files = Checkpoints::new(&files.id, &incoming.dir, &draft.git).lane_files(&draft.lane);
            Lane { files: files.unwrap_or_default().files, ..draft.lane.clone() }
        });
        let Arrive { move_id, from, to, .. } = arrive;
        let arrival = Arrival { move_id, from, to, dir, lane, attachments_dir: files.dir.join("attachments") };
        let warnings = draft.as_ref().map_or(&[][..], |draft| &draft.warnings);
        let mut lines = arrival.apply_with_warnings(warnings, &mut stored, clock::now());
        if let Some(epoch) = rescue_epoch {
            let journal = incoming.read_journal().map_err(|cause| Error::io("read the session's journal", cause))?;
            let events = journal.events().map_while(io::Result::ok);
            lines.extend(Rescue { epoch, after_seq: summary.last_seq }.apply(events, &mut stored, clock::now()));
        }
        let finish = || {
            let mut journal = fs::File::options().append(true).open(incoming.journal())?;
            journal.set_len(journal_offset)?;
            journal.write_all(&lines)?;
            journal.sync_data()?;
            files::private_dir(&incoming.dir)?;
            incoming.copy_launch(&stored)?;
            files::replace(&incoming.private(), &private::encode(stored, journal_offset + lines.len() as u64))?;
            // The source's copy goes next, so this one must outlast a power cut.
            files::sync_disk(&incoming.dir)
        };
        finish().map_err(|cause: io::Error| Error::io("store the session", cause))?;

        let _deciding = self.lock("arrival", &files.id)?;
        if closed.exists() {
            return Err(given_up());
        }
        let appear = fs::rename(&incoming.dir, &files.dir);
        appear.map_err(|cause| Error::io("store the session", cause))?;
        if let Some(draft) = draft {
            draft.keep();
        }
        files::sync_parent(&files.dir).or_log("sync the arrived session to disk");
        files.recorded()
    }

    /// A worktree like the source's, and the session's folder in it.
    fn rebuild(
        &self,
        plan: &LanePlan,
        bundle: &Path,
        arrive: &Arrive,
        summary: &Summary,
    ) -> Result<(DraftLane, String)> {
        let bundle_manifest =
            fs::read(bundle.join(MANIFEST_FILE)).map_err(|cause| Error::io("unpack the session", cause))?;
        let BundleManifest { work, subfolder, base, kept, checkpoints, has_crlf, filtered_edits } =
            json::parse(&bundle_manifest)?;
        let repo = self.git_for(&plan.repo, arrive.caller_env.clone());
        // The new worktree has none of the agent's repositories or config, but its files may be hooks.
        let repo = if summary.sandboxed { repo.without_hooks() } else { repo };
        self.take_commits(&repo, plan.cargo.as_deref())?;
        let folders = object_folders(bundle);
        folders.iter().try_for_each(|folder| repo.unpack(folder))?;
        let branch = summary.lane.as_ref().map(|lane| lane.branch.as_str());
        let mut draft = self.draft(&repo, plan, &arrive.move_id, &summary.name, branch)?;
        if has_crlf && repo.autocrlf().is_none() {
            let message = format!("core.autocrlf is on where the session is, and off in {}", repo.dir.display());
            return Err(Error::new(Code::InUse, message)
                .hint("every text file would land with CRLF; set core.autocrlf to input there, and move it again"));
        }
        draft.check_out(&work.head, true)?;
        let git = &draft.git;
        let prefix = Checkpoints::prefix(&summary.id);
        git.set_ref(LANE_BASE, object_id(&base)?)?;
        git.mark_filters_checked()?;
        if let Some(kept) = &kept {
            git.set_ref(KEPT, object_id(kept)?)?;
        }
        let epoch = (format!("{EPOCH}{}", summary.epoch + 1), work.on_disk.clone());
        let named = checkpoints.into_iter().filter(|(name, _)| !name.starts_with(EPOCH) && !name.contains('\0'));
        let refs: Vec<_> = named.chain([epoch]).map(|(name, id)| (format!("{prefix}{name}"), id)).collect();
        git.unpack_snapshots(&folders, &refs)?;
        let off_disk = git.files_off_disk(&[object_id(&work.on_disk)?, object_id(&work.staged)?])?;
        git.check_out_snapshot(&work.on_disk, &off_disk, &Quarantine::new(bundle)?)?;
        let index_arrived_files = || {
            git.fill_lfs_pointers()?;
            git.run(&["read-tree", &work.staged])?;
            git.keep_off_disk(&off_disk)?;
            git.run(&["update-index", "-q", "--ignore-submodules", "--refresh"])?;
            filtered_edits.as_ref().map_or(Ok(()), |edits| git.filter_arrived_files(edits))?;
            git.check_out_stored_forms(self.scratch()?.path()).map(drop)
        };
        index_arrived_files()?;
        git.fill_submodules(&work.on_disk, Some(&repo), &repo)?;
        draft.include_from(bundle)?;
        self.set_up(&SessionId::new(&summary.id), &draft, plan)?;
        // A set-up is written for a new lane, and may write over the work, as `cp .env.example .env` does.
        if !plan.setup.commands.is_empty() {
            git.put_back_snapshot(&work.on_disk, &Quarantine::new(bundle)?)?;
            index_arrived_files()?;
            included::put_back(&bundle.join(included::FOLDER), &git.dir)?;
        }
        let dir = draft.folder(&subfolder)?;
        draft.warn_of_lfs_pointers()?;
        draft.warn_of_missing_hooks();
        draft.warnings.extend(filtered_edits.and_then(|edits| edits.warning()));
        Ok((draft, dir))
    }
}

/// Refuses a worktree that holds work which its trees and commits would leave out.
fn require_movable(git: &Git, lane: Option<&Lane>) -> Result<()> {
    let stuck = |why: String| Err(Error::new(Code::InUse, why).hint("finish that, and move the session then"));
    if ["MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD"].iter().any(|name| git.resolve(name).is_some()) {
        return stuck("git is in the middle of a merge or a rebase there".to_owned());
    }
    if let [submodule, ..] = &git.submodules_with_own_work()?[..] {
        return stuck(format!("the submodule {submodule} has work that is not committed and pushed"));
    }
    if let [(kind, paths), ..] = &git.unseen_work()?[..] {
        let message = format!("git would leave these behind, {kind}: {}", name_some(paths, 10));
        return Err(Error::new(Code::InUse, message).hint("commit them or take them out, and move the session then"));
    }
    if let Some(words) = lane.map_or(Ok(None), |lane| super::proof::left_branch(git, lane))? {
        return stuck(words);
    }
    git.refuse_nested_repositories()
}

fn given_up() -> Error {
    Error::new(Code::Moving, "that move was cancelled").hint("the session is where it was; move it again")
}
