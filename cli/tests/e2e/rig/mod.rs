//! A scratch user with a scratch box, who runs the real `drover` binary.

mod failure;
mod gates;
mod http;
mod hub;
mod places;
mod processes;
mod running;
mod sessions;
mod terminal;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use drover_scenarios::sshd::Sshd;
use drover_scenarios::stranger::Stranger;
use tempfile::TempDir;

pub use self::gates::{gate, open, wait_for_file, wait_for_results, wait_on_files};
pub use self::http::{free_port, request};
use self::hub::Hub;
pub use self::places::folder_of_agent;
pub use self::processes::{Process, is_readable_in_time, kill};
pub use self::running::{Finished, Running, WAIT_TIMEOUT};
pub use self::sessions::{events_in, prompts_in, text_in};
pub use self::terminal::Terminal;

/// Every process that comes of a rig has this variable, set to the rig's folder.
const MARKER: &str = "DROVER_TEST_RIG";
/// On a box, its name.
const PLACE: &str = "DROVER_TEST_PLACE";
const BUILT: &str = env!("CARGO_BIN_EXE_drover");

pub struct Rig {
    /// Of every command. A box starts with a copy.
    pub env: BTreeMap<String, String>,
    pub binary: PathBuf,
    /// Where sessions go unless a test says otherwise: `local`, until there is a box.
    pub machine: &'static str,
    sshd: Option<Sshd>,
    hub: Option<Hub>,
    stranger: OnceLock<Stranger>,
    scratch: TempDir,
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

impl Rig {
    /// `DROVER_TEST_BINARY` names an installed binary to test instead of the one just built.
    pub fn new() -> Self {
        // Codex refuses a home under /tmp.
        let scratch = tempfile::Builder::new().prefix("drover-").tempdir_in("/var/tmp").unwrap();
        let at = |name: &str| scratch.path().join(name).to_str().unwrap().to_owned();
        for name in ["home", "project", "shared"] {
            fs::create_dir(at(name)).unwrap();
        }
        let env = [
            ("HOME", at("home")),
            ("DROVER_HOME", at("state")),
            ("PATH", "/usr/bin:/bin".to_owned()),
            (MARKER, at("")),
        ];
        let binary = std::env::var_os("DROVER_TEST_BINARY").unwrap_or_else(|| BUILT.into());
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        Self { env, binary: binary.into(), machine: "local", sshd: None, hub: None, stranger: OnceLock::new(), scratch }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.scratch.path().join(relative)
    }

    /// The laptop's folder that commands are run in. A box can't see it.
    pub fn project(&self) -> PathBuf {
        self.path("project")
    }

    /// Where a session without a lane works on the rig's machine.
    pub fn workdir(&self) -> PathBuf {
        if self.machine == "local" { self.project() } else { self.path("box/project") }
    }

    /// For a test's own programs and signals: the only files outside `box` that a box can see.
    pub fn shared(&self, relative: &str) -> PathBuf {
        self.path("shared").join(relative)
    }

    pub fn put_program(&self, relative: &str, script: &str) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // Another test's child could inherit a file that is open for writing here, and make it busy.
        let write = r#"printf %s "$1" >"$0" && chmod +x "$0""#;
        assert!(Command::new("sh").args(["-c", write]).arg(&path).arg(script).status().unwrap().success());
        path
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args).env_clear().envs(&self.env).current_dir(self.project()).stdin(Stdio::null());
        command
    }

    /// A command that a shell starts after running `prelude`, perhaps inside `wrapper`.
    pub fn command_after(&self, wrapper: &[&str], prelude: &str, args: &[&str]) -> Command {
        let mut command = Command::new("env");
        command
            .args(wrapper)
            .args(["sh", "-c", &format!("{prelude} && exec \"$@\""), "sh"])
            .arg(&self.binary)
            .args(args);
        command.env_clear().envs(&self.env).current_dir(self.project()).stdin(Stdio::null());
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(self.command(args))
    }

    /// With a stdin that the test writes to.
    pub fn spawn_piped(&self, args: &[&str]) -> Running {
        let mut command = self.command(args);
        command.stdin(Stdio::piped());
        Running::start(command)
    }

    pub fn run(&self, args: &[&str]) -> Finished {
        self.spawn(args).finish()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_state();
        }
        self.sshd = None;
        self.hub = None;
        self.power_off();
    }
}
