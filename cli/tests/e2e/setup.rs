//! Setting agents up: manifests, installs, logins, profiles and skills.

use std::fs;
use std::process::Command;

use drover_protocol::config::scenario::Scenario;
use serde_json::{Value, json};

use crate::rig::{Finished, Rig, Terminal, repository};

fn run(rig: &Rig, args: &[&str]) -> Finished {
    rig.run(&[args, &["--json"]].concat())
}

fn define(rig: &Rig, manifest: &str) -> Finished {
    fs::write(rig.project().join("mine.toml"), manifest).unwrap();
    run(rig, &["agent", "add", "mine", "--manifest", "mine.toml"])
}

fn shell(rig: &Rig, script: &str) {
    assert!(Command::new("sh").args(["-ec", script]).current_dir(rig.path("")).status().unwrap().success());
}

/// The manual's own example, with a program that drover knows nothing of by that name.
#[test]
#[ignore = "needs sshd and the pinned agents"]
fn a_new_acp_agent_works_on_a_box_from_one_manifest() {
    let scenario = r#"version = 1
        turn = [
          { prompt = "Write.", steps = [{ write = { path = "a.txt", content = "a" } }, { say = "Written." }] },
          { prompt = "Reply with one word: ready", steps = [{ say = "ready" }] },
        ]"#;
    let (rig, _mock) = Rig::with_agent("gemini", "openssh", Scenario::parse("", scenario.as_bytes()).unwrap());
    rig.put_program("box/home/.collie/bin/collie", "#!/bin/sh\nexec gemini \"$@\"\n");
    let page = fs::read_to_string(repository().join("docs/adding-an-agent.md")).unwrap();
    assert!(page.lines().count() <= 66, "it should fit on a page");
    define(&rig, page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap()).ok();

    let mut running = rig.spawn_agent("mine", "s", &["Write.", "--json"]);
    assert_eq!(running.until(|event| event["subtype"] == "ask")["tool_name"], "Write");
    rig.run(&["allow", "s"]).ok();
    assert_eq!(running.finish().ok().json().pop().unwrap()["result"], "Written.");
    assert_eq!(fs::read_to_string(rig.workdir().join("a.txt")).unwrap(), "a");

    assert_eq!(run(&rig, &["agent", "test", "mine", "--on", "box"]).ok().json()[0]["text"], "ready");
    let found = run(&rig, &["agent", "probe", "mine", "--on", "box"]).ok().json().remove(0);
    assert_eq!(found["mcp"], json!({"handed_over": true, "initialized": true, "listed": true}));
    // The handshake has narrowed this one.
    assert_eq!(found["capabilities"]["can_adopt"], false);
    assert!(found["version"].is_string() && found["models"][1].is_object(), "{found}");
}

#[test]
fn a_bad_manifest_is_named_with_its_line_and_leaves_the_agent_as_it_was() {
    let rig = Rig::new();
    define(&rig, "version = 1\nbinary.names = [\"true\"]").ok();
    let said = define(&rig, "version = 1\n[binary]\nname = [\"other\"]").fails(1, "bad_file");
    assert!(said.starts_with("mine.toml:3: unknown key \"name\"\nuse one of: names,"), "{said}");
    assert_eq!(run(&rig, &["agent", "locate", "mine"]).ok().json()[0]["path"], "/usr/bin/true");
    assert_eq!(run(&rig, &["agent", "modes", "mine"]).ok().json().len(), 4);
}

#[test]
fn a_located_program_comes_first_until_it_is_removed() {
    let rig = Rig::new();
    define(&rig, "version = 1\n[binary]\nnames = [\"mine\"]\nversion_args = [\"-V\"]\nmarker = \"Mine\"").ok();
    rig.put_program("project/odd name", "#!/bin/sh\necho Mine 1.2");
    rig.put_program("project/other", "#!/bin/sh\necho Yours 3.4");
    let locate = |more: &[&str]| run(&rig, &[&["agent", "locate", "mine"], more].concat());
    assert_eq!(locate(&["odd name"]).ok().json()[0]["version"], "1.2");
    assert!(locate(&["other"]).fails(1, "not_installed").contains("another program"));
    assert!(locate(&["mine.toml"]).fails(1, "not_installed").contains("is no program"));
    assert_eq!(locate(&[]).ok().json()[0]["version"], "1.2");
    run(&rig, &["agent", "rm", "mine", "--on", "local"]).ok();
    assert!(locate(&[]).exits(1).json()[0]["installed"] == false && rig.project().join("odd name").exists());
}

