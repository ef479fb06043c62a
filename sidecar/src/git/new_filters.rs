//! Filters that the base has given to files since a lane left it. A merge converts nothing, so the lane's versions of those
//! files would land unfiltered.

use std::collections::BTreeSet;
use std::path::Path;

use drover_protocol::{Code, Error, Result};

use super::filters::{Filtered, describe};
use super::{Git, fields, nul_ended, path};

impl Git {
    /// For a lane that is about to commit its files, and then to merge `tip`. It takes the base's attributes first if
    /// its uncommitted files need them, and refuses if it has stored such a file already.
    pub fn take_new_filters(&self, tip: &str, scratch: &Path) -> Result<()> {
        let Ok(fork) = self.text(&["merge-base", "HEAD", tip]) else { return Ok(()) };
        let changed = ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", &fork, tip];
        let rule_files = self.call(&changed).args(&["--", ":(glob)**/.gitattributes"]).bytes()?;
        if rule_files.is_empty() || self.resolve("MERGE_HEAD").is_some() {
            return Ok(());
        }
        let gaining = |names: &[u8]| -> Result<Vec<Filtered>> {
            let before = self.filters_in(&fork, names, scratch)?;
            let own = self.with_filters(names, |_| true)?;
            let mut gaining = Vec::from_iter(self.filters_in(tip, names, scratch)?);
            gaining.retain(|it| before.get(&it.0) != Some(&it.1) && !own.contains(it));
            Ok(gaining)
        };
        let written = ["-z", "--name-only", "--no-renames", "--diff-filter=d"];
        let own_commits = format!("{fork}..HEAD");
        let committed = self.call(&["log", "--format=", "--no-show-signature", &own_commits]).args(&written).bytes()?;
        let staged = self.call(&["diff-index", "--cached"]).args(&written).args(&["HEAD", "--"]).bytes()?;
        if let Some((filters, files)) = describe(&gaining(&[committed, staged].concat())?) {
            let message = format!(
                "the base has given the filter {filters} to files that the lane has stored without it: {files}"
            );
            let hint =
                format!("in {}, run git reset {fork:.12}, which keeps the files, and try again", self.dir.display());
            return Err(Error::new(Code::Conflict, message).hint(hint));
        }
        let loose = self.call(&["ls-files", "-zom", "--exclude-standard"]).bytes()?;
        let present = nul_ended(fields(&loose).filter(|name| self.dir.join(path(name)).exists()));
        let Some((filters, files)) = describe(&gaining(&present)?) else { return Ok(()) };
        let since_fork = self.call(&["diff", "-z", "--name-only", "--no-renames", &fork, "--"]).bytes()?;
        let touched: BTreeSet<&[u8]> = fields(&since_fork).chain(fields(&loose)).collect();
        if let Some(both) = fields(&rule_files).find(|file| touched.contains(file)) {
            let message =
                format!("the base has given the filter {filters} to files that the lane has changed: {files}");
            let hint = format!("add the base's rules to {}, and try again", self.dir.join(path(both)).display());
            return Err(Error::new(Code::Conflict, message).hint(hint));
        }
        let check_out = ["checkout", "--quiet", "--ignore-skip-worktree-bits", tip, "--pathspec-file-nul"];
        let git = self.without_hooks().with("GIT_LITERAL_PATHSPECS", "1");
        git.call(&check_out).arg("--pathspec-from-file=-").input(&rule_files).bytes().map(drop)
    }
}
