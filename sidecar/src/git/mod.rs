//! Work on repositories, through the `git` program. Everything here blocks.

mod before_merge;
pub mod between_turns;
mod budget;
mod changes;
pub mod checkpoints;
mod command;
mod comparison;
mod confined;
mod conflicts;
mod conversion;
mod conversion_settings;
mod exchange;
mod excludes;
pub mod filtered_edits;
pub mod filters;
mod hints;
mod history;
mod hooks;
mod lfs;
mod nested;
mod new_filters;
mod notes;
pub mod pack;
mod patch;
mod path_filter;
pub mod quarantine;
mod reclaim;
mod revert;
mod review;
mod rewrite;
mod rule_files;
mod scan;
mod snapshot;
mod sparse;
mod stat_cache;
mod stored_forms;
pub mod submodules;
pub mod survey;
#[cfg(test)]
mod tests;
mod tree;
mod unseen;
mod user_edits;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use drover_protocol::domain::lane::Author;
use drover_protocol::format::mask::Masker;
use drover_protocol::{Code, Env, Error, Result};
use drover_system::job::Cancel;
use drover_system::process::SESSION_MARKER;

pub use self::confined::Confinement;
pub use self::history::Repository;
pub use self::path_filter::PathFilter;
use crate::sandbox::Access;

/// Long enough for a clone, a push or a hook that runs tests.
const GIT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// A caller inside a hook has these set, for a repository that is not ours to use.
const FOREIGN: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

#[derive(Debug, Clone)]
pub struct Git {
    pub dir: PathBuf,
    pub env: Env,
    limit: Duration,
    cancel: Cancel,
    program: PathBuf,
    has_hooks: bool,
    may_sign: bool,
    confinement: Option<Arc<Confinement>>,
    /// What a confined git gets to see beside its session's files.
    lent: Vec<(PathBuf, Access)>,
}

impl Git {
    pub fn new(dir: impl Into<PathBuf>, env: &Env) -> Self {
        let mut env = env.clone();
        env.retain(|name, _| !FOREIGN.contains(&name.as_str()) && name != SESSION_MARKER);
        Self {
            dir: dir.into(),
            env,
            limit: GIT_TIMEOUT,
            cancel: Cancel::default(),
            program: "git".into(),
            has_hooks: true,
            may_sign: true,
            confinement: None,
            lent: Vec::new(),
        }
    }

    /// Runs in that sandbox, if there is one, and with its agent's environment.
    #[must_use]
    pub fn confined(self, confinement: Option<Confinement>) -> Self {
        let Some(confinement) = confinement else { return self };
        let env = Self::new(&self.dir, &confinement.env).env;
        Self { env, confinement: Some(Arc::new(confinement)), ..self }
    }

    pub fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    /// Once `cancel` is set, the running call is ended and every later one fails.
    #[must_use]
    pub fn cancelled_by(&self, cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), ..self.clone() }
    }

    /// For steps that must not be left half done.
    fn to_the_end(&self) -> Self {
        self.cancelled_by(&Cancel::default())
    }

    /// For a repository whose files a sandboxed agent has written, which may hold the hooks.
    #[must_use]
    pub fn without_hooks(&self) -> Self {
        Self { has_hooks: false, ..self.clone() }
    }

    /// For commits that stay with a sandboxed agent. They are signed when they land from there.
    #[must_use]
    pub fn without_signing(&self) -> Self {
        Self { may_sign: false, ..self.clone() }
    }

    /// In a partial clone any command may fetch, and the config says with which program.
    #[must_use]
    pub fn without_fetching(&self) -> Self {
        self.with("GIT_NO_LAZY_FETCH", "1").with("GIT_ALLOW_PROTOCOL", "none")
    }

    /// Lets a confined git read this path too.
    #[must_use]
    pub fn seeing(&self, path: &Path) -> Self {
        let mut git = self.clone();
        git.lent.push((path.to_owned(), Access::Read));
        git
    }

    /// `index` is in a scratch folder.
    #[must_use]
    pub fn with_index(&self, index: &Path) -> Self {
        self.with("GIT_INDEX_FILE", index).writing_in(index.parent().unwrap_or(index))
    }

    /// Lets a confined git write in this scratch folder too.
    fn writing_in(&self, folder: &Path) -> Self {
        let mut git = self.clone();
        git.lent.push((folder.to_owned(), Access::Write));
        git
    }

    /// Git where the refs under `refs/drover/` can be written. A sandbox only reads a repository that it shares.
    fn for_own_refs(&self) -> Result<Self> {
        let outside = self.confinement.as_ref().and_then(|it| Some(it.outside(&it.shared()?)));
        let Some(outside) = outside else { return Ok(self.clone()) };
        Ok(Self { limit: self.limit, ..outside?.cancelled_by(&self.cancel) })
    }

    /// Refuses a path that a sandboxed agent has made lead elsewhere, before drover itself opens it.
    pub fn require_held(&self, path: &Path) -> Result<()> {
        if self.confinement.as_ref().is_none_or(|confinement| confinement.holds(path)) {
            return Ok(());
        }
        Err(Error::new(Code::Forbidden, format!("{} leads out of the session's sandbox", path.display()))
            .hint("remove the link there, and try again"))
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

    /// Whether a boolean setting is on.
    pub fn is_set(&self, key: &str) -> bool {
        self.text(&["config", "--bool", key]).is_ok_and(|value| value == "true")
    }

    /// The folder that all worktrees of the repository share.
    pub fn common_dir(&self) -> Result<PathBuf> {
        Ok(self.dir.join(self.text(&["rev-parse", "--git-common-dir"])?))
    }

    /// Where git keeps one of its own files for this worktree.
    pub fn path_of(&self, name: &str) -> Result<PathBuf> {
        let path = self.dir.join(self.text(&["rev-parse", "--git-path", name])?);
        self.require_held(&path).map(|()| path)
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

/// The end of a program's output, with secrets masked.
pub fn output_tail(output: &[u8], env: &Env) -> String {
    const LINES: usize = 100;
    let text = String::from_utf8_lossy(output);
    let mut masker = Masker::default();
    masker.learn_env(env);
    drover_protocol::text::last_lines(&masker.mask(text.trim_end()), LINES)
}

/// The fields of output that `-z` has ended with NULs.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// Input for `-z`.
fn nul_ended<'a>(names: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    names.into_iter().flat_map(|name| [name, b"\0"]).collect::<Vec<_>>().concat()
}

/// Input of one id or name a line.
fn lines<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> Vec<u8> {
    words.into_iter().fold(String::new(), |text, word| text + word.as_ref() + "\n").into_bytes()
}

/// A path as git reads it from a line or a list, whatever bytes it has.
fn quoted(path: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in path {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    text + "\""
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

/// The nearest folder with a `.git`, from this one upwards. An empty one doesn't count: Codex's sandbox leaves those.
pub fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| {
        let own = above.join(".git");
        own.symlink_metadata().is_ok() && !own.read_dir().is_ok_and(|mut names| names.next().is_none())
    })
}
