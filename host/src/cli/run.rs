use std::path::{Path, PathBuf};

use drover_protocol::host::{ConnectMachine, Find, LOCAL, Run};
use drover_protocol::limits::MAX_TOML_BYTES;
use drover_protocol::scenario::Scenario;
use drover_protocol::sidecar::Launch;
use drover_protocol::{Code, Error, Result};
use drover_system::identity;

use super::{Context, Exit, absolute, attach, caller, prompt, turn};
use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// One that `drover agents` lists
    agent: String,
    /// `-` reads it from stdin; without one, a chat opens
    prompt: Option<String>,
    /// The machine to run on
    #[arg(long, value_name = "MACHINE", default_value = LOCAL)]
    on: String,
    /// The folder to work in [default: this one; on a box, its home]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// [default: the agent's name and a number]
    #[arg(long)]
    name: Option<String>,
    /// ask, edit, plan, full, or one of the agent's own [default: ask]
    #[arg(long)]
    mode: Option<String>,
    /// The model, as the agent names it
    #[arg(long)]
    model: Option<String>,
    /// How hard the model thinks, as the agent names it
    #[arg(long)]
    effort: Option<String>,
    /// Send an image or a file with the prompt
    #[arg(long, value_name = "FILE", requires = "prompt")]
    attach: Vec<PathBuf>,
    /// Add to the agent's environment
    #[arg(long, value_name = "K=V", value_parser = variable)]
    env: Vec<(String, String)>,
    /// The scenario for the fake agent to play
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// Print the session's id and return, once the prompt is stored
    #[arg(long)]
    detach: bool,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub async fn run(context: &mut Context, args: Args) -> Exit {
    let is_local = args.on == LOCAL;
    let dir = match args.dir {
        dir if is_local => Some(absolute(dir.as_deref().unwrap_or(Path::new(".")))?),
        dir => dir.map(|dir| dir.to_string_lossy().into_owned()),
    };
    let read_scenario =
        |path: PathBuf| Scenario::parse(&path.display().to_string(), &prompt::read_file(&path, MAX_TOML_BYTES)?);
    let run = Run {
        agent: args.agent,
        machine: Some(args.on.clone()),
        name: args.name,
        launch: Launch {
            dir,
            mode: args.mode,
            model: args.model,
            effort: args.effort,
            env: args.env.into_iter().collect(),
            scenario: args.scenario.map(read_scenario).transpose()?,
        },
        prompt: args.prompt.map(|text| prompt::words(text, &args.attach)).transpose()?,
        caller_env: is_local.then(identity::env),
    };
    if !is_local {
        context.client.call(&ConnectMachine { name: args.on, fresh: false, caller: caller() }).await?;
    }
    let receipt = context.client.call(&run).await.map_err(|error| with_tilde_hint(error, &run))?;
    let session = context.client.call(&Find { session: receipt.session_id.clone() }).await?;
    if args.detach {
        let mut answer = drover_protocol::json::to_value(&session);
        answer["session_id"] = session.id.clone().into();
        return context.done(&answer, &session.id);
    }
    if !context.json {
        console::remark(&format!("{} · {}:{} · {} mode", session.name, session.machine, session.dir, session.mode));
    }
    match run.prompt {
        Some(_) => turn::follow_first(context, session, receipt.command_id).await,
        None => attach::chat(context, session).await,
    }
}

/// The caller's shell turns a bare `~` into the local home, which a box may not have.
fn with_tilde_hint(error: Error, run: &Run) -> Error {
    let dir = run.launch.dir.as_deref().filter(|_| error.code == Code::NoSuchDir && run.caller_env.is_none());
    match dir.and_then(|dir| Path::new(dir).strip_prefix(identity::home()).ok()) {
        Some(rest) => error.hint(format!("for the box's home, quote it: --dir '~/{}'", rest.display())),
        None => error,
    }
}
