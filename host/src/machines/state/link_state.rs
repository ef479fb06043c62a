//! Whether a link is up, when to give up on it, and when to try again.

use drover_protocol::host::{Link, LinkStatus};
use drover_protocol::sidecar::{HEARTBEAT_MS, SILENCE_MS};
use drover_protocol::{Code, Error, Millis};

const FIRST_BACKOFF_MS: Millis = 100;
const LONGEST_BACKOFF_MS: Millis = 15_000;

/// After a failed install the next try is late, since it may cost an upload and will likely fail too.
const INSTALL_BACKOFF_MS: Millis = 300_000;

/// All links send their heartbeats at the same moments, so that an idle host wakes once for them all.
pub fn next_heartbeat(after: Millis) -> Millis {
    (after + 1).next_multiple_of(HEARTBEAT_MS)
}

/// A link that lasted this long was sound, so the next try comes at once.
const STEADY_MS: Millis = 1_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Down {
        retry_at: Millis,
    },
    /// No try is coming until the user acts.
    NeedsSignIn,
    /// No try is coming until work needs the machine, which is on demand.
    Resting,
    /// The transport is connecting, and has its own timeouts.
    Connecting {
        since: Millis,
    },
    /// Bytes can flow. The link is up once the machine has named its sessions.
    Open {
        since: Millis,
        up_since: Option<Millis>,
        heard_at: Millis,
        beat_at: Millis,
    },
}

#[derive(Debug, Clone)]
pub struct LinkState {
    phase: Phase,
    failures: u32,
    error: Option<Error>,
}

impl Default for LinkState {
    fn default() -> Self {
        Self { phase: Phase::Down { retry_at: 0 }, failures: 0, error: None }
    }
}

impl LinkState {
    pub fn status(&self) -> LinkStatus {
        match self.phase {
            Phase::Open { up_since: Some(_), .. } => LinkStatus::Up,
            Phase::Open { .. } | Phase::Connecting { .. } | Phase::Down { retry_at: 0 } => LinkStatus::Connecting,
            Phase::Down { .. } | Phase::Resting => LinkStatus::Down,
            Phase::NeedsSignIn => LinkStatus::NeedsSignIn,
        }
    }

    pub fn is_up(&self) -> bool {
        self.status() == LinkStatus::Up
    }

