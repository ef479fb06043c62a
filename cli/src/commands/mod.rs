//! The command line: a file for each command.

mod account;
mod acp;
mod adopt;
mod agent;
mod agents;
mod always;
mod answer;
mod api;
mod asks;
mod attach;
mod audit;
mod branch;
mod completion;
mod control;
mod delegation;
mod demo;
mod device;
mod diff;
mod doctor;
mod ending;
mod folder;
mod forward;
mod grant;
mod handoff;
mod help;
mod host;
mod land;
mod limits;
mod log;
mod logs;
mod ls;
mod machine;
mod mcp;
mod moving;
mod notify;
mod on_demand;
mod once;
mod packaging;
mod place;
mod profile;
mod prompt;
mod prune;
mod publish;
mod queue;
#[cfg(test)]
mod reference;
mod release;
mod rename;
mod rescue;
mod restore;
mod rewind;
mod rule;
mod run;
mod scenario;
mod schedule;
mod screen;
mod sdk;
mod search;
mod send;
mod set;
mod shutdown;
mod skill;
mod target;
mod trust;
mod turn;
mod ui;
mod undo;
mod wait;
mod web;
mod wire;
mod workflow;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use drover_protocol::host::{Caller, Interrupt, Pause, Progress, Relocation, Resume};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::home::Home;
use drover_system::identity;
use serde::Serialize;

use crate::client::Client;
use crate::console::{self, Keyboard};
use crate::show;
use crate::show::style::{PLAIN, paint};

