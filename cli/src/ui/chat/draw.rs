//! The chat on screen, from the top: the task, the transcript, what waits, the ask and the editor.

use drover_protocol::domain::ask::AskKind;
use drover_protocol::host::{Link, SessionView};
use drover_system::clock;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::Chat;
use crate::show;
use crate::show::queue::where_it_waits;
use crate::show::sessions::state_word;
use crate::show::style::{self, paint};
use crate::show::text::counted;
use crate::show::tool::ToolCallView;
use crate::ui::app::App;
use crate::ui::lines::{Row, columns, height_of, of_painted, put, put_field, rule, span, spread};
use crate::ui::theme::{ACTIVE, ATTENTION, BOLD, DIM, PLAIN};

const SHOWN_PROMPTS: usize = 3;
const SHOWN_OUTPUT_LINES: usize = 6;

impl App {
    pub fn draw_chat(&mut self, frame: &mut Frame, area: Rect, has_keys: bool) {
        let Some(chat) = &mut self.chat else { return };
        let Some(session) = self.overview.sessions.get(&chat.session_id) else { return };
        chat.draw(frame, area, session, has_keys, self.comments.get(&session.id).map_or(0, Vec::len));
        if chat.wanted_event.is_some_and(|seq| seq < chat.transcript.first_seq) {
            self.load_earlier(|_| {});
        }
    }
}

impl Chat {
    fn draw(&mut self, frame: &mut Frame, area: Rect, session: &SessionView, has_keys: bool, comments: usize) {
        let width = usize::from(area.width);
        let is_typing = has_keys && self.finding.is_none();
        let field_height = height_of(&self.editor.typing.field, area.width, area.height / 3);
        let menu =
            if is_typing { of_painted(&self.editor.typing.show_below(session, width), width) } else { Vec::new() };
        let waiting = self.rows_of_waiting(session, width);
        let room_for_ask =
            usize::from(area.height.saturating_sub(field_height + 5)).saturating_sub(menu.len() + waiting.len());
        let ask = self.rows_of_ask(session, width, room_for_ask);
        let asked_call = self.editor.typing.asking().and_then(|asking| asking.ask.request.tool_use_id.as_deref());
        self.transcript.hide_call(asked_call);
        let heights = [1, 0, waiting.len(), ask.len(), 1, field_height.into(), menu.len()]
            .map(|rows| Constraint::Length(columns(rows)));
        let heights =
            heights.into_iter().enumerate().map(|(nth, height)| if nth == 1 { Constraint::Fill(1) } else { height });
        let [head, body, waiting_area, ask_area, rule_area, field_area, menu_area] =
            area.layout(&Layout::vertical(heights));
        put(frame, head, [&self.head(session, width)]);
        self.draw_body(frame, body, session);
        put(frame, waiting_area, &waiting);
        put(frame, ask_area, &ask);
        put(frame, menu_area, &menu);
        let hidden_rows = self.draw_field(frame, field_area, session, has_keys);
        let more = match (hidden_rows, comments) {
            (0, 0) => String::new(),
            (0, _) => format!("{} unsent: ^R", counted(comments, "comment")),
            _ => counted(hidden_rows, "more row"),
        };
        put(frame, rule_area, [&rule(&self.activity(session), &more, width)]);
        let typing = &mut self.editor.typing;
        if !is_typing || usize::from(ask_area.height) < ask.len() {
            typing.hidden();
        } else if typing.asking().is_some() && !typing.is_shown() {
            typing.shown(clock::now());
        }
    }

    fn head(&mut self, session: &SessionView, width: usize) -> Row {
        let earlier = match self.earlier_events() {
            _ if self.loading_earlier.is_some() => "loading earlier events".to_owned(),
            count @ 1.. if self.view.is_at_start(&mut self.transcript) => format!("PageUp: {count} earlier events"),
            _ => String::new(),
        };
        spread(vec![span(BOLD, session.title.as_deref().unwrap_or(&session.name))], span(DIM, &earlier), width)
    }

    fn draw_body(&mut self, frame: &mut Frame, area: Rect, session: &SessionView) {
        if session.terminal && !self.screen.0.is_empty() && self.marked.is_empty() && self.view.is_at_end() {
            let last = self.screen.0.trim_end().lines().rev().take(area.height.into());
            let rows: Vec<Row> = last.map(|line| span(PLAIN, line).into()).collect();
            return put(frame, area, rows.iter().rev());
        }
        self.view.resize(area);
        let is_loaded =
            |seq: &mut u64| self.transcript.first_seq <= *seq && session.last_seq.max(*seq) <= self.transcript.last_seq;
        if let Some(seq) = self.wanted_event.take_if(is_loaded) {
            self.view.go_to_event(&mut self.transcript, seq, &self.marked);
        }
        self.view.draw(frame, &mut self.transcript, &self.marked);
    }

