use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::process::Signal;

use super::ProcessEntry;

pub(crate) fn is_network_disk(path: &Path) -> bool {
    // NFS, SMB, SMB2, CIFS, FUSE, 9P, AFS, Ceph, Lustre and GPFS.
    const KINDS: [u32; 10] = [
        0x6969,
        0x517b,
        0xfe53_4d42,
        0xff53_4d42,
        0x6573_5546,
        0x0102_1997,
        0x5346_414f,
        0x00c3_6400,
        0x0bd0_0bd0,
        0x4750_4653,
    ];
    rustix::fs::statfs(path).is_ok_and(|disk| KINDS.contains(&(disk.f_type as u32)))
}

pub(crate) fn adopt_orphans() -> io::Result<()> {
    match rustix::process::set_child_subreaper(Some(rustix::process::getpid())) {
        // An emulator such as qemu-user lacks it. Orphans are still found by their marker.
        Err(rustix::io::Errno::INVAL) => Ok(()),
        outcome => Ok(outcome?),
    }
}

pub(crate) fn end_with_parent() -> io::Result<()> {
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?)
}

/// None, since [`end_with_parent`] works here.
pub(crate) fn possible_survivors() -> Vec<(u32, Vec<String>)> {
    Vec::new()
}

/// The path keeps the process's name readable. Once an upgrade has replaced that file, only the
/// link still leads to this same binary.
pub(crate) fn own_binary() -> io::Result<PathBuf> {
    let link = Path::new("/proc/self/exe");
    // Under qemu-user, only opening the link leads to this binary and not to the emulator.
    let Ok(running) = fs::File::open(link).and_then(|file| file.metadata()).or_else(|_| fs::metadata(link)) else {
        return std::path::absolute(std::env::args_os().next().unwrap_or_default());
    };
    let is_same =
        |path: &PathBuf| fs::metadata(path).is_ok_and(|at| (at.dev(), at.ino()) == (running.dev(), running.ino()));
    // To a shell or an ssh that is given the path, "self" would be that program.
    let by_pid = || Ok(fs::canonicalize("/proc/self")?.join("exe"));
    std::env::current_exe().ok().filter(is_same).map_or_else(by_pid, Ok)
}

/// In the hundredths of a second that `/proc` counts in.
pub(crate) fn uptime() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    time.tv_sec as u64 * 100 + time.tv_nsec as u64 / 10_000_000
}

pub(crate) fn process_table() -> Vec<ProcessEntry> {
    let pids = crate::files::names_in(Path::new("/proc")).into_iter().filter_map(|name| name.parse().ok());
    pids.filter_map(stat).collect()
}

fn stat(pid: u32) -> Option<ProcessEntry> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before this bracket may hold anything.
    let fields = std::str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let fields: Vec<&str> = fields.split_ascii_whitespace().collect();
    // A process whose first thread has ended shows as a zombie while its other threads run.
    if matches!(*fields.first()?, "Z" | "X") && *fields.get(17)? == "1" {
        return None;
    }
    Some(ProcessEntry { pid, parent: fields.get(1)?.parse().ok()?, started: fields.get(19)?.parse().ok()? })
}

pub(crate) fn parent_of(pid: u32) -> Option<u32> {
    stat(pid).map(|process| process.parent)
}

pub(crate) fn arguments_and_env(pid: u32) -> Vec<String> {
    let bytes = ["cmdline", "environ"].map(|file| fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()).concat();
    bytes.split(|&byte| byte == 0).map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

pub(crate) fn working_folder(pid: u32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub(crate) fn has_in_env(pid: u32, entry: &str) -> bool {
    fs::read(format!("/proc/{pid}/environ"))
        .is_ok_and(|env| env.split(|&byte| byte == 0).any(|found| found == entry.as_bytes()))
}

/// Without the files that it maps, which other processes share.
pub(crate) fn memory_kib(pid: u32) -> Option<u64> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    String::from_utf8_lossy(&status).split_once("\nRssAnon:")?.1.split_whitespace().next()?.parse().ok()
}

pub fn sync_disk(file: &std::fs::File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(file)?)
}

/// The path of a file that has been deleted ends in ` (deleted)`.
pub(crate) fn open_files(pid: u32) -> Vec<PathBuf> {
    let links = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    links.filter_map(|link| fs::read_link(link.path()).ok()).collect()
}

pub(crate) fn has_keychain_item(_service: &str, _env: &drover_protocol::Env) -> bool {
    false
}
