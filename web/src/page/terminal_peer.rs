//! What a terminal on the page is joined to: an agent's screen, a shell, or an agent's install or login.

use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_client::{Client, Window};
use drover_protocol::Result;
use drover_protocol::domain::folder::ProgramStep;
use drover_protocol::domain::screen::{Screen, ScreenOutput, ScreenStep, Seen};
use drover_protocol::domain::setup::{SetupTask, TerminalSize, TerminalStep};
use drover_protocol::host::{Find, OpenProgram, OpenTerminal, Program, Subject, Terminal, ViewScreen};
use drover_protocol::session::launch::Launch;
use drover_protocol::text::inert;
use drover_system::{clock, identity};
use schemars::JsonSchema;
use serde::Deserialize;

const RESET: &str = "\x1bc";

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TerminalSource {
    /// A terminal agent, which goes on without the page.
    Agent {
        session: String,
    },
    Shell {
        session: String,
    },
    Setup {
        task: SetupTask,
        agent: String,
        machine: String,
        account: Option<String>,
    },
}

pub enum Peer {
    Agent { session_id: String, window: Box<Mutex<Window>> },
    Shell { machine: String, program_id: String },
    Setup { machine: String, terminal_id: String },
}

fn lock(window: &Mutex<Window>) -> MutexGuard<'_, Window> {
    window.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn view(client: &mut Client, session_id: &str, step: ScreenStep) -> Result<ScreenOutput> {
    client.call(&ViewScreen(Screen { session_id: session_id.to_owned(), step })).await
}

fn program(machine: &str, program_id: &str, step: ProgramStep) -> Program {
    Program { machine: Some(machine.to_owned()), program_id: program_id.to_owned(), step }
}

fn setup(machine: &str, terminal_id: &str, step: TerminalStep) -> Terminal {
    Terminal { machine: Some(machine.to_owned()), terminal_id: terminal_id.to_owned(), step }
}

pub struct Output {
    /// In base64.
    pub codes: String,
    pub has_ended: bool,
    pub exit_code: Option<i32>,
}

impl Output {
    fn of_program(codes: String, exit_code: Option<i32>) -> Self {
        Self { codes, has_ended: exit_code.is_some(), exit_code }
    }
}

impl Peer {
    /// Unless the visitor `may_act`, an agent's screen keeps its size.
    pub async fn open(client: &mut Client, source: TerminalSource, size: TerminalSize, may_act: bool) -> Result<Self> {
        let id = clock::new_id();
        let caller_env = Some(identity::env());
        match source {
            TerminalSource::Agent { session } => {
                if may_act {
                    view(client, &session, ScreenStep::Type { keys: String::new(), size: Some(size) }).await?;
                }
                Ok(Self::Agent { session_id: session, window: Box::new(Mutex::new(Window::on_empty_terminal(size))) })
            }
            TerminalSource::Shell { session } => {
                let machine = client.call(&Find { session: session.clone() }).await?.machine;
                let open = OpenProgram {
                    session,
                    program_id: id.clone(),
                    words: Vec::new(),
                    terminal: Some(size),
                    caller_env,
                };
                client.call(&open).await.map(|_| Self::Shell { machine, program_id: id })
            }
            TerminalSource::Setup { task, agent, machine, account } => {
                let launch = Launch { account, ..Launch::default() };
                let subject = Subject { agent, machine: Some(machine.clone()), launch, caller_env };
                let open = OpenTerminal { terminal_id: id.clone(), chore: task, size, subject };
                client.call(&open).await.map(|_| Self::Setup { machine, terminal_id: id })
            }
        }
    }

    /// Waits a few seconds for output.
    pub async fn read(&self, client: &mut Client, seen: &mut Option<Seen>) -> Result<Output> {
        match self {
            Self::Agent { session_id, window } => {
                let picture = view(client, session_id, ScreenStep::Watch { after: *seen }).await?.picture;
                *seen = picture.as_ref().map(|picture| picture.seen);
                let codes = match &picture {
                    Some(picture) => lock(window).draw(picture),
                    // The last picture may lack what the program printed as it ended.
                    None => match view(client, session_id, ScreenStep::Text).await?.text {
                        Some(text) => format!("{RESET}\x1b[?25l{}", inert(&text).replace('\n', "\r\n")),
                        None => String::new(),
                    },
                };
                Ok(Output { codes: BASE64_STANDARD.encode(codes), has_ended: picture.is_none(), exit_code: None })
            }
            Self::Shell { machine, program_id } => {
                let read = client.call(&program(machine, program_id, ProgramStep::Read)).await?;
                Ok(Output::of_program(read.stdout, read.exit_code))
            }
            Self::Setup { machine, terminal_id } => {
                let read = client.call(&setup(machine, terminal_id, TerminalStep::Read)).await?;
                Ok(Output::of_program(read.output, read.exit_code))
            }
        }
    }

    /// Of an agent's viewers, the one that types decides the size.
    pub async fn type_keys(&self, client: &mut Client, keys: String, size: TerminalSize) -> Result<()> {
        match self {
            Self::Agent { session_id, .. } => {
                view(client, session_id, ScreenStep::Type { keys, size: Some(size) }).await.map(drop)
            }
            Self::Shell { machine, program_id } => {
                client.call(&program(machine, program_id, ProgramStep::Write { input: keys })).await.map(drop)
            }
            Self::Setup { machine, terminal_id } => {
                client.call(&setup(machine, terminal_id, TerminalStep::Type { keys })).await.map(drop)
            }
        }
    }

    pub async fn resize(&self, client: &mut Client, size: TerminalSize) -> Result<()> {
        match self {
            Self::Agent { window, .. } => {
                lock(window).resize(size);
                self.type_keys(client, String::new(), size).await
            }
            Self::Shell { machine, program_id } => {
                client.call(&program(machine, program_id, ProgramStep::Resize { size })).await.map(drop)
            }
            Self::Setup { machine, terminal_id } => {
                client.call(&setup(machine, terminal_id, TerminalStep::Resize { size })).await.map(drop)
            }
        }
    }

    pub async fn close(&self, client: &mut Client) -> Result<()> {
        match self {
            Self::Agent { .. } => Ok(()),
            Self::Shell { machine, program_id } => {
                client.call(&program(machine, program_id, ProgramStep::End)).await.map(drop)
            }
            Self::Setup { machine, terminal_id } => {
                client.call(&setup(machine, terminal_id, TerminalStep::Close)).await.map(drop)
            }
        }
    }
}
