//! Whoever waits for a connection, if anyone does.

use drover_protocol::host::Progress;
use tokio::sync::{mpsc, oneshot};

pub enum ToUser {
    Progress(Progress),
    Question { text: String, secret: bool, answer: oneshot::Sender<Option<String>> },
}

/// The default is nobody: the host is reconnecting in the background.
#[derive(Clone, Default)]
pub struct User {
    listener: Option<mpsc::UnboundedSender<ToUser>>,
    interactive: bool,
}

impl User {
    pub fn new(interactive: bool) -> (Self, mpsc::UnboundedReceiver<ToUser>) {
        let (listener, messages) = mpsc::unbounded_channel();
        (Self { listener: Some(listener), interactive }, messages)
    }

    /// Whether someone sees what `tell` is given.
    pub fn is_watching(&self) -> bool {
        self.listener.as_ref().is_some_and(|listener| !listener.is_closed())
    }

    pub fn can_answer(&self) -> bool {
        self.interactive && self.is_watching()
    }

    pub fn tell(&self, progress: Progress) {
        if let Some(listener) = &self.listener {
            let _ = listener.send(ToUser::Progress(progress));
        }
    }

    /// None if nobody can answer, or the user declines.
    pub async fn ask(&self, text: String, secret: bool) -> Option<String> {
        let (answer, answered) = oneshot::channel();
        self.listener.as_ref().filter(|_| self.interactive)?.send(ToUser::Question { text, secret, answer }).ok()?;
        answered.await.ok()?
    }
}
