//! An SDK's permission modes, and its rules for the tools that need no callback.

use drover_protocol::domain::ask::{AskKind, AskRequest, WARNING};
use drover_protocol::{Code, Error, Result};

/// The strictest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PermissionMode {
    Plan,
    DontAsk,
    Default,
    AcceptEdits,
    Auto,
    Bypass,
}

/// Each with the SDK's name and drover's.
const MODES: [(PermissionMode, &str, &str); 6] = [
    (PermissionMode::Plan, "plan", "plan"),
    (PermissionMode::Default, "default", "ask"),
    (PermissionMode::DontAsk, "dontAsk", "ask"),
    (PermissionMode::AcceptEdits, "acceptEdits", "edit"),
    (PermissionMode::Auto, "auto", "auto"),
    (PermissionMode::Bypass, "bypassPermissions", "full"),
];

impl PermissionMode {
    pub fn parse(name: &str) -> Result<Self> {
        let found = MODES.iter().find(|(_, own, _)| *own == name).map(|(mode, ..)| *mode);
        found.ok_or_else(|| {
            Error::new(Code::UnknownMode, format!("there is no permission mode \"{name}\""))
                .hint(format!("use one of: {}", MODES.map(|(_, name, _)| name).join(", ")))
        })
    }

    pub fn of_session(mode: &str) -> Self {
        let found = MODES.iter().find(|(_, own, drovers)| [*own, *drovers].contains(&mode));
        found.map_or(Self::Default, |(mode, ..)| *mode)
    }

    fn names(self) -> (&'static str, &'static str) {
        MODES.iter().find(|(mode, ..)| *mode == self).map_or(("default", "ask"), |&(_, own, drovers)| (own, drovers))
    }

    pub fn name(self) -> &'static str {
        self.names().0
    }

    pub fn session_mode(self) -> &'static str {
        self.names().1
    }
}

/// A tool's name, and for `Bash` perhaps a command or the start of one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AllowRule {
    tool: String,
    command: Option<String>,
}

impl AllowRule {
    pub fn new(tool: &str, content: Option<&str>) -> Result<Self> {
        let command = content.filter(|content| !["", "*"].contains(content));
        let is_known = |command: &str| tool == "Bash" && !prefix_of(command).unwrap_or(command).contains('*');
        if let Some(pattern) = command.filter(|command| !is_known(command)) {
            return Err(Error::new(
                Code::Unsupported,
                format!("drover can't honour the rule {tool}({pattern}) of allowed_tools"),
            )
            .hint("name a whole tool, Bash(COMMAND) or Bash(PREFIX *); or decide in can_use_tool"));
        }
        Ok(Self { tool: tool.to_owned(), command: command.map(str::to_owned) })
    }

    /// Rules are set apart by commas or spaces, outside of their brackets.
    pub fn parse_list(mut list: &str) -> Result<Vec<Self>> {
        let mut rules = Vec::new();
        loop {
            list = list.trim_start_matches([',', ' ']);
            if list.is_empty() {
                return Ok(rules);
            }
            let (tool, rest) = list.split_at(list.find([',', ' ', '(']).unwrap_or(list.len()));
            let (content, rest) = match rest.strip_prefix('(') {
                Some(inside) => {
                    let open =
                        || Error::new(Code::Usage, format!("the rule {tool}({inside} of allowed_tools lacks its )"));
                    inside.split_once(')').map(|(content, rest)| (Some(content), rest)).ok_or_else(open)?
                }
                None => (None, rest),
            };
            rules.push(Self::new(tool, content)?);
            list = rest;
        }
    }

