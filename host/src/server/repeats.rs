//! A laptop's command goes on when its link is cut, and the client then sends it again. The repeat gets the first
//! one's outcome and notices, so that the command runs once and no warning is lost.

use std::cell::RefCell;
use std::collections::VecDeque;

use drover_protocol::Result;
use tokio::sync::watch;

use super::dispatch::Encoded;
use crate::features::command_context::CommandContext;

/// Of the commands that have ended, so many are remembered.
const KEPT: usize = 256;

#[derive(Clone)]
pub struct Outcome {
    pub reply: Result<Encoded>,
    pub notices: Vec<String>,
}

#[derive(Clone)]
struct First {
    /// The command's id and name.
    key: String,
    outcome: watch::Receiver<Option<Outcome>>,
    canceller: Option<watch::Sender<bool>>,
}

#[derive(Default)]
pub struct Repeats(RefCell<VecDeque<First>>);

pub enum Turn {
    /// The caller carries the command out, and sends its outcome here.
    First(watch::Sender<Option<Outcome>>),
    Repeat(Result<Encoded>),
}

impl Repeats {
    /// A command that has failed is carried out again, since its user may be trying once more.
    pub async fn take_turn(&self, context: &CommandContext, name: &str) -> Turn {
        let key = format!("{} {name}", context.id);
        let earlier = self.0.borrow().iter().rev().find(|first| first.key == key).cloned();
        if let Some(mut first) =
            earlier.filter(|first| !matches!(*first.outcome.borrow(), Some(Outcome { reply: Err(_), .. })))
        {
            if context.unless_cancelled(first.outcome.wait_for(Option::is_some)).await.is_err()
                && let Some(canceller) = &first.canceller
            {
                canceller.send_replace(true);
            }
            let outcome = first.outcome.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
            if let Some(outcome) = outcome {
                for notice in outcome.notices {
                    context.notice(notice).await;
                }
                return Turn::Repeat(outcome.reply);
            }
        }
        let (sender, outcome) = watch::channel(None);
        let mut all = self.0.borrow_mut();
        if all.len() >= KEPT
            && let Some(oldest) = all.iter().position(|first| first.outcome.has_changed().is_err())
        {
            all.remove(oldest);
        }
        all.push_back(First { key, outcome, canceller: context.canceller() });
        Turn::First(sender)
    }
}
