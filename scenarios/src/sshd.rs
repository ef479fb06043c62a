//! A box for tests: a real sshd with a scratch home, behind a relay that can fail like a network.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs, mem};

use crate::stranger::Stranger;

const SSHD: &str = "/usr/sbin/sshd";

pub struct Sshd {
    dir: PathBuf,
    port: u16,
    network: Arc<Mutex<Network>>,
    acceptor: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Network {
    refuses: bool,
    is_closing: bool,
    attempts: usize,
    connections: Vec<Connection>,
}

/// One connection, and the sshd that serves it.
struct Connection {
    client: TcpStream,
    server: UnixStream,
    is_stalled: Arc<AtomicBool>,
    sshd: Child,
}

impl Sshd {
    /// The box's name in [`Self::ssh_config`].
    pub const DEST: &str = "box";

    /// `env` is what the login shell gets. Its `SHELL`, by default `/bin/sh`, is that shell.
    pub fn start(dir: &Path, env: &BTreeMap<String, String>) -> io::Result<Self> {
        let user = String::from_utf8_lossy(&Command::new("id").arg("-un").output()?.stdout).trim().to_owned();
        Self::start_behind(Vec::new(), &user, dir, env)
    }

    /// The same as the stranger's user and on its disk, where `dir` has to be visible.
    pub fn start_as(stranger: &Stranger, dir: &Path, env: &BTreeMap<String, String>) -> io::Result<Self> {
        Self::start_behind(stranger.prefix(), Stranger::USER, dir, env)
    }

    fn start_behind(prefix: Vec<String>, user: &str, dir: &Path, env: &BTreeMap<String, String>) -> io::Result<Self> {
        if !Path::new(SSHD).exists() {
            return Err(io::Error::other(format!("{SSHD} is missing; install openssh-server")));
        }
        // Only an sshd that runs as root needs this folder, and only root can make it.
        let _ = fs::create_dir_all("/run/sshd");
        fs::create_dir_all(dir.join("home"))?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let dir = dir.canonicalize()?;
        let port = listener.local_addr()?.port();
        let mut sshd = Self { dir: dir.clone(), port, network: Arc::default(), acceptor: None };
        sshd.write_files(user, env)?;
        let network = sshd.network.clone();
        sshd.acceptor = Some(thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut network = lock(&network);
                if network.is_closing {
                    return;
                }
                network.attempts += 1;
                network
                    .connections
                    .retain_mut(|connection| connection.is_stalled() || matches!(connection.sshd.try_wait(), Ok(None)));
                if !network.refuses {
                    network.connections.extend(
                        Connection::serve(client, &prefix, &dir).inspect_err(|cause| eprintln!("sshd: {cause}")),
                    );
                }
            }
        }));
        Ok(sshd)
    }

    fn write_files(&self, user: &str, env: &BTreeMap<String, String>) -> io::Result<()> {
        let dir = self.dir.display();
        let port = self.port;
        let dest = Self::DEST;
        new_key(&self.host_key())?;
        new_key(&self.identity())?;
        fs::copy(self.dir.join("identity.pub"), self.dir.join("authorized_keys"))?;
        let host_key = fs::read_to_string(self.dir.join("host_key.pub"))?;
        fs::write(self.known_hosts(), format!("[127.0.0.1]:{port} {host_key}"))?;

        let quote = |text: &str| shlex::try_quote(text).map(String::from).map_err(io::Error::other);
        let mut login = "export SHELL=/bin/sh\n".to_owned();
        for (name, value) in env.iter().filter(|(name, _)| *name != "HOME") {
            login += &format!("export {}\n", quote(&format!("{name}={value}"))?);
        }
        fs::write(self.dir.join("login"), login + "cd && exec \"$SHELL\" -c \"$SSH_ORIGINAL_COMMAND\"\n")?;

        let server = format!(
            "HostKey \"{dir}/host_key\"\nAuthorizedKeysFile \"{dir}/authorized_keys\"\nSetEnv \"HOME={dir}/home\"\n\
             ForceCommand exec /bin/sh '{dir}/login'\nPidFile none\nStrictModes no\nUsePAM no\nPermitUserRC no\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\nKexAlgorithms curve25519-sha256\n"
        );
        fs::write(self.dir.join("sshd_config"), server)?;
        let client = format!(
            "Host {dest}\n  HostName 127.0.0.1\n  Port {port}\n  User {user}\n  IdentityFile \"{dir}/identity\"\n  \
             IdentitiesOnly yes\n  UserKnownHostsFile \"{dir}/known_hosts\"\n  GlobalKnownHostsFile /dev/null\n"
        );
        fs::write(self.ssh_config(), client)
    }

    pub fn home(&self) -> PathBuf {
        self.dir.join("home")
    }

    pub fn ssh_config(&self) -> PathBuf {
        self.dir.join("ssh_config")
    }

    pub fn known_hosts(&self) -> PathBuf {
        self.dir.join("known_hosts")
    }

    /// The client's private key.
    pub fn identity(&self) -> PathBuf {
        self.dir.join("identity")
    }

    pub fn host_key(&self) -> PathBuf {
        self.dir.join("host_key")
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Puts `lines` first in the server's config, where they win from the next connection on.
    pub fn configure(&self, lines: &str) -> io::Result<()> {
        let path = self.dir.join("sshd_config");
        fs::write(&path, format!("{lines}\n{}", fs::read_to_string(&path)?))
    }

    /// How many connections have been tried, refused ones included.
    pub fn knocks(&self) -> usize {
        lock(&self.network).attempts
    }

    /// Hangs up on new connections. Live ones go on.
    pub fn refuse(&self) {
        lock(&self.network).refuses = true;
    }

    pub fn admit(&self) {
        lock(&self.network).refuses = false;
    }

    /// Closes the live connections, stalled ones too.
    pub fn cut(&self) {
        lock(&self.network).connections.iter().for_each(Connection::cut);
    }

    /// The live connections carry nothing from now on, not even a hang-up. New ones work.
    pub fn stall(&self) {
        for connection in &lock(&self.network).connections {
            connection.is_stalled.store(true, Ordering::SeqCst);
        }
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        lock(&self.network).is_closing = true;
        // A connection wakes the acceptor, which then sees that it has to end.
        if TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok()
            && let Some(acceptor) = self.acceptor.take()
        {
            let _ = acceptor.join();
        }
        self.cut();
        // An sshd that ends by itself also ends its children and removes its agent socket.
        let deadline = Instant::now() + Duration::from_secs(5);
        for mut connection in mem::take(&mut lock(&self.network).connections) {
            while matches!(connection.sshd.try_wait(), Ok(None)) && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(2));
            }
            let _ = connection.sshd.kill();
            let _ = connection.sshd.wait();
        }
    }
}

