//! Adds to JSON that may have comments, and takes that out again, leaving every other byte alone.
//!
//! `jsonc-parser` reads the text, but we splice it ourselves. The library's editor re-indents around an edit, so adding
//! an item and removing it doesn't give back the user's bytes: `{ }` becomes `{}`.
//!
//! Whitespace marks the containers that we made, which are removed again once they are empty. An item that we put into
//! the user's empty container touches its bracket, while in a container of ours whitespace comes first.

use std::collections::BTreeMap;
use std::ops::Range;

use drover_protocol::format::limits::MAX_NESTING;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Value, json};

struct Node {
    /// From its key, if it has one.
    span: Range<usize>,
    key: Option<String>,
    /// Where the value itself starts.
    start: usize,
    /// The comma behind it.
    comma: Option<usize>,
    items: Vec<Node>,
    value: Value,
}

/// JSON with comments and trailing commas, and none of the library's other extensions.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_bare_decimal_point_numbers: false,
    allow_extended_string_escapes: false,
    allow_hexadecimal_numbers: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_non_finite_numbers: false,
    allow_single_quoted_strings: false,
    allow_unary_plus_numbers: false,
};

impl Node {
    /// `commas` has the offset of every comma token in `text`. An error is the offset of a value that can't be read.
    fn new(text: &str, parsed: &ast::Value, commas: &[usize], depth: usize) -> Result<Self, usize> {
        let span = parsed.start()..parsed.end();
        if depth > MAX_NESTING {
            return Err(span.start);
        }
        let child = |parsed: &ast::Value| {
            let next_comma = commas.get(commas.partition_point(|&at| at < parsed.end()));
            let comma = next_comma.copied().filter(|&at| at < span.end);
            Self::new(text, parsed, commas, depth + 1).map(|node| Self { comma, ..node })
        };
        let mut items = Vec::new();
        let value = match parsed {
            ast::Value::Object(object) => {
                for field in &object.properties {
                    let key = Some(field.name.as_str().to_owned());
                    items.push(Self { span: field.start()..field.end(), key, ..child(&field.value)? });
                }
                items.iter().map(|item| (item.key.clone().unwrap_or_default(), item.value.clone())).collect()
            }
            ast::Value::Array(array) => {
                items = array.elements.iter().map(child).collect::<Result<_, _>>()?;
                items.iter().map(|item| item.value.clone()).collect()
            }
            _ => serde_json::from_str(&text[span.clone()]).map_err(|_| span.start)?,
        };
        Ok(Self { start: span.start, span, key: None, comma: None, items, value })
    }
}

fn read(text: &str) -> Result<Node, String> {
    let not_json =
        |at: usize| format!("line {} is not JSON", text.bytes().take(at).filter(|&it| it == b'\n').count() + 1);
    let collect = CollectOptions { tokens: true, ..CollectOptions::default() };
    let parsed = jsonc_parser::parse_to_ast(text, &collect, &SYNTAX).map_err(|cause| not_json(cause.range().start))?;
    let root = parsed.value.ok_or_else(|| not_json(text.len()))?;
    let tokens = parsed.tokens.unwrap_or_default();
    let commas: Vec<usize> = tokens.iter().filter(|it| it.token == Token::Comma).map(|it| it.range.start).collect();
    Node::new(text, &root, &commas, 0).map_err(not_json)
}

pub fn parse(text: &str) -> Result<Value, String> {
    read(text).map(|root| root.value)
}

/// The space before its last line break marks it as a file that we made.
fn new_file(fields: &BTreeMap<String, Value>) -> String {
    let fields: Vec<String> = fields.iter().map(|(key, value)| format!("\n  {}: {value}", json!(key))).collect();
    format!("{{{} \n}}\n", fields.join(","))
}

/// A file that is blank gets an object with these fields.
pub fn or_new(text: &str, fields: &BTreeMap<String, Value>) -> String {
    let is_blank = text.trim_start_matches('\u{feff}').trim().is_empty();
    text.to_owned() + &if is_blank { new_file(fields) } else { String::new() }
}

pub fn without_new(text: String, fields: &BTreeMap<String, Value>) -> String {
    text.strip_suffix(&new_file(fields)).map_or_else(|| text.clone(), str::to_owned)
}

