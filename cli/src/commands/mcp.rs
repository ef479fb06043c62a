use std::path::PathBuf;

use drover_protocol::domain::mcp::{self, McpServers};
use drover_protocol::host::ProjectMcp;
use serde::Serialize;

use super::place::Folder;
use super::{Context, Exit, prompt};
use crate::show::style::{BOLD, PLAIN};
use crate::show::table;

#[derive(clap::Args)]
pub struct Args {
    /// A file like .mcp.json, whose servers replace the folder's; without one, they are listed
    file: Option<PathBuf>,
    /// Take the folder's servers away
    #[arg(long, conflicts_with = "file")]
    clear: bool,
    #[command(flatten)]
    folder: Folder,
}

/// Its arguments, variables and headers may hold secrets, so they are not shown.
#[derive(Serialize)]
struct Listed {
    name: String,
    server: String,
}

pub async fn run(context: &mut Context, Args { file, clear, folder }: Args) -> Exit {
    let servers =
        file.map(|path| prompt::parse_file(&path, mcp::parse)).transpose()?.or_else(|| clear.then(McpServers::new));
    let project = ProjectMcp { dir: folder.connect(context).await?, machine: Some(folder.on), servers };
    let servers = context.client.call(&project).await?.into_iter();
    let listed: Vec<_> = servers.map(|(name, it)| Listed { name, server: it.command + &it.url }).collect();
    let row = |it: &Listed| [(BOLD, it.name.clone()), (PLAIN, it.server.clone())];
    let if_none = "this folder has no MCP servers; drover mcp FILE gives it some";
    context.list(&listed, |listed| table(["NAME", "SERVER"], listed.iter().map(row)), if_none)
}
