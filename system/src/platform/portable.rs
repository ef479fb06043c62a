//! For platforms without `/proc` or a subreaper. It reads the process table with `ps`, and is untested.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::ProcessEntry;

pub(crate) fn is_network_disk(_path: &Path) -> bool {
    false
}

pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub(crate) fn end_with_parent() -> io::Result<()> {
    Ok(())
}

pub(crate) fn own_binary() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Start times are unknown here, so no process counts as started later than another.
pub(crate) fn uptime() -> u64 {
    0
}

pub(crate) fn process_table() -> Vec<ProcessEntry> {
    let (ps_pid, table) = ps(&["-A", "-o", "pid=,ppid=,stat="]);
    let row = |row: &str| {
        let mut fields = row.split_ascii_whitespace();
        let pid = fields.next()?.parse().ok()?;
        let parent = fields.next()?.parse().ok()?;
        (pid != ps_pid && !fields.next()?.starts_with('Z')).then_some(ProcessEntry { pid, parent, started: 0 })
    };
    table.lines().filter_map(row).collect()
}

pub(crate) fn parent_of(pid: u32) -> Option<u32> {
    ps(&["-o", "ppid=", "-p", &pid.to_string()]).1.trim().parse().ok()
}

pub(crate) fn arguments_and_env(pid: u32) -> Vec<String> {
    ps(&["-Eww", "-o", "command=", "-p", &pid.to_string()]).1.split_ascii_whitespace().map(str::to_owned).collect()
}

pub(crate) fn has_in_env(pid: u32, entry: &str) -> bool {
    arguments_and_env(pid).iter().any(|word| word == entry)
}

pub(crate) fn memory_kib(pid: u32) -> Option<u64> {
    ps(&["-o", "rss=", "-p", &pid.to_string()]).1.trim().parse().ok()
}

fn ps(args: &[&str]) -> (u32, String) {
    let run = Command::new("ps").args(args).stdout(Stdio::piped()).spawn().and_then(|child| {
        let pid = child.id();
        Ok((pid, String::from_utf8_lossy(&child.wait_with_output()?.stdout).into_owned()))
    });
    run.unwrap_or_default()
}

pub fn sync_disk(_file: &std::fs::File) -> io::Result<()> {
    rustix::fs::sync();
    Ok(())
}

pub(crate) fn open_files(_pid: u32) -> Vec<PathBuf> {
    Vec::new()
}
