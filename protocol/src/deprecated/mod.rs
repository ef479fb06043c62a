//! The paths of the first release that have moved or been renamed. Nothing in drover uses them.
//!
//! rustc ignores `#[deprecated]` on a `pub use`, so structs are kept as type aliases, for which it warns. It also warns
//! when an old module is imported. Enums and tuple structs have to be re-exported, since an alias would break
//! `use Enum::*` and `Tuple(…)`.

pub mod modules;

pub mod in_broker {
    #[deprecated(note = "use `session::event::BrokerCall`")]
    pub type Call = crate::session::event::BrokerCall;
}

pub mod in_sidecar {
    #[deprecated(note = "use `session::prompt::Attachment`")]
    pub type Attachment = crate::session::prompt::Attachment;

    #[deprecated(note = "use `drover_protocol::Env`")]
    pub type Env = crate::Env;

    #[deprecated(note = "use `RepoContents`")]
    pub type Holdings = crate::commands::sidecar::RepoContents;

    #[deprecated(note = "use `session::launch::Launch`")]
    pub type Launch = crate::session::launch::Launch;

    #[deprecated(note = "use `session::prompt::PromptInput`")]
    pub type Words = crate::session::prompt::PromptInput;
}
