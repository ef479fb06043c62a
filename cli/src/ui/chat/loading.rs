//! Brings a session's events: the latest at once, and the earlier ones when the user wants them.

use std::time::Duration;

use drover_client::{Feed, Item};
use drover_protocol::Code;
use drover_protocol::host::{Log, SessionView};
use drover_protocol::session::event::{Body, Event, System};

use super::Chat;
use crate::ui::app::App;
use crate::ui::tasks::{Owned, Tasks};
use crate::ui::transcript::Transcript;

const RECENT_EVENTS: u64 = 2_000;
/// A session that the selection only passes is not loaded.
const LOAD_DELAY: Duration = Duration::from_millis(25);
/// Keys get their turn after so many events.
const EVENTS_AT_ONCE: usize = 16;

pub fn follow(tasks: &Tasks, session: &SessionView) -> Owned {
    let (tasks, mut session) = (tasks.clone(), session.clone());
    Owned::spawn(async move {
        tokio::time::sleep(LOAD_DELAY).await;
        let mut feed = Feed::of_log(
            &tasks.home,
            Log { session: session.id.clone(), after: 0, tail: Some(RECENT_EVENTS), follow: true },
        );
        for count in 1.. {
            match feed.next().await {
                Ok(Item::Event(raw)) => {
                    let Ok(mut event) = raw.parse() else { continue };
                    if let Body::Result(result) = &mut event.body {
                        *result = session.with_login_flags(result.clone());
                    }
                    let id = session.id.clone();
                    tasks
                        .update(move |app| {
                            if let Some(chat) = app.chat_of(&id) {
                                chat.add(event)
                            }
                        })
                        .await;
                }
                Ok(Item::View(view)) => session = *view,
                // The list shows that it is gone.
                Ok(Item::End) | Err(drover_protocol::Error { code: Code::UnknownSession, .. }) => return,
                Err(error) => return tasks.update(move |app| app.banner.fail(&error)).await,
            }
            if count % EVENTS_AT_ONCE == 0 {
                tokio::task::yield_now().await;
            }
        }
    })
}

impl Chat {
    fn add(&mut self, event: Event) {
        // An update from an earlier opening of this session may still have been on its way.
        if event.seq <= self.transcript.last_seq {
            return;
        }
        if matches!(
            event.body,
            Body::System(System::Queued { .. } | System::QueueEdited { .. } | System::Dequeued { .. })
        ) {
            self.queue_event_seq = event.seq;
        }
        self.transcript.add(event);
    }

    /// How many events come before those that are loaded.
    pub(super) fn earlier_events(&self) -> u64 {
        self.transcript.first_seq.saturating_sub(1)
    }

    /// `then` runs once they are there. Does nothing if there are none, or if they are on their way.
    pub(super) fn load_earlier(&mut self, tasks: &Tasks, dir: &str, then: fn(&mut App)) {
        let until = self.earlier_events();
        if self.loading_earlier.is_some() || until == 0 {
            return;
        }
        let (tasks, id, mut earlier) = (tasks.clone(), self.session_id.clone(), Transcript::new(dir));
        self.loading_earlier = Some(Owned::spawn(async move {
            let mut feed = Feed::of_log(&tasks.home, Log { session: id.clone(), after: 0, tail: None, follow: false });
            loop {
                match feed.next().await {
                    Ok(Item::Event(raw)) if raw.seq <= until => {
                        raw.parse().into_iter().for_each(|event| earlier.add(event))
                    }
                    Ok(Item::View(_)) => {}
                    Ok(Item::Event(_) | Item::End) => break,
                    Err(error) => return tasks.update(move |app| app.banner.fail(&error)).await,
                }
                if earlier.last_seq % EVENTS_AT_ONCE as u64 == 0 {
                    tokio::task::yield_now().await;
                }
            }
            let put_in_front = move |app: &mut App| {
                if let Some(chat) = app.chat_of(&id).filter(|chat| chat.earlier_events() == until) {
                    chat.view.shift(chat.transcript.put_in_front(earlier));
                    chat.loading_earlier = None;
                    then(app);
                }
            };
            tasks.update(put_in_front).await;
        }));
    }
}
