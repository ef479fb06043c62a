//! Whose a command on the host's socket is, by the process that sends it. This guards against an agent's mistakes.
//! It is no barrier to a hostile process of the same user.

use drover_protocol::ids::SessionId;
use drover_system::clock;
use drover_system::home::Home;
use drover_system::log::OrLog;
use drover_system::process::{self, Enclosure};
use serde::{Deserialize, Serialize};

use crate::store::Store;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    User,
    /// From inside this session, or from a job that it has started.
    Session(SessionId),
    /// It may be an agent's, but has no session to take its rights from. The text says what it runs in.
    Unknown(String),
}

pub struct OriginFinder<'a> {
    pub home: &'a Home,
    pub store: &'a Store,
    pub is_known_session: &'a dyn Fn(&str) -> bool,
}

impl OriginFinder<'_> {
    /// A client that has no process id here is outside the host's namespace, and so in none of its sessions.
    pub fn origin_of(&self, client_pid: Option<u32>) -> Origin {
        let Some(pid) = client_pid.filter(|&pid| pid > 0) else { return Origin::User };
        let Some(enclosures) = process::enclosures(pid) else {
            return Origin::Unknown("a process that has ended".into());
        };
        let mut marked_session = None;
        let mut is_in_job = false;
        for enclosure in &enclosures {
            match enclosure {
                Enclosure::Keeper { session_id, .. } if self.is_session(session_id) => {
                    return Origin::Session(SessionId::new(session_id));
                }
                // Only the user's usual host is guarded. One in a scratch home is the agent's own to use.
                Enclosure::Keeper { env, .. } if self.home.is_usual_for(env) => {
                    return Origin::Unknown("a session of another host".into());
                }
                Enclosure::JobRunner(id) => match self.store.starter_of(id) {
                    Ok(Some(session_id)) => return Origin::Session(session_id),
                    Ok(None) => is_in_job = true,
                    Err(_) => return Origin::Unknown("a job whose record can't be read".into()),
                },
                // The outermost marker counts, since a process can set any for its children.
                Enclosure::Marker(id) if self.is_session(id) => marked_session = Some(SessionId::new(id)),
                Enclosure::Marker(id) => {
                    let starter = self.store.starter_of(id).or_log("read who started a job").flatten();
                    marked_session = starter.or(marked_session);
                }
                Enclosure::Keeper { .. } | Enclosure::Us => {}
            }
        }
        let has_marker = enclosures.iter().any(|it| matches!(it, Enclosure::Marker(_)));
        if has_marker && !is_in_job && enclosures.contains(&Enclosure::Us) {
            return Origin::Unknown("a project's set-up or check, or an agent that has no session".into());
        }
        marked_session.map_or(Origin::User, Origin::Session)
    }

    /// The ids of the sessions and jobs around the process that has started this host. Empty if that process is the
    /// user's, or if the host is in a scratch home.
    pub fn enclosing_ids(&self, starter_pid: u32) -> Vec<String> {
        let enclosures = process::enclosures(starter_pid).unwrap_or_default();
        let is_own_job = |it: &Enclosure| matches!(it, Enclosure::JobRunner(id) if self.home.dir.join("local/jobs").join(id).exists());
        if !enclosures.iter().any(is_own_job) && self.origin_of(Some(starter_pid)) == Origin::User {
            return Vec::new();
        }
        let id = |enclosure| match enclosure {
            Enclosure::Keeper { session_id: id, .. } | Enclosure::JobRunner(id) | Enclosure::Marker(id) => Some(id),
            Enclosure::Us => None,
        };
        let mut ids: Vec<String> = enclosures.into_iter().filter_map(id).collect();
        // The starter has ended already, so its session can't be told.
        if ids.is_empty() {
            ids.push("unknown".to_owned());
        }
        ids.dedup();
        ids
    }

    /// Also true for a local session that the mirror has yet to hear of.
    fn is_session(&self, id: &str) -> bool {
        (self.is_known_session)(id) || clock::is_id(id) && self.home.dir.join("local/sessions").join(id).exists()
    }
}
