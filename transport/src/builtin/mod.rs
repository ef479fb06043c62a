//! The built-in ssh client, for a host with no `ssh` program.

mod auth;
mod config;
mod known_hosts;
mod settings;
mod shell;

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use drover_protocol::host::{Progress, SshTarget};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use russh::client::{self, ChannelOpenHandle, DisconnectReason, Handle, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, Preferred};
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, copy_bidirectional};
use tokio::net::{TcpStream, UnixStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

use self::known_hosts::KnownHosts;
use self::settings::{Proxy, Settings};
use super::sign_in::{self, SignIn};
use super::{Attempt, Connection, program};

const MAX_JUMPS: usize = 8;
const PIPE_BYTES: usize = 64 << 10;

#[derive(Debug)]
enum Failure {
    Ssh(russh::Error),
    Explained(Error),
}

impl From<russh::Error> for Failure {
    fn from(cause: russh::Error) -> Self {
        Self::Ssh(cause)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Explained(error)
    }
}

/// The tasks and connections that a link needs. The library's tasks can't be cancelled, but each reads from a pipe
/// that a task in here feeds, so dropping this ends them.
#[derive(Default)]
struct LinkResources {
    pumps: JoinSet<()>,
    servers: Vec<Handle<Client>>,
    proxy_ended: Option<Pin<Box<dyn Future<Output = Error> + Send>>>,
}

impl LinkResources {
    fn pipe(&mut self, mut stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> DuplexStream {
        let (near, mut far) = tokio::io::duplex(PIPE_BYTES);
        self.pumps.spawn(async move {
            if let Err(cause) = copy_bidirectional(&mut far, &mut stream).await {
                tracing::debug!("an ssh connection broke: {cause}");
            }
        });
        near
    }
}

pub async fn open_shell(target: &SshTarget, attempt: &Attempt) -> Result<Connection> {
    let hops = hops_to(target, attempt)?;
    let step_timeout = attempt.step_timeout_with(hops.iter().filter_map(|hop| hop.connect_timeout).max());
    let sign_in = Arc::new(SignIn::new(&attempt.name, &attempt.user, step_timeout));
    let mut resources = LinkResources::default();
    let opened = async {
        for hop in &hops {
            let server = log_in(hop, &mut resources, &sign_in, attempt).await?;
            resources.servers.push(server);
        }
        let (Some(server), Some(settings)) = (resources.servers.last(), hops.last()) else {
            unreachable!("the target is a hop")
        };
        let channel = server.channel_open_session().await?;
        if settings.forwarded_agent.is_some() {
            channel.agent_forward(false).await?;
        }
        channel.exec(true, "sh").await?;
        Ok(channel)
    };
    let opened = tokio::select! {
        opened = opened => opened,
        error = sign_in.timed_out() => return Err(error),
    };
    match opened {
        Ok(channel) => Ok(shell::connection(channel, resources, attempt.name.clone())),
        // To try again and again would get the user locked out.
        Err(_) if sign_in.output().text().contains(sign_in::TOO_MANY_TRIES) => {
            Err(sign_in::refused(&attempt.name, sign_in::TOO_MANY_TRIES))
        }
        Err(Failure::Explained(error)) => Err(error),
        Err(Failure::Ssh(cause)) => {
            let mut message = sign_in.output().append_to(&format!("can't reach {}\n{cause}", attempt.name));
            if let Some(ended) = resources.proxy_ended.take()
                && let Ok(proxy) = timeout(Duration::from_millis(500), ended).await
            {
                message += &format!("\nProxyCommand: {proxy}");
            }
            Err(Error::new(Code::Unreachable, message).hint("check the address, and that the machine is up"))
        }
    }
}

/// The jump hosts in the order that they are passed, then the target.
fn hops_to(target: &SshTarget, attempt: &Attempt) -> Result<Vec<Settings>> {
    let resolve = |dest: &str| Settings::resolve(dest, target.ssh_config.as_deref().map(Path::new), &attempt.env);
    let mut hops = vec![resolve(&target.dest)?];
    for place in &hops[0].skipped {
        let text = format!("The built-in ssh client ignores the Match block at {place}");
        attempt.user.tell(Progress::Notice { text });
    }
    while let Some(Proxy::Jump(jumps)) = hops[0].proxy.clone() {
        if hops.len() > MAX_JUMPS {
            return Err(Error::new(Code::BadFile, format!("the jump hosts of {} go round in a circle", target.dest))
                .hint("give the first of them `ProxyJump none`"));
        }
        hops.insert(
            0,
            match jumps.rsplit_once(',') {
                Some((earlier, last)) => Settings { proxy: Some(Proxy::Jump(earlier.to_owned())), ..resolve(last)? },
                None => resolve(&jumps)?,
            },
        );
    }
    Ok(hops)
}

async fn log_in(
    hop: &Settings,
    resources: &mut LinkResources,
    sign_in: &Arc<SignIn>,
    attempt: &Attempt,
) -> Result<Handle<Client>, Failure> {
    let known_hosts = KnownHosts::read(hop)?;
    let mut preferred = Preferred::default();
    preferred.key.to_mut().sort_by_key(|kind| !known_hosts.has_kind(kind));
    let config = Arc::new(client::Config { preferred, ..Default::default() });
    let client = Client {
        known_hosts,
        sign_in: Arc::downgrade(sign_in),
        forwarded_agent: hop.forwarded_agent.clone(),
        agent_pumps: JoinSet::new(),
    };
    let mut server = client::connect_stream(config, dial(hop, resources, attempt).await?, client).await?;
    tracing::debug!(host = hop.host, port = hop.port, "the host key is accepted");
    auth::log_in(&mut server, hop, sign_in).await?;
    tracing::debug!(host = hop.host, "the built-in ssh client has logged in");
    Ok(server)
}

async fn dial(hop: &Settings, resources: &mut LinkResources, attempt: &Attempt) -> Result<DuplexStream, Failure> {
    if let Some(jump_host) = resources.servers.last() {
        let channel = jump_host.channel_open_direct_tcpip(&hop.host, hop.port.into(), "127.0.0.1", 0).await?;
        return Ok(resources.pipe(channel.into_stream()));
    }
    if let Some(Proxy::Command(line)) = &hop.proxy {
        let mut command = attempt.command("/bin/sh");
        command.arg("-c").arg(format!("exec {line}"));
        let proxy = program::spawn(command, &hop.host)?;
        resources.proxy_ended = Some(proxy.ended);
        return Ok(resources.pipe(tokio::io::join(proxy.reader, proxy.writer)));
    }
    let limit = hop
        .connect_timeout
        .filter(|&seconds| seconds > 0)
        .map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.into()));
    let connected = timeout(limit, TcpStream::connect((hop.host.as_str(), hop.port))).await;
    let stream = connected.unwrap_or_else(|late| Err(late.into())).map_err(|cause| {
        russh::Error::from(std::io::Error::other(format!("{} port {}: {cause}", hop.host, hop.port)))
    })?;
    stream.set_nodelay(true).or_log("turn off Nagle's algorithm");
    Ok(resources.pipe(stream))
}

