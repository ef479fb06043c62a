//! What keeps a host on a box running: a process that watches it, which systemd or cron starts.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use drover_protocol::host::{Restart, ServiceKind};
use drover_protocol::{Error, Result};
use drover_system::home::Home;
use drover_system::log::OrLog;
use drover_system::{files, identity, job, process};
use drover_transport::gate::{HOST_FOLDER, HOST_PROGRAM};

const WATCH_ARGUMENT: &str = "host-watch";
const SCRIPT: &str = "start";
const UNIT: &str = "drover-host.service";
const CRON_MARK: &str = "# drover host";
const COMMAND_TIMEOUT: Duration = Duration::from_secs(15);

/// cron sets its own `PATH` and `SHELL`, so those of the user's login are written down.
const KEPT_VARIABLES: [&str; 5] = ["PATH", "SHELL", "USER", "LOGNAME", "LANG"];

/// Runs the host's program in the host's environment.
pub fn script(home: &Home) -> PathBuf {
    home.dir.join(SCRIPT)
}

pub fn watcher_lock(home: &Home) -> PathBuf {
    home.dir.join("watch.lock")
}

/// None if a watcher holds it.
pub fn take_watcher_lock(home: &Home) -> io::Result<Option<File>> {
    files::try_lock(&watcher_lock(home))
}

pub fn write_script(home: &Home) -> Result<()> {
    let mut env = identity::env();
    env.retain(|name, _| KEPT_VARIABLES.contains(&name.as_str()) || name.starts_with("DROVER_"));
    env.remove(process::SESSION_MARKER);
    env.insert("DROVER_HOME".to_owned(), home.dir.display().to_string());
    let settings: Vec<String> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let program = home.dir.join(HOST_PROGRAM).display().to_string();
    // A forwarded ssh agent goes when the laptop does, so nothing may come to rely on it.
    let words = ["env", "-u", "SSH_AUTH_SOCK"].into_iter().chain(settings.iter().map(String::as_str));
    let write = || {
        let command = shlex::try_join(words.chain([program.as_str()])).map_err(io::Error::other)?;
        let draft = script(home).with_extension("next");
        files::replace(&draft, format!("#!/bin/sh\nexec {command} \"$@\"\n").as_bytes())?;
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o700))?;
        fs::rename(draft, script(home))
    };
    write().map_err(|cause| Error::io("write the script that starts the host", cause))
}

/// The first that starts at boot: a systemd unit, else cron. Without either, a unit starts at the next login.
pub fn install() {
    let has_systemd = systemctl(&["show-environment"]);
    let lingers = has_systemd && (lingers() || succeeds("loginctl", &["--no-ask-password", "enable-linger"]));
    if lingers && install_unit() {
        return;
    }
    let line = format!("* * * * * \"$HOME/{HOST_FOLDER}/{SCRIPT}\" {WATCH_ARGUMENT} >/dev/null 2>&1 {CRON_MARK}\n");
    if !set_cron_line(&line) && has_systemd {
        install_unit();
    }
}

pub fn uninstall() {
    if unit_file().exists() {
        systemctl(&["disable", UNIT]);
        fs::remove_file(unit_file()).or_log("delete the host's systemd unit");
        systemctl(&["daemon-reload"]);
    }
    if has_cron_line() {
        set_cron_line("");
    }
}

pub fn start_watcher(home: &Home) {
    if is_watched(home) || unit_file().exists() && systemctl(&["start", UNIT]) {
        return;
    }
    let mut command = Command::new(script(home));
    command.arg(WATCH_ARGUMENT).current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    process::detach(&mut command);
    command.spawn().or_log("start the host's watcher");
}

/// It asks the system each time, since a user or an update may have changed it.
pub fn restart(home: &Home) -> Restart {
    let (through, fix) = if unit_file().exists() && systemctl(&["is-enabled", UNIT]) {
        (Some(ServiceKind::Systemd), (!lingers()).then_some("there, have an admin run: loginctl enable-linger $USER"))
    } else if has_cron_line() {
        (
            Some(ServiceKind::Cron),
            (!process::is_running(&["cron", "crond"])).then_some("start cron there; it is not running"),
        )
    } else {
        (None, Some("install cron there, or give your user a systemd; then run drover host upgrade"))
    };
    Restart { through, after_crash: is_watched(home), after_reboot: fix.is_none(), fix: fix.map(str::to_owned) }
}

fn is_watched(home: &Home) -> bool {
    matches!(take_watcher_lock(home), Ok(None))
}

fn unit_file() -> PathBuf {
    identity::home().join(".config/systemd/user").join(UNIT)
}

/// With `KillMode=process`, the agents on this machine outlast a restart of the unit.
fn install_unit() -> bool {
    let unit = format!(
        "[Unit]\nDescription=Drover's host\n\n\
         [Service]\nExecStart=%h/{HOST_FOLDER}/{SCRIPT} {WATCH_ARGUMENT}\nRestart=always\nRestartSec=5\nKillMode=process\n\n\
         [Install]\nWantedBy=default.target\n"
    );
    let file = unit_file();
    let written =
        file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| files::replace(&file, unit.as_bytes()));
    written.or_log("write the host's systemd unit").is_some()
        && systemctl(&["daemon-reload"])
        && systemctl(&["enable", UNIT])
}

fn lingers() -> bool {
    let user = rustix::process::geteuid().as_raw().to_string();
    run("loginctl", &["show-user", &user, "--property=Linger"], b"").is_some_and(|it| it.stdout == b"Linger=yes\n")
}

/// None if it can't be read, in which case it must not be replaced.
fn crontab() -> Option<Vec<u8>> {
    let listed = run("crontab", &["-l"], b"")?;
    let complaint = String::from_utf8_lossy(&listed.stderr);
    let has_none = ["no crontab", "No such file"].iter().any(|words| complaint.contains(words));
    (listed.status.success() || has_none).then_some(listed.stdout)
}

fn is_our_line(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(CRON_MARK.as_bytes())
}

fn has_cron_line() -> bool {
    crontab().is_some_and(|table| table.split(|&byte| byte == b'\n').any(is_our_line))
}

/// The user's own lines stay as they are.
fn set_cron_line(line: &str) -> bool {
    let Some(old) = crontab() else { return false };
    let others = old.split_inclusive(|&byte| byte == b'\n').filter(|line| !is_our_line(line));
    let mut new: Vec<u8> = others.flatten().copied().collect();
    if new.last().is_some_and(|&byte| byte != b'\n') {
        new.push(b'\n');
    }
    new.extend(line.bytes());
    run("crontab", &["-"], &new).is_some_and(|output| output.status.success())
}

fn systemctl(args: &[&str]) -> bool {
    succeeds("systemctl", &[&["--user"], args].concat())
}

fn succeeds(program: &str, args: &[&str]) -> bool {
    run(program, args, b"").is_some_and(|output| output.status.success())
}

/// None if the program is missing, or hangs.
fn run(program: &str, args: &[&str], input: &[u8]) -> Option<Output> {
    let mut command = Command::new(program);
    let stdin = if input.is_empty() { Stdio::null() } else { Stdio::piped() };
    command.args(args).env("LC_ALL", "C").stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
    job::run(command, input, COMMAND_TIMEOUT).ok()?
}
