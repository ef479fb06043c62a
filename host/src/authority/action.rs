//! What a request comes to. An MCP tool and its twin on the command line come to the same action.

use drover_capabilities::Access;
use drover_protocol::Error;
use drover_protocol::lane::Home;

use crate::access::policy::Inputs;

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
    /// It changes nothing.
    Read,
    /// Sends a session's answer and diff to the requester's machine.
    ReadSession(Other),
    Start(NewSession),
    Prompt {
        session: Other,
        /// The cap of the family that it would pass.
        cap: Option<Error>,
    },
    /// Also pausing, interrupting, and removing where no work is lost.
    Stop(Other),
    /// Changes a session's files, its conversation or its model.
    Change(Other),
    Land(Landing),
    /// Runs programs that nothing asks about. The requester's own machine is the only one unless `elsewhere`.
    RunPrograms {
        elsewhere: bool,
    },
    Borrow(Inputs<'a>),
    /// No session's rights cover it, for this reason.
    Exceptional(&'static str),
    /// It gives an approval, or changes what needs one.
    UserOnly,
    /// Nobody has decided who may give this command.
    Undecided,
}

/// The session that a request is about.
#[derive(Debug, Clone, PartialEq)]
pub struct Other {
    pub name: String,
    pub machine: String,
    pub relation: Relation,
    /// The looser of its record and its machine's word.
    pub access: Access,
    pub sandboxed: bool,
    pub approved_from: Option<String>,
}

/// To the requester.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Itself,
    Descendant,
    Stranger,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NewSession {
    pub machine: String,
    pub access: Access,
    pub sandboxed: bool,
    /// Settings that no mode holds in check, such as arguments for the agent.
    pub unchecked_settings: Vec<&'static str>,
    /// The user has neither supplied nor approved its scenario.
    pub has_unseen_scenario: bool,
    pub cap: Option<Error>,
    /// The session whose conversation and folder it takes over.
    pub source: Option<Other>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Landing {
    pub session: Other,
    pub home: Home,
    /// It skips the checks, or names a checkout of its own.
    pub is_irregular: bool,
}
