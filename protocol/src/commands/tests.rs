use serde_json::{Value, json};

use crate::domain::account::LOGIN_FLAGS_NOTE;
use crate::domain::turn::TurnResult;
use crate::format::json::to_value;
use crate::host::{self, AgentCommand, MachineCommand, SessionCommand};
use crate::ids::{MachineName, SessionId};
use crate::sidecar::{self, KeeperCommand, OwnCommand, Routed, SidecarCommand};
use crate::wire::command::{Command, Request};

fn read<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn route(command: &impl Command) -> Routed {
    SidecarCommand::parse(&Request::new("1", command)).unwrap().route()
}

#[test]
fn a_callers_environment_is_relayed_to_the_local_machine_only() {
    let rewind: host::Rewind = read(json!({"session": "typed", "turn": 2, "caller_env": {"A": "b"}}));
    let relayed = |machine| to_value(&rewind.clone().for_sidecar(&SessionId::new("id"), &machine));
    assert_eq!(rewind.session(), "typed");
    assert_eq!(relayed(MachineName::new("box")), json!({"session_id": "id", "turn": 2, "files": false}));
    assert_eq!(relayed(MachineName::local())["caller_env"], json!({"A": "b"}));
}

#[test]
fn a_command_about_an_agent_keeps_its_fields_and_gets_the_resolved_subject() {
    let (subject, build) = read::<host::OneShot>(json!({"agent": "profile", "prompt": "hi"})).split();
    let relayed = build(read(json!({"agent": "resolved"})));
    assert_eq!([subject.agent, relayed.subject.agent, relayed.prompt], ["profile", "resolved", "hi"]);
}

#[test]
fn a_command_that_names_no_machine_is_for_the_local_one() {
    let (machine, relayed) = read::<host::ProjectMcp>(json!({"dir": "d"})).split();
    assert_eq!((machine, relayed.dir.as_deref()), (MachineName::local(), Some("d")));
}

#[test]
fn a_command_is_routed_to_whoever_carries_it_out() {
    let Routed::Keeper(pause) = route(&sidecar::Pause { session_id: "id".into() }) else { panic!("not passed on") };
    assert!(matches!(pause, KeeperCommand::Pause(_)) && pause.session_id() == SessionId::new("id"));
    assert!(matches!(route(&sidecar::Diff { session_id: "id".into(), turn: None }), Routed::Own(OwnCommand::Diff(_))));
}

#[test]
fn a_hint_to_sign_in_gets_the_flags_of_its_session() {
    let cases = [("local", None, ""), ("gpu", None, " --on gpu"), ("gpu", Some("work"), " --on gpu --account work")];
    for (machine, account, flags) in cases {
        let session: host::SessionView = read(json!({
            "id": "", "name": "", "agent": "", "machine": machine, "account": account, "state": "idle", "dir": "",
            "link": "up", "queued": 0, "outbox": 0, "asks": [], "mode": "", "turn": 0, "last_seq": 0,
            "created_at": 0, "updated_at": 0,
        }));
        let result = TurnResult {
            hint: Some(format!("drover agent login mine{LOGIN_FLAGS_NOTE}")),
            ..TurnResult::interrupted()
        };
        assert_eq!(session.with_login_flags(result).hint.unwrap(), format!("drover agent login mine{flags}"));
    }
}
