//! Whatever an agent prints, its translator never panics, and what it puts out can be read back.

use std::sync::LazyLock;

use drover_protocol::format::json;
use drover_protocol::session::event::Body;
use drover_providers::Output;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::recording::{Entry, Recording};

static RECORDINGS: LazyLock<Vec<Recording>> = LazyLock::new(Recording::all);

#[derive(Debug, Clone)]
enum Mutation {
    /// Replaces what these choices lead to. With no choice, the whole line.
    Replace(Vec<Index>, Value),
    Remove,
    Repeat,
    Swap(Index),
}

fn any_json() -> impl Strategy<Value = Value> {
    let edges = vec![json!(null), json!(true), json!(-1), json!(0), json!(u64::MAX), json!(1e308), json!("")];
    let leaf = prop_oneof![prop::sample::select(edges), "\\PC{0,8}".prop_map(Value::from)];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let name = "type|subtype|id|method|params|result|error|message|content|[a-z]{1,3}";
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((name, inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn any_mutation() -> impl Strategy<Value = Mutation> {
    prop_oneof![
        8 => (prop::collection::vec(any::<Index>(), 0..6), any_json()).prop_map(|(at, new)| Mutation::Replace(at, new)),
        1 => Just(Mutation::Remove),
        1 => Just(Mutation::Repeat),
        1 => any::<Index>().prop_map(Mutation::Swap),
    ]
}

fn replace(value: &mut Value, choices: &[Index], new: Value) {
    let mut children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    match choices.split_first() {
        Some((choice, rest)) if !children.is_empty() => replace(choice.get_mut::<&mut Value>(&mut children), rest, new),
        _ => *value = new,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_mutated_recording_never_panics(
        which in any::<Index>(),
        mutations in prop::collection::vec((any::<Index>(), any_mutation()), 1..40),
    ) {
        let mut recording = which.get(&RECORDINGS).clone();
        let entries = &mut recording.entries;
        for (at, mutation) in mutations {
            let count = entries.len();
            let at = at.index(entries.len());
            let Entry::From(message) = &mut entries[at] else { continue };
            match mutation {
                Mutation::Replace(choices, new) => replace(message, &choices, new),
                Mutation::Remove => entries[at] = Entry::From("".into()),
                Mutation::Repeat => entries.insert(at, entries[at].clone()),
                Mutation::Swap(other) => entries.swap(at, other.index(count)),
            }
        }
        for output in recording.replay().into_iter().flat_map(|(_, outputs)| outputs) {
            if let Output::Event(body) = output {
                prop_assert!(json::parse::<Body>(&json::line(&body)).is_ok(), "{body:?}");
            }
        }
    }
}