    /// Whether a try at the link, or the link itself, is under way.
    pub fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Connecting { .. } | Phase::Open { .. })
    }

    pub fn link(&self) -> Link {
        if self.is_up() { Link::Up } else { Link::Down }
    }

    /// Why the link is down.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// When the running try began, unless the last tries have failed too.
    pub fn promising_try_since(&self, now: Millis) -> Option<Millis> {
        match self.phase {
            _ if self.failures > 1 => None,
            Phase::Connecting { since } | Phase::Open { since, up_since: None, .. } => Some(since),
            Phase::Down { .. } => Some(now),
            Phase::Open { .. } | Phase::NeedsSignIn | Phase::Resting => None,
        }
    }

    pub fn is_try_due(&self, now: Millis) -> bool {
        // A wait longer than any backoff means that the clock was set back.
        matches!(self.phase, Phase::Down { retry_at } if retry_at <= now || retry_at > now + INSTALL_BACKOFF_MS)
    }

    /// For when a command needs the machine.
    pub fn skip_backoff(&mut self) {
        if let Phase::Down { retry_at } = &mut self.phase {
            *retry_at = 0;
        }
    }

    pub fn rest(&mut self) {
        self.phase = Phase::Resting;
    }

    pub fn is_resting(&self) -> bool {
        self.phase == Phase::Resting
    }

    pub fn begin_try(&mut self, now: Millis) {
        self.phase = Phase::Connecting { since: now };
    }

    pub fn opened(&mut self, now: Millis) {
        let since = if let Phase::Connecting { since } = self.phase { since } else { now };
        self.phase = Phase::Open { since, up_since: None, heard_at: now, beat_at: now };
    }

    pub fn came_up(&mut self, now: Millis) {
        if let Phase::Open { up_since, .. } = &mut self.phase {
            *up_since = Some(now);
            self.error = None;
        }
    }

    pub fn heard(&mut self, now: Millis) {
        if let Phase::Open { heard_at, .. } = &mut self.phase {
            *heard_at = now;
        }
    }

    /// This goes by the wall clock, so a laptop that wakes up knows at once.
    pub fn is_silent(&self, now: Millis) -> bool {
        matches!(self.phase, Phase::Open { heard_at, .. } if now.abs_diff(heard_at) >= SILENCE_MS)
    }

    pub fn take_heartbeat(&mut self, now: Millis) -> bool {
        match &mut self.phase {
            Phase::Open { beat_at, .. } if next_heartbeat(now) != next_heartbeat(*beat_at) => {
                *beat_at = now;
                true
            }
            _ => false,
        }
    }

    pub fn lost(&mut self, now: Millis, error: Error) {
        let was_steady = matches!(self.phase, Phase::Open { up_since: Some(since), .. } if now >= since + STEADY_MS);
        self.failures = if was_steady { 0 } else { self.failures + 1 };
        self.phase = match error.code {
            // Trying again would only lock the account, or hide the warning about the key.
            Code::NeedsSignIn | Code::HostKeyChanged => Phase::NeedsSignIn,
            Code::NoSidecar | Code::InstallFailed | Code::DiskFull => {
                Phase::Down { retry_at: now + INSTALL_BACKOFF_MS }
            }
            _ if was_steady => Phase::Down { retry_at: now },
            _ => Phase::Down {
                retry_at: now + (FIRST_BACKOFF_MS << (self.failures - 1).min(16)).min(LONGEST_BACKOFF_MS),
            },
        };
        self.error = Some(error);
    }

    pub fn deadline(&self) -> Option<Millis> {
        match self.phase {
            Phase::Down { retry_at } => Some(retry_at),
            Phase::Open { heard_at, beat_at, .. } => Some((heard_at + SILENCE_MS).min(next_heartbeat(beat_at))),
            Phase::Connecting { .. } | Phase::NeedsSignIn | Phase::Resting => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn up_at(now: Millis) -> LinkState {
        let mut link = LinkState::default();
        link.begin_try(now);
        link.opened(now);
        link.came_up(now);
        link
    }

    #[test]
    fn tries_slow_down_to_a_limit_and_a_steady_link_resets_them() {
        let mut link = up_at(1);
        let waits: Vec<Millis> = (0..70)
            .map(|_| {
                link.lost(5_000, Error::new(Code::Unreachable, "cut"));
                link.deadline().unwrap() - 5_000
            })
            .collect();
        assert_eq!((&waits[..4], waits[69]), (&[0, 100, 200, 400][..], LONGEST_BACKOFF_MS));
    }

    #[test]
    fn what_only_the_user_can_mend_is_not_tried_again() {
        for code in [Code::NeedsSignIn, Code::HostKeyChanged] {
            let mut link = LinkState::default();
            link.lost(1, Error::new(code, "no"));
            link.skip_backoff();
            assert_eq!((link.status(), link.deadline()), (LinkStatus::NeedsSignIn, None));
        }
    }

    #[test]
    fn links_beat_together_whenever_they_opened() {
        for mut link in [up_at(HEARTBEAT_MS), up_at(2 * HEARTBEAT_MS - 1)] {
            assert_eq!(link.deadline(), Some(2 * HEARTBEAT_MS));
            let beats = [-1, 0, 1].map(|ms| link.take_heartbeat((2 * HEARTBEAT_MS).saturating_add_signed(ms)));
            assert_eq!(beats, [false, true, false]);
        }
    }

    #[test]
    fn silence_is_noticed_within_fifteen_seconds_whichever_way_the_clock_jumps() {
        let link = up_at(100_000);
        assert!(!link.is_silent(100_000 + 2 * HEARTBEAT_MS));
        assert!(link.is_silent(115_000) && link.is_silent(50_000));
    }
}
