//! A manifest that a user has written: what it leaves out is filled in, and each mistake is named with its line.

use drover_protocol::domain::agent::Flag;
use drover_protocol::format::{json, toml_file};
use drover_protocol::{Code, Error, Result};

use crate::{Manifest, Wire};

/// Where a mistake is, as a JSON pointer; what it is; and the fix.
type Mistake = (String, String, String);

impl Manifest {
    pub fn written(file: &str, bytes: &[u8]) -> Result<Self> {
        let mut manifest = Self::parse(file, bytes)?;
        let keys = toml_file::keys(bytes);
        manifest.fill_in();
        let Some((pointer, problem, fix)) = unknown_key(&manifest, &keys)
            .or_else(|| manifest.first_mistake())
            .or_else(|| manifest.terminal.first_mistake())
        else {
            return Ok(manifest);
        };
        // What is missing is placed at the table that it belongs in.
        let around = keys.iter().filter(|(key, _)| format!("{pointer}/").starts_with(&format!("{key}/")));
        let line = around.max_by_key(|(key, _)| key.len()).map_or(1, |(_, line)| *line);
        Err(Error::new(Code::BadFile, format!("{file}:{line}: {problem}")).hint(fix))
    }

    fn fill_in(&mut self) {
        if self.is_terminal() {
            return;
        }
        let mut plain = Self::plain_acp();
        plain.modes.retain(|plain| self.modes.iter().all(|own| own.access != plain.access));
        for mode in self.modes.iter_mut().filter(|mode| mode.description.is_empty()) {
            mode.description = mode.access.plain_mode().description;
        }
        let is_acp = self.wire == Wire::Acp;
        if is_acp {
            self.modes.extend(plain.modes);
        }
        for flag in Flag::ALL {
            let usual = match flag {
                Flag::HasAccounts => !self.account.variable.is_empty(),
                Flag::ReadsSkills => self.skills.is_some(),
                _ => flag == Flag::Structured || is_acp && plain.capabilities.has(flag),
            };
            if !self.capabilities.iter().any(|(name, _)| name == flag.name()) {
                self.capabilities.set(flag, usual);
            }
        }
    }

    fn first_mistake(&self) -> Option<Mistake> {
        let has = |flag| self.capabilities.has(flag);
        let is_shell_line =
            |word: &String| word.starts_with('-') && word.split('=').next().is_some_and(|flag| flag.contains(' '));
        let is_rooted = |path: &String| path.starts_with(['/', '~', '$']);
        let leaves = |path: &String| path.starts_with('/') || path.split('/').any(|part| part == "..");
        let names = &self.binary.names;
        let account = &self.account;
        let checks = [
            (
                self.wire == Wire::Fake,
                "/wire",
                "the wire \"fake\" is only for drover's built-in test agent",
                "write: wire = \"acp\"",
            ),
            (
                names.iter().all(String::is_empty),
                "/binary/names",
                "it names no program",
                "under [binary], write: names = [\"my-agent\"]",
            ),
            (
                names.iter().any(|name| name.contains(' ') && !name.contains('/')),
                "/binary/names",
                "a program's name holds a space",
                "its arguments go in args, under [launch]",
            ),
            (
                names.iter().any(|name| name.contains('/') && !is_rooted(name)),
                "/binary/names",
                "a program's path is relative",
                "start it with / or ~",
            ),
            (
                self.launch.args.iter().any(is_shell_line),
                "/launch/args",
                "the agent starts without a shell, so a string with spaces is one argument",
                "give each its own string, as in: args = [\"--acp\", \"--quiet\"]",
            ),
            (
                self.mode("ask").is_err(),
                "/mode",
                "it has no ask mode, which is the default",
                "add a [[mode]] with: access = \"ask\"",
            ),
            (
                self.skills.iter().any(|folder| !is_rooted(folder)),
                "/skills",
                "the folder of skills is relative",
                "start it with / or ~",
            ),
            (
                has(Flag::ReadsSkills) && self.skills.is_none(),
                "/capabilities/reads_skills",
                "reads_skills needs a folder of skills",
                "at the top, write: skills = \"~/.my-agent/skills\"",
            ),
            (
                has(Flag::HasAccounts) && account.variable.is_empty(),
                "/capabilities/has_accounts",
                "has_accounts needs a variable that points the agent at an account's folder",
                "under [account], write: variable = \"MY_AGENT_HOME\"",
            ),
            (
                account.shared.iter().chain(&account.conversation).chain(&account.dir_file).any(leaves),
                "/account",
                "a path leads out of the account's folder",
                "write it relative to that folder, without ..",
            ),
            (
                has(Flag::CanSwitchAccounts) && account.conversation.is_empty(),
                "/capabilities/can_switch_accounts",
                "can_switch_accounts needs the files of a conversation",
                "under [account], write: conversation = [\"chats/{id}.json\"]",
            ),
        ];
        let (_, pointer, problem, fix) = checks.into_iter().find(|(is_wrong, ..)| *is_wrong)?;
        Some((pointer.to_owned(), problem.to_owned(), fix.to_owned()))
    }
}

