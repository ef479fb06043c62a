//! Objects on their way to another repository, as files in a folder.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use drover_protocol::format::json;
use drover_protocol::sidecar::PartialHistory;
use drover_protocol::{Error, Result};
use serde::{Deserialize, Serialize};

use super::history::{negated, trees_of};
use super::quarantine::Quarantine;
use super::submodules::SUBMODULE_REFS;
use super::{Git, lines, object_id};

/// How many of its latest commits a repository lists, so that the sender can leave out what it has.
const NAMED_COMMITS: &str = "1000";

const SNAPSHOTS: &str = "snapshots";

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    /// The commit that each submodule's pack holds, in order.
    submodules: Vec<String>,
    /// Commits whose parents a shallow clone lacks.
    shallow: Vec<String>,
    /// Some commits of the main pack come without all their files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_gaps: bool,
}

/// What to pack, and for whom.
pub struct Wanted<'a> {
    /// Commits and trees. The first is a commit.
    pub objects: &'a [String],
    /// One of them. The history behind it is the project's, and the rest is a lane's own work.
    pub base: &'a String,
    /// Commits that the receiver has.
    pub except: &'a [String],
    pub partial: Option<&'a PartialHistory>,
}

impl Git {
    pub fn latest_commits(&self) -> Result<Vec<String>> {
        let tips = self.text(&["for-each-ref", "--format=%(objectname)", SUBMODULE_REFS])?;
        let latest = self.text(&["rev-list", "--max-count", NAMED_COMMITS, "--branches", "--remotes"])?;
        Ok(latest.lines().chain(tips.lines()).map(str::to_owned).collect())
    }

    /// Also packs the submodules of the first object.
    pub fn pack(&self, wanted: &Wanted, folder: &Path) -> Result<()> {
        self.pack_with_submodules_of(wanted.objects.first(), wanted, folder)
    }

    /// Also packs `snapshots`, and the submodules of the first. They get a pack of their own, so that the other
    /// repository can delete them later.
    pub fn pack_with_snapshots(&self, wanted: &Wanted, snapshots: &[String], folder: &Path) -> Result<()> {
        self.pack_with_submodules_of(snapshots.first(), wanted, folder)?;
        self.pack_snapshots(wanted, snapshots, &[], folder)
    }

    /// As [`Self::pack_with_snapshots`], for a receiver whose `except` may name trees too. Returns the next `except`.
    pub fn pack_increment(&self, wanted: &Wanted, snapshots: &[String], folder: &Path) -> Result<Vec<String>> {
        self.pack_with_submodules_of(snapshots.first(), wanted, folder)?;
        self.pack_snapshots(wanted, snapshots, &self.known_among(wanted.except)?, folder)?;
        let mut held = [wanted.objects, snapshots].concat();
        for tree in trees_of(wanted.objects.first()) {
            held.push(self.text(&["rev-parse", &tree])?);
        }
        let submodules = snapshots.first().map_or(Ok(Vec::new()), |tree| self.submodule_commits(tree))?;
        held.extend(submodules.into_iter().map(|(_, commit)| commit));
        Ok(held)
    }

    fn pack_snapshots(&self, wanted: &Wanted, snapshots: &[String], known: &[String], folder: &Path) -> Result<()> {
        for snapshot in snapshots {
            object_id(snapshot)?;
        }
        let revisions = lines([snapshots, &negated(known), &negated(&trees_of(wanted.objects.first()))].concat());
        let file = File::create(folder.join(SNAPSHOTS)).map_err(|cause| Error::io("pack the checkpoints", cause))?;
        // A checkpoint of a sparse checkout names files that a partial clone has never fetched.
        let packing = self.call(&["pack-objects", "--revs", "--stdout", "--quiet", "--missing=allow-promisor"]);
        packing.input(&revisions).writing(file).bytes().map(drop)
    }

    /// Follows [`Self::unpack`], and points these refs at the snapshots.
    pub fn unpack_snapshots(&self, folders: &[PathBuf], refs: &[(String, String)]) -> Result<()> {
        let Some(first) = folders.first() else { return Ok(()) };
        let quarantine = Quarantine::new(first)?;
        for folder in folders {
            match File::open(folder.join(SNAPSHOTS)) {
                Ok(pack) => quarantine.unpack(self, pack)?,
                // An earlier drover packed them with the commits.
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(Error::io("unpack the checkpoints", cause)),
            }
        }
        quarantine.keep(self, refs)
    }

