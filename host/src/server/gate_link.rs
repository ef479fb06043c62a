//! The laptop's end of the link to a gate: the program on a box that lets laptops in, and that takes part in a move.
//!
//! The gate prints a [`GateHello`]. After that the link carries streams, each of which starts with a [`GateRequest`].

use std::path::Path;
use std::time::Duration;

use drover_protocol::format::json;
use drover_protocol::host::Route;
use drover_protocol::{Code, Env, Error, PROTOCOL_VERSION, Result};
use drover_system::home::Home;
use drover_system::log::OrLog;
use drover_system::process::SESSION_MARKER;
use drover_transport::tunnel::{self, Opener, Stream};
use drover_transport::{Attempt, Connection, User, gate};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use crate::store::placement::{self, Placement, RemoteHost};
use crate::tasks;

const HELLO_TIMEOUT: Duration = Duration::from_secs(30);
/// The gate may have to end a host, sync a disk, or reach every other machine.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
const LONGEST_LINE: u64 = 16 << 20;
/// How long the program that carried the link may take to say why it ended.
const EXIT_REASON_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
pub struct GateHello {
    pub protocol: u32,
    pub placement: Option<Placement>,
    pub host_id: Option<String>,
}

/// The answer is one line with a `Result`. Where a request or an answer has `bytes`, an archive of that size follows it.
#[derive(Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum GateRequest {
    /// The rest of the stream goes to the host, which is started if need be. It has no answer.
    Host,
    /// Makes the gate's own program the host's. The archive has static sidecars.
    Install {
        bytes: u64,
    },
    /// The answer has an error for each machine that the box can't reach.
    Check {
        machines: Vec<MachineToCheck>,
    },
    Stage {
        move_id: String,
        bytes: u64,
    },
    /// The laptop has committed this move.
    Activate {
        move_id: String,
    },
    /// Ends the host, and answers with the size of its archive. A further line from the laptop commits the move.
    Export {
        move_id: String,
    },
    /// Deletes the host's folder, unless a host lives in it or waits there.
    Forget,
}

#[derive(Serialize, Deserialize)]
pub struct MachineToCheck {
    pub name: String,
    pub route: Route,
    /// The id that it has given to the laptop.
    pub id: Option<String>,
}

pub async fn write_line(stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> Result<()> {
    stream.write_all(&json::line(message)).await.map_err(broken)?;
    stream.flush().await.map_err(broken)
}

pub async fn read_line<T: DeserializeOwned>(stream: &mut (impl AsyncBufRead + Unpin), limit: Duration) -> Result<T> {
    let mut line = Vec::new();
    timeout(limit, stream.take(LONGEST_LINE).read_until(b'\n', &mut line)).await.map_err(broken)?.map_err(broken)?;
    if line.ends_with(b"\n") { json::parse(&line) } else { Err(broken("it has ended")) }
}

pub async fn read_answer<T: DeserializeOwned>(stream: &mut BufReader<Stream>) -> Result<T> {
    read_line(stream, ANSWER_TIMEOUT).await?
}

pub fn broken(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Unreachable, format!("the link between the laptop and the host's box is broken: {cause}"))
}

pub struct GateLink {
    pub hello: GateHello,
    opener: Opener,
    end: watch::Receiver<Option<Error>>,
    driver: AbortHandle,
}

