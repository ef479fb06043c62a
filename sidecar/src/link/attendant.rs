//! A sidecar's task for one session: it stays connected to the keeper, starts one when a command
//! needs it or the last one died, and passes commands on one at a time.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use drover_protocol::command::{Command, Done, Reply, Request};
use drover_protocol::frame::Frame;
use drover_protocol::sidecar::{Cursor, Depart, Remove, Stop};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Millis, Result, json};
use drover_system::clock::{self, maybe};
use drover_system::duplex::Duplex;
use drover_system::process::{self, Family};
use drover_system::{files, socket};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::ChildStdin;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Context;
use crate::keeper::KeeperNote;
use crate::lane;
use crate::store::SessionFiles;
use crate::store::journal::{CatchUp, Position};

/// How long a keeper may take to come up, or to leave.
const KEEPER_PATIENCE: Duration = Duration::from_secs(10);
const ATTEMPTS: usize = 5;

pub enum Order {
    Command(Request),
    /// Say where a host with this cursor has to go on from.
    Announce {
        cursor: Cursor,
        wants_summary: bool,
    },
    /// Another sidecar may have changed something.
    Look,
}

pub enum News {
    Announced { from: Position, last_seq: u64, summary: Option<Box<Summary>> },
    Unreadable(Error),
    Grew,
    Trouble(Option<Error>),
    Reply(Reply),
    KeeperStarted,
    KeeperLeft,
    Gone,
}

pub struct Attendant {
    files: SessionFiles,
    context: Arc<Context>,
    news: mpsc::Sender<(String, News)>,
    keeper: Option<Duplex>,
    trouble: Option<Error>,
    look_at: Option<Millis>,
    /// Keepers that failed in a row, which slows the next one down.
    failures: u32,
    started_at: Millis,
}

impl Attendant {
    pub fn spawn(
        files: SessionFiles,
        context: Arc<Context>,
        news: mpsc::Sender<(String, News)>,
    ) -> mpsc::UnboundedSender<Order> {
        let (sender, orders) = mpsc::unbounded_channel();
        let attendant =
            Self { files, context, news, keeper: None, trouble: None, look_at: None, failures: 0, started_at: 0 };
        tokio::spawn(attendant.attend(orders));
        sender
    }

    async fn attend(mut self, mut orders: mpsc::UnboundedReceiver<Order>) {
        loop {
            tokio::select! {
                order = orders.recv() => match order {
                    Some(Order::Command(request)) => {
                        let reply = self.command(&request).await.unwrap_or_else(|error| Reply::refusal(Some(request.id), error));
                        self.tell(News::Reply(reply)).await;
                    }
                    Some(Order::Announce { cursor, wants_summary }) => self.announce(cursor, wants_summary).await,
                    Some(Order::Look) => self.look().await,
                    None => return,
                },
                Some(frame) = maybe(self.keeper.as_mut().map(Duplex::next)) => drop(self.hear(frame).await),
                () = clock::sleep_until(self.look_at) => self.look().await,
            }
        }
    }

    async fn tell(&self, news: News) {
        let _ = self.news.send((self.files.id.clone(), news)).await;
    }

    async fn set_trouble(&mut self, trouble: Option<Error>) {
        if self.trouble != trouble {
            self.trouble.clone_from(&trouble);
            self.tell(News::Trouble(trouble)).await;
        }
    }

    /// Deals with one line from the keeper, or with its end. Returns the line if it is a reply.
    async fn hear(&mut self, frame: Option<Frame<KeeperNote>>) -> Option<Reply> {
        match frame {
            Some(Frame::Reply(reply)) => return Some(reply),
            Some(Frame::Note(KeeperNote::Status { trouble })) => {
                self.set_trouble(trouble).await;
                self.tell(News::Grew).await;
            }
            Some(_) => {}
            None => {
                self.keeper = None;
                self.look_again(!self.files.is_at_rest() && clock::now() < self.started_at + 1_000);
                self.tell(News::KeeperLeft).await;
            }
        }
        None
    }

    fn look_again(&mut self, has_failed: bool) {
        self.failures = if has_failed { self.failures + 1 } else { 0 };
        self.look_at = Some(clock::now() + (20 << self.failures.min(9)) - 20);
    }

    /// Connects to a keeper that runs, and replaces one that died.
    async fn look(&mut self) {
        self.look_at = None;
        if !self.files.exists() {
            return self.tell(News::Gone).await;
        }
        if self.keeper.is_none() && !self.connect().await {
            let recovered = if self.files.is_at_rest() { Ok(None) } else { self.start_keeper().await.map(Some) };
            match recovered {
                Ok(None) => self.set_trouble(None).await,
                Ok(Some(_)) => {}
                Err(error) => {
                    self.set_trouble(Some(error)).await;
                    self.look_again(true);
                }
            }
        }
        self.tell(News::Grew).await;
    }

    /// A keeper greets only once it has closed what its predecessor left open.
    async fn connect(&mut self) -> bool {
        let Ok(stream) = socket::connect(&self.files.socket).await else { return false };
        let keeper = self.keeper.insert(Duplex::over(stream));
        if let Ok(greeting) = timeout(KEEPER_PATIENCE, keeper.next()).await {
            self.hear(greeting).await;
        }
        self.keeper.is_some()
    }

