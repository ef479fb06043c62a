//! The keepers and job runners of this machine, as the process table shows them. This finds one whose socket or
//! files are gone.

use std::path::{Path, PathBuf};

use crate::platform;
use crate::process::{self, Signal};

/// A keeper, or the runner of a job.
#[derive(Debug, Clone)]
pub struct DetachedProcess {
    pub(crate) pid: u32,
    /// The id of its session or job.
    pub id: String,
    /// Where its state was when it started.
    pub folder: PathBuf,
    pub is_keeper: bool,
}

impl DetachedProcess {
    pub fn all() -> Vec<Self> {
        let others = platform::process_table().into_iter().filter(|process| process.pid != std::process::id());
        others.filter_map(|process| Self::at(process.pid)).collect()
    }

    pub(crate) fn at(pid: u32) -> Option<Self> {
        let words = platform::arguments_and_env(pid);
        let words: Vec<&str> = words.iter().take(5).map(String::as_str).collect();
        let (folder, is_keeper) = match words[..] {
            [_, "sidecar", "keeper", root, id] => (Path::new(root).join("sessions").join(id), true),
            [_, "sidecar", "job", folder, ..] => (PathBuf::from(folder), false),
            _ => return None,
        };
        Some(Self { pid, id: folder.file_name()?.to_str()?.to_owned(), folder, is_keeper })
    }

    /// Whether its state is in `folder`, even if that folder had another name when the process started.
    pub(crate) fn is_kept_in(&self, folder: &Path) -> bool {
        self.folder == folder || platform::open_files(self.pid).contains(&folder.join("lock"))
    }

    /// False if the folder was only renamed.
    pub fn is_folder_deleted(&self) -> bool {
        matches!(self.folder.try_exists(), Ok(false))
            && platform::open_files(self.pid).contains(&self.folder.join("lock (deleted)"))
    }
}

/// Has the keepers that `is_wanted` picks make their sockets again. A keeper of an earlier release ignores the signal.
pub fn ask_to_listen(is_wanted: impl Fn(&DetachedProcess) -> bool) -> bool {
    let keepers = DetachedProcess::all().into_iter().filter(|found| found.is_keeper && is_wanted(found));
    let pids = keepers.filter_map(|keeper| process::other_pid(keeper.pid));
    pids.filter(|&pid| rustix::process::kill_process(pid, Signal::URG).is_ok()).count() > 0
}

/// What a keeper waits on for [`ask_to_listen`]. With it, an idle keeper never has to wake up and look.
pub fn requests_to_listen() -> std::io::Result<tokio::signal::unix::Signal> {
    tokio::signal::unix::signal(tokio::signal::unix::SignalKind::from_raw(Signal::URG.as_raw()))
}
