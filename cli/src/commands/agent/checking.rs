//! `agent check` and `agent upgrade`: a version proves itself against the mock model, for no tokens.

use std::collections::BTreeMap;

use drover_capabilities::builtin;
use drover_protocol::config::scenario::Scenario;
use drover_protocol::domain::agent::{AgentInfo, Capabilities, Flag};
use drover_protocol::domain::setup::ProgramChange;
use drover_protocol::host::{ChangeProgram, Subject};
use drover_protocol::{Code, Error, Result};
use drover_scenarios::core_cases::{CORE_CASES, CoreCase};
use drover_scenarios::junit::Verdict;
use drover_scenarios::mock;
use serde::Serialize;

use super::setup::{describe_program, look_up, run_install};
use crate::commands::place::Machine;
use crate::commands::scenario::{Player, play_and_check};
use crate::commands::{Context, Exit};
use crate::console;
use crate::show::style::{BAD, GOOD, PLAIN, paint};

#[derive(Serialize)]
struct Report {
    agent: String,
    version: Option<String>,
    holds: bool,
    /// Only those that the cases put to the test.
    flags: BTreeMap<&'static str, bool>,
    cases: Vec<CaseOutcome>,
}

#[derive(Serialize)]
struct CaseOutcome {
    case: &'static str,
    flag: &'static str,
    holds: bool,
    reasons: Vec<String>,
}

/// A tag or a range would stand for another version tomorrow, under the same note of a check.
pub fn exact_version(text: &str) -> Result<String, &'static str> {
    let version = text.trim().trim_start_matches('v');
    let release = version.split(['-', '+']).next().unwrap_or_default();
    let is_exact = release.split('.').map(|number| number.parse::<u64>().is_ok()).eq([true; 3])
        && version.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-+".contains(letter));
    is_exact
        .then(|| version.to_owned())
        .ok_or("name an exact version, such as 1.2.3; npm view PACKAGE version gives the latest")
}

fn require_mock(agent: &str) -> Result<()> {
    if let Some(manifest) = builtin().iter().find(|manifest| manifest.name == agent && manifest.is_terminal()) {
        let message = format!("{agent} runs only in a terminal, so it can't be checked");
        return Err(Error::new(Code::Unsupported, message).hint(manifest.install_hint()));
    }
    mock::layout(agent, "").map(drop).map_err(|cause| Error::new(Code::Unsupported, cause.to_string()))
}

pub async fn check(context: &mut Context, agent: String, machine: Machine) -> Exit {
    let subject = machine.connect(context, agent.clone(), None).await?;
    let AgentInfo { installed, version, capabilities, .. } = look_up(context, agent.clone(), &machine).await?;
    require_mock(&agent)?;
    if !installed {
        return Err(Error::new(Code::NotInstalled, format!("{agent} is not installed on {}", machine.on))
            .hint(format!("drover agent install {agent}{}", machine.flag())));
    }
    let player = Player { agent: &agent, machine: &machine.on, version: None };
    let report = play_cases(context, &player, &subject, version, &capabilities).await?;
    let flags =
        report.flags.iter().map(|(flag, holds)| format!("{flag} {}", if *holds { "holds" } else { "DOES NOT HOLD" }));
    let name = [Some(agent), report.version.clone()].into_iter().flatten().collect::<Vec<_>>().join(" ");
    context.done(&report, &format!("{name}: {}", flags.collect::<Vec<_>>().join(", "))).map(|_| (!report.holds).into())
}

