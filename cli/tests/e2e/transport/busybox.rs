//! A small box: busybox behind dropbear, a user that is not root, and none of the laptop's folders.

use std::io::{BufRead, BufReader};
use std::net::Ipv4Addr;
use std::process::{Child, Stdio};

use drover_scenarios::sshd::new_key;

use super::*;
use crate::lanes::{run_with, sh, with_repo};
use crate::rig::kill;

const FURNISH: &str = r#"
    mkdir -p bin etc tmp home/ewe/.ssh; chmod 700 home/ewe home/ewe/.ssh
    cp "$(command -v busybox)" /usr/sbin/dropbear bin
    for name in $(bin/busybox --list); do [ -e "bin/$name" ] || ln -s busybox "bin/$name"; done
    echo 'ewe:x:1000:1000::/home/ewe:/bin/ash' >etc/passwd; echo 'ewe:x:1000:' >etc/group; echo /bin/ash >etc/shells
    cp ../identity.pub home/ewe/.ssh/authorized_keys
    echo 'export FROM_PROFILE=yes; umask 002' >home/ewe/.profile
    dropbearkey -t ed25519 -f etc/host_key"#;

/// The libraries are for dropbear and for a debug build of drover.
const MOUNTS: &str = "--ro-bind /usr/lib /usr/lib --ro-bind-try /usr/lib64 /usr/lib64 --symlink usr/lib /lib \
    --symlink usr/lib64 /lib64 --bind /proc /proc --dev /dev --unshare-user --uid 1000 --gid 1000";

/// Returns once it listens, and has written the rig's `ssh_config`. The rig ends it.
fn start_dropbear(rig: &Rig) -> Child {
    let root = rig.path("root");
    fs::create_dir(&root).unwrap();
    new_key(&rig.path("identity")).unwrap();
    sh(rig, &root, FURNISH);
    // dropbear can't pick a port, so it gets a loopback address that nothing else has.
    let address = Ipv4Addr::from(0x7f40_0000 | std::process::id());
    let mut dropbear = Command::new("bwrap")
        .arg("--bind")
        .args([&root, Path::new("/")])
        .args(MOUNTS.split_whitespace())
        .args(["/bin/dropbear", "-FEse", "-r", "/etc/host_key", "-p", &format!("{address}:2222")])
        .env_clear()
        .env("DROVER_TEST_RIG", &rig.env["DROVER_TEST_RIG"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(dropbear.stderr.take().unwrap()).lines().map_while(Result::ok);
    assert!(log.by_ref().inspect(|line| eprintln!("{line}")).any(|line| line.contains("Not backgrounding")));
    std::thread::spawn(move || log.for_each(|line| eprintln!("{line}")));
    let config = format!(
        "Host box\nHostName {address}\nPort 2222\nUser ewe\nIdentityFile {0}/identity\nIdentitiesOnly yes\n\
         UserKnownHostsFile {0}/known_hosts\nStrictHostKeyChecking accept-new\n",
        rig.path("").display()
    );
    fs::write(rig.path("ssh_config"), config).unwrap();
    dropbear
}

#[test]
#[ignore = "needs dropbear, busybox and bubblewrap"]
fn a_session_lives_its_whole_life_there() {
    for transport in ["openssh", "russh"] {
        let mut rig = with_repo(Rig::new());
        let mut dropbear = start_dropbear(&rig);
        let config = rig.path("ssh_config");
        rig.run(&["machine", "add", "box", "box", "--ssh-config", config.to_str().unwrap(), "--transport", transport])
            .ok();
        rig.machine = "box";

        let look = format!("(id -un; umask; echo $FROM_PROFILE; test -e {:?} || echo apart) >seen", rig.project());
        run_with(&rig, "s", &[], &[&look, "setsid sleep 999 >/dev/null 2>&1 &"]).ok();
        assert_eq!(fs::read_to_string(rig.path("root/home/ewe/seen")).unwrap(), "ewe\n0002\nyes\napart\n");
        let error = run_with(&rig, "lane", &["--lane"], &[]).fails(1, "not_installed");
        assert_has(&error, &["git"]);

        let sidecar = rig.wait_until("box", |machine| machine["link"] == "up")["sidecar"]["pid"].clone();
        kill(rig.processes().iter().filter(|process| process.pid == sidecar));
        rig.wait_until("box", |machine| machine["link"] == "up" && machine["sidecar"]["pid"] != sidecar);
        rig.run(&["send", "s", "again"]).ok();
        assert_eq!(rig.results("s").len(), 2);
        let id = rig.session("s")["id"].as_str().unwrap().to_owned();
        rig.run(&["rm", "s"]).ok();
        assert_eq!(rig.processes_of(&id).len(), 0);
        rig.power_off();
        dropbear.wait().unwrap();
    }
}
