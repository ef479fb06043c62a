//! A terminal agent's command line and environment, and the files that those name.

use drover_capabilities::MODEL;
use drover_protocol::Env;

use super::{hooks, mcp};
use crate::Settings;

/// `off` leaves only the hooks that name the conversation.
const STATUS_HOOKS: &str = "DROVER_STATUS_HOOKS";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Launch {
    /// All of them.
    pub args: Vec<String>,
    pub env: Env,
    /// Paths in the session's own state folder, with their content.
    pub files: Vec<(String, String)>,
    pub loan: Option<mcp::Loan>,
    /// What could not be arranged.
    pub failures: Vec<String>,
}

pub fn has_status_hooks(env: &Env) -> bool {
    env.get(STATUS_HOOKS).is_none_or(|value| !["off", "0", "false"].contains(&value.as_str()))
}

/// `env` is what the manifest's own rules add, and `folder` is for the files.
pub fn plan(settings: &Settings, env: Env, folder: &str) -> Launch {
    let terminal = &settings.manifest.terminal;
    let fill =
        |args: &[String], name: &str, value: &str| args.iter().map(|arg| arg.replace(name, value)).collect::<Vec<_>>();
    let mut launch = Launch { env, ..Launch::default() };
    // The agent's terminal is the emulator, whatever the caller's is. That has no line-drawing set.
    let own = [("TERM", "xterm-256color"), ("COLORTERM", "truecolor"), ("NCURSES_NO_UTF8_ACS", "1")];
    launch.env.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    launch.args =
        [&settings.manifest_args()[..], if settings.model.is_some() { &terminal.model } else { &[] }].concat();
    launch.args = fill(&launch.args, MODEL, settings.model.as_deref().unwrap_or_default());
    if let Some(hooks) = terminal.hooks.as_ref().filter(|hooks| !hooks.args.is_empty()) {
        let file = format!("{folder}/hooks.json");
        launch.args.extend(fill(&hooks.args, "{file}", &file));
        match hooks::install(hooks, "", has_status_hooks(&settings.env)) {
            Ok(text) => launch.files.push((file, text)),
            Err(why) => launch.failures.push(format!("the agent gets no hooks: {why}")),
        }
    }
    mcp::deliver(settings, folder, &mut launch);
    launch.args.extend(match (&settings.fork, &settings.resume) {
        (Some(bookmark), _) => fill(&terminal.branch, "{id}", &bookmark.native_id),
        (None, Some(id)) => fill(&terminal.resume, "{id}", id),
        (None, None) => fill(&terminal.new, "{id}", &settings.fresh_uuid),
    });
    launch
}
