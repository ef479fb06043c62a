//! What lands when git converts files on one machine and not on the other.

use super::*;

pub(super) const COMMIT: &str = "git add -A; git -c user.name=A -c user.email=a@b commit -qm Work";

/// The filter stands in for one that encrypts. Its attribute is in no commit, as nbstripout puts it.
pub(super) fn with_filter() -> Rig {
    let rig = with_repo(Rig::on("openssh"));
    at_home(
        &rig,
        "for side in clean smudge; do git config filter.rot.$side 'tr a-z n-za-m'; done
         echo '*.key filter=rot' > .git/info/attributes; echo hello > old.key; git add .; git commit -qm Key",
    );
    rig
}

pub(super) fn follow_reset_hint(rig: &Rig, dir: &std::path::Path, refusal: &str) {
    let (_, hint) = refusal.split_once(", run ").unwrap();
    sh(rig, dir, hint.split_once(',').unwrap().0);
}

#[test]
#[ignore = "needs sshd"]
fn a_box_without_a_filter_says_so_and_lands_only_other_files() {
    let rig = with_filter();
    let commit = format!("echo secret > new.key; {COMMIT}");
    let started = run_with(&rig, "s", &["--lane"], &["touch fleece", "echo more >> old.key", &commit]).ok();
    assert!(
        started.stdout.contains("lacks the filter rot") && started.stdout.contains("old.key"),
        "{}",
        started.stdout
    );
    // This is the sample of the file's first version.
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "cat $(git rev-parse --git-dir)/drover-missing-filters-1"), "\nrot");
    rig.run(&["land", "s", "-m", "Shear"]).ok();
    for file in ["old.key", "new.key"] {
        rig.run(&["send", "s", "next"]).ok();
        assert!(rig.run(&["land", "s", "-m", "Key", "--json"]).fails(1, "not_installed").contains(file));
    }
    assert_eq!(at_home(&rig, "git show --format= --name-only; cat old.key"), "fleece\nhello");
}

