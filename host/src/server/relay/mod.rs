//! A laptop whose host is on a box. Its clients find this at the host's socket, and so work as they always have.
//!
//! - `link` keeps the one connection to the box, and offers the laptop's sidecar over it.
//! - `forwarding` passes a client's commands on, without its environment and its secrets.
//! - `requests` does for the host what only the laptop can.
//! - `stand_in` serves the laptop's own sessions while the box is out of reach.

mod envs;
mod forwarding;
mod link;
mod requests;
mod stand_in;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::host::{HostStatus, Progress};
use drover_protocol::{Code, Env, Error};
use drover_transport::User;
use tokio::net::UnixStream;
use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use self::envs::HeldEnvs;
use self::forwarding::ForwardedClient;
use self::link::HostLink;
pub use self::stand_in::stand_in_warning;
use super::connection;
use super::host::Host;
use crate::store::placement::RemoteHost;

/// How long a client waits for a try at the link, from the start of that try. It is short once a try has failed.
const FIRST_TRY_WAIT: Duration = Duration::from_secs(10);
const LATER_TRY_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
enum LinkState {
    /// Clients wait for it until `until`.
    Connecting {
        until: Instant,
    },
    Up(Rc<HostLink>),
    Down(Error),
}

pub struct Relay {
    remote: RemoteHost,
    /// What tells this laptop from the host's others.
    laptop_id: String,
    state: watch::Sender<LinkState>,
    /// Wakes the link's task for a try.
    wake: Notify,
    /// Set by a user who wants a try now, and can answer ssh.
    connect_request: RefCell<Option<User>>,
    /// For the link's program: the environment of the latest such user.
    link_env: RefCell<Option<Env>>,
    envs: HeldEnvs,
    clients: RefCell<HashMap<u64, Rc<ForwardedClient>>>,
    last_client: Cell<u64>,
    /// The ids of the commands that may have been under way when the link was cut.
    cut_off: RefCell<VecDeque<String>>,
    /// The tasks that serve forwarded ports, by their token.
    listeners: RefCell<HashMap<String, AbortHandle>>,
}

impl Relay {
    pub fn new(remote: RemoteHost, laptop_id: String) -> Self {
        Self {
            remote,
            laptop_id,
            state: watch::Sender::new(LinkState::Connecting { until: Instant::now() + FIRST_TRY_WAIT }),
            wake: Notify::new(),
            connect_request: RefCell::default(),
            link_env: RefCell::default(),
            envs: HeldEnvs::default(),
            clients: RefCell::default(),
            last_client: Cell::new(0),
            cut_off: RefCell::default(),
            listeners: RefCell::default(),
        }
    }

    /// A client is the host's if that can be reached. Otherwise it is the stand-in's, until the host is back.
    pub async fn serve(self: Rc<Self>, host: Rc<Host>, mut stream: UnixStream) {
        let origin = connection::origin_of(&host, &stream);
        if connection::greet(&host, &mut stream).await.is_err() {
            return;
        }
        match self.link_soon().await {
            Some(link) => self.forward(&host, &link, stream, origin).await,
            None => connection::serve_greeted(&host, stream, origin, Some(self.link_up())).await,
        }
    }

    fn link(&self) -> Option<Rc<HostLink>> {
        match &*self.state.borrow() {
            LinkState::Up(link) => Some(Rc::clone(link)),
            LinkState::Connecting { .. } | LinkState::Down(_) => None,
        }
    }

    async fn link_up(&self) {
        let _ = self.state.subscribe().wait_for(|state| matches!(state, LinkState::Up(_))).await;
    }

    /// Has the link tried now, and gives that a moment.
    async fn link_soon(&self) -> Option<Rc<HostLink>> {
        let state = self.state.borrow().clone();
        let until = match state {
            LinkState::Up(link) => return Some(link),
            LinkState::Connecting { until } => until,
            LinkState::Down(error) if needs_user(&error) => return None,
            LinkState::Down(_) => self.begin_try(LATER_TRY_WAIT),
        };
        let _ = timeout_at(until, self.end_of_try()).await;
        self.link()
    }

    fn begin_try(&self, wait: Duration) -> Instant {
        let until = Instant::now() + wait;
        self.state.send_replace(LinkState::Connecting { until });
        self.wake.notify_waiters();
        until
    }

    /// Waits while a try is under way, and gives its outcome.
    async fn end_of_try(&self) -> Result<Rc<HostLink>, Error> {
        let mut states = self.state.subscribe();
        loop {
            let state = states.borrow_and_update().clone();
            match state {
                LinkState::Up(link) => return Ok(link),
                LinkState::Down(error) => return Err(self.out_of_reach(error)),
                LinkState::Connecting { .. } => drop(states.changed().await),
            }
        }
    }

    fn out_of_reach(&self, cause: Error) -> Error {
        let machine = &self.remote.machine;
        let hint = match cause.hint {
            _ if cause.code == Code::NeedsSignIn => "drover host connect".to_owned(),
            Some(hint) => hint,
            None => "try again when it is back; this machine's own sessions work meanwhile".to_owned(),
        };
        let code = if needs_user_code(&cause.code) { cause.code } else { Code::Unreachable };
        Error::new(code, format!("the host on {machine} is out of reach\n{}", cause.message)).hint(hint)
    }

    fn status_without_host(&self, error: Error) -> HostStatus {
        let RemoteHost { machine, offers_sidecar, .. } = &self.remote;
        HostStatus {
            machine: machine.clone(),
            error: Some(error),
            may_use_local: Some(*offers_sidecar),
            ..HostStatus::default()
        }
    }

    fn waiting_step(&self) -> Progress {
        Progress::Step { text: format!("the host on {} is out of reach; waiting for it", self.remote.machine) }
    }
}

/// Trying again would only lock the account, or hide the warning about the key.
fn needs_user(error: &Error) -> bool {
    needs_user_code(&error.code)
}

fn needs_user_code(code: &Code) -> bool {
    matches!(code, Code::NeedsSignIn | Code::HostKeyChanged)
}
