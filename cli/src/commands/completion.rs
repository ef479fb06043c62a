//! Shell completions. clap's script knows the commands and flags, and asks `complete-name` for the names that only the
//! host knows.

use std::time::Duration;

use clap::{ArgMatches, CommandFactory};
use clap_complete::Shell;
use drover_client::Client;
use drover_protocol::Result;
use drover_protocol::host::{List, Profiles, RemovedLanes};
use drover_system::home::Home;

use super::place::agents_on;
use super::{Cli, Context, Exit};
use crate::console;

/// Longer than a host waits for its links.
const TIMEOUT: Duration = Duration::from_secs(3);
/// Stands for the word at the cursor while the line is parsed.
const CURSOR: &str = "\u{1}";

const FUNCTION_START: &str = "_drover() {\n";
const IN_BASH: &str = r#"    local names
    if names=$("$1" complete-name -- "${COMP_WORDS[@]:0:COMP_CWORD+1}" 2>/dev/null); then
        COMPREPLY=($names)
        return 0
    fi
"#;
const IN_ZSH: &str = r#"    local names
    if names=$("${words[1]}" complete-name -- "${(@)words[1,CURRENT]}" 2>/dev/null); then
        compadd -- ${(f)names}
        return
    fi
"#;
const IN_FISH: &str = r#"function __drover_names
    set -l current (commandline -ct)
    drover complete-name -- (commandline -opc) "$current" 2>/dev/null
end
complete -c drover -f -n '__drover_names >/dev/null' -a '(__drover_names)'
complete -c drover -x -l on -l to -l in -l agent -n '__drover_names >/dev/null' -a '(__drover_names)'
"#;

#[derive(clap::Args)]
pub struct ScriptArgs {
    /// The shell that will read the script
    shell: Shell,
}

#[derive(clap::Args)]
pub struct NameArgs {
    /// The command line, up to the word at the cursor
    #[arg(last = true)]
    words: Vec<String>,
}

#[derive(Debug, PartialEq)]
enum Kind {
    Session,
    SessionOrRun,
    Asker,
    Restorable,
    Machine,
    Agent,
    Run,
}

pub fn script(ScriptArgs { shell }: ScriptArgs) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "drover", &mut script);
    let script = String::from_utf8_lossy(&script);
    let asking_first = |lines: &str| script.replacen(FUNCTION_START, &format!("{FUNCTION_START}{lines}"), 1);
    console::print(&match shell {
        Shell::Bash => asking_first(IN_BASH),
        Shell::Zsh => asking_first(IN_ZSH),
        Shell::Fish => format!("{script}{IN_FISH}"),
        _ => script.into_owned(),
    });
    Ok(0)
}

/// Prints the names that the last word may become. Exits with 1 if that word is no name.
pub async fn names(context: &Context, NameArgs { mut words }: NameArgs) -> Exit {
    let typed = words.pop().unwrap_or_default();
    let Some(kind) = kind_after(words).filter(|_| !typed.starts_with('-')) else { return Ok(1) };
    let Ok(names) = tokio::time::timeout(TIMEOUT, names_of(&kind, &context.client.home)).await else { return Ok(0) };
    let mut names = names?;
    // A box may call its session anything, and the shell takes these unquoted.
    names.retain(|name| {
        name.starts_with(&typed) && name.chars().all(|it| it.is_alphanumeric() || "-_./@+".contains(it))
    });
    names.sort();
    names.dedup();
    names.iter().for_each(|name| console::print(&format!("{name}\n")));
    Ok(0)
}

fn kind_after(mut words: Vec<String>) -> Option<Kind> {
    words.push(CURSOR.to_owned());
    let parsed = Cli::command().ignore_errors(true).try_get_matches_from(words).ok()?;
    let commands: Vec<(&str, &ArgMatches)> =
        std::iter::successors(parsed.subcommand(), |(_, it)| it.subcommand()).collect();
    let (_, matches) = commands.last()?;
    let is_at_cursor =
        |id: &&clap::Id| matches.get_raw(id.as_str()).is_some_and(|mut values| values.any(|it| it == CURSOR));
    let path: Vec<&str> = commands.iter().map(|(name, _)| *name).collect();
    Some(match (&path[..], matches.ids().find(is_at_cursor)?.as_str()) {
        (["restore"], "session") => Kind::Restorable,
        (["wait"], "sessions") => Kind::SessionOrRun,
        (["machine", "rm" | "connect" | "upgrade" | "release"], "name") | (["move" | "rescue"], "to") | (_, "on") => {
            Kind::Machine
        }
        (["handoff"], "to") | (_, "agent") => Kind::Agent,
        (_, "session" | "sessions") => Kind::Session,
        (_, "ask") => Kind::Asker,
        (_, "run") => Kind::Run,
        _ => return None,
    })
}

async fn names_of(kind: &Kind, home: &Home) -> Result<Vec<String>> {
    let mut client = Client::new(home.clone());
    let all = client.call(&List {}).await?;
    let sessions = all.sessions.into_iter().filter(|session| session.archived == (*kind == Kind::Restorable));
    let runs = all.workflows.into_iter().map(|run| run.name);
    Ok(match kind {
        Kind::Session => sessions.map(|session| session.name).collect(),
        Kind::SessionOrRun => sessions.map(|session| session.name).chain(runs).collect(),
        Kind::Asker => sessions.filter(|session| !session.asks.is_empty()).map(|session| session.name).collect(),
        Kind::Restorable => {
            let removed = client.call(&RemovedLanes {}).await?.into_iter().map(|lane| lane.name);
            sessions.map(|session| session.name).chain(removed).collect()
        }
        Kind::Machine => all.machines.into_iter().map(|machine| machine.name).collect(),
        Kind::Run => runs.collect(),
        Kind::Agent => {
            let agents = client.call(&agents_on(Some(drover_protocol::ids::LOCAL.to_owned()), None)).await?;
            let profiles = client.call(&Profiles {}).await?.into_iter().map(|profile| profile.name);
            agents.into_iter().map(|agent| agent.info.agent).chain(profiles).collect()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_of_name_follows_from_the_place() {
        let table = [
            ("send", Some(Kind::Session)),
            ("send ewe", None),
            ("--json rm --force ewe", Some(Kind::Session)),
            ("run", Some(Kind::Agent)),
            ("run fake hi --on", Some(Kind::Machine)),
            ("move ewe --to", Some(Kind::Machine)),
            ("handoff ewe --to", Some(Kind::Agent)),
            ("agent install", Some(Kind::Agent)),
            ("machine rm", Some(Kind::Machine)),
            ("machine add", None),
            ("workflow show", Some(Kind::Run)),
            ("allow", Some(Kind::Asker)),
            ("machine", None),
        ];
        for (line, kind) in table {
            assert_eq!(kind_after(format!("drover {line}").split(' ').map(str::to_owned).collect()), kind, "{line}");
        }
    }
}
