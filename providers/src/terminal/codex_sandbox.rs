//! Fits a mode's arguments to the user's Codex config, whose sandbox `--sandbox` would replace.

use std::path::Path;

use drover_capabilities::Access;
use serde_json::{Value, json};

use super::mcp::as_toml;
use crate::Settings;
use crate::acp::rules::merge;
use crate::codex::sandbox::{Sandbox, UserConfig, kept_in_full};

const SANDBOX: &str = "--sandbox";
const APPROVAL: &str = "--ask-for-approval";
const BYPASS: &str = "--dangerously-bypass-approvals-and-sandbox";

/// Returns what the user should be told.
pub fn respect_user_config(settings: &mut Settings, read: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let config = read_layers(settings, read);
    let access = settings.mode.access;
    let args = &mut settings.mode.args;
    // `never` would leave the mode no way to ask. Any other policy asks at least as often as ours.
    if !config.0["approval_policy"].is_null() && config.0["approval_policy"] != "never" {
        take_flag(args, APPROVAL, 2);
    }
    // The UI has no policy that asks for each command, so `ask` is a read-only sandbox there.
    let wanted = if access == Access::Ask { Access::Plan } else { access };
    let sandbox = match config.sandbox(wanted) {
        Ok(sandbox) if sandbox.is_off() => return None,
        Ok(sandbox) => sandbox,
        Err(why) => return take_flag(args, SANDBOX, 2).then(|| format!("Codex keeps its own sandbox: {why}")),
    };
    if !take_flag(args, SANDBOX, 2) && !take_flag(args, BYPASS, 1) {
        return None;
    }
    match sandbox {
        Sandbox::Mode(mode) => {
            args.splice(..0, [SANDBOX.to_owned(), mode.to_owned()]);
            None
        }
        Sandbox::Profile { name, defined } => {
            let profiles = defined.iter().map(|(name, profile)| format!("permissions.{name}={}", as_toml(profile)));
            let overrides = profiles.chain([format!("default_permissions={}", json!(name))]);
            args.extend(overrides.flat_map(|setting| ["-c".to_owned(), setting]));
            (access == Access::Full).then(|| kept_in_full(&name))
        }
    }
}

/// Removes the flag, which is so many words long. Returns whether it was there.
fn take_flag(args: &mut Vec<String>, flag: &str, words: usize) -> bool {
    let Some(at) = args.iter().position(|arg| arg == flag) else { return false };
    args.drain(at..args.len().min(at + words));
    true
}

/// The machine's file, the user's, and those of a project that the user trusts.
fn read_layers(settings: &Settings, read: &dyn Fn(&str) -> Option<String>) -> UserConfig {
    let layer = |folder: &Path| {
        let text = read(&folder.join("config.toml").to_string_lossy()).unwrap_or_default();
        toml::from_str(text.trim_start_matches('\u{feff}')).unwrap_or(Value::Null)
    };
    let usual_home = || settings.env.get("HOME").map(|home| format!("{home}/.codex"));
    let mut config = layer(Path::new("/etc/codex"));
    if let Some(home) = settings.env.get("CODEX_HOME").cloned().or_else(usual_home) {
        merge(&mut config, layer(Path::new(&home)));
    }
    let folders: Vec<&Path> = Path::new(&settings.dir).ancestors().collect();
    let trust_in = |folder: &Path| config["projects"][&*folder.to_string_lossy()]["trust_level"].as_str();
    let nearest = folders.iter().enumerate().find_map(|(at, folder)| Some((at, trust_in(folder)? == "trusted")));
    if let Some((root, true)) = nearest {
        for folder in folders[..=root].iter().rev() {
            merge(&mut config, layer(&folder.join(".codex")));
        }
    }
    UserConfig(config)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rig;

    fn args(access: Access, users: &str, projects: &str) -> String {
        let mut settings = rig::settings(rig::builtin("codex"), "ask");
        settings.mode = settings.manifest.terminal.modes.iter().find(|mode| mode.access == access).unwrap().clone();
        let read = |path: &str| match path {
            "/home/.codex/config.toml" => Some(users.to_owned()),
            "/project/.codex/config.toml" => Some(projects.to_owned()),
            _ => None,
        };
        respect_user_config(&mut settings, &read);
        settings.mode.args.join(" ")
    }

    #[test]
    fn the_arguments_loosen_nothing_that_the_config_says() {
        let read_only = "sandbox_mode = 'read-only'";
        let trusting = "projects.'/project'.trust_level = 'trusted'";
        let denying = "default_permissions = 'mine'\npermissions.mine.filesystem.'/key' = 'deny'";
        let cases = [
            (Access::Edit, "", read_only, "--sandbox workspace-write --ask-for-approval on-request"),
            (Access::Edit, trusting, read_only, "--sandbox read-only --ask-for-approval on-request"),
            (Access::Edit, "approval_policy.granular.rules = false", "", "--sandbox workspace-write"),
            (Access::Edit, denying, "", "--ask-for-approval on-request -c default_permissions=\"mine\""),
            (Access::Full, denying, "", "-c default_permissions=\"mine\""),
            (Access::Full, read_only, "", BYPASS),
        ];
        for (access, users, projects, expected) in cases {
            assert_eq!(args(access, users, projects), expected, "{users}");
        }
    }
}
