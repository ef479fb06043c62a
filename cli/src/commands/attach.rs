use std::io::BufRead;
use std::ops::ControlFlow;

use drover_client::{Feed, Item};
use drover_protocol::domain::state::State;
use drover_protocol::host::{Find, Link, Log, Send, SessionView};
use drover_protocol::session::event::{Body, System};
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::{Code, Result};
use drover_system::clock;
use tokio::signal::unix::{Signal, SignalKind};
use tokio::sync::mpsc;

use super::{Context, Exit, send, turn};
use crate::console::{self, Input, Role, SessionViewer, listen};
use crate::editor::edit_outside;
use crate::editor::slash::{self, Entered};
use crate::show;
use crate::show::queue::IN_OUTBOX;
use crate::show::style::{BOLD, paint};

const RECENT_EVENTS: u64 = 1_000;

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
}

pub async fn run(context: &mut Context, args: Args) -> Exit {
    let session = context.client.call(&Find { session: args.session }).await?;
    chat(context, session).await
}

/// Without a terminal, each line of stdin is a prompt, and the chat ends when they have all run.
pub async fn chat(context: &mut Context, session: SessionView) -> Exit {
    if let Some(keyboard) = super::screen::keyboard_for(context, &session) {
        return super::screen::attach(context, session, keyboard).await;
    }
    let log = Log { session: session.id.clone(), after: 0, tail: Some(RECENT_EVENTS), follow: true };
    let mut feed = Feed::of_log(&context.client.home, log);
    let mut control_c = listen(SignalKind::interrupt())?;
    let mut chat = Chat {
        history_ends: session.last_seq,
        viewer: SessionViewer::new(session, Role::Chat, context.json),
        awaited: None,
        in_turn: false,
        has_failed: false,
    };
    let mut piped = (!chat.viewer.can_type()).then(lines_of_stdin);
    // So that the draft is saved, and the terminal put back.
    let mut hung_up = piped.is_none().then(|| listen(SignalKind::hangup())).transpose()?;
    let mut terminated = piped.is_none().then(|| listen(SignalKind::terminate())).transpose()?;
    if piped.is_none() {
        chat.viewer.edit_prompts(&context.client.home);
        chat.viewer
            .remark("Type a prompt at any time, or /help. Ctrl-C interrupts, and Ctrl-D leaves the session running.");
    }
    loop {
        chat.viewer.catch_up();
        let is_idle = chat.is_idle();
        if is_idle || !chat.viewer.typing().field.is_empty() {
            chat.viewer.open_editor();
        }
        let input = tokio::select! {
            item = feed.next() => {
                chat.take(item?);
                continue;
            }
            input = chat.viewer.input() => input,
            Some(line) = clock::maybe(piped.as_mut().filter(|_| is_idle).map(mpsc::Receiver::recv)) => line.map_or(Input::Leave, Input::Line),
            _ = clock::maybe(hung_up.as_mut().map(Signal::recv)) => Input::Leave,
            _ = clock::maybe(terminated.as_mut().map(Signal::recv)) => Input::Leave,
            _ = control_c.recv() => if piped.is_some() { return Ok(Code::Interrupted.exit_code()) } else { Input::Interrupt },
        };
        match input {
            Input::Line(text) if piped.is_some() => chat.send(context, text, false).await?,
            Input::Line(line) => {
                if chat.carry_out(context, &line).await.is_break() {
                    return Ok(0);
                }
                // A Ctrl-C meanwhile was meant for the command, and not for the turn.
                control_c = listen(SignalKind::interrupt())?;
            }
            Input::EditOutside => {
                chat.edit_outside().await;
                control_c = listen(SignalKind::interrupt())?;
            }
            Input::Answer(answer) => turn::answer(&mut context.client, &mut chat.viewer, &answer).await,
            Input::Interrupt if chat.in_turn && chat.viewer.view.link == Link::Up => {
                turn::interrupt(&context.client, &chat.viewer)
            }
            Input::Interrupt => chat.viewer.remark("Ctrl-D leaves"),
            Input::Leave => return Ok(u8::from(piped.is_some() && chat.has_failed)),
        }
    }
}

