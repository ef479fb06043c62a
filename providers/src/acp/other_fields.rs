//! The fields of a message that have no translation, such as `_meta`. They are kept, whatever they mean.

use serde_json::{Map, Value};

pub fn besides(message: &Value, translated: &[&str]) -> Map<String, Value> {
    let says_something = |value: &Value| !value.is_null() && value.as_object().is_none_or(|fields| !fields.is_empty());
    let fields = message.as_object().into_iter().flatten();
    let others = fields.filter(|(name, value)| !translated.contains(&name.as_str()) && says_something(value));
    others.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// An update that comes later changes only the fields that it names.
pub fn merge(kept: &mut Map<String, Value>, later: Map<String, Value>) {
    for (name, value) in later {
        match (kept.get_mut(&name), value) {
            (Some(Value::Object(earlier)), Value::Object(fields)) => merge(earlier, fields),
            (_, value) => drop(kept.insert(name, value)),
        }
    }
}
