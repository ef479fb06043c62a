use drover_scenarios::forge::MockForge;
use serde_json::json;

use super::*;

#[test]
fn sync_merges_the_base_and_rewrites_no_commit() {
    let rig = with_repo(Rig::new());
    let dir = lane(&rig, "s", &["echo a > a; git add a; git commit -qm Mine; echo b > b"]);
    let own = sh(&rig, &dir, "git rev-parse HEAD");
    at_home(&rig, "echo c > c; git add c; git commit -qm Theirs");
    assert_eq!(rig.run(&["sync", "s"]).ok().stdout, "merged main into s: c\n");
    assert_eq!(
        sh(&rig, &dir, "git log --first-parent --format=%s; git rev-parse HEAD~2"),
        format!("Merge main into agent/s-1\nChange b\nMine\nFirst\n{own}")
    );
    assert_eq!(rig.session("s")["lane"]["files"], json!(["a", "b"]));
    assert!(heard(&rig, "s").contains("main was merged into your branch, and changed: c."));
}

#[test]
fn overlaps_are_shown_and_told_until_a_lane_lands() {
    let rig = with_repo(Rig::new());
    lane(&rig, "a", &["sed -i 1s/.*/a/ list; touch a"]);
    lane(&rig, "b", &["sed -i 20s/.*/b/ list; touch b"]);
    lane(&rig, "c", &["touch c"]);
    let overlaps = |name| rig.session(name)["overlaps"].clone();
    assert_eq!(
        json!([overlaps("a")[0]["name"], overlaps("b")[0]["files"], overlaps("c")]),
        json!(["b", ["list"], null])
    );
    assert!(rig.run(&["ls"]).ok().stdout.ends_with("\noverlap: a and b both change list\n"));
    assert!(heard(&rig, "a").contains("- b: list\n"));
    rig.run(&["land", "a"]).ok();
    assert_eq!(json!([overlaps("a"), overlaps("b"), heard(&rig, "b")]), json!([null, null, "You said: next"]));
    rig.run(&["land", "b"]).ok();
    assert_eq!(
        at_home(&rig, "git log --first-parent --format=%s; sed -n '1p; 20p' list"),
        "Merge agent/b-1\nYou said: Files: a, list\nFirst\na\nb"
    );
    assert_eq!(rig.run(&["land", "b"]).ok().stdout, "b has nothing that main lacks\n");
    rig.run(&["rm", "b"]).ok();
}

#[test]
fn the_checks_of_the_home_run_on_the_merged_lane() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["touch mine; mkdir .drover; echo 'version = 1' > .drover/project.toml", "rm -r .drover"]);
    set_project(&rig, "checks = ['ls mine theirs']");
    rig.run(&["land", "s", "--json"]).fails(1, "untrusted");
    rig.run(&["trust"]).ok();
    assert!(rig.run(&["land", "s", "--json"]).fails(1, "check_failed").contains("cannot access 'theirs'"));
    assert_eq!(at_home(&rig, "git log --format=%s; touch theirs; git add theirs; git commit -qm Theirs"), "First");
    rig.run(&["send", "s", "tidy"]).ok();
    rig.run(&["land", "s"]).ok();
    assert!(rig.project().join("mine").exists());
}

#[test]
fn a_base_that_moves_during_the_checks_is_merged_and_checked_again() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["touch mine"]);
    set_project(
        &rig,
        &format!(
            "checks = ['test -e late || (cd {}; touch late; git add late; git commit -qm Late)']",
            rig.project().display()
        ),
    );
    rig.run(&["trust"]).ok();
    assert_eq!(rig.run(&["land", "s"]).ok().stderr.matches("checking s").count(), 2);
    assert_eq!(at_home(&rig, "git ls-files late mine"), "late\nmine");
}

#[test]
fn landing_keeps_every_change_that_the_checkout_has_not_committed() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &[&format!("{ODD_FILES}; sed -i 1s/.*/agent/ list; echo agent > .env; git add -f .env")]);
    at_home(
        &rig,
        "git config merge.autoStash true; echo staged > README; git add README; echo later >> README; echo u > untracked",
    );
    for (mine, file, away) in [
        ("echo user >> list", "list", "git checkout -q list"),
        ("echo user > tool", "tool", "rm tool"),
        ("echo user > .env", ".env", "rm .env"),
    ] {
        let before = at_home(&rig, &format!("{mine}; {LISTING}"));
        assert!(rig.run(&["land", "s", "--json"]).fails(1, "in_use").contains(&format!("not committed: {file}\n")));
        assert_eq!(at_home(&rig, &format!("{LISTING}; {away}")), before);
    }
    rig.run(&["land", "s", "-m", "--odd"]).exits(2);
    rig.run(&["land", "s"]).ok();
    assert_eq!(
        at_home(&rig, "git status -s; git show :README; head -1 list; readlink link"),
        "MM README\n?? untracked\nstaged\nagent\nREADME"
    );
}

