//! Boxes whose logins are out of the ordinary.

use super::*;

fn rig_with_shell(shell: &str) -> Rig {
    assert!(Path::new(shell).exists(), "{shell} is missing");
    let mut rig = Rig::new();
    rig.env.insert("SHELL".into(), shell.into());
    rig_with_box(rig)
}

over!(banners_are_skipped: openssh, russh, via);
fn banners_are_skipped(transport: &str) {
    let rig = rig_with_shell("/bin/bash");
    let noise = r#"echo '{"type":"hello"}'; echo oops >&2; head -c 100000 /dev/zero; printf 'Welcome \377'"#;
    fs::write(rig.sshd().home().join(".bashrc"), format!("{noise}; export FROM_RC=yes")).unwrap();
    fs::write(rig.sshd().home().join(".profile"), "printf 'no newline'").unwrap();
    rig.add_box(transport).ok();
    assert_eq!(output_there(&rig, "echo $FROM_RC"), "yes");
}

#[test]
#[ignore = "needs sshd and fish"]
fn the_login_shell_may_be_fish() {
    let rig = rig_with_shell("/usr/bin/fish");
    let config = rig.sshd().home().join(".config/fish");
    fs::create_dir_all(&config).unwrap();
    // With this folder there, fish starts no indexing of manual pages.
    fs::create_dir_all(rig.sshd().home().join(".local/share/fish/generated_completions")).unwrap();
    fs::write(config.join("config.fish"), "printf ahoy\nstatus is-interactive; and set -x FROM_FISH yes").unwrap();
    rig.add_box("openssh").ok();
    assert_eq!(output_there(&rig, "echo $FROM_FISH"), "yes");
}

#[test]
#[ignore = "needs sshd"]
fn an_agent_that_only_an_interactive_shell_finds_starts_with_its_node() {
    let rig = rig_with_shell("/bin/bash");
    let (home, started) = (rig.sshd().home(), rig.project().join("started"));
    let bin = home.join("elsewhere/node/v22/bin");
    write_script(&bin.join("node"), &format!("echo \"$0 $2\" >>{started:?}; echo 9.9.9; echo --acp"));
    write_script(&bin.join("gemini"), "");
    fs::write(bin.join("gemini"), "#!/usr/bin/env node\n").unwrap();
    fs::write(home.join(".bashrc"), format!("case $- in *i*) ;; *) return ;; esac\nPATH={bin:?}:$PATH")).unwrap();
    rig.add_box("openssh").ok();
    let agents = rig.run(&["agents", "--on", "box", "--json"]).ok().json();
    assert_eq!(agents.iter().find(|agent| agent["agent"] == "gemini").unwrap()["version"], "9.9.9");
    rig.spawn_agent("gemini", "g", &["hi"]).finish().exits(1);
    assert_has(&fs::read_to_string(started).unwrap(), &[&format!("{}/node --acp", bin.display())]);
}

#[test]
#[ignore = "needs sshd"]
fn an_interactive_shell_that_hangs_is_done_without() {
    let rig = rig_with_shell("/bin/bash");
    fs::write(rig.sshd().home().join(".bashrc"), "case $- in *i*) exec sleep 1000 ;; esac").unwrap();
    fs::write(rig.sshd().home().join(".profile"), "export FROM_PROFILE=yes").unwrap();
    rig.add_box("openssh").ok();
    assert_eq!(output_there(&rig, "echo $FROM_PROFILE"), "yes");
    assert!(rig.processes_run_as(&["1000"]).is_empty());
}

#[test]
fn boxes_that_share_a_home_keep_their_own_sessions() {
    let (mut rig, names) = (Rig::new(), ["left", "right"]);
    for name in names {
        add_via(&rig, name, &["env", &format!("DROVER_MACHINE_ID={name}")]).ok();
        rig.machine = name;
        rig.spawn_agent("fake", &format!("on-{name}"), &["hi"]).finish().ok();
    }
    // A new host knows only what each box tells it.
    rig.env.insert("DROVER_HOME".into(), rig.path("second").to_str().unwrap().into());
    for name in names.into_iter().rev() {
        add_via(&rig, name, &["env", &format!("DROVER_MACHINE_ID={name}")]).ok();
        assert_eq!(rig.wait_for_state(&format!("on-{name}"), "idle")["machine"], name);
    }
    assert_eq!(rig.sessions().len(), 2);
}

/// systemd's programs are stand-ins here.
#[test]
fn where_logout_kills_a_user_scope_is_used_or_doctor_warns() {
    for (systemd_run, scope, advice) in [
        (
            "while [ \"$1\" != -- ]; do shift; done; shift; SCOPE=user exec \"$@\"",
            "user",
            "ends the systemd user scope",
        ),
        ("exit 1", "", "a logout kills background processes"),
    ] {
        let mut rig = Rig::new();
        write_script(&rig.path("bin/busctl"), "echo b true");
        write_script(&rig.path("bin/loginctl"), "echo no");
        write_script(&rig.path("bin/systemd-run"), systemd_run);
        fs::write(rig.path("home/.profile"), format!("PATH={:?}:$PATH", rig.path("bin"))).unwrap();
        add_via(&rig, "box", &["env", "XDG_SESSION_ID=1", "SHELL=/bin/sh"]).ok();
        rig.machine = "box";
        assert_eq!(output_there(&rig, "echo $SCOPE"), scope);
        assert_has(&rig.run(&["doctor", "--on", "box"]).stdout, &[advice, "loginctl enable-linger"]);
    }
}
