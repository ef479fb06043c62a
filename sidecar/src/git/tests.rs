//! `undo` against random edits, on real git.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use drover_protocol::Code;
use drover_protocol::sidecar::Env;
use proptest::prelude::*;

use super::checkpoints::Checkpoints;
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
    let (old, line) = (old.unwrap_or(rule.to_vec()), format!("{mark}\r\n").into_bytes());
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
        let (root, env) = (scratch.path().join("repo"), Env::from([("PATH".to_owned(), std::env::var("PATH").unwrap())]));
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
                    let (taken, kept) = (lines_with(from, "user"), lines_with(to, "user"));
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
