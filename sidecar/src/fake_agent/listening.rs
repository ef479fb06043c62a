//! How the fake agent hears answers, steers and interrupts while a turn runs.

use drover_protocol::config::scenario::answer_of;
use drover_protocol::domain::ask::{AskRequest, Decision};
use drover_providers::fake::{FromAgent, ToAgent};

use super::{Halt, Player};

impl Player {
    pub(super) async fn ask(&mut self, request: AskRequest) -> Result<Decision, Halt> {
        self.await_answers(self.open_asks).await?;
        self.wire.send(&FromAgent::Ask(request));
        self.next_answer().await
    }

    pub(super) async fn await_answers(&mut self, count: usize) -> Result<(), Halt> {
        for _ in 0..count {
            self.next_answer().await?;
            self.open_asks -= 1;
        }
        Ok(())
    }

    async fn next_answer(&mut self) -> Result<Decision, Halt> {
        self.wire.flush();
        loop {
            if let Some(decision) = self.answers.pop_front() {
                self.last_answer = answer_of(&decision);
                return Ok(decision);
            }
            let message = self.wire.incoming.recv().await;
            self.note(message)?;
        }
    }

    pub(super) async fn unless_halted<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.wire.flush();
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return Ok(done),
                message = self.wire.incoming.recv() => self.note(message)?,
            }
        }
    }

    pub(super) fn take_messages(&mut self) -> Result<(), Halt> {
        while let Ok(message) = self.wire.incoming.try_recv() {
            self.note(Some(message))?;
        }
        Ok(())
    }

    fn note(&mut self, message: Option<ToAgent>) -> Result<(), Halt> {
        match message.ok_or(Halt::StdinClosed)? {
            ToAgent::Interrupt => return Err(Halt::Interrupted),
            ToAgent::Steer(text) => self.steers.push_back(text),
            ToAgent::Answer(decision) => self.answers.push_back(decision),
            ToAgent::Setup { .. } | ToAgent::Prompt(_) => {}
        }
        Ok(())
    }
}
