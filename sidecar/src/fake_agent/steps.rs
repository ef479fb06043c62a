//! What the fake agent does for each step of a scenario.

use std::future::pending;
use std::time::Duration;

use drover_capabilities::Access;
use drover_protocol::broker::SERVER;
use drover_protocol::config::scenario::Step;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::ask::{AskRequest, Decision};
use drover_protocol::domain::content::{Block, Usage};
use drover_protocol::session::event::{Body, System};
use drover_providers::always;
use drover_providers::fake::FromAgent;
use drover_system::clock;
use serde_json::{Value, json};

use super::tools::{self, Rule};
use super::{Halt, Player, mcp};

impl Player {
    pub(super) async fn play(&mut self, steps: &[Step]) -> Result<(), Halt> {
        self.pace = Duration::ZERO;
        self.written = 0;
        self.open_asks = 0;
        self.answers.clear();
        for step in steps {
            self.step(step).await?;
        }
        self.await_answers(self.open_asks).await?;
        self.take_messages()?;
        while let Some(steer) = self.steers.pop_front() {
            self.stream(FromAgent::Text, [format!("\nYou added: {steer}")]).await?;
        }
        Ok(())
    }

    async fn step(&mut self, step: &Step) -> Result<(), Halt> {
        let words = |text: &str| text.split_inclusive(' ').map(str::to_owned).collect::<Vec<_>>();
        match step {
            Step::Think(text) => self.stream(FromAgent::Thinking, words(text)).await?,
            Step::Say(text) => self.stream(FromAgent::Text, words(text)).await?,
            Step::Count { to } => self.stream(FromAgent::Text, (1..=*to).map(|number| format!("{number} "))).await?,
            Step::Pace(millis) => self.pace = Duration::from_millis(*millis),
            Step::Question { text, options } => self.question(text, options).await?,
            Step::Todo(items) => {
                let todos: Vec<_> = items.iter().map(|item| json!({"content": item, "status": "pending"})).collect();
                let id = self.begin_tool("TodoWrite", &json!({"todos": todos}));
                self.end_tool(id, Ok("Updated the list".into()));
            }
            Step::Mcp { server, tool, input } => {
                let input = Value::Object(input.clone());
                let name = format!("mcp__{server}__{tool}");
                let id = self.begin_tool(&name, &input);
                let found = self.mcp_servers.get(server).cloned();
                // Whatever drover's own tools need of the user, the host asks for itself.
                let rule = if found.is_none() || server == SERVER {
                    Rule::Allowed
                } else {
                    tools::rule_for(step, self.access)
                };
                let outcome = match self.permit(rule, &name, &input, &id).await? {
                    Ok(()) => self.unless_halted(mcp::call(found, tool, &input)).await?,
                    Err(denial) => Err(denial),
                };
                self.end_tool(id, outcome);
            }
            Step::If { .. } => {
                self.await_answers(self.open_asks.min(1)).await?;
                for step in step.branch(&self.last_answer).unwrap_or_default() {
                    Box::pin(self.step(step)).await?;
                }
            }
            Step::Image { media_type, data } => self.emit(Body::assistant(Block::image(media_type, data))).await?,
            &Step::Usage { input_tokens, output_tokens, cost_usd } => {
                self.wire.send(&FromAgent::Spent {
                    usage: Usage { input_tokens, output_tokens, ..Usage::default() },
                    cost_usd,
                });
            }
            Step::Limits(windows) => {
                self.emit(Body::System(System::Limits { windows: windows.clone(), original: Value::Null })).await?;
            }
            Step::Emit(event) => {
                let body = drover_protocol::format::json::parse_outside(event.as_bytes());
                self.emit(body.map_err(|error| Halt::Failed(error.message))?).await?;
            }
            // The file that a recorded edit was made in may not be here.
            Step::Quietly(change) if self.access != Access::Plan => drop(tools::perform(change).await),
            Step::Quietly(_) => {}
            Step::Plan(_) | Step::Delegate(_) => {
                return Err(Halt::Failed(format!("only a real agent can play this step: {step:?}")));
            }
            Step::Fail(message) => return Err(Halt::Failed(message.clone())),
            Step::Hang { stubborn: false } => self.unless_halted(pending::<()>()).await?,
            Step::Hang { stubborn: true } => {
                self.wire.flush();
                pending::<()>().await;
            }
            Step::Print(line) => self.wire.print(format!("{line}\n").as_bytes()),
            Step::Crash(message) => {
                self.wire.flush();
                eprintln!("{message}");
                std::process::exit(1);
            }
            Step::Run(_) | Step::Read(_) | Step::Write { .. } | Step::Edit { .. } => self.use_tool(step).await?,
        }
        Ok(())
    }

