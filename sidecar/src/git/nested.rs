//! Repositories inside a worktree that are no submodule of it. A commit holds only a pointer to one, and none of its files.

use drover_protocol::domain::lane::name_some;
use drover_protocol::{Code, Error, Result};

use super::{Git, fields, lossy, path};

impl Git {
    /// Their folders, without those that are ignored.
    pub fn nested_repositories(&self) -> Result<Vec<String>> {
        // git lists the files of any other folder one by one.
        let untracked = self.call(&["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
        let untracked = fields(&untracked).filter_map(|name| name.strip_suffix(b"/"));
        let staged = self.call(&["ls-files", "-z", "--stage"]).bytes()?;
        let pointers = fields(&staged).filter(|entry| entry.starts_with(b"160000 "));
        let pointers = pointers.filter_map(|entry| Some(&entry[memchr::memchr(b'\t', entry)? + 1..]));
        let declared =
            self.call(&["config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$"]).output(&[1])?.stdout;
        let declared: Vec<&[u8]> =
            fields(&declared).filter_map(|entry| Some(&entry[memchr::memchr(b'\n', entry)? + 1..])).collect();
        let is_nested =
            |folder: &&[u8]| !declared.contains(folder) && self.dir.join(path(folder)).join(".git").exists();
        Ok(untracked.chain(pointers.filter(is_nested)).map(lossy).collect())
    }

    /// For what would commit the worktree, or take it elsewhere.
    pub fn refuse_nested_repositories(&self) -> Result<()> {
        let nested = self.nested_repositories()?;
        if nested.is_empty() {
            return Ok(());
        }
        let message =
            format!("git would leave out the files of the repositories inside the lane: {}", name_some(&nested, 10));
        Err(Error::new(Code::InUse, message).hint(format!(
            "in {}, move each one's .git away, and run git rm --cached --ignore-unmatch on its folder; \
             or make it a submodule, or ignore it",
            self.dir.display()
        )))
    }
}
