//! The agent's asks, and the user's answers. The keeper holds every `always` itself and tells the agent
//! "once". So none reaches the agent's settings, each outlasts a restart, and taking one back works at once.

use drover_protocol::domain::ask::{Ask, AskKind, AskRequest, Decision, already_answered};
use drover_protocol::ids::{AskId, CommandId};
use drover_protocol::session::event::{Body, System};
use drover_protocol::sidecar::Answer;
use drover_protocol::{Code, Error, Result, broker};

use super::{Effect, Session};

const ONCE: Decision = Decision::Allow { always: false };

impl Session {
    pub(super) fn ask(&mut self, key: u64, mut request: AskRequest) {
        // If `always_covers` holds a secret, it is masked, and the user couldn't see what they allow for good.
        if request.always_covers.as_ref().is_some_and(|covers| self.encoder.masker.mask(covers) != *covers) {
            request = request.with_always(None);
        }
        if self.is_allowed_already(&request) {
            return self.tell_agent(|agent, out| agent.translator.answer(key, &ONCE, out));
        }
        let ask_id = self.new_id();
        if let Some(agent) = &mut self.agent {
            agent.ask_keys.insert(ask_id.clone(), key);
        }
        self.encoder.write(Body::System(System::Ask(Ask { ask_id, request })));
        self.announce();
    }

    /// An ask that offers no `always` needs a person each time.
    fn is_allowed_already(&self, request: &AskRequest) -> bool {
        let (AskKind::Permission, Some(covers)) = (&request.kind, &request.always_covers) else { return false };
        // Whatever drover's own tools need of the user, the host asks for itself.
        broker::is_own_tool(&request.tool_name) || self.always_allows(covers)
    }

    fn always_allows(&self, covers: &str) -> bool {
        self.summary().always.iter().any(|approval| approval.covers == covers)
    }

    pub(super) fn answer(&mut self, command_id: CommandId, Answer { ask_id, decision, .. }: Answer) -> Result<()> {
        let ask = self.summary().asks.iter().find(|ask| ask.ask_id == ask_id).ok_or_else(already_answered)?.clone();
        let mut decision = ask.accept(decision)?;
        self.resolve(AskId::new(&ask_id), decision.clone(), Some(command_id));
        // An ask of the host's has no key, and its `always` is the host's to keep.
        let key = self.agent.as_mut().and_then(|agent| agent.ask_keys.remove(&ask_id));
        if key.is_some() && decision == (Decision::Allow { always: true }) {
            self.remember(ask);
            decision = ONCE;
        }
        self.announce();
        self.then(Effect::Sync);
        if let Some(key) = key {
            self.tell_agent(|agent, out| agent.translator.answer(key, &decision, out));
        }
        Ok(())
    }

    /// No two entries cover the same, or taking one back would leave the other in force.
    fn remember(&mut self, Ask { ask_id, request }: Ask) {
        if let Some(covers) = request.always_covers.filter(|covers| !self.always_allows(covers)) {
            self.encoder.write(Body::System(System::AlwaysAllowed { ask_id, tool_name: request.tool_name, covers }));
        }
    }

    pub(super) fn take_back(&mut self, command_id: CommandId, ask_id: Option<AskId>) -> Result<()> {
        let in_force: Vec<String> = self.summary().always.iter().map(|approval| approval.ask_id.clone()).collect();
        let ask_ids = match ask_id.map(String::from) {
            None => in_force,
            Some(ask_id) if in_force.contains(&ask_id) => vec![ask_id],
            Some(ask_id) => {
                let name = &self.config.name;
                return Err(Error::new(Code::UnknownAsk, format!("{name} has no \"always\" from the ask {ask_id}"))
                    .hint(format!("drover always {name} lists those in force")));
            }
        };
        self.encoder.write(Body::System(System::TakenBack { ask_ids, command_id: command_id.into() }));
        Ok(())
    }
}
