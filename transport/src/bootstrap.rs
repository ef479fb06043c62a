//! Turns a shell on the box into a sidecar, whatever carries it. `bootstrap.sh` is the other half.

use std::time::Duration;

use drover_protocol::host::Progress;
use drover_protocol::{Code, Error, Result};
use drover_system::duplex::{Reader, Writer};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use super::output_tail::Tail;
use super::sidecars::{Platform, SidecarBinaries, SidecarBinary};
use super::{Attempt, Connection, upload_form};

const SCRIPT: &str = include_str!("bootstrap.sh");
const UPLOAD_STEP: usize = 64 << 10;

/// The sidecar may try the login shell twice before it greets.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(20);

/// What ssh has taken but not yet sent, 2 MiB or so, may still have to cross a slow link.
const UPLOAD_DRAIN_TIMEOUT: Duration = Duration::from_secs(120);

/// Why the bootstrap script did not get as far as starting a sidecar.
enum BootstrapError {
    HungUp,
    Silent,
    Failed(Error),
}

impl From<Error> for BootstrapError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The shell's stdout, where the script's reports stand among whatever the login printed.
struct Reports {
    reader: BufReader<Reader>,
    marker: String,
    /// What came since the report before the last.
    other_output: Tail,
}

/// Starts the first of the binaries that fits, after an upload if need be. `arguments` are words for the shell.
pub async fn start_binary(
    shell: Connection,
    binaries: &SidecarBinaries,
    arguments: &str,
    attempt: &Attempt,
) -> Result<Connection> {
    let start = async |reports: &mut Reports, writer: &mut Writer| {
        run_script(reports, writer, binaries, arguments, attempt).await
    };
    talk_to(shell, attempt, start).await.map(|(connection, ())| connection)
}

/// `program` is below the home folder. None if it is not there.
pub async fn start_installed(
    shell: Connection,
    program: &str,
    arguments: &str,
    attempt: &Attempt,
) -> Result<Option<Connection>> {
    let start = async |reports: &mut Reports, writer: &mut Writer| {
        let say = format!("printf '\\n{} %s\\n'", reports.marker);
        let program = format!("\"$HOME/{program}\"");
        let script =
            format!("if [ -x {program} ]; then {say} starting; exec {program} {arguments}; fi; {say} missing\n");
        // If the shell has already ended, its output explains more than this write's error would.
        let _ = send(writer, script.as_bytes(), attempt.step_timeout()).await;
        let report = timeout(attempt.step_timeout(), reports.next()).await.map_err(|_| BootstrapError::Silent)??;
        Ok(report == "starting")
    };
    talk_to(shell, attempt, start).await.map(|(connection, has_started)| has_started.then_some(connection))
}

async fn talk_to<T>(
    shell: Connection,
    attempt: &Attempt,
    talk: impl AsyncFnOnce(&mut Reports, &mut Writer) -> Result<T, BootstrapError>,
) -> Result<(Connection, T)> {
    let Connection { reader, mut writer, pid, ended } = shell;
    let marker = format!("drover-{}", ulid::Ulid::generate());
    let mut reports = Reports { reader: BufReader::new(reader), marker, other_output: Tail::default() };
    let name = &attempt.name;
    let mut error = match talk(&mut reports, &mut writer).await {
        Ok(output) => return Ok((Connection { reader: Box::new(reports.reader), writer, pid, ended }, output)),
        Err(BootstrapError::Failed(error)) => error,
        Err(BootstrapError::Silent) => Error::new(Code::Unreachable, format!("the shell on {name} doesn't answer"))
            .hint("check that its startup files wait for no input; DROVER_CONNECT_TIMEOUT=SECONDS waits longer"),
        Err(BootstrapError::HungUp) => timeout(Duration::from_secs(2), ended)
            .await
            .unwrap_or_else(|_| Error::new(Code::Unreachable, format!("the shell on {name} hung up"))),
    };
    error.message = reports.other_output.append_to(&error.message);
    if error.code == Code::Unreachable && error.hint.is_none() {
        error = error.hint(format!("check that you get a shell on {name} in the same way without drover"));
    }
    Err(error)
}

async fn run_script(
    reports: &mut Reports,
    writer: &mut Writer,
    binaries: &SidecarBinaries,
    arguments: &str,
    attempt: &Attempt,
) -> Result<(), BootstrapError> {
    let script = script(&reports.marker, binaries, attempt).replace("@ARGUMENTS@", arguments);
    let step_timeout = attempt.step_timeout();
    // If the shell has already ended, its output explains more than this write's error would.
    let _ = send(writer, script.as_bytes(), step_timeout).await;
    let report = timeout(step_timeout, reports.next()).await.map_err(|_| BootstrapError::Silent)??;
    tracing::debug!(has_sidecar = report == "starting", "the shell has answered");
    match report.strip_prefix("platform ").and_then(|rest| rest.split_once(' ').or(Some((rest, "")))) {
        Some((known_forms, uname)) => {
            install(reports, writer, binaries, &Platform::from_uname(uname), known_forms, attempt).await?
        }
        None if report == "starting" => {}
        None => return Err(failure(&report, "", &attempt.name).into()),
    }
    reports.other_output = Tail::default();
    match timeout(step_timeout + LOGIN_TIMEOUT, reports.reader.fill_buf()).await {
        Ok(Ok([_, ..])) => Ok(()),
        Ok(_) => Err(BootstrapError::HungUp),
        Err(_) => Err(BootstrapError::Silent),
    }
}