impl Connection {
    fn serve(client: TcpStream, prefix: &[String], dir: &Path) -> io::Result<Self> {
        client.set_nodelay(true)?;
        let (server, stdio) = UnixStream::pair()?;
        let sshd = Command::new("/usr/bin/env")
            .args(prefix)
            .args([SSHD, "-i", "-f"])
            .arg(dir.join("sshd_config"))
            .arg("-E")
            .arg(dir.join("sshd.log"))
            .env_clear()
            .stdin(OwnedFd::from(stdio.try_clone()?))
            .stdout(OwnedFd::from(stdio))
            .spawn()?;
        let connection = Self { client, server, is_stalled: Arc::default(), sshd };
        connection
            .relay(connection.client.try_clone()?, connection.server.try_clone()?, |to| to.shutdown(Shutdown::Both));
        connection
            .relay(connection.server.try_clone()?, connection.client.try_clone()?, |to| to.shutdown(Shutdown::Both));
        Ok(connection)
    }

    fn relay<To: Write + Send + 'static>(
        &self,
        mut from: impl Read + Send + 'static,
        mut to: To,
        hang_up: fn(&To) -> io::Result<()>,
    ) {
        let is_stalled = self.is_stalled.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            loop {
                let read = from.read(&mut buffer).unwrap_or(0);
                if is_stalled.load(Ordering::SeqCst) {
                    return Ok(());
                }
                if read == 0 || to.write_all(&buffer[..read]).is_err() {
                    return hang_up(&to);
                }
            }
        });
    }

    fn is_stalled(&self) -> bool {
        self.is_stalled.load(Ordering::SeqCst)
    }

    fn cut(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }
}

/// Writes a key pair with no passphrase to `path` and `path.pub`, in place of any that is there.
pub fn new_key(path: &Path) -> io::Result<()> {
    let _ = fs::remove_file(path);
    let made = Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"]).arg(path).output()?;
    if made.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&made.stderr))) }
}

fn lock(network: &Mutex<Network>) -> MutexGuard<'_, Network> {
    network.lock().unwrap_or_else(PoisonError::into_inner)
}
