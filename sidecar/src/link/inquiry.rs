//! The commands that question an agent, or make a session out of another conversation.

use std::sync::Arc;

use drover_capabilities::require;
use drover_protocol::agent::Flag;
use drover_protocol::command::{Done, Request};
use drover_protocol::mcp::McpServers;
use drover_protocol::sidecar::{Branch, Handoff, Launch, ProjectMcp, Recorded, SidecarCommand};
use drover_protocol::{Error, Result, json};
use drover_system::clock;
use serde_json::Value;

use super::query::QueryContext;
use super::{Context, adoption, one_shot, screens, setup, start};
use crate::lane;
use crate::session::{NewSession, Stored};
use crate::store::{SessionFiles, Store};

pub async fn carry_out(command: SidecarCommand, request: &Request, context: &Arc<Context>) -> Result<Value> {
    let store = &context.store;
    Ok(match command {
        SidecarCommand::Models(asked) => {
            json::to_value(&QueryContext::new(asked.0, context, Flag::ListsModels, "list its models")?.models().await?)
        }
        SidecarCommand::SlashCommands(asked) => {
            let query = QueryContext::new(asked.0, context, Flag::HasSlashCommands, "list slash commands")?;
            json::to_value(&query.slash_commands().await?)
        }
        SidecarCommand::Screen(screen) => json::to_value(&screens::step(screen, request, store).await?),
        SidecarCommand::OneShot(call) => json::to_value(&one_shot::call(call, context).await?),
        SidecarCommand::Conversations(asked) => json::to_value(&adoption::list(asked.0, context).await?),
        SidecarCommand::ProjectMcp(project) => json::to_value(&project_mcp(project, store)?),
        SidecarCommand::EndJob(end) => json::to_value(&crate::job::end(context, end).await?),
        SidecarCommand::EndScripts(end) => {
            lane::end_scripts(&store.root, end.session_id.as_deref()).await;
            json::to_value(&Done {})
        }
        SidecarCommand::Adopt(adopt) => {
            create(store.files(&adopt.session_id)?, adoption::adopt(adopt, context)).await?
        }
        SidecarCommand::Branch(branch) => create(store.files(&branch.session_id)?, branch_off(branch, store)).await?,
        SidecarCommand::Handoff(handoff) => {
            create(store.files(&handoff.start.session_id)?, hand_off(handoff, Arc::clone(context))).await?
        }
        command if lane::is_lane_command(&command) => {
            lane::in_thread(context, move |lanes| lanes.carry_out(command)).await?
        }
        command => setup::carry_out(command, request, context).await?,
    })
}

/// A command that comes again finds its session made.
async fn create(files: SessionFiles, new_session: impl Future<Output = Result<NewSession>>) -> Result<Value> {
    if !files.exists() {
        files.create(new_session.await?)?;
    }
    let end = files.read_journal().and_then(|mut journal| journal.end());
    Ok(json::to_value(&Recorded { seq: end.map_err(|cause| Error::io("read the journal", cause))?.seq }))
}

async fn branch_off(branch: Branch, store: &Store) -> Result<NewSession> {
    let source = store.files(&branch.from_session)?;
    let copy = move || {
        if !source.exists() {
            return Err(source.unknown());
        }
        let stored = source.load()?.stored;
        let events = source.read_journal().and_then(|journal| journal.events().collect::<std::io::Result<Vec<_>>>());
        let events = events.map_err(|cause| Error::io("read the journal", cause))?;
        NewSession::branch(branch, stored, events.into_iter(), clock::now())
    };
    tokio::task::spawn_blocking(copy).await.map_err(|cause| Error::io("copy the journal", cause))?
}

async fn hand_off(Handoff { from_session, mut start }: Handoff, context: Arc<Context>) -> Result<NewSession> {
    let digest = move || {
        let source = context.store.files(&from_session)?;
        let Stored { config: earlier, ledger: journal_state, .. } = source.load()?.stored;
        start.launch = Launch {
            dir: Some(earlier.dir),
            env: earlier.env,
            sandbox: earlier.sandbox,
            guarded: journal_state.summary.guarded.clone(),
            ..start.launch
        };
        let mut config = start::config_for(&start, &context)?;
        if earlier.manifest.is_terminal() {
            require(&earlier.manifest, Flag::Structured, "give a digest of its turns")?;
        }
        if !config.manifest.terminal.reads_notes {
            require(&config.manifest, Flag::Structured, "read a digest")?;
        }
        if config.manifest.capabilities.has(Flag::TakesMcpServers) {
            config.mcp_servers.extend(earlier.mcp_servers);
        }
        let events = source.read_journal().map_err(|cause| Error::io("read the journal", cause))?.events();
        Ok(NewSession::handoff(config, journal_state.summary, events.map_while(std::io::Result::ok), clock::now()))
    };
    tokio::task::spawn_blocking(digest).await.map_err(|cause| Error::io("read the journal", cause))?
}

fn project_mcp(ProjectMcp { dir, servers }: ProjectMcp, store: &Store) -> Result<McpServers> {
    let dir = start::folder(dir)?;
    if let Some(servers) = servers {
        store.set_mcp_servers(&dir, servers)?;
    }
    store.mcp_servers_for(&dir)
}
