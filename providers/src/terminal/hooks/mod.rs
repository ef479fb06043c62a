//! Puts drover's hooks in the text of an agent's config, and takes them out again byte for byte.

mod lines;

use drover_capabilities::{HookFormat, Hooks, OptOut};
use drover_protocol::domain::screen::HOOK_VARIABLE;
use serde_json::{Value, json};

use crate::jsonc;

/// Follows the event's name in a hook that reports no state.
pub const IDENTITY_ONLY: &str = "identity";

/// The same on every machine and in every version, since agents ask again about a hook that has
/// changed. Outside drover it does nothing.
fn command(event: &str, has_status: bool) -> String {
    let only = if has_status { String::new() } else { format!(" {IDENTITY_ONLY}") };
    format!("sh -c '[ -z \"${HOOK_VARIABLE}\" ] || exec \"${HOOK_VARIABLE}\" sidecar hook {event}{only}'")
}

/// `text` is empty for a file that is missing. Hooks of ours that it has are replaced.
pub fn install(hooks: &Hooks, text: &str, has_status: bool) -> Result<String, String> {
    let events = hooks.events.iter().filter(|event| has_status || event.identity);
    let entries: Vec<(&str, Value)> =
        events.map(|event| (&*event.name, json!(command(&event.name, has_status)))).collect();
    let text = remove(hooks, text)?;
    match hooks.format {
        _ if entries.is_empty() => Ok(text),
        HookFormat::Yaml => lines::add_to_yaml(&text, &entries),
        HookFormat::Toml => lines::add_to_toml(&text, &entries),
        format => entries.iter().try_fold(jsonc::or_new(&text, &hooks.new_file), |text, (event, command)| {
            let entry = match format {
                HookFormat::NestedJson => {
                    format!(r#"{{ "hooks": [ {{ "type": "command", "command": {command} }} ] }}"#)
                }
                _ => format!(r#"{{ "command": {command} }}"#),
            };
            jsonc::append(&text, &["hooks", event], None, &entry)
        }),
    }
}

/// Empty if the file was made for the hooks.
pub fn remove(hooks: &Hooks, text: &str) -> Result<String, String> {
    let is_ours = |path: &[String], entry: &Value| {
        path[0] == "hooks" && entry.get("command").and_then(Value::as_str).is_some_and(is_our_command)
    };
    match hooks.format {
        HookFormat::Yaml => Ok(lines::remove_from_yaml(text)),
        HookFormat::Toml => Ok(lines::remove_from_toml(text)),
        _ => Ok(jsonc::without_new(jsonc::remove(&jsonc::or_new(text, &hooks.new_file), &is_ours)?, &hooks.new_file)),
    }
}

fn is_our_command(text: &str) -> bool {
    text.contains(&format!("${HOOK_VARIABLE}")) && text.contains("sidecar")
}

/// `text` is that of the opt-out's file.
pub fn is_opted_out(opt_out: &OptOut, text: &str) -> bool {
    let settings = jsonc::parse(text).ok().or_else(|| toml::from_str(text.trim_start_matches('\u{feff}')).ok());
    settings.is_some_and(|settings| settings.pointer(&opt_out.at) == Some(&opt_out.value))
}
