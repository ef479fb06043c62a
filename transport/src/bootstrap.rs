//! Turns a shell on the box into a sidecar, whatever carries it. `bootstrap.sh` is the other half.

use std::time::Duration;

use drover_protocol::host::Progress;
use drover_protocol::{Code, Error, Result};
use drover_system::duplex::{Reader, Writer};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use super::last_words::Tail;
use super::sidecars::{Platform, Sidecar, Stock};
use super::{Attempt, Connection};

const SCRIPT: &str = include_str!("bootstrap.sh");
const UPLOAD_STEP: usize = 64 << 10;

/// The sidecar may try the login shell twice before it greets.
const LOGIN_TIME: Duration = Duration::from_secs(20);

/// What ssh has taken but not yet sent, 2 MiB or so, may still have to cross a slow link.
const DRAIN_TIME: Duration = Duration::from_secs(120);

/// Why the talk with the shell ended early.
enum Halt {
    HungUp,
    Silent,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The shell's stdout, where the script's reports stand among whatever the login printed.
struct Reports {
    reader: BufReader<Reader>,
    marker: String,
    /// What came since the report before the last.
    noise: Tail,
}

pub async fn start_sidecar(shell: Connection, stock: &Stock, attempt: &Attempt) -> Result<Connection> {
    let Connection { reader, mut writer, pid, ended } = shell;
    let marker = format!("drover-{}", ulid::Ulid::generate());
    let mut reports = Reports { reader: BufReader::new(reader), marker, noise: Tail::default() };
    let name = &attempt.name;
    let mut error = match talk(&mut reports, &mut writer, stock, attempt).await {
        Ok(()) => return Ok(Connection { reader: Box::new(reports.reader), writer, pid, ended }),
        Err(Halt::Failed(error)) => error,
        Err(Halt::Silent) => Error::new(Code::Unreachable, format!("the shell on {name} doesn't answer"))
            .hint("check that its startup files wait for no input; DROVER_CONNECT_TIMEOUT=SECONDS waits longer"),
        Err(Halt::HungUp) => timeout(Duration::from_secs(2), ended)
            .await
            .unwrap_or_else(|_| Error::new(Code::Unreachable, format!("the shell on {name} hung up"))),
    };
    error.message = reports.noise.under(&error.message);
    if error.code == Code::Unreachable && error.hint.is_none() {
        error = error.hint(format!("check that you get a shell on {name} in the same way without drover"));
    }
    Err(error)
}

async fn talk(reports: &mut Reports, writer: &mut Writer, stock: &Stock, attempt: &Attempt) -> Result<(), Halt> {
    let patience = attempt.patience();
    // A shell that has already ended may have said why.
    let _ = send(writer, script(&reports.marker, stock, attempt).as_bytes(), patience).await;
    let report = timeout(patience, reports.next()).await.map_err(|_| Halt::Silent)??;
    match report.strip_prefix("platform ") {
        Some(uname) => install(reports, writer, stock, &Platform::from_uname(uname), attempt).await?,
        None if report == "starting" => {}
        None => return Err(failure(&report, "", &attempt.name).into()),
    }
    reports.noise = Tail::default();
    match timeout(patience + LOGIN_TIME, reports.reader.fill_buf()).await {
        Ok(Ok([_, ..])) => Ok(()),
        Ok(_) => Err(Halt::HungUp),
        Err(_) => Err(Halt::Silent),
    }
}

fn script(marker: &str, stock: &Stock, attempt: &Attempt) -> String {
    let candidates = stock.all().iter().flat_map(|sidecar| {
        sidecar.platform.uname_patterns().into_iter().map(|pattern| format!("'{pattern}:{}' ", sidecar.hash))
    });
    // An id comes from a box, and goes to the shell of another.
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
    stock: &Stock,
    platform: &Platform,
    attempt: &Attempt,
) -> Result<(), Halt> {
    let mut unfit = Vec::new();
    reports.noise = Tail::default();
    loop {
        let sidecar = stock.next_for(platform, &unfit, attempt).await?;
        let sent = async {
            // The script stops reading when it fails, and then its report says more than a broken pipe.
            match upload(writer, &sidecar, attempt).await {
                Ok(()) | Err(Halt::HungUp) => tokio::time::sleep(attempt.patience() + DRAIN_TIME).await,
                Err(halt) => return halt,
            }
            Halt::Silent
        };
        let report = tokio::select! {
            report = reports.next() => report?,
            halt = sent => return Err(halt),
        };
        match report.as_str() {
            "starting" => return Ok(()),
            "unfit" => unfit.push(sidecar.hash),
            _ => return Err(failure(&report, &reports.noise.text(), &attempt.name).into()),
        }
    }
}

async fn upload(writer: &mut Writer, sidecar: &Sidecar, attempt: &Attempt) -> Result<(), Halt> {
    let read = tokio::fs::read(&sidecar.path).await;
    let binary = read.map_err(|cause| Error::io(format!("read {}", sidecar.path.display()), cause))?;
    let (text, total, mut bytes) = (format!("Installing the sidecar on {}", attempt.name), binary.len() as u64, 0);
    send(writer, format!("{} {total}\n", sidecar.hash).as_bytes(), attempt.patience()).await?;
    for step in binary.chunks(UPLOAD_STEP) {
        send(writer, step, attempt.patience()).await?;
        let before = bytes * 50 / total;
        bytes += step.len() as u64;
        if bytes * 50 / total > before {
            attempt.user.tell(Progress::Transfer { text: text.clone(), bytes, total });
        }
    }
    Ok(())
}

async fn send(writer: &mut Writer, bytes: &[u8], patience: Duration) -> Result<(), Halt> {
    let sent = async {
        writer.write_all(bytes).await?;
        writer.flush().await
    };
    timeout(patience, sent).await.map_err(|_| Halt::Silent)?.map_err(|_| Halt::HungUp)
}

impl Reports {
    async fn next(&mut self) -> Result<String, Halt> {
        loop {
            let mut line = Vec::new();
            if (&mut self.reader).take(4 << 10).read_until(b'\n', &mut line).await.unwrap_or(0) == 0 {
                return Err(Halt::HungUp);
            }
            match line.strip_prefix(self.marker.as_bytes()) {
                Some(report) => return Ok(String::from_utf8_lossy(report).trim().to_owned()),
                None => self.noise.push(&line),
            }
        }
    }
}

fn failure(report: &str, words: &str, name: &str) -> Error {
    let failed = |cause: &str| Error::new(Code::InstallFailed, format!("can't install the sidecar on {name}: {cause}"));
    match report {
        "unwritable" if words.contains("No space left") || words.contains("uota exceeded") => {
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
        _ => failed("it was gone before it could start").hint("try again"),
    }
}
