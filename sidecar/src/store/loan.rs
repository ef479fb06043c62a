//! MCP servers that are put in a file of a session's folder while its agent runs. A record goes on
//! disk first, so that whoever comes after a crash can put the file back.

use std::fs;
use std::path::{Path, PathBuf};

use drover_protocol::format::json;
use drover_protocol::{Code, Env, Error, Result};
use drover_providers::terminal::Loan;
use drover_system::files;
use serde::{Deserialize, Serialize};

use super::SessionFiles;
use crate::git::Git;
use crate::machine::settings_file;

const RECORD: &str = "loan.json";

#[derive(Serialize, Deserialize)]
struct Record {
    file: PathBuf,
    made_folder: bool,
    /// git's list of what to ignore, and the lines added to it.
    exclude: Option<(PathBuf, String)>,
}

fn read(session_dir: &Path) -> Option<Record> {
    json::parse(&fs::read(session_dir.join(RECORD)).ok()?).ok()
}

impl SessionFiles {
    pub fn lend(&self, loan: &Loan, dir: &str, env: &Env) -> Result<()> {
        self.lend_through(loan, &Git::new(dir, env))
    }

    /// Like [`Self::lend`], with the session's own git, which may run in its sandbox.
    pub(crate) fn lend_through(&self, loan: &Loan, git: &Git) -> Result<()> {
        let file = git.dir.join(loan.file);
        git.require_held(&file)?;
        if git.succeeds(&["ls-files", "--error-unmatch", "--", loan.file]) {
            return Err(Error::new(Code::InUse, format!("they would go in {}, which git tracks", loan.file)));
        }
        git.require_wanted()?;
        let exclude = git.path_of("info/exclude").ok().map(|path| {
            let is_open = fs::read(&path).is_ok_and(|text| text.last().is_some_and(|last| *last != b'\n'));
            let prefix = git.text(&["rev-parse", "--show-prefix"]).unwrap_or_default();
            let pattern: String =
                prefix.chars().flat_map(|it| "\\*?[".contains(it).then_some('\\').into_iter().chain([it])).collect();
            (
                path,
                format!(
                    "{}# While drover's session {} runs\n/{pattern}{}\n",
                    if is_open { "\n" } else { "" },
                    self.id,
                    loan.file
                ),
            )
        });
        let _alone = self.lock_loans();
        let made_folder =
            file.parent().is_some_and(|folder| !folder.exists()) || self.sharer(&file).is_some_and(|it| it.made_folder);
        let record = Record { file, made_folder, exclude };
        files::replace(&self.dir.join(RECORD), &json::line(&record))
            .map_err(|cause| Error::io("keep a record of it", cause))?;
        if let Some((path, lines)) = &record.exclude {
            settings_file::edit(path, |text| Ok(format!("{text}{lines}")))?;
        }
        settings_file::edit(&record.file, |text| loan.add_to(text))
    }

    /// What the user or the agent has changed in the file meanwhile stays.
    pub fn end_loan(&self) -> Result<()> {
        let Some(Record { file, made_folder, exclude }) = read(&self.dir) else { return Ok(()) };
        let _alone = self.lock_loans();
        let mut outcome = Ok(());
        if self.sharer(&file).is_none() && file.exists() {
            outcome = settings_file::edit(&file, Loan::take_from);
            if let Some(folder) = file.parent().filter(|_| made_folder) {
                let _ = fs::remove_dir(folder);
            }
        }
        if let Some((path, lines)) = exclude {
            let without = |text: &str| {
                text.strip_suffix(&lines).map_or_else(|| text.replace(lines.trim_start(), ""), str::to_owned)
            };
            outcome = outcome.and(settings_file::edit(&path, |text| Ok(without(text))));
        }
        let _ = fs::remove_file(self.dir.join(RECORD));
        outcome
    }

    /// Another session's loan of the same file.
    fn sharer(&self, file: &Path) -> Option<Record> {
        let others = files::names_in(self.dir.parent()?).into_iter().filter(|id| *id != self.id);
        others.filter_map(|id| read(&self.dir.with_file_name(id))).find(|record| record.file == file)
    }

    fn lock_loans(&self) -> Option<fs::File> {
        files::open_private(&self.dir.parent()?.with_file_name("loans.lock")).ok().filter(|lock| lock.lock().is_ok())
    }
}
