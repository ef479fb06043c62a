//! Finds agents' programs, their versions, and signs of a login.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use drover_capabilities::Manifest;
use drover_protocol::agent::AgentInfo;
use drover_protocol::sidecar::Env;
use drover_protocol::{Code, Error, Result, json};
use drover_system::{clock, files, identity, process};
use tokio::task::JoinSet;

const VERSION_PATIENCE: Duration = Duration::from_secs(20);

/// Versions by [`Program::fingerprint`]. It is a cache: one that can't be read is made anew.
const VERSIONS_FILE: &str = "versions.json";

pub struct Program {
    pub path: PathBuf,
    /// The `PATH` to run it with.
    pub search_path: String,
}

impl Program {
    fn fingerprint(&self) -> String {
        let file = self.path.metadata().and_then(|file| Ok((file.len(), clock::millis(file.modified()?))));
        format!("{} {:?}", self.path.display(), file.unwrap_or_default())
    }
}

/// The folder's real path.
pub fn check_dir(dir: &Path) -> Result<String> {
    let problem = match dir.canonicalize() {
        Ok(real) if real.is_dir() => return Ok(real.to_string_lossy().into_owned()),
        Ok(_) => "is not a folder".to_owned(),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => "does not exist".to_owned(),
        Err(cause) => format!("can't be opened: {cause}"),
    };
    Err(Error::new(Code::NoSuchDir, format!("{} {problem}", dir.display()))
        .hint("make that folder, or name another with --dir"))
}

pub fn locate(manifest: &Manifest, env: &Env) -> Result<Program> {
    let search_path = env.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
    if manifest.is_bundled() {
        let path = process::own_binary().map_err(|cause| Error::io("find drover's own binary", cause))?;
        return Ok(Program { path, search_path: search_path.to_owned() });
    }
    // A relative entry would pick a program out of the project that the agent works on.
    let on_path: Vec<PathBuf> = std::env::split_paths(search_path).filter(|folder| folder.is_absolute()).collect();
    let folders =
        [on_path.clone(), manifest.binary.folders.iter().flat_map(|folder| expand(folder, env)).collect()].concat();
    let candidates = |name: &String| match name.contains('/') {
        true => expand(name, env),
        false => folders.iter().map(|folder| folder.join(name)).collect(),
    };
    let Some(path) = manifest.binary.names.iter().flat_map(candidates).find(|path| files::is_executable(path)) else {
        return Err(not_installed(manifest));
    };
    // A script that npm installed needs the `node` beside it, not the first one on the PATH.
    let folder = path
        .parent()
        .filter(|folder| folder.join("node").exists() && on_path.first().is_none_or(|first| first != folder));
    let search_path =
        folder.map_or_else(|| search_path.to_owned(), |folder| format!("{}:{search_path}", folder.display()));
    Ok(Program { path, search_path })
}

fn not_installed(manifest: &Manifest) -> Error {
    let places = [&["the PATH".to_owned()], &manifest.binary.folders[..]].concat();
    let (name, programs) = (&manifest.name, manifest.binary.names.join(" or "));
    let message = format!("{name} is not installed\nlooked for {programs} in: {}", places.join(", "));
    let hint = manifest
        .install
        .as_ref()
        .map_or("install it on that machine".to_owned(), |install| format!("run there: {install}"));
    Error::new(Code::NotInstalled, message).hint(hint)
}

/// The paths that a manifest's pattern stands for, the highest version first where it has a `*`.
pub fn expand(pattern: &str, env: &Env) -> Vec<PathBuf> {
    let home = || env.get("HOME").map_or_else(identity::home, PathBuf::from);
    let mut paths = vec![home()];
    for (index, part) in pattern.split('/').enumerate() {
        paths = match (index, part.strip_prefix('$'), part.split_once('*')) {
            (0, ..) if part.is_empty() => vec!["/".into()],
            (0, ..) if part == "~" => paths,
            (0, Some(variable), _) => env.get(variable).map(PathBuf::from).into_iter().collect(),
            (.., Some((start, end))) => paths.iter().flat_map(|path| matching(path, start, end)).collect(),
            _ => paths.iter().map(|path| path.join(part)).collect(),
        };
    }
    paths
}

fn matching(folder: &Path, start: &str, end: &str) -> Vec<PathBuf> {
    let mut names = files::names_in(folder);
    names.retain(|name| name.starts_with(start) && name.ends_with(end));
    names.sort_by_cached_key(|name| {
        name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect::<Vec<u64>>()
    });
    names.iter().rev().map(|name| folder.join(name)).collect()
}

/// A pipe in its place would never end.
pub fn read_config(path: &str) -> Option<String> {
    Path::new(path).is_file().then(|| std::fs::read_to_string(path).ok())?
}

