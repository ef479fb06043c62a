//! A machine keeps its identity when it is renamed.

use std::fs;

use serde_json::json;

use super::add_targets;
use crate::access::credentials::with_keyring;
use crate::access::with_stand_in;
use crate::lanes::at_home;
use crate::rig::{Rig, Running};

/// Starts a host, and so its local sidecar, on a machine of this name.
fn start_host_as(rig: &Rig, name: &str) {
    rig.kill_host();
    let own_name = ["unshare", "--user", "--map-current-user", "--keep-caps", "--uts"];
    Running::start(rig.command_after(&own_name, &format!("hostname {name}"), &["ls"])).finish().ok();
}

#[test]
#[ignore = "needs user namespaces, dbus and gnome-keyring"]
fn a_renamed_laptop_finds_its_secrets_and_serves_its_sessions() {
    for has_stored_id in [true, false] {
        let rig = with_keyring(with_stand_in("gh"));
        start_host_as(&rig, "at-home");
        add_targets(&rig);
        assert_eq!(rig.run(&["target", "ls", "--json"]).ok().json()[0]["kept_in"], "keyring");
        rig.start_fake("s", "full", &["", "{ run = 'DROVER_TARGET=dev gh pr list' }"]);
        rig.run(&["wait", "s"]).ok();
        if !has_stored_id {
            // As an earlier release has left it.
            fs::remove_file(rig.path("state/host.id")).unwrap();
        }
        start_host_as(&rig, "at-the-cafe");
        rig.run(&["send", "s", "next", "--detach"]).ok();
        rig.run(&["wait", "s", "--timeout", "60"]).ok();
        assert_eq!(at_home(&rig, "cat ~/saw"), format!("GH_TOKEN={}", super::TOKENS[0].1));
        for (name, _) in super::TOKENS {
            rig.run(&["target", "rm", name]).ok();
        }
        assert_eq!(at_home(&rig, "secret-tool lookup service drover || :"), "");
    }
}

/// Adds a box whose home is the folder `shared`, and whose host name and `/etc/machine-id` are in files of the test's.
fn add_box(rig: &Rig, name: &str, system: &str) {
    fs::write(rig.shared(&format!("{name}.system")), system).unwrap();
    rename(rig, name, name);
    let script = format!(
        "#!/bin/sh\ncd '{}'; hostname $(cat {name}.name) && mount --bind {name}.system /etc/machine-id && exec \"$@\"",
        rig.shared("").display()
    );
    let enter = rig.put_program(&format!("shared/enter-{name}"), &script);
    rig.run(&[
        "machine",
        "add",
        name,
        "--via",
        &format!("{} unshare --map-root-user --uts --mount {}", rig.way_in(), enter.display()),
    ])
    .ok();
}

fn rename(rig: &Rig, machine: &str, name: &str) {
    fs::write(rig.shared(&format!("{machine}.name")), name).unwrap();
}

#[test]
#[ignore = "needs user namespaces"]
fn renamed_boxes_keep_their_sessions_and_boxes_that_share_a_home_stay_apart() {
    let mut rig = Rig::new();
    // The first two are clones.
    let boxes = [("one", "c10e"), ("two", "c10e"), ("three", "07e4")];
    for (name, system) in boxes {
        add_box(&rig, name, system);
        rig.run(&["run", "fake", "hi", "--on", name, "--name", &format!("on-{name}")]).ok();
    }
    let assert_all_go_on = |rig: &Rig, boxes: &[(&str, &str)]| {
        for (name, _) in boxes {
            rig.run(&["send", &format!("on-{name}"), "again"]).ok();
        }
        let places: Vec<_> =
            rig.sessions().iter().map(|it| json!([it["name"], it["machine"], it["trouble"]])).collect();
        assert_eq!(places, boxes.iter().map(|(name, _)| json!([format!("on-{name}"), name, null])).collect::<Vec<_>>());
    };
    for (name, _) in boxes {
        rename(&rig, name, &format!("new-{name}"));
        rig.run(&["machine", "upgrade", name]).ok();
    }
    assert_all_go_on(&rig, &boxes);

    // A host that has never seen the box finds its folder under yet another name.
    rig.env.insert("DROVER_HOME".into(), rig.path("second").to_str().unwrap().into());
    add_box(&rig, "fresh", "07e4");
    assert_eq!(rig.wait_for_state("on-three", "idle")["machine"], "fresh");
    assert_eq!(rig.sessions().len(), 1);
}

#[test]
#[ignore = "needs sshd"]
fn a_host_that_takes_in_another_hosts_session_does_not_take_its_id() {
    let mut rig = crate::lanes::with_repo_on_box(Rig::on("openssh"));
    rig.spawn_agent("fake", "s", &["hi"]).finish().ok();
    rig.env.insert("DROVER_HOME".into(), rig.path("second").to_str().unwrap().into());
    rig.add_box("openssh").ok();
    rig.run(&["move", "s", "--to", "local"]).ok();
    rig.kill_host();
    fs::remove_file(rig.path("second/host.id")).unwrap();
    rig.run(&["ls"]).ok();
    assert!(fs::read_to_string(rig.path("second/host.id")).unwrap().contains(r#""former_ids":[]"#));
}