/// A key is known if it is still there when the manifest is written out again.
fn unknown_key(manifest: &Manifest, keys: &[(String, usize)]) -> Option<Mistake> {
    let whole = json::to_value(manifest);
    keys.iter().find_map(|(pointer, _)| {
        let (table, key) = pointer.rsplit_once('/')?;
        let known: Vec<&str> = match table {
            "/capabilities" | "/fallback/capabilities" | "/binary/help_has" => Flag::ALL.map(Flag::name).into(),
            _ if whole.pointer(pointer).is_some() => return None,
            _ => whole.pointer(table)?.as_object()?.keys().map(String::as_str).collect(),
        };
        let fix = format!("use one of: {}", known.join(", "));
        (!known.contains(&key)).then(|| (pointer.clone(), format!("unknown key \"{key}\""), fix))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::SOURCES;

    const LEAST: &str = "version = 1\n\n[binary]\nnames = [\"mine\"]\n";

    #[test]
    fn the_least_manifest_is_a_plain_acp_agent_also_when_saved_on_windows() {
        let saved = format!("\u{feff}{}\r\n", LEAST.replace('\n', "\r\n"));
        let plain = Manifest::acp("", "mine", &[]);
        let plain = Manifest { capabilities: plain.capabilities.complete(), ..plain };
        assert_eq!(Manifest::written("m.toml", saved.as_bytes()).unwrap(), plain);
    }

    #[test]
    fn a_copy_of_a_builtin_is_accepted() {
        for source in SOURCES.iter().filter(|source| !source.contains("wire = \"fake\"")) {
            Manifest::written("m.toml", source.as_bytes()).unwrap();
        }
    }

    #[test]
    fn a_mistake_has_its_line_and_its_fix() {
        let cases = [
            ("folder = []", "m.toml:5: unknown key \"folder\"", "folders"),
            ("[lanch]\nargs = []", "m.toml:5: unknown key \"lanch\"", "launch"),
            ("[launch]\nargs = \"--acp\"", "m.toml:6: invalid type", "correct"),
            ("[launch]\nargs = [\"--acp --quiet\"]", "m.toml:6: the agent starts without a shell", "own string"),
            ("[capabilities]\n\ncan_fly = true", "m.toml:7: unknown key \"can_fly\"", "can_ask"),
            ("[capabilities]\nhas_accounts = true", "m.toml:6: has_accounts needs a variable", "[account]"),
            (
                "[[mode]]\naccess = \"ask\"\n[[mode]]\naccess = \"plan\"\nname = \"x\"",
                "m.toml:9: unknown key",
                "native",
            ),
            ("[[mode]]\naccess = \"yolo\"", "m.toml:6: unknown variant `yolo`", "correct"),
            ("[account]\nshared = [\"../x\"]", "m.toml:5: a path leads out", "relative"),
        ];
        for (more, start, fix) in cases {
            let error = Manifest::written("m.toml", format!("{LEAST}{more}").as_bytes()).unwrap_err();
            assert!(error.message.starts_with(start) && error.hint.as_ref().unwrap().contains(fix), "{error:?}");
        }
        assert_eq!(Manifest::written("m.toml", b"version = 1").unwrap_err().message, "m.toml:1: it names no program");
    }
}
