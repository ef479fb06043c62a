//! A session on the box: its files, and the keeper that carries out its effects one at a time.

use std::collections::{BTreeMap, VecDeque};
use std::io::Cursor;
use std::sync::LazyLock;

use drover_capabilities::builtin;
use drover_protocol::format::json;
use drover_protocol::sidecar::Answer;
use drover_protocol::wire::command::{Command, Reply, Request};
use drover_protocol::{Code, Error, Millis};
use drover_sidecar::session::{
    ChangedFiles, ClientId, Config, Effect, GitOutcome, JournalState, KeeperEnvironment, Session, Stored, first_line,
};
use drover_sidecar::store::journal::Journal;
use drover_sidecar::store::private::{self, Private};
use fastrand::Rng;
use serde_json::json;

use super::agent::{Agent, Heard};
use super::link::read_some;

const RETRY_MS: Millis = 250;
const SYNC_WITHIN_MS: Millis = 1_000;

/// A session as every schedule finds it.
#[derive(Clone)]
struct InitialFiles {
    id: String,
    journal: Vec<u8>,
    private: Vec<u8>,
}

static INITIAL_FILES: LazyLock<[InitialFiles; 2]> = LazyLock::new(|| {
    [1, 2].map(|number| {
        let id = ulid::Ulid(number).to_string();
        let manifest = builtin().iter().find(|agent| agent.name == "fake");
        let config = json!({"session_id": id, "name": id, "manifest": manifest, "dir": "/", "mode": "ask", "env": {}});
        let config: Config = serde_json::from_value(config).unwrap();
        let journal = first_line(&config, 1);
        let private = private::encode(Stored { config, ledger: JournalState::default(), waiting: Vec::new() }, 0);
        InitialFiles { id, journal, private }
    })
});

#[derive(Default)]
pub struct BoxSession {
    pub id: String,
    pub journal: Vec<u8>,
    /// How much of the journal would outlast a power cut.
    pub synced: usize,
    private: Vec<u8>,
    pub is_at_rest: bool,
    pub keeper: Option<Keeper>,
    pub keepers_started: u32,
    /// Moves on whenever sidecars have something to hear.
    pub revision: u32,
    pub replies: Vec<(ClientId, Reply)>,
    pub heard: Heard,
    /// For each ask, the answers in the order that they reached a keeper.
    pub answers: BTreeMap<String, Vec<String>>,
    /// How often a keeper or an agent was killed.
    pub deaths: usize,
}

pub struct Keeper {
    session: Session,
    pub agent: Option<Agent>,
    pub inbox: VecDeque<(ClientId, Request)>,
    pub backlog: VecDeque<Effect>,
    /// Where the next lines go.
    length: usize,
    sync_due: Option<Millis>,
    pub retry_at: Option<Millis>,
    /// The disk is slow over the next effect.
    busy_until: Millis,
    /// When the git task that runs will end, and whether it was cancelled.
    git: Option<(Millis, bool)>,
}

pub fn disk_full() -> Error {
    Error::new(Code::DiskFull, "the box's disk is full")
}

impl Keeper {
    pub fn due(&self) -> Option<Millis> {
        let has_output = self.agent.as_ref().is_some_and(|agent| agent.has_ended || !agent.pipe.is_empty());
        match self.retry_at {
            _ if !self.inbox.is_empty() => Some(self.busy_until),
            Some(retry_at) => Some(retry_at),
            None if has_output || !self.backlog.is_empty() || self.session.is_at_rest() => Some(self.busy_until),
            None => [self.sync_due, self.session.deadline(), self.git.map(|(end, _)| end)].into_iter().flatten().min(),
        }
    }

    /// Whether it waits for nothing but the user.
    pub fn is_quiet(&self) -> bool {
        let summary = self.session.summary();
        self.retry_at.is_none()
            && self.backlog.is_empty()
            && self.git.is_none()
            && (!summary.in_turn || !summary.asks.is_empty())
    }

    fn read_agent(&mut self, now: Millis, rng: &mut Rng) {
        let Some(agent) = &mut self.agent else { return };
        read_some(&mut agent.pipe, &mut agent.lines, rng);
        let is_gone = agent.has_ended && agent.pipe.is_empty();
        if is_gone {
            agent.lines.finish();
        }
        while let Some(line) = agent.lines.next_line() {
            self.session.agent_line(now, line);
        }
        if is_gone {
            self.agent = None;
            self.session.agent_gone(now, Error::new(Code::AgentDied, "killed"));
        }
    }
}

impl BoxSession {
    pub fn new(index: usize) -> Self {
        let InitialFiles { id, journal, private } = INITIAL_FILES[index].clone();
        Self { id, synced: journal.len(), journal, private, is_at_rest: true, ..Self::default() }
    }

    pub fn read_journal(&self) -> Journal<Cursor<Vec<u8>>> {
        Journal::new(Cursor::new(self.journal.clone()))
    }

    pub fn load(&self) -> Private {
        let mut loaded = private::decode(&self.private).unwrap();
        loaded.journal_offset = self.read_journal().replay(loaded.journal_offset, &mut loaded.stored.ledger).unwrap();
        loaded
    }

