//! `host`: where the host runs.

mod moving;

use std::io::IsTerminal;
use std::path::PathBuf;

use drover_protocol::host::{ConnectHost, DescribeHost, HostStatus, LOCAL, Restart, ServiceKind};

use self::moving::{Move, Use};
use super::{Context, Daemon, Exit, caller};
use crate::console;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Move the host to a machine that stays awake; `local` brings it back
    Move(Move),
    /// Use the host that another laptop has moved to a box; `local` goes back to your own
    Use(Use),
    /// Say where the host runs, and whether it is started again after a crash and a reboot
    Status,
    /// Reach the host's box now, and answer what ssh asks
    Connect,
    /// Replace the host on its box with this drover; agents go on
    Upgrade {
        /// A drover that runs there, instead of this one
        #[arg(long, value_name = "FILE")]
        program: Option<PathBuf>,
    },
}

pub async fn run(context: &mut Context, Args { command }: Args, daemon: impl Daemon) -> Exit {
    match command {
        // This is how a client starts the host.
        None if !std::io::stdout().is_terminal() => {
            drover_system::process::require_no_sandbox()?;
            daemon.serve(context.client.home.clone()).await;
            return Ok(0);
        }
        None | Some(Command::Status) => {
            let status = context.client.call(&DescribeHost {}).await?;
            return show(context, &status);
        }
        Some(Command::Move(args)) => moving::move_host(context, args, &daemon).await?,
        Some(Command::Use(args)) => moving::use_host(context, args, &daemon).await?,
        Some(Command::Upgrade { program }) => moving::upgrade(context, program, &daemon).await?,
        Some(Command::Connect) => {}
    }
    let status = context.client.call(&ConnectHost { caller: caller() }).await?;
    show(context, &status)
}

fn show(context: &Context, status: &HostStatus) -> Exit {
    let HostStatus { machine, error, version, restart, may_use_local, public_web, .. } = status;
    if let Some(error) = error {
        if !context.json {
            return Err(error.clone());
        }
        console::print_json(status);
        return Ok(error.code.exit_code());
    }
    let version = version.as_deref().unwrap_or_default();
    let mut lines = vec![match machine.as_str() {
        LOCAL => format!("the host runs on this machine (drover {version}), so its work waits while this sleeps"),
        _ => format!("the host runs on {machine} (drover {version})"),
    }];
    lines.extend(restart.as_ref().map(describe_restart));
    lines.extend(may_use_local.map(|may| match may {
        true => "it may run agents and commands on this machine".to_owned(),
        false => "it may run nothing on this machine".to_owned(),
    }));
    lines.extend(public_web.as_ref().map(|web| format!("it serves {} on its port {}", web.url, web.port)));
    context.done(status, &lines.join("\n"))
}

fn describe_restart(Restart { through, after_crash, after_reboot, fix }: &Restart) -> String {
    let service = match through {
        Some(ServiceKind::Systemd) => "systemd",
        Some(ServiceKind::Cron) | None => "cron",
    };
    let fix = fix.as_deref().unwrap_or_default();
    match (after_crash, after_reboot) {
        (_, true) => format!("it starts again after a crash, and through {service} after a reboot"),
        (true, false) => {
            format!("it starts again after a crash, but after a reboot only when a laptop connects\n  fix: {fix}")
        }
        (false, false) => format!("after a crash or a reboot it starts only when a laptop connects\n  fix: {fix}"),
    }
}
