//! Whether a lane may be removed: each of its files and commits has to be shown to be somewhere else, or ignored.

use std::path::Path;

use drover_protocol::domain::lane::{Landing, Lane, name_some};
use drover_protocol::host::LOCAL;
use drover_protocol::session::summary::Summary;
use drover_protocol::{Code, Error, Result};

use super::LaneStore;
use super::merge::KEPT;
use crate::git::checkpoints::LANE_BASE;
use crate::git::{Git, fields, lossy, object_id};
use crate::store::SessionFiles;

/// git may have put changes aside until one of these ends.
const UNFINISHED: [&str; 3] = ["rebase-merge", "rebase-apply", "MERGE_AUTOSTASH"];

impl LaneStore<'_> {
    /// Refuses if removing the session would take work with it that is nowhere else.
    /// `command` is the one that the user has given, for the hint.
    pub fn require_proof(&self, files: &SessionFiles, command: &str) -> Result<()> {
        // Without a readable journal the lane can't be found, so the removal leaves it alone.
        let Ok(summary) = files.summary() else { return Ok(()) };
        self.own_lane(&summary).map_or(Ok(()), |lane| self.require_proof_for(files, &summary, lane, command))
    }

    pub(super) fn require_proof_for(
        &self,
        files: &SessionFiles,
        summary: &Summary,
        lane: &Lane,
        command: &str,
    ) -> Result<()> {
        let name = &summary.name;
        let root = Path::new(&lane.root);
        let has_files = root.read_dir().is_ok_and(|mut names| names.next().is_some());
        // That try has passed this check, and has taken along the refs that show what has landed.
        if !has_files && self.begun_removal(summary).is_some() {
            return Ok(());
        }
        let gone = [Path::new(&lane.repo), &root.join(".git")].into_iter().find(|it| !it.exists()).map(Path::to_owned);
        let work = match gone {
            None => {
                let git = self.git_of(files, summary, None)?;
                let unproven = || {
                    Ok([
                        self.own_commits(&git, lane, "HEAD")?,
                        Vec::from_iter(left_branch(&git, lane)?),
                        uncommitted(&git)?,
                    ]
                    .concat())
                };
                unproven().map_err(|error: Error| error.hint(doubt_hint(command, name)))?
            }
            Some(gone) if has_files => {
                let message =
                    format!("{} is gone, so nothing shows that the work in {} has landed", gone.display(), lane.root);
                return Err(Error::new(Code::InUse, message).hint(doubt_hint(command, name)));
            }
            Some(gone) if gone == Path::new(&lane.repo) => Vec::new(),
            Some(_) => self.own_commits(
                &self.git(&lane.repo).without_fetching(),
                lane,
                &format!("refs/heads/{}", lane.branch),
            )?,
        };
        if work.is_empty() {
            return Ok(());
        }
        Err(Error::new(Code::InUse, format!("{name} has work that has not landed or been pushed\n{}", work.join("\n")))
            .hint(format!("keep it with drover land {name}, or drop it with drover {command} {name} --force")))
    }

    /// A line that counts the commits which only this lane has, and names their files. Empty if there are none.
    fn own_commits(&self, git: &Git, lane: &Lane, head: &str) -> Result<Vec<String>> {
        let [branch, base] = [&lane.branch, &lane.base].map(|name| format!("refs/heads/{name}"));
        let mut range = vec!["--ignore-missing", head, &branch, "--not", LANE_BASE, KEPT, "--remotes"];
        // On a box, the base branch may be only a copy, whose commits never reach the user's checkout.
        let is_copy = Path::new(&lane.repo).starts_with(self.store.root.join("repos"));
        if lane.home.machine == LOCAL && !is_copy && self.store.root.ends_with(LOCAL) {
            range.push(&base);
        }
        let commits = git.call(&["rev-list"]).args(&range).arg("--").text()?;
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let changes = git.call(&["diff-tree", "--stdin", "--no-commit-id", "--name-only", "-r", "-z"]);
        let mut files: Vec<String> =
            fields(&changes.input(format!("{commits}\n").as_bytes()).bytes()?).map(lossy).collect();
        files.sort();
        files.dedup();
        let place = if files.is_empty() { String::new() } else { format!(", in {}", name_some(&files, 10)) };
        Ok(vec![format!("commits: {}{place}", commits.lines().count())])
    }

    /// Whether the landed work is still in the repository. The user may have reset or rewritten the base since.
    pub fn find_landing(&self, landing: &Landing) -> Result<bool> {
        let git = self.git(crate::link::start::folder(Some(landing.home.dir.clone()))?).without_fetching();
        let work = object_id(&landing.lane_commit)?;
        let previous = object_id(&landing.previous)?;
        let base = format!("refs/heads/{}", landing.base);
        let is_empty = |args: &[&str]| git.text(args).is_ok_and(|commits| commits.is_empty());
        let is_on_a_branch =
            || is_empty(&["rev-list", "-1", work, "--not", "--exclude=agent/*", "--branches", "--remotes"]);
        let is_rebased = || {
            let both = format!("{base}...{work}");
            is_empty(&["rev-list", "--cherry-pick", "--right-only", "--no-merges", &both, "--not", previous])
        };
        let is_squashed = || {
            let changed = |from: &str| git.changed_files(from, work);
            changed(previous)
                .and_then(|own| Ok(changed(&base)?.iter().all(|file| !own.contains(file))))
                .unwrap_or(false)
        };
        Ok(git.is_ancestor(work, &base) || is_on_a_branch() || is_rebased() || is_squashed())
    }
}

/// Says so if the lane's branch has commits of its own that neither `land` nor `move` would take along.
pub(super) fn left_branch(git: &Git, Lane { branch, root, .. }: &Lane) -> Result<Option<String>> {
    let full = format!("refs/heads/{branch}");
    let left = git.text(&["rev-list", "-1", "--ignore-missing", &full, "--not", "HEAD", LANE_BASE, KEPT, "--"])?;
    let words = format!("its branch has commits that are not checked out; first run git merge {branch} in {root}");
    Ok((!left.is_empty()).then_some(words))
}

fn doubt_hint(command: &str, name: &str) -> String {
    format!("fix that; or run drover {command} {name} --force, after which drover restore has the files for a week")
}

/// A line for each kind of work that no commit holds.
fn uncommitted(git: &Git) -> Result<Vec<String>> {
    let status = ["status", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty"];
    let status = git.call(&status).output(&[])?;
    let files = fields(&status.stdout).filter_map(|line| line.get(3..)).map(lossy).collect();
    // git only warns of a folder that it can't read.
    let warnings = lossy(&status.stderr);
    let unread = warnings.lines().filter_map(|line| line.strip_prefix("warning: could not open directory "));
    let mut unfinished = Vec::new();
    for name in UNFINISHED {
        unfinished.extend(git.path_of(name)?.exists().then(|| name.to_owned()));
    }
    let kinds = [
        ("not committed", files),
        ("unreadable", unread.map(str::to_owned).collect()),
        ("git is in the middle of", unfinished),
        ("to commit and push in submodules", git.submodules_with_own_work()?),
        ("repositories of their own", git.nested_repositories()?),
    ];
    let found = kinds.into_iter().chain(git.unseen_work()?).filter(|(_, paths)| !paths.is_empty());
    Ok(found.map(|(kind, paths)| format!("{kind}: {}", name_some(&paths, 10))).collect())
}
