//! Twenty sessions work on a box while its link and their processes are struck at random. Then what
//! the agents heard and said is compared with what the host holds. `scripts/chaos` runs it.
//!
//! The seed picks the work and the faults. The timing is the machine's, so no two runs are alike.

mod fault;
mod tally;
mod user;

use std::collections::BTreeMap;
use std::time::Instant;

use fastrand::Rng;

use self::fault::{Fault, Striker};
use self::tally::Tally;
use self::user::User;
use crate::rig::Rig;

const FAULTS_IN_CI: u64 = 50;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

#[test]
#[ignore = "needs sshd"]
fn nothing_is_lost_repeated_or_orphaned() {
    let (count, seed) = (setting("DROVER_FAULTS").unwrap_or(FAULTS_IN_CI), setting("DROVER_SEED").unwrap_or(1));
    println!("scripts/chaos {count} {seed}");
    let (rig, mut rng, began) = (Rig::on("openssh"), Rng::with_seed(seed), Instant::now());
    let faults = Fault::deal(count as usize, &mut rng);
    let mut user = User::start(&rig, faults.len(), rng.fork());
    let mut follower = rig.spawn(&["log", &user.sessions[0].name, "--follow", "--json"]);

    let (mut striker, mut struck) = (Striker::new(&rig, rng), BTreeMap::<Fault, usize>::new());
    for (fault, number) in faults.into_iter().zip(1..) {
        striker.strike(fault, &mut user);
        *struck.entry(fault).or_default() += 1;
        if number % 50 == 0 {
            println!("{number} faults in {} s", began.elapsed().as_secs());
        }
    }
    let has_settled = user.see_the_work_through();

    let (mut tally, logs) = (Tally::default(), user.read_logs());
    user.sessions.iter().zip(&logs).for_each(|(session, log)| tally.add_session(&rig, session, log));
    if tally.is_clean() {
        tally.add_follower(&logs[0], &mut follower);
    }
    drop(follower);
    tally.add_orphans(&rig, &user.sessions);
    println!("{struck:?}\n{tally}\n{} s in all", began.elapsed().as_secs());
    assert!(tally.is_clean() && has_settled, "settled: {has_settled}\n{}", tally.findings());
}
