use std::io::Read;
use std::path::{Path, PathBuf};

use drover_protocol::domain::access::{Secret, Target};
use drover_protocol::format::json::variant_name;
use drover_protocol::host::{AddTarget, LOCAL, RemoveTarget, Targets};
use drover_protocol::{Code, Error, Result};

use super::{Context, Exit, absolute};
use crate::console::{self, Keyboard};
use crate::show::style::{ATTENTION, BOLD, DIM, PLAIN, paint};
use crate::show::table;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Keep a credential, which the agents of this project can ask to borrow
    Add(Box<Add>),
    /// List the targets
    Ls,
    /// Delete a target's credential, and revoke its grants
    Rm {
        /// As `drover target ls` lists it
        name: String,
    },
}

#[derive(clap::Args)]
pub struct Add {
    /// What asks and the audit log call it
    name: String,
    /// gh, vercel, aws, gcloud, supabase or ssh
    #[arg(long)]
    tool: String,
    /// It is production: changing it needs your password
    #[arg(long)]
    prod: bool,
    /// Read the token, the AWS key as ID:SECRET, or the private ssh key from stdin
    #[arg(long)]
    secret_stdin: bool,
    /// A folder of its project [default: this one; outside git, it holds for every session]
    #[arg(long, conflicts_with = "everywhere")]
    dir: Option<PathBuf>,
    /// It holds for every session
    #[arg(long)]
    everywhere: bool,
    /// The credential can do little, so a rule may allow reading production with it
    #[arg(long)]
    narrow: bool,
    /// For aws: the role to assume for each command
    #[arg(long, value_name = "ARN")]
    role_arn: Option<String>,
    /// For ssh: a host that the key is for; * fits anything [default: all]
    #[arg(long, value_name = "PATTERN")]
    host: Vec<String>,
    /// Where the credential is checked, or STS is, instead of the service's own address
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// Keep the secret where the host is, also once that is on a box, so that it is lent while this machine sleeps
    #[arg(long)]
    on_host: bool,
    /// Don't ask the service whether it takes the credential
    #[arg(long)]
    no_check: bool,
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    match command {
        Command::Add(args) => add(context, *args).await,
        Command::Ls => {
            let targets = context.client.call(&Targets {}).await?;
            let row = |target: &Target| {
                let project = target.project.clone().unwrap_or_else(|| "every session".to_owned());
                let environment =
                    if target.prod { (ATTENTION, "production".to_owned()) } else { (PLAIN, "other".to_owned()) };
                [
                    (BOLD, target.name.clone()),
                    (PLAIN, target.tool.clone()),
                    environment,
                    (DIM, place_of_secret(target)),
                    (PLAIN, project),
                ]
            };
            let heads = ["NAME", "TOOL", "ENVIRONMENT", "KEPT IN", "PROJECT"];
            context.list(
                &targets,
                |targets| table(heads, targets.iter().map(row)),
                "no targets; drover target add NAME --tool TOOL adds one",
            )
        }
        Command::Rm { name } => {
            let done = context.client.call(&RemoveTarget { name: name.clone() }).await?;
            context.done(&done, &format!("removed {name}"))
        }
    }
}

fn place_of_secret(target: &Target) -> String {
    let storage = variant_name(&target.kept_in);
    match target.machine.as_deref() {
        _ if target.on_host => "the host".to_owned(),
        None | Some(LOCAL) => storage,
        Some(laptop) => format!("{storage} on {laptop}"),
    }
}

async fn add(context: &mut Context, args: Add) -> Exit {
    let Add { name, tool, prod, narrow, role_arn, host: hosts, api_url, on_host, .. } = args;
    // Before the user is asked for a secret.
    if !drover_protocol::domain::access::TOOLS.contains(&tool.as_str()) {
        return Err(drover_protocol::domain::access::unknown_tool(&tool));
    }
    let dir = (!args.everywhere).then(|| absolute(args.dir.as_deref().unwrap_or(Path::new(".")))).transpose()?;
    let target = Target { name, tool, prod, narrow, role_arn, hosts, api_url, on_host, ..Target::default() };
    let secret = secret(args.secret_stdin).await?;
    let added = context.client.call(&AddTarget { target, secret, dir, skip_check: args.no_check }).await?;
    added
        .warnings
        .iter()
        .for_each(|warning| console::eprint(&(paint(ATTENTION, &format!("warning: {warning}")) + "\n")));
    let owner = added.identity.as_ref().map(|owner| format!(", as {owner}")).unwrap_or_default();
    let project =
        added.target.project.as_ref().map_or("every session".to_owned(), |root| format!("the project in {root}"));
    context.done(&added, &format!("added {} for {project}{owner}", added.target.name))
}

async fn secret(is_on_stdin: bool) -> Result<Secret> {
    let mut text = String::new();
    if is_on_stdin {
        std::io::stdin()
            .take(1 << 20)
            .read_to_string(&mut text)
            .map_err(|cause| Error::io("read the secret", cause).hint("give it as UTF-8 text"))?;
        return Ok(Secret(text));
    }
    let typed = if Keyboard::is_available() { console::ask("The secret: ", true).await? } else { None };
    typed
        .map(Secret)
        .ok_or_else(|| Error::new(Code::Usage, "a target needs its secret").hint("pipe it in, with --secret-stdin"))
}
