//! Starts detached processes, and ends them with all their descendants.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use drover_protocol::{Code, Env, Error};
pub use rustix::process::Signal;
use rustix::process::{Pid, WaitOptions};

use crate::detached::DetachedProcess;
use crate::log::OrLog;
use crate::platform;

/// Every process of a session has this variable, set to the session's id.
pub const SESSION_MARKER: &str = "DROVER_SESSION";

/// Marks a process that only serves the agent, such as an MCP server. It never counts as work that the agent has running.
pub const FIXTURE_MARKER: &str = "DROVER_FIXTURE";

/// Says which folder holds the state of a process's session. A copy of that folder has the same session's id.
const STATE_MARKER: &str = "DROVER_SESSION_STATE";

/// Lists the sessions and jobs from inside which the user's host was started, separated by spaces. A keeper or a job
/// runner with this variable descends from them, but must not be ended with them.
pub const APART_MARKER: &str = "DROVER_APART_FROM";

/// Every process in a sandbox has this variable.
pub const SANDBOX_MARKER: &str = "DROVER_SANDBOX";

/// A host or a sidecar in a sandbox would see none of the real ones' state.
pub fn require_no_sandbox() -> drover_protocol::Result<()> {
    if std::env::var_os(SANDBOX_MARKER).is_none() {
        return Ok(());
    }
    Err(Error::new(Code::Forbidden, "this command runs in a session's sandbox, where drover's host is out of reach")
        .hint("use drover's MCP tools, such as list_agents and delegate, or ask the user to run it outside"))
}

/// Has the child count as one of the processes whose state is in `folder`. See [`SessionProcesses::kept_in`].
pub fn mark_as_kept_in(command: &mut Command, folder: &Path) {
    match state_id(folder) {
        Some(id) => command.env(STATE_MARKER, id),
        None => command.env_remove(STATE_MARKER),
    };
}

/// The folder's device and inode, which stay the same when it is renamed.
fn state_id(folder: &Path) -> Option<String> {
    folder.metadata().ok().map(|found| format!("{}:{}", found.dev(), found.ino()))
}

/// A path that runs this very binary, even after an upgrade has replaced its file.
pub fn own_binary() -> io::Result<PathBuf> {
    platform::own_binary()
}

