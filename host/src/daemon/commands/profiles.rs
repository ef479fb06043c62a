//! Profiles, and the default agent, which is the profile called `default`.

use drover_protocol::command::Done;
use drover_protocol::setup::{DEFAULT_PROFILE, Profile};
use drover_protocol::sidecar::Launch;
use drover_protocol::{Code, Error, Result};

use super::{Host, agents};
use crate::daemon::lookup::check_name;
use crate::store::Store;

/// The agent that a name stands for, and `launch` with what the profiles on the way add to it.
pub fn resolve(store: &Store, mut name: String, mut launch: Launch) -> Result<(String, Launch)> {
    let mut profiles = store.profiles()?;
    while let Some(found) = profiles.iter().position(|profile| profile.name == name) {
        let profile = profiles.swap_remove(found);
        (name, launch) = (profile.agent.clone(), profile.fill_in(launch));
    }
    if name == DEFAULT_PROFILE {
        return Err(Error::new(Code::UnknownAgent, "there is no default agent")
            .hint("name an agent, or choose one for good: drover agent default AGENT"));
    }
    Ok((name, launch))
}

pub fn save(host: &Host, profile: &Profile) -> Result<Done> {
    check_name("a profile", &profile.name)?;
    let store = &mut host.lock().store;
    if agents::manifest(store, &profile.name).is_ok() {
        return Err(Error::new(Code::AlreadyExists, format!("{} is an agent", profile.name)).hint("pick another name"));
    }
    // Only the default may stand for another profile, so there is never a circle.
    let agent = match profile.name == DEFAULT_PROFILE && profile.agent != DEFAULT_PROFILE {
        true => resolve(store, profile.agent.clone(), Launch::default())?.0,
        false => profile.agent.clone(),
    };
    let manifest = agents::manifest(store, &agent)?;
    if let Some(mode) = &profile.mode {
        manifest.mode(mode)?;
    }
    store.save_profile(profile).map(|()| Done {})
}

pub fn remove(host: &Host, name: &str) -> Result<Done> {
    let store = &mut host.lock().store;
    if store.profiles()?.iter().all(|profile| profile.name != name) {
        return Err(Error::new(Code::UnknownAgent, format!("no profile is called \"{name}\""))
            .hint("drover profile ls lists them"));
    }
    refuse_if_named(store, name)?;
    store.forget_profile(name).map(|()| Done {})
}

pub fn refuse_if_named(store: &Store, name: &str) -> Result<()> {
    let Some(user) = store.profiles()?.into_iter().find(|profile| profile.agent == name) else { return Ok(()) };
    Err(Error::new(Code::InUse, format!("the profile {} stands for {name}", user.name))
        .hint(format!("drover profile rm {}", user.name)))
}
