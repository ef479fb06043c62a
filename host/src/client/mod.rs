//! The command line's end of a connection to the host.

mod cancel;
mod changes;
mod feed;
mod launch;

use drover_protocol::command::Command;
use drover_protocol::frame::Frame;
use drover_protocol::host::{HostNote, TellSsh};
use drover_protocol::limits::MAX_LINE_BYTES;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use drover_system::duplex::Duplex;

use self::cancel::ControlC;
pub use self::changes::Changes;
pub use self::feed::{Feed, Item};
pub use self::launch::{Greeted, connect, connect_if_running};
use crate::console::Reporter;
use crate::home::Home;

/// A host that dies this often over one command is dying of it.
const ATTEMPTS: usize = 8;

pub struct Client {
    pub home: Home,
    link: Option<Duplex>,
    /// It shows no progress.
    is_quiet: bool,
}

pub fn shut_down() -> Error {
    Error::new(Code::HostDown, "the host was shut down").hint("any drover command starts it again")
}

impl Client {
    /// It connects, and starts the host, with its first command.
    pub fn new(home: Home) -> Self {
        Self { home, link: None, is_quiet: false }
    }

    /// For a face that is not the terminal.
    pub fn quiet(home: Home) -> Self {
        Self { is_quiet: true, ..Self::new(home) }
    }

    pub async fn call<C: Command>(&mut self, command: &C) -> Result<C::Output> {
        self.call_as(&clock::new_id(), command).await
    }

    /// If the host dies meanwhile, the next one gets the command under the same id.
    pub async fn call_as<C: Command>(&mut self, id: &str, command: &C) -> Result<C::Output> {
        self.call_line(id, command.line(id)).await
    }

    pub async fn call_line<T: serde::de::DeserializeOwned>(&mut self, id: &str, line: Vec<u8>) -> Result<T> {
        self.exchange(id, line, &mut ControlC::default()).await
    }

    /// For a command that the host can cancel. Also returns whether a Ctrl-C came too late for that.
    pub async fn call_until_control_c<C: Command>(&mut self, command: &C) -> Result<(C::Output, bool)> {
        let (id, mut control_c) = (clock::new_id(), ControlC::listen()?);
        let output = self.exchange(&id, command.line(&id), &mut control_c).await?;
        if control_c.was_pressed() {
            crate::console::remark("it was too late to cancel");
        }
        Ok((output, control_c.was_pressed()))
    }

    async fn exchange<T: serde::de::DeserializeOwned>(
        &mut self,
        id: &str,
        line: Vec<u8>,
        control_c: &mut ControlC,
    ) -> Result<T> {
        let mut reporter = Reporter::default();
        if line.len() > MAX_LINE_BYTES - 4096 {
            let message = format!("the prompt and its attachments come to more than {} MiB", MAX_LINE_BYTES >> 20);
            return Err(Error::new(Code::TooLarge, message).hint("send fewer at a time"));
        }
        let mut deaths = 0;
        while deaths < ATTEMPTS {
            let mut link = match self.link.take() {
                Some(link) => link,
                None => control_c.unless_pressed(connect(&self.home, deaths > 0)).await??.link,
            };
            let began = clock::now();
            link.mux.send("", line.clone());
            while let Some(frame) = control_c.next_frame(&mut link, id).await? {
                match frame {
                    Frame::Reply(reply) if reply.id.as_deref().is_none_or(|replied| replied == id) => {
                        self.link = Some(link);
                        return reply.into_result();
                    }
                    Frame::Note(HostNote::Progress { progress, .. }) if !self.is_quiet => {
                        if let Some((question_id, text)) = reporter.report(progress).await? {
                            link.mux.send("", TellSsh { question_id, text }.line(&clock::new_id()));
                        }
                    }
                    Frame::Note(HostNote::Bye) => return Err(shut_down()),
                    _ => {}
                }
            }
            deaths = if clock::now() > began + 1_000 { 1 } else { deaths + 1 };
        }
        Err(Error::new(Code::HostDown, "the host keeps dying").hint(format!("see {}", self.home.log().display())))
    }
}