/// Run coding agents on your laptop and on any box you can ssh to.
#[derive(Parser)]
#[command(
    name = "drover",
    version,
    after_help = "Start with: drover demo\n\nOn a terminal, drover alone opens the full-screen client."
)]
struct Cli {
    /// Print one JSON object a line, and nothing else, on stdout
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one for the whole process")]
enum Command {
    /// Watch two fake agents work, with no account
    Demo,
    /// Watch and drive every session on one screen
    Ui(ui::Args),
    /// Start a session, and stream its first turn or chat
    Run(run::Args),
    /// Give a session its next prompt
    Send(send::Args),
    /// List, edit or take back the prompts that wait
    Queue(queue::Args),
    /// Print an agent's reply to one prompt; it only reads, and no session stays
    Once(once::Args),
    /// Show a session's recent transcript, then chat; or its terminal
    Attach(attach::Args),
    /// Print a session's events, or its terminal's text
    Log(log::Args),
    /// Find words in all transcripts, with or without a link
    Search(search::Args),
    /// Show which rule gives a terminal agent its state
    Why(screen::WhyArgs),
    /// Wait until sessions are idle and runs have ended, or one needs you
    Wait(wait::Args),
    /// List the sessions on every machine
    Ls(ls::Args),
    /// List what agents are asking
    Asks,
    /// Allow what an agent asks to do
    Allow(answer::Allow),
    /// Refuse what an agent asks to do
    Deny(answer::Deny),
    /// Answer an agent's question
    Answer(answer::Answer),
    /// List what you have allowed for good in sessions, or take it back
    Always(always::Args),
    /// End the running turn, and hold the queue until the next send or resume
    Interrupt(control::Args),
    /// Let the running turn finish, and hold the queue until resume
    Pause(control::Args),
    /// Let a held queue go on
    Resume(control::Args),
    /// End a session's processes; a later send resumes the conversation
    Stop(ending::StopArgs),
    /// End a session's processes, and remove its journal and its lane
    Rm(ending::RemoveArgs),
    /// End a session's processes and remove its lane; its transcript stays
    Archive(ending::RemoveArgs),
    /// Archive the sessions that have landed or are stopped, or as the flags say
    Prune(prune::Args),
    /// Give a session another name
    Rename(rename::Args),
    /// List the lanes removed in the last week, or bring back one, or an archived session
    Restore(restore::Args),
    /// Change a session's model, effort, mode or account
    Set(set::Args),
    /// Start a new session that holds another's turns up to a point
    Branch(branch::Args),
    /// Take a session back to the end of a turn
    Rewind(rewind::Args),
    /// List the conversations begun outside drover, or take one over
    Adopt(adopt::Args),
    /// Stop a session, and print the agent's own command that goes on with it
    Release(release::Args),
    /// List or set the MCP servers that sessions in a folder get
    Mcp(mcp::Args),
    /// Print the lines to and from a session's agent, with secrets masked
    Wire(wire::Args),
    /// Show what a session, or one of its turns, has changed
    Diff(diff::Args),
    /// Run a command in a session's folder
    Exec(folder::ExecArgs),
    /// Open a shell in a session's folder
    Shell(control::Args),
    /// Open a session's folder in your editor
    Open(folder::OpenArgs),
    /// Take back the changes that a turn made to files
    Undo(undo::Args),
    /// Merge the base into a lane
    Sync(land::SyncArgs),
    /// Check a lane, and merge it into its base
    Land(land::LandArgs),
    /// Commit and push a lane, and open a pull request
    Publish(publish::Args),
    /// Take a session to another machine, with its files and its conversation
    Move(moving::Args),
    /// Go on with a session from its backup, without its machine
    Rescue(rescue::Args),
    /// Let another agent go on in a session's folder, from a digest of its turns
    Handoff(handoff::Args),
    /// Reach a port of a session's machine on a local one
    Forward(forward::Args),
    /// Let the commands in a project's .drover/project.toml run
    Trust(trust::Args),
    /// Show or change how far agents may go in starting others
    Delegation(delegation::Args),
    /// Run steps for agents, commands and you, from a file
    #[command(subcommand)]
    Workflow(workflow::Command),
    /// Run workflows on a timetable
    #[command(subcommand)]
    Schedule(schedule::Command),
    /// Test agents and workflows with no model, or record a session
    #[command(subcommand)]
    Scenario(scenario::Command),
    /// Keep the credentials that agents may borrow for gh, vercel, aws, gcloud, supabase and ssh
    #[command(subcommand)]
    Target(target::Command),
    /// List and revoke the access that agents have been given
    #[command(subcommand)]
    Grant(grant::Command),
    /// Say which requests for access need no ask, and which are refused
    #[command(subcommand)]
    Rule(rule::Command),
    /// Print every request for access, decision and use
    Audit(audit::Args),
    /// Add, list and remove machines
    #[command(subcommand)]
    Machine(machine::Command),
    /// List the agents on each machine, with what they can do
    Agents(agents::Args),
    /// Install, sign in, test and question an agent, or add one of your own
    #[command(subcommand)]
    Agent(agent::Command),
    /// Keep several logins of one agent apart
    #[command(subcommand)]
    Account(account::Command),
    /// Show the plan limits and the spend of every account on every machine
    Limits,
    /// Save an agent with its settings under a name
    #[command(subcommand)]
    Profile(profile::Command),
    /// Put a skill where a machine's agents read it
    #[command(subcommand)]
    Skill(skill::Command),
    /// Check each step from ssh to sign-in, and name the fix
    Doctor(doctor::Args),
    /// Print the log of the host, of a machine's sidecar or of a session's keeper
    Logs(logs::Args),
    /// End the host; agents go on
    Shutdown(shutdown::Args),
    /// Be told when a session needs you, finishes, fails or hits a limit
    #[command(subcommand)]
    Notify(notify::Command),
    /// Serve the page and the HTTP API, and print their address
    Web(web::Args),
    /// Move the host to a box, so that its work goes on while this machine sleeps
    Host(host::Args),
    /// Pair, list and remove the phones that use the page
    #[command(subcommand)]
    Device(device::Command),
    /// Be an ACP agent on stdio, for an editor
    Acp(acp::Args),
    /// Print the path of a program that the Claude Agent SDKs take for their `claude`
    Sdk(sdk::Args),
    /// Print a script that completes drover's commands in a shell
    Completions(completion::ScriptArgs),
    /// Speak the host's commands and deltas on stdio, as NDJSON
    Api,
    /// Speak the sidecar protocol on stdio
    Sidecar,
    #[command(hide = true)]
    CompleteName(completion::NameArgs),
    #[command(hide = true)]
    ManPages(packaging::ManPages),
    #[command(hide = true)]
    ServeSdk(sdk::ServeArgs),
    #[command(hide = true)]
    ServeDevices(web::DevicesArgs),
    #[command(hide = true)]
    HostGate,
    #[command(hide = true)]
    HostWatch,
}

/// The host's own parts, which only `main.rs` links.
pub trait Daemon {
    async fn serve(&self, home: Home);

    /// On a box: lets a laptop in.
    async fn serve_gate(&self) -> Result<()>;

    /// On a box: keeps the host running.
    async fn watch(&self, home: &Home) -> Result<()>;

    /// `report` shows progress, and gives the answer to a question.
    async fn relocate(
        &self,
        home: &Home,
        wanted: Relocation,
        interactive: bool,
        report: impl AsyncFnMut(Progress) -> Result<Option<String>>,
    ) -> Result<()>;
}

/// What every command has to work with.
pub struct Context {
    pub client: Client,
    pub json: bool,
}

/// A command's exit code, when it has said all that there is to say.
pub type Exit = Result<u8>;

impl Context {
    /// Prints `value` as JSON, or `words` for people.
    fn done(&self, value: &impl Serialize, words: &str) -> Exit {
        if self.json {
            console::print_json(value);
        } else {
            console::print(&(paint(PLAIN, words) + "\n"));
        }
        Ok(0)
    }

