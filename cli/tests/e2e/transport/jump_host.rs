//! A jump host with ways to sign in that a real sshd offers only to real accounts.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use drover_scenarios::sshd::Sshd;
use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::server::{self, Auth, ChannelOpenHandle, Msg, Response, Session};
use russh::{Channel, MethodKind};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;
use tokio::sync::{oneshot, watch};

type Result<T> = std::result::Result<T, russh::Error>;

pub const SECRET: &str = "open sesame";
pub const NOTICE: &str = "To authenticate, visit: https://gate.invalid/a/1";

#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    Password,
    /// Keyboard-interactive.
    Code,
    /// It prints [`NOTICE`], and waits for [`JumpHost::approve`].
    Browser,
}

pub struct JumpHost {
    approved: watch::Sender<bool>,
    _stop: oneshot::Sender<()>,
}

#[derive(Clone)]
struct Guard {
    proof: Proof,
    box_port: u16,
    approved: watch::Receiver<bool>,
}

impl JumpHost {
    /// From now on, the box's ssh config leads through this host.
    pub fn before(sshd: &Sshd, proof: Proof) -> Self {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let (port, key) =
            (listener.local_addr().unwrap().port(), PrivateKey::from(Ed25519Keypair::from_seed(&[7; 32])));
        let known_hosts = sshd.known_hosts().with_file_name("known_gates");
        std::fs::write(&known_hosts, format!("[127.0.0.1]:{port} {}\n", key.public_key().to_string())).unwrap();
        let config = std::fs::read_to_string(sshd.ssh_config()).unwrap();
        let gate =
            format!("HostName 127.0.0.1\nPort {port}\nUser me\nIdentityFile none\nUserKnownHostsFile {known_hosts:?}");
        std::fs::write(sshd.ssh_config(), format!("{config}ProxyJump gate\nHost gate\n{gate}\n")).unwrap();

        let method = if proof == Proof::Password { MethodKind::Password } else { MethodKind::KeyboardInteractive };
        let config = server::Config {
            keys: vec![key],
            methods: [method][..].into(),
            auth_rejection_time: Duration::ZERO,
            ..Default::default()
        };
        let ((approved, approval), (_stop, stopped)) = (watch::channel(false), oneshot::channel());
        let (config, guard) = (Arc::new(config), Guard { proof, box_port: sshd.port(), approved: approval });
        std::thread::spawn(move || {
            Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = TcpListener::from_std(listener).unwrap();
                tokio::spawn(async move {
                    while let Ok((stream, _)) = listener.accept().await {
                        let _ = stream.set_nodelay(true);
                        tokio::spawn(server::run_stream(config.clone(), stream, guard.clone()));
                    }
                });
                stopped.await
            })
        });
        Self { approved, _stop }
    }

    pub fn approve(&self, is_approved: bool) {
        self.approved.send_replace(is_approved);
    }
}

impl Guard {
    fn verdict(is_right: bool, method: MethodKind) -> Result<Auth> {
        Ok(if is_right {
            Auth::Accept
        } else {
            Auth::Reject { proceed_with_methods: Some([method][..].into()), partial_success: false }
        })
    }
}

impl server::Handler for Guard {
    type Error = russh::Error;

    async fn authentication_banner(&mut self) -> Result<Option<String>> {
        Ok((self.proof == Proof::Browser).then(|| format!("{NOTICE}\n")))
    }

    async fn auth_password(&mut self, _: &str, password: &str) -> Result<Auth> {
        Self::verdict(password == SECRET, MethodKind::Password)
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        _: &str,
        _: &str,
        response: Option<Response<'a>>,
    ) -> Result<Auth> {
        match response {
            _ if self.proof == Proof::Browser => Self::verdict(
                self.approved.wait_for(|approved| *approved).await.is_ok(),
                MethodKind::KeyboardInteractive,
            ),
            Some(mut answers) => {
                Self::verdict(answers.next().is_some_and(|answer| answer == SECRET), MethodKind::KeyboardInteractive)
            }
            None => Ok(Auth::Partial {
                name: "".into(),
                instructions: "".into(),
                prompts: vec![("Code: ".into(), false)].into(),
            }),
        }
    }

    async fn channel_open_direct_tcpip(
        &mut self,
        channel: Channel<Msg>,
        _: &str,
        port: u32,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<()> {
        assert_eq!(port, u32::from(self.box_port));
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.box_port)).await?;
        stream.set_nodelay(true)?;
        reply.accept().await;
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut stream).await });
        Ok(())
    }
}