struct Chat {
    viewer: SessionViewer,
    /// The prompt just sent, until an event shows it.
    awaited: Option<String>,
    in_turn: bool,
    history_ends: u64,
    /// A turn has failed since the chat began.
    has_failed: bool,
}

impl Chat {
    fn is_idle(&self) -> bool {
        let is_busy = self.in_turn || matches!(self.viewer.view.state, State::Working | State::NeedsYou);
        let is_cut_off = self.viewer.view.link == Link::Down && self.viewer.can_type();
        self.viewer.is_current() && (is_cut_off || (self.awaited.is_none() && !is_busy))
    }

    fn take(&mut self, item: Item) {
        match item {
            Item::Event(raw) => {
                let event = raw.parse().ok();
                self.viewer.seen = raw.seq;
                self.viewer.show(&raw, event.as_ref());
                let Some(event) = event else { return };
                self.in_turn = event.turn.is_some() && !matches!(event.body, Body::Result(_));
                match event.body {
                    Body::User { prompt_id: Some(id), .. } | Body::System(System::Queued { prompt_id: id, .. }) => {
                        self.awaited.take_if(|awaited| *awaited == id);
                    }
                    Body::System(System::Dequeued { prompt_ids, .. }) => {
                        drop(self.awaited.take_if(|id| prompt_ids.contains(id)))
                    }
                    Body::Result(result) => self.has_failed |= result.is_error && raw.seq > self.history_ends,
                    _ => {}
                }
            }
            Item::View(view) => {
                self.viewer.view = *view;
                self.viewer.draw();
            }
            Item::End => {}
        }
    }

    /// A line that fails goes back into the editor.
    async fn carry_out(&mut self, context: &mut Context, line: &str) -> ControlFlow<()> {
        let done = match slash::read(line, &self.viewer.view) {
            Ok(Entered::Quit) => return ControlFlow::Break(()),
            Ok(Entered::Prompt { text, now }) => self.send(context, text, now).await,
            Ok(Entered::Help) => {
                self.viewer.tell(&slash::help());
                Ok(())
            }
            Ok(Entered::Drover(args)) => self.run_drover(context, line, &args).await,
            Err(error) => Err(error),
        };
        if let Err(error) = done {
            self.viewer.tell(&show::error(&error));
            self.viewer.typing().give_back(line);
            self.viewer.draw();
        }
        ControlFlow::Continue(())
    }

    async fn run_drover(&mut self, context: &Context, line: &str, args: &[String]) -> Result<()> {
        self.viewer.step_aside();
        console::print(&(paint(BOLD, &format!("› {line}")) + "\n"));
        let exit_code = console::hand_over(&mut console::drover(&context.client.home, args)?).await?;
        if exit_code != 0 && slash::shell_command(line).is_some() {
            console::remark(&format!("exit code {exit_code}"));
        }
        Ok(())
    }

    async fn edit_outside(&mut self) {
        self.viewer.step_aside();
        match edit_outside(self.viewer.typing().field.text()).await {
            Ok(text) => self.viewer.typing().field.set(&text),
            Err(error) => self.viewer.tell(&show::error(&error)),
        }
    }

    async fn send(&mut self, context: &mut Context, text: String, now: bool) -> Result<()> {
        let send = Send { now, ..send::command(&self.viewer.view.id, PromptInput { text, attachments: Vec::new() }) };
        let receipt = context.client.call(&send).await?;
        if receipt.in_outbox {
            self.viewer.remark(IN_OUTBOX);
        }
        self.awaited = Some(receipt.command_id);
        Ok(())
    }
}

fn lines_of_stdin() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        let lines = std::io::stdin().lock().split(b'\n').map_while(std::io::Result::ok);
        let prompts = lines.map(|line| String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim().to_owned());
        prompts.filter(|prompt| !prompt.is_empty()).try_for_each(|prompt| sender.blocking_send(prompt))
    });
    lines
}
