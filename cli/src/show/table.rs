//! Columns that line up.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::style::{DIM, paint};
use super::text::{clip, inert};

const WIDEST_CELL: usize = 160;

pub fn table<const N: usize>(heads: [&str; N], rows: impl IntoIterator<Item = [(Style, String); N]>) -> String {
    let rows = rows.into_iter().map(|row| row.map(|(style, text)| (style, clip(&inert(&text), WIDEST_CELL))));
    let rows: Vec<_> = [heads.map(|head| (DIM, head.to_owned()))].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].1.width()).max().unwrap_or(0));
    let line = |row: &[(Style, String); N]| {
        let cells = row.iter().zip(widths).map(|((style, text), width)| {
            (if text.is_empty() { String::new() } else { paint(*style, text) }) + &" ".repeat(width - text.width() + 2)
        });
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
