//! Hides secrets: values that we know, and values shaped like a service's token.

use std::borrow::Cow;

use serde_json::Value;

pub const MASK: &str = "[masked]";

/// No secret is longer, which bounds how much of a stream is held back.
const MAX_SECRET_BYTES: usize = 8192;

/// A shorter known value is not masked, since that would also hide ordinary words.
const MIN_KNOWN_BYTES: usize = 12;

const PEM_BEGIN: &[u8] = b"-----BEGIN ";
const PEM_PRIVATE: &[u8] = b"PRIVATE KEY";

struct Shape {
    prefix: &'static str,
    /// How many characters follow the prefix.
    length: std::ops::RangeInclusive<usize>,
    /// The prefix also occurs in ordinary words, so it must start one.
    starts_word: bool,
    /// A further test of what follows the prefix.
    check: fn(&[u8]) -> bool,
}

const fn token(prefix: &'static str, shortest: usize) -> Shape {
    Shape { prefix, length: shortest..=MAX_SECRET_BYTES, starts_word: false, check: |_| true }
}

const fn word(prefix: &'static str, length: std::ops::RangeInclusive<usize>, check: fn(&[u8]) -> bool) -> Shape {
    Shape { prefix, length, starts_word: true, check }
}

const SHAPES: [Shape; 22] = [
    token("sk-ant-", 16),
    token("sk-proj-", 16),
    token("sk_live_", 16),
    token("rk_live_", 16),
    token("ghp_", 20),
    token("gho_", 20),
    token("ghu_", 20),
    token("ghs_", 20),
    token("ghr_", 20),
    token("github_pat_", 20),
    token("glpat-", 20),
    token("xoxb-", 16),
    token("xoxp-", 16),
    word("sk-", 20..=MAX_SECRET_BYTES, has_digit),
    word("sbp_", 36..=MAX_SECRET_BYTES, has_digit),
    word("npm_", 36..=36, is_alphanumeric),
    word("hf_", 34..=34, is_alphanumeric),
    word("AIza", 35..=35, |_| true),
    word("AKIA", 16..=16, is_alphanumeric),
    word("ASIA", 16..=16, is_alphanumeric),
    word("Bearer ", 20..=MAX_SECRET_BYTES, has_digit),
    word("eyJ", 30..=MAX_SECRET_BYTES, |rest| rest.iter().filter(|&&byte| byte == b'.').count() >= 2),
];

fn has_digit(rest: &[u8]) -> bool {
    rest.iter().any(u8::is_ascii_digit)
}

fn is_alphanumeric(rest: &[u8]) -> bool {
    rest.iter().all(u8::is_ascii_alphanumeric)
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// Whether an environment variable's name says that it holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 7] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS"];
    let name = name.to_ascii_uppercase();
    name.split('_').any(|part| part == "PAT" || ENDINGS.iter().any(|ending| part.ends_with(ending)))
}

/// Whether a variable that is named like a secret only points to one, or holds ordinary words.
fn is_no_secret(name: &str, value: &str) -> bool {
    const ABOUT_A_SECRET: [&str; 16] = [
        "NAME",
        "NAMES",
        "PREFIX",
        "SUFFIX",
        "FILE",
        "PATH",
        "DIR",
        "ARN",
        "TYPE",
        "HEADER",
        "FIELD",
        "COLUMN",
        "REGION",
        "ALGORITHM",
        "PROVIDER",
        "BACKEND",
    ];
    const SECRET_KEYS: [&str; 9] =
        ["API", "SECRET", "ACCESS", "PRIVATE", "SIGNING", "ENCRYPTION", "MASTER", "AUTH", "APP"];
    let name = name.to_ascii_uppercase();
    let (start, last) = name.rsplit_once('_').unwrap_or(("", &name));
    if value.starts_with(['/', '~']) || value.starts_with("http") || ABOUT_A_SECRET.contains(&last) {
        return true;
    }
    // A password may well be words. But "key" has other meanings, and so has a word in the middle of a name.
    let is_key_of_data = last == "KEY" && !SECRET_KEYS.iter().any(|kind| start.ends_with(kind));
    let is_word = |word: &str| word.len() <= 15 && word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    let is_words = value.contains(['_', '-', '.', ':', ' ']) && value.split(['_', '-', '.', ':', ' ']).all(is_word);
    is_words && (is_key_of_data || !is_secret_name(last))
}

enum Found {
    Nothing,
    Secret {
        length: usize,
    },
    /// More input could turn it into a secret.
    Undecided,
}

#[derive(Debug, Clone)]
pub struct Masker {
    known: Vec<String>,
    /// Which pairs of bytes can start a secret, as a bit for each second byte modulo 64.
    openings: [u64; 256],
}

impl Default for Masker {
    fn default() -> Self {
        let mut masker = Self { known: Vec::new(), openings: [0; 256] };
        for prefix in SHAPES.iter().map(|shape| shape.prefix.as_bytes()).chain([PEM_BEGIN]) {
            masker.note_opening(prefix);
        }
        masker
    }
}

