//! A session's events, read from the store at the client's pace.

use drover_protocol::command::Done;
use drover_protocol::frame::{Frame, NoNote};
use drover_protocol::host::{Link, Log, SessionView};
use drover_protocol::{Result, sidecar};

use super::{Call, Host};

/// A mirror that lacks more events than this takes longer to fill than a tail takes to fetch.
const FAR_BEHIND: u64 = 2_000;

pub async fn log(host: &Host, call: &Call, log: Log) -> Result<Done> {
    let session = host.session(&log.session).await?;
    let (mut tip, received) = {
        let mut state = host.lock();
        let mirrored = state.station_of(&session.id).and_then(|station| station.mirror.sessions.get(&session.id));
        let received = mirrored.map_or(0, |mirrored| mirrored.received.seq);
        (state.follow(&session.id), received)
    };
    let end = if session.link == Link::Up { session.last_seq } else { received };
    let mut after = log.after.max(log.tail.map_or(0, |count| end.saturating_sub(count)));
    if after > received + FAR_BEHIND && after < end {
        after = send_tail(host, call, &session, after).await?;
    }
    let (until, mut cuts_seen) = (if log.follow { u64::MAX } else { end }, tip.borrow().cuts.len());
    while after < until {
        for &cut in &tip.borrow_and_update().cuts[cuts_seen..] {
            (after, cuts_seen) = (after.min(cut), cuts_seen + 1);
        }
        let (lines, last) = host.lock().events(&session.id, after, until)?;
        if last > after {
            after = last;
            call.send_lines(lines).await?;
            // However fast the client reads, links get their turn.
            tokio::task::yield_now().await;
            continue;
        }
        let Some(latest) = host.lock().view(&session.id) else { break };
        if !log.follow && (latest.link == Link::Down || latest.trouble.is_some() || latest.last_seq <= after) {
            break;
        }
        tokio::select! {
            changed = tip.changed() => if changed.is_err() { break },
            () = call.input_ended(), if log.follow => break,
        }
    }
    Ok(Done {})
}

/// Sends the events after `after` straight from the machine, and returns the last one's `seq`.
async fn send_tail(host: &Host, call: &Call, session: &SessionView, mut after: u64) -> Result<u64> {
    let tail = sidecar::Tail { session_id: session.id.clone(), count: session.last_seq - after };
    let Ok(sidecar::Lines { lines }) = host.query(&session.machine, &tail).await else { return Ok(after) };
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
    call.send_lines(checked).await.map(|()| after)
}
