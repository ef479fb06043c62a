//! The user's own agents and profiles, and what a name stands for among those and the built-in agents.

use drover_capabilities::{Manifest, builtin};
use drover_protocol::session::launch::{DEFAULT_PROFILE, Launch, Profile};
use drover_protocol::{Code, Error, Result};

use super::{Store, to_json};

impl Store {
    /// The manifest of one of the user's agents, or of a built-in one.
    pub fn manifest(&self, agent: &str) -> Result<Manifest> {
        let mut known = [self.agents()?, builtin().to_vec()].concat();
        if let Some(found) = known.iter().position(|manifest| manifest.name == agent) {
            return Ok(known.swap_remove(found));
        }
        let names: Vec<&str> = known.iter().map(|manifest| manifest.name.as_str()).collect();
        Err(Error::new(Code::UnknownAgent, format!("no agent is called \"{agent}\""))
            .hint(format!("use one of {}; or add it with drover agent add", names.join(", "))))
    }

    /// The agent that a name stands for, and `launch` with what the profiles on the way add to it.
    pub fn resolve_profile(&self, mut name: String, mut launch: Launch) -> Result<(String, Launch)> {
        let mut profiles = self.profiles()?;
        while let Some(found) = profiles.iter().position(|profile| profile.name == name) {
            let profile = profiles.swap_remove(found);
            name.clone_from(&profile.agent);
            launch = profile.fill_in(launch);
        }
        if name == DEFAULT_PROFILE {
            return Err(Error::new(Code::UnknownAgent, "there is no default agent")
                .hint("name an agent, or choose one for good: drover agent default AGENT"));
        }
        Ok((name, launch))
    }

    /// The user's own agents.
    pub fn agents(&self) -> Result<Vec<Manifest>> {
        self.select_json("SELECT manifest FROM agents ORDER BY name", [])
    }

    pub fn save_agent(&self, manifest: &Manifest) -> Result<()> {
        let values = [&manifest.name, &to_json(manifest)];
        self.db.durably(|db| db.execute("INSERT OR REPLACE INTO agents VALUES (?, ?)", values).map(drop))
    }

    pub fn forget_agent(&self, name: &str) -> Result<()> {
        self.db.durably(|db| db.execute("DELETE FROM agents WHERE name = ?", [name]).map(drop))
    }

    pub fn profiles(&self) -> Result<Vec<Profile>> {
        self.select_json("SELECT profile FROM profiles ORDER BY name", [])
    }

    pub fn save_profile(&self, profile: &Profile) -> Result<()> {
        let values = [&profile.name, &to_json(profile)];
        self.db.durably(|db| db.execute("INSERT OR REPLACE INTO profiles VALUES (?, ?)", values).map(drop))
    }

    pub fn forget_profile(&self, name: &str) -> Result<()> {
        self.db.durably(|db| db.execute("DELETE FROM profiles WHERE name = ?", [name]).map(drop))
    }
}
