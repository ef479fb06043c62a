//! A lane's whole life in each kind of repository, locally and on a box.

use super::*;

/// Each script runs in the home, which has one commit with `list`, `README` and `.gitignore`.
struct Kind {
    prepare: &'static str,
    /// Has to pass in the lane, at its start and after each move.
    in_lane: &'static str,
    /// The agent's first turn, besides what it does in every kind.
    work: &'static str,
    /// Has to pass in the home after the last landing.
    landed: &'static str,
}

const PLAIN: Kind = Kind { prepare: "true", in_lane: "true", work: "true", landed: "true" };

/// The base moves by this. A partial clone gets the commits from its origin, which is then out of reach again.
const ADVANCE: &str = r#"
    commit() { for n in 1 2; do echo "$1 $n" > theirs; git add theirs; git commit -qm "fix: theirs $1 $n"; done; }
    if test -d ../offline; then
      mv ../offline ../origin; git push -q origin main
      (cd ../origin; git reset -q --hard; commit "$1"; echo "$1" >> far/old; git commit -qam "fix: far")
      git pull -q --ff-only; mv ../origin ../offline
    else
      commit "$1"
    fi"#;

/// Makes the home a clone with these options. Its origin has files in `near` and `far`, each with a past.
macro_rules! clone_with {
    ($options:literal, $then:literal) => {
        concat!(
            "mkdir near far; for n in 1 2 3; do echo near $n > near/old; echo far $n > far/old; git add .; git commit -qm Old; done
             git config uploadpack.allowFilter true; git config receive.denyCurrentBranch ignore
             mkdir ../origin; mv .git .gitignore * ../origin; git clone -q ",
            $options,
            " file://$PWD/../origin .; ",
            $then,
            "; mv ../origin ../offline"
        )
    };
}

fn live(place: &str, kind: &Kind) {
    let rig = with_repo(Rig::on("openssh"));
    at_home(&rig, kind.prepare);
    let advance = |label: &str| at_home(&rig, &format!("set -- {label}; {ADVANCE}"));
    let in_lane = |script: &str| sh(&rig, dir_of(&rig, "s"), script);
    let first = format!("{}; echo mine > mine; sed -i 1s/.*/one/ list", kind.work);
    let turns = [&first, "echo wrong > wrong; rm README", "echo later >> mine; git add mine; echo loose > loose"];
    let turns = turns.map(|script| format!("{{ run = {} }}", serde_json::json!(script)));
    let scenario = rig.scenario("s", &turns.each_ref().map(String::as_str));
    rig.run(&["run", "fake", "go", "--name", "s", "--on", place, "--lane", "--mode", "full", "--scenario", &scenario])
        .ok();
    in_lane(kind.in_lane);
    let diff = rig.run(&["diff", "s", "--json"]).ok().json().remove(0);
    let mut changed: Vec<String> =
        in_lane("git -c core.sparseCheckout=false ls-files -om --exclude-standard").lines().map(Into::into).collect();
    changed.sort();
    assert_eq!(diff["files"], serde_json::json!(changed));
    assert!(diff["patch"].as_str().unwrap().contains("\n+mine\n"), "{diff}");

    let before = in_lane(LISTING);
    rig.run(&["send", "s", "more"]).ok();
    rig.run(&["undo", "s"]).ok();
    assert_eq!(in_lane(LISTING), before);

    advance("a");
    rig.run(&["sync", "s", "-m", "feat: mine"]).ok();
    assert_eq!(in_lane("cat theirs; git status -s"), "a 2");
    advance("b");
    rig.run(&["land", "s", "-m", "feat: none"]).ok();
    assert_eq!(at_home(&rig, "git status -s; head -1 list; cat mine theirs"), "one\nmine\nb 2");

    rig.run(&["send", "s", "more"]).ok();
    let status = in_lane("git status -s -unormal");
    for to in [if place == "local" { "box" } else { "local" }, place] {
        rig.run(&["move", "s", "--to", to]).ok();
        in_lane(kind.in_lane);
        assert_eq!(in_lane("git status -s -unormal"), status, "on {to}");
    }
    rig.run(&["rm", "s", "--json"]).fails(1, "in_use");
    advance("c");
    let tip = at_home(&rig, "git rev-parse HEAD");
    rig.run(&["land", "s", "-m", "feat: loose"]).ok();
    rig.run(&["rm", "s"]).ok();
    assert_eq!(at_home(&rig, &format!("git status -s; git diff --name-status {tip} HEAD")), "A\tloose\nM\tmine");
    at_home(&rig, &format!("{}; git fsck --no-dangling", kind.landed));
    rig.run(&["restore", "s"]).ok();
    in_lane(kind.in_lane);
}

