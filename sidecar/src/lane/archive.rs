//! Takes an archived session's lane away, and leaves the session.

use std::path::Path;

use drover_protocol::sidecar::{CheckArchive, FreeLane};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;

use super::LaneStore;
use super::removal::drop_git_caches;
use super::removed::size_of;
use crate::store::SessionFiles;

impl LaneStore<'_> {
    pub fn check_archive(&self, CheckArchive { session_id, with_sharers }: &CheckArchive) -> Result<u64> {
        let (files, summary) = self.session(session_id)?;
        let lane = if *with_sharers { self.existing_lane(&summary) } else { self.own_lane(&summary) };
        let Some(lane) = lane else { return Ok(0) };
        self.require_proof_for(&files, &summary, lane, "archive")?;
        Ok(size_of(Path::new(&lane.root)))
    }

    pub fn free_lane(&self, FreeLane { session_id, force, discard }: &FreeLane) -> Result<u64> {
        let (files, summary) = self.session(session_id)?;
        if !summary.archived {
            return Err(Error::new(Code::InUse, format!("{} was restored meanwhile", summary.name)));
        }
        let Some(lane) = self.own_lane(&summary) else { return Ok(0) };
        if !force {
            self.require_proof(&files, "archive")?;
        }
        let bytes = size_of(Path::new(&lane.root));
        self.put_lane_aside(&files, *discard).map(|()| bytes)
    }

    fn put_lane_aside(&self, files: &SessionFiles, discard: bool) -> Result<()> {
        let removed = self.take_lane_and_checkpoints(files, false)?;
        drop_git_caches(&files.dir);
        match removed {
            Some(removed) if discard => removed.delete().map_err(|cause| Error::io("delete the lane", cause))?,
            Some(mut removed) => drop(removed.measure().or_log("measure the removed lane")),
            None => {}
        }
        self.trim_removed();
        Ok(())
    }
}
