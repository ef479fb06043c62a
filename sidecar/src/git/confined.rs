//! Git for a sandboxed session. Its agent can make a repository, a filter or a hook name any
//! program, so git runs in a sandbox like the agent's.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use drover_protocol::domain::lane::Lane;
use drover_protocol::{Code, Env, Error, Result};

use super::{Git, fields, lossy};
use crate::machine::detect;
use crate::sandbox::{self, Access, Mounts, Outgoing, Shared};
use crate::session::Config;

/// The settings that name a file which git reads.
const NAMED_FILES: [&str; 3] = ["core.excludesfile", "core.attributesfile", "core.hookspath"];

#[derive(Debug)]
pub struct Confinement {
    config: Config,
    pub(super) lane: Option<Lane>,
    /// The agent's environment, since programs that the agent controls can read it.
    pub(super) env: Env,
    /// Holds the [`Outgoing`] folder.
    session_dir: PathBuf,
    settings: OnceLock<Vec<PathBuf>>,
}

impl Confinement {
    /// None for a session that has no sandbox.
    pub fn of(config: &Config, lane: Option<&Lane>, session_dir: &Path, inherited: &Env) -> Option<Self> {
        config.sandbox.as_ref().map(|_| Self {
            config: config.clone(),
            lane: lane.cloned(),
            env: config.agent_env(inherited, None),
            session_dir: session_dir.to_owned(),
            settings: OnceLock::new(),
        })
    }

    /// The folder that the agent may write in.
    pub(super) fn folder(&self) -> &Path {
        Path::new(self.lane.as_ref().map_or(&self.config.dir, |lane| &lane.root))
    }

    pub(super) fn shared(&self) -> Option<Shared> {
        Mounts::shared_by(&self.config, self.lane.as_ref(), &self.env)
    }

    pub(super) fn outgoing(&self) -> Outgoing {
        Outgoing::of(&self.session_dir)
    }

    /// Git outside the sandbox, on the shared repository and with no worktree. For objects and refs only.
    pub(super) fn outside(&self, shared: &Shared) -> Result<Git> {
        let missing =
            || Error::new(Code::NotInstalled, "can't run git: it is not on the PATH").hint("install git there");
        let program = self.mounts()?.trusted_program("git", &self.env).ok_or_else(missing)?;
        let git = Git { program, ..Git::new(&shared.common, &self.env) };
        Ok(git.without_hooks().without_fetching().with("GIT_DIR", &shared.common))
    }

    fn mounts(&self) -> Result<Mounts> {
        Mounts::for_git(&self.config, self.lane.as_ref(), &self.outgoing(), &self.env)
    }

    /// `lent` are paths of drover's own, which this one command needs.
    pub(super) fn command(&self, dir: &Path, lent: &[(PathBuf, Access)]) -> Result<Command> {
        let mut mounts = self.mounts()?;
        for path in self.settings.get_or_init(|| self.users_settings(&mounts)) {
            mounts.add(path.clone(), Access::Read);
        }
        for (path, access) in lent {
            mounts.add(path.clone(), access.clone());
        }
        let mut command = sandbox::bubblewrap(dir, &mounts, &self.env)?;
        // The session's folder is a mount of its own there, and its repository may be above it.
        command.args(["env", "GIT_DISCOVERY_ACROSS_FILESYSTEM=1", "git"]);
        Ok(command)
    }

    /// The files that the user's git config includes or names. Without them, `land` would commit what they ignore.
    fn users_settings(&self, mounts: &Mounts) -> Vec<PathBuf> {
        let Some(program) = mounts.trusted_program("git", &self.env) else { return Vec::new() };
        let git = Git { program, ..Git::new(self.folder(), &self.env) };
        let listed = git.call(&["config", "--global", "--includes", "--show-origin", "--list", "-z"]).bytes();
        let listed = listed.unwrap_or_default();
        let named = |field: String| {
            let setting = field.split_once('\n').filter(|(key, _)| NAMED_FILES.contains(key));
            let path = field.strip_prefix("file:").or(setting.map(|(_, value)| value))?;
            path.starts_with(['/', '~']).then(|| detect::expand(path, &self.env))
        };
        fields(&listed).map(lossy).filter_map(named).flatten().collect()
    }

    /// Whether a path that git has named leads to the session's own folder or repository.
    pub(super) fn holds(&self, path: &Path) -> bool {
        let Some(real) =
            path.ancestors().find(|it| it.symlink_metadata().is_ok()).and_then(|it| it.canonicalize().ok())
        else {
            return false;
        };
        let is_shared = |shared: Shared| real.starts_with(shared.common) || real.starts_with(shared.top);
        real.starts_with(self.folder()) || self.shared().is_some_and(is_shared)
    }
}
