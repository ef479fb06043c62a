//! What scenarios are played with: mock model APIs, a real sshd, and the checks of the outcome.
//!
//! The three main types are [`mock::MockModel`], which plays a scenario to a real agent; [`sshd::Sshd`], a box whose
//! network a test can cut; and [`expect::Problem`], a difference between what happened and what was expected.

pub mod check;
pub mod core_cases;
pub mod expect;
pub mod forge;
pub mod junit;
pub mod mock;
pub mod record;
pub mod sshd;
pub mod stranger;
