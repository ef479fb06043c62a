//! The `drover` binary, run as users run it. Tests that need something installed are ignored, and
//! `scripts/test` runs them too. Those named `full_…` are for `.ci/full`.

mod access;
mod agent_upgrades;
mod bad_input;
mod conformance;
mod conversations;
mod delegation;
mod faces;
mod faults;
mod formats;
mod lanes;
mod limits;
mod listing;
mod logs;
mod packaging;
mod proxy;
mod results;
mod rig;
mod sandbox;
mod scenarios;
mod sdk;
mod sessions;
mod setup;
mod stand_ins;
mod streams;
mod terminal;
mod terminals;
mod transport;
mod trust;
mod wires;
mod workflows;
mod workspace;
