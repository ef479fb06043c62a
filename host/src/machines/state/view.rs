//! A session as clients see it: the mirror, with the commands that are still on their way.

use drover_protocol::domain::state::State;
use drover_protocol::host::SessionView;
use drover_protocol::ids::{CommandId, SessionId};
use drover_protocol::{Code, Error};

use super::MachineState;

impl MachineState {
    pub fn view(&self, session_id: &SessionId) -> Option<SessionView> {
        let session = self.mirror.sessions.get(session_id)?;
        let summary = session.summary.clone();
        let pending = || self.pending().iter().filter(|command| command.session_id.as_ref() == Some(session_id));
        let on_their_way = pending()
            .filter(|command| command.is_prompt() && !summary.queue.iter().any(|id| command.id == *id))
            .count();
        let has_no_process = session.is_missing || session.is_stopped_unrecorded;
        let state = summary.state();
        let mut asks = summary.asks;
        asks.retain(|ask| !has_no_process && self.answer_under_way(&ask.ask_id).is_none());
        let state = match state {
            _ if has_no_process => State::Done,
            State::NeedsYou if asks.is_empty() => State::Working,
            state => state,
        };
        let missing = session.is_missing.then(|| {
            Error::new(Code::UnknownSession, format!("{} no longer has this session", self.name))
                .hint(format!("its log is still here; drover rm {} forgets it", summary.name))
        });
        let costs = summary.meters.values().filter_map(|meter| meter.total_cost_usd);
        let lane = summary.lane.filter(|_| !summary.archived);
        let has_changes = lane.as_ref().map_or(summary.changing_turns > 0, |lane| !lane.files.is_empty());
        Some(SessionView {
            id: summary.id,
            name: summary.name,
            agent: summary.agent,
            machine: self.name.to_string(),
            state,
            dir: summary.dir,
            link: self.link.link(),
            queued: summary.queue.len() + on_their_way,
            outbox: pending().filter(|command| command.is_in_outbox).count(),
            asks,
            mode: summary.mode,
            model: summary.model,
            effort: summary.effort,
            native_id: summary.native_id,
            account: summary.account,
            turn: summary.turn,
            in_turn: summary.in_turn && !has_no_process,
            last_outcome: summary.last_outcome,
            last_seq: summary.last_seq,
            created_at: summary.created_at,
            updated_at: summary.updated_at,
            trouble: session.trouble.clone().or(missing).or_else(|| self.mirror.trouble().cloned()),
            lane,
            parent: summary.parent,
            status: summary.status,
            terminal: summary.terminal,
            sandboxed: summary.sandboxed,
            always: summary.always,
            landed: summary.landed,
            host_asks: Vec::new(),
            pull_request: summary.pull_request,
            overlaps: Vec::new(),
            moving_to: summary.departure.map(|departure| departure.to),
            title: summary.title,
            context: summary.context,
            cost_usd: costs.reduce(|sum, cost| sum + cost),
            has_changes: has_changes && !summary.archived,
            archived: summary.archived,
            waits_for: None,
            allocation: self.allocation.clone(),
            backed_up_turn: None,
            backup_error: None,
            old_copy: None,
        })
    }

    /// The id of the command that is taking an answer to this ask.
    pub fn answer_under_way(&self, ask_id: &str) -> Option<&CommandId> {
        let mut entries = self.pending().iter().filter_map(|command| command.outbox_entry.as_ref());
        entries.find(|entry| entry.ask_id.as_deref() == Some(ask_id)).map(|entry| &entry.id)
    }
}
