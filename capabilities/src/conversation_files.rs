//! The files that hold an agent's conversation, which `move` takes along.

use std::path::{Path, PathBuf};

use crate::Isolation;

/// Whether an id can be part of a path, or an argument.
pub fn is_plain_id(id: &str) -> bool {
    !id.is_empty() && !id.starts_with('-') && id.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
}

impl Isolation {
    /// With `{id}` and `{id8}` filled in.
    pub fn patterns<'a>(&'a self, native_ids: &'a [String]) -> impl Iterator<Item = String> + 'a {
        native_ids.iter().filter(|id| is_plain_id(id)).flat_map(|id| {
            let short = id.get(..8).unwrap_or(id);
            self.conversation.iter().map(move |file| file.replace("{id}", id).replace("{id8}", short))
        })
    }

    /// The folder that holds every `{dir}`.
    pub fn parent_of_dirs(&self) -> Option<&str> {
        self.conversation.iter().find_map(|pattern| Some(pattern.split_once("{dir}")?.0))
    }

    /// Where `file` belongs for a session in `dir`. None if it is no part of these conversations.
    pub fn placed(&self, file: &Path, native_ids: &[String], dir: &str) -> Option<PathBuf> {
        let slug: String = dir
            .encode_utf16()
            .map(|unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from))
            .collect();
        self.placed_in(file, native_ids, &slug)
    }

    /// Like [`Self::placed`], with `slug` for `{dir}`.
    pub fn placed_in(&self, file: &Path, native_ids: &[String], slug: &str) -> Option<PathBuf> {
        self.patterns(native_ids).find_map(|pattern| {
            let mut parts = file.iter();
            let mut placed = PathBuf::new();
            for wanted in pattern.split('/') {
                let part = parts.next()?.to_str()?;
                match wanted.split_once('*') {
                    _ if wanted == "{dir}" => placed.push(slug),
                    Some((start, end)) if part.starts_with(start) && part.ends_with(end) => placed.push(part),
                    None if part == wanted => placed.push(part),
                    _ => return None,
                }
            }
            placed.extend(parts);
            Some(placed)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_of_the_conversation_has_a_place() {
        let files = ["projects/{dir}/{id}", "days/*/log-*-{id}.jsonl", "short/{id8}"].map(String::from).into();
        let portable = Isolation { conversation: files, ..Isolation::default() };
        let ids = ["c1", "0123456789", "../auth.json", ""].map(String::from);
        let cases = [
            ("projects/-old/c1/sub/a.jsonl", Some("projects/-new-d-r/c1/sub/a.jsonl")),
            ("days/25/log-9-c1.jsonl", Some("days/25/log-9-c1.jsonl")),
            ("days/25/log-9-c2.jsonl", None),
            ("projects/-old/../auth.json", None),
            ("short/01234567", Some("short/01234567")),
            ("auth.json", None),
        ];
        for (file, place) in cases {
            assert_eq!(portable.placed(file.as_ref(), &ids, "/new/dïr"), place.map(PathBuf::from), "{file}");
        }
    }
}
