use drover_protocol::config::workflow::RunView;
use drover_protocol::domain::ask::{Ask, AskKind};
use drover_protocol::host::{List, SessionView, Snapshot};
use serde::Serialize;

use super::{Context, Exit};
use crate::console;
use crate::editor::AskDialogue;
use crate::show::style::{BOLD, DIM, paint};
use crate::show::tool::ToolCallView;

#[derive(Serialize)]
struct OpenAsk<'a> {
    #[serde(flatten)]
    ask: &'a Ask,
    session_id: &'a str,
    #[serde(skip)]
    session: &'a SessionView,
}

pub async fn run(context: &mut Context) -> Exit {
    let Snapshot { sessions, workflows, .. } = context.client.call(&List {}).await?;
    let has_gates = show_gates(context, &workflows);
    if has_gates && sessions.iter().all(|session| session.asks.is_empty()) {
        return Ok(0);
    }
    let asks = sessions
        .iter()
        .flat_map(|session| session.asks.iter().map(move |ask| OpenAsk { ask, session_id: &session.id, session }));
    context.list(
        &asks.collect::<Vec<_>>(),
        |asks| asks.iter().map(describe).collect::<Vec<_>>().join("\n"),
        "no agent is asking",
    )
}

fn describe(OpenAsk { ask, session, .. }: &OpenAsk) -> String {
    let call = (ask.request.kind != AskKind::Question)
        .then(|| ToolCallView::new(&ask.request.tool_name, &ask.request.input, &session.dir).whole());
    let how = paint(DIM, &AskDialogue::new(Ask::clone(ask)).instructions(session));
    let [name, machine] = [&session.name, &session.machine].map(|word| paint(BOLD, word));
    format!("{name} on {machine}  {}\n{}{how}\n", paint(DIM, &ask.ask_id), call.unwrap_or_default())
}

/// Prints the gates that runs wait at. Returns whether there were any.
fn show_gates(context: &Context, runs: &[RunView]) -> bool {
    let steps = runs.iter().flat_map(|run| run.steps.iter().map(move |step| (run, step)));
    let gates: Vec<_> = steps.filter(|(_, step)| step.open_gate().is_some()).collect();
    for (run, step) in &gates {
        if context.json {
            let mut ask = drover_protocol::format::json::to_value(&step.asks[0]);
            ask["session_id"] = serde_json::Value::Null;
            ask["run_id"] = run.id.clone().into();
            console::print_json(&ask);
        } else {
            let name = paint(BOLD, &run.name);
            let label = paint(BOLD, &step.label());
            console::print(&format!("{name} at {label}\n{}\n", crate::show::workflow::asks(run, step)));
        }
    }
    !gates.is_empty()
}
