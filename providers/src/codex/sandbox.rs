//! The sandbox for each mode, worked out from the user's own config. Whatever a client names replaces
//! theirs whole, so we name theirs, or one that is made from it and allows less.

use drover_capabilities::Access;
use drover_protocol::Extra;
use serde_json::{Value, json};

const READ_ONLY: &str = "read-only";
const WORKSPACE_WRITE: &str = "workspace-write";
const NO_SANDBOX: &str = "danger-full-access";

/// Codex refuses a cycle of profiles, but we may read the config before it does.
const MAX_PROFILE_DEPTH: usize = 32;

#[derive(Debug, Clone, PartialEq)]
pub enum Sandbox {
    /// A value of `sandbox_mode`.
    Mode(&'static str),
    /// A permission profile, with the profiles that we define for it.
    Profile { name: String, defined: Extra },
}

impl Sandbox {
    pub fn is_off(&self) -> bool {
        *self == Self::Mode(NO_SANDBOX)
    }

    /// False for a profile of the user's own, whose rules we don't evaluate.
    pub fn lets_the_project_be_written(&self) -> bool {
        match self {
            Self::Mode(mode) => *mode != READ_ONLY,
            Self::Profile { name, .. } => name == ":workspace",
        }
    }
}

/// Codex's config, with its layers merged.
#[derive(Debug, Default)]
pub struct UserConfig(pub Value);

impl UserConfig {
    /// The error says why no sandbox can be made.
    pub fn sandbox(&self, access: Access) -> Result<Sandbox, String> {
        match access {
            Access::Plan => self.read_only(),
            Access::Full if !self.chain().any(|profile| has_denial(&profile["filesystem"])) => {
                Ok(Sandbox::Mode(NO_SANDBOX))
            }
            Access::Ask | Access::Edit | Access::Full => Ok(self.for_work()),
        }
    }

    pub fn for_work(&self) -> Sandbox {
        match self.0["default_permissions"].as_str() {
            None if self.0["sandbox_mode"] == READ_ONLY => Sandbox::Mode(READ_ONLY),
            None | Some(":danger-full-access") => Sandbox::Mode(WORKSPACE_WRITE),
            Some(name) => Sandbox::Profile { name: name.to_owned(), defined: Extra::new() },
        }
    }

    /// A copy of the user's profile and of those that it extends, with no writing and no network.
    fn read_only(&self) -> Result<Sandbox, String> {
        let Some(own) = self.0["default_permissions"].as_str().filter(|name| !is_built_in(name)) else {
            return Ok(Sandbox::Mode(READ_ONLY));
        };
        let name_at = |depth: usize| format!("drover-read-only-{depth}");
        let mut defined = Extra::new();
        for (depth, profile) in self.chain().enumerate() {
            let parent = profile["extends"].as_str();
            let is_last = parent.is_none_or(is_built_in);
            let copy = json!({
                "extends": parent.map(|_| if is_last { ":read-only".to_owned() } else { name_at(depth + 1) }),
                "workspace_roots": profile["workspace_roots"],
                "filesystem": profile["filesystem"],
            });
            defined.insert(name_at(depth), without_writes(&copy));
            if is_last {
                return Ok(Sandbox::Profile { name: name_at(0), defined });
            }
        }
        Err(format!("its config doesn't hold all of the permission profile \"{own}\", so that can't be made read-only"))
    }

    /// The user's profile, and each that it extends, as far as the config defines them.
    fn chain(&self) -> impl Iterator<Item = &Value> {
        let named = |name: &Value| self.0["permissions"].get(name.as_str()?);
        std::iter::successors(named(&self.0["default_permissions"]), move |profile| named(&profile["extends"]))
            .take(MAX_PROFILE_DEPTH)
    }

    /// The field of `turn/start` that brings [`Self::for_work`] back. A policy there takes nothing from the config.
    pub fn turn_field(&self) -> (&'static str, Value) {
        let own = &self.0["sandbox_workspace_write"];
        match self.for_work() {
            Sandbox::Profile { name, .. } => ("permissions", name.into()),
            Sandbox::Mode(READ_ONLY) => ("sandboxPolicy", json!({"type": "readOnly"})),
            Sandbox::Mode(_) => {
                let mut policy = json!({"type": "workspaceWrite"});
                for (field, key) in [
                    ("writableRoots", "writable_roots"),
                    ("networkAccess", "network_access"),
                    ("excludeTmpdirEnvVar", "exclude_tmpdir_env_var"),
                    ("excludeSlashTmp", "exclude_slash_tmp"),
                ] {
                    if !own[key].is_null() {
                        policy[field] = own[key].clone();
                    }
                }
                ("sandboxPolicy", policy)
            }
        }
    }
}

/// What the user is told when `full` leaves the sandbox on.
pub fn kept_in_full(profile: &str) -> String {
    format!("your Codex permission profile \"{profile}\" denies some paths, so it also holds in the mode \"full\"")
}

fn is_built_in(profile: &str) -> bool {
    profile.starts_with(':')
}

fn has_denial(entry: &Value) -> bool {
    match entry {
        Value::Object(entries) => entries.values().any(has_denial),
        access => access == "deny" || access == "none",
    }
}

/// It also drops each null, which TOML lacks.
fn without_writes(entry: &Value) -> Value {
    match entry {
        Value::Object(entries) => {
            let given = entries.iter().filter(|(_, value)| !value.is_null());
            given.map(|(key, value)| (key, without_writes(value))).collect()
        }
        access if access == "write" => "read".into(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_profiles(profiles: Value) -> UserConfig {
        UserConfig(json!({"default_permissions": "mine", "permissions": profiles}))
    }

    #[test]
    fn the_read_only_copy_keeps_each_denial_and_no_write() {
        let config = with_profiles(json!({
            "mine": {"extends": "base", "filesystem": {"/cache": "write", "depth": null}, "network": {"enabled": true}},
            "base": {"extends": ":workspace", "filesystem": {":workspace_roots": {".": "write", ".env": "deny"}}},
        }));
        let Ok(Sandbox::Profile { name, defined }) = config.sandbox(Access::Plan) else { panic!("no profile") };
        let expected = json!({
            name: {"extends": "drover-read-only-1", "filesystem": {"/cache": "read"}},
            "drover-read-only-1": {"extends": ":read-only", "filesystem": {":workspace_roots": {".": "read", ".env": "deny"}}},
        });
        assert_eq!(json!(defined), expected);
        assert_eq!(config.sandbox(Access::Full), Ok(config.for_work()));
    }

    #[test]
    fn a_profile_that_is_missing_or_goes_in_a_circle_gets_no_copy() {
        for profiles in [json!(null), json!({"mine": {"extends": "gone"}}), json!({"mine": {"extends": "mine"}})] {
            assert!(with_profiles(profiles).sandbox(Access::Plan).is_err());
        }
    }

    #[test]
    fn only_full_runs_with_no_sandbox() {
        for config in [json!({"sandbox_mode": NO_SANDBOX}), json!({"default_permissions": ":danger-full-access"})] {
            let config = UserConfig(config);
            assert_eq!(Access::ALL.map(|access| config.sandbox(access).unwrap().is_off()), [false, false, false, true]);
        }
    }
}
