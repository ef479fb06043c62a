//! Mocks of the model APIs, so that a scenario can drive a real agent with no account.

mod anthropic;
mod chat;
mod gemini;
mod mcp;
mod plan;
mod responses;
mod script;
mod server;
mod setup;
#[cfg(test)]
mod tests;
mod tools;

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use drover_protocol::config::scenario::Scenario;
pub use plan::{PLAN_KEY, USED_PERCENT};
use serde_json::Value;
pub use setup::layout;
use tokio::sync::oneshot;

/// A PNG of one pixel, in base64.
pub const PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/// The input tokens that every model call reports.
pub const INPUT_TOKENS: u64 = 100;

/// The output tokens that every model call reports.
pub const OUTPUT_TOKENS: u64 = 20;

/// Plays the model's side of a scenario on a loopback port, until it is dropped.
///
/// A request alone decides its answer, so one mock serves any number of sessions.
pub struct MockModel {
    url: String,
    port: u16,
    state: Arc<server::ServerState>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl MockModel {
    pub fn start(scenario: Scenario) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let port = listener.local_addr()?.port();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let state = Arc::new(server::ServerState::new(scenario));
        runtime.spawn(axum::serve(listener, server::router(state.clone())).into_future());
        let (stop, stopped) = oneshot::channel();
        // Dropping the runtime also closes the streams that hang.
        let thread = std::thread::Builder::new().spawn(move || runtime.block_on(stopped).unwrap_or(()))?;
        Ok(Self { url, port, state, running: Some((stop, thread)) })
    }

    /// Such as `http://127.0.0.1:4321`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The bodies of the conversation's requests so far, without side calls such as titles.
    pub fn requests(&self) -> Vec<Value> {
        self.state.requests().clone()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Whether the latest request held this text.
    pub fn has_heard_last(&self, text: &str) -> bool {
        let quoted = Value::from(text.trim()).to_string();
        self.state.requests().last().is_some_and(|request| request.to_string().contains(&quoted[1..quoted.len() - 1]))
    }

    /// Tells it how the user has answered an ask, for the `if` steps that follow. Each is decided once for all sessions.
    pub fn note_answer(&self, answer: String) {
        self.state.script().answer = answer;
    }

    /// The key that each of those requests came with.
    pub fn keys(&self) -> Vec<String> {
        self.state.plans().keys.clone()
    }

    /// Refuses the next request with this key, as a plan does that is used up.
    pub fn use_up(&self, key: &str, resets_in: Duration) {
        self.state.plans().used_up.insert(key.to_owned(), resets_in);
    }

    /// Writes into an account's folder what the agent's own login would leave there.
    pub fn sign_in(&self, agent: &str, folder: &Path, key: &str) -> io::Result<()> {
        setup::sign_in(agent, folder, key)
    }

    /// Writes the agent's config under `home`, and returns what it needs in its environment, besides
    /// `HOME` and `PATH`, to talk to this mock and nothing else.
    pub fn configure(&self, agent: &str, home: &Path) -> io::Result<BTreeMap<String, String>> {
        setup::configure(agent, home, &self.url)
    }
}

impl Drop for MockModel {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A panic of that thread has been printed already.
            let _ = thread.join();
        }
    }
}
