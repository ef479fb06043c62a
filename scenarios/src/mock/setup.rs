//! Points an agent at the mock, as `setup.toml` describes.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use drover_protocol::format::toml_file;
use serde::Deserialize;

#[derive(Deserialize)]
struct Setups {
    agent: BTreeMap<String, Setup>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Setup {
    /// Another agent, whose environment and files this one also needs.
    wraps: Option<String>,
    env: BTreeMap<String, String>,
    files: BTreeMap<String, String>,
    login: BTreeMap<String, String>,
}

fn setup_of(agent: &str) -> io::Result<Setup> {
    let mut setups: Setups =
        toml_file::parse("setup.toml", include_bytes!("setup.toml"), 1).map_err(io::Error::other)?;
    let mut setup = setups.agent.remove(agent).ok_or_else(|| {
        let known = setups.agent.keys().cloned().collect::<Vec<_>>().join(", ");
        let message = format!("the mock model can't drive \"{agent}\"; use one of: {known}");
        io::Error::new(io::ErrorKind::InvalidInput, message)
    })?;
    if let Some(wrapped) = setup.wraps.as_ref().and_then(|name| setups.agent.remove(name)) {
        setup.env.extend(wrapped.env);
        setup.files.extend(wrapped.files);
    }
    Ok(setup)
}

fn write(folder: &Path, files: &BTreeMap<String, String>, blank: &str, value: &str) -> io::Result<()> {
    files.iter().try_for_each(|(path, content)| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, content.replace(blank, value))
    })
}

pub fn configure(agent: &str, home: &Path, url: &str) -> io::Result<BTreeMap<String, String>> {
    let Setup { files, .. } = setup_of(agent)?;
    write(home, &files, "$URL", url)?;
    layout(agent, url).map(|(_, env)| env)
}

type Texts = BTreeMap<String, String>;

/// The files under its home and the environment that point an agent at a mock, for a home on any machine.
pub fn layout(agent: &str, url: &str) -> io::Result<(Texts, Texts)> {
    let Setup { files, env, .. } = setup_of(agent)?;
    let filled = |texts: Texts| texts.into_iter().map(|(name, text)| (name, text.replace("$URL", url))).collect();
    Ok((filled(files), filled(env)))
}

pub fn sign_in(agent: &str, folder: &Path, key: &str) -> io::Result<()> {
    write(folder, &setup_of(agent)?.login, "$KEY", key)
}
