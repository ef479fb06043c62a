mod bundle;

use std::path::PathBuf;

use drover_protocol::Code;
use drover_protocol::host::{AcceptLoss, Doctor};
use drover_protocol::sidecar::{Check, CheckStatus};

use super::{Context, Exit, caller};
use crate::show::style::{ATTENTION, BAD, BOLD, DIM, GOOD, PLAIN, paint};

#[derive(clap::Args)]
pub struct Args {
    /// The machine to check [default: local]
    #[arg(long, value_name = "MACHINE")]
    on: Option<String>,
    /// After the host's database was lost: say that your targets and rules are back as you want them
    #[arg(long)]
    accept_loss: bool,
    /// Write a tar archive for a bug report: versions, checks, states and logs, with no prompt, file content or secret
    #[arg(long, value_name = "FILE", help_heading = "For a bug report")]
    bundle: Option<PathBuf>,
}

pub async fn run(context: &mut Context, Args { on, accept_loss, bundle }: Args) -> Exit {
    if accept_loss {
        context.client.call(&AcceptLoss {}).await?;
        crate::console::remark("your targets, rules and caps hold as they are now");
    }
    if let Some(path) = bundle {
        return bundle::write(context, &path, on).await;
    }
    let checks = context.client.call(&Doctor { machine: on, caller: caller() }).await?;
    context.list(&checks, |checks| checks.iter().map(describe).collect(), "nothing to check")?;
    Ok(match checks.iter().position(|check| check.status == CheckStatus::Failed) {
        None => 0,
        // The first check is the way there.
        Some(0) => Code::Unreachable.exit_code(),
        Some(_) => 1,
    })
}

fn describe(check: &Check) -> String {
    let mark = match check.status {
        CheckStatus::Ok => paint(GOOD, "✓"),
        CheckStatus::Warning => paint(ATTENTION, "!"),
        CheckStatus::Failed => paint(BAD, "✗"),
    };
    let fix = check.fix.as_ref().map(|fix| format!("    {} {}\n", paint(DIM, "fix:"), paint(PLAIN, fix)));
    format!(
        "{mark} {}: {}\n{}",
        paint(BOLD, &check.check),
        paint(PLAIN, &check.detail.replace('\n', "\n    ")),
        fix.unwrap_or_default()
    )
}
