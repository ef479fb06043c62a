//! Adds and removes the user's own agents and profiles. The default agent is the profile called `default`.

use drover_capabilities::{Manifest, builtin};
use drover_protocol::host::AddAgent;
use drover_protocol::session::launch::{DEFAULT_PROFILE, Launch, Profile};
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};
use serde::Deserialize;

use super::AgentSetup;
use crate::names::check_name;

impl AgentSetup {
    pub fn add(&self, AddAgent { name, acp, manifest }: AddAgent) -> Result<Done> {
        check_name("an agent", &name)?;
        refuse_builtin(&name, Code::AlreadyExists, "pick another name")?;
        if name == DEFAULT_PROFILE || self.has_profile(&name)? {
            return Err(Error::new(Code::AlreadyExists, format!("{name} is a profile")).hint("pick another name"));
        }
        let manifest = match (manifest, acp.split_first()) {
            (Some(manifest), _) => Manifest::deserialize(manifest)
                .map_err(|cause| Error::new(Code::BadRequest, format!("can't read the manifest: {cause}")))?,
            (None, Some((program, args))) => Manifest::acp(&name, program, args),
            (None, None) => {
                return Err(Error::new(Code::Usage, "--acp needs a command").hint("such as: --acp 'my-agent --acp'"));
            }
        };
        self.store.save_agent(&Manifest { name, ..manifest }).map(|()| Done {})
    }

    /// Sessions keep the manifest that they were started with.
    pub fn remove(&self, name: &str) -> Result<Done> {
        if self.store.agents()?.iter().all(|own| own.name != name) {
            refuse_builtin(name, Code::Usage, "only an agent that you added can be removed")?;
        }
        self.store.manifest(name)?;
        self.refuse_if_a_profile_uses(name)?;
        self.store.forget_agent(name).map(|()| Done {})
    }

    pub fn profiles(&self) -> Result<Vec<Profile>> {
        self.store.profiles()
    }

    pub fn save_profile(&self, profile: &Profile) -> Result<Done> {
        check_name("a profile", &profile.name)?;
        if self.store.manifest(&profile.name).is_ok() {
            let message = format!("{} is an agent", profile.name);
            return Err(Error::new(Code::AlreadyExists, message).hint("pick another name"));
        }
        // Only the default may stand for another profile, so there is never a circle.
        let mut agent = profile.agent.clone();
        if profile.name == DEFAULT_PROFILE && agent != DEFAULT_PROFILE {
            agent = self.store.resolve_profile(agent, Launch::default())?.0;
        }
        let manifest = self.store.manifest(&agent)?;
        if let Some(mode) = &profile.mode {
            manifest.mode(mode)?;
        }
        self.store.save_profile(profile).map(|()| Done {})
    }

    pub fn remove_profile(&self, name: &str) -> Result<Done> {
        if !self.has_profile(name)? {
            return Err(Error::new(Code::UnknownAgent, format!("no profile is called \"{name}\""))
                .hint("drover profile ls lists them"));
        }
        self.refuse_if_a_profile_uses(name)?;
        self.store.forget_profile(name).map(|()| Done {})
    }

    fn has_profile(&self, name: &str) -> Result<bool> {
        Ok(self.store.profiles()?.iter().any(|profile| profile.name == name))
    }

    fn refuse_if_a_profile_uses(&self, name: &str) -> Result<()> {
        let Some(user) = self.store.profiles()?.into_iter().find(|profile| profile.agent == name) else {
            return Ok(());
        };
        Err(Error::new(Code::InUse, format!("the profile {} stands for {name}", user.name))
            .hint(format!("drover profile rm {}", user.name)))
    }
}

fn refuse_builtin(name: &str, code: Code, hint: &str) -> Result<()> {
    let is_builtin = builtin().iter().any(|manifest| manifest.name == name);
    if is_builtin { Err(Error::new(code, format!("{name} is built in")).hint(hint)) } else { Ok(()) }
}
