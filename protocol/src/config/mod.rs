//! The files that users write: a project's settings, recipes, scenarios and workflows.

pub mod project;
pub mod recipe;
pub mod scenario;
pub mod workflow;
