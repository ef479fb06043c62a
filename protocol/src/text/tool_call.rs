//! A tool call in a few words, the same for every face and for notifications.

use serde_json::Value;

use crate::domain::ask::WARNING;

/// The inputs that say the most about a call, in that order.
const SUBJECTS: [&str; 7] = ["command", "file_path", "pattern", "url", "query", "description", "path"];

/// What the call is about, such as its command or its file. Paths inside `dir` are relative to it.
pub fn subject(name: &str, input: &Value, dir: &str) -> String {
    let known = SUBJECTS.into_iter().find_map(|key| Some((key, input[key].as_str()?)));
    let needs_no_subject = has_body(name, input)
        || input.get("questions").is_some()
        || input.as_object().is_some_and(|input| input.is_empty());
    let subject = match known.filter(|_| !name.starts_with("mcp__")) {
        Some(("file_path" | "path", path)) => path.strip_prefix(&format!("{dir}/")).unwrap_or(path).to_owned(),
        Some((_, subject)) => subject.to_owned(),
        None if needs_no_subject => String::new(),
        None => input.to_string(),
    };
    subject.trim_end().to_owned()
}

/// One line. It ends in an ellipsis if the call has more to show.
pub fn headline(name: &str, input: &Value, dir: &str) -> String {
    let subject = subject(name, input, dir);
    let first_line = subject.split('\n').next().unwrap_or_default();
    let has_more = subject.contains('\n') || has_body(name, input) || input[WARNING].is_string();
    let line = format!("{name} {first_line}");
    format!("{}{}", line.trim_end(), if has_more { " …" } else { "" })
}

/// Whether it has a file's content, a diff, a list of tasks or a plan.
fn has_body(name: &str, input: &Value) -> bool {
    let has_text = |key: &str| input[key].as_str().is_some_and(|text| !text.is_empty());
    let items = |key: &str| input[key].as_array().map_or(&[][..], Vec::as_slice);
    match name {
        "Write" => has_text("content"),
        "Edit" => changes_a_line(input),
        "MultiEdit" => items("edits").len() > 1 || items("edits").iter().any(changes_a_line),
        "TodoWrite" => !items("todos").is_empty(),
        _ => has_text("plan"),
    }
}

fn changes_a_line(edit: &Value) -> bool {
    let lines = |key: &str| edit[key].as_str().unwrap_or_default().lines();
    lines("old_string").ne(lines("new_string"))
}
