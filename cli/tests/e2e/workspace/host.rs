//! The modules of `host` import one way.

use super::imports::{self, is_within};

/// Each imports only from those after it. The last five are small tools that any layer may use.
const LAYERS: [&str; 12] = [
    "relocation",
    "server",
    "features",
    "authority",
    "sessions",
    "machines",
    "store",
    "changes",
    "keyed_mutex",
    "names",
    "service",
    "tasks",
];

/// Each imports only from those after it. The last five are shared by the features.
const FEATURES: [&str; 25] = [
    "doctor",
    "host_status",
    "schedules",
    "devices",
    "machine_setup",
    "on_demand",
    "overview",
    "waiting",
    "workflows",
    "delegation",
    "control",
    "lanes",
    "access",
    "agents",
    "notify",
    "ports",
    "logs",
    "search",
    "titles",
    "launch",
    "tool_call",
    "command_context",
    "output",
    "layers",
    "warnings",
];

/// Each import by a child of `parent` of one that stands before it in `order`.
fn upward_imports(parent: &str, order: &[&str]) -> Vec<String> {
    let rank = |path: &str| {
        let child = path.strip_prefix(parent)?.strip_prefix("::")?.split("::").next()?;
        // What the parent itself declares is above all of its children.
        Some(order.iter().position(|known| *known == child).map_or(0, |position| position + 1))
    };
    let mut upward = Vec::new();
    for (module, paths) in imports::of_crate("host") {
        let Some(own) = rank(&module) else { continue };
        assert_ne!(own, 0, "{module} has no place in the order");
        for path in paths {
            if path == parent || rank(&path).is_some_and(|other| other < own) {
                upward.push(format!("{module} imports {path}"));
            }
        }
    }
    upward
}

#[test]
fn each_layer_imports_only_from_those_below_it() {
    assert_eq!(upward_imports("crate", &LAYERS), [""; 0]);
    let mut reversed = LAYERS;
    reversed.reverse();
    assert!(upward_imports("crate", &reversed).iter().any(|found| found.starts_with("crate::server")));
}

#[test]
fn each_feature_imports_only_from_those_below_it() {
    assert_eq!(upward_imports("crate::features", &FEATURES), [""; 0]);
}

#[test]
fn the_host_has_no_terminal_code() {
    let terminal = ["anstream", "anstyle", "clap", "indicatif", "print!", "println!", "std::io::stdin"];
    for (module, paths) in imports::of_crate("host") {
        let found: Vec<_> = paths.iter().filter(|path| terminal.iter().any(|name| is_within(path, name))).collect();
        assert!(found.is_empty(), "{module} uses {found:?}");
    }
}
