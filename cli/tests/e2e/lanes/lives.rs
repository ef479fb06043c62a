//! Random lives of lanes, locally and on a box, against a model of what was written.
//!
//! Each write holds a word of its own. After every command, each word must be in a live lane or in the home's base,
//! or, if it was ignored, in a lane that `restore` lists. And the base must have held only trees that the user made or
//! that passed the check. `DROVER_SEED` plays one seed.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::Value;

use super::*;
use crate::rig::{Process, Running};

const STEPS: usize = 45;
const GIT: &str = "git -c user.name=A -c user.email=a@example.com";

/// Stands in for git. Once the count in `$KILL` has run out, it kills its caller, or the process whose id and start
/// time stand there.
const KILLING_GIT: &str = r#"#!/bin/sh
if { read -r count victim is_after < "$KILL"; } 2>/dev/null; then
  if [ "$count" -gt 0 ]; then
    echo "$((count - 1)) $victim $is_after" > "$KILL"
  elif rm "$KILL"; then
    if [ "$is_after" = true ]; then /usr/bin/git "$@"; fi
    if [ "$victim" = caller ]; then
      grep -qzxF "DROVER_TEST_RIG=$DROVER_TEST_RIG" "/proc/$PPID/environ" && kill -9 "$PPID"
    else
      [ "$(cut -d' ' -f1,22 --output-delimiter=: "/proc/${victim%:*}/stat")" = "$victim" ] && kill -9 "${victim%:*}"
    fi
    exit 128
  fi
fi
exec /usr/bin/git "$@"
"#;

/// Notes the tree of the files that it passes. `during` is somebody's work at the same time.
const CHECK: &str = r#"#!/bin/sh -e
shared=$DROVER_TEST_RIG/shared
if [ -e "$shared/during" ]; then sh "$shared/during"; fi
test ! -e broken
export GIT_INDEX_FILE="$shared/index-$$"
/usr/bin/git read-tree HEAD
/usr/bin/git add --all
/usr/bin/git write-tree >> "$shared/passed"
"#;

struct Write {
    what: &'static str,
    /// The session and the turn, if an agent wrote it.
    turn: Option<(String, u64)>,
    was_ignored: bool,
}

