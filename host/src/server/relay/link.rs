//! The one connection to the host's box. It is opened again whenever it ends.

use std::rc::Rc;
use std::time::Duration;

use drover_protocol::format::json;
use drover_protocol::sidecar::{HEARTBEAT_MS, SILENCE_MS};
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Error, Result};
use drover_system::duplex::Duplex;
use drover_system::log::OrLog;
use drover_system::{clock, identity, socket};
use drover_transport::tunnel::Stream;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::BufReader;
use tokio::time::{Instant, sleep};

use super::envs::ENVS_SOCKET;
use super::{FIRST_TRY_WAIT, LATER_TRY_WAIT, LinkState, Relay, needs_user};
use crate::server::gate_link::{GateLink, GateRequest, broken, write_line};
use crate::server::host::{Ending, Host};
use crate::server::laptop_wire::{FromLaptop, Opening, ToLaptop};
use crate::tasks;

const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
/// The gate may first have to start the host.
const WELCOME_TIMEOUT_MS: u64 = 45_000;

/// The way to one process of the host.
pub struct HostLink {
    gate: Rc<GateLink>,
    pub id: String,
    /// What the host calls this laptop.
    pub name: String,
}

impl HostLink {
    pub async fn open(&self, opening: &Opening) -> Result<BufReader<Stream>> {
        open_on(&self.gate, opening).await
    }
}

async fn open_on(gate: &GateLink, opening: &Opening) -> Result<BufReader<Stream>> {
    let mut stream = gate.open(&GateRequest::Host).await?;
    write_line(&mut stream, opening).await.map(|()| stream)
}

impl Relay {
    pub fn start(self: &Rc<Self>, host: &Rc<Host>) {
        let relay = Rc::clone(self);
        let host = Rc::clone(host);
        tasks::supervise(tracing::info_span!("host link"), move || Rc::clone(&relay).keep_link(Rc::clone(&host)));
    }

    async fn keep_link(self: Rc<Self>, host: Rc<Host>) {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let user = self.connect_request.take().unwrap_or_default();
            let env = self.link_env.borrow().clone().unwrap_or_else(identity::env);
            let error = match GateLink::to_host(&host.layers.home, &self.remote, env, user).await {
                Ok(Some(gate)) => self.use_gate(&host, Rc::new(gate)).await,
                Ok(None) => return host.end(Ending::Handover, "the host has come back from its box"),
                Err(error) => Some(error),
            };
            // A link that has worked is opened again at once, and its clients wait for that.
            let Some(error) = error else {
                backoff = FIRST_BACKOFF;
                continue;
            };
            if self.connect_request.borrow().is_some() {
                continue;
            }
            if backoff == FIRST_BACKOFF {
                tracing::warn!("the host is out of reach: {}", drover_system::log::Cause::for_log(&error));
            }
            let is_worth_retrying = !needs_user(&error);
            let woken = self.wake.notified();
            self.state.send_replace(LinkState::Down(error));
            tokio::select! {
                () = woken => {}
                () = sleep(backoff), if is_worth_retrying => drop(self.begin_try(LATER_TRY_WAIT)),
            }
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
    }

    /// Goes on through any number of the host's processes. Gives an error only if none of them has answered.
    async fn use_gate(self: &Rc<Self>, host: &Rc<Host>, gate: Rc<GateLink>) -> Option<Error> {
        let mut has_been_up = false;
        loop {
            let outcome = tokio::select! {
                biased;
                error = gate.ended() => Err(error),
                outcome = self.attend(host, &gate) => outcome,
            };
            let was_up = self.link().is_some();
            if was_up {
                has_been_up = true;
                tracing::info!("the link to the host has ended");
                self.state.send_replace(LinkState::Connecting { until: Instant::now() + FIRST_TRY_WAIT });
            }
            match outcome {
                Ok(()) if was_up => {}
                ended => return (!has_been_up).then(|| ended.err().unwrap_or_else(|| broken("the host has ended"))),
            }
        }
    }

    /// Serves one process of the host, and succeeds when that ends.
    async fn attend(self: &Rc<Self>, host: &Rc<Host>, gate: &Rc<GateLink>) -> Result<()> {
        let opening = Opening::Control {
            laptop_id: self.laptop_id.clone(),
            hostname: identity::machine().hostname,
            offers_sidecar: self.remote.offers_sidecar,
        };
        let (reader, writer) = tokio::io::split(open_on(gate, &opening).await?);
        let mut control = Duplex::new(Box::new(reader), Box::new(writer));
        let mut link: Option<Rc<HostLink>> = None;
        let mut offering = None;
        let mut requests = FuturesUnordered::new();
        let mut beat = tokio::time::interval(Duration::from_millis(HEARTBEAT_MS));
        // By the wall clock, so that a laptop which wakes up knows at once.
        let mut heard_at = clock::now();
        loop {
            tokio::select! {
                biased;
                frame = control.next::<ToLaptop>() => {
                    heard_at = clock::now();
                    match (frame, &link) {
                        (None, _) => return Ok(()),
                        (Some(Frame::Note(ToLaptop::Refused { error })), _) => return Err(error),
                        (Some(Frame::Note(ToLaptop::Welcome { link_id, name })), _) => {
                            let welcomed = link.insert(Rc::new(HostLink { gate: Rc::clone(gate), id: link_id, name }));
                            let offer = self.offer_sidecar(host, Rc::clone(welcomed));
                            offering = self.remote.offers_sidecar.then(|| Box::pin(offer));
                        }
                        (Some(Frame::Note(ToLaptop::Ready)), Some(link)) => {
                            tracing::info!("the link to the host is up");
                            self.state.send_replace(LinkState::Up(Rc::clone(link)));
                        }
                        (Some(Frame::Note(ToLaptop::Request { number, request })), Some(link)) => {
                            let link = Rc::clone(link);
                            requests.push(async move {
                                let outcome = async { self.answer(host, &link, json::parse(&json::line(&request))?).await };
                                FromLaptop::Answer { number, outcome: outcome.await }
                            });
                        }
                        _ => {}
                    }
                }
                Some(answer) = requests.next() => control.send("", &answer),
                _ = clock::maybe(offering.as_mut()) => {}
                _ = beat.tick() => {
                    if clock::now().abs_diff(heard_at) >= if link.is_some() { SILENCE_MS } else { WELCOME_TIMEOUT_MS } {
                        return Err(Error::new(Code::Unreachable, "the host has gone silent"));
                    }
                    control.send("", &FromLaptop::Beat);
                }
            }
        }
    }

    /// Offers a new sidecar whenever the last has ended.
    async fn offer_sidecar(&self, host: &Host, link: Rc<HostLink>) -> std::convert::Infallible {
        let home = &host.layers.home;
        let envs = home.side_socket(ENVS_SOCKET);
        loop {
            let offer = async {
                let listener = socket::listen(&envs).map_err(|cause| Error::io("listen for the sidecar", cause))?;
                let mut sidecar = drover_transport::start_local_sidecar(&home.dir, &identity::env(), Some(&envs))?;
                let stream = link.open(&Opening::Sidecar { link_id: link.id.clone() }).await?;
                let (mut from_host, mut to_host) = tokio::io::split(stream);
                tokio::select! {
                    _ = tokio::io::copy(&mut from_host, &mut sidecar.writer) => {}
                    _ = tokio::io::copy(&mut sidecar.reader, &mut to_host) => {}
                    () = self.envs.serve(listener) => {}
                }
                Result::<()>::Ok(())
            };
            offer.await.or_log("offer this machine's sidecar");
            sleep(FIRST_BACKOFF).await;
        }
    }
}
