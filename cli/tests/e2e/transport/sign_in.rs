//! Logins that need the user.

use drover_scenarios::sshd::new_key;

use super::jump_host::{JumpHost, NOTICE, Proof, SECRET};
use super::*;
use crate::rig::Terminal;

fn keygen(args: &[&str], file: &Path) {
    let output = Command::new("ssh-keygen").args(args).arg("-f").arg(file).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// Cuts the link, and returns the error of the one try that follows.
fn cut_and_need_sign_in(rig: &Rig) -> Value {
    rig.sshd().cut();
    rig.wait_until("box", |machine| machine["status"] == "needs_sign_in")["error"].take()
}

over!(a_new_host_key_is_asked_about: openssh, russh);
fn a_new_host_key_is_asked_about(transport: &str) {
    let rig = rig_with_box(Rig::new());
    fs::remove_file(rig.sshd().known_hosts()).unwrap();
    assert_has(&add_as_json(&rig, transport).fails(4, "needs_sign_in"), &["not known yet", "in a terminal"]);
    Terminal::run(&rig, &add_args(&rig, transport)).answer("(yes/no", "no").exits(4);
    assert!(!rig.sshd().known_hosts().exists());
    assert_has(&Terminal::run(&rig, &add_args(&rig, transport)).answer("(yes/no", "yes").exits(0), &["SHA256:"]);
    reconnect(&rig);
}

#[test]
#[ignore = "needs sshd"]
fn a_host_whose_binary_was_replaced_still_asks_and_installs() {
    let mut rig = rig_with_box(Rig::new());
    let newer = rig.binary.clone();
    install_host(&mut rig);
    rig.sessions();
    fs::remove_file(std::mem::replace(&mut rig.binary, newer)).unwrap();
    fs::remove_file(rig.sshd().known_hosts()).unwrap();
    Terminal::run(&rig, &add_args(&rig, "openssh")).answer("(yes/no", "yes").exits(0);
    assert_eq!(rig.processes_run_as(&["host"])[0].args[0], rig.path("bin/drover").to_str().unwrap());
}

over!(strict_host_key_checking_decides_in_the_users_place: openssh, russh);
fn strict_host_key_checking_decides_in_the_users_place(transport: &str) {
    let rig = rig_with_box(Rig::new());
    fs::remove_file(rig.sshd().known_hosts()).unwrap();
    put_first_in_config(&rig, "StrictHostKeyChecking yes");
    Terminal::run(&rig, &add_args(&rig, transport)).exits(4);
    put_first_in_config(&rig, "StrictHostKeyChecking accept-new");
    rig.add_box(transport).ok();
    keygen(&["-F", &format!("[127.0.0.1]:{}", rig.sshd().port())], &rig.sshd().known_hosts());
}

over!(a_changed_host_key_is_refused: openssh, russh);
fn a_changed_host_key_is_refused(transport: &str) {
    let rig = rig_with_box(Rig::new());
    keygen(&["-H"], &rig.sshd().known_hosts());
    rig.add_box(transport).ok();
    new_key(&rig.sshd().host_key()).unwrap();
    assert_eq!(cut_and_need_sign_in(&rig)["code"], "host_key_changed");
    let screen = Terminal::run(&rig, &["machine", "connect", "box"]).exits(4);
    assert_has(&screen, &["the host key of box has changed", "known_hosts:1", "ssh-keygen -R"]);
}

over!(keys_of_other_kinds_work: openssh, russh);
fn keys_of_other_kinds_work(transport: &str) {
    let rig = rig_with_box(Rig::new());
    let (rsa, ecdsa) = (rig.shared("rsa"), rig.shared("ecdsa"));
    keygen(&["-t", "rsa", "-b", "2048", "-N", ""], &rsa);
    keygen(&["-t", "ecdsa", "-N", ""], &ecdsa);
    // The server would sooner show its ed25519 key, which the client doesn't know.
    rig.sshd().configure(&format!("HostKey {ecdsa:?}\nAuthorizedKeysFile {}.pub", rsa.display())).unwrap();
    let host_key = fs::read_to_string(ecdsa.with_extension("pub")).unwrap();
    fs::write(rig.sshd().known_hosts(), format!("[127.0.0.1]:{} {host_key}", rig.sshd().port())).unwrap();
    assert_has(&add_as_json(&rig, transport).fails(4, "needs_sign_in"), &["Permission denied (publickey)"]);
    put_first_in_config(&rig, &format!("IdentityFile {rsa:?}"));
    rig.add_box(transport).ok();
}

over!(a_server_that_hangs_up_on_wrong_keys_is_left_alone: openssh, russh);
fn a_server_that_hangs_up_on_wrong_keys_is_left_alone(transport: &str) {
    let rig = rig_with_box(Rig::new());
    rig.sshd().configure("MaxAuthTries 1").unwrap();
    new_key(&rig.sshd().identity()).unwrap();
    assert_has(&add_as_json(&rig, transport).fails(4, "needs_sign_in"), &["Too many authentication failures"]);
}

over!(a_passphrase_is_asked_for_and_the_background_does_not_retry: openssh, russh);
fn a_passphrase_is_asked_for_and_the_background_does_not_retry(transport: &str) {
    let rig = rig_with_box(Rig::new());
    keygen(&["-p", "-a", "1", "-P", "", "-N", SECRET], &rig.sshd().identity());
    let terminal = Terminal::run(&rig, &add_args(&rig, transport)).answer("passphrase", "wrong");
    assert!(!terminal.answer("passphrase", SECRET).exits(0).contains(SECRET));
    assert_eq!(cut_and_need_sign_in(&rig)["code"], "needs_sign_in");
    assert_has(&rig.run(&["machine", "ls"]).ok().stdout, &["needs sign-in"]);
    Terminal::run(&rig, &["machine", "connect", "box"]).answer("passphrase", SECRET).exits(0);
    assert_eq!(rig.sshd().knocks(), 3);
}

over!(a_password_or_a_code_is_asked_for: openssh, russh);
fn a_password_or_a_code_is_asked_for(transport: &str) {
    for (proof, question) in [(Proof::Password, "password:"), (Proof::Code, "Code:")] {
        let rig = rig_with_box(Rig::new());
        let _jump_host = JumpHost::before(rig.sshd(), proof);
        assert_has(&add_as_json(&rig, transport).fails(4, "needs_sign_in"), &[question]);
        let terminal = Terminal::run(&rig, &add_args(&rig, transport)).answer(question, "wrong");
        assert!(!terminal.answer(question, SECRET).exits(0).contains(SECRET));
    }
}

over!(a_sign_in_notice_is_shown_and_waited_on: openssh, russh);
fn a_sign_in_notice_is_shown_and_waited_on(transport: &str) {
    let rig = rig_with_box(Rig::new());
    let jump_host = JumpHost::before(rig.sshd(), Proof::Browser);
    let mut add = rig.spawn(&add_args(&rig, transport).iter().map(String::as_str).collect::<Vec<_>>());
    add.until_stderr(NOTICE);
    jump_host.approve(true);
    add.finish().ok();
    jump_host.approve(false);
    assert_has(cut_and_need_sign_in(&rig)["message"].as_str().unwrap(), &[NOTICE]);
}
