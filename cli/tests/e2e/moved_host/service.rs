//! What starts a host on a box again.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::status;
use crate::lanes::sh;
use crate::rig::{Rig, Running, kill, wait_on_files};

fn wait_for_starts(rig: &Rig, count: usize) {
    let home = rig.on_hub(".drover/host");
    wait_on_files(&home, || {
        fs::read_to_string(home.join("host.log")).unwrap().matches("started: drover").count() >= count
    });
}

#[test]
#[ignore = "needs sshd"]
fn with_no_laptop_it_starts_again_after_a_crash_and_through_cron_after_a_reboot() {
    let rig = Rig::new().with_hub();
    let own_lines = b"MAILTO=ewe\n@daily echo caf\xe9";
    fs::write(rig.on_hub("crontab"), own_lines).unwrap();
    rig.run(&["host", "move", "hub"]).ok();
    assert_eq!(status(&rig)["restart"]["through"], "cron");
    rig.switch_off("laptop");
    kill(&rig.host_on("hub"));
    wait_for_starts(&rig, 2);

    rig.switch_off("hub");
    let table = fs::read(rig.on_hub("crontab")).unwrap();
    let line = str::from_utf8(table.strip_prefix(own_lines).unwrap()).unwrap().strip_prefix("\n* * * * * ").unwrap();
    let mut as_cron = Command::new("env");
    as_cron.args(rig.hub().stranger.prefix()).args(["sh", "-c", line]).env_clear().env("HOME", rig.on_hub(""));
    let _watcher = Running::start(as_cron);
    wait_for_starts(&rig, 3);

    fs::write(rig.on_hub("crontab"), own_lines).unwrap();
    let restart = status(&rig)["restart"].clone();
    assert_eq!(
        json!([restart["through"], restart["after_crash"], restart["after_reboot"]]),
        json!([null, true, false])
    );
    assert!(rig.run(&["doctor"]).stdout.contains("nothing starts it after a reboot"));
}

/// The unit is checked by the real systemd, but none runs it.
#[test]
#[ignore = "needs sshd and systemd"]
fn where_the_user_has_a_systemd_it_gets_a_unit() {
    let rig = Rig::new().with_hub();
    rig.put_program("hub/box/home/bin/systemctl", "#!/bin/sh\necho \"$*\" >> ~/systemctl; [ \"$2\" != start ]");
    rig.put_program(
        "hub/box/home/bin/loginctl",
        "#!/bin/sh\n[ \"$1\" = show-user ] || echo Linger=yes > ~/linger; cat ~/linger",
    );
    rig.run(&["host", "move", "hub"]).ok();
    let restart = status(&rig)["restart"].clone();
    assert_eq!(json!([restart["through"], restart["after_reboot"]]), json!(["systemd", true]));
    let unit = rig.on_hub(".config/systemd/user/drover-host.service");
    let verify = format!("HOME=$PWD XDG_RUNTIME_DIR=$PWD systemd-analyze --user verify {} 2>&1", unit.display());
    assert_eq!(sh(&rig, rig.on_hub(""), &verify), "");
    fs::remove_file(rig.on_hub("linger")).unwrap();
    assert!(rig.run(&["host", "status"]).ok().stdout.contains("loginctl enable-linger"));
    rig.run(&["host", "move", "local"]).ok();
    assert!(!unit.exists() && !rig.on_hub("crontab").exists());
    assert_eq!(
        sh(&rig, rig.on_hub(""), "grep -w -e enable -e disable systemctl | xargs"),
        "--user enable drover-host.service --user disable drover-host.service"
    );
}

#[test]
#[ignore = "needs sshd"]
fn a_newer_file_on_the_laptop_replaces_no_host_and_upgrade_does() {
    let mut rig = Rig::new().with_host_on_hub();
    let pid = status(&rig)["pid"].clone();
    sh(&rig, rig.path(""), &format!("cp {} newer; echo >> newer", rig.binary.display()));
    rig.binary = rig.path("newer");
    assert_eq!(status(&rig)["pid"], pid);
    assert!(rig.run(&["shutdown"]).ok().stdout.contains("closed the link to the host on hub"));
    assert_eq!(status(&rig)["pid"], pid);
    rig.put_program("toy", "#!/bin/false");
    assert!(
        rig.run(&["host", "upgrade", "--program", "../toy", "--json"]).fails(1, "no_sidecar").contains("--program")
    );
    rig.run(&["host", "upgrade"]).ok();
    assert_ne!(status(&rig)["pid"], pid);
    sh(&rig, rig.on_hub(""), &format!("cmp .drover/host/drover {}", rig.binary.display()));
}
