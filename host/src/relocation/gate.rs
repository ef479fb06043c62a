//! The gate: the program on a box that a laptop's link runs. It passes streams on to the host, and takes part in a move.

use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::format::json;
use drover_protocol::host::Route;
use drover_protocol::sidecar::SidecarNote;
use drover_protocol::{Code, Error, PROTOCOL_VERSION, Result};
use drover_system::home::Home;
use drover_system::{clock, duplex, files, identity, process, socket};
use drover_transport::gate::{HOST_FOLDER, HOST_PROGRAM, sidecar_folder};
use drover_transport::tunnel::{self, Stream};
use drover_transport::{Attempt, User};
use futures_util::future::join_all;
use serde_json::Value;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::watch;
use tokio::task::LocalSet;
use tokio::time::timeout;

use super::archive::Archive;
use super::stop_host;
use crate::machines::route_from_box;
use crate::server::gate_link::{self, GateHello, GateRequest, MachineToCheck, read_line, write_line};
use crate::server::laptop_wire::{GATE_SOCKET, ToLaptop};
use crate::store::HostId;
use crate::store::placement::{self, Placement};
use crate::{service, tasks};

/// A link whose laptop has vanished may never be closed by sshd.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
const LINE_TIMEOUT: Duration = Duration::from_secs(120);
const START_TIMEOUT: Duration = Duration::from_secs(40);

type Link = BufReader<Stream>;

/// Serves stdio until the laptop hangs up.
pub async fn serve() -> Result<()> {
    process::require_no_sandbox()?;
    process::raise_file_limit();
    let home = Rc::new(Home::at(identity::home().join(HOST_FOLDER))?);
    let stdio = duplex::stdin().and_then(|reader| Ok((reader, duplex::stdout()?)));
    let (reader, mut writer) = stdio.map_err(|cause| Error::io("use stdio", cause))?;
    if let Some(Placement::Arriving { .. }) = Placement::read(&home.dir)? {
        let _lock = stop_host(&home).await?;
        Placement::settle(&home.dir)?;
    }
    let hello = GateHello {
        protocol: PROTOCOL_VERSION,
        placement: Placement::read(&home.dir)?,
        host_id: HostId::of(&home.dir),
    };
    write_line(&mut writer, &hello).await?;
    // Each stream holds a receiver.
    let streams = watch::Sender::new(());
    let take = |stream| {
        let (home, counted) = (Rc::clone(&home), streams.subscribe());
        streams.send_replace(());
        tasks::spawn(async move {
            serve_stream(&home, BufReader::new(stream)).await;
            drop(counted);
        });
    };
    let idle = async {
        loop {
            streams.closed().await;
            let mut opened = streams.subscribe();
            if timeout(IDLE_TIMEOUT, opened.changed()).await.is_err() && streams.receiver_count() == 1 {
                return;
            }
        }
    };
    let serving = async {
        tokio::select! {
            () = tunnel::serve(reader, writer, take) => {}
            () = idle => {}
        }
    };
    LocalSet::new().run_until(serving).await;
    Ok(())
}

async fn serve_stream(home: &Home, mut link: Link) {
    let done = |outcome: Result<()>| outcome.map(|()| Value::Null);
    let outcome = match read_line(&mut link, LINE_TIMEOUT).await {
        Ok(GateRequest::Host) => return pass_to_host(home, link).await,
        Ok(GateRequest::Install { bytes }) => done(install(home, &mut link, bytes).await),
        Ok(GateRequest::Check { machines }) => {
            Ok(json::to_value(&join_all(machines.into_iter().map(|it| check(home, it))).await))
        }
        Ok(GateRequest::Stage { move_id, bytes }) => done(stage(home, &mut link, &move_id, bytes).await),
        Ok(GateRequest::Activate { move_id }) => done(activate(home, move_id).await),
        Ok(GateRequest::Export { move_id }) => done(export(home, &mut link, move_id).await),
        Ok(GateRequest::Forget) => done(forget(home)),
        Err(error) => Err(error),
    };
    // The laptop may have gone. It hangs up once it has read the answer.
    if write_line(&mut link, &outcome).await.is_ok() {
        let _ = timeout(LINE_TIMEOUT, tokio::io::copy(&mut link, &mut tokio::io::sink())).await;
    }
}

/// Each direction's end is passed on. The stream is over once the host has closed its side.
async fn pass_to_host(home: &Home, mut link: Link) {
    let mut host = match reach_host(home).await {
        Ok(host) => host,
        Err(error) => return drop(write_line(&mut link, &ToLaptop::Refused { error }).await),
    };
    let (mut from_host, mut to_host) = host.split();
    let (mut from_laptop, mut to_laptop) = tokio::io::split(link);
    let upward = async {
        let _ = tokio::io::copy(&mut from_laptop, &mut to_host).await;
        let _ = to_host.shutdown().await;
        std::future::pending().await
    };
    tokio::select! {
        () = upward => {}
        _ = tokio::io::copy(&mut from_host, &mut to_laptop) => {}
    }
    let _ = to_laptop.shutdown().await;
}

