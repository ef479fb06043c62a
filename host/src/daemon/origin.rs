//! Whose a command on the host's socket is, by the process that sends it. This guards against an agent's mistakes.
//! It is no barrier to a hostile process of the same user.

use drover_system::process::{self, Enclosure};

use super::Host;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    User,
    /// From inside the session with this id, or a job that it has started.
    Session(String),
    /// It may be an agent's, and has no session to take its rights from. The words say what it runs in.
    Unknown(&'static str),
}

impl Origin {
    /// A client that has no process id here is outside the host's namespace, and so in none of its sessions.
    pub fn of(host: &Host, client_pid: Option<u32>) -> Self {
        let Some(pid) = client_pid.filter(|&pid| pid > 0) else { return Self::User };
        let Some(enclosures) = process::enclosures(pid) else { return Self::Unknown("a process that has ended") };
        let mut marked = None;
        let mut is_in_job = false;
        for enclosure in &enclosures {
            match enclosure {
                Enclosure::Keeper { session_id, .. } if is_session(host, session_id) => {
                    return Self::Session(session_id.clone());
                }
                // A host in a scratch home is the agent's own, as any program is that it may run.
                Enclosure::Keeper { env, .. } if host.home.is_usual_for(env) => {
                    return Self::Unknown("a session of another host");
                }
                Enclosure::JobRunner(id) => match host.lock().store.starter_of(id) {
                    Ok(Some(session_id)) => return Self::Session(session_id),
                    Ok(None) => is_in_job = true,
                    Err(_) => return Self::Unknown("a job whose record can't be read"),
                },
                // The outermost counts, since a process can set any for its children.
                Enclosure::Marker(id) if is_session(host, id) => marked = Some(id.clone()),
                Enclosure::Marker(id) => marked = host.lock().store.starter_of(id).ok().flatten().or(marked),
                Enclosure::Keeper { .. } | Enclosure::Us => {}
            }
        }
        let has_marker = enclosures.iter().any(|it| matches!(it, Enclosure::Marker(_)));
        match marked {
            _ if has_marker && !is_in_job && enclosures.contains(&Enclosure::Us) => {
                Self::Unknown("a project's set-up or check, or an agent that has no session")
            }
            Some(session_id) => Self::Session(session_id),
            None => Self::User,
        }
    }
}

/// The sessions and jobs around the process that has started this host. None if that is the user's, or if the host is
/// in a scratch home, and so their own.
pub fn enclosing_ids(host: &Host, starter_pid: u32) -> Vec<String> {
    let enclosures = process::enclosures(starter_pid).unwrap_or_default();
    let is_own_job =
        |it: &Enclosure| matches!(it, Enclosure::JobRunner(id) if host.home.dir.join("local/jobs").join(id).exists());
    if !enclosures.iter().any(is_own_job) && Origin::of(host, Some(starter_pid)) == Origin::User {
        return Vec::new();
    }
    let id = |enclosure| match enclosure {
        Enclosure::Keeper { session_id: id, .. } | Enclosure::JobRunner(id) | Enclosure::Marker(id) => Some(id),
        Enclosure::Us => None,
    };
    let mut ids: Vec<String> = enclosures.into_iter().filter_map(id).collect();
    // A starter that has ended already shows none, and its session's marker is not inherited.
    ids.extend(ids.is_empty().then(|| "unknown".to_owned()));
    ids.dedup();
    ids
}

/// Also one that the mirror has yet to hear of.
fn is_session(host: &Host, id: &str) -> bool {
    let is_known = {
        let state = host.lock();
        state.owners.contains_key(id) || state.records.contains_key(id)
    };
    is_known || drover_system::clock::is_id(id) && host.home.dir.join("local/sessions").join(id).exists()
}
