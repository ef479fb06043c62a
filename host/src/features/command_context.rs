//! A command in progress, and the way back to its client: progress, questions and cancelling.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use drover_protocol::domain::device::Device;
use drover_protocol::format::json;
use drover_protocol::host::{HostNote, Progress, TellSsh};
use drover_protocol::ids::{CommandId, MachineName};
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use drover_transport::ToUser;
use serde::Serialize;
use tokio::sync::{RwLock, mpsc, oneshot, watch};

use super::output::Output;
use crate::authority::Requester;
use crate::machines::Laptop;

type Answerer = oneshot::Sender<Option<String>>;

/// What the commands of one client's connection share, besides its output.
#[derive(Default)]
pub struct Connection {
    /// Whether each running command has been cancelled.
    running: RefCell<HashMap<CommandId, watch::Sender<bool>>>,
    /// The open questions to the client, by their id.
    questions: RefCell<HashMap<String, Answerer>>,
    has_input_ended: watch::Sender<bool>,
    pub relayed: Option<Relayed>,
    /// A laptop serves it while its host is out of reach, and ends it when that is back.
    pub awaits_host: bool,
    /// That end waits for the commands that hold this for reading.
    pub acting: RwLock<()>,
}

/// A client on a laptop that has dialled in.
#[derive(Clone)]
pub struct Relayed {
    pub laptop: Rc<Laptop>,
    /// The laptop's number for it.
    pub client: u64,
}

impl Connection {
    pub fn new() -> Rc<Self> {
        Rc::default()
    }

    pub fn relayed(relayed: Relayed) -> Rc<Self> {
        Rc::new(Self { relayed: Some(relayed), ..Self::default() })
    }

    pub fn awaiting_host() -> Rc<Self> {
        Rc::new(Self { awaits_host: true, ..Self::default() })
    }

    pub fn has_question(&self, question_id: &str) -> bool {
        self.questions.borrow().contains_key(question_id)
    }

    pub fn end_input(&self) {
        self.has_input_ended.send_replace(true);
    }

    pub fn cancel(&self, id: &CommandId) {
        if let Some(is_cancelled) = self.running.borrow().get(id) {
            is_cancelled.send_replace(true);
        }
    }

    pub fn cancel_all(&self) {
        for is_cancelled in self.running.borrow().values() {
            is_cancelled.send_replace(true);
        }
    }

    /// Returns the question's id.
    fn open_question(&self, answerer: Answerer) -> String {
        let id = clock::new_id();
        self.questions.borrow_mut().insert(id.clone(), answerer);
        id
    }

    pub fn answer_question(&self, TellSsh { question_id, text }: TellSsh) -> Result<Done> {
        let answerer = self.questions.borrow_mut().remove(&question_id);
        let answerer = answerer.ok_or_else(|| Error::new(Code::AlreadyAnswered, "ssh has no such question"))?;
        // Whoever asked may have given up.
        let _ = answerer.send(text);
        Ok(Done {})
    }

    /// Declines those of these questions that are still open.
    fn decline_questions(&self, ids: Vec<String>) {
        for question_id in ids {
            let _ = self.answer_question(TellSsh { question_id, text: None });
        }
    }

    fn add_command(&self, id: &CommandId) -> watch::Receiver<bool> {
        let mut running = self.running.borrow_mut();
        running.retain(|_, is_cancelled| !is_cancelled.is_closed());
        running.entry(id.clone()).or_default().subscribe()
    }
}

/// The session on whose behalf a command is carried out.
#[derive(Debug, Clone)]
pub struct Starter {
    pub session: Requester,
    /// The user was asked about this command, and has allowed it.
    pub is_approved: bool,
    /// Any scenario in the command is one that the user has supplied or approved before.
    pub has_seen_scenario: bool,
}

/// Cancels a command that runs in a task of its own, once nobody waits for it.
pub struct CancelOnDrop(Option<watch::Sender<bool>>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(is_cancelled) = &self.0 {
            is_cancelled.send_replace(true);
        }
    }
}

pub struct CommandContext {
    /// As the client gave it.
    pub id: CommandId,
    /// None for a command of the user's.
    pub starter: Option<Starter>,
    /// The machine that the caller means by `local`.
    pub caller: MachineName,
    /// The phone or browser that gives the command.
    pub device: Option<Device>,
    pub connection: Rc<Connection>,
    is_cancelled: watch::Receiver<bool>,
    output: mpsc::Sender<Output>,
    notices: RefCell<Vec<String>>,
}

impl CommandContext {
    pub fn new(id: CommandId, connection: &Rc<Connection>, output: mpsc::Sender<Output>) -> Self {
        let caller = connection.relayed.as_ref().map_or_else(MachineName::local, |it| it.laptop.name.clone());
        Self {
            is_cancelled: connection.add_command(&id),
            id,
            starter: None,
            caller,
            device: None,
            connection: Rc::clone(connection),
            output,
            notices: RefCell::default(),
        }
    }

    /// For a command that the host gives itself. Nobody hears its progress, or answers its questions.
    pub fn unattended(id: CommandId, starter: Option<Starter>) -> Self {
        let connection = Connection::new();
        connection.end_input();
        Self { starter, ..Self::new(id, &connection, mpsc::channel(1).0) }
    }

