//! Man pages, made from the definition of the command line.

use std::path::PathBuf;

use clap::CommandFactory;
use drover_protocol::Error;

use super::{Cli, Exit};

#[derive(clap::Args)]
pub struct ManPages {
    dir: PathBuf,
}

pub fn man_pages(ManPages { dir }: ManPages) -> Exit {
    std::fs::create_dir_all(&dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
        .map_err(|cause| Error::io(format!("write man pages to {}", dir.display()), cause))?;
    Ok(0)
}
