//! Reads a workflow file, and checks all that can be checked without running it.

use super::file::{Texts, WORKFLOW_VERSION, Workflow, WorkflowStep};
use super::runs::StepKind;
use super::template::{self, FIELDS, Reference};
use crate::format::toml_file;
use crate::{Code, Error, Result};

/// An error comes with the JSON pointer of the key that caused it.
type Checked = Result<(), (String, Error)>;

const MAX_NAME_LENGTH: usize = 24;
const MAX_TRIES: u32 = 100;
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "fish"];

impl Workflow {
    /// Checks all that the file alone decides.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let workflow: Self = toml_file::parse(file, bytes, WORKFLOW_VERSION)?;
        check_workflow(&workflow).map_err(|(pointer, error)| toml_file::locate(file, bytes, &pointer, error))?;
        Ok(workflow)
    }
}

fn require(holds: bool, pointer: &str, message: impl Into<String>, hint: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err((pointer.to_owned(), Error::new(Code::BadFile, message).hint(hint))) }
}

fn name(pointer: &str, name: &str) -> Checked {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    let fits = is_plain && (1..=MAX_NAME_LENGTH).contains(&name.chars().count()) && !name.starts_with('-');
    require(
        fits,
        pointer,
        format!("{name:?} can't be a name"),
        format!("use up to {MAX_NAME_LENGTH} letters, digits, - and _"),
    )
}

fn timeout(seconds: Option<f64>) -> Checked {
    let fits = seconds.is_none_or(|seconds| seconds.is_finite() && seconds > 0.0);
    require(fits, "/timeout_seconds", "a timeout must be more than 0 seconds", "leave it out for no limit")
}

fn check_workflow(workflow: &Workflow) -> Checked {
    if let Some(own) = &workflow.name {
        name("/name", own)?;
    }
    workflow.inputs.keys().try_for_each(|input| name(&format!("/inputs/{input}"), input))?;
    timeout(workflow.timeout_seconds)?;
    require(
        workflow.concurrency != Some(0),
        "/concurrency",
        "concurrency is 0, so no step could run",
        "make it 1 or more",
    )?;
    require(!workflow.steps.is_empty(), "/version", "the workflow has no steps", "begin each with [[step]]")?;
    workflow.steps.iter().enumerate().try_for_each(|(index, step)| {
        let above = &workflow.steps[..index];
        let checked = keys(step).and_then(|()| links(step, above)).and_then(|()| references(workflow, step, above));
        checked.and_then(|()| commands(step)).map_err(|(key, error)| (format!("/step/{index}{key}"), error))
    })
}

fn keys(step: &WorkflowStep) -> Checked {
    name("/name", &step.name)?;
    let kinds = [step.agent.is_some(), step.run.is_some(), step.approve.is_some(), step.land.is_some()];
    let message = format!("the step {} needs exactly one of agent, run, approve and land", step.name);
    require(
        kinds.iter().filter(|&&it| it).count() == 1,
        "/name",
        message,
        "give it one of those keys, and remove the others",
    )?;
    let is_agent = step.kind() == StepKind::Agent;
    let works = (is_agent || step.kind() == StepKind::Command, "agent or run");
    for (key, is_given, (fits, kinds)) in [
        ("prompt", step.prompt.is_some(), (is_agent, "agent")),
        ("retry_prompt", step.retry_prompt.is_some(), (is_agent, "agent")),
        ("mode", step.mode.is_some(), (is_agent, "agent")),
        ("model", step.model.is_some(), (is_agent, "agent")),
        ("effort", step.effort.is_some(), (is_agent, "agent")),
        ("lane", step.lane, (is_agent, "agent")),
        ("sandbox", step.sandbox.is_some(), works),
        ("on", step.on.is_some(), works),
        ("dir", step.dir.is_some(), works),
        ("in", step.within.is_some(), works),
        ("until", step.until.is_some(), works),
        ("tries", step.tries.is_some(), works),
    ] {
        require(fits || !is_given, &format!("/{key}"), format!("{key} is for a step with {kinds}"), "remove it")?;
    }
    let has_prompt = step.prompt.as_ref().is_some_and(|prompt| !prompt.trim().is_empty());
    require(!is_agent || has_prompt, "/agent", "the agent has no prompt", "add prompt = \"…\"")?;
    let has_own_place = step.on.is_some() || step.dir.is_some() || step.lane;
    let message = "a step with `in` works in the other step's folder, so it can't also have on, dir or lane";
    require(step.within.is_none() || !has_own_place, "/in", message, "remove either `in`, or on, dir and lane")?;
    let is_bounded = (1..=MAX_TRIES).contains(&step.most_tries());
    require(is_bounded, "/tries", "tries is out of range", format!("make it 1 to {MAX_TRIES}"))?;
    let compares = step.when.as_ref().is_none_or(|when| when.comparisons().count() > 0);
    require(compares, "/when", "the condition compares nothing", "add is, is_not, contains or lacks")?;
    timeout(step.timeout_seconds)
}

