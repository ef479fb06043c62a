//! What `ls` and `log` show, and commands for several sessions.

use crate::rig::{Rig, Terminal};

fn names(rig: &Rig, filter: &[&str]) -> String {
    let listed = rig.run(&[&["ls", "--json"], filter].concat()).ok().json();
    let mut names: Vec<&str> = listed.iter().map(|session| session["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names.join(" ")
}

fn with_three() -> Rig {
    let rig = Rig::new();
    for (name, step, code) in
        [("ewe", "{ say = 'Baa.' }", 0), ("goat", "{ fail = 'lost' }", 1), ("ram", "{ run = 'true' }", 3)]
    {
        rig.start_fake(name, "ask", &[step]);
        rig.run(&["wait", name]).exits(code);
    }
    rig
}

#[test]
fn ls_shows_a_failed_turn_and_filters() {
    let rig = with_three();
    let listed = rig.run(&["ls", "--state", "failed", "--on", "local"]).ok();
    assert!(listed.stdout.contains(" failed ") && listed.stderr.contains("2 more"), "{}", listed.stdout);
    assert_eq!(rig.session("goat")["state"], "idle");
    assert_eq!([names(&rig, &["--state", "idle"]), names(&rig, &["--state", "failed,needs_you"])], ["ewe", "goat ram"]);
    rig.run(&["ls", "--on", "nowhere", "--json"]).fails(1, "unknown_machine");
    assert!(rig.run(&["ls", "--state", "asleep"]).exits(2).stderr.contains("needs_you"));
}

#[test]
fn a_mistyped_name_among_several_changes_nothing() {
    let rig = with_three();
    for command in ["stop", "rm"] {
        rig.run(&[command, "ewe", "lamb", "--json"]).fails(1, "unknown_session");
    }
    assert_eq!(rig.run(&["stop", "goat", "ram", "g"]).ok().stdout, "goat is done\nram is done\n");
    assert_eq!(names(&rig, &["--state", "idle"]), "ewe");
    assert_eq!(rig.run(&["rm", "ewe", "ram", "--json"]).ok().json().len(), 2);
    assert_eq!(names(&rig, &[]), "goat");
}

#[test]
fn a_refusal_of_one_session_does_not_keep_the_others() {
    let rig = crate::lanes::with_repo(Rig::new());
    crate::lanes::lane(&rig, "busy", &["touch fleece"]);
    crate::lanes::lane(&rig, "clean", &["true"]);
    let removed = rig.run(&["rm", "busy", "clean"]).exits(1);
    assert!(removed.stderr.contains("fleece") && removed.stdout == "removed clean\n", "{}", removed.stderr);
    assert_eq!(names(&rig, &[]), "busy");
}

#[test]
#[ignore = "needs util-linux's script"]
fn on_a_terminal_rm_asks_before_it_ends_a_turn() {
    let rig = with_three();
    Terminal::run(&rig, &["rm", "ewe", "ram"]).answer("running turn of ram; go ahead?", "").exits(130);
    assert_eq!(names(&rig, &[]), "ewe goat ram");
    Terminal::run(&rig, &["rm", "ewe"]).exits(0);
    Terminal::run(&rig, &["rm", "ram"]).answer("go ahead?", "y").exits(0);
    assert_eq!(names(&rig, &[]), "goat");
}

#[test]
fn log_shows_the_end_of_a_long_output_and_all_of_it_on_request() {
    let rig = Rig::new();
    rig.start_fake("s", "full", &["{ say = 'Baa.' }", "{ run = 'seq 30; printf %0300d 7' }"]);
    rig.run(&["send", "s", "count"]).ok();
    let [short, full] = [&["log", "s"][..], &["log", "s", "--full"]].map(|args| rig.run(args).ok().stdout);
    assert!(short.contains("│ 4\n  … 23 more lines\n  │ 28\n"), "{short}");
    assert!(full.contains("│ 15\n") && full.contains(&format!("{:0300}\n", 7)) && !full.contains('…'), "{full}");
}
