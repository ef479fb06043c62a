//! No command loses a lane's work, or lands it against the user's wish.

use super::*;
use crate::rig::{open, wait_for_file};

const NESTED: &str = "git init -q app; echo wool > app/fleece; git -C app add .; git -C app commit -qm Own";

#[test]
fn a_repository_inside_a_lane_is_neither_landed_as_a_pointer_nor_removed() {
    let ways = [
        NESTED.to_owned(),
        format!("{NESTED}; git add app; git commit -qm Pointer"),
        "git init -q app; echo wool > app/fleece".to_owned(),
    ];
    for script in ways {
        let rig = with_repo(Rig::new());
        let dir = lane(&rig, "s", &[&script]);
        for command in ["land", "sync", "rm"] {
            assert!(rig.run(&[command, "s", "--json"]).fails(1, "in_use").contains(": app"), "{command}: {script}");
        }
        sh(&rig, &dir, "mv app/.git ~/aside; git rm -q --cached --ignore-unmatch app");
        rig.run(&["land", "s"]).ok();
        rig.run(&["rm", "s"]).ok();
        assert_eq!(at_home(&rig, "git show main:app/fleece"), "wool");
    }
}

#[test]
#[ignore = "needs sshd"]
fn nor_is_it_left_behind_by_a_move() {
    let mut rig = with_repo(Rig::on("openssh"));
    rig.machine = "local";
    let dir = lane(&rig, "s", &[NESTED]);
    assert!(rig.run(&["move", "s", "--to", "box", "--json"]).fails(1, "in_use").contains("inside the lane: app"));
    assert_eq!((sh(&rig, &dir, "cat app/fleece"), dir_of(&rig, "s")), ("wool".to_owned(), dir));
}

#[test]
fn a_lane_whose_checkout_was_renamed_stays() {
    let rig = with_repo(Rig::new());
    let dir = lane(&rig, "s", &["echo wool > fleece"]);
    sh(&rig, rig.path(""), "mv project renamed");
    let mut remove = rig.command(&["rm", "s", "--json"]);
    remove.current_dir(rig.path(""));
    assert!(crate::rig::Running::start(remove).finish().fails(1, "in_use").contains("project is gone"));
    sh(&rig, rig.path(""), "mv renamed project");
    assert_eq!(sh(&rig, dir, "cat fleece"), "wool");
    rig.run(&["land", "s"]).ok();
}

#[test]
#[ignore = "needs sshd"]
fn a_merge_counts_as_landed_only_in_the_home() {
    let merge = "touch fleece; git add .; git -c user.name=A -c user.email=a@example.com commit -qm Wool";
    let mut rig = with_repo(Rig::on("openssh"));
    lane(&rig, "far", &[&format!("{merge}; git update-ref refs/heads/main HEAD")]);
    assert!(rig.run(&["rm", "far", "--json"]).fails(1, "in_use").contains("commits: 1"));
    rig.machine = "local";
    lane(&rig, "near", &[merge]);
    at_home(&rig, "git merge -q agent/near-1");
    rig.run(&["rm", "near"]).ok();
}

#[test]
fn nothing_lands_in_a_base_that_is_being_rebased() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["echo wool > fleece"]);
    at_home(
        &rig,
        "git commit -q --allow-empty -m Second; GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~ 2>&1",
    );
    assert!(rig.run(&["land", "s", "--json"]).fails(1, "in_use").contains("main is being rebased"));
    at_home(&rig, "git rebase --abort");
    rig.run(&["rm", "s", "--json"]).fails(1, "in_use");
    rig.run(&["land", "s"]).ok();
    assert_eq!(at_home(&rig, "cat fleece"), "wool");
}

#[test]
fn ten_landings_at_once_take_turns_and_run_the_checks_once_each() {
    let rig = with_repo(Rig::new());
    let names: Vec<String> = (0..10).map(|number| format!("s{number}")).collect();
    for name in &names {
        lane(&rig, name, &[&format!("touch {name}")]);
    }
    set_project(&rig, "checks = ['echo >> ~/runs']");
    rig.run(&["trust"]).ok();
    let landings: Vec<_> = names.iter().map(|name| rig.spawn(&["land", name])).collect();
    for landing in landings {
        landing.finish().ok();
    }
    assert_eq!(at_home(&rig, "git ls-files 's?' | wc -l; wc -l < ~/runs"), "10\n10");
}

#[test]
fn a_landing_whose_command_has_ended_leaves_the_base_alone() {
    let rig = with_repo(Rig::new());
    for name in ["checked", "queued", "wanted"] {
        lane(&rig, name, &[&format!("touch {name}")]);
    }
    let gate = rig.project().join("gate").display().to_string();
    set_project(
        &rig,
        &format!("checks = ['test ! -e checked || (mkfifo {gate}.new; mv {gate}.new {gate}; cat {gate})']"),
    );
    rig.run(&["trust"]).ok();
    let checked = rig.spawn(&["land", "checked"]);
    wait_for_file(gate.as_ref());
    let [queued, wanted] = ["queued", "wanted"].map(|name| {
        let mut landing = rig.spawn(&["land", name]);
        landing.until_stderr("waiting for another landing");
        landing
    });
    drop([queued, checked]);
    wanted.finish().ok();
    assert_eq!(at_home(&rig, "git ls-files checked queued wanted"), "wanted");
}

