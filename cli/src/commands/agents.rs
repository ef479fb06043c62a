use anstyle::Style;
use drover_protocol::host::{AgentView, Link, List};

use super::place::agents_on;
use super::{Context, Exit};
use crate::console;
use crate::show::style::{ATTENTION, BOLD, DIM, PLAIN, paint};
use crate::show::table_within;

#[derive(clap::Args)]
pub struct Args {
    /// Only this machine
    #[arg(long, value_name = "MACHINE")]
    on: Option<String>,
    /// Also give a row to each agent that is not installed, and cut no flags
    #[arg(long, short)]
    all: bool,
}

pub async fn run(context: &mut Context, Args { on, all }: Args) -> Exit {
    let agents = context.client.call(&agents_on(on.clone(), None)).await?;
    context.list(&agents, |agents| installed_first(agents, all), "no machine can be reached")?;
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

fn installed_first(agents: &[AgentView], all: bool) -> String {
    let (installed, missing): (Vec<&AgentView>, Vec<&AgentView>) =
        agents.iter().partition(|agent| agent.info.installed);
    if all {
        return agents_table([installed, missing].concat(), None);
    }
    let on_machine = |missing: &[&AgentView]| {
        let names: Vec<&str> = missing.iter().map(|agent| agent.info.agent.as_str()).collect();
        paint(DIM, &format!("not installed on {}: {}", missing[0].machine, names.join(", "))) + "\n"
    };
    let missing: String = missing.chunk_by(|one, next| one.machine == next.machine).map(on_machine).collect();
    agents_table(installed, console::width()) + &missing
}

fn agents_table(agents: Vec<&AgentView>, room: Option<usize>) -> String {
    let row = |AgentView { machine, info }: &AgentView| {
        let version =
            if info.installed { (PLAIN, info.version.as_deref().unwrap_or("found")) } else { (DIM, "not installed") };
        let signed_in = signed_in_cell(info.signed_in.filter(|_| info.installed));
        let flags = info.capabilities.iter().filter(|(_, on)| *on).map(|(flag, _)| flag);
        let flags: Vec<&str> = info.unverified.then_some("(unverified)").into_iter().chain(flags).collect();
        [(BOLD, info.agent.as_str()), (PLAIN, machine), version, signed_in, (DIM, &flags.join(" "))]
            .map(|(style, text)| (style, text.to_owned()))
    };
    table_within(room, ["AGENT", "MACHINE", "VERSION", "SIGNED IN", "FLAGS"], agents.into_iter().map(row))
}
