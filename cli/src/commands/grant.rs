use drover_protocol::domain::access::{Grant, GrantState, Scope};
use drover_protocol::format::json::variant_name;
use drover_protocol::host::{Grants, Revoke};
use drover_system::clock;

use super::{Context, Exit};
use crate::show::style::{ACTIVE, ATTENTION, BOLD, DIM, PLAIN};
use crate::show::table;
use crate::show::text::{clip, duration};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the grants
    Ls {
        /// Only those that are requested or active
        #[arg(long)]
        open: bool,
    },
    /// End a grant; the next command asks again
    Revoke {
        /// Its id, or a unique prefix
        grant: String,
    },
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    match command {
        Command::Ls { open } => {
            let grants = context.client.call(&Grants { only_open: open }).await?;
            let heads = ["ID", "STATE", "TARGET", "SCOPES", "SESSION", "FOR"];
            context.list(&grants, |grants| table(heads, grants.iter().map(row)), "no agent has asked for access")
        }
        Command::Revoke { grant } => {
            let grant = context.client.call(&Revoke { grant }).await?;
            context.done(
                &grant,
                &format!("the grant of {} for {} is {}", grant.session, grant.target, variant_name(&grant.state)),
            )
        }
    }
}

fn row(grant: &Grant) -> [(anstyle::Style, String); 6] {
    let state = match (grant.state, grant.expires_at) {
        (GrantState::Active, Some(end)) => {
            (ACTIVE, format!("active, {} left", duration(end.saturating_sub(clock::now()))))
        }
        (GrantState::Requested, _) => (ATTENTION, variant_name(&grant.state)),
        _ => (DIM, variant_name(&grant.state)),
    };
    let session = format!("{} on {}", grant.session, grant.machine);
    [
        (DIM, grant.id.clone()),
        state,
        (BOLD, grant.target.clone()),
        (PLAIN, Scope::list(&grant.scopes)),
        (PLAIN, session),
        (PLAIN, clip(&grant.purpose, 60)),
    ]
}

pub fn parse_scope(word: &str) -> Result<Scope, &'static str> {
    Scope::ALL.into_iter().find(|scope| scope.name() == word).ok_or("use read, write, deploy or delete")
}
