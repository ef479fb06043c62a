//! Runs a workflow with the fake agent in place of every agent, and answers its asks.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use drover_client::Changes;
use drover_protocol::Result;
use drover_protocol::config::scenario::{Expectation, Scenario, WorkflowTest};
use drover_protocol::config::workflow::StepKind;
use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::lane::Home;
use drover_protocol::host::{Find, RunWorkflow, ShowWorkflow};
use drover_protocol::ids::CommandId;
use drover_scenarios::expect;
use drover_system::clock;

use super::{Findings, Scratch, journal, turns};
use crate::commands::workflow;

pub async fn play(
    scratch: &mut Scratch,
    scenario: &Scenario,
    test: &WorkflowTest,
    folder: &Path,
    findings: &mut Findings,
) -> Result<()> {
    scratch.pointer = "/workflow/file".to_owned();
    let wanted = RunWorkflow {
        inputs: test.inputs.iter().map(|(name, value)| (name.clone(), value.all().join("\n"))).collect(),
        scenario: Some(scenario.clone()),
        stays_at_origin: true,
        env: scratch.env.clone(),
        caller_env: scratch.caller_env(),
        ..workflow::read(&folder.join(&test.file), Home { machine: scratch.machine.clone(), dir: scratch.project() })?
    };
    let id = scratch.run_id.insert(clock::new_id()).clone();
    scratch.client.call_as(&CommandId::new(&id), &wanted).await?;
    let mut changes = Changes::new(&scratch.client.home);
    let mut answered = HashSet::new();
    let mut counts = HashMap::new();
    while let run = changes.next_of_run(&id).await?
        && !run.state.has_ended()
    {
        for step in &run.steps {
            for ask in step.asks.iter().filter(|ask| answered.insert(ask.ask_id.clone())) {
                let nth = *counts.entry((step.session_id.clone(), step.tries)).and_modify(|it| *it += 1).or_insert(0);
                let turns = scenario.turns_for(&step.name, step.item.as_deref());
                let turn = turns.get(step.tries.saturating_sub(1) as usize).map(|&index| &scenario.turns[index]);
                let is_refused = test.deny.contains(&step.name) || test.deny.contains(&step.label());
                let decision = match turn {
                    _ if step.kind == StepKind::Gate && !is_refused => Decision::Allow { always: false },
                    Some(turn) if step.kind == StepKind::Agent => turn.decision(nth, ask),
                    _ => Decision::Deny { reason: None },
                };
                turns::answer(scratch, ask, decision).await?;
            }
        }
    }

    let run = scratch.client.call(&ShowWorkflow { run: id }).await?;
    findings.add("/workflow/expect", expect::run(&test.expect, &run));
    findings.add(
        "/workflow/expect",
        scratch.check_files(&scratch.project(), &test.expect.files, &test.expect.no_files).await?,
    );
    let mut played = HashSet::new();
    for (step, session_id) in run.steps.iter().filter_map(|step| Some((step, step.session_id.as_ref()?))) {
        let events = journal(&scratch.client.home, session_id).await?;
        let session = scratch.client.call(&Find { session: session_id.clone() }).await?;
        for (index, number) in scenario.turns_for(&step.name, step.item.as_deref()).into_iter().zip(1..=session.turn) {
            let wanted = &scenario.turns[index].expect;
            let at = format!("/turn/{index}/expect");
            played.insert(index);
            if *wanted != Expectation::default() {
                let own: Vec<_> = events.iter().filter(|event| event.turn == Some(number)).cloned().collect();
                findings.add(&at, expect::turn(wanted, &own, session.state));
                findings.add(&at, scratch.check_files(&session.dir, &wanted.files, &wanted.no_files).await?);
            }
        }
    }
    let unplayed =
        (0..scenario.turns.len()).filter(|&index| scenario.turns[index].step.is_some() && !played.contains(&index));
    findings.0.extend(unplayed.map(|index| (format!("/turn/{index}"), "no agent played this turn".to_owned())));
    Ok(())
}
