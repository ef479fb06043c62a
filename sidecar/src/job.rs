//! Runs a command once, in a process that outlives the link. Each `run_job` starts such a process. The first to
//! hold the job's lock runs the command, and the others read its outcome.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use drover_protocol::domain::job::{Job, JobOutcome, KEPT_OUTPUT_BYTES};
use drover_protocol::domain::sandbox::Sandbox;
use drover_protocol::format::json;
use drover_protocol::format::mask::Masker;
use drover_protocol::sidecar::{EndJob, RunJob};
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};
use drover_system::limits::Limits;
use drover_system::log::OrLog;
use drover_system::process::{self, SESSION_MARKER, SessionProcesses};
use drover_system::{clock, files, identity, log};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tracing::Instrument;

use crate::link::{Context, start};
use crate::machine::folder_env;
use crate::{sandbox, store};

const GRACE: Duration = Duration::from_secs(2);

fn failed(cause: io::Error) -> Error {
    Error::io("keep track of the command", cause)
}

fn folder(context: &Context, job_id: &str) -> Result<PathBuf> {
    if !clock::is_id(job_id) {
        return Err(Error::new(Code::BadRequest, "a job's id is a ULID, in capitals"));
    }
    let folder = context.store.root.join("jobs").join(job_id);
    files::private_dir(&folder).map(|()| folder).map_err(failed)
}

/// What a runner reads on stdin.
#[derive(Serialize, Deserialize)]
struct Order {
    #[serde(flatten)]
    run: RunJob,
    sandbox: Option<Sandbox>,
}

pub async fn run(context: &Context, run: RunJob, sandbox: Option<Sandbox>) -> Result<JobOutcome> {
    let job_id = run.job_id.clone();
    let mut command = context.lasting_command(process::own_binary().map_err(failed)?).await;
    command.args(["sidecar", "job"]).arg(folder(context, &job_id)?).env_remove(SESSION_MARKER).current_dir("/");
    process::detach(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()));
    let mut runner = tokio::process::Command::from(command).spawn().map_err(failed)?;
    if let Some(mut stdin) = runner.stdin.take() {
        stdin.write_all(&json::line(&Order { run, sandbox })).await.map_err(failed)?;
    }
    match json::parse(&runner.wait_with_output().await.map_err(failed)?.stdout) {
        Ok(outcome) => outcome,
        Err(_) => Err(give_up(&job_id, &folder(context, &job_id)?).await),
    }
}

pub async fn end(context: &Context, EndJob { job_id, forget }: EndJob) -> Result<Done> {
    let place = context.store.root.join("jobs").join(&job_id);
    if clock::is_id(&job_id) && !place.exists() {
        // Its folder may have been deleted while it runs.
        SessionProcesses::with_detached_process(&job_id, &place).end(GRACE).await;
    }
    let folder = folder(context, &job_id)?;
    if forget {
        // A runner that still waits must find the outcome, or no folder at all.
        let aside = folder.with_extension("gone");
        return fs::rename(folder, &aside).and_then(|()| fs::remove_dir_all(aside)).map(|()| Done {}).map_err(failed);
    }
    let marked = File::create(folder.join("cancelled"));
    SessionProcesses::orphans_of(&job_id).kept_in(&folder).end(GRACE).await;
    marked.map(|_| Done {}).map_err(failed)
}

/// Keeps a job whose folder was deleted from running a second time, when its command comes again.
pub fn mark_as_begun(folder: &Path) -> io::Result<()> {
    files::private_dir(folder).and_then(|()| files::replace(&folder.join("outcome"), b""))
}

async fn give_up(job_id: &str, folder: &Path) -> Error {
    tracing::warn!("the runner of the job {job_id} died without an outcome");
    SessionProcesses::orphans_of(job_id).kept_in(folder).end(GRACE).await;
    Error::new(Code::KeeperDied, "the command was cut short: its machine went down, or its runner was killed")
        .hint("see how far it came before you run it again")
}

/// The `job` role: the command comes on stdin, so that its environment is never on disk.
pub async fn serve(folder: &Path) {
    if let Some(root) = folder.ancestors().nth(2) {
        log::start("job", store::sidecar_log(root));
    }
    let span = tracing::info_span!("job", id = %folder.file_name().unwrap_or_default().display());
    let outcome = outcome_of(folder).instrument(span.clone()).await;
    match &outcome {
        Ok(outcome) => tracing::info!(parent: &span, "ended: the command exited with status {}", outcome.exit_code),
        // The message may quote the command.
        Err(error) => tracing::info!(parent: &span, "ended: {}", json::variant_name(&error.code)),
    }
    let _ = io::stdout().write_all(&json::line(&outcome));
}

