//! What every transport must do.

use std::net::{Ipv4Addr, TcpListener};

use drover_system::files;

use super::*;
use crate::rig::{gate, kill, open, wait_for_file};

over!(the_sidecar_is_installed_once_and_runs_a_turn: openssh, russh, via);
fn the_sidecar_is_installed_once_and_runs_a_turn(transport: &str) {
    let rig = rig_with_box(Rig::new());
    assert_has(&rig.add_box(transport).ok().stderr, &["Installing the sidecar on box"]);
    assert_eq!(files::names_in(&rig.sshd().home().join(".drover/bin")), [rig.binary_hash()]);
    assert_eq!(output_there(&rig, "echo $HOME"), rig.sshd().home().to_str().unwrap());
    assert_eq!(rig.sshd().knocks(), 1);
    assert_eq!(rig.run(&["machine", "upgrade", "box"]).ok().stderr, "");
}

over!(the_box_has_another_user_and_none_of_the_laptops_folders: openssh);
fn the_box_has_another_user_and_none_of_the_laptops_folders(transport: &str) {
    let rig = Rig::on(transport);
    let laptops = [rig.project(), rig.path("home"), rig.path("state"), env!("CARGO_BIN_EXE_drover").into()];
    assert!(laptops.iter().all(|path| path.exists()));
    let look: String = laptops.iter().map(|path| format!("ls -d {path:?} 2>/dev/null; ")).collect();
    assert_eq!(output_there(&rig, &format!("{look}id -u; test -w /usr || echo read-only")), "1000\nread-only");
}

/// Starts a turn that waits at the gate "go", then counts, and makes the file "done".
fn start_counting(rig: &Rig) {
    let steps = format!("{}, {{ count = {{ to = 5000 }} }}, {}", gate("go"), run_step("touch done"));
    rig.start_fake("counter", "full", &[&steps]);
    wait_for_file(&rig.workdir().join("go"));
}

fn assert_all_arrives(rig: &Rig) {
    rig.run(&["wait", "counter"]).ok();
    let journal = rig.journal("counter");
    let text: String = journal.iter().filter_map(|event| event["event"]["delta"]["text"].as_str()).collect();
    assert_eq!(text, (1..=5000).map(|number| format!("{number} ")).collect::<String>());
}

over!(a_cut_link_comes_back_and_catches_up: openssh, russh, via);
fn a_cut_link_comes_back_and_catches_up(transport: &str) {
    let rig = Rig::on(transport);
    start_counting(&rig);
    rig.sshd().refuse();
    rig.sshd().cut();
    rig.wait_until("box", |machine| machine["status"] == "down");
    open(&rig, "go");
    wait_for_file(&rig.workdir().join("done"));
    rig.sshd().admit();
    assert_all_arrives(&rig);
}

over!(a_silent_link_is_replaced: openssh, russh, via);
fn a_silent_link_is_replaced(transport: &str) {
    let rig = Rig::on(transport);
    start_counting(&rig);
    let carriers = rig.processes().into_iter().filter(|process| process.args[0] == "ssh").collect::<Vec<_>>();
    rig.sshd().stall();
    open(&rig, "go");
    assert_all_arrives(&rig);
    assert_eq!(rig.sshd().knocks(), 2);
    carriers.iter().for_each(|carrier| carrier.wait_for_end());
}

over!(ssh_may_be_killed_and_ends_with_the_host: openssh, via);
fn ssh_may_be_killed_and_ends_with_the_host(transport: &str) {
    let rig = Rig::on(transport);
    let carrier = || {
        let pid = rig.wait_until("box", |machine| machine["link"] == "up")["link_pid"].clone();
        rig.processes().into_iter().find(|process| pid == process.pid && process.args[0] == "ssh").unwrap()
    };
    start_counting(&rig);
    kill([&carrier()]);
    open(&rig, "go");
    assert_all_arrives(&rig);
    let carrier = carrier();
    rig.sshd().stall();
    rig.kill_host();
    carrier.wait_for_end();
}

over!(an_unreachable_box_is_not_kept: openssh, russh, via);
fn an_unreachable_box_is_not_kept(transport: &str) {
    let rig = rig_with_box(Rig::new());
    rig.sshd().refuse();
    assert_has(&add_as_json(&rig, transport).fails(4, "unreachable"), &["box"]);
    assert_eq!(rig.run(&["machine", "ls", "--json"]).ok().json().len(), 1);
}

over!(a_server_that_says_nothing_is_given_up_on: openssh, russh, via);
fn a_server_that_says_nothing_is_given_up_on(transport: &str) {
    let (mut rig, mute) = (rig_with_box(Rig::new()), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    rig.env.insert("DROVER_CONNECT_TIMEOUT".into(), "1".into());
    put_first_in_config(&rig, &format!("Port {}", mute.local_addr().unwrap().port()));
    assert_has(&add_as_json(&rig, transport).fails(4, "unreachable"), &["answer"]);
}

over!(a_server_that_gives_no_shell_is_quoted: openssh, russh, via);
fn a_server_that_gives_no_shell_is_quoted(transport: &str) {
    let rig = rig_with_box(Rig::new());
    rig.sshd().configure("ForceCommand echo This account is closed; echo Ask the admin >&2; exit 1").unwrap();
    assert_has(&add_as_json(&rig, transport).fails(4, "unreachable"), &["This account is closed", "Ask the admin"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_prefix_that_fails_is_quoted() {
    let rig = Rig::new();
    assert_has(
        &rig.run(&["machine", "add", "box", "--json", "--via", "no-such-program"]).fails(4, "unreachable"),
        &["can't run no-such-program"],
    );
    let failed = add_via(&rig, "box", &["sh", "-c", "echo no such container >&2; exit 3"]);
    assert_has(&failed.fails(4, "unreachable"), &["exit status: 3", "no such container"]);
}
