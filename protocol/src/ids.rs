//! A type for each kind of id, so that a function's arguments can't be swapped. On the wire each is a plain string,
//! and the fields of the wire's structs are `String`, as they were released.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::{Code, Error};

macro_rules! id_types {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(id: impl Into<String>) -> Self {
                Self(id.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl PartialEq<String> for $name {
            fn eq(&self, other: &String) -> bool {
                self.0 == *other
            }
        }
    )*};
}

id_types! {
    /// A ULID. It stays the same when the session moves.
    SessionId,
    /// What the user calls a machine.
    MachineName,
    /// A command that is sent again under the same id takes effect once.
    CommandId,
    /// A ULID, which one ask has for as long as it is open.
    AskId,
    /// A ULID that names one run of a workflow.
    RunId,
}

/// The caller's machine. In what the host stores, it is the laptop that the host runs on, or was moved from.
pub const LOCAL: &str = "local";

impl MachineName {
    pub fn local() -> Self {
        Self::new(LOCAL)
    }

    /// A command that names no machine means the local one.
    pub fn or_local(name: Option<String>) -> Self {
        name.map_or_else(Self::local, Self)
    }

    pub fn is_local(&self) -> bool {
        self.0 == LOCAL
    }
}

pub fn unknown_machine(name: &str) -> Error {
    Error::new(Code::UnknownMachine, format!("no machine is called \"{name}\""))
        .hint("drover machine ls lists them, and drover machine add NAME DEST adds one")
}
