//! What users have in their ssh config.

use std::net::{Ipv4Addr, TcpListener};

use super::*;
use crate::rig::{Running, wait_for_file, wait_on_files};

over!(jump_hosts_are_passed: openssh, russh);
fn jump_hosts_are_passed(transport: &str) {
    let rig = rig_with_box(Rig::new());
    let config = fs::read_to_string(rig.sshd().ssh_config()).unwrap().replace("Host box", "Host box outer inner");
    fs::write(rig.sshd().ssh_config(), config + "Host box\nProxyJump outer,inner\n").unwrap();
    rig.add_box(transport).ok();
    assert_eq!((output_there(&rig, "echo through").as_str(), rig.sshd().knocks()), ("through", 3));
}

over!(a_proxy_command_carries_the_link_or_says_why_not: openssh, russh);
fn a_proxy_command_carries_the_link_or_says_why_not(transport: &str) {
    let rig = rig_with_box(Rig::new());
    let proxy = rig.path("proxy");
    put_first_in_config(&rig, &format!("ProxyCommand {proxy:?} %h"));
    write_script(&proxy, "echo \"no tunnel to $1\" >&2; exit 1");
    assert_has(&add_as_json(&rig, transport).fails(4, "unreachable"), &["no tunnel to 127.0.0.1"]);
    write_script(&proxy, &format!("exec {} /usr/sbin/sshd -i -f {:?}", rig.way_in(), rig.path("box/sshd_config")));
    rig.add_box(transport).ok();
    assert_eq!((output_there(&rig, "echo through").as_str(), rig.sshd().knocks()), ("through", 0));
}

