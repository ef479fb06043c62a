//! What direnv and mise add to the environment when the user's shell enters a folder. Each decides for itself
//! whether the user has allowed the folder's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use drover_protocol::Env;
use drover_protocol::domain::lane::Lane;
use drover_protocol::format::json;
use drover_protocol::sidecar::AllowedEnvFiles;
use drover_system::job::{self, Cancel};
use drover_system::process::SESSION_MARKER;
use drover_system::{files, hash};

use super::detect;
use crate::session::FolderEnv;

const TIMEOUT: Duration = Duration::from_secs(60);

/// With these, direnv would take the folder for loaded, and print nothing.
const DIRENV_STATE: [&str; 4] = ["DIRENV_DIFF", "DIRENV_DIR", "DIRENV_FILE", "DIRENV_WATCHES"];

/// Why a tool has given no variables. It has none of the tool's output, which may hold secrets.
enum Problem {
    NotAllowed,
    Other(String),
}

struct Tool {
    program: &'static str,
    /// It has something to say in and below a folder with one of these.
    files: &'static [&'static str],
    /// Prints an object of variables. A null unsets one.
    export: &'static [&'static str],
    /// Prints whether the folder's files are allowed, which `is_allowed` reads.
    status: &'static [&'static str],
    is_allowed: fn(&str) -> bool,
    allow: &'static str,
}

/// direnv comes last, since an `.envrc` may use what mise provides.
const TOOLS: [Tool; 2] = [
    Tool {
        program: "mise",
        files: &[
            "mise.toml",
            "mise.local.toml",
            ".mise.toml",
            ".mise.local.toml",
            "mise/config.toml",
            ".mise/config.toml",
            ".config/mise.toml",
            ".config/mise/config.toml",
            ".tool-versions",
        ],
        export: &["env", "--json"],
        status: &["trust", "--show"],
        is_allowed: |status| status.contains(": trusted") && !status.contains(": untrusted"),
        allow: "trust",
    },
    Tool {
        program: "direnv",
        files: &[".envrc"],
        export: &["export", "json"],
        status: &["status"],
        // From 2.33 on it prints a number.
        is_allowed: |status| status.lines().any(|line| ["Found RC allowed true", "Found RC allowed 0"].contains(&line)),
        allow: "allow",
    },
];

impl Tool {
    fn files_in(&self, dir: &Path) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(move |name| dir.join(name)).filter(|file| file.is_file())
    }

    fn has_files_in(&self, dir: &Path) -> bool {
        self.files_in(dir).next().is_some()
    }

    /// A lane without files of its own gets the environment of its checkout, which may have untracked ones.
    fn folder_to_load(&self, dir: &Path, lane: Option<&Lane>) -> Option<PathBuf> {
        let in_checkout = lane.and_then(|lane| {
            let has_own = dir.ancestors().take_while(|it| it.starts_with(&lane.root)).any(|it| self.has_files_in(it));
            let counterpart = Path::new(&lane.repo).join(dir.strip_prefix(&lane.root).ok()?);
            (!has_own && counterpart.is_dir()).then_some(counterpart)
        });
        let dir = in_checkout.unwrap_or_else(|| dir.to_owned());
        dir.ancestors().any(|it| self.has_files_in(it)).then_some(dir)
    }

    fn command(&self, args: &[&str], dir: &Path, env: &Env) -> Option<Command> {
        let mut command = Command::new(detect::programs_named(self.program, env).next()?);
        command.args(args).current_dir(dir).env_clear().envs(env.iter().filter(|(name, _)| !is_direnv_state(name)));
        // Entering a folder installs nothing.
        command.env("PWD", dir).env("MISE_AUTO_INSTALL", "false");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Some(command)
    }

    fn output(&self, args: &[&str], dir: &Path, env: &Env) -> Option<Output> {
        job::run(self.command(args, dir, env)?, b"", TIMEOUT).ok()?
    }

    fn warning(&self, problem: Problem, dir: &Path) -> String {
        let Self { program, allow, .. } = self;
        let (problem, advice) = match problem {
            Problem::NotAllowed => (
                "has a file that is not allowed".to_owned(),
                format!("If you trust it, run {program} {allow} there, and in the home for later lanes"),
            ),
            Problem::Other(problem) => (problem, format!("Run {program} {} there to see why", self.export.join(" "))),
        };
        tracing::warn!("{program} {problem}");
        format!("{program} {problem} in {}, so its variables are missing. {advice}", dir.display())
    }

    /// The hash of its files in `dir`, by name and content.
    fn fingerprint(&self, dir: &Path) -> Option<String> {
        let describe = |file: PathBuf| Some((file.strip_prefix(dir).ok()?.to_owned(), hash::of_file(&file).ok()?));
        let files: Vec<_> = self.files_in(dir).map(describe).collect::<Option<_>>()?;
        (!files.is_empty()).then(|| hash::of_bytes(&json::line(&files)))
    }
}

