//! The tools that have shims in this session.

use drover_protocol::Env;
use drover_protocol::domain::access::{GuardedTool, SHIMS_VARIABLE};
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::content::Block;
use drover_protocol::session::event::{Body, System};

use super::Session;

/// In the folder of the shims.
pub(crate) const BASH_ENV_FILE: &str = ".bash_env";

/// Keeps bash's start-up files from putting a real tool before its shim.
pub(super) fn keep_shims_first(env: &mut Env) {
    // At the top level under sshd, `bash -c` reads .bashrc.
    env.entry("SHLVL".to_owned()).or_insert_with(|| "1".to_owned());
    // Bash expands this value, so a path in it would not stay text.
    let ours = format!("${{{SHIMS_VARIABLE}:+${SHIMS_VARIABLE}/{BASH_ENV_FILE}}}");
    if let Some(users) = env.insert("BASH_ENV".to_owned(), ours.clone()).filter(|earlier| *earlier != ours) {
        env.insert("DROVER_BASH_ENV".to_owned(), users);
    }
}

impl Session {
    pub(super) fn guard(&mut self, tools: Vec<GuardedTool>) {
        if tools == self.summary().guarded {
            return;
        }
        // Only a new process has other variables or arguments.
        let env = self.agent_env();
        let changed = tools.iter().chain(&self.summary().guarded);
        let matters = changed.flat_map(|tool| &tool.variables).any(|name| env.contains_key(name))
            || !self.config.manifest.launch.shim_args.is_empty();
        if let Some(agent) =
            self.agent.as_mut().filter(|_| matters && self.config.manifest.capabilities.has(Flag::CanResume))
        {
            agent.has_stale_env = true;
        }
        self.encoder.write(Body::System(System::Guarded { tools }));
    }

    /// What to say of an event that calls a guarded tool by its path.
    pub(super) fn bypasses_in(&self, event: &Body) -> Vec<Body> {
        let Body::Assistant { message, .. } = event else { return Vec::new() };
        let guarded = &self.summary().guarded;
        if guarded.is_empty() {
            return Vec::new();
        }
        let commands = message.content.iter().filter_map(|block| {
            if let Block::ToolUse { input, .. } = block { input["command"].as_str() } else { None }
        });
        let shims = self.environment.broker.as_ref().map(|broker| &broker.shims);
        let paths = commands
            .flat_map(|command| called_by_path(command, guarded))
            .filter(|path| shims.is_none_or(|shims| !path.starts_with(shims)));
        paths
            .map(|path| {
                Body::notice(format!(
                    "the agent calls {path} by its path, which goes around drover's shim and its audit"
                ))
            })
            .collect()
    }
}

/// The guarded tools that a shell command calls by path. This is a heuristic for a warning, and no security barrier.
fn called_by_path<'a>(command: &'a str, guarded: &[GuardedTool]) -> Vec<&'a str> {
    const WRAPPERS: [&str; 12] =
        ["env", "exec", "command", "sudo", "time", "nohup", "xargs", "then", "do", "if", "else", "!"];
    let is_before = |word: &&str| {
        word.is_empty()
            || word.contains('=')
            || word.starts_with('-')
            || word.ends_with("sh") && !word.ends_with("ssh")
            || WRAPPERS.contains(word)
    };
    let programs = command
        .split([';', '&', '|', '(', '`', '{', '\n'])
        .filter_map(|part| part.split([' ', '\t', '"', '\'', ')']).find(|word| !is_before(word)));
    programs
        .filter(|program| program.rsplit_once('/').is_some_and(|(_, name)| guarded.iter().any(|it| it.tool == name)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_in_the_place_of_a_program_is_flagged() {
        let guarded = ["gh", "ssh"].map(|tool| GuardedTool { tool: tool.into(), variables: Vec::new() });
        let cases = [
            ("/usr/bin/gh pr list", Some("/usr/bin/gh")),
            ("cd x && A=b env -i '/opt/gh' api", Some("/opt/gh")),
            ("/bin/bash -lc \"echo $(./bin/ssh web)\"", Some("./bin/ssh")),
            ("gh pr list", None),
            ("ls /etc/ssh ~/.config/gh", None),
            ("/usr/bin/aws s3 ls", None),
        ];
        for (command, path) in cases {
            assert_eq!(called_by_path(command, &guarded).first().copied(), path, "{command}");
        }
    }
}
