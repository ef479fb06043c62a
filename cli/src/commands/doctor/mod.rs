mod bundle;

use std::path::PathBuf;

use drover_protocol::Code;
use drover_protocol::host::{AcceptLoss, Doctor, LOCAL};
use drover_protocol::sidecar::{Check, CheckStatus, NOT_INSTALLED};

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
    let checks = context.client.call(&Doctor { machine: on.clone(), caller: caller() }).await?;
    context.list(&checks, |checks| report(checks, on.as_deref()), "nothing to check")?;
    Ok(match checks.iter().position(|check| check.status == CheckStatus::Failed) {
        None => 0,
        // The first check is the way there.
        Some(0) => Code::Unreachable.exit_code(),
        Some(_) => 1,
    })
}

/// The agents that nobody has asked for share the last line.
fn report(checks: &[Check], machine: Option<&str>) -> String {
    let is_unwanted = |check: &&Check| check.status == CheckStatus::Ok && check.detail == NOT_INSTALLED;
    let (unwanted, others): (Vec<&Check>, Vec<&Check>) = checks.iter().partition(is_unwanted);
    let mut report: String = others.into_iter().map(describe).collect();
    if !unwanted.is_empty() {
        let names: Vec<&str> = unwanted.iter().map(|check| check.check.as_str()).collect();
        let there = machine.filter(|name| *name != LOCAL).map(|name| format!(" --on {name}")).unwrap_or_default();
        let words = format!("· not installed: {}\n  drover agent install AGENT{there} installs one", names.join(", "));
        report += &(paint(DIM, &words) + "\n");
    }
    report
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
