//! A process's umask and resource limits, which a login shell sets and its programs inherit.

use std::os::unix::process::CommandExt;
use std::process::Command;

use drover_protocol::Env;
use drover_protocol::format::json;
use rustix::fs::{Mode, RawMode};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, umask};
use serde::{Deserialize, Serialize};

/// Carries limits through drover's own processes, which must not be held to them, to the user's program.
const VARIABLE: &str = "DROVER_LIMITS";

const RESOURCES: [Resource; 9] = [
    Resource::As,
    Resource::Core,
    Resource::Cpu,
    Resource::Data,
    Resource::Fsize,
    Resource::Memlock,
    Resource::Nofile,
    Resource::Nproc,
    Resource::Stack,
];

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub umask: RawMode,
    /// The soft and the hard limit of each of [`RESOURCES`]. None is no limit.
    resources: [(Option<u64>, Option<u64>); RESOURCES.len()],
}

pub fn set_umask(mask: RawMode) {
    umask(Mode::from_bits_truncate(mask));
}

impl Limits {
    /// The umask can only be read by changing it, so no other thread should be making files.
    pub fn of_this_process() -> Self {
        let mask = umask(Mode::RWXG | Mode::RWXO);
        umask(mask);
        Self { umask: mask.bits(), resources: RESOURCES.map(getrlimit).map(|limit| (limit.current, limit.maximum)) }
    }

    pub fn store_in(self, env: &mut Env) {
        env.insert(VARIABLE.to_owned(), json::to_value(&self).to_string());
    }

    /// Holds the child to the limits that are stored in `env`, if any are. Call it after setting the child's variables.
    pub fn apply_stored(env: &Env, command: &mut Command) {
        if let Some(limits) = env.get(VARIABLE).and_then(|text| json::parse::<Self>(text.as_bytes()).ok()) {
            limits.apply_to(command.env_remove(VARIABLE));
        }
    }

    #[allow(unsafe_code)]
    pub fn apply_to(self, command: &mut Command) {
        let apply = move || {
            set_umask(self.umask);
            for (resource, (current, maximum)) in RESOURCES.into_iter().zip(self.resources) {
                // A limit above the hard one that this process has is refused, and the lower one stays.
                let _ = setrlimit(resource, Rlimit { current, maximum });
            }
            Ok(())
        };
        // SAFETY: these are plain system calls, which may run between fork and exec.
        unsafe { command.pre_exec(apply) };
    }
}
