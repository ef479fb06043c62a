use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use drover_protocol::domain::lane::name_some;
use drover_protocol::format::json::variant_name;
use drover_protocol::host::{
    AddMachine, Allocation, ConnectMachine, LOCAL, Link, List, MachineView, PurgeMachine, ReleaseMachine,
    RemoveMachine, RemovedLanes, Route, SshTarget,
};
use drover_protocol::{Code, Error, Result};
use drover_system::{clock, identity};

use super::{Context, Exit, absolute, caller, on_demand, place, prompt, split_command};
use crate::console::{self, Keyboard};
use crate::show::style::{ATTENTION, BAD, BOLD, DIM, PLAIN};
use crate::show::table;
use crate::show::text::{age, counted};

#[derive(Subcommand)]
pub enum Command {
    /// Connect to a machine, put the sidecar on it, and keep it
    Add(Box<Add>),
    /// List the machines, with the state of their links
    Ls,
    /// Forget a machine; without --purge, its sessions stay on it
    Rm {
        name: String,
        /// Even if prompts or answers wait for it; with --purge, even if its lanes hold work that has not landed
        #[arg(long)]
        force: bool,
        /// Take drover off it: its sessions, lanes and accounts, the agents that drover has installed, and the sidecar
        #[arg(long)]
        purge: bool,
        /// Don't ask before a purge
        #[arg(long, short)]
        yes: bool,
    },
    /// Bring a link up now, and answer what ssh asks
    Connect { name: String },
    /// Open a new link, with this drover's sidecar; running turns go on
    Upgrade { name: String },
    /// Give a machine on demand back now; it is created again when it is needed
    Release {
        name: String,
        /// Even if that ends a turn, or loses what has no backup
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
#[command(mut_arg("dest", |dest| dest.index(2).required_unless_present_any(["on_demand", "args"])))]
#[command(override_usage = "drover machine add [OPTIONS] <NAME> [DEST] [-- <ARGS>...]")]
pub struct Add {
    /// What to call it
    #[arg(index = 1, required_unless_present = "args")]
    name: Option<String>,
    #[command(flatten)]
    way: Way,
    #[command(flatten)]
    on_demand: on_demand::Options,
}

impl Add {
    /// Without a recipe, `--` only ends the options, and the name and the destination may follow it.
    fn name_and_route(self) -> Result<(String, Route)> {
        let Self { name, mut way, mut on_demand } = self;
        let misuse = |problem: &str| Error::new(Code::Usage, problem).hint("drover help machine add shows the forms");
        let mut words = on_demand.take_unused_args().into_iter();
        let name = name.or_else(|| words.next()).ok_or_else(|| misuse("the machine needs a name"))?;
        if let Some(route) = on_demand.route(&name, way.ssh_config()?)? {
            return Ok((name, route));
        }
        if way.via.is_none() {
            way.dest = Some(way.dest.or_else(|| words.next()).ok_or_else(|| misuse("the destination is missing"))?);
        }
        if words.next().is_some() {
            return Err(misuse("only a machine on demand takes further arguments"));
        }
        Ok((name, way.route()?))
    }
}

#[derive(clap::Args)]
pub struct Way {
    /// As for ssh
    #[arg(required_unless_present = "via")]
    pub dest: Option<String>,
    /// Use this ssh config instead of your own
    #[arg(long, value_name = "FILE")]
    ssh_config: Option<PathBuf>,
    /// [default: openssh, or russh where there is no ssh program]
    #[arg(long)]
    transport: Option<Transport>,
    /// A prefix that runs a program there, like `docker exec -i box`
    #[arg(long, value_name = "CMD", conflicts_with_all = ["dest", "ssh_config", "transport"])]
    via: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Transport {
    Openssh,
    Russh,
}

impl Way {
    fn ssh_config(&self) -> Result<Option<String>> {
        self.ssh_config.as_deref().map(|path| prompt::read_file(path, 0).and_then(|_| absolute(path))).transpose()
    }

    pub fn route(&self) -> Result<Route> {
        if let Some(via) = &self.via {
            return Ok(Route::Via { via: split_command("--via", via)? });
        }
        let target = SshTarget { dest: self.dest.clone().unwrap_or_default(), ssh_config: self.ssh_config()? };
        Ok(match self.transport {
            Some(Transport::Openssh) => Route::Openssh(target),
            None if has_ssh_program() => Route::Openssh(target),
            Some(Transport::Russh) | None => Route::Russh(target),
        })
    }
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    let machine = match command {
        Command::Add(add) => {
            let (name, route) = add.name_and_route()?;
            context.client.call(&AddMachine { route, name, caller: caller() }).await?
        }
        Command::Release { name, force } => {
            let machine = context.client.call(&ReleaseMachine { name, force }).await?;
            return context.done(&machine, &format!("{} is released", machine.name));
        }
        Command::Connect { name } => {
            context.client.call(&ConnectMachine { name, fresh: false, caller: caller() }).await?
        }
        Command::Upgrade { name } => {
            context.client.call(&ConnectMachine { name, fresh: true, caller: caller() }).await?
        }
        Command::Ls => {
            let machines = context.client.call(&List {}).await?.machines;
            return context.list(&machines, machines_table, "no machines");
        }
        Command::Rm { name, force, purge: true, yes } => return purge(context, name, force, yes).await,
        Command::Rm { name, force, .. } => {
            let done = context.client.call(&RemoveMachine { name: name.clone(), force }).await?;
            return context.done(
                &done,
                &format!("forgot {name}; its sessions stay on its disk, under ~/.drover, for as long as that lasts"),
            );
        }
    };
    if machine.link == Link::Down {
        return context.done(&machine, &format!("added {}; it is created when a session needs it", machine.name));
    }
    context.done(&machine, &format!("{} is up: {}", machine.name, platform(&machine)))
}

async fn purge(context: &mut Context, name: String, force: bool, yes: bool) -> Exit {
    place::connect(context, &name).await?;
    if !yes && name != LOCAL {
        let sessions = context.client.call(&List {}).await?.sessions;
        let sessions = counted(sessions.iter().filter(|session| session.machine == name).count(), "session");
        let removed = context.client.call(&RemovedLanes {}).await?.into_iter().filter(|lane| lane.machine == name);
        let lanes = match &removed.map(|lane| lane.name).collect::<Vec<_>>()[..] {
            [] => String::new(),
            names => format!(", the removed lanes of {},", name_some(names, 10)),
        };
        let loss = format!(
            "this deletes for good what drover has on {name}: {sessions}{lanes} and the logins of its accounts"
        );
        if context.json || !Keyboard::is_available() {
            return Err(Error::new(Code::Usage, loss).hint("add --yes to go ahead"));
        }
        if !console::confirm(&format!("{loss}; go ahead?")).await? {
            return Err(Error::new(Code::Interrupted, "nothing was changed"));
        }
    }
    let (done, _) = context.client.call_until_control_c(&PurgeMachine { name: name.clone(), force }).await?;
    context.done(&done, &format!("took drover off {name}, and forgot it"))
}

fn platform(machine: &MachineView) -> String {
    let describe = |sidecar: &drover_protocol::host::SidecarView| {
        format!("{} {}, sidecar {}", sidecar.machine.os, sidecar.machine.arch, sidecar.version)
    };
    machine.sidecar.as_ref().map(describe).unwrap_or_default()
}

fn machines_table(machines: &[MachineView]) -> String {
    let row = |machine: &MachineView| {
        let way = match &machine.route {
            Route::Local => String::new(),
            Route::Laptop => "it dials in".to_owned(),
            Route::Openssh(target) => format!("ssh {}", target.dest),
            Route::Russh(target) => format!("russh {}", target.dest),
            Route::Via { via } => via.join(" "),
            Route::OnDemand(it) => format!("{} {}", it.recipe, it.args.join(" ")),
        };
        let detail = machine.error.as_ref().map_or_else(|| platform(machine), ToString::to_string);
        let link = if machine.link == Link::Up { PLAIN } else { BAD };
        let status = variant_name(&machine.status).replace("_sign_in", " sign-in");
        let (status, detail) = match &machine.allocation {
            Some(Allocation::Released) => ((DIM, "released".to_owned()), detail),
            Some(Allocation::Pending { reason }) => ((ATTENTION, "pending".to_owned()), reason.clone()),
            Some(Allocation::Running { ends_at: Some(at), .. }) => {
                ((link, status), format!("{detail}; {} left", age(at.saturating_sub(clock::now()))))
            }
            _ => ((link, status), detail),
        };
        [(BOLD, machine.name.clone()), status, (PLAIN, way), (DIM, detail)]
    };
    table(["NAME", "LINK", "THROUGH", "DETAIL"], machines.iter().map(row))
}

fn has_ssh_program() -> bool {
    let has_it = |dir: std::path::PathBuf| drover_system::files::is_executable(&dir.join("ssh"));
    identity::env().get("PATH").is_some_and(|path| std::env::split_paths(path).any(has_it))
}
