//! HTTP for all the APIs: a request goes through the script, and the reply goes out as a stream.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use drover_protocol::config::scenario::Scenario;
use drover_protocol::format::limits::MAX_LINE_BYTES;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::anthropic::Anthropic;
use super::chat::Chat;
use super::gemini::Gemini;
use super::plan::{self, Plans};
use super::responses::Responses;
use super::script::{self, Conversation, Failure, Reply};
use super::{INPUT_TOKENS, mcp};

/// One vendor's format of requests and replies.
pub trait Api {
    /// The status of a failure that the vendor's agents take as final.
    const REFUSAL: StatusCode = StatusCode::BAD_REQUEST;

    fn read(request: &Value) -> Conversation;

    /// The events up to the end of the reply's last part.
    fn body(reply: &Reply, request: &Value) -> Vec<Value>;

    /// The events that complete the reply.
    fn ending(reply: &Reply) -> Vec<Value>;

    /// The reply to a request that wants no stream, where an agent makes one.
    fn whole(_reply: &Reply, _request: &Value) -> Option<Value> {
        None
    }

    fn error(status: StatusCode, message: &str) -> Value;

    /// The event for a failure that this API reports inside a stream.
    fn failure_in_stream(_message: &str) -> Option<Value> {
        None
    }
}

pub struct Script {
    scenario: Scenario,
    /// The user's latest answer to an ask, which decides the `if` steps.
    pub answer: String,
}

pub struct ServerState {
    script: Mutex<Script>,
    requests: Mutex<Vec<Value>>,
    plans: Mutex<Plans>,
}

impl ServerState {
    pub fn new(scenario: Scenario) -> Self {
        let script = Script { scenario, answer: String::new() };
        Self { script: Mutex::new(script), requests: Mutex::default(), plans: Mutex::default() }
    }

    pub fn requests(&self) -> MutexGuard<'_, Vec<Value>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn plans(&self) -> MutexGuard<'_, Plans> {
        self.plans.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer<A: Api>(&self, headers: &HeaderMap, request: &Value, streamed: bool) -> Response {
        let conversation = A::read(request);
        if conversation.is_side_call() {
            return Self::respond::<A>(Ok(Reply::for_side_call()), request, streamed);
        }
        let mut requests = self.requests();
        requests.push(request.clone());
        let Script { scenario, answer } = &mut *self.script();
        script::take_branches(scenario, &conversation, answer);
        let play = || Self::respond::<A>(script::play(scenario, &conversation, requests.len()), request, streamed);
        self.plans().charge(plan::key_in(headers), play)
    }

    fn respond<A: Api>(played: Result<Reply, Failure>, request: &Value, streamed: bool) -> Response {
        match played {
            Ok(reply) if streamed => events::<A>(&reply, request),
            Ok(reply) => match A::whole(&reply, request) {
                Some(whole) => Json(whole).into_response(),
                None => refuse::<A>(&Failure::new("this mock only streams")),
            },
            Err(failure) => refuse::<A>(&failure),
        }
    }
}

pub fn router(state: Arc<ServerState>) -> Router {
    Router::new()
        .route("/v1/messages", post(model_call::<Anthropic>))
        .route("/v1/messages/count_tokens", post(async || Json(json!({"input_tokens": INPUT_TOKENS}))))
        .route("/v1/responses", post(model_call::<Responses>))
        .route("/v1/chat/completions", post(model_call::<Chat>))
        .route("/{version}/models/{call}", post(gemini_call))
        .route("/mcp", post(mcp::serve))
        .route("/requests", get(async |State(state): State<Arc<ServerState>>| Json(state.requests().clone())))
        .layer(DefaultBodyLimit::max(2 * MAX_LINE_BYTES))
        .with_state(state)
}

async fn model_call<A: Api>(
    State(state): State<Arc<ServerState>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    state.answer::<A>(&headers, &request, request["stream"] == true)
}

async fn gemini_call(
    State(state): State<Arc<ServerState>>,
    Path((_version, call)): Path<(String, String)>,
    headers: HeaderMap,
    Json(mut request): Json<Value>,
) -> Response {
    // The other APIs name the model in the body.
    if let Some(fields) = request.as_object_mut() {
        fields.insert("model".into(), call.split(':').next().into());
    }
    match call.rsplit(':').next() {
        Some("streamGenerateContent") => state.answer::<Gemini>(&headers, &request, true),
        Some("generateContent") => state.answer::<Gemini>(&headers, &request, false),
        Some("countTokens") => Json(json!({"totalTokens": INPUT_TOKENS})).into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

fn events<A: Api>(reply: &Reply, request: &Value) -> Response {
    let mut events = A::body(reply, request);
    if !reply.hangs {
        events.extend(A::ending(reply));
    }
    let frames = stream::iter(events).map(|event| Ok::<_, Infallible>(frame(&event)));
    let silence = stream::pending().take(reply.hangs.into());
    ([(header::CONTENT_TYPE, "text/event-stream")], axum::body::Body::from_stream(frames.chain(silence)))
        .into_response()
}

/// A server-sent event, named after its `type` if it has one. A string goes out bare.
fn frame(event: &Value) -> String {
    match (event, event["type"].as_str()) {
        (Value::String(bare), _) => format!("data: {bare}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        (_, None) => format!("data: {event}\n\n"),
    }
}

fn refuse<A: Api>(failure: &Failure) -> Response {
    if let Some(event) = A::failure_in_stream(&failure.message) {
        return ([(header::CONTENT_TYPE, "text/event-stream")], frame(&event)).into_response();
    }
    let status = failure.status.unwrap_or(A::REFUSAL);
    (status, [("x-should-retry", "false")], Json(A::error(status, &failure.message))).into_response()
}
