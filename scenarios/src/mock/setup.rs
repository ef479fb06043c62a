//! Points an agent at the mock, as `setup.toml` describes.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use drover_protocol::toml_file;
use serde::Deserialize;

#[derive(Deserialize)]
struct Setups {
    agent: BTreeMap<String, Setup>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Setup {
    env: BTreeMap<String, String>,
    files: BTreeMap<String, String>,
}

pub fn configure(agent: &str, home: &Path, url: &str) -> io::Result<BTreeMap<String, String>> {
    let setups: Setups = toml_file::parse("setup.toml", include_bytes!("setup.toml"), 1).map_err(io::Error::other)?;
    let Some(setup) = setups.agent.get(agent) else {
        let known = setups.agent.into_keys().collect::<Vec<_>>().join(", ");
        let message = format!("the mock model can't drive \"{agent}\"; use one of: {known}");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    };
    for (path, content) in &setup.files {
        let path = home.join(path);
        fs::create_dir_all(path.parent().unwrap_or(home))?;
        fs::write(path, content.replace("$URL", url))?;
    }
    Ok(setup.env.iter().map(|(name, value)| (name.clone(), value.replace("$URL", url))).collect())
}
