use drover_protocol::domain::screen::{ChangeHooks, HookChange};

use crate::commands::place::Machine;
use crate::commands::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    agent: String,
    /// Install only the hooks that name the conversation
    #[arg(long, conflicts_with = "remove")]
    no_status: bool,
    /// Take drover's hooks out again
    #[arg(long)]
    remove: bool,
    /// One that `drover account ls` lists [default: the agent's own login]
    #[arg(long)]
    account: Option<String>,
    #[command(flatten)]
    machine: Machine,
}

pub async fn run(context: &mut Context, Args { agent, no_status, remove, account, machine }: Args) -> Exit {
    let (change, has) = match (remove, no_status) {
        (true, _) => (HookChange::Remove, "no hooks of drover's"),
        (_, true) => (HookChange::InstallIdentity, "only drover's hooks that name the conversation"),
        _ => (HookChange::Install, "drover's hooks, which do nothing outside its sessions"),
    };
    let subject = machine.connect(context, agent, account).await?;
    let file = context.client.call(&ChangeHooks { change, subject }).await?;
    context.done(&serde_json::json!({"file": file}), &format!("{file} now has {has}"))
}
