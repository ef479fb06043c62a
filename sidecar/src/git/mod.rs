//! Work on repositories, through the `git` program. Everything here blocks.

pub mod checkpoints;
pub mod pack;
mod revert;
mod snapshot;
pub mod submodules;
pub mod survey;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use drover_protocol::lane::Author;
use drover_protocol::mask::Masker;
use drover_protocol::sidecar::Env;
use drover_protocol::{Code, Error, Result};
use drover_system::job;
use drover_system::process::SESSION_MARKER;

/// Long enough for a clone, a push or a hook that runs tests.
const PATIENCE: Duration = Duration::from_secs(30 * 60);

/// A caller inside a hook has these set, for a repository that is not ours to use.
const FOREIGN: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

#[derive(Debug, Clone)]
pub struct Git {
    pub dir: PathBuf,
    pub env: Env,
    limit: Duration,
}

pub struct Call<'a> {
    git: &'a Git,
    verb: String,
    command: Command,
    input: &'a [u8],
}

impl Git {
    pub fn new(dir: impl Into<PathBuf>, env: &Env) -> Self {
        let mut env = env.clone();
        env.retain(|name, _| !FOREIGN.contains(&name.as_str()) && name != SESSION_MARKER);
        Self { dir: dir.into(), env, limit: PATIENCE }
    }

    #[must_use]
    pub fn at(&self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), ..self.clone() }
    }

    #[must_use]
    pub fn with(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.env.insert(name.to_owned(), value.as_ref().to_string_lossy().into_owned());
        git
    }

    /// Commits under git's own identity, if it has one.
    #[must_use]
    pub fn signing_as(&self, fallback: Option<&Author>) -> Self {
        if self.author().is_some() {
            return self.clone();
        }
        let (name, email) = fallback.map_or(("drover", "drover@localhost"), |it| (&it.name, &it.email));
        let authored = self.with("GIT_AUTHOR_NAME", name).with("GIT_AUTHOR_EMAIL", email);
        authored.with("GIT_COMMITTER_NAME", name).with("GIT_COMMITTER_EMAIL", email)
    }

    pub fn author(&self) -> Option<Author> {
        let ident = self.call(&["-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT"]).text().ok()?;
        let (name, rest) = ident.split_once(" <")?;
        Some(Author { name: name.to_owned(), email: rest.split_once('>')?.0.to_owned() })
    }

    pub fn call(&self, args: &[&str]) -> Call<'_> {
        let mut command = Command::new("git");
        // Upkeep would go on in the background, as a process that nobody owns.
        command.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.safecrlf=false"]).args(args);
        command.current_dir(&self.dir).env_clear().envs(&self.env);
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0"), ("LANGUAGE", "en")]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let verb = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('='));
        Call { git: self, verb: verb.map(|&verb| verb.to_owned()).unwrap_or_default(), command, input: &[] }
    }

    pub fn run(&self, args: &[&str]) -> Result<()> {
        self.call(args).bytes().map(drop)
    }

    pub fn text(&self, args: &[&str]) -> Result<String> {
        self.call(args).text()
    }

    pub fn succeeds(&self, args: &[&str]) -> bool {
        self.run(args).is_ok()
    }

    /// The id of the object with this name, if there is one.
    pub fn resolve(&self, name: &str) -> Option<String> {
        self.text(&["rev-parse", "--quiet", "--verify", "--end-of-options", name]).ok()
    }

    pub fn has_commit(&self, id: &str) -> bool {
        self.resolve(&format!("{id}^{{commit}}")).is_some()
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        self.succeeds(&["merge-base", "--is-ancestor", "--end-of-options", older, newer])
    }

    pub fn set_ref(&self, name: &str, id: &str) -> Result<()> {
        self.run(&["-c", "core.hooksPath=/dev/null", "update-ref", "--", name, id])
    }

    /// Where git keeps one of its own files for this worktree.
    pub fn path_of(&self, name: &str) -> Result<PathBuf> {
        Ok(self.dir.join(self.text(&["rev-parse", "--git-path", name])?))
    }

    /// The paths below this folder in which two trees differ, from the top of the worktree.
    pub fn changed_files(&self, old: &str, new: &str) -> Result<Vec<String>> {
        self.names(&["diff-tree", "-r", "-z", "--name-only", old, new, "--", "."])
    }

    /// What a command with `-z` lists.
    pub fn names(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(fields(&self.call(args).bytes()?).map(lossy).collect())
    }
}

impl<'a> Call<'a> {
    #[must_use]
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    #[must_use]
    pub fn args(mut self, args: &[&str]) -> Self {
        self.command.args(args);
        self
    }

    #[must_use]
    pub fn input(self, input: &'a [u8]) -> Self {
        Self { input, ..self }
    }

    #[must_use]
    pub fn reading(mut self, file: File) -> Self {
        self.command.stdin(file);
        self
    }

    #[must_use]
    pub fn writing(mut self, file: File) -> Self {
        self.command.stdout(file);
        self
    }

    /// A git that exits with one of `also_fine` has not failed.
    pub fn output(self, also_fine: &[i32]) -> Result<Output> {
        let Self { git, verb, command, input } = self;
        let output = match job::run(command, input, git.limit) {
            Ok(Some(output)) => output,
            Ok(None) => {
                let message = format!("git {verb} took more than {} s in {}", git.limit.as_secs(), git.dir.display());
                return Err(Error::new(Code::Timeout, message));
            }
            Err(_) if !git.dir.is_dir() => {
                return Err(Error::new(Code::NoSuchDir, format!("{} is gone", git.dir.display())));
            }
            Err(cause) => {
                return Err(Error::new(Code::NotInstalled, format!("can't run git: {cause}")).hint("install git there"));
            }
        };
        if output.status.success() || output.status.code().is_some_and(|code| also_fine.contains(&code)) {
            return Ok(output);
        }
        let said = last_words(if output.stderr.is_empty() { &output.stdout } else { &output.stderr }, &git.env);
        Err(Error::new(Code::GitFailed, format!("git {verb} failed in {}\n{said}", git.dir.display()))
            .hint("mend what git names there, and try again"))
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        self.output(&[]).map(|output| output.stdout)
    }

    /// Without its last newline.
    pub fn text(self) -> Result<String> {
        self.bytes().map(|bytes| lossy(bytes.strip_suffix(b"\n").unwrap_or(&bytes)))
    }
}

/// The end of a program's output, with secrets masked.
pub fn last_words(output: &[u8], env: &Env) -> String {
    const LINES: usize = 40;
    let (text, mut masker) = (String::from_utf8_lossy(output), Masker::default());
    masker.learn_env(env);
    let text = masker.mask(text.trim_end());
    let lines: Vec<&str> = text.lines().map(|line| &line[..line.floor_char_boundary(500)]).collect();
    lines[lines.len().saturating_sub(LINES)..].join("\n")
}

/// The fields of output that `-z` has ended with NULs.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

pub fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(<OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes))
}

/// Refuses anything else where git expects an object's id, since that may come from another machine.
pub fn object_id(text: &str) -> Result<&str> {
    let is_id = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_id { Ok(text) } else { Err(Error::new(Code::BadRequest, format!("{text:?} is not the id of a git object"))) }
}
