//! The shell, and programs that the user adds.

use std::fs;

use super::{notices, screen, send};
use crate::lanes::{at_home, with_repo};
use crate::rig::{Rig, kill, wait_for_file};

#[test]
fn a_shell_takes_prompts_and_outlives_the_host_and_leaves_its_screen_masked() {
    let rig = Rig::new();
    // The host inherits this from a script's background job.
    assert!(rig.command_after(&[], "trap '' INT", &["ls"]).output().unwrap().status.success());
    let first = rig.spawn_agent("shell", "s", &["stty size; pen=north", "--json"]).finish().ok();
    assert!(first.json().pop().unwrap()["result"].as_str().unwrap().contains("40 120"));
    rig.kill_host();
    let secret = format!("ghp_{}", "x7".repeat(18));
    let said = send(&rig, "s", "seq 6000; echo \"$pen\" $(seq 38) ghp_$(printf 'x7%.0s' $(seq 18))");
    assert!(said.contains("north 1 2") && said.contains("[masked]") && said.len() < 17_000, "{said}");
    let why = rig.run(&["why", "s", "--json"]).ok().json().remove(0);
    assert_eq!((&why["state"], &why["rule"]), (&"idle".into(), &"prompt".into()));
    for command in
        [&["rewind", "s", "--turn", "1"][..], &["branch", "s"], &["once", "shell", "hi"], &["set", "s", "--model", "m"]]
    {
        rig.run(&[command, &["--json"]].concat()).fails(1, "unsupported");
    }

    let mut running = rig.spawn(&["send", "s", "sh -c 'touch began; while :; do date +%N; sleep 0.1; done'", "--json"]);
    running.until(|event| event["state"] == "working");
    wait_for_file(&rig.project().join("began"));
    rig.run(&["interrupt", "s"]).ok();
    running.finish().exits(130);

    send(&rig, "s", "exit 0");
    let id = rig.wait_for_state("s", "done")["id"].as_str().unwrap().to_owned();
    let kept = screen(&rig, "s");
    assert!(kept.contains("\n6000\n") && !kept.contains("\n100\n") && kept.contains("[masked]"), "{kept}");
    for file in ["screen.txt", "journal.ndjson"] {
        assert!(!fs::read_to_string(rig.session_dir(&id).join(file)).unwrap().contains(&secret[..12]), "{file}");
    }
    assert!(send(&rig, "s", "echo again$((1 + 1))").contains("again2"));
    rig.run(&["stop", "s"]).ok();
    assert!(rig.processes_of(&id).is_empty() && rig.results("s").len() == 5);
}

#[test]
fn any_program_gets_its_model_and_a_state_from_its_silence() {
    let rig = Rig::new();
    let script =
        "#!/bin/sh\necho \"model $1\"; read -r line; echo \"heard $line\"; read -r line; echo broken; exit 3\n";
    let program = rig.put_program("bin/mine", script);
    rig.run(&["agent", "add", "mine", "--terminal", &format!("{} '{{{{model}}}}'", program.display())]).ok();
    rig.run(&["agent", "add", "none", "--terminal", " ", "--json"]).fails(2, "usage");
    rig.run(&["run", "mine", "hi", "--json"]).fails(2, "usage");
    rig.run(&["run", "fake", "hi", "--terminal", "--json"]).fails(1, "unsupported");
    rig.run(&["run", "mine", "--name", "s", "--model", "a b", "--detach"]).ok();
    assert!(send(&rig, "s", "baa\x1b\x03").ends_with("heard baa"));
    assert_eq!(screen(&rig, "s"), "model a b\nbaa\nheard baa\n");
    assert_eq!(rig.run(&["why", "s", "--json"]).ok().json()[0]["rule"], "quiet");
    let failed = rig.run(&["send", "s", "more"]).exits(1).stderr;
    assert!(failed.contains("exited with status 3") && failed.contains("broken"), "{failed}");
}

