//! Checkpoints on real git: `undo` against random edits, and what they do to a repository.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use drover_protocol::{Code, Env};
use proptest::prelude::*;

use super::checkpoints::Checkpoints;
use super::quarantine::Quarantine;
use super::{Git, path};
use crate::session::{ChangedFiles, GitStep, GitTask};

/// Some stand in each other's way, and `.gitignore` may hide or show `secret`.
const PATHS: [&[u8]; 7] = [b"a", b"d", b"d/in", b"-odd \"name\"\n\xff*", b"secret", b".gitignore", b"d/e/deep"];

#[derive(Debug, Clone)]
enum Edit {
    Prepend(usize),
    Append(usize),
    Binary(usize),
    Link(usize),
    Delete(usize),
}

#[derive(Debug, Clone)]
enum Step {
    Turn(Vec<Edit>),
    User(Edit),
    /// Or redo, if that turn is undone.
    Undo(usize),
}

fn edit() -> impl Strategy<Value = Edit> {
    let file = || prop_oneof![Just(0), 0..PATHS.len()];
    prop_oneof![
        3 => file().prop_map(Edit::Prepend),
        3 => file().prop_map(Edit::Append),
        1 => file().prop_map(Edit::Binary),
        1 => file().prop_map(Edit::Link),
        1 => file().prop_map(Edit::Delete),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let turn = prop::collection::vec(edit(), 1..4).prop_map(Step::Turn);
    prop_oneof![2 => turn, 3 => edit().prop_map(Step::User), 3 => (0..8_usize).prop_map(Step::Undo)]
}

/// Every edit writes a `mark` that no other has.
fn apply(root: &Path, edit: &Edit, mark: &str) {
    let (Edit::Prepend(index) | Edit::Append(index) | Edit::Binary(index) | Edit::Link(index) | Edit::Delete(index)) =
        edit;
    let file = root.join(path(PATHS[*index]));
    let old = if file.is_symlink() { None } else { fs::read(&file).ok() };
    let _ = fs::remove_file(&file).or_else(|_| fs::remove_dir_all(&file));
    for parent in file.ancestors().skip(1).take_while(|parent| *parent != root) {
        let _ = fs::remove_file(parent);
    }
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let rule = if file.ends_with(".gitignore") { &b"secret\n"[..] } else { b"1\n2\n3\n" };
    let old = old.unwrap_or(rule.to_vec());
    let line = format!("{mark}\r\n").into_bytes();
    match edit {
        Edit::Prepend(_) => fs::write(file, [line, old].concat()),
        Edit::Append(_) => fs::write(file, [old, line].concat()),
        Edit::Binary(_) => fs::write(file, [&b"\0\xfe\n"[..], &line].concat()),
        Edit::Link(_) => std::os::unix::fs::symlink(mark, file),
        Edit::Delete(_) => Ok(()),
    }
    .unwrap();
}

fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with(".git"));
    let read = |path: PathBuf| match fs::read_link(&path) {
        Ok(target) => [(path, [b"-> ", target.as_os_str().as_bytes()].concat())].into(),
        Err(_) if path.is_dir() => contents(&path),
        Err(_) => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    paths.flat_map(read).collect()
}

/// Each line that has this in it, with its file.
fn lines_with(files: &BTreeMap<PathBuf, Vec<u8>>, part: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let lines = files.iter().flat_map(|(path, bytes)| bytes.split(|&byte| byte == b'\n').map(move |line| (path, line)));
    lines
        .filter(|(_, line)| String::from_utf8_lossy(line).contains(part))
        .map(|(path, line)| (path.clone(), line.to_vec()))
        .collect()
}

