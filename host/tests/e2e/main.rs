//! The `drover` binary, run as users run it. Tests that need something installed are ignored, and
//! `scripts/test` runs them too. Those named `full_…` are for `.ci/full`.

#[allow(dead_code, unused_imports)]
mod rig;
mod scenarios;
