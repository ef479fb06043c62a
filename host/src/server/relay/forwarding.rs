//! Passes one client's commands on to the host, and the host's lines back.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::domain::access::Secret;
use drover_protocol::format::json;
use drover_protocol::host::{AddTarget, Forward, HostNote, LendPort, Shutdown, TellSsh};
use drover_protocol::wire::command::{Command, Reply, Request};
use drover_protocol::wire::frame::{Frame, NoNote};
use drover_protocol::{Env, Extra, Result};
use drover_system::clock;
use drover_system::duplex::Duplex;
use drover_system::process::{self, Enclosure};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::{Notify, mpsc};
use tokio::time::timeout;

use super::link::HostLink;
use super::{LinkState, Relay};
use crate::features::command_context::Connection;
use crate::features::output::Output;
use crate::server::connection::{self, Intake};
use crate::server::gate_link::{broken, write_line};
use crate::server::host::Host;
use crate::server::laptop_wire::{ClientNote, Opening};
use crate::server::origin::Origin;

const LEAVE_TIMEOUT: Duration = Duration::from_secs(1);
const KEPT_CUT_OFF: usize = 256;
const BUFFER_BYTES: usize = 64 << 10;

/// What the host may ask of the laptop on behalf of this client.
pub struct ForwardedClient {
    pub connection: Rc<Connection>,
    pub output: mpsc::WeakSender<Output>,
    /// By the name of their target.
    pub secrets: RefCell<HashMap<String, Secret>>,
    pub may_listen: Cell<bool>,
    pub lent_ports: RefCell<Vec<u16>>,
    last_command_id: RefCell<Option<String>>,
}

impl Relay {
    pub(super) async fn forward(&self, host: &Rc<Host>, link: &Rc<HostLink>, stream: UnixStream, origin: Origin) {
        let number = self.last_client.get() + 1;
        self.last_client.set(number);
        let enclosing = jobs_around(&stream);
        let opening = Opening::Client { link_id: link.id.clone(), client: number, origin: origin.clone(), enclosing };
        let Ok(upstream) = link.open(&opening).await else { return };
        let (from_host, mut to_host) = tokio::io::split(upstream);
        let (reader, writer) = stream.into_split();
        let (output, lines) = mpsc::channel(4);
        let client = Rc::new(ForwardedClient {
            connection: Connection::new(),
            output: output.downgrade(),
            secrets: RefCell::default(),
            may_listen: Cell::new(false),
            lent_ports: RefCell::default(),
            last_command_id: RefCell::default(),
        });
        self.clients.borrow_mut().insert(number, Rc::clone(&client));

        let upward = async {
            let mut input = Duplex::new(Box::new(reader), Box::new(tokio::io::sink()));
            let mut own = Intake::new(host, output.clone(), origin, &client.connection);
            while let Some(frame) = input.next::<NoNote>().await {
                match frame {
                    // If the host has gone, the other direction ends too.
                    Frame::Request(request) if !is_for_laptop(&client, &request) => {
                        drop(to_host.write_all(&self.prepare(&client, &link.name, request)).await);
                    }
                    frame => own.take(frame).await,
                }
            }
            client.connection.end_input();
            let _ = write_line(&mut to_host, &ClientNote::EndInput).await;
            connection::probe(output.downgrade()).await
        };
        let has_host_left = Notify::new();
        let downward = async {
            tokio::select! {
                () = copy_lines(from_host, &output) => {}
                () = self.link_ended(link) => {}
            }
            has_host_left.notify_one();
            std::future::pending().await
        };
        let has_client_left = tokio::select! {
            written = connection::write_lines(host, writer, lines, std::convert::identity, has_host_left.notified()) => written.is_err(),
            () = upward => true,
            () = downward => false,
        };
        self.clients.borrow_mut().remove(&number);
        if has_client_left {
            client.connection.cancel_all();
            // A line may have been cut short.
            let _ =
                timeout(LEAVE_TIMEOUT, to_host.write_all(&[b"\n", &json::line(&ClientNote::Leave)[..]].concat())).await;
        } else if let Some(id) = client.last_command_id.take() {
            let mut cut_off = self.cut_off.borrow_mut();
            cut_off.push_front(id);
            cut_off.truncate(KEPT_CUT_OFF);
        }
    }

