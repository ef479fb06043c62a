//! Finds agents' programs, their versions, and signs of a login.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use drover_capabilities::Manifest;
use drover_protocol::domain::agent::AgentInfo;
use drover_protocol::format::json;
use drover_protocol::{Code, Env, Error, Result};
use drover_system::log::OrLog;
use drover_system::{clock, files, hash, identity, process};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::programs;

/// The time limit for probing all the programs of one agent.
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
const KEPT_OUTPUT_CHARS: usize = 64 << 10;

/// By [`fingerprint`]. It is a cache: one that can't be read is made anew.
const PROBES_FILE: &str = "probes.json";

type Probes = BTreeMap<String, Printed>;

#[derive(Clone, Serialize, Deserialize)]
struct Printed {
    version: String,
    help: String,
}

impl Printed {
    fn is_of(&self, manifest: &Manifest) -> bool {
        manifest.binary.marker.as_ref().is_none_or(|marker| self.version.contains(marker) || self.help.contains(marker))
    }
}

pub struct Program {
    pub path: PathBuf,
    /// The `PATH` to run it with.
    pub search_path: String,
    /// Unknown until it has been probed.
    printed: Option<Printed>,
}

impl Program {
    pub fn command(&self, env: &Env) -> Command {
        let mut command = Command::new(&self.path);
        command.env_clear().envs(env).env("PATH", &self.search_path);
        command
    }

    pub fn version(&self) -> Option<String> {
        version_in(&self.printed.as_ref()?.version)
    }

    /// The manifest as it holds for this version.
    pub fn narrow(&self, manifest: Manifest) -> Manifest {
        match self.printed.as_ref().filter(|printed| !printed.help.is_empty()) {
            Some(printed) => manifest.narrowed_by(&printed.help),
            None => manifest,
        }
    }
}

fn file_print(path: &Path) -> String {
    let file = path.metadata().and_then(|file| Ok((file.len(), clock::millis(file.modified()?)))).unwrap_or_default();
    format!("{} {file:?}", path.display())
}

fn fingerprint(path: &Path, manifest: &Manifest) -> String {
    format!("{} {:?}", file_print(path), [&manifest.binary.version_args, &manifest.binary.help_args])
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

/// The first program that is not known to be another of the same name. `root` is the machine's state folder.
pub fn locate(manifest: &Manifest, env: &Env, root: &Path) -> Result<Program> {
    if manifest.is_bundled() {
        let path = process::own_binary().map_err(|cause| Error::io("find drover's own binary", cause))?;
        return Ok(Program { path, search_path: search_path(env).to_owned(), printed: None });
    }
    let probes = read_probes(root);
    let mut others = String::new();
    for path in candidates(manifest, env, root) {
        let printed = probes.get(&fingerprint(&path, manifest)).cloned();
        if printed.as_ref().is_none_or(|printed| printed.is_of(manifest)) {
            return Ok(Program { printed, ..program_at(path, env) });
        }
        others += &format!("\n{} is another program", path.display());
    }
    let places = [&["the PATH".to_owned()], &manifest.binary.folders[..]].concat();
    let name = &manifest.name;
    let programs = manifest.binary.names.join(" or ");
    let message = format!("{name} is not installed\nlooked for {programs} in: {}{others}", places.join(", "));
    Err(Error::new(Code::NotInstalled, message).hint(manifest.install_hint()))
}

fn search_path(env: &Env) -> &str {
    env.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str)
}

/// A relative entry would pick a program out of the project that the agent works on.
pub fn on_path(env: &Env) -> Vec<PathBuf> {
    std::env::split_paths(search_path(env)).filter(|folder| folder.is_absolute()).collect()
}

/// Each program of this name on the PATH, in its order.
pub(crate) fn programs_named(name: &str, env: &Env) -> impl Iterator<Item = PathBuf> {
    on_path(env).into_iter().map(move |folder| folder.join(name)).filter(|path| files::is_executable(path))
}

