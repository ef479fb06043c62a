//! Finds the paths that a crate's source files name, outside their tests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

/// By a file's module, such as `crate::wire::mux`: the paths that it names. `self` and `super` are resolved, and groups
/// are spelled out, so `use std::{fs, io}` gives `std::fs` and `std::io`. A method that it calls stands as `.name`,
/// and a macro as `name!`.
pub type Imports = BTreeMap<String, BTreeSet<String>>;

/// Follows the `mod` declarations from the `lib.rs` or `main.rs` of the crate in this folder of the repository.
pub fn of_crate(name: &str) -> Imports {
    let folder = crate::rig::repository().join(name).join("src");
    let root = ["lib.rs", "main.rs"].map(|file| folder.join(file)).into_iter().find(|file| file.exists());
    let mut imports = Imports::new();
    scan(&root.unwrap(), &folder, vec!["crate".to_owned()], &mut imports);
    imports
}

pub fn of_text(module: &str, text: &str) -> BTreeSet<String> {
    Scanner::read(module.split("::").map(String::from).collect(), text).paths
}

fn scan(file: &Path, folder: &Path, module: Vec<String>, imports: &mut Imports) {
    let found = Scanner::read(module.clone(), &fs::read_to_string(file).unwrap());
    imports.insert(module.join("::"), found.paths);
    for child in found.children {
        let folder = child[module.len()..].iter().fold(folder.to_owned(), |folder, name| folder.join(name));
        let file = [folder.with_extension("rs"), folder.join("mod.rs")].into_iter().find(|file| file.exists());
        scan(&file.unwrap(), &folder, child, imports);
    }
}

/// Whether `path` is `module`, or something inside it.
pub fn is_within(path: &str, module: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// Files that import each other in a circle, if there are any. The crate's root doesn't count.
pub fn circle(imports: &Imports) -> Option<Vec<&str>> {
    let file_of = |path: &String| imports.keys().filter(|module| is_within(path, module)).max_by_key(|it| it.len());
    let mut needs: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (module, paths) in imports.iter().filter(|(module, _)| *module != "crate") {
        needs.insert(module, paths.iter().filter_map(file_of).filter(|it| *it != module).map(String::as_str).collect());
    }
    // Once no file is left that needs none of the others, following imports has to lead back to one of them.
    while let Some((&done, _)) = needs.iter().find(|(_, needed)| needed.iter().all(|it| !needs.contains_key(it))) {
        needs.remove(done);
    }
    let mut trail = vec![*needs.keys().next()?];
    loop {
        let next = *needs[trail.last()?].iter().find(|it| needs.contains_key(*it))?;
        if let Some(start) = trail.iter().position(|seen| *seen == next) {
            return Some(trail.split_off(start));
        }
        trail.push(next);
    }
}

#[derive(Default)]
struct Scanner {
    module: Vec<String>,
    paths: BTreeSet<String>,
    /// The modules that it declares, and that have files of their own.
    children: Vec<Vec<String>>,
}

impl Scanner {
    fn read(module: Vec<String>, text: &str) -> Self {
        let mut scanner = Self { module, ..Self::default() };
        scanner.visit_file(&syn::parse_file(text).unwrap());
        scanner
    }

    fn add(&mut self, written: &[String]) {
        let is_relative = written.first().is_some_and(|first| first == "self" || first == "super");
        let mut path = if is_relative { self.module.clone() } else { Vec::new() };
        for segment in written.iter().filter(|segment| *segment != "self") {
            if segment == "super" {
                path.pop();
            } else {
                path.push(segment.clone());
            }
        }
        self.paths.insert(path.join("::"));
    }

    fn add_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            UseTree::Name(name) => self.add(&with(&name.ident)),
            UseTree::Rename(rename) => self.add(&with(&rename.ident)),
            UseTree::Glob(_) => self.add(prefix),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_tree(prefix, item)),
        }
    }

    /// A macro's arguments are not parsed, so this takes each run of names with `::` between them.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut path = Vec::new();
        let mut colons = 0;
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        for window in tokens.windows(3) {
            match window {
                [TokenTree::Punct(dot), TokenTree::Ident(name), TokenTree::Group(_)] if dot.as_char() == '.' => {
                    self.paths.insert(format!(".{name}"));
                }
                [TokenTree::Ident(name), TokenTree::Punct(mark), TokenTree::Group(_)] if mark.as_char() == '!' => {
                    self.paths.insert(format!("{name}!"));
                }
                _ => {}
            }
        }
        for token in tokens.into_iter().map(Some).chain([None]) {
            if matches!(&token, Some(TokenTree::Punct(mark)) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            if std::mem::take(&mut colons) != 2 || !matches!(token, Some(TokenTree::Ident(_))) {
                if path.len() > 1 {
                    self.add(&path);
                }
                path.clear();
            }
            match token {
                Some(TokenTree::Ident(name)) => path.push(name.to_string()),
                Some(TokenTree::Group(group)) => self.add_tokens(group.stream()),
                _ => {}
            }
        }
    }
}

fn is_for_tests(attribute: &Attribute) -> bool {
    let is_cfg_test = |list: &syn::MetaList| list.path.is_ident("cfg") && list.tokens.to_string() == "test";
    attribute.path().is_ident("test") || attribute.meta.require_list().is_ok_and(is_cfg_test)
}

impl Visit<'_> for Scanner {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(syn::ItemMod { attrs, .. })
            | Item::Fn(syn::ItemFn { attrs, .. })
            | Item::Impl(syn::ItemImpl { attrs, .. })
            | Item::Use(syn::ItemUse { attrs, .. })
                if attrs.iter().any(is_for_tests) => {}
            Item::ExternCrate(import) => self.add(&[import.ident.to_string()]),
            Item::Use(import) => self.add_tree(&[], &import.tree),
            Item::Mod(module) => {
                self.module.push(module.ident.to_string());
                if module.content.is_none() {
                    self.children.push(self.module.clone());
                }
                visit::visit_item_mod(self, module);
                self.module.pop();
            }
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.add(&path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>());
        }
        visit::visit_path(self, path);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        self.paths.insert(format!(".{}", call.method));
        visit::visit_expr_method_call(self, call);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.paths.insert(format!("{}!", call.path.segments.last().unwrap().ident));
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }
}

#[test]
fn a_path_is_found_however_it_is_written() {
    let text = r#"
        use std::{fs, io::{self as raw, Read}};
        use super::super::up::*;
        mod inner { fn f(_: super::Own) { println!("std::env", crate::a::b()); } }
        #[cfg(test)] mod tests { use std::net; }
    "#;
    let found = of_text("crate::x::y", text);
    let expected = ["crate::a::b", "crate::up", "crate::x::y::Own", "println!", "std::fs", "std::io", "std::io::Read"];
    assert_eq!(found, expected.map(String::from).into());
}

#[test]
fn a_circle_is_named_without_the_files_that_only_lead_to_it() {
    let imports = |last: &str| -> Imports {
        let files = [("crate::a", "crate::b::B"), ("crate::b", "crate::c::C"), ("crate::c", last)];
        files.map(|(module, path)| (module.to_owned(), [path.to_owned()].into())).into()
    };
    assert_eq!(circle(&imports("crate::b::B")), Some(vec!["crate::b", "crate::c"]));
    assert_eq!(circle(&imports("std::fmt")), None);
}
