//! Translation drops nothing: every image, error, path, diff and usage figure that goes in comes out.

use std::collections::BTreeSet;

use drover_providers::Output;
use serde_json::{Value, json};

use crate::recording::{Entry, Recording, describe};

/// Endings of the names, in lower case and without underscores, of fields whose text must survive.
const PRECIOUS: [&str; 13] = [
    "data",
    "base64",
    "imageurl", // images
    "error/message",
    "errors",
    "stderr",
    "result", // errors
    "path",
    "file", // paths
    "diff",
    "patch/lines",
    "oldtext",
    "newtext", // diffs
];

#[test]
fn no_image_error_path_diff_or_usage_figure_is_lost() {
    let losses = |recording: &Recording| {
        let outputs = recording.replay().into_iter().flat_map(|(_, outputs)| outputs).collect::<Vec<_>>();
        lost(recording, &outputs).into_iter().map(|loss| format!("{}: {loss}\n", recording.name)).collect::<String>()
    };
    let losses: String = Recording::all().iter().map(losses).collect();
    assert!(losses.is_empty(), "missing from the events:\n{losses}");
}

#[test]
fn each_kind_of_loss_is_noticed() {
    let message = json!({
        "source": {"data": "aW1n"}, "error": {"message": "broke"}, "file_path": "/a", "diff": "-a\n+b",
        "usage": {"inputTokens": 7},
    });
    let recording = Recording { name: String::new(), header: Default::default(), entries: vec![Entry::From(message)] };
    assert_eq!(lost(&recording, &[]).len(), 5);
}

fn lost(recording: &Recording, outputs: &[Output]) -> BTreeSet<String> {
    let mut text = String::new();
    let mut figures = running_totals(outputs);
    for output in outputs.iter().filter(|output| !matches!(output, Output::Write(_))) {
        leaves("", &describe(output).1, &mut |path, leaf| match leaf {
            Value::String(more) => text.extend([more, "\n"]),
            _ if is_figure(path) => figures.extend(leaf.as_u64()),
            _ => {}
        });
    }
    let mut lost = BTreeSet::new();
    for (index, entry) in recording.entries.iter().enumerate() {
        let Entry::From(message) = entry else { continue };
        leaves("", message, &mut |path, leaf| {
            let survives = match leaf {
                Value::String(value) if is_precious(path, value) => value.lines().all(|line| has_line(&text, line)),
                _ if is_figure(path) && is_superseded(path, &recording.entries[index + 1..]) => true,
                _ if is_figure(path) => leaf.as_u64().is_none_or(|figure| figure == 0 || figures.contains(&figure)),
                _ => true,
            };
            let is_excused = recording.header.left_out.keys().any(|it| format!("{path}/").contains(&format!("/{it}/")));
            if !survives && !is_excused {
                lost.insert(format!("{path} = {leaf}"));
            }
        });
    }
    lost
}

fn is_precious(path: &str, value: &str) -> bool {
    let path = path.to_lowercase().replace('_', "");
    // A lone word under `error` is a kind of error, which becomes a code.
    PRECIOUS.iter().any(|ending| path.ends_with(ending)) || path.ends_with("error") && value.contains(' ')
}

fn is_figure(path: &str) -> bool {
    let path = path.to_lowercase();
    path.contains("usage") && path.ends_with("tokens") && !path.contains("max")
}

/// Of a running total, only a turn's last reading counts.
fn is_superseded(path: &str, later: &[Entry]) -> bool {
    let mut rest_of_turn = later.iter().take_while(|entry| !matches!(entry, Entry::Prompt { .. }));
    path.contains("/total/") && rest_of_turn.any(|entry| matches!(entry, Entry::From(it) if it.pointer(path).is_some()))
}

/// A diff may come out as its old and new text, without marks or headers, and an error without JSON-RPC's title.
fn has_line(text: &str, line: &str) -> bool {
    let headers = ["@@", "--- ", "+++ ", "===", "Index: ", "diff --git", "index ", "\\ ", "new file", "deleted file"];
    let line = line.strip_prefix("Internal error").map_or(line, |rest| rest.trim_start_matches(": "));
    headers.iter().any(|header| line.starts_with(header))
        || text.contains(line.strip_prefix(['+', '-', ' ']).unwrap_or(line))
}

/// Agents also report sums: over the kinds of token, and over the turns so far.
fn running_totals(outputs: &[Output]) -> BTreeSet<u64> {
    let mut totals = BTreeSet::new();
    let mut so_far = [0; 9];
    for output in outputs {
        let Output::TurnEnded(result) = output else { continue };
        let Some(usage) = &result.usage else { continue };
        let read = usage.cache_read_input_tokens;
        let written = usage.cache_creation_input_tokens;
        let input = usage.input_tokens + read + written;
        let output = usage.output_tokens;
        let thought = usage.extra.get("reasoning_output_tokens");
        let thought = thought.and_then(Value::as_u64).unwrap_or(0);
        let said = output - thought;
        let turn = [usage.input_tokens, output, read, written, input, input + output, thought, said, input + said];
        for (sum, figure) in so_far.iter_mut().zip(turn) {
            *sum += figure;
            totals.extend([figure, *sum]);
        }
    }
    totals
}

fn leaves(path: &str, value: &Value, visit: &mut impl FnMut(&str, &Value)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| leaves(path, item, visit)),
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| leaves(&format!("{path}/{name}"), field, visit))
        }
        leaf => visit(path, leaf),
    }
}
