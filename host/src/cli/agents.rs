use drover_protocol::host::{AgentView, Agents, Link, List};
use drover_system::identity;

use super::{Context, Exit};
use crate::console;
use crate::show::style::{ATTENTION, BOLD, DIM, PLAIN};
use crate::show::table;

#[derive(clap::Args)]
pub struct Args {
    /// Only this machine
    #[arg(long, value_name = "MACHINE")]
    on: Option<String>,
}

pub async fn run(context: &mut Context, Args { on }: Args) -> Exit {
    let agents = context.client.call(&Agents { machine: on.clone(), caller_env: Some(identity::env()) }).await?;
    context.list(&agents, agents_table, "no machine can be reached")?;
    if on.is_none() {
        for machine in context.client.call(&List {}).await?.machines.iter().filter(|machine| machine.link == Link::Down)
        {
            console::remark(&format!("{} is left out, since its link is down", machine.name));
        }
    }
    Ok(0)
}

fn agents_table(agents: &[AgentView]) -> String {
    let row = |AgentView { machine, info }: &AgentView| {
        let version =
            if info.installed { (PLAIN, info.version.as_deref().unwrap_or("found")) } else { (DIM, "not installed") };
        let signed_in = match info.signed_in.filter(|_| info.installed) {
            Some(true) => (PLAIN, "yes"),
            Some(false) => (ATTENTION, "no"),
            None => (DIM, "-"),
        };
        let flags = info.capabilities.iter().filter(|(_, on)| *on).map(|(flag, _)| flag);
        let flags: Vec<&str> = info.unverified.then_some("(unverified)").into_iter().chain(flags).collect();
        [(BOLD, info.agent.as_str()), (PLAIN, machine), version, signed_in, (DIM, &flags.join(" "))]
            .map(|(style, text)| (style, text.to_owned()))
    };
    table(["AGENT", "MACHINE", "VERSION", "SIGNED IN", "FLAGS"], agents.iter().map(row))
}
