use std::collections::HashSet;

use drover_protocol::domain::ask::Decision;
use drover_protocol::format::json::variant_name;
use drover_protocol::host::SessionView;
use proptest::prelude::*;

use super::*;

struct Nowhere;

impl HostState for Nowhere {
    fn session(&self, _: &str) -> Option<SessionView> {
        None
    }

    fn is_up(&self, _: &str) -> bool {
        true
    }

    fn awaited_laptop(&self, _: &str) -> Option<String> {
        None
    }
}

fn start(head: &str, steps: &[&str]) -> Run {
    let steps = steps.iter().zip('a'..).map(|(step, name)| format!("{{ name = '{name}', {step} }},"));
    let text = format!("version = 1\n{head}\nstep = [{}]", steps.collect::<String>());
    let workflow = Workflow::parse("", text.as_bytes()).unwrap();
    let (id, name, inputs, origin, env) = Default::default();
    let mut run = Run::new(
        Plan {
            id,
            name,
            workflow,
            inputs,
            origin,
            stays_at_origin: false,
            scenario: None,
            env,
            caller: drover_protocol::ids::MachineName::local(),
        },
        0,
    );
    run.advance(0);
    run
}

/// A command prints its arguments, and fails if the last is `no`. None for one that hangs.
fn perform(kind: &ActionKind) -> Option<Report> {
    let (words, dir) = match kind {
        ActionKind::Place { pool, .. } => return Some(Report::Placed(pool[0].clone())),
        ActionKind::Open(_) => return Some(Report::Opened { dir: "lane".into() }),
        ActionKind::Job(job, _) if job.words[0] == "hang" => return None,
        ActionKind::Job(job, _) => (&job.words[1..], Some("dir".to_owned())),
        _ => (&[][..], None),
    };
    let failure = words.last().filter(|last| *last == "no").map(|_| Error::new(Code::CheckFailed, "no"));
    Some(Report::Ended { product: StepOutput { output: words.join("\n"), ..StepOutput::default() }, dir, failure })
}

fn settle(run: &mut Run) -> String {
    for _ in 0..100 {
        let done = run.actions().into_iter().find_map(|action| Some((perform(&action.kind)?, action.id)));
        let now = if done.is_some() { 0 } else { run.next_deadline().unwrap_or(0) };
        if let Some((report, id)) = done {
            run.report(&id, Ok(report), now);
        }
        run.advance(now);
    }
    let view = run.view(&Nowhere, true);
    let steps = view.steps.iter().map(|step| format!("{} {} {}", step.label(), variant_name(&step.state), step.tries));
    format!("{}: {}", variant_name(&view.state), steps.collect::<Vec<_>>().join(", "))
}

#[test]
fn each_workflow_comes_to_its_end() {
    let table: [(&str, &[&str], &str); 12] = [
        (
            "",
            &["run = 'x no'", "run = 'x', needs = ['a']", "run = 'x'"],
            "failed: a failed 1, b skipped 0, c succeeded 1",
        ),
        ("", &["run = 'x no', optional = true", "run = 'x {{steps.a.state}}'"], "succeeded: a failed 1, b succeeded 1"),
        (
            "",
            &[
                "run = 'x 1'",
                "run = 'x', when = { value = '{{steps.a.output}}', is = '2' }",
                "run = 'x', needs = ['b']",
            ],
            "succeeded: a succeeded 1, b skipped 0, c skipped 0",
        ),
        ("", &["agent = 'x', prompt = 'p', until = 'x no'"], "failed: a failed 3"),
        ("", &["run = 'hang', timeout_seconds = 1, tries = 2"], "failed: a failed 2"),
        ("timeout_seconds = 1", &["run = 'hang'", "approve = 'q'"], "failed: a cancelled 1, b cancelled 1"),
        (
            "concurrency = 1",
            &["run = 'hang'", "run = 'x'", "approve = 'q'"],
            "needs_you: a running 1, b pending 0, c needs_you 1",
        ),
        (
            "",
            &["run = 'x 1 no 2'", "for_each = '{{steps.a.output}}', run = 'x {{item}}'"],
            "failed: a succeeded 1, b[1] succeeded 1, b[no] failed 1, b[2] succeeded 1",
        ),
        (
            "",
            &["for_each = ['no', 'y'], run = 'x {{item}}'", "for_each = ['no', 'y'], in = 'a', run = 'x'"],
            "failed: a[no] failed 1, a[y] succeeded 1, b[no] skipped 0, b[y] succeeded 1",
        ),
        ("", &["for_each = [], run = 'x'"], "succeeded: a skipped 0"),
        (
            "",
            &["for_each = ['no', 'no'], run = 'x {{item}}', optional = true", "in = 'a', run = 'x'"],
            "failed: a[no] failed 1, a[no] failed 1, b failed 0",
        ),
        (
            "",
            &["for_each = ['no'], run = 'x {{item}}', optional = true", "in = 'a', run = 'x'"],
            "failed: a[no] failed 1, b failed 0",
        ),
    ];
    for (head, steps, expected) in table {
        assert_eq!(settle(&mut start(head, steps)), expected, "{steps:?}");
    }
}

#[test]
fn a_resume_tries_again_only_what_has_not_succeeded() {
    let mut run = start("", &["run = 'x'", "approve = 'q'", "run = 'x', needs = ['b']"]);
    for (decision, expected) in [
        (Decision::Deny { reason: None }, "failed: a succeeded 1, b failed 1, c skipped 0"),
        (Decision::Allow { always: false }, "succeeded: a succeeded 1, b succeeded 1, c succeeded 1"),
    ] {
        settle(&mut run);
        run.decide(&run.view(&Nowhere, true).steps[1].asks[0].ask_id, &decision, 0);
        assert_eq!(settle(&mut run), expected);
        run.resume(0);
    }
    assert_eq!(run.tasks[0][0].serial, 1);
}

proptest! {
    #[test]
    fn no_action_comes_back_and_the_cap_holds(moves in prop::collection::vec((0..12_u8, 0..8_usize), 0..60)) {
        let mut run = start("concurrency = 2", &[
            "for_each = ['1', '1', 'no'], agent = 'x', prompt = 'p', until = 'x {{item}}', timeout_seconds = 5, optional = true",
            "for_each = '{{steps.a.passed}}', in = 'a', run = 'x', tries = 2",
        ]);
        let mut reported = HashSet::new();
        let mut now = 0;
        for (kind, pick) in moves {
            let actions = run.actions();
            prop_assert!(actions.iter().all(|action| !reported.contains(&action.id)) && run.running().len() <= 2);
            let reloaded: Run = serde_json::from_value(drover_protocol::format::json::to_value(&run)).unwrap();
            prop_assert_eq!(&reloaded.actions(), &actions);
            match (kind, actions.get(pick % actions.len().max(1))) {
                (0, _) => run.cancel(now),
                (1, _) => now += 3_000,
                (2, _) | (_, None) => run.resume(now),
                (kind, Some(action)) => {
                    let report = perform(&action.kind).filter(|_| kind != 3).ok_or_else(|| Error::new(Code::Io, ""));
                    run.report(&action.id, report, now);
                    reported.insert(action.id.clone());
                }
            }
            run.advance(now);
        }
        settle(&mut run);
        prop_assert!(run.is_at_rest());
    }
}