    /// Prints each item as JSON, or all of them as a table, or says what to do about having none.
    fn list<T: Serialize>(&self, items: &[T], table: impl FnOnce(&[T]) -> String, if_none: &str) -> Exit {
        match items {
            _ if self.json => items.iter().for_each(console::print_json),
            [] => console::remark(if_none),
            _ => console::print(&table(items)),
        }
        Ok(0)
    }
}

fn caller() -> Caller {
    Caller { interactive: Keyboard::is_available(), caller_env: Some(identity::env()) }
}

/// Splits a CMD by shell quoting rules. It is then run without a shell.
fn split_command(flag: &str, command: &str) -> Result<Vec<String>> {
    let unsplit = || Error::new(Code::Usage, format!("the command after {flag} has an open quote")).hint("close it");
    let mut words = shlex::split(command).ok_or_else(unsplit)?;
    // The host has another working folder than the caller.
    if let Some(program) = words.first_mut().filter(|program| program.starts_with("./") || program.starts_with("../")) {
        *program = absolute(program.as_ref())?;
    }
    Ok(words)
}

/// A bare number is of seconds, as with `wait --timeout`.
fn parse_duration(text: &str) -> Result<Millis, &'static str> {
    let in_days = || text.parse::<jiff::Span>().ok()?.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok();
    let duration = text.parse().map(jiff::SignedDuration::from_secs).or_else(|_| text.parse()).ok().or_else(in_days);
    duration.and_then(|it| Millis::try_from(it.as_millis()).ok()).ok_or("write it like 90s, 15m, 1h or 7d")
}

fn absolute(path: &std::path::Path) -> Result<String> {
    let whole = std::path::absolute(path).map_err(|cause| Error::io(format!("find {}", path.display()), cause))?;
    let not_text =
        |_| Error::new(Code::Usage, format!("{} is not UTF-8", path.display())).hint("rename it, or link to it");
    whole.into_os_string().into_string().map_err(not_text)
}

pub fn main(args: &[OsString], daemon: impl Daemon) -> ExitCode {
    let cli = match parse(args) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && args.iter().take_while(|&arg| arg != "--").any(|arg| arg == "--json") => {
            let text = error.render().to_string();
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            return fail(&Error::new(Code::Usage, cause).hint("drover help lists the commands"), true);
        }
        Err(error) => error.exit(),
    };
    let json = cli.json;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let exit = runtime.map_err(|cause| Error::io("start", cause)).and_then(|runtime| {
        let exit = runtime.block_on(carry_out(cli, daemon));
        // A thread may be stuck in a read of stdin.
        runtime.shutdown_background();
        exit
    });
    exit.map_or_else(|error| fail(&error, json), ExitCode::from)
}

/// Text such as "- [ ] a task" or "--force is broken" is a value, since no flag has a space in its name. Without such
/// an argument, a mistyped flag stays an error.
fn parse(args: &[OsString]) -> Result<Cli, clap::Error> {
    fn take_hyphens(command: clap::Command) -> clap::Command {
        let is_one_value = |arg: &clap::Arg| matches!(arg.get_action(), clap::ArgAction::Set);
        command
            .mut_args(|arg| if is_one_value(&arg) { arg.allow_hyphen_values(true) } else { arg })
            .mut_subcommands(take_hyphens)
    }
    let is_text = |arg: &OsString| {
        let arg = arg.to_string_lossy();
        arg.starts_with('-') && arg.split('=').next().is_some_and(|name| name.contains(char::is_whitespace))
    };
    // Off a terminal, there is no client to open.
    let needs_command = args.len() > 1 || !console::is_interactive();
    let command =
        help::grouped(Cli::command()).subcommand_required(needs_command).arg_required_else_help(needs_command);
    let command = if args.iter().any(is_text) { take_hyphens(command) } else { command };
    Cli::from_arg_matches(&command.try_get_matches_from(args)?)
}

fn fail(error: &Error, json: bool) -> ExitCode {
    print_error(error, json);
    error.code.exit_code().into()
}

fn print_error(error: &Error, json: bool) {
    if json {
        let Error { code, message, hint } = error;
        console::print_json(
            &serde_json::json!({"error": {"code": code, "message": message, "hint": hint.as_deref().unwrap_or_default()}}),
        );
    } else {
        console::eprint(&show::error(error));
    }
}

