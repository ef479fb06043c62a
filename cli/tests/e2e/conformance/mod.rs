//! Each flag of each agent, put to the test: one that is on works on the real program, and one that
//! is off is refused.

mod accounts;
mod asks;
mod bench;
mod choices;
mod extras;
mod history;
mod own_settings;
mod prompts;
mod tools;

use std::panic::{AssertUnwindSafe, catch_unwind};

use drover_capabilities::builtin;
use drover_protocol::domain::agent::Flag;

use self::bench::Bench;

type Case = fn(&Bench);

/// A manifest that gives a flag a value without a case here fails the suite.
fn case(flag: Flag, is_on: bool) -> Option<Case> {
    let (on, off): (Option<Case>, Option<Case>) = match flag {
        Flag::Structured => (Some(structured), None),
        Flag::CanAsk => (Some(asks::hold_a_command_until_the_mode_changes), Some(asks::only_about_some)),
        Flag::CanResume => (Some(history::resumes), None),
        Flag::CanSteer => (Some(prompts::steer), Some(prompts::do_not_steer)),
        Flag::AcceptsImages => (Some(prompts::carry_attachments), None),
        Flag::TakesEffort => (Some(choices::effort), Some(choices::no_effort)),
        Flag::CanBranch => (Some(history::branches_and_rewinds), Some(history::does_not_branch)),
        Flag::RestoresFiles => (Some(history::restores_files), Some(history::restores_no_files)),
        Flag::CanSwitchAccounts => (Some(accounts::switch), Some(accounts::do_not_switch)),
        Flag::HasPlanLimits => (Some(accounts::have_limits), Some(accounts::have_no_limits)),
        Flag::ListsModels => (Some(choices::model), Some(choices::no_models)),
        Flag::HasSlashCommands => (Some(prompts::run_slash_commands), Some(prompts::have_no_slash_commands)),
        Flag::AsksQuestions => (Some(asks::question), Some(asks::no_question)),
        Flag::ProposesPlans => (Some(asks::plan), Some(asks::no_plan)),
        Flag::KeepsTodos => (Some(tools::keep_todos), Some(tools::keep_no_todos)),
        Flag::ReportsExitCodes => (Some(tools::report_exit_codes), Some(tools::report_no_exit_codes)),
        Flag::ShowsToolImages => (Some(tools::show_images), Some(tools::show_no_images)),
        Flag::LinksSubagents => (Some(tools::link_subagents), Some(tools::link_no_subagents)),
        Flag::TakesMcpServers => (Some(tools::of_mcp_servers), Some(tools::of_no_mcp_servers)),
        Flag::CanAdopt => (Some(history::is_adopted_and_released), Some(history::is_not_adopted)),
        Flag::HasAccounts => (Some(accounts::run_side_by_side), Some(accounts::are_not_kept)),
        Flag::ReadsSkills => (Some(prompts::know_of_a_skill), Some(prompts::know_of_no_skill)),
        Flag::CanMove => (Some(history::moves), Some(history::does_not_move)),
    };
    if is_on { on } else { off }
}

fn structured(bench: &Bench) {
    tools::come_in_one_shape(bench);
    prompts::once(bench);
}

#[test]
fn every_flag_of_every_agent_has_a_case_and_every_agent_is_run() {
    for agent in
        builtin().iter().filter(|agent| agent.is_bundled() || agent.verified_against.is_some() && !agent.is_terminal())
    {
        assert!(agent.is_bundled() || AGENTS.contains(&agent.name.as_str()), "{} is not run", agent.name);
        for flag in Flag::ALL {
            assert!(case(flag, agent.capabilities.has(flag)).is_some(), "{}: {}", agent.name, flag.name());
        }
    }
}

#[test]
fn the_fake_agent_refuses_the_commands_that_it_lacks() {
    use Flag::*;
    let flags =
        [TakesEffort, RestoresFiles, CanSwitchAccounts, ListsModels, HasSlashCommands, TakesMcpServers, CanAdopt];
    conform(Bench::new("fake", "local", &[]), &[&flags[..], &[HasAccounts, HasPlanLimits, ReadsSkills]].concat());
}

/// It gives a model that it knows other tools than it gives the mock's.
#[test]
#[ignore = "needs the pinned agents"]
fn codex_with_its_default_model() {
    use Flag::*;
    let flags =
        [Structured, CanAsk, CanSteer, AsksQuestions, ProposesPlans, KeepsTodos, LinksSubagents, TakesMcpServers];
    conform(Bench::new("codex", "local", &["--model", "gpt-6.3-astra"]), &flags);
}

/// `DROVER_TEST_FLAGS` names the only flags to try.
fn conform(bench: Bench, flags: &[Flag]) {
    let only = std::env::var("DROVER_TEST_FLAGS").ok();
    let is_wanted = |flag: &&Flag| only.as_ref().is_none_or(|only| only.contains(flag.name()));
    let fails = |flag: &&Flag| {
        eprintln!("{}: {}", bench.agent, flag.name());
        let case = case(**flag, bench.manifest().capabilities.has(**flag)).unwrap();
        catch_unwind(AssertUnwindSafe(|| case(&bench))).inspect_err(|_| drop(bench.run(&["stop", "s"]))).is_err()
    };
    let failed: Vec<_> = flags.iter().filter(is_wanted).filter(fails).collect();
    assert!(failed.is_empty(), "{failed:?}");
    for session in bench.rig.sessions() {
        bench.rig.journal(session["name"].as_str().unwrap());
    }
}

macro_rules! agents {
    ($($module:ident $agent:literal: $local:ident $over_ssh:ident,)*) => {
        const AGENTS: &[&str] = &[$($agent),*];

        $(mod $module {
            #[test]
            #[ignore = "needs the pinned agents"]
            fn $local() {
                super::conform(super::Bench::new($agent, "local", &[]), &super::Flag::ALL);
            }

            #[test]
            #[ignore = "needs sshd and the pinned agents"]
            fn $over_ssh() {
                super::conform(super::Bench::new($agent, "openssh", &[]), &super::Flag::ALL);
            }
        })*
    };
}

agents! {
    claude "claude": full_local over_ssh,
    codex "codex": full_local over_ssh,
    opencode "opencode": full_local full_over_ssh,
    gemini "gemini": full_local full_over_ssh,
    qwen "qwen": full_local full_over_ssh,
    copilot "copilot": full_local full_over_ssh,
    kimi "kimi": full_local full_over_ssh,
    hermes "hermes": full_local full_over_ssh,
    claude_adapter "claude-agent-acp": full_local full_over_ssh,
    codex_adapter "codex-acp": full_local full_over_ssh,
}
