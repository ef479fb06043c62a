use std::path::{Path, PathBuf};

use drover_client::{Feed, Item};
use drover_protocol::config::scenario::Scenario;
use drover_protocol::domain::mcp;
use drover_protocol::domain::sandbox::Sandbox;
use drover_protocol::host::{Find, LOCAL, Log, NewLane, Receipt, Run, Subject};
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::session::launch::{DEFAULT_PROFILE, Launch};
use drover_protocol::{Code, Error};
use drover_system::identity;

use super::place::Place;
use super::profile::Process;
use super::{Context, Exit, absolute, attach, prompt, turn};
use crate::console::{self, Keyboard};

#[derive(clap::Args)]
pub struct Args {
    /// One that `drover agents` lists, or a profile [default: the one of `drover agent default`]
    agent: Option<String>,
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
    /// When a plan limit is hit: accounts to go on under, and wait, such as work,wait [default: fail]
    #[arg(long, value_name = "STEPS", value_delimiter = ',')]
    on_limit: Vec<String>,
    #[command(flatten)]
    process: Process,
    /// Work in a new git worktree, on a branch of its own; a box without --dir is sent this repository
    #[arg(long)]
    lane: bool,
    /// The branch that the lane starts from and lands in [default: the project's, else the current one]
    #[arg(long, value_name = "BRANCH", requires = "lane")]
    base: Option<String>,
    /// Run the agent in its own terminal UI
    #[arg(long)]
    terminal: bool,
    /// Let the agent write only its folder and its own config, and hide the rest of the home
    #[arg(long)]
    sandbox: bool,
    /// Let it read this too, a path on its machine
    #[arg(long, value_name = "PATH", requires = "sandbox")]
    sandbox_read: Vec<String>,
    /// Let it write this too
    #[arg(long, value_name = "PATH", requires = "sandbox")]
    sandbox_write: Vec<String>,
    /// Send an image or a file with the prompt
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Give the agent the MCP servers in this file, which is like .mcp.json
    #[arg(long, value_name = "FILE")]
    mcp_config: Option<PathBuf>,
    /// Keep every line to and from the agent, for `drover wire`
    #[arg(long)]
    dump_wire: bool,
    /// After each turn, keep on the host what `drover rescue` needs if the machine is lost
    #[arg(long)]
    backup: bool,
    /// The scenario for the fake agent to play
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// Print the session's id and return, once the prompt is stored
    #[arg(long)]
    detach: bool,
}

pub async fn run(context: &mut Context, args: Args) -> Exit {
    let scenario = args.scenario.map(|path| prompt::parse_file(&path, Scenario::parse)).transpose()?;
    let mcp_servers =
        args.mcp_config.map(|path| prompt::parse_file(&path, mcp::parse)).transpose()?.unwrap_or_default();
    let (agent, prompt) = match (args.agent, args.prompt) {
        // No name has a space in it.
        (Some(words), None) if words == "-" || words.contains(char::is_whitespace) => (None, Some(words)),
        both => both,
    };
    if prompt.is_none() && !args.attach.is_empty() {
        return Err(Error::new(Code::Usage, "--attach needs a prompt").hint("say what the agent should do with it"));
    }
    let agent = agent.unwrap_or_else(|| DEFAULT_PROFILE.to_owned());
    let prompt = prompt.map(|text| prompt::read(text, &args.attach)).transpose()?;
    let Subject { agent, machine, launch, caller_env } = args.place.connect(context, agent).await?;
    let Args { name, mode, model, effort, on_limit, process: Process { arg, memory }, dump_wire, .. } = args;
    let launch = Launch {
        mode,
        model,
        effort,
        on_limit,
        args: arg,
        memory_mib: memory,
        scenario,
        mcp_servers,
        dump_wire,
        backup: args.backup,
        terminal: args.terminal,
        terminal_size: console::size_of(std::io::stdout()),
        sandbox: args.sandbox.then_some(Sandbox { read: args.sandbox_read, write: args.sandbox_write }),
        ..launch
    };
    let send_from = absolute(Path::new(".")).ok();
    let interactive = Keyboard::is_available();
    let lane = args.lane.then_some(NewLane { base: args.base, send_from, interactive });
    let run = Run { agent, machine, name, launch, prompt, lane, caller_env };
    let started = match run.lane {
        Some(_) => context.client.call_until_control_c(&run).await,
        None => context.client.call(&run).await.map(|receipt| (receipt, false)),
    };
    let (receipt, was_too_late) = started.map_err(|error| with_tilde_hint(error, &run))?;
    if was_too_late {
        let name = context.client.call(&Find { session: receipt.session_id }).await?.name;
        return Err(
            Error::new(Code::Interrupted, format!("{name} has started")).hint(format!("to end it: drover stop {name}"))
        );
    }
    if let Some(machine) = run.machine.as_ref().filter(|machine| *machine != LOCAL)
        && run.lane.is_none()
        && run.launch.dir.is_none()
        && console::is_in_repository()
    {
        console::remark(&format!(
            "it works in the home folder on {machine}, without this repository; \
             --lane takes the repository along, and --dir names a folder there"
        ));
    }
    show_new_session(context, receipt, run.prompt.is_some(), args.detach).await
}

/// Names a session that has just been made, and then follows its first turn or chats.
pub async fn show_new_session(context: &mut Context, receipt: Receipt, has_prompt: bool, detach: bool) -> Exit {
    let session = context.client.call(&Find { session: receipt.session_id.clone() }).await?;
    if detach {
        if session.lane.is_some() {
            print_warnings(context, &session.id).await;
        }
        let mut answer = drover_protocol::format::json::to_value(&session);
        answer["session_id"] = session.id.clone().into();
        return context.done(&answer, &session.id);
    }
    if !context.json {
        let marks = [(session.terminal, " · in a terminal"), (session.sandboxed, " · sandboxed")];
        let marks: String = marks.into_iter().filter_map(|(is_so, mark)| is_so.then_some(mark)).collect();
        console::remark(&format!(
            "{} · {}:{} · {} mode{marks}",
            session.name, session.machine, session.dir, session.mode
        ));
    }
    if has_prompt {
        turn::follow_first(context, session, receipt.command_id).await
    } else {
        attach::chat(context, session).await
    }
}

/// A new lane's warnings are in its journal, in front of its first turn. The session has started, so nothing here fails.
async fn print_warnings(context: &Context, session_id: &str) {
    let log = Log { session: session_id.to_owned(), after: 0, tail: None, follow: false };
    let mut feed = Feed::of_log(&context.client.home, log);
    while let Ok(item) = feed.next().await {
        match item {
            Item::Event(raw) => match raw.parse() {
                Ok(Event { turn: Some(_), .. }) => return,
                Ok(Event { body: Body::System(System::Notice { text }), .. }) => console::remark(&text),
                _ => {}
            },
            Item::View(_) => {}
            Item::End => return,
        }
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
