//! `host move`, `host use` and `host upgrade`.

use std::path::PathBuf;

use drover_protocol::host::{ConnectHost, DescribeHost, HostPlacement, LOCAL, List, Relocation, Route};
use drover_protocol::ids::unknown_machine;
use drover_protocol::{Code, Error, Result};

use crate::commands::machine::Way;
use crate::commands::{Context, Daemon, absolute, caller};
use crate::console::{self, Keyboard, Reporter};
use crate::show::style::{PLAIN, paint};

#[derive(clap::Args)]
pub struct Move {
    /// As `drover machine ls` lists it
    machine: String,
    #[command(flatten)]
    consent: Consent,
    /// A drover that runs on that machine, instead of this one
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// Even if it can't reach every other machine; with `local`, even if the host's box is lost
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct Use {
    #[command(flatten)]
    way: Way,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
struct Consent {
    /// Let the host run nothing on this machine
    #[arg(long)]
    no_local: bool,
    /// Don't ask first
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Says what the box will be able to do, and on a terminal asks.
    async fn require(&self, context: &Context, name: &str, first: &str) -> Result<()> {
        let of_this_machine = if self.no_local {
            "It can run nothing on this machine, so sessions and checkouts here are left out."
        } else {
            "While this machine is awake, it can run any command here as you. So can whoever controls your user there.\n\
             To decline that, add --no-local."
        };
        let secrets = "The secrets of your targets stay here, and it can borrow them while this machine is awake.";
        console::eprint(&(paint(PLAIN, &format!("{first}\n{secrets}\n{of_this_machine}")) + "\n"));
        if self.yes
            || context.json
            || !Keyboard::is_available()
            || console::confirm(&format!("Trust {name} with that?")).await?
        {
            return Ok(());
        }
        Err(Error::new(Code::Interrupted, "nothing was changed"))
    }
}

/// The host refuses this to an agent. Any other failure is for the move itself to meet.
async fn require_user(context: &mut Context) -> Result<()> {
    match context.client.call(&ConnectHost::default()).await {
        Err(error) if error.code == Code::Forbidden => Err(error),
        _ => Ok(()),
    }
}

async fn relocate(context: &Context, wanted: Relocation, daemon: &impl Daemon) -> Result<()> {
    let mut reporter = Reporter::default();
    let report = async |progress| Ok(reporter.report(progress).await?.and_then(|(_, answer)| answer));
    daemon.relocate(&context.client.home, wanted, caller().interactive, report).await
}

fn whole_path(program: Option<PathBuf>) -> Result<Option<PathBuf>> {
    program.map(|path| absolute(&path).map(PathBuf::from)).transpose()
}

pub async fn move_host(
    context: &mut Context,
    Move { machine, consent, program, force }: Move,
    daemon: &impl Daemon,
) -> Result<()> {
    require_user(context).await?;
    let status = context.client.call(&DescribeHost {}).await?;
    if machine == LOCAL {
        return if status.machine == LOCAL {
            Ok(())
        } else {
            relocate(context, Relocation::Back { force }, daemon).await
        };
    }
    if let Some(error) = status.error {
        return Err(error);
    }
    let others = context.client.call(&List {}).await?.machines;
    let to = others.iter().find(|other| other.name == machine).cloned().ok_or_else(|| unknown_machine(&machine))?;
    if matches!(to.route, Route::Laptop | Route::OnDemand(_)) {
        return Err(
            Error::new(Code::Usage, format!("{machine} comes and goes")).hint("name a machine that stays awake")
        );
    }
    let first = format!(
        "The host on {machine} will hold every transcript, your rules and the addresses of your notifications, \
         and will drive all your machines."
    );
    let is_asked = consent.yes || !context.json && Keyboard::is_available();
    if status.may_use_local == Some(false) && !consent.no_local && !is_asked {
        return Err(Error::new(
            Code::Usage,
            "that would let the host run commands on this machine, which you have declined",
        )
        .hint("add --no-local to keep it so, or --yes to allow it"));
    }
    consent.require(context, &machine, &first).await?;
    // From one box to another, it goes by way of this machine.
    if status.machine != LOCAL && status.machine != machine {
        relocate(context, Relocation::Back { force: false }, daemon).await?;
    }
    let options = HostPlacement { offers_sidecar: !consent.no_local, program: whole_path(program)? };
    relocate(context, Relocation::ToBox { to, others, options, force }, daemon).await?;
    if let Some(web) = status.public_web.filter(|_| status.machine != machine) {
        console::remark(&format!("the proxy for {} has to lead to port {} of {machine} now", web.url, web.port));
    }
    Ok(())
}

pub async fn use_host(context: &mut Context, Use { way, consent }: Use, daemon: &impl Daemon) -> Result<()> {
    require_user(context).await?;
    let name = way.dest.clone().unwrap_or_else(|| "that box".to_owned());
    if name == LOCAL {
        return relocate(context, Relocation::Leave, daemon).await;
    }
    let first = format!(
        "Your commands will go to the host on {name}. This machine's own host rests until drover host use local."
    );
    consent.require(context, &name, &first).await?;
    relocate(context, Relocation::Join { name, route: way.route()?, offers_sidecar: !consent.no_local }, daemon).await
}

pub async fn upgrade(context: &mut Context, program: Option<PathBuf>, daemon: &impl Daemon) -> Result<()> {
    require_user(context).await?;
    relocate(context, Relocation::Upgrade { program: whole_path(program)? }, daemon).await
}
