//! Reads ssh config files: which options hold for one destination.
//!
//! The libraries would connect to the wrong place. `ssh2-config` 0.9 applies the options of a `Match` block to the
//! `Host` above it, and misses a quoted `Host` pattern. `russh-config` 0.58 refuses a file that starts with `Include`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use drover_protocol::{Code, Error, Result};
use drover_system::files;

use drover_protocol::text::pattern;

const MAX_INCLUDE_DEPTH: usize = 16;

pub struct Options {
    /// The host as the user wrote it.
    pub alias: String,
    pub home: PathBuf,
    /// By lowercase name, every value as written. The first one counts, unless the option is a list.
    values: HashMap<String, Vec<String>>,
    /// Where a `Match` was passed over, since it asks what this reader can't tell.
    pub skipped: Vec<String>,
}

impl Options {
    pub fn new(alias: &str, home: PathBuf) -> Self {
        Self { alias: alias.to_owned(), home, values: HashMap::new(), skipped: Vec::new() }
    }

    pub fn add(&mut self, name: &str, value: &str) {
        // Of these two, whichever comes first wins.
        let is_proxy = |name: &str| ["proxyjump", "proxycommand"].contains(&name);
        if !(is_proxy(name) && self.values.keys().any(|name| is_proxy(name))) {
            self.values.entry(name.to_owned()).or_default().push(value.to_owned());
        }
    }

    pub fn raw(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.first().map(String::as_str)
    }

    pub fn word(&self, name: &str) -> Option<String> {
        words(self.raw(name)?).into_iter().next()
    }

    /// The first word of each time that the option is given.
    pub fn each(&self, name: &str) -> Vec<String> {
        self.values.get(name).into_iter().flatten().filter_map(|value| words(value).into_iter().next()).collect()
    }

    pub fn host_name(&self) -> String {
        self.word("hostname").map_or_else(|| self.alias.clone(), |name| name.replace("%h", &self.alias)).to_lowercase()
    }

    /// Reads `file`, or else the user's config and then the system's.
    pub fn read(&mut self, file: Option<&Path>) -> Result<()> {
        let own = self.home.join(".ssh");
        let system = Path::new("/etc/ssh");
        if let Some(file) = file {
            fs::metadata(file).map_err(|cause| unreadable(file, &cause))?;
            return self.read_file(file, &own, 0);
        }
        self.read_file(&own.join("config"), &own, 0)?;
        self.read_file(&system.join("ssh_config"), system, 0)
    }

    /// A relative `Include` starts at `base`.
    fn read_file(&mut self, file: &Path, base: &Path, depth: usize) -> Result<()> {
        let text = match fs::read(file) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(cause) if [io::ErrorKind::NotFound, io::ErrorKind::IsADirectory].contains(&cause.kind()) => {
                return Ok(());
            }
            Err(cause) => return Err(unreadable(file, &cause)),
        };
        let mut applies = true;
        for (index, line) in text.trim_start_matches('\u{feff}').lines().map(str::trim).enumerate() {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let place = format!("{}:{}", file.display(), index + 1);
            let bad = |cause: &str| Error::new(Code::BadFile, format!("{place}: {cause}")).hint("correct that line");
            let (name, value) = line.split_at(line.find([' ', '\t', '=']).unwrap_or(line.len()));
            let value = value.trim_start().strip_prefix('=').unwrap_or(value).trim_start();
            match name.to_lowercase().as_str() {
                _ if value.is_empty() => return Err(bad(&format!("{name} has no value"))),
                "host" => applies = pattern::fits_list(words(value).iter().map(String::as_str), &self.alias),
                "match" => {
                    let verdict = self.matches(&words(value));
                    if verdict.is_none() {
                        self.skipped.push(place);
                    }
                    applies = verdict == Some(true);
                }
                _ if !applies => {}
                "include" if depth == MAX_INCLUDE_DEPTH => return Err(bad("Include goes round in a circle")),
                "include" => {
                    for word in words(value) {
                        for included in glob(&base.join(self.with_home(&word))) {
                            self.read_file(&included, base, depth + 1)?;
                        }
                    }
                }
                name => self.add(name, value),
            }
        }
        Ok(())
    }

    fn matches(&self, criteria: &[String]) -> Option<bool> {
        let mut criteria = criteria.iter();
        while let Some(criterion) = criteria.next() {
            let mut fits = |name: &str| Some(pattern::fits_list(criteria.next()?.split(','), name));
            let holds = match criterion.trim_start_matches('!').to_lowercase().as_str() {
                "all" => true,
                "host" => fits(&self.host_name())?,
                "originalhost" => fits(&self.alias)?,
                _ => return None,
            };
            if holds == criterion.starts_with('!') {
                return Some(false);
            }
        }
        Some(true)
    }

    pub fn with_home(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/").map_or_else(|| path.into(), |rest| self.home.join(rest))
    }
}

pub fn words(value: &str) -> Vec<String> {
    shlex::Shlex::new(value).collect()
}

fn glob(path: &Path) -> Vec<PathBuf> {
    path.iter().fold(vec![PathBuf::new()], |found, part| {
        let wanted = part.to_string_lossy();
        if !wanted.contains(['*', '?']) {
            return found.iter().map(|dir| dir.join(part)).collect();
        }
        let fits = |name: &String| pattern::fits(&wanted, name) && name.starts_with('.') == wanted.starts_with('.');
        found.iter().flat_map(|dir| files::names_in(dir).into_iter().filter(fits).map(|name| dir.join(name))).collect()
    })
}

fn unreadable(file: &Path, cause: &io::Error) -> Error {
    Error::new(Code::BadFile, format!("can't read {}: {cause}", file.display()))
        .hint("check the path of the ssh config")
}