/// A package whose install script waits for the file `go`, and a release of Node that wraps this machine's.
fn publish(rig: &Rig) {
    let scripts = json!({"postinstall": format!("echo started >{0}/started; until [ -e {0}/go ]; do sleep 0.1; done", rig.path("").display())});
    rig.put_program("package/cli.js", "#!/usr/bin/env node\nconsole.log('1.2.3')");
    let package = json!({"name": "mine", "version": "1.2.3", "bin": {"mine": "cli.js"}, "scripts": scripts});
    fs::write(rig.path("package/package.json"), package.to_string()).unwrap();
    shell(
        rig,
        r#"tar -czf mine.tgz package
        mkdir -p dist/v22.20.0 tools && cd dist/v22.20.0
        build=node-v22.20.0-linux-$(node -p process.arch)
        mkdir -p $build/bin && ln -s "$(command -v node)" "$(command -v npm)" $build/bin
        tar -czf $build.tar.gz $build && sha256sum $build.tar.gz >SHASUMS256.txt
        for tool in sh sleep curl uname tr sha256sum grep tar gzip mv mkdir rm rmdir ln; do ln -s "$(command -v $tool)" ../../tools; done"#,
    );
    let package = format!("package = {{ npm = 'mine', version = 'file:{}' }}", rig.path("mine.tgz").display());
    define(rig, &format!("version = 1\n{package}\n[binary]\nnames = ['mine']\nversion_args = ['--version']")).ok();
}

#[test]
#[ignore = "needs npm, curl and script"]
fn an_install_is_shown_first_fetches_node_and_is_safe_to_interrupt() {
    let mut rig = Rig::new();
    publish(&rig);
    let mirror = format!("file://{}", rig.path("dist").display());
    rig.env.extend([("NODEJS_ORG_MIRROR".into(), mirror), ("npm_config_offline".into(), "true".into())]);
    let mut at_terminal = rig.env.clone();
    rig.env.insert("PATH".into(), rig.path("tools").display().to_string());
    let refused = rig.run(&["agent", "install", "mine"]).exits(2).stderr;
    assert!(
        ["fetch Node from file://", "npm install mine@file:", "--yes"].iter().all(|part| refused.contains(part)),
        "{refused}"
    );

    let sums = rig.path("dist/v22.20.0/SHASUMS256.txt");
    let sound = fs::read_to_string(&sums).unwrap();
    fs::write(&sums, format!("0{sound}")).unwrap();
    assert!(rig.run(&["agent", "install", "mine", "--yes"]).exits(1).stderr.contains("doesn't match its checksum"));
    fs::write(&sums, sound).unwrap();

    let installing = rig.spawn(&["agent", "install", "mine", "--yes"]);
    crate::rig::wait_for_file(&rig.path("started"));
    rig.processes_run_as(&["agent", "install"]).iter().for_each(|cli| cli.signal(rustix::process::Signal::INT));
    installing.finish().exits(130);
    assert!(!rig.path("state/local/programs/mine").exists());
    assert!(rig.processes_run_as(&["-c"]).is_empty());

    fs::write(rig.path("go"), "").unwrap();
    assert_eq!(run(&rig, &["agent", "install", "mine", "--yes"]).ok().json()[0]["version"], "1.2.3");
    run(&rig, &["agent", "rm", "mine", "--on", "local"]).ok();

    // With the machine's own npm.
    at_terminal.insert("PATH".into(), std::env::var("PATH").unwrap());
    rig.env = at_terminal;
    let piped = rig.run(&["agent", "install", "mine", "--yes"]).ok().stderr;
    assert!(piped.contains("added 1 package") && !piped.contains(['\x1b', '\r', '⠙']), "{piped:?}");
    run(&rig, &["agent", "rm", "mine", "--on", "local"]).ok();
    Terminal::run(&rig, &["agent", "install", "mine"]).answer("go ahead?", "n").exits(130);
    let screen =
        Terminal::run(&rig, &["agent", "install", "mine"]).answer("go ahead?", "y").see("mine 1.2.3 is at").exits(0);
    assert!(!screen.contains("fetch Node"), "{screen}");
}

