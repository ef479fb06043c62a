use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use drover_capabilities::Wire;
use drover_protocol::domain::agent::Flag;
use serde_json::{Value, json};

use super::bench::{Bench, Turn};
use super::prompts::wait_at_the_gate;
use crate::rig::{Rig, Running, folder_of_agent};

const FIRST: &str = "Write the first.";
const SECOND: &str = "Write the second.";

/// After an interrupt in the middle of a command, after a stop, and in another mode than it was left in.
pub fn resumes(bench: &Bench) {
    let running = wait_at_the_gate(bench);
    bench.run(&["interrupt", "s"]).ok();
    running.finish().exits(130);
    fs::remove_file(bench.rig.workdir().join("gate")).unwrap();
    bench.send("s", &["Turn left."]);
    if bench.manifest().mode("plan").is_ok() {
        bench.run(&["set", "s", "--mode", "plan"]).ok();
        bench.send("s", &["Say hello."]);
        bench.run(&["set", "s", "--mode", "ask"]).ok();
        bench.send("s", &[FIRST]);
        fs::remove_file(bench.rig.workdir().join("first.txt")).unwrap();
    }
    bench.run(&["stop", "s"]).ok();
    bench.send("s", &["Say more."]);
    assert_eq!(bench.heard_of(["Say hello.", "Say more."]), [true, true]);
}

fn prompts(bench: &Bench, name: &str) -> Value {
    let prompts = bench.rig.journal(name).into_iter().filter(|event| event["prompt_id"].is_string());
    prompts.map(|event| event["message"]["content"][0]["text"].clone()).collect()
}

/// The copy is made at once, so it lacks what its source hears before its own first prompt.
fn branches_only_whole(bench: &Bench) {
    bench.start("trunk", &["Say hello."]);
    bench.run(&["branch", "trunk", "--name", "twig"]).ok();
    bench.send("trunk", &["Turn left."]);
    for _ in 0..2 {
        bench.send("twig", &["Say more."]);
        assert_eq!(bench.heard_of(["Say hello.", "Turn left."]), [true, false]);
        bench.run(&["stop", "twig"]).ok();
    }
    assert_eq!(prompts(bench, "twig"), json!(["Say hello.", "Say more.", "Say more."]));
    bench.send("trunk", &["Say hello."]);
    assert_eq!(bench.heard_of(["Turn left.", "Say more."]), [true, false]);
    bench.refuses(Flag::CanBranch, bench.run(&["branch", "trunk", "--turn", "1"]));
    bench.refuses(Flag::CanBranch, bench.run(&["rewind", "trunk", "--turn", "1"]));
    bench.run(&["stop", "trunk"]).ok();
}

pub fn branches_and_rewinds(bench: &Bench) {
    if bench.manifest().wire == Wire::Acp {
        return branches_only_whole(bench);
    }
    bench.start("trunk", &[FIRST]);
    bench.send("trunk", &[SECOND]);
    bench.run(&["branch", "trunk", "--turn", "1", "--name", "twig"]).ok();
    for _ in 0..2 {
        bench.send("twig", &["Say more."]);
        assert_eq!(bench.heard_of([FIRST, SECOND]), [true, false]);
        bench.run(&["stop", "twig"]).ok();
    }
    assert_eq!(prompts(bench, "twig"), json!([FIRST, "Say more.", "Say more."]));
    bench.send("trunk", &["Say hello."]);
    assert_eq!(bench.heard_of([FIRST, SECOND, "Say more."]), [true, true, false]);

    bench.run(&["rewind", "trunk", "--turn", "1"]).ok();
    bench.send("trunk", &["Say more."]);
    assert_eq!(bench.heard_of([FIRST, SECOND, "Say hello."]), [true, false, false]);
    assert!(bench.read("second.txt").is_some());
    // A rewind can itself be taken back.
    bench.run(&["rewind", "trunk", "--turn", "2"]).ok();
    bench.send("trunk", &["Say hello."]);
    assert_eq!(bench.heard_of([FIRST, SECOND, "Say more."]), [true, true, false]);
    for file in ["first.txt", "second.txt"] {
        fs::remove_file(bench.rig.workdir().join(file)).unwrap();
    }
}

pub fn does_not_branch(bench: &Bench) {
    bench.refuses(Flag::CanBranch, bench.run(&["branch", "s", "--turn", "1"]));
    bench.refuses(Flag::CanBranch, bench.run(&["rewind", "s", "--turn", "1"]));
}

/// Also across a rewind that left the files alone.
pub fn restores_files(bench: &Bench) {
    let files = || ["first.txt", "second.txt"].map(|file| bench.read(file).unwrap_or_default());
    bench.start("undoing", &[FIRST]);
    bench.send("undoing", &[SECOND]);
    bench.run(&["rewind", "undoing", "--turn", "1"]).ok();
    bench.send("undoing", &["Change the first."]);
    assert_eq!(files(), ["uno\n", "two\n"]);
    bench.run(&["rewind", "undoing", "--turn", "1", "--files"]).ok();
    assert_eq!(files(), ["one\n", ""]);
    bench.run(&["rewind", "undoing", "--turn", "0", "--files"]).ok();
    assert_eq!(files(), ["", ""]);
    bench.send("undoing", &["Say hello."]);
    assert_eq!(bench.heard_of([FIRST]), [false]);
}

