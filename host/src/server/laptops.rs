//! A host on a box takes the streams of its laptops.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::format::json;
use drover_protocol::host::Route;
use drover_protocol::ids::MachineName;
use drover_protocol::sidecar::{HEARTBEAT_MS, SILENCE_MS};
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Error, Result};
use drover_system::duplex::Duplex;
use drover_system::log::OrLog;
use drover_transport::{Connection as SidecarConnection, User};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::connection::{self, Intake};
use super::host::Host;
use super::laptop_wire::{ClientNote, FromLaptop, Opening, ToLaptop};
use super::origin::Origin;
use super::renaming::Renaming;
use crate::features::command_context::{Connection, Relayed};
use crate::machines::{Laptop, LinkRequest};
use crate::store::{Entry, KnownLaptop, KnownMachine};

/// A laptop's clients wait no longer than this for the link to its sidecar.
const SIDECAR_TIMEOUT: Duration = Duration::from_secs(8);

type Stream = BufReader<UnixStream>;

pub async fn serve(host: Rc<Host>, stream: UnixStream) {
    // An agent on this box must not pass for a laptop.
    if connection::origin_of(&host, &stream) != Origin::User {
        return;
    }
    let mut stream = BufReader::new(stream);
    let mut line = Vec::new();
    let read = stream.read_until(b'\n', &mut line).await;
    let Some(opening) = read.ok().and_then(|_| json::parse::<Opening>(&line).ok()) else { return };
    let laptops = &host.layers.machines.laptops;
    match opening {
        Opening::Control { laptop_id, hostname, offers_sidecar } => {
            let (reader, writer) = tokio::io::split(stream);
            let mut control = Duplex::new(Box::new(reader), Box::new(writer));
            match name_laptop(&host, &laptop_id, &hostname) {
                Ok(name) => attend(&host, control, name, offers_sidecar).await,
                Err(error) => {
                    control.send("", &ToLaptop::Refused { error });
                    control.flush().await.or_log("refuse a laptop");
                }
            }
        }
        Opening::Client { link_id, client, origin, enclosing } => {
            if let Some(laptop) = laptops.with_link(&link_id) {
                let origin = origin_on(&host, &laptop.name, origin, &enclosing);
                serve_client(&host, stream, Relayed { laptop, client }, origin).await;
            }
        }
        Opening::Sidecar { link_id } => {
            if let Some(laptop) = laptops.with_link(&link_id) {
                laptops.offer_sidecar(&laptop, as_sidecar(stream, &laptop));
                renew_link(&host, &laptop.name, false);
            }
        }
        Opening::Port { link_id, token } => {
            if let Some(laptop) = laptops.with_link(&link_id) {
                laptop.take_stream(&token, stream);
            }
        }
    }
}

/// The laptop that has moved the host stays `local` in all that is stored. Any other becomes a machine of its own.
fn name_laptop(host: &Host, id: &str, hostname: &str) -> Result<MachineName> {
    let layers = &host.layers;
    let mut known = layers.store.laptops()?;
    let name = match known.iter().find(|laptop| laptop.id == id) {
        Some(laptop) => laptop.name.clone(),
        None => {
            let first_label = hostname.split('.').next().unwrap_or_default();
            let stem: String = first_label.chars().filter(|it| it.is_alphanumeric() || *it == '-').take(32).collect();
            let stem = Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("laptop");
            let is_free = |name: &String| {
                layers.machines.route_to(&MachineName::new(name)).is_none() && known.iter().all(|it| it.name != *name)
            };
            let numbered = (2..).map(|number| format!("{stem}-{number}"));
            let name = std::iter::once(stem.to_owned()).chain(numbered).find(is_free).unwrap_or_default();
            known.push(KnownLaptop { id: id.to_owned(), name: name.clone() });
            layers.store.set_laptops(&known)?;
            layers.store.audit(Entry { kind: "laptop_joined", detail: &name, ..Entry::default() })?;
            name
        }
    };
    if layers.host_id.is_own(id) {
        return Ok(MachineName::local());
    }
    let name = MachineName::new(name);
    if layers.machines.route_to(&name).is_none() {
        let machine = KnownMachine { name: name.clone(), route: Route::Laptop, sidecar: None };
        layers.store.save_machine(&machine)?;
        layers.machines.add(machine)?;
    }
    Ok(name)
}

