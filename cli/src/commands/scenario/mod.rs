//! `scenario run` and `scenario record`.

mod recording;
mod scratch;
mod turns;
mod workflow_test;

use std::path::{Path, PathBuf};
use std::time::Duration;

use drover_capabilities::bundled;
use drover_client::{Feed, Item};
use drover_protocol::config::scenario::Scenario;
use drover_protocol::format::limits::MAX_TOML_BYTES;
use drover_protocol::format::toml_file;
use drover_protocol::host::{LOCAL, Log};
use drover_protocol::{Code, Error, Result};
use drover_scenarios::expect::Problem;
use drover_scenarios::junit::{self, Case, Verdict};
use drover_system::home::Home;
use drover_system::{clock, files};

use self::scratch::Scratch;
use super::{Context, Exit, place, prompt};
use crate::console;
use crate::show::style::{ATTENTION, BAD, GOOD, PLAIN, paint};
use crate::show::text;

const DEFAULT_TIMEOUT_SECONDS: u64 = 120;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Play scenarios in a scratch folder, and check what they expect
    Run {
        /// Files, or folders of them
        #[arg(required = true, value_name = "FILE")]
        paths: Vec<PathBuf>,
        /// A real agent, whose model is replaced by a mock [default: fake]
        #[arg(long)]
        agent: Option<String>,
        #[command(flatten)]
        machine: place::Machine,
        /// Also write the outcome as JUnit XML
        #[arg(long, value_name = "FILE")]
        junit: Option<PathBuf>,
    },
    /// Print a scenario that replays a session, with secrets masked
    Record {
        session: String,
        /// Write steps that are easy to edit and play on any agent, and not the exact events
        #[arg(long)]
        plain: bool,
    },
}

/// The agent that plays a scenario.
pub struct Player<'a> {
    pub agent: &'a str,
    pub machine: &'a str,
    /// One that is installed beside the version in use.
    pub version: Option<&'a str>,
}

/// What went wrong, each with the pointer of the key that is to blame.
#[derive(Default)]
struct Findings(Vec<(String, String)>);

impl Findings {
    fn add(&mut self, table: &str, problems: impl IntoIterator<Item = Problem>) {
        self.0.extend(problems.into_iter().map(|Problem { key, text }| (format!("{table}/{key}"), text)));
    }
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    let (paths, agent, machine, report) = match command {
        Command::Run { paths, agent, machine, junit } => (paths, agent, machine.on, junit),
        Command::Record { session, plain } => return recording::print(context, session, plain).await,
    };
    let agent = agent.unwrap_or_else(|| bundled().name.clone());
    let mut found = Vec::new();
    let mut cases = Vec::new();
    paths.iter().for_each(|path| find(path, &mut found));
    if found.is_empty() {
        return Err(Error::new(Code::Usage, "there is no scenario there").hint("a scenario's name ends in .toml"));
    }
    if machine != LOCAL {
        place::connect(context, &machine).await?;
    }
    let player = Player { agent: &agent, machine: &machine, version: None };
    let lists_files = found.len() > 1;
    let mut unread = None;
    for path in found {
        let file = path.display().to_string();
        let began = clock::now();
        let read = prompt::read_file(&path, MAX_TOML_BYTES);
        let (verdict, reasons) = match read.and_then(|bytes| Ok((Scenario::parse(&file, &bytes)?, bytes))) {
            Ok((scenario, bytes)) => play_and_check(context, &path, &bytes, &scenario, &player).await?,
            Err(error) => (Verdict::Failed, vec![with_hint(unread.insert(error))]),
        };
        let case = Case { file, verdict, reasons, duration_ms: clock::now().saturating_sub(began) };
        if lists_files || unread.is_none() {
            show(context, &case);
        }
        cases.push(case);
    }
    if let Some(path) = report {
        let written = std::fs::write(&path, junit::xml(&format!("{agent} on {machine}"), &cases));
        written.map_err(|cause| Error::io(format!("write {}", path.display()), cause))?;
    }
    if let Some(error) = unread.filter(|_| !lists_files) {
        return Err(error);
    }
    let [passed, failed, skipped] =
        [Verdict::Passed, Verdict::Failed, Verdict::Skipped].map(|it| junit::count(&cases, it));
    if !context.json {
        console::print(&format!("{passed} passed, {failed} failed, {skipped} skipped\n"));
    }
    Ok(u8::from(failed > 0 || passed == 0))
}

