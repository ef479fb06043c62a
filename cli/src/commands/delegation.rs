use drover_protocol::broker::{Delegation, DelegationPolicy};

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Let agents on one machine start others on a second, without asking
    Allow(Route),
    /// Have them ask again
    Revoke(Route),
    /// Cap what the children of one session come to, all told
    Limit {
        /// Generations; 0 switches delegation off
        #[arg(long, value_name = "N")]
        depth: Option<u32>,
        /// Sessions that are not stopped
        #[arg(long, value_name = "N")]
        count: Option<u32>,
        /// Dollars, as the agents report them
        #[arg(long, value_name = "N")]
        usd: Option<f64>,
        /// Tokens, read and written
        #[arg(long, value_name = "N")]
        tokens: Option<u64>,
    },
}

#[derive(clap::Args)]
struct Route {
    /// The parent's machine
    from: String,
    /// The child's machine
    to: String,
}

pub async fn run(context: &mut Context, Args { change }: Args) -> Exit {
    let none = Delegation::default();
    let command = match change {
        None => none,
        Some(Change::Allow(Route { from, to })) => Delegation { allow: Some((from, to)), ..none },
        Some(Change::Revoke(Route { from, to })) => Delegation { revoke: Some((from, to)), ..none },
        Some(Change::Limit { depth, count, usd, tokens }) => Delegation { depth, count, usd, tokens, ..none },
    };
    let policy = context.client.call(&command).await?;
    let DelegationPolicy { depth, count, usd, tokens, routes } = &policy;
    let routes: String =
        routes.iter().map(|(from, to)| format!("\nagents on {from} may start others on {to}")).collect();
    context.done(
        &policy,
        &format!("below one session: depth {depth}, {count} children, ${usd:.2} and {tokens} tokens{routes}"),
    )
}
