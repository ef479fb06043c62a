//! Keeps the written pages true: their commands and files parse, and their links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use clap::error::ErrorKind;
use drover_capabilities::Manifest;
use drover_protocol::config::project::Project;
use drover_protocol::config::scenario::Scenario;
use drover_protocol::config::workflow::Workflow;
use drover_protocol::domain::mcp;
use drover_protocol::format::toml_file;

use crate::commands::Cli;

struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        let fenced = self.text.split("```").skip(1).step_by(2);
        fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
    }

    fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split("```").step_by(2)
    }

    /// Whether a heading has this anchor on GitHub.
    fn has_anchor(&self, anchor: &str) -> bool {
        let headings = self.prose().flat_map(str::lines).filter(|line| line.starts_with('#'));
        let words = headings.map(|line| line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-"));
        words.map(|it| it.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")).any(|it| it == anchor)
    }
}

fn pages() -> Vec<Page> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let manual = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let manual = manual.filter(|path| path.extension().is_some_and(|it| it == "md"));
    [root.join("README.md"), root.join("CONTRIBUTING.md")].into_iter().chain(manual).map(Page::read).collect()
}

/// Runs `check` on each page. It gives the outcome of each thing that it has found there.
fn check_pages(at_least: usize, check: impl Fn(&Page) -> Vec<Result<(), String>>) {
    let mut count = 0;
    let mut faults = Vec::new();
    for page in pages() {
        let outcomes = check(&page);
        count += outcomes.len();
        faults.extend(outcomes.into_iter().filter_map(Result::err).map(|it| format!("{}: {it}", page.path.display())));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(count >= at_least, "only {count} were found");
}

/// Each call of drover in a line of shell, which may be `NAME=$(…)`.
fn calls(line: &str) -> Vec<Vec<String>> {
    let line = line.split_once("=$(").map_or(line, |(_, inner)| inner.trim_end_matches(')'));
    let words = shlex::split(line).unwrap_or_else(|| panic!("a quote is open in: {line}"));
    let commands = words.split(|word| ["|", "||", "&&", ">"].contains(&word.as_str()));
    commands.filter(|words| words.first().is_some_and(|first| first == "drover")).map(<[_]>::to_vec).collect()
}

fn parse(words: Vec<String>, is_fault: fn(ErrorKind) -> bool) -> Result<(), String> {
    match Cli::try_parse_from(&words) {
        Err(error) if is_fault(error.kind()) => Err(format!("{}\n{error}", words.join(" "))),
        _ => Ok(()),
    }
}

#[test]
fn each_command_in_a_shell_block_parses() {
    check_pages(80, |page| {
        let calls = page.blocks("sh").flat_map(str::lines).flat_map(calls);
        calls.map(|words| parse(words, |kind| kind != ErrorKind::DisplayHelp)).collect()
    });
}

/// A sentence may leave arguments out, or put a placeholder for one.
#[test]
fn each_command_and_flag_in_a_sentence_exists() {
    check_pages(30, |page| {
        let spans = page.prose().flat_map(|prose| prose.split('`').skip(1).step_by(2));
        let calls = spans.filter(|span| span.starts_with("drover ")).flat_map(|it| calls(&it.replace(['[', ']'], "")));
        let is_unknown = |kind| matches!(kind, ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument);
        calls.map(|words| parse(words, is_unknown)).collect()
    });
}

#[test]
fn each_file_in_a_block_parses() {
    let toml = |bytes: &[u8]| {
        let has = |key| toml_file::keys(bytes).iter().any(|(found, _)| found == key);
        if has("/turn") {
            Scenario::parse("a scenario", bytes).map(drop)
        } else if has("/step") {
            Workflow::parse("a workflow", bytes).map(drop)
        } else if has("/binary") {
            Manifest::written("a manifest", bytes).map(drop)
        } else {
            Project::parse("a project file", bytes).map(drop)
        }
    };
    check_pages(10, |page| {
        let servers = page.blocks("json").filter(|block| block.contains("mcpServers"));
        let servers = servers.map(|block| mcp::parse("a list of servers", block.as_bytes()).map(drop));
        let files = page.blocks("toml").map(|block| toml(block.as_bytes())).chain(servers);
        files.map(|parsed| parsed.map_err(|error| error.message)).collect()
    });
}

#[test]
fn each_relative_link_leads_to_a_file_and_its_heading() {
    check_pages(50, |page| {
        let links = page.prose().flat_map(|prose| prose.split("](").skip(1)).filter_map(|rest| rest.split(')').next());
        let follow = |link: &str| {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.path.clone() } else { page.path.parent().unwrap().join(file) };
            let is_there = path.exists() && (anchor.is_empty() || Page::read(path).has_anchor(anchor));
            is_there.then_some(()).ok_or_else(|| format!("{link} leads nowhere"))
        };
        links.filter(|link| !link.contains("://")).map(follow).collect()
    });
}
