//! `publish` from a fork, from a home that signs, and from a base that is ahead of the remote's.

use drover_scenarios::forge::MockForge;
use serde_json::json;

use super::*;
use crate::rig::Terminal;

const PUSHED: &str = "git -C ../origin for-each-ref --format='%(refname:short)' refs/heads/agent";

/// The lane `early` lacks the commit that is not pushed, and `s` has it.
pub fn ahead_of_its_remote() -> Rig {
    let mut rig = with_repo(Rig::new());
    rig.put_program("forge/gh", "#!/bin/sh\necho https://forge.example/pull/1\n");
    let path = format!("{}:{}", rig.path("forge").display(), rig.env["PATH"]);
    rig.env.insert("PATH".to_owned(), path);
    at_home(&rig, "git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q origin");
    lane(&rig, "early", &["touch early"]);
    at_home(&rig, "git commit -q --allow-empty -m 'Not for review'");
    lane(&rig, "s", &["touch mine; git add .; git commit -qm Mine"]);
    rig
}

#[test]
fn a_script_is_warned_before_the_push_and_goes_on() {
    let rig = ahead_of_its_remote();
    assert!(!rig.run(&["publish", "early", "-m", "Early"]).ok().stderr.contains("ahead"));
    // The remote has moved on too, which this checkout has not heard of.
    at_home(&rig, "cd ../origin; git update-ref refs/heads/main $(git commit-tree -p main -m Later main^{tree})");
    let refs = at_home(&rig, "git for-each-ref refs/remotes/origin/main");
    let published = rig.run(&["publish", "s", "-m", "Wool", "--json"]).ok();
    let (warning, _) = published.stderr.split_once("pushing").unwrap();
    assert!(warning.contains("main is ahead of origin's") && warning.contains(" Not for review (Shepherd)\n"));
    let commit = json!({"id": at_home(&rig, "git rev-parse main"), "author": "Shepherd", "subject": "Not for review"});
    assert_eq!(published.json()[0]["unpushed"], json!({"remote": "origin", "count": 1, "commits": [commit]}));
    assert_eq!(at_home(&rig, "git for-each-ref refs/remotes/origin/main"), refs);
    // The pull request holds it by now.
    assert!(!rig.run(&["publish", "s", "-m", "Wool"]).ok().stderr.contains("ahead"));
}

#[test]
fn a_commit_that_the_base_has_dropped_since_is_named_too() {
    let rig = ahead_of_its_remote();
    at_home(&rig, "git reset -q --hard HEAD~");
    let published = rig.run(&["publish", "s", "-m", "Wool", "--json"]).ok();
    let unpushed = &published.json()[0]["unpushed"];
    assert_eq!(json!([unpushed["count"], unpushed["commits"][0]["subject"]]), json!([1, "Not for review"]));
}

#[test]
fn a_push_that_this_checkout_has_not_heard_of_counts() {
    let rig = ahead_of_its_remote();
    at_home(&rig, "git push -q ../origin main; git config remote.origin.pushUrl $PWD/../origin");
    assert!(!rig.run(&["publish", "s", "-m", "Wool"]).ok().stderr.contains("ahead"));
}

#[test]
fn a_terminal_is_asked_first() {
    let rig = ahead_of_its_remote();
    let publish =
        |more: &[&str]| Terminal::run(&rig, &[&["publish", "s", "-m", "Wool"], more].concat()).see("Not for review");
    publish(&[]).answer("[y/N]", "").see("nothing was pushed").exits(1);
    assert_eq!(at_home(&rig, PUSHED), "");
    publish(&[]).answer("[y/N]", "y").exits(0);
    assert_eq!(at_home(&rig, &format!("{PUSHED}; git -C ../origin branch -qD agent/s-1")), "agent/s-1");
    publish(&["--yes"]).exits(0);
    assert_eq!(at_home(&rig, PUSHED), "agent/s-1");
}

#[test]
#[ignore = "needs gh"]
fn the_head_of_a_pull_request_names_the_fork_that_was_pushed_to() {
    let layouts = [
        ("upstream", "origin", "git config branch.main.remote origin"),
        ("upstream", "origin", "git config branch.main.remote upstream"),
        ("origin", "mine", "git config branch.main.remote origin; git config branch.main.pushRemote mine"),
        ("origin", "mine", "git config remote.pushDefault mine"),
        ("theirs", "origin", "git config remote.theirs.gh-resolved base"),
    ];
    for (target, fork, setting) in layouts {
        let mut rig = with_repo(Rig::new());
        let forge = MockForge::start(&rig.path("forge")).unwrap();
        rig.env.extend(forge.env.clone());
        rig.env.remove("GH_REPO");
        rig.env.insert("GH_TOKEN".to_owned(), "mock".to_owned());
        at_home(
            &rig,
            &format!(
                "git clone -q --bare . ../fork; git remote add {target} https://github.com/farm/flock
                 git remote add {fork} git@github.com:shepherd/flock.git; {setting}
                 git config url.$PWD/../fork.pushInsteadOf git@github.com:shepherd/flock.git"
            ),
        );
        lane(&rig, "s", &["touch a"]);
        for _ in 0..2 {
            assert_eq!(
                rig.run(&["publish", "s", "-m", "Wool"]).ok().stdout.trim(),
                MockForge::PULL_REQUEST,
                "{setting}"
            );
        }
        let heads: Vec<_> = forge.pull_requests().iter().map(|request| request["headRefName"].clone()).collect();
        assert_eq!(heads, ["shepherd:agent/s-1"], "{setting}");
        assert_eq!(at_home(&rig, "git -C ../fork ls-tree --name-only agent/s-1 a"), "a");
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_boxs_commits_are_signed_before_each_push() {
    let mut rig = with_repo(Rig::on("openssh"));
    rig.put_program("forge/gh", "#!/bin/sh\necho https://forge.example/pull/1\n");
    rig.env.insert("PATH".to_owned(), format!("{}:{}", rig.path("forge").display(), rig.env["PATH"]));
    at_home(&rig, &format!("git clone -q --bare . ../origin; git remote add origin ../origin; {}", commits::SIGN));
    lane(&rig, "s", &["touch a", "touch b"]);
    rig.run(&["publish", "s", "-m", "One"]).ok();
    rig.run(&["send", "s", "more"]).ok();
    rig.run(&["publish", "s", "-m", "Two"]).ok();
    assert_eq!(at_home(&rig, "git -C ../origin log --format='%G? %s' agent/s-1"), "G Two\nG One\nN First");
    rig.run(&["rm", "s"]).ok();
}
