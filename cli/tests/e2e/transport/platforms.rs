//! Boxes that can't run the host's own binary.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};

use drover_system::{files, hash};

use super::*;
use crate::rig::repository;

const OTHER_ARCH: &str = if cfg!(target_arch = "aarch64") { "x86_64" } else { "aarch64" };

/// The `PATH` of a box whose `uname` says this.
fn path_with_uname(rig: &Rig, uname: &str) -> String {
    write_script(&rig.path("box/tools/uname"), &format!("echo {uname}"));
    format!("PATH={}:/usr/bin:/bin", rig.path("box/tools").display())
}

/// Serves the folder "served" at the rig's `DROVER_SIDECAR_URL`.
fn serve(rig: &mut Rig) {
    let (listener, dir) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), rig.path("served"));
    rig.env.insert("DROVER_SIDECAR_URL".into(), format!("http://{}/", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let file = fs::read(dir.join(&head[0].split(' ').nth(1).unwrap()[1..]));
            let (status, body) = file.map_or((404, Vec::new()), |body| (200, body));
            write!(client, "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len())
                .unwrap();
            client.write_all(&body).unwrap();
        }
    });
}

/// Writes a stand-in for a static sidecar into "served", and returns its line of the checksums.
fn publish(rig: &Rig, arch: &str) -> String {
    let name = format!("drover-sidecar-{arch}-linux");
    let file = rig.path("served").join(&name);
    let real = rig.shared("drover");
    fs::hard_link(&rig.binary, &real).unwrap();
    write_script(&file, &format!("[ \"$2\" != print-hash ] || exec sha256sum \"$0\"\nexec {real:?} \"$@\""));
    format!("{}  {name}\n", hash::of_file(&file).unwrap())
}

