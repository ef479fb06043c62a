//! Puts a skill's folder where each agent reads skills. The user's own are never touched.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_capabilities::{Manifest, require};
use drover_protocol::domain::account::check_folder_name;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::setup::{Skill, SkillChange, SkillFile};
use drover_protocol::{Code, Env, Error, Result};
use drover_system::files;

use super::detect;

/// In each folder that drover has made.
const MARK: &str = ".drover-skill";

pub fn change(agents: &[Manifest], edit: Option<SkillChange>, env: &Env, root: &Path) -> Result<Vec<Skill>> {
    if let [only] = agents {
        require(only, Flag::ReadsSkills, "read skills")?;
    }
    let folder_of = |agent: &Manifest| detect::expand(agent.skills.as_ref()?, env).into_iter().next();
    let readers: Vec<(&Manifest, PathBuf)> =
        agents.iter().filter_map(|agent| Some((agent, folder_of(agent)?))).collect();
    match edit {
        Some(SkillChange::Add { name, files }) => {
            check_folder_name("a skill", &name)?;
            let installed = readers.iter().filter(|(agent, _)| detect::locate(agent, env, root).is_ok());
            add(&installed.map(|(_, folder)| folder.join(&name)).collect::<Vec<_>>(), &files)?;
        }
        Some(SkillChange::Remove { name }) => {
            let mut ours: Vec<String> =
                list(&readers).into_iter().filter(|it| it.name == name).map(|it| it.dir).collect();
            ours.sort();
            ours.dedup();
            if ours.is_empty() {
                return Err(Error::new(Code::Usage, format!("drover has added no skill \"{name}\""))
                    .hint("drover skill ls lists them"));
            }
            ours.iter().try_for_each(fs::remove_dir_all).map_err(|cause| Error::io("remove the skill", cause))?;
        }
        None => {}
    }
    Ok(list(&readers))
}

fn list(readers: &[(&Manifest, PathBuf)]) -> Vec<Skill> {
    let of_agent = |(agent, folder): &(&Manifest, PathBuf)| {
        let ours = files::names_in(folder).into_iter().filter(|name| folder.join(name).join(MARK).exists());
        let skill = |name: String| Skill {
            agent: agent.name.clone(),
            dir: folder.join(&name).to_string_lossy().into_owned(),
            name,
        };
        ours.map(skill).collect::<Vec<_>>()
    };
    readers.iter().flat_map(of_agent).collect()
}

fn add(folders: &[PathBuf], files: &BTreeMap<String, SkillFile>) -> Result<()> {
    if folders.is_empty() {
        return Err(
            Error::new(Code::NotInstalled, "no agent that reads skills is installed").hint("drover agents lists them")
        );
    }
    if let Some(own) = folders.iter().find(|folder| folder.symlink_metadata().is_ok() && !folder.join(MARK).exists()) {
        return Err(Error::new(Code::AlreadyExists, format!("{} is a skill of your own", own.display()))
            .hint("move it away, or give this one another --name"));
    }
    if let Some(path) = files.keys().find(|path| !files::stays_below(path)) {
        return Err(Error::new(Code::BadRequest, format!("{path:?} is not within the skill's folder")));
    }
    folders.iter().try_for_each(|folder| write(folder, files)).map_err(|cause| Error::io("write the skill", cause))
}

fn write(folder: &Path, files: &BTreeMap<String, SkillFile>) -> io::Result<()> {
    let draft = folder.with_file_name(format!(".draft-{}", std::process::id()));
    let fill = || {
        fs::create_dir_all(&draft)?;
        for (path, SkillFile { data, is_executable }) in files {
            let path = draft.join(path);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(&path, BASE64_STANDARD.decode(data).map_err(io::Error::other)?)?;
            fs::set_permissions(path, fs::Permissions::from_mode(if *is_executable { 0o755 } else { 0o644 }))?;
        }
        fs::write(draft.join(MARK), "")?;
        let _ = fs::remove_dir_all(folder);
        fs::rename(&draft, folder)
    };
    fill().inspect_err(|_| drop(fs::remove_dir_all(&draft)))
}