struct World {
    rig: Rig,
    rng: Rng,
    count: usize,
    /// By word.
    writes: BTreeMap<String, Write>,
    users_trees: BTreeSet<String>,
    story: Vec<String>,
    /// How often each thing took effect.
    seen: BTreeMap<&'static str, usize>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rig = Rig::new();
        rig.put_program("shared/bin/git", &KILLING_GIT.replace("$KILL", rig.shared("kill").to_str().unwrap()));
        let check = rig.put_program("shared/check", CHECK);
        rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", rig.shared("bin").display()));
        fs::create_dir_all(rig.path("box/home")).unwrap();
        fs::write(rig.path("box/home/.profile"), format!("PATH={}", rig.env["PATH"])).unwrap();
        let rig = with_repo(rig.with("openssh"));
        set_project(&rig, &format!("checks = [{check:?}]"));
        at_home(
            &rig,
            "echo '*.local' >> .gitignore; git add .; git commit -qm Second; cd ../shared; touch passed turn",
        );
        rig.run(&["trust"]).ok();
        let users_trees = at_home(&rig, "git log --format=%T").lines().map(str::to_owned).collect();
        let (writes, story, seen) = Default::default();
        Self { rig, rng: Rng::with_seed(seed), count: 0, writes, users_trees, story, seen }
    }

    /// The checkout may have another name just then.
    fn drover(&self, args: &[&str]) -> Finished {
        let mut command = self.rig.command(args);
        command.current_dir(self.rig.path(""));
        Running::start(command).finish()
    }

    /// A script may meet a lane in any state, so it may fail.
    fn try_sh(&self, dir: &str, script: &str) -> String {
        sh(&self.rig, self.rig.path(""), &format!("(cd '{dir}' && set +e && {script}) 2>/dev/null || true"))
    }

    fn step(&mut self) {
        self.count += 1;
        let sessions = self.rig.sessions();
        if sessions.is_empty() || (sessions.len() == 1 && self.rng.u8(..5) == 0) {
            return self.start();
        }
        let session = &sessions[self.rng.usize(..sessions.len())];
        match self.rng.u8(..20) {
            0..9 => self.work_in(session),
            9 => self.commit_at_home(),
            10 => self.command("sync", session),
            11 | 12 => self.command("undo", session),
            13 | 14 => self.command("move", session),
            15 => self.command("land", session),
            16 => self.command("rm", session),
            _ => {
                self.command("land", session);
                self.command("rm", session);
            }
        }
    }

    fn start(&mut self) {
        self.rig.machine = if self.rng.bool() { "local" } else { "box" };
        let (name, turn) = (format!("s{}", self.count), format!("sh {} || true", self.rig.shared("turn").display()));
        self.story.push(format!("{name} starts on {}", self.rig.machine));
        fs::write(self.rig.shared("turn"), "").unwrap();
        lane(&self.rig, &name, &[&*turn; STEPS]);
    }

    fn work_in(&mut self, session: &Value) {
        let (number, name, dir) = (self.count, text(&session["name"]), text(&session["dir"]));
        let word = format!("word-{number}-");
        let commit = format!("git add -A; {GIT} commit -qm Work");
        let nest = format!("git init -q app{number}; cd app{number}; echo {word} > file");
        let kinds = [
            ("a new file", format!("echo {word} > file{number}")),
            ("a line in a shared file", format!("echo {word} >> list")),
            ("a commit", format!("echo {word} > file{number}; {commit}")),
            ("a nested repository", nest.clone()),
            ("a nested repository with a commit", format!("{nest}; {commit}")),
            ("an ignored file", format!("echo {word} >> notes.local")),
            (
                "a file that is ignored later",
                format!("echo {word} >> $(git ls-files -o --exclude-standard 'file*' | head -1 | tee -a .gitignore)"),
            ),
            (
                "an edit that git overlooks",
                format!("git update-index --assume-unchanged README; echo {word} >> README"),
            ),
            ("a rename", format!("mv $(ls file* | head -1) file{number}; echo {word} >> file{number}")),
            ("a rebase", format!("echo {word} > file{number}; {commit}; {GIT} rebase -q main || git rebase --abort")),
            (
                "a merge into the box's base",
                format!(
                    "echo {word} > file{number}; {commit}; case $PWD in */box/*) git update-ref refs/heads/main HEAD; esac"
                ),
            ),
            ("a break", format!("echo {word} > file{number}; touch broken")),
        ];
        let (what, script) =
            if self.rng.u8(..6) == 0 { ("a repair", self.repair()) } else { self.rng.choice(kinds).unwrap() };
        let is_agents = self.rng.u8(..4) > 0;
        self.story.push(format!("{} makes {what} in {name}", if is_agents { "the agent" } else { "the user" }));
        let turn = is_agents.then(|| {
            fs::write(self.rig.shared("turn"), &script).unwrap();
            self.drover(&["send", name, "next"]).ok();
            (name.to_owned(), self.rig.session(name)["turn"].as_u64().unwrap())
        });
        if !is_agents {
            self.try_sh(dir, &script);
        }
        if self.try_sh(dir, &format!("grep -rhoF {word} .")).contains(&word) {
            self.writes.insert(word, Write { what, turn, was_ignored: false });
        }
    }

    /// What a user does about a refusal.
    fn repair(&self) -> String {
        let aside = self.rig.shared(&format!("aside-{}", self.count));
        format!(
            "rm -f broken; git update-index --no-assume-unchanged README
             sed -i -E '/^(<<<<<<<|=======|>>>>>>>)/d' list .gitignore README
             for it in app*/.git; do mv $it {}-${{it%/*}} && git rm -q --cached ${{it%/*}}; done",
            aside.display()
        )
    }

    fn commit_at_home(&mut self) {
        let (word, file) = (format!("word-{}-", self.count), if self.rng.bool() { "list" } else { "home" });
        self.story.push(format!("the user commits {file} at home"));
        self.users_trees.insert(at_home(
            &self.rig,
            &format!("echo {word} >> {file}; git add {file}; git commit -qm Own {file}; git log -1 --format=%T"),
        ));
        self.writes.insert(word, Write { what: "a commit at home", turn: None, was_ignored: false });
    }

    fn command(&mut self, verb: &'static str, session: &Value) {
        let name = text(&session["name"]);
        if self.rng.u8(..3) == 0 {
            self.story.push(format!("the user repairs {name}"));
            self.try_sh(text(&session["dir"]), &self.repair());
        }
        let ignored =
            self.try_sh(text(&session["dir"]), "git ls-files -z -o -i --exclude-standard | xargs -0r grep -rh word-");
        self.writes.iter_mut().for_each(|(word, write)| write.was_ignored |= ignored.contains(word));
        let turn = self
            .rng
            .u64(1..=session["turn"].as_u64().unwrap())
            .max(session["turn"].as_u64().unwrap().saturating_sub(2));
        let more = match verb {
            "move" => format!("--to={}", if session["machine"] == "box" { "local" } else { "box" }),
            "undo" => format!("--turn={turn}"),
            _ => "--json".to_owned(),
        };
        let (meanwhile, before, after) = match self.rng.u8(..10) {
            0 => ("the checkout is renamed", "mv project renamed", "mv renamed project"),
            1 => (
                "the base is being rebased",
                "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git -C project rebase -qi HEAD~",
                "git -C project rebase --abort",
            ),
            2 => ("the lane is mended under the check", "echo rm -f broken > shared/during", "rm shared/during"),
            _ => ("nothing else", "true", "true"),
        };
        sh(&self.rig, self.rig.path(""), &format!("{before} 2>&1"));
        let (outcome, was_killed) = self.with_kill(&[verb, name, &more]);
        sh(&self.rig, self.rig.path(""), after);
        let said = outcome
            .stdout
            .lines()
            .chain(outcome.stderr.lines().filter(|line| line.starts_with("error")))
            .next()
            .unwrap_or_default();
        self.story.push(format!(
            "{verb} {name} {more} while {meanwhile}, killed: {was_killed}; {:?} {said:.100}",
            outcome.code
        ));

        let is_done = outcome.code == Some(0);
        *self.seen.entry(verb).or_default() += usize::from(is_done);
        *self.seen.entry("kill").or_default() += usize::from(was_killed);
        if verb == "undo" && (is_done || was_killed) {
            self.writes.retain(|_, write| write.turn != Some((name.to_owned(), turn)));
        }
        if verb == "move" {
            self.rig.wait_until(name, |session| session["moving_to"].is_null() && session["link"] == "up");
        }
        if verb == "rm" && is_done && self.rng.u8(..4) == 0 {
            let (restored, was_killed) = self.with_kill(&["restore", name]);
            self.story.push(format!("restore {name}, killed: {was_killed}; {:?} {}", restored.code, restored.stderr));
        }
    }

    /// One time in three, the host or whatever runs git is killed at one of the command's calls of git.
    fn with_kill(&mut self, args: &[&str]) -> (Finished, bool) {
        if self.rng.u8(..3) > 0 {
            return (self.drover(args), false);
        }
        let host = self.rig.processes_run_as(&["host"]).remove(0);
        let mut sidecars = self.rig.processes();
        sidecars.retain(|process| process.args.iter().any(|arg| arg == "--root" || arg == "--login"));
        let id_and_start = format!("cut -d' ' -f1,22 --output-delimiter=: /proc/{}/stat", host.pid);
        let victim = if self.rng.bool() { sh(&self.rig, "/", &id_and_start) } else { "caller".to_owned() };
        let calls = self.rng.usize(..if args[0] == "undo" { 10 } else { 40 });
        fs::write(self.rig.shared("kill"), format!("{calls} {victim} {}\n", self.rng.bool())).unwrap();
        let outcome = self.drover(args);
        let was_killed = fs::remove_file(self.rig.shared("kill")).is_err();
        if was_killed && victim != "caller" {
            host.wait_for_end();
            // They finish what the dead host has asked of them.
            sidecars.iter().for_each(Process::wait_for_end);
        }
        self.drover(&["machine", "connect", "box"]).ok();
        (outcome, was_killed)
    }

    /// Each is named once.
    fn violations(&mut self) -> Vec<String> {
        let in_lane =
            |session: &Value| self.try_sh(text(&session["dir"]), "grep -rh --exclude-dir=.git word- .; git log -p -m");
        let reachable =
            self.rig.sessions().iter().map(in_lane).collect::<String>() + &at_home(&self.rig, "git log -p -m main");
        let in_removed = |lane: &Value| self.try_sh(text(&lane["dir"]), "grep -rh word- .");
        let listed = self.drover(&["restore", "--json"]);
        let restorable: String = listed.json().iter().filter(|_| listed.code == Some(0)).map(in_removed).collect();
        let is_lost = |word: &String, write: &mut Write| {
            !(reachable.contains(word) || write.was_ignored && restorable.contains(word))
        };
        let mut found: Vec<String> =
            self.writes.extract_if(.., is_lost).map(|(word, write)| format!("lost {} ({word})", write.what)).collect();

        let passed = fs::read_to_string(self.rig.shared("passed")).unwrap();
        for tree in at_home(&self.rig, "git log --walk-reflogs --format=%T main --").lines() {
            if !passed.contains(tree) && self.users_trees.insert(tree.to_owned()) {
                found.push(format!("the base held the unchecked tree {tree}"));
            }
        }
        found
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn play(seeds: std::ops::Range<u64>) {
    let only = std::env::var("DROVER_SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
    let (mut violations, mut seen) = (Vec::new(), BTreeMap::<_, usize>::new());
    for seed in only.map_or(seeds, |seed| seed..seed + 1) {
        let mut world = World::new(seed);
        for step in 1..=STEPS {
            world.step();
            let story = std::mem::take(&mut world.story);
            for line in &story {
                println!("seed {seed}, step {step}: {line}");
            }
            violations.extend(
                world.violations().into_iter().map(|what| format!("seed {seed}, step {step}: {what}, by {story:?}")),
            );
        }
        world.seen.into_iter().for_each(|(what, count)| *seen.entry(what).or_default() += count);
    }
    println!("took effect: {seen:?}");
    assert!(violations.is_empty(), "{violations:#?}");
    assert!(only.is_some() || (seen.len() == 6 && seen.values().all(|&count| count > 0)), "{seen:?}");
}

#[test]
#[ignore = "needs sshd"]
fn no_written_word_is_lost_and_no_unchecked_tree_lands() {
    play(0..3);
}

#[test]
#[ignore = "needs sshd"]
fn full_the_same_holds_for_more_seeds() {
    play(3..20);
}
