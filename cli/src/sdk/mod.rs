//! `drover sdk`: serves any agent on any machine to a program of the Claude Agent SDKs, as their `claude` on stdio.

mod asks;
mod conversation;
mod handshake;
mod jobs;
mod messages;
mod options;
mod permissions;
mod session;
mod target;
mod wire;

use std::collections::VecDeque;
use std::io::Write;
use std::time::Duration;

use drover_client::{Client, Feed, Item};
use drover_protocol::format::json;
use drover_protocol::host::Subject;
use drover_protocol::{Code, Error, Result};
use drover_system::home::Home;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::signal::unix::SignalKind;
use tokio::time::timeout;

use self::conversation::Conversation;
use self::handshake::ProgramInput;
use self::jobs::{Host, RETRY_DELAY};
use self::messages::Messages;
use self::options::Options;
use self::session::OpenSession;
pub use self::target::Target;
use crate::console;

/// An SDK that sets this waits for `session_state_changed`.
const READS_STATE_VARIABLE: &str = "CLAUDE_CODE_SDK_READS_SESSION_STATE";

/// An SDK kills this process 5 s after it has asked it to end.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(4);

struct Opened {
    subject: Subject,
    options: Options,
    session: OpenSession,
    notices: Vec<String>,
}

/// Serves until the program has closed its input and its prompts have run, or until a signal. Returns the exit code.
pub async fn serve(home: &Home, subject: Result<Subject>, flags: &[String]) -> Result<u8> {
    if flags.iter().any(|flag| flag == "--version" || flag == "-v") {
        console::print(&format!("{} (drover {})\n", wire::VERSION, env!("CARGO_PKG_VERSION")));
        return Ok(0);
    }
    let mut input = ProgramInput::new();
    let mut client = Client::new(home.clone());
    let initialize = input.initialize().await?;
    let opened = open(home, &mut input, subject, flags, initialize.as_ref()).await;
    // One SDK reports the error of this response, and the other that of a result.
    if let Err(error) = &opened {
        console::print_json(&Messages::new(String::new(), None).failure(error.clone(), None));
    }
    if let Some(request) = &initialize {
        let introduction = json!({
            "commands": [], "agents": [], "models": [], "account": {}, "output_style": "default", "available_output_styles": ["default"],
        });
        let outcome = opened.as_ref().map(|_| introduction).map_err(Error::clone);
        console::print_json(&wire::response(&request["request_id"], outcome));
    }
    let Opened { subject, options, session: open_session, notices } = opened?;
    let session = &open_session.view;
    notices.iter().for_each(|notice| console::remark(notice));
    let (settings, is_ephemeral) = (options.settings.clone(), options.is_ephemeral);
    let reports_state = std::env::var_os(READS_STATE_VARIABLE).is_some_and(|value| value != "0");
    let mut conversation =
        Conversation::new(options, session.clone(), open_session.known_as.clone(), notices, reports_state);
    let host = Host { home, subject: &subject, session_id: &session.id };
    let talked = tokio::select! {
        talked = talk(&mut conversation, &mut input, &host) => talked,
        ended = signalled() => ended,
    };
    if let Err(error) = &talked {
        conversation.fail(error.clone(), None);
    }
    // The program may be gone or read no more, and the agent still has to be stopped.
    let (_, left) = tokio::join!(
        timeout(LEAVE_TIMEOUT, print(&mut conversation)),
        timeout(LEAVE_TIMEOUT, session::leave(&mut client, &session.id, settings, is_ephemeral)),
    );
    if !matches!(left, Ok(Ok(()) | Err(Error { code: Code::UnknownSession, .. }))) {
        console::remark(&format!("{0} may still be at work on {1}: drover stop {0}", session.name, session.machine));
    }
    talked.map(|()| conversation.has_failed.into())
}

async fn open(
    home: &Home,
    input: &mut ProgramInput,
    subject: Result<Subject>,
    flags: &[String],
    initialize: Option<&Value>,
) -> Result<Opened> {
    let mut subject = subject?;
    let notices = session::take_surroundings(&mut subject)?;
    let mut options = Options::from_flags(flags)?;
    if let Some(line) = initialize {
        options.take_initialize(&line["request"])?;
    }
    for name in &options.own_servers {
        options.settings.own_servers.insert(name.clone(), input.describe_server(name).await?);
    }
    let session = session::open(home, &subject, &options).await?;
    Ok(Opened { subject, options, session, notices })
}

async fn signalled() -> Result<()> {
    let mut terminate = console::listen(SignalKind::terminate())?;
    let mut interrupt = console::listen(SignalKind::interrupt())?;
    let mut hangup = console::listen(SignalKind::hangup())?;
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        _ = hangup.recv() => {}
    }
    Err(Error::new(Code::Interrupted, "the query was ended by a signal"))
}

/// Writes on another thread, so that a signal is still seen while the program doesn't read.
async fn print(conversation: &mut Conversation) -> Result<()> {
    if conversation.lines.is_empty() {
        return Ok(());
    }
    let lines: Vec<u8> = conversation.lines.drain(..).flat_map(|line| json::line(&line)).collect();
    let written = tokio::task::spawn_blocking(move || std::io::stdout().write_all(&lines)).await;
    written.unwrap_or_else(|cause| Err(cause.into())).map_err(|cause| Error::io("write to the program", cause))
}

async fn talk(conversation: &mut Conversation, input: &mut ProgramInput, host: &Host<'_>) -> Result<()> {
    let mut feed = Feed::after(host.home, host.session_id, conversation.seen_seq());
    let mut is_input_open = true;
    let mut waiting = VecDeque::new();
    let mut ordered = FuturesUnordered::new();
    let mut answers = FuturesUnordered::new();
    loop {
        for job in conversation.jobs.drain(..) {
            if job.is_ordered() { waiting.push_back(job) } else { answers.push(host.run(job)) }
        }
        if ordered.is_empty() {
            ordered.extend(waiting.pop_front().map(|job| host.run(job)));
        }
        print(conversation).await?;
        if conversation.is_over() && ordered.is_empty() {
            return Ok(());
        }
        tokio::select! {
            line = input.next(), if is_input_open => match line.transpose()? {
                Some(line) => conversation.receive(&line),
                None => {
                    is_input_open = false;
                    conversation.input_closed();
                }
            },
            Some((job, outcome)) = ordered.next() => conversation.job_ended(job, outcome),
            Some((job, outcome)) = answers.next() => conversation.job_ended(job, outcome),
            item = feed.next() => match item {
                Ok(Item::Event(raw)) => {
                    // A later sidecar may write an event that can't be read here.
                    if let Ok((event, line)) = raw.parse().and_then(|event| Ok((event, json::parse(&raw.line)?))) {
                        conversation.event(&event, line);
                    }
                }
                Ok(Item::View(view)) => conversation.view(*view),
                Ok(Item::End) => {}
                Err(Error { code: Code::HostDown, .. }) => {
                    tokio::time::sleep(RETRY_DELAY).await;
                    feed = Feed::after(host.home, host.session_id, conversation.seen_seq());
                }
                Err(error) => return Err(error),
            },
        }
    }
}