#[test]
#[ignore = "needs npm"]
fn an_install_fetches_node_where_the_machines_own_is_too_old() {
    let mut rig = Rig::new();
    let node = rig.put_program("tools/node", "#!/bin/sh\necho v22.9.0\n");
    rig.env.insert("PATH".into(), format!("{}:{}", node.parent().unwrap().display(), std::env::var("PATH").unwrap()));
    for (agent, fetches) in [("kimi", true), ("claude-agent-acp", false)] {
        let steps = rig.run(&["agent", "install", agent]).exits(2).stderr;
        assert_eq!(steps.contains("fetch Node"), fetches, "{steps}");
    }
}

#[test]
#[ignore = "needs sshd and script"]
fn a_login_runs_in_a_terminal_on_the_box_under_its_account() {
    let rig = Rig::on("openssh");
    let login = r#"#!/bin/sh
        printf '%s in %s, code: ' "$*" "$(stty size)"; read -r code </dev/tty
        [ "$code" = 1234 ] && touch "$MINE_HOME/token""#;
    rig.put_program("box/home/mine", login);
    let sign_in = "sign_in = { args = ['login'], remote_args = ['login', '--device'], files = ['$MINE_HOME/token'] }";
    define(&rig, &format!("version = 1\nbinary.names = ['~/mine']\naccount.variable = 'MINE_HOME'\n{sign_in}")).ok();
    let args = ["agent", "login", "mine", "--account", "work", "--on", "box"];
    assert!(run(&rig, &args).fails(1, "unknown_account").ends_with("drover account add mine work --on box"));
    run(&rig, &["account", "add", "mine", "work", "--on", "box"]).ok();
    let signed_in = || -> Value {
        let listed = run(&rig, &["account", "ls"]).ok().json().into_iter().filter(|it| it["agent"] == "mine");
        listed.map(|it| json!([it["account"], it["signed_in"]])).collect()
    };
    Terminal::run(&rig, &args).see("code: ").press("\x03").exits(130);
    Terminal::run(&rig, &args).answer("login --device in 30 100, code: ", "4321").see("status 1").exits(1);
    assert_eq!(signed_in(), json!([["default", false], ["work", false]]));
    Terminal::run(&rig, &args).answer("code: ", "1234").exits(0);
    assert_eq!(signed_in(), json!([["default", false], ["work", true]]));
}

#[test]
fn a_profile_and_the_default_stand_for_an_agent_with_its_settings() {
    let rig = Rig::new();
    assert!(run(&rig, &["run", "say hello"]).fails(1, "unknown_agent").contains("drover agent default"));
    run(&rig, &["profile", "add", "quick", "fake", "--mode", "edit", "--model", "small"]).ok();
    run(&rig, &["agent", "default", "quick"]).ok();
    run(&rig, &["run", "say hello", "--name", "s", "--model", "large"]).ok();
    let session = rig.session("s");
    assert_eq!([&session["agent"], &session["mode"], &session["model"]], ["fake", "edit", "large"]);
    assert_eq!(run(&rig, &["once", "default", "hi"]).ok().json()[0]["model"], "small");

    let refusals: [(&[&str], i32, &str); 6] = [
        (&["profile", "add", "fake", "fake"], 1, "already_exists"),
        (&["profile", "add", "x", "quick"], 1, "unknown_agent"),
        (&["profile", "add", "x", "fake", "--mode", "wild"], 1, "unknown_mode"),
        (&["profile", "add", "x", "fake", "--memory", "4"], 2, "usage"),
        (&["agent", "add", "quick", "--acp", "x"], 1, "already_exists"),
        (&["profile", "rm", "quick"], 1, "in_use"),
    ];
    for (args, exit, code) in refusals {
        run(&rig, args).fails(exit, code);
    }

    run(&rig, &["agent", "add", "mine", "--acp", "sh -c 'echo \"got $0\" >&2'"]).ok();
    run(&rig, &["profile", "add", "flagged", "mine", "--arg", "--quiet"]).ok();
    assert!(run(&rig, &["once", "flagged", "hi"]).fails(1, "agent_died").contains("got --quiet"));
}

