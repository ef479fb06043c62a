//! The commands that make a session out of another conversation: `adopt`, `branch` and `handoff`.

use std::io;
use std::sync::Arc;

use drover_capabilities::require;
use drover_protocol::domain::agent::Flag;
use drover_protocol::session::launch::Launch;
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::{Adopt, Branch, Handoff, Recorded};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;

use super::query::QueryContext;
use super::{Context, adoption, start};
use crate::session::{Config, NewSession, Stored};
use crate::store::SessionFiles;

pub async fn adopt(adopt: Adopt, context: Arc<Context>) -> Result<Recorded> {
    create(context.store.files(&adopt.session_id)?, adoption::adopt(adopt, &context)).await
}

pub async fn branch(branch: Branch, context: Arc<Context>) -> Result<Recorded> {
    let files = context.store.files(&branch.session_id)?;
    let new_session = async move {
        let copy = copy_at_once(&branch, &context).await?;
        in_thread(move || copy_turns(branch, copy, &context)).await
    };
    create(files, new_session).await
}

/// A conversation that the agent has copied whole.
struct WholeCopy {
    native_id: String,
    /// The source's latest turn before that.
    turn: u64,
}

/// ACP copies only a whole conversation, so it has to do that before the source goes on.
async fn copy_at_once(branch: &Branch, context: &Context) -> Result<Option<WholeCopy>> {
    let source = context.store.existing(&branch.from_session)?.load()?.stored;
    let turn = NewSession::check_branch(branch, &source)?;
    let Summary { native_id, account, .. } = source.ledger.summary;
    let Some(native_id) = native_id.filter(|_| source.config.manifest.copies_at_once()) else { return Ok(None) };
    if source.config.sandbox.is_some() {
        let message =
            format!("{} would have to leave its sandbox to copy its conversation", source.config.manifest.name);
        return Err(
            Error::new(Code::Unsupported, message).hint("drover handoff SESSION --to AGENT goes on from a digest")
        );
    }
    let config = Config { session_id: branch.session_id.clone(), ..source.config };
    let query = QueryContext { env: config.env_under(account.as_deref(), &context.env(), None), config };
    Ok(Some(WholeCopy { native_id: query.copy_conversation(native_id).await?, turn }))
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

fn copy_turns(branch: Branch, copy: Option<WholeCopy>, context: &Context) -> Result<NewSession> {
    let source = context.store.existing(&branch.from_session)?;
    let stored = source.load()?.stored;
    if copy.as_ref().is_some_and(|copy| copy.turn != stored.ledger.summary.turn) {
        let message = format!("{} began a turn while its conversation was copied", stored.config.name);
        return Err(Error::new(Code::InUse, message).hint("branch again when that turn has ended"));
    }
    let events = source.read_journal().and_then(|journal| journal.events().collect::<io::Result<Vec<_>>>());
    NewSession::branch(
        branch,
        stored,
        events.map_err(unreadable)?.into_iter(),
        copy.map(|copy| copy.native_id),
        clock::now(),
    )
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
