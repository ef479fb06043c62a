use serde_json::json;

use super::*;
use crate::rig::{Process, gate, kill, prompts_in, wait_for_file};

const STATE: &str = "git status -s; git log --format=%s; git diff --cached; git branch --show-current";

fn dirty_lane(rig: &Rig) -> String {
    at_home(rig, "echo .env > .worktreeinclude; git add .; git commit -qm Include; echo KEY=1 > .env");
    let work = format!(
        "touch done; git add done; git commit -qm Done; echo staged > README; git add README; echo later >> README; rm list; {ODD_FILES}"
    );
    state_of(rig, lane(rig, "s", &[&work]))
}

fn state_of(rig: &Rig, dir: PathBuf) -> String {
    sh(rig, dir, &format!("{STATE}; {LISTING}"))
}

fn with_box() -> Rig {
    let mut rig = with_repo(Rig::on("openssh"));
    rig.machine = "local";
    rig
}

#[test]
#[ignore = "needs sshd"]
fn all_of_a_session_goes_to_a_box_and_back_under_one_id() {
    let rig = with_box();
    let (state, id) = (dirty_lane(&rig), rig.session("s")["id"].clone());
    let mut follower = rig.spawn(&["log", "s", "--follow", "--json"]);
    rig.run(&["pause", "s"]).ok();
    rig.run(&["send", "s", "queued", "--attach", "README", "--detach"]).ok();
    for to in ["box", "local"] {
        let old = dir_of(&rig, "s");
        let moved = rig.run(&["move", "s", "--to", to, "--json"]).ok().json().remove(0);
        assert_eq!(json!([moved["id"], moved["machine"], moved["queued"], old.exists()]), json!([id, to, 1, false]));
        assert_eq!(state_of(&rig, dir_of(&rig, "s")), state);
    }
    rig.run(&["resume", "s"]).ok();
    rig.run(&["wait", "s"]).ok();
    let (journal, said) = (rig.journal("s"), rig.results("s").pop().unwrap()["result"].as_str().unwrap().to_owned());
    assert_eq!(prompts_in(&journal), ["go", "queued"]);
    assert!(said.contains("has moved") && Path::new(said.rsplit("Attached file: ").next().unwrap()).exists(), "{said}");
    for event in &journal {
        assert_eq!(follower.next_json(), *event);
    }
    rig.run(&["undo", "s", "--turn", "1"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "ls"), "README\nlist");
}

