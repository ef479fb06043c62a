//! The commands that make a session out of another conversation: `adopt`, `branch` and `handoff`.

use std::io;
use std::sync::Arc;

use drover_capabilities::require;
use drover_protocol::domain::agent::Flag;
use drover_protocol::session::launch::Launch;
use drover_protocol::sidecar::{Adopt, Branch, Handoff, Recorded};
use drover_protocol::{Error, Result};
use drover_system::clock;

use super::{Context, adoption, start};
use crate::session::{NewSession, Stored};
use crate::store::SessionFiles;

pub async fn adopt(adopt: Adopt, context: Arc<Context>) -> Result<Recorded> {
    create(context.store.files(&adopt.session_id)?, adoption::adopt(adopt, &context)).await
}

pub async fn branch(branch: Branch, context: Arc<Context>) -> Result<Recorded> {
    create(context.store.files(&branch.session_id)?, in_thread(move || copy_turns(branch, &context))).await
}

pub async fn hand_off(handoff: Handoff, context: Arc<Context>) -> Result<Recorded> {
    create(context.store.files(&handoff.start.session_id)?, in_thread(move || digest_turns(handoff, &context))).await
}

/// A command that comes again finds its session made.
async fn create(files: SessionFiles, new_session: impl Future<Output = Result<NewSession>>) -> Result<Recorded> {
    if !files.exists() {
        files.create(new_session.await?)?;
    }
    files.recorded()
}

async fn in_thread(work: impl FnOnce() -> Result<NewSession> + Send + 'static) -> Result<NewSession> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| Error::io("read the journal", cause))?
}

fn unreadable(cause: io::Error) -> Error {
    Error::io("read the journal", cause)
}

fn copy_turns(branch: Branch, context: &Context) -> Result<NewSession> {
    let source = context.store.files(&branch.from_session)?;
    if !source.exists() {
        return Err(source.unknown());
    }
    let stored = source.load()?.stored;
    let events = source.read_journal().and_then(|journal| journal.events().collect::<io::Result<Vec<_>>>());
    NewSession::branch(branch, stored, events.map_err(unreadable)?.into_iter(), clock::now())
}

fn digest_turns(Handoff { from_session, mut start }: Handoff, context: &Context) -> Result<NewSession> {
    let source = context.store.files(&from_session)?;
    let Stored { config: earlier, ledger: journal_state, .. } = source.load()?.stored;
    start.launch = Launch {
        dir: Some(earlier.dir),
        env: earlier.env,
        sandbox: earlier.sandbox,
        guarded: journal_state.summary.guarded.clone(),
        ..start.launch
    };
    let mut config = start::config_for(&start, context)?;
    if earlier.manifest.is_terminal() {
        require(&earlier.manifest, Flag::Structured, "give a digest of its turns")?;
    }
    if !config.manifest.terminal.reads_notes {
        require(&config.manifest, Flag::Structured, "read a digest")?;
    }
    if config.manifest.capabilities.has(Flag::TakesMcpServers) {
        config.mcp_servers.extend(earlier.mcp_servers);
    }
    let events = source.read_journal().map_err(unreadable)?.events();
    Ok(NewSession::handoff(config, journal_state.summary, events.map_while(io::Result::ok), clock::now()))
}
