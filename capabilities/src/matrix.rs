//! The generated part of `docs/agents.md`.

use drover_protocol::domain::agent::Flag;

use crate::{Manifest, builtin};

fn meaning(flag: Flag) -> &'static str {
    match flag {
        Flag::Structured => "text, tool calls, diffs and usage come as events",
        Flag::CanAsk => "asks before it edits or runs",
        Flag::CanResume => "`send` after `stop` goes on with the conversation",
        Flag::CanSteer => "`send --now`",
        Flag::AcceptsImages => "`--attach` of an image",
        Flag::TakesEffort => "`--effort`",
        Flag::CanBranch => "`branch`; unless it is whole, also `branch --turn` and `rewind`",
        Flag::RestoresFiles => "`rewind --files`",
        Flag::CanSwitchAccounts => "`set --account`",
        Flag::HasPlanLimits => "plan limits in `limits`, and `--on-limit wait`",
        Flag::ListsModels => "`agent models`",
        Flag::HasSlashCommands => "`agent commands`, and prompts like `/name`",
        Flag::AsksQuestions => "asks of the kind `question`",
        Flag::ProposesPlans => "asks of the kind `plan`",
        Flag::KeepsTodos => "its to-do list comes as `TodoWrite`",
        Flag::ReportsExitCodes => "a failed command has `tool_use_result.exit_code`",
        Flag::ShowsToolImages => "images in tool results",
        Flag::LinksSubagents => "a subagent's work has `parent_tool_use_id`",
        Flag::TakesMcpServers => "`--mcp-config` and `mcp`",
        Flag::CanAdopt => "`adopt`",
        Flag::HasAccounts => "`account add` and `--account`",
        Flag::ReadsSkills => "`skill add`",
        Flag::CanMove => "`move`",
    }
}

/// Markdown tables of the flags and the modes of the built-in agents.
pub fn matrix() -> String {
    let agents: Vec<_> = builtin().iter().filter(|agent| !agent.is_bundled() && !agent.is_terminal()).collect();
    let row = |first: &str, cell: &dyn Fn(&Manifest) -> String, last: &str| {
        format!("| {first} | {} | {last} |\n", agents.iter().map(|agent| cell(agent)).collect::<Vec<_>>().join(" | "))
    };
    let mut text = row("flag", &|agent| agent.name.clone(), "what it gives") + &row("---", &|_| ":---:".into(), "---");
    text += &row("tested on", &|agent| agent.verified_against.clone().unwrap_or_else(|| "unverified".into()), "");
    for flag in Flag::ALL {
        let mark = |agent: &Manifest| match flag {
            _ if !agent.capabilities.has(flag) => "–".to_owned(),
            Flag::CanBranch if agent.require_partial_copies("").is_err() => "whole".to_owned(),
            _ => "yes".to_owned(),
        };
        text += &row(&format!("`{}`", flag.name()), &mark, meaning(flag));
    }
    text += "\n| agent | `--mode` | what it does |\n| --- | --- | --- |\n";
    for agent in agents {
        for mode in agent.mode_help() {
            text += &format!("| {} | `{}` | {} |\n", agent.name, mode.names.join("`, `"), mode.description);
        }
    }
    text
}

#[test]
fn the_docs_hold_the_current_matrix() {
    const MARKS: [&str; 2] = ["<!-- generated from capabilities/manifests -->\n", "<!-- end of generated -->"];
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/agents.md");
    let page = std::fs::read_to_string(path).unwrap();
    let before = page.split_once(MARKS[0]).unwrap().0;
    let after = page.split_once(MARKS[1]).unwrap().1;
    let current = [before, MARKS[0], &matrix(), MARKS[1], after].concat();
    if std::env::var_os("DROVER_UPDATE_DOCS").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    assert!(page == current, "docs/agents.md is stale; run DROVER_UPDATE_DOCS=1 cargo test --lib matrix");
}
