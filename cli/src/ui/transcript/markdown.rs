//! Markdown as rows.

use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::code::Colours;
use super::table::Table;
use crate::ui::lines::{Row, span, wrap};
use crate::ui::theme::{ACTIVE, BOLD, DIM, PLAIN};

pub fn render(text: &str, width: usize) -> Vec<Row> {
    let mut writer = Writer { width, ..Writer::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        // In `__init__.py` and `tests/**/*.ts`, these signs are part of a name.
        let is_in_word = text[..range.start].ends_with(|it: char| it.is_alphanumeric() || it == '/');
        let source = &text[range];
        let sign = |count| source.get(..count).filter(|sign| is_in_word || *sign == "__");
        match event {
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) if sign(1).is_some() => {
                writer.write(PLAIN, &source[..1])
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if sign(2).is_some() => {
                writer.write(PLAIN, &source[..2])
            }
            event => writer.take(event),
        }
    }
    writer.end_line();
    writer.rows
}

#[derive(Default)]
struct Writer {
    width: usize,
    rows: Vec<Row>,
    line: Vec<Span<'static>>,
    styles: Vec<Style>,
    /// For each quote and list item that is open: what starts its next row.
    margins: Vec<String>,
    /// For each open list: the next item's number, if it has numbers.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    code: Option<(String, String)>,
    table: Option<Table>,
    needs_gap: bool,
}

