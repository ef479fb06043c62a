//! The files that differ between two snapshots, in the form in which `git diff` would show them.

use std::fs::File;
use std::path::PathBuf;

use drover_protocol::domain::lane::MAX_CHECKPOINT_FILE_BYTES;
use drover_protocol::format::mask::Masker;
use drover_protocol::{Error, Result};

use super::conversion::Conversion;
use super::notes::{Form, Notes};
use super::quarantine::Quarantine;
use super::snapshot::CoveredFolder;
use super::tree::{Entries, Folders, Name};
use super::{Git, lossy};

/// Two trees that hold only the files that differ.
pub struct Comparison {
    git: Git,
    /// It holds the trees.
    quarantine: Quarantine,
    old: String,
    new: String,
    pub(super) names: Vec<Name>,
    pub(super) notes: Notes,
}

impl Comparison {
    /// Returns the file that git's output is in, since that may be of any size.
    pub(super) fn write_diff(&self, options: &[&str]) -> Result<PathBuf> {
        let path = self.quarantine.folder()?.join("diff");
        let binary_from = format!("core.bigFileThreshold={MAX_CHECKPOINT_FILE_BYTES}");
        let diff = self.git.call(&["-c", &binary_from, "diff-tree", "-r", "--find-renames"]).args(options);
        diff.args(&[&self.old, &self.new]).writing(File::create(&path).map_err(failed)?).bytes().map(|_| path)
    }

    pub(super) fn read_diff(&self, options: &[&str]) -> Result<Vec<u8>> {
        std::fs::read(self.write_diff(options)?).map_err(failed)
    }

    pub(super) fn masked(&self, diff: &[u8]) -> String {
        let mut masker = Masker::default();
        masker.learn_env(&self.git.env);
        masker.mask(&lossy(diff)).into_owned()
    }
}

pub(super) fn failed(cause: std::io::Error) -> Error {
    Error::io("write the diff", cause)
}

impl CoveredFolder {
    /// `notes` hold for both trees. `is_wanted` gets a file's name, and the covered folder's.
    pub fn compare(
        &self,
        old: &str,
        new: &str,
        notes: Notes,
        is_wanted: &dyn Fn(&str, &str) -> bool,
        quarantine: Quarantine,
    ) -> Result<Comparison> {
        let git = quarantine.reader(&self.top);
        let mut changes = git.differences(old, new)?;
        changes.retain(|name, _| name.starts_with(&self.prefix) && !notes.omissions.covers(name));
        changes.retain(|name, _| is_wanted(&lossy(name), &lossy(&self.prefix)));
        let conversions = git.conversions(changes.keys())?;
        // git spares the line endings of a file that was committed with them, so both sides are converted alike.
        let is_converted = |name: &[u8]| match conversions.get(name) {
            Some(Conversion::Opaque) => notes.form == Form::Verbatim,
            conversion => conversion.is_some(),
        };
        let mut sides = [Entries::new(), Entries::new()];
        for (name, (old, new)) in &changes {
            sides[0].extend(old.clone().map(|entry| (name.clone(), entry)));
            sides[1].extend(new.clone().map(|entry| (name.clone(), entry)));
        }
        for side in &mut sides {
            let mut converted = side.clone();
            converted.retain(|name, _| is_converted(name));
            self.drop_large(&mut converted, &quarantine)?;
            // A filter that fails leaves the bytes to be shown.
            side.extend(git.as_committed(converted, &quarantine).unwrap_or_default());
        }
        if notes.form == Form::Committed {
            changes.retain(|name, _| sides[0].get(name) != sides[1].get(name));
        }
        let writer = quarantine.writer(&self.top);
        let [old, new] = sides.map(|side| writer.write_trees(&side, &mut Folders::new()));
        Ok(Comparison { git, quarantine, old: old?, new: new?, names: changes.into_keys().collect(), notes })
    }

    /// A tree may hold a committed file of any size.
    fn drop_large(&self, files: &mut Entries, quarantine: &Quarantine) -> Result<()> {
        files.retain(|_, entry| entry.is_regular());
        if !files.is_empty() {
            let git = quarantine.reader(&self.top);
            let ids = super::lines(files.values().map(|entry| &entry.id));
            let sizes = git.call(&["cat-file", "--batch-check=%(objectsize)", "--buffer"]).input(&ids).text()?;
            let mut fits = sizes.lines().map(|size| size.parse().is_ok_and(|it: u64| it <= MAX_CHECKPOINT_FILE_BYTES));
            files.retain(|_, _| fits.next() == Some(true));
        }
        Ok(())
    }
}