    /// The one that runs, or else a new one.
    pub fn keeper(&mut self, now: Millis, rng: &mut Rng) -> &mut Keeper {
        if self.keeper.is_none() {
            let Private { stored, journal_offset, .. } = self.load();
            let mut rng = rng.fork();
            let length = journal_offset as usize;
            self.journal.truncate(length);
            self.synced = self.synced.min(length);
            let environment = KeeperEnvironment {
                worktree: None,
                broker: None,
                inherited_env: Default::default(),
                attachments_dir: Default::default(),
                read_config: |_| None,
                random: Box::new(move || rng.u128(..1 << 80)),
            };
            let mut session = Session::open_with_git(stored, environment, now);
            let inbox = VecDeque::new();
            let backlog = session.take_effects().into();
            let sync_due = Some(now + SYNC_WITHIN_MS);
            self.keeper = Some(Keeper {
                session,
                agent: None,
                inbox,
                backlog,
                length,
                sync_due,
                retry_at: None,
                busy_until: 0,
                git: None,
            });
            self.is_at_rest = false;
            self.keepers_started += 1;
        }
        self.keeper.as_mut().unwrap()
    }

    pub fn kill_keeper(&mut self) {
        self.deaths += usize::from(self.keeper.take().is_some());
        self.revision += 1;
    }

    pub fn step(&mut self, now: Millis, is_full: bool, rng: &mut Rng) {
        let Some(mut keeper) = self.keeper.take() else { return };
        if let Some(retry_at) = keeper.retry_at {
            let refusal =
                |(client, request): (ClientId, Request)| (client, Reply::refusal(Some(request.id), disk_full()));
            self.replies.extend(keeper.inbox.drain(..).map(refusal));
            keeper.retry_at = (now < retry_at).then_some(retry_at);
            self.revision += u32::from(now >= retry_at);
        } else if let Some(effect) = keeper.backlog.pop_front() {
            if is_full && matches!(effect, Effect::Journal(_) | Effect::Keep(_)) {
                self.stall(&mut keeper, effect, now, rng);
            } else {
                self.apply(&mut keeper, effect, now, rng);
            }
        } else if let Some((client, request)) = keeper.inbox.pop_front() {
            if request.command == Answer::NAME {
                self.answers.entry(request.input::<Answer>().unwrap().ask_id).or_default().push(request.id.clone());
            }
            keeper.session.command(now, client, &request);
        } else if let Some((_, is_cancelled)) = keeper.git.take_if(|(end, _)| *end <= now) {
            let cancelled = Error::new(Code::Interrupted, "cancelled");
            let changed = if is_cancelled { Err(cancelled) } else { Ok(Some(ChangedFiles::default())) };
            keeper.session.git_done(now, GitOutcome { changed, lane: None });
        } else if keeper.session.is_at_rest() {
            self.synced = keeper.length;
            self.is_at_rest = true;
            self.private = private::encode(keeper.session.stored(), keeper.length as u64);
            return;
        } else if keeper.sync_due.is_some_and(|due| due <= now) {
            keeper.backlog.push_back(Effect::Sync);
        } else {
            keeper.read_agent(now, rng);
            keeper.session.tick(now, || false);
        }
        keeper.backlog.extend(keeper.session.take_effects());
        if keeper.backlog.front() == Some(&Effect::Sync) && rng.u8(..3) == 0 {
            keeper.busy_until = now + rng.u64(..300);
        }
        self.keeper = Some(keeper);
    }

    /// Writes a part of the lines. An earlier try may have got further.
    pub fn write_partly(journal: &mut Vec<u8>, keeper: &Keeper, rng: &mut Rng) {
        if let Some(Effect::Journal(lines)) = keeper.backlog.front() {
            let written = journal.len() - keeper.length;
            journal.extend_from_slice(&lines[written..rng.usize(written..lines.len())]);
        }
    }

    fn stall(&mut self, keeper: &mut Keeper, effect: Effect, now: Millis, rng: &mut Rng) {
        keeper.backlog.push_front(effect);
        Self::write_partly(&mut self.journal, keeper, rng);
        keeper.retry_at = Some(now + RETRY_MS);
        self.revision += 1;
        keeper.backlog.retain(|effect| {
            let Effect::Reply(client, reply) = effect else { return true };
            self.replies.push((*client, Reply::refusal(reply.id.clone(), disk_full())));
            false
        });
    }

    fn apply(&mut self, keeper: &mut Keeper, effect: Effect, now: Millis, rng: &mut Rng) {
        match effect {
            Effect::Journal(mut lines) => {
                self.journal.truncate(keeper.length);
                self.journal.append(&mut lines);
                keeper.length = self.journal.len();
                self.revision += 1;
                keeper.sync_due.get_or_insert(now + SYNC_WITHIN_MS);
            }
            Effect::Sync => (self.synced, keeper.sync_due) = (keeper.length, None),
            Effect::Keep(prompt) => self.private.append(&mut json::line(&prompt)),
            Effect::Spawn { .. } => assert!(keeper.agent.replace(Agent::default()).is_none(), "two agents run"),
            Effect::Write(line) => keeper.agent.iter_mut().for_each(|agent| agent.hear(&line, &mut self.heard, rng)),
            Effect::Git(_) => {
                let takes = if rng.u8(..4) == 0 { rng.u64(..300) } else { 0 };
                assert!(keeper.git.replace((now + takes, false)).is_none(), "two git tasks run");
            }
            Effect::CancelGit => keeper.git = keeper.git.map(|_| (now, true)),
            Effect::End => keeper.agent.iter_mut().for_each(|agent| agent.has_ended = true),
            Effect::Reply(client, reply) => self.replies.push((client, reply)),
            _ => {}
        }
    }
}
