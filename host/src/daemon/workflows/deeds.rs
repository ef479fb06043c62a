//! Carries out a run's actions. Each may be done again under its id, and waits for as long as its machine is away.

use std::sync::Arc;
use std::time::Duration;

use drover_capabilities::bundled;
use drover_protocol::command::Done;
use drover_protocol::event::{Body, Event, Outcome as Ending, State};
use drover_protocol::host::{Agents, Caller, Diff, Land, NewLane, Run, Send, SyncLane};
use drover_protocol::job::{EndJob, Execute, Job, JobOutcome, RunJob};
use drover_protocol::sidecar::{Env, Launch, Words};
use drover_protocol::{Code, Error, Result};
use futures_util::future::join_all;

use super::{Call, Host};
use crate::daemon::client::Starter;
use crate::daemon::commands::{agents, env_for, lanes, profiles, sessions};
use crate::workflow::{Action, Deed, Opening, Product, Remains, Report, Surroundings};

/// Of a diff that a later step is given.
const KEPT_DIFF_BYTES: usize = 64 << 10;

/// Of a command that failed.
const SHOWN_LINES: usize = 60;

#[derive(Clone)]
pub enum Outcome {
    Report(Report),
    /// The machines that could take a step.
    Candidates(Vec<String>),
}

pub async fn carry_out(host: &Arc<Host>, run_id: &str, action: Action, caller_env: Option<Env>) -> Result<Outcome> {
    let starter_id = host.lock().store.starter_of(run_id)?;
    loop {
        let mut links = host.lock().link_changes.subscribe();
        if action.machine.is_empty() || host.lock().machine(&action.machine)?.station.link.is_up() {
            match attempt(host, action.clone(), starter_id.clone(), caller_env.clone()).await {
                Err(error) if is_away(&error) => {}
                outcome => return outcome,
            }
        }
        let _ = tokio::time::timeout(Duration::from_secs(5), links.changed()).await;
    }
}

pub(super) fn is_away(error: &Error) -> bool {
    matches!(error.code, Code::Unreachable | Code::NeedsSignIn | Code::HostKeyChanged)
}

async fn attempt(
    host: &Arc<Host>,
    Action { id, machine, deed }: Action,
    starter_id: Option<String>,
    caller_env: Option<Env>,
) -> Result<Outcome> {
    let ended = |output| Report::Ended { product: Product { output, ..Product::default() }, dir: None, failure: None };
    let report = match deed {
        Deed::Place { pool, agent } if pool.len() > 1 => {
            return candidates(host, pool, agent, caller_env).await.map(Outcome::Candidates);
        }
        Deed::Place { pool, .. } => return Ok(Outcome::Candidates(pool)),
        Deed::Open(opening) => {
            // A session that is half made would be left behind, so this goes on if the step is given up.
            let host = Arc::clone(host);
            let opened = tokio::spawn(async move { open(&host, machine, *opening, starter_id, caller_env).await });
            opened.await.map_err(|cause| Error::io("start the session", cause))??
        }
        Deed::Prompt { session_id, text, wants_diff } => {
            let words = Words { text, attachments: Vec::new() };
            let send = Send { session: session_id.clone(), words, now: false, until_delivered: true, caller_env };
            sessions::send(host, &Call::unattended(&id), send).await?;
            answer_of(host, session_id, wants_diff).await?
        }
        Deed::Job(job) => {
            if let Some(session_id) = &starter_id {
                host.lock().store.save_starter(&id, session_id)?;
            }
            let (words, job) = (job.words.clone(), Job { caller_env: env_for(&machine, caller_env), ..job });
            let outcome = host.command(&machine, &id, "", &RunJob { job_id: id.clone(), job }).await;
            report_of(&words, outcome.map_err(|error| sessions::naming(&machine, error))?)
        }
        Deed::Land { session_id, message } => {
            let caller = Caller { interactive: false, caller_env };
            let land =
                Land { sync: SyncLane { session: session_id, message: Some(message), caller }, ..Land::default() };
            ended(lanes::land(host, &Call::unattended(&id), land, None).await?.commit.unwrap_or_default())
        }
        Deed::Clear(Remains::Session(session_id)) => {
            sessions::stop_with_children(host, &id, &session_id).await.map(|_| ended(String::new()))?
        }
        Deed::Clear(Remains::Job { job_id, has_ended }) => {
            let Done {} = host.query(&machine, &EndJob { job_id: job_id.clone(), forget: has_ended }).await?;
            host.lock().store.forget_starter(&job_id).map(|()| ended(String::new()))?
        }
    };
    Ok(Outcome::Report(report))
}

