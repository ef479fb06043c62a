//! The program that `drover sdk` prints: a script, and beside it a file that says which agent it drives.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use drover_protocol::config::scenario::Scenario;
use drover_protocol::format::json;
use drover_protocol::host::Subject;
use drover_protocol::session::launch::Launch;
use drover_protocol::{Code, Env, Error, Result};
use drover_system::home::Home;
use drover_system::{files, hash};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Target {
    version: u32,
    agent: String,
    machine: String,
    dir: Option<String>,
    account: Option<String>,
    env: Env,
    pub scenario: Option<String>,
}

impl Target {
    pub fn new(agent: String, machine: String, launch: Launch, scenario: Option<String>) -> Self {
        Self { version: VERSION, agent, machine, dir: launch.dir, account: launch.account, env: launch.env, scenario }
    }

    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let again = "run drover sdk again, and use the path that it prints";
        let target: Self = json::parse_outside(bytes)
            .map_err(|cause| Error::new(Code::BadFile, format!("{file}: {cause}")).hint(again))?;
        if target.version > VERSION {
            return Err(Error::new(Code::NewerFormat, format!("a later drover wrote {file}")).hint(again));
        }
        Ok(target)
    }

    pub fn into_subject(self, scenario: Option<Scenario>) -> Subject {
        let launch = Launch { dir: self.dir, account: self.account, env: self.env, scenario, ..Launch::default() };
        Subject { agent: self.agent, machine: Some(self.machine), launch, caller_env: None }
    }

    /// The same target always gets the same path. The script names the home, since an SDK may replace the environment.
    pub fn write_program(&self, home: &Home) -> Result<String> {
        let content = json::line(self);
        let folder = home.dir.join("sdk").join(&hash::of_bytes(&content)[..16]);
        let settings = folder.join("target.json");
        let program = folder.join("agent");
        let write = || {
            let quoted = |path: &std::path::Path| {
                let text = path.to_str().ok_or_else(|| std::io::Error::other("a path is not UTF-8"))?;
                shlex::try_quote(text).map(String::from).map_err(std::io::Error::other)
            };
            let script = format!(
                "#!/bin/sh\nDROVER_HOME={} exec {} serve-sdk {} -- \"$@\"\n",
                quoted(&home.dir)?,
                quoted(&std::env::current_exe()?)?,
                quoted(&settings)?
            );
            files::private_dir(&folder)?;
            files::replace(&settings, &content)?;
            // Another query may be about to run the script, so it appears with its permissions.
            let draft = folder.join(drover_system::clock::new_id());
            fs::write(&draft, script)?;
            fs::set_permissions(&draft, Permissions::from_mode(0o700))?;
            fs::rename(&draft, &program)
        };
        write().map_err(|cause| Error::io(format!("write {}", program.display()), cause))?;
        Ok(program.to_string_lossy().into_owned())
    }
}
