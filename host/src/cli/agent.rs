use clap::Subcommand;
use drover_protocol::host::{AddAgent, RemoveAgent};

use super::{Context, Exit, split_command};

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
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    match command {
        Command::Add { name, acp } => {
            let done =
                context.client.call(&AddAgent { name: name.clone(), acp: split_command("--acp", &acp)? }).await?;
            context.done(&done, &format!("added {name}; drover run {name} PROMPT starts it"))
        }
        Command::Rm { name } => {
            let done = context.client.call(&RemoveAgent { name: name.clone() }).await?;
            context.done(&done, &format!("forgot {name}"))
        }
    }
}
