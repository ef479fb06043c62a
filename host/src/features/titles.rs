//! A keeper of an earlier release gave its session no title. The mirror has the first prompt all the same.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use drover_protocol::format::json;
use drover_protocol::host::SessionView;
use drover_protocol::ids::SessionId;
use drover_protocol::session::event::{Body, Event};
use drover_protocol::session::title::title_of_prompt;

use crate::machines::Machines;
use crate::sessions::SessionHook;

/// The first prompt is among so many of a journal's first events.
const FIRST_EVENTS: u64 = 50;

pub struct MissingTitles {
    machines: Rc<Machines>,
    /// None for a session whose first events hold no prompt.
    found: RefCell<HashMap<SessionId, Option<String>>>,
}

impl MissingTitles {
    pub fn new(machines: &Rc<Machines>) -> Self {
        Self { machines: Rc::clone(machines), found: RefCell::default() }
    }

    fn title_in_mirror(&self, session_id: &SessionId) -> Option<String> {
        if let Some(known) = self.found.borrow().get(session_id) {
            return known.clone();
        }
        let (lines, last) = self.machines.events(session_id, 0, FIRST_EVENTS).ok()?;
        let title = lines.split(|&byte| byte == b'\n').find_map(|line| match json::parse::<Event>(line).ok()?.body {
            Body::User { message, prompt_id: Some(_), .. } => title_of_prompt(&message.content),
            _ => None,
        });
        if title.is_some() || last == FIRST_EVENTS {
            self.found.borrow_mut().insert(session_id.clone(), title.clone());
        }
        title
    }
}

impl SessionHook for MissingTitles {
    fn remove(&self, session_id: &SessionId) -> Vec<SessionId> {
        self.found.borrow_mut().remove(session_id);
        Vec::new()
    }

    fn add_to_view(&self, session: &mut SessionView) {
        if session.title.is_none() && session.turn > 0 {
            session.title = self.title_in_mirror(&session.session_id());
        }
    }
}
