//! An ssh login in progress: its output, its prompts and its timeout. The timeout doesn't run while the user is asked.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use drover_protocol::host::Progress;
use drover_protocol::{Code, Error, Result};
use tokio::time::Instant;

use super::User;
use super::output_tail::Tail;

/// A banner can look like a sign-in notice, but the login goes on behind it.
const NOTICE_GRACE: Duration = Duration::from_secs(10);

pub const TOO_MANY_TRIES: &str = "Too many authentication failures";

/// What passes between an ssh login and the user.
pub struct SignIn {
    pub name: String,
    pub user: User,
    step_timeout: Duration,
    state: Mutex<State>,
}

struct State {
    /// None while a question is open.
    since: Option<Instant>,
    output: Tail,
    has_notice: bool,
}

impl SignIn {
    pub fn new(name: &str, user: &User, step_timeout: Duration) -> Self {
        let state = State { since: Some(Instant::now()), output: Tail::default(), has_notice: false };
        Self { name: name.to_owned(), user: user.clone(), step_timeout, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What ssh and the server have said.
    pub fn output(&self) -> Tail {
        self.state().output.clone()
    }

    pub fn record_output(&self, output: &[u8]) {
        let mut state = self.state();
        state.output.push(output);
        if !state.has_notice && is_sign_in_notice(&state.output.text()) {
            tracing::info!("the login waits for the user to sign in elsewhere");
            state.has_notice = true;
            state.since = state.since.map(|_| Instant::now());
        }
    }

    /// Records `text` as output, and shows it to the user.
    pub fn announce(&self, text: &str) {
        let text = text.trim().replace('\r', "");
        if !text.is_empty() {
            self.record_output(format!("{text}\n").as_bytes());
            self.user.tell(Progress::Notice { text });
        }
    }

    pub async fn ask(&self, text: &str, secret: bool) -> Result<String> {
        tracing::debug!(secret, can_answer = self.user.can_answer(), "the login has a prompt for the user");
        self.state().since = None;
        let answer = self.user.ask(format!("{text} "), secret).await;
        self.state().since = Some(Instant::now());
        answer.ok_or_else(|| needed(&self.name, text))
    }

    /// Resolves when the login has taken too long, or needs a user who is not there.
    pub async fn timed_out(&self) -> Error {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let state = self.state();
            let waited = state.since.map_or(Duration::ZERO, |since| since.elapsed());
            if state.has_notice && !self.user.is_watching() && waited > NOTICE_GRACE.min(self.step_timeout) {
                return needed(&self.name, &state.output.text());
            }
            if !state.has_notice && waited > self.step_timeout {
                let cause = format!("can't reach {}: no answer in {} s", self.name, self.step_timeout.as_secs());
                return Error::new(Code::Unreachable, state.output.append_to(&cause))
                    .hint("check that the machine is up");
            }
        }
    }
}

fn is_sign_in_notice(text: &str) -> bool {
    const REQUESTS: [&str; 7] = ["authenticate", "sign in", "sign-in", "log in", "login", "visit", "browser"];
    let text = text.to_lowercase();
    let has_address = text.contains("https://") || text.contains("http://");
    text.contains("confirm user presence") || (has_address && REQUESTS.iter().any(|call| text.contains(call)))
}

pub fn needed(name: &str, detail: &str) -> Error {
    Error::new(Code::NeedsSignIn, format!("{name} needs you to sign in\n{detail}").trim_end())
        .hint(format!("in a terminal, run this again or `drover machine connect {name}`"))
}

pub fn refused(name: &str, detail: &str) -> Error {
    Error { message: format!("{name} refused the sign-in\n{detail}"), ..needed(name, "") }
}

pub fn host_key_changed(name: &str, detail: &str) -> Error {
    Error::new(Code::HostKeyChanged, format!("the host key of {name} has changed, so drover won't connect\n{detail}"))
        .hint(
            "someone may be impersonating it; if you know why the key changed, remove the old one with `ssh-keygen -R`",
        )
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
