//! The programs that drover has installed or has been pointed at, apart from the user's own.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io};

use drover_capabilities::{Manifest, Package};
use drover_protocol::{Code, Env, Error, Result};
use drover_system::job;
use drover_system::log::OrLog;
use drover_system::{clock, files, hash};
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

/// The `package.json` of an install, and the name of its folder.
fn package_file(npm: &str, version: &str) -> (String, String) {
    let wanted = json!({"private": true, "dependencies": {npm: version}, "allowScripts": {npm: true}}).to_string();
    let name = hash::of_bytes(wanted.as_bytes())[..12].to_owned();
    (wanted, name)
}

/// None unless drover has installed this version.
pub fn program_of(manifest: &Manifest, version: &str, root: &Path) -> Option<PathBuf> {
    let (_, name) = package_file(&manifest.package.as_ref()?.npm, version);
    let bin = program_dir(manifest, root).join(name).join("node_modules/.bin");
    Some(bin.join(manifest.binary.names.first()?)).filter(|program| files::is_executable(program))
}

pub fn switch_to(manifest: &Manifest, version: &str, root: &Path) -> Result<()> {
    let package = manifest.package.as_ref().filter(|_| program_of(manifest, version, root).is_some());
    let missing = || Error::new(Code::NotInstalled, format!("drover has not installed {} {version}", manifest.name));
    let (_, name) = package_file(&package.ok_or_else(missing)?.npm, version);
    let program_dir = program_dir(manifest, root);
    let link = program_dir.join(format!("link.{}", clock::new_id()));
    let switch = || {
        std::os::unix::fs::symlink(name, &link)?;
        fs::rename(&link, program_dir.join("current"))?;
        located(manifest, root).map_or(Ok(()), |_| fs::remove_file(program_dir.join(LOCATED)))
    };
    switch().map_err(|cause| Error::io("switch the version", cause))
}

fn check_note(manifest: &Manifest, version: &str, root: &Path) -> PathBuf {
    root.join("checks-1").join(folder_name(&format!("{}@{version}", manifest.name)))
}

pub fn note_check(manifest: &Manifest, version: &str, holds: bool, root: &Path) -> Result<()> {
    let note = check_note(manifest, version, root);
    let written =
        files::private_dir(&note.with_file_name("")).and_then(|()| files::replace(&note, holds.to_string().as_bytes()));
    written.map_err(|cause| Error::io("note the check", cause))
}

pub fn passed_check(manifest: &Manifest, version: &str, root: &Path) -> Option<bool> {
    fs::read_to_string(check_note(manifest, version, root)).ok()?.trim().parse().ok()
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

fn has_node(oldest: &str, env: &Env) -> bool {
    let numbers = |text: &str| text.split(|it: char| !it.is_ascii_digit()).flat_map(str::parse).collect::<Vec<u32>>();
    let mut command = Command::new("node");
    command.arg("--version").env_clear().envs(env).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let printed = job::run(command, &[], Duration::from_secs(10)).ok().flatten();
    printed.is_some_and(|printed| numbers(&String::from_utf8_lossy(&printed.stdout)) >= numbers(oldest))
}

/// An install, to show and then to run.
pub struct Recipe {
    package: Package,
    /// It is put beside the version in use.
    is_on_trial: bool,
    program: String,
    program_dir: PathBuf,
    /// Where the machine has no npm, or too old a Node: the folder of a private Node, and the address of its release.
    node: Option<(PathBuf, String)>,
}

impl Recipe {
    pub fn new(manifest: &Manifest, env: &Env, root: &Path) -> Result<Self> {
        let mut package = manifest.package.clone().ok_or_else(|| {
            Error::new(Code::Unsupported, format!("{} has no pinned package to install", manifest.name))
                .hint(manifest.install_hint())
        })?;
        if let Some(version) = &manifest.binary.on_trial {
            package.version.clone_from(version);
        }
        let has_npm = detect::programs_named("npm", env).next().is_some();
        let mirror = env.get("NODEJS_ORG_MIRROR").map_or(NODE_MIRROR, |mirror| mirror.trim_end_matches('/'));
        let is_node_too_old = manifest.binary.min_node.as_ref().is_some_and(|oldest| !has_node(oldest, env));
        let node = (!has_npm || is_node_too_old)
            .then(|| (root.join(format!("node-{NODE_VERSION}")), format!("{mirror}/{NODE_VERSION}")));
        let program = manifest.binary.names.first().cloned().unwrap_or_default();
        Ok(Self {
            package,
            is_on_trial: manifest.binary.on_trial.is_some(),
            program,
            program_dir: program_dir(manifest, root),
            node,
        })
    }

    pub fn steps(&self) -> Vec<String> {
        let Package { npm, version } = &self.package;
        let missing_node = self.node.as_ref().filter(|(folder, _)| !folder.exists());
        let fetch = missing_node.map(|(folder, url)| {
            format!("fetch Node from {url} into {}, since this machine has none that will do", folder.display())
        });
        let install = format!(
            "npm install {npm}@{version} into {}, and let it run its install script",
            self.program_dir.display()
        );
        fetch.into_iter().chain([install]).collect()
    }

    pub fn command(&self, env: &Env) -> Command {
        let Package { npm, version } = &self.package;
        let (wanted, name) = package_file(npm, version);
        let mut command = Command::new("/bin/sh");
        command.args(["-c", include_str!("install.sh"), "install"]).env_clear().envs(env);
        command.arg(&self.program_dir).args([&name, &wanted, &self.program]);
        command.arg(if self.is_on_trial { "beside" } else { "switch" });
        if let Some((folder, url)) = &self.node {
            command.arg(folder).arg(url);
        }
        command
    }
}
