//! Text of any number of lines, with a cursor.

use drover_protocol::text::inert;
use tui_input::{Input, InputRequest as Edit};
use unicode_width::UnicodeWidthChar;

use super::keys::{Key, Press};

#[derive(Debug, Clone, Default)]
pub struct Field {
    input: Input,
    /// What Ctrl-U or Ctrl-K has last cut, for Ctrl-Y.
    cut: String,
}

#[derive(Debug, PartialEq)]
pub struct Layout {
    pub rows: Vec<String>,
    pub cursor_row: usize,
    pub cursor_column: usize,
}

impl Field {
    pub fn with(text: &str) -> Self {
        let mut field = Self::default();
        field.set(text);
        field
    }

    pub fn text(&self) -> &str {
        self.input.value()
    }

    pub fn is_empty(&self) -> bool {
        self.text().is_empty()
    }

    pub fn set(&mut self, text: &str) {
        self.input = Input::new(inert(text).into_owned());
    }

    pub fn take(&mut self) -> String {
        self.input.value_and_reset()
    }

    /// The text in front of the cursor, and the rest.
    pub fn around_cursor(&self) -> (&str, &str) {
        let text = self.text();
        text.split_at(text.char_indices().nth(self.input.cursor()).map_or(text.len(), |(at, _)| at))
    }

    fn set_around_cursor(&mut self, before: String, after: String) {
        let cursor = before.chars().count();
        self.input = Input::new(before + &after).with_cursor(cursor);
    }

    /// Puts `text` in place of so many bytes in front of the cursor.
    pub fn replace_before_cursor(&mut self, bytes: usize, text: &str) {
        let (before, after) = self.around_cursor();
        self.set_around_cursor(before[..before.len() - bytes].to_owned() + &inert(text), after.to_owned());
    }

    pub fn insert(&mut self, text: &str) {
        self.replace_before_cursor(0, text);
    }

    /// Returns false for a key that edits nothing.
    pub fn press(&mut self, key: &Key) -> bool {
        match key {
            Key::Letter(letter) => self.insert(letter.encode_utf8(&mut [0; 4])),
            Key::Paste(text) => self.insert(text),
            Key::Newline => self.insert("\n"),
            Key::Control('d') => self.edit(Edit::DeleteNextChar),
            Key::Control('f') => self.edit(Edit::GoToNextChar),
            Key::Edit(edit) => self.edit(*edit),
            Key::Up => return self.go_up(),
            Key::Down => return self.go_down(),
            _ => return false,
        }
        true
    }

    /// For a field of several lines, which Enter ends. Returns the key if it has edited nothing.
    pub fn press_in_text(&mut self, press: &Press) -> Option<Key> {
        let key = if press.key == Key::Enter && press.has_text_behind { &Key::Newline } else { &press.key };
        (!self.press(key)).then(|| key.clone())
    }

    /// For a field of one line, in which a pasted line break is a space.
    pub fn press_in_line(&mut self, key: &Key) -> bool {
        match key {
            Key::Paste(text) => self.press(&Key::Paste(text.trim().replace('\n', " "))),
            Key::Newline => false,
            key => self.press(key),
        }
    }

    /// The keys for the start and the end mean those of the cursor's line.
    fn edit(&mut self, edit: Edit) {
        let (before, after) = self.around_cursor();
        let (before, after) = (before.to_owned(), after.to_owned());
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let end = after.find('\n').unwrap_or(after.len());
        match edit {
            Edit::GoToStart => self.set_around_cursor(before[..start].to_owned(), before[start..].to_owned() + &after),
            Edit::GoToEnd => self.set_around_cursor(before + &after[..end], after[end..].to_owned()),
            Edit::DeleteFromStart if start < before.len() => {
                self.cut = before[start..].to_owned();
                self.replace_before_cursor(self.cut.len(), "");
            }
            Edit::DeleteFromStart => drop(self.input.handle(Edit::DeletePrevChar)),
            Edit::DeleteTillEnd if end > 0 => {
                self.cut = after[..end].to_owned();
                self.set_around_cursor(before, after[end..].to_owned());
            }
            Edit::DeleteTillEnd => drop(self.input.handle(Edit::DeleteNextChar)),
            Edit::DeletePrevWord => {
                self.input.handle(edit);
                self.cut = before.chars().skip(self.input.cursor()).collect();
            }
            Edit::Yank => self.insert(&self.cut.clone()),
            edit => drop(self.input.handle(edit)),
        }
    }