#[test]
#[ignore = "needs user namespaces"]
fn with_no_sidecar_for_the_box_the_error_says_what_to_do() {
    let mut rig = Rig::new();
    install_host(&mut rig);
    let error =
        add_via(&rig, "box", &["env", &path_with_uname(&rig, &format!("Linux {OTHER_ARCH}"))]).fails(1, "no_sidecar");
    let file = format!("drover-sidecar-{OTHER_ARCH}-linux");
    assert_has(&error, &["scripts/build-sidecars", &file, rig.path("bin").to_str().unwrap(), "DROVER_SIDECAR_URL"]);
    let error = add_via(&rig, "box", &["env", &path_with_uname(&rig, "SunOS sun4v")]).fails(1, "no_sidecar");
    assert_has(&error, &["sun4v SunOS", "x86_64 and aarch64 Linux"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_download_is_used_only_if_its_hash_is_right() {
    let mut rig = Rig::new();
    install_host(&mut rig);
    serve(&mut rig);
    let (path, right) = (path_with_uname(&rig, &format!("Linux {OTHER_ARCH}")), publish(&rig, OTHER_ARCH));
    let wrong = format!("{}{}", "0".repeat(64), &right[64..]);
    let (served, pinned) = (rig.path("served/drover-sidecars.sha256"), rig.path("bin/drover-sidecars.sha256"));
    let add = || add_via(&rig, "box", &["env", &path]);

    assert_has(&add().fails(1, "no_sidecar"), &["404"]);
    fs::write(&served, &wrong).unwrap();
    assert_has(&add().fails(1, "no_sidecar"), &["hash is wrong"]);
    fs::write(&served, &right).unwrap();
    fs::write(&pinned, &wrong).unwrap();
    assert_has(&add().fails(1, "no_sidecar"), &["hash is wrong"]);
    assert!(!rig.path("state/sidecars").exists() && !rig.path("box/home/.drover").exists());

    fs::remove_file(pinned).unwrap();
    add().ok();
    assert_eq!(files::names_in(&rig.path("box/home/.drover/bin")), [&right[..64]]);
    for dir in ["served", "box/home/.drover/bin"] {
        fs::remove_dir_all(rig.path(dir)).unwrap();
    }
    rig.run(&["machine", "upgrade", "box"]).ok();
    assert_eq!(output_there(&rig, "echo from the cache"), "from the cache");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_sidecar_that_does_not_run_there_gives_way_to_a_download() {
    let (mut rig, arch) = (Rig::new(), std::env::consts::ARCH);
    install_host(&mut rig);
    write_script(&rig.path(&format!("bin/drover-sidecar-{arch}-linux")), "echo GLIBC_9 not found >&2; exit 1");
    assert_has(&add_via(&rig, "box", &["env"]).fails(1, "no_sidecar"), &["GLIBC_9 not found"]);
    serve(&mut rig);
    fs::write(rig.path("served/drover-sidecars.sha256"), publish(&rig, arch)).unwrap();
    add_via(&rig, "box", &["env"]).ok();
}

#[test]
#[ignore = "needs user namespaces"]
fn an_upload_takes_the_smallest_form_that_the_box_can_unpack() {
    let pack = "xz --check=sha256 --x86 --lzma2";
    let cases = [
        ("", format!("{pack} <$0 >$0.xz"), &b"#!/bin/sh"[..]),
        ("gzip", format!("{pack} <$0 >$0.xz"), b"\x1f\x8b"),
        ("gzip xz", format!("{pack} <$0 >$0.xz"), b"\xfd7zXZ"),
        ("gzip xz", "true".to_owned(), b"\x1f\x8b"),
        ("gzip xz", format!("echo another build | {pack} >$0.xz"), b"\x1f\x8b"),
        ("gzip xz", format!("{pack} <$0 | head -c -4 >$0.xz"), b"\x1f\x8b"),
    ];
    for (tools, packing, start) in cases {
        let (mut rig, arch) = (Rig::new(), std::env::consts::ARCH);
        install_host(&mut rig);
        publish(&rig, arch);
        let name = format!("drover-sidecar-{arch}-linux");
        let sidecar = rig.path("bin").join(&name);
        fs::copy(rig.path("served").join(name), &sidecar).unwrap();
        let packed = std::process::Command::new("sh").args(["-c", &packing]).arg(&sidecar).status().unwrap();
        assert!(packed.success());
        for tool in ["gzip", "xz"].into_iter().filter(|tool| !tools.contains(tool)) {
            write_script(&rig.path("box/tools").join(tool), "exit 127");
        }
        let path = format!("PATH={}:/usr/bin:/bin", rig.path("box/tools").display());
        add_via(&rig, "box", &["env", &path, "sh", "-c", r#"tee "$HOME/sent" | "$0""#]).ok();
        let sent = fs::read(rig.path("box/home/sent")).unwrap();
        assert!(sent.windows(start.len()).any(|it| it == start), "{tools}: {packing}");
        assert_eq!(output_there(&rig, "echo unpacked"), "unpacked");
    }
}

fn rig_with_static_sidecar(arch: &str) -> Rig {
    let (mut rig, name) = (Rig::new(), format!("drover-sidecar-{arch}-linux"));
    install_host(&mut rig);
    fs::copy(repository().join("target/sidecars").join(&name), rig.path("bin").join(name))
        .expect("run scripts/build-sidecars");
    rig
}

#[test]
#[ignore = "needs scripts/build-sidecars, qemu-user, and Linux 6.7 for binfmt_misc in a user namespace"]
fn full_the_aarch64_sidecar_runs_a_turn_under_qemu() {
    const AARCH64_ELF: &str = r":arm:M:18:\xb7\x00::/usr/bin/qemu-aarch64:";
    let rig = rig_with_static_sidecar("aarch64");
    let emulate = format!(
        "cd /proc/sys/fs && mount -t binfmt_misc none binfmt_misc && printf %s '{AARCH64_ELF}' >binfmt_misc/register && cd && exec \"$0\""
    );
    let path = path_with_uname(&rig, "Linux aarch64");
    let machine =
        add_via(&rig, "box", &["env", &path, "unshare", "-Urm", "sh", "-c", &emulate]).ok().json().pop().unwrap();
    assert_eq!(machine["sidecar"]["machine"]["arch"], "aarch64");
    assert_eq!(output_there(&rig, "echo emulated"), "emulated");
}

#[test]
#[ignore = "needs scripts/build-sidecars, an x86_64 machine and user namespaces"]
fn full_the_x86_64_sidecar_runs_a_turn_with_only_a_shell_and_core_utilities() {
    const FURNISH: &str = r#"
        set -e; cd "$1"; shift; mkdir bin dev; touch dev/null
        for name in sh uname mkdir chmod mv rm dd head ls; do
            cp "/bin/$name" bin
            ldd "/bin/$name" | grep -o '/[^ ]*' | xargs cp --parents -t .
        done
        mount --bind /dev/null dev/null
        exec /usr/sbin/chroot . "$@""#;
    let rig = rig_with_static_sidecar("x86_64");
    let (root, home) = (rig.path("box/root"), rig.path("box/root/home"));
    fs::create_dir_all(&home).unwrap();
    add_via(&rig, "box", &["env", "HOME=/home", "unshare", "-Urm", "sh", "-c", FURNISH, "-", root.to_str().unwrap()])
        .ok();
    let scenario = rig.scenario("look", &[&run_step("ls / >seen")]);
    rig.run(&["run", "fake", "go", "--on", "box", "--name", "s", "--mode", "full", "--scenario", &scenario]).ok();
    let seen = fs::read_to_string(home.join("seen")).unwrap();
    assert!(seen.lines().all(|name| ["bin", "dev", "home", "lib", "lib64", "usr"].contains(&name)), "{seen}");
    let id = rig.session("s")["id"].as_str().unwrap().to_owned();
    rig.run(&["stop", "s"]).ok();
    rig.processes_of(&id).iter().for_each(|process| process.wait_for_end());
}