    async fn emit(&mut self, body: Body) -> Result<(), Halt> {
        match body {
            Body::Result(result) => {
                self.await_answers(if result.is_error { 0 } else { self.open_asks }).await?;
                return Err(Halt::Ended(Box::new(Body::Result(result))));
            }
            // A real agent may say more while it waits.
            Body::System(System::Ask(ask)) => {
                self.wire.send(&FromAgent::Ask(ask.request));
                self.open_asks += 1;
            }
            body => self.wire.send(&FromAgent::Event(Box::new(body))),
        }
        Ok(())
    }

    async fn stream(
        &mut self,
        voice: fn(String) -> FromAgent,
        chunks: impl IntoIterator<Item = String>,
    ) -> Result<(), Halt> {
        for chunk in chunks {
            self.take_messages()?;
            self.wire.send(&voice(chunk));
            self.written += 1;
            if !self.pace.is_zero() {
                self.unless_halted(tokio::time::sleep(self.pace)).await?;
            }
        }
        Ok(())
    }

    fn begin_tool(&mut self, name: &str, input: &Value) -> String {
        let id = format!("tool_{}", clock::new_id());
        self.wire.send(&FromAgent::ToolUse { id: id.clone(), name: name.to_owned(), input: input.clone() });
        id
    }

    fn end_tool(&mut self, id: String, outcome: Result<String, String>) {
        let is_error = outcome.is_err();
        self.wire.send(&FromAgent::ToolResult { id, output: outcome.unwrap_or_else(|error| error), is_error });
    }

    async fn use_tool(&mut self, step: &Step) -> Result<(), Halt> {
        let Some((name, input)) = tools::call_of(step) else { return Ok(()) };
        let id = self.begin_tool(name, &input);
        let outcome = match self.permit(tools::rule_for(step, self.access), name, &input, &id).await? {
            Ok(()) => self.unless_halted(tools::perform(step)).await?.map_err(|cause| cause.to_string()),
            Err(denial) => Err(denial),
        };
        self.end_tool(id, outcome);
        Ok(())
    }

    /// The inner error is what a tool reports that may not run.
    async fn permit(&mut self, rule: Rule, name: &str, input: &Value, id: &str) -> Result<Result<(), String>, Halt> {
        let decision = match rule {
            Rule::Refused => Decision::Deny { reason: Some("plan mode is read only".into()) },
            Rule::Asks if !self.flags.has(Flag::CanAsk) => {
                self.last_answer = "deny".to_owned();
                Decision::Deny {
                    reason: Some(
                        "this agent can't ask for permission, since its manifest sets can_ask to false".into(),
                    ),
                }
            }
            Rule::Asks => {
                let request = AskRequest::permission(name, input.clone(), Some(id.to_owned()), false);
                self.ask(request.with_always(Some(always::tool(name)))).await?
            }
            Rule::Allowed => Decision::Allow { always: false },
        };
        Ok(match decision {
            Decision::Allow { .. } => Ok(()),
            Decision::Deny { reason: Some(reason) } => Err(format!("Denied: {reason}")),
            _ => Err("Denied.".to_owned()),
        })
    }

    async fn question(&mut self, text: &str, options: &[String]) -> Result<(), Halt> {
        const TOOL: &str = "AskUserQuestion";
        if !self.flags.has(Flag::AsksQuestions) {
            return Err(Halt::Failed(
                "this agent can't ask a question, since its manifest sets asks_questions to false".to_owned(),
            ));
        }
        let labels: Vec<Value> = options.iter().map(|label| json!({"label": label})).collect();
        let input = json!({"questions": [{"question": text, "options": labels}]});
        let id = self.begin_tool(TOOL, &input);
        let request = AskRequest::question(input, options.to_vec(), Some(id.clone()));
        let outcome = match self.ask(request).await? {
            Decision::Answer { text } => Ok(text),
            _ => Err("The user didn't answer.".to_owned()),
        };
        self.end_tool(id, outcome);
        Ok(())
    }
}
