//! Checks a `start` command, so that a session that can't run is never made.

use drover_capabilities::{Manifest, builtin, require};
use drover_protocol::agent::Flag;
use drover_protocol::sidecar::{Env, Start};
use drover_protocol::{Code, Error, Result};
use drover_system::identity;
use serde::Deserialize;
use serde_json::Value;

use crate::machine::detect;
use crate::session::{CallerEnv, Config};

pub fn read_manifest(manifest: &Value) -> Result<Manifest> {
    Manifest::deserialize(manifest)
        .map_err(|cause| Error::new(Code::BadRequest, format!("can't read the manifest: {cause}")))
}

pub fn config_for(start: &Start, inherited: &Env) -> Result<Config> {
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
    let dir = launch.dir.unwrap_or_default();
    let dir = identity::home().join(if dir == "~" { "" } else { dir.strip_prefix("~/").unwrap_or(&dir) });
    let config = Config {
        session_id: start.session_id.clone(),
        name: start.name.clone(),
        manifest,
        dir: detect::check_dir(&dir)?,
        mode,
        model: launch.model,
        effort: launch.effort,
        env: launch.env,
        caller: start.caller_env.as_ref().map(CallerEnv::new),
        scenario: launch.scenario,
    };
    detect::locate(&config.manifest, &config.agent_env(inherited, start.caller_env.as_ref()))?;
    Ok(config)
}

fn is_unfit(name: &str, value: &str) -> bool {
    name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
}