impl Masker {
    fn note_opening(&mut self, start: &[u8]) {
        self.openings[usize::from(start[0])] |= 1 << (start[1] % 64);
    }

    /// Also hides this exact value, plain or inside a JSON string.
    pub fn learn(&mut self, secret: &str) {
        let quoted = Value::from(secret).to_string();
        for form in [secret, &quoted[1..quoted.len() - 1]] {
            if (MIN_KNOWN_BYTES..=MAX_SECRET_BYTES).contains(&form.len())
                && !self.known.iter().any(|known| known == form)
            {
                self.note_opening(form.as_bytes());
                self.known.push(form.to_owned());
            }
        }
        self.known.sort_by_key(|known| std::cmp::Reverse(known.len()));
    }

    /// Learns the values of the variables that are named like secrets. Paths, URLs and names are skipped.
    pub fn learn_env<'a>(&mut self, env: impl IntoIterator<Item = (&'a String, &'a String)>) {
        for (name, value) in env {
            if is_secret_name(name) && !is_no_secret(name, value) {
                self.learn(value);
            }
        }
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // An image could hold any pattern by chance.
        if text.len() > MAX_SECRET_BYTES && text.as_bytes().iter().all(is_base64) {
            return Cow::Borrowed(text);
        }
        self.scan(text, 0, true).0
    }

    /// Masks every string in `value`.
    pub fn mask_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(masked) = self.mask(text) {
                    *text = masked;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_value(field)),
            _ => {}
        }
    }

    /// Masks `text[from..]` up to the first undecided place, and returns that place too.
    fn scan<'a>(&self, text: &'a str, from: usize, complete: bool) -> (Cow<'a, str>, usize) {
        let bytes = text.as_bytes();
        let mut masked = String::new();
        let mut copied = from;
        let mut at = from;
        while at < bytes.len() {
            let seconds = self.openings[usize::from(bytes[at])];
            let opens = seconds != 0 && bytes.get(at + 1).is_none_or(|second| seconds >> (second % 64) & 1 == 1);
            match if opens { self.find(bytes, at, complete) } else { Found::Nothing } {
                Found::Nothing => at += 1,
                Found::Undecided => break,
                Found::Secret { length } => {
                    masked.extend([&text[copied..at], MASK]);
                    at += length;
                    copied = at;
                }
            }
        }
        let rest = &text[copied..at];
        (if masked.is_empty() { Cow::Borrowed(rest) } else { Cow::Owned(masked + rest) }, at)
    }

    fn find(&self, text: &[u8], at: usize, complete: bool) -> Found {
        let rest = &text[at..];
        let may_become = |whole: &[u8]| !complete && rest.len() < whole.len() && whole.starts_with(rest);
        for known in &self.known {
            if may_become(known.as_bytes()) {
                return Found::Undecided;
            } else if rest.starts_with(known.as_bytes()) {
                return Found::Secret { length: known.len() };
            }
        }
        for shape in SHAPES.iter().filter(|shape| !shape.starts_word || starts_word(&text[..at])) {
            if may_become(shape.prefix.as_bytes()) {
                return Found::Undecided;
            }
            let Some(after) = rest.strip_prefix(shape.prefix.as_bytes()) else { continue };
            let dotted = shape.prefix == "eyJ" || shape.prefix == "Bearer ";
            let belongs =
                |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte) || (dotted && **byte == b'.');
            let length = after.iter().take(MAX_SECRET_BYTES).take_while(belongs).count();
            if !complete && length == after.len() && length < MAX_SECRET_BYTES {
                return Found::Undecided;
            } else if shape.length.contains(&length) && (shape.check)(&after[..length]) {
                return Found::Secret { length: shape.prefix.len() + length };
            }
        }
        if may_become(PEM_BEGIN) { Found::Undecided } else { private_key(rest, complete) }
    }
}

/// In JSON text, `\n` and `\u001b` end a word although they end in a letter.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't' | b'b' | b'f'] | [.., b'\\', b'u', _, _, _, _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

fn private_key(rest: &[u8], complete: bool) -> Found {
    const MAX_HEADER_BYTES: usize = 48;
    if !rest.starts_with(PEM_BEGIN) {
        return Found::Nothing;
    }
    let window = &rest[..rest.len().min(MAX_SECRET_BYTES)];
    if memchr::memmem::find(&window[..window.len().min(MAX_HEADER_BYTES)], PEM_PRIVATE).is_none() {
        return if !complete && window.len() < MAX_HEADER_BYTES { Found::Undecided } else { Found::Nothing };
    }
    let end = memchr::memmem::find(window, b"-----END ");
    if end.is_none() && !complete && window.len() < MAX_SECRET_BYTES {
        return Found::Undecided;
    }
    // Text that only speaks of keys has the header, but no line of key material.
    let body = &window[..end.unwrap_or(window.len())];
    match body.windows(40).rposition(|run| run.iter().all(is_base64)) {
        Some(last_run) => Found::Secret { length: end.unwrap_or(last_run + 40) },
        None => Found::Nothing,
    }
}