/// What the user has located comes first, then what drover has installed.
fn candidates(manifest: &Manifest, env: &Env, root: &Path) -> Vec<PathBuf> {
    if let Some(version) = &manifest.binary.on_trial {
        return programs::program_of(manifest, version, root).into_iter().collect();
    }
    let vendors = manifest.binary.folders.iter().flat_map(|folder| expand(folder, env)).collect();
    let folders = [vec![programs::installed_bin(manifest, root)], on_path(env), vendors].concat();
    let named = |name: &String| {
        let is_path = name.contains('/') || name.starts_with('$');
        if is_path { expand(name, env) } else { folders.iter().map(|folder| folder.join(name)).collect() }
    };
    let all = programs::located(manifest, root).into_iter().chain(manifest.binary.names.iter().flat_map(named));
    let mut seen = HashSet::new();
    all.filter(|path| files::is_executable(path) && seen.insert(path.clone())).collect()
}

fn program_at(path: PathBuf, env: &Env) -> Program {
    // A script that npm installed needs the `node` beside it, not the first one on the PATH.
    let is_first = |folder: &Path| on_path(env).first().is_some_and(|first| first == folder);
    let folder = path.parent().filter(|folder| folder.join("node").exists() && !is_first(folder));
    let search_path = folder.map(|folder| format!("{}:", folder.display())).unwrap_or_default() + search_path(env);
    Program { path, search_path, printed: None }
}

/// The paths that a manifest's pattern stands for, the highest version first where it has a `*`.
pub fn expand(pattern: &str, env: &Env) -> Vec<PathBuf> {
    let home = || env.get("HOME").map_or_else(identity::home, PathBuf::from);
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    match (first, first.strip_prefix('$')) {
        ("", _) => expand_in("/".into(), rest),
        ("~", _) => expand_in(home(), rest),
        (_, Some(variable)) => env.get(variable).map(|folder| expand_in(folder.into(), rest)).unwrap_or_default(),
        _ => expand_in(home(), pattern),
    }
}

pub fn expand_in(folder: PathBuf, pattern: &str) -> Vec<PathBuf> {
    pattern.split_terminator('/').fold(vec![folder], |paths, part| match part.split_once('*') {
        Some((start, end)) => paths.iter().flat_map(|path| matching(path, start, end)).collect(),
        None => paths.iter().map(|path| path.join(part)).collect(),
    })
}

fn matching(folder: &Path, start: &str, end: &str) -> Vec<PathBuf> {
    let mut names = files::names_in(folder);
    names.retain(|name| name.starts_with(start) && name.ends_with(end));
    names.sort_by_cached_key(|name| {
        name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect::<Vec<u64>>()
    });
    names.iter().rev().map(|name| folder.join(name)).collect()
}

/// A name such as `*.toml` gives all those files, one after the other.
pub fn read_config(path: &str) -> Option<String> {
    // A pipe in its place would never end.
    let read = |path: &Path| path.is_file().then(|| std::fs::read_to_string(path).ok())?;
    let Some((folder, end)) = path.rsplit_once("/*").filter(|(_, end)| !end.contains('/')) else {
        return read(Path::new(path));
    };
    Some(matching(Path::new(folder), "", end).iter().filter_map(|path| read(path)).collect::<Vec<_>>().join("\n"))
}

pub fn signed_in(manifest: &Manifest, env: &Env) -> Option<bool> {
    let signs = &manifest.sign_in;
    let variable = &manifest.account.variable;
    let in_account = |file: &&String| env.contains_key(variable) && file.starts_with(&format!("${variable}/"));
    let is_redirected = signs.files.iter().any(|file| in_account(&file));
    let files = signs.files.iter().filter(|file| !is_redirected || in_account(file));
    let has_file = files.flat_map(|file| expand(file, env)).any(|file| file.exists());
    let has_variable = signs.env.iter().any(|name| env.get(name).is_some_and(|value| !value.is_empty()));
    let is_in_keychain = |service: &String| {
        let of_account = env.get(variable).map(|folder| format!("-{}", &hash::of_bytes(folder.as_bytes())[..8]));
        identity::has_keychain_item(&format!("{service}{}", of_account.unwrap_or_default()), env)
    };
    if manifest.is_bundled() || has_file || has_variable || signs.keychain.as_ref().is_some_and(is_in_keychain) {
        return Some(true);
    }
    // If the manifest names no login file, a missing key doesn't show that the agent is signed out.
    (!signs.files.is_empty()).then_some(false)
}