    fn go_up(&mut self) -> bool {
        let Some((above, own)) = self.around_cursor().0.rsplit_once('\n') else { return false };
        let length = above.rsplit('\n').next().unwrap_or_default().chars().count();
        let cursor = above.chars().count() - length + own.chars().count().min(length);
        self.input.handle(Edit::SetCursor(cursor));
        true
    }

    fn go_down(&mut self) -> bool {
        let (before, after) = self.around_cursor();
        let Some((rest, below)) = after.split_once('\n') else { return false };
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count();
        let length = below.split('\n').next().unwrap_or_default().chars().count();
        let cursor = self.input.cursor() + rest.chars().count() + 1 + column.min(length);
        self.input.handle(Edit::SetCursor(cursor));
        true
    }

    /// At most `height` rows, with the cursor among them. Also returns how many rows are left out.
    pub fn lay_out(&self, width: usize, height: usize) -> (Layout, usize) {
        let mut layout = self.lay_out_whole(width.max(2));
        let all = layout.rows.len();
        let first = (layout.cursor_row + 1).saturating_sub(height.max(1));
        layout.rows = layout.rows.drain(first..).take(height.max(1)).collect();
        layout.cursor_row -= first;
        let hidden = all - layout.rows.len();
        (layout, hidden)
    }

    fn lay_out_whole(&self, width: usize) -> Layout {
        let mut rows = Vec::new();
        let mut row = String::new();
        let mut column = 0;
        let mut cursor = None;
        for (at, letter) in self.text().chars().enumerate() {
            let shown = if letter == '\t' { ' ' } else { letter };
            let room = shown.width().unwrap_or(0);
            if column + room > width {
                rows.push(std::mem::take(&mut row));
                column = 0;
            }
            if at == self.input.cursor() {
                cursor = Some((rows.len(), column));
            }
            if letter == '\n' {
                rows.push(std::mem::take(&mut row));
                column = 0;
            } else {
                row.push(shown);
                column += room;
            }
        }
        let (cursor_row, cursor_column) = cursor.unwrap_or((rows.len(), column));
        rows.push(row);
        Layout { rows, cursor_row, cursor_column }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_breaks_at_its_newlines_and_before_a_letter_that_does_not_fit() {
        let rows = ["ewe", "羊s", "ram"].map(str::to_owned).into();
        let mut field = Field::with("ewe羊s\nram");
        field.edit(Edit::SetCursor(4));
        assert_eq!(field.lay_out(4, 9), (Layout { rows, cursor_row: 1, cursor_column: 2 }, 0));
        assert_eq!(field.lay_out(4, 1), (Layout { rows: vec!["羊s".into()], cursor_row: 0, cursor_column: 2 }, 2));
    }

    #[test]
    fn the_keys_act_on_the_line_of_the_cursor() {
        let mut field = Field::with("a lamb\newé\nthe ram");
        for key in [Key::Up, Key::Edit(Edit::DeleteFromStart), Key::Up, Key::Edit(Edit::GoToEnd), Key::Edit(Edit::Yank)]
        {
            assert!(field.press(&key));
        }
        assert_eq!(field.around_cursor(), ("a lambewé", "\n\nthe ram"));
        assert_eq!(
            [&Key::Up, &Key::Down, &Key::Down, &Key::Down].map(|key| field.press(key)),
            [false, true, true, false]
        );
    }
}
