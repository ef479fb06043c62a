//! The modules of `protocol` import one way.

use super::imports::{self, Imports, is_within};

/// Each imports only from those after it.
const ORDER: [&str; 12] =
    ["host", "sidecar", "commands", "broker", "wire", "text", "session", "config", "domain", "format", "ids", "error"];

/// Without the old paths, which lead everywhere.
fn protocol() -> Imports {
    let mut imports = imports::of_crate("protocol");
    imports.retain(|module, _| module != "crate" && !is_within(module, "crate::deprecated"));
    for paths in imports.values_mut() {
        paths.retain(|path| !is_within(path, "crate::deprecated"));
    }
    imports
}

/// `None` for another crate's path, and for a type or a constant at the root.
fn rank(path: &str) -> Option<usize> {
    let group = path.strip_prefix("crate::")?.split("::").next().filter(|name| name.starts_with(char::is_lowercase))?;
    Some(ORDER.iter().position(|known| *known == group).unwrap_or_else(|| panic!("{path} has no place in ORDER")))
}

#[test]
fn each_group_imports_only_from_those_below_it() {
    let imports = protocol();
    assert!(imports["crate::wire::frame"].contains("crate::session::event::Event"));
    for (module, paths) in &imports {
        let own = rank(module).unwrap();
        let upward: Vec<_> = paths.iter().filter(|path| rank(path).is_some_and(|other| other < own)).collect();
        assert!(upward.is_empty(), "{module} imports {upward:?}");
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(imports::circle(&protocol()), None);
}
