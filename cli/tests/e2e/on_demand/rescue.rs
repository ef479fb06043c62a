//! Backups, `rescue`, and the fence around a box that comes back.

use std::fs;

use drover_protocol::config::scenario::Scenario;
use drover_scenarios::mock::MockModel;
use serde_json::{Value, json};

use super::{run_line, wait_for_backup};
use crate::lanes::{at_home, dir_of, heard, run_with, sh, with_repo, with_repo_on_box};
use crate::rig::{Rig, gate, prompts_in, wait_for_file};

fn destroy_the_box(rig: &Rig) {
    rig.cut_off();
    rig.switch_off("box");
    fs::remove_dir_all(rig.path("box/home")).unwrap();
}

const SCENARIO: &str = r#"version = 1
turn = [
  { prompt = "Write a guide.", steps = [{ run = "echo shear > guide" }] },
  { prompt = "Add to it.", steps = [{ run = "echo dip >> guide" }] },
  { prompt = "Read it out.", steps = [{ run = "cat guide && pwd" }] },
]"#;

/// Returns what the model is given after the rescue, and what the rescue has said.
fn rescue_a_real(agent: &str) -> (String, Value) {
    let mock = MockModel::start(Scenario::parse("", SCENARIO.as_bytes()).unwrap()).unwrap();
    let rig = with_repo(Rig::with_agents(&[agent], &mock));
    fs::write(rig.path("box/home/.claude/login.json"), "box-only").ok();
    run_line(&rig, &format!("run {agent} 'Write a guide.' --name s --on box --lane --mode full --backup")).ok();
    run_line(&rig, "send s 'Add to it.'").ok();
    wait_for_backup(&rig, "s", 2);
    let id = rig.session("s")["id"].take();
    destroy_the_box(&rig);
    let rescued = run_line(&rig, "rescue s --to local --json").ok().json().remove(0);
    assert_eq!(
        json!([rescued["session"]["id"], rescued["session"]["machine"], rescued["lost"]]),
        json!([id, "local", []])
    );
    assert!(run_line(&rig, "send s 'Read it out.'").ok().stdout.contains("dip"));
    let heard = mock.requests().pop().unwrap().to_string();
    assert_eq!(at_home(&rig, "grep -rl box-only ../state/backups ../home | xargs"), "");
    run_line(&rig, "land s -m Guide").ok();
    assert_eq!(at_home(&rig, "cat guide"), "shear\ndip");
    (heard, rescued)
}