#[test]
fn an_agent_that_is_too_old_for_its_wire_runs_in_its_terminal_and_says_so() {
    let mut rig = Rig::new();
    let script = "#!/bin/sh\ncase $1 in --version) echo 0.1.0;; --help) echo 'usage: gemini';; '') read -r line; echo \"got $line\";; esac\n";
    rig.put_program("bin/gemini", script);
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", rig.path("bin").display()));
    let ran = rig.run(&["run", "gemini", "hello"]).ok();
    assert!(
        ran.stdout.contains("too old for its structured wire") && ran.stdout.contains("got hello"),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_conversation_that_the_agent_has_lost_is_begun_anew() {
    let rig = Rig::new();
    let script = "#!/bin/sh\n[ $1 = new ] || [ -e $2 ] || { echo unheard of; exit 1; }\ntouch $2; printf '> '; read -r line; echo $1 busy; read -r line\n";
    let rule = |id, state, matcher| {
        format!("{{ id = '{id}', state = '{state}', priority = 60, region = 'bottom', matcher = '{matcher}' }}")
    };
    let manifest = format!(
        "version = 1\nwire = 'terminal'\nbinary.names = [{:?}]\n[terminal]\nnew = ['new', '{{id}}']\nresume = ['old', '{{id}}']\nlost = 'unheard of'\nrule = [{}, {}]",
        rig.put_program("bin/mine", script),
        rule("box", "idle", "^>$"),
        rule("busy", "working", "busy$")
    );
    fs::write(rig.path("mine.toml"), manifest).unwrap();
    rig.run(&["agent", "add", "mine", "--manifest", "../mine.toml"]).ok();
    rig.run(&["run", "mine", "--name", "s", "--detach"]).ok();
    rig.run(&["send", "s", "go", "--detach"]).ok();
    let first =
        rig.wait_until("s", |session| session["native_id"].is_string())["native_id"].as_str().unwrap().to_owned();
    rig.run(&["stop", "s"]).ok();
    assert!(rig.project().join(&first).exists());
    fs::remove_file(rig.project().join(&first)).unwrap();
    rig.run(&["send", "s", "go", "--detach"]).ok();
    rig.wait_until("s", |session| session["native_id"].is_string() && session["native_id"] != first);
    assert!(notices(&rig, "s").contains("no longer has this conversation") && screen(&rig, "s").contains("new busy"));
}

#[test]
fn agents_that_no_test_has_run_are_unverified() {
    let agents = Rig::new().run(&["agents", "--json"]).ok().json();
    for name in ["antigravity", "cursor", "kiro"] {
        assert_eq!(agents.iter().find(|agent| agent["agent"] == name).unwrap()["unverified"], true, "{name}");
    }
}

#[test]
#[ignore = "needs git"]
fn a_file_of_mcp_servers_holds_no_token_and_is_put_back_also_after_a_crash() {
    let rig = with_repo(Rig::new());
    let program =
        rig.put_program("bin/mine", "#!/bin/sh\necho \"$DROVER_PASS\" >\"../pass\"; touch \"../$1\"; exec cat\n");
    rig.run(&[
        "agent",
        "add",
        "mine",
        "--terminal",
        &format!("{} {{{{model}}}}", program.display()),
        "--mcp",
        "cursor",
    ])
    .ok();
    let start = |name: &str| {
        let id = rig.run(&["run", "mine", "--name", name, "--model", name, "--detach"]).ok().stdout.trim().to_owned();
        wait_for_file(&rig.path(name));
        id
    };
    let (file, exclude) = (rig.project().join(".cursor/mcp.json"), at_home(&rig, "cat .git/info/exclude"));
    let (first, _) = (start("a"), start("b"));
    let lent = fs::read_to_string(&file).unwrap();
    assert!(
        lent.contains("\"drover\"") && !lent.contains(fs::read_to_string(rig.path("pass")).unwrap().trim()),
        "{lent}"
    );
    rig.run(&["stop", "b"]).ok();
    assert_eq!((fs::read_to_string(&file).unwrap(), at_home(&rig, "git status --porcelain")), (lent, String::new()));
    kill([&rig.keeper_of(&first)]);
    rig.run(&["stop", "a"]).ok();
    assert!(!rig.project().join(".cursor").exists());

    let own = "{ // mine\n  \"mcpServers\": {\"wool\": {\"command\": \"x\"}}\n}";
    fs::create_dir(rig.project().join(".cursor")).unwrap();
    fs::write(&file, own).unwrap();
    start("c");
    assert!(fs::read_to_string(&file).unwrap().contains("\"drover\""));
    rig.run(&["rm", "c"]).ok();
    assert_eq!((fs::read_to_string(&file).unwrap(), at_home(&rig, "cat .git/info/exclude")), (own.to_owned(), exclude));

    at_home(&rig, "git add .cursor");
    start("d");
    assert!(notices(&rig, "d").contains("which git tracks") && fs::read_to_string(&file).unwrap() == own);
}