#[test]
#[ignore = "needs sshd"]
fn filtered_files_land_right_from_the_machine_that_has_the_filter() {
    for (start, setup) in [("box", ""), ("box", "setup = ['true']"), ("local", "")] {
        let mut rig = with_filter();
        rig.machine = start;
        set_project(&rig, setup);
        rig.run(&["trust"]).ok();
        lane(&rig, "s", &["echo secret > new.key"]);
        if start == "local" {
            assert!(rig.run(&["move", "s", "--to", "box"]).ok().stderr.contains("lacks the filter rot"));
        }
        rig.run(&["land", "s", "-m", "Key", "--json"]).fails(1, "not_installed");
        rig.run(&["move", "s", "--to", "local"]).ok();
        rig.run(&["land", "s", "-m", "Key"]).ok();
        let landed = at_home(&rig, "git show --format= --name-only; git show :new.key; cat old.key new.key");
        assert_eq!(landed, "new.key\nfrperg\nhello\nsecret", "{start} {setup}");
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_file_that_the_agent_stores_without_its_filter_leaves_the_box_only_after_the_reset_in_the_hint() {
    let committed = format!("touch fleece; {COMMIT}; echo secret > 'néw one.key'; {COMMIT}");
    let cases = [
        ("touch fleece; echo secret > 'néw one.key'; git add .".to_owned(), "frperg"),
        (committed.clone(), "frperg"),
        (format!("{committed}; rm 'néw one.key'; {COMMIT}"), ""),
        (format!("{committed}; git mv 'néw one.key' moved; {COMMIT}; rm moved; {COMMIT}"), ""),
        (format!("touch fleece; git mv README 'néw one.key'; {COMMIT}"), "n sybpx"),
    ];
    for (script, stored) in cases {
        let rig = with_filter();
        let dir = lane(&rig, "s", &[&script]);
        let mut refusal = String::new();
        for command in [&["land", "s", "-m", "Key"][..], &["sync", "s"], &["move", "s", "--to", "local"]] {
            refusal = rig.run(&[command, &["--json"]].concat()).fails(1, "not_installed");
            assert!(refusal.contains("néw one.key"), "{refusal}");
        }
        follow_reset_hint(&rig, &dir, &refusal);
        rig.run(&["move", "s", "--to", "local"]).ok();
        rig.run(&["land", "s", "-m", "Key"]).ok();
        let added = at_home(
            &rig,
            "ls fleece; git log -p --no-textconv --format= -- 'néw one.key' | sed -n 's/^+\\([a-z]\\)/\\1/p'",
        );
        assert_eq!(added, format!("fleece\n{stored}").trim_end(), "{script}");
    }
}

#[test]
#[ignore = "needs sshd"]
fn filtered_content_from_elsewhere_passes_through_a_box_without_the_filter() {
    let mut rig = with_filter();
    rig.machine = "local";
    let twice = format!("echo one > new.key; {COMMIT}; echo two > new.key; {COMMIT}");
    lane(&rig, "s", &[&twice, &format!("git mv old.key renamed.key; {COMMIT}")]);
    rig.run(&["move", "s", "--to", "box"]).ok();
    rig.run(&["send", "s", "rename"]).ok();
    at_home(&rig, "echo base > base.key; git add .; git commit -qm Base");
    rig.run(&["sync", "s"]).ok();
    at_home(&rig, "echo amended > base.key; git commit -qa --amend -m Base; git rm -q base.key; git commit -qm Drop");
    rig.run(&["sync", "s"]).ok();
    rig.run(&["move", "s", "--to", "local"]).ok();
    rig.run(&["land", "s"]).ok();
    assert_eq!(at_home(&rig, "git show :new.key :renamed.key; cat new.key renamed.key"), "gjb\nuryyb\ntwo\nhello");
}

#[test]
#[ignore = "needs sshd and git-crypt"]
fn a_lane_with_git_crypt_goes_to_a_box_and_back() {
    let mut rig = with_repo(Rig::on("openssh"));
    rig.machine = "local";
    at_home(
        &rig,
        "git-crypt init >/dev/null; echo '*.key filter=git-crypt' > .gitattributes; echo hello | tee a.key b.key
         git add .; git commit -qm Keys",
    );
    lane(&rig, "s", &["cp a.key seen", "echo secret > new.key; echo more >> b.key"]);
    rig.run(&["move", "s", "--to", "box"]).ok();
    rig.run(&["land", "s", "-m", "Seen"]).ok();
    rig.run(&["send", "s", "next"]).ok();
    let moved = rig.run(&["move", "s", "--to", "local"]).ok();
    assert!(moved.stderr.contains("such as a pointer or ciphertext: b.key\n"), "{}", moved.stderr);
    sh(&rig, dir_of(&rig, "s"), "git checkout -q b.key");
    rig.run(&["land", "s", "-m", "Key"]).ok();
    let landed = at_home(&rig, "git status -s; cat seen *.key; git log -p | grep -c secret || true");
    assert_eq!(landed, "hello\nhello\nhello\nsecret\n0");
    rig.run(&["rm", "s"]).ok();
    rig.run(&["restore", "s"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "rm new.key; git checkout -q .; cat new.key"), "secret");
}

#[test]
#[ignore = "needs sshd"]
fn the_reset_in_the_hint_keeps_a_merge_that_the_agent_has_amended() {
    let rig = with_filter();
    let dir = lane(&rig, "s", &["touch fleece", &format!("echo secret > new.key; {COMMIT} --amend")]);
    at_home(&rig, "echo changed > old.key; git commit -qam Change");
    rig.run(&["sync", "s"]).ok();
    rig.run(&["send", "s", "amend"]).ok();
    follow_reset_hint(&rig, &dir, &rig.run(&["move", "s", "--to", "local", "--json"]).fails(1, "not_installed"));
    rig.run(&["move", "s", "--to", "local"]).ok();
    rig.run(&["land", "s", "-m", "Key"]).ok();
    assert_eq!(at_home(&rig, "cat old.key new.key; git show :new.key"), "changed\nsecret\nfrperg");
}

#[test]
#[ignore = "needs sshd"]
fn global_attributes_hold_on_a_box_and_committed_ones_outrank_them() {
    let rig = with_filter();
    at_home(
        &rig,
        "mv .git/info/attributes ~/attributes; git config --global core.attributesFile '~/attributes'
         echo 'public.key -filter' > .gitattributes; git add .; git commit -qm Public",
    );
    lane(&rig, "s", &["echo open > public.key", "echo secret > new.key"]);
    rig.run(&["land", "s", "-m", "Public"]).ok();
    rig.run(&["send", "s", "next"]).ok();
    assert!(rig.run(&["land", "s", "-m", "Key", "--json"]).fails(1, "not_installed").contains("new.key"));
}

#[test]
#[ignore = "needs sshd"]
fn files_with_crlf_are_not_moved_to_a_clone_that_would_commit_them_so() {
    let mut rig = with_repo_on_box(Rig::on("openssh"));
    let clone = rig.workdir();
    rig.machine = "local";
    at_home(&rig, "git config core.autocrlf true");
    lane(&rig, "s", &["touch fleece"]);
    let moving = ["move", "s", "--to", "box", "--dir", clone.to_str().unwrap(), "--json"];
    assert!(rig.run(&moving).fails(1, "in_use").contains("core.autocrlf"));
    sh(&rig, &clone, "git config core.autocrlf input");
    rig.run(&moving).ok();
    rig.run(&["land", "s", "-m", "Shear"]).ok();
    assert_eq!(at_home(&rig, "git show --format= --name-only"), "fleece");
}

#[test]
#[ignore = "needs sshd"]
fn a_box_converts_line_endings_as_the_home_does() {
    let mut rig = with_repo(Rig::on("openssh"));
    rig.machine = "local";
    at_home(&rig, "git config --global core.autocrlf true");
    lane(&rig, "s", &[r"printf 'more\r\n' >> README"]);
    rig.run(&["move", "s", "--to", "box"]).ok();
    rig.run(&["land", "s", "-m", "More"]).ok();
    assert_eq!(at_home(&rig, "git show --format= --name-only; git show :README"), "README\na flock\nmore");

    rig.run(&["rm", "s"]).ok();
    at_home(&rig, "git config --global --unset core.autocrlf");
    rig.machine = "box";
    assert_eq!(fs::read_to_string(lane(&rig, "later", &["true"]).join("README")).unwrap(), "a flock\nmore\n");
}
