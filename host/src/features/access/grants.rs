//! Takes grants through their life: when the user decides, when time passes, and when sessions end.

use std::rc::Rc;

use drover_protocol::domain::access::{Grant, GrantState, Terms};
use drover_protocol::host::{Change, Grants, Link};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::sidecar::Tell;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock;
use drover_system::log::OrLog;

use super::TargetAccess;
use crate::authority::access::grant::{self, GrantEvent};
use crate::authority::access::policy;
use crate::features::command_context::CommandContext;
use crate::store::Entry;
use crate::tasks;

/// A laptop's timers stand still while it sleeps, so the clock is read at least this often.
const CHECK_EVERY_MS: Millis = 30_000;

fn unknown(typed: &str) -> Error {
    Error::new(Code::UnknownGrant, format!("no grant has the id \"{typed}\"")).hint("drover grant ls lists them")
}

impl TargetAccess {
    /// Starts the task that ends grants when they are due, and tells their sessions.
    pub fn start(self: &Rc<Self>) {
        let access = Rc::clone(self);
        tasks::supervise(tracing::info_span!("grants"), move || Rc::clone(&access).watch_grants());
    }

    pub fn grants(&self, Grants { only_open }: Grants) -> Result<Vec<Grant>> {
        let open = self.end_due_grants()?;
        if only_open { Ok(open) } else { self.store.grants() }
    }

    /// A step takes effect only together with its audit row.
    pub(super) fn advance_grant(&self, grant_id: &str, event: GrantEvent, loan_id: Option<&str>) -> Result<Grant> {
        let grant = self.store.grant(grant_id)?.ok_or_else(|| unknown(grant_id))?;
        let Some(step) = grant::step(&grant, event, clock::now())? else { return Ok(grant) };
        self.store.save_grant(&step.grant, loan_id, Entry::about(&step.grant, step.kind, &step.detail))?;
        if let Some(text) = step.note_for_agent {
            let topic = format!("grant {grant_id}");
            self.unsent_notes.borrow_mut().push(Tell { session_id: grant.session_id, topic, text });
        }
        self.grants_changed.send_replace(());
        Ok(step.grant)
    }

    /// What needs authentication is worked out from the host's own records, never from the ask or the client.
    pub async fn allow_grant(&self, context: &CommandContext, grant_id: &str, terms: Terms) -> Result<()> {
        let grant = self.store.grant(grant_id)?.ok_or_else(|| unknown(grant_id))?;
        let target = self.find_target(&grant.target)?;
        let scopes = grant::narrowed(&grant, terms.scopes)?;
        let mut by = "the user";
        if policy::needs_authentication(&target, &scopes) {
            if let Err(error) = self.authenticate(context, terms.interactive).await {
                self.store.audit(Entry::about(&grant, "not_authenticated", &error.message))?;
                return Err(error);
            }
            by = "the user, whom the OS authenticated";
        }
        self.advance_grant(grant_id, GrantEvent::Allow { by, for_ms: terms.for_ms, scopes }, None).map(drop)
    }

    pub fn revoke_grant(&self, typed: &str) -> Result<Grant> {
        let mut found = self.store.grants()?;
        found.retain(|grant| !typed.is_empty() && grant.id.starts_with(&typed.to_uppercase()));
        match &found[..] {
            [] => Err(unknown(typed)),
            [grant] => self.advance_grant(&grant.id, GrantEvent::Revoke("the user revoked it"), None),
            _ => {
                Err(Error::new(Code::Ambiguous, format!("\"{typed}\" fits more than one grant"))
                    .hint("give its whole id"))
            }
        }
    }

    /// The host does this itself at a `stop`, so a box can't keep a grant by not reporting that stop.
    pub fn revoke_grants_of(&self, session_id: &SessionId) -> Result<()> {
        for grant in self.store.open_grants()?.iter().filter(|grant| *session_id == grant.session_id) {
            self.advance_grant(&grant.id, GrantEvent::Revoke("its session ended"), None)?;
        }
        Ok(())
    }

    /// Returns the grants that are still open. A command calls this first, so that it never sees an overdue one.
    pub(super) fn end_due_grants(&self) -> Result<Vec<Grant>> {
        let mut open = self.store.open_grants()?;
        for grant in &mut open {
            let event =
                if self.has_session_ended(grant) { GrantEvent::Revoke("its session ended") } else { GrantEvent::Tick };
            *grant = self.advance_grant(&grant.id, event, None)?;
        }
        open.retain(|grant| matches!(grant.state, GrantState::Requested | GrantState::Active));
        Ok(open)
    }

    fn has_session_ended(&self, grant: &Grant) -> bool {
        let has_ended = self.machines.with_summary(&SessionId::new(&grant.session_id), |machine, session| {
            *machine != grant.machine || session.stopped_seq > grant.since_seq
        });
        // After a lost mirror, the session comes back with its link.
        has_ended.unwrap_or_else(|| !self.machines.is_down(&MachineName::new(&grant.machine)))
    }

    async fn watch_grants(self: Rc<Self>) {
        let mut changes = self.changes.subscribe();
        let mut grants_changed = self.grants_changed.subscribe();
        loop {
            let open = self.end_due_grants().or_log("end the grants that are due").unwrap_or_default();
            let due = open.iter().filter_map(grant::deadline).min().map(|due| due.min(clock::now() + CHECK_EVERY_MS));
            self.send_notes();
            let concerns = |session_id: &String| {
                open.iter().any(|grant| grant.session_id == *session_id) || !self.unsent_notes.borrow().is_empty()
            };
            loop {
                tokio::select! {
                    change = changes.recv() => match change.as_deref() {
                        Ok(Change::Session { session }) if !concerns(&session.id) => {}
                        _ => break,
                    },
                    _ = grants_changed.changed() => break,
                    () = clock::sleep_until(due) => break,
                }
            }
        }
    }

    /// A note waits while its session's link is down.
    fn send_notes(&self) {
        for note in self.unsent_notes.take() {
            let Some(session) = self.sessions.view(&SessionId::new(&note.session_id)) else { continue };
            if session.link == Link::Up {
                self.machines.send_and_forget(&session.machine_name(), Some(&session.session_id()), &note);
            } else {
                self.unsent_notes.borrow_mut().push(note);
            }
        }
    }
}
