//! The outcomes of scenarios, and the JUnit XML that CI systems read them from.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed,
    Skipped,
}

#[derive(Debug, Clone, Serialize)]
pub struct Case {
    pub file: String,
    pub verdict: Verdict,
    /// Why it failed or was skipped.
    pub reasons: Vec<String>,
    pub duration_ms: u64,
}

/// XML has no way to write most control codes.
fn escape(text: &str) -> String {
    let letter = |letter: char| match letter {
        '<' | '>' | '&' | '"' | '\n' => format!("&#{};", u32::from(letter)),
        '\u{fffe}' | '\u{ffff}' => '\u{fffd}'.to_string(),
        _ if letter.is_control() => letter.escape_default().to_string(),
        _ => letter.to_string(),
    };
    text.chars().map(letter).collect()
}

pub fn count(cases: &[Case], verdict: Verdict) -> usize {
    cases.iter().filter(|case| case.verdict == verdict).count()
}

pub fn xml(suite: &str, cases: &[Case]) -> String {
    let suite = escape(suite);
    let failures = count(cases, Verdict::Failed);
    let skipped = count(cases, Verdict::Skipped);
    let case = |case: &Case| {
        let all = case.reasons.join("\n");
        let first = escape(all.lines().next().unwrap_or_default());
        let all = escape(&all);
        let inside = match case.verdict {
            Verdict::Passed => String::new(),
            Verdict::Failed => format!(r#"<failure message="{first}">{all}</failure>"#),
            Verdict::Skipped => format!(r#"<skipped message="{first}"/>"#),
        };
        let name = escape(&case.file);
        let time = case.duration_ms as f64 / 1000.0;
        format!("    <testcase classname=\"{suite}\" name=\"{name}\" time=\"{time}\">{inside}</testcase>\n")
    };
    let tests = cases.len();
    let cases = cases.iter().map(case).collect::<String>();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  \
         <testsuite name=\"{suite}\" tests=\"{tests}\" failures=\"{failures}\" skipped=\"{skipped}\">\n\
         {cases}  </testsuite>\n</testsuites>\n"
    )
}
