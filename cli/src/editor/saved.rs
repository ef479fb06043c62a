//! The history of prompts, and a session's draft. Neither is worth an error, so a failure only loses them.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use drover_protocol::format::json;
use drover_protocol::format::mask::Masker;
use drover_system::home::Home;
use drover_system::{clock, files};

const HISTORY_FILE: &str = "history-1.ndjson";
const KEPT_LINES: usize = 1_000;
const LONGEST_KEPT_LINE: usize = 64 << 10;
const DRAFT_KEPT: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Saved {
    history: PathBuf,
    drafts: PathBuf,
    /// None for an id that can't be a file's name.
    draft_file: Option<PathBuf>,
    /// As this client has last read or written it.
    draft: String,
}

impl Saved {
    pub fn open(home: &Home, session_id: &str) -> Self {
        let drafts = home.dir.join("drafts");
        let draft_file = clock::is_id(session_id).then(|| drafts.join(format!("1-{session_id}")));
        let draft = draft_file.as_ref().and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        Self { history: home.dir.join(HISTORY_FILE), drafts, draft_file, draft }
    }

    pub fn draft(&self) -> &str {
        &self.draft
    }

    pub fn keep_draft(&mut self, draft: &str) {
        let Some(file) = self.draft_file.as_ref().filter(|_| draft != self.draft) else { return };
        let kept = match draft {
            "" => fs::remove_file(file),
            _ => files::private_dir(&self.drafts).and_then(|()| files::replace(file, draft.as_bytes())),
        };
        if kept.is_ok() {
            draft.clone_into(&mut self.draft);
        }
    }

    /// Oldest first. This also clears out what is too old to keep.
    pub fn history(&self) -> Vec<String> {
        let content = fs::read(&self.history).unwrap_or_default();
        let mut lines: Vec<String> =
            content.split(|&byte| byte == b'\n').filter_map(|line| json::parse(line).ok()).collect();
        if lines.len() > 2 * KEPT_LINES {
            lines.drain(..lines.len() - KEPT_LINES);
            let _ = files::replace(&self.history, &lines.iter().flat_map(json::line).collect::<Vec<_>>());
        }
        for draft in files::names_in(&self.drafts).iter().map(|name| self.drafts.join(name)) {
            let written = draft.metadata().and_then(|found| found.modified());
            if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > DRAFT_KEPT)) {
                let _ = fs::remove_file(draft);
            }
        }
        lines
    }

    /// A line that holds a secret is not stored.
    pub fn add_to_history(&self, line: &str) {
        let mut masker = Masker::default();
        masker.learn_env(&drover_system::identity::env());
        if line.len() <= LONGEST_KEPT_LINE && masker.mask(line) == line {
            let file = File::options().create(true).append(true).mode(0o600).open(&self.history);
            let _ = file.and_then(|mut file| file.write_all(&json::line(&line)));
        }
    }
}
