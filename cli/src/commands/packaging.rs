//! Shell completions and man pages, made from the definition of the command line.

use std::path::PathBuf;

use clap::CommandFactory;
use drover_protocol::Error;

use super::{Cli, Exit};
use crate::console;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct ManPages {
    dir: PathBuf,
}

pub fn completions(Completions { shell }: Completions) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "drover", &mut script);
    console::print(&String::from_utf8_lossy(&script));
    Ok(0)
}

pub fn man_pages(ManPages { dir }: ManPages) -> Exit {
    std::fs::create_dir_all(&dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
        .map_err(|cause| Error::io(format!("write man pages to {}", dir.display()), cause))?;
    Ok(0)
}