pub fn restores_no_files(bench: &Bench) {
    bench.refuses(Flag::RestoresFiles, bench.run(&["rewind", "s", "--turn", "1", "--files"]));
}

/// Runs the agent's own program for one prompt, with `args` as it would take them in a terminal.
fn by_hand(bench: &Bench, dir: &Path, args: &[&str], prompt: &str) {
    let program = &bench.manifest().history.resume_command[0];
    let words = match program.as_str() {
        "codex" => [&["exec", "--skip-git-repo-check"], args, &[prompt]].concat(),
        "opencode" => [&["run"], args, &prompt.split(' ').collect::<Vec<_>>()].concat(),
        _ => [args, &["-p", prompt]].concat(),
    };
    let mut command = Command::new(folder_of_agent(program).join(program));
    command.args(words);
    // These don't list the conversations of their print mode, so another drover stands in for an editor.
    if ["codex-acp", "kimi"].contains(&bench.agent) && args.is_empty() {
        let script = r#"export DROVER_HOME="$2"; "$0" once "$3" "$1" && "$0" shutdown --all"#;
        command = Command::new("sh");
        command.args(["-c", script]).arg(&bench.rig.binary).arg(prompt).arg(bench.rig.path("other")).arg(bench.agent);
    }
    command.current_dir(dir).stdin(Stdio::null()).env_clear().envs(&bench.rig.env);
    command.envs(bench.mock.configure(bench.agent, &bench.home()).unwrap());
    command
        .env("HOME", bench.home())
        .env("PATH", format!("{}:{}", folder_of_agent(program).display(), std::env::var("PATH").unwrap()));
    Running::start(command).finish().ok();
}

pub fn is_adopted_and_released(bench: &Bench) {
    let dir = bench.rig.workdir().with_file_name("elsewhere");
    bench.write("../elsewhere/note.txt", "three goats\n");
    // Some agents list by repository.
    crate::lanes::sh(
        &bench.rig,
        &dir,
        "git init -q; git -c user.name=A -c user.email=a@b commit -q --allow-empty -m A",
    );
    by_hand(bench, &dir, &[], "Read the note.");
    let listed = bench.run_there(&["adopt", bench.agent]).ok().json();
    let [outside] = &listed[..] else { panic!("{listed:?}") };
    assert!(outside["dir"] == json!(dir) && outside["updated_at"].is_u64(), "{outside}");
    let id = outside["native_id"].as_str().unwrap();

    let session = bench.run_there(&["adopt", bench.agent, id, "--name", "stray"]).ok().json().remove(0);
    let past = Turn(bench.rig.journal("stray"));
    assert_eq!((&session["dir"], &session["turn"]), (&json!(dir), &json!(1)), "{past}");
    assert_eq!(prompts(bench, "stray"), json!(["Read the note."]));
    assert!(past.calls().len() == 1 && past.result()["result"] == "It counts sheep.", "{past}");
    assert_ne!(bench.run(&["rewind", "stray", "--turn", "0", "--files"]).code, Some(0));
    bench.send("stray", &["Say hello."]);
    assert_eq!(bench.heard_of(["three goats"]), [true]);

    let released = bench.run(&["release", "stray"]).ok().json().remove(0);
    let command: Vec<_> = released["command"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    assert_eq!((command[0], &released["dir"]), (bench.agent.split('-').next().unwrap(), &json!(dir)));
    by_hand(bench, &dir, &command[1..], "Say more.");
    assert_eq!(bench.heard_of(["three goats", "Say hello.", "Say more."]), [true; 3]);
}

pub fn is_not_adopted(bench: &Bench) {
    bench.refuses(Flag::CanAdopt, bench.run_there(&["adopt", bench.agent]));
}

/// The other machine has its own home, so the model hears the earlier turns only if they travel.
pub fn moves(bench: &Bench) {
    let rig = Rig::with_agents(&[bench.agent], &bench.mock);
    let (from, to) = if bench.rig.machine == "local" { ("local", "box") } else { ("box", "local") };
    rig.run(&["run", bench.agent, "Say hello.", "--name", "s", "--on", from]).ok();
    let dir = rig.path(if to == "box" { "box/project" } else { "home" });
    rig.run(&["move", "s", "--to", to, "--dir", dir.to_str().unwrap()]).ok();
    rig.run(&["send", "s", "Say more."]).ok();
    assert_eq!(bench.heard_of(["Say hello.", "Say more."]), [true, true]);
}

pub fn does_not_move(bench: &Bench) {
    let rig = Rig::with_agents(&[bench.agent], &bench.mock);
    rig.run(&["run", bench.agent, "--name", "s", "--detach"]).ok();
    bench.refuses(Flag::CanMove, rig.run(&["move", "s", "--to", "box", "--json"]));
}