impl Writer {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code {
                Some((_, code)) => code.push_str(&text),
                None => self.write(PLAIN, &text),
            },
            Event::Code(text) => self.write(ACTIVE, &text),
            // In a chat, a line break is meant.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.begin_block();
                self.write(DIM, &"─".repeat(self.room().min(40)));
                self.end_block();
            }
            Event::TaskListMarker(is_done) => self.write(PLAIN, if is_done { "[x] " } else { "[ ] " }),
            Event::InlineMath(text) | Event::DisplayMath(text) | Event::FootnoteReference(text) => {
                self.write(PLAIN, &text)
            }
        }
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Emphasis => self.styles.push(PLAIN.italic()),
            Tag::Strong => self.styles.push(BOLD),
            Tag::Strikethrough => self.styles.push(PLAIN.crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.styles.push(PLAIN.underlined());
                self.links.push(dest_url.into_string());
            }
            Tag::Heading { .. } => {
                self.begin_block();
                self.styles.push(ACTIVE.bold());
            }
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.margins.push("│ ".to_owned());
            }
            Tag::CodeBlock(kind) => {
                self.begin_block();
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                self.code = Some((info.split([' ', ',']).next().unwrap_or_default().to_owned(), String::new()));
            }
            Tag::List(first) => {
                self.begin_block();
                self.lists.push(first);
            }
            Tag::Item => {
                self.begin_block();
                let number =
                    self.lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                self.margins.push(number.map_or("• ".to_owned(), |number| format!("{number}. ")));
            }
            Tag::Table(alignments) => {
                self.begin_block();
                self.table = Some(Table::new(alignments.iter().map(|it| *it == Alignment::Right).collect()));
            }
            Tag::TableHead => self.styles.push(BOLD),
            Tag::Paragraph | Tag::HtmlBlock => self.begin_block(),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        if matches!(
            tag,
            TagEnd::Emphasis
                | TagEnd::Strong
                | TagEnd::Strikethrough
                | TagEnd::Link
                | TagEnd::Image
                | TagEnd::Heading(_)
                | TagEnd::TableHead
        ) {
            self.styles.pop();
        }
        match tag {
            TagEnd::Link | TagEnd::Image => {
                let shown = self.line.last().map(|span| span.content.to_string());
                if let Some(address) = self.links.pop().filter(|address| Some(address) != shown.as_ref()) {
                    self.write(DIM, &format!(" ({address})"));
                }
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_line();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.needs_gap |= self.lists.is_empty();
            }
            TagEnd::CodeBlock => self.end_code(),
            TagEnd::TableCell => self.table.iter_mut().for_each(|table| table.add_cell(std::mem::take(&mut self.line))),
            TagEnd::Table => {
                let room = self.room();
                for row in self.table.take().map(|table| table.rows(room)).unwrap_or_default() {
                    self.add_rows(row.spans, "");
                }
                self.end_block();
            }
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => self.end_block(),
            _ => {}
        }
    }

    fn write(&mut self, style: Style, text: &str) {
        let style = self.styles.iter().fold(PLAIN, |all, one| all.patch(*one)).patch(style);
        for (nth, part) in text.split('\n').enumerate() {
            if nth > 0 && self.table.is_none() {
                self.end_line();
            }
            self.line.extend((!part.is_empty()).then(|| span(style, part)));
        }
    }

    fn end_code(&mut self) {
        let Some((language, code)) = self.code.take() else { return };
        let mut colours = Colours::of(&language);
        for line in code.lines() {
            self.add_rows([vec![Span::raw("  ")], colours.next_line(line)].concat(), "  ");
        }
        self.end_block();
    }

    fn begin_block(&mut self) {
        self.end_line();
        if std::mem::take(&mut self.needs_gap) {
            self.rows.push(Row::default());
        }
    }

    fn end_block(&mut self) {
        self.end_line();
        self.needs_gap = true;
    }

    fn end_line(&mut self) {
        if !self.line.is_empty() {
            let line = std::mem::take(&mut self.line);
            self.add_rows(line, "");
        }
    }

    /// However deep the lists go, half of the width is the text's.
    fn margin(&self) -> Span<'static> {
        let margin: Vec<char> = self.margins.concat().chars().collect();
        span(DIM, &margin[margin.len().saturating_sub(self.width / 2)..].iter().collect::<String>())
    }

    fn room(&self) -> usize {
        self.width - self.margin().width()
    }

    fn add_rows(&mut self, spans: Vec<Span<'static>>, hanging: &str) {
        for row in wrap(spans, self.room(), &span(PLAIN, hanging)) {
            self.rows.push([vec![self.margin()], row.spans].concat().into());
            // An item's mark stands only on its first row.
            for margin in self.margins.iter_mut().filter(|margin| !margin.starts_with('│')) {
                *margin = " ".repeat(margin.chars().count());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use unicode_width::UnicodeWidthStr;

    use super::*;
    use crate::ui::lines::text_of;

    fn shown(text: &str, width: usize) -> String {
        render(text, width).iter().map(|row| text_of(row).trim_end().to_owned() + "\n").collect()
    }

    #[test]
    fn it_reads_as_markdown_and_names_stay_as_they_are() {
        let text = "# Flock\nA **big** one, see [the list](http://pen/1).\n\n1. ewes that have a long way to go\n   - `lambs`\n2. rams\n\n\
                    > __init__.py, tests/**/*.ts; 2 * 3 * 4\n\n| sheep | kg |\n|---|--:|\n| 羊 with a thick fleece of wool | 7 |\n\n\
                    ```rust\nfn main() {\n\tbaa(\"x\");\n}\n```\n";
        let expected = "Flock\n\nA big one, see the list\n(http://pen/1).\n\n1. ewes that have a long way\n   to go\n   • lambs\n2. rams\n\n\
                        │ __init__.py, tests/**/*.ts;\n│ 2 * 3 * 4\n\n\
                        sheep                    │ kg\n─────────────────────────┼───\n羊 with a thick fleece   │  7\nof wool                  │\n\n  \
                        fn main() {\n      baa(\"x\");\n  }\n";
        assert_eq!(shown(text, 29), expected);
        let code = render(text, 29).into_iter().flat_map(|row| row.spans).find(|span| span.content == "fn");
        assert_eq!(code.unwrap().style, Style::new().magenta());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_fits_and_keeps_its_words(
            text in "(```py\n|\\|-\\|-\\|\n|[-*_>|#`\"\t\x1b ]|1\\. |\n|\n|羊é|ewe){0,40}", width in 0_usize..40,
        ) {
            let rows = shown(&format!("{text}\n\nram"), width);
            prop_assert!(width < 12 || rows.lines().all(|row| row.width() <= width), "{rows}");
            prop_assert!(!rows.contains('\x1b') && rows.replace([' ', '\n'], "").ends_with("ram"));
        }
    }
}
