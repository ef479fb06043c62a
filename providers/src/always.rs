//! The phrases that say what an `always` covers. The keeper allows a later ask that has the same phrase,
//! so a phrase must hold all that tells two calls apart.

use serde_json::Value;

/// Text of the agent's, marked so that it can't pass for a part of the phrase.
fn quoted(text: &str) -> String {
    if text.contains(|letter: char| letter == '`' || letter.is_control()) {
        return Value::from(text).to_string();
    }
    format!("`{text}`")
}

fn in_this_session(what: String) -> String {
    format!("{what}, in this session")
}

/// `dir` is where it runs, if that is not the session's folder.
pub(crate) fn command(command: &str, dir: Option<&str>) -> String {
    let place = dir.map(|dir| format!(" in {}", quoted(dir))).unwrap_or_default();
    in_this_session(format!("the command {}{place}", quoted(command)))
}

/// None unless `command` is the prefix followed by plain words, and so runs nothing else.
pub(crate) fn commands_starting_with(prefix: &str, command: &str) -> Option<String> {
    let rest = command.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with(' '))?;
    let is_plain = rest.chars().all(|letter| letter.is_alphanumeric() || " _-+=.,:/@".contains(letter));
    is_plain.then(|| in_this_session(format!("{} followed by any plain words", quoted(prefix))))
}

pub(crate) fn outside_the_sandbox(phrase: &str) -> String {
    format!("{phrase}, also outside the agent's sandbox")
}

pub(crate) fn edits_in_folder() -> String {
    in_this_session("ordinary file edits in the session's folder".to_owned())
}

/// None if no file is known.
pub(crate) fn edits_of<'a>(paths: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let mut paths: Vec<String> = paths.into_iter().map(quoted).collect();
    paths.sort();
    paths.dedup();
    (!paths.is_empty()).then(|| in_this_session(format!("edits of {}", paths.join(" and "))))
}

/// `rule` is in the agent's own syntax.
pub(crate) fn calls_matching(name: &str, rule: &str) -> String {
    in_this_session(format!("{} calls that match {}", quoted(name), quoted(rule)))
}

pub fn tool(name: &str) -> String {
    in_this_session(format!("every call of {}", quoted(name)))
}

pub(crate) fn call(name: &str, input: &Value) -> String {
    in_this_session(format!("{} with the input {input}", quoted(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_cannot_pass_for_another_phrase() {
        assert_eq!(command("make", Some("/a")), "the command `make` in `/a`, in this session");
        assert_ne!(command("make` in `/a", None), command("make", Some("/a")));
        assert_ne!(edits_of(["a` and `b"]), edits_of(["a", "b"]));
    }

    #[test]
    fn a_prefix_covers_only_plain_words() {
        let covers = |command| commands_starting_with("npm test", command);
        assert_eq!(covers("npm test").unwrap(), "`npm test` followed by any plain words, in this session");
        assert_eq!(covers("npm test -- --grep=a src/b.js"), covers("npm test"));
        for more in ["x", "; rm a", " && rm a", " > a", " $(rm a)", " `rm a`", "\nrm a", " | sh", " &", " *"] {
            assert_eq!(commands_starting_with("npm test", &format!("npm test{more}")), None, "{more}");
        }
    }
}
