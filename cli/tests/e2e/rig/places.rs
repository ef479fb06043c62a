//! Where a rig's sessions run: its box, and the real agents.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use drover_protocol::config::scenario::Scenario;
use drover_scenarios::mock::MockModel;
use drover_scenarios::sshd::Sshd;
use drover_scenarios::stranger::Stranger;
use drover_system::hash;

use super::{BUILT, Finished, PLACE, Rig, repository};

/// The folder that has this agent's pinned program.
pub fn folder_of_agent(agent: &str) -> PathBuf {
    let folders =
        ["agents", "more-agents"].map(|name| repository().join("target").join(name).join("node_modules/.bin"));
    let found = folders.into_iter().find(|folder| agent == "fake" || folder.join(agent).exists());
    found.unwrap_or_else(|| panic!("{agent} is missing; run scripts/install-agents and scripts/install-more-agents"))
}

impl Rig {
    /// A rig whose sessions run `local`ly, or on a box that is reached by `openssh`, `russh` or `via`.
    pub fn on(place: &str) -> Self {
        Self::new().with(place)
    }

    pub fn with(mut self, place: &str) -> Self {
        if place != "local" {
            self.start_box();
            self.join_box(place);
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
        rig.put_on_path(&[agent]);
        if place != "local" {
            rig.start_box();
            rig.env = plain;
            rig.join_box(place);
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
        rig.put_on_path(agents);
        rig.start_box();
        rig.join_box("openssh");
        rig
    }

    fn put_on_path(&mut self, agents: &[&str]) {
        let mut folders: Vec<PathBuf> = agents.iter().map(|agent| folder_of_agent(agent)).collect();
        folders.push(folder_of_agent("fake"));
        folders.dedup();
        let folders = std::env::join_paths(folders).unwrap();
        self.env.insert("PATH".to_owned(), format!("{}:{}", folders.display(), std::env::var("PATH").unwrap()));
    }

    pub fn join_box(&self, transport: &str) {
        self.put_sidecar_in(&self.path("box/home"));
        self.add_box(transport).ok();
    }

    /// A debug build takes seconds to upload, and other tests cover that.
    pub fn put_sidecar_in(&self, home: &Path) {
        if std::env::var_os("DROVER_TEST_BINARY").is_none() {
            let folder = home.join(".drover/bin").join(self.binary_hash());
            fs::create_dir_all(&folder).unwrap();
            assert!(
                Command::new("cp").arg(&self.binary).arg(folder.join("drover-sidecar")).status().unwrap().success()
            );
        }
    }

    /// Hashing a debug build takes most of a second, so the tests that run it unchanged share the result.
    pub fn binary_hash(&self) -> String {
        static OF_BUILT: LazyLock<String> = LazyLock::new(|| hash::of_file(BUILT.as_ref()).unwrap());
        if self.binary.as_os_str() == BUILT { OF_BUILT.clone() } else { hash::of_file(&self.binary).unwrap() }
    }

    pub fn start_box(&mut self) -> &Sshd {
        let mut env = self.env.clone();
        env.remove("DROVER_HOME");
        env.insert(PLACE.to_owned(), "box".to_owned());
        self.sshd.insert(Sshd::start_as(self.stranger(), &self.path("box"), &env).unwrap())
    }

    fn stranger(&self) -> &Stranger {
        self.stranger.get_or_init(|| {
            fs::create_dir_all(self.path("box/project")).unwrap();
            Stranger::new(&self.path(""), &[Path::new(BUILT).parent().unwrap()]).unwrap()
        })
    }

    /// The start of a command line that runs on the box, for `--via`.
    pub fn way_in(&self) -> String {
        let (prefix, home) = (self.stranger().prefix(), format!("HOME={}", self.path("box/home").display()));
        shlex::try_join(prefix.iter().map(String::as_str).chain(["/usr/bin/env", "-u", "DROVER_HOME", &home])).unwrap()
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
}
