//! What a box is sent of a repository's history, and of its Git LFS files.

use super::*;

/// 48 MiB of history that can't be compressed, in four old versions of a file that is now small.
const HEAVY: &str = "git config core.compression 0
    for n in 1 2 3 4; do head -c 12582912 /dev/urandom > data; echo $n > README; git add .; git commit -qm Heavy; git branch v$n; done
    echo light > data; git commit -qam Light";

fn mib_on_the_box(rig: &Rig) -> u32 {
    sh(rig, rig.path("box/home"), "du -sm .drover/*/repos | cut -f1").parse().unwrap()
}

#[test]
#[ignore = "needs sshd"]
fn a_box_gets_every_commit_but_old_files_only_within_a_budget() {
    let rig = with_repo(Rig::on("openssh"));
    at_home(&rig, HEAVY);
    let dir = lane(&rig, "s", &["touch mine"]);
    assert!(mib_on_the_box(&rig) <= 32);
    assert_eq!(
        sh(&rig, &dir, "git rev-list --count HEAD; git show HEAD~1:README; git gc -q; git fsck --no-dangling"),
        "6\n4"
    );
    assert!(sh(&rig, &dir, "! git show HEAD~4:data 2>&1").contains("drover has sent this machine only the recent"));
    // The box knows this base's commit already, and lacks its files.
    run_with(&rig, "old", &["--lane", "--base", "v1"], &["true"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "old"), "git hash-object data"), at_home(&rig, "git rev-parse v1:data"));
    // The merge needs the files of a commit that was never a tip there.
    at_home(&rig, "git reset -q --hard v2; echo 21 >> list; git commit -qam Rewritten");
    rig.run(&["land", "s", "-m", "Mine"]).ok();
    assert_eq!(at_home(&rig, "cat data; tail -1 list; ls mine; git fsck --no-dangling; git remote"), "light\n21\nmine");
    run_with(&rig, "all", &["--lane", "--dir", "clone"], &["true"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "all"), "git rev-list --objects --missing=error --quiet HEAD; git remote"), "");
}

#[test]
#[ignore = "needs sshd"]
fn a_move_takes_all_of_a_lanes_own_commits_whatever_their_size() {
    let rig = with_repo(Rig::on("openssh"));
    run_with(&rig, "s", &["--lane"], &["true"]).ok();
    rig.run(&["move", "s", "--to", "local"]).ok();
    sh(&rig, dir_of(&rig, "s"), HEAVY);
    rig.run(&["move", "s", "--to", "box"]).ok();
    sh(&rig, dir_of(&rig, "s"), "git rev-list --objects --missing=error --quiet HEAD");
}

#[test]
#[ignore = "needs sshd"]
fn a_partial_clone_fetches_the_files_of_another_base_and_no_others() {
    let rig = with_repo(Rig::on("openssh"));
    at_home(
        &rig,
        "for n in 1 2 3; do echo $n > README; git commit -qam $n; git branch v$n; done; git config uploadpack.allowFilter true
         mkdir ../origin; mv .git .gitignore * ../origin; git clone -q --filter=blob:none file://$PWD/../origin .
         git branch -q v1 origin/v1; mv ../origin ../offline",
    );
    let refusal = run_with(&rig, "s", &["--lane", "--base", "v1"], &["true"]).fails(1, "git_failed");
    assert!(refusal.contains("this is a partial clone"), "{refusal}");
    at_home(&rig, "mv ../offline ../origin");
    run_with(&rig, "s", &["--lane", "--base", "v1"], &["true"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "cat README"), "1");
    assert_eq!(at_home(&rig, "git status -s; git rev-list --objects --missing=print main | grep -c '^?'"), "2");
}

const TRACK: &str = "git lfs install --skip-repo >/dev/null; git lfs track '*.bin' >/dev/null";

