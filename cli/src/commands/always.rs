use drover_protocol::Result;
use drover_protocol::broker::Delegation;
use drover_protocol::domain::ask::{Ask, StandingApproval};
use drover_protocol::host::{Find, List, SessionView, TakeBack};
use serde::Serialize;

use super::{Context, Exit};
use crate::console;
use crate::show::style::{BOLD, DIM, PLAIN};
use crate::show::table;

#[derive(clap::Args)]
pub struct Args {
    /// Only this session's
    session: Option<String>,
    /// Take back the one with this id, or all of the session's, so that they ask again
    #[arg(long, value_name = "ID", requires = "session")]
    #[allow(clippy::option_option, reason = "the flag's value is optional")]
    revoke: Option<Option<String>>,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    approval: &'a StandingApproval,
    session_id: &'a str,
    session: &'a str,
}

pub async fn run(context: &mut Context, Args { session, revoke }: Args) -> Exit {
    let sessions = match (session, revoke) {
        (Some(session), Some(ask)) => {
            let session = context.client.call(&TakeBack { session, ask }).await?;
            let left = session.always.len();
            return context.done(&session, &format!("taken back; {} has {left} left", session.name));
        }
        (Some(session), None) => vec![context.client.call(&Find { session }).await?],
        (None, _) => {
            tell_of_routes(context).await?;
            context.client.call(&List {}).await?.sessions
        }
    };
    let rows: Vec<Row> = sessions.iter().flat_map(rows_of).collect();
    let cells = |row: &Row| {
        [(DIM, row.approval.ask_id.clone()), (BOLD, row.session.to_owned()), (PLAIN, row.approval.covers.clone())]
    };
    context.list(
        &rows,
        |rows| table(["ID", "SESSION", "ALWAYS ALLOWS"], rows.iter().map(cells)),
        "no session lists anything as always allowed",
    )
}

/// Says what an `always` has just allowed in the session `name`.
pub fn tell_what_it_covers(name: &str, Ask { ask_id, request }: &Ask) {
    let way_back = match (request.input["route"][0].as_str(), request.input["route"][1].as_str()) {
        (Some(from), Some(to)) => format!("drover delegation revoke {from} {to}"),
        _ => format!("drover always {name} --revoke {ask_id}"),
    };
    console::remark(&match &request.always_covers {
        Some(covers) => format!("always allowed: {covers}; to take it back: {way_back}"),
        None => {
            format!("{name} runs on an earlier release, so drover always can't list this; drover stop {name} ends it")
        }
    });
}

/// An `always` to a `delegate` opens a route, which belongs to no session.
async fn tell_of_routes(context: &mut Context) -> Result<()> {
    for (from, to) in context.client.call(&Delegation::default()).await?.routes {
        console::remark(&format!(
            "agents on {from} may start others on {to}, until: drover delegation revoke {from} {to}"
        ));
    }
    Ok(())
}

fn rows_of(session: &SessionView) -> impl Iterator<Item = Row<'_>> {
    session.always.iter().map(|approval| Row { approval, session_id: &session.id, session: &session.name })
}
