use drover_protocol::domain::access::{Rule, Scope, Verdict};
use drover_protocol::format::json::variant_name;
use drover_protocol::host::Rules;

use super::{Context, Exit, grant};
use crate::show::style::{BOLD, DIM, PLAIN};
use crate::show::table;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Grant access without asking, short of production's limits
    Allow(Args),
    /// Ask, even where another rule allows
    Ask(Args),
    /// Refuse, even under a grant
    Deny(Args),
    /// List the rules
    Ls,
    /// Remove a rule
    Rm {
        /// As `drover rule ls` numbers it
        number: usize,
    },
}

#[derive(clap::Args)]
pub struct Args {
    /// [default: all]
    target: Option<String>,
    /// read, write, deploy or delete [default: all]
    #[arg(long, value_parser = grant::parse_scope, value_delimiter = ',')]
    scope: Vec<Scope>,
    /// Only for this agent
    #[arg(long)]
    agent: Option<String>,
    /// Only on this machine
    #[arg(long, value_name = "MACHINE")]
    on: Option<String>,
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    let add = |verdict, Args { target, scope, agent, on }| Rules {
        add: Some(Rule { verdict, target, scopes: scope.into_iter().collect(), agent, machine: on }),
        remove: None,
    };
    let change = match command {
        Command::Allow(args) => add(Verdict::Allow, args),
        Command::Ask(args) => add(Verdict::Ask, args),
        Command::Deny(args) => add(Verdict::Deny, args),
        Command::Ls => Rules::default(),
        Command::Rm { number } => Rules { add: None, remove: Some(number) },
    };
    let rules = context.client.call(&change).await?;
    let any = |name: Option<String>| name.map_or((DIM, "any".to_owned()), |name| (PLAIN, name));
    let row = |(rule, number): (Rule, usize)| {
        let scopes = any((!rule.scopes.is_empty()).then(|| Scope::list(&rule.scopes)));
        [
            (DIM, number.to_string()),
            (BOLD, variant_name(&rule.verdict)),
            any(rule.target),
            scopes,
            any(rule.agent),
            any(rule.machine),
        ]
    };
    let heads = ["#", "VERDICT", "TARGET", "SCOPES", "AGENT", "MACHINE"];
    context.list(
        &rules,
        |rules| table(heads, rules.iter().cloned().zip(1..).map(row)),
        "no rules, so every request asks",
    )
}
