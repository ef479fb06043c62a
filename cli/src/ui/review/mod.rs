//! A session's changes, file by file, with comments for its agent.

mod comments;
mod draw;

use drover_protocol::domain::lane::{Patch, name_some};
use drover_protocol::host::{Diff, Link, SessionView};
use drover_protocol::{Code, Error, Result};
use ratatui::layout::Rect;
use tui_input::InputRequest as Edit;

pub use self::comments::{Comment, as_prompt};
use super::app::{App, Outside, Overlay};
use super::dialog::Dialog;
use super::help::Help;
use super::input::WHEEL_ROWS;
use crate::editor::{Field, Key, Mouse, Press};
use crate::show::patch::{FilePatch, LineKind, files_of, totals};
use crate::show::text::counted;

#[derive(Default)]
pub struct Review {
    /// Without one, all changes.
    turn: Option<u64>,
    /// None until it has come.
    patch: Option<Result<Patch>>,
    files: Vec<FilePatch>,
    /// The session's last event and its link, when the patch was asked for.
    asked_at: Option<(u64, Link)>,
    is_loading: bool,
    file: usize,
    first_file: usize,
    line: usize,
    first_line: usize,
    pub writing: Option<Field>,
    /// What was being written when the user last cancelled.
    cancelled: Option<Comment>,
    files_area: Rect,
    diff_area: Rect,
    /// The line that each row of the diff on screen belongs to.
    lines_on_screen: Vec<usize>,
}

impl Review {
    fn take(&mut self, patch: Result<Patch>) {
        let path = self.files.get(self.file).map(|file| file.path.clone());
        self.files = patch.as_ref().map(|patch| files_of(&patch.patch)).unwrap_or_default();
        self.patch = Some(patch);
        match self.files.iter().position(|file| Some(&file.path) == path.as_ref()) {
            Some(same) => self.file = same,
            None => self.go_to_file(0),
        }
        self.step(0);
    }

    fn go_to_file(&mut self, file: usize) {
        self.file = file.min(self.files.len().saturating_sub(1));
        self.first_line = 0;
        self.line = 0;
        self.go_to_change(true);
    }

    fn step_file(&mut self, by: isize) {
        let next = (self.file.cast_signed() + by).checked_rem_euclid(self.files.len().cast_signed());
        self.go_to_file(next.unwrap_or(0).cast_unsigned());
    }

    fn step(&mut self, by: isize) {
        let count = self.files.get(self.file).map_or(0, |file| file.lines.len());
        self.line = self.line.saturating_add_signed(by).min(count.saturating_sub(1));
    }

    /// To the first line of the next run of changed lines. Returns false if this file has none.
    fn go_to_change(&mut self, is_forwards: bool) -> bool {
        let lines = self.files.get(self.file).map_or(&[][..], |file| &file.lines);
        let is_changed = |at: usize| matches!(lines[at].kind, LineKind::Added | LineKind::Removed);
        let starts_run = |at: &usize| is_changed(*at) && !is_changed(at - 1);
        let next =
            if is_forwards { (self.line + 1..lines.len()).find(starts_run) } else { (1..self.line).rfind(starts_run) };
        self.line = next.unwrap_or(self.line);
        next.is_some()
    }

    fn step_change(&mut self, by: isize) {
        if !self.go_to_change(by > 0) {
            self.step_file(by);
        }
    }

    /// Without a turn, all changes.
    fn show_turn(&mut self, turn: Option<u64>) {
        *self = Self { turn: turn.filter(|&turn| turn > 0), is_loading: self.is_loading, ..Self::default() };
    }

    fn use_mouse(&mut self, what: Mouse, column: u16, row: u16) {
        let by = if what == Mouse::WheelUp { -1 } else { 1 };
        match (what, self.files_area.contains((column, row).into())) {
            (Mouse::Click, true) => self.go_to_file(self.first_file + usize::from(row - self.files_area.y)),
            (Mouse::Click, false) => {
                let clicked =
                    row.checked_sub(self.diff_area.y).and_then(|nth| self.lines_on_screen.get(usize::from(nth)));
                self.line = clicked.copied().unwrap_or(self.line);
            }
            (_, true) => self.go_to_file(self.file.saturating_add_signed(by)),
            (_, false) => self.scroll(by * WHEEL_ROWS),
        }
    }

