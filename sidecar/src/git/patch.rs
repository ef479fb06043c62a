//! The difference between two snapshots, as people read it.

use std::fs::{self, File};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_protocol::domain::lane::{BINARY_MARK, LeftOut, MAX_CHECKPOINT_FILE_BYTES, Patch};
use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::format::mask::Masker;
use drover_protocol::{Code, Error, Result};

use super::conversion::Conversion;
use super::notes::{Form, Notes};
use super::path_filter::PathFilter;
use super::quarantine::Quarantine;
use super::snapshot::CoveredFolder;
use super::tree::{Entries, Folders};
use super::{Git, lossy};

/// Escaping can multiply the size of the reply.
const MAX_DIFF_BYTES: usize = MAX_LINE_BYTES / 8;

impl CoveredFolder {
    /// `notes` hold for both trees. The lines are those that `git diff` would show, after its conversions.
    pub fn patch(
        &self,
        old: &str,
        new: &str,
        notes: &Notes,
        filter: &PathFilter,
        quarantine: &Quarantine,
    ) -> Result<Patch> {
        let git = quarantine.reader(&self.top);
        let mut changes = git.differences(old, new)?;
        changes.retain(|name, _| name.starts_with(&self.prefix) && !notes.omissions.covers(name));
        changes.retain(|name, _| filter.takes(&lossy(name), &lossy(&self.prefix)));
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
            self.drop_large(&mut converted, quarantine)?;
            // A filter that fails leaves the bytes to be shown.
            side.extend(git.as_committed(converted, quarantine).unwrap_or_default());
        }
        if notes.form == Form::Committed {
            changes.retain(|name, _| sides[0].get(name) != sides[1].get(name));
        }
        let writer = quarantine.writer(&self.top);
        let [old, new] = sides.map(|side| writer.write_trees(&side, &mut Folders::new()));

        let (old, new) = (old?, new?);
        let diff = |format| write_diff(&git, format, &old, &new, &quarantine.folder()?);
        let too_large = || Error::new(Code::TooLarge, format!("the diff is larger than {} MiB", MAX_DIFF_BYTES >> 20));
        let plain = diff("--patch")?.ok_or_else(too_large)?;
        let mut masker = Masker::default();
        masker.learn_env(&self.git.env);
        let patch = masker.mask(&lossy(&plain)).into_owned();
        let exact = if patch.contains(BINARY_MARK) { diff("--binary")?.unwrap_or(plain) } else { plain };
        Ok(Patch {
            files: changes.keys().map(|name| lossy(name)).collect(),
            exact_patch: (exact != patch.as_bytes()).then(|| BASE64_STANDARD.encode(exact)),
            patch,
            left_out: LeftOut::new(notes.omissions.names()),
        })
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

/// None if it is too large.
fn write_diff(git: &Git, format: &str, old: &str, new: &str, scratch: &Path) -> Result<Option<Vec<u8>>> {
    let failed = |cause| Error::io("write the diff", cause);
    let path = scratch.join("patch");
    let binary_from = format!("core.bigFileThreshold={MAX_CHECKPOINT_FILE_BYTES}");
    let diff = git.call(&["-c", &binary_from, "diff-tree", "-r", format, "--find-renames", old, new]);
    diff.writing(File::create(&path).map_err(failed)?).bytes()?;
    let fits = path.metadata().map_err(failed)?.len() <= MAX_DIFF_BYTES as u64;
    fits.then(|| fs::read(path).map_err(failed)).transpose()
}
