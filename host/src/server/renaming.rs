//! `local` means the caller's machine. The host stores it for the laptop that has moved it, so for any other laptop
//! the names are exchanged, in each command and in each line that goes back. Events stay as their keeper wrote them.

use drover_protocol::format::json;
use drover_protocol::host::LOCAL;
use drover_protocol::ids::MachineName;
use drover_protocol::wire::command::Request;
use drover_system::log::OrLog;
use serde_json::Value;

use crate::features::layers::Layers;

/// Their values are machines' names, or lists of them.
const NAME_FIELDS: [&str; 5] = ["machine", "moving_to", "routes", "allow", "revoke"];
/// What they hold is the user's or an agent's.
const FOREIGN_FIELDS: [&str; 9] =
    ["input", "inputs", "env", "caller_env", "scenario", "mcp_servers", "servers", "settings", "response"];
/// For these, a command that names no machine means the caller's.
const LOCAL_BY_DEFAULT: &str = "run adopt one_shot models slash_commands conversations add_account remove_account probe \
    recipe change_program open_terminal change_hooks project_mcp terminal program trust skills doctor";
const RENAMED_LINES: [&str; 3] = [r#"{"type":"reply""#, r#"{"type":"snapshot""#, r#"{"type":"delta""#];

/// Changes nothing for the first laptop.
pub struct Renaming(Option<Names>);

struct Names {
    /// What the host calls the caller.
    caller: String,
    /// What the caller calls the first laptop.
    first: String,
}

impl Renaming {
    pub fn for_laptop(layers: &Layers, name: &MachineName) -> Self {
        let known = layers.store.laptops().or_log("read the laptops").unwrap_or_default();
        let first = known.into_iter().find(|laptop| layers.host_id.is_own(&laptop.id));
        let first = first.map_or_else(|| "first-laptop".to_owned(), |laptop| laptop.name);
        Self((!name.is_local()).then(|| Names { caller: name.to_string(), first }))
    }

    pub fn inward(&self, request: Request) -> Request {
        let Some(Names { caller, first }) = &self.0 else { return request };
        let Ok(mut fields) = request.input::<Value>() else { return request };
        if LOCAL_BY_DEFAULT.split_whitespace().any(|name| name == request.command) && fields["machine"].is_null() {
            fields["machine"] = LOCAL.into();
        }
        let exchange = [(LOCAL, caller.as_str()), (first.as_str(), LOCAL)];
        match request.command.as_str() {
            "move" | "rescue" => rename(&mut fields["to"], &exchange),
            "connect_machine" | "remove_machine" | "purge_machine" => rename(&mut fields["name"], &exchange),
            _ => rename_within(&mut fields, &exchange),
        }
        Request { line: json::line(&fields), ..request }
    }

    pub fn outward(&self, line: Vec<u8>) -> Vec<u8> {
        let Some(Names { caller, first }) = &self.0 else { return line };
        let may_name_one = RENAMED_LINES.iter().any(|start| line.starts_with(start.as_bytes()));
        let Some(mut fields) = may_name_one.then(|| json::parse::<Value>(&line).ok()).flatten() else { return line };
        rename_within(&mut fields, &[(caller.as_str(), LOCAL), (LOCAL, first.as_str())]);
        json::line(&fields)
    }
}

fn rename(value: &mut Value, exchange: &[(&str, &str)]) {
    match value {
        Value::String(name) => {
            if let Some((_, new)) = exchange.iter().find(|(old, _)| old == name) {
                (*new).clone_into(name);
            }
        }
        Value::Array(names) => names.iter_mut().for_each(|name| rename(name, exchange)),
        other => rename_within(other, exchange),
    }
}

fn rename_within(value: &mut Value, exchange: &[(&str, &str)]) {
    let is_view_of_laptop =
        value.get("link").is_some() && matches!(value["transport"].as_str(), Some(LOCAL | "laptop"));
    if is_view_of_laptop {
        rename(&mut value["name"], exchange);
        value["transport"] = if value["name"] == LOCAL { LOCAL } else { "laptop" }.into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename_within(item, exchange)),
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut().filter(|(name, _)| !FOREIGN_FIELDS.contains(&name.as_str())) {
                if NAME_FIELDS.contains(&name.as_str()) {
                    rename(field, exchange)
                } else {
                    rename_within(field, exchange)
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use drover_protocol::host::HostCommand;

    use super::*;

    /// So that a new command with a machine doesn't go to the wrong laptop.
    #[test]
    fn each_command_that_may_leave_its_machine_out_has_been_thought_of() {
        let mut generator =
            schemars::generate::SchemaSettings::default().with(|it| it.inline_subschemas = true).into_generator();
        let schemas = HostCommand::schemas(&mut generator);
        let is_optional = |input: &Value| input["properties"]["machine"]["type"].is_array();
        let found = schemas.as_object().unwrap().iter().filter(|(_, schemas)| is_optional(&schemas["input"]));
        let mut found: Vec<&str> = found.map(|(name, _)| name.as_str()).collect();
        // Without a machine, these mean all machines, or the host.
        let others = ["agents", "accounts", "limits", "read_log", "set_log_level"];
        let mut listed: Vec<&str> = LOCAL_BY_DEFAULT.split_whitespace().chain(others).collect();
        found.sort_unstable();
        listed.sort_unstable();
        assert_eq!(found, listed);
    }
}
