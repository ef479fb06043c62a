//! The invariants of `docs/architecture.md` that a machine can check.

mod imports;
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
        let manifest = fs::read_to_string(repository().join(name).join("Cargo.toml")).unwrap();
        let needs = manifest.split("[dependencies]").nth(1).unwrap().split("\n[").next().unwrap();
        let ours: Vec<&str> =
            needs.lines().filter_map(|line| line.strip_prefix("drover-")?.split(['.', ' ']).next()).collect();
        assert_eq!(ours, allowed, "{name}");
    }
    for linked in ["drover_sidecar", "drover_host", "drover_transport"] {
        let mut users = sources(&repository().join("cli/src"));
        users.retain(|(_, text)| text.contains(linked));
        assert_eq!(users.iter().map(|(path, _)| path.file_name().unwrap()).collect::<Vec<_>>(), ["main.rs"]);
    }
}

#[test]
fn the_logic_does_no_io() {
    for dir in [
        "protocol/src",
        "capabilities/src",
        "providers/src",
        "sidecar/src/session",
        "host/src/station",
        "host/src/access",
        "host/src/authority",
        "cli/src/show",
        "host/src/workflow",
    ] {
        for (path, text) in sources(&repository().join(dir))
            .into_iter()
            .filter(|(path, _)| !path.to_string_lossy().contains("simulation"))
        {
            let found =
                ["std::fs", "std::net", "std::process", "tokio", "::now("].into_iter().find(|io| text.contains(io));
            assert_eq!(found, None, "{}", path.display());
        }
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
        let found = names.iter().find(|&name| text.contains(name) && !(may_start_fake && name == "\"fake\""));
        assert!(
            found.is_none() && ["Wire::A", "Wire::C"].iter().all(|wire| !text.contains(wire)),
            "{}: {found:?}",
            path.display()
        );
    }
}
