//! What a sandbox holds: the system and the agent's programs to read, and its folder and its own
//! config to write.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use drover_protocol::broker::SOCKET_VARIABLE;
use drover_protocol::domain::access::SHIMS_VARIABLE;
use drover_protocol::domain::lane::Lane;
use drover_protocol::{Code, Env, Error, Result};
use drover_system::log::OrLog;
use drover_system::{files, identity, process};

use super::repository::{self, Outgoing, Shared};
use crate::machine::detect::{self, Program};
use crate::session::{Config, GIVEN_FOLDER};

const SYSTEM: [&str; 11] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/nix", "/snap"];
const GIT_SETTINGS: [&str; 4] =
    ["~/.gitconfig", "~/.config/git/config", "~/.config/git/ignore", "~/.config/git/attributes"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Access {
    /// A folder of the sandbox's own, which is gone when it ends.
    Empty,
    Read,
    Write,
    /// Another folder is shown in its place.
    ReadFrom(PathBuf),
    WriteTo(PathBuf),
}

pub struct Mounts {
    /// A folder comes before what is in it.
    all: BTreeMap<PathBuf, Access>,
    /// The home and drover's state, which nothing may let in whole.
    private: Vec<PathBuf>,
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

impl Mounts {
    pub fn for_session(config: &Config, lane: Option<&Lane>, program: &Program, env: &Env) -> Result<Self> {
        Self::for_agent(config, lane, program, env, &config.root.join("sessions").join(&config.session_id))
    }

    /// `session` is the folder of the keeper's files.
    pub fn for_agent(
        config: &Config,
        lane: Option<&Lane>,
        program: &Program,
        env: &Env,
        session: &Path,
    ) -> Result<Self> {
        let top = Path::new(lane.map_or(&config.dir, |lane| &lane.root));
        let mut mounts = Self::around(top, config, env)?;
        mounts.add_users_paths(config, env)?;
        mounts.add_programs(Some(program), env);
        match mounts.shared(top, lane).filter(|shared| shared.top == top) {
            Some(shared) => mounts.all.extend(shared.mounts(&Outgoing::of(session), true)),
            None => mounts.all.extend(repository::own_mounts(top)),
        }
        mounts.add_keepers_files(session, env);
        Ok(mounts)
    }

    /// For drover's own git, which also reads a repository above the session's folder.
    pub fn for_git(config: &Config, lane: Option<&Lane>, outgoing: &Outgoing, env: &Env) -> Result<Self> {
        let top = Path::new(lane.map_or(&config.dir, |lane| &lane.root));
        let mut mounts = Self::around(top, config, env)?;
        // A path that has gone since must not keep the work from landing.
        let _ = mounts.add_users_paths(config, env);
        mounts.add_programs(None, env);
        let Some(shared) = mounts.shared(top, lane) else {
            mounts.all.extend(repository::own_mounts(top));
            return Ok(mounts);
        };
        mounts.all.extend(shared.mounts(outgoing, shared.top == top));
        for above in top.ancestors().skip(1).take_while(|above| above.starts_with(&shared.top)) {
            for name in [".gitignore", ".gitattributes"] {
                mounts.add(above.join(name), Access::Read);
            }
        }
        Ok(mounts)
    }

    /// For a workflow's command. It reads a repository above its folder, and can't commit there.
    pub fn for_job(config: &Config, outgoing: &Outgoing, env: &Env) -> Result<Self> {
        let top = Path::new(&config.dir);
        let mut mounts = Self::around(top, config, env)?;
        mounts.add_users_paths(config, env)?;
        mounts.add_programs(None, env);
        match mounts.shared(top, None).filter(|shared| shared.top == top) {
            Some(shared) => mounts.all.extend(shared.mounts(outgoing, false)),
            None => mounts.all.extend(repository::own_mounts(top)),
        }
        Ok(mounts)
    }

    /// The repository that the session shares with others, if there is one.
    pub fn shared_by(config: &Config, lane: Option<&Lane>, env: &Env) -> Option<Shared> {
        let top = Path::new(lane.map_or(&config.dir, |lane| &lane.root));
        let mut mounts = Self::around(top, config, env).ok()?;
        let _ = mounts.add_users_paths(config, env);
        mounts.shared(top, lane)
    }

    /// Outside a lane, the agent could have made up a repository wherever it may write.
    fn shared(&self, top: &Path, lane: Option<&Lane>) -> Option<Shared> {
        Shared::of(top, lane).filter(|shared| lane.is_some() || !self.is_writable(&shared.common))
    }

    /// `top` is the folder that the agent may write in.
    fn around(top: &Path, config: &Config, env: &Env) -> Result<Self> {
        let homes =
            detect::expand("~", env).into_iter().chain([identity::home()]).filter(|home| home.parent().is_some());
        let host = config.root.parent().filter(|above| above.join("host.db").exists() || above.ends_with(".drover"));
        let private: Vec<PathBuf> =
            homes.chain([host.unwrap_or(&config.root).to_owned()]).flat_map(|path| [real(&path), path]).collect();
        let mut mounts = Self { all: SYSTEM.map(|path| (path.into(), Access::Read)).into(), private };
        let scratch = ["/tmp", "/var/tmp", "/run"].map(PathBuf::from).into_iter().chain(detect::expand("$TMPDIR", env));
        mounts.all.extend(scratch.chain(mounts.private.clone()).map(|path| (path, Access::Empty)));

        if mounts.would_expose(top) {
            let message =
                format!("{} can't be a sandbox's folder, since it holds your home or drover's state", top.display());
            return Err(Error::new(Code::NoSandbox, message).hint("name a project with --dir, or use --lane"));
        }
        mounts.all.insert(top.to_owned(), Access::Write);
        mounts.add_own_files(config, env);
        Ok(mounts)
    }

    pub fn in_order(&self) -> impl Iterator<Item = (&PathBuf, &Access)> {
        self.all.iter()
    }

    fn access_to(&self, path: &Path) -> Option<Access> {
        path.ancestors().find_map(|above| self.all.get(above).cloned())
    }

    /// The first program of this name on the PATH that the agent can't have replaced.
    pub fn trusted_program(&self, name: &str, env: &Env) -> Option<PathBuf> {
        detect::programs_named(name, env).find(|path| !self.is_writable(path))
    }

    fn is_writable(&self, path: &Path) -> bool {
        [path, &real(path)].into_iter().any(|path| self.access_to(path) == Some(Access::Write))
    }

    fn would_expose(&self, path: &Path) -> bool {
        self.private.iter().any(|private| private.starts_with(real(path)))
    }

    /// A path that the sandbox sees already is not mounted again: the agent may have made it a link to anywhere.
    pub fn add(&mut self, path: PathBuf, access: Access) {
        let has_it = self.access_to(&path).is_some_and(|known| known == access || known == Access::Write);
        if !has_it && path.is_absolute() && path.exists() && !self.would_expose(&path) {
            self.all.insert(path, access);
        }
    }

    fn add_own_files(&mut self, config: &Config, env: &Env) {
        let own = &config.manifest.sandbox;
        let account = env.get(&config.manifest.account.variable).map(PathBuf::from);
        if let Some(folder) = account.filter(|folder| folder.starts_with(config.accounts_dir())) {
            self.add(folder, Access::Write);
        }
        for pattern in &own.write {
            for path in detect::expand(pattern, env) {
                if pattern.ends_with('/') && !path.exists() {
                    files::private_dir(&path).or_log("make a folder that the sandboxed agent writes in");
                }
                self.add(path, Access::Write);
            }
        }
        let read = own.read.iter().map(String::as_str).chain(config.manifest.skills.as_deref()).chain(GIT_SETTINGS);
        for path in read.flat_map(|pattern| detect::expand(pattern, env)) {
            self.add(path, Access::Read);
        }
    }

    fn add_users_paths(&mut self, config: &Config, env: &Env) -> Result<()> {
        let Some(sandbox) = &config.sandbox else { return Ok(()) };
        for (patterns, access) in [(&sandbox.write, Access::Write), (&sandbox.read, Access::Read)] {
            for pattern in patterns {
                let paths = detect::expand(pattern, env);
                let problem = if !pattern.starts_with(['/', '~']) {
                    Some("starts with neither / nor ~")
                } else if !paths.iter().any(|path| path.exists()) {
                    Some("does not exist")
                } else if paths.iter().any(|path| self.would_expose(path)) {
                    Some("holds your home or drover's state")
                } else {
                    None
                };
                if let Some(problem) = problem {
                    return Err(Error::new(
                        Code::NoSandbox,
                        format!("the sandbox can't let {pattern} in: it {problem}"),
                    )
                    .hint("name a file or a folder on the session's machine"));
                }
                for path in paths {
                    self.add(path, access.clone());
                }
            }
        }
        Ok(())
    }

    /// The folders of the PATH with their libraries, and all of the package that the agent came in.
    fn add_programs(&mut self, program: Option<&Program>, env: &Env) {
        let package =
            |path: &Path| path.ancestors().filter(|above| above.ends_with("node_modules")).last().map(Path::to_owned);
        let mut wanted = vec![real("/etc/resolv.conf".as_ref())];
        // Nothing is mounted for a program that the agent could have replaced.
        if let Some(program) = program.filter(|program| self.access_to(&program.path) != Some(Access::Write)) {
            let target = real(&program.path);
            wanted.extend(
                [package(&program.path), package(&target), target.parent().map(Path::to_owned)].into_iter().flatten(),
            );
            wanted.extend([program.path.clone(), target]);
        }
        for folder in std::env::split_paths(program.map_or("", |program| &program.search_path))
            .chain(detect::on_path(env))
            .filter(|folder| folder.is_absolute())
        {
            let libraries = ["lib", "libexec"].map(|name| folder.with_file_name(name));
            wanted.extend(libraries.into_iter().filter(|_| folder.ends_with("bin")).chain([folder.clone()]));
        }
        wanted.sort();
        for path in wanted {
            self.add(path, Access::Read);
        }
    }

    fn add_keepers_files(&mut self, session: &Path, env: &Env) {
        for folder in [session.join("attachments"), session.join(GIVEN_FOLDER)] {
            let _ = fs::create_dir(&folder);
            self.add(folder, Access::Read);
        }
        let binary = process::own_binary().ok().filter(|path| !path.starts_with("/proc"));
        let named = [SOCKET_VARIABLE, SHIMS_VARIABLE].into_iter().filter_map(|name| env.get(name).map(PathBuf::from));
        for path in named.chain(binary) {
            self.add(path, Access::Read);
        }
    }
}
