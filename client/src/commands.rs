//! Sends a command, and waits for its reply through any number of hosts.

use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::host::{Cancel, HostNote, Progress, TellSsh};
use drover_protocol::ids::CommandId;
use drover_protocol::wire::command::{Command, Reply};
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock;
use drover_system::duplex::Duplex;
use drover_system::home::Home;
use serde::de::DeserializeOwned;

use crate::{connect, shut_down};

/// If this many hosts in a row die over one command, the command is the cause.
const ATTEMPTS: usize = 8;
/// A host that lived this long with the command did not die of it.
const UNRELATED_DEATH_MS: Millis = 1_000;

/// Whoever waits for a command. The defaults show nothing, answer nothing and never cancel.
pub trait Requester {
    /// Shows progress. For a question, returns the answer.
    fn report(&mut self, _: Progress) -> impl Future<Output = Result<Option<TellSsh>>> {
        async { Ok(None) }
    }

    /// Resolves each time that the requester wants to give the command up. The second time ends the wait.
    fn interrupted(&mut self) -> impl Future<Output = ()> {
        std::future::pending()
    }

    /// The host has been asked to cancel the command.
    fn cancelling(&mut self) {}
}

struct Unattended;

impl Requester for Unattended {}

pub struct Client {
    home: Home,
    link: Option<Duplex>,
}

impl Client {
    /// It connects, and starts the host, with its first command.
    pub fn new(home: Home) -> Self {
        Self { home, link: None }
    }

    pub async fn call<C: Command>(&mut self, command: &C) -> Result<C::Output> {
        self.call_as(&clock::new_command_id(), command).await
    }

    pub async fn call_as<C: Command>(&mut self, id: &CommandId, command: &C) -> Result<C::Output> {
        self.call_line(id, command.line(id)).await
    }

    pub async fn call_line<T: DeserializeOwned>(&mut self, id: &CommandId, line: Vec<u8>) -> Result<T> {
        self.call_for(&mut Unattended, id, line).await
    }

    /// If the host dies meanwhile, the next one gets the command under the same id.
    pub async fn call_for<T: DeserializeOwned>(
        &mut self,
        requester: &mut impl Requester,
        id: &CommandId,
        line: Vec<u8>,
    ) -> Result<T> {
        if line.len() > MAX_LINE_BYTES - 4096 {
            let message = format!("the prompt and its attachments come to more than {} MiB", MAX_LINE_BYTES >> 20);
            return Err(Error::new(Code::TooLarge, message).hint("send fewer at a time"));
        }
        let mut deaths = 0;
        let mut notices = Vec::new();
        while deaths < ATTEMPTS {
            let mut link = match self.link.take() {
                Some(link) => link,
                None => tokio::select! {
                    connection = connect(&self.home, deaths > 0) => connection?.link,
                    () = requester.interrupted() => return Err(unknown_outcome()),
                },
            };
            let began = clock::now();
            link.mux.send("", line.clone());
            if let Some(reply) = await_reply(&mut link, id, requester, &mut notices).await? {
                self.link = Some(link);
                return reply.into_result();
            }
            deaths = if clock::now() > began + UNRELATED_DEATH_MS { 1 } else { deaths + 1 };
        }
        Err(Error::new(Code::HostDown, "the host keeps dying").hint("drover logs shows why"))
    }
}

/// None if the host has died, and the next one should get the command.
async fn await_reply(
    link: &mut Duplex,
    id: &CommandId,
    requester: &mut impl Requester,
    notices: &mut Vec<String>,
) -> Result<Option<Reply>> {
    // The host repeats them to a command that is sent again.
    let shown_before = notices.len();
    let mut is_cancelled = false;
    loop {
        let frame = tokio::select! {
            frame = link.next::<HostNote>() => frame,
            () = requester.interrupted() => {
                if is_cancelled {
                    return Err(unknown_outcome());
                }
                is_cancelled = true;
                requester.cancelling();
                link.mux.send("", Cancel { command_id: id.to_string() }.line(&clock::new_id()));
                continue;
            }
        };
        match frame {
            None if is_cancelled => return Err(unknown_outcome()),
            None => return Ok(None),
            Some(Frame::Reply(reply)) if reply.id.as_ref().is_none_or(|replied| id == replied) => {
                return Ok(Some(reply));
            }
            Some(Frame::Note(HostNote::Progress { progress, .. })) => {
                if let Progress::Notice { text } = &progress {
                    if notices[..shown_before].contains(text) {
                        continue;
                    }
                    notices.push(text.clone());
                }
                if let Some(answer) = requester.report(progress).await? {
                    link.mux.send("", answer.line(&clock::new_id()));
                }
            }
            Some(Frame::Note(HostNote::Bye)) => return Err(shut_down()),
            Some(_) => {}
        }
    }
}

fn unknown_outcome() -> Error {
    Error::new(Code::Interrupted, "interrupted; a last step that had begun may still take effect")
        .hint("drover ls shows how things stand")
}
