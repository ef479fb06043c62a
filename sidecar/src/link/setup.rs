//! The commands that set an agent up on this machine.

use drover_capabilities::Manifest;
use drover_protocol::account::Account;
use drover_protocol::command::{Done, Request};
use drover_protocol::setup::{Chore, ProgramChange};
use drover_protocol::sidecar::{Agents, ChangeProgram, OpenTerminal, SidecarCommand, Skills, Subject};
use drover_protocol::{Code, Error, Result, json};
use serde_json::Value;

use super::{Context, probe, start};
use crate::machine::programs::{self, Recipe};
use crate::machine::{accounts, detect, hooks, skills};
use crate::session::Config;

/// Any other command is unknown.
pub async fn carry_out(command: SidecarCommand, request: &Request, context: &Context) -> Result<Value> {
    let root = &context.store.root;
    let account_of = |subject: &Subject| subject.launch.account.clone().unwrap_or_default();
    Ok(match command {
        SidecarCommand::Accounts(asked) => json::to_value(&all_accounts(&asked.0, context)?),
        SidecarCommand::AddAccount(asked) => {
            let (config, env) = start::outline(&asked.0, context)?;
            json::to_value(&accounts::add(&config, &account_of(&asked.0), &env)?)
        }
        SidecarCommand::RemoveAccount(asked) => {
            accounts::remove(&start::outline(&asked.0, context)?.0, &account_of(&asked.0), &context.store)?;
            json::to_value(&Done {})
        }
        SidecarCommand::Probe(asked) => json::to_value(&probe::probe(asked.0, context).await?),
        SidecarCommand::Recipe(asked) => {
            let (config, env) = start::outline(&asked.0, context)?;
            json::to_value(&Recipe::new(&config.manifest, &env, root)?.steps())
        }
        SidecarCommand::ChangeProgram(ChangeProgram { change, subject }) => {
            let (Config { manifest, .. }, env) = start::outline(&subject, context)?;
            match change {
                ProgramChange::Locate { path } => programs::point_at(&manifest, &path, &env, root).await?,
                ProgramChange::Forget => programs::forget(&manifest, root)?,
            }
            json::to_value(&detect::describe(manifest, &env, root))
        }
        SidecarCommand::ChangeHooks(asked) => {
            let (config, env) = start::outline(&asked.subject, context)?;
            let account = asked.subject.launch.account.as_deref();
            if let Some(account) = &account {
                config.check_account(account, detect::read_config)?;
            }
            json::to_value(&hooks::change(&config.manifest, &config.env_under(account, &env, None), asked.change)?)
        }
        SidecarCommand::OpenTerminal(open) => json::to_value(&open_terminal(open, context)?),
        SidecarCommand::Terminal(terminal) => json::to_value(&context.terminals.step(terminal).await?),
        SidecarCommand::Skills(Skills { edit, agents }) => {
            let env = agents.caller_env.as_ref().unwrap_or(&context.env);
            json::to_value(&skills::change(&start::manifests_for(&agents)?, edit, env, root)?)
        }
        _ => return Err(request.unknown()),
    })
}

/// An agent's own login counts only where the agent is installed.
fn all_accounts(agents: &Agents, context: &Context) -> Result<Vec<Account>> {
    let (env, root) = (agents.caller_env.as_ref().unwrap_or(&context.env), &context.store.root);
    let of_agent = |manifest: Manifest| {
        let is_missing = manifest.is_bundled() || detect::locate(&manifest, env, root).is_err();
        accounts::list(&Config { manifest, root: root.clone(), ..Config::default() }, env)
            .into_iter()
            .skip(is_missing.into())
    };
    Ok(start::manifests_for(agents)?.into_iter().flat_map(of_agent).collect())
}

fn open_terminal(OpenTerminal { terminal_id, chore, size, subject }: OpenTerminal, context: &Context) -> Result<Done> {
    let (config, env) = start::outline(&subject, context)?;
    let Config { manifest, root, .. } = &config;
    let mut command = if chore == Chore::Install {
        Recipe::new(manifest, &env, root)?.command(&env)
    } else {
        let remote_args = manifest.sign_in.remote_args.as_ref().filter(|_| chore == Chore::RemoteLogin);
        let args = remote_args.or(manifest.sign_in.args.as_ref()).ok_or_else(|| {
            Error::new(Code::Unsupported, format!("the manifest of {} names no way to sign in", manifest.name))
                .hint("sign in by hand on that machine, if it needs that")
        })?;
        let account = subject.launch.account.as_deref();
        accounts::prepare(&config, account, &env, &[])?;
        let mut command = detect::locate(manifest, &env, root)?.command(&config.env_under(account, &env, None));
        command.args(args);
        command
    };
    command.current_dir(&config.dir);
    context.terminals.open(terminal_id, command, size, &config.session_id)
}