macro_rules! kinds {
    ($($name:ident: $kind:expr,)*) => {$(
        mod $name {
            use super::*;

            const KIND: Kind = $kind;

            #[test]
            #[ignore = "needs sshd and git-lfs"]
            fn locally() {
                live("local", &KIND);
            }

            #[test]
            #[ignore = "needs sshd and git-lfs"]
            fn on_a_box() {
                live("box", &KIND);
            }
        }
    )*};
}

kinds! {
    sparse: Kind {
        prepare: clone_with!("--sparse", "git sparse-checkout set near"),
        in_lane: "test -e near/old; test ! -e far/old",
        work: "mkdir far; echo new > far/new",
        landed: "git cat-file -e HEAD:far/new; git cat-file -e HEAD:far/old",
    },
    sparse_index: Kind {
        prepare: clone_with!("--sparse", "git sparse-checkout set --sparse-index near"),
        in_lane: "test -e near/old; test ! -e far/old",
        work: "mkdir far; echo new > far/new",
        landed: "git cat-file -e HEAD:far/new; git cat-file -e HEAD:far/old",
    },
    blobless: Kind {
        prepare: clone_with!("--filter=blob:none", "true"),
        in_lane: "grep -q 3 far/old; git log --format=%s | grep -q First",
        landed: "git rev-list --objects --missing=print HEAD | grep -q '^?'",
        ..PLAIN
    },
    treeless: Kind { prepare: clone_with!("--filter=tree:0", "true"), in_lane: "grep -q 3 far/old", ..PLAIN },
    blobless_and_sparse: Kind {
        prepare: clone_with!("--filter=blob:none --sparse", "git sparse-checkout set near"),
        in_lane: "test -e near/old; test ! -e far/old",
        work: "mkdir far; echo new > far/new",
        landed: "git cat-file -e HEAD:far/new; git ls-tree HEAD far/ | grep -q far/old",
    },
    shallow: Kind { prepare: clone_with!("--depth=1", "true"), ..PLAIN },
    lfs: Kind {
        prepare: "git lfs install --skip-repo; git lfs track '*.bin' theirs; seq 900 > old.bin; git add .; git commit -qm Lfs",
        in_lane: "seq 900 | cmp old.bin; seq 800 | cmp new.bin",
        work: "seq 800 > new.bin",
        landed: "seq 800 | cmp new.bin; git show HEAD:new.bin | grep -q '^oid sha256'; git lfs fsck",
    },
    strict_hooks: Kind {
        prepare: r#"printf '#!/bin/sh\ngrep -qE "^(feat|fix): " "$1"\n' > .git/hooks/commit-msg
            printf '#!/bin/sh\necho no node_modules >&2; exit 1\n' > .git/hooks/post-checkout; chmod +x .git/hooks/*"#,
        ..PLAIN
    },
    signed: Kind {
        prepare: super::super::commits::SIGN,
        landed: "test \"$(git log --min-parents=1 --format=%G? | sort -u)\" = G",
        ..PLAIN
    },
    squashing: Kind {
        prepare: r"mkdir .drover; printf 'version = 1\nsquash = true\n' > .drover/project.toml; git add .; git commit -qm Squash",
        landed: "test -z \"$(git log --merges)\"; test \"$(git log -1 --format=%s)\" = 'feat: loose'",
        ..PLAIN
    },
    odd_layout: Kind {
        prepare: "git branch agent/s-1/old; git tag main; git pack-refs --all; git init -q --separate-git-dir ../repository
            git config merge.ff only; git config status.showUntrackedFiles no; git config diff.noprefix true; git config log.showSignature true",
        ..PLAIN
    },
}

/// Codex's sandbox makes one in each folder that it may write, also in `/tmp`.
#[test]
fn an_empty_git_folder_above_makes_no_repository() {
    let rig = Rig::new();
    fs::create_dir(rig.path(".git")).unwrap();
    let said = run_with(&rig, "s", &[], &["touch fleece"]).ok().stdout;
    assert!(!said.contains("checkpoint"), "{said}");
}
