//! Boxes whose logins are out of the ordinary.

use super::*;
use crate::lanes::{lane, set_project, sh, with_repo};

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
    let (home, started) = (rig.sshd().home(), rig.workdir().join("started"));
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

struct Login {
    shell: &'static str,
    /// Read at a login. It sets `FROM_PROFILE`, the umask 002 and a limit of 777 open files.
    profile: (&'static str, &'static str),
    /// It sets `FROM_RC`, and its `ENDING` runs only if the shell is interactive.
    rc: (&'static str, &'static str),
    /// Each starts tmux or another shell, as people do.
    endings: &'static [&'static str],
}

const PROFILE: &str = "export FROM_PROFILE=yes; umask 002; ulimit -n 777";
const RC: &str = "case $- in *i*) ;; *) return ;; esac
export FROM_RC=yes
ENDING";
const ENDINGS: &[&str] =
    &["exec tmux new -A -s main", "[ -n \"$TMUX\" ] || exec tmux", "tmux attach || tmux new; exit", "exec sh"];

const LOGINS: [Login; 5] = [
    Login { shell: "/bin/bash", profile: (".bash_profile", PROFILE), rc: (".bashrc", RC), endings: ENDINGS },
    Login { shell: "/usr/bin/zsh", profile: (".zprofile", PROFILE), rc: (".zshrc", RC), endings: ENDINGS },
    Login { shell: "/bin/dash", profile: (".profile", PROFILE), rc: (".profile", RC), endings: ENDINGS },
    Login {
        shell: "/usr/bin/fish",
        profile: (
            ".config/fish/conf.d/login.fish",
            "status is-login; and set -x FROM_PROFILE yes; umask 002; ulimit -n 777",
        ),
        rc: (
            ".config/fish/config.fish",
            "if status is-interactive
set -x FROM_RC yes
ENDING
end",
        ),
        endings: &["set -q TMUX; or exec tmux"],
    },
    Login {
        shell: "/usr/bin/tcsh",
        profile: (".login", "setenv FROM_PROFILE yes; umask 002; limit descriptors 777"),
        rc: (
            ".tcshrc",
            "if ($?prompt) then
setenv FROM_RC yes
ENDING
endif",
        ),
        endings: &["if (! $?TMUX) exec tmux"],
    },
];

impl Login {
    fn rig(&self) -> Rig {
        let mut rig = Rig::new();
        // tmux keeps its socket in the scratch folder.
        rig.env.extend(
            [("SHELL", self.shell), ("TMUX_TMPDIR", rig.shared("").to_str().unwrap())]
                .map(|(name, value)| (name.into(), value.into())),
        );
        let rig = rig_with_box(rig);
        // With this folder there, fish starts no indexing of manual pages.
        fs::create_dir_all(rig.sshd().home().join(".local/share/fish/generated_completions")).unwrap();
        rig
    }

    fn write_files(&self, rig: &Rig, ending: &str) {
        let home = rig.sshd().home();
        let (profile, rc) = (home.join(self.profile.0), home.join(self.rc.0));
        fs::create_dir_all(profile.parent().unwrap()).unwrap();
        fs::write(
            &profile,
            format!(
                "{}
",
                self.profile.1
            ),
        )
        .unwrap();
        let start = if rc == profile { self.profile.1 } else { "" };
        fs::write(
            rc,
            format!(
                "{start}
{}
",
                self.rc.1.replace("ENDING", ending)
            ),
        )
        .unwrap();
    }
}

fn login_check(rig: &Rig) -> Value {
    let checks = rig.run(&["doctor", "--on", "box", "--json"]).json();
    checks.into_iter().find(|check| check["check"] == "login shell").unwrap()
}

#[test]
#[ignore = "needs sshd, tmux, zsh, fish and tcsh"]
fn each_shell_gives_its_variables_umask_and_limits_though_it_starts_tmux() {
    for login in LOGINS {
        let rig = login.rig();
        rig.join_box("openssh");
        for ending in [""].iter().chain(login.endings) {
            login.write_files(&rig, ending);
            let seen = output_there(&rig, "echo $FROM_PROFILE $FROM_RC $TMUX $DROVER_LIMITS; umask; ulimit -n");
            assert_eq!(
                seen,
                "yes yes
0002
777",
                "{}: {ending}",
                login.shell
            );
            assert_eq!(login_check(&rig)["status"], "ok", "{}: {ending}", login.shell);
        }
    }
}

#[test]
#[ignore = "needs sshd, tmux, zsh and fish"]
fn what_comes_after_an_exec_counts_too() {
    let rig = LOGINS[0].rig();
    rig.join_box("openssh");
    let home = rig.sshd().home();
    fs::create_dir_all(home.join(".config/fish")).unwrap();
    for (file, text) in [
        (".profile", ". ~/.bashrc; export LATER=profile"),
        (".zshrc", "export LATER=zsh; [ -n \"$TMUX\" ] || exec tmux"),
        (".config/fish/config.fish", "set -x LATER fish"),
    ] {
        fs::write(home.join(file), text).unwrap();
    }
    for (ending, later) in [("exec tmux", "profile"), ("exec /usr/bin/zsh -l", "zsh"), ("exec fish", "fish")] {
        fs::write(home.join(".bashrc"), RC.replace("ENDING", ending)).unwrap();
        assert_eq!(output_there(&rig, "echo $FROM_RC $LATER $TMUX"), format!("yes {later}"));
    }
}

