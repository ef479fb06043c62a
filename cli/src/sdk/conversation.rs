//! One SDK program's talk with one session. It does no I/O: it takes the program's lines and the session's events, and
//! gives lines to print and jobs for the host. It follows the journal, so a cut link or a new host only makes it wait.

use std::collections::{HashMap, HashSet, VecDeque};

use drover_protocol::broker::CLIENT_MCP;
use drover_protocol::domain::ask::{Ask, AskRequest, Decision};
use drover_protocol::domain::content::Block;
use drover_protocol::domain::queue::dropped;
use drover_protocol::format::json::text;
use drover_protocol::host::{Link, SessionView};
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use serde_json::{Value, json};

use super::asks::{self, Answer};
use super::jobs::Job;
use super::messages::{Messages, server_states};
use super::options::Options;
use super::permissions::PermissionMode;
use super::wire;

struct QueuedPrompt {
    words: Result<PromptInput>,
    /// The program's own name for it.
    uuid: Option<String>,
}

/// The turn of the one prompt that the session has been sent.
struct OwnTurn {
    prompt_id: String,
    prompt_uuid: Option<String>,
    has_begun: bool,
    has_shown_init: bool,
    /// An interrupt waits for the turn to begin, since it would only hold a prompt that is still queued.
    is_interrupted: bool,
}

pub struct Conversation {
    options: Options,
    session: SessionView,
    messages: Messages,
    mode: PermissionMode,
    reports_state: bool,
    commands: Vec<String>,
    queue: VecDeque<QueuedPrompt>,
    turn: Option<OwnTurn>,
    seen_seq: u64,
    /// The asks that need nothing more from us.
    handled_asks: HashSet<String>,
    /// By id, what the program has yet to answer.
    open_asks: HashMap<String, AskRequest>,
    open_calls: HashSet<String>,
    /// They follow the next `init`, which programs expect first.
    held_notices: Vec<String>,
    is_input_closed: bool,
    pub has_failed: bool,
    pub lines: Vec<Value>,
    pub jobs: Vec<Job>,
}

impl Conversation {
    pub fn new(
        options: Options,
        session: SessionView,
        session_id: String,
        notices: Vec<String>,
        reports_state: bool,
    ) -> Self {
        Self {
            mode: options.mode.unwrap_or_else(|| PermissionMode::of_session(&session.mode)),
            messages: Messages::new(session_id, session.model.clone()),
            seen_seq: session.last_seq,
            options,
            session,
            reports_state,
            commands: Vec::new(),
            queue: VecDeque::new(),
            turn: None,
            handled_asks: HashSet::new(),
            open_asks: HashMap::new(),
            open_calls: HashSet::new(),
            held_notices: notices,
            is_input_closed: false,
            has_failed: false,
            lines: Vec::new(),
            jobs: Vec::new(),
        }
    }

    pub fn is_over(&self) -> bool {
        self.is_input_closed && self.turn.is_none()
    }

    pub fn seen_seq(&self) -> u64 {
        self.seen_seq
    }

    pub fn receive(&mut self, line: &Value) {
        match text(&line["type"]) {
            "user" => {
                if self.turn.is_none() {
                    self.report_state("running");
                }
                self.queue.push_back(QueuedPrompt {
                    words: wire::prompt_of(line),
                    uuid: line["uuid"].as_str().map(Into::into),
                });
                self.send_next_prompt();
            }
            "control_request" => {
                if let Some(outcome) = self.control(&line["request_id"], &line["request"]).transpose() {
                    self.lines.push(wire::response(&line["request_id"], outcome));
                }
            }
            "control_response" => self.answered(&line["response"]),
            // Each of our answers is given at once, or can't be taken back.
            "keep_alive" | "control_cancel_request" => {}
            other => self.notice(&format!("drover can't honour a message of the type \"{other:.80}\"")),
        }
    }

    /// Nobody is left to answer, but the prompts that were sent still run.
    pub fn input_closed(&mut self) {
        self.is_input_closed = true;
        let reason = "the program has closed its input";
        for (id, ask) in std::mem::take(&mut self.open_asks) {
            self.decide(id, &ask, Answer::denial(reason.to_owned()));
        }
        for call_id in std::mem::take(&mut self.open_calls) {
            self.jobs.push(Job::AnswerCall { call_id, response: wire::mcp_response(&json!({"error": reason})) });
        }
    }

    /// None if a job gives the response.
    fn control(&mut self, id: &Value, request: &Value) -> Result<Option<Value>> {
        match text(&request["subtype"]) {
            "interrupt" => {
                self.interrupt();
                let queued: Vec<&str> = self.queue.iter().filter_map(|prompt| prompt.uuid.as_deref()).collect();
                Ok(Some(json!({"still_queued": queued})))
            }
            "set_model" => {
                let model = request["model"].as_str().map(str::to_owned);
                self.jobs.push(Job::SetModel { request_id: id.clone(), model });
                Ok(None)
            }
            "set_permission_mode" => {
                self.set_mode(PermissionMode::parse(text(&request["mode"]))?, Some(id.clone())).map(|()| None)
            }
            "mcp_status" => Ok(Some(json!({"mcpServers": server_states(&self.options)}))),
            other => Err(Error::new(Code::Unsupported, format!("drover can't honour the request {other:.80}"))
                .hint("docs/sdk.md lists the requests that hold")),
        }
    }