#[test]
fn an_agent_whose_tools_pass_its_memory_cap_is_ended() {
    let rig = Rig::new();
    let scenario = rig.scenario("s", &[r#"{ run = "(head -c 150000000 /dev/zero; sleep 600) | tail -n 1" }"#]);
    let ended = rig.run(&["run", "fake", "go", "--mode", "full", "--scenario", &scenario, "--memory", "100M"]).exits(1);
    assert!(ended.stderr.contains("past its memory cap") && rig.processes_run_as(&["600"]).is_empty(), "{ended:?}");
}

#[test]
fn a_skill_is_copied_whole_and_never_over_one_of_the_users() {
    let rig = Rig::new();
    define(&rig, "version = 1\nskills = '~/skills'\nbinary.names = ['sh']").ok();
    let add = |more: &[&str]| run(&rig, &[&["skill", "add", "shear", "--agent", "mine"], more].concat());
    rig.put_program("project/shear/scripts/go", "#!/bin/sh");
    add(&[]).fails(1, "bad_file");
    shell(&rig, "echo new >project/shear/SKILL.md; ln -s ../mine.toml project/shear/link; mkdir -p home/skills/own");
    assert_eq!(add(&[]).ok().json()[0]["dir"], json!(rig.path("home/skills/shear")));
    shell(&rig, "cd home/skills/shear; test -x scripts/go; test ! -e link; grep -q new SKILL.md");
    add(&["--name", "own"]).fails(1, "already_exists");
    add(&["--name", "../up"]).fails(2, "usage");
    run(&rig, &["skill", "rm", "own"]).fails(2, "usage");
    run(&rig, &["skill", "rm", "shear"]).ok();
    assert_eq!(drover_system::files::names_in(&rig.path("home/skills")), ["own"]);
}

#[test]
fn an_added_agent_that_a_release_builds_in_is_listed_once_and_can_be_removed() {
    let rig = Rig::new();
    rig.run(&["agent", "add", "mine", "--acp", "cat"]).ok();
    rig.run(&["shutdown"]).ok();
    let rename = "UPDATE agents SET name = 'qwen', manifest = replace(manifest, 'mine', 'qwen')";
    assert_eq!(rusqlite::Connection::open(rig.path("state/host.db")).unwrap().execute(rename, []), Ok(1));
    let installed = || {
        let agents = rig.run(&["agents", "--json"]).ok().json().into_iter();
        agents.filter(|agent| agent["agent"] == "qwen").map(|agent| agent["installed"] == true).collect::<Vec<_>>()
    };
    assert_eq!(installed(), [true]);
    rig.run(&["agent", "rm", "qwen"]).ok();
    assert_eq!(installed(), [false]);
}

/// `security` is a stand-in here.
#[test]
#[cfg(feature = "portable")]
fn a_login_in_the_keychain_counts_and_its_secret_is_not_asked_for() {
    let mut rig = Rig::new();
    rig.put_program("bin/claude", "#!/bin/sh\necho '9.9.9 (Claude Code)'");
    rig.put_program("bin/security", "#!/bin/sh\n[ \"$*\" = \"find-generic-password -s $ITEM\" ]");
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", rig.path("bin").display()));
    // The SHA-256 of "/account" begins with these digits.
    for (item, folder, is_signed_in) in [
        ("Other", None, false),
        ("Claude Code-credentials", None, true),
        ("Claude Code-credentials", Some("/account"), false),
        ("Claude Code-credentials-441bb226", Some("/account"), true),
    ] {
        rig.env.insert("ITEM".into(), item.into());
        rig.env.extend(folder.map(|folder| ("CLAUDE_CONFIG_DIR".into(), folder.into())));
        let agents = rig.run(&["agents", "--json"]).ok().json();
        let claude = agents.iter().find(|agent| agent["agent"] == "claude").unwrap();
        assert_eq!(claude["signed_in"], is_signed_in, "{item} {folder:?}");
    }
}