    fn pack_with_submodules_of(&self, tree: Option<&String>, wanted: &Wanted, folder: &Path) -> Result<()> {
        let mut contents = Contents::default();
        self.pack_into(wanted, folder, "pack", &mut contents)?;
        for (holder, commit) in tree.map_or(Ok(Vec::new()), |tree| self.submodule_commits(tree))? {
            // A submodule is fetched from the receiver, which needs all of its history for that.
            let whole =
                Wanted { objects: std::slice::from_ref(&commit), base: &commit, except: wanted.except, partial: None };
            holder.pack_into(&whole, folder, &format!("pack-{}", contents.submodules.len()), &mut contents)?;
            contents.submodules.push(commit);
        }
        fs::write(folder.join("pack.json"), json::line(&contents)).map_err(|cause| Error::io("pack the commits", cause))
    }

    /// Those of `commits` that this repository has.
    fn known_among(&self, commits: &[String]) -> Result<Vec<String>> {
        let git = self.without_fetching();
        let found = git.call(&["cat-file", "--batch-check=^%(objectname)"]).input(&lines(commits)).text()?;
        Ok(found.lines().filter_map(|line| line.strip_prefix('^')).map(str::to_owned).collect())
    }

    fn pack_into(&self, wanted: &Wanted, folder: &Path, name: &str, contents: &mut Contents) -> Result<()> {
        let Wanted { objects, base, except, partial } = *wanted;
        for id in objects.iter().chain(except) {
            object_id(id)?;
        }
        let known = self.known_among(except)?;
        let bases = std::slice::from_ref(base);
        let mut unknown = [objects, &negated(&known)].concat();
        // git leaves out the files of a known commit only where a new commit follows it, and not for a bare tree.
        if !known.is_empty() && self.list_commits(&["-1"], &[bases, &negated(&known)].concat())?.is_empty() {
            unknown.extend(negated(&trees_of(bases)));
        }
        let file = File::create(folder.join(name)).map_err(|cause| Error::io("pack the commits", cause))?;
        let packing = self.call(&["pack-objects", "--stdout", "--quiet", "--delta-base-offset"]).writing(file);
        match partial.map_or(Ok(None), |receiver| self.select(objects, base, &known, receiver))? {
            Some(selection) => {
                packing.input(&selection.objects).bytes()?;
                contents.has_gaps = selection.has_gaps;
            }
            None => drop(packing.arg("--revs").input(&lines(&unknown)).bytes()?),
        }
        match partial {
            Some(receiver) => {
                self.pack_lfs(&trees_of(bases), &receiver.lfs, folder)?;
                self.pack_lfs(&[objects, &negated(bases), &negated(&trees_of(bases))].concat(), &receiver.lfs, folder)?;
            }
            None => self.pack_lfs(&unknown, &[], folder)?,
        }
        let shallow = fs::read_to_string(self.path_of("shallow")?).unwrap_or_default();
        contents.shallow.extend(shallow.lines().map(str::to_owned));
        Ok(())
    }

    pub fn unpack(&self, folder: &Path) -> Result<()> {
        let failed = |cause| Error::io("unpack the commits", cause);
        let Contents { submodules, shallow, has_gaps } =
            json::parse(&fs::read(folder.join("pack.json")).map_err(failed)?)?;
        self.unpack_lfs(folder)?;
        let index = |name: &str, options: &[&str]| {
            let pack = File::open(folder.join(name)).map_err(failed)?;
            self.call(&["index-pack", "--stdin"]).args(options).reading(pack).bytes()
        };
        for number in 0..submodules.len() {
            index(&format!("pack-{number}"), &[])?;
        }
        if has_gaps {
            self.allow_gaps()?;
        }
        index("pack", if has_gaps { &["--promisor"] } else { &[] })?;
        for commit in shallow {
            if self.has_commit(object_id(&commit)?) && !self.succeeds(&["rev-list", "--max-count=2", &commit]) {
                let file = File::options().append(true).create(true).open(self.path_of("shallow")?);
                file.and_then(|mut file| writeln!(file, "{commit}")).map_err(failed)?;
            }
        }
        submodules
            .iter()
            .try_for_each(|commit| self.set_ref(&format!("{SUBMODULE_REFS}{}", object_id(commit)?), commit))
    }
}
