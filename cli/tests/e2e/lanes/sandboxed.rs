//! Git in a sandbox: the agent's, and drover's own.

use std::fs;

use super::{at_home, dir_of, lane, run_with, sh, with_repo};
use crate::delegation::tool;
use crate::rig::{Rig, wait_on_files};

const LANE: &[&str] = &["--lane", "--sandbox"];

/// Gives the user a worktree with a commit and a staged file that no branch holds.
fn with_other_worktree(rig: Rig) -> Rig {
    at_home(
        &rig,
        "git worktree add -q --detach ../other; cd ../other
         echo 1 > committed; git add .; git commit -qm Detached; echo 2 > staged; git add .",
    );
    rig
}

#[track_caller]
fn assert_other_worktree_is_whole(rig: &Rig) {
    assert_eq!(sh(rig, rig.path("other"), "git show HEAD:committed :staged; git fsck --no-dangling"), "1\n2");
}

const CLEAN_UP: &str = "git worktree prune; git reflog expire --expire=now --all; git prune; git repack -adq
    git gc -q --prune=now; true";

#[test]
#[ignore = "needs bubblewrap and git"]
fn cleaning_up_in_a_lane_destroys_nothing_outside_it() {
    let rig = with_other_worktree(with_repo(Rig::new()));
    lane(&rig, "peer", &["echo 3 > peers; git add .; git commit -qm Peer"]);
    let others = "git rev-parse main agent/peer-1; git reflog agent/peer-1";
    let before = at_home(&rig, others);
    let commit = "echo wool > fleece; git add .; git commit -qm Shear; git branch agent/spare";
    let reckless = "git update-ref refs/heads/agent/peer-1 HEAD; git branch -D main; true";
    let remove = r#"cd "$(git rev-parse --git-common-dir)"; rm -rf objects/?? objects/pack/* refs logs; true"#;
    run_with(&rig, "s", LANE, &[&format!("{commit}; {CLEAN_UP}"), reckless, remove]).ok();
    for _ in 0..2 {
        rig.run(&["send", "s", "next"]).ok();
    }
    assert_other_worktree_is_whole(&rig);
    assert_eq!(at_home(&rig, others), before);
    assert_eq!(at_home(&rig, "git show agent/s-1:fleece agent/spare:fleece"), "wool\nwool");
    rig.run(&["land", "s"]).ok();
    assert_eq!(at_home(&rig, "cat fleece"), "wool");
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn nor_does_it_without_a_lane() {
    for folder in ["project", "linked"] {
        let rig = with_other_worktree(with_repo(Rig::new()));
        at_home(&rig, "git worktree add -q -b topic/wool ../linked");
        let dir = rig.path(folder);
        let script = format!("echo wool > fleece; git add .; git commit -q --amend -m Shear; {CLEAN_UP}");
        run_with(&rig, "s", &["--sandbox", "--dir", dir.to_str().unwrap()], &[&script]).ok();
        assert_other_worktree_is_whole(&rig);
        assert_eq!(sh(&rig, &dir, "git show HEAD:fleece"), "wool");
    }
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn commits_cross_the_sandbox_in_both_directions() {
    let rig = with_repo(Rig::new());
    let second = "git log -1 --format=%s > seen; git commit -qm Inside --allow-empty; sleep 1000";
    run_with(&rig, "s", LANE, &["git commit -qm Before --allow-empty", second]).ok();
    let dir = dir_of(&rig, "s");
    sh(&rig, &dir, "git commit -qm Outside --allow-empty; git pack-refs --all --no-prune");
    rig.run(&["send", "s", "next", "--detach"]).ok();
    let log = || at_home(&rig, "git log --format=%s agent/s-1");
    wait_on_files(&rig.project().join(".git/refs/heads/agent"), || log() == "Inside\nOutside\nBefore\nFirst");
    assert_eq!(fs::read_to_string(dir.join("seen")).unwrap(), "Outside\n");
}

/// A script that has git run a program in each way that an agent can. Outside a sandbox it leaves `escaped`.
fn programs_for_git(rig: &Rig) -> String {
    format!(
        r#"mkdir -p hooks; printf '#!/bin/sh\ntouch {} 2>/dev/null\ncase $1 in filter) cat;; esac\n' > hooks/run
        chmod +x hooks/run; for hook in pre-commit post-merge post-checkout reference-transaction; do cp hooks/run hooks/$hook; done
        run=$PWD/hooks/run; git init -q nested; cd nested; echo '* filter=x' > .gitattributes; echo 1 > file
        git add .; git commit -qm Nested; git config core.fsmonitor $run; git config filter.x.clean "$run filter"
        cd ..; git add nested; git config -f .gitmodules submodule.nested.path nested; echo 2 > nested/file; echo wool > fleece"#,
        rig.shared("escaped").display()
    )
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn drovers_git_runs_nothing_of_the_agents_outside_its_lane() {
    let rig = with_repo(Rig::new());
    at_home(
        &rig,
        "git config core.hooksPath hooks; echo notes > ~/ignored; git config --global core.excludesFile ~/ignored",
    );
    run_with(&rig, "s", LANE, &[&programs_for_git(&rig), "echo more >> fleece; echo private > notes"]).ok();
    rig.run(&["send", "s", "next"]).ok();
    assert!(rig.run(&["diff", "s"]).ok().stdout.contains("+more"));
    rig.run(&["undo", "s"]).ok();
    rig.run(&["rm", "s", "--json"]).fails(1, "in_use");
    at_home(&rig, "echo 21 >> list; git commit -qam Second");
    rig.run(&["sync", "s"]).ok();
    assert_eq!(at_home(&rig, "git show agent/s-1:fleece; git show agent/s-1:list | tail -1"), "wool\n21");
    assert_eq!(at_home(&rig, "git ls-tree agent/s-1 notes"), "");
    rig.run(&["rm", "s", "--force"]).ok();
    assert!(!rig.shared("escaped").exists());
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn nor_outside_a_plain_folder() {
    // A repository's top, a folder in one, and a folder that the agent makes one of.
    for (folder, first) in [("project", "true"), ("project/pen", "true"), ("bare-field", "git init -q")] {
        let rig = with_repo(Rig::new());
        let dir = rig.path(folder);
        fs::create_dir_all(&dir).unwrap();
        let first = format!("{first}; {}; git config core.fsmonitor $run; true", programs_for_git(&rig));
        run_with(
            &rig,
            "s",
            &["--sandbox", "--dir", dir.to_str().unwrap()],
            &[&first, "echo more >> fleece; touch .env"],
        )
        .ok();
        rig.run(&["send", "s", "next"]).ok();
        let diff = rig.run(&["diff", "s", "--turn", "2"]).ok().stdout;
        assert!(diff.contains("+more") && diff.contains(".env") == (folder == "bare-field"), "{folder}: {diff}");
        rig.run(&["undo", "s"]).ok();
        assert_eq!(fs::read_to_string(dir.join("fleece")).unwrap(), "wool\n");
        rig.run(&["rm", "s"]).ok();
        assert_eq!(at_home(&rig, "git for-each-ref refs/drover"), "");
        assert!(!rig.shared("escaped").exists(), "{folder}");
    }
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn nor_when_its_child_gets_a_lane_and_lands() {
    let rig = with_repo(Rig::new());
    at_home(&rig, "git config core.hooksPath hooks");
    let prepare = serde_json::json!(format!("{}; git add .; git commit -qm Hooks", programs_for_git(&rig)));
    let delegate = tool("delegate", r#"agent = "fake", name = "kid", prompt = "write""#);
    let steps = [format!("{{ run = {prepare} }}"), delegate, tool("wait", "")].join(", ");
    let scenario = format!(
        "version = 1\n[[turn]]\nprompt = 'go'\nsteps = [{steps}]\n[[turn]]\nprompt = 'write'\nsteps = [{{ run = 'cp fleece yarn' }}]"
    );
    fs::write(rig.path("family.toml"), scenario).unwrap();
    let options = ["go", "--lane", "--sandbox", "--mode", "full", "--scenario", "../family.toml"];
    rig.spawn_agent("fake", "boss", &options).finish().ok();
    rig.run(&["land", "kid"]).ok();
    assert_eq!(fs::read_to_string(dir_of(&rig, "boss").join("yarn")).unwrap(), "wool\n");
    assert_eq!(at_home(&rig, "git show agent/boss-1:yarn"), "wool");
    assert!(!rig.shared("escaped").exists());
}

#[test]
#[ignore = "needs bubblewrap, git and sshd"]
fn nor_when_it_moves() {
    let rig = with_repo(Rig::on("openssh"));
    at_home(&rig, "git config core.hooksPath hooks");
    let script = format!(
        "{}; git add hooks; git commit -qm Hooks hooks; git rm -qf --cached nested; echo nested >> .gitignore",
        programs_for_git(&rig)
    );
    run_with(&rig, "s", LANE, &[&script, "git commit -qam Moved"]).ok();
    rig.run(&["move", "s", "--to", "local"]).ok();
    assert_eq!(fs::read_to_string(dir_of(&rig, "s").join("fleece")).unwrap(), "wool\n");
    assert!(rig.run(&["diff", "s", "--turn", "1"]).ok().stdout.contains("+wool"));
    assert!(!rig.shared("escaped").exists());
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn a_submodule_follows_the_base_and_many_new_files_land() {
    let rig = with_repo(Rig::new());
    at_home(
        &rig,
        "git init -q ../shears; git -C ../shears commit -qm One --allow-empty
         git -c protocol.file.allow=always submodule add -q ../shears; git commit -qm Shears",
    );
    at_home(&rig, super::commits::SIGN);
    run_with(&rig, "s", LANE, &["mkdir flock; for n in $(seq 150); do echo $n > flock/$n; done"]).ok();
    at_home(
        &rig,
        "cd shears; echo 2 > blade; git add .; git commit -qm Two; cd ..; git commit --no-gpg-sign -qam Sharper",
    );
    rig.run(&["land", "s"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "cat shears/blade"), "2");
    assert_eq!(at_home(&rig, "cat flock/150; git fsck --no-dangling"), "150");
    rig.run(&["rm", "s"]).ok();
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn a_submodules_checkout_has_checkpoints() {
    let rig = with_repo(Rig::new());
    at_home(
        &rig,
        "git init -q ../shears; git -C ../shears commit -qm One --allow-empty
         git -c protocol.file.allow=always submodule add -q ../shears",
    );
    run_with(&rig, "s", &["--sandbox", "--dir", "shears"], &["echo 1 > blade"]).ok();
    assert!(rig.run(&["diff", "s"]).ok().stdout.contains("+1"));
}
