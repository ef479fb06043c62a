//! Machines that come and go, and sessions that outlive their machine.

mod containers;
mod own_recipe;
mod rescue;
mod slurm;

use serde_json::Value;

use crate::rig::Rig;

fn wait_for_allocation(rig: &Rig, machine: &str, state: &str) -> Value {
    rig.wait_until(machine, |machine| machine["allocation"]["state"] == state)["allocation"].take()
}

fn wait_for_backup(rig: &Rig, name: &str, turn: u64) {
    rig.wait_until(name, |session| {
        assert_eq!(session["backup_error"], Value::Null);
        session["backed_up_turn"] == turn
    });
}

fn run_line(rig: &Rig, line: &str) -> crate::rig::Finished {
    rig.run(&shlex::split(line).unwrap().iter().map(String::as_str).collect::<Vec<_>>())
}
