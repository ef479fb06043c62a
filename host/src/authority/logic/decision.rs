//! The one place that decides a request which doesn't come from the user.

use drover_capabilities::Access;
use drover_protocol::ids::MachineName;
use drover_protocol::{Code, Error};

use super::action::{Action, Channel, Landing, NewSession, Relation, Requester, TargetSession};
use crate::authority::access::policy::{self, Ruling};
use crate::sessions::tighter;

/// What the user has set.
#[derive(Debug, Default)]
pub struct Policy {
    /// Sessions on the first machine may start and direct others on the second.
    pub routes: Vec<(String, String)>,
    /// The rules and caps were lost, and the user has not accepted that yet.
    pub is_lost: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Allow,
    Ask(Question),
    Deny(Error),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    /// Why the user is asked.
    pub reason: String,
    /// The route that would spare the ask, which `always` opens.
    pub route: Option<(String, String)>,
}

/// Why a request is not simply allowed.
enum Objection {
    BeyondRights(Error),
    Ask(Question),
    Deny(Error),
}

type Check = Result<(), Objection>;

pub fn authorize(requester: &Requester, channel: Channel, action: &Action, policy: &Policy) -> Verdict {
    match (Checker { requester, channel, policy }).check(action) {
        Ok(()) => Verdict::Allow,
        Err(Objection::BeyondRights(error)) if channel == Channel::CommandLine => {
            Verdict::Ask(Question { reason: error.message, route: None })
        }
        Err(Objection::BeyondRights(error) | Objection::Deny(error)) => Verdict::Deny(error),
        Err(Objection::Ask(question)) => Verdict::Ask(question),
    }
}

fn beyond_rights(reason: impl Into<String>) -> Check {
    Err(Objection::BeyondRights(Error::new(Code::Forbidden, reason)))
}

fn ask(reason: impl Into<String>) -> Check {
    Err(Objection::Ask(Question { reason: reason.into(), route: None }))
}

fn within_cap(cap: &Option<Error>) -> Check {
    cap.clone().map_or(Ok(()), |error| Err(Objection::BeyondRights(error)))
}

struct Checker<'a> {
    requester: &'a Requester,
    channel: Channel,
    policy: &'a Policy,
}