async fn carry_out(Cli { json, command }: Cli, daemon: impl Daemon) -> Exit {
    let command = command.unwrap_or_else(|| Command::Ui(ui::Args::default()));
    // These two have a home of their own.
    match command {
        Command::Demo => return demo::run(json).await,
        Command::HostGate => return daemon.serve_gate().await.map(|()| 0),
        _ => {}
    }
    let context = &mut Context { client: Client::new(Home::from_env()?), json };
    match command {
        Command::Ui(args) => ui::run(context, args).await,
        Command::Queue(args) => queue::run(context, args).await,
        Command::Search(args) => search::run(context, args).await,
        Command::Run(args) => run::run(context, args).await,
        Command::Send(args) => send::run(context, args).await,
        Command::Once(args) => once::run(context, args).await,
        Command::Attach(args) => attach::run(context, args).await,
        Command::Log(args) => log::run(context, args).await,
        Command::Why(args) => screen::why(context, args).await,
        Command::Wait(args) => wait::run(context, args).await,
        Command::Ls(args) => ls::run(context, args).await,
        Command::Asks => asks::run(context).await,
        Command::Allow(args) => answer::run(context, args.into()).await,
        Command::Deny(args) => answer::run(context, args.into()).await,
        Command::Answer(args) => answer::run(context, args.into()).await,
        Command::Always(args) => always::run(context, args).await,
        Command::Interrupt(args) => control::run(context, Interrupt { session: args.session }).await,
        Command::Pause(args) => control::run(context, Pause { session: args.session }).await,
        Command::Resume(args) => {
            control::run(context, Resume { session: args.session, caller_env: Some(identity::env()) }).await
        }
        Command::Stop(args) => ending::stop(context, args).await,
        Command::Rm(args) => ending::remove(context, args).await,
        Command::Archive(args) => ending::archive(context, args).await,
        Command::Prune(args) => prune::run(context, args).await,
        Command::Rename(args) => rename::run(context, args).await,
        Command::Restore(args) => restore::run(context, args).await,
        Command::Set(args) => set::run(context, args).await,
        Command::Branch(args) => branch::run(context, args).await,
        Command::Rewind(args) => rewind::run(context, args).await,
        Command::Adopt(args) => adopt::run(context, args).await,
        Command::Release(args) => release::run(context, args).await,
        Command::Mcp(args) => mcp::run(context, args).await,
        Command::Wire(args) => wire::run(context, args).await,
        Command::Diff(args) => diff::run(context, args).await,
        Command::Exec(args) => folder::exec(context, args).await,
        Command::Shell(args) => folder::shell(context, args).await,
        Command::Open(args) => folder::open(context, args).await,
        Command::Undo(args) => undo::run(context, args).await,
        Command::Sync(args) => land::sync(context, args).await,
        Command::Land(args) => land::land(context, args).await,
        Command::Publish(args) => publish::run(context, args).await,
        Command::Rescue(args) => rescue::run(context, args).await,
        Command::Move(args) => moving::run(context, args).await,
        Command::Handoff(args) => handoff::run(context, args).await,
        Command::Forward(args) => forward::run(context, args).await,
        Command::Trust(args) => trust::run(context, args).await,
        Command::Delegation(args) => delegation::run(context, args).await,
        Command::Workflow(command) => workflow::run(context, command).await,
        Command::Scenario(command) => scenario::run(context, command).await,
        Command::Target(command) => target::run(context, command).await,
        Command::Grant(command) => grant::run(context, command).await,
        Command::Rule(command) => rule::run(context, command).await,
        Command::Audit(args) => audit::run(context, args).await,
        Command::Machine(command) => machine::run(context, command).await,
        Command::Agents(args) => agents::run(context, args).await,
        Command::Agent(command) => agent::run(context, command).await,
        Command::Account(command) => account::run(context, command).await,
        Command::Limits => limits::run(context).await,
        Command::Profile(command) => profile::run(context, command).await,
        Command::Skill(command) => skill::run(context, command).await,
        Command::Doctor(args) => doctor::run(context, args).await,
        Command::Logs(args) => logs::run(context, args).await,
        Command::Shutdown(args) => shutdown::run(context, args).await,
        Command::Notify(command) => notify::run(context, command).await,
        Command::Web(args) => web::run(context, args).await,
        Command::Acp(args) => acp::run(context, args).await,
        Command::Sdk(args) => sdk::run(context, args).await,
        Command::ServeSdk(args) => sdk::serve(context, args).await,
        Command::Api => api::run(context).await,
        Command::Host(args) => host::run(context, args, daemon).await,
        Command::HostWatch => daemon.watch(&context.client.home).await.map(|()| 0),
        Command::Device(command) => device::run(context, command).await,
        Command::ServeDevices(args) => web::serve_devices(context, args).await,
        Command::Schedule(command) => schedule::run(context, command).await,
        Command::Completions(args) => completion::script(args),
        Command::CompleteName(args) => completion::names(context, args).await,
        Command::ManPages(args) => packaging::man_pages(args),
        Command::Sidecar | Command::Demo | Command::HostGate => {
            Err(Error::new(Code::Usage, "sidecar takes no options before it"))
        }
    }
}
