//! The invariants of `docs/architecture.md` that a machine can check.

mod host;
mod imports;
mod no_io;
mod protocol;

use std::fs;
use std::path::{Path, PathBuf};

use crate::rig::repository;

fn sources(dir: &Path) -> Vec<(PathBuf, String)> {
    let read = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => sources(&path),
        Some(extension) if extension == "rs" && !path.ends_with("tests.rs") && !path.ends_with("rig.rs") => {
            let text = fs::read_to_string(&path).unwrap();
            vec![(
                path,
                text.split("#[cfg(test)]\nmod tests {").next().unwrap().split("#[test]").next().unwrap().to_owned(),
            )]
        }
        _ => Vec::new(),
    };
    fs::read_dir(dir).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

/// The packages that the crate in this folder needs outside its tests, on any platform.
fn dependencies(folder: &str) -> Vec<String> {
    let manifest: toml::Table =
        fs::read_to_string(repository().join(folder).join("Cargo.toml")).unwrap().parse().unwrap();
    let mut tables = vec![&manifest];
    if let Some(platforms) = manifest.get("target") {
        tables.extend(platforms.as_table().unwrap().values().filter_map(toml::Value::as_table));
    }
    let lists = tables.into_iter().filter_map(|table| table.get("dependencies")?.as_table());
    let mut names: Vec<String> = lists.flat_map(|list| list.keys().cloned()).collect();
    names.sort();
    names
}

#[test]
fn the_arrows_between_crates_point_one_way() {
    let arrows = [
        ("protocol", &[][..]),
        ("capabilities", &["protocol"]),
        ("providers", &["capabilities", "protocol"]),
        ("system", &["protocol"]),
        ("sidecar", &["capabilities", "protocol", "providers", "system"]),
        ("scenarios", &["protocol"]),
        ("transport", &["protocol", "system"]),
        ("host", &["capabilities", "protocol", "system", "transport"]),
        ("client", &["protocol", "system"]),
        ("web", &["client", "protocol", "system"]),
        ("cli", &["capabilities", "client", "host", "protocol", "scenarios", "sidecar", "system", "transport", "web"]),
    ];
    for (name, allowed) in arrows {
        let needs = dependencies(name);
        let ours: Vec<&str> = needs.iter().filter_map(|dependency| dependency.strip_prefix("drover-")).collect();
        assert_eq!(ours, allowed, "{name}");
    }
    for linked in ["drover_sidecar", "drover_host", "drover_transport"] {
        let mut users = sources(&repository().join("cli/src"));
        users.retain(|(_, text)| text.contains(linked));
        assert_eq!(users.iter().map(|(path, _)| path.file_name().unwrap()).collect::<Vec<_>>(), ["main.rs"]);
    }
}

#[test]
fn neither_the_host_nor_the_sidecar_knows_an_agent_by_name() {
    let names: Vec<String> =
        drover_capabilities::builtin().iter().map(|manifest| format!("\"{}\"", manifest.name)).collect();
    for (path, text) in ["host/src", "sidecar/src", "transport/src", "client/src", "web/src", "cli/src"]
        .into_iter()
        .flat_map(|dir| sources(&repository().join(dir)))
    {
        // These start the fake agent, and decide nothing by it.
        let may_start_fake = ["demo", "simulation"].iter().any(|part| path.to_string_lossy().contains(part));
        // There it is the command `drover shell`, or the language.
        let may_say_shell = ["cli/src/editor", "cli/src/ui"].iter().any(|part| path.to_string_lossy().contains(part));
        let is_excused = |name: &str| may_start_fake && name == "\"fake\"" || may_say_shell && name == "\"shell\"";
        let found = names.iter().find(|&name| text.contains(name) && !is_excused(name));
        assert!(
            found.is_none() && ["Wire::A", "Wire::C"].iter().all(|wire| !text.contains(wire)),
            "{}: {found:?}",
            path.display()
        );
    }
}
