//! Opens the session that a program's options name, and leaves it when the program ends.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use drover_client::Client;
use drover_protocol::domain::conversation::Choices;
use drover_protocol::domain::state::State;
use drover_protocol::host::{
    Branch, Configure, Find, LOCAL, List, Profiles, Remove, Run, SessionView, Set, Stop, Subject,
};
use drover_protocol::ids::CommandId;
use drover_protocol::session::client_settings::ClientSettings;
use drover_protocol::{Code, Error, Result};
use drover_system::home::Home;
use drover_system::{clock, files, hash, identity, process};
use ulid::Ulid;

use super::options::{Options, refusal};
use super::permissions::PermissionMode;
use crate::console;

/// The starts of the names that an SDK or the script sets by itself. They are meant for this process, and no agent.
const SDK_VARIABLES: [&str; 4] =
    ["CLAUDE_AGENT_SDK_", "CLAUDE_CODE_SDK_", "CLAUDE_CODE_ENTRYPOINT", "BUN_ENABLE_CRASH_REPORTING"];
/// A shell or a runtime sets these, as Python does `LC_CTYPE` in the C locale.
const RUNTIME_VARIABLES: [&str; 7] =
    ["LC_CTYPE", "PWD", "OLDPWD", "SHLVL", "_", "DROVER_HOME", "NoDefaultCurrentDirectoryInExePath"];

/// Together, longer than an SDK takes to end its process.
const LOCK_TRIES: u32 = 400;
const LOCK_TRIES_IN_SILENCE: u32 = 40;
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(50);

fn is_the_sdks(name: &str) -> bool {
    SDK_VARIABLES.iter().any(|start| name.starts_with(start))
}

/// An SDK passes its options `cwd` and `env` only as those of this process. Returns notices of what doesn't hold.
pub fn take_surroundings(subject: &mut Subject) -> Result<Vec<String>> {
    let machine = subject.machine.clone().unwrap_or_default();
    let mut notices = Vec::new();
    let cwd = process::folder_set_by_parent().map(|folder| folder.to_string_lossy().into_owned());
    match (&subject.launch.dir, cwd) {
        (Some(dir), Some(cwd)) if *dir != cwd => {
            notices.push(format!("the option cwd gives way to --dir {dir} of drover sdk"))
        }
        (None, None) if machine == LOCAL => {
            let here = std::env::current_dir().map_err(|cause| Error::io("find the working folder", cause))?;
            subject.launch.dir = Some(here.to_string_lossy().into_owned());
        }
        (None, cwd) => subject.launch.dir = cwd,
        _ => {}
    }
    if machine == LOCAL {
        subject.caller_env = Some(identity::env().into_iter().filter(|(name, _)| !is_the_sdks(name)).collect());
        return Ok(notices);
    }
    // The program may also have set these for itself, so they are no reason to fail.
    let mut names = process::variables_set_by_parent();
    names.retain(|name| !is_the_sdks(name) && !RUNTIME_VARIABLES.contains(&name.as_str()));
    if !names.is_empty() {
        notices
            .push(format!("the option env doesn't reach {machine}; drover sdk --env sets {} there", names.join(", ")));
    }
    Ok(notices)
}

/// A UUID that the program has chosen becomes the session's id, which has as many bits.
fn id_from_uuid(uuid: &str) -> Option<String> {
    let bits = u128::from_str_radix(&uuid.replace('-', ""), 16).ok().filter(|_| uuid.len() == 36)?;
    Some(Ulid::from(bits).to_string())
}

pub struct OpenSession {
    pub view: SessionView,
    /// The id that the program knows it by.
    pub known_as: String,
    _lock: ProgramLock,
}

/// One program at a time has a session. An SDK may start the next query while the last one's process is still leaving.
struct ProgramLock {
    path: PathBuf,
    _file: File,
}

impl ProgramLock {
    async fn take(home: &Home, session: &SessionView) -> Result<Self> {
        let folder = home.dir.join("sdk");
        let path = folder.join(format!("{}.lock", hash::of_bytes(session.id.as_bytes())));
        let failed = |cause| Error::io(format!("lock {}", path.display()), cause);
        files::private_dir(&folder).map_err(failed)?;
        for tries in 0..LOCK_TRIES {
            if tries == LOCK_TRIES_IN_SILENCE {
                console::remark(&format!("waiting for another SDK program to leave {}", session.name));
            }
            match files::try_lock(&path).map_err(failed)?.filter(|file| files::is_at(file, &path)) {
                Some(file) => return Ok(Self { path, _file: file }),
                None => tokio::time::sleep(LOCK_RETRY_DELAY).await,
            }
        }
        Err(Error::new(Code::InUse, format!("another SDK program has {} open", session.name))
            .hint("end that one, or fork the session"))
    }
}

impl Drop for ProgramLock {
    fn drop(&mut self) {
        // An empty file that stays does no harm.
        let _ = std::fs::remove_file(&self.path);
    }
}

