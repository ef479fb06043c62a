//! A raw line of any wire, made fit for the journal.

use drover_protocol::format::json;
use drover_protocol::format::mask::{MASK, is_secret_name};
use serde_json::Value;

/// Where the wires carry a piece of streamed text. A mask would miss a secret that is split over two.
const PIECES: [&str; 7] = [
    "/event/delta/text",
    "/event/delta/thinking",
    "/event/delta/partial_json",
    "/params/delta",
    "/params/update/content/text",
    "/text",
    "/thinking",
];

/// The agent's settings and the user's MCP servers keep their secrets under these.
const VARIABLES: [&str; 3] = ["env", "headers", "http_headers"];

/// The journal still masks what is shaped like a secret.
pub fn line(line: &[u8]) -> Value {
    let as_text = |_| String::from_utf8_lossy(line.trim_ascii()).into();
    let mut line = json::parse_outside::<Value>(line).unwrap_or_else(as_text);
    for pointer in PIECES {
        if let Some(Value::String(piece)) = line.pointer_mut(pointer) {
            *piece = format!("[{} bytes streamed]", piece.len());
        }
    }
    hide(&mut line, false);
    line
}

fn hide(value: &mut Value, is_secret: bool) {
    match value {
        Value::String(text) if is_secret => MASK.clone_into(text),
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, is_secret)),
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_named_so = field.is_string() && is_secret_name(name);
                hide(field, is_named_so || VARIABLES.contains(&name.as_str()) || (is_secret && name != "name"));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn variables_keys_and_streamed_pieces_are_hidden() {
        let cases = [
            (json!({"a": {"env": {"DB": "x"}, "apiKey": "x"}}), json!({"a": {"env": {"DB": MASK}, "apiKey": MASK}})),
            (json!({"headers": [{"name": "A", "value": "x"}]}), json!({"headers": [{"name": "A", "value": MASK}]})),
            (json!({"params": {"delta": "sk-a"}}), json!({"params": {"delta": "[4 bytes streamed]"}})),
            (json!({"id": "1", "inputTokens": 7}), json!({"id": "1", "inputTokens": 7})),
        ];
        for (raw, dumped) in cases {
            assert_eq!(line(&json::line(&raw)), dumped);
        }
        assert_eq!(line(b"no \xff json\n"), "no \u{fffd} json");
    }
}
