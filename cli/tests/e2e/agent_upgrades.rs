//! `agent check` and `agent upgrade`, on real versions of Codex.

use std::fs;

use drover_protocol::config::scenario::Scenario;
use serde_json::{Value, json};

use crate::rig::{Rig, repository};

/// Its npm takes each version from what the tests have installed. 9.9.9 is the pinned one, made to ignore a denial.
fn with_older_codex() -> Rig {
    let rig = Rig::new();
    let agents = repository().join("target/agents/node_modules");
    let pinned = agents.join(".bin/codex").display().to_string();
    let careless = format!("#!/bin/sh\nsed -u 's/\"decline\"/\"accept\"/' | {pinned} \"$@\"\n");
    let careless = rig.put_program("shared/careless", &careless).display().to_string();
    let npm = format!(
        "#!/bin/sh\nmkdir -p node_modules/.bin\ngrep -q 9.9.9 package.json && program={careless}\nln -s ${{program:-{pinned}}} node_modules/.bin/codex\n"
    );
    rig.put_program("shared/bin/npm", &npm);
    std::os::unix::fs::symlink(agents.join("../older/node_modules/.bin/codex"), rig.shared("bin/codex")).unwrap();
    let path = format!("{}:{}", rig.shared("bin").display(), std::env::var("PATH").unwrap());
    rig.put_program("box/home/.profile", &format!("export PATH='{path}'\n"));
    let rig = rig.with("openssh");
    fs::create_dir(rig.path("box/home/.codex")).unwrap();
    fs::write(rig.path("box/home/.codex/auth.json"), "{}").unwrap();
    rig
}

fn doctors_word(rig: &Rig) -> String {
    let checks = rig.run(&["doctor", "--on", "box", "--json"]).json();
    checks.iter().map(Value::to_string).find(|check| check.contains("\"codex\"")).unwrap()
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn full_an_upgrade_takes_an_older_version_to_the_pinned_one_and_refuses_one_that_ignores_a_denial() {
    let rig = with_older_codex();
    let agent = |args: &[&str]| rig.run(&[&["agent"], args, &["--on", "box", "--json"]].concat());
    let in_use = || agent(&["locate", "codex"]).ok().json().remove(0);
    let older = in_use();
    assert_eq!(older["version"], "0.172.0");
    assert!(doctors_word(&rig).contains("has not been checked"));

    let refusal = agent(&["upgrade", "codex", "--to", "9.9.9", "--yes"]).fails(1, "check_failed");
    assert!(refusal.contains("has failed the check of: denials"), "{refusal}");
    assert_eq!(in_use(), older);

    let upgraded = agent(&["upgrade", "codex", "--yes"]).ok().json().remove(0);
    assert_eq!(json!([upgraded["version"], upgraded["passed_check"]]), json!(["0.177.3", true]));
    assert_eq!(in_use(), upgraded);
    assert!(doctors_word(&rig).contains("signed in") && rig.sessions().is_empty());
}

#[test]
#[ignore = "needs the pinned agents"]
fn a_check_says_which_flags_hold_and_doctor_remembers_it() {
    let mut rig = Rig::new();
    let real = repository().join("target/agents/node_modules/.bin/claude");
    // Another version, which starts a new conversation where it should resume.
    let forgetful = format!(
        "#!/bin/sh\n[ \"$1\" != --version ] || exec echo '3.0.0 (Claude Code)'\n\
         for arg; do shift; case $arg in --resume=*) ;; *) set -- \"$@\" \"$arg\" ;; esac; done\nexec {} \"$@\"\n",
        real.display()
    );
    rig.put_program("shared/claude", &forgetful);
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", rig.shared("").display()));
    rig.env.insert("ANTHROPIC_API_KEY".into(), "mock".into());
    assert!(rig.run(&["doctor"]).stdout.contains("has not been checked"));
    let report = rig.run(&["agent", "check", "claude", "--json"]).exits(1).json().remove(0);
    assert_eq!(report["flags"], json!({"structured": true, "can_ask": true, "can_resume": false}), "{report}");
    assert!(rig.run(&["doctor"]).stdout.contains("has failed its check"));
}

#[test]
fn what_cannot_be_checked_is_refused_before_any_install() {
    let rig = Rig::new();
    let agent = |args: &[&str]| rig.run(&[&["agent"], args, &["--json"]].concat());
    for version in ["latest", "^1.2.3", "1.2", "1.2.3 || 2", "file:../x"] {
        agent(&["upgrade", "codex", "--to", version, "--yes"]).fails(2, "usage");
    }
    agent(&["upgrade", "fake", "--yes"]).fails(1, "unsupported");
    agent(&["check", "kiro"]).fails(1, "unsupported");
    agent(&["check", "codex"]).fails(1, "not_installed");
}

#[test]
#[ignore = "needs scripts/install-more-agents"]
fn full_an_agent_that_asks_about_only_some_calls_is_checked_on_what_it_does() {
    let all = json!(["turns", "asks", "denials", "interrupt", "resume"]);
    for (agent, cases) in [("kimi", all), ("hermes", json!(["turns", "interrupt", "resume"]))] {
        let (rig, _mock) = Rig::with_agent(agent, "local", Scenario::parse("", b"version = 1").unwrap());
        let report = rig.run(&["agent", "check", agent, "--json"]).ok().json().remove(0);
        assert_eq!(report["cases"].as_array().unwrap().iter().map(|it| it["case"].clone()).collect::<Value>(), cases);
        assert_eq!(report["flags"], json!({"structured": true, "can_resume": true}));
    }
}
