//! `list_changes`, `diff_file`, and a landing of only what they have shown.

use serde_json::{Value, json};

use super::*;

/// The command's output, or its error.
fn call(rig: &Rig, command: &str, mut input: Value) -> Value {
    input["id"] = "1".into();
    input["command"] = command.into();
    input["session"] = "s".into();
    let mut api = rig.api();
    api.write(&input.to_string());
    let mut reply = api.until(|line| line["ok"].is_boolean());
    if reply["ok"] == true { reply["value"].take() } else { reply["error"].take() }
}

fn land_as_listed(rig: &Rig) -> Value {
    let version = call(rig, "list_changes", json!({}))["version"].take();
    call(rig, "land", json!({"reviewed": version, "message": "Shear"}))
}

#[test]
fn a_file_comes_whole_in_pieces_until_it_changes() {
    let rig = with_repo(Rig::new());
    let dir = lane(&rig, "s", &["yes 'bää 羊' | head -n 900000 > large; echo x > \"$(printf 'odd\\377\\n*')\""]);
    let files = call(&rig, "list_changes", json!({}))["files"].take();
    assert_eq!(files[0]["lines"], json!({"added": 900_000, "removed": 0}));
    let mut pieces = vec![call(&rig, "diff_file", json!({"file": files[0]}))];
    while let Some(offset) = pieces[pieces.len() - 1]["next"].as_u64() {
        pieces.push(call(&rig, "diff_file", json!({"file": files[0], "offset": offset})));
    }
    let patch: String = pieces.iter().map(|piece| piece["text"].as_str().unwrap()).collect();
    assert_eq!((pieces.len(), patch.matches("+bää 羊\n").count()), (3, 900_000));
    assert!(call(&rig, "diff_file", json!({"file": files[1]}))["text"].as_str().unwrap().ends_with("\n+x\n"));
    sh(&rig, dir, "echo less > large");
    assert_eq!(call(&rig, "diff_file", json!({"file": files[0]}))["code"], "outdated");
}

#[test]
fn what_a_hook_adds_lands_only_once_it_has_been_listed() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["echo mine > README"]);
    rig.put_program("project/.git/hooks/pre-commit", "#!/bin/sh\necho more > added; git add added\n");
    assert_eq!(land_as_listed(&rig)["code"], "outdated");
    assert_eq!(at_home(&rig, "git log --format=%s"), "First");
    assert_eq!(land_as_listed(&rig)["base"], "main");
    assert_eq!(at_home(&rig, "cat README added"), "mine\nmore");
}

#[test]
fn a_reviewed_lane_lands_with_converted_and_unlisted_files_on_a_base_that_moves() {
    let rig = with_repo(Rig::new());
    // The first check moves the base, in a file that the lane has changed too.
    let home = rig.project().display().to_string();
    set_project(
        &rig,
        &format!("checks = ['cd {home}; grep -q one list || (sed -i 1s/1/one/ list; git commit -qam Moved)']"),
    );
    at_home(&rig, "echo '* text=auto eol=crlf' > .gitattributes; git add .; git commit -qm Checks");
    rig.run(&["trust"]).ok();
    lane(&rig, "s", &["sed -i s/20/twenty/ list; printf 'a\\r\\n' > dos; head -c 11M /dev/zero > dump"]);
    assert_eq!(land_as_listed(&rig)["base"], "main");
    assert_eq!(at_home(&rig, "git grep -ch -e one -e twenty -- list; git ls-files 'd*'"), "2\ndos\ndump");
}

#[test]
fn a_commit_that_the_base_has_dropped_does_not_land_unlisted() {
    let rig = with_repo(Rig::new());
    at_home(&rig, "touch kept; git add .; git commit -qm Kept; touch secret; git add .; git commit -qm Secret");
    let dir = lane(&rig, "s", &["touch fleece"]);
    at_home(&rig, "git reset -q --hard HEAD~; git commit -q --amend -m Reworded");
    let refusal = land_as_listed(&rig);
    let message = refusal["message"].as_str().unwrap_or_default();
    assert!(refusal["code"] == "outdated" && message.contains(" Secret\n") && !message.contains("Kept"), "{refusal}");
    assert_eq!(land_as_listed(&rig), refusal);
    assert_eq!(sh(&rig, &dir, "git log -1 --format=%s; git status --short"), "Secret\n?? fleece");
    sh(&rig, &dir, "git rebase -q --onto main HEAD");
    assert_eq!(land_as_listed(&rig)["base"], "main");
    assert_eq!(at_home(&rig, "git log --format=%s"), "Shear\nReworded\nFirst");
}

#[test]
fn a_base_that_is_reset_during_the_checks_has_moved() {
    let rig = with_repo(Rig::new());
    let home = rig.project().display().to_string();
    set_project(&rig, &format!("checks = ['cd {home}; test ! -e secret || git reset -q --hard HEAD~']"));
    at_home(&rig, "git add .; git commit -qm Checks; touch secret; git add .; git commit -qm Secret");
    rig.run(&["trust"]).ok();
    lane(&rig, "s", &["touch fleece"]);
    let refusal = land_as_listed(&rig);
    assert!(refusal["message"].as_str().is_some_and(|it| it.ends_with(" Secret\nThey change: secret")), "{refusal}");
    assert_eq!(at_home(&rig, "git log -1 --format=%s"), "Checks");
}

#[test]
fn another_checkout_gets_no_commit_of_the_home_unlisted() {
    let rig = with_repo(Rig::new());
    at_home(&rig, "git clone -q . ../other; touch private; git add .; git commit -qm Private");
    lane(&rig, "s", &["touch fleece"]);
    let land = || {
        let version = call(&rig, "list_changes", json!({}))["version"].take();
        call(&rig, "land", json!({"reviewed": version, "message": "Shear", "into": rig.path("other")}))
    };
    for _ in 0..2 {
        let refusal = land();
        assert!(
            refusal["message"].as_str().is_some_and(|it| it.ends_with(" Private\nThey change: private")),
            "{refusal}"
        );
    }
    assert_eq!(at_home(&rig, "cd ../other; git log --format=%s; git pull -q"), "First");
    assert_eq!(land()["base"], "main");
    assert!(rig.path("other/fleece").exists());
}

#[test]
fn a_listing_has_files_counted_that_were_changed_by_hand() {
    let rig = with_repo(Rig::new());
    sh(&rig, lane(&rig, "s", &["true"]), "touch by-hand");
    call(&rig, "list_changes", json!({}));
    rig.wait_until("s", |session| session["lane"]["files"] == json!(["by-hand"]));
}

#[test]
fn publish_pushes_nothing_that_was_not_listed() {
    let rig = publishing::ahead_of_its_remote();
    let version = call(&rig, "list_changes", json!({}))["version"].take();
    sh(&rig, dir_of(&rig, "s"), "touch unseen");
    assert_eq!(call(&rig, "publish", json!({"reviewed": version, "message": "Shear"}))["code"], "outdated");
    assert_eq!(at_home(&rig, "git -C ../origin branch --list 'agent/*'"), "");
}

#[test]
fn during_a_merge_the_bases_changes_are_not_the_lanes() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["echo mine > README"]);
    at_home(&rig, "echo theirs > README; touch other; git add .; git commit -qm Theirs");
    rig.run(&["sync", "s"]).exits(1);
    assert_eq!(rig.run(&["diff", "s", "--name-only"]).ok().stdout, "README\n");
}
