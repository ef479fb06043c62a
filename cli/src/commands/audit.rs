use drover_protocol::domain::access::AuditRow;
use drover_protocol::host::{Audit, VerifyAudit};

use super::{Context, Exit};
use crate::show::style::{BOLD, DIM, PLAIN};
use crate::show::table;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check the chain of hashes, and name the first bad row
    Verify,
}

pub async fn run(context: &mut Context, Args { command }: Args) -> Exit {
    if let Some(Command::Verify) = command {
        let head = context.client.call(&VerifyAudit {}).await?;
        return context.done(&head, &format!("all {} rows are sound; the last hash is {}", head.rows, head.hash));
    }
    let mut rows: Vec<AuditRow> = Vec::new();
    while let more = context.client.call(&Audit { after: rows.last().map_or(0, |row| row.seq), tail: None }).await?
        && !more.is_empty()
    {
        rows.extend(more);
    }
    let zone = jiff::tz::TimeZone::system();
    let cells = |row: &AuditRow| {
        let at =
            jiff::Timestamp::from_millisecond(row.at.cast_signed()).unwrap_or_default().to_zoned_datetime(zone.clone());
        [
            (DIM, row.seq.to_string()),
            (DIM, at.strftime("%F %T").to_string()),
            (BOLD, row.kind.clone()),
            (PLAIN, row.target.clone()),
            (PLAIN, row.detail.clone()),
        ]
    };
    context.list(
        &rows,
        |rows| table(["#", "TIME", "KIND", "TARGET", "DETAIL"], rows.iter().map(cells)),
        "the audit log is empty",
    )
}
