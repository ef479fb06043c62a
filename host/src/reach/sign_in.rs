//! The wait for an ssh login, which is bounded unless it is the user who is waited for.

use std::time::Duration;

use drover_protocol::{Code, Error};
use tokio::time::Instant;

use super::Attempt;
use super::last_words::Tail;

/// A banner can look like a sign-in notice, but the login goes on behind it.
const NOTICE_GRACE: Duration = Duration::from_secs(10);

pub struct Wait<'a> {
    attempt: &'a Attempt,
    patience: Duration,
    since: Instant,
    /// What ssh and the server have said.
    pub words: Tail,
    awaits_user: bool,
}

impl<'a> Wait<'a> {
    /// `connect_timeout` is that of the user's ssh config, in seconds.
    pub fn new(attempt: &'a Attempt, connect_timeout: Option<u32>) -> Self {
        let patience = attempt.patience().max(Duration::from_secs(connect_timeout.unwrap_or(0).into()));
        Self { attempt, patience, since: Instant::now(), words: Tail::default(), awaits_user: false }
    }

    pub fn hear(&mut self, words: &[u8]) {
        self.words.push(words);
        if !self.awaits_user && is_sign_in_notice(&self.words.text()) {
            self.await_user();
        }
    }

    pub fn await_user(&mut self) {
        self.awaits_user = true;
        self.restart();
    }

    /// The time that the user took doesn't count.
    pub fn restart(&mut self) {
        self.since = Instant::now();
    }

    pub fn check(&self) -> Result<(), Error> {
        let waited = self.since.elapsed();
        if self.awaits_user {
            let is_in_vain = !self.attempt.user.is_watching() && waited > NOTICE_GRACE.min(self.patience);
            return if is_in_vain { Err(needed(&self.attempt.name, &self.words.text())) } else { Ok(()) };
        }
        if waited < self.patience {
            return Ok(());
        }
        let cause = format!("can't reach {}: no answer in {} s", self.attempt.name, self.patience.as_secs());
        Err(Error::new(Code::Unreachable, self.words.under(&cause)).hint("check that the machine is up"))
    }
}

fn is_sign_in_notice(text: &str) -> bool {
    const CALLS: [&str; 7] = ["authenticate", "sign in", "sign-in", "log in", "login", "visit", "browser"];
    let text = text.to_lowercase();
    let has_address = text.contains("https://") || text.contains("http://");
    text.contains("confirm user presence") || (has_address && CALLS.iter().any(|call| text.contains(call)))
}

pub fn needed(name: &str, detail: &str) -> Error {
    Error::new(Code::NeedsSignIn, format!("{name} needs you to sign in\n{detail}").trim_end())
        .hint(format!("run `drover machine upgrade {name}` in a terminal, or load your key with ssh-add"))
}

pub fn refused(name: &str, detail: &str) -> Error {
    Error { message: format!("{name} refused the sign-in\n{detail}"), ..needed(name, "") }
}

pub fn host_key_changed(name: &str, detail: &str) -> Error {
    Error::new(Code::HostKeyChanged, format!("the host key of {name} has changed, so drover won't connect\n{detail}"))
        .hint("someone may be in between; if you know why it changed, remove the old key with `ssh-keygen -R`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sign_in_notice_is_told_from_a_banner() {
        for (text, is_notice) in [
            ("# To authenticate, visit: https://login.example.com/a/1", true),
            ("Open this in your browser:\nhttp://127.0.0.1:4000/x", true),
            ("Confirm user presence for key ED25519-SK", true),
            ("Unauthorized login is forbidden", false),
            ("Maintenance on Sunday, see https://example.com/status", false),
        ] {
            assert_eq!(is_sign_in_notice(text), is_notice, "{text}");
        }
    }
}
