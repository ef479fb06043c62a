//! The full-screen client.
//!
//! [`App`] holds all that is shown. Keys change it at once; whatever has to wait runs as one of the [`tasks`], and
//! comes back as an update. A frame lays out only what is on screen, so a key costs the same however much there is.

mod actions;
mod app;
mod banner;
mod chat;
mod dialog;
mod draw;
mod help;
mod input;
mod lines;
mod list;
mod prose;
mod queue;
mod review;
mod screen;
mod search;
mod start;
mod tasks;
mod theme;
mod transcript;

use drover_protocol::{Millis, Result};
use drover_system::clock::{self, maybe};
use drover_system::home::Home;
use tokio::signal::unix::SignalKind;

use self::app::{App, Outside};
use self::screen::Screen;
use self::tasks::Tasks;
pub use self::theme::Theme;
use crate::console::{self, listen};
use crate::editor::{Decoder, ESCAPE_WAIT, edit_outside};

/// A burst of events is drawn once in this time. A key is drawn at once.
const FRAME_MS: Millis = 30;
/// With no change, the ages are drawn again this often.
const REFRESH_MS: Millis = 1_000;

/// Has to run in a `LocalSet`. `session_id` is opened first.
pub async fn run(home: &Home, session_id: Option<String>, theme: Option<Theme>) -> Result<()> {
    let (tasks, mut updates) = Tasks::new(home);
    let mut app = App::new(tasks, session_id, theme);
    let mut resized = listen(SignalKind::window_change())?;
    let mut hung_up = listen(SignalKind::hangup())?;
    let mut terminated = listen(SignalKind::terminate())?;
    let mut screen = Screen::enter()?;
    if theme.is_none() {
        screen.ask_for_background();
    }
    let mut decoder = Decoder::default();
    let mut drawn_at = 0;
    let mut draw_at = 0;
    while app.exit.is_none() {
        if draw_at <= clock::now() {
            screen.draw(&mut app)?;
            drawn_at = clock::now();
            draw_at = drawn_at + REFRESH_MS;
        }
        let presses = tokio::select! {
            biased;
            _ = hung_up.recv() => break,
            _ = terminated.recv() => break,
            typed = screen.read() => if typed.is_empty() { break } else { decoder.feed(&typed) },
            () = tokio::time::sleep(ESCAPE_WAIT), if decoder.holds_escape() => Vec::from_iter(decoder.take_escape()),
            _ = resized.recv() => Vec::new(),
            _ = maybe(app.chat.as_mut().map(|chat| chat.editor.work())) => {
                app.editor_changed();
                Vec::new()
            }
            () = clock::sleep_until(app.prose.quits_at) => {
                app.prose.quits_at = None;
                app.quit();
                Vec::new()
            }
            () = clock::sleep_until(Some(draw_at)) => continue,
            Some(update) = updates.recv() => {
                update(&mut app);
                draw_at = draw_at.min(drawn_at + FRAME_MS);
                continue;
            }
        };
        presses.into_iter().for_each(|press| app.press(press));
        draw_at = 0;
        if let Some(outside) = app.outside.take() {
            drop(screen);
            go_outside(&mut app, home, outside).await;
            screen = Screen::enter()?;
        }
    }
    drop(screen);
    app.finish().await
}

async fn go_outside(app: &mut App, home: &Home, outside: Outside) {
    let done = match outside {
        Outside::Nothing => Ok(()),
        Outside::Suspend => rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::TSTP)
            .map_err(|cause| drover_protocol::Error::io("suspend", cause)),
        Outside::Editor => match app.field_for_editor() {
            Some(field) => edit_outside(field.text()).await.map(|text| field.set(&text)),
            None => Ok(()),
        },
        Outside::Drover(args) => run_drover(home, &args).await,
    };
    app.editor_changed();
    if let Err(error) = done {
        app.banner.fail(&error);
    }
}

async fn run_drover(home: &Home, args: &[String]) -> Result<()> {
    if console::hand_over(&mut console::drover(home, args)?).await? != 0 {
        // Its error would be covered at once. A Ctrl-C here goes back too.
        let _ = console::ask("Enter goes back to drover ", true).await;
    }
    Ok(())
}
