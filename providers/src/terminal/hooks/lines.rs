//! Hooks in YAML and TOML, added and removed as whole lines.

use serde_json::Value;

use super::is_our_command;

/// Ends a key that is there only for our hooks.
const OURS: &str = " # for drover";

/// Goes in front of a line of the user's that says that there are no hooks.
const SET_ASIDE: &str = "# without drover: ";

struct Lines {
    mark: &'static str,
    line_break: &'static str,
    /// The last is empty if the text ends in a line break.
    all: Vec<String>,
}

impl Lines {
    fn of(text: &str) -> Self {
        let (mark, text) = text.strip_prefix('\u{feff}').map_or(("", text), |rest| ("\u{feff}", rest));
        let is_crlf = text.contains("\r\n") && text.matches("\r\n").count() == text.matches('\n').count();
        let line_break = if is_crlf { "\r\n" } else { "\n" };
        Self { mark, line_break, all: text.split(line_break).map(str::to_owned).collect() }
    }

    fn end(&self) -> usize {
        self.all.len() - usize::from(self.all.last().is_some_and(String::is_empty))
    }

    /// Where the lines that follow `head` and `belong` to it end, not counting blanks and comments there.
    fn end_of(&self, head: usize, belongs: impl Fn(&str) -> bool) -> usize {
        let said = self.all.iter().enumerate().skip(head + 1).filter(|(_, line)| !content(line).is_empty());
        said.take_while(|(_, line)| belongs(line)).last().map_or(head, |(last, _)| last) + 1
    }

    /// In YAML, the items of a list may stand right below their key.
    fn end_of_key(&self, key: usize) -> usize {
        let depth = indent(&self.all[key]);
        self.end_of(key, |line| indent(line) > depth || (indent(line) == depth && is_item(line)))
    }

    fn first_indent(&self, key: usize) -> Option<usize> {
        self.all[key + 1..self.end_of_key(key)].iter().find(|line| !content(line).is_empty()).map(|line| indent(line))
    }

    /// Finds the key among `within`, or adds it. One with an empty value is set aside for ours.
    fn key(&mut self, name: &str, depth: usize, within: std::ops::Range<usize>) -> Result<usize, String> {
        let value_in = |line: &str| {
            let (key, value) = content(line).split_once(':').filter(|_| indent(line) == depth)?;
            (key.trim().trim_matches(['"', '\'']) == name).then(|| value.trim().to_owned())
        };
        let at = match within.clone().find_map(|at| Some((at, value_in(&self.all[at])?))) {
            None => within.end,
            Some((at, value)) if value.is_empty() => return Ok(at),
            Some((at, value)) if ["{}", "[]", "null", "~"].contains(&value.as_str()) => {
                self.all[at].insert_str(0, SET_ASIDE);
                at + 1
            }
            Some((at, _)) => return Err(format!("line {} has {name} on one line; give each entry its own", at + 1)),
        };
        self.all.insert(at, format!("{}{name}:{OURS}", " ".repeat(depth)));
        Ok(at)
    }

    fn text(&self) -> String {
        self.mark.to_owned() + &self.all.join(self.line_break)
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// Without its comment.
fn content(line: &str) -> &str {
    if line.trim_start().starts_with('#') { "" } else { line.split(" #").next().unwrap_or(line).trim() }
}

fn is_item(line: &str) -> bool {
    content(line) == "-" || content(line).starts_with("- ")
}

pub fn add_to_yaml(text: &str, entries: &[(&str, Value)]) -> Result<String, String> {
    let mut lines = Lines::of(text);
    let first = lines.all.iter().find(|line| !["", "---"].contains(&content(line)));
    if first.is_some_and(|line| line.starts_with([' ', '{', '[', '-'])) || lines.all.iter().any(|line| line == "...") {
        return Err("it is not a YAML mapping with a key to a line".to_owned());
    }
    let hooks = lines.key("hooks", 0, 0..lines.end())?;
    if lines.all[hooks + 1..lines.end_of_key(hooks)]
        .iter()
        .find(|line| !content(line).is_empty())
        .is_some_and(|line| is_item(line))
    {
        return Err("hooks is not a mapping".to_owned());
    }
    for (event, command) in entries {
        let depth = lines.first_indent(hooks).unwrap_or(2);
        let key = lines.key(event, depth, hooks + 1..lines.end_of_key(hooks))?;
        let margin = " ".repeat(lines.first_indent(key).unwrap_or(depth + 2));
        lines.all.insert(lines.end_of_key(key), format!("{margin}- command: {command}"));
    }
    Ok(lines.text())
}

pub fn remove_from_yaml(text: &str) -> String {
    let mut lines = Lines::of(text);
    for at in (0..lines.all.len()).rev() {
        let Some(line) = lines.all.get(at) else { continue };
        // The agent may have written the file anew, and folded the command.
        let depth = indent(line);
        let is_command = content(line).starts_with("- command:");
        if is_command {
            let end = lines.end_of(at, |line| indent(line) > depth);
            if is_our_command(&lines.all[at..end].concat()) {
                lines.all.drain(at..end);
            }
        } else if line.ends_with(OURS) && lines.end_of_key(at) == at + 1 {
            lines.all.remove(at);
            if let Some(before) = at.checked_sub(1)
                && let Some(own) = lines.all[before].strip_prefix(SET_ASIDE)
            {
                lines.all[before] = own.to_owned();
            }
        }
    }
    lines.text()
}

pub fn add_to_toml(text: &str, entries: &[(&str, Value)]) -> Result<String, String> {
    let mut lines = Lines::of(text);
    let mut top = lines.all.iter_mut().take_while(|line| !line.starts_with('['));
    if let Some(line) = top.find(|line| content(line).replace(' ', "") == "hooks=[]") {
        line.insert_str(0, SET_ASIDE);
    }
    let table = |(event, command): &(&str, Value)| {
        ["[[hooks]]".to_owned(), format!("event = \"{event}\""), format!("command = {command}")]
    };
    lines.all.splice(lines.end()..lines.end(), entries.iter().flat_map(table));
    let refusal = |cause: toml::de::Error| format!("it takes no [[hooks]] table: {}", cause.message());
    toml::from_str::<toml::Table>(&lines.all.join("\n")).map(|_| lines.text()).map_err(refusal)
}

pub fn remove_from_toml(text: &str) -> String {
    let mut lines = Lines::of(text);
    let is_head = |line: &str| content(line) == "[[hooks]]";
    for at in (0..lines.all.len()).rev() {
        if lines.all.get(at).is_some_and(|line| is_head(line)) {
            let end = lines.end_of(at, |line| !content(line).starts_with('['));
            if lines.all[at..end].iter().any(|line| is_our_command(content(line))) {
                lines.all.drain(at..end);
            }
        }
    }
    if !lines.all.iter().any(|line| is_head(line)) {
        for line in lines.all.iter_mut().filter(|line| line.starts_with(SET_ASIDE)) {
            line.replace_range(..SET_ASIDE.len(), "");
        }
    }
    lines.text()
}
