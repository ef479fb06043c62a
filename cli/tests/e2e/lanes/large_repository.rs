//! In a large repository, a turn begins on the last turn's checkpoint unless something has changed since.

use super::{at_home, with_repo};
use crate::rig::Rig;

/// Each turn appends to `wool` at once. Its git logs each scan.
fn with_large_repo() -> Rig {
    let rig = with_repo(Rig::new());
    let files = "mkdir -p many empty/below logs built; for n in $(seq 2500); do echo $n > many/a-file-with-a-long-name-$n; done";
    at_home(
        &rig,
        &format!(
            "{files}; printf '*.log\\nbuilt/\\n' > .gitignore; touch logs/a.log built/a; git add .; git commit -qm Many"
        ),
    );
    let log = rig.path("scans");
    rig.put_program(
        "home/.local/bin/git",
        &format!(r#"case "$*" in *'--stage -v'*) echo >> {log:?};; esac; exec /usr/bin/git "$@""#),
    );
    let scenario = rig.scenario("s", &["{ run = 'echo turn >> wool' }"; 30]);
    let path = format!("PATH={}:/usr/bin:/bin", rig.path("home/.local/bin").display());
    rig.run(&["run", "fake", "go", "--name", "s", "--mode", "full", "--scenario", &scenario, "--env", &path]).ok();
    rig
}

fn scans_of_a_turn(rig: &Rig) -> u64 {
    let scans = || rig.path("scans").metadata().unwrap().len();
    let before = scans();
    rig.run(&["send", "s", "again"]).ok();
    scans() - before
}

#[test]
fn a_turn_is_scanned_only_after_it_if_nothing_has_changed_and_can_be_undone() {
    let rig = with_large_repo();
    at_home(&rig, "echo ignored > built/b");
    assert_eq!([scans_of_a_turn(&rig), scans_of_a_turn(&rig)], [1, 1]);
    rig.run(&["undo", "s"]).ok();
    assert_eq!(at_home(&rig, "cat wool"), "turn\nturn");
    assert_eq!(scans_of_a_turn(&rig), 2);
}

#[test]
fn whatever_the_user_changes_between_turns_is_no_part_of_the_next() {
    let rig = with_large_repo();
    let state = "cat wool; git status --short --untracked-files=all; git diff";
    let changes = [
        "echo mine >> wool",
        "echo mine > empty/below/new",
        "echo mine > logs/not-ignored",
        "mkdir -p new/folder",
        "echo mine > new/folder/file",
        "chmod +x many/*-7",
        "rm many/*-8",
        "git add -f built/a",
        "echo mine >> built/a",
        "mv many moved",
        "echo mine >> moved/a-file-with-a-long-name-9",
    ];
    for change in changes {
        // After this turn the watch is quiet, so the change is all that it has seen.
        rig.run(&["send", "s", "before"]).ok();
        let before = at_home(&rig, &format!("{change}; {state}"));
        assert_eq!(scans_of_a_turn(&rig), 2, "{change}");
        rig.run(&["undo", "s"]).ok();
        assert_eq!(at_home(&rig, state), before, "{change}");
    }
}