fn run(checkpoints: &Checkpoints, step: GitStep) -> drover_protocol::Result<ChangedFiles> {
    checkpoints.carry_out(&GitTask { step, lane: None }).changed.map(Option::unwrap)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("DROVER_TEST_CASES").map_or(60, |cases| cases.parse().unwrap()),
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn undo_never_loses_a_byte_of_the_users(start in prop::collection::vec(edit(), 0..4), steps in prop::collection::vec(step(), 2..12)) {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("repo");
        let env = Env::from([("PATH".to_owned(), std::env::var("PATH").unwrap())]);
        Git::new(scratch.path(), &env).run(&["init", "--quiet", "repo"]).unwrap();
        start.iter().enumerate().for_each(|(at, edit)| apply(&root, edit, &format!("user start {at}")));
        let checkpoints = Checkpoints::new("s", scratch.path(), &Git::new(&root, &env));
        // Each turn's files before and after it, and whether it is undone.
        let mut turns = Vec::new();
        for (at, step) in steps.iter().enumerate() {
            let before = contents(&root);
            match step {
                Step::User(edit) => apply(&root, edit, &format!("user {at}")),
                Step::Turn(edits) => {
                    run(&checkpoints, GitStep::BeforeTurn(turns.len() as u64)).unwrap();
                    edits.iter().enumerate().for_each(|(nth, edit)| apply(&root, edit, &format!("agent {at} {nth}")));
                    run(&checkpoints, GitStep::AfterTurn(turns.len() as u64)).unwrap();
                    turns.push((before, contents(&root), false));
                }
                Step::Undo(_) if turns.is_empty() => {}
                Step::Undo(nth) => {
                    let turn = nth % turns.len();
                    let (turn_before, turn_after, is_undone) = &mut turns[turn];
                    let outcome = run(&checkpoints, GitStep::Undo { turn: turn as u64, redo: *is_undone, command_id: at.to_string() });
                    let after = contents(&root);
                    let (from, to) = if *is_undone { (&*turn_before, &*turn_after) } else { (&*turn_after, &*turn_before) };
                    let hides = [from, to, &before].iter().any(|files| files.contains_key(&root.join(".gitignore")));
                    if let Err(error) = outcome {
                        prop_assert_eq!(error.code, Code::Conflict, "{}", error.message);
                        prop_assert!(before == after && (before != *from || hides));
                        continue;
                    }
                    // A redo takes away again what the turn itself took away, and nothing else.
                    let taken = lines_with(from, "user");
                    let kept = lines_with(to, "user");
                    let mut owed = lines_with(&before, "user");
                    owed.retain(|line| !*is_undone || !taken.contains(line) || kept.contains(line));
                    owed.retain(|line| !lines_with(&after, "user").contains(line));
                    prop_assert!(owed.is_empty(), "lost {owed:?}");
                    prop_assert!(before != *from || after == *to || hides);
                    *is_undone = !*is_undone;
                }
            }
        }
    }
}

/// A repository with one commit, and a session in it.
struct Bench {
    scratch: tempfile::TempDir,
    git: Git,
    checkpoints: Checkpoints,
}

