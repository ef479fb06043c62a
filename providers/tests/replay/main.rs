//! Replays recordings of real agents through their translators. A new case is a new file.

mod lossless;
mod mutated;
mod recording;
mod sdk;

use std::collections::VecDeque;
use std::fmt::Write;

use drover_protocol::format::json;
use drover_providers::Output;
use recording::{Entry, Recording, describe};

#[test]
fn recordings_replay_as_their_snapshots() {
    // Each on its own thread, so that one run reports every recording that changed.
    let fails = |recording: &&Recording| std::thread::scope(|scope| scope.spawn(|| check(recording)).join().is_err());
    let recordings = Recording::all();
    let failed: Vec<_> = recordings.iter().filter(fails).map(|recording| &recording.name).collect();
    assert!(failed.is_empty(), "{failed:?}");
}

/// The translator writes what the real agent was sent, keeps to the keeper's contract, and says what it said before.
fn check(recording: &Recording) {
    let name = &recording.name;
    let spawn = recording.translator().spawn();
    let mut snapshot = format!("args {}\nenv {}\n", spawn.args.join(" "), json::to_value(&spawn.env));
    let mut unsent = VecDeque::new();
    let mut is_ready = false;
    let mut in_turn = false;
    for (entry, outputs) in recording.replay() {
        match entry {
            None | Some(Entry::From(_)) => {}
            Some(Entry::To(line)) => assert_eq!(unsent.pop_front().as_ref(), Some(line), "{name}"),
            Some(Entry::Prompt { content, .. }) => {
                assert!(is_ready && !in_turn, "{name}: a prompt came too early");
                in_turn = true;
                writeln!(snapshot, "\n> prompt {}", json::to_value(content)).unwrap();
            }
            Some(Entry::Steer { content, .. }) => writeln!(snapshot, "> steer {}", json::to_value(content)).unwrap(),
            Some(Entry::Answer { key, decision }) => {
                writeln!(snapshot, "> answer {key} {}", json::to_value(decision)).unwrap();
            }
            Some(Entry::Choose { model, effort }) => {
                is_ready = false;
                writeln!(snapshot, "\n> choose {model:?} {effort:?}").unwrap();
            }
            Some(Entry::Interrupt {}) => snapshot.push_str("> interrupt\n"),
            Some(Entry::Close {}) => snapshot.push_str("\n> close\n"),
        }
        for output in outputs {
            match &output {
                Output::Write(line) => {
                    unsent.push_back(line.clone());
                    continue;
                }
                Output::Ready(_) => assert!(!std::mem::replace(&mut is_ready, true), "{name}: ready twice"),
                Output::TurnBegan => assert!(!std::mem::replace(&mut in_turn, true), "{name}: a turn within a turn"),
                Output::TurnEnded(_) => assert!(std::mem::take(&mut in_turn), "{name}: a turn ended twice"),
                Output::Ask { .. } => assert!(in_turn, "{name}: an ask between turns"),
                _ => {}
            }
            match describe(&output) {
                (label, serde_json::Value::Null) => writeln!(snapshot, "{label}").unwrap(),
                (label, data) => writeln!(snapshot, "{label} {data}").unwrap(),
            }
        }
    }
    assert!(unsent.is_empty(), "{name}: the agent was never sent {unsent:?}");
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name.as_str(), snapshot);
    });
}
