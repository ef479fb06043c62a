//! Files that change their name, and filters that change, while a lane is open.

use super::conversions::{COMMIT, follow_reset_hint, with_filter};
use super::*;

#[test]
#[ignore = "needs sshd"]
fn stored_content_does_not_land_under_a_name_without_the_filter() {
    let committed = format!("git mv old.key plain; {COMMIT}");
    for script in ["mv old.key plain", "cp old.key plain", "mv old.key plain; echo >> plain", &committed] {
        let rig = with_filter();
        lane(&rig, "s", &[script]);
        for _ in 0..2 {
            assert!(
                rig.run(&["land", "s", "-m", "Move", "--json"]).fails(1, "not_installed").contains("pointer: plain")
            );
        }
        let moved = rig.run(&["move", "s", "--to", "local"]).ok();
        assert!(moved.stderr.contains("ciphertext: plain\n"), "{script}: {}", moved.stderr);
        if !script.contains("echo") {
            assert!(rig.run(&["land", "s", "-m", "Move"]).ok().stderr.contains("plain has no filter"), "{script}");
        }
    }
}

#[test]
#[ignore = "needs sshd"]
fn an_empty_file_is_no_copy_of_an_empty_filtered_one() {
    let rig = with_filter();
    at_home(&rig, "touch empty.key; git add .; git commit -qm Empty");
    lane(&rig, "s", &["rm empty.key; touch fleece"]);
    rig.run(&["land", "s", "-m", "Shear"]).ok();
}

#[test]
#[ignore = "needs sshd"]
fn a_lane_learns_of_a_filter_that_its_home_gets_later() {
    let rig = with_filter();
    lane(&rig, "s", &["echo secret > new.pem"]);
    // The name is the start of the first filter's.
    at_home(&rig, "git config filter.ro.clean 'tr a-z n-za-m'; echo '*.pem filter=ro' >> .git/info/attributes");
    for command in ["land", "publish"] {
        assert!(rig.run(&[command, "s", "-m", "Key", "--json"]).fails(1, "not_installed").contains("new.pem"));
    }
    rig.run(&["move", "s", "--to", "local"]).ok();
    rig.run(&["land", "s", "-m", "Key"]).ok();
    assert_eq!(at_home(&rig, "git show :new.pem"), "frperg");
}

#[test]
#[ignore = "needs sshd"]
fn stored_content_under_a_name_with_the_filter_is_not_filtered_twice() {
    let new_rule = "mv old.key new.pem; echo '*.pem filter=rot' > .gitattributes";
    let cases = [
        ("mv old.key new.key", false, "new.key"),
        ("cp old.key 'a \"copy\".key'; rm old.key", false, "a \"copy\".key"),
        (new_rule, false, "new.pem"),
        ("rm old.key", true, "old.key"),
    ];
    for (script, is_undone, file) in cases {
        let rig = with_filter();
        lane(&rig, "s", &[script]);
        rig.run(&["move", "s", "--to", "local"]).ok();
        if is_undone {
            rig.run(&["undo", "s"]).ok();
        } else {
            assert_eq!(fs::read_to_string(dir_of(&rig, "s").join(file)).unwrap(), "hello\n", "{script}");
        }
        sh(&rig, dir_of(&rig, "s"), "touch fleece");
        rig.run(&["land", "s", "-m", "Move"]).ok();
        assert_eq!(at_home(&rig, &format!("cat '{file}'; git show ':{file}'")), "hello\nuryyb", "{script}");
    }
}

#[test]
#[ignore = "needs sshd"]
fn an_edit_that_only_passes_through_a_box_gives_no_warning() {
    let mut rig = with_filter();
    rig.machine = "local";
    lane(&rig, "s", &["echo more >> old.key"]);
    rig.run(&["move", "s", "--to", "box"]).ok();
    let moved = rig.run(&["move", "s", "--to", "local"]).ok();
    assert!(!moved.stderr.contains("ciphertext"), "{}", moved.stderr);
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "cat old.key"), "hello\nmore");
}

