//! Has the OS make sure that the user is there. Programs are named by their whole path, since a
//! `PATH` may be an agent's.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use drover_protocol::domain::access::Secret;
use drover_protocol::{Code, Error, Result};
use drover_system::{identity, job};

/// PAM's helper, with which any user can have their own password checked.
const PASSWORD_CHECKERS: [&str; 2] = ["/usr/sbin/unix_chkpwd", "/sbin/unix_chkpwd"];

const AUTHENTICATION_TIMEOUT: Duration = Duration::from_secs(120);

/// The system's own dialog, where there is one that root doesn't simply pass.
fn dialog() -> Option<Command> {
    let has_desktop = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    let (program, args): (&str, &[&str]) = if cfg!(target_os = "macos") {
        (
            "/usr/bin/osascript",
            &[
                "-e",
                "do shell script \"true\" with prompt \"drover: allow production access\" with administrator privileges",
            ],
        )
    } else {
        has_desktop.then_some(("/usr/bin/pkexec", &["--disable-internal-agent", "/bin/true"][..]))?
    };
    let mut command = Command::new(program);
    command.args(args);
    (Path::new(program).exists() && !rustix::process::geteuid().is_root()).then_some(command)
}

/// `ask_password` gives None where nobody can be asked.
pub async fn authenticate(ask_password: impl AsyncFnOnce(String) -> Option<Secret>) -> Result<()> {
    let checker = PASSWORD_CHECKERS.iter().find(|path| Path::new(path).exists()).zip(identity::user());
    let mut by_password = None;
    if let Some((checker, user)) = checker
        && let Some(Secret(password)) = ask_password(format!("This is for production. The password of {user}: ")).await
    {
        let mut command = Command::new(checker);
        command.args([&user, "nonull"]);
        by_password = Some((command, password + "\0"));
    }
    let (mut command, input) = by_password.or_else(|| Some((dialog()?, String::new()))).ok_or_else(|| {
        Error::new(
            Code::Forbidden,
            "to change production, the OS has to authenticate you, and it can't ask for your password here",
        )
        .hint("allow it in a terminal of your laptop, which asks for your password; or narrow it with --scope read")
    })?;
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    match tokio::task::spawn_blocking(move || job::run(command, input.as_bytes(), AUTHENTICATION_TIMEOUT)).await {
        Ok(Ok(Some(ended))) if ended.status.success() => Ok(()),
        _ => {
            Err(Error::new(Code::Forbidden, "the OS did not authenticate you").hint("the ask is still open; try again"))
        }
    }
}
