//! `remove` and `depart`: ends a session's keeper and processes, and takes its files away.

use std::time::Duration;

use drover_protocol::sidecar::{Depart, Remove};
use drover_protocol::wire::command::{Done, Reply, Request};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::process::SessionProcesses;
use drover_system::{clock, files};
use tokio::time::timeout;

use super::{KEEPER_TIMEOUT, KeeperSupervisor};
use crate::lane;
use crate::link::leftovers;

/// How long `rm` waits for a keeper that it can't reach, before it ends that by force.
const UNREACHED_MS: Millis = 1_000;

impl KeeperSupervisor {
    pub(super) async fn depart(&mut self, request: &Request) -> Result<Reply> {
        let Depart { session_id, epoch } = request.input()?;
        if self.files.summary().is_ok_and(|summary| summary.departure.is_none() || summary.epoch >= epoch) {
            return Err(Error::new(Code::AlreadyExists, "the machine has that session already")
                .hint("if two names lead to this machine, remove one"));
        }
        self.remove(&Request::new(&request.id, &Remove { session_id, force: true }), true).await
    }

    async fn check_removal(&self, request: &Request) -> Result<()> {
        if request.input::<Remove>()?.force {
            return Ok(());
        }
        let files = self.files.clone();
        lane::in_thread(&self.context, move |lanes| lanes.require_proof(&files, "rm")).await
    }

    /// Works on a full disk and with damaged files, since removing a session is how the user fixes those.
    pub(super) async fn remove(&mut self, request: &Request, has_moved: bool) -> Result<Reply> {
        let failed = |cause| Error::io("remove the session", cause);
        self.check_removal(request).await?;
        lane::end_scripts(&self.context.store.root, Some(&self.files.id)).await;
        let deadline = clock::now() + KEEPER_TIMEOUT.as_millis() as Millis;
        let force_at = clock::now() + UNREACHED_MS;
        while self.files.exists() {
            if self.keeper.is_some() || self.connect().await {
                self.exchange(request).await;
                let _ = timeout(KEEPER_TIMEOUT, self.wait_for_keeper_exit()).await;
            }
            if let Some(_lock) = files::try_lock(&self.files.lock()).map_err(failed)? {
                SessionProcesses::orphans_of(&self.files.id).kept_in(&self.files.dir).end(Duration::from_secs(1)).await;
                // The agent may have done more until it was ended.
                self.check_removal(request).await?;
                let files = self.files.clone();
                lane::in_thread(&self.context, move |lanes| lanes.remove_lane_and_checkpoints(&files, has_moved))
                    .await?;
                if self.files.exists() {
                    self.files.delete().map_err(failed)?;
                }
            } else if clock::now() > deadline {
                return Err(Error::new(Code::InUse, "the session's keeper has not exited in time").hint("try again"));
            } else {
                if clock::now() > force_at {
                    leftovers::end_session(&self.files).await;
                }
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
        tracing::info!("the session is removed");
        self.look_again(false);
        Ok(Reply::new(&request.id, Ok(Done {})))
    }
}