#[test]
#[ignore = "needs sshd and git-crypt"]
fn no_commit_holds_a_file_without_the_filter_that_the_base_has_given_it_meanwhile() {
    let write = "mkdir conf; echo secret > conf/db.env";
    let own_rules = "echo '*.txt text' > .gitattributes";
    let cases = [
        ("local", write.to_owned(), ""),
        ("local", format!("{write}; git add ."), "run git reset"),
        ("local", format!("{write}; {COMMIT}"), "run git reset"),
        ("local", format!("{write}; {own_rules}"), "add the base's rules"),
        ("box", write.to_owned(), "drover move s --to local"),
    ];
    for (machine, script, hint) in cases {
        let mut rig = with_repo(Rig::on("openssh"));
        rig.machine = machine;
        let dir = lane(&rig, "s", &[&script]);
        let rules = format!("{own_rules}; echo 'conf/** filter=git-crypt' >> .gitattributes");
        at_home(&rig, &format!("git-crypt init >/dev/null; {rules}; mkdir conf; echo own > conf/own; {COMMIT}"));
        if !hint.is_empty() {
            let refusal = rig.run(&["land", "s", "-m", "Key"]).exits(1).stderr;
            assert!(refusal.contains("conf/db.env") && refusal.contains(hint), "{refusal}");
            match hint {
                "run git reset" => follow_reset_hint(&rig, &dir, &refusal),
                "add the base's rules" => drop(sh(&rig, &dir, &rules)),
                _ => drop(rig.run(&["move", "s", "--to", "local"]).ok()),
            }
        }
        rig.run(&["land", "s", "-m", "Key"]).ok();
        let landed = at_home(&rig, "git status -s; cat conf/*; git log -p -m -a | grep -ac secret || true");
        assert_eq!(landed, "secret\nown\n0", "{machine}: {script}");
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_filter_that_fails_on_a_box_stops_the_commit() {
    for (is_required, script) in [(false, "echo secret > new.key"), (true, "echo secret > new.key; git add . || :")] {
        let rig = with_filter();
        at_home(&rig, &format!("git config filter.rot.required {is_required}"));
        let broken = "[filter \"rot\"]\nsmudge = tr a-z n-za-m\nclean = test %f = old.key && tr a-z n-za-m\n";
        fs::write(rig.path("box/home/.gitconfig"), broken).unwrap();
        lane(&rig, "s", &[script]);
        assert!(rig.run(&["land", "s", "-m", "Key"]).exits(1).stderr.contains("a filter that .gitattributes names"));
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_box_drops_the_attributes_that_the_home_has_dropped_and_keeps_its_own() {
    let rig = with_filter();
    let dir = lane(&rig, "s", &["touch fleece", "echo open > new.key"]);
    sh(&rig, &dir, "echo '*.md -text' >> $(git rev-parse --git-path info/attributes)");
    at_home(&rig, "echo 'old.key filter=rot' > .git/info/attributes");
    rig.run(&["send", "s", "next"]).ok();
    rig.run(&["land", "s", "-m", "Open"]).ok();
    assert_eq!(at_home(&rig, "git show :new.key"), "open");
    assert_eq!(sh(&rig, &dir, "git check-attr text a.md"), "a.md: text: unset");
}

#[test]
#[ignore = "needs sshd and git-crypt"]
fn edited_ciphertext_lands_from_no_machine() {
    let cases = [
        ("mv a.key b.key; echo more >> b.key", "b.key"),
        ("mv a.key plain; echo more >> plain", "plain"),
        ("echo more >> a.key", "a.key"),
    ];
    for (script, file) in cases {
        let rig = with_repo(Rig::on("openssh"));
        let rule = "echo '*.key filter=git-crypt' > .gitattributes";
        at_home(&rig, &format!("git-crypt init >/dev/null; {rule}; echo hello > a.key; {COMMIT}"));
        lane(&rig, "s", &[script]);
        assert!(rig.run(&["land", "s", "-m", "Key"]).exits(1).stderr.contains(file), "{script}");
        rig.run(&["move", "s", "--to", "local"]).ok();
        assert!(rig.run(&["land", "s", "-m", "Key", "--json"]).fails(1, "conflict").contains(file), "{script}");
        sh(&rig, dir_of(&rig, "s"), &format!("echo mended > {file}"));
        rig.run(&["land", "s", "-m", "Key"]).ok();
        assert_eq!(at_home(&rig, &format!("cat {file}")), "mended");
    }
}

#[test]
#[ignore = "needs sshd and git-lfs"]
fn lfs_pointers_from_a_box_get_their_content_at_the_home_and_keep_the_agents_work() {
    let rig = with_repo(Rig::on("openssh"));
    let files = "for name in a b c d; do seq 900 > $name.bin; done";
    at_home(&rig, &format!("git lfs install --skip-repo; git lfs track '*.bin'; {files}; {COMMIT}"));
    // As a box without git-lfs checks them out.
    let pointers = "for name in a b c d; do git cat-file blob :$name.bin > $name.bin; done";
    lane(&rig, "s", &[&format!("{pointers}; rm b.bin; mv c.bin e.bin; echo more >> d.bin")]);
    assert!(!rig.run(&["move", "s", "--to", "local"]).ok().stderr.contains("git lfs pull"));
    let dir = dir_of(&rig, "s");
    let status = sh(&rig, &dir, "seq 900 | cmp a.bin; cmp a.bin e.bin; git status -s | xargs");
    assert_eq!(status, "D b.bin D c.bin M d.bin ?? e.bin");
    assert!(rig.run(&["land", "s", "-m", "Sort", "--json"]).fails(1, "conflict").contains("pointers: d.bin"));
    sh(&rig, &dir, "git checkout -q d.bin");
    rig.run(&["land", "s", "-m", "Sort"]).ok();
    assert_eq!(
        at_home(&rig, "git lfs fsck >/dev/null; cmp a.bin e.bin; cmp a.bin d.bin; echo *.bin"),
        "a.bin d.bin e.bin"
    );
}
