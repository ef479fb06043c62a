//! Twenty sessions work on a box, beside lanes, workflows and delegations, while its link, their processes and their
//! files are struck at random. Then what the agents heard, said and did is compared with what the host holds.
//! `scripts/chaos` runs it.
//!
//! The seed picks the work and the faults. The timing is the machine's, so no two runs are alike.

mod damage;
mod fault;
mod rounds;
mod small_disk;
mod tally;
mod user;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Instant;

use fastrand::Rng;

use self::fault::{Fault, Striker};
use self::rounds::{Kind, Rounds};
use self::small_disk::SmallDisk;
use self::tally::Tally;
use self::user::User;
use crate::lanes::{at_home, with_repo};
use crate::rig::{Rig, Running};

const FAULTS_IN_CI: u64 = 50;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

#[test]
#[ignore = "needs sshd and user namespaces"]
fn nothing_is_lost_repeated_or_orphaned() {
    strike_and_count(with_repo(Rig::on("openssh")));
}

#[test]
#[ignore = "needs sshd and user namespaces"]
fn nothing_is_lost_either_with_the_host_on_another_box() {
    strike_and_count(with_repo(Rig::on("openssh")).with_host_on_hub());
}

fn strike_and_count(mut rig: Rig) {
    let (count, seed) = (setting("DROVER_FAULTS").unwrap_or(FAULTS_IN_CI), setting("DROVER_SEED").unwrap_or(1));
    println!("scripts/chaos {count} {seed}");
    let (mut rng, began) = (Rng::with_seed(seed), Instant::now());
    let faults = Fault::deal(count as usize, &mut rng);
    let disk = SmallDisk::mount(&mut rig, 64 + faults.len() / 4);
    let mut user = User::start(&rig, faults.len(), rng.fork());
    let mut follower = rig.spawn(&["log", &user.sessions[0].name, "--follow", "--json"]);

    let (rounds, mut tally) = (Rounds::prepare(&rig), Tally::default());
    let (mut striker, mut struck) = (Striker::new(&rig, &rounds, &disk, rng), BTreeMap::<Fault, usize>::new());
    std::thread::scope(|threads| {
        threads.spawn(|| rounds.play(&[Kind::Lane]));
        threads.spawn(|| rounds.play(&[Kind::Workflow, Kind::Delegation]));
        let striking = catch_unwind(AssertUnwindSafe(|| {
            for (fault, number) in faults.into_iter().zip(1..) {
                striker.strike(fault, &mut user, &mut tally);
                *struck.entry(fault).or_default() += 1;
                if number % 50 == 0 {
                    println!("{number} faults in {} s", began.elapsed().as_secs());
                }
            }
        }));
        // The rounds would go on for ever.
        rounds.end();
        striking.unwrap_or_else(|panic| resume_unwind(panic));
    });
    let has_settled = user.see_the_work_through();

    // A new sidecar clears away the lanes that were half made. A start that went unacknowledged may have made a session.
    rig.run(&["machine", "upgrade", "box"]).ok();
    let is_extra = |id: &&str| user.sessions.iter().all(|session| session.id != *id);
    while let Some(id) = rig.sessions().iter().filter_map(|session| session["id"].as_str()).find(is_extra) {
        rounds.remove(id, &["--force"]);
    }
    tally.add_rounds(&rig, &rounds, &damage::root_of(&rig, &user.sessions[0]));

    let logs = user.read_logs();
    user.sessions.iter().zip(&logs).for_each(|(session, log)| tally.add_session(&rig, session, log));
    if tally.is_clean() {
        tally.add_follower(&logs[0], &mut follower);
    }
    drop(follower);
    // A host on a box would stay, as it should.
    rig.run(&["host", "move", "local"]).ok();
    tally.add_orphans(&rig, &user.sessions);
    println!("{struck:?}\n{tally}\n{} s in all", began.elapsed().as_secs());
    assert!(tally.is_clean() && has_settled, "settled: {has_settled}\n{}", tally.findings());
}

#[test]
#[ignore = "needs sshd"]
fn the_tally_counts_each_loss_repeat_and_orphan_of_a_round() {
    let rig = with_repo(Rig::on("openssh"));
    let rounds = Rounds::prepare(&rig);
    rounds.end();
    rounds.play(&[Kind::Lane, Kind::Workflow, Kind::Delegation]);
    let counts_after = |mischief: &str| {
        at_home(&rig, mischief);
        let mut tally = Tally::default();
        tally.add_rounds(&rig, &rounds, &rig.path("root"));
        at_home(
            &rig,
            "git reset -q --hard landed; git reflog expire --expire=all main; cp ../effects ../shared/rounds",
        );
        assert_eq!(tally.is_clean(), tally.counts() == [0; 3], "{}", tally.findings());
        tally.counts()
    };
    assert_eq!(counts_after("git tag landed; cp ../shared/rounds/effects .."), [0, 0, 0]);
    for effect in ["/agent", "/two"] {
        assert_eq!(counts_after(&format!("sed -i '\\,{effect},d' ../shared/rounds/effects")), [1, 0, 0]);
        assert_eq!(counts_after(&format!("sed -i '\\,{effect},p' ../shared/rounds/effects")), [0, 1, 0]);
    }
    // The base then has a tree that passed no check, which counts as lost too.
    assert_eq!(counts_after("git rm -qr work; touch more; git add more; git commit -qm Lose"), [2, 0, 0]);
    assert_eq!(counts_after("sed -i p work/*; git commit -qam Repeat"), [1, 1, 0]);
    let daemons = Kind::ALL.map(|kind| {
        let mut daemon = std::process::Command::new("sleep");
        daemon.arg(kind.daemon_argument()).envs(&rig.env);
        Running::start(daemon)
    });
    assert_eq!(counts_after("mkdir -p ../root/lanes/left"), [0, 0, daemons.len() + 1]);
}
