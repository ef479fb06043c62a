//! Checks a `start` command, so that a session that can't run is never made.

use drover_capabilities::{Manifest, builtin, require};
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::mcp;
use drover_protocol::session::launch::Launch;
use drover_protocol::sidecar::{Agents, Start, Subject};
use drover_protocol::{Code, Env, Error, Result};
use drover_system::{clock, identity};
use serde::Deserialize;
use serde_json::Value;

use super::Context;
use crate::machine::detect;
use crate::session::{CallerEnv, Config};

fn read_manifest(manifest: &Value) -> Result<Manifest> {
    Manifest::deserialize(manifest)
        .map_err(|cause| Error::new(Code::BadRequest, format!("can't read the manifest: {cause}")))
}

/// The built-in agents and the user's own, or the only one that is asked for.
pub fn manifests_for(agents: &Agents) -> Result<Vec<Manifest>> {
    let own: Vec<_> = agents.manifests.iter().map(read_manifest).collect::<Result<_>>()?;
    // A release may build in an agent that the user has added. The user's still counts.
    let mut all = builtin().to_vec();
    all.retain(|built_in| own.iter().all(|manifest| manifest.name != built_in.name));
    all.extend(own);
    all.retain(|manifest| agents.only.as_ref().is_none_or(|only| *only == manifest.name));
    Ok(all)
}

pub fn manifest_of(agent: &str, own: Option<&Value>) -> Result<Manifest> {
    let unknown =
        || Error::new(Code::UnknownAgent, format!("no agent is called \"{agent}\"")).hint("drover agents lists them");
    own.map_or_else(
        || builtin().iter().find(|manifest| manifest.name == agent).cloned().ok_or_else(unknown),
        read_manifest,
    )
}

fn manifest_for(agent: &str, own: Option<&Value>, launch: &Launch) -> Result<Manifest> {
    let mut manifest = manifest_of(agent, own)?;
    manifest.binary.on_trial.clone_from(&launch.trial_version);
    Ok(manifest)
}

/// The settings and the environment of an agent under its default login. The agent need not be installed.
pub fn outline(subject: &Subject, context: &Context) -> Result<(Config, Env)> {
    let config = Config {
        session_id: clock::new_id(),
        manifest: manifest_for(&subject.agent, subject.manifest.as_ref(), &subject.launch)?,
        dir: folder(None)?,
        env: subject.launch.env.clone(),
        root: context.store.root.clone(),
        ..Config::default()
    };
    let env = config.agent_env(&context.env_or(subject.caller_env.as_ref()), None);
    Ok((config, env))
}

/// A child on its parent's machine has the environment that the user gave the parent.
pub fn config_for(start: &Start, context: &Context) -> Result<Config> {
    let parent = start.launch.parent.as_ref().and_then(|id| context.store.files(id).ok()?.load().ok());
    let Some(Config { caller, env, .. }) = parent.map(|parent| parent.stored.config) else {
        return own_config(start, context);
    };
    let inherited = Config { caller: caller.clone(), ..Config::default() }.agent_env(&context.env(), None);
    let start = Start { caller_env: Some(inherited), launch: Launch { env, ..start.launch.clone() }, ..start.clone() };
    Ok(Config { caller, ..own_config(&start, context)? })
}

fn own_config(start: &Start, context: &Context) -> Result<Config> {
    let mut manifest = manifest_for(&start.agent, start.manifest.as_ref(), &start.launch)?;
    let root = context.store.root.clone();
    let mut own_env = context.env_or(start.caller_env.as_ref());
    own_env.extend(start.launch.env.clone());
    let program = detect::locate(&manifest, &own_env, &root);
    if let Ok(program) = &program {
        manifest = program.narrow(manifest);
    }
    if start.launch.terminal {
        manifest = manifest.in_terminal()?;
    }
    manifest.launch.args.extend(start.launch.args.clone());
    manifest.check_model(start.launch.model.as_deref())?;
    if start.launch.dump_wire {
        require(&manifest, Flag::Structured, "show a wire")?;
    }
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
    let dir = folder(launch.dir)?;
    let mut mcp_servers = launch.mcp_servers;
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
        parent: launch.parent,
        owner: launch.owner,
        guarded: launch.guarded,
        account: launch.account,
        on_limit: launch.on_limit,
        memory_mib: launch.memory_mib,
        size: launch.terminal_size,
        sandbox: launch.sandbox,
        client: Default::default(),
        root,
    };
    let env = config.agent_env(&context.env(), start.caller_env.as_ref());
    crate::sandbox::check(&config, &program?, &env)?;
    if let Some(account) = &config.account {
        config.check_account(account, detect::read_config)?;
    }
    config.check_on_limit(&config.on_limit, detect::read_config)?;
    mcp::expand(&config.mcp_servers, &env)?;
    Ok(config)
}

/// The real path of a folder. A relative path starts at the home folder.
pub fn folder(dir: Option<String>) -> Result<String> {
    let dir = dir.unwrap_or_default();
    detect::check_dir(&identity::home().join(if dir == "~" { "" } else { dir.strip_prefix("~/").unwrap_or(&dir) }))
}

fn is_unfit(name: &str, value: &str) -> bool {
    name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
}
