use drover_protocol::config::workflow::{Workflow, WorkflowStep};
use drover_protocol::host::{AddSchedule, DescribeHost, LOCAL, RemoveSchedule, Schedule, Schedules};
use drover_system::clock;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::workflow::Source;
use super::{Context, Exit};
use crate::console;
use crate::show::style::{BAD, BOLD, DIM, PLAIN};
use crate::show::table;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a workflow on a timetable; the file is read now, and not again
    Add {
        #[command(flatten)]
        source: Source,
        /// Minute, hour, day, month and weekday, like '30 6 * * mon-fri'; or @hourly, @daily or @weekly
        #[arg(long, value_name = "EXPRESSION")]
        cron: String,
        /// Like Europe/Berlin [default: this machine's, else UTC]
        #[arg(long, value_name = "ZONE")]
        tz: Option<String>,
        /// [default: the workflow's]
        #[arg(long)]
        name: Option<String>,
    },
    /// List the schedules, with their next and their last run
    Ls,
    /// End a schedule; a run that it has started goes on
    Rm {
        /// As `drover schedule ls` lists it
        name: String,
    },
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    match command {
        Command::Add { source, cron, tz, name } => {
            let time_zone = tz.unwrap_or_else(|| TimeZone::system().iana_name().unwrap_or("UTC").to_owned());
            let workflow = source.read()?;
            let steps = Workflow::parse(&workflow.file, workflow.text.as_bytes())?.steps;
            let added = context.client.call(&AddSchedule { name, cron, time_zone, workflow }).await?;
            context.done(
                &added,
                &format!("added {}; it first runs on {} in {}", added.name, next_time(&added), added.time_zone),
            )?;
            if !context.json && context.client.call(&DescribeHost {}).await?.machine == LOCAL {
                console::remark(
                    "it runs only while the host does, so not while this machine sleeps; see drover host move --help",
                );
            } else if let Some(step) = steps.iter().find(|step| !context.json && needs_laptop(step)) {
                console::remark(&format!(
                    "its step {} waits while this machine sleeps; to run without it, give the step an `on`, and as its `dir` a clone there",
                    step.name
                ));
            }
            Ok(0)
        }
        Command::Ls => {
            let schedules = context.client.call(&Schedules {}).await?;
            let heads = ["NAME", "WHEN", "ZONE", "NEXT", "LAST RUN"];
            let none = "no schedules; drover schedule add FILE --cron EXPRESSION adds one";
            context.list(&schedules, |schedules| table(heads, schedules.iter().map(row)), none)
        }
        Command::Rm { name } => {
            let done = context.client.call(&RemoveSchedule { name: name.clone() }).await?;
            context.done(&done, &format!("removed {name}"))
        }
    }
}

/// It runs there, or its lane comes from there.
fn needs_laptop(step: &WorkflowStep) -> bool {
    let has_own_place = (step.agent.is_some() || step.run.is_some()) && step.within.is_none();
    has_own_place && (step.on.is_none() || step.lane && step.dir.is_none())
}

fn next_time(schedule: &Schedule) -> String {
    let at = Timestamp::from_millisecond(schedule.next_at.cast_signed()).unwrap_or_default();
    at.in_tz(&schedule.time_zone).map_or_else(|_| at.to_string(), |at| at.strftime("%a %Y-%m-%d %H:%M").to_string())
}

fn row(schedule: &Schedule) -> [(anstyle::Style, String); 5] {
    let next = match &schedule.last_run {
        Some(run) if schedule.next_at <= clock::now() => format!("when {run} has ended"),
        _ => next_time(schedule),
    };
    let last = match &schedule.last_error {
        Some(error) => (BAD, format!("could not start: {error}")),
        None => (PLAIN, schedule.last_run.clone().unwrap_or_default()),
    };
    [
        (BOLD, schedule.name.clone()),
        (PLAIN, schedule.cron.clone()),
        (DIM, schedule.time_zone.clone()),
        (PLAIN, next),
        last,
    ]
}