    /// For the line above the editor.
    fn activity(&self, session: &SessionView) -> String {
        let mut parts = Vec::from_iter((!self.view.is_at_end()).then(|| "scrolled back".to_owned()));
        if let Some(to) = &session.moving_to {
            parts.push(format!("moving to {to}"));
        } else if session.outbox > 0 {
            parts.push(format!("{} in the outbox for {}", session.outbox, session.machine));
        } else if session.in_turn && session.link == Link::Down {
            parts.push(format!("as last seen on {}", session.machine));
        } else if session.in_turn && session.asks.is_empty() {
            parts.extend([state_word(session)].into_iter().chain(session.status.clone()));
        } else if session.asks.len() > 1 {
            parts.push(format!("{} asks", session.asks.len()));
        }
        parts.join(" · ")
    }

    /// The session's trouble, the user's running command and the queue.
    fn rows_of_waiting(&self, session: &SessionView, width: usize) -> Vec<Row> {
        let mut rows = of_painted(&session.trouble.as_ref().map(show::error).unwrap_or_default(), width);
        let line = |style, text: &str, note: &str| spread(vec![span(style, text)], span(ATTENTION, note), width);
        if let Some(command) = &self.command {
            rows.push(line(BOLD, &command.line, "Ctrl-C ends it"));
            let text = command.text();
            let last: Vec<&str> = text.lines().rev().take(SHOWN_OUTPUT_LINES).collect();
            rows.extend(last.into_iter().rev().map(|text| line(DIM, &format!("  {text}"), "")));
        }
        if !self.queue.is_empty() {
            let held = if session.needs_user() && session.asks.is_empty() { ", held: /resume" } else { "" };
            rows.push(rule(&format!("{} queued{held}", self.queue.len()), "Ctrl-Q edits", width));
            rows.extend(self.queue.iter().take(SHOWN_PROMPTS).map(|prompt| {
                line(DIM, &format!("› {}", crate::show::text::clip(&prompt.text, width)), where_it_waits(prompt))
            }));
        }
        rows
    }

    /// An ask that doesn't fit in `room` rows shows its start, and goes into the transcript whole.
    fn rows_of_ask(&mut self, session: &SessionView, width: usize, room: usize) -> Vec<Row> {
        let Some(asking) = self.editor.typing.asking() else { return Vec::new() };
        let request = &asking.ask.request;
        let mut whole = String::new();
        if request.kind != AskKind::Question && !asking.ask.is_for_the_terminal() {
            whole = ToolCallView::new(&request.tool_name, &request.input, &session.dir).whole();
        }
        let question = of_painted(&asking.prompt_within(width), width);
        let room = room.saturating_sub(question.len() + 1).max(2);
        // A row holds at most so many bytes, so no more than this has to be laid out to fill the room.
        let start = &whole[..whole.floor_char_boundary((room + 1) * (4 * width + 40))];
        let mut subject = of_painted(start, width);
        if subject.len() > room || start.len() < whole.len() {
            subject.truncate((room / 2).max(1));
            subject.extend(of_painted(&paint(style::ATTENTION, "… all of it stands above; PageUp scrolls"), width));
            if self.transcript.last_seq >= session.last_seq && self.spelled_out.as_ref() != Some(&asking.ask.ask_id) {
                self.spelled_out = Some(asking.ask.ask_id.clone());
                self.transcript.add_painted(format!("\n{whole}"));
            }
        }
        let top = Row::from(span(ATTENTION, &"━".repeat(width)));
        [vec![top], subject, question].concat()
    }

    /// Returns how many of its rows don't fit.
    fn draw_field(&self, frame: &mut Frame, area: Rect, session: &SessionView, has_keys: bool) -> usize {
        let typing = &self.editor.typing;
        let note = match &self.finding {
            Some(field) => return put_field(frame, area, span(ACTIVE, "find: "), field, true),
            None if session.archived => "archived; R restores it",
            None if session.terminal => "Enter opens its terminal, and Ctrl-] comes back",
            None if !has_keys && typing.asking().is_some() => "Enter, and then answer",
            None => {
                return put_field(
                    frame,
                    area,
                    span(if has_keys { ACTIVE.bold() } else { DIM }, "› "),
                    &typing.field,
                    has_keys,
                );
            }
        };
        put(frame, area, [&span(DIM, note).into()]);
        0
    }
}