    fn set_mode(&mut self, mode: PermissionMode, request_id: Option<Value>) -> Result<()> {
        if self.turn.is_some() && mode.session_mode() != self.mode.session_mode() {
            if mode < self.mode {
                return Err(Error::new(
                    Code::InUse,
                    format!("set_permission_mode can't tighten a running turn to {}", mode.name()),
                )
                .hint("interrupt the turn, and set the mode after its result"));
            }
            self.notice(&format!("the permission mode {} holds from the next turn on", mode.name()));
        }
        self.jobs.push(Job::SetMode { request_id, mode });
        Ok(())
    }

    fn interrupt(&mut self) {
        if let Some(turn) = self.turn.as_mut().filter(|turn| !turn.is_interrupted) {
            turn.is_interrupted = true;
            self.jobs.extend(turn.has_begun.then_some(Job::Interrupt));
        }
    }

    fn send_next_prompt(&mut self) {
        while self.turn.is_none() {
            let Some(QueuedPrompt { words, uuid }) = self.queue.pop_front() else { return self.report_state("idle") };
            match words {
                Ok(words) => {
                    let prompt_id = clock::new_id();
                    self.jobs.push(Job::Send { prompt_id: prompt_id.clone(), words });
                    self.turn = Some(OwnTurn {
                        prompt_id,
                        prompt_uuid: uuid,
                        has_begun: false,
                        has_shown_init: false,
                        is_interrupted: false,
                    });
                }
                Err(error) => self.fail(error, uuid.as_deref()),
            }
        }
    }

    pub fn fail(&mut self, error: Error, prompt_uuid: Option<&str>) {
        self.has_failed = true;
        self.lines.push(self.messages.failure(error, prompt_uuid));
    }

    fn report_state(&mut self, state: &str) {
        if self.reports_state {
            self.lines.push(self.messages.state(state));
        }
    }

    pub fn notice(&mut self, content: &str) {
        if self.turn.as_ref().is_some_and(|turn| turn.has_shown_init) {
            self.lines.push(self.messages.notice(content));
        } else {
            self.held_notices.push(content.to_owned());
        }
    }

    /// It waits for the turn's first message, since only a running agent knows its model.
    fn show_init(&mut self) {
        let Some(turn) = self.turn.as_mut().filter(|turn| !turn.has_shown_init) else { return };
        turn.has_shown_init = true;
        self.lines.push(self.messages.init(&self.session, &self.options, self.mode.name(), &self.commands));
        self.lines.extend(self.held_notices.drain(..).map(|content| self.messages.notice(&content)));
    }

    pub fn job_ended(&mut self, job: Job, outcome: Result<()>) {
        match (job, outcome) {
            (Job::Send { prompt_id, .. }, Err(error)) => self.prompt_failed(&prompt_id, error),
            (Job::SetModel { request_id, .. }, outcome) => {
                self.lines.push(wire::response(&request_id, outcome.map(|()| json!({}))))
            }
            (Job::SetMode { request_id, mode }, outcome) => {
                match (&outcome, &request_id) {
                    (Ok(()), _) => self.mode = mode,
                    (Err(error), None) => self.notice(&wire::with_hint(error)),
                    (Err(_), Some(_)) => {}
                }
                self.lines
                    .extend(request_id.map(|id| wire::response(&id, outcome.map(|()| json!({"mode": mode.name()})))));
            }
            (_, Err(error)) if error.code != Code::AlreadyAnswered => self.notice(&wire::with_hint(&error)),
            _ => {}
        }
    }

    pub fn view(&mut self, view: SessionView) {
        if view.link != self.session.link && self.turn.is_some() {
            let how = if view.link == Link::Up { "is back" } else { "is down; the turn goes on there" };
            self.notice(&format!("the link to {} {how}", view.machine));
        }
        self.session = view;
        self.take_asks();
    }

    /// `line` is the event as it was written.
    pub fn event(&mut self, event: &Event, line: Value) {
        self.seen_seq = event.seq;
        match &event.body {
            Body::System(report) => self.report(report),
            Body::User { prompt_id: Some(id), .. } => self.prompt_began(id, line),
            // The turns of other clients are not this program's.
            _ if !self.is_in_own_turn() => {}
            Body::Result(result) => {
                self.show_init();
                let turn = self.turn.take();
                let result = self.session.with_login_flags(result.clone());
                let message =
                    self.messages.result(&result, &line, turn.as_ref().and_then(|turn| turn.prompt_uuid.as_deref()));
                self.has_failed = message["is_error"] == true;
                self.lines.push(message);
                self.send_next_prompt();
            }
            body if self.is_wanted(body) => {
                self.show_init();
                self.lines.push(self.messages.said(line));
            }
            _ => {}
        }
        self.take_asks();
    }

