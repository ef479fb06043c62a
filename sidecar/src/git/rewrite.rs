//! New commits with the files of a lane's: squashed into one, or signed. No ref moves.

use std::collections::HashMap;
use std::path::Path;

use drover_protocol::{Code, Error, Result};

use super::{Git, hints, lossy};

impl Git {
    pub fn signs_commits(&self) -> bool {
        self.may_sign && self.is_set("commit.gpgSign")
    }

    /// A commit with the files of `source`. Unlike `git commit`, git's own command ignores `commit.gpgSign`.
    pub fn commit_tree(&self, source: &str, parents: &[&str], message: &[u8]) -> Result<String> {
        let mut call = self.call(&["commit-tree"]).arg(format!("{source}^{{tree}}")).input(message);
        for parent in parents {
            call = call.args(&["-p", parent]);
        }
        if !self.signs_commits() {
            return call.text();
        }
        // git may pass on only the signing program's own words.
        call.arg("-S").text().map_err(|error| error.hint(hints::SIGNING))
    }

    pub fn have_same_files(&self, one: &str, other: &str) -> bool {
        let tree = |commit: &str| self.resolve(&format!("{commit}^{{tree}}"));
        tree(one).is_some_and(|found| Some(found) == tree(other))
    }

    /// Gives `onto` itself if the work changes nothing.
    pub fn squash(&self, commit: &str, onto: &str, message: &str, scratch: &Path) -> Result<String> {
        if self.have_same_files(commit, onto) {
            return Ok(onto.to_owned());
        }
        self.commit_tree(commit, &[onto], &self.checked_message(message, scratch)?)
    }

    /// Makes `commit` again, with a signature on each commit behind it that `kept` doesn't lead to. `kept` are
    /// arguments of `rev-list`.
    pub fn sign(&self, commit: &str, kept: &[&str]) -> Result<String> {
        let list = ["rev-list", "--reverse", "--topo-order", "--parents", commit, "--not"];
        let listed = self.call(&list).args(kept).arg("--").text()?;
        let mut signed: HashMap<&str, String> = HashMap::new();
        for line in listed.lines() {
            let ids: Vec<&str> = line.split(' ').collect();
            let [id, old_parents @ ..] = &ids[..] else { continue };
            let parents: Vec<&str> =
                old_parents.iter().map(|old| signed.get(old).map_or(*old, String::as_str)).collect();
            let raw = self.call(&["cat-file", "commit", id]).bytes()?;
            let old = RawCommit::parse(&raw);
            if parents == old_parents && old.is_signed() {
                continue;
            }
            let new = self.as_author_of(&old, id)?.commit_tree(id, &parents, &old.message_in_utf8(self, id)?)?;
            signed.insert(id, new);
        }
        Ok(signed.remove(commit).unwrap_or_else(|| commit.to_owned()))
    }

    fn as_author_of(&self, commit: &RawCommit, id: &str) -> Result<Self> {
        let unreadable = || Error::new(Code::GitFailed, format!("the commit {id} has no readable author"));
        let (name, rest) = commit.header("author").and_then(|line| line.split_once(" <")).ok_or_else(unreadable)?;
        let (email, date) = rest.split_once("> ").ok_or_else(unreadable)?;
        Ok(self
            .with("GIT_AUTHOR_NAME", name)
            .with("GIT_AUTHOR_EMAIL", email)
            .with("GIT_AUTHOR_DATE", format!("@{date}")))
    }
}

struct RawCommit<'a> {
    headers: String,
    message: &'a [u8],
}

impl<'a> RawCommit<'a> {
    fn parse(raw: &'a [u8]) -> Self {
        let end = memchr::memmem::find(raw, b"\n\n").unwrap_or(raw.len());
        Self { headers: lossy(&raw[..end]), message: raw.get(end + 2..).unwrap_or_default() }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    fn is_signed(&self) -> bool {
        self.header("gpgsig").or(self.header("gpgsig-sha256")).is_some()
    }

    fn message_in_utf8(&self, git: &Git, id: &str) -> Result<Vec<u8>> {
        if self.header("encoding").is_none() {
            return Ok(self.message.to_vec());
        }
        git.call(&["log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=format:%B", id]).bytes()
    }
}
