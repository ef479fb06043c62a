//! What a request would do. An MCP tool and the command that does the same are one action.

use drover_capabilities::Access;
use drover_protocol::Error;
use drover_protocol::domain::lane::Home;
use drover_protocol::ids::{MachineName, SessionId};

use crate::authority::access::policy::Inputs;

/// How a request has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    /// As a call of one of drover's tools, on the session's link. A tool refuses what is beyond the session's rights.
    Tool,
    /// On the host's socket. What is beyond the session's rights becomes an ask.
    CommandLine,
}

#[derive(Debug)]
pub enum Action<'a> {
    /// Changes nothing.
    Read,
    /// Sends a session's answer and diff to the requester's machine.
    ReadSession(TargetSession),
    Start(NewSession),
    Prompt {
        session: TargetSession,
        /// The error for a cap on the session's family, if the prompt would exceed one.
        cap: Option<Error>,
    },
    /// Also pausing, interrupting, and removing where no work is lost.
    Stop(TargetSession),
    /// Changes a session's files, its conversation or its model.
    Change(TargetSession),
    Land(Landing),
    /// Runs programs that nothing asks about. `elsewhere` means on another machine than the requester's.
    RunPrograms {
        elsewhere: bool,
    },
    Borrow(Inputs<'a>),
    /// No session's rights cover it, for this reason.
    Exceptional(&'static str),
    /// Gives an approval, or changes what needs one.
    UserOnly,
}

/// The session that makes a request.
#[derive(Debug, Clone, PartialEq)]
pub struct Requester {
    pub id: SessionId,
    pub name: String,
    /// Taken from the link that the session came on, so a box can't forge it.
    pub machine: MachineName,
    pub agent: String,
    /// The tighter of the recorded mode and the one that its machine reports.
    pub access: Access,
    pub sandboxed: bool,
    /// False for a session that this host did not start on its box. Its rights then count only on that box.
    pub is_recorded: bool,
}

impl Requester {
    /// Whether it can do by itself all that its user can on its machine.
    pub fn is_unrestricted(&self) -> bool {
        self.access == Access::Full && !self.sandboxed
    }
}

/// The session that a request is about.
#[derive(Debug, Clone, PartialEq)]
pub struct TargetSession {
    pub name: String,
    pub machine: MachineName,
    pub relation: Relation,
    /// The looser of the recorded mode and the one that its machine reports.
    pub access: Access,
    pub sandboxed: bool,
    pub approved_from: Option<MachineName>,
}

/// How a session is related to the requester.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Itself,
    Descendant,
    Stranger,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NewSession {
    pub machine: MachineName,
    pub access: Access,
    pub sandboxed: bool,
    /// Settings that can run a program or use a login in any mode, such as arguments for the agent.
    pub unchecked_settings: Vec<&'static str>,
    /// The user has neither supplied nor approved its scenario.
    pub has_unseen_scenario: bool,
    pub cap: Option<Error>,
    /// The session whose conversation and folder it takes over.
    pub source: Option<TargetSession>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Landing {
    pub session: TargetSession,
    pub home: Home,
    /// It skips the checks, or names a checkout of its own.
    pub is_irregular: bool,
}
