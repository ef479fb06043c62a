//! An undo and a move keep each byte, whatever git would convert.

use std::collections::HashSet;

use super::*;

/// A file for each conversion, tracked and not. Its bytes are not those that a checkout would write.
const CONVERTED: &str = r#"
    printf '%s\n' '*.auto text=auto' '*.lf eol=lf' '*.crlf eol=crlf' '*.id ident' '*.rot filter=rot' \
        '*.lossy filter=lossy' '*.wide working-tree-encoding=UTF-16LE' > .gitattributes
    for name in tracked untracked; do
        for kind in plain auto lf; do seq 20 | sed 's/$/\r/' > $name.$kind; done
        seq 20 > $name.crlf; (seq 20; echo '$Id: mine $') > $name.id; (seq 20; echo wool) > $name.rot
        (seq 20; echo '# output') > $name.lossy; seq 20 | iconv -t UTF-16LE > $name.wide
    done
    git add .gitattributes tracked.* 2>/dev/null; git commit -qm Converted"#;

const FILTERS: &str = r#"
    git config --global filter.rot.clean 'tr a-z n-za-m'; git config --global filter.rot.smudge 'tr a-z n-za-m'
    git config --global filter.lossy.clean 'grep -v "^#"'"#;

fn replacing(old: &str, new: &str) -> String {
    format!(
        r"for file in *tracked.*; do case $file in
              *.wide) iconv -f UTF-16LE $file | sed 's/^{old}$/{new}/' | iconv -t UTF-16LE > ~/wide; cat ~/wide > $file;;
              *) sed -i 's/^{old}\b/{new}/' $file;;
          esac; done"
    )
}

#[test]
fn an_undo_restores_bytes_and_the_diff_shows_lines() {
    for autocrlf in ["false", "input", "true"] {
        let rig = with_repo(Rig::new());
        at_home(&rig, &format!("git config core.autocrlf {autocrlf}; {FILTERS}; {CONVERTED}"));
        let before = at_home(&rig, LISTING);
        run_with(&rig, "s", &[], &[&replacing("2", "two"), "rm *tracked.*"]).ok();
        let after = at_home(&rig, LISTING);
        let patch = rig.run(&["diff", "s", "--turn", "1"]).ok().stdout;
        assert_eq!(changed_lines(&patch), 2 * 16, "{autocrlf}\n{patch}");

        rig.run(&["send", "s", "next"]).ok();
        for (turn, files) in [("2", &after), ("1", &before)] {
            rig.run(&["undo", "s", "--turn", turn]).ok();
            assert_eq!(at_home(&rig, LISTING), *files, "{autocrlf}, turn {turn}");
        }
        // Now each file has a later change to merge with.
        let merged = at_home(&rig, &format!("{}; {LISTING}", replacing("19", "nineteen")));
        rig.run(&["undo", "s", "--turn", "1", "--redo"]).ok();
        assert_eq!(at_home(&rig, "grep -l two *tracked.* | wc -l"), "14");
        rig.run(&["undo", "s", "--turn", "1"]).ok();
        assert_eq!(at_home(&rig, LISTING), merged, "{autocrlf}");
    }
}

fn changed_lines(patch: &str) -> usize {
    let is_heading = |line: &str| line.starts_with("+++") || line.starts_with("---");
    patch.lines().filter(|line| line.starts_with(['+', '-']) && !is_heading(line)).count()
}

#[test]
fn line_endings_that_git_converts_are_no_change_of_a_lane() {
    let rig = with_repo(Rig::new());
    at_home(&rig, r"seq 9 | sed 's/$/\r/' > dos; git add dos; git commit -qm Dos; git config core.autocrlf true");
    let dir = lane(&rig, "s", &[r"seq 20 | sed s/^2$/two/ > list; sed -i s/^2/two/ dos"]);
    assert_eq!(rig.session("s")["lane"]["files"], serde_json::json!(["dos", "list"]));
    for args in [&["diff", "s"][..], &["diff", "s", "--turn", "1"]] {
        assert_eq!(changed_lines(&rig.run(args).ok().stdout), 4, "{args:?}");
    }
    rig.run(&["undo", "s"]).ok();
    assert_eq!(sh(&rig, dir, r"grep -c $(printf '\r') list"), "20");
}