over!(options_for_interactive_use_do_no_harm: openssh, russh);
fn options_for_interactive_use_do_no_harm(transport: &str) {
    let (rig, taken) = (rig_with_box(Rig::new()), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let (control, touched, port) = (rig.path("own-master"), rig.path("touched"), taken.local_addr().unwrap().port());
    let own_ssh = |args: &[&str]| {
        let mut command = Command::new("ssh");
        command.arg("-F").arg(rig.sshd().ssh_config()).args(args).arg("box").env_clear().envs(&rig.env);
        Running::start(command)
    };
    put_first_in_config(&rig, &format!("ControlMaster auto\nControlPath {control:?}"));
    let _master = own_ssh(&["-N"]);
    wait_for_file(&control);
    put_first_in_config(
        &rig,
        &format!(
            "RequestTTY force\nRemoteCommand tmux attach\nControlPersist 10m\nForkAfterAuthentication yes\nStdinNull yes\n\
         LocalForward 127.0.0.1:{port} 127.0.0.1:{port}\nExitOnForwardFailure yes\nLogLevel QUIET\nSetEnv FROM_CONFIG=yes\n\
         PermitLocalCommand yes\nLocalCommand touch {touched:?}"
        ),
    );
    rig.sshd().configure("AcceptEnv FROM_CONFIG").unwrap();
    rig.add_box(transport).ok();
    assert_eq!(output_there(&rig, "echo ${FROM_CONFIG:-no}"), if transport == "openssh" { "yes" } else { "no" });
    rig.run(&["shutdown"]).ok();
    own_ssh(&["-O", "check"]).finish().ok();
    assert_eq!((rig.sshd().knocks(), touched.exists()), (2, false));
}

#[test]
#[ignore = "needs sshd"]
fn a_destination_is_never_an_option() {
    let rig = rig_with_box(Rig::new());
    // Whatever ssh makes of the name, it goes nowhere.
    put_first_in_config(&rig, "ProxyCommand false");
    let (config, touched) = (rig.sshd().ssh_config(), rig.path("touched"));
    let dest = format!("-E{}", touched.display());
    for (transport, exit, code) in [("openssh", 4, "unreachable"), ("russh", 2, "usage")] {
        let add = ["machine", "add", "--json", "--ssh-config", config.to_str().unwrap(), "--transport", transport];
        rig.run(&[&add[..], &["--", "box", &dest]].concat()).fails(exit, code);
    }
    assert!(!touched.exists());
}

#[test]
#[ignore = "needs sshd"]
fn two_dashes_end_the_options_of_a_machine_that_is_always_there() {
    let rig = rig_with_box(Rig::new());
    let config = rig.sshd().ssh_config();
    let add = |words: &[&str]| {
        rig.run(&[&["machine", "add", "--json", "--ssh-config", config.to_str().unwrap()], words].concat())
    };
    for words in [["--", "a", "box"], ["a", "--", "box"], ["a", "box", "--"]] {
        assert_eq!(add(&words).ok().json()[0]["name"], "a");
        rig.run(&["machine", "rm", "a"]).ok();
    }
    for words in [&["--", "a"][..], &["a", "box", "--", "-p"], &["--slurm", "--", "-p"], &["--"]] {
        add(words).fails(2, "usage");
    }
}

#[test]
#[ignore = "needs sshd"]
fn without_an_ssh_program_the_built_in_client_reads_the_users_config() {
    let mut rig = rig_with_box(Rig::new());
    rig.env.insert("PATH".into(), rig.path("nothing").to_str().unwrap().into());
    fs::create_dir(rig.path("home/.ssh")).unwrap();
    fs::copy(rig.sshd().ssh_config(), rig.path("home/.ssh/config")).unwrap();
    assert_eq!(rig.run(&["machine", "add", "box", "box", "--json"]).ok().json().pop().unwrap()["transport"], "russh");
}

#[test]
#[ignore = "needs sshd"]
fn the_state_folder_may_have_any_name() {
    for name in ["100%d of it", &"long".repeat(30)] {
        let mut rig = rig_with_box(Rig::new());
        rig.env.insert("DROVER_HOME".into(), rig.path(name).to_str().unwrap().into());
        rig.add_box("openssh").ok();
        rig.run(&["shutdown"]).ok();
        fs::remove_dir_all(drover_system::socket::dir_for(&rig.path(name), 44).unwrap()).unwrap();
    }
}

/// Moves the box's key from its file into an ssh-agent.
fn start_ssh_agent(rig: &mut Rig) -> Running {
    let socket = rig.path("agent");
    rig.env.insert("SSH_AUTH_SOCK".into(), socket.to_str().unwrap().into());
    let mut command = Command::new("ssh-agent");
    command.arg("-Da").arg(&socket);
    let mut agent = Running::start(command);
    agent.next_line().unwrap();
    let added = Command::new("ssh-add").arg(rig.sshd().identity()).env("SSH_AUTH_SOCK", socket).output().unwrap();
    assert!(added.status.success(), "{added:?}");
    fs::remove_file(rig.sshd().identity()).unwrap();
    agent
}

over!(an_agent_signs_in_and_is_not_forwarded_unasked: openssh, russh);
fn an_agent_signs_in_and_is_not_forwarded_unasked(transport: &str) {
    let mut rig = rig_with_box(Rig::new());
    let _agent = start_ssh_agent(&mut rig);
    rig.add_box(transport).ok();
    assert_eq!(output_there(&rig, "echo $SSH_AUTH_SOCK"), "");
}

over!(a_running_session_keeps_the_forwarded_agent: openssh, russh);
fn a_running_session_keeps_the_forwarded_agent(transport: &str) {
    let mut rig = rig_with_box(Rig::new());
    let _agent = start_ssh_agent(&mut rig);
    put_first_in_config(&rig, "ForwardAgent yes");
    rig.add_box(transport).ok();
    // As `git push` would, it signs in somewhere with a key that only the agent has.
    let config = rig.sshd().ssh_config();
    let step = run_step(&format!("echo $SSH_AUTH_SOCK >socket; ssh -aF {config:?} box echo in >>signed-in"));
    rig.start_fake("pusher", "full", &[&step, &step, &step]);
    rig.run(&["wait", "pusher"]).ok();
    reconnect(&rig);
    rig.run(&["send", "pusher", "again"]).ok();

    // A second host comes and goes.
    let link = std::path::PathBuf::from(fs::read_to_string(rig.workdir().join("socket")).unwrap().trim());
    let own_socket = fs::read_link(&link).unwrap();
    let first_home = rig.env.insert("DROVER_HOME".into(), rig.path("second").to_str().unwrap().into()).unwrap();
    rig.add_box(transport).ok();
    assert_ne!(fs::read_link(&link).unwrap(), own_socket);
    rig.run(&["shutdown"]).ok();
    rig.env.insert("DROVER_HOME".into(), first_home);
    wait_on_files(link.parent().unwrap(), || fs::read_link(&link).unwrap() == own_socket);
    rig.run(&["send", "pusher", "and again"]).ok();
    assert_eq!(fs::read_to_string(rig.workdir().join("signed-in")).unwrap(), "in\nin\nin\n");
}
