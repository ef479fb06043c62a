//! Reads and checks a scenario file. This is apart from `config::scenario` because the check parses the events that
//! a scenario emits, and an event can itself hold a scenario.

use crate::config::scenario::{SCENARIO_VERSION, Scenario, Step};
use crate::domain::agent::Flag;
use crate::format::{json, toml_file};
use crate::session::event::is_agent_event;
use crate::{Code, Error, Result};

impl Scenario {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let scenario: Self = toml_file::parse(file, bytes, SCENARIO_VERSION)?;
        match scenario.first_mistake() {
            None => Ok(scenario),
            Some((at, message, hint)) => {
                Err(toml_file::locate(file, bytes, &at, Error::new(Code::BadFile, message).hint(hint)))
            }
        }
    }

    fn first_mistake(&self) -> Option<(String, String, &'static str)> {
        let is_outside = |path: &&String| path.starts_with('/') || path.split('/').any(|part| part == "..");
        if let Some(path) = self.files.keys().find(is_outside) {
            return Some(("/files".to_owned(), format!("{path} is outside the scratch folder"), "use a relative path"));
        }
        if let Some(name) = self.without.iter().find(|name| Flag::ALL.iter().all(|flag| flag.name() != *name)) {
            return Some((
                "/without".to_owned(),
                format!("there is no capability called {name:?}"),
                "drover agents --json lists them",
            ));
        }
        self.steps().find_map(|(at, step)| match step {
            Step::Emit(event) if !json::parse_outside(event.as_bytes()).is_ok_and(|body| is_agent_event(&body)) => {
                Some((at, "an agent can't send that event".to_owned(), "copy one from drover log --json"))
            }
            Step::Quietly(inner) if !matches!(**inner, Step::Write { .. } | Step::Edit { .. }) => {
                Some((at, "quietly works only with a write or an edit".to_owned(), "remove quietly"))
            }
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "version = 1\n[[turn]]\nprompt = \"hi\"\nsteps = [{ run = \"\"\"\na\nb\"\"\" }]\n";

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let saved = format!("\u{feff}\r\n{}\r\n\r\n", CLEAN.replace('\n', "\r\n"));
        let scenario = Scenario::parse("s.toml", saved.as_bytes()).unwrap();
        assert_eq!(scenario, Scenario::parse("s.toml", CLEAN.as_bytes()).unwrap());
        assert_eq!(scenario.turns[0].steps, [Step::Run("a\nb".into())]);
    }

    #[test]
    fn mistakes_name_their_cause() {
        let cases: [(&[u8], Code, &str); 5] = [
            (b"version = 1\n[[turn]]\nsteps = [{ sya = \"x\" }]", Code::BadFile, "s.toml:3: unknown variant `sya`"),
            (b"version = 1\n\nname = ", Code::BadFile, "s.toml:3:"),
            (b"name = \"x\"", Code::BadFile, "doesn't say its version"),
            (b"version = 2\nnovelty = 1", Code::NewerFormat, "has version 2"),
            (b"\xff\xfev\0", Code::BadFile, "not UTF-8"),
        ];
        for (bytes, code, part) in cases {
            let error = Scenario::parse("s.toml", bytes).unwrap_err();
            assert!(error.code == code && error.message.contains(part), "{error:?}");
        }
    }
}
