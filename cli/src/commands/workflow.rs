//! `workflow run`, and what goes with it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use drover_client::Changes;
use drover_protocol::config::scenario::Scenario;
use drover_protocol::config::workflow::{Inputs, RunState, RunView, StepKind, Workflow};
use drover_protocol::domain::lane::Home;
use drover_protocol::format::json::variant_name;
use drover_protocol::host::{
    CancelWorkflow, CheckWorkflow, LOCAL, RemoveWorkflow, ResumeWorkflow, RunWorkflow, ShowWorkflow, Workflows,
};
use drover_protocol::{Code, Error, Result};
use drover_system::identity;

use super::{Context, Exit, absolute, place, prompt};
use crate::console;
use crate::show::style::{BOLD, PLAIN, paint};
use crate::show::{self, workflow};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a workflow, run it, and show its progress
    Run {
        #[command(flatten)]
        source: Source,
        /// Print the run's name and return
        #[arg(long)]
        detach: bool,
    },
    /// Check a workflow, and run nothing
    Check(Source),
    /// List the runs
    Ls,
    /// Show a run's steps, or the whole output of one
    Show { run: String, step: Option<String> },
    /// Try again what failed or was cancelled, and show the progress
    Resume {
        run: String,
        /// Return at once
        #[arg(long)]
        detach: bool,
    },
    /// Stop a run's agents and commands
    Cancel { run: String },
    /// Forget a run that has ended; its sessions stay
    Rm { run: String },
}

#[derive(clap::Args)]
pub struct Source {
    file: PathBuf,
    /// Give an input its value; give it again for a list
    #[arg(long, value_name = "K=V", value_parser = place::variable)]
    input: Vec<(String, String)>,
    /// Have the fake agent play this scenario in place of every agent
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
}

/// For a run from `origin`, with no inputs yet.
pub fn read(path: &Path, origin: Home) -> Result<RunWorkflow> {
    let (file, text) = prompt::parse_file(path, |file, bytes| {
        Workflow::parse(file, bytes).map(|_| (file.to_owned(), String::from_utf8_lossy(bytes).into_owned()))
    })?;
    let caller_env = Some(identity::env());
    Ok(RunWorkflow {
        file,
        text,
        inputs: Inputs::new(),
        origin,
        scenario: None,
        stays_at_origin: false,
        env: Default::default(),
        caller_env,
    })
}

impl Source {
    pub fn read(self) -> Result<RunWorkflow> {
        let wanted = read(&self.file, Home { machine: LOCAL.to_owned(), dir: absolute(Path::new("."))? })?;
        let scenario = self.scenario.map(|path| prompt::parse_file(&path, Scenario::parse)).transpose()?;
        let mut inputs = Inputs::new();
        for (name, value) in self.input {
            inputs.entry(name).and_modify(|lines| lines.extend(["\n", &value])).or_insert(value);
        }
        Ok(RunWorkflow { inputs, scenario, ..wanted })
    }
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    let (run, detach) = match command {
        Command::Run { source, detach } => (context.client.call(&source.read()?).await?, detach),
        Command::Resume { run, detach } => {
            (context.client.call(&ResumeWorkflow { run, caller_env: Some(identity::env()) }).await?, detach)
        }
        Command::Check(source) => {
            let run = context.client.call(&CheckWorkflow(source.read()?)).await?;
            let names: Vec<&str> = run.steps.iter().map(|step| step.name.as_str()).collect();
            return context.done(&run.steps, &format!("{} can run: {}", run.name, names.join(", ")));
        }
        Command::Ls => {
            let runs = context.client.call(&Workflows {}).await?;
            return context.list(&runs, workflow::runs, "no runs; start one with drover workflow run FILE");
        }
        Command::Show { run, step } => {
            let run = context.client.call(&ShowWorkflow { run }).await?;
            return show(context, &run, step);
        }
        Command::Cancel { run } => {
            let run = context.client.call(&CancelWorkflow { run }).await?;
            return show(context, &run, None);
        }
        Command::Rm { run } => {
            let done = context.client.call(&RemoveWorkflow { run: run.clone() }).await?;
            return context.done(&done, &format!("removed {run}"));
        }
    };
    if detach {
        return context.done(&run, &run.name);
    }
    let hint = format!("it goes on: drover workflow resume {0}, or drover workflow cancel {0}", run.name);
    tokio::select! {
        exit = follow(context, run) => exit,
        _ = tokio::signal::ctrl_c() => Err(Error::new(Code::Interrupted, "no longer watching the run").hint(hint)),
    }
}

fn show(context: &Context, run: &RunView, step: Option<String>) -> Exit {
    let Some(name) = step else {
        let whole = |_: &[RunView]| {
            let asks: String = run.steps.iter().map(|step| workflow::asks(run, step)).collect();
            format!("{} {}\n{}{asks}", paint(BOLD, &run.name), variant_name(&run.state), workflow::steps(run))
        };
        return context.list(std::slice::from_ref(run), whole, "");
    };
    let steps: Vec<_> = run.steps.iter().filter(|step| step.name == name || step.label() == name).collect();
    if steps.is_empty() {
        let hint = format!("drover workflow show {} lists them", run.name);
        return Err(Error::new(Code::Usage, format!("{} has no step {name:?}", run.name)).hint(hint));
    }
    let outputs = steps.iter().map(|step| {
        let error = step.error.as_ref().map(show::error).unwrap_or_default();
        // Only the output goes to stdout if the step has succeeded, since scripts read it.
        let stderr = match step.stderr.trim_end() {
            "" => String::new(),
            text => paint(PLAIN, text) + "\n",
        };
        if step.error.is_none() && !context.json {
            console::eprint(&stderr);
            return paint(PLAIN, &step.output) + "\n";
        }
        format!("{}\n{stderr}{error}", paint(PLAIN, &step.output))
    });
    context.list(&steps, |_| outputs.collect(), "")
}

/// Prints each change, until the run has ended.
async fn follow(context: &mut Context, run: RunView) -> Exit {
    let mut feed = Changes::new(&context.client.home);
    let mut shown = HashMap::new();
    if !context.json {
        console::remark(&run.name);
    }
    loop {
        let run = feed.next_of_run(&run.id).await?;
        let width = run.steps.iter().map(|step| step.label().chars().count()).max().unwrap_or(0).min(40);
        let mut places = HashMap::new();
        for step in &run.steps {
            let place = (step.name.clone(), *places.entry(&step.name).and_modify(|nth| *nth += 1).or_insert(0));
            // Another step can change this one's padding, and what its gate is called in the hint. That is no news.
            let content = (workflow::progress(step, 0), step.asks.clone());
            let is_placed = step.state != RunState::Running || step.kind != StepKind::Agent || step.session.is_some();
            let is_news = step.state != RunState::Pending && (is_placed || step.note.is_some());
            if is_news && !context.json && shown.insert(place, content.clone()) != Some(content) {
                console::print(&(workflow::progress(step, width) + &workflow::asks(&run, step)));
            }
        }
        if run.state.has_ended() {
            let run = context.client.call(&ShowWorkflow { run: run.id }).await?;
            return match &run.error {
                Some(error) if !context.json => Err(error.clone()),
                error => context
                    .done(&run, &format!("{} succeeded", run.name))
                    .map(|_| error.as_ref().map_or(0, |error| error.code.exit_code())),
            };
        }
        if context.json {
            console::print_json(&run);
        }
    }
}
