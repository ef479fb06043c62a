//! The task that finds what is worth a notification, and delivers each when it is due.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::config::workflow::RunView;
use drover_protocol::domain::notify::{Channel, ChannelKind, Notification, Occasion};
use drover_protocol::format::json;
use drover_protocol::host::Change;
use drover_protocol::ids::SessionId;
use drover_protocol::session::event::Event;
use drover_protocol::{Code, Millis, Result};
use drover_system::clock;
use drover_system::log::OrLog;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::{Notifier, causes};
use crate::sessions::SessionHook;
use crate::store::{Notice, Store};
use crate::tasks;

/// A webhook's waits double from a second, so these tries span about an hour.
const WEBHOOK_TRIES: u32 = 13;
/// How far a box's clock may be behind before its new events are taken for old ones.
const CLOCK_SKEW_MS: Millis = 10 * 60 * 1000;
/// How long a channel waits if its try can't be stored.
const STORE_RETRY_DELAY: Duration = Duration::from_secs(5);

/// Forgets how far a session has been looked at, when it is removed.
pub struct CursorCleanup(Rc<Store>);

impl CursorCleanup {
    pub fn new(store: &Rc<Store>) -> Self {
        Self(Rc::clone(store))
    }
}

impl SessionHook for CursorCleanup {
    fn remove(&self, session_id: &SessionId) -> Vec<SessionId> {
        self.0.forget_noticed(session_id).or_log("forget the notifications of a removed session");
        Vec::new()
    }
}

impl Notifier {
    /// `all_runs` gives the runs of workflows as they stand.
    pub fn start(self: &Rc<Self>, all_runs: impl Fn() -> Vec<RunView> + 'static) {
        self.all_runs.get_or_init(|| Box::new(all_runs));
        let notifier = Rc::clone(self);
        tasks::supervise(tracing::info_span!("notify"), move || Rc::clone(&notifier).watch());
    }

    /// For what happens to the host itself.
    pub fn announce(&self, notification: &Notification) {
        let store = |channels: Vec<Channel>| {
            self.store.notice(&[], &addressed(std::slice::from_ref(notification), channels.iter()), clock::now())
        };
        self.channels().and_then(store).or_log("store a notification");
        self.announced.notify_one();
    }

    /// Each channel has at most one delivery under way, so its notifications keep their order, and no channel waits
    /// for another.
    async fn watch(self: Rc<Self>) {
        let mut laptops = self.machines.laptops.subscribe();
        let mut changes = self.changes.subscribe();
        self.store.forget_notices(None, clock::now()).or_log("forget old notifications");
        let mut changed: HashSet<SessionId> = self.machines.session_ids().into_iter().collect();
        let mut changed_runs = self.runs();
        let mut busy_channels = HashSet::new();
        let mut deliveries = JoinSet::new();
        loop {
            let channels = self.channels().or_log("read the channels").unwrap_or_default();
            for session_id in changed.drain().filter(|_| !channels.is_empty()) {
                self.store_new_notifications(&session_id, &channels).await.or_log("store a notification");
            }
            for run in changed_runs.drain(..) {
                self.store_notifications_of_run(&run, &channels).or_log("store a notification");
            }
            let mut next_due: Option<Millis> = None;
            for channel in channels {
                let waits_for_laptop =
                    self.laptop_of(&channel).is_some_and(|name| self.machines.laptops.get(&name).is_err());
                if busy_channels.contains(&channel.name) || waits_for_laptop {
                    continue;
                }
                let next = self.store.next_notice(&channel.name).or_log("read the next notification");
                let Some(notice) = next.flatten() else { continue };
                if notice.due_at <= clock::now() {
                    busy_channels.insert(channel.name.clone());
                    deliveries.spawn_local(Rc::clone(&self).try_once(channel, notice).in_current_span());
                } else {
                    next_due = Some(next_due.map_or(notice.due_at, |due| due.min(notice.due_at)));
                }
            }
            tokio::select! {
                change = changes.recv() => match change.as_deref() {
                    Ok(Change::Session { session }) => {
                        changed.insert(session.session_id());
                    }
                    Ok(Change::Workflow { run }) => changed_runs.push(run.clone()),
                    Ok(_) => {}
                    Err(_) => {
                        changed.extend(self.machines.session_ids());
                        changed_runs = self.runs();
                    }
                },
                Some(Ok(name)) = deliveries.join_next() => {
                    busy_channels.remove(&name);
                }
                () = self.announced.notified() => {}
                _ = laptops.changed() => {}
                () = clock::sleep_until(next_due) => {}
            }
        }
    }

