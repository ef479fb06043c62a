//! Ends for good the copy of a session that was rescued while this machine was away. Its files stay, for the user.

use std::path::PathBuf;

use drover_protocol::sidecar::{Fence, FencedCopy};
use drover_protocol::{Error, Result};
use drover_system::files;

use super::leftovers;
use crate::lane::LaneStore;
use crate::store::{SessionFiles, Store};

fn place_of(store: &Store, fence: &Fence) -> PathBuf {
    store.root.join("fenced").join(format!("{}-{}", fence.session_id, fence.epoch))
}

/// Once this has returned, no keeper can start for the copy. The future ends the processes that it still has.
pub fn set_aside(store: &Store, fence: &Fence) -> Result<impl Future<Output = Option<FencedCopy>> + use<>> {
    let files = store.files(&fence.session_id)?;
    let kept = SessionFiles { dir: place_of(store, fence), ..files.clone() };
    let is_old = files.summary().is_ok_and(|summary| summary.epoch < fence.epoch && summary.departure.is_none());
    if is_old {
        tracing::warn!("session {} was rescued from here, so its copy is set aside", files.id);
        let moved = files::private_dir(&store.root.join("fenced")).and_then(|()| files.move_to(&kept.dir));
        moved.map_err(|cause| Error::io("set the old copy of the session aside", cause))?;
    }
    Ok(async move {
        if is_old {
            leftovers::end_session(&files).await;
        }
        Some(FencedCopy { dir: kept.summary().ok()?.dir, journal: kept.journal().display().to_string() })
    })
}

pub fn check_old_copies(store: &Store, lanes: &LaneStore) -> Result<()> {
    let fenced = store.root.join("fenced");
    for name in files::names_in(&fenced) {
        let Some(files) = name.split_once('-').and_then(|(id, _)| store.files(id).ok()) else { continue };
        let kept = SessionFiles { dir: fenced.join(name), ..files };
        let Ok(summary) = kept.summary() else { continue };
        lanes.require_proof(&kept, "rm").map_err(|error| Error {
            message: format!("the old copy in {}, from before a rescue: {}", summary.dir, error.message),
            ..error
        })?;
    }
    Ok(())
}
