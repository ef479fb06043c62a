//! The commands that set an agent up on this machine.

use drover_capabilities::Manifest;
use drover_protocol::domain::account::Account;
use drover_protocol::domain::agent::AgentInfo;
use drover_protocol::domain::mcp::McpServers;
use drover_protocol::domain::setup::{ProgramChange, SetupTask, Skill};
use drover_protocol::ids::SessionId;
use drover_protocol::sidecar::{Agents, ChangeHooks, ChangeProgram, OpenTerminal, ProjectMcp, Skills, Subject};
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};

use super::{Context, start};
use crate::machine::programs::{self, Recipe};
use crate::machine::{accounts, detect, hooks, skills};
use crate::session::Config;

pub async fn agents(agents: Agents, context: &Context) -> Result<Vec<AgentInfo>> {
    let env = &context.env_or(agents.caller_env.as_ref());
    Ok(detect::probe(&start::manifests_for(&agents)?, env, &context.store.root).await)
}

pub fn add_account(subject: &Subject, context: &Context) -> Result<Account> {
    let (config, env) = start::outline(subject, context)?;
    accounts::add(&config, subject.launch.account.as_deref().unwrap_or_default(), &env)
}

pub fn remove_account(subject: &Subject, context: &Context) -> Result<()> {
    let (config, _) = start::outline(subject, context)?;
    accounts::remove(&config, subject.launch.account.as_deref().unwrap_or_default(), &context.store)
}

pub fn recipe(subject: &Subject, context: &Context) -> Result<Vec<String>> {
    let (config, env) = start::outline(subject, context)?;
    Ok(Recipe::new(&config.manifest, &env, &config.root)?.steps())
}

pub async fn change_program(ChangeProgram { change, subject }: ChangeProgram, context: &Context) -> Result<AgentInfo> {
    let (Config { manifest, root, .. }, env) = start::outline(&subject, context)?;
    match change {
        ProgramChange::Locate { path } => programs::point_at(&manifest, &path, &env, &root).await?,
        ProgramChange::Forget => programs::forget(&manifest, &root)?,
        ProgramChange::Switch { version } => programs::switch_to(&manifest, &version, &root)?,
        ProgramChange::Checked { version, holds } => programs::note_check(&manifest, &version, holds, &root)?,
    }
    Ok(detect::describe(manifest, &env, &root))
}

pub fn change_hooks(ChangeHooks { change, subject }: ChangeHooks, context: &Context) -> Result<String> {
    let (config, env) = start::outline(&subject, context)?;
    let account = subject.launch.account.as_deref();
    if let Some(account) = account {
        config.check_account(account, detect::read_config)?;
    }
    hooks::change(&config.manifest, &config.env_under(account, &env, None), change)
}

pub fn skills(Skills { edit, agents }: Skills, context: &Context) -> Result<Vec<Skill>> {
    let env = &context.env_or(agents.caller_env.as_ref());
    skills::change(&start::manifests_for(&agents)?, edit, env, &context.store.root)
}

pub fn project_mcp(ProjectMcp { dir, servers }: ProjectMcp, context: &Context) -> Result<McpServers> {
    let dir = start::folder(dir)?;
    if let Some(servers) = servers {
        context.store.set_mcp_servers(&dir, servers)?;
    }
    context.store.mcp_servers_for(&dir)
}

/// An agent's own login counts only where the agent is installed.
pub fn accounts(agents: &Agents, context: &Context) -> Result<Vec<Account>> {
    let env = &context.env_or(agents.caller_env.as_ref());
    let root = &context.store.root;
    let of_agent = |manifest: Manifest| {
        let is_missing = manifest.is_bundled() || detect::locate(&manifest, env, root).is_err();
        accounts::list(&Config { manifest, root: root.clone(), ..Config::default() }, env)
            .into_iter()
            .skip(is_missing.into())
    };
    Ok(start::manifests_for(agents)?.into_iter().flat_map(of_agent).collect())
}

pub fn open_terminal(
    OpenTerminal { terminal_id, chore: task, size, subject }: OpenTerminal,
    context: &Context,
) -> Result<Done> {
    let (config, env) = start::outline(&subject, context)?;
    let Config { manifest, root, .. } = &config;
    let mut command = if task == SetupTask::Install {
        Recipe::new(manifest, &env, root)?.command(&env)
    } else {
        let remote_args = manifest.sign_in.remote_args.as_ref().filter(|_| task == SetupTask::RemoteLogin);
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
    context.terminals.open(terminal_id, command, size, &SessionId::new(&config.session_id))
}
