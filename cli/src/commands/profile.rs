use clap::Subcommand;
use drover_protocol::host::{Profiles, RemoveProfile, SaveProfile};
use drover_protocol::session::launch::Profile;

use super::{Context, Exit};
use crate::show::style::{BOLD, PLAIN};
use crate::show::table;

#[derive(Subcommand)]
pub enum Command {
    /// Save a profile, or replace it; its name goes wherever an agent's does
    Add {
        name: String,
        agent: String,
        /// ask, edit, plan, full, or one of the agent's own
        #[arg(long)]
        mode: Option<String>,
        /// The model, as the agent names it
        #[arg(long)]
        model: Option<String>,
        /// How hard the model thinks, as the agent names it
        #[arg(long)]
        effort: Option<String>,
        /// One that `drover account ls` lists
        #[arg(long)]
        account: Option<String>,
        #[command(flatten)]
        process: Process,
    },
    /// List the profiles
    Ls,
    /// Forget a profile; its sessions go on
    Rm { name: String },
}

#[derive(clap::Args)]
pub struct Process {
    /// Add a word to the agent's command line
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    pub arg: Vec<String>,
    /// End the agent when it and its tools hold more than this, such as 500M or 4G
    #[arg(long, value_name = "SIZE", value_parser = mebibytes)]
    pub memory: Option<u64>,
}

fn mebibytes(size: &str) -> Result<u64, &'static str> {
    let size = size.to_uppercase();
    let size = size.trim_end_matches('B').trim_end_matches('I');
    let scaled = |unit: char, scale: f64| Some(size.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale);
    let mib = scaled('M', 1.0).or_else(|| scaled('G', 1024.0)).filter(|mib| mib.is_finite() && *mib >= 1.0);
    mib.map(|mib| mib as u64).ok_or("write it with its unit, such as 500M or 4G")
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    match command {
        Command::Add { name, agent, mode, model, effort, account, process } => {
            let profile =
                Profile { name, agent, mode, model, effort, account, args: process.arg, memory_mib: process.memory };
            context.client.call(&SaveProfile(profile.clone())).await?;
            context.done(&profile, &format!("saved {0}; drover run {0} PROMPT starts it", profile.name))
        }
        Command::Ls => {
            let profiles = context.client.call(&Profiles {}).await?;
            context.list(&profiles, profiles_table, "no profiles; drover profile add NAME AGENT saves one")
        }
        Command::Rm { name } => {
            let done = context.client.call(&RemoveProfile { name: name.clone() }).await?;
            context.done(&done, &format!("forgot {name}"))
        }
    }
}

fn profiles_table(profiles: &[Profile]) -> String {
    let row = |Profile { name, agent, mode, model, effort, account, args, memory_mib }: &Profile| {
        let memory = memory_mib.map(|mib| format!("{mib}M"));
        let named = [("mode", mode), ("model", model), ("effort", effort), ("account", account), ("memory", &memory)];
        let named = named.into_iter().filter_map(|(flag, value)| Some((flag, value.as_ref()?)));
        let flags = named.chain(args.iter().map(|arg| ("arg", arg))).map(|(flag, value)| format!("--{flag} {value}"));
        [(BOLD, name.clone()), (PLAIN, agent.clone()), (PLAIN, flags.collect::<Vec<_>>().join(" "))]
    };
    table(["PROFILE", "AGENT", "SETTINGS"], profiles.iter().map(row))
}