    /// The keeper stays for as long as the returned pipe is open.
    async fn start_keeper(&mut self) -> Result<Option<ChildStdin>> {
        let failed = |cause| Error::io("start the session's keeper", cause);
        let mut command = self.context.lasting_command(process::own_binary().map_err(failed)?).await;
        command.args(["sidecar", "keeper"]).arg(&self.context.store.root).arg(&self.files.id).current_dir("/");
        command.env_remove(process::SESSION_MARKER);
        process::detach(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()));
        let mut child = tokio::process::Command::from(command).spawn().map_err(failed)?;
        let (stdin, stdout, mut greeting) = (child.stdin.take(), child.stdout.take(), Vec::new());
        tokio::spawn(async move { child.wait().await });
        self.started_at = clock::now();
        if let Some(stdout) = stdout {
            let _ = timeout(KEEPER_PATIENCE, BufReader::new(stdout).read_until(b'\n', &mut greeting)).await;
        }
        let died = |_| Error::new(Code::KeeperDied, "the session's keeper ended as it started");
        json::parse::<Reply>(&greeting).map_err(died)?.into_result::<Done>()?;
        if !self.connect().await {
            self.look_again(true);
        }
        self.tell(News::KeeperStarted).await;
        Ok(stdin)
    }

    async fn announce(&mut self, cursor: Cursor, wants_summary: bool) {
        self.look().await;
        let files = self.files.clone();
        let read = tokio::task::spawn_blocking(move || {
            let CatchUp { from, last_seq, has_news } = files.read_journal()?.catch_up(cursor)?;
            let summary = if has_news || wants_summary { Some(Box::new(files.summary()?)) } else { None };
            std::io::Result::Ok(News::Announced { from, last_seq, summary })
        });
        match read.await.map_err(std::io::Error::other).flatten() {
            Ok(announced) => self.tell(announced).await,
            Err(_) if !self.files.exists() => self.tell(News::Gone).await,
            // The host may hold the only sound copy, so it must not be told that the session is gone.
            Err(cause) => self.tell(News::Unreadable(Error::io("read the session's journal", cause))).await,
        }
    }

    /// A keeper takes each id once, so a command is simply sent again if its keeper dies over it.
    async fn command(&mut self, request: &Request) -> Result<Reply> {
        match request.command.as_str() {
            Remove::NAME => return self.remove(request, false).await,
            Depart::NAME => return self.depart(request).await,
            Stop::NAME => lane::end_scripts(&self.context.store.root, Some(&self.files.id)).await,
            _ => {}
        }
        let mut failure = Error::new(Code::KeeperDied, "the session's keeper keeps dying");
        for _ in 0..ATTEMPTS {
            let mut stay = None;
            if self.keeper.is_none() && !self.connect().await {
                match self.start_keeper().await {
                    Ok(pipe) => stay = pipe,
                    Err(error) if error.code == Code::KeeperDied => failure = error,
                    Err(error) => return Err(error),
                }
            }
            let Some(reply) = self.exchange(request).await else { continue };
            drop(stay);
            if request.command == Stop::NAME && self.trouble.is_none() {
                let _ = timeout(Duration::from_secs(2), self.see_keeper_off()).await;
            }
            return Ok(reply);
        }
        Err(failure)
    }

    async fn exchange(&mut self, request: &Request) -> Option<Reply> {
        self.keeper.as_mut()?.mux.send("", request.line.clone());
        loop {
            let frame = self.keeper.as_mut()?.next().await;
            if let Some(reply) = self.hear(frame).await {
                return Some(Reply { id: Some(request.id.clone()), ..reply });
            }
        }
    }

    async fn see_keeper_off(&mut self) {
        while let Some(keeper) = &mut self.keeper {
            let frame = keeper.next().await;
            self.hear(frame).await;
        }
    }

    async fn depart(&mut self, request: &Request) -> Result<Reply> {
        let Depart { session_id, epoch } = request.input()?;
        if self.files.summary().is_ok_and(|summary| summary.departure.is_none() || summary.epoch >= epoch) {
            return Err(Error::new(Code::AlreadyExists, "the machine has that session already")
                .hint("if two names lead to this machine, remove one"));
        }
        self.remove(&Request::new(&request.id, &Remove { session_id, force: true }), true).await
    }

    async fn check_removal(&self, request: &Request) -> Result<()> {
        if request.input::<Remove>()?.force {
            return Ok(());
        }
        let files = self.files.clone();
        lane::aside(&self.context, move |yard| yard.check_removal(&files)).await
    }

    /// Needs no free space and no sound files, since it is the cure for both.
    async fn remove(&mut self, request: &Request, has_moved: bool) -> Result<Reply> {
        let failed = |cause| Error::io("remove the session", cause);
        self.check_removal(request).await?;
        lane::end_scripts(&self.context.store.root, Some(&self.files.id)).await;
        let deadline = clock::now() + KEEPER_PATIENCE.as_millis() as Millis;
        while self.files.exists() {
            if self.keeper.is_some() || self.connect().await {
                self.exchange(request).await;
                let _ = timeout(KEEPER_PATIENCE, self.see_keeper_off()).await;
            }
            if let Some(_lock) = files::try_lock(&self.files.lock()).map_err(failed)? {
                Family::orphans_of(&self.files.id).kept_in(&self.files.dir).end(Duration::from_secs(1)).await;
                // The agent may have done more until it was ended.
                self.check_removal(request).await?;
                let files = self.files.clone();
                lane::aside(&self.context, move |yard| yard.clear_away(&files, has_moved)).await?;
                if self.files.exists() {
                    self.files.delete().map_err(failed)?;
                }
            } else if clock::now() > deadline {
                return Err(Error::new(Code::InUse, "the session's keeper doesn't leave").hint("try again"));
            } else {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
        self.look_again(false);
        Ok(Reply::new(&request.id, Ok(Done {})))
    }
}
