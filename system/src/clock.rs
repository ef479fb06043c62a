//! The current time, sleeping, and ULIDs.

use std::time::{Duration, SystemTime};

use drover_protocol::Millis;
use drover_protocol::ids::CommandId;
use ulid::Ulid;

use crate::hash;

pub fn now() -> Millis {
    millis(SystemTime::now())
}

pub fn millis(time: SystemTime) -> Millis {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

/// Sleeps until `deadline`, or for ever without one.
pub async fn sleep_until(deadline: Option<Millis>) {
    match deadline {
        Some(deadline) => tokio::time::sleep(Duration::from_millis(deadline.saturating_sub(now()))).await,
        None => std::future::pending().await,
    }
}

pub fn new_id() -> String {
    Ulid::generate().to_string()
}

pub fn new_command_id() -> CommandId {
    CommandId::new(new_id())
}

/// A ULID that depends only on `at` and `seed`.
pub fn derived_id(at: Millis, seed: &str) -> String {
    let digest = hash::of_bytes(seed.as_bytes());
    Ulid::from_parts(at, u128::from_str_radix(&digest[..20], 16).unwrap_or_default()).to_string()
}

/// Whether `text` is a ULID as we write them, and so is safe as a file name.
pub fn is_id(text: &str) -> bool {
    Ulid::from_string(text).is_ok_and(|id| id.to_string() == text)
}

/// Eighty random bits.
pub fn random() -> u128 {
    Ulid::generate().random()
}

/// Awaits `future`. With None it never resolves, which suits a branch of `select!`.
pub async fn maybe<T>(future: Option<impl Future<Output = T>>) -> Option<T> {
    match future {
        Some(future) => Some(future.await),
        None => std::future::pending().await,
    }
}