/// Masks text that arrives in pieces, by holding back whatever may yet turn out to be a secret.
#[derive(Debug, Default)]
pub struct StreamMask {
    /// A little of what has passed, to tell where words start, and then what is held.
    text: String,
    passed: usize,
}

impl StreamMask {
    /// Returns what is safe to show now.
    pub fn push(&mut self, masker: &Masker, piece: &str) -> String {
        self.text.push_str(piece);
        let (safe, decided) = masker.scan(&self.text, self.passed, false);
        let safe = safe.into_owned();
        let forget = self.text.floor_char_boundary(decided.saturating_sub(6));
        self.text.drain(..forget);
        self.passed = decided - forget;
        safe
    }

    /// Returns all that was held back.
    pub fn finish(self, masker: &Masker) -> String {
        masker.scan(&self.text, self.passed, true).0.into_owned()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn masker() -> Masker {
        let mut masker = Masker::default();
        masker.learn("correct \"horse\" é");
        masker
    }

    /// Secrets are put together here, so that no scanner takes this file for a leak.
    fn cases() -> Vec<(String, &'static str)> {
        let key = format!("-----BEGIN RSA {}-----\n{}\nAB==\n-----END RSA", "PRIVATE KEY", "Q".repeat(64));
        vec![
            (format!("key=sk-ant-{}.", "a".repeat(30)), "key=[masked]."),
            (format!("\\nsk-{}", "a1".repeat(20)), "\\n[masked]"),
            (format!("\x1b[1mghp_{} ok", "Z".repeat(36)), "\x1b[1m[masked] ok"),
            (format!("AKIA{} ", "A1".repeat(8)), "[masked] "),
            (format!("Authorization: Bearer {}", "x9".repeat(16)), "Authorization: [masked]"),
            (format!("eyJ{0}.{0}.{0}", "abcdefghijkl"), "[masked]"),
            (key, "[masked]-----END RSA"),
            ("a correct \"horse\" é b".into(), "a [masked] b"),
            (r#"{"a":"correct \"horse\" é"}"#.into(), r#"{"a":"[masked]"}"#),
        ]
    }

    #[test]
    fn secrets_are_masked() {
        for (text, expected) in cases() {
            assert_eq!(masker().mask(&text), expected);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        let header = format!("a file that starts with -----BEGIN {}----- is a key", "PRIVATE KEY");
        let image = format!("/AIza{}/{}", "a".repeat(35), "A".repeat(MAX_SECRET_BYTES));
        let texts = [
            "task-0123456789-0123456789-0123",
            "sk-learn-is-a-library-for-python",
            "npm_config_registry",
            &header,
            &image,
        ];
        for text in texts {
            assert_eq!(masker().mask(text), text);
        }
    }

    #[test]
    fn only_a_variable_that_holds_a_secret_is_masked() {
        let cases = [
            ("DB_SECRET_NAME", "orders-service", false),
            ("DB_SECRET_NAME", "prod/orders-v2/db", false),
            ("CACHE_KEY_PREFIX", "user_profile", false),
            ("PARTITION_KEY", "customer_orders", false),
            ("TOKEN_AUDIENCE", "billing.internal", false),
            ("SSH_KEY", "/home/me/.ssh/id", false),
            ("DB_PASSWORD", "correct-horse-battery", true),
            ("STRIPE_API_KEY", "correct-horse-battery", true),
            ("PARTITION_KEY", "9f8e7d6c-5b4a3f2e", true),
            ("SOME_KEY", "qwertzuiopasdf", true),
            ("VAULT_SECRET_ID", "6a174c20-f6de-a53c", true),
            ("SECRET_KEY_BASE", "a1b2c3d4e5f6a7b8", true),
        ];
        for (name, value, is_masked) in cases {
            let mut masker = Masker::default();
            masker.learn_env([(&name.to_owned(), &value.to_owned())]);
            assert_eq!(masker.mask(value) == MASK, is_masked, "{name}={value}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_stream_masks_like_the_whole(parts in prop::collection::vec((0_usize..9, "[ sak\\-é\n]{0,6}"), 0..4), step in 1_usize..9) {
            let masker = masker();
            let cases = cases();
            let text: String = parts.iter().flat_map(|(case, glue)| [cases[*case].0.as_str(), glue]).collect();
            let mut stream = StreamMask::default();
            let mut streamed = String::new();
            for piece in text.chars().collect::<Vec<_>>().chunks(step) {
                streamed += &stream.push(&masker, &piece.iter().collect::<String>());
            }
            prop_assert_eq!(streamed + &stream.finish(&masker), masker.mask(&text));
        }
    }
}
