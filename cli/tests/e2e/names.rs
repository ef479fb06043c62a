//! Names and titles, and where they appear: in hints and in completions.

use std::process::Command;

use serde_json::json;

use crate::lanes::{at_home, lane, with_repo};
use crate::rig::{Rig, Terminal};

#[test]
fn a_new_name_holds_everywhere_and_a_taken_one_is_refused() {
    let rig = with_repo(Rig::new());
    lane(&rig, "ewe", &["touch fleece"]);
    lane(&rig, "ram", &["true"]);
    rig.run(&["stop", "ewe"]).ok();
    assert!(rig.run(&["rename", "ewe", "ram", "--json"]).fails(1, "already_exists").contains("ram"));
    rig.run(&["rename", "ewe", "a\nb", "--json"]).fails(2, "usage");
    assert_eq!(rig.run(&["rename", "ewe", "dolly"]).ok().stdout, "ewe is called dolly now\n");
    rig.run(&["rename", "dolly", "dolly"]).ok();
    rig.power_off();
    rig.run(&["log", "ewe", "--json"]).fails(1, "unknown_session");
    assert!(rig.run(&["rm", "dolly", "--json"]).fails(1, "in_use").contains("drover land dolly"));
    rig.run(&["land", "dolly"]).ok();
    assert_eq!(at_home(&rig, "ls fleece"), "fleece");
    lane(&rig, "ewe", &["true"]);
}

#[test]
fn the_title_is_the_agents_own_or_else_the_first_prompt_and_never_the_preamble() {
    let rig = with_repo(Rig::new());
    let title =
        |text: &str| format!(r#"{{ emit = '{}' }}"#, json!({"type": "system", "subtype": "title", "text": text}));
    let scenario = rig.scenario("s", &["", &title("<drover> You work in a la…"), &title("Shearing day")]);
    rig.run(&["run", "fake", "Shear\nthe ewes", "--lane", "--name", "s", "--scenario", &scenario]).ok();
    let titles = ["two", "three", "four"].map(|prompt| {
        let before = rig.session("s")["title"].take();
        rig.run(&["send", "s", prompt]).ok();
        before
    });
    assert_eq!(titles, ["Shear the ewes", "Shear the ewes", "Shearing day"]);
    assert!(rig.run(&["ls"]).ok().stdout.trim_end().ends_with("Shearing day"));
}

#[test]
#[ignore = "needs util-linux's script"]
fn ls_fits_the_terminal_and_hints_name_the_session() {
    let rig = with_repo(Rig::new());
    let scenario = rig.scenario("s", &["{ quietly = { write = { path = 'a', content = '' } } }", "{ run = 'true' }"]);
    rig.run(&["run", "fake", &"Shear 羊 ".repeat(40), "--lane", "--name", "ewe", "--scenario", &scenario]).ok();
    let id = rig.session("ewe")["id"].as_str().unwrap().to_owned();
    let listed = Terminal::run(&rig, &["ls"]).until_screen(|screen| screen.contents().contains('…'));
    assert!(!listed.row_wrapped(1) && listed.contents().contains("changed  Shear 羊"), "{}", listed.contents());
    assert!(!listed.contents().contains(&id) && rig.run(&["ls", "--long"]).ok().stdout.contains(&id));

    rig.spawn(&["send", &id, "more"]).until_stderr("drover allow ewe, or drover deny ewe");
    for refused in
        [&["rm", &id][..], &["archive", &id], &["land", &id], &["undo", &id], &["queue", &id, "--drop", "zz"]]
    {
        let words = rig.run(refused).exits(1).stderr;
        assert!(words.contains(" ewe") && !words.contains("SESSION") && !words.contains(&id), "{words}");
    }
}

#[test]
#[ignore = "needs zsh, fish and util-linux's script"]
fn each_shell_completes_sessions_machines_and_agents() {
    let mut rig = Rig::new();
    rig.run(&["run", "fake", "hi", "--name", "shearer"]).ok();
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", rig.binary.parent().unwrap().display()));
    let cases = [("attach she", "shearer"), ("run fak", "fake"), ("ls --on lo", "local"), ("archi", "archive")];
    let mut fish = Command::new("fish");
    let asks = cases.map(|(typed, _)| format!("complete -C 'drover {typed}' | cut -f1")).join(";");
    fish.args(["--no-config", "-c", &format!("drover completions fish | source; {asks}")]).env_clear().envs(&rig.env);
    let offered = String::from_utf8(fish.output().unwrap().stdout).unwrap();
    assert_eq!(offered.lines().collect::<Vec<_>>(), cases.map(|(_, whole)| whole));

    for (shell, start) in [("bash --norc", "true"), ("zsh -f", "autoload compinit; compinit -uD")] {
        let name = shell.split(' ').next().unwrap();
        let load = format!("{start}; source <(drover completions {name}); echo $((6 * 7)) loaded\r");
        let mut terminal = Terminal::run_program(&rig, shell.split(' ')).press(&load).shows("42 loaded");
        for (typed, whole) in cases {
            let line = format!("drover {}{whole}", typed.trim_end_matches(|letter| letter != ' '));
            terminal = terminal.press(&format!("drover {typed}\t")).shows(&line).press("\x15").shows_no(&line);
        }
    }
}

#[test]
fn help_has_groups_and_agents_that_nobody_asked_for_take_one_line() {
    let rig = Rig::new();
    assert!(rig.run(&["--help"]).ok().stdout.contains("Finish its work:\n  undo "));
    let agents = rig.run(&["agents"]).ok().stdout;
    assert!(agents.lines().count() == 4 && agents.contains("\nnot installed on local: claude, codex"), "{agents}");
    let doctor = rig.run(&["doctor"]).ok().stdout;
    assert!(doctor.matches("codex,").count() == 1 && doctor.contains("· not installed: claude, codex"), "{doctor}");
    let checks = rig.run(&["doctor", "--json"]).ok().json();
    assert_eq!(checks.iter().find(|check| check["check"] == "codex").unwrap()["status"], "ok");
}
