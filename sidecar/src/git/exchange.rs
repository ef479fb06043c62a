//! Brings a sandbox's new objects and branches into the repository that it shares, and shows it
//! the branches that have moved outside. Nothing that is deleted inside is deleted outside.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read, Write};

use drover_protocol::format::json;
use drover_protocol::{Error, Result};
use drover_system::files::{self, Scratch};
use drover_system::folder::Folder;
use serde::{Deserialize, Serialize};

use super::confined::Confinement;
use super::{Git, object_id};
use crate::sandbox::{Outgoing, Shared};

/// The number is the format's version.
const RECORD: &str = "branches-1.json";

/// With fewer objects than this, they stay loose, as they do after a fetch.
const FEW_OBJECTS: usize = 100;

/// The commit of each branch that has a file of its own, by its name within the folder.
type Tips = BTreeMap<String, String>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Record {
    /// What the sandbox was last shown. A tip that differs was moved inside.
    shown: Tips,
    /// The branch that the session began on, and those that it has made.
    own: BTreeSet<String>,
}

fn failed(cause: io::Error) -> Error {
    Error::io("take the sandbox's commits", cause)
}

impl Git {
    /// Does nothing without a sandbox, and runs no program unless something has changed.
    pub fn exchange(&self) -> Result<()> {
        let Some(confinement) = &self.confinement else { return Ok(()) };
        let Some(shared) = confinement.shared() else { return Ok(()) };
        let outgoing = confinement.outgoing();
        outgoing.prepare().map_err(failed)?;
        let _lock = files::lock(&outgoing.0.join("lock")).map_err(failed)?;
        // The caller's git may be set to another folder of objects.
        let inside =
            Self { env: Self::new("", &confinement.env).env, lent: Vec::new(), ..self.at(confinement.folder()) };
        let exchange = Exchange { inside, confinement, shared, outgoing };
        let branches = Folder::open(&exchange.outgoing.branches()).map_err(failed)?;
        // A branch is written after its objects, so it is read before them.
        let tips = tips_in(&branches);
        exchange.take_objects()?;
        exchange.trade_branches(&branches, &tips)
    }
}

struct Exchange<'a> {
    inside: Git,
    confinement: &'a Confinement,
    shared: Shared,
    outgoing: Outgoing,
}

