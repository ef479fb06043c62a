//! For a host on a box: the laptops that have dialled in, what they do for it, and the work that waits for them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use drover_protocol::domain::access::{Scopes, Target};
use drover_protocol::domain::notify::{ChannelKind, Notification};
use drover_protocol::format::json;
use drover_protocol::host::{LaptopWait, Route};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::{Code, Error, Result};
use drover_transport::Connection;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::sync::{mpsc, oneshot, watch};

use super::registry::Machines;

/// What only the user's own machine can do. `client` is the laptop's number for the connection whose command needs it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum LaptopRequest {
    /// The laptop has taken the secret out of that client's command.
    KeepSecret {
        client: u64,
        target: Target,
        skip_check: bool,
    },
    ForgetSecret {
        target: String,
    },
    Lend {
        target: String,
        scopes: Scopes,
    },
    Sign {
        target: String,
        message: String,
    },
    Authenticate {
        client: u64,
        command_id: String,
        interactive: bool,
    },
    Notify {
        way: ChannelKind,
        notification: Notification,
    },
    /// Each connection to the port comes as a stream with this token. The answer is the port.
    Listen {
        client: u64,
        token: String,
        port: u16,
        is_fixed: bool,
    },
    StopListening {
        token: String,
    },
    /// The connection comes as a stream with this token.
    Connect {
        client: u64,
        token: String,
        port: u16,
    },
}

pub type Answerer = oneshot::Sender<Result<Value>>;
pub type PortStream = BufReader<UnixStream>;

/// A laptop, for as long as one link of it lasts.
pub struct Laptop {
    pub name: MachineName,
    pub link_id: String,
    pub offers_sidecar: bool,
    requests: mpsc::UnboundedSender<(LaptopRequest, Answerer)>,
    /// One that the machine's link has not taken up yet.
    sidecar: RefCell<Option<Connection>>,
    ports: RefCell<HashMap<String, mpsc::UnboundedSender<PortStream>>>,
    is_gone: watch::Sender<bool>,
}

fn is_away(name: &MachineName) -> Error {
    Error::new(Code::Unreachable, format!("the laptop {name} is asleep or offline"))
        .hint("it dials in when it wakes; after a restart, with its first drover command")
}

impl Laptop {
    /// Also gives the requests that are to be sent to it.
    pub fn new(
        name: MachineName,
        offers_sidecar: bool,
    ) -> (Rc<Self>, mpsc::UnboundedReceiver<(LaptopRequest, Answerer)>) {
        let (requests, unsent) = mpsc::unbounded_channel();
        let laptop = Self {
            name,
            link_id: drover_system::clock::new_id(),
            offers_sidecar,
            requests,
            sidecar: RefCell::default(),
            ports: RefCell::default(),
            is_gone: watch::Sender::new(false),
        };
        (Rc::new(laptop), unsent)
    }

    /// Fails with `unreachable` if the laptop goes first.
    pub async fn ask<T: DeserializeOwned>(&self, request: LaptopRequest) -> Result<T> {
        let answer = self.tell(request).await.map_err(|_| is_away(&self.name))??;
        json::parse(&json::line(&answer))
    }

    pub fn tell(&self, request: LaptopRequest) -> oneshot::Receiver<Result<Value>> {
        let (answerer, answer) = oneshot::channel();
        // A laptop that has gone drops the answerer.
        let _ = self.requests.send((request, answerer));
        answer
    }

    pub fn gone(&self) -> impl Future<Output = ()> + use<> {
        let mut is_gone = self.is_gone.subscribe();
        async move { drop(is_gone.wait_for(|&is_gone| is_gone).await) }
    }

    /// Gives the streams that the laptop opens with this token.
    pub fn expect_streams(&self, token: &str) -> mpsc::UnboundedReceiver<PortStream> {
        let (sender, streams) = mpsc::unbounded_channel();
        let mut ports = self.ports.borrow_mut();
        ports.retain(|_, sender| !sender.is_closed());
        ports.insert(token.to_owned(), sender);
        streams
    }

    /// One that nobody expects is dropped.
    pub fn take_stream(&self, token: &str, stream: PortStream) {
        if let Some(sender) = self.ports.borrow().get(token) {
            let _ = sender.send(stream);
        }
    }
}

#[derive(Default)]
pub struct Laptops {
    present: RefCell<HashMap<MachineName, Rc<Laptop>>>,
    changes: watch::Sender<()>,
    waits: RefCell<Vec<Rc<(SessionId, LaptopWait)>>>,
}

impl Laptops {
    pub fn get(&self, name: &MachineName) -> Result<Rc<Laptop>> {
        self.present.borrow().get(name).cloned().ok_or_else(|| is_away(name))
    }

