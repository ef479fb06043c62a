//! Lets a command in. One that doesn't come from the user passes `authorize`, and may have to wait for their answer.

use drover_protocol::command::Request;
use drover_protocol::host::{HostCommand, LOCAL, Progress};
use drover_protocol::mask::Masker;
use drover_protocol::{Code, Error, Extra, Result, json};
use drover_system::hash;
use serde_json::{Value, json};

use super::actions::{self, Judged};
use super::{Call, Host, sessions};
use crate::authority::{Action, Channel, Member, Question, authorize};
use crate::daemon::client::Starter;
use crate::daemon::origin::Origin;
use crate::daemon::own_asks::{self, HeldAsk};

/// These say nothing of what a command does.
const UNSHOWN_FIELDS: [&str; 6] = ["id", "command", "caller_env", "interactive", "terminal_size", "session"];

/// Returns the command as it may be carried out, with the user's approval if that took one.
pub async fn admit<'a>(
    host: &'a Host,
    call: &mut Call,
    origin: &Origin,
    request: &Request,
) -> Result<(HostCommand, Option<HeldAsk<'a>>)> {
    let command = HostCommand::parse(request)?;
    let session_id = match origin {
        Origin::User => return Ok((command, None)),
        Origin::Unknown(_) if actions::only_reads(&command) => {
            return Ok((parse(request, &fields_for(None, request)?)?, None));
        }
        Origin::Unknown(place) => return Err(only_reading(place)),
        Origin::Session(session_id) => session_id,
    };
    if host.lock().summary(session_id).is_none() {
        host.settle(Some(LOCAL)).await;
    }
    let Ok(member) = host.lock().member(session_id) else {
        return Box::pin(admit(host, call, &Origin::Unknown("a session that has been removed"), request)).await;
    };
    let mut fields = fields_for(Some(&member).filter(|_| !actions::opens_a_link(&command)), request)?;
    // A name may mean another session by the time that the user answers.
    if let Some(Value::String(typed)) = fields.get_mut("session") {
        *typed = sessions::known(host, typed).await?.id;
    }
    let mut command = parse(request, &fields)?;
    let judge = || {
        let state = host.lock();
        let member = state.member(session_id)?;
        let Judged { action, words } = match actions::only_reads(&command) {
            true => Judged { action: Action::Read, words: String::new() },
            false => actions::judge(&state, &member, &call.id, &command)?,
        };
        Ok((authorize(&member, Channel::CommandLine, &action, &state.policy()?), words))
    };
    let ask = |words, question| ask(host, call, session_id, request, &fields, words, question);
    let approval = own_asks::require_or_ask(judge, ask).await?;
    let member = host.lock().member(session_id)?;
    // As with `delegate`, the child then has the environment that the user gave its parent.
    if let HostCommand::Run(run) = &mut command
        && run.caller_env.is_none()
        && run.launch.env.is_empty()
    {
        run.launch.parent = Some(member.id.clone());
    }
    call.starter = Some(Starter { member, is_approved: approval.is_some(), has_seen_scenario: false });
    Ok((command, approval))
}

fn only_reading(place: &str) -> Error {
    Error::new(Code::Forbidden, format!("this runs in {place}, which may only read"))
        .hint("run it in a terminal of your own; an agent has the tools of the MCP server drover")
}

/// The command's fields, without those that would give more than `requester` has.
fn fields_for(requester: Option<&Member>, request: &Request) -> Result<Extra> {
    let mut fields: Extra = request.input()?;
    fields.remove("parent");
    // An environment picks the programs that run, and is too much to show in an ask.
    if !requester.is_some_and(Member::is_unrestricted) {
        fields.remove("caller_env");
    }
    // The one who would answer a question on this connection is not the user.
    fields.remove("interactive");
    if let Some(Value::Object(lane)) = fields.get_mut("lane") {
        lane.remove("interactive");
    }
    Ok(fields)
}

fn parse(request: &Request, fields: &Extra) -> Result<HostCommand> {
    HostCommand::parse(&Request { id: request.id.clone(), command: request.command.clone(), line: json::line(fields) })
}

/// Shows the ask in the requester's session. Fails if the user refuses, or if the client leaves first.
async fn ask<'a>(
    host: &'a Host,
    call: &Call,
    session_id: &str,
    request: &Request,
    fields: &Extra,
    words: String,
    question: Question,
) -> Result<HeldAsk<'a>> {
    let description = format!("{words}{}\nYou are asked because {}.", details(fields), question.reason);
    let description = Masker::default().mask(&description).into_owned();
    let input = json!({"description": description, "host_command": request.command});
    let request_id = host.id.derive(&call.id, &format!("{session_id} {}", hash::of_bytes(&json::line(fields))));
    let mut changes = host.lock().changes.subscribe();
    let held = host.hold_ask(session_id, &request_id, own_asks::permission("drover", input, &question), false)?;
    let text = format!("waiting for the user to allow this, since {}", question.reason);
    call.progress(Progress::Step { text }).await;
    let answered = async {
        loop {
            host.lock().member(session_id)?;
            if let Some(outcome) = held.outcome() {
                return outcome;
            }
            let _ = changes.recv().await;
        }
    };
    call.unless_cancelled(answered).await??;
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
