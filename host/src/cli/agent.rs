use clap::Subcommand;
use drover_protocol::conversation::Model;
use drover_protocol::event::SlashCommand;
use drover_protocol::host::{AddAgent, Models, RemoveAgent, SlashCommands};

use super::place::Place;
use super::{Context, Exit, split_command};
use crate::show::style::{BOLD, DIM, PLAIN};
use crate::show::table;
use crate::show::text::clip;

#[derive(Subcommand)]
pub enum Command {
    /// Define an agent, for every machine
    Add {
        /// What to call it
        name: String,
        /// The command that starts it speaking ACP on stdio
        #[arg(long, value_name = "CMD")]
        acp: String,
    },
    /// Forget an agent that you added; its sessions go on
    Rm { name: String },
    /// List the models that an agent offers
    Models {
        agent: String,
        #[command(flatten)]
        place: Place,
    },
    /// List the slash commands and skills that an agent offers in a folder
    Commands {
        agent: String,
        #[command(flatten)]
        place: Place,
    },
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    match command {
        Command::Add { name, acp } => {
            let done =
                context.client.call(&AddAgent { name: name.clone(), acp: split_command("--acp", &acp)? }).await?;
            context.done(&done, &format!("added {name}; drover run {name} PROMPT starts it"))
        }
        Command::Models { agent, place } => {
            let asked = Models(place.reach(context, agent).await?);
            let models = context.client.call(&asked).await?;
            context.list(&models, models_table, "it lists no models")
        }
        Command::Commands { agent, place } => {
            let asked = SlashCommands(place.reach(context, agent).await?);
            let commands = context.client.call(&asked).await?;
            context.list(&commands, commands_table, "it lists no slash commands")
        }
        Command::Rm { name } => {
            let done = context.client.call(&RemoveAgent { name: name.clone() }).await?;
            context.done(&done, &format!("forgot {name}"))
        }
    }
}

fn models_table(models: &[Model]) -> String {
    let row = |model: &Model| {
        let about = if model.description.is_empty() { &model.name } else { &model.description };
        let default = if model.is_default { "yes" } else { "" };
        [(BOLD, model.id.clone()), (PLAIN, default.into()), (PLAIN, model.efforts.join(" ")), (DIM, clip(about, 70))]
    };
    table(["MODEL", "DEFAULT", "EFFORTS", "ABOUT"], models.iter().map(row))
}

fn commands_table(commands: &[SlashCommand]) -> String {
    let row = |command: &SlashCommand| [(BOLD, format!("/{}", command.name)), (DIM, clip(&command.description, 80))];
    table(["COMMAND", "ABOUT"], commands.iter().map(row))
}