    fn scroll(&mut self, by: isize) {
        self.step(by);
        self.first_line = self.first_line.saturating_add_signed(by);
    }

    /// A comment on the line at the cursor, with no text yet.
    fn new_comment(&self) -> Option<Comment> {
        let file = self.files.get(self.file)?;
        Some(Comment { path: file.path.clone(), line: file.lines.get(self.line)?.clone(), text: String::new() })
    }

    fn end_writing(&mut self) -> Option<Comment> {
        let text = self.writing.take()?.text().trim().to_owned();
        self.cancelled = None;
        Some(Comment { text, ..self.new_comment()? })
    }
}

impl App {
    pub fn open_review(&mut self) {
        match self.session().map(SessionView::require_unarchived) {
            Some(Ok(())) => self.overlay = Some(Overlay::Review(Box::default())),
            Some(Err(error)) => self.banner.fail(&error),
            None => {}
        }
    }

    fn review(&mut self) -> Option<&mut Review> {
        if let Some(Overlay::Review(review)) = &mut self.overlay { Some(review) } else { None }
    }

    /// Loads the patch, and again after a turn, an undo or a lost link. It holds still while a comment is being written.
    pub fn follow_in_review(&mut self) {
        let of_session = |it: &SessionView| (it.id.clone(), it.last_seq, it.link, it.in_turn);
        let Some((id, last_seq, link, in_turn)) = self.session().map(of_session) else { return };
        let Some(review) = self.review().filter(|review| !review.is_loading && review.writing.is_none()) else {
            return;
        };
        let is_due = |(seq, link_then)| link == Link::Up && (link_then == Link::Down || seq != last_seq && !in_turn);
        if !review.asked_at.is_none_or(is_due) {
            return;
        }
        review.asked_at = Some((last_seq, link));
        review.is_loading = true;
        let turn = review.turn;
        self.tasks.call(Diff { session: id.clone(), turn }, move |app, patch| {
            if app.chat_of(&id).is_some()
                && let Some(review) = app.review()
            {
                review.is_loading = false;
                if review.turn == turn && review.writing.is_none() {
                    review.take(patch)
                } else {
                    review.asked_at = None
                }
            }
        });
    }

    pub fn press_in_review(&mut self, press: &Press) {
        let Some(latest_turn) = self.session().map(|session| session.turn) else { return };
        let Some(review) = self.review() else { return };
        if let Some(field) = &mut review.writing {
            return match field.press_in_text(press) {
                Some(Key::Enter) => self.keep_comment(),
                Some(Key::Escape | Key::Control('c')) => self.cancel_comment(),
                Some(Key::Control('g')) => self.outside = Some(Outside::Editor),
                _ => {}
            };
        }
        let page = usize::from(review.diff_area.height.max(3) - 2).cast_signed();
        match press.key {
            Key::Down | Key::Letter('j') => review.step(1),
            Key::Up | Key::Letter('k') => review.step(-1),
            Key::PageDown | Key::Letter(' ') => review.scroll(page),
            Key::PageUp => review.scroll(-page),
            Key::Edit(Edit::GoToStart) | Key::Letter('g') => review.step(isize::MIN),
            Key::Edit(Edit::GoToEnd) | Key::Letter('G') => review.step(isize::MAX),
            Key::Tab | Key::Edit(Edit::GoToNextChar) => review.step_file(1),
            Key::BackTab | Key::Edit(Edit::GoToPrevChar) => review.step_file(-1),
            Key::Letter('n') => review.step_change(1),
            Key::Letter('N') => review.step_change(-1),
            Key::Mouse { what, column, row } => review.use_mouse(what, column, row),
            Key::Letter('t') => review.show_turn(review.turn.map_or(Some(latest_turn), |turn| turn.checked_sub(1))),
            Key::Letter('c') | Key::Enter => self.begin_comment(),
            Key::Paste(ref text) => {
                self.begin_comment();
                self.field_for_editor().into_iter().for_each(|field| field.insert(text));
            }
            Key::Letter('s') if press.is_alone => self.send_comments(),
            Key::Letter('u') => match review.turn {
                Some(turn) if !review.files.is_empty() => {
                    let paths: Vec<String> = review.files.iter().map(|file| file.path.clone()).collect();
                    self.offer_undo(turn, &paths);
                }
                shown => {
                    if shown.is_none() {
                        review.show_turn(Some(latest_turn));
                    }
                    self.banner.say("u takes back the changes of the turn that is shown; t goes to an earlier one");
                }
            },
            Key::Letter('l') => self.offer_delivery("Land", Self::land),
            Key::Letter('p') => self.offer_delivery("Publish", Self::publish),
            Key::Letter('?') => self.overlay = Some(Overlay::Help(Help::over_review(self.overlay.take()))),
            Key::Control('c') if self.cancel_job() => {}
            Key::Escape | Key::Letter('q') | Key::Control('c' | 'r') => self.overlay = None,
            Key::Letter(_) => self.notice_prose(),
            _ => {}
        }
    }