#[test]
fn a_conflict_leaves_the_base_untouched_until_it_is_settled() {
    let rig = with_repo(Rig::new());
    let dir = lane(&rig, "s", &["echo agent > README; echo 21 >> list", "echo half >> README; git add README"]);
    let tip = at_home(&rig, "echo user > README; git rm -q list; git commit -qam Theirs; git rev-parse HEAD");
    assert!(rig.run(&["land", "s", "--json"]).fails(1, "conflict").contains("conflicts in: README, list\n"));
    // Staging a file with markers settles nothing, nor does leaving alone one that has none.
    assert!(
        rig.run(&["land", "s", "--settle", "--json"]).fails(1, "conflict").contains("conflicts in: README, list\n")
    );
    assert_eq!(at_home(&rig, "git rev-parse HEAD; git status -s"), tip);
    sh(&rig, &dir, "echo both > README; rm list");
    rig.run(&["land", "s"]).ok();
    assert_eq!(at_home(&rig, "ls; cat README"), "README\nboth");
}

#[test]
#[ignore = "needs sshd"]
fn a_lane_of_a_boxs_own_clone_lands_there_or_here() {
    let rig = with_repo(Rig::on("openssh"));
    let clone = rig.path("box/home/flock");
    at_home(&rig, &format!("git clone -q . {}", clone.display()));
    run_with(&rig, "s", &["--lane", "--dir", "flock"], &["touch one", "touch two"]).ok();
    rig.run(&["land", "s"]).ok();
    assert_eq!([clone.join("one").exists(), rig.project().join("one").exists()], [true, false]);
    rig.run(&["send", "s", "more"]).ok();
    rig.run(&["land", "s", "--into", "."]).ok();
    assert_eq!([clone.join("two").exists(), rig.project().join("two").exists()], [false, true]);
    rig.run(&["rm", "s"]).ok();
}

#[test]
#[ignore = "needs sshd"]
fn a_box_is_sent_no_repository_on_its_own_word() {
    let rig = with_repo(Rig::on("openssh"));
    lane(&rig, "s", &["true"]);
    fs::remove_dir_all(rig.path("state/consents")).unwrap();
    for command in [&["sync", "s"][..], &["publish", "s"], &["move", "s", "--to", "local"]] {
        rig.run(&[command, &["--json"]].concat()).fails(1, "untrusted");
    }
}

#[test]
#[ignore = "needs sshd and gh"]
fn a_lane_on_a_box_is_published_from_its_home() {
    let mut rig = with_repo(Rig::on("openssh"));
    let forge = MockForge::start(&rig.path("forge")).unwrap();
    rig.env.extend(forge.env.clone());
    lane(&rig, "s", &["touch a b", "touch c"]);
    rig.run(&["publish", "s", "--json"]).fails(1, "no_repo");
    at_home(
        &rig,
        "git init -q --bare ../origin; git remote add origin https://github.com/farm/flock; git config remote.origin.pushUrl $PWD/../origin",
    );
    assert!(rig.run(&["publish", "s", "--json"]).fails(1, "git_failed").contains("the branch is pushed"));
    rig.env.insert("GH_TOKEN".to_owned(), "mock".to_owned());
    for _ in 0..2 {
        assert_eq!(rig.run(&["publish", "s"]).ok().stdout.trim(), MockForge::PULL_REQUEST);
        rig.run(&["send", "s", "more"]).ok();
    }
    let opened = forge.pull_requests();
    assert_eq!(
        json!([opened.len(), opened[0]["headRefName"], opened[0]["baseRefName"], opened[0]["title"]]),
        json!([1, "agent/s-1", "main", "You said: Files: a, b"])
    );
    assert_eq!(at_home(&rig, "git -C ../origin ls-tree --name-only agent/s-1 a b c"), "a\nb\nc");
    assert_eq!(rig.session("s")["pull_request"]["url"], MockForge::PULL_REQUEST);
    assert_eq!(rig.journal("s").iter().filter(|event| event["subtype"] == "published").count(), 2);
    sh(&rig, dir_of(&rig, "s"), "git init -q app; touch app/fleece more");
    assert!(rig.run(&["publish", "s", "-m", "More", "--json"]).fails(1, "in_use").contains("inside the lane: app"));
    sh(&rig, dir_of(&rig, "s"), "rm -r app more");
    rig.run(&["rm", "s"]).ok();
}

#[test]
#[ignore = "needs sshd"]
fn a_box_that_goes_away_as_the_base_moves_is_named_and_a_sync_makes_up_for_it() {
    let rig = with_repo(Rig::on("openssh"));
    lane(&rig, "s", &["touch fleece"]);
    let gate = rig.path("gate");
    let hook = format!("#!/bin/sh\nmkfifo {0}.new; mv {0}.new {0}; cat {0}\n", gate.display());
    rig.put_program("project/.git/hooks/post-merge", &hook);
    let landing = rig.spawn(&["land", "s", "-m", "Shear", "--json"]);
    crate::rig::wait_for_file(&gate);
    rig.cut_off();
    fs::write(&gate, "").unwrap();
    let said = landing.finish().ok().stderr;
    assert!(said.contains("box could not be told") && said.contains("drover sync s"), "{said}");

    rig.reconnect();
    rig.run(&["rm", "s", "--json"]).fails(1, "in_use");
    rig.run(&["sync", "s"]).ok();
    assert_eq!(rig.session("s")["landed"]["commit"], at_home(&rig, "git rev-parse HEAD"));
    rig.run(&["rm", "s"]).ok();
}
