//! `POST /api/COMMAND`: the host's commands, as they are.

use axum::Extension;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use drover_client::Client;
use drover_protocol::domain::device::AS_DEVICE;
use drover_protocol::format::json;
use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::host::{Forward, LendPort, Log, Subscribe, TellSsh};
use drover_protocol::ids::CommandId;
use drover_protocol::wire::command::Command;
use drover_protocol::{Code, Error, Extra};
use drover_system::{clock, hash, identity};

use super::visitor::Visitor;
use super::{Refusal, Shared, bad_request, json_response};

/// The commands that HTTP doesn't serve, since they stream or belong to one connection.
pub const LEFT_OUT: [&str; 5] = [Subscribe::NAME, Log::NAME, Forward::NAME, LendPort::NAME, TellSsh::NAME];

pub async fn carry_out(
    State(shared): State<Shared>,
    Extension(visitor): Extension<Visitor>,
    Path(command): Path<String>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Refusal> {
    if LEFT_OUT.contains(&command.as_str()) {
        return Err(bad_request(format!(
            "{command} is not served here; GET api/events and api/sessions/SESSION/events stream"
        )));
    }
    let mut request = HttpCommand::read(command, &headers, body)?;
    // A request can't be asked a question.
    request.input.remove("interactive");
    if let Some(lane) = request.input.get_mut("lane").and_then(|lane| lane.as_object_mut()) {
        lane.remove("interactive");
    }
    let id = CommandId::new(&request.id);
    let output: serde_json::Value = Client::new(shared.home).call_line(&id, request.into_line(&visitor)).await?;
    Ok(json_response(StatusCode::OK, &output))
}

pub struct HttpCommand {
    pub id: String,
    command: String,
    pub input: Extra,
}

impl HttpCommand {
    pub fn read(command: String, headers: &HeaderMap, body: Result<Bytes, BytesRejection>) -> Result<Self, Refusal> {
        let body = body.map_err(|_| {
            Error::new(Code::TooLarge, format!("a request is at most {} MiB", MAX_LINE_BYTES >> 20))
                .hint("send less at a time")
        })?;
        let input = if body.trim_ascii().is_empty() { Ok(Extra::new()) } else { json::parse_outside::<Extra>(&body) };
        let input = input.map_err(|cause| bad_request(format!("the body is not a JSON object: {cause}")))?;
        let id = headers.get("idempotency-key").map_or_else(clock::new_id, |key| id_for(&command, key.as_bytes()));
        Ok(Self { id, command, input })
    }

    pub fn into_line(self, visitor: &Visitor) -> Vec<u8> {
        let Self { id, command, mut input } = self;
        // A local agent gets the environment of `drover web`.
        input.entry("caller_env").or_insert_with(|| json::to_value(&identity::env()));
        input.extend(visitor.device().map(|device| (AS_DEVICE.to_owned(), device.id.clone().into())));
        input.extend([("id".to_owned(), id.into()), ("command".to_owned(), command.into())]);
        json::line(&input)
    }
}

/// Makes a ULID of an idempotency key, since the host takes a command once for each ULID.
fn id_for(command: &str, key: &[u8]) -> String {
    match str::from_utf8(key) {
        Ok(key) if clock::is_id(key) => key.to_owned(),
        _ => {
            let digest = hash::of_bytes(&[command.as_bytes(), b" ", key].concat());
            ulid::Ulid(u128::from_str_radix(&digest[..30], 16).unwrap_or_default()).to_string()
        }
    }
}
