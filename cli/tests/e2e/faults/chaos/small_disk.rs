//! Puts the host's state on a disk that can be filled: a tmpfs, in a namespace that each command enters.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::rig::{Rig, Running};

pub struct SmallDisk {
    /// `DROVER_HOME`, as it is reached from outside.
    pub state: PathBuf,
    /// For a command that is in the namespace already.
    pub binary: PathBuf,
    _holder: Running,
}

impl SmallDisk {
    pub fn mount(rig: &mut Rig, mebibytes: usize) -> Self {
        rig.run(&["shutdown"]).ok();
        // The log stays outside, where a test that fails prints it from.
        let mount = format!(
            "cp -a state copy; mount -t tmpfs -o size={mebibytes}m,mode=700 small state; cp -a copy/. state
             ln -sf ../copy/host.log state/host.log; echo mounted; read -r _"
        );
        let mut command = Command::new("unshare");
        command.args(["-Urm", "sh", "-ec", &mount]).current_dir(rig.path("")).stdin(Stdio::piped());
        let mut holder = Running::start(command);
        assert_eq!(holder.next_line().as_deref(), Some("mounted"));
        fs::remove_file(rig.path("state/host.log")).unwrap();
        std::os::unix::fs::symlink("../copy/host.log", rig.path("state/host.log")).unwrap();

        let (pid, binary) = (holder.child.id(), rig.binary.clone());
        let enter = format!(r#"exec nsenter -t {pid} -U -m --preserve-credentials env -C "$PWD" {binary:?} "$@""#);
        rig.binary = rig.put_program("drover", &format!("#!/bin/sh\n{enter}\n"));
        Self { state: format!("/proc/{pid}/root{}", rig.path("state").display()).into(), binary, _holder: holder }
    }

    pub fn while_full(&self, work: impl FnOnce()) {
        let (path, block) = (self.state.join("filler"), vec![0; 1 << 20]);
        let mut filler = fs::File::create(&path).unwrap();
        let refusal = std::iter::repeat_with(|| filler.write_all(&block)).find_map(Result::err).unwrap();
        assert_eq!(refusal.kind(), ErrorKind::StorageFull);
        drop(filler);
        work();
        fs::remove_file(path).unwrap();
    }
}
