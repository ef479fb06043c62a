//! The logic does no I/O. It may name only what is listed here, so a new way to do I/O fails without being foreseen.

use std::collections::BTreeSet;

use super::dependencies;
use super::imports::{self, is_within};

/// By crate: its modules that are logic.
const LOGIC: [(&str, &[&str]); 6] = [
    ("protocol", &["crate"]),
    ("capabilities", &["crate"]),
    ("providers", &["crate"]),
    ("sidecar", &["crate::session"]),
    (
        "host",
        &[
            "crate::machines::state",
            "crate::authority::access",
            "crate::authority::logic",
            "crate::features::workflows::run",
        ],
    ),
    ("cli", &["crate::show"]),
];

/// The crates, modules and items that reach no file, socket, process, clock or environment.
const PURE: &[&str] = &[
    "anstyle",
    "base64",
    "drover_capabilities",
    "drover_protocol",
    "drover_providers",
    "jsonc_parser",
    "memchr",
    "regex_lite",
    "schemars",
    "serde",
    "serde_json",
    "shlex",
    "similar",
    "toml",
    "unicode_width",
    "vt100",
    "std::array",
    "std::borrow",
    "std::cmp",
    "std::collections",
    "std::error",
    "std::fmt",
    "std::iter",
    "std::marker",
    "std::mem",
    "std::num",
    "std::ops",
    "std::result",
    "std::slice",
    "std::str",
    "std::sync::Arc",
    "std::sync::LazyLock",
    "std::time::Duration",
    // Types of errors, and readers of bytes in memory.
    "std::io::Cursor",
    "std::io::Error",
    "std::io::ErrorKind",
    "std::io::Read",
    "std::io::Take",
    "std::path::Component",
    "std::path::Path",
    "std::path::PathBuf",
    // Constants and pure functions that stand beside I/O.
    "crate::store::WriteOutcome",
    "crate::store::copy_events",
    "anstream::adapter",
    "crate::sessions::tighter",
    "drover_system::clock::derived_id",
    "drover_system::clock::is_id",
    "drover_system::hash::of_bytes",
    "drover_system::process::APART_MARKER",
    "drover_system::process::FIXTURE_MARKER",
    "drover_system::process::SESSION_MARKER",
    "ulid::Ulid::from_parts",
    // The trait through which a machine's logic is given its storage, and what passes through it.
    "crate::store::OutboxEntry",
    "crate::store::ResolvedAsk",
    "crate::store::Storage",
    "crate::store::Stored",
    "crate::store::Write",
];

/// The methods of `Path`, and the macros, that do I/O with no import of their own.
const IMPURE: &[&str] = &[
    "canonicalize",
    "exists",
    "is_dir",
    "is_file",
    "is_symlink",
    "metadata",
    "read_dir",
    "read_link",
    "symlink_metadata",
    "try_exists",
    "dbg!",
    "eprint!",
    "eprintln!",
    "include!",
    "print!",
    "println!",
];

/// `roots` are the names that a path into another crate can start with.
fn impure(paths: &BTreeSet<String>, roots: &[String], logic: &[&str]) -> Vec<String> {
    let is_impure = |path: &&String| {
        let is_named = IMPURE.iter().any(|name| path.rsplit(['.', ':']).next() == Some(name));
        let is_absolute = roots.iter().any(|root| is_within(path, root));
        is_named || (is_absolute && !PURE.iter().chain(logic).any(|pure| is_within(path, pure)))
    };
    paths.iter().filter(is_impure).cloned().collect()
}

fn roots(name: &str) -> Vec<String> {
    let crates = dependencies(name).into_iter().map(|dependency| dependency.replace('-', "_"));
    crates.chain(["crate", "std", "core", "alloc"].map(String::from)).collect()
}

#[test]
fn the_logic_does_no_io() {
    let mut found = Vec::new();
    for (name, logic) in LOGIC {
        let imports = imports::of_crate(name);
        assert!(logic.iter().all(|module| imports.contains_key(*module)), "one of {logic:?} is not in {name}");
        for (module, paths) in imports.iter().filter(|(module, _)| logic.iter().any(|it| is_within(module, it))) {
            found.extend(impure(paths, &roots(name), logic).iter().map(|path| format!("{name}: {module} uses {path}")));
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn io_is_found_however_it_is_written() {
    let disguises = [
        "use std::{fs, io};",
        "use std::{collections::HashMap, net as quiet};",
        "use std as other;",
        "use std::*;",
        "use std::io;",
        "extern crate std as other;",
        "use tokio::time;",
        "use drover_system::clock;",
        "use super::super::keeper::Keeper;",
        "fn f() { ::std::env::var(\"HOME\"); }",
        "fn f() { std::time::Instant::now(); }",
        "fn f() { format!(\"{:?}\", std::process::id()); }",
        "fn f(path: &Path) -> bool { path.exists() }",
        "fn f(path: &Path) { assert!(path.is_dir()); }",
        "fn f(path: &Path) -> bool { Path::exists(path) }",
        "fn f() { println!(); }",
        "#[test] fn first() {} fn after_a_test() { std::fs::read(\"x\"); }",
    ];
    let check = |text| impure(&imports::of_text("crate::session::turn", text), &roots("sidecar"), &["crate::session"]);
    for text in disguises {
        assert_ne!(check(text), [""; 0], "{text}");
    }
    assert_eq!(check("use std::{collections::HashMap, fmt}; use super::Session;"), [""; 0]);
}