#[test]
#[ignore = "needs sshd and git-lfs"]
fn lfs_content_that_the_home_lacks_is_a_warning_and_old_content_stays_behind() {
    let rig = with_repo(Rig::on("openssh"));
    at_home(
        &rig,
        &format!(
            "{TRACK}; seq 1 > absent.bin; git add .; git commit -qm Absent; rm -r .git/lfs/objects; git show :absent.bin > absent.bin
             for n in 2 3; do seq $n > data.bin; git add .; git commit -qm Data; done"
        ),
    );
    let run = run_with(
        &rig,
        "s",
        &["--lane"],
        &["for n in 4 5; do seq $n > data.bin; git -c user.name=A -c user.email=a@b commit -qam Data; done"],
    );
    assert!(run.ok().stdout.contains("only the Git LFS pointers of absent.bin\\n"));
    assert_eq!(
        sh(&rig, rig.path("box/home"), "find .drover/*/repos/*/lfs/objects -type f | xargs tail -qn1 | sort"),
        "3\n4\n5"
    );
    rig.run(&["land", "s"]).ok();
    assert_eq!(at_home(&rig, "find .git/lfs/objects -type f | xargs tail -qn1 | sort"), "2\n3\n4\n5");
}

#[test]
#[ignore = "needs sshd and git-lfs"]
fn damaged_lfs_content_does_not_land() {
    let rig = with_repo(Rig::on("openssh"));
    at_home(&rig, &format!("{TRACK}; git add .; git commit -qm Track"));
    lane(&rig, "s", &["seq 9 > data.bin"]);
    rig.run(&["sync", "s"]).ok();
    sh(&rig, rig.path("box/home"), "for file in .drover/*/repos/*/lfs/objects/*/*/*; do seq 9 | tac > $file; done");
    assert!(rig.run(&["land", "s", "--json"]).fails(1, "bad_file").contains("is damaged"));
    assert_eq!(at_home(&rig, "git log -1 --format=%s"), "Track");
}

#[test]
#[ignore = "needs sshd and git-lfs"]
fn a_submodule_gets_its_lfs_content() {
    let rig = with_repo(Rig::on("openssh"));
    at_home(
        &rig,
        &format!(
            "git init -q inner; (cd inner; {TRACK}; seq 3 > data.bin; git add .; git commit -qm Data)
             git submodule -q add https://forge.invalid/inner inner; git commit -qm Inner"
        ),
    );
    sh(&rig, rig.path("box/home"), "HOME=$PWD git lfs install --skip-repo");
    let dir = lane(&rig, "s", &["true"]);
    assert_eq!(sh(&rig, dir, "tail -1 inner/data.bin"), "3");
    rig.run(&["move", "s", "--to", "local"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "tail -1 inner/data.bin"), "3");
}

#[test]
#[ignore = "needs sshd"]
fn a_lane_with_settings_of_its_own_breaks_no_other_lane_on_its_box() {
    let rig = with_repo(Rig::on("openssh"));
    let [a, b] = ["a", "b"].map(|name| lane(&rig, name, &[&format!("touch {name}")]));
    sh(&rig, &a, "git sparse-checkout set near");
    lane(&rig, "c", &["git status"]);
    assert_eq!(sh(&rig, &b, "git status -s"), "?? b");
    // The first release wrote this again at each transfer.
    sh(&rig, &a, "git config --file $(git rev-parse --git-common-dir)/config core.bare true");
    rig.run(&["land", "b", "-m", "B"]).ok();
    assert_eq!(at_home(&rig, "git ls-files b"), "b");
}

#[test]
#[ignore = "needs sshd and git-lfs"]
fn a_box_never_commits_an_lfs_file_without_the_filter() {
    let mut rig = with_repo(Rig::new());
    rig.put_program("box/broken/git-lfs", "#!/bin/sh\nexit 1\n");
    let plain = rig.env.clone();
    rig.env.insert("GIT_CONFIG_NOSYSTEM".to_owned(), "1".to_owned());
    rig.env.insert("GIT_EXEC_PATH".to_owned(), rig.path("box/broken").to_str().unwrap().to_owned());
    let mut rig = rig.with("openssh");
    rig.env = plain;
    at_home(&rig, &format!("{TRACK}; git add .; git commit -qm Track"));
    lane(&rig, "s", &["seq 9 > data.bin"]);
    lane(&rig, "committed", &["seq 9 > data.bin; git add .; git -c user.name=A -c user.email=a@b commit -qm Data"]);
    for name in ["s", "committed"] {
        assert!(rig.run(&["land", name, "-m", "Data", "--json"]).fails(1, "not_installed").contains("data.bin"));
    }
    fs::remove_file(rig.path("box/broken/git-lfs")).unwrap();
    rig.run(&["land", "s", "-m", "Data"]).ok();
    assert_eq!(at_home(&rig, "git status -s; git show :data.bin | tail -1; tail -1 data.bin"), "size 18\n9");
}
