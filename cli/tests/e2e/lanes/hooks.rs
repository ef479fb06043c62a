//! What a user is told when a hook, a filter or a lock stops git.

use super::*;

fn put_hook(rig: &Rig, name: &str, script: &str) {
    rig.put_program(&format!("project/.git/hooks/{name}"), &format!("#!/bin/sh\n{script}\n"));
}

const CONVENTIONAL: &str = r#"grep -qE '^(feat|fix): ' "$1""#;

#[test]
fn a_post_checkout_hook_that_fails_is_a_warning_also_for_a_client_that_detaches() {
    let rig = with_repo(Rig::new());
    put_hook(&rig, "post-checkout", "test -d modules || { echo 'no modules' >&2; exit 1; }");
    for (name, more) in [("a", &["--detach"][..]), ("b", &[])] {
        let run = rig.run(&[&["run", "fake", "go", "--lane", "--name", name], more].concat()).ok();
        let said = run.stderr + &run.stdout;
        assert_eq!(said.matches("post-checkout hook failed in the new lane").count(), 1, "{said}");
        assert!(said.contains("no modules") && dir_of(&rig, name).join("list").exists(), "{said}");
    }
}

#[test]
fn a_commit_msg_hook_judges_the_users_message_and_not_that_of_a_merge() {
    let rig = with_repo(Rig::new());
    let dir = lane(&rig, "s", &["echo agent > README"]);
    at_home(&rig, "echo user > README; git commit -qam Theirs");
    put_hook(&rig, "commit-msg", CONVENTIONAL);
    let refusal = rig.run(&["land", "s", "-m", "b"]).exits(1).stderr;
    assert!(refusal.contains("commit-msg hook has refused it; give a message that it accepts with -m"), "{refusal}");
    rig.run(&["land", "s", "-m", "feat: b", "--json"]).fails(1, "conflict");
    sh(&rig, &dir, "echo both > README");
    put_hook(&rig, "pre-commit", "! grep both README");
    assert!(rig.run(&["land", "s"]).exits(1).stderr.contains("pre-commit hook has refused it"));
    sh(&rig, &dir, "echo each > README");
    assert!(rig.run(&["land", "s", "--squash", "-m", "b"]).exits(1).stderr.contains("commit-msg hook has refused it"));
    rig.run(&["land", "s", "--squash", "-m", "feat: b"]).ok();
    assert_eq!(at_home(&rig, "git log --format=%s; cat README"), "feat: b\nTheirs\nFirst\neach");
}

#[test]
fn a_merge_that_a_hook_refuses_is_taken_back() {
    let rig = with_repo(Rig::new());
    let dir = lane(&rig, "s", &["touch mine"]);
    at_home(&rig, "touch theirs; git add .; git commit -qm Theirs");
    put_hook(&rig, "pre-merge-commit", "exit 1");
    for _ in 0..2 {
        assert!(
            rig.run(&["land", "s", "-m", "feat: b"]).exits(1).stderr.contains("pre-merge-commit hook has refused it")
        );
        assert_eq!(sh(&rig, &dir, "git status -s; git rev-parse -q --verify MERGE_HEAD || ls mine"), "mine");
        put_hook(&rig, "commit-msg", CONVENTIONAL);
    }
}

#[test]
fn a_failure_of_gits_names_its_cause() {
    let at_the_start = [
        ("git branch agent", "git branch -m agent NEW-NAME"),
        (
            "echo '* filter=crypt' > .git/info/attributes; git config filter.crypt.smudge false; git config filter.crypt.required true",
            "a filter that .gitattributes names has failed",
        ),
    ];
    for (cause, hint) in at_the_start {
        let rig = with_repo(Rig::new());
        at_home(&rig, cause);
        let refusal = rig.run(&["run", "fake", "go", "--lane"]).exits(1).stderr;
        assert!(refusal.contains(hint), "{refusal}");
        assert_eq!(at_home(&rig, "git worktree list | wc -l"), "1");
    }
    let at_the_landing = [
        ("touch .git/index.lock", "delete that .lock file"),
        ("git config commit.gpgSign true; git config gpg.program false", "signing failed"),
        (
            r"printf '#!/bin/sh\n! grep -q refs/heads/main\n' > .git/hooks/reference-transaction; chmod +x .git/hooks/*",
            "reference-transaction hook",
        ),
    ];
    for (cause, hint) in at_the_landing {
        let rig = with_repo(Rig::new());
        lane(&rig, "s", &["touch mine; git add .; git commit -qm Mine"]);
        at_home(&rig, cause);
        let refusal = rig.run(&["land", "s"]).exits(1).stderr;
        assert!(refusal.contains(hint), "{refusal}");
        assert_eq!(at_home(&rig, "git log --format=%s"), "First");
    }
}

#[test]
#[ignore = "needs git-crypt"]
fn post_checkout_runs_as_in_any_new_worktree_where_the_checkout_is_put_off() {
    let husky = "mkdir .husky; mv .git/hooks/post-checkout .husky; git config core.hooksPath .husky";
    for kind in ["true", "git sparse-checkout set pens", "git-crypt init >/dev/null"] {
        for place in ["true", husky] {
            let rig = with_repo(Rig::new());
            put_hook(&rig, "post-checkout", r#"echo "$@" $(cat README) >> ran; echo 'no modules'; exit 1"#);
            at_home(&rig, &format!("{place}; {kind}; rm -f ran"));
            let run = rig.run(&["run", "fake", "go", "--lane", "--name", "s"]).ok();
            assert!(run.stdout.contains("no modules"), "{kind}, {place}: {}", run.stdout);
            let wanted = format!("{} {} 1 a flock", "0".repeat(40), at_home(&rig, "git rev-parse HEAD"));
            assert_eq!(sh(&rig, dir_of(&rig, "s"), "cat ran"), wanted, "{kind}, {place}");
        }
    }
}

#[test]
fn hooks_that_git_ignores_are_missed_with_a_warning_until_the_lane_includes_them() {
    let rig = with_repo(Rig::new());
    put_hook(&rig, "commit-msg", CONVENTIONAL);
    at_home(&rig, "mkdir .husky; mv .git/hooks/commit-msg .husky; echo .husky >> .git/info/exclude");
    at_home(&rig, "git config core.hooksPath .husky");
    assert!(run_with(&rig, "a", &["--lane"], &["touch mine"]).ok().stdout.contains("skip the commit-msg hook"));
    at_home(&rig, "echo .husky > .worktreeinclude");
    assert!(!run_with(&rig, "b", &["--lane"], &["touch mine"]).ok().stdout.contains("commit-msg"));
    assert!(rig.run(&["land", "b", "-m", "b"]).exits(1).stderr.contains("commit-msg hook has refused it"));
}
