//! `doctor --bundle`: packs what a bug report needs.
//!
//! Each field is picked by name, so that a new field of a session or a machine stays out until someone adds it here.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use drover_protocol::host::{Doctor, List, MachineView, ReadLog, Route, SessionView};
use drover_protocol::ids::MachineName;
use drover_protocol::sidecar::Check;
use drover_protocol::{Code, Error, PROTOCOL_VERSION, Result, text};
use drover_system::clock;
use drover_system::log::{self, Cause};
use serde_json::{Value, json};

use crate::commands::{Context, Exit, caller, logs};
use crate::console;

/// The keepers' logs are packed for this many of the machine's sessions, the latest first.
const KEEPER_LOGS: usize = 20;

#[derive(Default)]
struct Bundle {
    /// Each with its name in the archive.
    files: Vec<(String, String)>,
    /// What couldn't be had, and why.
    missing: Vec<String>,
}

pub async fn write(context: &mut Context, path: &Path, on: Option<String>) -> Exit {
    let failed = |cause: io::Error| match cause.kind() {
        io::ErrorKind::AlreadyExists => Error::new(Code::AlreadyExists, format!("{} exists already", path.display()))
            .hint("delete it, or name another file"),
        _ => {
            Error::io(format!("write {}", path.display()), cause).hint("name a file in a folder that you can write to")
        }
    };
    // The checks may take long, so this is refused before them too.
    if path.symlink_metadata().is_ok() {
        return Err(failed(io::ErrorKind::AlreadyExists.into()));
    }
    let mut bundle = Bundle::default();
    let version = env!("CARGO_PKG_VERSION");
    let about = json!({"version": version, "protocol": PROTOCOL_VERSION, "os": OS, "arch": ARCH, "at": clock::now()});
    bundle.add_rows("about.ndjson", [about]);
    bundle.add_from_host(context, &MachineName::or_local(on)).await?;
    // It comes last, so that it tells of the steps above.
    if let Some(host_log) = bundle.unless_missing("the host's log", logs::read_host_log(context, None).await) {
        bundle.add("logs/host.log", &host_log.text);
    }
    bundle.add("missing.txt", &bundle.missing.iter().map(|line| format!("{line}\n")).collect::<String>());

    let file = File::options().write(true).create_new(true).mode(0o600).open(path).map_err(failed)?;
    if let Err(cause) = bundle.pack(file) {
        let _ = fs::remove_file(path);
        return Err(failed(cause));
    }
    for missing in &bundle.missing {
        console::remark(&format!("left out {missing}"));
    }
    let words = format!("wrote {}; it names your machines, sessions and folders", path.display());
    context.done(&json!({"bundle": path.to_string_lossy(), "missing": bundle.missing}), &words)
}

impl Bundle {
    fn add(&mut self, name: &str, content: &str) {
        self.files.push((name.to_owned(), text::inert(&log::mask(content)).into_owned()));
    }

    fn add_rows(&mut self, name: &str, rows: impl IntoIterator<Item = Value>) {
        self.add(name, &rows.into_iter().map(|row| format!("{row}\n")).collect::<String>());
    }

    fn unless_missing<T>(&mut self, what: &str, outcome: Result<T>) -> Option<T> {
        outcome.inspect_err(|error| self.missing.push(format!("{what}: {}", error.for_log()))).ok()
    }

    /// Fails only for a machine that doesn't exist.
    async fn add_from_host(&mut self, context: &mut Context, machine: &MachineName) -> Result<()> {
        match context.client.call(&Doctor { machine: Some(machine.to_string()), caller: caller() }).await {
            Ok(checks) => self.add_rows("checks.ndjson", checks.iter().map(check_row)),
            Err(error) if error.code == Code::UnknownMachine => return Err(error),
            Err(error) if error.code == Code::HostDown => {
                self.missing.push(format!("the checks, the states and the other logs: {}", error.for_log()));
                return Ok(());
            }
            Err(error) => self.missing.push(format!("the checks: {}", error.for_log())),
        }
        let listed = context.client.call(&List {}).await;
        let Some(snapshot) = self.unless_missing("the states and the other logs", listed) else { return Ok(()) };
        self.add_rows("machines.ndjson", snapshot.machines.iter().map(machine_row));
        self.add_rows("sessions.ndjson", snapshot.sessions.iter().map(session_row));

        let read = context.client.call(&ReadLog { machine: Some(machine.to_string()), ..ReadLog::default() }).await;
        let Some(sidecar_log) = self.unless_missing(&format!("the logs on {machine}"), read) else { return Ok(()) };
        self.add("logs/sidecar.log", &sidecar_log.text);
        let mut sessions = snapshot.sessions;
        // The id comes from a box, and becomes the name of a file.
        sessions.retain(|session| *machine == session.machine && clock::is_id(&session.id));
        sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
        for SessionView { id, .. } in sessions.into_iter().take(KEEPER_LOGS) {
            let read = context.client.call(&ReadLog { session: Some(id.clone()), ..ReadLog::default() }).await;
            if let Some(keeper_log) = self.unless_missing(&format!("the keeper's log of {id}"), read) {
                self.add(&format!("logs/keeper-{id}.log"), &keeper_log.text);
            }
        }
        Ok(())
    }

    fn pack(&self, file: File) -> io::Result<()> {
        let mut archive = tar::Builder::new(file);
        for (name, content) in &self.files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o600);
            header.set_mtime(clock::now() / 1000);
            archive.append_data(&mut header, format!("drover-bundle/{name}"), content.as_bytes())?;
        }
        archive.into_inner()?.sync_all()
    }
}

/// The later lines of a detail are a program's output. That of a `--via` command may repeat its arguments.
fn check_row(check: &Check) -> Value {
    json!({"check": check.check, "status": check.status, "detail": check.detail.lines().next(), "fix": check.fix})
}

fn machine_row(machine: &MachineView) -> Value {
    let transport = match machine.route {
        Route::Local => "local",
        Route::Laptop => "laptop",
        Route::OnDemand(_) => "on_demand",
        Route::Openssh(_) => "openssh",
        Route::Russh(_) => "russh",
        Route::Via { .. } => "via",
    };
    let sidecar = machine.sidecar.as_ref().map(|sidecar| {
        json!({"version": sidecar.version, "pid": sidecar.pid, "os": sidecar.machine.os, "arch": sidecar.machine.arch})
    });
    json!({
        "name": machine.name,
        "transport": transport,
        "status": machine.status,
        "error": machine.error.as_ref().map(Cause::for_log),
        "sidecar": sidecar,
    })
}

fn session_row(session: &SessionView) -> Value {
    json!({
        "id": session.id,
        "name": session.name,
        "agent": session.agent,
        "machine": session.machine,
        "state": session.state,
        "link": session.link,
        "mode": session.mode,
        "turn": session.turn,
        "last_outcome": session.last_outcome,
        "last_seq": session.last_seq,
        "queued": session.queued,
        "outbox": session.outbox,
        "open_asks": session.asks.len(),
        "has_lane": session.lane.is_some(),
        "created_at": session.created_at,
        "updated_at": session.updated_at,
        "trouble": session.trouble.as_ref().map(Cause::for_log),
    })
}
