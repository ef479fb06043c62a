//! Takes drover off this machine.

use std::fs;
use std::sync::atomic::Ordering;

use drover_capabilities::builtin;
use drover_protocol::domain::screen::HookChange;
use drover_protocol::sidecar::EndJob;
use drover_protocol::{Code, Error, Result};
use drover_system::files;
use drover_system::log::OrLog;

use super::Context;
use crate::machine::{binaries, hooks};
use crate::{job, lane};

pub async fn purge(context: &Context) -> Result<()> {
    let root = &context.store.root;
    if !context.store.session_ids().is_empty() {
        return Err(
            Error::new(Code::InUse, "the machine has got a new session meanwhile").hint("run the command again")
        );
    }
    lane::end_scripts(root, None).await;
    context.programs.end_all().await;
    for job_id in files::names_in(&root.join("jobs")) {
        job::end(context, EndJob { job_id, forget: false }).await.or_log("end a job");
    }
    context.is_purged.store(true, Ordering::Relaxed);
    if root.exists() {
        lane::delete_tree(root).map_err(|cause| Error::io(format!("delete {}", root.display()), cause))?;
    }
    // They are somewhere else where the home can't hold sockets.
    let _ = fs::remove_dir_all(&context.store.sockets);
    remove_shared_files(context)
}

/// Boxes that share a home also share the sidecars and the agents' configs, so these go with the last of them.
fn remove_shared_files(context: &Context) -> Result<()> {
    let Some(own) = binaries::own_folder() else { return Ok(()) };
    let Some(base) = own.ancestors().nth(2).filter(|base| files::names_in(base) == ["bin"]) else { return Ok(()) };
    for manifest in builtin().iter().filter(|manifest| manifest.terminal.hooks.is_some()) {
        hooks::change(manifest, &context.env(), HookChange::Remove).or_log("remove an agent's hooks");
    }
    fs::remove_dir_all(base).map_err(|cause| Error::io(format!("delete {}", base.display()), cause))
}