    async fn link_ended(&self, link: &Rc<HostLink>) {
        let is_over = |state: &LinkState| !matches!(state, LinkState::Up(up) if Rc::ptr_eq(up, link));
        let _ = self.state.subscribe().wait_for(is_over).await;
    }

    /// The command's line, without what stays on the laptop.
    fn prepare(&self, client: &ForwardedClient, laptop: &str, request: Request) -> Vec<u8> {
        let Ok(mut fields) = request.input::<Extra>() else {
            // The host refuses it too, and needs no more than this for that.
            return json::line(&serde_json::json!({"id": request.id, "command": "a command that can't be read"}));
        };
        if clock::is_id(&request.id) {
            client.last_command_id.replace(Some(request.id.clone()));
        }
        if let Some(field) = fields.get_mut("caller_env") {
            let env = Env::deserialize(field.take()).ok();
            *field = json::to_value(&env.map(|env| self.envs.reference_to(env, laptop)));
        }
        match request.command.as_str() {
            AddTarget::NAME => {
                if let Some(add) = request.input::<AddTarget>().ok().filter(|add| !add.target.on_host) {
                    client.secrets.borrow_mut().insert(add.target.name, add.secret);
                    fields.insert("secret".to_owned(), "".into());
                }
            }
            Forward::NAME => client.may_listen.set(true),
            LendPort::NAME => client.lent_ports.borrow_mut().extend(request.input::<LendPort>().map(|lend| lend.port)),
            _ => {}
        }
        json::line(&fields)
    }

    /// Gives the host a command of the user's, for the laptop itself.
    pub(super) async fn call<C: Command>(&self, link: &HostLink, command: &C) -> Result<C::Output> {
        let opening =
            Opening::Client { link_id: link.id.clone(), client: 0, origin: Origin::User, enclosing: Vec::new() };
        let (reader, writer) = tokio::io::split(link.open(&opening).await?);
        let mut stream = Duplex::new(Box::new(reader), Box::new(writer));
        stream.mux.send("", command.line(&clock::new_id()));
        while let Some(frame) = stream.next::<HostNote>().await {
            if let Frame::Reply(reply) = frame {
                return Reply::into_result(reply);
            }
        }
        Err(broken("it has ended"))
    }
}

/// A `shutdown` ends this process. A password that the laptop has asked for never leaves it.
fn is_for_laptop(client: &ForwardedClient, request: &Request) -> bool {
    match request.command.as_str() {
        Shutdown::NAME => true,
        TellSsh::NAME => request.input::<TellSsh>().is_ok_and(|tell| client.connection.has_question(&tell.question_id)),
        _ => false,
    }
}

fn jobs_around(stream: &UnixStream) -> Vec<String> {
    let enclosures = connection::process_of(stream).and_then(process::enclosures).unwrap_or_default();
    let id = |enclosure| match enclosure {
        Enclosure::JobRunner(id) | Enclosure::Marker(id) => Some(id),
        Enclosure::Keeper { .. } | Enclosure::Us => None,
    };
    enclosures.into_iter().filter_map(id).collect()
}

/// Only whole lines are passed on, since a link that is cut may leave half of one.
async fn copy_lines(from_host: impl tokio::io::AsyncRead + Unpin, output: &mpsc::Sender<Output>) {
    let mut from_host = BufReader::with_capacity(BUFFER_BYTES, from_host);
    let mut lines = Vec::new();
    while from_host.read_until(b'\n', &mut lines).await.is_ok() && lines.ends_with(b"\n") {
        let has_another = memchr::memchr(b'\n', from_host.buffer()).is_some();
        if !has_another && output.send(Output::Lines(std::mem::take(&mut lines))).await.is_err() {
            return;
        }
    }
}
