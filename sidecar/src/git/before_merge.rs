//! What a merge into a lane would do that nobody means.

use std::collections::BTreeSet;

use drover_protocol::domain::lane::name_some;
use drover_protocol::{Code, Error, Result};

use super::{Git, fields, lossy, path};

impl Git {
    /// Only a fast-forward heeds `--no-overwrite-ignore`. Everything that is not ignored has to be committed.
    pub fn refuse_overwriting_ignored(&self, tip: &str) -> Result<()> {
        let new = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", "HEAD", tip];
        let new = self.call(&new).bytes()?;
        let is_file = |file: &&std::path::Path| self.dir.join(file).symlink_metadata().is_ok_and(|it| !it.is_dir());
        let in_the_way = fields(&new).map(path).filter_map(|file| match self.dir.join(file).symlink_metadata() {
            Ok(_) => Some(file),
            Err(_) => file.ancestors().find(is_file),
        });
        let in_the_way: BTreeSet<_> = in_the_way.collect();
        if in_the_way.is_empty() {
            return Ok(());
        }
        // The others are files that the lane has stopped tracking, and that the base has left as they were.
        let incoming =
            self.call(&["diff", "-z", "--name-only", "--no-renames", &format!("HEAD...{tip}"), "--"]).bytes()?;
        let written: BTreeSet<_> = fields(&incoming).flat_map(|file| path(file).ancestors()).collect();
        let mut ignored = Vec::new();
        for place in in_the_way.intersection(&written) {
            let others = self.call(&["--literal-pathspecs", "ls-files", "-z", "--others", "--"]).arg(place).bytes()?;
            ignored.extend(fields(&others).map(lossy));
        }
        if ignored.is_empty() {
            return Ok(());
        }
        let message = format!("merging the base would overwrite ignored files: {}", name_some(&ignored, 10));
        Err(Error::new(Code::InUse, message).hint(format!("move them out of {}, and try again", self.dir.display())))
    }

    /// The commits that the lane has from an `earlier` base, and whose changes the base at `tip` no longer has.
    pub fn dropped_commits(&self, earlier: &str, tip: &str) -> Result<Vec<String>> {
        self.commits_lacking_at(tip, &self.text(&["merge-base", "HEAD", earlier])?)
    }

    /// The commits up to `fork` whose changes `tip` doesn't have, each with its short id and its title.
    pub fn commits_lacking_at(&self, tip: &str, fork: &str) -> Result<Vec<String>> {
        let list = ["rev-list", "--cherry-pick", "--right-only", "--no-merges", "--oneline"];
        Ok(self.call(&list).arg(format!("{tip}...{fork}")).arg("--").text()?.lines().map(str::to_owned).collect())
    }
}
