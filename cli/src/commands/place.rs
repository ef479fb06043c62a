//! Where a command finds its agent: a machine, a folder and an environment.

use std::path::{Path, PathBuf};

use drover_protocol::Result;
use drover_protocol::host::{Agents, ConnectMachine, LOCAL, Subject};
use drover_protocol::session::launch::Launch;
use drover_system::identity;

use super::{Context, absolute, caller};

#[derive(clap::Args)]
pub struct Machine {
    /// The machine to do it on
    #[arg(long, value_name = "MACHINE", default_value = LOCAL)]
    pub on: String,
}

#[derive(clap::Args)]
pub struct Folder {
    /// The machine to run on
    #[arg(long, value_name = "MACHINE", default_value = LOCAL)]
    pub on: String,
    /// The folder to work in [default: this one; on a box, its home]
    #[arg(long)]
    dir: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Place {
    #[command(flatten)]
    folder: Folder,
    /// One that `drover account ls` lists [default: the agent's own login]
    #[arg(long)]
    account: Option<String>,
    /// Add to the agent's environment
    #[arg(long, value_name = "K=V", value_parser = variable)]
    env: Vec<(String, String)>,
}

pub fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Machine {
    pub async fn connect(&self, context: &mut Context, agent: String, account: Option<String>) -> Result<Subject> {
        let folder = Folder { on: self.on.clone(), dir: None };
        Place { folder, account, env: Vec::new() }.connect(context, agent).await
    }

    /// ` --on MACHINE`, for a command in a hint.
    pub fn flag(&self) -> String {
        if self.on == LOCAL { String::new() } else { format!(" --on {}", self.on) }
    }
}

/// The agents of one machine, or of all.
pub fn agents_on(machine: Option<String>, only: Option<String>) -> Agents {
    Agents { machine, only, caller_env: Some(identity::env()) }
}

/// Brings the link up now, so that the user can answer what ssh asks.
pub async fn connect(context: &mut Context, machine: &str) -> Result<()> {
    context.client.call(&ConnectMachine { name: machine.to_owned(), fresh: false, caller: caller() }).await.map(drop)
}

/// A path for `machine`. A local one is made absolute, since the host has another working folder. On a box, a relative
/// path starts from the home folder.
pub fn path_on(machine: &str, path: &Path) -> Result<String> {
    if machine == LOCAL { absolute(path) } else { Ok(path.to_string_lossy().into_owned()) }
}

impl Folder {
    fn named(&self) -> Result<Option<String>> {
        self.dir.as_deref().map(|dir| path_on(&self.on, dir)).transpose()
    }

    /// Connects to the machine, and gives the folder as a path for that machine.
    pub async fn connect(&self, context: &mut Context) -> Result<Option<String>> {
        if self.on != LOCAL {
            connect(context, &self.on).await?;
        } else if self.dir.is_none() {
            return absolute(Path::new(".")).map(Some);
        }
        self.named()
    }
}

impl Place {
    /// Without connecting, and with no folder unless one is named.
    pub fn into_subject_named(self, agent: String) -> Result<Subject> {
        self.folder.named().map(|dir| self.into_subject(agent, dir))
    }

    pub async fn connect(self, context: &mut Context, agent: String) -> Result<Subject> {
        self.folder.connect(context).await.map(|dir| self.into_subject(agent, dir))
    }

    fn into_subject(self, agent: String, dir: Option<String>) -> Subject {
        let Self { folder: Folder { on, .. }, account, env } = self;
        let launch = Launch { dir, env: env.into_iter().collect(), account, ..Launch::default() };
        Subject { agent, caller_env: (on == LOCAL).then(identity::env), machine: Some(on), launch }
    }
}
