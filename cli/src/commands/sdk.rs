use std::path::PathBuf;

use drover_protocol::config::scenario::Scenario;
use drover_protocol::domain::agent::Flag;
use drover_protocol::host::{LOCAL, Profiles, Subject};
use drover_protocol::{Code, Error, Result};

use super::place::{self, Place};
use super::{Context, Exit, absolute, prompt};
use crate::sdk::{self, Target};

#[derive(clap::Args)]
pub struct Args {
    /// One that `drover agents` lists, or a profile
    #[arg(long)]
    agent: String,
    #[command(flatten)]
    place: Place,
    /// The scenario for the fake agent to play; it is read anew for each query
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
}

/// The printed program passes these.
#[derive(clap::Args)]
pub struct ServeArgs {
    target: PathBuf,
    #[arg(last = true)]
    flags: Vec<String>,
}

pub async fn run(context: &mut Context, Args { agent, place, scenario }: Args) -> Exit {
    let Subject { agent, machine, launch, .. } = place.into_subject_named(agent)?;
    let machine = machine.unwrap_or_else(|| LOCAL.to_owned());
    if let Some(path) = &scenario {
        prompt::parse_file(path, Scenario::parse)?;
    }
    if machine != LOCAL {
        place::connect(context, &machine).await?;
    }
    require_drivable(context, &agent, &machine).await?;
    let scenario = scenario.as_deref().map(absolute).transpose()?;
    let target = Target::new(agent, machine, launch, scenario);
    let path = target.write_program(&context.client.home)?;
    context.done(&serde_json::json!({"path": path}), &path)
}

async fn require_drivable(context: &mut Context, agent: &str, machine: &str) -> Result<()> {
    if context.client.call(&Profiles {}).await?.iter().any(|profile| profile.name == agent) {
        return Ok(());
    }
    let found = context.client.call(&place::agents_on(Some(machine.to_owned()), Some(agent.to_owned()))).await?.pop();
    match found {
        None => {
            Err(Error::new(Code::UnknownAgent, format!("no agent is called \"{agent}\""))
                .hint("drover agents lists them"))
        }
        Some(found) if !found.info.capabilities.has(Flag::Structured) => {
            Err(Error::new(Code::Unsupported, format!("{agent} runs only in a terminal, so no SDK can drive it"))
                .hint("drover agents shows which are structured"))
        }
        Some(_) => Ok(()),
    }
}

pub async fn serve(context: &Context, ServeArgs { target, flags }: ServeArgs) -> Exit {
    let read = || {
        let target = prompt::parse_file(&target, Target::parse)?;
        let scenario = target.scenario.as_ref().map(|path| prompt::parse_file(path.as_ref(), Scenario::parse));
        Ok((scenario.transpose()?, target))
    };
    let subject = read().map(|(scenario, target)| target.into_subject(scenario));
    sdk::serve(&context.client.home, subject, &flags).await
}