    pub fn with_link(&self, link_id: &str) -> Option<Rc<Laptop>> {
        self.present.borrow().values().find(|laptop| laptop.link_id == link_id).cloned()
    }

    pub fn has_declined(&self, name: &MachineName) -> bool {
        self.get(name).is_ok_and(|laptop| !laptop.offers_sidecar)
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// It takes the place of that laptop's earlier link, which may not have been missed yet.
    pub fn arrive(&self, laptop: &Rc<Laptop>) {
        if let Some(earlier) = self.present.borrow_mut().insert(laptop.name.clone(), Rc::clone(laptop)) {
            earlier.is_gone.send_replace(true);
        }
        self.changes.send_replace(());
    }

    pub fn leave(&self, laptop: &Laptop) {
        laptop.is_gone.send_replace(true);
        self.present.borrow_mut().retain(|_, present| present.link_id != laptop.link_id);
        self.changes.send_replace(());
    }

    pub fn offer_sidecar(&self, laptop: &Laptop, sidecar: Connection) {
        laptop.sidecar.replace(Some(sidecar));
        self.changes.send_replace(());
    }

    /// Waits for as long as the laptop is there and has yet to offer one.
    pub(super) async fn take_sidecar(&self, name: &MachineName) -> Result<Connection> {
        let mut changes = self.subscribe();
        loop {
            let laptop = self.get(name)?;
            if !laptop.offers_sidecar {
                return Err(Error::new(Code::Unreachable, format!("the host may not use the laptop {name}"))
                    .hint("there, put DROVER_HERE=1 in front of a command to work without the host"));
            }
            if let Some(sidecar) = laptop.sidecar.take() {
                return Ok(sidecar);
            }
            let _ = changes.changed().await;
        }
    }

    pub fn wait_of(&self, session_id: &SessionId) -> Option<LaptopWait> {
        self.waits.borrow().iter().find(|wait| wait.0 == *session_id).map(|wait| wait.1.clone())
    }
}

/// Shows in its session's view for as long as it lives.
struct ShownWait<'a> {
    machines: &'a Machines,
    wait: Rc<(SessionId, LaptopWait)>,
}

impl ShownWait<'_> {
    fn publish(&self) {
        let machines = self.machines;
        machines.laptops.changes.send_replace(());
        if let Some(listener) = machines.listener().filter(|_| machines.has_session(&self.wait.0)) {
            listener.changed(&self.wait.0);
        }
    }
}

impl Drop for ShownWait<'_> {
    fn drop(&mut self) {
        self.machines.laptops.waits.borrow_mut().retain(|wait| !Rc::ptr_eq(wait, &self.wait));
        self.publish();
    }
}

impl Machines {
    /// The machine that the host has been moved to.
    pub fn of_host(&self) -> Option<&MachineName> {
        self.of_host.as_ref()
    }

    /// Whether the machine dials in, and so can't be woken.
    pub fn is_laptop(&self, name: &MachineName) -> bool {
        self.of_host.is_some() && matches!(self.route_to(name), Some(Route::Local | Route::Laptop))
    }

    /// A laptop that has declined counts as there, since waiting for it would not help.
    pub fn is_laptop_away(&self, name: &MachineName) -> bool {
        self.is_laptop(name) && !self.laptops.get(name).is_ok_and(|laptop| self.is_up(name) || !laptop.offers_sidecar)
    }

    /// Returns at once unless the machine is a laptop that is away. `to` completes "it waits for that laptop, to …".
    pub async fn await_laptop(&self, name: &MachineName, session_id: &SessionId, to: &str) {
        if !self.is_laptop_away(name) {
            return;
        }
        let wait = Rc::new((session_id.clone(), LaptopWait { machine: name.to_string(), to: to.to_owned() }));
        self.laptops.waits.borrow_mut().push(Rc::clone(&wait));
        let shown = ShownWait { machines: self, wait };
        shown.publish();
        let mut links = self.subscribe_to_links();
        let mut laptops = self.laptops.subscribe();
        while self.is_laptop_away(name) {
            tokio::select! {
                _ = links.changed() => {}
                _ = laptops.changed() => {}
            }
        }
    }
}

/// The route that a host on a box takes. An ssh config that the user has named is a file of the laptop.
pub fn route_from_box(route: &Route) -> Route {
    let mut route = route.clone();
    match &mut route {
        Route::Openssh(target) | Route::Russh(target) => target.ssh_config = None,
        Route::OnDemand(machine) => machine.login.iter_mut().for_each(|target| target.ssh_config = None),
        _ => {}
    }
    route
}