#[test]
fn a_lane_that_changes_during_its_checks_does_not_land_unchecked() {
    for change in ["send s mend", "undo s", "by hand"] {
        let rig = with_repo(Rig::new());
        let dir = lane(&rig, "s", &["rm README; echo broken > list", "echo back > README"]);
        let gate = rig.project().join("gate").display().to_string();
        let check =
            format!("mkfifo {gate}.new; mv {gate}.new {gate}; cat {gate}; test -e README || grep -q sound list");
        set_project(&rig, &format!("checks = ['{check}']"));
        rig.run(&["trust"]).ok();
        let landing = rig.spawn(&["land", "s", "--json"]);
        wait_for_file(gate.as_ref());
        match change {
            "by hand" => drop(sh(&rig, &dir, "echo sound > list")),
            words => drop(rig.run(&words.split(' ').collect::<Vec<_>>()).ok()),
        }
        open(&rig, "gate");
        assert!(landing.finish().fails(1, "in_use").contains("changed while it was checked"), "{change}");
        assert_eq!(at_home(&rig, "git log --format=%s"), "First");
    }
}

#[test]
fn an_undo_leaves_a_file_that_has_been_ignored_since_an_earlier_turn() {
    let rig = with_repo(Rig::new());
    run_with(&rig, "s", &[], &["echo 1 > dev.db", "echo 2 > dev.db; echo agent > README"]).ok();
    at_home(&rig, "echo dev.db >> .gitignore");
    rig.run(&["send", "s", "next"]).ok();
    assert_eq!(rig.run(&["undo", "s"]).ok().stdout, "undid turn 2: README\n");
    assert_eq!(at_home(&rig, "cat dev.db README"), "2\na flock");
}

#[test]
fn work_that_git_status_overlooks_keeps_a_lane() {
    let cases = [
        ("git update-index --assume-unchanged list; echo wool > list", "overlook them: list"),
        ("git update-index --skip-worktree list; echo wool > list", "overlook them: list"),
        ("git init -q app; git -C app add .; git -C app commit -qm Own", "in tracked folders: app"),
        ("echo wool > part/fleece", "not checked out: part"),
        (
            "echo wool > list; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi --autostash HEAD",
            "middle of: rebase-merge",
        ),
        ("echo wool > fleece; rm .git", ".git is gone"),
    ];
    let rig = with_repo(Rig::new());
    at_home(
        &rig,
        "mkdir app; touch app/main; git add app; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),part
         git commit -qm Second",
    );
    for (number, (script, words)) in cases.into_iter().enumerate() {
        let name = format!("s{number}");
        lane(&rig, &name, &[script]);
        let refusal = rig.run(&["rm", &name, "--json"]).fails(1, "in_use");
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_landing_counts_only_while_the_home_holds_it() {
    let rig = with_repo(Rig::on("openssh"));
    let afterwards = [
        ("git reset -q --hard HEAD~", false),
        ("git commit -q --amend -m Reworded; echo more >> s1; git commit -qam More", true),
        ("git reset -q --soft HEAD~; touch other; git add .; git commit -qm Squashed", true),
        ("git branch -q saved; git reset -q --hard HEAD~", true),
    ];
    for (number, (script, is_held)) in afterwards.into_iter().enumerate() {
        let name = format!("s{number}");
        lane(&rig, &name, &[&format!("echo wool > {name}")]);
        let commit = rig.run(&["land", &name, "--json"]).ok().json()[0]["commit"].take();
        assert_eq!(rig.session(&name)["landed"]["commit"], commit);
        assert!(rig.journal(&name).iter().any(|event| event["subtype"] == "landed" && event["commit"] == commit));
        at_home(&rig, script);
        if !is_held {
            assert!(rig.run(&["rm", &name, "--json"]).fails(1, "in_use").contains("no longer holds that work"));
            rig.run(&["land", &name]).ok();
        }
        rig.run(&["rm", &name]).ok();
    }
}

#[test]
fn a_change_that_git_overlooks_is_neither_checked_in_vain_nor_lost_in_a_merge() {
    let rig = with_repo(Rig::new());
    let dir = lane(&rig, "s", &["touch fleece; git update-index --assume-unchanged list; echo sound > list"]);
    set_project(&rig, "checks = ['grep sound list']");
    rig.run(&["trust"]).ok();
    assert!(rig.run(&["land", "s", "--json"]).fails(1, "in_use").contains("git overlooks, in list"));
    at_home(&rig, "echo 21 >> list; git commit -qam Second");
    assert!(rig.run(&["sync", "s", "--json"]).fails(1, "in_use").contains("assumes away, in list"));
    assert_eq!(sh(&rig, dir, "cat list"), "sound");
}

#[test]
fn a_landing_that_its_host_did_not_see_the_end_of_is_recorded_by_the_next() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["touch fleece"]);
    rig.put_program(
        "project/.git/hooks/post-merge",
        "#!/bin/sh\n[ -e gate ] || { mkfifo gate.new; mv gate.new gate; cat gate; }",
    );
    let landing = rig.spawn(&["land", "s"]);
    wait_for_file(&rig.project().join("gate"));
    rig.kill_host();
    open(&rig, "gate");
    landing.finish().ok();
    assert_eq!(rig.session("s")["landed"]["commit"], at_home(&rig, "git rev-parse main"));
    assert_eq!(rig.journal("s").iter().filter(|event| event["subtype"] == "landed").count(), 1);
}

