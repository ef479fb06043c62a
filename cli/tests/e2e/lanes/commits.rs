//! The commits that a landing makes: their messages, squashes and signatures.

use super::*;

pub const SIGN: &str =
    "ssh-keygen -q -t ed25519 -N '' -f ../key; echo \"shepherd@example.com $(cat ../key.pub)\" > ../signers
    git config --global gpg.format ssh; git config --global user.signingKey $PWD/../key
    git config --global gpg.ssh.allowedSignersFile $PWD/../signers; git config --global commit.gpgSign true";

#[test]
fn the_agent_drafts_the_message_of_what_is_not_committed() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["touch a; git add a; git commit -qm Mine; touch b", "touch c; git add c; git commit -qm More"]);
    rig.run(&["land", "s"]).ok();
    let message = at_home(&rig, "git log -1 --format=%B");
    assert!(message.starts_with("You said: Files: b\n") && message.contains("these titles:\nFirst\n"), "{message}");
    rig.run(&["send", "s", "more"]).ok();
    assert!(!rig.run(&["land", "s"]).ok().stderr.contains("drafting"));
}

#[test]
fn a_squashed_lane_goes_on_from_its_landing() {
    let rig = with_repo(Rig::new());
    let commit = |text: &str| format!("echo {text} > README; git commit -qam {text}");
    let first = format!("{}; {}; touch loose", commit("one"), commit("two"));
    let dir = lane(&rig, "s", &[&first, &commit("three"), &commit("four")]);
    at_home(&rig, "touch theirs; git add .; git commit -qm Theirs");
    rig.run(&["land", "s", "--squash"]).ok();
    assert_eq!(at_home(&rig, "git log --format=%s"), "You said: Files: README, loose\nTheirs\nFirst");
    assert_eq!(sh(&rig, &dir, "git status -s; git rev-parse HEAD"), at_home(&rig, "git rev-parse HEAD"));
    assert_eq!(rig.run(&["land", "s", "--squash"]).ok().stdout, "s has nothing that main lacks\n");
    set_project(&rig, "squash = true");
    rig.run(&["send", "s", "more"]).ok();
    rig.run(&["land", "s", "-m", "Third\r\n\r\nBody  \r\n"]).ok();
    assert_eq!(at_home(&rig, "git log -1 --format=%B"), "Third\n\nBody");
    rig.run(&["send", "s", "more"]).ok();
    rig.run(&["land", "s", "--no-squash"]).ok();
    assert_eq!(at_home(&rig, "git log -2 --format=%s; git rev-list --count HEAD"), "four\nThird\n5");
    rig.run(&["rm", "s"]).ok();
}

#[test]
fn a_squash_of_work_that_changes_nothing_makes_no_commit() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["touch a; git add a; git commit -qm Add; git rm -q a; git commit -qm Remove"]);
    rig.run(&["land", "s", "--squash"]).ok();
    assert_eq!(at_home(&rig, "git log --format=%s"), "First");
    rig.run(&["rm", "s"]).ok();
}

#[test]
#[ignore = "needs sshd"]
fn the_home_signs_a_boxs_commits_and_keeps_their_authors_and_messages() {
    let rig = with_repo(Rig::on("openssh"));
    at_home(&rig, SIGN);
    let commit = r"touch a; git add a; printf 'Caf\351\n\nBody\n' |
        git -c user.name='A Gent' -c user.email=a@example.com -c i18n.commitEncoding=latin1 commit -q --date='@1000 +0530' -F -";
    lane(&rig, "s", &[commit]);
    at_home(&rig, "git config gpg.ssh.program false");
    let refusal = rig.run(&["land", "s"]).exits(1).stderr;
    assert!(refusal.contains("signing failed"), "{refusal}");
    assert_eq!(at_home(&rig, "git config --unset gpg.ssh.program; git log --format=%s"), "First");
    rig.run(&["land", "s"]).ok();
    assert_eq!(
        at_home(&rig, "git log -1 --date=raw --format='%G? %an %ae %ad %cn %B'"),
        "G A Gent a@example.com 1000 +0530 Shepherd Café\n\nBody"
    );
    rig.run(&["rm", "s"]).ok();
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_sandboxed_lane_is_signed_outside_and_its_agent_drafts_nothing_there() {
    let rig = with_repo(Rig::new());
    at_home(&rig, SIGN);
    run_with(&rig, "s", &["--lane", "--sandbox"], &["touch a", "touch b"]).ok();
    assert!(!rig.run(&["land", "s"]).ok().stderr.contains("is drafting"));
    rig.run(&["send", "s", "more"]).ok();
    rig.run(&["land", "s"]).ok();
    assert_eq!(at_home(&rig, "git log --format='%G? %s'"), "G Change b\nG Change a\nN First");
    rig.run(&["rm", "s"]).ok();
}

#[test]
fn what_a_lane_takes_back_lands_though_its_first_landing_was_rewritten() {
    let rewrites = [
        "git commit -q --amend -m Reworded",
        "git switch -qc theirs HEAD~1; touch theirs; git add .; git commit -qm Theirs; git rebase -q theirs main",
    ];
    for (rewrite, option) in rewrites.into_iter().flat_map(|it| [(it, "--squash"), (it, "--no-squash")]) {
        let rig = with_repo(Rig::new());
        lane(
            &rig,
            "s",
            &["echo oops > debug; echo 21 >> list; echo 1 > new", "rm debug; sed -i '$d' list; echo 2 >> new"],
        );
        rig.run(&["land", "s", option, "-m", "One"]).ok();
        at_home(&rig, rewrite);
        rig.run(&["send", "s", "more"]).ok();
        rig.run(&["land", "s", option, "-m", "Two"]).ok();
        assert_eq!(at_home(&rig, "git status -s; git ls-files debug; tail -1 list; cat new"), "20\n1\n2", "{rewrite}");
        assert_eq!(rig.project().join("theirs").exists(), rewrite.contains("theirs"));
        rig.run(&["rm", "s"]).ok();
    }
}

#[test]
fn a_message_that_has_nothing_to_commit_is_not_dropped_in_silence() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["touch fleece", "touch wool"]);
    assert!(!rig.run(&["land", "s", "-m", "Shear"]).ok().stderr.contains("your message is not used"));
    rig.run(&["send", "s", "more"]).ok();
    rig.run(&["sync", "s", "-m", "Spin"]).ok();
    assert!(rig.run(&["land", "s", "-m", "Weave"]).ok().stderr.contains("your message is not used"));
}
