//! The part of drover that runs beside the agents. One binary has several roles: the sidecar at the
//! end of a link, the keeper of a session, an agent's way to that keeper, and the fake agent.
//!
//! The three main types are [`session::Session`], a keeper's logic without I/O; [`store::Store`], the files of a
//! machine's sessions; and [`Relay`], which feeds their journals to a link.

mod broker;
mod fake_agent;
mod git;
mod job;
mod keeper;
mod lane;
mod link;
mod machine;
mod sandbox;
pub mod session;
pub mod store;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use drover_protocol::sidecar::Machine;
use drover_protocol::{Code, Error, Result};
use drover_system::{hash, identity, log, process};
pub use link::relay::Relay;

use crate::store::Store;

/// A recipe sets it where keepers have to stay among the descendants of its job.
const KEEPS_CHILDREN: &str = "DROVER_KEEPS_CHILDREN";

const USAGE: &str = "\
Speaks drover's sidecar protocol on stdio, one JSON object a line.

Usage: drover-sidecar [--root DIR | --login | mcp]

  --root DIR  Keep sessions in DIR instead of ~/.drover/<machine id>
  --login     Give agents the environment of the login shell
  mcp         Inside a session: serve drover's tools to its agent instead";

/// Runs the role that `args` name. They are those after the program's name and any `sidecar`.
pub fn main(args: &[OsString]) -> ExitCode {
    let outcome = match args {
        [role, tool, args @ ..] if role == "shim" => {
            block_on(broker::shim::run(&tool.to_string_lossy(), args)).flatten()
        }
        _ => run(args).map(|()| 0),
    };
    match outcome {
        Ok(code) => code.into(),
        Err(error) => {
            eprintln!("error: {error}");
            if let Some(hint) = &error.hint {
                eprintln!("  hint: {hint}");
            }
            ExitCode::from(error.code.exit_code())
        }
    }
}

fn run(args: &[OsString]) -> Result<()> {
    let serve_box = |as_login| {
        let root = machine::state_folder::find();
        let id = root.file_name().unwrap_or_default().to_string_lossy().into_owned();
        block_on(link::serve(&root, Machine { id, ..identity::machine() }, as_login, None))?
    };
    let words: Vec<&str> = args.iter().map(|arg| arg.to_str().unwrap_or_default()).collect();
    let _in_use = machine::binaries::mark_in_use();
    match words[..] {
        [] => serve_box(false),
        ["--login"] if std::env::var_os(KEEPS_CHILDREN).is_some() => {
            serve_inside_job().map_err(|cause| Error::io("start the sidecar", cause))
        }
        ["--login"] => serve_box(true),
        ["--root", _] => block_on(link::serve(Path::new(&args[1]), identity::machine(), false, None))?,
        ["--root", _, "--envs", _] => {
            block_on(link::serve(Path::new(&args[1]), identity::machine(), false, Some(args[3].clone().into())))?
        }
        ["keeper", _, id] => block_on(keeper::run(Store::open(&PathBuf::from(&args[1]))?.files(id)?)),
        ["hook", event, ref more @ ..] => block_on(broker::hook::run(event, more)),
        ["lead", _, ..] => Err(sandbox::lead(&args[1], &args[2..])),
        ["job", _] => block_on(job::serve(Path::new(&args[1]))),
        ["script", seconds, line, _] => {
            log::start("script", store::sidecar_log(args[3].as_ref()));
            let seconds = seconds.parse().map_err(|_| Error::new(Code::Usage, "a script's timeout is a number"))?;
            block_on(lane::script_runner::serve(line, std::time::Duration::from_secs(seconds)))
        }
        ["mcp"] => block_on(broker::mcp::run(None)),
        ["mcp", server] => block_on(broker::mcp::run(Some(server))),
        ["fake-agent", ..] => block_on(fake_agent::run()),
        ["mcp-probe", _] => link::probe::serve_mcp(args[1].as_ref()).map_err(|cause| Error::io("serve MCP", cause)),
        ["print-env"] => {
            machine::login::print_env();
            Ok(())
        }
        ["print-hash"] => {
            let hash = process::own_binary().and_then(|binary| hash::of_file(&binary));
            println!("{}", hash.map_err(|cause| Error::io("read this binary", cause))?);
            Ok(())
        }
        ["--version" | "-V"] => {
            println!("drover-sidecar {}", env!("CARGO_PKG_VERSION"));
            Ok(())
        }
        ["--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => Err(Error::new(Code::Usage, format!("unexpected arguments\n\n{USAGE}"))),
    }
}

fn serve_inside_job() -> std::io::Result<()> {
    let mut command = std::process::Command::new(process::own_binary()?);
    command.args(["sidecar", "--login"]).env_remove(KEEPS_CHILDREN);
    process::run_and_keep_descendants(command)
}

fn block_on<T>(role: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(6).build();
    let runtime = runtime.map_err(|cause| Error::io("start", cause))?;
    let outcome = runtime.block_on(role);
    // A thread may be stuck in a read of stdin.
    runtime.shutdown_background();
    Ok(outcome)
}