/// Gives the child a session and a process group of its own, with no terminal.
#[allow(unsafe_code)]
pub fn detach(command: &mut Command) {
    // SAFETY: `setsid` is one system call, which may run between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Has the child terminated when the thread that starts it ends, however that comes about.
#[allow(unsafe_code)]
pub fn end_with_parent(command: &mut Command) {
    // SAFETY: `prctl` is one system call, which may run between fork and exec.
    unsafe { command.pre_exec(platform::end_with_parent) };
}

/// Gives `command` this process's stdin and stdout, and stays until all that it starts has ended. A scheduler that finds a
/// job's processes by their parents would otherwise lose those whose parent has gone.
#[allow(unsafe_code)]
pub fn run_and_keep_descendants(mut command: Command) -> io::Result<()> {
    platform::adopt_orphans()?;
    // A shell starts a background command with these ignored, which every agent would inherit.
    let restore_signals = || {
        for signal in [libc::SIGINT, libc::SIGQUIT] {
            // SAFETY: the default action needs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: `signal` is one system call, which may run between fork and exec.
    unsafe { command.pre_exec(restore_signals) }.spawn()?;
    let nothing = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&nothing)?;
    rustix::stdio::dup2_stdout(&nothing)?;
    while rustix::process::wait(rustix::process::WaitOptions::empty()).err() != Some(rustix::io::Errno::CHILD) {}
    Ok(())
}

/// Only Linux has [`end_with_parent`]. Elsewhere this ends the children that have outlived their parent, which `is_one`
/// tells by their arguments.
pub fn end_survivors(is_one: impl Fn(&[String]) -> bool) {
    let survivors = platform::possible_survivors().into_iter().filter(|(_, arguments)| is_one(arguments));
    for pid in survivors.filter_map(|(pid, _)| other_pid(pid)) {
        let _ = rustix::process::kill_process(pid, Signal::TERM);
    }
}

/// Whether a program with one of these names runs, for any user whose processes can be seen.
pub fn is_running(names: &[&str]) -> bool {
    let is_one = |words: Vec<String>| {
        words.first().and_then(|path| path.rsplit('/').next()).is_some_and(|name| names.contains(&name))
    };
    platform::process_table().into_iter().any(|process| is_one(platform::arguments_and_env(process.pid)))
}

/// Makes this process the parent of any descendant that loses its own.
pub fn adopt_orphans() -> io::Result<()> {
    platform::adopt_orphans()
}

/// Lets this process open as many files as it may, since a host or sidecar holds some for each peer.
pub fn raise_file_limit() {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Nofile);
    // Children inherit the limit, and some of them loop over all of it.
    limit.current = limit.current.max(Some(limit.maximum.unwrap_or(u64::MAX).min(8192)));
    setrlimit(Resource::Nofile, limit).map_err(io::Error::from).or_log("raise the limit of open files");
}

/// Collects one child that has ended, whoever started it.
pub fn reap() -> Option<(u32, ExitStatus)> {
    let mut awaited = crate::job::awaited();
    let (pid, status) = rustix::process::wait(WaitOptions::NOHANG).ok()??;
    let pid = pid.as_raw_nonzero().get().cast_unsigned();
    let status = ExitStatus::from_raw(status.as_raw());
    awaited.entry(pid).and_modify(|kept| *kept = Some(status));
    Some((pid, status))
}

pub fn exists(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

/// The sessions that a process runs in, by the markers of its ancestors. A process that drops its marker
/// and leaves its parent is adopted by its keeper, and so is still found.
pub fn sessions_around(pid: u32) -> Vec<String> {
    let line = std::iter::successors(Some(pid), |&pid| platform::parent_of(pid).filter(|&parent| parent > 1)).take(256);
    let session = |pid| {
        let words = platform::arguments_and_env(pid);
        let marked = words.iter().find_map(|word| word.strip_prefix(SESSION_MARKER)?.strip_prefix('='));
        let kept = words.get(4).filter(|_| words[1..3] == ["sidecar", "keeper"]);
        kept.map(String::as_str).or(marked).map(str::to_owned)
    };
    line.filter_map(session).collect()
}

/// The variables of this process that its parent was not started with.
pub fn variables_set_by_parent() -> Vec<String> {
    let parents = platform::arguments_and_env(std::os::unix::process::parent_id());
    let is_new =
        |(name, value): &(String, String)| !parents.is_empty() && !parents.contains(&format!("{name}={value}"));
    crate::identity::env().into_iter().filter(is_new).map(|(name, _)| name).collect()
}

/// The working folder of this process, if that is not its parent's.
pub fn folder_set_by_parent() -> Option<PathBuf> {
    let parents = platform::working_folder(std::os::unix::process::parent_id())?;
    std::env::current_dir().ok().filter(|own| *own != parents)
}

/// Something that a process runs inside of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Enclosure {
    /// The keeper of this session. It adopts any process that drops its marker and leaves its parent.
    Keeper { session_id: String, env: Env },
    /// The runner of this job, which adopts orphans as a keeper does.
    JobRunner(String),
    /// A process with this value of [`SESSION_MARKER`], which anyone can set.
    Marker(String),
    /// The process that called [`enclosures`].
    Us,
}

/// What the process runs inside of, the innermost first and up to [`Enclosure::Us`]. None if the process has ended.
pub fn enclosures(pid: u32) -> Option<Vec<Enclosure>> {
    let mut found = Vec::new();
    for pid in std::iter::successors(Some(pid), |&pid| platform::parent_of(pid).filter(|&parent| parent > 1)).take(256)
    {
        if pid == std::process::id() {
            found.push(Enclosure::Us);
            break;
        }
        let words = platform::arguments_and_env(pid);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        found.extend(match words[..] {
            [_, "sidecar", "keeper", _, id, ref env @ ..] => {
                let env = env.iter().filter_map(|entry| entry.split_once('='));
                let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
                Some(Enclosure::Keeper { session_id: id.to_owned(), env })
            }
            [_, "sidecar", "job", folder, ..] => {
                folder.rsplit('/').next().map(|id| Enclosure::JobRunner(id.to_owned()))
            }
            _ => {
                let marker = words.iter().find_map(|word| word.strip_prefix(SESSION_MARKER)?.strip_prefix('='));
                marker.map(|id| Enclosure::Marker(id.to_owned()))
            }
        });
    }
    // Without a process table, no process counts as ended.
    let has_ended = platform::parent_of(pid).is_none() && platform::parent_of(std::process::id()).is_some();
    (!has_ended).then_some(found)
}

/// A process id that is safe to signal: not 0, 1, a negative number or our own.
pub(crate) fn other_pid(pid: u32) -> Option<Pid> {
    i32::try_from(pid).ok().filter(|_| pid > 1 && pid != std::process::id()).and_then(Pid::from_raw)
}

/// None for an unknown process, and for a group whose leader is outside the sandbox. That group's id reads as 0,
/// which rustix can't represent.
#[allow(unsafe_code)]
fn group_of(pid: Pid) -> Option<Pid> {
    // SAFETY: `getpgid` touches no memory.
    Pid::from_raw(unsafe { libc::getpgid(pid.as_raw_pid()) }.max(0))
}

pub fn own_group() -> Option<Pid> {
    group_of(rustix::process::getpid())
}

/// The process group of a child that [`detach`] made its leader.
#[derive(Debug, Clone, Copy)]
pub struct Group(Option<Pid>);

impl Group {
    pub fn led_by(child: u32) -> Self {
        Self(other_pid(child).filter(|&pid| Some(pid) != own_group() && group_of(pid) == Some(pid)))
    }

    pub fn signal(self, signal: Signal) {
        if let Some(group) = self.0 {
            let _ = rustix::process::kill_process_group(group, signal);
        }
    }
}

/// A moment to compare the start of processes with.
#[derive(Debug, Clone, Copy)]
pub struct Uptime(u64);

impl Uptime {
    pub fn now() -> Self {
        Self(platform::uptime())
    }
}

/// The processes of one session: those that carry its marker, and their descendants.
#[derive(Debug, Clone)]
pub struct SessionProcesses {
    id: String,
    marker: String,
    /// This process is the session's keeper, so all its descendants belong, whatever their environment.
    is_ours: bool,
    state_id: Option<String>,
    /// The keeper or the job runner of this folder belongs too.
    detached_in: Option<PathBuf>,
}

#[deprecated = "use `SessionProcesses`"]
pub type Family = SessionProcesses;

impl SessionProcesses {
    pub fn of_this_keeper(session_id: &str) -> Self {
        Self { is_ours: true, ..Self::orphans_of(session_id) }
    }

    pub fn orphans_of(session_id: &str) -> Self {
        let marker = format!("{SESSION_MARKER}={session_id}");
        Self { id: session_id.to_owned(), marker, is_ours: false, state_id: None, detached_in: None }
    }

    /// Includes the keeper or the job runner itself, for when it doesn't answer. `folder` may have been deleted.
    pub fn with_detached_process(id: &str, folder: &Path) -> Self {
        Self { detached_in: Some(folder.to_owned()), ..Self::orphans_of(id).kept_in(folder) }
    }

    /// Leaves out the processes of a session that has the same id in another folder.
    #[must_use]
    pub fn kept_in(self, folder: &Path) -> Self {
        Self { state_id: state_id(folder), ..self }
    }

    fn is_marked(&self, pid: u32) -> bool {
        // The processes of an older keeper name no folder.
        let is_foreign = |own: &String| {
            let words = platform::arguments_and_env(pid);
            let named = words.iter().rev().find_map(|word| word.strip_prefix(STATE_MARKER)?.strip_prefix('='));
            named.is_some_and(|id| id != own)
        };
        platform::has_in_env(pid, &self.marker) && !self.state_id.as_ref().is_some_and(is_foreign)
    }

    fn is_apart(&self, pid: u32) -> bool {
        let words = platform::arguments_and_env(pid);
        let named = words.iter().rev().find_map(|word| word.strip_prefix(APART_MARKER)?.strip_prefix('='));
        named.is_some_and(|ids| ids.split(' ').any(|id| id == self.id)) && DetachedProcess::at(pid).is_some()
    }

    fn members(&self) -> Vec<platform::ProcessEntry> {
        let own = std::process::id();
        let mut others = process_table_without_jobs();
        others.retain(|process| process.pid != own);
        let mut detached = Vec::new();
        if let Some(folder) = &self.detached_in {
            let (ours, foreign): (Vec<_>, Vec<_>) =
                DetachedProcess::all().into_iter().filter(|it| it.id == self.id).partition(|it| it.is_kept_in(folder));
            // Once the folder is deleted, its marker can't tell our processes from those of a copied session.
            take_with_descendants(&mut others, |process| foreign.iter().any(|it| it.pid == process.pid), |_| false);
            detached = ours;
        }
        let is_member = |process: &platform::ProcessEntry| {
            (self.is_ours && process.parent == own && !self.is_apart(process.pid))
                || detached.iter().any(|it| it.pid == process.pid)
                || self.is_marked(process.pid)
        };
        take_with_descendants(&mut others, is_member, |process| self.is_apart(process.pid))
    }

    /// False where there is no process table to read, as in a root without `/proc`.
    pub fn can_be_seen(&self) -> bool {
        !platform::process_table().is_empty()
    }

    pub fn has_member_started_after(&self, moment: Uptime) -> bool {
        let fixture = format!("{FIXTURE_MARKER}=1");
        self.members().iter().any(|member| member.started > moment.0 && !platform::has_in_env(member.pid, &fixture))
    }

    pub fn memory_mib(&self) -> u64 {
        self.members().iter().filter_map(|member| platform::memory_kib(member.pid)).sum::<u64>() >> 10
    }

    /// Terminates them all, kills those that are left after `grace`, and returns when none is.
    pub async fn end(&self, grace: Duration) {
        const GIVE_UP: Duration = Duration::from_secs(3);
        let began = tokio::time::Instant::now();
        let mut terminated = HashSet::new();
        loop {
            let members = self.members();
            if members.is_empty() {
                return;
            }
            // A process that outlives SIGKILL is stuck in the kernel, or is another user's.
            if began.elapsed() > grace + GIVE_UP {
                return tracing::warn!("{} processes of {} have outlived SIGKILL", members.len(), self.id);
            }
            for pid in members.iter().filter_map(|member| other_pid(member.pid)) {
                if began.elapsed() >= grace {
                    let _ = rustix::process::kill_process(pid, Signal::KILL);
                } else if terminated.insert(pid) {
                    let _ = rustix::process::kill_process(pid, Signal::TERM);
                }
            }
            // Only a parent is told when a process ends, so this polls.
            tokio::time::sleep(Duration::from_millis(15)).await;
        }
    }
}

/// Takes the wanted processes and their descendants out of `all`, except a spared descendant and its own.
fn take_with_descendants(
    all: &mut Vec<platform::ProcessEntry>,
    is_wanted: impl Fn(&platform::ProcessEntry) -> bool,
    is_spared: impl Fn(&platform::ProcessEntry) -> bool,
) -> Vec<platform::ProcessEntry> {
    let mut taken: Vec<_> = all.extract_if(.., |process| is_wanted(process)).collect();
    loop {
        let parents: HashSet<u32> = taken.iter().map(|process| process.pid).collect();
        taken.extend(all.extract_if(.., |process| parents.contains(&process.parent) && !is_spared(process)));
        if taken.len() == parents.len() {
            return taken;
        }
    }
}

/// Leaves out this process's own [jobs](crate::job) and their descendants, which the thread that runs them ends.
fn process_table_without_jobs() -> Vec<platform::ProcessEntry> {
    // No job starts or is forgotten while the table is read.
    let awaited = crate::job::awaited();
    let mut process_table = platform::process_table();
    take_with_descendants(&mut process_table, |process| awaited.contains_key(&process.pid), |_| false);
    process_table
}

/// Runs `command` detached, and returns its output. None if it can't start, or doesn't end within `limit`.
pub async fn output_within(mut command: Command, limit: Duration) -> Option<std::process::Output> {
    use std::process::Stdio;
    detach(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let child = tokio::process::Command::from(command).spawn().ok()?;
    let group = Group::led_by(child.id()?);
    let mut output = std::pin::pin!(child.wait_with_output());
    match tokio::time::timeout(limit, &mut output).await {
        Ok(output) => output.ok(),
        Err(_) => {
            group.signal(Signal::KILL);
            None
        }
    }
}

/// When this process's binary was written.
pub fn built_at() -> drover_protocol::Millis {
    own_binary().and_then(|binary| binary.metadata()?.modified()).map_or(0, crate::clock::millis)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_group_of_our_making_is_signalled() {
        let own_group = own_group().unwrap().as_raw_nonzero().get().cast_unsigned();
        for pid in [0, 1, u32::MAX, std::process::id(), own_group] {
            assert!(Group::led_by(pid).0.is_none(), "{pid}");
        }
    }
}
