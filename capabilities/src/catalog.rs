//! The agents that drover knows out of the box.

use std::sync::LazyLock;

use drover_protocol::domain::agent::Flag;
use drover_protocol::{Code, Error, Result};

use crate::Manifest;

pub(crate) const SOURCES: &[&str] = &[
    include_str!("../manifests/claude.toml"),
    include_str!("../manifests/codex.toml"),
    include_str!("../manifests/opencode.toml"),
    include_str!("../manifests/gemini.toml"),
    include_str!("../manifests/qwen.toml"),
    include_str!("../manifests/copilot.toml"),
    include_str!("../manifests/kimi.toml"),
    include_str!("../manifests/hermes.toml"),
    include_str!("../manifests/claude-agent-acp.toml"),
    include_str!("../manifests/codex-acp.toml"),
    include_str!("../manifests/cursor.toml"),
    include_str!("../manifests/antigravity.toml"),
    include_str!("../manifests/kiro.toml"),
    include_str!("../manifests/pi.toml"),
    include_str!("../manifests/shell.toml"),
    include_str!("../manifests/fake.toml"),
];

pub fn builtin() -> &'static [Manifest] {
    static PARSED: LazyLock<Vec<Manifest>> = LazyLock::new(|| {
        let parse = |source: &str| Manifest::parse("a built-in manifest", source.as_bytes());
        SOURCES.iter().map(|source| parse(source).expect("built-in manifests are tested")).collect()
    });
    &PARSED
}

/// The agent that plays scenarios.
pub fn bundled() -> &'static Manifest {
    builtin().iter().find(|manifest| manifest.is_bundled()).expect("built-in manifests are tested")
}

/// Refuses what `flag` rules out for `agent`, and names the agents that have it.
/// `action` completes "AGENT can't …".
pub fn require(agent: &Manifest, flag: Flag, action: &str) -> Result<()> {
    if agent.capabilities.has(flag) {
        return Ok(());
    }
    let able: Vec<&str> = builtin()
        .iter()
        .filter(|other| other.capabilities.has(flag) && other.name != agent.name)
        .map(|other| other.name.as_str())
        .collect();
    let hint = if able.is_empty() {
        "no built-in agent can do that".to_owned()
    } else {
        format!("use an agent that can: {}", able.join(", "))
    };
    let message =
        format!("{} can't {action}: this agent doesn't support that (capability {})", agent.name, flag.name());
    Err(Error::new(Code::Unsupported, message).hint(hint))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Access;

    #[test]
    fn every_builtin_has_the_portable_modes_and_only_known_flags() {
        for manifest in builtin() {
            assert!(!manifest.name.is_empty(), "the manifest of {:?} needs a name", manifest.binary.names);
            let lists_flags = manifest.is_terminal() || manifest.capabilities.has(Flag::Structured);
            assert!(lists_flags, "{} has to list its flags under [capabilities]", manifest.name);
            // An agent that can't ask can't be held to every mode.
            let has_all = !manifest.is_terminal() && manifest.capabilities.has(Flag::CanAsk);
            for access in Access::ALL.into_iter().filter(|access| has_all || *access == Access::Ask) {
                assert_eq!(manifest.mode(access.name()).unwrap().access, access, "{}", manifest.name);
            }
            for (name, _) in manifest.capabilities.iter() {
                assert!(Flag::ALL.iter().any(|flag| flag.name() == name), "{}: {name}", manifest.name);
            }
        }
    }

    #[test]
    fn a_refusal_names_the_flag_and_who_has_it() {
        let mut limited = Manifest::acp("mine", "mine", &[]);
        limited.capabilities.set(Flag::CanResume, false);
        let error = require(&limited, Flag::CanResume, "resume").unwrap_err();
        assert_eq!(error.message, "mine can't resume: this agent doesn't support that (capability can_resume)");
        assert!(error.hint.unwrap().contains("claude, codex"));
    }
}
