use drover_protocol::config::scenario::Scenario;
use drover_scenarios::mock::MockModel;

use super::*;

const SCENARIO: &str = r#"version = 1
turn = [
  { prompt = "Name the first.", steps = [{ run = "sed -i '1s/.*/Dolly/' list" }] },
  { prompt = "Write a guide.", steps = [{ run = "echo shear > guide" }] },
  { prompt = "Name it otherwise.", steps = [{ run = "sed -i '1s/.*/Molly/' list" }] },
  { prompt = "Settle the conflicts now.", steps = [{ run = "sed -i '/^[<=>]/d' list" }] },
  { prompt = "Say where you are.", steps = [{ run = "cat guide && pwd" }] },
  { prompt = "Go on with the task from where it stands.", steps = [{ say = "Going on." }] },
]"#;

fn rig_with(agents: &[&str]) -> (Rig, MockModel) {
    let mock = MockModel::start(Scenario::parse("", SCENARIO.as_bytes()).unwrap()).unwrap();
    (with_repo(Rig::with_agents(agents, &mock)), mock)
}

fn start(rig: &Rig, agent: &str, name: &str, machine: &str, prompt: &str) {
    rig.run(&["run", agent, prompt, "--name", name, "--on", machine, "--lane", "--mode", "full", "--detach"]).ok();
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn three_work_on_one_repository_and_all_land() {
    let (rig, mock) = rig_with(&["claude", "codex", "opencode"]);
    start(&rig, "claude", "one", "local", "Name the first.");
    start(&rig, "opencode", "two", "local", "Write a guide.");
    start(&rig, "codex", "three", "box", "Name it otherwise.");
    rig.run(&["wait", "one", "two", "three"]).ok();
    assert!(rig.run(&["ls"]).ok().stdout.ends_with("\noverlap: one and three both change list\n"));
    rig.run(&["handoff", "one", "--to", "codex", "--name", "heir"]).ok();
    let heard = mock.requests().pop().unwrap().to_string();
    assert!(heard.contains("User: Name the first.") && heard.contains("- three: list"), "{heard}");
    rig.run(&["land", "heir"]).ok();
    rig.run(&["land", "two"]).ok();
    rig.run(&["land", "three", "--json"]).fails(1, "conflict");
    assert_eq!(at_home(&rig, "git status -s; cat guide; head -2 list"), "shear\nDolly\n2");
    rig.run(&["land", "three", "--settle"]).ok();
    assert_eq!(at_home(&rig, "git status -s; head -3 list"), "Molly\nDolly\n2");
    for name in ["one", "heir", "two", "three"] {
        rig.run(&["rm", name]).ok();
    }
}

/// `victims` die at each step of further moves.
fn moves_to_a_box_and_back(agent: &str, victims: &[&str]) {
    let (rig, mock) = rig_with(&[agent]);
    // It is beside the conversation's files, as a login is.
    sh(&rig, rig.path("home"), &format!("mkdir -p .{agent}; echo local-only > .{agent}/login.json"));
    start(&rig, agent, "s", "local", "Write a guide.");
    rig.run(&["wait", "s"]).ok();
    let mut asked = 0;
    let mut goes_on = || {
        let said = rig.run(&["send", "s", "Say where you are."]).ok().stdout;
        let heard = mock.requests().pop().unwrap().to_string();
        asked += 1;
        assert!(said.contains("shear") && said.contains(dir_of(&rig, "s").to_str().unwrap()), "{said}");
        assert!(heard.contains("Write a guide.") && heard.matches("Say where you are.").count() == asked, "{heard}");
    };
    for to in ["box", "local"] {
        rig.run(&["move", "s", "--to", to]).ok();
        goes_on();
    }
    super::moving::kill_at_each_step(&rig, victims, goes_on);
    assert_eq!(sh(&rig, rig.path("box/home"), "find . -name login.json"), "");
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn claude_moves_to_a_box_and_back() {
    moves_to_a_box_and_back("claude", &[]);
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn codex_moves_to_a_box_and_back() {
    moves_to_a_box_and_back("codex", &[]);
}

#[test]
#[ignore = "needs sshd and the pinned agents, and takes minutes"]
fn full_real_conversations_outlast_a_death_at_each_step_of_a_move() {
    ["claude", "codex"].iter().for_each(|agent| moves_to_a_box_and_back(agent, &["box", "laptop"]));
}

#[test]
#[ignore = "needs claude"]
fn a_rewind_with_files_keeps_what_the_user_has_written_in_them() {
    let turns =
        "version = 1\n[[turn]]\nprompt = 'Write.'\nsteps = [{ write = { path = 'new', content = \"agent\\n\" } }]";
    let (rig, _mock) = Rig::with_agent("claude", "local", Scenario::parse("turns", turns.as_bytes()).unwrap());
    let rig = with_repo(rig);
    rig.run(&["run", "claude", "Write.", "--name", "s", "--mode", "edit", "--lane"]).ok();
    let dir = dir_of(&rig, "s");
    sh(&rig, &dir, "echo mine >> new");
    rig.run(&["rewind", "s", "--turn", "0", "--files"]).ok();
    rig.wait_until("s", |session| session["has_changes"] == false);
    let log = rig.run(&["log", "s"]).ok().stdout;
    let restore = log.lines().find_map(|line| line.split_once("are kept: ")).unwrap().1.replace("FILE", "new");
    assert_eq!(sh(&rig, &dir, &format!("test ! -e new; {restore}; cat new")), "agent\nmine");
}