fn script(marker: &str, binaries: &SidecarBinaries, attempt: &Attempt) -> String {
    let candidates = binaries.all().iter().flat_map(|sidecar| {
        sidecar.platform.uname_patterns().into_iter().map(|pattern| format!("'{pattern}:{}' ", sidecar.hash))
    });
    // An id comes from one box and goes into another box's shell, so only hex digits may pass.
    let is_plain = |id: &&str| id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let other_ids: Vec<&str> = attempt.other_ids.iter().map(String::as_str).filter(is_plain).collect();
    SCRIPT
        .replace("@MARKER@", marker)
        .replace("@CANDIDATES@", &candidates.collect::<String>())
        .replace("@KNOWN_ID@", attempt.known_id.as_deref().filter(is_plain).unwrap_or_default())
        .replace("@OTHER_IDS@", &other_ids.join(" "))
}

async fn install(
    reports: &mut Reports,
    writer: &mut Writer,
    binaries: &SidecarBinaries,
    platform: &Platform,
    known_forms: &str,
    attempt: &Attempt,
) -> Result<(), BootstrapError> {
    let mut unfit = Vec::new();
    reports.other_output = Tail::default();
    loop {
        let sidecar = binaries.next_for(platform, &unfit, attempt).await?;
        tracing::info!(binary = %sidecar.path.display(), hash = sidecar.hash, "uploading a sidecar");
        let sent = async {
            // The script stops reading when it fails, and then its report says more than a broken pipe.
            match upload(writer, &sidecar, binaries.subject(), known_forms, attempt).await {
                Ok(()) | Err(BootstrapError::HungUp) => {
                    tokio::time::sleep(attempt.step_timeout() + UPLOAD_DRAIN_TIMEOUT).await
                }
                Err(error) => return error,
            }
            BootstrapError::Silent
        };
        let report = tokio::select! {
            report = reports.next() => report?,
            error = sent => return Err(error),
        };
        match report.as_str() {
            "starting" => return Ok(()),
            "unfit" => {
                tracing::warn!(hash = sidecar.hash, "the uploaded sidecar doesn't run on that machine");
                unfit.push(sidecar.hash);
            }
            _ => return Err(failure(&report, &reports.other_output.text(), &attempt.name).into()),
        }
    }
}

async fn upload(
    writer: &mut Writer,
    sidecar: &SidecarBinary,
    subject: &str,
    known_forms: &str,
    attempt: &Attempt,
) -> Result<(), BootstrapError> {
    let (wanted, known_forms) = (sidecar.clone(), known_forms.to_owned());
    let read = tokio::task::spawn_blocking(move || upload_form::smallest(&wanted, &known_forms)).await;
    let (binary, form) = read
        .unwrap_or_else(|panic| Err(panic.into()))
        .map_err(|cause| Error::io(format!("read {}", sidecar.path.display()), cause))?;
    let text = format!("Installing {subject} on {}", attempt.name);
    let total = binary.len() as u64;
    let mut bytes = 0;
    send(writer, format!("{} {total} {form}\n", sidecar.hash).as_bytes(), attempt.step_timeout()).await?;
    for step in binary.chunks(UPLOAD_STEP) {
        send(writer, step, attempt.step_timeout()).await?;
        let before = bytes * 50 / total;
        bytes += step.len() as u64;
        if bytes * 50 / total > before {
            attempt.user.tell(Progress::Transfer { text: text.clone(), bytes, total });
        }
    }
    Ok(())
}

async fn send(writer: &mut Writer, bytes: &[u8], step_timeout: Duration) -> Result<(), BootstrapError> {
    let sent = async {
        writer.write_all(bytes).await?;
        writer.flush().await
    };
    timeout(step_timeout, sent).await.map_err(|_| BootstrapError::Silent)?.map_err(|_| BootstrapError::HungUp)
}

impl Reports {
    async fn next(&mut self) -> Result<String, BootstrapError> {
        loop {
            let mut line = Vec::new();
            if (&mut self.reader).take(4 << 10).read_until(b'\n', &mut line).await.unwrap_or(0) == 0 {
                return Err(BootstrapError::HungUp);
            }
            match line.strip_prefix(self.marker.as_bytes()) {
                Some(report) => return Ok(String::from_utf8_lossy(report).trim().to_owned()),
                None => self.other_output.push(&line),
            }
        }
    }
}

fn failure(report: &str, output: &str, name: &str) -> Error {
    let failed = |cause: &str| Error::new(Code::InstallFailed, format!("can't install the sidecar on {name}: {cause}"));
    match report {
        "unwritable" if output.contains("No space left") || output.contains("uota exceeded") => {
            Error { code: Code::DiskFull, ..failed("the disk of its home folder is full") }
                .hint("free some space there, or raise the quota")
        }
        "unwritable" => failed("~/.drover/bin can't be written").hint("make ~/.drover a folder that you can write to"),
        "noexec" => failed("programs can't run from ~/.drover/bin, as on a disk mounted noexec")
            .hint("make ~/.drover a link to a folder of yours where programs can run"),
        "damaged" => {
            failed("the upload arrived with the wrong hash").hint("check that the link passes bytes as they are")
        }
        "terminal" => failed("the link is a terminal, which garbles data").hint("drop -t from the command"),
        "homeless" => failed("HOME is not set there").hint("end the command with `env HOME=DIR`"),
        _ => failed("the uploaded file was deleted before it could start").hint("try again"),
    }
}