impl Bench {
    fn new(init_options: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let env = [("PATH", std::env::var("PATH").unwrap()), ("HOME", scratch.path().display().to_string())];
        let git = Git::new(scratch.path().join("repo"), &env.map(|(name, value)| (name.to_owned(), value)).into());
        fs::create_dir(&git.dir).unwrap();
        let checkpoints = Checkpoints::new("s", scratch.path(), &git);
        let bench = Self { scratch, git, checkpoints };
        bench.sh(&format!(
            "git config --global user.name A; git config --global user.email a@example.com
             git init -q {init_options}; echo 1 > first; git add .; git commit -qm First"
        ));
        bench
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = std::process::Command::new("sh");
        let output = shell.args(["-ec", script]).current_dir(&self.git.dir).env_clear().envs(&self.git.env).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    fn turn(&self, turn: u64, script: &str) -> ChangedFiles {
        run(&self.checkpoints, GitStep::BeforeTurn(turn)).unwrap();
        self.sh(script);
        run(&self.checkpoints, GitStep::AfterTurn(turn)).unwrap()
    }

    fn undo(&self, turn: u64) -> ChangedFiles {
        run(&self.checkpoints, GitStep::Undo { turn, redo: false, command_id: turn.to_string() }).unwrap()
    }
}

#[test]
fn an_object_that_anything_else_needs_is_not_given_back() {
    // None of these but the last four writes the object again, so only a walk can show that it is needed.
    let other = "git worktree add -q --detach ../other; cd ../other";
    let take = "git checkout -q refs/drover/s/1/after -- dir/wool";
    let needs = [
        String::new(),
        take.to_owned(),
        format!("{take}; git commit -qm Kept; git reset -q --hard HEAD~"),
        format!("{take}; git stash -q; touch later; git stash -qu"),
        format!("{other}; {take}"),
        format!("{other}; {take}; git commit -qm Kept; git reset -q --hard HEAD~; rm -r ../other"),
        format!("{other}; git update-ref refs/worktree/kept refs/drover/s/1/after"),
        "git tag kept refs/drover/s/1/after:dir/wool".to_owned(),
        "git update-ref refs/drover/other/1/after refs/drover/s/1/after".to_owned(),
        "git hash-object -w dir/wool".to_owned(),
        "git ls-tree refs/drover/s/1/after:dir | git mktree".to_owned(),
        "GIT_INDEX_FILE=.git/index.lock git add dir/wool".to_owned(),
        "git clone -qs . ../borrower; cp -r dir ../borrower; git -C ../borrower add .".to_owned(),
    ];
    for need in needs {
        let bench = Bench::new("");
        bench.turn(1, "mkdir dir; echo wool > dir/wool");
        let id = bench.sh("git hash-object dir/wool");
        bench.sh(&need);
        bench.checkpoints.forget().unwrap();
        assert_eq!(bench.git.succeeds(&["cat-file", "-e", &id]), !need.is_empty(), "{need}");
        bench.sh("git fsck --no-dangling");
    }
}

#[test]
fn an_object_that_was_there_first_is_not_given_back() {
    let bench = Bench::new("");
    let id = bench.sh("echo wool | git hash-object -w --stdin");
    bench.turn(1, "echo wool > wool");
    bench.checkpoints.forget().unwrap();
    assert!(bench.git.succeeds(&["cat-file", "-e", &id]));
}

#[test]
fn checkpoints_outlast_a_gc_and_go_on_after_the_user_has_pruned_them() {
    let bench = Bench::new("");
    bench.turn(1, "echo wool > wool; rm first");
    bench.sh("git gc -q --prune=now");
    assert_eq!(bench.undo(1).files, ["first", "wool"]);
    bench.turn(2, "echo yarn > yarn");
    bench.sh(
        "git for-each-ref --format='delete %(refname)' refs/drover | git update-ref --stdin; git gc -q --prune=now",
    );
    bench.turn(3, "rm yarn first");
    bench.undo(3);
    assert_eq!(bench.sh("git fsck --no-dangling; cat yarn"), "yarn");
}

#[test]
fn every_kind_of_repository_has_its_bytes_undone() {
    let sparse =
        "mkdir far; touch far/away; git add .; git commit -qm Far; git sparse-checkout set --sparse-index near";
    let kinds = [
        ("--object-format=sha256", "true"),
        ("--shared=group", "git config core.splitIndex true; git config core.bigFileThreshold 1"),
        ("", sparse),
        ("", "git update-index --assume-unchanged first"),
        ("", "git update-index --skip-worktree first"),
        ("", "git rm -q --cached first; git add -N first"),
        (
            "",
            "git config core.autocrlf true; rm first; git checkout -q first; touch -d '1 hour ago' first
              git add first; git config core.autocrlf false",
        ),
    ];
    for (options, setup) in kinds {
        let bench = Bench::new(options);
        bench.sh(setup);
        let before = contents(&bench.git.dir);
        assert_eq!(bench.turn(1, "echo 2 > first; ln -s first link").files, ["first", "link"], "{setup}");
        bench.undo(1);
        assert_eq!(contents(&bench.git.dir), before, "{setup}");
        let unshared = bench.sh("git fsck --no-dangling; find .git/objects/?? -type d ! -perm -g=w");
        assert!(unshared.is_empty() || !options.contains("shared"), "{unshared}");
    }
}

#[test]
fn what_cannot_be_read_is_left_out_of_a_checkpoint_and_fails_a_whole_snapshot() {
    let mut bench = Bench::new("");
    // Without these two rights, root is refused as anyone else is.
    let git = bench.sh("command -v git");
    bench.sh(&format!(
        r#"mkdir ../bin; [ $(id -u) != 0 ] || drop='setpriv --bounding-set=-dac_override,-dac_read_search'
           printf '#!/bin/sh\nexec %s {git} "$@"\n' "$drop" > ../bin/git; chmod +x ../bin/git"#
    ));
    bench.git.program = bench.scratch.path().join("bin/git");
    bench.checkpoints = Checkpoints::new("s", bench.scratch.path(), &bench.git);
    let changed = bench.turn(1, "mkdir shut; touch shut/in closed open; chmod 0 shut closed first; git init -q own");
    assert_eq!(changed.left_out.names, ["closed", "first", "own/", "shut/"]);
    let refusal = bench.git.snapshot(&Quarantine::new(bench.scratch.path()).unwrap()).unwrap_err();
    assert!(refusal.message.ends_with(": closed, first, shut/"), "{refusal}");
    assert_eq!(bench.undo(1).files, ["open"]);
    bench.sh("chmod 700 shut; test -e closed -a -e first -a -e shut/in");
}
