//! Keeps a tool from falling back on the user's own credential while it runs with a target's.
//! The host refuses the flags that name one. This file blocks the ways that don't show on a command line.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use drover_protocol::domain::access::Loan;
use drover_system::files;

/// The starts of the keys by which an AWS profile gets a credential.
const AWS_CREDENTIAL_KEYS: [&str; 10] = [
    "aws_access_key",
    "aws_secret",
    "aws_session_token",
    "aws_security_token",
    "credential_",
    "login_session",
    "role_arn",
    "source_profile",
    "sso_",
    "web_identity",
];

/// The first value of an option wins, so these outrank the command line and the user's config.
const SSH_OPTIONS: [&str; 6] = [
    "-oIdentityAgent=SSH_AUTH_SOCK",
    "-oIdentitiesOnly=no",
    "-oIdentityFile=none",
    "-oPKCS11Provider=none",
    "-oPreferredAuthentications=publickey",
    // A shared connection has logged in already.
    "-oControlPath=none",
];

/// `command` has no arguments yet. For AWS, `scratch` is a private folder that outlasts it.
pub fn hide(command: &mut Command, loan: &Loan, scratch: Option<&Path>) -> io::Result<()> {
    for name in &loan.unset {
        command.env_remove(name);
    }
    let program = Path::new(command.get_program()).file_name().and_then(OsStr::to_str);
    match (&*loan.tool, scratch) {
        ("aws", Some(scratch)) => hide_aws_profiles(command, scratch)?,
        ("gh", _) => hide_gh_logins(command),
        ("ssh", _) if matches!(program, Some("ssh" | "scp" | "sftp")) => drop(command.args(SSH_OPTIONS)),
        _ => {}
    }
    Ok(())
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A profile that an alias or a program names outranks the variables. The tool gets copies of the files,
/// which keep the region and other settings.
fn hide_aws_profiles(command: &mut Command, scratch: &Path) -> io::Result<()> {
    let home = path_in("HOME").unwrap_or_default();
    for (variable, name) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
        let path = path_in(variable).unwrap_or_else(|| home.join(".aws").join(name));
        let path = path.strip_prefix("~").map_or(path.clone(), |rest| home.join(rest));
        let Ok(text) = std::fs::read(path) else { continue };
        files::replace(&scratch.join(name), without_aws_credentials(&String::from_utf8_lossy(&text)).as_bytes())?;
        command.env(variable, scratch.join(name));
        // These are next in line for a profile that has no key.
        command.env("AWS_EC2_METADATA_DISABLED", "true").env("BOTO_CONFIG", "/dev/null");
    }
    Ok(())
}

fn without_aws_credentials(config: &str) -> String {
    let mut kept = String::new();
    // A value goes on in the lines that are indented further than its key.
    let mut dropped_indent = None;
    for line in config.split_inclusive('\n') {
        let content = line.trim_start().to_lowercase();
        let indent = line.len() - line.trim_start().len();
        let is_filler = content.is_empty() || content.starts_with(['#', ';']);
        if is_filler || dropped_indent.is_some_and(|dropped| indent > dropped) {
            continue;
        }
        dropped_indent = AWS_CREDENTIAL_KEYS.iter().any(|key| content.starts_with(key)).then_some(indent);
        if dropped_indent.is_none() {
            kept.push_str(line);
        }
    }
    kept
}

/// gh has one variable for github.com and one for every other host, and takes its stored login where
/// that is empty. The loan then sets one of them.
fn hide_gh_logins(command: &mut Command) {
    let config_home = || path_in("XDG_CONFIG_HOME").or_else(|| Some(path_in("HOME")?.join(".config")));
    let folder = path_in("GH_CONFIG_DIR").or_else(|| Some(config_home()?.join("gh")));
    if folder.is_some_and(|folder| folder.join("hosts.yml").exists()) {
        command.envs(["GH_TOKEN", "GH_ENTERPRISE_TOKEN"].map(|name| (name, "drover-lent-no-token-for-this-host")));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_keeps_its_settings_and_loses_its_credentials() {
        let config = "[profile a]\r\n  AWS_Access_Key_ID: id\r\n  region = r\r\n# aws_secret_access_key = old\n\
            [b]\ncredential_process = get\n\n  --more\ns3 =\n  addressing_style = path\nsso_session=x";
        let kept = "[profile a]\r\n  region = r\r\n[b]\ns3 =\n  addressing_style = path\n";
        assert_eq!(without_aws_credentials(config), kept);
    }
}
