//! A Markdown table. Cells wrap, so that none is cut.

use ratatui::text::Span;

use crate::ui::lines::{Row, span, wrap};
use crate::ui::theme::DIM;

const DIVIDER: &str = " │ ";
const DIVIDER_WIDTH: usize = 3;
const NARROWEST_COLUMN: usize = 6;

type Cell = Vec<Span<'static>>;

pub struct Table {
    is_right_aligned: Vec<bool>,
    /// Row by row, with the head first.
    cells: Vec<Cell>,
}

fn width_of(cell: &Cell) -> usize {
    cell.iter().map(Span::width).sum()
}

impl Table {
    pub fn new(is_right_aligned: Vec<bool>) -> Self {
        Self { is_right_aligned, cells: Vec::new() }
    }

    pub fn add_cell(&mut self, cell: Cell) {
        self.cells.push(cell);
    }

    pub fn rows(&self, room: usize) -> Vec<Row> {
        let count = self.is_right_aligned.len().max(1);
        let Some(widths) = self.widths(count, room) else { return self.as_list(count) };
        let mut rows = Vec::new();
        for (nth, cells) in self.cells.chunks(count).enumerate() {
            rows.extend(self.side_by_side(cells, &widths));
            if nth == 0 {
                rows.push(
                    span(DIM, &widths.iter().map(|&width| "─".repeat(width)).collect::<Vec<_>>().join("─┼─")).into(),
                );
            }
        }
        rows
    }

    /// The widest columns give way first. None if there is no room for all of them.
    fn widths(&self, count: usize, room: usize) -> Option<Vec<usize>> {
        let widest = |column| self.cells.iter().skip(column).step_by(count).map(width_of).max().unwrap_or(0).min(room);
        let mut widths: Vec<usize> = (0..count).map(widest).collect();
        while widths.iter().sum::<usize>() + DIVIDER_WIDTH * (count - 1) > room {
            *widths.iter_mut().max().filter(|widest| **widest > NARROWEST_COLUMN)? -= 1;
        }
        Some(widths)
    }

    fn side_by_side(&self, cells: &[Cell], widths: &[usize]) -> Vec<Row> {
        let wrapped: Vec<Vec<Row>> =
            cells.iter().zip(widths).map(|(cell, &width)| wrap(cell.clone(), width, &Span::raw(""))).collect();
        let row = |nth: usize| {
            let columns = wrapped.iter().zip(widths).zip(&self.is_right_aligned).map(|((rows, &width), &is_right)| {
                let mut cell = rows.get(nth).map(|row| row.spans.clone()).unwrap_or_default();
                // The space at a break may hang past the column.
                if let Some(last) = cell.last_mut() {
                    last.content = last.content.trim_end().to_owned().into();
                }
                let gap = Span::raw(" ".repeat(width.saturating_sub(width_of(&cell))));
                cell.insert(if is_right { 0 } else { cell.len() }, gap);
                cell
            });
            Row::from(columns.collect::<Vec<_>>().join(&span(DIM, DIVIDER)))
        };
        (0..wrapped.iter().map(Vec::len).max().unwrap_or(0)).map(row).collect()
    }

    /// Each cell on a row of its own, behind its column's head.
    fn as_list(&self, count: usize) -> Vec<Row> {
        let (heads, body) = self.cells.split_at(count.min(self.cells.len()));
        let labelled = |(head, cell): (&Cell, &Cell)| Row::from([head.clone(), cell.clone()].join(&span(DIM, ": ")));
        let records: Vec<Vec<Row>> =
            body.chunks(count).map(|cells| heads.iter().zip(cells).map(labelled).collect()).collect();
        if records.is_empty() { heads.iter().cloned().map(Row::from).collect() } else { records.join(&Row::default()) }
    }
}
