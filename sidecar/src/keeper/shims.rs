//! The folder of a session's shims, which is first on its `PATH`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::{fs, io};

use drover_protocol::domain::access::{GuardedTool, WITH};
use drover_system::files;

use crate::session::BASH_ENV_FILE;

/// A profile may set a new `PATH`, as Debian's does. Bash reads this file after it.
const BASH_ENV_SCRIPT: &str = r#"if [ -r "${DROVER_BASH_ENV-}" ]; then . "$DROVER_BASH_ENV"; fi
if shopt -q login_shell; then PATH=$DROVER_SHIMS:$PATH; fi
"#;

pub struct Shims {
    pub dir: PathBuf,
    program: String,
    /// None until this keeper has written the shims. Those of an earlier keeper may name another binary.
    written: Option<Vec<GuardedTool>>,
}

impl Shims {
    pub fn new(dir: PathBuf, program: String) -> Self {
        Self { dir, program, written: None }
    }

    pub fn update(&mut self, guarded: &[GuardedTool]) -> io::Result<()> {
        if self.written.as_deref() == Some(guarded) {
            return Ok(());
        }
        let mut tools: Vec<&str> = guarded
            .iter()
            .map(|it| &*it.tool)
            .filter(|tool| tool.bytes().all(|byte| byte.is_ascii_alphanumeric()))
            .collect();
        if !tools.is_empty() {
            tools.push(WITH);
        }
        // A sandbox can be given only a folder that exists when it starts.
        files::private_dir(&self.dir)?;
        for stale in
            files::names_in(&self.dir).iter().filter(|name| *name != BASH_ENV_FILE && !tools.contains(&name.as_str()))
        {
            fs::remove_file(self.dir.join(stale))?;
        }
        files::replace(&self.dir.join(BASH_ENV_FILE), BASH_ENV_SCRIPT.as_bytes())?;
        let program = self.program.replace('\'', r"'\''");
        for tool in tools {
            files::replace(
                &self.dir.join(tool),
                format!("#!/bin/sh\nexec '{program}' sidecar shim {tool} \"$@\"\n").as_bytes(),
            )?;
            fs::set_permissions(self.dir.join(tool), fs::Permissions::from_mode(0o700))?;
        }
        self.written = Some(guarded.to_vec());
        Ok(())
    }
}
