//! What a session's turns have changed: `undo`, and the conflicts that a listing shows.

use std::collections::BTreeSet;
use std::time::Duration;

use drover_protocol::domain::lane::MAX_LISTED_FILES;
use drover_protocol::domain::review::Review;
use drover_protocol::host::{Link, ListChanges, SessionView, Undo, Undone};
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::{Code, Error, Result, sidecar};
use drover_system::log::OrLog;
use futures_util::future::join_all;

use super::Lanes;
use crate::features::command_context::CommandContext;

/// A lane that takes longer is listed as it last was.
const RECOUNT_TIMEOUT: Duration = Duration::from_secs(3);

impl Lanes {
    pub async fn undo(&self, context: &CommandContext, Undo { session, turn, redo }: Undo) -> Result<Undone> {
        let session = self.sessions.find_or_wait(&session).await?;
        let session_id = session.session_id();
        let machine = session.machine_name();
        let undo = sidecar::Undo { session_id: session.id, turn, redo };
        let seq = self.machines.command(&machine, &context.lasting_id(), &session_id, &undo).await?.seq;
        match self.machines.event(&session_id, seq).await {
            Some(Event { body: Body::System(System::Undone { of_turn, redo, files, left_out, .. }), .. }) => {
                Ok(Undone { of_turn, redo, files, left_out })
            }
            _ => Err(Error::new(
                Code::Unreachable,
                format!("{machine} has made the undo, but its event has not come yet"),
            )),
        }
    }

    /// A conflict may be settled or aborted by hand, which nothing reports. So lanes that have one are looked at again.
    pub async fn recount_conflicts(&self) {
        let mut sessions = self.sessions.views();
        sessions.retain(|it| it.link == Link::Up && it.lane.as_ref().is_some_and(|lane| !lane.conflicts.is_empty()));
        let _ = tokio::time::timeout(RECOUNT_TIMEOUT, join_all(sessions.iter().map(|it| self.recount(it)))).await;
    }

    /// Files that are changed by hand are not counted until the next turn, unless a review comes across them.
    pub async fn recount_if_outdated(&self, list: &ListChanges, review: &Review) {
        let Ok(session) = self.sessions.find(&list.session) else { return };
        let Some(lane) = session.lane.as_ref().filter(|_| list.turn.is_none() && !session.in_turn) else { return };
        let names = review.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        let listed: BTreeSet<&String> = names.chain(&review.left_out.names).collect();
        if listed.len().min(MAX_LISTED_FILES) != lane.files.len()
            || !lane.files.iter().all(|name| listed.contains(name))
        {
            self.recount(&session).await;
        }
    }

    /// Has a lane's keeper list its files and its conflicts again, which it does after any note.
    pub(super) async fn recount(&self, session: &SessionView) {
        self.tell_agent(session, "recount", String::new()).await;
    }

    /// Gives the agent a note to read before its next prompt.
    pub(super) async fn tell_agent(&self, session: &SessionView, topic: &str, text: String) {
        let tell = sidecar::Tell { session_id: session.id.clone(), topic: topic.to_owned(), text };
        let told = self.machines.new_command(&session.machine_name(), &session.session_id(), &tell).await;
        told.or_log(&format!("give {} the note \"{topic}\"", session.id));
    }
}

/// The start of a diff or an answer that an agent is to read, and how much is left out.
pub fn shortened(text: &str, most_bytes: usize) -> String {
    match text.split_at(text.floor_char_boundary(most_bytes)) {
        (kept, "") => kept.to_owned(),
        (kept, rest) => format!("{kept}\n[{} more bytes]", rest.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::shortened;

    #[test]
    fn a_shortened_text_counts_the_letter_that_did_not_fit() {
        assert_eq!([shortened("wool", 4), shortened("bää", 2)], ["wool", "b\n[4 more bytes]"]);
    }
}
