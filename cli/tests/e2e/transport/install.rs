//! Putting the sidecar on boxes that lack something.

use drover_system::files;

use super::*;

/// Adds a box whose `PATH` has only these programs, and what the test has put in "box/tools".
fn add_with_only(rig: &Rig, programs: &[&str]) -> Finished {
    fs::create_dir_all(rig.path("box/tools")).unwrap();
    for program in programs {
        let found = ["/usr/bin", "/bin"].iter().map(|dir| Path::new(dir).join(program)).find(|path| path.exists());
        std::os::unix::fs::symlink(found.unwrap(), rig.path("box/tools").join(program)).unwrap();
    }
    add_via(rig, "box", &["env", &format!("PATH={}", rig.path("box/tools").display())])
}

const BARE: [&str; 8] = ["sh", "uname", "mkdir", "chmod", "mv", "rm", "dd", "wc"];

fn installed(rig: &Rig) -> Vec<String> {
    files::names_in(&rig.path("box/home/.drover/bin"))
}

#[test]
#[ignore = "needs user namespaces"]
fn a_box_with_only_dd_will_do() {
    let mut rig = Rig::new();
    add_with_only(&rig, &BARE).ok();
    rig.machine = "box";
    rig.spawn_agent("fake", "s", &["hi"]).finish().ok();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_damaged_upload_is_not_kept() {
    for checker in [&["sha256sum"][..], &[]] {
        let rig = Rig::new();
        write_script(&rig.path("box/tools/head"), "/usr/bin/head \"$@\"; [ \"$2\" = 1 ] || echo more");
        assert_has(&add_with_only(&rig, &[&BARE, checker].concat()).fails(1, "install_failed"), &["wrong hash"]);
        assert_eq!(installed(&rig), [""; 0]);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_home_that_takes_no_folder_is_named() {
    let rig = Rig::new();
    rig.put_program("box/home/.drover", "");
    assert_has(&add_via(&rig, "box", &["env"]).fails(1, "install_failed"), &["can't be written", "Not a directory"]);
    assert_has(&add_via(&rig, "box", &["env", "-u", "HOME"]).fails(1, "install_failed"), &["HOME is not set"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_home_with_no_room_or_no_exec_is_named() {
    let rig = Rig::new();
    for (options, code, cause) in [
        ("size=1m", "disk_full", "is full"),
        ("noexec", "install_failed", "noexec"),
        ("ro", "install_failed", "Read-only"),
    ] {
        let mount = format!("mount -t tmpfs -o {options} none \"$HOME\" && exec \"$0\"");
        assert_has(&add_via(&rig, "box", &["unshare", "-Urm", "sh", "-c", &mount]).fails(1, code), &[cause]);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_broken_binary_is_replaced_and_unused_ones_go() {
    let rig = Rig::new();
    let (own, unused, used) = (rig.binary_hash(), "0".repeat(64), "1".repeat(64));
    let folder = |hash: &str| rig.path("box/home/.drover/bin").join(hash);
    for hash in [&own, &unused, &used] {
        write_script(&folder(hash).join("drover-sidecar"), "");
        fs::write(folder(hash).join("in-use"), "").unwrap();
    }
    let keeper = fs::File::open(folder(&used).join("in-use")).unwrap();
    keeper.lock_shared().unwrap();
    add_via(&rig, "box", &["env"]).ok();
    let mut expected = [used, own];
    expected.sort();
    assert_eq!(installed(&rig), expected);
}
