//! From what the user typed to the session or the ask that they mean, and the names of new sessions.

use std::collections::HashSet;

use drover_protocol::domain::ask::Ask;
use drover_protocol::host::SessionView;
use drover_protocol::ids::SessionId;
use drover_protocol::session::summary::Summary;
use drover_protocol::{Code, Error, Result};

use super::registry::Sessions;
use crate::names::{ambiguous, check_name, starts_id};

impl Sessions {
    /// `typed` is an id, a name, or a unique prefix of either.
    pub fn find(&self, typed: &str) -> Result<SessionView> {
        if let Some(session) = self.view(&SessionId::new(typed)) {
            return Ok(session);
        }
        let unknown = || {
            Error::new(Code::UnknownSession, format!("no session is called \"{typed}\"")).hint("drover ls lists them")
        };
        self.machines.with_summaries(|all| {
            let mut found: Vec<&&Summary> = all.iter().filter(|session| session.name == typed).collect();
            if found.is_empty() && !typed.is_empty() {
                let starts_name = |name: &str| name.starts_with(typed) && !self.needs_whole_names.get();
                found = all.iter().filter(|it| starts_name(&it.name) || starts_id(typed, &it.id)).collect();
            }
            // A prefix that has worked must go on working while the archive grows.
            if found.iter().any(|session| !session.archived) {
                found.retain(|session| !session.archived);
            }
            match found[..] {
                [] => Err(unknown()),
                [session] => self.view(&SessionId::new(&session.id)).ok_or_else(unknown),
                _ => Err(ambiguous(typed, "session", found.iter().map(|it| format!("{} {}", it.id, it.name)))),
            }
        })
    }

    /// The session as it stands once its link has had a moment to come up.
    pub async fn find_current(&self, typed: &str) -> Result<SessionView> {
        match self.find(typed) {
            Ok(session) => self.machines.await_link(&session.machine_name()).await,
            Err(_) => self.machines.await_links().await,
        }
        self.find(typed)
    }

    /// Waits for links only if no mirror has the session, so that commands keep the order that they came in.
    pub async fn find_or_wait(&self, typed: &str) -> Result<SessionView> {
        match self.find(typed) {
            Ok(session) => Ok(session),
            Err(_) => self.find_current(typed).await,
        }
    }

    /// `typed` is the start of an open ask's id, or a session that has one open ask. None if no open ask fits.
    pub fn find_ask(&self, typed: &str) -> Result<Option<(SessionId, Ask)>> {
        let mut found = self.asks_whose_id_starts(typed);
        if found.is_empty()
            && let Ok(session) = self.find(typed)
        {
            found.extend(session.asks.iter().map(|ask| (session.session_id(), ask.clone())));
        }
        if found.len() > 1 {
            let candidates = found.iter().map(|(_, ask)| format!("{} {}", ask.ask_id, ask.request.tool_name));
            return Err(ambiguous(typed, "ask", candidates));
        }
        Ok(found.pop())
    }

    /// A session's whole name is never taken for the start of an ask's id.
    fn asks_whose_id_starts(&self, typed: &str) -> Vec<(SessionId, Ask)> {
        self.machines.with_summaries(|all| {
            let mut found = Vec::new();
            if all.iter().any(|session| session.name == typed) {
                return found;
            }
            for session in all {
                let session_id = SessionId::new(&session.id);
                let unjournalled = self.unjournalled_asks(&session_id);
                let fitting = session.asks.iter().chain(&unjournalled).filter(|ask| starts_id(typed, &ask.ask_id));
                found.extend(fitting.map(|ask| (session_id.clone(), ask.clone())));
            }
            found
        })
    }

    /// `wanted` if no other session has that name. Without one, the first free name of `AGENT-1`, `AGENT-2`…
    pub fn free_name(&self, agent: &str, wanted: Option<&str>) -> Result<String> {
        let mut taken: HashSet<String> = self.starting.borrow().values().cloned().collect();
        self.machines.with_summaries(|all| taken.extend(all.iter().map(|session| session.name.clone())));
        let Some(name) = wanted else {
            let mut names = (1..).map(|number| format!("{agent}-{number}"));
            return Ok(names.find(|name| !taken.contains(name)).unwrap_or_default());
        };
        check_name("a session", name)?;
        if taken.contains(name) {
            let (which, advice) = match self.find(name) {
                Ok(session) if session.archived => ("an archived", format!("free the name: drover rename {name} NAME")),
                _ => ("a", format!("go on with it: drover send {name} PROMPT")),
            };
            return Err(Error::new(Code::AlreadyExists, format!("{which} session is called {name} already"))
                .hint(format!("{advice}; or pick another name")));
        }
        Ok(name.to_owned())
    }

    /// Keeps a name for a session that no mirror shows yet, until [`Self::release_name`].
    pub fn reserve_name(&self, session_id: &SessionId, name: &str) {
        self.starting.borrow_mut().insert(session_id.clone(), name.to_owned());
    }

    pub fn reserved_name(&self, session_id: &SessionId) -> Option<String> {
        self.starting.borrow().get(session_id).cloned()
    }

    pub fn release_name(&self, session_id: &SessionId) {
        self.starting.borrow_mut().remove(session_id);
    }
}