    async fn store_new_notifications(&self, session_id: &SessionId, channels: &[Channel]) -> Result<()> {
        let Some((machine, mut session)) = self.machines.summary(session_id) else { return Ok(()) };
        session.asks = self.sessions.view(session_id).map(|view| view.asks).unwrap_or_default();
        let looked_until = self.store.noticed(session_id)?;
        let mut cursor = looked_until.unwrap_or(0);
        let has_new_result = session.result_seq > cursor;
        let mut events = Vec::new();
        if has_new_result {
            // The summary may be ahead of the events. If the link drops first, this runs again when it is back.
            if self.machines.event(session_id, session.last_seq).await.is_none() {
                return Ok(());
            }
            events = self.results_and_system_events(session_id, cursor, session.last_seq).await?;
            cursor = session.last_seq;
        }
        if looked_until.is_none() {
            // A machine that is added brings its whole history.
            let since =
                channels.iter().map(|channel| channel.added_at).max().unwrap_or(0).saturating_sub(CLOCK_SKEW_MS);
            events.retain(|event| event.at >= since);
        }
        let causes = causes::causes(&machine, &session, &events, clock::now());
        let found = addressed(&causes, channels.iter());
        if !has_new_result && found.is_empty() {
            return Ok(());
        }
        self.store.notice(&[(session_id.clone(), cursor)], &found, clock::now())
    }

    fn store_notifications_of_run(&self, run: &RunView, channels: &[Channel]) -> Result<()> {
        let causes = causes::causes_of_run(run, clock::now());
        let found = addressed(&causes, channels.iter().filter(|it| run.ended_at.is_none_or(|at| at >= it.added_at)));
        if found.is_empty() { Ok(()) } else { self.store.notice(&[], &found, clock::now()) }
    }

    async fn results_and_system_events(
        &self,
        session_id: &SessionId,
        mut after: u64,
        until: u64,
    ) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        while after < until {
            let (lines, last) = self.machines.lines(session_id, after, until).await?;
            let wanted = lines
                .split(|&byte| byte == b'\n')
                .filter(|line| line.starts_with(br#"{"type":"result""#) || line.starts_with(br#"{"type":"system""#));
            events.extend(wanted.filter_map(|line| json::parse::<Event>(line).ok()));
            after = if last > after { last } else { until };
            tokio::task::yield_now().await;
        }
        Ok(events)
    }

    /// The try is stored first. So if the host dies during it, a command or a desktop notification is never repeated,
    /// and a webhook is repeated under the same key. Returns the channel's name.
    async fn try_once(self: Rc<Self>, channel: Channel, notice: Notice) -> String {
        // A program that reads a webhook is told of every ask. A person is spared those that have been answered.
        let is_for_program = matches!(channel.way, ChannelKind::Webhook { .. } | ChannelKind::Command { .. });
        let is_outdated =
            !is_for_program && notice.notification.ask_id.as_ref().is_some_and(|id| self.open_asks_with(id).is_empty());
        let may_repeat = !is_outdated && channel.way.address().is_some() && notice.tries + 1 < WEBHOOK_TRIES;
        let next_try = || may_repeat.then(|| clock::now() + (1000 << notice.tries));
        if self.store.tried(&notice, next_try()).or_log("store a try at a notification").is_none() {
            tokio::time::sleep(STORE_RETRY_DELAY).await;
            return channel.name;
        }
        if is_outdated {
            return channel.name;
        }
        let outcome = tasks::catch_panic(self.deliver(&channel, notice.notification.clone())).await;
        let is_worth_repeating = outcome.as_ref().is_err_and(|error| error.code != Code::Forbidden);
        self.store.tried(&notice, next_try().filter(|_| is_worth_repeating)).or_log("store a try at a notification");
        self.note_outcome(&channel.name, &outcome);
        outcome.or_log(&format!("notify through {}", channel.name));
        channel.name
    }
}

/// Each cause with the name of each channel that wants it.
fn addressed<'a>(
    causes: &'a [Notification],
    channels: impl Iterator<Item = &'a Channel>,
) -> Vec<(&'a str, &'a Notification)> {
    let for_channel = |channel: &'a Channel| {
        let wanted = causes.iter().filter(|cause| {
            cause.occasion == Occasion::Paired
                || channel.occasions.is_empty()
                || channel.occasions.contains(&cause.occasion)
        });
        wanted.map(|cause| (channel.name.as_str(), cause))
    };
    channels.flat_map(for_channel).collect()
}