impl Checker<'_> {
    fn check(&self, action: &Action) -> Check {
        match action {
            Action::Read => Ok(()),
            Action::ReadSession(session) | Action::Stop(session) => self.directs(session),
            Action::Start(new) => self.start(new),
            Action::Prompt { session, cap } => {
                self.directs(session)?;
                self.is_no_looser(session.access, session.sandboxed)?;
                within_cap(cap)
            }
            Action::Change(session) => self.change(session),
            Action::Land(landing) => self.land(landing),
            Action::RunPrograms { elsewhere: true } => beyond_rights("it runs programs on another machine"),
            Action::RunPrograms { .. } if self.requester.is_unrestricted() => Ok(()),
            Action::RunPrograms { .. } => beyond_rights("it runs programs that the session's mode would not limit"),
            Action::Borrow(inputs) => self.borrow(inputs),
            Action::Exceptional(reason) => beyond_rights(*reason),
            Action::UserOnly => self.refuse("that is for the user to decide"),
        }
    }

    fn refuse(&self, reason: &str) -> Check {
        let message = format!("{reason}, and this runs in the session {}", self.requester.name);
        Err(Objection::Deny(Error::new(Code::Forbidden, message).hint("run it in a terminal of your own")))
    }

    fn has_route_to(&self, machine: &MachineName) -> bool {
        self.policy.routes.iter().any(|(from, to)| self.requester.machine == *from && machine == to)
    }

    fn directs(&self, session: &TargetSession) -> Check {
        let own_machine = &self.requester.machine;
        let is_in_reach = session.machine == *own_machine
            || self.requester.is_recorded && self.has_route_to(&session.machine)
            || session.approved_from.as_ref() == Some(own_machine);
        match session.relation {
            // The same error as for a session that doesn't exist, so that the agent learns nothing of it.
            Relation::Stranger if self.channel == Channel::Tool => Err(Objection::Deny(no_such_child(&session.name))),
            Relation::Stranger => beyond_rights(format!("{} did not start {}", self.requester.name, session.name)),
            _ if is_in_reach => Ok(()),
            _ => {
                let machine = &session.machine;
                let message = format!("{} is on {machine}, and {own_machine} has no route there", session.name);
                let hint = format!("have the user run: drover delegation allow {own_machine} {machine}");
                Err(Objection::BeyondRights(Error::new(Code::Forbidden, message).hint(hint)))
            }
        }
    }

    fn is_no_looser(&self, access: Access, sandboxed: bool) -> Check {
        let own = self.requester;
        if tighter(access, own.access) != access {
            let whose =
                if self.channel == Channel::Tool { "your own".to_owned() } else { format!("that of {}", own.name) };
            return beyond_rights(format!("the mode {} is looser than {whose}, {}", access.name(), own.access.name()));
        }
        if own.sandboxed && !sandboxed {
            return beyond_rights("it would work outside the sandbox");
        }
        Ok(())
    }

    fn start(&self, new: &NewSession) -> Check {
        let own = self.requester;
        if let Some(source) = &new.source {
            self.directs(source)?;
        }
        self.is_no_looser(new.access, new.sandboxed)?;
        within_cap(&new.cap)?;
        if !new.unchecked_settings.is_empty() && !own.is_unrestricted() {
            return beyond_rights(format!(
                "the session's mode would not limit this: {}",
                new.unchecked_settings.join(", ")
            ));
        }
        if new.machine != own.machine {
            if !self.has_route_to(&new.machine) {
                let reason = format!("{} has no route to {}", own.machine, new.machine);
                return Err(Objection::Ask(Question {
                    reason,
                    route: Some((own.machine.to_string(), new.machine.to_string())),
                }));
            }
            if !own.is_recorded {
                return ask(format!(
                    "this host did not start {}, so it can't confirm the mode that {} reports",
                    own.name, own.machine
                ));
            }
            if new.has_unseen_scenario {
                return ask("it brings a scenario that you have not seen");
            }
        }
        if self.policy.is_lost { ask("your caps on delegation were lost with the host's database") } else { Ok(()) }
    }

    fn change(&self, session: &TargetSession) -> Check {
        self.directs(session)?;
        self.is_no_looser(session.access, session.sandboxed)?;
        // The session's files may be the requester's own, so its mode has to allow edits.
        match self.requester.access {
            Access::Edit | Access::Full => Ok(()),
            access => beyond_rights(format!("the mode {} allows no changes without an ask", access.name())),
        }
    }

    fn land(&self, Landing { session, home, is_irregular }: &Landing) -> Check {
        self.directs(session)?;
        if self.requester.access == Access::Plan {
            beyond_rights("the mode plan allows no changes")
        } else if *is_irregular {
            beyond_rights("it skips the checks, or names the checkout itself")
        } else if self.requester.machine != home.machine {
            ask("the checkout is on another machine")
        } else if !self.requester.is_unrestricted() {
            ask("it changes the base")
        } else {
            Ok(())
        }
    }

    fn borrow(&self, inputs: &policy::Inputs) -> Check {
        let own = self.requester;
        if self.policy.is_lost {
            return Err(Objection::Deny(Error::new(Code::Denied, "the rules were lost with the host's database")));
        }
        let request = policy::Request {
            target: inputs.target,
            scopes: inputs.scopes,
            agent: &own.agent,
            machine: &own.machine,
            is_read_only: own.access == Access::Plan,
        };
        let depends_on_what_its_machine_says =
            inputs.target.project_id.is_some() || inputs.rules.iter().any(|it| it.agent.is_some());
        match policy::decide(&request, inputs.rules, inputs.project_rules, inputs.grants, inputs.now) {
            Ruling::Allow if depends_on_what_its_machine_says && !own.is_recorded => {
                ask("this host did not start the session")
            }
            Ruling::Standing(_) | Ruling::Allow => Ok(()),
            Ruling::Ask => ask("no rule allows it"),
            Ruling::Deny(why) => Err(Objection::Deny(Error::new(Code::Denied, why))),
        }
    }
}

pub fn no_such_child(name: &str) -> Error {
    Error::new(Code::UnknownSession, format!("you have no child called {name:?}")).hint("list_agents names them")
}
