//! Which folder in `~/.drover` is this machine's. Its name is the machine's id, and stays when the machine is renamed.
//!
//! Boxes that are cloned from one image and share a home differ only in their names, as does a box before and after a
//! rename. So a folder is taken over under a new name only where no other box can be using it.

use std::path::{Path, PathBuf};

use drover_protocol::format::json;
use drover_protocol::sidecar::{KNOWN_ID_VARIABLE, OTHER_IDS_VARIABLE};
use drover_system::identity::{self, Traits};
use drover_system::{files, hash};
use serde::{Deserialize, Serialize};

const FILE: &str = "machine.json";
const VERSION: u32 = 1;

/// A laptop may get a new host name on each network.
const KEPT_NAMES: usize = 64;

/// The machine as it last used a folder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Owner {
    version: u32,
    /// A hash of `/etc/machine-id`, or empty.
    system: String,
    /// Every host name that it has had, the latest last.
    names: Vec<String>,
    boot_id: String,
    root_id: u64,
}

struct Folder {
    id: String,
    /// None in a folder that only an earlier release has used.
    owner: Option<Owner>,
}

struct Here {
    /// The id that a new folder gets.
    first_id: String,
    owner: Owner,
    is_home_on_network: bool,
    /// The id that the host has seen at the end of this link.
    known_id: Option<String>,
    /// Those of the host's other machines.
    other_ids: Vec<String>,
}

pub fn find() -> PathBuf {
    let base = identity::home().join(".drover");
    let machine = identity::machine();
    if std::env::var_os(identity::ID_VARIABLE).is_some() {
        return base.join(machine.id);
    }
    let Traits { system_id, boot_id, root_id } = identity::traits();
    let system = if system_id.is_empty() { system_id } else { hash::of_bytes(system_id.as_bytes())[..16].to_owned() };
    let here = Here {
        first_id: machine.id,
        owner: Owner { version: VERSION, system, names: vec![machine.hostname], boot_id, root_id },
        is_home_on_network: files::is_on_network_disk(&base),
        known_id: std::env::var(KNOWN_ID_VARIABLE).ok(),
        other_ids: std::env::var(OTHER_IDS_VARIABLE).unwrap_or_default().split(' ').map(str::to_owned).collect(),
    };
    let folders = folders_in(&base);
    let chosen = choose(&here, &folders);
    let root = base.join(chosen.map_or(&here.first_id, |folder| &folder.id));
    note_owner(&root, chosen.and_then(|folder| folder.owner.as_ref()), here.owner);
    root
}

fn folders_in(base: &Path) -> Vec<Folder> {
    let folder = |id: String| {
        let owner = std::fs::read(base.join(&id).join(FILE)).ok().and_then(|bytes| json::parse(&bytes).ok());
        Folder { id, owner }
    };
    files::names_in(base).into_iter().filter(|name| base.join(name).join("sessions").is_dir()).map(folder).collect()
}

/// None if the machine needs a new one.
fn choose<'a>(here: &Here, folders: &'a [Folder]) -> Option<&'a Folder> {
    let own = &here.owner;
    let has_this_name = |folder: &&Folder| {
        let is_named =
            |owner: &Owner| owner.system == own.system && own.names.iter().all(|it| owner.names.contains(it));
        folder.id == here.first_id || folder.owner.as_ref().is_some_and(is_named)
    };
    let may_be_own = |folder: &&Folder| match &folder.owner {
        _ if here.other_ids.contains(&folder.id) => false,
        Some(owner) => owner.system == own.system && (!here.is_home_on_network || owner.boot_id == own.boot_id),
        None => !here.is_home_on_network,
    };
    // Containers that share a home have one kernel, and often no `/etc/machine-id`, but each has a root of its own.
    let has_this_root = |folder: &&Folder| {
        !own.system.is_empty() && folder.owner.as_ref().is_some_and(|owner| owner.root_id == own.root_id)
    };
    let candidates = || folders.iter().filter(may_be_own);
    let only_one_with_this_root = || match candidates().filter(has_this_root).collect::<Vec<_>>()[..] {
        [folder] => Some(folder),
        _ => None,
    };
    (folders.iter().find(has_this_name))
        .or_else(|| candidates().find(|folder| Some(&folder.id) == here.known_id.as_ref()))
        .or_else(only_one_with_this_root)
}

/// A failure is ignored, so that the sidecar starts on a full disk. At worst the next rename goes unrecognised.
fn note_owner(root: &Path, before: Option<&Owner>, mut owner: Owner) {
    if let Some(before) = before {
        let earlier: Vec<String> = before.names.iter().filter(|name| !owner.names.contains(name)).cloned().collect();
        owner.names.splice(..0, earlier[earlier.len().saturating_sub(KEPT_NAMES)..].to_vec());
        if *before == owner || before.version > VERSION {
            return;
        }
    }
    let _ = files::private_dir(root).and_then(|()| files::replace(&root.join(FILE), &json::line(&owner)));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter each for the system (`-` for none), the name, the boot and the root.
    fn owner(letters: &str) -> Owner {
        let letter = |at: usize| letters[at..=at].replace('-', "");
        let root_id = letters.as_bytes()[3].into();
        Owner { version: VERSION, system: letter(0), names: vec![letter(1)], boot_id: letter(2), root_id }
    }

    #[test]
    fn a_file_of_version_1_keeps_every_value() {
        let sample = include_bytes!("../../../cli/tests/e2e/formats/v1/machine.json");
        assert_eq!(json::line(&json::parse::<Owner>(sample).unwrap()), sample);
    }

    #[test]
    fn a_renamed_machine_keeps_its_folder_and_another_machine_never_gets_it() {
        // The folder's owner, the machine now, what else is so, and whether the machine gets the folder.
        let table = [
            ("the same", "saxr", "sayr", "network", true),
            ("renamed", "saxr", "sbxr", "", true),
            ("renamed and rebooted", "saxr", "sbyr", "", true),
            ("renamed on a network home", "saxr", "sbxr", "network", true),
            ("a clone on a network home", "saxr", "sbyr", "network", false),
            ("a clone behind the same login address", "saxr", "sbyr", "network known", false),
            ("another system", "saxr", "tbxr", "known", false),
            ("another system with the same name", "saxr", "taxr", "", false),
            ("another container", "saxr", "sbxq", "", false),
            ("another container with no system id", "-axr", "-bxr", "", false),
            ("a container that was replaced", "-axr", "-bxq", "known", true),
            ("another of the host's machines", "saxr", "sbxr", "taken", false),
            ("an old folder", "", "sbxr", "", false),
            ("an old folder under its first name", "", "saxr", "first network", true),
            ("an old folder that the host knows", "", "sbxr", "known", true),
            ("an old folder on a network home", "", "sbxr", "known network", false),
        ];
        for (case, before, now, facts, expected) in table {
            let folders = [Folder { id: "1".into(), owner: (!before.is_empty()).then(|| owner(before)) }];
            let here = Here {
                first_id: if facts.contains("first") { "1" } else { "2" }.into(),
                owner: owner(now),
                is_home_on_network: facts.contains("network"),
                known_id: facts.contains("known").then(|| "1".into()),
                other_ids: if facts.contains("taken") { vec!["1".into()] } else { Vec::new() },
            };
            assert_eq!(choose(&here, &folders).is_some(), expected, "{case}");
        }
    }
}