    fn is_in_own_turn(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.has_begun)
    }

    fn is_wanted(&self, body: &Body) -> bool {
        match body {
            Body::StreamEvent { .. } => self.options.wants_partial_messages,
            Body::Assistant { message, parent_tool_use_id: Some(_) } if !self.options.wants_subagent_text => {
                message.content.iter().any(|block| matches!(block, Block::ToolUse { .. }))
            }
            Body::Assistant { .. } | Body::User { .. } => true,
            _ => false,
        }
    }

    fn prompt_failed(&mut self, id: &str, error: Error) {
        if let Some(turn) = self.turn.take_if(|turn| turn.prompt_id == id && !turn.has_begun) {
            self.fail(error, turn.prompt_uuid.as_deref());
            self.send_next_prompt();
        }
    }

    fn prompt_began(&mut self, id: &str, mut line: Value) {
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.prompt_id == id) else { return };
        turn.has_begun = true;
        self.jobs.extend(turn.is_interrupted.then_some(Job::Interrupt));
        if self.options.wants_prompts {
            line["isReplay"] = true.into();
            if let Some(uuid) = &turn.prompt_uuid {
                line["uuid"] = uuid.clone().into();
            }
            self.lines.push(self.messages.said(line));
        }
    }

    fn report(&mut self, report: &System) {
        match report {
            System::Init { model, .. } => self.messages.model.clone_from(model),
            System::Commands { commands } => self.commands = commands.iter().map(|it| it.name.clone()).collect(),
            System::Notice { text } => self.notice(text),
            System::Dequeued { prompt_ids, .. } => prompt_ids.iter().for_each(|id| self.prompt_failed(id, dropped())),
            System::Changed { choices, .. } => {
                if let Some(mode) = choices.mode.as_ref().filter(|mode| *mode != self.mode.session_mode()) {
                    self.mode = PermissionMode::of_session(mode);
                }
            }
            System::AskResolved { ask_id, .. } => {
                self.handled_asks.insert(ask_id.clone());
                self.lines.extend(self.open_asks.remove(ask_id).map(|_| wire::cancellation(ask_id)));
            }
            System::Call(call) if call.tool == CLIENT_MCP => {
                self.open_calls.insert(call.call_id.clone());
                self.lines.push(wire::mcp_request(&call.call_id, &call.input["server"], &call.input["message"]));
                if self.is_input_closed {
                    self.input_closed();
                }
            }
            System::CallEnded { call_id, .. } if self.open_calls.remove(call_id) => {
                self.lines.push(wire::cancellation(call_id))
            }
            _ => {}
        }
    }

    /// They come from the view, which has the host's own word on each. An ask is put once its tool call has been shown.
    fn take_asks(&mut self) {
        if !self.is_in_own_turn() || self.seen_seq < self.session.last_seq {
            return;
        }
        let mut asks = self.session.asks.clone();
        asks.retain(|ask| self.handled_asks.insert(ask.ask_id.clone()));
        for ask in asks {
            self.show_init();
            self.take_ask(ask);
        }
    }

    fn take_ask(&mut self, ask: Ask) {
        let id = &ask.ask_id;
        if self.session.host_asks.contains(id) {
            // A callback that allows everything was not written with credentials and other machines in mind.
            self.notice(&format!(
                "drover itself has an ask for you, and not for this program: drover allow {id}, or deny"
            ));
        } else if self.options.allowed.iter().any(|rule| rule.covers(&ask.request, &self.session.dir)) {
            self.jobs.push(Job::Answer { ask_id: ask.ask_id, decision: Decision::Allow { always: false } });
        } else if !self.options.has_callback || self.is_input_closed || self.mode == PermissionMode::DontAsk {
            let reason =
                format!("the program has not allowed {}, and has no permission callback to ask", ask.request.tool_name);
            self.decide(ask.ask_id, &ask.request, Answer::denial(reason));
        } else {
            self.lines.push(asks::request(&ask));
            self.open_asks.insert(ask.ask_id, ask.request);
        }
    }

    fn answered(&mut self, response: &Value) {
        let id = text(&response["request_id"]).to_owned();
        if self.open_calls.remove(&id) {
            self.jobs.push(Job::AnswerCall { call_id: id, response: wire::mcp_response(response) });
        } else if let Some(ask) = self.open_asks.remove(&id) {
            let answer = Answer::read(&ask, response).unwrap_or_else(|error| {
                self.notice(&format!("{} was denied: {}", ask.tool_name, wire::with_hint(&error)));
                Answer::denial(error.message)
            });
            self.decide(id, &ask, answer);
        }
    }

    fn decide(&mut self, ask_id: String, ask: &AskRequest, answer: Answer) {
        if matches!(answer.decision, Decision::Deny { .. }) {
            self.messages.note_denial(ask);
        }
        self.options.allowed.extend(answer.more_rules);
        if let Some(Err(error)) = answer.mode.map(|mode| self.set_mode(mode, None)) {
            self.notice(&wire::with_hint(&error));
        }
        // An interrupt cancels the ask. After a denial, the agent could act before the interrupt has come.
        if answer.interrupts {
            self.interrupt();
        } else {
            self.jobs.push(Job::Answer { ask_id, decision: answer.decision });
        }
    }
}