#[test]
#[ignore = "needs sshd"]
fn doctor_names_the_file_that_starts_another_shell_only_on_a_terminal() {
    let rig = LOGINS[0].rig();
    rig.join_box("openssh");
    let file = rig.sshd().home().join(".bashrc");
    for (text, is_named) in [
        ("[ -t 1 ] && exec zsh", true),
        ("if [ -n \"$SSH_TTY\" ]; then\n  export SHELL=/bin/zsh\n  /bin/zsh -l\nfi", true),
        ("[ -t 0 ] && exec tmux\nexport SHELL=/bin/zsh\n# [ -t 1 ] && exec zsh", false),
    ] {
        fs::write(&file, text).unwrap();
        let check = login_check(&rig);
        assert_eq!(check["detail"].as_str().unwrap().contains(file.to_str().unwrap()), is_named, "{text}: {check}");
    }
}

#[test]
#[ignore = "needs sshd, tmux and fish"]
fn doctor_names_the_file_that_defeats_an_interactive_shell() {
    for (login, ending, how) in [(&LOGINS[0], "sleep 1000", "hangs in"), (&LOGINS[3], "exec tmux", "ends early in")] {
        let rig = login.rig();
        rig.join_box("openssh");
        login.write_files(&rig, ending);
        let check = login_check(&rig);
        assert_eq!(check["status"], "warning");
        assert_has(
            check["detail"].as_str().unwrap(),
            &[&format!("{how} {}", rig.sshd().home().join(login.rc.0).display())],
        );
        assert_eq!(output_there(&rig, "echo $FROM_PROFILE $FROM_RC"), "yes");
        assert!(rig.processes_run_as(&["1000"]).is_empty());
    }
}

#[test]
#[ignore = "needs sshd"]
fn an_edit_of_the_profile_holds_for_the_next_session_lane_and_doctor() {
    let rig = with_repo(Rig::on("openssh"));
    let home = rig.sshd().home();
    let edit = |text: &str| fs::write(home.join(".profile"), text).unwrap();
    let umask = output_there(&rig, "umask");

    write_script(
        &home.join("tools/gemini"),
        &format!("echo 9.9.9; echo \"$*\" >>{:?}; echo --acp", rig.shared("started")),
    );
    edit("PATH=~/tools:$PATH");
    rig.spawn_agent("gemini", "g", &["hi"]).finish().exits(1);
    assert_has(&fs::read_to_string(rig.shared("started")).unwrap(), &["--acp"]);

    edit("export WOOL=soft; umask 007; ulimit -n 777");
    set_project(&rig, "setup = ['echo $WOOL $(ulimit -n) > from-set-up']");
    rig.run(&["trust"]).ok();
    let dir = lane(&rig, "in-lane", &["echo $WOOL $(stat -c %a README) > from-agent"]);
    assert_eq!(
        sh(&rig, dir, "cat from-set-up from-agent"),
        "soft 777
soft 660"
    );

    fs::write(home.join("more"), "echo >> ~/logins; . ~/deeper").unwrap();
    fs::write(home.join("deeper"), "").unwrap();
    edit(". \"$HOME/more\"");
    assert_eq!(output_there(&rig, "echo $WOOL; umask"), umask);
    assert_eq!(output_there(&rig, "wc -l < ~/logins"), "1");
    fs::write(home.join("more"), "export WOOL=coarse; . ~/deeper").unwrap();
    assert_eq!(output_there(&rig, "echo $WOOL"), "coarse");

    // No startup file names this one.
    fs::write(home.join("deeper"), "PATH=~/tools:$PATH").unwrap();
    assert_has(&rig.run(&["doctor", "--on", "box"]).stdout, &["9.9.9"]);
}

#[test]
#[ignore = "needs user namespaces"]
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
#[ignore = "needs user namespaces"]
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
        write_script(&rig.path("box/bin/busctl"), "echo b true");
        write_script(&rig.path("box/bin/loginctl"), "echo no");
        write_script(&rig.path("box/bin/systemd-run"), systemd_run);
        rig.put_program("box/home/.profile", &format!("PATH={:?}:$PATH", rig.path("box/bin")));
        add_via(&rig, "box", &["env", "XDG_SESSION_ID=1", "SHELL=/bin/sh"]).ok();
        rig.machine = "box";
        assert_eq!(output_there(&rig, "echo $SCOPE"), scope);
        assert_has(&rig.run(&["doctor", "--on", "box"]).stdout, &[advice, "loginctl enable-linger"]);
    }
}