fn keeps_its_own_conversation(agent: &str) {
    let (heard, rescued) = rescue_a_real(agent);
    assert!(
        heard.contains("Write a guide.") && heard.contains("echo dip") && !heard.contains("digest of its"),
        "{heard}"
    );
    assert_eq!(rescued["with_handoff"], false);
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn claude_goes_on_after_its_box_is_destroyed() {
    keeps_its_own_conversation("claude");
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn codex_goes_on_after_its_box_is_destroyed() {
    keeps_its_own_conversation("codex");
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn gemini_goes_on_after_its_box_is_destroyed() {
    keeps_its_own_conversation("gemini");
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn opencode_goes_on_after_its_box_is_destroyed() {
    keeps_its_own_conversation("opencode");
}

/// Back on the box, the agent has an older copy of the conversation.
fn moves_there_and_back(agent: &str, flags: &str) {
    let mock = MockModel::start(Scenario::parse("", SCENARIO.as_bytes()).unwrap()).unwrap();
    let rig = with_repo(Rig::with_agents(&[agent], &mock));
    run_line(&rig, &format!("run {agent} 'Write a guide.' --name s --on box --lane --mode full {flags}")).ok();
    run_line(&rig, "move s --to local").ok();
    run_line(&rig, "send s 'Add to it.'").ok();
    run_line(&rig, "move s --to box").ok();
    let said = run_line(&rig, "send s 'Read it out.'").ok().stdout;
    assert!(said.contains("dip") && said.contains(dir_of(&rig, "s").to_str().unwrap()), "{said}");
    let heard = mock.requests().pop().unwrap().to_string();
    assert_eq!(["Write a guide.", "Add to it."].map(|prompt| heard.matches(prompt).count()), [1, 1], "{heard}");
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn gemini_moves_there_and_back() {
    moves_there_and_back("gemini", "");
}

#[test]
#[ignore = "needs sshd, bubblewrap and the pinned agents"]
fn opencode_moves_there_and_back_in_its_sandbox() {
    moves_there_and_back("opencode", "--sandbox");
}

#[test]
#[ignore = "needs sshd and scripts/install-more-agents"]
fn full_an_agent_that_cant_move_gets_its_files_and_a_handoff() {
    let (heard, rescued) = rescue_a_real("qwen");
    assert!(heard.contains("digest of its") && heard.contains("User: Add to it."), "{heard}");
    assert_eq!(rescued["with_handoff"], true);
}

#[test]
#[ignore = "needs sshd"]
fn what_came_after_the_backup_is_named_and_a_box_that_returns_never_runs_it() {
    let rig = with_repo(Rig::on("openssh"));
    let turns = [
        r#"{ run = "echo 1 > one" }"#,
        &format!(r#"{{ run = "echo late > late" }}, {}"#, gate("../g")),
        r#"{ run = "touch ~/ran-three" }"#,
    ];
    run_line(
        &rig,
        &format!("run fake go --name s --on box --lane --mode full --backup --scenario {}", rig.scenario("s", &turns)),
    )
    .ok();
    wait_for_backup(&rig, "s", 1);
    run_line(&rig, "rescue s --to local --json").fails(1, "in_use");
    let (old_dir, id) = (dir_of(&rig, "s"), rig.session("s")["id"].as_str().unwrap().to_owned());
    // The gate holds the turn, so no later backup is due.
    run_line(&rig, "send s two --detach").ok();
    run_line(&rig, "send s three --detach").ok();
    wait_for_file(&old_dir.join("../g"));
    let old_keeper = rig.keeper_of(&id);
    rig.cut_off();
    run_line(&rig, "send s waiting --detach").ok();

    let said = run_line(&rig, "rescue s --to local").ok().stdout;
    assert!(
        said.contains("from turn 1") && said.contains("lost: turn 2: two\nlost: a queued prompt: three\n"),
        "{said}"
    );
    let dir = dir_of(&rig, "s");
    assert!(dir.join("one").exists() && dir != old_dir);
    wait_for_file(&dir.join("../g"));
    fs::write(dir.join("../g"), "").unwrap();
    run_line(&rig, "wait s").ok();
    assert_eq!(prompts_in(&rig.journal("s")), ["go", "waiting"]);

    rig.kill_host();
    rig.reconnect();
    old_keeper.wait_for_end();
    let kept = rig.wait_until("s", |session| session["old_copy"].is_object())["old_copy"].take();
    assert_eq!(json!([kept["machine"], kept["dir"]]), json!(["box", old_dir]));
    assert!(
        old_dir.join("late").exists()
            && fs::read_to_string(kept["journal"].as_str().unwrap()).unwrap().contains("three")
    );
    run_line(&rig, "move s --to box").ok();
    assert_eq!(prompts_in(&rig.journal("s")), ["go", "waiting"]);
    assert!(run_line(&rig, "rm s --force").ok().stderr.contains("its old copy stays on box"));
    run_line(&rig, "machine upgrade box").ok();
    let refusal = run_line(&rig, "machine rm box --purge --yes --json").fails(1, "in_use");
    assert!(refusal.contains(old_dir.to_str().unwrap()) && refusal.contains("late"), "{refusal}");
    assert!(rig.sessions().is_empty() && !rig.path("box/home/ran-three").exists() && old_dir.join("late").exists());
    run_line(&rig, "machine rm box --purge --yes --force").ok();
    assert!(!old_dir.exists());
}

#[test]
#[ignore = "needs sshd"]
fn a_box_that_rebooted_with_a_queue_is_fenced_before_its_keeper_starts() {
    let rig = with_repo(Rig::on("openssh"));
    let turns = ["{ say = 'one' }", "{ say = 'begun' }, { hang = {} }", r#"{ run = "touch ~/ran-three" }"#];
    run_line(
        &rig,
        &format!("run fake go --name s --on box --lane --mode full --backup --scenario {}", rig.scenario("s", &turns)),
    )
    .ok();
    wait_for_backup(&rig, "s", 1);
    run_line(&rig, "send s two --detach").ok();
    run_line(&rig, "send s three --detach").ok();
    rig.cut_off();
    rig.switch_off("box");
    run_line(&rig, "rescue s --to local").ok();
    rig.reconnect();
    let kept = rig.wait_until("s", |session| session["old_copy"].is_object())["old_copy"].take();
    let journal = fs::read_to_string(kept["journal"].as_str().unwrap()).unwrap();
    assert!(
        journal.matches(r#""type":"result""#).count() == 1 && !rig.path("box/home/ran-three").exists(),
        "{journal}"
    );
    run_line(&rig, "machine rm box --purge --yes --force").ok();
    assert!(rig.session("s")["old_copy"].is_null());
}

#[test]
#[ignore = "needs sshd"]
fn a_later_backup_holds_only_what_has_changed_and_all_of_them_make_the_lane() {
    let rig = with_repo(Rig::on("openssh"));
    at_home(&rig, "head -c 3000000 /dev/urandom > history; git add history; git commit -qm History");
    let scripts = [
        "head -c 1000000 /dev/urandom > big; git add big; git commit -qm Big; head -c 1000000 /dev/urandom > loose",
        "echo 2 > staged; git add staged; echo 3 >> staged; git rm -q README",
        "echo 4 > four; git commit -qm Staged; chmod +x four",
    ];
    run_with(&rig, "s", &["--lane", "--backup"], &scripts).ok();
    let bytes = |turn| {
        wait_for_backup(&rig, "s", turn);
        at_home(&rig, "du -sb ../state/backups | cut -f1").parse::<u64>().unwrap()
    };
    let first = bytes(1);
    for _ in 0..2 {
        run_line(&rig, "send s next").ok();
    }
    let growth = bytes(3).saturating_sub(first);
    // A backup during the first turn may have taken both files before they were in a checkpoint. None has the history.
    assert!((2_000_000..4_200_000).contains(&first) && growth < 100_000, "{first} and then {growth} more");
    let state = "git status --short; git log --format=%H; sha256sum big loose staged history; ls -l four | cut -c1-4";
    let (before, diff) = (
        sh(&rig, dir_of(&rig, "s"), &format!("git() {{ command git -c safe.directory='*' \"$@\"; }}; {state}")),
        run_line(&rig, "diff s --turn 2").ok().stdout,
    );
    destroy_the_box(&rig);
    run_line(&rig, "rescue s --to local").ok();
    assert_eq!((sh(&rig, dir_of(&rig, "s"), state), run_line(&rig, "diff s --turn 2").ok().stdout), (before, diff));
}

#[test]
#[ignore = "needs sshd"]
fn a_repository_that_went_with_its_box_is_made_anew() {
    let rig = with_repo_on_box(Rig::on("openssh"));
    let dir = rig.workdir().display().to_string();
    run_with(&rig, "s", &["--backup", "--dir", &dir], &["echo wool > fleece"]).ok();
    run_with(&rig, "plain", &[], &["true"]).ok();
    wait_for_backup(&rig, "s", 1);
    destroy_the_box(&rig);
    assert!(run_line(&rig, "rescue plain --to local --json").fails(1, "unsupported").contains("--backup"));
    assert!(run_line(&rig, "rescue s --to local --json").fails(1, "no_repo").contains("--dir"));
    run_line(&rig, "machine rm box --json").fails(1, "in_use");
    run_line(&rig, "rescue s --to local --dir ../anew").ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "cat fleece README; git log --format=%s"), "wool\na flock\nFirst");
}

#[test]
#[ignore = "needs sshd"]
fn a_box_that_has_lost_the_session_leads_to_its_backup() {
    let rig = with_repo(Rig::on("openssh"));
    run_with(&rig, "s", &["--lane", "--backup"], &["touch fleece"]).ok();
    wait_for_backup(&rig, "s", 1);
    destroy_the_box(&rig);
    fs::create_dir(rig.path("box/home")).unwrap();
    rig.put_sidecar_in(&rig.path("box/home"));
    rig.reconnect();
    for command in ["send s more", "move s --to local", "diff s"] {
        let refusal = run_line(&rig, &format!("{command} --json")).fails(1, "unknown_session");
        assert!(refusal.contains("drover rescue s --to"), "{refusal}");
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_prompt_in_the_outbox_gets_the_rescuers_keys_and_a_failed_turn_keeps_its_notes() {
    let mut rig = with_repo(Rig::on("openssh"));
    let turns = ["{ say = 'one' }", "{ fail = 'no login' }"];
    let scenario = rig.scenario("s", &turns);
    run_line(&rig, &format!("run fake go --name s --on box --lane --backup --scenario {scenario}")).ok();
    wait_for_backup(&rig, "s", 1);
    rig.cut_off();
    run_line(&rig, "send s two --detach").ok();
    rig.env.insert("FLOCK_API_KEY".into(), "only-the-rescuers".into());
    let id = run_line(&rig, "rescue s --to local --json").ok().json()[0]["session"]["id"].take();
    rig.wait_until("s", |session| session["turn"] == 2 && session["in_turn"] == false);
    let processes = rig.processes_of(id.as_str().unwrap());
    assert!(processes.iter().any(|it| it.has_variable("FLOCK_API_KEY=only-the-rescuers")));
    run_line(&rig, "resume s").ok();
    let dir = dir_of(&rig, "s");
    assert!(heard(&rig, "s").contains(dir.to_str().unwrap()));
    assert_eq!(heard(&rig, "s"), "You said: next");
}
