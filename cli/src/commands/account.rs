use clap::Subcommand;
use drover_protocol::host::{AccountView, Accounts, AddAccount, RemoveAccount};

use super::agents::{remark_on_machines_left_out, signed_in_cell};
use super::place::{Machine, agents_on};
use super::{Context, Exit};
use crate::show::style::{BOLD, PLAIN};
use crate::show::table;

#[derive(Subcommand)]
pub enum Command {
    /// Make room for another login of an agent
    Add(Named),
    /// List the accounts on every machine
    Ls {
        /// Only this machine
        #[arg(long, value_name = "MACHINE")]
        on: Option<String>,
    },
    /// Delete an account's folder, with its login and its conversations
    Rm(Named),
}

#[derive(clap::Args)]
pub struct Named {
    agent: String,
    name: String,
    #[command(flatten)]
    machine: Machine,
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    match command {
        Command::Add(Named { agent, name, machine }) => {
            let add = AddAccount(machine.connect(context, agent.clone(), Some(name.clone())).await?);
            let account = context.client.call(&add).await?;
            let login = format!("drover agent login {agent} --account {name}{}", machine.flag());
            context.done(&account, &format!("added {name}; {login} signs it in"))
        }
        Command::Ls { on } => {
            let accounts = context.client.call(&Accounts(agents_on(on.clone(), None))).await?;
            context.list(
                &accounts,
                accounts_table,
                "no agent is installed; drover agent install AGENT installs one",
            )?;
            if on.is_some() { Ok(0) } else { remark_on_machines_left_out(context).await }
        }
        Command::Rm(Named { agent, name, machine }) => {
            let remove = RemoveAccount(machine.connect(context, agent, Some(name.clone())).await?);
            let done = context.client.call(&remove).await?;
            context.done(&done, &format!("removed {name}"))
        }
    }
}

fn accounts_table(accounts: &[AccountView]) -> String {
    let row = |AccountView { machine, account }: &AccountView| {
        [(PLAIN, account.agent.as_str()), (BOLD, &account.account), (PLAIN, machine), signed_in_cell(account.signed_in)]
            .map(|(style, text)| (style, text.to_owned()))
    };
    table(["AGENT", "ACCOUNT", "MACHINE", "SIGNED IN"], accounts.iter().map(row))
}
