//! Reads the TOML files that users write, with errors that name the line.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use crate::format::limits::MAX_TOML_BYTES;
use crate::{Code, Error, Result};

#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

/// Parses a TOML file whose format is at `version`. Errors name `file` and the line.
pub fn parse<T: DeserializeOwned>(file: &str, bytes: &[u8], version: u32) -> Result<T> {
    if bytes.len() > MAX_TOML_BYTES {
        let message = format!("{file} is larger than {} MiB", MAX_TOML_BYTES >> 20);
        return Err(Error::new(Code::TooLarge, message).hint("split it into several files"));
    }
    let text = std::str::from_utf8(bytes)
        .map_err(|_| Error::new(Code::BadFile, format!("{file} is not UTF-8 text")).hint("save it as UTF-8"))?;
    let text = normalize(text);
    match deserialize::<Versioned>(file, &text)?.version {
        Some(found) if (1..=version).contains(&found) => deserialize(file, &text),
        Some(found) if found > version => {
            let message = format!("{file} has version {found}, and this drover reads up to {version}");
            Err(Error::new(Code::NewerFormat, message).hint("upgrade drover"))
        }
        _ => Err(Error::new(Code::BadFile, format!("{file} doesn't say its version"))
            .hint(format!("make its first line: version = {version}"))),
    }
}

/// TOML keeps a CR inside a multi-line string, where it would change a script's meaning.
fn normalize(text: &str) -> String {
    text.trim_start_matches('\u{feff}').trim_end_matches('\r').replace("\r\n", "\n")
}

/// The JSON pointer of each key in a file that parses, with its line, in the file's order.
pub fn keys(bytes: &[u8]) -> Vec<(String, usize)> {
    fn walk(pointer: &str, value: &DeValue, found: &mut Vec<(String, usize)>) {
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            walk(&format!("{pointer}/{index}"), item.get_ref(), found);
        }
        for (key, field) in value.as_table().into_iter().flatten() {
            let pointer = format!("{pointer}/{}", key.get_ref().replace('~', "~0").replace('/', "~1"));
            found.push((pointer.clone(), key.span().start));
            walk(&pointer, field.get_ref(), found);
        }
    }
    let text = normalize(&String::from_utf8_lossy(bytes));
    let mut found = Vec::new();
    if let Ok(table) = DeTable::parse(&text) {
        walk("", &DeValue::Table(table.into_inner()), &mut found);
    }
    found.sort_by_key(|(_, offset)| *offset);
    let breaks: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    found.into_iter().map(|(pointer, offset)| (pointer, breaks.partition_point(|&at| at < offset) + 1)).collect()
}

/// Puts the line of the key at `pointer` in front of an error, or that of the nearest key around it.
pub fn locate(file: &str, bytes: &[u8], mut pointer: &str, error: Error) -> Error {
    let keys = keys(bytes);
    let line = loop {
        let is_in_it =
            |key: &str| key.strip_prefix(pointer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        match (keys.iter().find(|(key, _)| is_in_it(key)), pointer.rsplit_once('/')) {
            (None, Some((outer, _))) => pointer = outer,
            (found, _) => break found.map_or(1, |(_, line)| *line),
        }
    };
    Error { message: format!("{file}:{line}: {error}"), ..error }
}

fn deserialize<T: DeserializeOwned>(file: &str, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|cause| {
        let before = &text.as_bytes()[..cause.span().map_or(0, |span| span.start.min(text.len()))];
        let line = memchr::memchr_iter(b'\n', before).count();
        let source: String = text.lines().nth(line).unwrap_or_default().trim().chars().take(120).collect();
        Error::new(Code::BadFile, format!("{file}:{}: {}\n{source}", line + 1, cause.message()))
            .hint("correct that line")
    })
}
