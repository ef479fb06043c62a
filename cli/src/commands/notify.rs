use drover_protocol::domain::access::{Secret, SecretStorage};
use drover_protocol::domain::notify::{Channel, ChannelKind, Occasion};
use drover_protocol::format::json::variant_name;
use drover_protocol::host::{AddChannel, Channels, RemoveChannel, TestChannel};

use super::{Context, Exit, split_command};
use crate::show::style::{BAD, BOLD, PLAIN};
use crate::show::table;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Be told on the desktop, by a webhook or by a command
    Add(Add),
    /// List the ways in which you are told
    Ls,
    /// Stop one of them
    Rm(Name),
    /// Send one notification now
    Test(Name),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("way").required(true))]
pub struct Add {
    /// Show a desktop notification
    #[arg(long, group = "way")]
    desktop: bool,
    /// Post it there, as JSON
    #[arg(long, group = "way", value_name = "URL")]
    webhook: Option<String>,
    /// Run this, with the JSON on stdin
    #[arg(long, group = "way", value_name = "CMD")]
    command: Option<String>,
    /// Some of needs_you, finished, failed and limit [default: all]
    #[arg(long, value_name = "OCCASION", value_delimiter = ',', value_parser = parse_occasion)]
    when: Vec<Occasion>,
    /// [default: desktop, webhook or command]
    #[arg(long)]
    name: Option<String>,
}

#[derive(clap::Args)]
pub struct Name {
    /// As `drover notify ls` lists it
    name: String,
}

fn parse_occasion(word: &str) -> Result<Occasion, &'static str> {
    serde_json::from_value(word.into()).map_err(|_| "use needs_you, finished, failed or limit")
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    match command {
        Command::Add(Add { webhook, command, when, name, .. }) => {
            let (kind, way) = match (&webhook, command) {
                (Some(_), _) => {
                    ("webhook", ChannelKind::Webhook { host: String::new(), kept_in: SecretStorage::default() })
                }
                (_, Some(command)) => {
                    ("command", ChannelKind::Command { command: split_command("--command", &command)? })
                }
                _ => ("desktop", ChannelKind::Desktop),
            };
            let name = name.unwrap_or_else(|| kind.to_owned());
            let occasions = when.into_iter().collect();
            let add = AddChannel {
                channel: Channel { name, way, occasions, added_at: 0, last_error: None },
                url: webhook.map(Secret),
            };
            let channel = context.client.call(&add).await?;
            context.done(&channel, &format!("added {0}; drover notify test {0} tries it", channel.name))
        }
        Command::Ls => {
            let channels = context.client.call(&Channels {}).await?;
            let heads = ["NAME", "TO", "WHEN", "LAST ERROR"];
            context.list(
                &channels,
                |channels| table(heads, channels.iter().map(row)),
                "no notifications are set up; try drover notify add --desktop",
            )
        }
        Command::Rm(Name { name }) => {
            let done = context.client.call(&RemoveChannel { name: name.clone() }).await?;
            context.done(&done, &format!("removed {name}"))
        }
        Command::Test(Name { name }) => {
            let done = context.client.call(&TestChannel { name }).await?;
            context.done(&done, "sent")
        }
    }
}

fn row(channel: &Channel) -> [(anstyle::Style, String); 4] {
    let to = match &channel.way {
        ChannelKind::Desktop => "the desktop".to_owned(),
        ChannelKind::Webhook { host, .. } => host.clone(),
        ChannelKind::Command { command } => command.join(" "),
    };
    let when = if channel.occasions.is_empty() {
        "always".to_owned()
    } else {
        channel.occasions.iter().map(variant_name).collect::<Vec<_>>().join(", ")
    };
    [(BOLD, channel.name.clone()), (PLAIN, to), (PLAIN, when), (BAD, channel.last_error.clone().unwrap_or_default())]
}
