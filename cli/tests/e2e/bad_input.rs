//! Each mistake gets its code, its cause, a next step, and the right exit code.

use std::fs;

use drover_protocol::config::scenario::Scenario;

use crate::rig::Rig;

#[test]
fn a_mistake_is_named_and_starts_nothing() {
    let rig = Rig::new();
    fs::write(rig.project().join("typo.toml"), "version = 1\n[[turn]]\nsteps = [{ sya = 'x' }]\n").unwrap();
    let cases: [(&[&str], i32, &str, &str); 19] = [
        (&["frolic"], 2, "usage", "frolic"),
        (&["run", "fake", "hi", "--env", "X"], 2, "usage", "NAME=VALUE"),
        (&["run", "fake", " "], 2, "usage", "empty"),
        (&["run", "fake", "hi", "--name", "a b"], 2, "usage", "can't be the name"),
        (&["wait", "s", "--timeout", "NaN"], 2, "usage", "seconds"),
        (&["run", "cluade", "hi"], 1, "unknown_agent", "claude, codex"),
        (&["run", "claude", "hi", "--env", "PATH=/nowhere"], 1, "not_installed", "in: the PATH, ~/.local/bin"),
        (&["run", "fake", "hi", "--dir", "gone"], 1, "no_such_dir", "project/gone does not exist"),
        (&["run", "fake", "hi", "--mode", "wild"], 1, "unknown_mode", "ask, edit, plan, full"),
        (&["run", "fake", "hi", "--effort", "high"], 1, "unsupported", "takes_effort"),
        (&["run", "fake", "hi", "--on", "moon"], 1, "unknown_machine", "drover machine add"),
        (&["run", "fake", "hi", "--attach", "gone.png"], 1, "bad_file", "gone.png"),
        (&["run", "fake", "hi", "--scenario", "typo.toml"], 1, "bad_file", "typo.toml:3"),
        (&["send", "nobody", "hi"], 1, "unknown_session", "drover ls"),
        (&["log", ""], 1, "unknown_session", "drover ls"),
        (&["allow", ""], 1, "unknown_ask", "drover asks"),
        (&["agent", "add", "fake", "--acp", "x"], 1, "already_exists", "built in"),
        (&["agent", "add", "mine", "--acp", "'open"], 2, "usage", "open quote"),
        (&["machine", "add", "m", "--via", "false"], 4, "unreachable", "m"),
    ];
    for (args, exit, code, part) in cases {
        let words = rig.run(&[args, &["--json"]].concat()).fails(exit, code);
        assert!(words.contains(part) && !words.ends_with('\n'), "{args:?}: {words}");
        let plain = rig.run(args).exits(exit);
        assert!(plain.stdout.is_empty() && plain.stderr.contains("error:"), "{plain:?}");
    }
    assert!(rig.sessions().is_empty());
    assert_eq!(rig.run(&["machine", "ls", "--json"]).json().len(), 1);
}

#[test]
fn an_agent_that_dies_mid_turn_is_quoted_without_its_secrets() {
    let rig = Rig::new();
    let scenario =
        rig.scenario("s", &[r#"{ say = "half" }, { crash = "bad key sk-ant-api03-abcdefghijklmnopqrstuvwxyz" }"#]);
    let run = rig.spawn_agent("fake", "s", &["go", "--scenario", &scenario]).finish().exits(1);
    assert!(
        run.stderr.contains("fake exited with status 1\n  bad key") && !run.stderr.contains("abcdefghijkl"),
        "{}",
        run.stderr
    );
    rig.run(&["wait", "s"]).exits(1);
    assert_eq!(rig.results("s")[0]["error_code"], "agent_died");
    rig.run(&["send", "s", "again"]).ok();
}

#[test]
fn a_program_that_is_no_agent_fails_the_turn() {
    let rig = Rig::new();
    rig.run(&["agent", "add", "mine", "--acp", "sh -c 'echo usage: mine FILE >&2; exit 2'"]).ok();
    assert!(rig.run(&["run", "mine", "hi"]).exits(1).stderr.contains("usage: mine FILE"));
}

#[test]
#[ignore = "needs sshd"]
fn what_a_box_lacks_is_named_with_the_box() {
    let rig = Rig::on("openssh");
    let run = |more: &[&str]| rig.run(&[&["run", "--on", "box", "--json"], more].concat());
    assert!(
        run(&["codex", "hi", "--env", "PATH=/nowhere"])
            .fails(1, "not_installed")
            .starts_with("codex is not installed on box\n")
    );
    assert!(
        run(&["fake", "hi", "--dir", rig.path("home/src").to_str().unwrap()])
            .fails(1, "no_such_dir")
            .contains("--dir '~/src'")
    );
    let twin = rig.run(&[
        "machine",
        "add",
        "twin",
        "box",
        "--ssh-config",
        rig.sshd().ssh_config().to_str().unwrap(),
        "--json",
    ]);
    assert!(twin.fails(1, "already_exists").contains("called box"));
    assert!(rig.run(&["doctor", "--on", "box"]).ok().stdout.contains("✓ sidecar"));
    rig.cut_off();
    run(&["fake", "hi"]).fails(4, "unreachable");
    assert!(rig.run(&["doctor", "--on", "box"]).exits(4).stdout.starts_with("✗ link"));
}

#[test]
#[ignore = "needs the pinned agents, and user namespaces"]
fn a_signed_out_agent_says_so() {
    for agent in ["claude", "codex", "gemini"] {
        let (rig, _mock) = Rig::with_agent("fake", "local", Scenario::parse("", b"version = 1").unwrap());
        // With no login and no mock, only a missing network keeps it from calling its maker.
        let run = rig.command_after(&["unshare", "-Urn"], "true", &["run", agent, "hi", "--json"]);
        let result = crate::rig::Running::start(run).finish().exits(1).json().pop().unwrap();
        assert!(result["error_code"] == "signed_out" && result["hint"].is_string(), "{result}");
    }
}