/// A step may name only those above it, so there is never a circle.
fn find_above<'a>(pointer: &str, name: &str, above: &'a [WorkflowStep]) -> Result<&'a WorkflowStep, (String, Error)> {
    above.iter().find(|step| step.name == name).ok_or_else(|| {
        let hint = match above.iter().map(|step| step.name.as_str()).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => "put a step below those that it depends on".to_owned(),
            names => format!("use one of {names}; or move that step up"),
        };
        (pointer.to_owned(), Error::new(Code::BadFile, format!("no step above this one is called {name:?}")).hint(hint))
    })
}

fn links(step: &WorkflowStep, above: &[WorkflowStep]) -> Checked {
    let is_new = above.iter().all(|other| other.name != step.name);
    require(is_new, "/name", format!("two steps are called {}", step.name), "rename one")?;
    for name in &step.needs {
        find_above("/needs", name, above)?;
    }
    if let Some(name) = &step.within {
        let has_folder = matches!(find_above("/in", name, above)?.kind(), StepKind::Agent | StepKind::Command);
        require(has_folder, "/in", format!("{name} has no folder"), "name a step with agent or run")?;
    }
    if let Some(name) = &step.land {
        let mut owner = find_above("/land", name, above)?;
        while let Some(next) = &owner.within {
            owner = find_above("/land", next, above)?;
        }
        require(owner.lane, "/land", format!("{name} works in no lane"), "give its agent lane = true")?;
    }
    Ok(())
}

fn is_from_a_step(step: &WorkflowStep, reference: Reference) -> bool {
    match reference {
        Reference::Item => step.list_makers().next().is_some(),
        Reference::Input(_) => false,
        _ => true,
    }
}

fn references(workflow: &Workflow, step: &WorkflowStep, above: &[WorkflowStep]) -> Checked {
    for (key, reference) in step.references() {
        let at = &format!("/{key}");
        match reference {
            Reference::Input(name) => {
                let hint = format!("add it under [inputs]: {name} = {{}}");
                require(workflow.inputs.contains_key(name), at, format!("no input is called {name:?}"), hint)?;
            }
            Reference::Step { name, field } => {
                let other = find_above(at, name, above)?;
                let hint = format!("use one of {}", FIELDS.join(", "));
                require(FIELDS.contains(&field), at, format!("a step has no {field:?}"), hint)?;
                let (has_it, owners) = match field {
                    "diff" | "session" => (other.agent.is_some(), "agent"),
                    "passed" | "failed" => (other.for_each.is_some(), "for_each"),
                    _ => (true, ""),
                };
                require(has_it, at, format!("{name} has no {field}"), format!("name a step with {owners}"))?;
            }
            Reference::Item => {
                require(
                    step.for_each.is_some() && key != "for_each",
                    at,
                    "{{item}} is available only in a step with for_each, and not in that key itself",
                    "add for_each",
                )?;
            }
            Reference::Failure => {
                require(key == "retry_prompt", at, "{{failure}} is available only in retry_prompt", "move it there")?;
            }
            Reference::Unknown(path) => {
                let hint =
                    "write {{inputs.NAME}}, {{steps.NAME.output}} or {{item}}; and {{{{ for the braces themselves";
                require(false, at, format!("can't fill in {:?}", path.lines().next().unwrap_or_default()), hint)?;
            }
        }
        let is_late = ["agent", "mode", "on"].contains(&key) && is_from_a_step(step, reference);
        require(!is_late, at, format!("{key} has to be known before the run begins"), "take it from an input")?;
    }
    Ok(())
}