#[test]
#[ignore = "needs sshd"]
fn a_move_delivers_every_byte_however_large() {
    let mut rig = with_repo(Rig::on("openssh"));
    rig.machine = "local";
    at_home(&rig, &format!("git config --global core.autocrlf input; {FILTERS}"));
    let large = "head -c 11M /dev/zero > large; mkdir deps; touch $(seq -f deps/%g 5001)";
    let dir = lane(&rig, "s", &[&format!("{CONVERTED}; {large}")]);
    let listing = "find . -name .git -prune -o -type f -exec cksum {} + | sort";
    let (files, status) = (sh(&rig, &dir, listing), sh(&rig, &dir, "git status -s"));
    // The box lacks the filters, so there the one file that loses nothing by it is as the commit stores it.
    let stored = sh(&rig, &dir, "git show :tracked.rot | cksum") + " ./tracked.rot";
    for (to, expected) in [("box", vec![stored.as_str()]), ("local", vec![])] {
        rig.run(&["move", "s", "--to", to]).ok();
        let arrived = sh(&rig, dir_of(&rig, "s"), listing);
        let known: HashSet<&str> = files.lines().collect();
        assert_eq!(arrived.lines().filter(|line| !known.contains(line)).collect::<Vec<_>>(), expected, "{to}");
        assert_eq!(arrived.lines().count(), known.len(), "{to}");
    }
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "git status -s"), status);
}

/// The released binary's checkpoints are what `git add` makes, and have no notes.
#[test]
#[ignore = "needs sshd"]
fn checkpoints_without_notes_are_shown_undone_and_moved() {
    let mut rig = with_repo(Rig::on("openssh"));
    rig.machine = "local";
    at_home(&rig, "echo '* eol=crlf' > .gitattributes; git add .; git commit -qm Endings");
    let dir = lane(&rig, "s", &[r"sed -i 's/^2\b/two/' list; rm README"]);
    let turn = format!("refs/drover/{}/1", rig.session("s")["id"].as_str().unwrap());
    let as_released = format!(
        "git update-ref -d {turn}/before-notes; git update-ref -d {turn}/after-notes
         git update-ref {turn}/before HEAD^{{tree}}; export GIT_INDEX_FILE=~/index; git add -A 2>/dev/null
         git update-ref {turn}/after $(git write-tree)"
    );
    sh(&rig, &dir, &as_released);
    rig.run(&["move", "s", "--to", "box"]).ok();
    assert_eq!(changed_lines(&rig.run(&["diff", "s", "--turn", "1"]).ok().stdout), 3);
    let dir = dir_of(&rig, "s");
    sh(&rig, &dir, "sed -i s/^19/nineteen/ list");
    assert_eq!(rig.run(&["undo", "s"]).ok().stdout, "undid turn 1: README, list\n");
    assert_eq!(sh(&rig, dir, r"sed -n '2p; 19p' list | cat - README | tr '\r' R"), "2R\nnineteenR\na flockR");
}

#[test]
fn plain_words_stay_in_a_diff_and_its_patch_applies() {
    let mut rig = with_repo(Rig::new());
    let variables =
        [("DB_SECRET_NAME", "orders-service"), ("CACHE_KEY_PREFIX", "user_profile"), ("FARM_TOKEN", "a1b2c3d4e5f6g7")];
    rig.env.extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
    at_home(&rig, r"echo $FARM_TOKEN > token; printf 'caf\351\n' > latin; git add .; git commit -qm More");
    let script = r"echo $DB_SECRET_NAME $CACHE_KEY_PREFIX | tee -a token latin; printf '\0\1' > binary";
    let dir = lane(&rig, "s", &[script]);
    assert!(rig.run(&["log", "s"]).ok().stdout.contains("orders-service user_profile"));
    let shown = rig.run(&["diff", "s", "--json"]).ok().json().remove(0)["patch"].to_string();
    assert!(shown.contains("+orders-service user_profile") && !shown.contains("a1b2c3"), "{shown}");
    at_home(&rig, &format!("{} diff s | git apply", rig.binary.display()));
    for file in ["token", "latin", "binary"] {
        assert_eq!(fs::read(rig.project().join(file)).unwrap(), fs::read(dir.join(file)).unwrap(), "{file}");
    }
}