    /// Those of the open session.
    fn own_comments(&mut self) -> &mut Vec<Comment> {
        self.comments.entry(self.chat.as_ref().map(|chat| chat.session_id.clone()).unwrap_or_default()).or_default()
    }

    fn begin_comment(&mut self) {
        let Some(new) = self.review().and_then(|review| review.new_comment()) else { return };
        let cancelled = self.review().and_then(|review| review.cancelled.clone());
        let earlier = cancelled.iter().chain(&*self.own_comments()).find(|comment| comment.is_on(&new.path, &new.line));
        let field = Field::with(earlier.map_or("", |comment| &comment.text));
        self.review().into_iter().for_each(|review| review.writing = Some(field.clone()));
    }

    fn cancel_comment(&mut self) {
        let Some(review) = self.review() else { return };
        review.cancelled = review.end_writing().filter(|comment| !comment.text.is_empty());
        if review.cancelled.is_some() {
            self.banner.say("c on that line brings the text back");
        }
    }

    /// An empty one removes the comment.
    pub fn keep_comment(&mut self) {
        let Some(new) = self.review().and_then(Review::end_writing) else { return };
        let comments = self.own_comments();
        comments.retain(|comment| !comment.is_on(&new.path, &new.line));
        comments.extend((!new.text.is_empty()).then_some(new));
    }

    fn send_comments(&mut self) {
        let comments = std::mem::take(self.own_comments());
        let Some(id) = self.session().map(|session| session.id.clone()).filter(|_| !comments.is_empty()) else {
            return self.banner.say("there is no comment yet; c writes one");
        };
        self.send(id, as_prompt(&comments), false);
        self.overlay = None;
        self.focus_chat();
    }

    /// `deliver` runs only if all of the lane's changes are still those on screen.
    fn offer_delivery(&mut self, verb: &'static str, deliver: fn(&mut App)) {
        let Some(SessionView { id, name, lane, dir, .. }) = self.session().cloned() else { return };
        let Some(lane) = lane else {
            return self.banner.warn(&format!("{name} has no lane: its changes are in {dir} already"));
        };
        let conflicts = match &lane.conflicts[..] {
            [] => String::new(),
            files => format!("The conflict in {} has to be settled first.\n", name_some(files, 5)),
        };
        let unsent = self.own_comments().len();
        let Some(review) = self.review() else { return };
        if review.turn.is_some() {
            review.show_turn(None);
            return self.banner.warn("that takes all of the lane's changes, and here they are");
        }
        let Some(Ok(shown)) = review.patch.clone() else { return };
        let unsent = if unsent > 0 { format!("{} not sent.\n", counted(unsent, "comment")) } else { String::new() };
        let question = format!(
            "{conflicts}{unsent}{verb} {name} ({}) for {} of {}?",
            totals(&review.files),
            lane.base,
            lane.home.dir
        );
        self.dialogs.push_back(Dialog::confirm(verb, &question, move |app| {
            app.tasks.call(Diff { session: id.clone(), turn: None }, move |app, now| match now {
                Ok(now) if now == shown && app.chat_of(&id).is_some() => deliver(app),
                Ok(_) => {
                    app.review().into_iter().for_each(|review| review.asked_at = None);
                    app.banner.fail(
                        &Error::new(
                            Code::Conflict,
                            format!("{name} is no longer as it was shown, so nothing was done"),
                        )
                        .hint("look again"),
                    );
                }
                Err(error) => app.banner.fail(&error),
            });
        }));
    }
}
