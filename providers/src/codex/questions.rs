//! Questions that Codex asks in a message. It works on meanwhile, and takes an answer as steering.

use drover_protocol::domain::ask::Decision;
use serde_json::{Value, json};

use super::Codex;
use super::turn::text_input;
use crate::Output;
use crate::rpc::{list, text};

impl Codex {
    /// The ask ends with the turn. The question stays in the transcript, for a prompt to answer.
    pub(super) fn ask_without_blocking(&mut self, questions: &[Value], out: &mut Vec<Output>) {
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.id.is_some() && turn.ended.is_none()) else { return };
        let reword = |asked: &Value| {
            let options: Vec<_> = list(&asked["options"]).iter().map(|label| json!({"label": label})).collect();
            json!({"question": asked["title"], "options": options, "multiSelect": false})
        };
        let key = self.asks.new_key();
        turn.questions.insert(key, questions.iter().map(|asked| text(&asked["title"]).to_owned()).collect());
        out.push(Output::Ask { key, request: crate::elicitation::question(questions.iter().map(reword).collect()) });
    }

    pub(super) fn answer_without_blocking(&mut self, key: u64, decision: &Decision, out: &mut Vec<Output>) {
        let titles = self.turn.as_mut().and_then(|turn| turn.questions.remove(&key));
        let (Some(titles), Decision::Answer { text }) = (titles, decision) else { return };
        let answers = titles.iter().zip(text.splitn(titles.len(), '\n'));
        let input = vec![text_input(&answers.map(|(title, line)| format!("> {title}\n{line}\n")).collect::<String>())];
        if !self.steer_turn(input.clone(), out) {
            self.steered(input, false, out);
        }
    }
}