async fn reach_host(home: &Home) -> Result<UnixStream> {
    let reach = async {
        loop {
            if let Ok(stream) = socket::connect(&home.side_socket(GATE_SOCKET)).await {
                return Ok(stream);
            }
            require_host(home)?;
            service::start_watcher(home);
            home.start_host_with(&service::script(home)).await?;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let silent = || {
        Error::new(Code::HostDown, "the host doesn't start").hint(format!("on its box, read {}", home.log().display()))
    };
    timeout(START_TIMEOUT, reach).await.unwrap_or_else(|_| Err(silent()))
}

fn lives_here(home: &Home) -> Result<bool> {
    Ok(matches!(Placement::read(&home.dir)?, Some(Placement::OnBox { .. } | Placement::Arriving { .. })))
}

fn require_host(home: &Home) -> Result<()> {
    if lives_here(home)? { Ok(()) } else { Err(Error::new(Code::NotInstalled, "no host lives on that box")) }
}

fn require_no_host(home: &Home) -> Result<()> {
    if lives_here(home)? { Err(Error::new(Code::AlreadyExists, "another host lives on that box")) } else { Ok(()) }
}

/// A host that lives here goes on with the new program.
async fn install(home: &Home, link: &mut Link, bytes: u64) -> Result<()> {
    Archive::receive(&home.dir, link, bytes, drop).await?.unpack(&sidecar_folder(&home.dir).await?)?;
    put_program_in(&home.dir).map_err(|cause| Error::io("install the host's program", cause))?;
    service::write_script(home)?;
    if lives_here(home)? {
        drop(stop_host(home).await?);
        service::install();
    }
    Ok(())
}

fn put_program_in(folder: &Path) -> std::io::Result<()> {
    let own = process::own_binary()?;
    let draft = folder.join(HOST_PROGRAM).with_extension("next");
    placement::remove(&draft)?;
    fs::hard_link(&own, &draft).or_else(|_| fs::copy(&own, &draft).map(drop))?;
    fs::File::open(&draft)?.sync_all()?;
    fs::rename(&draft, folder.join(HOST_PROGRAM))?;
    // A rename does nothing where both names are one file already.
    placement::remove(&draft).and_then(|()| files::sync_parent(&draft))
}

/// As the host would: with nobody to answer ssh, and without the laptop's ssh agent.
async fn check(home: &Home, MachineToCheck { name, route, id }: MachineToCheck) -> Option<Error> {
    let mut env = identity::env();
    env.remove("SSH_AUTH_SOCK");
    let attempt = gate_link::attempt(&home.dir, &name, &route_from_box(&route), env, User::default());
    let reach = async {
        if let Route::OnDemand(machine) = &attempt.route {
            return drover_transport::on_demand::check(machine, &attempt).await;
        }
        let sidecar = drover_transport::connect(&Attempt { known_id: id.clone(), ..attempt }).await?;
        match read_line(&mut BufReader::new(sidecar.reader), LINE_TIMEOUT).await? {
            SidecarNote::Hello(hello) if id.as_ref().is_none_or(|id| *id == hello.machine.id) => Ok(()),
            _ => Err(Error::new(Code::Unreachable, format!("from there, the way to {name} leads to another machine"))),
        }
    };
    reach.await.err()
}

async fn stage(home: &Home, link: &mut Link, move_id: &str, bytes: u64) -> Result<()> {
    let archive = Archive::receive(&home.dir, link, bytes, drop).await?;
    require_no_host(home)?;
    let _lock = stop_host(home).await?;
    archive.stage(&home.dir, move_id)
}

async fn activate(home: &Home, move_id: String) -> Result<()> {
    let is_done = |placement| matches!(placement, Some(Placement::OnBox { move_id: done, .. }) if done == move_id);
    let is_staged = placement::staged_moves(&home.dir).contains(&move_id);
    if is_staged && !lives_here(home)? {
        // The service comes first, so that no host is ever here without it.
        service::install();
        let _lock = stop_host(home).await?;
        if !lives_here(home)? {
            Placement::Arriving { move_id: move_id.clone(), has_made_room: false }.write(&home.dir)?;
        }
        Placement::settle(&home.dir)?;
    }
    if is_done(Placement::read(&home.dir)?) {
        Ok(())
    } else {
        Err(Error::new(Code::NotInstalled, "that host is not on that box"))
    }
}

/// The host starts again unless the laptop commits.
async fn export(home: &Home, link: &mut Link, move_id: String) -> Result<()> {
    let _lock = stop_host(home).await?;
    require_host(home)?;
    let archive = Archive::of_host(&home.dir, &Placement::Here).await?;
    write_line(link, &Result::<u64>::Ok(archive.bytes)).await?;
    archive.send(link, drop).await?;
    if read_line::<String>(link, LINE_TIMEOUT).await? != move_id {
        return Err(Error::new(Code::BadRequest, "that commits another move"));
    }
    Placement::Left { move_id }.write(&home.dir)
}

fn forget(home: &Home) -> Result<()> {
    require_no_host(home)?;
    if !placement::staged_moves(&home.dir).is_empty() {
        return Ok(());
    }
    service::uninstall();
    // By one rename, so that no process finds half of it.
    let aside = home.dir.with_extension(format!("{}.gone", clock::now()));
    let removed = fs::rename(&home.dir, &aside).and_then(|()| placement::remove(&aside));
    removed.map_err(|cause| Error::io(format!("delete {}", home.dir.display()), cause))
}
