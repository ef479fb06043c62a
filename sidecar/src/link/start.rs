//! Checks a `start` command, so that a session that can't run is never made.

use drover_capabilities::{Manifest, builtin, require};
use drover_protocol::agent::Flag;
use drover_protocol::sidecar::Start;
use drover_protocol::{Code, Error, Result, mcp};
use drover_system::identity;
use serde::Deserialize;
use serde_json::Value;

use super::Context;
use crate::machine::detect;
use crate::session::{CallerEnv, Config};

pub fn read_manifest(manifest: &Value) -> Result<Manifest> {
    Manifest::deserialize(manifest)
        .map_err(|cause| Error::new(Code::BadRequest, format!("can't read the manifest: {cause}")))
}

pub fn config_for(start: &Start, context: &Context) -> Result<Config> {
    let manifest = match &start.manifest {
        Some(manifest) => read_manifest(manifest)?,
        None => builtin().iter().find(|manifest| manifest.name == start.agent).cloned().ok_or_else(|| {
            Error::new(Code::UnknownAgent, format!("no agent is called \"{}\"", start.agent))
                .hint("drover agents lists them")
        })?,
    };
    let launch = start.launch.clone();
    let mode = launch.mode.unwrap_or_else(|| "ask".to_owned());
    manifest.mode(&mode)?;
    if launch.effort.is_some() {
        require(&manifest, Flag::TakesEffort, "take an effort")?;
    }
    if launch.scenario.is_some() && !manifest.is_bundled() {
        return Err(Error::new(Code::Usage, format!("{} doesn't play scenarios", manifest.name)).hint("run it on fake"));
    }
    if let Some(name) = launch.env.iter().find_map(|(name, value)| is_unfit(name, value).then_some(name)) {
        return Err(Error::new(Code::BadRequest, format!("{name:?} can't be set in an environment")));
    }
    if let Some(prompt) = &start.prompt {
        prompt.check()?;
        if prompt.attachments.iter().any(|attachment| attachment.image_type.is_some()) {
            require(&manifest, Flag::AcceptsImages, "take an image")?;
        }
    }
    let (dir, mut mcp_servers) = (folder(launch.dir)?, launch.mcp_servers);
    mcp::check(&mcp_servers)?;
    if !mcp_servers.is_empty() {
        require(&manifest, Flag::TakesMcpServers, "take MCP servers")?;
    }
    if manifest.capabilities.has(Flag::TakesMcpServers) {
        mcp_servers = context.store.mcp_servers_for(&dir)?.into_iter().chain(mcp_servers).collect();
    }
    let config = Config {
        session_id: start.session_id.clone(),
        name: start.name.clone(),
        manifest,
        dir,
        mode,
        model: launch.model,
        effort: launch.effort,
        env: launch.env,
        caller: start.caller_env.as_ref().map(CallerEnv::new),
        scenario: launch.scenario,
        mcp_servers,
        dump_wire: launch.dump_wire,
    };
    let env = config.agent_env(&context.env, start.caller_env.as_ref());
    detect::locate(&config.manifest, &env)?;
    mcp::expand(&config.mcp_servers, &env)?;
    Ok(config)
}

/// The real path of a folder that is named from the home folder.
pub fn folder(dir: Option<String>) -> Result<String> {
    let dir = dir.unwrap_or_default();
    detect::check_dir(&identity::home().join(if dir == "~" { "" } else { dir.strip_prefix("~/").unwrap_or(&dir) }))
}

fn is_unfit(name: &str, value: &str) -> bool {
    name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
}
