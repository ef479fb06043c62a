//! The runs of workflows.

use anstyle::Style;
use drover_protocol::config::workflow::{RunState, RunView, StepKind, StepView};
use drover_protocol::format::json::variant_name;

use super::style::{ACTIVE, ATTENTION, BAD, BOLD, DIM, GOOD, PLAIN, paint};
use super::tool::ToolCallView;
use super::{table, text};

fn state(state: RunState) -> (Style, String) {
    let style = match state {
        RunState::Running => ACTIVE,
        RunState::NeedsYou => ATTENTION,
        RunState::Succeeded => GOOD,
        RunState::Failed => BAD,
        RunState::Pending | RunState::Skipped | RunState::Cancelled => DIM,
    };
    (style, variant_name(&state))
}

fn detail(step: &StepView) -> String {
    let tries = (step.tries > 1).then(|| format!("try {}", step.tries));
    let said = step.error.as_ref().map(|error| &error.message).or(step.note.as_ref());
    let said = said.or(step.state.has_ended().then_some(&step.output)).and_then(|it| it.trim().lines().next());
    tries.into_iter().chain(said.map(|line| text::clip(line, 100))).collect::<Vec<_>>().join(": ")
}

pub fn runs(runs: &[RunView]) -> String {
    let row = |run: &RunView| {
        let ended = run.steps.iter().filter(|step| step.state.has_ended()).count();
        let took = run.ended_at.map(|end| text::duration(end.saturating_sub(run.started_at))).unwrap_or_default();
        [(BOLD, run.name.clone()), state(run.state), (PLAIN, format!("{ended}/{}", run.steps.len())), (DIM, took)]
    };
    table(["NAME", "STATE", "STEPS", "TOOK"], runs.iter().map(row))
}

pub fn steps(run: &RunView) -> String {
    let row = |step: &StepView| {
        let [machine, session] = [&step.machine, &step.session].map(|it| (PLAIN, it.clone().unwrap_or_default()));
        [(BOLD, step.label()), state(step.state), machine, session, (DIM, detail(step))]
    };
    table(["STEP", "STATE", "MACHINE", "SESSION", ""], run.steps.iter().map(row))
}

/// What a step asks, and how to answer.
pub fn asks(run: &RunView, step: &StepView) -> String {
    let each = step.asks.iter().map(|ask| {
        let id = match &step.session {
            Some(session) if step.asks.len() == 1 => session,
            None if run.open_gates().count() == 1 => &run.name,
            _ => &ask.ask_id,
        };
        let request = &ask.request;
        let what = match request.input["description"].as_str().filter(|_| step.kind == StepKind::Gate) {
            Some(question) => paint(PLAIN, question.trim_end()) + "\n",
            None => ToolCallView::new(&request.tool_name, &request.input, "").whole(),
        };
        let how = match request.options.iter().any(|option| option == "allow") {
            true => format!("drover allow {id}, or drover deny {id}"),
            false => format!("drover answer {id} TEXT"),
        };
        format!("{what}{}\n", paint(DIM, &how))
    });
    each.collect()
}

/// For a step that has changed.
pub fn progress(step: &StepView, width: usize) -> String {
    let (style, word) = state(step.state);
    let place = step.session.as_ref().filter(|_| !step.state.has_ended()).map(|session| format!("{session} "));
    let rest = place.unwrap_or_default() + &detail(step);
    let [label, word] = [paint(BOLD, &format!("{:width$}", step.label())), paint(style, &format!("{word:9}"))];
    format!("{label}  {word}  {}\n", paint(DIM, rest.trim_end()))
}
