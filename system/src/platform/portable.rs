//! For platforms without `/proc` or a subreaper, such as macOS.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use drover_protocol::Env;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::ProcessEntry;
use crate::job;

const TOOL_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) fn is_network_disk(_path: &Path) -> bool {
    false
}

/// An orphan goes to process 1 here, and is found only by its marker.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// There is no such signal here. The next keeper ends an agent that is left, and the next host an ssh.
pub(crate) fn end_with_parent() -> io::Result<()> {
    Ok(())
}

/// Each process with its arguments.
pub(crate) fn possible_survivors() -> Vec<(u32, Vec<String>)> {
    let system = read(ProcessesToUpdate::All, ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always));
    let arguments = |process: &Process| process.cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect();
    system.processes().iter().map(|(pid, process)| (pid.as_u32(), arguments(process))).collect()
}

pub(crate) fn own_binary() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// The start of the youngest process, so that only a later one has a greater `started`.
pub(crate) fn uptime() -> u64 {
    process_table().iter().map(|process| process.started).max().unwrap_or_default()
}

fn read(which: ProcessesToUpdate, what: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, false, what.without_tasks());
    system
}

fn read_one<T>(pid: u32, what: ProcessRefreshKind, take: impl FnOnce(&Process) -> Option<T>) -> Option<T> {
    let pid = Pid::from_u32(pid);
    take(read(ProcessesToUpdate::Some(&[pid]), what).process(pid)?)
}

fn entry_of(process: &Process) -> Option<ProcessEntry> {
    let pid = process.pid().as_u32();
    // Start times come in seconds. Ids count up, so they order the processes of one second.
    let started = process.start_time() << 32 | u64::from(pid);
    let has_ended = matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead);
    (!has_ended).then(|| ProcessEntry { pid, parent: process.parent().map_or(0, Pid::as_u32), started })
}

pub(crate) fn process_table() -> Vec<ProcessEntry> {
    read(ProcessesToUpdate::All, ProcessRefreshKind::nothing()).processes().values().filter_map(entry_of).collect()
}

pub(crate) fn parent_of(pid: u32) -> Option<u32> {
    read_one(pid, ProcessRefreshKind::nothing(), entry_of).map(|process| process.parent)
}

pub(crate) fn arguments_and_env(pid: u32) -> Vec<String> {
    let what = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_environ(UpdateKind::Always);
    let words = |process: &Process| {
        Some(process.cmd().iter().chain(process.environ()).map(|word| word.to_string_lossy().into_owned()).collect())
    };
    read_one(pid, what, words).unwrap_or_default()
}

pub(crate) fn working_folder(pid: u32) -> Option<PathBuf> {
    read_one(pid, ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always), |process| Some(process.cwd()?.to_owned()))
}

pub(crate) fn has_in_env(pid: u32, entry: &str) -> bool {
    let what = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    read_one(pid, what, |process| Some(process.environ().iter().any(|found| found == entry))).unwrap_or(false)
}

pub(crate) fn memory_kib(pid: u32) -> Option<u64> {
    read_one(pid, ProcessRefreshKind::nothing().with_memory(), |process| Some(process.memory() >> 10))
}

pub fn sync_disk(_file: &std::fs::File) -> io::Result<()> {
    rustix::fs::sync();
    Ok(())
}

/// The path of a file that has been deleted ends in ` (deleted)`.
pub(crate) fn open_files(pid: u32) -> Vec<PathBuf> {
    let mut lsof = Command::new("lsof");
    lsof.args(["-n", "-P", "-F", "n", "-p", &pid.to_string()]);
    let listed = output_of(lsof).unwrap_or_default();
    let path = |line: &str| {
        let name = line.strip_prefix('n')?;
        // Only the lsof of Linux marks them.
        let name = name.strip_suffix(" (deleted)").unwrap_or(name);
        Some(if Path::new(name).exists() { name.into() } else { format!("{name} (deleted)").into() })
    };
    listed.lines().filter_map(path).collect()
}

/// Without `-w` the secret is not read, so macOS shows no dialog.
pub(crate) fn has_keychain_item(service: &str, env: &Env) -> bool {
    let mut security = Command::new("security");
    security.args(["find-generic-password", "-s", service]).env_clear().envs(env);
    output_of(security).is_some()
}

/// None unless it succeeds.
fn output_of(mut command: Command) -> Option<String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let output = job::run(command, b"", TOOL_TIMEOUT).ok()??;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
