use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Subcommand;
use drover_protocol::domain::setup::{Skill, SkillChange, SkillFile};
use drover_protocol::format::limits::MAX_ATTACHMENT_BYTES;
use drover_protocol::host::Skills;
use drover_protocol::{Code, Error, Result};
use drover_system::files;

use super::place::{Machine, agents_on};
use super::{Context, Exit, prompt};
use crate::console;
use crate::show::style::{BOLD, DIM, PLAIN};
use crate::show::table;

#[derive(Subcommand)]
pub enum Command {
    /// Copy a skill to each installed agent that reads skills, or replace that copy
    Add {
        /// A folder with a SKILL.md, on this machine
        folder: PathBuf,
        /// [default: the folder's]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        readers: Readers,
    },
    /// List the skills that drover has added
    Ls(Readers),
    /// Remove a skill that drover has added
    Rm {
        name: String,
        #[command(flatten)]
        readers: Readers,
    },
}

#[derive(clap::Args)]
pub struct Readers {
    /// Only for this agent
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    machine: Machine,
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    let (edit, Readers { agent, machine }) = match command {
        Command::Add { folder, name, readers } => (Some(read(&folder, name)?), readers),
        Command::Ls(readers) => (None, readers),
        Command::Rm { name, readers } => (Some(SkillChange::Remove { name }), readers),
    };
    let skills = context.client.call(&Skills { edit, agents: agents_on(Some(machine.on), agent) }).await?;
    let row = |skill: &Skill| [(BOLD, skill.name.clone()), (PLAIN, skill.agent.clone()), (DIM, skill.dir.clone())];
    let if_none = "no skills of drover's; drover skill add FOLDER adds one";
    context.list(&skills, |skills| table(["SKILL", "AGENT", "DIR"], skills.iter().map(row)), if_none)
}

fn read(folder: &Path, name: Option<String>) -> Result<SkillChange> {
    let whole = folder.canonicalize().ok().filter(|whole| whole.join("SKILL.md").is_file()).ok_or_else(|| {
        Error::new(Code::BadFile, format!("{} holds no SKILL.md", folder.display())).hint("name the skill's folder")
    })?;
    let mut files = BTreeMap::new();
    let mut waiting = files::names_in(&whole);
    let mut size = 0;
    while let Some(relative) = waiting.pop() {
        let path = whole.join(&relative);
        if path.ends_with(".git") {
            continue;
        } else if path.is_symlink() && relative != "SKILL.md" || !path.is_dir() && !path.is_file() {
            // A link in a stranger's skill could lead to any file of the user's.
            console::remark(&format!("{relative} is left out, since it is no plain file"));
        } else if path.is_dir() {
            waiting.extend(files::names_in(&path).iter().map(|name| format!("{relative}/{name}")));
        } else {
            let bytes = prompt::read_file(&path, MAX_ATTACHMENT_BYTES)?;
            size += bytes.len();
            if size > MAX_ATTACHMENT_BYTES {
                let message = format!("{} holds more than {} MiB", folder.display(), MAX_ATTACHMENT_BYTES >> 20);
                return Err(Error::new(Code::TooLarge, message).hint("leave the large files out"));
            }
            files.insert(
                relative,
                SkillFile { data: BASE64_STANDARD.encode(bytes), is_executable: files::is_executable(&path) },
            );
        }
    }
    let name = name.unwrap_or_else(|| whole.file_name().unwrap_or_default().to_string_lossy().into_owned());
    Ok(SkillChange::Add { name, files })
}