async fn outcome_of(folder: &Path) -> Result<JobOutcome> {
    let Order { run: RunJob { job_id, job }, sandbox } =
        json::parse(io::read_to_string(io::stdin()).map_err(failed)?.as_bytes())?;
    let _lock = files::lock(&folder.join("lock")).map_err(failed)?;
    let record = folder.join("outcome");
    if let Ok(stored) = fs::read(&record) {
        return match json::parse(&stored) {
            Ok(outcome) => outcome,
            Err(_) => Err(give_up(&job_id, folder).await),
        };
    }
    files::replace(&record, b"").and_then(|()| files::sync_parent(folder)).map_err(failed)?;
    let outcome = perform(folder, &job_id, job, sandbox).await;
    files::replace(&record, &json::line(&outcome)).or_log("store the outcome of a job");
    outcome
}

async fn perform(folder: &Path, job_id: &str, job: Job, sandbox: Option<Sandbox>) -> Result<JobOutcome> {
    let is_cancelled = || folder.join("cancelled").exists();
    let (program, args) =
        job.words.split_first().ok_or_else(|| Error::new(Code::BadRequest, "the job names no program to run"))?;
    let dir = start::folder(job.dir)?;
    let mut env = job.caller_env.unwrap_or_else(identity::env);
    // With the marker, a cancel ends direnv too.
    env.insert(SESSION_MARKER.to_owned(), job_id.to_owned());
    // direnv and mise would run, outside the sandbox, what was written inside it.
    let warnings = if sandbox.is_none() { folder_env::add_to(&mut env, Path::new(&dir), None) } else { String::new() };
    env.extend(job.env.into_iter().filter(|(name, _)| name != SESSION_MARKER));
    let mut command = match sandbox {
        Some(wanted) => sandbox::command_for_job(program, folder, &dir, wanted, &env)?,
        None => Command::new(program),
    };
    // The streams are files, since a pipe would stay open for as long as any daemon that the command starts.
    let nameless = |name: &str| {
        let file = files::open_private(&folder.join(name))?;
        fs::remove_file(folder.join(name)).map(|()| file)
    };
    let mut streams = || {
        let mut stdin = nameless("in")?;
        let stdout = nameless("out")?;
        let mut stderr = nameless("err")?;
        stderr.write_all(warnings.as_bytes())?;
        stdin.write_all(job.stdin.as_bytes()).and_then(|()| stdin.rewind())?;
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        io::Result::Ok((stdout, stderr))
    };
    let (stdout, stderr) = streams().map_err(failed)?;
    command.args(args).current_dir(&dir).env_clear().envs(&env).env("PWD", &dir);
    Limits::apply_stored(&env, &mut command);
    process::mark_as_kept_in(&mut command, folder);
    if is_cancelled() {
        return Err(Error::new(Code::Interrupted, "the command was cancelled"));
    }
    process::adopt_orphans().or_log("adopt a job's orphans");
    process::detach(&mut command);
    let mut child = tokio::process::Command::from(command).kill_on_drop(true).spawn().map_err(|cause| {
        Error::io(format!("run {program}"), cause)
            .hint(format!("check that it is on that machine's PATH, and its arguments\n{warnings}").trim_end())
    })?;
    // A cancel may have come too soon to find the process.
    let limit = if is_cancelled() { Some(0) } else { job.timeout_ms };
    let status = tokio::time::timeout(limit.map_or(Duration::MAX, Duration::from_millis), child.wait()).await;
    SessionProcesses::of_this_keeper(job_id).kept_in(folder).end(GRACE).await;
    let status =
        status.map_err(|_| Error::new(Code::Timeout, format!("{program} ran out of time")))?.map_err(failed)?;
    let mut masker = Masker::default();
    masker.learn_env(&env);
    let (stdout, is_cut) = end_of(stdout, &masker)?;
    let (stderr, is_stderr_cut) = end_of(stderr, &masker)?;
    let exit_code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    Ok(JobOutcome { exit_code, stdout, stderr, is_cut, is_stderr_cut, dir })
}

/// The end of a stream, and whether more came before. The text is masked first, so that no secret is cut in two.
fn end_of(mut stream: File, masker: &Masker) -> Result<(String, bool)> {
    let length = stream.metadata().map_err(failed)?.len();
    let mut bytes = Vec::new();
    let start = SeekFrom::Start(length.saturating_sub(2 * KEPT_OUTPUT_BYTES));
    stream.seek(start).and_then(|_| stream.read_to_end(&mut bytes)).map_err(failed)?;
    let text = masker.mask(&String::from_utf8_lossy(&bytes)).into_owned();
    let from = text.ceil_char_boundary(text.len().saturating_sub(KEPT_OUTPUT_BYTES as usize));
    Ok((text[from..].to_owned(), from > 0 || length > bytes.len() as u64))
}
