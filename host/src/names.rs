//! The names and ids that users type.

use drover_protocol::{Code, Error, Result};

const LONGEST_NAME: usize = 64;

/// A name is typed in commands and shown in hints, so it is one plain word.
pub fn check_name(kind: &str, name: &str) -> Result<()> {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_./@+".contains(letter));
    if is_plain && (1..=LONGEST_NAME).contains(&name.chars().count()) && !name.starts_with('-') {
        return Ok(());
    }
    let shown: String = name.chars().take(2 * LONGEST_NAME).collect();
    Err(Error::new(Code::Usage, format!("{shown:?} can't be the name of {kind}"))
        .hint(format!("use up to {LONGEST_NAME} letters, digits and - _ . / @ +, with no - in front")))
}

/// Whether `typed` is the start of `id`, in either case.
pub fn starts_id(typed: &str, id: &str) -> bool {
    !typed.is_empty() && id.get(..typed.len()).is_some_and(|start| start.eq_ignore_ascii_case(typed))
}

pub fn ambiguous(typed: &str, kind: &str, candidates: impl Iterator<Item = String>) -> Error {
    let candidates: Vec<String> = candidates.take(10).collect();
    Error::new(Code::Ambiguous, format!("\"{typed}\" fits more than one {kind}\n{}", candidates.join("\n")))
        .hint("give its id")
}
