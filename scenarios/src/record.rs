//! Turns a session's journal into a scenario.

use drover_protocol::broker::SERVER;
use drover_protocol::config::scenario::{SCENARIO_VERSION, Step, answer_of};
use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::content::{Block, StreamEvent};
use drover_protocol::domain::turn::Outcome;
use drover_protocol::format::json;
use drover_protocol::format::mask::Masker;
use drover_protocol::session::event::{Body, Event, System, is_agent_event};
use serde_json::{Value, json};

use crate::check::blocks;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Every event as it was, for `fake`.
    Exact,
    /// Steps that are easy to edit, and that any agent can play.
    Plain,
}

pub fn record(events: &[Event], detail: Detail, masker: &Masker) -> String {
    let mut text = format!("version = {SCENARIO_VERSION}\n");
    let mut dir = "";
    if let Some(Body::System(System::Created { name, agent, mode, dir: own, .. })) = events.first().map(|it| &it.body) {
        text += &format!("name = {}\nlike = {}\nmode = {}\n", string(name), string(agent), string(mode));
        dir = own;
    }
    let has_ended = |events: &&[Event]| events.last().is_some_and(|last| matches!(last.body, Body::Result(_)));
    for events in events.split_inclusive(|event| matches!(event.body, Body::Result(_))).filter(has_ended) {
        text += "\n[[turn]]\n";
        let mut turn = turn(&join_deltas(events), detail, dir, masker);
        masker.mask_value(&mut turn);
        for (key, value) in turn.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null() && **it != json!([]))
        {
            let lines = |steps: &Vec<Value>| steps.iter().map(|it| format!("  {},\n", inline(it))).collect::<String>();
            text += &match value.as_array().filter(|_| key == "steps") {
                Some(steps) => format!("steps = [\n{}]\n", lines(steps)),
                None => format!("{key} = {}\n", inline(value)),
            };
        }
    }
    text
}

/// Each run of deltas to one block becomes one delta.
pub fn join_deltas(events: &[Event]) -> Vec<Event> {
    fn take_text(body: &mut Body) -> Option<&mut String> {
        let Body::StreamEvent { event: StreamEvent::ContentBlockDelta { delta, .. }, .. } = body else { return None };
        delta.text_mut()
    }
    let mut joined: Vec<Event> = Vec::new();
    let mut open: Option<Body> = None;
    for event in events {
        let mut bare = event.body.clone();
        let text = take_text(&mut bare).map(std::mem::take);
        match text.as_ref().zip(joined.last_mut().and_then(|last| take_text(&mut last.body))) {
            Some((more, so_far)) if open.as_ref() == Some(&bare) => so_far.push_str(more),
            _ => joined.push(event.clone()),
        }
        open = text.map(|_| bare);
    }
    joined
}