pub async fn upgrade(context: &mut Context, agent: String, to: Option<String>, machine: Machine, yes: bool) -> Exit {
    let subject = machine.connect(context, agent.clone(), None).await?;
    let before = look_up(context, agent.clone(), &machine).await?;
    let manifest = builtin().iter().find(|manifest| manifest.name == agent);
    let Some((manifest, package)) = manifest.and_then(|manifest| Some((manifest, manifest.package.as_ref()?))) else {
        return Err(Error::new(Code::Unsupported, format!("drover has no package of {agent} to upgrade"))
            .hint("upgrade it the way that it was installed"));
    };
    require_mock(&agent)?;
    let version = to.unwrap_or_else(|| package.version.clone());
    let mut on_trial = subject.clone();
    on_trial.launch.trial_version = Some(version.clone());
    run_install(context, on_trial, &machine, yes).await?;
    // The old version may lack a flag, and the new one must not be spared its case for that.
    let player = Player { agent: &agent, machine: &machine.on, version: Some(&version) };
    let report = play_cases(context, &player, &subject, Some(version.clone()), &manifest.capabilities).await?;
    if !report.holds {
        let failed: Vec<&str> = report.cases.iter().filter(|case| !case.holds).map(|case| case.case).collect();
        let message = format!("{agent} {version} has failed the check of: {}", failed.join(", "));
        return Err(Error::new(Code::CheckFailed, message)
            .hint(format!("nothing was switched, and {}; try another version with --to", describe_program(&before))));
    }
    context.client.call(&ChangeProgram { change: ProgramChange::Switch { version }, subject }).await?;
    let now = look_up(context, agent, &machine).await?;
    context.done(
        &now,
        &format!("{}\nagents that are running keep their version until they next start", describe_program(&now)),
    )
}

/// Shows each case as it ends, and leaves the verdict on the machine for `doctor`.
async fn play_cases(
    context: &mut Context,
    player: &Player<'_>,
    subject: &Subject,
    version: Option<String>,
    claimed: &Capabilities,
) -> Result<Report> {
    let mut cases = Vec::new();
    let mut flags = BTreeMap::new();
    let asks_outside_git = builtin().iter().any(|agent| agent.name == player.agent && agent.acp.asks_outside_git);
    let asks = claimed.has(Flag::CanAsk) || asks_outside_git && claimed.has(Flag::Structured);
    for case in CORE_CASES.iter().filter(|case| if case.flag == Flag::CanAsk { asks } else { claimed.has(case.flag) }) {
        let outcome = play_case(context, case, asks, player).await?;
        let mark = if outcome.holds { paint(GOOD, "ok  ") } else { paint(BAD.bold(), "FAIL") };
        let reasons = outcome.reasons.iter().flat_map(|reason| reason.lines()).map(|line| format!("     {line}\n"));
        console::eprint(&format!("{mark} {}\n{}", case.name, paint(PLAIN, &reasons.collect::<String>())));
        if claimed.has(case.flag) {
            *flags.entry(outcome.flag).or_insert(true) &= outcome.holds;
        }
        cases.push(outcome);
    }
    if cases.is_empty() {
        return Err(Error::new(
            Code::Unsupported,
            format!("this version of {} has no structured wire to check", player.agent),
        )
        .hint(format!("drover agent upgrade {}", player.agent)));
    }
    let holds = cases.iter().all(|case| case.holds);
    if let Some(version) = version.clone() {
        context
            .client
            .call(&ChangeProgram { change: ProgramChange::Checked { version, holds }, subject: subject.clone() })
            .await?;
    }
    Ok(Report { agent: player.agent.to_owned(), version, holds, flags, cases })
}

async fn play_case(context: &mut Context, case: &CoreCase, asks: bool, player: &Player<'_>) -> Result<CaseOutcome> {
    let mut outcome = CaseOutcome { case: case.name, flag: case.flag.name(), holds: true, reasons: Vec::new() };
    for (file, text) in case.scenarios.iter().chain(if asks { case.with_asks } else { &[] }) {
        let scenario = Scenario::parse(file, text.as_bytes())?;
        let (verdict, reasons) = play_and_check(context, file.as_ref(), text.as_bytes(), &scenario, player).await?;
        outcome.holds &= verdict == Verdict::Passed;
        outcome.reasons.extend(reasons);
    }
    Ok(outcome)
}
