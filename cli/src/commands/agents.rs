use anstyle::Style;
use drover_protocol::host::{AgentView, Link, List};

use super::place::agents_on;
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
    let agents = context.client.call(&agents_on(on.clone(), None)).await?;
    context.list(&agents, agents_table, "no machine can be reached")?;
    if on.is_some() { Ok(0) } else { remark_on_machines_left_out(context).await }
}

pub async fn remark_on_machines_left_out(context: &mut Context) -> Exit {
    for machine in context.client.call(&List {}).await?.machines.iter().filter(|machine| machine.link == Link::Down) {
        console::remark(&format!("{} is left out, since its link is down", machine.name));
    }
    Ok(0)
}

pub fn signed_in_cell(signed_in: Option<bool>) -> (Style, &'static str) {
    match signed_in {
        Some(true) => (PLAIN, "yes"),
        Some(false) => (ATTENTION, "no"),
        None => (DIM, "-"),
    }
}

fn agents_table(agents: &[AgentView]) -> String {
    let row = |AgentView { machine, info }: &AgentView| {
        let version =
            if info.installed { (PLAIN, info.version.as_deref().unwrap_or("found")) } else { (DIM, "not installed") };
        let signed_in = signed_in_cell(info.signed_in.filter(|_| info.installed));
        let flags = info.capabilities.iter().filter(|(_, on)| *on).map(|(flag, _)| flag);
        let flags: Vec<&str> = info.unverified.then_some("(unverified)").into_iter().chain(flags).collect();
        [(BOLD, info.agent.as_str()), (PLAIN, machine), version, signed_in, (DIM, &flags.join(" "))]
            .map(|(style, text)| (style, text.to_owned()))
    };
    table(["AGENT", "MACHINE", "VERSION", "SIGNED IN", "FLAGS"], agents.iter().map(row))
}
