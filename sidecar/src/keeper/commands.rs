//! Takes a sidecar's command. The few that concern the keeper's process are handled here. All others go to the
//! session, whose `commands.rs` has an arm for each.

use drover_protocol::domain::screen::Screen;
use drover_protocol::sidecar::{Remove, SetLogLevel, Stop};
use drover_protocol::wire::command::{Command, Done, Reply, Request};
use drover_system::{clock, log};

use super::Keeper;
use super::agent_process::AgentProcess;
use crate::session::ClientId;

impl Keeper {
    pub(super) fn command(&mut self, client: ClientId, request: &Request) {
        // A viewer sends one of these for each key and each frame.
        if request.command == Screen::NAME {
            return self.dispatch(client, request);
        }
        let span = tracing::info_span!("command", name = %request.command, id = %request.id, session = %self.files.id);
        let _entered = span.enter();
        tracing::debug!("received");
        self.dispatch(client, request);
        // The command may have brought a secret.
        log::use_masker(self.session.masker());
    }

    fn dispatch(&mut self, client: ClientId, request: &Request) {
        let refusal = |error| Reply::refusal(Some(request.id.clone()), error);
        let name = request.command.as_str();
        // No sidecar passes this on, so a test has to send it to the keeper's own socket.
        #[cfg(debug_assertions)]
        assert!(name != "panic", "a test has asked for this panic");
        if name == SetLogLevel::NAME {
            let outcome = request.input::<SetLogLevel>().map(|set| log::set_level(set.level));
            self.clients.reply(client, Reply::new(&request.id, outcome.map(|()| Done {})));
        } else if name == Remove::NAME {
            self.is_being_removed = true;
            self.git.cancel_all();
            self.with_agent(AgentProcess::terminate);
            self.clients.reply(client, Reply::new(&request.id, Ok(Done {})));
        } else if self.is_being_removed {
            self.clients.reply(client, refusal(self.files.unknown()));
        } else if name == Stop::NAME {
            self.git.stop_soon();
            self.open_stops.push((client, request.id.clone()));
            self.session.command(clock::now(), client, request);
        } else if let Some((error, _)) = &self.stall {
            self.clients.reply(client, refusal(error.clone()));
        } else {
            self.session.command(clock::now(), client, request);
        }
    }
}
