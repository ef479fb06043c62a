//! Each process's log. [`start`] sends drover's `tracing` events to a [`LogFile`], and logs panics there.
//!
//! A log never holds a prompt, a file's content or a secret. So an error goes in through [`Cause::for_log`], and
//! every line is masked.

mod cause;
mod file;
mod panic;

use std::env::consts::{ARCH, OS};
use std::io::{self, Write};
use std::sync::{LazyLock, OnceLock, PoisonError, RwLock};

use drover_protocol::Env;
use drover_protocol::domain::log::LogLevel;
use drover_protocol::format::mask::Masker;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Registry, reload};

pub use self::cause::{Cause, OrLog};
pub use self::file::LogFile;
use crate::identity;

/// Sets the level that a process starts with.
pub const LEVEL_VARIABLE: &str = "DROVER_LOG";

static MASKER: LazyLock<RwLock<Masker>> = LazyLock::new(|| RwLock::new(with_own_secrets(Masker::default())));
static LEVEL: RwLock<LogLevel> = RwLock::new(LogLevel::Info);
static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();

/// Starts this process's log, with a line that gives its version. Each line names the `role` and the process id.
pub fn start(role: &'static str, file: LogFile) {
    let (filter, handle) = reload::Layer::new(filter_for(level()));
    let writer = EventWriter { role, file: file.clone() };
    let lines = tracing_subscriber::fmt::layer().without_time().with_target(false).with_writer(move || writer.clone());
    if tracing::subscriber::set_global_default(Registry::default().with(filter).with(lines)).is_err() {
        return;
    }
    FILTER.get_or_init(|| handle);
    panic::install_hook(file);
    take_level_from(&identity::env());
    tracing::info!("started: drover {} on {OS} {ARCH}", env!("CARGO_PKG_VERSION"));
}

/// Libraries are left out, since their lines may hold addresses and headers.
fn filter_for(level: LogLevel) -> Targets {
    let most_verbose = match level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    Targets::new().with_target("drover", most_verbose)
}

pub fn level() -> LogLevel {
    *LEVEL.read().unwrap_or_else(PoisonError::into_inner)
}

pub fn set_level(level: LogLevel) {
    let before = std::mem::replace(&mut *LEVEL.write().unwrap_or_else(PoisonError::into_inner), level);
    if level != before && FILTER.get().is_some_and(|filter| filter.reload(filter_for(level)).is_ok()) {
        tracing::info!("the log level is {}", level.name());
    }
}

/// Does nothing if `env` has no [`LEVEL_VARIABLE`].
pub fn take_level_from(env: &Env) {
    match env.get(LEVEL_VARIABLE).map(|name| name.parse()) {
        Some(Ok(level)) => set_level(level),
        Some(Err(problem)) => tracing::warn!("{LEVEL_VARIABLE} is ignored: {problem}"),
        None => {}
    }
}

fn with_own_secrets(mut masker: Masker) -> Masker {
    masker.learn_env(&identity::env());
    masker
}

/// Masks this value in all later lines.
pub fn learn_secret(secret: &str) {
    MASKER.write().unwrap_or_else(PoisonError::into_inner).learn(secret);
}

/// Masks the values of the variables that are named like secrets, in all later lines.
pub fn learn_env(env: &Env) {
    MASKER.write().unwrap_or_else(PoisonError::into_inner).learn_env(env);
}

/// Masks what `masker` knows, in place of what was learned so far.
pub fn use_masker(masker: &Masker) {
    let masker = with_own_secrets(masker.clone());
    *MASKER.write().unwrap_or_else(PoisonError::into_inner) = masker;
}

/// Masks `text` as a log's line would be.
pub fn mask(text: &str) -> String {
    MASKER.read().unwrap_or_else(PoisonError::into_inner).mask(text).into_owned()
}

/// Gets each event in one write.
#[derive(Clone)]
struct EventWriter {
    role: &'static str,
    file: LogFile,
}

impl Write for EventWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.file.collect_stderr(self.role);
        self.file.append(self.role, &String::from_utf8_lossy(event));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
