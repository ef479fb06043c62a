//! Tells the user when a session needs them, finishes, fails or hits a limit. A cause is stored before it
//! is told, so a restart neither loses it nor tells it again.

mod causes;
mod delivery;

use std::collections::HashSet;
use std::sync::Arc;

use drover_protocol::command::Done;
use drover_protocol::event::Event;
use drover_protocol::host::{Change, LOCAL};
use drover_protocol::notify::{AddChannel, Channel, Notification, Occasion, Way};
use drover_protocol::{Code, Error, Millis, Result, json};
use drover_system::clock;
use tokio::task::JoinSet;

use super::Host;
use super::lookup::check_name;
use crate::credentials::vault::Slot;
use crate::store::Notice;

/// A webhook's waits double from a second, so these span about an hour.
const TRIES: u32 = 13;

/// How far a box's clock may be behind before its news is taken for history.
const SKEW_MS: Millis = 10 * 60 * 1000;

fn slot(host: &Host, channel: &str) -> Slot {
    Slot::new(&host.home.dir, &host.id, &format!("webhook {channel}"))
}

fn find(host: &Host, name: &str) -> Result<Channel> {
    let found = host.lock().store.channels()?.into_iter().find(|channel| channel.name == name);
    found.ok_or_else(|| {
        Error::new(Code::Usage, format!("no notification is called \"{name}\"")).hint("drover notify ls lists them")
    })
}

fn change(host: &Host, edit: impl FnOnce(&mut Vec<Channel>)) -> Result<()> {
    let store = &mut host.lock().store;
    let old = store.channels()?;
    let mut channels = old.clone();
    edit(&mut channels);
    if channels == old { Ok(()) } else { store.set_channels(&channels) }
}

pub async fn add(host: &Host, AddChannel { mut channel, url }: AddChannel) -> Result<Channel> {
    check_name("a notification", &channel.name)?;
    if find(host, &channel.name).is_ok() {
        return Err(Error::new(Code::AlreadyExists, format!("a notification is called {} already", channel.name))
            .hint("give this one another --name"));
    }
    match &mut channel.way {
        Way::Webhook { host: shown, kept_in } => {
            let parsed = url
                .as_ref()
                .and_then(|url| reqwest::Url::parse(&url.0).ok())
                .filter(|url| ["http", "https"].contains(&url.scheme()));
            let (parsed, url) =
                parsed.zip(url).ok_or_else(|| Error::new(Code::Usage, "a webhook needs an http or https address"))?;
            parsed.host_str().unwrap_or_default().clone_into(shown);
            *kept_in = slot(host, &channel.name).put(url).await?.0;
        }
        Way::Command { command } if command.is_empty() => return Err(Error::new(Code::Usage, "the command is empty")),
        Way::Command { .. } | Way::Desktop => {}
    }
    (channel.added_at, channel.last_error) = (clock::now(), None);
    host.settle(None).await;
    {
        // What has happened so far is no news.
        let mut state = host.lock();
        let ends: Vec<(String, u64)> =
            state.summaries().map(|session| (session.id.clone(), session.last_seq)).collect();
        state.store.notice(&ends.iter().map(|(id, seq)| (id.as_str(), *seq)).collect::<Vec<_>>(), &[], 0)?;
    }
    change(host, |channels| channels.push(channel.clone())).map(|()| channel)
}

pub async fn remove(host: &Host, name: &str) -> Result<Done> {
    if let Way::Webhook { kept_in, .. } = find(host, name)?.way {
        slot(host, name).remove(kept_in).await?;
    }
    change(host, |channels| channels.retain(|channel| channel.name != name))?;
    host.lock().store.forget_notices(name, clock::now()).map(|()| Done {})
}

pub async fn test(host: &Host, name: &str) -> Result<Done> {
    let notification = Notification {
        id: clock::new_id(),
        occasion: Occasion::Finished,
        text: "drover can reach you here".to_owned(),
        detail: String::new(),
        session_id: String::new(),
        session: String::new(),
        machine: LOCAL.to_owned(),
        at: clock::now(),
    };
    delivery::deliver(host, &find(host, name)?, &notification).await.map(|()| Done {})
}