impl Drop for GateLink {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

pub fn attempt(home: &Path, name: &str, route: &Route, mut env: Env, user: User) -> Attempt {
    env.remove(SESSION_MARKER);
    Attempt {
        name: name.to_owned(),
        route: route.clone(),
        env,
        home: home.to_owned(),
        user,
        known_id: None,
        other_ids: Vec::new(),
    }
}

impl GateLink {
    pub async fn over(Connection { reader, writer, mut ended, .. }: Connection) -> Result<Self> {
        let mut reader = BufReader::new(reader);
        let hello: GateHello = match read_line(&mut reader, HELLO_TIMEOUT).await {
            Ok(hello) => hello,
            Err(error) => return Err(timeout(EXIT_REASON_TIMEOUT, ended).await.unwrap_or(error)),
        };
        let (opener, moving_bytes) = tunnel::dial(Box::new(reader), writer);
        let (end_sender, end) = watch::channel(None);
        let driver = tasks::spawn(async move {
            let reason = tokio::select! {
                reason = &mut ended => Some(reason),
                () = moving_bytes => timeout(EXIT_REASON_TIMEOUT, &mut ended).await.ok(),
            };
            end_sender.send_replace(Some(reason.unwrap_or_else(|| broken("it has ended"))));
        });
        Ok(Self { hello, opener, end, driver: driver.abort_handle() })
    }

    /// Reaches the laptop's host, and finishes a move that was cut off. None if that has brought the host back: the
    /// home's placement is then `Arriving`. The caller holds the home's lock.
    pub async fn to_host(home: &Home, remote: &RemoteHost, env: Env, user: User) -> Result<Option<Self>> {
        let name = &remote.machine;
        let is_gone = || {
            let hint = match remote.move_id {
                Some(_) => {
                    "if it is lost for good, drover host move local --force goes back to this laptop's earlier copy"
                }
                None => "drover host use DEST joins it elsewhere, and drover host use local goes back to your own",
            };
            Error::new(Code::Unreachable, format!("your host no longer lives on {name}")).hint(hint)
        };
        let connected = gate::connect(&attempt(&home.dir, name, &remote.route, env, user)).await;
        let link =
            Self::over(connected.map_err(|error| if error.code == Code::NotInstalled { is_gone() } else { error })?)
                .await?;
        link.require_same_protocol(name)?;
        match (&link.hello.placement, &remote.move_id) {
            (Some(Placement::OnBox { .. }), _) if link.hello.host_id.as_ref() == Some(&remote.host_id) => {}
            (Some(Placement::Left { move_id }), _) if placement::staged_moves(&home.dir).contains(move_id) => {
                return link.finish_return(home, move_id).await.map(|()| None);
            }
            (_, Some(move_id)) => match link.ask(&GateRequest::Activate { move_id: move_id.clone() }).await {
                Err(Error { code: Code::NotInstalled, .. }) => return Err(is_gone()),
                activated => activated?,
            },
            (_, None) => return Err(is_gone()),
        }
        Ok(Some(link))
    }

    /// For a move back that the box has committed.
    pub async fn finish_return(&self, home: &Home, move_id: &str) -> Result<()> {
        Placement::Arriving { move_id: move_id.to_owned(), has_made_room: false }.write(&home.dir)?;
        self.ask::<()>(&GateRequest::Forget).await.or_log("delete what the host has left on its box");
        Ok(())
    }

    pub fn require_same_protocol(&self, name: &str) -> Result<()> {
        let theirs = self.hello.protocol;
        if theirs == PROTOCOL_VERSION {
            return Ok(());
        }
        let message = format!("the host on {name} speaks protocol {theirs}, and this drover {PROTOCOL_VERSION}");
        let hint = if theirs < PROTOCOL_VERSION { "drover host upgrade" } else { "upgrade drover here" };
        Err(Error::new(Code::Unreachable, message).hint(hint))
    }

    pub async fn open(&self, request: &GateRequest) -> Result<BufReader<Stream>> {
        let mut stream = BufReader::new(self.opener.open().await.ok_or_else(|| broken("it has ended"))?);
        write_line(&mut stream, request).await.map(|()| stream)
    }

    pub async fn ask<T: DeserializeOwned>(&self, request: &GateRequest) -> Result<T> {
        read_answer(&mut self.open(request).await?).await
    }

    /// Waits for the end of the link, and gives the reason.
    pub async fn ended(&self) -> Error {
        let mut end = self.end.clone();
        end.wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|reason| reason.clone())
            .unwrap_or_else(|| broken("it has ended"))
    }
}