fn turn(events: &[Event], detail: Detail, dir: &str, masker: &Masker) -> Value {
    let mut prompt = None;
    let mut steps = Vec::new();
    let mut answers = Vec::new();
    let mut tools = Vec::new();
    let mut outcome = None;
    let emit = |body: &Body| {
        let mut value = json::to_value(body);
        masker.mask_value(&mut value);
        Step::Emit(value.to_string())
    };
    let call_with = |wanted: &str| {
        events.iter().flat_map(blocks).find_map(|block| match block {
            Block::ToolUse { id, name, input, .. } if id == wanted => step_for(name, input, dir),
            _ => None,
        })
    };
    for event in events {
        let mut body = event.body.clone();
        match &mut body {
            Body::User { prompt_id: Some(_), message, .. } => {
                let words =
                    message.content.iter().filter_map(|block| json::to_value(block)["text"].as_str().map(String::from));
                prompt.get_or_insert_with(|| words.collect::<Vec<_>>().join(" "));
            }
            Body::System(System::AskResolved { decision, .. }) if *decision != Decision::Cancelled => {
                answers.push(match &*decision {
                    Decision::Allow { always: true } => "always".to_owned(),
                    Decision::Deny { reason: Some(reason) } => format!("deny: {reason}"),
                    other => answer_of(other),
                });
            }
            Body::Result(result) => {
                outcome = Some(result.subtype);
                result.bookmark = None;
            }
            _ => {}
        }
        for block in blocks(event) {
            if let Block::ToolUse { name, .. } = block {
                tools.push(name.clone());
            }
            steps.extend(match (detail, block) {
                (Detail::Exact, Block::ToolResult { tool_use_id, is_error: false, .. }) => call_with(tool_use_id)
                    .filter(
                        |it| matches!(it, Step::Write { path, .. } | Step::Edit { path, .. } if !path.starts_with('/')),
                    )
                    .map(|change| Step::Quietly(Box::new(change))),
                (Detail::Exact, _) => None,
                _ if !matches!(body, Body::Assistant { parent_tool_use_id: None, .. }) => None,
                (_, Block::Text { text, .. }) => Some(Step::Say(text.clone())),
                (_, Block::Thinking { thinking, .. }) => Some(Step::Think(thinking.clone())),
                (_, Block::ToolUse { name, input, .. }) => step_for(name, input, dir),
                _ => None,
            });
        }
        steps.extend(match &body {
            Body::Result(result) if detail == Detail::Plain => match result.subtype {
                Outcome::Success => None,
                Outcome::Error => Some(Step::Fail(result.result.clone())),
                Outcome::Interrupted => Some(Step::Hang { stubborn: false }),
            },
            _ if detail == Detail::Plain => None,
            Body::System(System::AskResolved { decision, .. }) if *decision != Decision::Cancelled => {
                let otherwise = vec![Step::Fail("the recording has nothing for that answer".to_owned())];
                Some(Step::If { answer: answer_of(decision), then: Vec::new(), otherwise })
            }
            _ => is_agent_event(&body).then(|| emit(&body)),
        });
    }
    let waits = steps.contains(&Step::Hang { stubborn: false })
        || events
            .iter()
            .any(|it| matches!(it.body, Body::System(System::AskResolved { decision: Decision::Cancelled, .. })));
    let user = (outcome == Some(Outcome::Interrupted) && waits).then_some("interrupt");
    let expect = json!({"result": outcome, "tools": (detail == Detail::Exact).then_some(tools)});
    json!({"prompt": prompt.unwrap_or_else(|| "Go on.".to_owned()), "answers": answers, "user": user, "steps": steps, "expect": expect})
}

fn step_for(tool: &str, input: &Value, dir: &str) -> Option<Step> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let each =
        |list: &Value, key: &str| list.as_array().into_iter().flatten().filter_map(|it| text(&it[key])).collect();
    let path =
        || text(&input["file_path"]).map(|path| path.strip_prefix(&format!("{dir}/")).unwrap_or(&path).to_owned());
    Some(match tool {
        "Bash" => Step::Run(text(&input["command"])?),
        "Read" => Step::Read(path()?),
        "Write" => Step::Write { path: path()?, content: text(&input["content"])? },
        "Edit" => Step::Edit { path: path()?, old: text(&input["old_string"])?, new: text(&input["new_string"])? },
        "TodoWrite" => Step::Todo(each(&input["todos"], "content")),
        "AskUserQuestion" => {
            let first = &input["questions"][0];
            Step::Question { text: text(&first["question"])?, options: each(&first["options"], "label") }
        }
        _ => {
            let tool = tool.strip_prefix(&format!("mcp__{SERVER}__"))?.to_owned();
            Step::Mcp { server: SERVER.to_owned(), tool, input: input.as_object()?.clone() }
        }
    })
}

/// As TOML, which has no null.
fn inline(value: &Value) -> String {
    let key = |key: &str| {
        let is_bare = !key.is_empty() && key.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        if is_bare { key.to_owned() } else { string(key) }
    };
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().filter(|it| !it.is_null()).map(inline).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .filter(|(_, it)| !it.is_null())
                .map(|(name, it)| format!("{} = {}", key(name), inline(it)));
            format!("{{ {} }}", fields.collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}

fn string(text: &str) -> String {
    if text.contains('"') && !text.contains(|letter: char| letter == '\'' || letter.is_control()) {
        return format!("'{text}'");
    }
    let escape =
        |letter: char| if letter.is_control() { format!("\\u{:04x}", u32::from(letter)) } else { letter.into() };
    json!(text).to_string().chars().map(escape).collect()
}