    pub fn covers(&self, ask: &AskRequest, session_dir: &str) -> bool {
        let name = ask.tool_name.as_str();
        let server = self.tool.strip_suffix("__*").unwrap_or(&self.tool);
        let is_of_server = server.strip_prefix("mcp__").is_some_and(|server| !server.contains("__"))
            && name.strip_prefix(server).is_some_and(|rest| rest.starts_with("__"));
        let is_named = name == self.tool || is_of_server || (self.tool == "Edit" && name == "MultiEdit");
        // An agent that warns and offers no lasting answer wants a decision each time.
        let needs_own_answer = !ask.input[WARNING].is_null() && ask.always_covers.is_none();
        if !is_named || ask.kind != AskKind::Permission || needs_own_answer {
            return false;
        }
        let Some(allowed) = &self.command else { return true };
        // In another folder the same words are another command.
        if ask.input["cwd"].as_str().is_some_and(|cwd| cwd != session_dir) {
            return false;
        }
        let command = ask.input["command"].as_str().unwrap_or_default();
        let Some(prefix) = prefix_of(allowed) else { return command == allowed };
        // The rest must not start another command, or write a file.
        let is_only_arguments = |rest: &str| {
            (rest.is_empty() || rest.starts_with(' '))
                && !rest.contains([';', '&', '|', '`', '$', '(', '<', '>', '\n', '\r'])
        };
        command.strip_prefix(prefix).is_some_and(is_only_arguments)
    }
}

fn prefix_of(pattern: &str) -> Option<&str> {
    pattern.strip_suffix(":*").or(pattern.strip_suffix(" *"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn allows(rules: &str, tool: &str, command: &str) -> bool {
        let ask = AskRequest::permission(tool, json!({"command": command}), None, false);
        AllowRule::parse_list(rules).unwrap().iter().any(|rule| rule.covers(&ask, "/farm"))
    }

    #[test]
    fn a_rule_covers_its_tool_or_its_command_and_no_more() {
        let cases = [
            ("Read,Bash", "Bash", "a && b", true),
            ("Read Write", "Bash", "ls", false),
            ("Bash(git log, then),Edit", "MultiEdit", "", true),
            ("Bash(npm test)", "Bash", "npm test", true),
            ("Bash(npm test)", "Bash", "npm test x", false),
            ("Bash(git log:*)", "Bash", "git log -3", true),
            ("Bash(git log *)", "Bash", "git log", true),
            ("Bash(git log *)", "Bash", "git logout", false),
            ("Bash(git log *)", "Bash", "git log; rm -r .", false),
            ("Bash(git log *)", "Bash", "git log $(rm -r .)", false),
            ("mcp__farm", "mcp__farm__count", "", true),
            ("mcp__farm__*", "mcp__farm__count", "", true),
            ("mcp__farm", "mcp__farmer__count", "", false),
            ("mcp__farm__count", "mcp__farm__count__all", "", false),
            ("mcp", "mcp__farm__count", "", false),
        ];
        for (rules, tool, command, expected) in cases {
            assert_eq!(allows(rules, tool, command), expected, "{rules} {tool} {command}");
        }
        for rules in ["Edit(src/**)", "Bash(git * main)", "Bash(git"] {
            assert_eq!(
                AllowRule::parse_list(rules).unwrap_err().message.matches("allowed_tools").count(),
                1,
                "{rules}"
            );
        }
    }

    #[test]
    fn a_warning_stops_a_rule_only_where_no_lasting_answer_is_on_offer() {
        let covers = |rule: &str, cwd: Option<&str>, always: Option<&str>| {
            let input = json!({"command": "make", "cwd": cwd, WARNING: "Outside the sandbox."});
            let ask = AskRequest::permission("Bash", input, None, false).with_always(always.map(Into::into));
            AllowRule::parse_list(rule).unwrap()[0].covers(&ask, "/farm")
        };
        assert!(covers("Bash", Some("/etc"), Some("make")) && covers("Bash(make)", Some("/farm"), Some("make")));
        assert!(!covers("Bash", None, None) && !covers("Bash(make)", Some("/etc"), Some("make")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_list_without_the_tool_allows_it(list in "(Read|Bas|h|é|[(), :*]){0,12}") {
            let ask = AskRequest::permission("Write", json!({}), None, false);
            prop_assert!(!AllowRule::parse_list(&list).unwrap_or_default().iter().any(|rule| rule.covers(&ask, "/farm")));
        }
    }
}
