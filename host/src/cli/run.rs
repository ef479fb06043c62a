use std::path::{Path, PathBuf};

use drover_protocol::host::{Find, Run, Subject};
use drover_protocol::limits::MAX_TOML_BYTES;
use drover_protocol::scenario::Scenario;
use drover_protocol::sidecar::Launch;
use drover_protocol::{Code, Error};
use drover_system::identity;

use super::place::Place;
use super::{Context, Exit, attach, mcp, prompt, turn};
use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// One that `drover agents` lists
    agent: String,
    /// `-` reads it from stdin; without one, a chat opens
    prompt: Option<String>,
    #[command(flatten)]
    place: Place,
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
    /// Give the agent the MCP servers in this file, which is like .mcp.json
    #[arg(long, value_name = "FILE")]
    mcp_config: Option<PathBuf>,
    /// Keep every line to and from the agent, for `drover wire`
    #[arg(long)]
    dump_wire: bool,
    /// The scenario for the fake agent to play
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// Print the session's id and return, once the prompt is stored
    #[arg(long)]
    detach: bool,
}

pub async fn run(context: &mut Context, args: Args) -> Exit {
    let read_scenario =
        |path: PathBuf| Scenario::parse(&path.display().to_string(), &prompt::read_file(&path, MAX_TOML_BYTES)?);
    let scenario = args.scenario.map(read_scenario).transpose()?;
    let mcp_servers = args.mcp_config.as_deref().map(mcp::read).transpose()?.unwrap_or_default();
    let prompt = args.prompt.map(|text| prompt::words(text, &args.attach)).transpose()?;
    let Subject { agent, machine, launch, caller_env } = args.place.reach(context, args.agent).await?;
    let Args { name, mode, model, effort, dump_wire, .. } = args;
    let launch = Launch { mode, model, effort, scenario, mcp_servers, dump_wire, ..launch };
    let run = Run { agent, machine, name, launch, prompt, caller_env };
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
