//! The programs that drover has installed or has been pointed at, apart from the user's own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use drover_capabilities::{Manifest, Package};
use drover_protocol::{Code, Env, Error, Result};
use drover_system::log::OrLog;
use drover_system::{files, hash};
use serde_json::json;

use super::detect;
use crate::session::folder_name;

const NODE_VERSION: &str = "v22.20.0";
const NODE_MIRROR: &str = "https://nodejs.org/dist";

/// A file that holds the path which the user has named.
const LOCATED: &str = "located";

fn program_dir(manifest: &Manifest, root: &Path) -> PathBuf {
    root.join("programs").join(folder_name(&manifest.name))
}

pub fn installed_bin(manifest: &Manifest, root: &Path) -> PathBuf {
    program_dir(manifest, root).join("current/node_modules/.bin")
}

pub fn located(manifest: &Manifest, root: &Path) -> Option<PathBuf> {
    fs::read_to_string(program_dir(manifest, root).join(LOCATED)).ok().map(PathBuf::from)
}

/// The path is kept only if its program turns out to be the agent's.
pub async fn point_at(manifest: &Manifest, path: &str, env: &Env, root: &Path) -> Result<()> {
    let refusal =
        |why: &str| Error::new(Code::NotInstalled, format!("{path} {why}")).hint("name the agent's own program");
    let program = detect::expand(path, env).into_iter().find(|path| files::is_executable(path));
    let program = program.ok_or_else(|| refusal("is no program"))?;
    let program_dir = program_dir(manifest, root);
    let before = located(manifest, root);
    let note = |path: &Path| files::replace(&program_dir.join(LOCATED), path.as_os_str().as_encoded_bytes());
    files::private_dir(&program_dir)
        .and_then(|()| note(&program))
        .map_err(|cause| Error::io("keep the path", cause))?;
    detect::probe(std::slice::from_ref(manifest), env, root).await;
    if detect::locate(manifest, env, root).is_ok_and(|found| found.path == program) {
        return Ok(());
    }
    before
        .map_or_else(|| fs::remove_file(program_dir.join(LOCATED)), |before| note(&before))
        .or_log("put back the program's earlier path");
    let _ = fs::remove_dir(program_dir);
    Err(refusal(&format!("is another program, and not {}", manifest.name)))
}

pub fn forget(manifest: &Manifest, root: &Path) -> Result<()> {
    fs::remove_dir_all(program_dir(manifest, root)).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => {
            Error::new(Code::Usage, format!("drover has neither installed nor located {} there", manifest.name))
                .hint("remove it the way that it was installed")
        }
        _ => Error::io("remove the program", cause),
    })
}

/// An install, to show and then to run.
pub struct Recipe {
    package: Package,
    program: String,
    program_dir: PathBuf,
    /// Where the machine has no npm: the folder of a private Node, and the address of its release.
    node: Option<(PathBuf, String)>,
}

impl Recipe {
    pub fn new(manifest: &Manifest, env: &Env, root: &Path) -> Result<Self> {
        let package = manifest.package.clone().ok_or_else(|| {
            Error::new(Code::Unsupported, format!("{} has no pinned package to install", manifest.name))
                .hint(manifest.install_hint())
        })?;
        let has_npm = detect::programs_named("npm", env).next().is_some();
        let mirror = env.get("NODEJS_ORG_MIRROR").map_or(NODE_MIRROR, |mirror| mirror.trim_end_matches('/'));
        let node = (!has_npm).then(|| (root.join(format!("node-{NODE_VERSION}")), format!("{mirror}/{NODE_VERSION}")));
        let program = manifest.binary.names.first().cloned().unwrap_or_default();
        Ok(Self { package, program, program_dir: program_dir(manifest, root), node })
    }

    pub fn steps(&self) -> Vec<String> {
        let Package { npm, version } = &self.package;
        let missing_node = self.node.as_ref().filter(|(folder, _)| !folder.exists());
        let fetch = missing_node
            .map(|(folder, url)| format!("fetch Node from {url} into {}, since there is no npm", folder.display()));
        let install = format!(
            "npm install {npm}@{version} into {}, and let it run its install script",
            self.program_dir.display()
        );
        fetch.into_iter().chain([install]).collect()
    }

    pub fn command(&self, env: &Env) -> Command {
        let Package { npm, version } = &self.package;
        let wanted = json!({"private": true, "dependencies": {npm: version}, "allowScripts": {npm: true}}).to_string();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", include_str!("install.sh"), "install"]).env_clear().envs(env);
        command.arg(&self.program_dir).args([&hash::of_bytes(wanted.as_bytes())[..12], &wanted, &self.program]);
        if let Some((folder, url)) = &self.node {
            command.arg(folder).arg(url);
        }
        command
    }
}
