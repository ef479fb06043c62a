//! A host, its links and a box's keepers, with fake time and no sockets, under seeded faults.
//!
//! The machine's state, the mux, the relay, the journal reader and the session are the real ones. The files
//! here stand in for the loops that give those their I/O, and take one small step at a time.
//!
//! `DROVER_SCHEDULES` sets how many schedules run, and `DROVER_SEED` runs and traces just one.

mod agent;
mod checks;
mod disk;
mod faults;
mod host;
mod keeper;
mod link;
mod sidecar;
mod user;
mod world;

use std::collections::BTreeMap;
use std::panic::catch_unwind;

use self::faults::Fault;
use self::world::World;

/// CI runs ten times as many.
const SCHEDULES: u64 = 1_000;
const SHARES: u64 = 4;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

fn play(seed: u64, is_traced: bool) -> Vec<Fault> {
    catch_unwind(|| World::new(seed, is_traced).play())
        .unwrap_or_else(|_| panic!("to trace it: DROVER_SEED={seed} cargo test --workspace --lib simulation::first"))
}

fn play_share(share: u64) {
    if let Some(seed) = setting("DROVER_SEED") {
        return drop(play(seed, true));
    }
    let seeds = (share..setting("DROVER_SCHEDULES").unwrap_or(SCHEDULES)).step_by(SHARES as usize);
    let schedules = seeds.clone().count();
    let mut fired = BTreeMap::<Fault, usize>::new();
    for fault in seeds.flat_map(|seed| play(seed, false)) {
        *fired.entry(fault).or_default() += 1;
    }
    println!("{schedules} schedules, {} faults: {fired:?}", fired.values().sum::<usize>());
    for fault in Fault::ALL {
        let count = fired.get(&fault).copied().unwrap_or(0);
        assert!(count >= schedules / 25, "{fault:?} struck only {count} times in {schedules} schedules");
    }
}

#[test]
fn first_quarter_of_the_fault_schedules_loses_nothing() {
    play_share(0);
}

#[test]
fn second_quarter_of_the_fault_schedules_loses_nothing() {
    play_share(1);
}

#[test]
fn third_quarter_of_the_fault_schedules_loses_nothing() {
    play_share(2);
}

#[test]
fn last_quarter_of_the_fault_schedules_loses_nothing() {
    play_share(3);
}
