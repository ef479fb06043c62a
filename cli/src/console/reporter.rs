//! Shows how a connection is getting on, and puts ssh's questions to the user.

use drover_protocol::host::Progress;
use drover_protocol::{Code, Error, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::keyboard::{CONTROL_C, Keyboard};
use super::{eprint, remark};
use crate::show::style::{PLAIN, paint};
use crate::show::text::inert;

#[derive(Default)]
pub struct Reporter {
    bar: Option<ProgressBar>,
}

impl Reporter {
    /// For a question, returns its id and the answer.
    pub async fn report(&mut self, progress: Progress) -> Result<Option<(String, Option<String>)>> {
        if !matches!(progress, Progress::Transfer { .. }) {
            self.bar = None;
        }
        match progress {
            Progress::Step { text } => remark(&text),
            Progress::Notice { text } => eprint(&(paint(PLAIN, text.trim_end()) + "\n")),
            Progress::Transfer { text, bytes, total } => {
                self.bar.get_or_insert_with(|| bar(&text, total)).set_position(bytes)
            }
            Progress::Question { question_id, text, secret } => {
                return Ok(Some((question_id, ask(&text, secret).await?)));
            }
            Progress::Listening { .. } | Progress::Later => {}
        }
        Ok(None)
    }
}

fn bar(text: &str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:24} {bytes} of {total_bytes}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(total)
        .with_style(style)
        .with_message(inert(text).into_owned())
        .with_finish(ProgressFinish::AndClear);
    if bar.is_hidden() {
        remark(&format!("{text} ({})", indicatif::HumanBytes(total)));
    }
    bar
}

pub async fn confirm(question: &str) -> Result<bool> {
    let typed = ask(&format!("{question} [y/N] "), false).await?.unwrap_or_default();
    Ok(matches!(typed.to_lowercase().trim(), "y" | "yes"))
}

pub async fn ask(question: &str, is_secret: bool) -> Result<Option<String>> {
    let Some(keyboard) = Keyboard::open() else { return Ok(None) };
    keyboard.expect_line(is_secret);
    keyboard.discard_typed();
    eprint(&paint(PLAIN, question));
    let typed = keyboard.read().await;
    if typed.ends_with(&[CONTROL_C]) {
        eprint("\n");
        return Err(Error::new(Code::Interrupted, "interrupted"));
    }
    Ok(typed.strip_suffix(b"\n").map(|line| String::from_utf8_lossy(line).into_owned()))
}
