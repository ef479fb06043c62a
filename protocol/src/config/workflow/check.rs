//! The mistakes that a workflow's file shows by itself.

use super::file::{Texts, WORKFLOW_VERSION, Workflow, WorkflowStep};
use super::runs::StepKind;
use super::template::{self, FIELDS, Reference};
use crate::format::toml_file;
use crate::{Code, Error, Result};

/// The pointer of the key that is to blame comes with the error.
type Checked = Result<(), (String, Error)>;

const LONGEST_NAME: usize = 24;
const MOST_TRIES: u32 = 100;
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "fish"];

impl Workflow {
    /// Checks all that the file alone decides.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let workflow: Self = toml_file::parse(file, bytes, WORKFLOW_VERSION)?;
        whole(&workflow).map_err(|(pointer, error)| toml_file::locate(file, bytes, &pointer, error))?;
        Ok(workflow)
    }
}

fn demand(holds: bool, pointer: &str, message: impl Into<String>, hint: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err((pointer.to_owned(), Error::new(Code::BadFile, message).hint(hint))) }
}

fn name(pointer: &str, name: &str) -> Checked {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    let fits = is_plain && (1..=LONGEST_NAME).contains(&name.chars().count()) && !name.starts_with('-');
    demand(
        fits,
        pointer,
        format!("{name:?} can't be a name"),
        format!("use up to {LONGEST_NAME} letters, digits, - and _"),
    )
}

fn timeout(seconds: Option<f64>) -> Checked {
    let fits = seconds.is_none_or(|seconds| seconds.is_finite() && seconds > 0.0);
    demand(fits, "/timeout_seconds", "a timeout is more than 0 seconds", "leave it out for no limit")
}

fn whole(workflow: &Workflow) -> Checked {
    if let Some(own) = &workflow.name {
        name("/name", own)?;
    }
    workflow.inputs.keys().try_for_each(|input| name(&format!("/inputs/{input}"), input))?;
    timeout(workflow.timeout_seconds)?;
    demand(workflow.concurrency != Some(0), "/concurrency", "no step could ever run", "make it 1 or more")?;
    demand(!workflow.steps.is_empty(), "/version", "the workflow has no steps", "begin each with [[step]]")?;
    workflow.steps.iter().enumerate().try_for_each(|(index, step)| {
        let above = &workflow.steps[..index];
        let checked = keys(step).and_then(|()| links(step, above)).and_then(|()| references(workflow, step, above));
        checked.and_then(|()| commands(step)).map_err(|(key, error)| (format!("/step/{index}{key}"), error))
    })
}

fn keys(step: &WorkflowStep) -> Checked {
    name("/name", &step.name)?;
    let kinds = [step.agent.is_some(), step.run.is_some(), step.approve.is_some(), step.land.is_some()];
    let message = format!("the step {} has to do one thing", step.name);
    demand(
        kinds.iter().filter(|&&it| it).count() == 1,
        "/name",
        message,
        "give it one of agent, run, approve and land",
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
        ("on", step.on.is_some(), works),
        ("dir", step.dir.is_some(), works),
        ("in", step.within.is_some(), works),
        ("until", step.until.is_some(), works),
        ("tries", step.tries.is_some(), works),
    ] {
        demand(fits || !is_given, &format!("/{key}"), format!("{key} is for a step with {kinds}"), "take it out")?;
    }
    let has_prompt = step.prompt.as_ref().is_some_and(|prompt| !prompt.trim().is_empty());
    demand(!is_agent || has_prompt, "/agent", "the agent has no prompt", "add prompt = \"…\"")?;
    let has_own_place = step.on.is_some() || step.dir.is_some() || step.lane;
    let message = "in gives the step its machine and its folder";
    demand(step.within.is_none() || !has_own_place, "/in", message, "take out on, dir and lane")?;
    let is_bounded = (1..=MOST_TRIES).contains(&step.most_tries());
    demand(is_bounded, "/tries", "that is no number of tries", format!("make it 1 to {MOST_TRIES}"))?;
    let compares = step.when.as_ref().is_none_or(|when| when.comparisons().count() > 0);
    demand(compares, "/when", "the condition compares nothing", "add is, is_not, contains or lacks")?;
    timeout(step.timeout_seconds)
}

/// A step may name only those above it, so there is never a circle.
fn earlier<'a>(pointer: &str, name: &str, above: &'a [WorkflowStep]) -> Result<&'a WorkflowStep, (String, Error)> {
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
    demand(is_new, "/name", format!("two steps are called {}", step.name), "rename one")?;
    for name in &step.needs {
        earlier("/needs", name, above)?;
    }
    if let Some(name) = &step.within {
        let has_folder = matches!(earlier("/in", name, above)?.kind(), StepKind::Agent | StepKind::Command);
        demand(has_folder, "/in", format!("{name} has no folder"), "name a step with agent or run")?;
    }
    if let Some(name) = &step.land {
        let mut owner = earlier("/land", name, above)?;
        while let Some(next) = &owner.within {
            owner = earlier("/land", next, above)?;
        }
        demand(owner.lane, "/land", format!("{name} works in no lane"), "give its agent lane = true")?;
    }
    Ok(())
}

