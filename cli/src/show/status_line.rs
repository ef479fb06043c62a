//! A session on one line, below the editor.

use drover_protocol::domain::turn::ContextUse;
use drover_protocol::host::{Link, SessionView};
use unicode_width::UnicodeWidthStr;

use super::style::{ATTENTION, BAD, BOLD, DIM, paint};
use super::text::{count, fit};

const GAP: &str = " · ";
const NEARLY_FULL_PERCENT: u64 = 80;

/// The longest parts are cut until all fit in `width`.
pub fn status_line(session: &SessionView, width: usize) -> String {
    let link = match session.link {
        Link::Up => (DIM, format!("{} up", session.machine)),
        Link::Down => (BAD, format!("{} down", session.machine)),
    };
    let context = session.context.map(|ContextUse { used_tokens, max_tokens }| {
        match max_tokens.and_then(|max| used_tokens.saturating_mul(100).checked_div(max)) {
            Some(percent) => {
                (if percent < NEARLY_FULL_PERCENT { DIM } else { ATTENTION }, format!("context {percent}%"))
            }
            None => (DIM, format!("context {}", count(used_tokens))),
        }
    });
    let parts = [
        Some((BOLD, session.name.clone())),
        Some(link),
        Some((DIM, format!("{} mode", session.mode))),
        Some((DIM, session.model.clone().unwrap_or_else(|| session.agent.clone()))),
        session
            .cost_usd
            .filter(|&cost| cost > 0.0)
            .map(|cost| (DIM, if cost < 0.01 { "<$0.01".to_owned() } else { format!("${cost:.2}") })),
        context,
    ];
    let mut parts: Vec<_> = parts.into_iter().flatten().map(|(style, text)| (style, fit(&text, width))).collect();
    let room = width.saturating_sub(GAP.width() * (parts.len() - 1));
    while parts.iter().map(|(_, text)| text.width()).sum::<usize>() > room
        && let Some((_, longest)) = parts.iter_mut().max_by_key(|(_, text)| text.width())
    {
        *longest = fit(longest, longest.width() - 1);
    }
    let parts = parts.iter().filter(|(_, text)| !text.is_empty());
    parts.map(|(style, text)| paint(*style, text)).collect::<Vec<_>>().join(&paint(DIM, GAP))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::show::sessions::tests::session;

    #[test]
    fn it_has_every_part_and_fits_any_width() {
        let context = Some(ContextUse { used_tokens: 50, max_tokens: Some(200) });
        let session = SessionView { model: Some("羊-large".into()), cost_usd: Some(1.5), context, ..session("ewe") };
        let shown = |width| anstream::adapter::strip_str(&status_line(&session, width)).to_string();
        assert_eq!(shown(80), "ewe · box up · ask mode · 羊-large · $1.50 · context 25%");
        assert!((0..80).all(|width| shown(width).width() <= width));
    }
}