impl Exchange<'_> {
    fn outside(&self) -> Result<Git> {
        Ok(self.confinement.outside(&self.shared)?.cancelled_by(&self.inside.cancel))
    }

    /// The objects are copied as packs, so that git computes each id again and none can be forged.
    fn take_objects(&self) -> Result<()> {
        let objects = Folder::open(&self.outgoing.objects()).map_err(failed)?;
        let names = objects.files();
        for stem in names.iter().filter_map(|name| name.strip_suffix(".idx")).filter(|it| it.starts_with("pack/pack-"))
        {
            let Ok(pack) = objects.read(&format!("{stem}.pack")) else { continue };
            let promised = if names.contains(&format!("{stem}.promisor")) { &["--promisor"][..] } else { &[] };
            self.outside()?.call(&["index-pack", "--stdin"]).args(promised).reading(pack).bytes()?;
            for name in names.iter().filter(|name| name.starts_with(stem)) {
                let _ = objects.remove(name);
            }
        }
        // A power cut leaves empty files.
        let is_whole = |name: &str| objects.read(name).and_then(|file| file.metadata()).is_ok_and(|it| it.len() > 0);
        let is_loose = |name: &str| name.find('/') == Some(2) && object_id(&name.replacen('/', "", 1)).is_ok();
        let loose: Vec<&String> = names.iter().filter(|name| is_loose(name) && is_whole(name)).collect();
        if loose.is_empty() {
            return Ok(());
        }
        let ids: String = loose.iter().map(|name| name.replacen('/', "", 1) + "\n").collect();
        let scratch = Scratch::new(&self.outgoing.0).map_err(failed)?;
        let pack = scratch.path().join("pack");
        let packing = self.inside.call(&["pack-objects", "--stdout", "--quiet", "--window=0"]).input(ids.as_bytes());
        packing.writing(fs::File::create(&pack).map_err(failed)?).run(&[])?;
        let taking = if loose.len() < FEW_OBJECTS { ["unpack-objects", "-q"] } else { ["index-pack", "--stdin"] };
        self.outside()?.call(&taking).reading(fs::File::open(&pack).map_err(failed)?).bytes()?;
        for name in loose {
            let _ = objects.remove(name);
        }
        Ok(())
    }

    fn trade_branches(&self, branches: &Folder, inside: &Tips) -> Result<()> {
        let path = self.outgoing.0.join(RECORD);
        let stored: Option<Record> = fs::read(&path).ok().and_then(|bytes| json::parse(&bytes).ok());
        let mut record = stored.clone().unwrap_or_else(|| self.first_record());
        for (name, tip) in inside {
            if record.shown.get(name) != Some(tip) {
                self.take_branch(name, tip, &mut record.own)?;
                record.shown.insert(name.clone(), tip.clone());
            }
        }
        let outside = Folder::open(&self.shared.common.join(&self.shared.branches));
        let outside = outside.map(|folder| tips_in(&folder)).unwrap_or_default();
        for name in inside.keys().chain(outside.keys()).collect::<BTreeSet<_>>() {
            let wanted = outside.get(name);
            if inside.get(name) != wanted && show(branches, name, inside.get(name), wanted).is_ok() {
                match wanted {
                    Some(tip) => record.shown.insert(name.clone(), tip.clone()),
                    None => record.shown.remove(name),
                };
            }
        }
        if stored.as_ref() != Some(&record) {
            files::replace(&path, &json::line(&record)).map_err(failed)?;
        }
        Ok(())
    }

    /// It is made before the agent first runs, so the worktree's HEAD can still be trusted.
    fn first_record(&self) -> Record {
        let head = match &self.confinement.lane {
            Some(lane) => format!("refs/heads/{}", lane.branch),
            None => fs::read_to_string(self.shared.entry.join("HEAD")).unwrap_or_default(),
        };
        let name = head.trim_start_matches("ref: ").trim_end().strip_prefix(&format!("{}/", self.shared.branches));
        Record { shown: Tips::new(), own: name.map(str::to_owned).into_iter().collect() }
    }

    /// Someone else's branch stays as it is. Outside a lane, commits may be added to it.
    fn take_branch(&self, name: &str, tip: &str, own: &mut BTreeSet<String>) -> Result<()> {
        let git = self.outside()?;
        let full = format!("{}/{name}", self.shared.branches);
        let is_sound = git.succeeds(&["check-ref-format", &full])
            && git.succeeds(&["rev-list", "--objects", "--quiet", &format!("{tip}^{{commit}}"), "--not", "--branches"]);
        let old = git.text(&["show-ref", "--verify", "--hash", &full]).ok();
        let may_move =
            |old: &String| own.contains(name) || (self.confinement.lane.is_none() && git.is_ancestor(old, tip));
        if !is_sound || !old.as_ref().is_none_or(may_move) {
            return Ok(());
        }
        let update = ["update-ref", "--no-deref", "--create-reflog", "-m", "from the sandbox", &full, tip];
        git.call(&update).arg(old.as_deref().unwrap_or_default()).bytes()?;
        if old.is_none() {
            own.insert(name.to_owned());
        }
        Ok(())
    }
}

fn tips_in(folder: &Folder) -> Tips {
    let names = folder.files().into_iter().filter(|name| !name.ends_with(".lock"));
    names.filter_map(|name| tip_of(folder, &name).map(|tip| (name, tip))).collect()
}

fn tip_of(folder: &Folder, name: &str) -> Option<String> {
    let text = io::read_to_string(folder.read(name).ok()?.take(100)).ok()?;
    object_id(text.trim_end()).ok().map(str::to_owned)
}

/// Changes a branch inside under git's own lock, unless it has moved again since it was read.
fn show(branches: &Folder, name: &str, read: Option<&String>, wanted: Option<&String>) -> io::Result<()> {
    let lock = format!("{name}.lock");
    let mut file = branches.create(&lock)?;
    let outcome = match wanted {
        _ if tip_of(branches, name).as_ref() != read => Err(io::ErrorKind::Interrupted.into()),
        Some(tip) => writeln!(file, "{tip}").and_then(|()| branches.rename(&lock, name)),
        None => branches.remove(name),
    };
    if outcome.is_err() || wanted.is_none() {
        let _ = branches.remove(&lock);
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_version_1_opens() {
        let record: Record = json::parse(br#"{"shown":{"s-1":"c0ffee"},"own":["s-1"]}"#).unwrap();
        assert_eq!(record, Record { shown: [("s-1".into(), "c0ffee".into())].into(), own: ["s-1".into()].into() });
    }
}
