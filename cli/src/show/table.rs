//! Columns that line up.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::style::{DIM, paint};
use super::text::{clip, fit, inert};

const WIDEST_CELL: usize = 160;
/// A wide last cell pushes no other aside.
const WIDEST_LAST_CELL: usize = 1_000;
const GAP: usize = 2;
/// The last column keeps this much room before the others give any up.
const NARROWEST_LAST: usize = 20;

pub fn table<const N: usize>(heads: [&str; N], rows: impl IntoIterator<Item = [(Style, String); N]>) -> String {
    table_within(None, heads, rows)
}

/// With a `room` in columns, cells are cut to fit: the last column's first, and then the widest.
pub fn table_within<const N: usize>(
    room: Option<usize>,
    heads: [&str; N],
    rows: impl IntoIterator<Item = [(Style, String); N]>,
) -> String {
    let widest = |column: usize| if column + 1 == N { WIDEST_LAST_CELL } else { WIDEST_CELL };
    let clipped =
        |row: [(Style, String); N]| std::array::from_fn(|at| (row[at].0, clip(&inert(&row[at].1), widest(at))));
    let rows = rows.into_iter().map(clipped);
    let rows: Vec<_> = [heads.map(|head| (DIM, head.to_owned()))].into_iter().chain(rows).collect();
    let mut widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].1.width()).max().unwrap_or(0));
    let whole = |widths: &[usize]| widths.iter().filter(|&&width| width > 0).map(|width| width + GAP).sum::<usize>();
    while room.is_some_and(|room| whole(&widths) > room + GAP) {
        let widest = (0..N).max_by_key(|&column| widths[column]).unwrap_or(0);
        widths[if widths[N - 1] > NARROWEST_LAST { N - 1 } else { widest }] -= 1;
    }
    let line = |row: &[(Style, String); N]| {
        let cells = row.iter().zip(widths).filter(|(_, width)| *width > 0).map(|((style, text), width)| {
            let text = fit(text, width);
            (if text.is_empty() { String::new() } else { paint(*style, &text) })
                + &" ".repeat(width.saturating_sub(text.width()) + GAP)
        });
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