fn signed_in(manifest: &Manifest, env: &Env) -> Option<bool> {
    let signs = &manifest.sign_in;
    let has_file = signs.files.iter().flat_map(|file| expand(file, env)).any(|file| file.exists());
    let has_variable = signs.env.iter().any(|name| env.get(name).is_some_and(|value| !value.is_empty()));
    let can_tell = manifest.is_bundled() || !signs.files.is_empty() || !signs.env.is_empty();
    can_tell.then_some(manifest.is_bundled() || has_file || has_variable)
}

fn read_versions(root: &Path) -> BTreeMap<String, String> {
    json::parse(&std::fs::read(root.join(VERSIONS_FILE)).unwrap_or_default()).unwrap_or_default()
}

/// What can be told without running anything.
pub fn known(manifests: &[Manifest], env: &Env, root: &Path) -> Vec<AgentInfo> {
    describe(manifests, env, &read_versions(root))
}

fn describe(manifests: &[Manifest], env: &Env, versions: &BTreeMap<String, String>) -> Vec<AgentInfo> {
    let info = |manifest: &Manifest| {
        let program = locate(manifest, env).ok();
        let probed = || versions.get(&program.as_ref()?.fingerprint()).cloned();
        AgentInfo {
            agent: manifest.name.clone(),
            installed: program.is_some(),
            version: if manifest.is_bundled() { Some(env!("CARGO_PKG_VERSION").to_owned()) } else { probed() },
            path: program.map(|program| program.path.to_string_lossy().into_owned()),
            signed_in: signed_in(manifest, env),
            capabilities: manifest.capabilities.complete(),
            modes: manifest.mode_names(),
            unverified: manifest.verified_against.is_none() && !manifest.is_bundled(),
        }
    };
    manifests.iter().map(info).collect()
}

/// Also asks each program whose version is not yet known, all at once.
pub async fn probe(manifests: &[Manifest], env: &Env, root: &Path) -> Vec<AgentInfo> {
    let (mut versions, mut probes) = (read_versions(root), JoinSet::new());
    for manifest in manifests.iter().filter(|manifest| !manifest.binary.version_args.is_empty()) {
        let Some(program) = locate(manifest, env).ok().filter(|found| !versions.contains_key(&found.fingerprint()))
        else {
            continue;
        };
        let mut command = Command::new(&program.path);
        command.args(&manifest.binary.version_args).env_clear().envs(env).env("PATH", &program.search_path);
        probes.spawn(async move {
            let output = process::output_within(command, VERSION_PATIENCE).await?;
            Some((program.fingerprint(), version_in(&String::from_utf8_lossy(&output.stdout))?))
        });
    }
    if !probes.is_empty() {
        versions.extend(probes.join_all().await.into_iter().flatten());
        let _ = files::replace(&root.join(VERSIONS_FILE), &json::line(&versions));
    }
    describe(manifests, env, &versions)
}

fn version_in(output: &str) -> Option<String> {
    let words = output.split_whitespace().map(|word| word.trim_start_matches('v').trim_end_matches([',', '.']));
    words
        .into_iter()
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.'))
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn an_agent_under_nvm_is_found_with_its_own_node() {
        let home = tempfile::tempdir().unwrap();
        for version in ["v9.1.0", "v20.2.0"] {
            let bin = home.path().join(".nvm/versions/node").join(version).join("bin");
            std::fs::create_dir_all(&bin).unwrap();
            for program in ["node", "mine"] {
                std::fs::write(bin.join(program), "").unwrap();
                std::fs::set_permissions(bin.join(program), std::fs::Permissions::from_mode(0o755)).unwrap();
            }
        }
        let mut manifest = Manifest::acp("mine", "mine", &[]);
        let env = Env::from([("HOME".into(), home.path().display().to_string()), ("PATH".into(), "/usr/bin".into())]);
        assert_eq!(locate(&manifest, &env).err().unwrap().code, Code::NotInstalled);

        manifest.binary.folders = vec!["$UNSET/bin".into(), "~/.nvm/versions/node/*/bin".into()];
        let program = locate(&manifest, &env).unwrap();
        let newest = home.path().join(".nvm/versions/node/v20.2.0/bin");
        assert_eq!(program.path, newest.join("mine"));
        assert_eq!(program.search_path, format!("{}:/usr/bin", newest.display()));
    }

    #[test]
    fn versions_are_picked_out_of_banners() {
        for (output, version) in
            [("2.1.3 (Some CLI)", Some("2.1.3")), ("cli v0.7.1.\n", Some("0.7.1")), ("usage", None)]
        {
            assert_eq!(version_in(output).as_deref(), version);
        }
    }
}
