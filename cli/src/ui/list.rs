//! The list of sessions, with what needs the user first.

use std::cmp::Reverse;

use drover_client::Overview;
use drover_protocol::domain::state::State;
use drover_protocol::host::{Link, SessionView};
use drover_system::clock;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::lines::{Row, first_shown, hidden_counts, put, put_field, span, spread, style_of};
use super::theme::{ACTIVE, ATTENTION, BAD, BOLD, DIM, GOOD, PLAIN, SELECTED};
use crate::editor::Field;
use crate::show::sessions::{FAILED, outcome, state_style, state_word};
use crate::show::text::{age, counted, fit};

const ROWS_EACH: u16 = 3;

struct Item {
    id: String,
    /// All that the filter looks at, in small letters.
    words: String,
    needs_user: bool,
}

#[derive(Default)]
pub struct SessionList {
    pub filter: Field,
    pub shows_archived: bool,
    pub selected: Option<String>,
    /// In order. None after a change, until it is needed.
    sorted: Option<Vec<Item>>,
    /// The places in `sorted` of those that pass the filter.
    shown: Vec<usize>,
    /// The selected one's place in `shown`.
    at: usize,
    first: usize,
    /// The wheel has moved the rows, so the selected one may be off the screen.
    is_scrolled: bool,
    archived: usize,
    needing_user: usize,
    rows_area: Rect,
}

/// A session at work keeps its place while its events come.
fn rank(session: &SessionView) -> impl Ord {
    let group = match session.state {
        _ if session.archived => 5,
        _ if session.needs_user() => 0,
        _ if state_word(session) == FAILED || session.trouble.is_some() => 1,
        State::Working => 2,
        State::Done => 4,
        _ => 3,
    };
    (group, Reverse(if session.in_turn { session.created_at } else { session.updated_at }))
}

impl SessionList {
    pub fn sessions_changed(&mut self) {
        self.sorted = None;
    }

    fn sorted(&self) -> &[Item] {
        self.sorted.as_deref().unwrap_or_default()
    }

    /// Brings the order up to date. If the selected session has gone, the one in its place is selected.
    pub fn refresh(&mut self, overview: &Overview) {
        if self.sorted.is_some() {
            return;
        }
        let is_listed = |session: &&SessionView| self.shows_archived || !session.archived;
        let mut sessions: Vec<&SessionView> = overview.sessions.values().filter(is_listed).collect();
        sessions.sort_by_cached_key(|session| rank(session));
        self.archived = overview.sessions.len() - sessions.len();
        let item = |session: &SessionView| {
            let SessionView { id, name, agent, machine, title, .. } = session;
            let title = title.as_deref().unwrap_or_default();
            let words = format!("{name} {agent} {machine} {} {} {title}", state_word(session), outcome(session));
            Item {
                id: id.clone(),
                words: words.to_lowercase().replace("needs_you", "needs you"),
                needs_user: session.needs_user() && !session.archived,
            }
        };
        self.sorted = Some(sessions.into_iter().map(item).collect());
        self.needing_user = self.sorted().iter().filter(|item| item.needs_user).count();
        // A change of state must not take the open session from under the user's hands.
        self.apply_filter(true);
    }

    pub fn filter_changed(&mut self) {
        self.at = 0;
        self.is_scrolled = false;
        self.apply_filter(false);
    }

    fn apply_filter(&mut self, keeps_selected: bool) {
        let filter = self.filter.text().to_lowercase();
        let wanted: Vec<&str> = filter.split_whitespace().collect();
        let is_selected = |item: &Item| self.selected.as_ref() == Some(&item.id);
        let passes =
            |item: &Item| wanted.iter().all(|word| item.words.contains(word)) || keeps_selected && is_selected(item);
        let sorted = self.sorted();
        let shown: Vec<usize> = (0..sorted.len()).filter(|&place| passes(&sorted[place])).collect();
        let at = shown.iter().position(|&place| is_selected(&sorted[place])).unwrap_or(self.at);
        self.shown = shown;
        self.select_at(at);
    }

    fn select_at(&mut self, at: usize) {
        self.at = at.min(self.shown.len().saturating_sub(1));
        self.selected = self.shown.get(self.at).and_then(|&place| Some(self.sorted().get(place)?.id.clone()));
    }

    pub fn step(&mut self, by: isize) {
        self.is_scrolled = false;
        self.select_at(self.at.saturating_add_signed(by));
    }

    pub fn scroll(&mut self, by: isize) {
        self.is_scrolled = true;
        self.first = self.first.saturating_add_signed(by);
    }

    /// Selects a session, whatever has hidden it.
    pub fn reveal(&mut self, session: &SessionView) {
        if !self.shown.iter().any(|&place| self.sorted().get(place).is_some_and(|item| item.id == session.id)) {
            self.filter.take();
        }
        self.is_scrolled = false;
        self.shows_archived |= session.archived;
        self.selected = Some(session.id.clone());
        self.sessions_changed();
    }

