use drover_protocol::domain::access::Secret;
use drover_protocol::domain::notify::{Channel, ChannelKind, Occasion, SecretAddress};
use drover_protocol::format::json::{self, variant_name};
use drover_protocol::host::{AddChannel, Channels, RemoveChannel, TestChannel};

use super::{Context, Exit, split_command};
use crate::show::style::{BAD, BOLD, PLAIN};
use crate::show::table;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Be told on the desktop, in ntfy, Slack or Discord, by a webhook or by a command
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
    /// Publish it to this ntfy topic; with a public page, an ask has Allow and Deny
    #[arg(long, group = "way", value_name = "URL")]
    ntfy: Option<String>,
    /// Post it to this incoming webhook of Slack
    #[arg(long, group = "way", value_name = "URL")]
    slack: Option<String>,
    /// Post it to this webhook of Discord
    #[arg(long, group = "way", value_name = "URL")]
    discord: Option<String>,
    /// Post it there, as JSON
    #[arg(long, group = "way", value_name = "URL")]
    webhook: Option<String>,
    /// Run this, with the JSON on stdin
    #[arg(long, group = "way", value_name = "CMD")]
    command: Option<String>,
    /// Some of needs_you, finished, failed and limit [default: all]
    #[arg(long, value_name = "OCCASION", value_delimiter = ',', value_parser = parse_occasion)]
    when: Vec<Occasion>,
    /// Leave Allow and Deny out, as for a topic that others can read
    #[arg(long, requires = "ntfy")]
    no_buttons: bool,
    /// Run the command where the host is, also once that is on a box
    #[arg(long, requires = "command")]
    on_host: bool,
    /// [default: its kind, such as desktop]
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

impl Add {
    fn into_command(self) -> drover_protocol::Result<AddChannel> {
        let Self { ntfy, slack, discord, webhook, command, when, no_buttons, on_host, name, .. } = self;
        let address = SecretAddress::default();
        let way = match command {
            Some(command) => ChannelKind::Command { command: split_command("--command", &command)? },
            None if ntfy.is_some() => ChannelKind::Ntfy(address),
            None if slack.is_some() => ChannelKind::Slack(address),
            None if discord.is_some() => ChannelKind::Discord(address),
            None if webhook.is_some() => ChannelKind::Webhook { host: address.host, kept_in: address.kept_in },
            None => ChannelKind::Desktop,
        };
        let name = name.unwrap_or_else(|| json::to_value(&way)["kind"].as_str().unwrap_or_default().to_owned());
        let channel = Channel { occasions: when.into_iter().collect(), no_buttons, on_host, ..Channel::new(name, way) };
        Ok(AddChannel { channel, url: ntfy.or(slack).or(discord).or(webhook).map(Secret) })
    }
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    match command {
        Command::Add(add) => {
            let channel = context.client.call(&add.into_command()?).await?;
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
        ChannelKind::Command { command } => command.join(" "),
        way => way.address().unwrap_or_default().host,
    };
    let when = if channel.occasions.is_empty() {
        "always".to_owned()
    } else {
        channel.occasions.iter().map(variant_name).collect::<Vec<_>>().join(", ")
    };
    [(BOLD, channel.name.clone()), (PLAIN, to), (PLAIN, when), (BAD, channel.last_error.clone().unwrap_or_default())]
}