    pub fn cancel(&self) {
        self.connection.cancel(&self.id);
    }

    pub fn cancel_on_drop(&self) -> CancelOnDrop {
        CancelOnDrop(self.canceller())
    }

    /// An id that no other client's command has. If the client's own is a ULID it is that, so a repeat shares it.
    pub fn lasting_id(&self) -> CommandId {
        if clock::is_id(&self.id) { self.id.clone() } else { clock::new_command_id() }
    }

    /// Waits while the client reads slowly.
    pub async fn send_lines(&self, lines: Vec<u8>) -> Result<()> {
        self.output.send(Output::Lines(lines)).await.map_err(|_| client_left())
    }

    /// Sends one line that comes in so many parts, numbered from 1.
    pub async fn send_parts(&self, count: u32, part: impl AsyncFn(u32) -> Result<Vec<u8>>) -> Result<()> {
        let (sender, parts) = mpsc::channel(1);
        self.output.send(Output::Parts(parts)).await.map_err(|_| client_left())?;
        for number in 1..=count {
            sender.send(part(number).await?).await.map_err(|_| client_left())?;
        }
        Ok(())
    }

    pub async fn send(&self, message: &impl Serialize) -> Result<()> {
        self.send_lines(json::line(message)).await
    }

    pub async fn progress(&self, progress: Progress) {
        if let Progress::Notice { text } = &progress {
            self.notices.borrow_mut().push(text.clone());
        }
        // The command goes on without a client.
        let _ = self.send(&HostNote::Progress { id: self.id.to_string(), progress }).await;
    }

    pub async fn step(&self, text: String) {
        self.progress(Progress::Step { text }).await;
    }

    pub async fn notice(&self, text: String) {
        self.progress(Progress::Notice { text }).await;
    }

    /// All so far, whether the client has heard them or not.
    pub fn notices(&self) -> Vec<String> {
        self.notices.borrow().clone()
    }

    pub async fn warn(&self, Error { message, hint, .. }: Error) {
        self.notice(format!("warning: {message}\n  hint: {}", hint.unwrap_or_default())).await;
    }

    /// Passes the progress and the questions of a try at a link on to the client, until that try has its `outcome`.
    pub async fn attend_to<T>(
        &self,
        mut messages: mpsc::UnboundedReceiver<ToUser>,
        outcome: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut outcome = std::pin::pin!(outcome);
        let mut asked = Vec::new();
        let outcome = loop {
            tokio::select! {
                biased;
                Some(message) = messages.recv() => match message {
                    ToUser::Progress(progress) => self.progress(progress).await,
                    ToUser::Question { text, secret, answer } => {
                        let question_id = self.connection.open_question(answer);
                        asked.push(question_id.clone());
                        self.progress(Progress::Question { question_id, text, secret }).await;
                    }
                },
                outcome = &mut outcome => break outcome,
                () = self.input_ended(), if !asked.is_empty() => self.connection.decline_questions(std::mem::take(&mut asked)),
                error = self.client_left() => break Err(error),
            }
        };
        self.connection.decline_questions(asked);
        outcome
    }

    /// None if the client declines or leaves.
    pub async fn ask(&self, text: String, secret: bool) -> Option<String> {
        let (answerer, answer) = oneshot::channel();
        let question_id = self.connection.open_question(answerer);
        self.progress(Progress::Question { question_id, text, secret }).await;
        tokio::select! {
            answer = answer => answer.ok().flatten(),
            () = self.input_ended() => None,
        }
    }

    /// Asks a question that ends in `[y/N]`.
    pub async fn confirm(&self, question: String) -> bool {
        self.ask(question, false).await.is_some_and(|answer| matches!(answer.trim(), "y" | "Y" | "yes"))
    }

    /// Waits until the client's connection has ended, and gives the error for that.
    pub async fn client_left(&self) -> Error {
        self.output.closed().await;
        client_left()
    }

    /// Waits until the client has closed its input. That ends a command that would go on for ever.
    pub async fn input_ended(&self) {
        let _ = self.connection.has_input_ended.subscribe().wait_for(|&has_ended| has_ended).await;
    }

    /// Fails if the client has cancelled the command, or has ended.
    pub fn require_wanted(&self) -> Result<()> {
        if *self.is_cancelled.borrow() { Err(cancelled()) } else { Ok(()) }
    }

    /// Lets another command cancel this one.
    pub fn canceller(&self) -> Option<watch::Sender<bool>> {
        self.connection.running.borrow().get(&self.id).cloned()
    }

    /// Drops `work` as soon as the command is no longer wanted.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut receiver = self.is_cancelled.clone();
        tokio::select! {
            biased;
            true = async { receiver.wait_for(|&is_cancelled| is_cancelled).await.is_ok() } => Err(cancelled()),
            output = work => Ok(output),
        }
    }
}

fn client_left() -> Error {
    Error::new(Code::Interrupted, "the client has left")
}

fn cancelled() -> Error {
    Error::new(Code::Interrupted, "cancelled").hint("run the command again when you want it")
}
