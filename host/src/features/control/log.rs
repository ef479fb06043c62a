//! A session's events, read from the mirror at the client's pace.

use std::ops::ControlFlow;

use drover_protocol::host::{Link, Log, SessionView};
use drover_protocol::session::event::{Body, SlashCommand, System};
use drover_protocol::session::sdk_fields::{SdkFields, is_complete};
use drover_protocol::wire::command::Done;
use drover_protocol::wire::frame::{Frame, NoNote};
use drover_protocol::{Result, sidecar};
use drover_system::log::OrLog;

use super::SessionControl;
use crate::features::command_context::CommandContext;
use crate::store::Page;

/// A mirror that lacks more events than this takes longer to fill than a tail takes to fetch.
const FAR_BEHIND: u64 = 2_000;

impl SessionControl {
    pub async fn log(&self, context: &CommandContext, log: Log) -> Result<Done> {
        let session = self.sessions.find_current(&log.session).await?;
        let session_id = session.session_id();
        let mut journal = self.machines.follow(&session_id);
        let received = self.machines.received_seq(&session_id);
        let end = if session.link == Link::Up { session.last_seq } else { received };
        let mut after = log.after.max(log.tail.map_or(0, |count| end.saturating_sub(count)));
        if after > received + FAR_BEHIND && after < end {
            after = self.send_tail(context, &session, after).await?;
        }
        let until = if log.follow { u64::MAX } else { end };
        let mut sdk_fields = SdkFields::with_model(session.model.clone());
        let mut cuts_seen = journal.borrow().cuts.len();
        while after < until {
            for &cut in &journal.borrow_and_update().cuts[cuts_seen..] {
                after = after.min(cut);
                cuts_seen += 1;
            }
            let page = self.machines.page(&session_id, after, until).await?;
            if let Page::Long { seq, parts } = page
                && is_complete(&self.store.part(&session_id, seq, parts).await?)
            {
                context.send_parts(parts, async |number| self.store.part(&session_id, seq, number).await).await?;
                after = seq;
                continue;
            }
            let (lines, last) = self.store.lines_of(&session_id, page).await?;
            if last > after {
                after = last;
                context.send_lines(sdk_fields.complete(lines)).await?;
                // However fast the client reads, links get their turn.
                tokio::task::yield_now().await;
                continue;
            }
            let Some(latest) = self.sessions.view(&session_id) else { break };
            if !log.follow && (latest.link == Link::Down || latest.trouble.is_some() || latest.last_seq <= after) {
                break;
            }
            tokio::select! {
                changed = journal.changed() => if changed.is_err() { break },
                () = context.input_ended(), if log.follow => break,
            }
        }
        Ok(Done {})
    }

    pub async fn slash_commands(&self, typed: &str) -> Result<Vec<SlashCommand>> {
        let session = self.sessions.find_or_wait(typed).await?;
        let mut latest = Vec::new();
        self.machines.scan_back(&session.session_id(), "commands", |event| {
            if let Body::System(System::Commands { commands }) = event.body {
                latest = commands;
            }
            ControlFlow::Break(())
        })?;
        Ok(latest)
    }

    /// Sends the events after `after` straight from the machine, and returns the last one's `seq`.
    async fn send_tail(&self, context: &CommandContext, session: &SessionView, mut after: u64) -> Result<u64> {
        let tail = sidecar::Tail { session_id: session.id.clone(), count: session.last_seq - after };
        let fetched = self.machines.query(&session.machine_name(), &tail).await.or_log("fetch the end of a journal");
        let Some(sidecar::Lines { lines }) = fetched else { return Ok(after) };
        let mut checked = Vec::new();
        for line in lines.lines() {
            if let Frame::<NoNote>::Event(event) = Frame::parse(line.as_bytes())
                && event.session_id == session.id
                && event.seq > after
            {
                after = event.seq;
                checked.extend(event.line);
            }
        }
        context.send_lines(SdkFields::with_model(session.model.clone()).complete(checked)).await.map(|()| after)
    }
}
