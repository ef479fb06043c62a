//! Objects on their way to another repository, as files in a folder.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use drover_protocol::format::json;
use drover_protocol::{Error, Result};
use serde::{Deserialize, Serialize};

use super::quarantine::Quarantine;
use super::submodules::SUBMODULE_REFS;
use super::{Git, object_id};

/// How many of its latest commits a repository lists, so that the sender can leave out what it has.
const NAMED_COMMITS: &str = "1000";

const SNAPSHOTS: &str = "snapshots";

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    /// The commit that each submodule's pack holds, in order.
    submodules: Vec<String>,
    /// Commits whose parents a shallow clone lacks.
    shallow: Vec<String>,
}

impl Git {
    pub fn latest_commits(&self) -> Result<Vec<String>> {
        let tips = self.text(&["for-each-ref", "--format=%(objectname)", SUBMODULE_REFS])?;
        let latest = self.text(&["rev-list", "--max-count", NAMED_COMMITS, "--branches", "--remotes"])?;
        Ok(latest.lines().chain(tips.lines()).map(str::to_owned).collect())
    }

    /// Packs `objects` and the submodules of the first, without what lies behind the commits in `except`.
    pub fn pack(&self, objects: &[String], except: &[String], folder: &Path) -> Result<()> {
        self.pack_with_submodules_of(objects.first(), objects, except, folder)
    }

    /// Also packs `snapshots`, and the submodules of the first. They get a pack of their own, so that the other
    /// repository can delete them later. The first of `objects` must be a commit.
    pub fn pack_with_snapshots(
        &self,
        objects: &[String],
        snapshots: &[String],
        except: &[String],
        folder: &Path,
    ) -> Result<()> {
        self.pack_with_submodules_of(snapshots.first(), objects, except, folder)?;
        let wanted = snapshots.iter().map(|id| object_id(id).map(str::to_owned));
        let sent = objects.iter().take(1).map(|commit| Ok(format!("^{}^{{tree}}", object_id(commit)?)));
        let revisions = super::lines(wanted.chain(sent).collect::<Result<Vec<_>>>()?);
        let file = File::create(folder.join(SNAPSHOTS)).map_err(|cause| Error::io("pack the checkpoints", cause))?;
        self.call(&["pack-objects", "--revs", "--stdout", "--quiet"]).input(&revisions).writing(file).bytes().map(drop)
    }

    /// Follows [`Self::unpack`], and points these refs at the snapshots.
    pub fn unpack_snapshots(&self, folder: &Path, refs: &[(String, String)]) -> Result<()> {
        let quarantine = Quarantine::new(folder)?;
        match File::open(folder.join(SNAPSHOTS)) {
            Ok(pack) => quarantine.unpack(self, pack)?,
            // An earlier drover packed them with the commits.
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(Error::io("unpack the checkpoints", cause)),
        }
        quarantine.keep(self, refs)
    }

    fn pack_with_submodules_of(
        &self,
        tree: Option<&String>,
        objects: &[String],
        except: &[String],
        folder: &Path,
    ) -> Result<()> {
        let mut contents = Contents::default();
        self.pack_into(objects, except, &folder.join("pack"), &mut contents)?;
        for (holder, commit) in tree.map_or(Ok(Vec::new()), |tree| self.submodule_commits(tree))? {
            let file = folder.join(format!("pack-{}", contents.submodules.len()));
            holder.pack_into(std::slice::from_ref(&commit), except, &file, &mut contents)?;
            contents.submodules.push(commit);
        }
        fs::write(folder.join("pack.json"), json::line(&contents)).map_err(|cause| Error::io("pack the commits", cause))
    }

    fn pack_into(&self, objects: &[String], except: &[String], file: &Path, contents: &mut Contents) -> Result<()> {
        let lines =
            |ids: &[String]| ids.iter().map(|id| Ok(format!("{}\n", object_id(id)?))).collect::<Result<String>>();
        let known = self.call(&["cat-file", "--batch-check=^%(objectname)"]).input(lines(except)?.as_bytes()).text()?;
        let known = known.lines().filter(|line| line.starts_with('^')).map(|line| format!("{line}\n"));
        let revisions = lines(objects)? + &known.collect::<String>();
        let file = File::create(file).map_err(|cause| Error::io("pack the commits", cause))?;
        let packing = self.call(&["pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset"]);
        packing.input(revisions.as_bytes()).writing(file).bytes()?;
        let shallow = fs::read_to_string(self.path_of("shallow")?).unwrap_or_default();
        contents.shallow.extend(shallow.lines().map(str::to_owned));
        Ok(())
    }

    pub fn unpack(&self, folder: &Path) -> Result<()> {
        let failed = |cause| Error::io("unpack the commits", cause);
        let Contents { submodules, shallow } = json::parse(&fs::read(folder.join("pack.json")).map_err(failed)?)?;
        for name in (0..submodules.len()).map(|index| format!("pack-{index}")).chain(["pack".to_owned()]) {
            self.call(&["index-pack", "--stdin"]).reading(File::open(folder.join(name)).map_err(failed)?).bytes()?;
        }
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