/// Answers what a server sends unasked.
struct Client {
    known_hosts: KnownHosts,
    /// It ends with the login, while this lasts as long as the link.
    sign_in: Weak<SignIn>,
    forwarded_agent: Option<PathBuf>,
    agent_pumps: JoinSet<()>,
}

impl client::Handler for Client {
    type Error = Failure;

    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        let (PublicKeyOrCertificate::PublicKey { key, .. }, Some(sign_in)) = (key, self.sign_in.upgrade()) else {
            return Ok(false);
        };
        self.known_hosts.check(key, &sign_in).await?;
        Ok(true)
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut Session) -> Result<(), Failure> {
        if let Some(sign_in) = self.sign_in.upgrade() {
            sign_in.announce(banner);
        }
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Failure>) -> Result<(), Failure> {
        match reason {
            DisconnectReason::ReceivedDisconnect(disconnect) => {
                if let Some(sign_in) = self.sign_in.upgrade() {
                    sign_in.record_output(disconnect.message.as_bytes());
                }
                Ok(())
            }
            DisconnectReason::Error(failure) => Err(failure),
        }
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Failure> {
        // Dropping the reply refuses.
        let Some(socket) = &self.forwarded_agent else { return Ok(()) };
        let Some(mut agent) = UnixStream::connect(socket).await.or_log("reach the ssh agent to forward it") else {
            return Ok(());
        };
        reply.accept().await;
        while self.agent_pumps.try_join_next().is_some() {}
        self.agent_pumps.spawn(async move {
            copy_bidirectional(&mut channel.into_stream(), &mut agent).await.or_log("forward the ssh agent");
        });
        Ok(())
    }
}
