//! From what the user typed to the session or the ask that they mean.

use drover_protocol::ask::Ask;
use drover_protocol::event::Event;
use drover_protocol::host::{Link, SessionView};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result, json};

use super::Host;
use super::state::State;

const LONGEST_NAME: usize = 64;

/// A name is typed in commands and shown in hints, so it is one plain word.
pub fn check_name(kind: &str, name: &str) -> Result<()> {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_./@+".contains(letter));
    if is_plain && (1..=LONGEST_NAME).contains(&name.chars().count()) && !name.starts_with('-') {
        return Ok(());
    }
    let shown: String = name.chars().take(2 * LONGEST_NAME).collect();
    Err(Error::new(Code::Usage, format!("{shown:?} can't be the name of {kind}"))
        .hint(format!("use up to {LONGEST_NAME} letters, digits and - _ . / @ +, with no - in front")))
}

pub fn starts_id(typed: &str, id: &str) -> bool {
    !typed.is_empty() && id.get(..typed.len()).is_some_and(|start| start.eq_ignore_ascii_case(typed))
}

impl Host {
    /// A session as it stands, once its link has had a moment to come up.
    pub(super) async fn session(&self, typed: &str) -> Result<SessionView> {
        let machine = self.lock().find(typed).ok().map(|session| session.machine);
        self.settle(machine.as_deref()).await;
        self.lock().find(typed)
    }

    /// Waits for it while the mirror is catching up.
    pub(super) async fn event(&self, session_id: &str, seq: u64) -> Option<Event> {
        let mut tip = self.lock().follow(session_id);
        loop {
            let (line, _) = self.lock().events(session_id, seq.checked_sub(1)?, seq).ok()?;
            if !line.is_empty() || self.lock().view(session_id)?.link == Link::Down {
                return json::parse(&line).ok();
            }
            tip.changed().await.ok()?;
        }
    }

    pub(super) async fn latest_result(&self, session_id: &str) -> Option<Event> {
        let (_, summary) = self.lock().summary_if(session_id, |_| true)?;
        self.event(session_id, summary.result_seq).await
    }
}

impl State {
    pub fn summaries(&self) -> impl Iterator<Item = &Summary> {
        self.machines
            .values()
            .flat_map(|machine| machine.station.mirror.sessions.values().map(|session| &session.summary))
    }

    /// With its machine.
    pub fn summary(&self, session_id: &str) -> Option<(&str, &Summary)> {
        let station = self.station_of(session_id)?;
        Some((&station.name, &station.mirror.sessions.get(session_id)?.summary))
    }

    pub fn summary_if(&self, session_id: &str, is_wanted: impl FnOnce(&Summary) -> bool) -> Option<(String, Summary)> {
        let (machine, summary) = self.summary(session_id)?;
        is_wanted(summary).then(|| (machine.to_owned(), summary.clone()))
    }

    pub fn find(&self, typed: &str) -> Result<SessionView> {
        if let Some(session) = self.view(typed) {
            return Ok(session);
        }
        let mut found: Vec<&Summary> = self.summaries().filter(|session| session.name == typed).collect();
        if found.is_empty() && !typed.is_empty() {
            found = self
                .summaries()
                .filter(|session| session.name.starts_with(typed) || starts_id(typed, &session.id))
                .collect();
        }
        let unknown = || {
            Error::new(Code::UnknownSession, format!("no session is called \"{typed}\"")).hint("drover ls lists them")
        };
        match found[..] {
            [] => Err(unknown()),
            [session] => self.view(&session.id).ok_or_else(unknown),
            _ => {
                Err(ambiguous(typed, "session", found.iter().map(|session| format!("{} {}", session.id, session.name))))
            }
        }
    }

    /// An open ask with its session's id. None if no open ask fits.
    pub fn find_ask(&self, typed: &str) -> Result<Option<(String, Ask)>> {
        let is_named = self.summaries().any(|session| session.name == typed);
        let mut found = Vec::new();
        for session in self.summaries().filter(|_| !is_named) {
            let unjournalled = self.unjournalled_asks(&session.id);
            let fitting = session.asks.iter().chain(&unjournalled).filter(|ask| starts_id(typed, &ask.ask_id));
            found.extend(fitting.map(|ask| (session.id.clone(), ask.clone())));
        }
        if found.is_empty()
            && let Ok(SessionView { id, asks, .. }) = self.find(typed)
        {
            found.extend(asks.into_iter().map(|ask| (id.clone(), ask)));
        }
        match &found[..] {
            [] | [_] => Ok(found.pop()),
            _ => Err(ambiguous(
                typed,
                "ask",
                found.iter().map(|(_, ask)| format!("{} {}", ask.ask_id, ask.request.tool_name)),
            )),
        }
    }

    /// `wanted`, if nothing else has that name, else the first free one of `AGENT-1`, `AGENT-2`…
    pub fn name_for(&self, agent: &str, wanted: Option<&str>) -> Result<String> {
        let taken: std::collections::HashSet<&str> =
            self.summaries().map(|session| &session.name).chain(self.starting.values()).map(String::as_str).collect();
        let Some(name) = wanted else {
            return Ok((1..)
                .map(|number| format!("{agent}-{number}"))
                .find(|name| !taken.contains(name.as_str()))
                .unwrap_or_default());
        };
        check_name("a session", name)?;
        if taken.contains(name) {
            return Err(Error::new(Code::AlreadyExists, format!("a session is called {name} already"))
                .hint(format!("go on with it: drover send {name} PROMPT; or pick another name")));
        }
        Ok(name.to_owned())
    }
}

pub fn ambiguous(typed: &str, kind: &str, candidates: impl Iterator<Item = String>) -> Error {
    let candidates: Vec<String> = candidates.take(10).collect();
    Error::new(Code::Ambiguous, format!("\"{typed}\" fits more than one {kind}\n{}", candidates.join("\n")))
        .hint("give its id")
}