fn read_probes(root: &Path) -> Probes {
    json::parse(&std::fs::read(root.join(PROBES_FILE)).unwrap_or_default()).unwrap_or_default()
}

/// What is known of each agent without running its program.
pub fn known(manifests: &[Manifest], env: &Env, root: &Path) -> Vec<AgentInfo> {
    manifests.iter().map(|manifest| describe(manifest.clone(), env, root)).collect()
}

pub fn describe(mut manifest: Manifest, env: &Env, root: &Path) -> AgentInfo {
    let program = locate(&manifest, env, root).ok();
    if let Some(program) = &program {
        manifest = program.narrow(manifest);
    }
    let own_version = manifest.is_bundled().then(|| env!("CARGO_PKG_VERSION").to_owned());
    AgentInfo {
        passed_check: program.as_ref().and_then(|it| programs::passed_check(&manifest, &it.version()?, root)),
        agent: manifest.name.clone(),
        installed: program.is_some(),
        version: own_version.or_else(|| program.as_ref()?.version()),
        path: program.map(|program| program.path.to_string_lossy().into_owned()),
        signed_in: signed_in(&manifest, env),
        capabilities: manifest.capabilities.complete(),
        modes: manifest.mode_names(),
        mode_help: manifest.mode_help(),
        unverified: manifest.verified_against.is_none() && !manifest.is_bundled(),
    }
}

/// Like [`known`], after running each program that has not been probed yet.
pub async fn probe(manifests: &[Manifest], env: &Env, root: &Path) -> Vec<AgentInfo> {
    let mut probing = JoinSet::new();
    for manifest in manifests.iter().filter(|manifest| !manifest.is_bundled()) {
        probing.spawn(probe_one(manifest.clone(), env.clone(), root.to_owned()));
    }
    probing.join_all().await;
    known(manifests, env, root)
}

/// Goes on to the next program for as long as they turn out to be others of the same name.
async fn probe_one(manifest: Manifest, env: Env, root: PathBuf) -> Option<()> {
    let deadline = Instant::now() + PROBE_TIMEOUT;
    while let Some(program) = locate(&manifest, &env, &root).ok().filter(|program| program.printed.is_none()) {
        let print = async |args: &[String]| {
            if args.is_empty() {
                return Some((true, String::new()));
            }
            let mut command = program.command(&env);
            command.args(args).envs(&manifest.launch.env);
            let output = process::output_within(command, deadline.checked_duration_since(Instant::now())?).await?;
            let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
                .chars()
                .take(KEPT_OUTPUT_CHARS)
                .collect();
            Some((output.status.success(), text))
        };
        let (version, help) = tokio::join!(print(&manifest.binary.version_args), print(&manifest.binary.help_args));
        // A failure is not stored. The program may only lack its `node`, and work the next time.
        let (true, version) = version? else { return None };
        let (_, help) = help?;
        let mut probes = read_probes(&root);
        probes.retain(|key, _| {
            !key.starts_with(&format!("{} (", program.path.display())) || key.starts_with(&file_print(&program.path))
        });
        probes.insert(fingerprint(&program.path, &manifest), Printed { version, help });
        files::replace(&root.join(PROBES_FILE), &json::line(&probes)).or_log("save what an agent's program printed")?;
    }
    Some(())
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
        assert_eq!(locate(&manifest, &env, home.path()).err().unwrap().code, Code::NotInstalled);

        manifest.binary.folders = vec!["$UNSET/bin".into(), "~/.nvm/versions/node/*/bin".into()];
        let program = locate(&manifest, &env, home.path()).unwrap();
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