fn comes_of_a_step(step: &WorkflowStep, reference: Reference) -> bool {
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
                demand(workflow.inputs.contains_key(name), at, format!("no input is called {name:?}"), hint)?;
            }
            Reference::Step { name, field } => {
                let other = earlier(at, name, above)?;
                let hint = format!("use one of {}", FIELDS.join(", "));
                demand(FIELDS.contains(&field), at, format!("a step has no {field:?}"), hint)?;
                let (has_it, owners) = match field {
                    "diff" | "session" => (other.agent.is_some(), "agent"),
                    "passed" | "failed" => (other.for_each.is_some(), "for_each"),
                    _ => (true, ""),
                };
                demand(has_it, at, format!("{name} has no {field}"), format!("name a step with {owners}"))?;
            }
            Reference::Item => {
                demand(step.for_each.is_some() && key != "for_each", at, "there is no item here", "add for_each")?;
            }
            Reference::Failure => {
                demand(key == "retry_prompt", at, "no try has failed here", "use it in retry_prompt")?;
            }
            Reference::Unknown(path) => {
                let hint =
                    "write {{inputs.NAME}}, {{steps.NAME.output}} or {{item}}; and {{{{ for the braces themselves";
                demand(false, at, format!("can't fill in {:?}", path.lines().next().unwrap_or_default()), hint)?;
            }
        }
        let is_late = ["agent", "mode", "on"].contains(&key) && comes_of_a_step(step, reference);
        demand(!is_late, at, format!("{key} has to be known before the run begins"), "take it from an input")?;
    }
    Ok(())
}

fn commands(step: &WorkflowStep) -> Checked {
    for (at, command) in [("/run", &step.run), ("/until", &step.until)] {
        let Some(command) = command else { continue };
        let words = command.words().unwrap_or_default();
        demand(!words.is_empty(), at, "the command is empty, or has an open quote", "write it as a list of words")?;
        let is_for_a_shell = |word: &String| ["&&", "||", "|", ";", ">", ">>", "<", "2>&1"].contains(&word.as_str());
        let is_script = |line: &String| line.trim().contains('\n') && !line.contains(['\'', '"', '\\']);
        let wants_shell = matches!(command, Texts::One(line) if words.iter().any(is_for_a_shell) || is_script(line));
        demand(!wants_shell, at, "no shell sees a command", r#"call one: ["sh", "-c", "…"]"#)?;
        let is_tainted = |word: &String| template::references(word).any(|it| comes_of_a_step(step, it));
        demand(!is_tainted(&words[0]), at, "a step's output can't name the program", "pass it as an argument")?;
        let is_shell = |word: &String| word.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name));
        let takes_script = |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        let mut from_flag = words.iter().skip_while(|word| !is_shell(word)).skip_while(|word| !takes_script(word));
        let hint = r#"pass it as an argument: ["sh", "-c", 'echo "$1"', "sh", "{{steps.NAME.output}}"]"#;
        let is_safe = !from_flag.find(|word| !word.starts_with('-')).is_some_and(is_tainted);
        demand(is_safe, at, "the shell would run a step's output as code", hint)?;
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
            ("", 6, "has to do one thing"),
            ("agnet = 'x'", 7, "unknown field `agnet`"),
            ("run = 7", 7, "expected a text in quotes"),
            ("agent = 'x'", 7, "no prompt"),
            ("run = 'x'\nlane = true", 8, "lane is for a step with agent"),
            ("run = 'x'\nneeds = ['b']", 8, "no step above this one is called \"b\""),
            ("run = 'x {{inputs.y}}'", 7, "no input is called"),
            ("run = 'x {{steps.a.outptu}}'", 7, "has no \"outptu\""),
            ("run = 'x {{steps.a.diff}}'", 7, "a has no diff"),
            ("run = 'x {{item}}'", 7, "no item here"),
            ("run = 'x {{item'", 7, "can't fill in"),
            ("run = 'x && y'", 7, "no shell sees"),
            ("run = '{{steps.a.output}}'", 7, "can't name the program"),
            ("run = ['env', '/bin/sh', '-ec', 'x {{steps.a.output}}']", 7, "as code"),
            ("for_each = '{{steps.a.output}}'\nrun = ['sh', '-c', 'x {{item}}']", 8, "as code"),
            ("prompt = 'p'\nagent = 'x'\nmode = '{{steps.a.output}}'", 9, "known before"),
            ("land = 'a'", 7, "works in no lane"),
            ("run = 'x'\ntries = 0", 8, "no number of tries"),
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