fn is_direnv_state(name: &str) -> bool {
    DIRENV_STATE.contains(&name)
}

/// Blocks, perhaps for minutes. A tool that is not installed is left out in silence, as in a shell.
pub fn load(dir: &Path, lane: Option<&Lane>, env: &Env, cancel: &Cancel) -> FolderEnv {
    let mut loaded = FolderEnv::default();
    for tool in &TOOLS {
        let Some(dir) = tool.folder_to_load(dir, lane) else { continue };
        let mut env = env.clone();
        loaded.apply_to(&mut env);
        let Some(command) = tool.command(tool.export, &dir, &env) else { continue };
        match export(command, cancel) {
            Ok(mut changes) => {
                // The marker is how `stop` finds what a command has started.
                changes.retain(|name, _| !is_direnv_state(name) && name != SESSION_MARKER);
                loaded.changes.extend(changes);
            }
            Err(problem) => loaded.warnings.push(tool.warning(problem, &dir)),
        }
    }
    loaded
}

fn export(command: Command, cancel: &Cancel) -> Result<BTreeMap<String, Option<String>>, Problem> {
    let output = match job::run_unless(cancel, command, b"", TIMEOUT) {
        Ok(Some(output)) => output,
        Ok(None) if cancel.is_set() => return Err(Problem::Other("was cut short".to_owned())),
        Ok(None) => return Err(Problem::Other(format!("took more than {} s", TIMEOUT.as_secs()))),
        Err(cause) => return Err(Problem::Other(format!("can't be run ({cause})"))),
    };
    let said = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() && ["is blocked", "not trusted"].iter().any(|words| said.contains(words)) {
        return Err(Problem::NotAllowed);
    }
    // direnv exits with 0 after an `.envrc` has failed.
    if !output.status.success() || said.contains("direnv: error") {
        return Err(Problem::Other("has failed".to_owned()));
    }
    if output.stdout.is_empty() {
        return Ok(BTreeMap::new());
    }
    json::parse(&output.stdout).map_err(|_| Problem::Other("has printed no variables".to_owned()))
}

/// Adds the folder's variables for a command. Returns a line for each tool that has failed.
pub fn add_to(env: &mut Env, dir: &Path, lane: Option<&Lane>) -> String {
    let loaded = load(dir, lane, env, &Cancel::default());
    loaded.apply_to(env);
    loaded.warnings.iter().flat_map(|warning| ["warning: ", warning, "\n"]).collect()
}

/// Each tool with each folder from `subfolder` up to `root`.
fn places(root: &Path, subfolder: &str) -> Vec<(&'static Tool, PathBuf)> {
    let with_tools = |folder: &Path| TOOLS.each_ref().map(|tool| (tool, root.join(folder)));
    Path::new(subfolder).ancestors().filter(|folder| files::stays_below(folder)).flat_map(with_tools).collect()
}

/// What the user has allowed in a checkout.
pub fn allowed_in(root: &Path, subfolder: &str, env: &Env) -> AllowedEnvFiles {
    let allowed = |(tool, dir): (&Tool, PathBuf)| {
        let fingerprint = tool.fingerprint(&dir)?;
        (tool.is_allowed)(&String::from_utf8_lossy(&tool.output(tool.status, &dir, env)?.stdout)).then_some(fingerprint)
    };
    let fingerprints = places(root, subfolder).into_iter().filter_map(allowed).collect();
    AllowedEnvFiles { subfolder: subfolder.to_owned(), fingerprints }
}

/// Both tools allow a file by its path. So this allows a lane's copies, where they are the same as the user's.
pub fn allow_copies(allowed: &AllowedEnvFiles, root: &Path, env: &Env) {
    for (tool, dir) in places(root, &allowed.subfolder) {
        if tool.fingerprint(&dir).is_some_and(|fingerprint| allowed.fingerprints.contains(&fingerprint)) {
            // A failure shows as a warning when the agent starts.
            tool.output(&[tool.allow], &dir, env);
        }
    }
}
