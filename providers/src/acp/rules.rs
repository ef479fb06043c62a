//! Permission rules, for an agent that asks only when its config says so.
//!
//! The agent merges a variable over its config files, key by key. We add to that variable and
//! never write a key that holds a `deny`, so the user's deny rules stay, wherever they are.

use std::path::Path;

use drover_capabilities::{Access, Rules};
use serde_json::{Value, json};

use crate::{Settings, jsonc};

pub fn read_files(settings: &Settings, read: &dyn Fn(&str) -> Option<String>) -> Vec<Value> {
    let files = settings.manifest.acp.rules.iter().flat_map(|rules| &rules.files);
    let paths = files.flat_map(|file| places(file, settings));
    paths.filter_map(|path| parse(&read(&path)?)).collect()
}

/// A relative name is looked for in the session's folder and each one above it, the nearest last.
pub fn places(file: &str, settings: &Settings) -> Vec<String> {
    let (first, rest) = file.split_at(file.find('/').unwrap_or(file.len()));
    if let Some(variable) = if first == "~" { Some("HOME") } else { first.strip_prefix('$') } {
        return settings.env.get(variable).map(|base| format!("{base}{rest}")).into_iter().collect();
    }
    let mut places: Vec<_> =
        Path::new(&settings.dir).ancestors().map(|dir| dir.join(file).display().to_string()).collect();
    places.reverse();
    places
}

/// The variable to start the agent with, if this mode needs one.
pub fn variable(settings: &Settings, files: &[Value]) -> Option<(String, String)> {
    let rules = settings.manifest.acp.rules.as_ref().filter(|_| settings.mode.access != Access::Full)?;
    let mut config = match settings.env.get(&rules.variable).filter(|value| !value.trim().is_empty()) {
        // What we can't read is left as it is, for the agent to complain of.
        Some(value) => parse(value)?,
        None => json!({}),
    };
    spell_out(&mut config, rules);
    let mut in_force = json!({});
    for mut layer in files.iter().chain([&config]).cloned() {
        spell_out(&mut layer, rules);
        merge(&mut in_force, layer);
    }
    for root in &rules.roots {
        let Some(asks) = in_force.pointer(root).and_then(|found| blanket_allows_as_asks(found, rules)) else {
            continue;
        };
        merge(&mut config, root.rsplit('/').filter(|key| !key.is_empty()).fold(asks, |inner, key| json!({key: inner})));
    }
    merge(&mut config, rules.ask.clone());
    if settings.mode.access == Access::Plan {
        merge(&mut config, rules.plan.clone());
    }
    Some((rules.variable.clone(), config.to_string()))
}

/// The patterns of the paths whose edits the user's rules ask about. A rule for all paths gives way to the mode.
pub fn asked_paths(settings: &Settings, files: &[Value]) -> Vec<String> {
    let Some(rules) = &settings.manifest.acp.rules else { return Vec::new() };
    let own_value = settings.env.get(&rules.variable).and_then(|value| parse(value));
    let layers = files.iter().chain(own_value.as_ref());
    let sets = layers.flat_map(|layer| rules.roots.iter().filter_map(|root| layer.pointer(root)?["edit"].as_object()));
    let asked = sets.flatten().filter(|(pattern, verdict)| *verdict == "ask" && *pattern != "*");
    asked.map(|(pattern, _)| pattern.clone()).collect()
}

/// A bare verdict in place of a set of rules is short for `{"*": verdict}`.
fn spell_out(config: &mut Value, rules: &Rules) {
    for root in &rules.roots {
        if let Some(verdict) = config.pointer_mut(root).filter(|found| found.is_string()) {
            *verdict = json!({"*": verdict.take()});
        }
    }
}

/// An allow for one command or path is the user's approval, and stays. One for all would undo the mode.
fn blanket_allows_as_asks(found: &Value, rules: &Rules) -> Option<Value> {
    if found == "allow" {
        return Some("ask".into());
    }
    let tighten = |key: &String| Some((key.clone(), blanket_allows_as_asks(found.get(key)?, rules)?));
    let asks: serde_json::Map<_, _> = rules.blanket_keys.iter().filter_map(tighten).collect();
    (!asks.is_empty()).then(|| asks.into())
}

/// Keys keep their place, as the order of rules decides between them.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// A JSON object that may have comments and trailing commas.
fn parse(source: &str) -> Option<Value> {
    jsonc::parse(source).ok().filter(Value::is_object)
}

#[cfg(test)]
mod tests {
    use drover_capabilities::Manifest;
    use proptest::prelude::*;

    use super::*;
    use crate::rig;

    /// The rules that we pass on, without our own patterns, in their order.
    fn passed_on(home: &str, project: &str, own_value: &str) -> String {
        let mut settings = rig::settings(Manifest::acp("renamed", "/bin/opencode", &[]), "ask");
        settings.env.insert("OPENCODE_CONFIG_CONTENT".into(), own_value.into());
        let read = |path: &str| match path {
            "/home/.config/opencode/opencode.jsonc" => Some(home.to_owned()),
            "/project/opencode.json" => Some(project.to_owned()),
            _ => None,
        };
        let (_, value) = variable(&settings, &read_files(&settings, &read)).unwrap();
        assert!(!value.contains("secret"));
        let mut rules = parse(&value).unwrap()["permission"].take();
        assert_eq!(rules["bas?"], "ask");
        rules.as_object_mut().unwrap().retain(|key, _| !key.contains('?'));
        rules.to_string()
    }

    #[test]
    fn blanket_allows_become_asks_and_no_deny_is_touched() {
        let cases = [
            (r#"{"permission": {"bash": {"rm *": "deny"}, "edit": "deny"}, "key": "secret"}"#, "", "", "{}"),
            (r#"{"permission": {"bash": {"*": "allow", "ls": "allow"},}} // x"#, "", "", r#"{"bash":{"*":"ask"}}"#),
            (r#"{/* "a" */ "url": "a://b\"", "permission": "allow"}"#, "", "", r#"{"*":"ask"}"#),
            (r#"{"permission": {"edit": "allow"}}"#, r#"{"permission": {"edit": "deny"}}"#, "", "{}"),
            ("", "", r#"{"permission": "deny"}"#, r#"{"*":"deny"}"#),
            (
                "",
                "",
                r#"{"permission": {"bash": {"*": "allow", "rm *": "deny"}}}"#,
                r#"{"bash":{"*":"ask","rm *":"deny"}}"#,
            ),
        ];
        for (home, project, own_value, expected) in cases {
            assert_eq!(passed_on(home, project, own_value), expected, "{home} {project} {own_value}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn comments_are_dropped_only_outside_strings(tricky in r#"[/*",}\]\\é ]{0,12}"#) {
            let quoted = json!(tricky);
            prop_assert_eq!(parse(&format!("{{\"a\": [{quoted}, /**/], // {tricky}\n}}")), Some(json!({"a": [tricky]})));
            prop_assert_eq!(parse(&tricky), None);
        }
    }
}
