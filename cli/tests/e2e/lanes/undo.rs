use super::*;
use crate::rig::{gate, open, wait_for_results};

#[test]
fn odd_names_binary_files_and_links_are_undone_and_brought_back() {
    let rig = with_repo(Rig::new());
    at_home(&rig, "echo mine > untracked; chmod 600 untracked");
    let before = at_home(&rig, LISTING);
    run_with(&rig, "s", &[], &[&format!("{ODD_FILES}; rm list; echo more >> untracked; chmod +x README")]).ok();
    let after = at_home(&rig, LISTING);
    assert_eq!(rig.run(&["diff", "s", "--json"]).ok().json()[0]["files"].as_array().unwrap().len(), 8);
    for (args, files) in
        [(&[][..], &before), (&[], &after), (&["--turn", "1"], &before), (&["--turn", "1", "--redo"], &after)]
    {
        rig.run(&[&["undo", "s"], args].concat()).ok();
        assert_eq!(at_home(&rig, LISTING), *files, "{args:?}");
        assert_eq!(rig.session("s")["has_changes"] == true, *files == after, "{args:?}");
    }
    rig.run(&["undo", "s", "--redo", "--json"]).fails(2, "usage");
    rig.run(&["undo", "s", "--turn", "9", "--json"]).fails(2, "usage");
}

#[test]
fn only_that_turn_is_undone_and_a_clash_is_refused_with_its_files() {
    let rig = with_repo(Rig::new());
    run_with(&rig, "s", &[], &["sed -i 1s/.*/agent/ list; echo new > new", "echo two > two; echo agent > README"]).ok();
    rig.run(&["send", "s", "more"]).ok();
    run_with(&rig, "other", &[], &["sed -i 10s/.*/other/ list"]).ok();
    at_home(&rig, "sed -i 20s/.*/user/ list; echo user > README");
    assert_eq!(rig.run(&["diff", "s", "--turn", "1", "--name-only"]).ok().stdout, "list\nnew\n");
    assert!(rig.run(&["diff", "s", "--turn", "2"]).ok().stdout.contains("-a flock\n+agent\n"));

    let before = at_home(&rig, LISTING);
    assert!(rig.run(&["undo", "s", "--json"]).fails(1, "conflict").contains("places: README\n"));
    assert_eq!(at_home(&rig, LISTING), before);
    assert_eq!(rig.run(&["undo", "s", "--turn", "1"]).ok().stdout, "undid turn 1: list, new\n");
    assert_eq!(at_home(&rig, "sed -n '1p; 10p; 20p' list; ls"), "1\nother\nuser\nREADME\nlist\ntwo");
    assert!(heard(&rig, "s").contains("undid the changes of your turn 1, in: list, new"));
    assert_eq!(heard(&rig, "s"), "You said: next");
}

#[test]
fn a_checkpoint_touches_neither_the_index_nor_a_branch_nor_the_stash() {
    let rig = with_repo(Rig::new());
    // The lock is that of a git command which the user is running.
    at_home(
        &rig,
        "echo s > list; git stash -q; echo staged > README; git add README; echo later >> README; touch .git/index.lock",
    );
    let state =
        "cksum .git/index .git/HEAD; stat -c %y .git/index; git log --all --oneline; git stash list; ls .git/*.lock";
    let before = at_home(&rig, state);
    run_with(&rig, "s", &[], &["echo agent >> README"]).ok();
    rig.run(&["undo", "s"]).ok();
    assert_eq!((at_home(&rig, state), at_home(&rig, "cat README")), (before, "staged\nlater".to_owned()));
}

#[test]
fn a_checkpoint_reads_only_the_files_that_have_changed() {
    let mut rig = with_repo(Rig::new());
    before_keepers_git(&mut rig, r#"case $* in *--stdin-paths*) tee -a ~/read | git "$@"; exit;; esac"#);
    at_home(&rig, "for n in $(seq 30); do echo $n > $n.big; done; git add .; git commit -qm Big; echo u > untracked");
    // A file that is changed twice within a tick of the disk's clock keeps its times, so a fresh one is read again.
    let change = "echo x > 7.big; until [ $(date -d '-0.1 sec' +%s%N) -gt $(date -r 7.big +%s%N) ]; do :; done";
    run_with(&rig, "s", &[], &[change, "true", "true"]).ok();
    assert_eq!(at_home(&rig, "sort -u ~/read; : > ~/read"), "\"7.big\"\n\"untracked\"");
    for _ in 0..2 {
        rig.run(&["send", "s", "more"]).ok();
    }
    assert_eq!(at_home(&rig, "cat ~/read"), "");
}

#[test]
fn a_session_in_a_subfolder_undoes_only_what_is_there() {
    let rig = with_repo(Rig::new());
    at_home(&rig, "mkdir web");
    run_with(&rig, "s", &["--dir", "web"], &["touch page ../top; git add -A; git commit -qm Both"]).ok();
    assert_eq!(rig.run(&["undo", "s"]).ok().stdout, "undid turn 1: web/page\n");
    assert_eq!(at_home(&rig, "ls . web"), ".:\nREADME\nlist\ntop\nweb\n\nweb:");
}

#[test]
#[ignore = "needs sshd"]
fn checkpoints_are_made_while_the_link_is_down() {
    let rig = with_repo_on_box(Rig::on("openssh"));
    let id = rig.start_fake("s", "full", &[&gate("gate"), r#"{ run = "echo alone > alone" }"#]);
    rig.run(&["send", "s", "next", "--detach"]).ok();
    assert!(rig.run(&["undo", "s", "--json"]).fails(1, "in_use").contains("is at work"));
    rig.cut_off();
    open(&rig, "gate");
    wait_for_results(&rig.session_dir(&id), 2);
    assert_eq!(
        sh(&rig, rig.workdir(), &format!("git diff --name-only refs/drover/{id}/2/before refs/drover/{id}/2/after")),
        "alone"
    );
}