#[test]
#[ignore = "needs sshd"]
fn a_plain_session_finishes_its_turn_and_goes_on_in_a_lane() {
    let rig = with_box();
    rig.start_fake(
        "s",
        "full",
        &[&format!(r#"{}, {{ run = "rm gate; touch first" }}"#, gate("gate")), r#"{ run = "cp first second" }"#],
    );
    rig.run(&["send", "s", "next", "--detach"]).ok();
    let mut moving = rig.spawn(&["move", "s", "--to", "box"]);
    moving.until_stderr("waiting for the turn");
    crate::rig::open(&rig, "gate");
    moving.finish().ok();
    rig.run(&["wait", "s"]).ok();
    assert_eq!(
        [rig.project(), dir_of(&rig, "s")].map(|dir| sh(&rig, dir, "git status -s")),
        ["?? first", "?? first\n?? second"]
    );
}

#[test]
#[ignore = "needs sshd"]
fn a_move_that_fails_leaves_the_session_where_it_was() {
    let rig = with_box();
    let state = dirty_lane(&rig);
    set_project(&rig, "setup = ['false']");
    rig.run(&["trust"]).ok();
    rig.run(&["move", "s", "--to", "box", "--json"]).fails(1, "check_failed");
    rig.run(&["move", "s", "--to", "nowhere", "--json"]).fails(1, "unknown_machine");
    assert_eq!((state_of(&rig, dir_of(&rig, "s")), heard(&rig, "s")), (state, "You said: next".to_owned()));
    assert_eq!(sh(&rig, rig.path("box/home/.drover"), "ls */lanes"), "");
}

/// The copies of the session that could take a prompt.
fn live_copies(rig: &Rig) -> usize {
    let last_marks =
        "for journal in state/local/sessions/*/journal.ndjson box/home/.drover/*/sessions/*/journal.ndjson; do
        [ ! -e $journal ] || grep -Eo '\"subtype\":\"(created|sealed|unsealed|moved)\"' $journal | tail -1; done";
    sh(rig, rig.path(""), last_marks).lines().filter(|mark| !mark.contains("\"sealed")).count()
}

/// Kills `victim` at each step of a move, in both directions, and calls `check` after each.
pub fn kill_at_each_step(rig: &Rig, victims: &[&str], mut check: impl FnMut()) {
    let hold = rig.shared("hold");
    set_project(
        rig,
        &format!("setup = ['if rm {0}; then mkfifo {0}.new; mv {0}.new {0}ing; cat {0}ing; fi']", hold.display()),
    );
    rig.run(&["trust"]).ok();
    for (victim, step) in victims
        .iter()
        .flat_map(|victim| ["packing", "taking", "unpacking", "set-up", "clearing"].map(|step| (*victim, step)))
    {
        for to in ["box", "local"] {
            eprintln!("{victim} dies at {step}, on the way to {to}");
            let holding = rig.shared("holding");
            let _ = fs::remove_file(&holding);
            (step == "set-up").then(|| fs::write(&hold, "").unwrap());
            let mut moving = rig.spawn(&["move", "s", "--to", to]);
            if step == "set-up" {
                wait_for_file(&holding)
            } else {
                moving.until_stderr(step)
            }
            let on_box = format!("HOME={}", rig.path("box/home").display());
            let is_hit = |process: &Process| match (victim, process.args.get(1).map(String::as_str)) {
                (_, _) if process.args.first().is_some_and(|program| program.contains("ssh")) => false,
                ("box", _) => process.has_variable(&on_box),
                ("laptop", _) => !process.has_variable(&on_box),
                (_, role) => role == Some("host") || role == Some("move"),
            };
            kill(rig.processes().iter().filter(|process| is_hit(process)));
            // The set-up may have outlived the blow, and then goes on.
            drop(fs::File::options().read(true).write(true).open(&holding));
            let _ = fs::remove_file(&holding);
            moving.finish();
            rig.wait_until("s", |session| session["moving_to"].is_null() && session["link"] == "up");
            assert_eq!(live_copies(rig), 1);
            check();
            rig.run(&["move", "s", "--to", to]).ok();
        }
    }
}

#[test]
#[ignore = "needs sshd"]
fn killing_either_side_at_each_step_loses_nothing() {
    let rig = with_box();
    let (state, mut turns) = (dirty_lane(&rig), 1);
    // A killed try may keep a branch's name for a while.
    let unnumbered =
        |state: &str| state.lines().filter(|line| !line.starts_with("agent/s-")).collect::<Vec<_>>().join("\n");
    kill_at_each_step(&rig, &["host", "box", "laptop"], || {
        assert_eq!(unnumbered(&state_of(&rig, dir_of(&rig, "s"))), unnumbered(&state));
        heard(&rig, "s");
        turns += 1;
        assert_eq!(rig.results("s").len(), turns);
    });
}

#[test]
fn a_handoff_goes_on_in_the_same_lane_from_a_digest() {
    let rig = with_repo(Rig::new());
    let dir = lane(&rig, "s", &["touch started"]);
    rig.run(&["handoff", "s", "--to", "nobody", "--json"]).fails(1, "unknown_agent");
    let handed = rig.run(&["handoff", "s", "--to", "fake", "--name", "heir"]).ok().stdout;
    assert!(
        handed.contains("handoff from fake")
            && handed.contains("User: go\nTool: Bash touch started\nChanged: started\n"),
        "{handed}"
    );
    assert_eq!(
        json!([rig.session("s")["state"], rig.session("heir")["dir"], rig.session("heir")["overlaps"]]),
        json!(["done", dir, null])
    );
    rig.run(&["rm", "s"]).ok();
    rig.run(&["land", "heir"]).ok();
    assert!(rig.project().join("started").exists());
}