/// Passes the host's requests on, for as long as the laptop is heard.
async fn attend(host: &Host, mut control: Duplex, name: MachineName, offers_sidecar: bool) {
    let laptops = &host.layers.machines.laptops;
    let (laptop, mut requests) = Laptop::new(name, offers_sidecar);
    laptops.arrive(&laptop);
    tracing::info!("the laptop {} has dialled in", laptop.name);
    control.send("", &ToLaptop::Welcome { link_id: laptop.link_id.clone(), name: laptop.name.to_string() });
    let outcome = renew_link(host, &laptop.name, true);
    let mut ready = std::pin::pin!(timeout(SIDECAR_TIMEOUT, drover_system::clock::maybe(outcome)));
    let mut is_ready = false;
    let mut answerers = HashMap::new();
    let mut numbers = 0..;
    let mut beat = tokio::time::interval(Duration::from_millis(HEARTBEAT_MS));
    let mut heard_at = Instant::now();
    let mut ending = host.ending.subscribe();
    loop {
        tokio::select! {
            biased;
            frame = control.next::<FromLaptop>() => {
                let Some(frame) = frame else { break };
                heard_at = Instant::now();
                if let Frame::Note(FromLaptop::Answer { number, outcome }) = frame
                    && let Some(answerer) = answerers.remove(&number)
                {
                    // Whoever asked may have given up.
                    let _ = tokio::sync::oneshot::Sender::send(answerer, outcome);
                }
            }
            Some((request, answerer)) = requests.recv() => {
                let number = numbers.next().unwrap_or_default();
                answerers.insert(number, answerer);
                control.send("", &ToLaptop::request(number, &request));
            }
            _ = &mut ready, if !is_ready => {
                is_ready = true;
                control.send("", &ToLaptop::Ready);
            }
            _ = beat.tick() => control.send("", &ToLaptop::Beat),
            () = sleep_until(heard_at + Duration::from_millis(SILENCE_MS)) => break,
            () = laptop.gone() => break,
            _ = ending.changed() => break,
        }
    }
    tracing::info!("the laptop {} has gone", laptop.name);
    laptops.leave(&laptop);
}

fn renew_link(host: &Host, name: &MachineName, fresh: bool) -> Option<tokio::sync::oneshot::Receiver<Result<()>>> {
    let request = LinkRequest { fresh, env: None, user: User::default() };
    host.layers.machines.request_link(name, request).or_log("take up a laptop's link").flatten()
}

fn as_sidecar(stream: Stream, laptop: &Laptop) -> SidecarConnection {
    let (reader, writer) = tokio::io::split(stream);
    let (name, gone) = (laptop.name.clone(), laptop.gone());
    let ended = Box::pin(async move {
        gone.await;
        Error::new(Code::Unreachable, format!("the laptop {name} is asleep or offline"))
    });
    SidecarConnection { reader: Box::new(reader), writer: Box::new(writer), pid: None, ended }
}

/// The laptop has looked at the client's process. A session that it names has to be on that laptop.
fn origin_on(host: &Host, laptop: &MachineName, origin: Origin, enclosing: &[String]) -> Origin {
    if let Origin::Session(id) = &origin
        && host.layers.machines.machine_of(id).is_some_and(|machine| machine != *laptop)
    {
        return Origin::Unknown("a session that has moved".into());
    }
    for id in enclosing.iter().filter(|_| origin == Origin::User) {
        match host.layers.store.starter_of(id) {
            Ok(Some(session_id)) => return Origin::Session(session_id),
            Ok(None) => {}
            Err(_) => return Origin::Unknown("a job whose record can't be read".into()),
        }
    }
    origin
}

async fn serve_client(host: &Rc<Host>, stream: Stream, relayed: Relayed, origin: Origin) {
    let laptop = Rc::clone(&relayed.laptop);
    let renaming = Renaming::for_laptop(&host.layers, &laptop.name);
    let buffered = std::io::Cursor::new(stream.buffer().to_vec());
    let (reader, writer) = stream.into_inner().into_split();
    let mut input =
        Duplex::new(Box::new(tokio::io::AsyncReadExt::chain(buffered, reader)), Box::new(tokio::io::sink()));
    let (output, lines) = mpsc::channel(4);
    let connection = Connection::relayed(relayed);
    let read = async {
        let mut intake = Some(Intake::new(host, output, origin, &connection));
        while let Some(frame) = input.next::<ClientNote>().await {
            match (frame, &mut intake) {
                (Frame::Note(ClientNote::Leave), _) => return connection.cancel_all(),
                (Frame::Note(ClientNote::EndInput), _) => {
                    intake = None;
                    connection.end_input();
                }
                (Frame::Request(request), Some(intake)) => {
                    intake.take::<ClientNote>(Frame::Request(renaming.inward(request))).await;
                }
                (frame, Some(intake)) => intake.take(frame).await,
                (_, None) => {}
            }
        }
    };
    tokio::select! {
        biased;
        () = read => {}
        _ = connection::write_lines(host, writer, lines, |line| renaming.outward(line), std::future::pending()) => {}
        () = laptop.gone() => {}
    }
    connection.end_input();
}
