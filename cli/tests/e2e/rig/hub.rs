//! A second box, `hub`, for the host to move to. It sees neither the laptop's files nor the box's.

use std::fs;
use std::path::{Path, PathBuf};

use drover_scenarios::sshd::{Sshd, new_key};
use drover_scenarios::stranger::Stranger;

use super::{BUILT, PLACE, Process, Rig, kill};

/// The real one keeps its tables where the hub's user can't write.
const CRONTAB: &str = r#"#!/bin/sh
case $1 in
  -l) cat ~/crontab 2>/dev/null || { echo 'no crontab for ewe' >&2; exit 1; } ;;
  -) cat >~/crontab ;;
esac"#;

pub struct Hub {
    pub sshd: Sshd,
    pub stranger: Stranger,
}

impl Rig {
    /// Its user has no way to the rig's box yet.
    pub fn with_hub(mut self) -> Self {
        let hidden = ["home", "project", "state", "box"].map(|name| self.path(name));
        hidden.iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        let hidden: Vec<&Path> = hidden.iter().map(PathBuf::as_path).chain(Path::new(BUILT).parent()).collect();
        let stranger = Stranger::new(&self.path("hub"), &hidden).unwrap();
        let programs = self.put_program("hub/box/home/bin/crontab", CRONTAB).with_file_name("");
        let mut env = self.env.clone();
        env.remove("DROVER_HOME");
        env.insert(PLACE.to_owned(), "hub".to_owned());
        env.insert("PATH".to_owned(), format!("{}:{}", programs.display(), env["PATH"]));
        let sshd = Sshd::start_as(&stranger, &self.path("hub/box"), &env).unwrap();
        self.put_sidecar_in(&sshd.home());
        self.run(&["machine", "add", "hub", Sshd::DEST, "--ssh-config", sshd.ssh_config().to_str().unwrap()]).ok();
        self.hub = Some(Hub { sshd, stranger });
        self
    }

    pub fn with_host_on_hub(self) -> Self {
        let rig = self.with_hub();
        if rig.sshd.is_some() {
            rig.let_hub_into_box();
        }
        rig.run(&["host", "move", "hub"]).ok();
        rig
    }

    pub fn has_hub(&self) -> bool {
        self.hub.is_some()
    }

    pub fn hub(&self) -> &Hub {
        self.hub.as_ref().expect("this rig has no hub")
    }

    /// Below the hub's home folder.
    pub fn on_hub(&self, relative: &str) -> PathBuf {
        self.path("hub/box/home").join(relative)
    }

    /// As a user would: with a key that is made there.
    pub fn let_hub_into_box(&self) {
        let folder = self.on_hub(".ssh");
        fs::create_dir(&folder).unwrap();
        new_key(&folder.join("id_ed25519")).unwrap();
        let keys = [self.path("box/authorized_keys"), folder.join("id_ed25519.pub")];
        fs::write(&keys[0], keys.each_ref().map(|path| fs::read_to_string(path).unwrap()).concat()).unwrap();
        fs::copy(self.sshd().known_hosts(), folder.join("known_hosts")).unwrap();
        fs::write(
            folder.join("config"),
            format!("Host {}\nHostName 127.0.0.1\nPort {}\n", Sshd::DEST, self.sshd().port()),
        )
        .unwrap();
    }

    /// `place` is `laptop`, `box` or `hub`.
    pub fn processes_on(&self, place: &str) -> Vec<Process> {
        let is_on = |process: &Process, place: &str| process.has_variable(&format!("{PLACE}={place}"));
        let place_of =
            |process: &Process| ["box", "hub"].into_iter().find(|place| is_on(process, place)).unwrap_or("laptop");
        self.processes().into_iter().filter(|process| place_of(process) == place).collect()
    }

    /// The host on the hub, or on the laptop the process that stands in its place.
    pub fn host_on(&self, place: &str) -> Vec<Process> {
        self.processes_on(place)
            .into_iter()
            .filter(|process| process.args.get(1..).is_some_and(|args| args == ["host"]))
            .collect()
    }

    /// Kills every process there.
    pub fn switch_off(&self, place: &str) {
        while let left = self.processes_on(place)
            && !left.is_empty()
        {
            left.iter().for_each(|process| process.signal(rustix::process::Signal::STOP));
            kill(&left);
        }
    }
}