fn with_hint(error: &Error) -> String {
    match &error.hint {
        Some(hint) => format!("{error}\nhint: {hint}"),
        None => error.message.clone(),
    }
}

/// A folder's scenarios are its TOML files, other than workflows.
fn find(path: &Path, found: &mut Vec<PathBuf>) {
    if !path.is_dir() {
        return found.push(path.to_owned());
    }
    for inner in files::names_in(path).iter().filter(|name| !name.starts_with('.')).map(|name| path.join(name)) {
        let is_workflow = || {
            let keys = toml_file::keys(&prompt::read_file(&inner, MAX_TOML_BYTES).unwrap_or_default());
            keys.iter().any(|(key, _)| key == "/step")
        };
        if inner.is_dir() && !inner.is_symlink() || inner.extension().is_some_and(|it| it == "toml") && !is_workflow() {
            find(&inner, found);
        }
    }
}

fn show(context: &Context, case: &Case) {
    if context.json {
        return console::print_json(case);
    }
    let mark = match case.verdict {
        Verdict::Passed => paint(GOOD, "ok  "),
        Verdict::Failed => paint(BAD.bold(), "FAIL"),
        Verdict::Skipped => paint(ATTENTION, "skip"),
    };
    console::print(&format!("{mark} {}\n", paint(PLAIN, &case.file)));
    for line in case.reasons.iter().flat_map(|reason| reason.lines()) {
        let style = [('-', BAD), ('+', GOOD)].into_iter().find(|(sign, _)| line.starts_with(*sign));
        console::print(&format!("     {}\n", paint(style.map_or(PLAIN, |(_, style)| style), line)));
    }
}

/// Fails only for a cause that would fail every other scenario too.
pub async fn play_and_check(
    context: &mut Context,
    path: &Path,
    bytes: &[u8],
    scenario: &Scenario,
    player: &Player<'_>,
) -> Result<(Verdict, Vec<String>)> {
    if let Some(reason) = scenario.unplayable(player.agent == bundled().name) {
        return Ok((Verdict::Skipped, vec![reason]));
    }
    let mut scratch = Scratch::build(context, player.machine).await?;
    let mut findings = Findings::default();
    let folder = path.parent().unwrap_or(path);
    let seconds = scenario.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    let play = async {
        scratch.set_up(scenario).await?;
        match &scenario.workflow {
            Some(test) => workflow_test::play(&mut scratch, scenario, test, folder, &mut findings).await,
            None => turns::play(&mut scratch, scenario, player, folder, &mut findings).await,
        }
    };
    let mut is_interrupted = false;
    let played = tokio::select! {
        played = play => played,
        () = tokio::time::sleep(Duration::from_secs(seconds)) => {
            Err(Error::new(Code::Timeout, format!("it took more than {seconds} s")).hint("raise timeout_seconds"))
        }
        _ = tokio::signal::ctrl_c() => {
            is_interrupted = true;
            Err(Error::new(Code::Interrupted, "interrupted"))
        }
    };
    let pointer = scratch.pointer.clone();
    let cleared = scratch.clear().await;
    match played.and(cleared) {
        Err(error) if is_interrupted => return Err(error),
        Err(error) => findings.0.push((pointer, with_hint(&error))),
        Ok(()) => {}
    }
    let file = path.display().to_string();
    let located = |(pointer, text): (String, String)| {
        text::inert(&toml_file::locate(&file, bytes, &pointer, Error::new(Code::CheckFailed, text)).message)
            .into_owned()
    };
    Ok((
        if findings.0.is_empty() { Verdict::Passed } else { Verdict::Failed },
        findings.0.into_iter().map(located).collect(),
    ))
}

async fn journal(home: &Home, session_id: &str) -> Result<Vec<drover_protocol::session::event::Event>> {
    let log = Log { session: session_id.to_owned(), after: 0, tail: None, follow: false };
    let mut feed = Feed::of_log(home, log);
    let mut events = Vec::new();
    loop {
        match feed.next().await? {
            Item::Event(raw) => events.push(raw.parse()?),
            Item::View(_) => {}
            Item::End => return Ok(events),
        }
    }
}