fn commands(step: &WorkflowStep) -> Checked {
    for (at, command) in [("/run", &step.run), ("/until", &step.until)] {
        let Some(command) = command else { continue };
        let words = command.words().unwrap_or_default();
        require(!words.is_empty(), at, "the command is empty, or has an open quote", "write it as a list of words")?;
        let is_for_a_shell = |word: &String| ["&&", "||", "|", ";", ">", ">>", "<", "2>&1"].contains(&word.as_str());
        let is_script = |line: &String| line.trim().contains('\n') && !line.contains(['\'', '"', '\\']);
        let wants_shell = matches!(command, Texts::One(line) if words.iter().any(is_for_a_shell) || is_script(line));
        let syntax = words.iter().find(|word| is_for_a_shell(word));
        let syntax = syntax.map_or_else(|| "a line break".to_owned(), |word| format!("{word:?}"));
        let message = format!("commands run without a shell, so {syntax} has no meaning here");
        require(!wants_shell, at, message, r#"use ["sh", "-c", "…"]"#)?;
        let is_tainted = |word: &String| template::references(word).any(|it| is_from_a_step(step, it));
        require(!is_tainted(&words[0]), at, "a step's output can't name the program", "pass it as an argument")?;
        let is_shell = |word: &String| word.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name));
        let takes_script = |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        let mut from_flag = words.iter().skip_while(|word| !is_shell(word)).skip_while(|word| !takes_script(word));
        let hint = r#"pass it as an argument: ["sh", "-c", 'echo "$1"', "sh", "{{steps.NAME.output}}"]"#;
        let is_safe = !from_flag.find(|word| !word.starts_with('-')).is_some_and(is_tainted);
        require(is_safe, at, "the shell would run a step's output as code", hint)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "version = 1\n[[step]]\nname = 'a'\nrun = 'true'\n[[step]]\nname = 'b'\n";

    #[test]
    fn each_mistake_gets_its_line_and_a_hint_however_the_file_was_saved() {
        let cases = [
            ("", 6, "needs exactly one of"),
            ("agnet = 'x'", 7, "unknown field `agnet`"),
            ("run = 7", 7, "expected a text in quotes"),
            ("agent = 'x'", 7, "no prompt"),
            ("run = 'x'\nlane = true", 8, "lane is for a step with agent"),
            ("run = 'x'\nneeds = ['b']", 8, "no step above this one is called \"b\""),
            ("run = 'x {{inputs.y}}'", 7, "no input is called"),
            ("run = 'x {{steps.a.outptu}}'", 7, "has no \"outptu\""),
            ("run = 'x {{steps.a.diff}}'", 7, "a has no diff"),
            ("run = 'x {{item}}'", 7, "only in a step with for_each"),
            ("run = 'x {{item'", 7, "can't fill in"),
            ("run = 'x && y'", 7, "without a shell, so \"&&\" has no meaning"),
            ("run = '{{steps.a.output}}'", 7, "can't name the program"),
            ("run = ['env', '/bin/sh', '-ec', 'x {{steps.a.output}}']", 7, "as code"),
            ("for_each = '{{steps.a.output}}'\nrun = ['sh', '-c', 'x {{item}}']", 8, "as code"),
            ("prompt = 'p'\nagent = 'x'\nmode = '{{steps.a.output}}'", 9, "known before"),
            ("land = 'a'", 7, "works in no lane"),
            ("run = 'x'\nsandbox = { raed = ['/a'] }", 8, "a table with the lists read and write"),
            ("approve = 'x'\nsandbox = true", 8, "sandbox is for a step with agent or run"),
            ("run = 'x'\ntries = 0", 8, "tries is out of range"),
            ("run = 'x'\ntimeout_seconds = nan", 8, "more than 0"),
            ("run = 'x'\nwhen = { value = 'x' }", 8, "compares nothing"),
            ("run = 'x'\n[[step]]\nname = 'a'\nrun = 'x'", 9, "two steps"),
        ];
        for (rest, line, part) in cases {
            let clean = format!("{HEAD}{rest}\n");
            for (text, line) in [(format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n")), line + 1), (clean, line)] {
                let Error { message, hint, .. } = Workflow::parse("w", text.as_bytes()).unwrap_err();
                assert!(message.starts_with(&format!("w:{line}: ")) && message.contains(part), "{rest}: {message}");
                assert!(hint.is_some());
            }
        }
    }
}