/// Adds `value` to the object at `path` under `key`, or with no key to the array there.
pub fn append(text: &str, path: &[&str], key: Option<&str>, value: &str) -> Result<String, String> {
    let root = read(text)?;
    let mut node = &root;
    let mut depth = 0;
    while let Some(inner) =
        path.get(depth).and_then(|name| node.items.iter().rfind(|it| it.key.as_deref() == Some(name)))
    {
        node = inner;
        depth += 1;
    }
    let wants_object = depth < path.len() || key.is_some();
    if !(if wants_object { node.value.is_object() } else { node.value.is_array() }) {
        let name = depth.checked_sub(1).map_or("it", |last| path[last]);
        let kind = if wants_object { "object" } else { "array" };
        return Err(format!("{name} is not a JSON {kind}"));
    }
    let line_break = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let line = |depth: usize| format!("{line_break}{}", "  ".repeat(depth));
    let mut item = key.map_or_else(|| value.to_owned(), |key| format!("{}: {value}", json!(key)));
    for (level, name) in path.iter().enumerate().skip(depth).rev() {
        let [opener, closer] = if level + 1 == path.len() && key.is_none() { ['[', ']'] } else { ['{', '}'] };
        item = format!("{}: {opener}{}{item}{}{closer}", json!(name), line(level + 2), line(level + 1));
    }
    let (at, lead) = match node.items.last() {
        Some(last) => (last.span.end, format!(",{}", line(depth + 1))),
        None => (node.start + 1, if depth == 0 { line(1) } else { String::new() }),
    };
    Ok([&text[..at], &lead, &item, &text[at..]].concat())
}

/// Takes out each value that `is_ours`, which is given the keys that lead to it.
pub fn remove(text: &str, is_ours: &dyn Fn(&[String], &Value) -> bool) -> Result<String, String> {
    let mut text = text.to_owned();
    while let Some(Cut { ranges, .. }) = find_cut(&text, &read(&text)?, &mut Vec::new(), is_ours) {
        for range in ranges {
            text.replace_range(range, "");
        }
    }
    Ok(text)
}

struct Cut {
    /// The later one first.
    ranges: Vec<Range<usize>>,
    /// Nothing is then left of a container of ours.
    empties: bool,
}

fn find_cut(
    text: &str,
    node: &Node,
    path: &mut Vec<String>,
    is_ours: &dyn Fn(&[String], &Value) -> bool,
) -> Option<Cut> {
    node.items.iter().enumerate().rev().find_map(|(index, item)| {
        path.push(item.key.clone().unwrap_or_default());
        let inner = if is_ours(path, &item.value) { Some(None) } else { find_cut(text, item, path, is_ours).map(Some) };
        path.pop();
        if let Some(cut) = inner?.filter(|cut| !cut.empties) {
            return Some(cut);
        }
        let own = text[..item.span.start].trim_end().len()..item.span.end;
        let one = |comma: usize| comma..comma + 1;
        // A line comment in front of the item needs its line break.
        let follows = |mark: usize| if own.start == mark + 1 { own.clone() } else { item.span.clone() };
        let ranges = match index.checked_sub(1).and_then(|before| node.items[before].comma) {
            Some(comma) => vec![follows(comma), one(comma)],
            None => item.comma.map(one).into_iter().chain([follows(node.start)]).collect(),
        };
        let is_bare = own.start == node.start + 1 && text[item.span.end..node.span.end - 1].trim().is_empty();
        Some(Cut { ranges, empties: is_bare && own.start < item.span.start })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn blank() -> impl Strategy<Value = &'static str> {
        prop::sample::select(vec!["", " ", "\r\n\t", "/* ], */", " // {\"\n"])
    }

    fn container(brackets: [char; 2], items: impl Strategy<Value = Vec<String>>) -> impl Strategy<Value = String> {
        (items, blank(), blank(), any::<bool>()).prop_map(move |(items, lead, trail, has_comma)| {
            let comma = if has_comma && !items.is_empty() { "," } else { "" };
            format!(
                "{}{lead}{}{trail}{comma}{lead}{}",
                brackets[0],
                items.join(&format!("{trail},{lead}")),
                brackets[1]
            )
        })
    }

    fn object(key: &'static str, inner: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
        let own = prop::option::of(inner.prop_map(move |inner| format!("\"{key}\" : {inner}")));
        let other = prop::option::of(Just("\"x\":[1.50, \"//\"]".to_owned()));
        container(['{', '}'], (own, other).prop_map(|(own, other)| own.into_iter().chain(other).collect()))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_added_comes_out_without_a_trace(
            text in object("hooks", object("Stop", container(['[', ']'], prop::collection::vec(Just("{}".to_owned()), 0..3))))
        ) {
            let added = append(&text, &["hooks", "Stop"], None, "\"ours\"").unwrap();
            let added = append(&added, &["hooks", "Start"], None, "\"ours\"").unwrap();
            prop_assert_eq!(&parse(&added).unwrap()["hooks"]["Start"], &json!(["ours"]));
            prop_assert_eq!(remove(&added, &|_, value| value == "ours").unwrap(), text);
        }

        #[test]
        fn any_text_is_read_or_refused(text in "[\\[\\]{}\",:/*a1é \n]{0,24}") {
            if let Ok(strict) = serde_json::from_str::<Value>(&text) {
                prop_assert_eq!(parse(&text), Ok(strict));
            } else if let Ok(added) = append(&text, &["a"], None, "1") {
                prop_assert!(parse(&added).is_ok());
            }
        }
    }
}
