//! The files that users write: a project's settings, scenarios and workflows.

pub mod project;
pub mod scenario;
pub mod workflow;