    /// The next one after the selected, whatever the filter, and round to the start.
    pub fn next_needing_user(&self, may_be_selected: bool) -> Option<&str> {
        let sorted = self.sorted();
        let after = self.shown.get(self.at).map_or(0, |place| place + usize::from(!may_be_selected)).min(sorted.len());
        sorted[after..].iter().chain(&sorted[..after]).find(|item| item.needs_user).map(|item| &*item.id)
    }

    pub fn contains(&self, position: Position) -> bool {
        self.rows_area.contains(position)
    }

    /// Returns whether a session is there.
    pub fn click(&mut self, position: Position) -> bool {
        let nth = (position.y - self.rows_area.y) / ROWS_EACH;
        let at = self.first + usize::from(nth);
        let is_session = at < self.shown.len() && nth < self.rows_area.height / ROWS_EACH;
        if is_session {
            self.select_at(at);
        }
        is_session
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, overview: &Overview, has_focus: bool, is_filtering: bool) {
        let width = usize::from(area.width);
        let notes = self.notes(overview);
        let heights =
            [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1 + super::lines::columns(notes.len()))];
        let [head, rows, foot] = area.layout(&Layout::vertical(heights));
        if is_filtering || !self.filter.is_empty() {
            put_field(frame, head, span(ACTIVE, "/ "), &self.filter, is_filtering);
        } else {
            let needing = if self.needing_user > 0 { format!("{} for you", self.needing_user) } else { String::new() };
            let count = span(if has_focus { ACTIVE.bold() } else { DIM }, &counted(self.shown.len(), "session"));
            put(frame, head, [&spread(vec![count], span(ATTENTION, &needing), width)]);
        }
        self.rows_area = rows;
        let room = usize::from(rows.height / ROWS_EACH);
        self.first =
            first_shown(self.first, if self.is_scrolled { self.first } else { self.at }, self.shown.len(), room);
        let sessions = self
            .shown
            .iter()
            .skip(self.first)
            .take(room)
            .filter_map(|&place| overview.sessions.get(&self.sorted().get(place)?.id));
        let drawn: Vec<Row> = sessions
            .flat_map(|session| rows_of(session, self.selected.as_ref() == Some(&session.id), has_focus, width))
            .collect();
        put(frame, rows, &drawn);
        let scrolled = span(DIM, &hidden_counts(self.first, self.shown.len(), room)).into();
        put(frame, foot, [&scrolled].into_iter().chain(&notes));
    }

    /// What the rows don't show.
    fn notes(&self, overview: &Overview) -> Vec<Row> {
        let at_gates = overview.runs.values().filter(|run| run.open_gates().next().is_some());
        let notes = [
            (self.sorted().len() - self.shown.len(), DIM, "hidden by the filter"),
            (self.archived, DIM, "archived (A shows)"),
            (at_gates.count(), ATTENTION, "at a gate: drover asks"),
        ];
        notes
            .iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, style, what)| span(*style, &format!("{count} {what}")).into())
            .collect()
    }
}

fn rows_of(session: &SessionView, is_selected: bool, has_focus: bool, width: usize) -> [Row; ROWS_EACH as usize] {
    let bar = span(if has_focus { ACTIVE } else { DIM }, if is_selected { "▌" } else { " " });
    let state = match session.state {
        _ if session.archived => state_word(session),
        State::NeedsYou => "needs you".to_owned(),
        // It may be waiting for that very answer.
        State::Working if session.outbox > 0 => "outbox".to_owned(),
        _ if session.needs_user() => "queue held".to_owned(),
        _ if session.trouble.is_some() => "trouble".to_owned(),
        _ => state_word(session),
    };
    let state_style = if session.trouble.is_some() { BAD } else { style_of(state_style(session)) };
    let place = match session.link {
        Link::Up => span(DIM, &format!("{} {}", session.machine, session.agent)),
        Link::Down => span(BAD, &format!("{} down", session.machine)),
    };
    let task = session.title.as_deref().or(session.status.as_deref()).unwrap_or("no task yet");
    let outcome_style = if session.has_changes || session.queued > 0 { PLAIN } else { GOOD };
    let age = age(clock::now().saturating_sub(session.updated_at));
    // The machine, and that it is down, say more than the agent does.
    let kept = session.machine.len().min(width / 3) + " down".len() + 2;
    let outcome = fit(&outcome(session), width.saturating_sub(kept));
    let rows = [
        spread(vec![bar.clone(), span(BOLD, &session.name)], span(state_style, &state), width),
        spread(vec![bar.clone(), span(PLAIN, task)], span(DIM, &age), width),
        spread(vec![bar, place], span(outcome_style, &outcome), width),
    ];
    rows.map(|row| if is_selected && has_focus { row.style(SELECTED) } else { row })
}
