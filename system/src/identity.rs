//! Who and where this process is. Nothing here calls `getpwuid`, which can crash a static binary.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use drover_protocol::Env;
use drover_protocol::sidecar::Machine;

use crate::{clock, hash};

/// This process's environment, less any variable that is not UTF-8.
pub fn env() -> Env {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

pub fn home() -> PathBuf {
    variable_or_passwd("HOME", 5).unwrap_or_else(|| "/".to_owned()).into()
}

pub fn user() -> Option<String> {
    variable_or_passwd("USER", 0)
}

pub fn shell() -> PathBuf {
    variable_or_passwd("SHELL", 6).unwrap_or_else(|| "/bin/sh".to_owned()).into()
}

fn variable_or_passwd(variable: &str, field: usize) -> Option<String> {
    std::env::var(variable).ok().filter(|value| !value.is_empty()).or_else(|| {
        let uid = rustix::process::geteuid().as_raw().to_string();
        let field_in = |table: &str| {
            let entry = table.lines().find(|entry| entry.split(':').nth(2) == Some(&uid))?;
            entry.split(':').nth(field).filter(|value| !value.is_empty()).map(str::to_owned)
        };
        field_in(&std::fs::read_to_string("/etc/passwd").unwrap_or_default()).or_else(|| {
            let directory = std::process::Command::new("getent").args(["passwd", &uid]).output().ok()?;
            field_in(&String::from_utf8_lossy(&directory.stdout))
        })
    })
}

/// Whether the Keychain of macOS has a password for this service. Elsewhere there is none.
pub fn has_keychain_item(service: &str, env: &Env) -> bool {
    crate::platform::has_keychain_item(service, env)
}

/// If this variable is set, the machine's id is derived from it alone.
pub const ID_VARIABLE: &str = "DROVER_MACHINE_ID";

/// What identifies a machine even after its host name has changed. A value that the machine lacks is empty.
pub struct Traits {
    pub system_id: String,
    pub boot_id: String,
    /// Tells the roots of two containers apart: when `/` was made, or its device where that is not kept.
    pub root_id: u64,
}

pub fn traits() -> Traits {
    let line_in = |path| std::fs::read_to_string(path).unwrap_or_default().trim().to_owned();
    let root_id =
        |root: std::fs::Metadata| root.created().ok().map(clock::millis).filter(|&at| at > 0).unwrap_or(root.dev());
    Traits {
        system_id: line_in("/etc/machine-id"),
        boot_id: line_in("/proc/sys/kernel/random/boot_id"),
        root_id: std::fs::metadata("/").map_or(0, root_id),
    }
}

/// The id holds the host name too, since boxes cloned from one image share a `machine-id`. So it changes when the
/// machine is renamed, and a caller that needs a lasting id has to store it.
pub fn machine() -> Machine {
    let hostname = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let seed = std::env::var(ID_VARIABLE).unwrap_or_else(|_| format!("{} {hostname}", traits().system_id));
    Machine {
        id: hash::of_bytes(seed.as_bytes())[..12].to_owned(),
        hostname,
        os: std::env::consts::OS.to_owned(),
        arch: std::env::consts::ARCH.to_owned(),
        home: home().to_string_lossy().into_owned(),
    }
}
