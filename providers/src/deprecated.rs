//! The names of the first release that have changed. Nothing in drover uses them.

// An alias would make rustc warn, but would break `use Errand::*`.
#[deprecated(note = "use `AgentQuery`")]
pub use crate::provider::AgentQuery as Errand;
