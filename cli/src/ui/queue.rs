//! Edits and drops the open session's queued prompts.

use drover_protocol::domain::queue::QueueChange;
use drover_protocol::host::{ChangeQueue, Resume};
use drover_system::identity;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::app::{App, Outside, Overlay};
use super::dialog::Dialog;
use super::lines::{Row, columns, first_shown, height_of, hidden_counts, put, put_box, put_field, span, spread};
use super::theme::{ACTIVE, ATTENTION, DIM, PLAIN, SELECTED};
use crate::editor::{Field, Key, Press};
use crate::show::queue::{CHANGE_WAITS, where_it_waits};
use crate::show::text::{clip, counted};

#[derive(Default)]
pub struct QueueView {
    /// The last one at first. By id, since the queue moves on by itself. A key does nothing once that prompt has gone.
    selected: Option<String>,
    /// Where the selected one was last drawn, for the arrows to go on from there.
    last_place: usize,
    first: usize,
    /// The prompt's id, and its new text.
    pub editing: Option<(String, Field)>,
}

impl App {
    pub fn open_queue(&mut self) {
        if self.session().is_some_and(|session| session.queued > 0) {
            self.overlay = Some(Overlay::Queue(QueueView::default()));
        } else {
            self.banner.say("no prompt is queued");
        }
    }

    pub fn press_in_queue(&mut self, press: &Press) {
        let (Some(Overlay::Queue(view)), Some(chat)) = (&mut self.overlay, &self.chat) else { return };
        if let Some((prompt_id, field)) = &mut view.editing {
            match field.press_in_text(press) {
                Some(Key::Enter) if !field.text().trim().is_empty() => {
                    let change = QueueChange::Edit { prompt_id: prompt_id.clone(), text: field.take() };
                    view.editing = None;
                    self.change_queue(change);
                }
                Some(Key::Escape | Key::Control('c')) => view.editing = None,
                Some(Key::Control('g')) => self.outside = Some(Outside::Editor),
                _ => {}
            }
            return;
        }
        let at = chat.queue.iter().position(|prompt| Some(&prompt.prompt_id) == view.selected.as_ref());
        let mut step = |by: isize| {
            let next = view.last_place.saturating_add_signed(if at.is_some() { by } else { by.min(0) });
            view.last_place = next.min(chat.queue.len().saturating_sub(1));
            view.selected = chat.queue.get(view.last_place).map(|prompt| prompt.prompt_id.clone());
        };
        match (&press.key, at.map(|at| &chat.queue[at])) {
            (Key::Up | Key::Letter('k'), _) => step(-1),
            (Key::Down | Key::Letter('j'), _) => step(1),
            (Key::Enter | Key::Letter('e'), Some(prompt)) => {
                view.editing = Some((prompt.prompt_id.clone(), Field::with(&prompt.text)))
            }
            (Key::Letter('x'), Some(prompt)) if press.is_alone => {
                self.change_queue(QueueChange::Drop { prompt_ids: vec![prompt.prompt_id.clone()] })
            }
            (Key::Letter('X'), _) => {
                let prompt_ids: Vec<String> = chat.queue.iter().map(|prompt| prompt.prompt_id.clone()).collect();
                let question = format!("Drop {}?", counted(prompt_ids.len(), "prompt"));
                self.dialogs.push_back(Dialog::confirm("The queue", &question, |app| {
                    app.change_queue(QueueChange::Drop { prompt_ids })
                }));
            }
            (Key::Letter('r'), _) if press.is_alone => {
                let resume = Resume { session: chat.session_id.clone(), caller_env: Some(identity::env()) };
                self.tasks.call_in_order(resume, |app, done| app.report(done.map(|_| "the queue goes on".to_owned())));
                self.overlay = None;
            }
            (Key::Escape | Key::Letter('q') | Key::Control('c' | 'q'), _) => self.overlay = None,
            (Key::Letter(_), _) => self.notice_prose(),
            _ => {}
        }
    }

    /// An edit that comes too late goes into the editor.
    fn change_queue(&mut self, change: QueueChange) {
        let Some(id) = self.chat.as_ref().map(|chat| chat.session_id.clone()) else { return };
        self.tasks.call_in_order(ChangeQueue { session: id.clone(), change: change.clone() }, move |app, receipt| {
            match (receipt, change) {
                (Ok(receipt), _) if receipt.in_outbox => app.banner.warn(CHANGE_WAITS),
                (Ok(_), _) => {}
                (Err(error), change) => {
                    app.banner.fail(&error);
                    if let QueueChange::Edit { text, .. } = change {
                        app.give_back(&id, &text);
                    }
                }
            }
            app.load_queue(id);
        });
    }

    pub fn draw_queue(&mut self, frame: &mut Frame, within: Rect) {
        let (Some(Overlay::Queue(view)), Some(chat)) = (&mut self.overlay, &self.chat) else { return };
        // The prompt that the user has just sent may still be on its way here.
        let is_loaded = self.overview.sessions.get(&chat.session_id).is_some_and(|it| it.queued == chat.queue.len());
        if view.selected.is_none() && is_loaded {
            view.selected = chat.queue.last().map(|last| last.prompt_id.clone());
        }
        let width = within.width.saturating_sub(4).min(100);
        let field_height = view.editing.as_ref().map_or(0, |(_, field)| height_of(field, width, within.height / 2));
        let room = chat.queue.len().min(within.height.saturating_sub(field_height + 2).into()).max(1);
        let at = chat.queue.iter().position(|prompt| Some(&prompt.prompt_id) == view.selected.as_ref());
        view.last_place = at.unwrap_or(view.last_place);
        view.first = first_shown(view.first, view.last_place, chat.queue.len(), room);
        let title = format!("The queue  {}", hidden_counts(view.first, chat.queue.len(), room));
        let inside = put_box(frame, within, title.trim_end(), width, columns(room) + field_height);
        let [list, field_area] =
            inside.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(field_height)]));
        let row = |(nth, prompt): (usize, &drover_protocol::domain::queue::WaitingPrompt)| {
            let parts = vec![span(DIM, &format!("{} ", nth + 1)), span(PLAIN, &clip(&prompt.text, width.into()))];
            spread(parts, span(ATTENTION, where_it_waits(prompt)), width.into()).style(if at == Some(nth) {
                SELECTED
            } else {
                PLAIN
            })
        };
        let mut rows: Vec<Row> = chat.queue.iter().enumerate().skip(view.first).take(room).map(row).collect();
        rows.extend(chat.queue.is_empty().then(|| span(DIM, "no prompt is queued").into()));
        put(frame, list, &rows);
        if let Some((_, field)) = &view.editing {
            put_field(frame, field_area, span(ACTIVE, "› "), field, true);
        }
    }
}
