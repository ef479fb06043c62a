//! The faults that damage a machine, and what must work right after each.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use drover_system::socket;
use fastrand::Rng;
use rustix::process::Signal;

use super::small_disk::SmallDisk;
use super::tally::Tally;
use super::user::Session;
use crate::rig::{Rig, kill, prompts_in, wait_for_file};

/// The box's state folder, which holds this session.
pub fn root_of(rig: &Rig, session: &Session) -> PathBuf {
    rig.session_dir(&session.id).ancestors().nth(2).unwrap().to_owned()
}

/// A file that appears meanwhile is no reason to leave the others.
pub fn delete(folder: &Path) {
    while fs::remove_dir_all(folder).is_err() && folder.exists() {}
}

/// Those of the box, of the host and of its local sessions.
pub fn clean_sockets(box_root: &Path, disk: &SmallDisk) {
    delete(&socket::dir_for(box_root, 32).unwrap());
    assert!(disk.state.join("run").is_dir(), "the host's sockets are elsewhere");
    ["run", "local/run"].iter().for_each(|folder| delete(&disk.state.join(folder)));
}

/// Breaks a line that the host has stored.
pub fn spoil_a_byte(rig: &Rig, session: &Session, rng: &mut Rng) {
    let log = rig.run(&["log", &session.name, "--json"]).ok().stdout;
    let newlines: Vec<usize> = log[..log.len() / 2].match_indices('\n').map(|(at, _)| at).collect();
    let offset = rng.choice(newlines).map_or(0, |newline| newline + rng.usize(..40));
    let journal = fs::File::options().write(true).open(rig.session_dir(&session.id).join("journal.ndjson")).unwrap();
    journal.write_all_at(&[[0, 0xff][rng.usize(..2)]], offset as u64).unwrap();
}

pub fn truncate_private_file(rig: &Rig, session: &Session, rng: &mut Rng) {
    let file = fs::File::options().write(true).open(rig.session_dir(&session.id).join("private.ndjson")).unwrap();
    file.set_len(rng.u64(..file.metadata().unwrap().len().max(1))).unwrap();
}

/// Starts a session that runs these scripts in its first turns, and stays in each. Returns its id once it is in the
/// first, which leaves a daemon.
fn start_extra(rig: &Rig, machine: &str, name: &str, scripts: [&str; 2]) -> String {
    let begun = rig.shared(&format!("{name}.begun"));
    let first = format!("(setsid sleep 99999 >/dev/null 2>&1 &); touch {}; {}", begun.display(), scripts[0]);
    let turns = [&first, scripts[1]].map(|script| format!("{{ run = '{script}' }}, {{ hang = {{}} }}"));
    let scenario = rig.scenario(name, &[&turns[0], &turns[1]]);
    let args = ["run", "fake", "go", "--name", name, "--on", machine, "--mode", "full", "--scenario", &scenario];
    let started = rig.run(&[&args[..], &["--dir", rig.shared("").to_str().unwrap(), "--detach"]].concat()).ok();
    wait_for_file(&begun);
    started.stdout.trim().to_owned()
}

pub fn delete_a_session(rig: &Rig, name: &str, tally: &mut Tally) {
    let id = start_extra(rig, "box", name, ["true"; 2]);
    rig.run(&["log", name]).ok();
    delete(&rig.session_dir(&id));
    rig.run(&["stop", name]).ok();
    tally.add_orphans_of(rig, &id);
    tally.compare("prompts", name, &["go"], &prompts_in(&rig.run(&["log", name, "--json"]).json()));
    rig.run(&["rm", name]).ok();
}

pub fn fill_the_hosts_disk(rig: &Rig, disk: &SmallDisk, name: &str, tally: &mut Tally) {
    let id = start_extra(rig, "local", name, ["true"; 2]);
    disk.while_full(|| {
        rig.kill_host();
        rig.run(&["ls"]).ok();
        rig.wait_until(name, |session| session["link"] == "up");
        tally.compare("prompts", name, &["go"], &prompts_in(&rig.run(&["log", name, "--json"]).ok().json()));
        rig.run(&["stop", name]).ok();
        // Its keeper stays until it has written that down.
        rig.processes_of(&id).iter().filter(|process| !process.is_keeper_of(&id)).for_each(|left| tally.add_left(left));
    });
    rig.run(&["rm", name]).ok();
}

/// The next host is started from inside one session, and revives the keeper of another, which has to outlive the first.
pub fn start_the_host_from_inside(rig: &Rig, disk: &SmallDisk, name: &str, tally: &mut Tally) {
    let [gate, revived] = ["gate", "revived"].map(|file| rig.path(&format!("{name}.{file}")));
    assert!(std::process::Command::new("mkfifo").arg(&gate).status().unwrap().success());
    let inside =
        start_extra(rig, "local", name, [&format!("cat {}; {} ls", gate.display(), disk.binary.display()), "true"]);
    let other_name = format!("{name}-other");
    let other = start_extra(rig, "local", &other_name, ["true", &format!("touch {}", revived.display())]);
    rig.run(&["send", &other_name, "two", "--detach"]).ok();

    let followers = rig.processes_run_as(&["log"]);
    followers.iter().for_each(|follower| follower.signal(Signal::STOP));
    let sidecars = rig.processes_run_as(&["sidecar", "--root"]);
    kill(rig.processes_run_as(&["host"]).iter().chain(&sidecars));
    kill([&rig.keeper_of(&other)]);
    fs::write(&gate, "").unwrap();
    wait_for_file(&revived);
    followers.iter().for_each(|follower| follower.signal(Signal::CONT));

    let keeper = rig.keeper_of(&other).pid;
    rig.run(&["stop", name]).ok();
    tally.add_orphans_of(rig, &inside);
    let alive = rig.processes_of(&other).iter().any(|process| process.pid == keeper).then_some(&other);
    tally.compare("revived keepers", name, &[&other], alive.as_slice());
    for session in [name, &other_name] {
        rig.run(&["rm", session]).ok();
    }
}
