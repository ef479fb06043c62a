//! The work that waits for the host. Each task ends in an update of the [`App`].

use std::rc::Rc;
use std::time::Duration;

use drover_client::{Client, Requester, Subscription};
use drover_protocol::Result;
use drover_protocol::host::{Progress, TellSsh};
use drover_protocol::wire::command::Command;
use drover_system::clock;
use drover_system::home::Home;
use tokio::sync::{Mutex, Notify, mpsc, oneshot};
use tokio::task::{AbortHandle, spawn_local};

use super::app::App;
use super::dialog::Dialog;

/// How long leaving waits for prompts and answers that the host has not taken yet.
const LAST_COMMANDS_TIMEOUT: Duration = Duration::from_secs(5);

pub type Update = Box<dyn FnOnce(&mut App)>;

#[derive(Clone)]
pub struct Tasks {
    pub home: Home,
    updates: mpsc::Sender<Update>,
    /// Its lock is fair, so what goes through it keeps its order.
    in_order: Rc<Mutex<Client>>,
}

/// Ends its task when it is dropped.
pub struct Owned(AbortHandle);

impl Owned {
    pub fn spawn(task: impl Future<Output = ()> + 'static) -> Self {
        Self(spawn_local(task).abort_handle())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A command that may take minutes. The last row shows it, and Ctrl-C cancels it.
pub struct Job {
    pub label: String,
    pub step: String,
    pub cancel: Rc<Notify>,
}

impl Tasks {
    pub fn new(home: &Home) -> (Self, mpsc::Receiver<Update>) {
        // A full channel holds the feeds back, and so the host.
        let (updates, receiver) = mpsc::channel(64);
        (Self { home: home.clone(), updates, in_order: Rc::new(Client::new(home.clone()).into()) }, receiver)
    }

    pub async fn update(&self, change: impl FnOnce(&mut App) + 'static) {
        // The client may be on its way out.
        let _ = self.updates.send(Box::new(change)).await;
    }

    pub fn follow_host(&self) {
        let tasks = self.clone();
        spawn_local(async move {
            let mut subscription = Subscription::new(&tasks.home);
            loop {
                match subscription.next().await {
                    Ok(note) => tasks.update(|app| app.take_note(note)).await,
                    Err(error) => return tasks.update(|app| app.exit = Some(Err(error))).await,
                }
            }
        });
    }

    pub fn call<C: Command + 'static>(&self, command: C, then: impl FnOnce(&mut App, Result<C::Output>) + 'static) {
        let tasks = self.clone();
        spawn_local(async move {
            let outcome = tasks.user(None).call(&command).await;
            tasks.update(|app| then(app, outcome)).await;
        });
    }

    /// For prompts, which have to arrive as they were typed.
    pub fn call_in_order<C: Command + 'static>(
        &self,
        command: C,
        then: impl FnOnce(&mut App, Result<C::Output>) + 'static,
    ) {
        let tasks = self.clone();
        spawn_local(async move {
            let outcome = tasks.in_order.lock().await.call(&command).await;
            tasks.update(|app| then(app, outcome)).await;
        });
    }

    pub async fn finish_calls_in_order(&self) {
        // A task that has just been spawned gets in line first.
        tokio::task::yield_now().await;
        let _ = tokio::time::timeout(LAST_COMMANDS_TIMEOUT, self.in_order.lock()).await;
    }

    fn user(&self, cancel: Option<Rc<Notify>>) -> User {
        User { tasks: self.clone(), cancel }
    }
}

impl App {
    pub fn start_job<T: 'static>(
        &mut self,
        label: String,
        work: impl AsyncFnOnce(&mut User) -> Result<T> + 'static,
        then: impl FnOnce(&mut App, Result<T>) + 'static,
    ) {
        if self.jobs.iter().any(|job| job.label == label) {
            return self.banner.say(&format!("already {label}"));
        }
        let cancel = Rc::new(Notify::new());
        self.jobs.push(Job { label, step: String::new(), cancel: Rc::clone(&cancel) });
        let tasks = self.tasks.clone();
        spawn_local(async move {
            let outcome = work(&mut tasks.user(Some(Rc::clone(&cancel)))).await;
            let end = move |app: &mut App| {
                app.jobs.retain(|job| !Rc::ptr_eq(&job.cancel, &cancel));
                then(app, outcome);
            };
            tasks.update(end).await;
        });
    }
}

/// Shows a command's progress, and puts its questions in a dialog.
pub struct User {
    tasks: Tasks,
    /// That of its job.
    cancel: Option<Rc<Notify>>,
}

impl User {
    pub async fn call<C: Command>(&mut self, command: &C) -> Result<C::Output> {
        let id = clock::new_command_id();
        Client::new(self.tasks.home.clone()).call_for(self, &id, command.line(&id)).await
    }
}

impl Requester for User {
    async fn report(&mut self, progress: Progress) -> Result<Option<TellSsh>> {
        let cancel = self.cancel.clone();
        let is_own = move |job: &&mut Job| cancel.as_ref().is_some_and(|cancel| Rc::ptr_eq(&job.cancel, cancel));
        match progress {
            Progress::Step { text } | Progress::Transfer { text, .. } => {
                let show = move |app: &mut App| match app.jobs.iter_mut().find(is_own) {
                    Some(job) => job.step = text,
                    None => app.banner.say(&text),
                };
                self.tasks.update(show).await;
            }
            Progress::Notice { text } => self.tasks.update(move |app| app.banner.warn(text.trim_end())).await,
            Progress::Question { question_id, text, secret } => {
                let (answerer, answer) = oneshot::channel();
                self.tasks.update(move |app| app.dialogs.push_back(Dialog::for_host(&text, secret, answerer))).await;
                return Ok(Some(TellSsh { question_id, text: answer.await.ok() }));
            }
            Progress::Listening { .. } | Progress::Later => {}
        }
        Ok(None)
    }

    async fn interrupted(&mut self) {
        clock::maybe(self.cancel.as_ref().map(|cancel| cancel.notified())).await;
    }
}
