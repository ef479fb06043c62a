//! The processes that a test started, found by a variable in their environment.

use std::fs;
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::running::WAIT_TIMEOUT;
use super::{MARKER, Rig};

#[derive(Debug)]
pub struct Process {
    pub pid: u32,
    pub args: Vec<String>,
    env: Vec<String>,
    /// Stays with this very process, whoever gets its id later.
    handle: OwnedFd,
}

fn words(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

fn with_variable(entry: &str) -> Vec<Process> {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok());
    let process = |pid: u32| {
        let handle = pidfd_open(Pid::from_raw(pid.try_into().ok()?)?, PidfdFlags::empty()).ok()?;
        let env = Some(words(pid, "environ")).filter(|env| env.iter().any(|found| found == entry))?;
        let mut args = words(pid, "cmdline");
        // A process that has ended since the last read has none.
        args.resize(args.len().max(1), String::new());
        Some(Process { pid, args, env, handle })
    };
    pids.filter_map(process).collect()
}

impl Process {
    pub fn belongs_to(&self, session_id: &str) -> bool {
        self.has_variable(&format!("DROVER_SESSION={session_id}")) || self.is_keeper_of(session_id)
    }

    pub fn has_variable(&self, entry: &str) -> bool {
        self.env.iter().any(|found| found == entry)
    }

    pub fn is_keeper_of(&self, session_id: &str) -> bool {
        self.args.get(2).is_some_and(|role| role == "keeper") && self.args.last().is_some_and(|id| id == session_id)
    }

    pub fn signal(&self, signal: Signal) {
        let _ = pidfd_send_signal(&self.handle, signal);
    }

    pub fn ends_in_time(&self) -> bool {
        is_readable_in_time(&self.handle)
    }

    pub fn wait_for_end(&self) {
        assert!(self.ends_in_time(), "still there: {:?}", self.args);
    }
}

/// `kill -9`, and waits until they are gone.
pub fn kill<'a>(processes: impl IntoIterator<Item = &'a Process>) {
    let processes: Vec<&Process> = processes.into_iter().collect();
    processes.iter().for_each(|process| process.signal(Signal::KILL));
    processes.into_iter().for_each(Process::wait_for_end);
}

pub fn is_readable_in_time(file: &impl AsFd) -> bool {
    let timeout = Timespec::try_from(WAIT_TIMEOUT).unwrap();
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&timeout))).unwrap() > 0
}

impl Rig {
    /// Every living process that came of this rig.
    pub fn processes(&self) -> Vec<Process> {
        with_variable(&format!("{MARKER}={}", self.env[MARKER]))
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

    /// Kills every process at one stroke: none gets to see another's end.
    pub fn power_off(&self) {
        while let left = self.processes()
            && !left.is_empty()
        {
            left.iter().for_each(|process| process.signal(Signal::STOP));
            kill(&left);
        }
    }

    pub fn kill_host(&self) {
        kill(&self.processes_run_as(&["host"]));
    }
}