/// Each channel has one delivery under way at most, so they keep their order and none waits for another's.
pub async fn watch(host: Arc<Host>) {
    let mut changes = host.lock().changes.subscribe();
    let _ = host.lock().store.forget_notices("", clock::now());
    let (mut changed, mut busy, mut tasks) =
        (host.lock().owners.keys().cloned().collect::<HashSet<_>>(), HashSet::new(), JoinSet::new());
    loop {
        let channels = host.lock().store.channels().unwrap_or_default();
        for session_id in changed.drain().filter(|_| !channels.is_empty()) {
            let _ = look(&host, &session_id, &channels).await;
        }
        let mut due = None;
        for channel in channels.into_iter().filter(|channel| !busy.contains(&channel.name)).collect::<Vec<_>>() {
            let next = host.lock().store.next_notice(&channel.name);
            match next.ok().flatten() {
                Some(notice) if notice.due_at <= clock::now() => {
                    busy.insert(channel.name.clone());
                    tasks.spawn(try_once(Arc::clone(&host), channel, notice));
                }
                later => due = due.into_iter().chain(later.map(|notice| notice.due_at)).min(),
            }
        }
        tokio::select! {
            change = changes.recv() => match change.as_deref() {
                Ok(Change::Session { session }) => drop(changed.insert(session.id.clone())),
                Ok(_) => {}
                Err(_) => changed.extend(host.lock().owners.keys().cloned()),
            },
            Some(Ok(name)) = tasks.join_next() => drop(busy.remove(&name)),
            () = clock::sleep_until(due) => {}
        }
    }
}

async fn look(host: &Host, session_id: &str, channels: &[Channel]) -> Result<()> {
    let Some((machine, mut session)) = host.lock().summary_if(session_id, |_| true) else { return Ok(()) };
    session.asks = host.lock().view(session_id).map(|view| view.asks).unwrap_or_default();
    let (noticed, mut events) = (host.lock().store.noticed(session_id)?, Vec::new());
    let mut after = noticed.unwrap_or(0);
    let is_new = session.result_seq > after;
    // The summary may be ahead of the events. If the link drops first, its return brings another look.
    if is_new && host.event(session_id, session.last_seq).await.is_none() {
        return Ok(());
    }
    while is_new && after < session.last_seq {
        let (lines, last) = host.lock().events(session_id, after, session.last_seq)?;
        let wanted = lines
            .split(|&byte| byte == b'\n')
            .filter(|line| line.starts_with(br#"{"type":"result""#) || line.starts_with(br#"{"type":"system""#));
        events.extend(wanted.filter_map(|line| json::parse::<Event>(line).ok()));
        after = if last > after { last } else { session.last_seq };
        tokio::task::yield_now().await;
    }
    // A machine that is added brings its whole history.
    let since = channels.iter().map(|channel| channel.added_at).max().unwrap_or(0).saturating_sub(SKEW_MS);
    events.retain(|event| noticed.is_some() || event.at >= since);
    let causes = causes::causes(&machine, &session, &events, clock::now());
    let wants = |channel: &Channel, cause: &Notification| {
        channel.occasions.is_empty() || channel.occasions.contains(&cause.occasion)
    };
    let found: Vec<_> = causes
        .iter()
        .flat_map(|cause| channels.iter().filter(move |it| wants(it, cause)).map(move |it| (it.name.as_str(), cause)))
        .collect();
    if !is_new && found.is_empty() {
        return Ok(());
    }
    host.lock().store.notice(&[(session_id, after)], &found, clock::now())
}

/// The try is stored first. So a host that dies over it never repeats a command or a desktop
/// notification, and repeats a webhook under the same key. Returns the channel's name.
async fn try_once(host: Arc<Host>, channel: Channel, notice: Notice) -> String {
    let may_repeat = matches!(channel.way, Way::Webhook { .. }) && notice.tries + 1 < TRIES;
    let again_at = || may_repeat.then(|| clock::now() + (1000 << notice.tries));
    if host.lock().store.tried(&notice, again_at()).is_err() {
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        return channel.name;
    }
    let failure = delivery::deliver(&host, &channel, &notice.notification).await.err();
    let _ = host
        .lock()
        .store
        .tried(&notice, again_at().filter(|_| failure.as_ref().is_some_and(|error| error.code != Code::Forbidden)));
    let _ = change(&host, |channels| {
        if let Some(known) = channels.iter_mut().find(|known| known.name == channel.name) {
            known.last_error = failure.map(|error| error.message);
        }
    });
    channel.name
}