/// Those of the pool that are up and have the agent.
pub(super) async fn candidates(
    host: &Host,
    pool: Vec<String>,
    agent: Option<String>,
    caller_env: Option<Env>,
) -> Result<Vec<String>> {
    let resolve = |name| profiles::resolve(&host.lock().store, name, Launch::default()).map(|(agent, _)| agent);
    let agent = agent.map(resolve).transpose()?;
    let is_fit = async |machine: &String| {
        host.settle(Some(machine)).await;
        if !host.lock().is_up(machine) {
            return None;
        }
        if agent.is_none() {
            return Some(true);
        }
        let asked = Agents { machine: Some(machine.clone()), only: agent.clone(), caller_env: caller_env.clone() };
        Some(agents::list(host, asked).await.ok()?.iter().any(|found| found.info.installed))
    };
    let answers = join_all(pool.iter().map(is_fit)).await;
    let fit: Vec<String> =
        pool.iter().zip(&answers).filter(|(_, it)| **it == Some(true)).map(|it| it.0.clone()).collect();
    let (agent, names) = (agent.unwrap_or_default(), pool.join(", "));
    match (fit.is_empty(), answers.contains(&None)) {
        (false, _) => Ok(fit),
        (true, true) => Err(Error::new(Code::Unreachable, format!("none of {names} can take the step now"))),
        (true, false) => Err(Error::new(Code::NotInstalled, format!("{agent} is not installed on {names}"))
            .hint(format!("drover agent install {agent} --on {}", pool.first().map_or("", String::as_str)))),
    }
}

async fn open(
    host: &Host,
    machine: String,
    opening: Opening,
    starter_id: Option<String>,
    caller_env: Option<Env>,
) -> Result<Report> {
    let Opening { session_id, name, mut agent, mut launch, has_lane, send_from } = opening;
    let _alone = host.turnstiles.of(&format!("opening {session_id}")).lock_owned().await;
    if host.lock().view(&session_id).is_none() {
        if launch.scenario.is_some() {
            let (worn, filled) = profiles::resolve(&host.lock().store, agent, launch)?;
            (agent, launch) = (bundled().name.clone(), Launch { account: None, on_limit: Vec::new(), ..filled });
            if let Some(scenario) = &mut launch.scenario {
                scenario.like = Some(worn.clone());
            }
        }
        let run = Run { agent, machine: Some(machine), name: Some(name), launch, prompt: None, lane: None, caller_env };
        let member = starter_id.and_then(|id| host.lock().member(&id).ok());
        let starter = member.map(|member| Starter { member, is_approved: false, has_seen_scenario: false });
        let call = Call::unattended(&session_id).for_starter(starter);
        let lane = NewLane { send_from: Some(send_from), ..NewLane::default() };
        match has_lane {
            true => lanes::run(host, &call, run, lane, None).await?,
            false => sessions::run(host, &call, run).await?,
        };
    }
    Ok(Report::Opened { dir: host.lock().find(&session_id)?.dir })
}

/// Waits until the session has no more to do.
async fn answer_of(host: &Host, session_id: String, wants_diff: bool) -> Result<Report> {
    let mut tip = host.lock().follow(&session_id);
    let session = loop {
        let session =
            host.lock().find(&session_id).map_err(|_| Error::new(Code::UnknownSession, "its session is gone"))?;
        if session.state == State::Done || matches!(session.state, State::Idle | State::Paused) && session.queued == 0 {
            break session;
        }
        let _ = tip.changed().await;
    };
    let result = match host.latest_result(&session_id).await {
        Some(Event { body: Body::Result(result), .. }) => Some(result),
        _ if session.queued > 0 => None,
        _ => return Err(Error::new(Code::Unreachable, "the end of its turn has not come yet")),
    };
    let (mut product, dir) = (Product::default(), None);
    let Some(result) = result.filter(|result| session.queued == 0 && result.subtype != Ending::Interrupted) else {
        let failure = Some(Error::new(Code::Interrupted, format!("{} was interrupted", session.name)));
        return Ok(Report::Ended { product, dir, failure });
    };
    let failure = result.error();
    if failure.is_none() {
        product.output = result.result;
        if wants_diff {
            let patch = lanes::diff(host, Diff { session: session_id, turn: None }).await?.patch;
            product.diff = lanes::shortened(&patch, KEPT_DIFF_BYTES);
        }
    }
    Ok(Report::Ended { product, dir, failure })
}

fn report_of(words: &[String], JobOutcome { exit_code, stdout, stderr, is_cut, dir }: JobOutcome) -> Report {
    let failure = (exit_code != 0).then(|| {
        let lines: Vec<&str> = stdout.lines().chain(stderr.lines()).collect();
        let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].iter().map(|it| &it[..it.floor_char_boundary(500)]);
        let command = drover_protocol::text::clip(&words.join(" ").replace('\n', " "), 100);
        let message = format!("`{command}` exited with {exit_code}\n{}", last.collect::<Vec<_>>().join("\n"));
        Error::new(Code::CheckFailed, message.trim_end())
    });
    let output = [if is_cut { "[its start is cut off]\n" } else { "" }, stdout.trim_end_matches(['\r', '\n'])].concat();
    let product = Product { output, stderr, exit_code: Some(exit_code), ..Product::default() };
    Report::Ended { product, dir: Some(dir), failure }
}

pub async fn execute(host: &Host, call: &Call, Execute { machine, mut job }: Execute) -> Result<JobOutcome> {
    let job_id = call.lasting_id();
    job.caller_env = env_for(&machine, job.caller_env);
    if let Some(starter) = &call.starter {
        host.lock().store.save_starter(&job_id, &starter.member.id)?;
    }
    let outcome = host.command(&machine, &job_id, "", &RunJob { job_id: job_id.clone(), job }).await;
    if !outcome.as_ref().is_err_and(is_away) {
        let _ = host.query(&machine, &EndJob { job_id: job_id.clone(), forget: true }).await;
        let _ = host.lock().store.forget_starter(&job_id);
    }
    outcome
}