#[test]
fn an_undo_leaves_the_files_of_a_folder_that_was_a_repository_before_the_turn() {
    for first in [NESTED.to_owned(), format!("{NESTED}; git add app; git commit -qm Pointer")] {
        let rig = with_repo(Rig::new());
        let dir = lane(&rig, "s", &[&first, "mv app/.git ~/aside; git rm -q --cached --ignore-unmatch app; touch new"]);
        rig.run(&["send", "s", "next"]).ok();
        rig.run(&["undo", "s"]).ok();
        assert_eq!(sh(&rig, dir, "cat app/fleece; test ! -e new"), "wool");
    }
}

#[test]
fn a_sync_overwrites_no_ignored_file() {
    let cases = [
        ("cache", "echo seed > cache"),
        ("cache/notes", "ln -s README cache"),
        ("cache", "mkdir cache; touch cache/x"),
    ];
    for (ignored, at_the_base) in cases {
        let rig = with_repo(Rig::new());
        at_home(&rig, "echo cache >> .git/info/exclude");
        let dir = lane(&rig, "s", &[&format!("touch fleece; mkdir -p $(dirname {ignored}); echo wool > {ignored}")]);
        at_home(&rig, &format!("{at_the_base}; git add -f cache; git commit -qm Second"));
        assert!(rig.run(&["sync", "s", "--json"]).fails(1, "in_use").contains(&format!("ignored files: {ignored}")));
        assert_eq!(sh(&rig, dir, &format!("cat {ignored}; rm -r cache")), "wool");
        rig.run(&["land", "s"]).ok();
    }
}

#[test]
fn a_sync_names_the_commits_that_the_base_has_dropped_and_not_those_that_it_has_reworded() {
    let rig = with_repo(Rig::new());
    at_home(&rig, "touch kept; git add .; git commit -qm Kept; touch secret; git add .; git commit -qm Secret");
    lane(&rig, "s", &["touch fleece"]);
    at_home(&rig, "git reset -q --hard HEAD~; git commit -q --amend -m Reworded");
    let said = rig.run(&["sync", "s"]).ok().stderr;
    assert!(said.contains("brings them back") && said.contains("Secret") && !said.contains("Kept"), "{said}");
}

#[test]
fn a_landing_makes_no_repository_where_a_renamed_one_was() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["touch fleece"]);
    sh(&rig, rig.path(""), "mv project renamed");
    let mut land = rig.command(&["land", "s", "--into", ".", "--json"]);
    land.current_dir(rig.path("renamed"));
    assert!(crate::rig::Running::start(land).finish().fails(1, "no_such_dir").contains("ln -s"));
    sh(&rig, rig.path(""), "test ! -e project; ln -s renamed project");
    rig.run(&["land", "s"]).ok();
    rig.run(&["rm", "s"]).ok();
    assert!(rig.path("renamed/fleece").exists());
}

#[test]
#[ignore = "needs sshd"]
fn a_move_keeps_the_commits_of_a_branch_that_was_left_and_what_the_set_up_writes_over() {
    let mut rig = with_repo(Rig::on("openssh"));
    rig.machine = "local";
    at_home(&rig, "echo .env > .worktreeinclude; git add .; git commit -qm Second");
    set_project(&rig, "setup = ['echo made | tee .env list new; rm README']");
    rig.run(&["trust"]).ok();
    let dir = lane(&rig, "s", &["touch fleece; git add .; git commit -qm Wool; git checkout -q --detach main"]);
    for command in [&["move", "s", "--to", "box", "--json"][..], &["rm", "s", "--json"]] {
        assert!(rig.run(command).fails(1, "in_use").contains("git merge agent/s-1"));
    }
    sh(&rig, dir, "git merge -q agent/s-1; echo mine | tee .env list README");
    rig.run(&["move", "s", "--to", "box"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "cat .env list README new fleece"), "mine\nmine\nmine\nmade");
}
