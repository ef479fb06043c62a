//! Lets a command in. One that doesn't come from the user passes `authorize`, and may have to wait for their answer.

use drover_protocol::domain::device::{AS_DEVICE, DeviceRights};
use drover_protocol::format::json;
use drover_protocol::format::mask::Masker;
use drover_protocol::host::HostCommand;
use drover_protocol::ids::SessionId;
use drover_protocol::wire::command::Request;
use drover_protocol::{Code, Error, Extra, Result};
use drover_system::hash;
use serde_json::{Value, json};

use super::command_rules;
use super::host::Host;
use super::origin::Origin;
use super::session_actions::{ActionBuilder, DescribedAction};
use crate::authority::{Channel, Question, permission_ask, require_or_ask};
use crate::changes::any_change;
use crate::features::command_context::{CommandContext, Starter};
use crate::features::devices::not_paired;
use crate::sessions::HeldAsk;

/// An ask leaves these fields out, since they say nothing of what a command does.
const UNSHOWN_FIELDS: [&str; 6] = ["id", "command", "caller_env", "interactive", "terminal_size", "session"];

/// Returns the command as it may be carried out, with the user's approval if that was needed.
pub async fn admit<'a>(
    host: &'a Host,
    context: &mut CommandContext,
    origin: &Origin,
    request: Request,
) -> Result<(HostCommand, Option<HeldAsk<'a>>)> {
    let request = without_env_of_box(host, context, request)?;
    let command = HostCommand::parse(&request)?;
    let session_id = match origin {
        Origin::User => return Ok((admit_from_user(host, context, command, &request)?, None)),
        Origin::Session(_) if host.relay.is_some() => {
            return Ok((admit_if_it_reads(&command, &request, "a session whose host is not in reach")?, None));
        }
        Origin::Unknown(place) => return Ok((admit_if_it_reads(&command, &request, place)?, None)),
        Origin::Session(session_id) => session_id,
    };
    let layers = &host.layers;
    if !layers.machines.has_session(session_id) {
        layers.machines.await_link(&context.caller).await;
    }
    let Ok(requester) = layers.authority.requester(session_id) else {
        return Ok((admit_if_it_reads(&command, &request, "a session that has been removed")?, None));
    };
    let may_pass_env = requester.is_unrestricted() && !command_rules::opens_a_link(&command);
    let mut fields = permitted_fields(&request, may_pass_env)?;
    // A name may mean another session by the time that the user answers, so it is replaced by the id.
    if let Some(Value::String(typed)) = fields.get_mut("session") {
        *typed = layers.sessions.find_or_wait(typed).await?.id;
    }
    let mut command = parse_fields(&request, &fields)?;
    let judge = || {
        let requester = layers.authority.requester(session_id)?;
        let builder = ActionBuilder { host, requester: &requester, command_id: &context.id };
        let DescribedAction { action, words } = command_rules::action_of(&command, &builder)?;
        Ok((layers.authority.authorize(session_id, Channel::CommandLine, &action)?, words))
    };
    let ask = |words, question| ask(host, context, session_id, &request, &fields, words, question);
    let approval = require_or_ask(judge, ask).await?;
    // As with `delegate`, the child then has the environment that the user gave its parent.
    if let HostCommand::Run(run) = &mut command
        && run.caller_env.is_none()
        && run.launch.env.is_empty()
    {
        run.launch.parent = Some(session_id.to_string());
    }
    let session = layers.authority.requester(session_id)?;
    context.starter = Some(Starter { session, is_approved: approval.is_some(), has_seen_scenario: false });
    Ok((command, approval))
}

/// A client on the host's box has no environment that would suit the laptop, which is what `local` means there.
fn without_env_of_box(host: &Host, context: &CommandContext, request: Request) -> Result<Request> {
    if host.layers.machines.of_host().is_none() || context.connection.relayed.is_some() {
        return Ok(request);
    }
    let mut fields: Extra = request.input()?;
    fields.remove("caller_env");
    Ok(Request { line: json::line(&fields), ..request })
}

