mod checking;
mod hooks;
mod offers;
mod setup;
mod setup_terminal;

use std::path::PathBuf;

use clap::Subcommand;
use drover_capabilities::{Manifest, McpStrategy};
use drover_protocol::format::json;
use drover_protocol::host::{AddAgent, SaveProfile};
use drover_protocol::session::launch::{DEFAULT_PROFILE, Profile};
use drover_protocol::{Code, Error};

use super::place::{Machine, Place};
use super::{Context, Exit, prompt, split_command};

#[derive(Subcommand)]
pub enum Command {
    /// Define an agent, for every machine
    #[command(group = clap::ArgGroup::new("definition").required(true))]
    Add {
        /// What to call it
        name: String,
        /// The command that starts it speaking ACP on stdio
        #[arg(long, value_name = "CMD", group = "definition")]
        acp: Option<String>,
        /// The command that starts it in a terminal; {{model}} stands for --model
        #[arg(long, value_name = "CMD", group = "definition")]
        terminal: Option<String>,
        /// Whose way of taking MCP servers it has: claude, codex, gemini, cursor, pi or opencode
        #[arg(long, value_name = "STRATEGY", requires = "terminal", conflicts_with_all = ["acp", "manifest"], value_parser = strategy)]
        mcp: Option<McpStrategy>,
        /// A TOML file that describes it
        #[arg(long, value_name = "FILE", group = "definition")]
        manifest: Option<PathBuf>,
    },
    /// Forget an agent that you added; for a built-in one, or with --on, take back install and locate
    Rm {
        agent: String,
        /// The machine to remove its program from
        #[arg(long, value_name = "MACHINE")]
        on: Option<String>,
    },
    /// Choose the agent or profile that `drover run` starts when you name none
    Default { agent: String },
    /// Install the tested version of an agent, in drover's own folder
    Install {
        agent: String,
        #[command(flatten)]
        machine: Machine,
        /// Go ahead without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// Play the core cases on the installed version with a mock model, and say which hold
    Check {
        agent: String,
        #[command(flatten)]
        machine: Machine,
    },
    /// Install a version beside the one in use, and switch to it if it passes the check
    Upgrade {
        agent: String,
        /// An exact version [default: the tested one]
        #[arg(long, value_name = "VERSION", value_parser = checking::exact_version)]
        to: Option<String>,
        #[command(flatten)]
        machine: Machine,
        /// Go ahead without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// Say where an agent's program is
    Locate {
        agent: String,
        /// On that machine; without one, it shows which program is used
        path: Option<PathBuf>,
        #[command(flatten)]
        machine: Machine,
    },
    /// Sign an agent in, with its own flow
    Login {
        agent: String,
        /// One that `drover account ls` lists [default: the agent's own login]
        #[arg(long)]
        account: Option<String>,
        #[command(flatten)]
        machine: Machine,
    },
    /// Put drover's hooks in a terminal agent's own config, for its state and its conversation
    Hooks(hooks::Args),
    /// Send an agent one message, and show its reply
    Test(Placed),
    /// Start an agent without a prompt, and show its models, modes and flags, and what it does with an MCP server
    Probe(Placed),
    /// List the models that an agent offers
    Models(Placed),
    /// Explain each mode of an agent
    Modes {
        agent: String,
        #[command(flatten)]
        machine: Machine,
    },
    /// List the slash commands and skills that an agent offers in a folder
    Commands(Placed),
}

#[derive(clap::Args)]
pub struct Placed {
    agent: String,
    #[command(flatten)]
    place: Place,
}

fn strategy(name: &str) -> Result<McpStrategy, serde_json::Error> {
    serde_json::from_value(name.into())
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    match command {
        Command::Add { name, acp, terminal, mcp, manifest } => {
            let read = |path: PathBuf| prompt::parse_file(&path, Manifest::written);
            let of_command = |command: String| match split_command("--terminal", &command)?.split_first() {
                Some((program, args)) => Ok(Manifest::of_terminal(program, args, mcp)),
                None => Err(Error::new(Code::Usage, "--terminal needs a command")
                    .hint("such as: --terminal 'aider --model {{model}}'")),
            };
            let manifest =
                manifest.map(read).or_else(|| terminal.map(of_command)).transpose()?.as_ref().map(json::to_value);
            let acp = split_command("--acp", &acp.unwrap_or_default())?;
            let done = context.client.call(&AddAgent { name: name.clone(), acp, manifest }).await?;
            context.done(&done, &format!("added {name}; drover run {name} PROMPT starts it"))
        }
        Command::Default { agent } => {
            let profile = Profile { name: DEFAULT_PROFILE.to_owned(), agent, ..Profile::default() };
            context.client.call(&SaveProfile(profile.clone())).await?;
            context.done(&profile, &format!("drover run PROMPT now starts {}", profile.agent))
        }
        Command::Rm { agent, on } => setup::remove(context, agent, on).await,
        Command::Install { agent, machine, yes } => setup::install(context, agent, machine, yes).await,
        Command::Check { agent, machine } => checking::check(context, agent, machine).await,
        Command::Upgrade { agent, to, machine, yes } => checking::upgrade(context, agent, to, machine, yes).await,
        Command::Locate { agent, path, machine } => setup::locate(context, agent, path, machine).await,
        Command::Login { agent, account, machine } => setup::login(context, agent, account, machine).await,
        Command::Hooks(args) => hooks::run(context, args).await,
        Command::Test(placed) => offers::test(context, placed).await,
        Command::Probe(placed) => offers::probe(context, placed).await,
        Command::Models(placed) => offers::models(context, placed).await,
        Command::Modes { agent, machine } => offers::modes(context, agent, machine).await,
        Command::Commands(placed) => offers::commands(context, placed).await,
    }
}