pub async fn open(home: &Home, subject: &Subject, options: &Options) -> Result<OpenSession> {
    let client = &mut Client::new(home.clone());
    let earlier = find_earlier(client, subject, options).await?;
    let is_new = earlier.is_none() || options.forks;
    let session = match earlier {
        Some(_) if options.session_id.is_some() => return Err(refusal("session_id together with resume")),
        Some(earlier) if options.forks => client.call(&Branch { session: earlier.id, turn: None, name: None }).await?,
        Some(_) if options.is_ephemeral => return Err(refusal("persistSession together with resume")),
        Some(earlier) => earlier,
        None => start(client, subject, options).await?,
    };
    let lock = ProgramLock::take(home, &session).await?;
    let session = client.call(&Find { session: session.id }).await?;
    match configure(client, &session, options, !is_new || options.forks).await {
        Ok(view) => {
            let resumed_as = options.resume.clone().filter(|id| !is_new && id_from_uuid(id).is_some());
            let known_as = options.session_id.clone().or(resumed_as).unwrap_or_else(|| session.id.clone());
            Ok(OpenSession { view, known_as, _lock: lock })
        }
        Err(error) if is_new => client.call(&Remove { session: session.id, force: false }).await.and(Err(error)),
        Err(error) => Err(error),
    }
}

async fn find_earlier(client: &mut Client, subject: &Subject, options: &Options) -> Result<Option<SessionView>> {
    if options.resume.is_none() && !options.continues {
        return Ok(None);
    }
    let profiles = client.call(&Profiles {}).await?;
    let agent =
        profiles.iter().find(|profile| profile.name == subject.agent).map_or(&subject.agent, |profile| &profile.agent);
    let Some(typed) = &options.resume else {
        let is_here = |session: &SessionView| {
            session.agent == *agent
                && !session.terminal
                && Some(&session.machine) == subject.machine.as_ref()
                && subject
                    .launch
                    .dir
                    .as_ref()
                    .is_none_or(|dir| std::path::Path::new(&session.dir).ends_with(dir.trim_start_matches("~/")))
        };
        return Ok(client
            .call(&List {})
            .await?
            .sessions
            .into_iter()
            .filter(is_here)
            .max_by_key(|session| session.updated_at));
    };
    let session = client.call(&Find { session: id_from_uuid(typed).unwrap_or_else(|| typed.clone()) }).await?;
    if session.agent != *agent {
        return Err(Error::new(
            Code::Usage,
            format!("{} is a session of {}, so {agent} can't resume it", session.name, session.agent),
        )
        .hint(format!("drover handoff {} --to {agent} makes one that it can", session.name)));
    }
    Ok(Some(session))
}

async fn start(client: &mut Client, subject: &Subject, options: &Options) -> Result<SessionView> {
    let id = match &options.session_id {
        None => clock::new_id(),
        Some(uuid) => {
            let id =
                id_from_uuid(uuid).ok_or_else(|| Error::new(Code::Usage, "the option session_id has to be a UUID"))?;
            if client.call(&Find { session: id.clone() }).await.is_ok() {
                return Err(
                    Error::new(Code::InUse, format!("the session_id {uuid} is in use")).hint("pass it as resume")
                );
            }
            id
        }
    };
    let Subject { agent, machine, mut launch, caller_env } = subject.clone();
    launch.mode = options.mode.map(|mode| mode.session_mode().to_owned());
    launch.model.clone_from(&options.model);
    launch.effort.clone_from(&options.effort);
    let run = Run { agent, machine, name: None, launch, prompt: None, lane: None, caller_env };
    let session = client.call_as(&CommandId::new(id), &run).await?.session_id;
    client.call(&Find { session }).await
}

/// A session that `has_past` keeps nothing of an earlier program's rights.
async fn configure(
    client: &mut Client,
    session: &SessionView,
    options: &Options,
    has_past: bool,
) -> Result<SessionView> {
    let name = &session.name;
    if matches!(session.state, State::Working | State::NeedsYou) {
        return Err(Error::new(Code::InUse, format!("{name} is still at work"))
            .hint(format!("wait for it with drover wait {name}, or end its turn: drover interrupt {name}")));
    }
    let configured =
        client.call(&Configure { session: session.id.clone(), settings: options.settings.clone() }).await?;
    if !has_past {
        return Ok(configured);
    }
    let mode = Some(options.mode.unwrap_or(PermissionMode::Default).session_mode().to_owned());
    let choices = Choices { mode, model: options.model.clone(), effort: options.effort.clone(), ..Choices::default() };
    client.call(&Set { session: session.id.clone(), choices }).await
}

/// Ends the agent. The session stays, without the tools that only this program could serve.
pub async fn leave(
    client: &mut Client,
    session_id: &str,
    mut settings: ClientSettings,
    is_ephemeral: bool,
) -> Result<()> {
    let session = session_id.to_owned();
    if is_ephemeral {
        return client.call(&Remove { session, force: false }).await.map(drop);
    }
    client.call(&Stop { session: session.clone() }).await?;
    if !std::mem::take(&mut settings.own_servers).is_empty() {
        client.call(&Configure { session, settings }).await?;
    }
    Ok(())
}
