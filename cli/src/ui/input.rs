//! Gives each key to whatever has the keys.

use drover_system::clock;
use ratatui::layout::Position;
use tui_input::InputRequest as Edit;

use super::app::{App, Focus, Outside, Overlay};
use super::help::Help;
use super::search::SearchView;
use super::theme::Theme;
use crate::editor::{Key, Mouse, PAUSE_MS, Press};

pub const WHEEL_ROWS: isize = 3;

impl App {
    pub fn press(&mut self, press: Press) {
        if self.outside.is_some() || self.exit.is_some() {
            return;
        }
        self.settle();
        match press.key {
            Key::Other => return,
            Key::Background { is_light } => return self.theme = if is_light { Theme::Light } else { Theme::Dark },
            Key::Control('l') => return self.outside = Some(Outside::Nothing),
            Key::Control('z') => return self.outside = Some(Outside::Suspend),
            Key::Escape => self.banner.clear(),
            _ => self.banner.key_pressed(),
        }
        if self.drops_as_prose(&press.key) {
            return;
        }
        let now = clock::now();
        match self.dialogs.front_mut() {
            Some(dialog) if dialog.takes_keys_from <= now => return self.press_in_dialog(&press.key),
            Some(dialog) => {
                dialog.takes_keys_from = now + PAUSE_MS;
                // Only an editor can use keys that were typed before the user saw the dialog.
                if self.focus != Focus::Chat || self.overlay.is_some() {
                    return;
                }
            }
            None => {}
        }
        // The user has turned to something else than the session that is starting.
        self.awaited.take_if(|_| self.overview.is_current);
        match &self.overlay {
            Some(Overlay::Help(_)) => self.press_in_help(&press.key),
            Some(Overlay::Start) => self.press_in_start(&press),
            Some(Overlay::Queue(_)) => self.press_in_queue(&press),
            Some(Overlay::Search(_)) => self.press_in_search(&press.key),
            Some(Overlay::Review(_)) => self.press_in_review(&press),
            None => self.press_on_main_screen(press),
        }
    }

    fn press_on_main_screen(&mut self, press: Press) {
        match press.key {
            Key::Mouse { what, column, row } => self.use_mouse(what, Position::new(column, row)),
            _ if self.chat.as_ref().is_some_and(|chat| chat.finding.is_some()) => self.press_in_find(&press.key),
            Key::Control('n') => self.go_to_next_needing_user(),
            Key::Control('r') => self.open_review(),
            Key::Control('q') => self.open_queue(),
            Key::Control('t') => self.hides_list ^= true,
            _ if self.press_for_transcript(&press.key) => {}
            _ => match self.focus {
                Focus::List => self.press_in_list(&press),
                Focus::Filter => self.press_in_filter(&press.key),
                Focus::Chat => self.press_in_chat(press),
            },
        }
    }

    fn use_mouse(&mut self, what: Mouse, position: Position) {
        let by = if what == Mouse::WheelUp { -1 } else { 1 };
        match (what, self.list.contains(position)) {
            (Mouse::Click, true) if self.list.click(position) => {
                let was_open = self.list.selected.as_ref() == self.chat.as_ref().map(|chat| &chat.session_id);
                self.settle();
                if was_open { self.enter_session() } else { self.focus_chat() }
            }
            (Mouse::Click, true) => self.focus = Focus::List,
            (Mouse::Click, false) => self.click_in_chat(position),
            // The wheel must not change whom the user is writing to.
            (_, true) => self.list.scroll(by),
            (_, false) => self.scroll_transcript(by * WHEEL_ROWS),
        }
    }

    fn press_in_list(&mut self, press: &Press) {
        match &press.key {
            Key::Up | Key::Letter('k') => self.list.step(-1),
            Key::Down | Key::Letter('j') => self.list.step(1),
            Key::Edit(Edit::GoToStart) | Key::Letter('g') => self.list.step(isize::MIN),
            Key::Edit(Edit::GoToEnd) | Key::Letter('G') => self.list.step(isize::MAX),
            Key::Enter | Key::Tab | Key::Edit(Edit::GoToNextChar) => self.enter_session(),
            Key::Escape if !self.list.filter.is_empty() => self.clear_filter(),
            Key::Letter('/') => self.focus = Focus::Filter,
            Key::Letter(' ') => self.go_to_next_needing_user(),
            Key::Letter('n') => self.open_start_form(),
            Key::Letter('d') => self.open_review(),
            Key::Letter('s') => self.overlay = Some(Overlay::Search(SearchView::default())),
            Key::Letter('r') => self.offer_rename(),
            Key::Letter('x') => self.offer_archive(),
            Key::Letter('R') => self.restore(),
            Key::Letter('!') => self.run_outside("shell"),
            Key::Letter('O') => self.run_outside("open"),
            Key::Letter('C') => self.connect(),
            Key::Letter('A') => {
                self.list.shows_archived ^= true;
                self.list.sessions_changed();
            }
            Key::Letter('?') => self.overlay = Some(Overlay::Help(Help::default())),
            Key::Control('c') if self.cancel_job() => {}
            Key::Control('c' | 'd') => self.quit(),
            Key::Letter('q') => self.quit_unless_prose(),
            Key::Letter(_) => self.notice_prose(),
            // It lands in the editor, where the user sees it before anything is sent.
            Key::Paste(_) => {
                self.focus_chat();
                if self.focus == Focus::Chat {
                    self.press_in_chat(press.clone());
                }
            }
            _ => {}
        }
    }

    fn press_in_filter(&mut self, key: &Key) {
        match key {
            Key::Up => self.list.step(-1),
            Key::Down => self.list.step(1),
            Key::Enter | Key::Tab => self.focus = Focus::List,
            Key::Escape | Key::Control('c') => self.clear_filter(),
            key if self.list.filter.press_in_line(key) => self.list.filter_changed(),
            _ => {}
        }
    }

    fn clear_filter(&mut self) {
        self.list.filter.take();
        self.list.filter_changed();
        self.focus = Focus::List;
    }

    fn enter_session(&mut self) {
        match self.session() {
            Some(session) if session.terminal && !session.archived => self.run_outside("attach"),
            Some(_) => self.focus_chat(),
            None if self.overview.sessions.is_empty() => self.open_start_form(),
            None => {}
        }
    }

    fn run_outside(&mut self, command: &str) {
        self.outside = self.session().map(|session| Outside::Drover(vec![command.to_owned(), session.id.clone()]));
        self.reload_screen();
    }

    fn go_to_next_needing_user(&mut self) {
        let is_terminal = self.session().is_some_and(|session| session.terminal);
        match self.list.next_needing_user(self.focus != Focus::Chat && !is_terminal).map(str::to_owned) {
            Some(session_id) => self.open(&session_id),
            None => self.banner.say("no session needs you"),
        }
    }
}
