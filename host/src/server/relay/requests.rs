//! What the host asks of the laptop: its secrets, its desktop, its ports, and the word of its OS that the user is there.

use std::rc::Rc;

use drover_protocol::domain::access::{Secret, Target};
use drover_protocol::domain::notify::ChannelKind;
use drover_protocol::format::json;
use drover_protocol::ids::CommandId;
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::Relay;
use super::forwarding::ForwardedClient;
use super::link::HostLink;
use crate::authority::credentials::user_check;
use crate::features::command_context::CommandContext;
use crate::features::notify::deliver_on_this_machine;
use crate::features::ports::{connect_on_loopback, listen_on_loopback, without_delay};
use crate::machines::LaptopRequest;
use crate::server::host::Host;
use crate::server::laptop_wire::Opening;
use crate::store::{Entry, Store};
use crate::tasks;

fn not_asked_for() -> Error {
    Error::new(Code::Forbidden, "no command on that laptop has asked for this")
}

impl Relay {
    pub(super) async fn answer(&self, host: &Host, link: &Rc<HostLink>, request: LaptopRequest) -> Result<Value> {
        let layers = &host.layers;
        let client = |number: u64| self.clients.borrow().get(&number).cloned().ok_or_else(not_asked_for);
        // The laptop's own record says where a secret may go, and never the host's.
        let own_target = |name: &str| -> Result<Target> {
            let found = self.kept_targets(&layers.store)?.into_iter().find(|target| target.name == name);
            found.ok_or_else(|| {
                Error::new(Code::UnknownTarget, format!("its laptop no longer has the secret of {name}"))
                    .hint("remove that target, and add it again")
            })
        };
        match request {
            LaptopRequest::KeepSecret { client: number, target, skip_check } => {
                let secret = client(number)?.secrets.borrow_mut().remove(&target.name).ok_or_else(not_asked_for)?;
                let added = layers.vault.keep(target, &secret, skip_check).await?;
                self.note_kept(&layers.store, &added.target.name, Some(&added.target))?;
                return Ok(json::to_value(&added));
            }
            LaptopRequest::ForgetSecret { target } => {
                if let Ok(target) = own_target(&target) {
                    layers.vault.forget(&target).await?;
                    self.note_kept(&layers.store, &target.name, None)?;
                }
            }
            LaptopRequest::Lend { target, scopes } => {
                return Ok(json::to_value(&layers.vault.lend(&own_target(&target)?, &scopes).await?));
            }
            LaptopRequest::Sign { target, message } => {
                return Ok(layers.vault.sign(&own_target(&target)?, &message).await?.into());
            }
            LaptopRequest::Authenticate { client: number, command_id, interactive } => {
                authenticate(&*client(number)?, CommandId::new(command_id), interactive).await?;
            }
            LaptopRequest::Notify { way: ChannelKind::Command { .. }, .. } if !self.remote.offers_sidecar => {
                return Err(Error::new(Code::Forbidden, "the host may run no command on that laptop"));
            }
            LaptopRequest::Notify { way, notification } => deliver_on_this_machine(way, notification).await?,
            LaptopRequest::Listen { client: number, token, port, is_fixed } => {
                let client =
                    Some(client(number)?).filter(|client| client.may_listen.get()).ok_or_else(not_asked_for)?;
                let (listener, port) = listen_on_loopback(port, is_fixed).await?;
                let task = tasks::spawn(serve_port(listener, client, Rc::clone(link), token.clone()));
                let mut listeners = self.listeners.borrow_mut();
                listeners.retain(|_, task| !task.is_finished());
                listeners.insert(token, task.abort_handle());
                return Ok(port.into());
            }
            LaptopRequest::StopListening { token } => {
                if let Some(task) = self.listeners.borrow_mut().remove(&token) {
                    task.abort();
                }
            }
            LaptopRequest::Connect { client: number, token, port } => {
                if !client(number)?.lent_ports.borrow().contains(&port) {
                    return Err(not_asked_for());
                }
                tasks::spawn(join_to_host(connect_on_loopback(port).await?, Rc::clone(link), token));
            }
        }
        Ok(Value::Null)
    }

    /// A laptop that has joined keeps them apart from the targets of its own host.
    fn kept_targets(&self, store: &Store) -> Result<Vec<Target>> {
        if self.remote.move_id.is_some() { store.targets() } else { store.targets_kept_for(&self.remote.host_id) }
    }

    fn note_kept(&self, store: &Store, name: &str, target: Option<&Target>) -> Result<()> {
        if self.remote.move_id.is_some() {
            let kind = if target.is_some() { "target_added" } else { "target_removed" };
            return store.set_target(target, Entry { kind, target: name, ..Entry::default() });
        }
        let mut kept = self.kept_targets(store)?;
        kept.retain(|other| other.name != name);
        kept.extend(target.cloned());
        store.set_targets_kept_for(&self.remote.host_id, &kept)
    }
}

async fn authenticate(client: &ForwardedClient, id: CommandId, interactive: bool) -> Result<()> {
    let context = CommandContext::new(id, &client.connection, client.output.upgrade().ok_or_else(not_asked_for)?);
    user_check::authenticate(
        async |question| if interactive { context.ask(question, true).await.map(Secret) } else { None },
    )
    .await
}

/// The port is free again once its client has gone, also if the host can't say so.
async fn serve_port(listener: TcpListener, client: Rc<ForwardedClient>, link: Rc<HostLink>, token: String) {
    let Some(output) = client.output.upgrade() else { return };
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => if let Ok((stream, _)) = accepted {
                connections.spawn_local(join_to_host(without_delay(stream), Rc::clone(&link), token.clone()));
            },
            Some(_) = connections.join_next() => {}
            () = output.closed() => return,
        }
    }
}

async fn join_to_host(mut own: TcpStream, link: Rc<HostLink>, token: String) {
    if let Some(mut stream) =
        link.open(&Opening::Port { link_id: link.id.clone(), token }).await.or_log("pass a port's connection on")
    {
        // Either end may break off.
        let _ = tokio::io::copy_bidirectional(&mut own, &mut stream).await;
    }
}
