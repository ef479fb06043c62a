use std::collections::BTreeMap;

use drover_protocol::host::{Archive, Prunable, PruneCandidate};
use drover_protocol::{Code, Error, Millis};
use indicatif::HumanBytes;

use super::{Context, Exit, parse_duration};
use crate::console::{self, Keyboard};
use crate::show::style::{BOLD, PLAIN, paint};
use crate::show::table;

#[derive(clap::Args)]
pub struct Args {
    /// Only those that have landed
    #[arg(long)]
    landed: bool,
    /// Only those with no event for so long, such as 12h or 7d
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    older_than: Option<Millis>,
    /// Only show what would go
    #[arg(long)]
    dry_run: bool,
    /// Delete the lanes at once, with their ignored files, instead of keeping them a week for restore
    #[arg(long)]
    discard: bool,
    /// Don't ask first
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(context: &mut Context, Args { landed, older_than, dry_run, discard, yes }: Args) -> Exit {
    let all = context.client.call(&Prunable { landed, older_than_ms: older_than }).await?;
    let (chosen, refused): (Vec<_>, Vec<_>) = all.into_iter().partition(|candidate| candidate.refusal.is_none());
    for PruneCandidate { name, refusal, .. } in refused {
        console::remark(&format!(
            "{name} stays: {}",
            refusal.map(|it| it.message.replace('\n', "; ")).unwrap_or_default()
        ));
    }
    let is_asked = !yes && !context.json && Keyboard::is_available();
    if dry_run || chosen.is_empty() || is_asked {
        context.list(
            &chosen,
            |chosen| sessions_table(chosen) + &disk(chosen, "would free", discard),
            "nothing to prune",
        )?;
    }
    if dry_run || chosen.is_empty() {
        return Ok(0);
    }
    if is_asked && !console::confirm("archive these?").await? {
        return Err(Error::new(Code::Interrupted, "nothing was archived"));
    }
    let mut pruned = Vec::new();
    let mut exit_code = 0;
    for candidate in chosen {
        let archive = Archive { session: candidate.session_id.clone(), only_at_rest: true, discard, force: false };
        match context.client.call(&archive).await {
            Ok(archived) => {
                let done = PruneCandidate { bytes: archived.bytes, ..candidate };
                context.done(&done, &format!("archived {}", done.name))?;
                pruned.push(done);
            }
            Err(error) => {
                super::print_error(&error, context.json);
                exit_code = error.code.exit_code();
            }
        }
    }
    if !context.json {
        console::print(&disk(&pruned, "frees", discard));
    }
    Ok(exit_code)
}

fn sessions_table(sessions: &[PruneCandidate]) -> String {
    let row = |it: &PruneCandidate| {
        let size = if it.bytes == 0 { "none".to_owned() } else { HumanBytes(it.bytes).to_string() };
        [(BOLD, it.name.clone()), (PLAIN, it.machine.clone()), (PLAIN, size)]
    };
    table(["NAME", "MACHINE", "DISK"], sessions.iter().map(row))
}

/// A line for each machine.
fn disk(sessions: &[PruneCandidate], verb: &str, discard: bool) -> String {
    let mut by_machine = BTreeMap::<&str, u64>::new();
    for session in sessions.iter().filter(|session| session.bytes > 0) {
        let sum = by_machine.entry(&session.machine).or_default();
        *sum = sum.saturating_add(session.bytes);
    }
    let when = if discard { "" } else { ", after the week in which drover restore keeps the lanes" };
    let line = |(machine, bytes)| paint(PLAIN, &format!("{verb} {} on {machine}{when}", HumanBytes(bytes))) + "\n";
    by_machine.into_iter().map(line).collect()
}
