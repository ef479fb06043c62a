//! The real agents call the tools, against a mock model.

use drover_protocol::config::scenario::Scenario;
use drover_scenarios::mock::MockModel;
use serde_json::Value;

use super::{WAIT, next_ask, outputs, scenario, tool};
use crate::lanes::with_repo;
use crate::rig::Rig;

fn mock(turns: &[(&str, &[&str])]) -> MockModel {
    MockModel::start(Scenario::parse("", scenario(turns).as_bytes()).unwrap()).unwrap()
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn claude_delegates_to_codex_on_a_box() {
    let hand_over = tool("delegate", r#"agent = "codex", machine = "box", name = "kid", prompt = "Shear the sheep.""#);
    let mock = mock(&[
        ("Get it done.", &[&hand_over, WAIT]),
        ("Shear the sheep.", &[r#"{ run = "echo soft > wool" }"#, r#"{ say = "All shorn." }"#]),
    ]);
    let rig = with_repo(Rig::with_agents(&["claude", "codex"], &mock));
    let mut boss = rig.spawn(&["run", "claude", "Get it done.", "--name", "boss", "--json"]);
    assert_eq!(next_ask(&mut boss)["tool_name"], "Delegate");
    rig.run(&["allow", "boss"]).ok();
    assert_eq!(rig.wait_for_state("kid", "needs_you")["machine"], "box");
    rig.run(&["allow", "kid"]).ok();
    boss.finish().ok();
    let requests: Vec<String> = mock.requests().iter().map(Value::to_string).collect();
    assert!(
        ["All shorn.", "+soft"].iter().all(|part| requests.last().unwrap().contains(part)),
        "{:?}",
        outputs(&rig, "boss")
    );
    assert!(
        requests
            .iter()
            .any(|heard| heard.contains("on the branch agent/kid-1")
                && heard.contains("Another agent gave you this task"))
    );
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn the_briefing_does_not_replace_the_users_own_system_prompt() {
    let mock = mock(&[("Report.", &[r#"{ say = "Grazing." }"#])]);
    let rig = Rig::with_agents(&["claude"], &mock);
    rig.run(&["run", "claude", "Report.", "--name", "s", "--arg", "--append-system-prompt", "--arg", "Bleat."]).ok();
    let heard = mock.requests().pop().unwrap().to_string();
    assert_eq!(["Bleat.", "You are the session s of drover"].map(|text| heard.matches(text).count()), [1, 1]);
}

#[test]
#[ignore = "needs sshd and the pinned agents"]
fn every_real_agent_is_briefed_and_reports_its_status() {
    let agents = ["claude", "codex", "opencode", "gemini"];
    let mock = mock(&[("Report.", &[&tool("report_status", r#"status = "grazing""#)])]);
    let rig = Rig::with_agents(&agents, &mock);
    for agent in agents {
        rig.run(&["run", agent, "Report.", "--name", agent, "--env", "DROVER_IDLE_SECONDS=0.5"]).ok();
        assert_eq!(rig.session(agent)["status"], "grazing", "{}", rig.run(&["log", agent]).stdout);
        assert_eq!(
            mock.requests()
                .pop()
                .unwrap()
                .to_string()
                .matches(&format!("You are the session {agent} of drover"))
                .count(),
            1
        );
        // The server is no work that would keep an idle agent alive.
        rig.processes_of(rig.session(agent)["id"].as_str().unwrap()).iter().for_each(|process| process.wait_for_end());
    }
}
