//! In a large repository, a turn begins on the last turn's checkpoint unless much has changed since.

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
    let scenario = rig.scenario("s", &["{ run = 'echo turn >> wool' }"; 40]);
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
    assert_eq!(scans_of_a_turn(&rig), 1);
}

#[test]
fn whatever_the_user_changes_between_turns_is_no_part_of_the_next() {
    let rig = with_large_repo();
    let state = "cat wool; git --no-optional-locks status --short --untracked-files=all; git diff-files -p";
    let changes = [
        ("echo mine >> wool", 1),
        ("echo saved > wool~; mv wool~ wool", 1),
        ("echo mine > empty/below/new", 1),
        ("echo mine > logs/not-ignored; echo ignored > logs/b.log", 1),
        ("echo mine > ':(odd) *'; echo ignored > ':!odd.log'", 1),
        ("mkdir -p new/folder", 2),
        ("echo mine > new/folder/file", 1),
        ("chmod +x many/*-7", 1),
        ("rm many/*-8", 1),
        ("mv many/*-6 new/six", 1),
        ("ln -s wool link", 2),
        ("ln many/*-5 twin; echo mine >> twin", 2),
        ("seq 300000 > long", 2),
        ("touch many/*-1??", 2),
        ("echo not-ignored > logs/.gitignore", 2),
        ("git add -f built/a", 2),
        ("echo mine >> built/a", 1),
        ("mv many moved", 2),
        ("echo mine >> moved/a-file-with-a-long-name-9", 1),
    ];
    for (change, scans) in changes {
        // After this turn the watch is quiet, so the change is all that it has seen.
        rig.run(&["send", "s", "before"]).ok();
        let before = at_home(&rig, &format!("{change}; {state}"));
        assert_eq!(scans_of_a_turn(&rig), scans, "{change}");
        let newest = |side: &str| {
            format!(
                "$(git for-each-ref --sort=-v:refname --count=1 --format='%(refname)' 'refs/drover/*/[0-9]*/{side}')"
            )
        };
        let changed = format!("git diff-tree -r --name-only {} {}", newest("before"), newest("after"));
        assert_eq!(at_home(&rig, &changed), "wool", "{change}");
        rig.run(&["undo", "s"]).ok();
        assert_eq!(at_home(&rig, state), before, "{change}");
    }
}
