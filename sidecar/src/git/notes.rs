//! What a checkpoint's tree can't say about itself: the form of its files, and what it leaves out.
//! It is kept as a blob beside the tree.

use std::collections::BTreeMap;

use drover_protocol::{Code, Error, Result};

use super::tree::{Name, folders_above, split_record};
use super::{fields, lossy};

/// The number is the format's version.
const HEADING: &str = "drover checkpoint 1";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    /// The bytes on disk.
    Verbatim,
    /// After git's filters and its conversion of line endings. A checkpoint without notes has this form.
    #[default]
    Committed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It is too large or can't be read, or it is a repository.
    Unfit,
    /// The budget went to other files.
    Surplus,
    /// git ignores it now, though an earlier checkpoint holds it. Like any ignored file, it is not shown to the user.
    Ignored,
}

const REASONS: [(Reason, &str); 3] =
    [(Reason::Unfit, "unfit"), (Reason::Surplus, "surplus"), (Reason::Ignored, "ignored")];

/// Files and folders that are on disk, though a tree lacks them or has git's older content for them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Omissions(BTreeMap<Name, (Reason, u64)>);

impl Omissions {
    /// The fingerprints of a folder's files add up.
    pub fn add(&mut self, name: &[u8], reason: Reason, fingerprint: u64) {
        let (_, sum) = self.0.entry(name.to_vec()).or_insert((reason, 0));
        *sum = sum.wrapping_add(fingerprint);
    }

    pub fn covers(&self, name: &[u8]) -> bool {
        !self.0.is_empty() && (self.0.contains_key(name) || folders_above(name).any(|it| self.0.contains_key(it)))
    }

    pub fn ignored(&self) -> impl Iterator<Item = &Name> {
        self.0.iter().filter(|(_, (reason, _))| *reason == Reason::Ignored).map(|(name, _)| name)
    }

    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        for (name, omission) in &other.0 {
            both.0.entry(name.clone()).and_modify(|own| *own = (*own).min(*omission)).or_insert(*omission);
        }
        both
    }

    /// The surplus comes last, since a list may be cut short.
    pub fn names(&self) -> Vec<String> {
        let with = |wanted| self.0.iter().filter(move |(_, (reason, _))| *reason == wanted);
        with(Reason::Unfit).chain(with(Reason::Surplus)).map(|(name, _)| lossy(name)).collect()
    }

    /// Those that have changed on disk between two checkpoints.
    pub fn changed_until(&self, later: &Self) -> Vec<String> {
        let mut changed = self.and(later);
        changed.0.retain(|name, (reason, _)| match (self.0.get(name), later.0.get(name)) {
            (Some((_, old)), Some((_, new))) => old != new,
            _ => *reason == Reason::Unfit,
        });
        changed.names()
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Notes {
    pub form: Form,
    pub omissions: Omissions,
}

impl Notes {
    pub fn encode(&self) -> Vec<u8> {
        let form = if self.form == Form::Verbatim { "verbatim" } else { "committed" };
        let mut bytes = format!("{HEADING} {form}\0").into_bytes();
        for (name, (reason, fingerprint)) in &self.omissions.0 {
            let word = REASONS.iter().find(|(known, _)| known == reason).map_or("", |(_, word)| word);
            bytes.extend_from_slice(format!("{word} {fingerprint:x}\t").as_bytes());
            bytes.extend_from_slice(name);
            bytes.push(0);
        }
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let parse = || {
            let mut records = fields(bytes);
            let form = match records.next()?.strip_prefix(HEADING.as_bytes())? {
                b" verbatim" => Form::Verbatim,
                b" committed" => Form::Committed,
                _ => return None,
            };
            let mut omissions = Omissions::default();
            for record in records {
                let (words, name) = split_record(record)?;
                let (reason, _) = REASONS.iter().find(|(_, word)| words.first() == Some(word))?;
                omissions.add(name, *reason, u64::from_str_radix(words.get(1)?, 16).ok()?);
            }
            Some(Self { form, omissions })
        };
        parse().ok_or_else(|| {
            Error::new(Code::GitFailed, "that checkpoint is damaged, or was made by a later drover")
                .hint("nothing was touched; upgrade drover, or compare the trees under refs/drover/ with git diff")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_of_version_1_open_and_those_of_a_later_one_are_refused() {
        let sample = b"drover checkpoint 1 verbatim\0surplus 2\ta\tb\0unfit ff\tdata/\0ignored 0\tdev.db\0";
        let notes = Notes::decode(sample).unwrap();
        assert_eq!(notes.omissions.names(), ["data/", "a\tb"]);
        let covered = ["data/deep/x", "dev.db", "data", "a"].map(|name| notes.omissions.covers(name.as_bytes()));
        assert_eq!(covered, [true, true, false, false]);
        assert_eq!(notes.encode(), sample);
        assert!(Notes::decode(b"drover checkpoint 2 verbatim\0").is_err());
    }
}
