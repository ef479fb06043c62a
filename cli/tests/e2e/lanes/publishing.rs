//! `publish` from a base that is ahead of the remote's.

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
