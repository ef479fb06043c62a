//! `{{…}}` in a workflow's texts. A value that is filled in is not expanded again.

/// What a later step may ask of an earlier one.
pub const FIELDS: [&str; 10] =
    ["output", "stderr", "state", "exit_code", "diff", "session", "machine", "dir", "passed", "failed"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reference<'a> {
    Input(&'a str),
    Step {
        name: &'a str,
        field: &'a str,
    },
    Item,
    /// Why the try before this one failed.
    Failure,
    Unknown(&'a str),
}

impl<'a> Reference<'a> {
    fn of(path: &'a str) -> Self {
        match path.split('.').collect::<Vec<_>>()[..] {
            ["inputs", name] => Self::Input(name),
            ["steps", name, field] => Self::Step { name, field },
            ["item"] => Self::Item,
            ["failure"] => Self::Failure,
            _ => Self::Unknown(path),
        }
    }

    pub fn step(self) -> Option<&'a str> {
        if let Self::Step { name, .. } = self { Some(name) } else { None }
    }
}

enum Part<'a> {
    Text(&'a str),
    /// Written `{{{{`.
    Braces,
    Path(&'a str),
}

/// Braces that no letter follows, as in Go's `{{.Id}}`, are text.
fn parts(mut text: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some((before, after)) = text.split_once("{{") {
        parts.push(Part::Text(before));
        let (part, rest) = match (after.strip_prefix("{{"), after.trim_start()) {
            (Some(rest), _) => (Part::Braces, rest),
            (_, inside) if inside.starts_with(char::is_alphabetic) => match inside.split_once("}}") {
                Some((path, rest)) => (Part::Path(path.trim_end()), rest),
                None => (Part::Path(&text[before.len()..]), ""),
            },
            _ => (Part::Text("{{"), after),
        };
        parts.push(part);
        text = rest;
    }
    parts.push(Part::Text(text));
    parts
}

pub fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    parts(text)
        .into_iter()
        .filter_map(|part| if let Part::Path(path) = part { Some(Reference::of(path)) } else { None })
}

pub fn fill(text: &str, value_of: impl Fn(Reference) -> String) -> String {
    let filled = |part| match part {
        Part::Text(text) => text.to_owned(),
        Part::Braces => "{{".to_owned(),
        Part::Path(path) => value_of(Reference::of(path)),
    };
    parts(text).into_iter().map(filled).collect()
}

/// The same template, with no spaces inside its braces.
pub(super) fn without_inner_spaces(text: &str) -> String {
    let tight = |part| match part {
        Part::Text(text) => text.to_owned(),
        Part::Braces => "{{{{".to_owned(),
        Part::Path(path) => ["{{", path, "}}"].concat(),
    };
    parts(text).into_iter().map(tight).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::workflow::Texts;

    #[test]
    fn only_references_are_filled_in() {
        for (text, filled) in
            [("a {{ item }}b", "a Xb"), ("{{.Id}} {{}}", "{{.Id}} {{}}"), ("{{{{item}} {{item}}", "{{item}} X")]
        {
            assert_eq!(fill(text, |_| "X".to_owned()), filled);
        }
    }

    proptest::proptest! {
        #[test]
        fn any_value_stays_one_word(value in "(.|[ '\"\n]|\\{\\{item\\}\\})*") {
            let words = Texts::One("echo {{ steps.a.output }} 'x {{item}}'".into()).words().unwrap();
            let filled: Vec<String> = words.iter().map(|word| fill(word, |_| value.clone())).collect();
            proptest::prop_assert_eq!(filled, ["echo".to_owned(), value.clone(), format!("x {value}")]);
        }
    }
}