/// The page's public server names the device that a command comes from.
fn admit_from_user(
    host: &Host,
    context: &mut CommandContext,
    command: HostCommand,
    request: &Request,
) -> Result<HostCommand> {
    let may_name_one = memchr::memmem::find(&request.line, AS_DEVICE.as_bytes()).is_some();
    let fields: Extra = if may_name_one { request.input()? } else { Extra::new() };
    let Some(id) = fields.get(AS_DEVICE) else { return Ok(command) };
    let device = host.layers.store.device(id.as_str().unwrap_or_default())?.ok_or_else(not_paired)?;
    let may = context.device.insert(device).may;
    if !command_rules::device_may(may, &command) {
        return Err(may.refusal());
    }
    if may == DeviceRights::Act { Ok(command) } else { parse_fields(request, &permitted_fields(request, false)?) }
}

/// For a client that has no rights of its own. `place` says what it runs in.
fn admit_if_it_reads(command: &HostCommand, request: &Request, place: &str) -> Result<HostCommand> {
    if !command_rules::only_reads(command) {
        return Err(Error::new(Code::Forbidden, format!("this runs in {place}, which may only read"))
            .hint("run it in a terminal of your own; an agent has the tools of the MCP server drover"));
    }
    parse_fields(request, &permitted_fields(request, false)?)
}

/// The command's fields, without those that would give its sender more rights.
fn permitted_fields(request: &Request, may_pass_env: bool) -> Result<Extra> {
    let mut fields: Extra = request.input()?;
    fields.remove("parent");
    // An environment picks the programs that run, and is too much to show in an ask.
    if !may_pass_env {
        fields.remove("caller_env");
    }
    // A question on this connection would be answered by the agent, and not by the user.
    fields.remove("interactive");
    if let Some(Value::Object(lane)) = fields.get_mut("lane") {
        lane.remove("interactive");
    }
    Ok(fields)
}

fn parse_fields(request: &Request, fields: &Extra) -> Result<HostCommand> {
    HostCommand::parse(&Request { id: request.id.clone(), command: request.command.clone(), line: json::line(fields) })
}

/// Shows the ask in the requester's session. Fails if the user refuses, or if the client leaves first.
async fn ask<'a>(
    host: &'a Host,
    context: &CommandContext,
    session_id: &SessionId,
    request: &Request,
    fields: &Extra,
    words: String,
    question: Question,
) -> Result<HeldAsk<'a>> {
    let layers = &host.layers;
    let description = format!("{words}{}\nYou are asked because {}.", details(fields), question.reason);
    let description = Masker::default().mask(&description).into_owned();
    let input = json!({"description": description, "host_command": request.command});
    let request_id =
        layers.host_id.derive(&context.id, &format!("{session_id} {}", hash::of_bytes(&json::line(fields))));
    let mut changes = layers.changes.subscribe();
    let held = layers.sessions.hold_ask(session_id, &request_id, permission_ask("drover", input, &question), false)?;
    context.step(format!("waiting for the user to allow this, since {}", question.reason)).await;
    let answered = async {
        loop {
            // This fails once the session is removed.
            layers.authority.requester(session_id)?;
            if let Some(outcome) = held.outcome() {
                return outcome;
            }
            any_change(&mut changes).await;
        }
    };
    context.unless_cancelled(answered).await??;
    Ok(held)
}

/// A line for each field that is set, so that nothing is allowed unseen.
fn details(fields: &Extra) -> String {
    let lines =
        fields.iter().filter(|(name, _)| !UNSHOWN_FIELDS.contains(&name.as_str())).filter_map(|(name, value)| {
            Some(match without_empty(value)? {
                Value::String(text) => format!("\n  {name}: {}", text.trim_end().replace('\n', "\n    ")),
                Value::Bool(true) => format!("\n  {name}"),
                value => format!("\n  {name}: {value}"),
            })
        });
    lines.collect()
}

/// None if it says nothing.
fn without_empty(value: &Value) -> Option<Value> {
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Object(fields) if fields.is_empty() => None,
        Value::Object(fields) => {
            Some(fields.iter().filter(|(_, it)| !it.is_null()).map(|(name, it)| (name.clone(), it.clone())).collect())
        }
        value => Some(value.clone()),
    }
}
