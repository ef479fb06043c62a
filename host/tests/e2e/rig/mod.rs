//! A scratch user with a scratch box, who runs the real `drover` binary.

mod gates;
mod processes;
mod running;
mod terminal;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use drover_protocol::event::Event;
use drover_protocol::scenario::Scenario;
use drover_scenarios::check;
use drover_scenarios::mock::MockModel;
use drover_scenarios::sshd::Sshd;
pub use gates::{gate, open, wait_for_file, wait_for_results, wait_on_files};
pub use processes::{Process, kill};
pub use running::{Finished, PATIENCE, Running};
use serde_json::Value;
use tempfile::TempDir;
pub use terminal::Terminal;

/// Every process that comes of a rig has this variable, set to the rig's folder.
const MARKER: &str = "DROVER_TEST_RIG";

pub struct Rig {
    /// Of every command. A box starts with a copy.
    pub env: BTreeMap<String, String>,
    pub binary: PathBuf,
    /// Where sessions go unless a test says otherwise: `local`, until there is a box.
    pub machine: &'static str,
    sshd: Option<Sshd>,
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
        ["home", "project"].into_iter().for_each(|name| fs::create_dir(at(name)).unwrap());
        let env = [
            ("HOME", at("home")),
            ("DROVER_HOME", at("state")),
            ("PATH", "/usr/bin:/bin".to_owned()),
            (MARKER, at("")),
        ];
        let binary = std::env::var_os("DROVER_TEST_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_drover").into());
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        Self { env, binary: binary.into(), machine: "local", sshd: None, scratch }
    }

    /// A rig whose sessions run `local`ly, or on a box that is reached by `openssh`, `russh` or `via`.
    pub fn on(place: &str) -> Self {
        Self::new().with(place)
    }

    pub fn with(mut self, place: &str) -> Self {
        if place != "local" {
            self.start_box();
            self.spare_the_upload();
            self.add_box(place).ok();
            self.machine = "box";
        }
        self
    }

    /// A rig with a real agent that plays `scenario`, there and only there.
    pub fn with_agent(agent: &str, place: &str, scenario: Scenario) -> (Self, MockModel) {
        let (mut rig, mock) = (Self::new(), MockModel::start(scenario).unwrap());
        let plain = rig.env.clone();
        let home = rig.path(if place == "local" { "home" } else { "box/home" });
        rig.env.extend(mock.configure(agent, &home).unwrap());
        let agents = repository().join("target/agents/node_modules/.bin");
        assert!(agent == "fake" || agents.join(agent).exists(), "{agent} is missing; run scripts/install-agents");
        rig.env.insert("PATH".to_owned(), format!("{}:{}", agents.display(), std::env::var("PATH").unwrap()));
        if place != "local" {
            rig.start_box();
            rig.env = plain;
            rig.spare_the_upload();
            rig.add_box(place).ok();
            rig.machine = "box";
        }
        (rig, mock)
    }

    /// A rig with a box, and real agents both there and locally.
    pub fn with_agents(agents: &[&str], mock: &MockModel) -> Self {
        let mut rig = Self::new();
        for (agent, home) in agents.iter().flat_map(|agent| [(agent, "home"), (agent, "box/home")]) {
            rig.env.extend(mock.configure(agent, &rig.path(home)).unwrap());
        }
        let installed = repository().join("target/agents/node_modules/.bin");
        rig.env.insert("PATH".to_owned(), format!("{}:{}", installed.display(), std::env::var("PATH").unwrap()));
        rig.start_box();
        rig.spare_the_upload();
        rig.add_box("openssh").ok();
        rig
    }

    /// A debug build takes seconds to upload, and the tests of reaching a box cover that.
    fn spare_the_upload(&self) {
        if std::env::var_os("DROVER_TEST_BINARY").is_none() {
            let folder = self.path("box/home/.drover/bin").join(drover_system::hash::of_file(&self.binary).unwrap());
            fs::create_dir_all(&folder).unwrap();
            assert!(
                Command::new("cp").arg(&self.binary).arg(folder.join("drover-sidecar")).status().unwrap().success()
            );
        }
    }

    pub fn start_box(&mut self) -> &Sshd {
        let mut env = self.env.clone();
        env.remove("DROVER_HOME");
        self.sshd.insert(Sshd::start(&self.path("box"), &env).unwrap())
    }

    pub fn add_box(&self, transport: &str) -> Finished {
        let config = self.sshd().ssh_config().to_str().unwrap().to_owned();
        match transport {
            "via" => self.run(&["machine", "add", "box", "--via", &format!("ssh -F {config} {}", Sshd::DEST)]),
            _ => self.run(&["machine", "add", "box", Sshd::DEST, "--ssh-config", &config, "--transport", transport]),
        }
    }

    pub fn sshd(&self) -> &Sshd {
        self.sshd.as_ref().expect("this rig has no box")
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.scratch.path().join(relative)
    }

    /// The folder that commands are run in, and that sessions work in.
    pub fn project(&self) -> PathBuf {
        self.path("project")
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

    pub fn run(&self, args: &[&str]) -> Finished {
        self.spawn(args).finish()
    }

    /// The arguments of a `run` of `agent` on this rig's machine, with `more` behind them.
    pub fn run_args(&self, agent: &str, name: &str, more: &[&str]) -> Vec<String> {
        let project = self.project();
        let args = ["run", agent, "--name", name, "--on", self.machine, "--dir", project.to_str().unwrap()];
        args.iter().chain(more).map(|&arg| arg.to_owned()).collect()
    }

    pub fn spawn_agent(&self, agent: &str, name: &str, more: &[&str]) -> Running {
        self.spawn(&self.run_args(agent, name, more).iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Writes a scenario with a turn for each list of steps, and returns its path.
    pub fn scenario(&self, name: &str, turns: &[&str]) -> String {
        let turns: String = turns.iter().map(|steps| format!("[[turn]]\nsteps = [{steps}]\n")).collect();
        let path = self.path(&format!("{name}.toml"));
        fs::write(&path, format!("version = 1\n{turns}")).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// Starts the fake agent on its first turn, and returns the session's id.
    pub fn start_fake(&self, name: &str, mode: &str, turns: &[&str]) -> String {
        let scenario = self.scenario(name, turns);
        let started = self.spawn_agent("fake", name, &["go", "--mode", mode, "--scenario", &scenario, "--detach"]);
        started.finish().ok().stdout.trim().to_owned()
    }

    pub fn sessions(&self) -> Vec<Value> {
        self.run(&["ls", "--json"]).ok().json()
    }

    pub fn session(&self, name: &str) -> Value {
        self.sessions().into_iter().find(|session| session["name"] == name).expect("no such session")
    }

    /// Waits until the session or the machine with this name looks like that, and returns its view.
    pub fn wait_until(&self, name: &str, is_so: impl Fn(&Value) -> bool) -> Value {
        let mut api = self.api();
        api.write(r#"{"id":"1","command":"subscribe"}"#);
        loop {
            let note = api.next_json();
            let lists = ["sessions", "machines"].map(|list| note[list].as_array());
            let mut views = lists.into_iter().flatten().flatten().chain([&note["session"], &note["machine"]]);
            if let Some(view) = views.find(|view| view["name"] == name && is_so(view)) {
                return view.clone();
            }
        }
    }

    pub fn wait_for_state(&self, name: &str, state: &str) -> Value {
        self.wait_until(name, |session| session["state"] == state && session["link"] == "up")
    }

    pub fn api(&self) -> Running {
        let mut command = self.command(&["api"]);
        command.stdin(Stdio::piped());
        Running::start(command)
    }

    /// The whole journal as the host has it, which must be in shape and between turns.
    pub fn journal(&self, name: &str) -> Vec<Value> {
        let log = self.run(&["log", name, "--json"]).ok();
        assert_eq!(check::shape(&log.events()), [""; 0], "{}", log.stdout);
        log.json()
    }

    /// The `result` events of the whole journal.
    pub fn results(&self, name: &str) -> Vec<Value> {
        self.journal(name).into_iter().filter(|event| event["type"] == "result").collect()
    }

    /// The folder that the machine keeps a session in.
    pub fn session_dir(&self, id: &str) -> PathBuf {
        let roots = fs::read_dir(self.path("box/home/.drover")).into_iter().flatten().map(|root| root.unwrap().path());
        let mut dirs = roots.chain([self.path("state/local")]).map(|root| root.join("sessions").join(id));
        dirs.find(|dir| dir.exists()).expect("no machine has that session")
    }

    /// Every living process that came of this rig.
    pub fn processes(&self) -> Vec<Process> {
        processes::with_variable(&format!("{MARKER}={}", self.env[MARKER]))
    }

    /// Those whose arguments begin with these, after the program's name.
    pub fn processes_run_as(&self, args: &[&str]) -> Vec<Process> {
        self.processes().into_iter().filter(|process| process.args.iter().skip(1).take(args.len()).eq(args)).collect()
    }

    /// A session's keeper, its agent, and all that the agent has started.
    pub fn processes_of(&self, session_id: &str) -> Vec<Process> {
        self.processes().into_iter().filter(|process| process.belongs_to(session_id)).collect()
    }

    pub fn keeper_of(&self, session_id: &str) -> Process {
        self.processes().into_iter().find(|process| process.is_keeper_of(session_id)).expect("no keeper")
    }

    /// Ends the links to the box, and lets no new one in until [`Self::reconnect`].
    pub fn cut_off(&self) {
        self.sshd().refuse();
        self.sshd().cut();
        self.wait_until("box", |machine| machine["link"] == "down");
    }

    pub fn reconnect(&self) {
        self.sshd().admit();
        self.run(&["machine", "connect", "box"]).ok();
    }

    /// Kills every process at one stroke: none gets to see another's end.
    pub fn power_off(&self) {
        while let left = self.processes()
            && !left.is_empty()
        {
            left.iter().for_each(|process| process.signal(rustix::process::Signal::STOP));
            kill(&left);
        }
    }

    pub fn kill_host(&self) {
        kill(&self.processes_run_as(&["host"]));
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("host.log: {}", fs::read_to_string(self.path("state/host.log")).unwrap_or_default());
        }
        self.sshd = None;
        self.power_off();
    }
}

/// The text of each prompt that began a turn or steered one.
pub fn prompts_in(journal: &[Value]) -> Vec<&str> {
    let prompts = journal.iter().filter(|event| event["type"] == "user" && event["prompt_id"].is_string());
    prompts.map(|event| event["message"]["content"][0]["text"].as_str().unwrap()).collect()
}

/// All that was streamed as text.
pub fn text_in(journal: &[Value]) -> String {
    journal.iter().filter_map(|event| event["event"]["delta"]["text"].as_str()).collect()
}

pub fn events_in(lines: &str) -> Vec<Event> {
    lines
        .lines()
        .map(|line| drover_protocol::json::parse(line.as_bytes()).unwrap_or_else(|error| panic!("{error}: {line}")))
        .collect()
}
