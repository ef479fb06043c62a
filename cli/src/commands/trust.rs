use drover_protocol::config::project::PROJECT_FILE;
use drover_protocol::host::Trust;

use super::place::Folder;
use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    folder: Folder,
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

pub async fn run(context: &mut Context, Args { folder, revoke }: Args) -> Exit {
    let dir = folder.connect(context).await?;
    let trusted = context.client.call(&Trust { machine: Some(folder.on), dir, revoke }).await?;
    let dir = &trusted.dir;
    let project = &trusted.project;
    let words = if !project.needs_trust() {
        format!("{dir} has no {PROJECT_FILE} that needs trust")
    } else if revoke {
        format!("the project in {dir} is no longer trusted")
    } else {
        format!("the project in {dir} may now do this:\n  {}", project.describe().replace('\n', "\n  "))
    };
    context.done(&trusted, &words)
}
