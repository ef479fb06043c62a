//! An account is a folder that the agent is given as its config folder. Its login is never opened here.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use drover_capabilities::require;
use drover_protocol::domain::account::{Account, DEFAULT_ACCOUNT, FAIL, WAIT, check_folder_name};
use drover_protocol::domain::agent::Flag;
use drover_protocol::{Code, Env, Error, Result};
use drover_system::files;

use super::detect;
use crate::session::{ACCOUNT_MARK, Config, Session};
use crate::store::Store;

/// In all of these, `env` is the agent's under its own login.
pub fn list(config: &Config, env: &Env) -> Vec<Account> {
    names(config).iter().map(|name| describe(config, name, env)).collect()
}

fn names(config: &Config) -> Vec<String> {
    let mut added = files::names_in(&config.accounts_dir());
    added.retain(|name| config.check_account(name, detect::read_config).is_ok());
    [vec![DEFAULT_ACCOUNT.to_owned()], added].concat()
}

fn describe(config: &Config, name: &str, env: &Env) -> Account {
    let manifest = &config.manifest;
    let under = config.env_under(Some(name), env, None);
    let pointer = config
        .account_folder(name)
        .map(|folder| (manifest.account.variable.clone(), folder.to_string_lossy().into_owned()));
    Account {
        agent: manifest.name.clone(),
        account: name.to_owned(),
        signed_in: detect::signed_in(manifest, &under),
        env: pointer.into_iter().collect(),
    }
}

/// Adding an account that exists changes nothing.
pub fn add(config: &Config, name: &str, env: &Env) -> Result<Account> {
    require(&config.manifest, Flag::HasAccounts, "keep accounts apart")?;
    check_folder_name("an account", name)?;
    let taken = || {
        Error::new(Code::Usage, format!("\"{name}\" is a reserved word, so no account can have that name"))
            .hint("pick another name")
    };
    let folder = config.account_folder(name).filter(|_| ![WAIT, FAIL].contains(&name)).ok_or_else(taken)?;
    let made = files::private_dir(&folder).and_then(|()| files::replace(&folder.join(ACCOUNT_MARK), b""));
    made.map_err(|cause| Error::io("make the account's folder", cause))?;
    prepare(config, Some(name), env, &[])?;
    Ok(describe(config, name, env))
}

pub fn remove(config: &Config, name: &str, store: &Store) -> Result<()> {
    let agent = &config.manifest.name;
    let folder = config.account_folder(name).ok_or_else(|| {
        Error::new(Code::Usage, format!("that is {agent}'s own login")).hint(format!("sign out with {agent} itself"))
    })?;
    config.check_account(name, detect::read_config)?;
    let mut sessions = store.session_ids().into_iter().filter_map(|id| store.files(&id).ok()?.summary().ok());
    // A conversation goes along only when the next agent starts.
    let is_user = |accounts: [&Option<String>; 2]| accounts.iter().any(|account| account.as_deref() == Some(name));
    if let Some(user) = sessions.find(|it| it.agent == *agent && is_user([&it.account, &it.billed_account])) {
        return Err(Error::new(Code::InUse, format!("that account holds the conversation of {}", user.name))
            .hint(format!("drover rm {}; or set another --account, and send a prompt", user.name)));
    }
    fs::remove_dir_all(folder).map_err(|cause| Error::io("remove the account's folder", cause))
}

pub fn prepare_for(session: &Session) -> Result<()> {
    let account = session.summary().account.as_deref();
    prepare(session.config(), account, &session.env_under(None), &session.roaming_conversations())
}

/// Before the agent starts: links what the account shares, and brings it the latest of each conversation.
pub fn prepare(config: &Config, account: Option<&str>, env: &Env, conversations: &[String]) -> Result<()> {
    let isolation = &config.manifest.account;
    let account = account.unwrap_or(DEFAULT_ACCOUNT);
    config.check_account(account, detect::read_config)?;
    let usual = || detect::expand(&isolation.home, env).into_iter().next().unwrap_or_default();
    let home = env.get(&isolation.variable).map_or_else(usual, PathBuf::from);
    let folder_of = |account: &str| config.account_folder(account).unwrap_or_else(|| home.clone());
    let folder = folder_of(account);
    if account != DEFAULT_ACCOUNT {
        let private: Vec<PathBuf> = isolation.private.iter().map(|path| home.join(path)).collect();
        let shared = isolation.shared.iter().try_for_each(|path| link(&home.join(path), &folder.join(path), &private));
        shared.map_err(|cause| Error::io("link the account's settings", cause))?;
    }
    for pattern in isolation.patterns(conversations).map(|pattern| pattern.replace("{dir}", "*")) {
        for other in names(config).iter().filter(|other| *other != account).map(|other| folder_of(other)) {
            for source in detect::expand_in(other.clone(), &pattern) {
                let target = folder.join(source.strip_prefix(&other).unwrap_or(&source));
                bring(&source, &target).map_err(|cause| Error::io("bring the conversation to this account", cause))?;
            }
        }
    }
    Ok(())
}

/// A folder that holds something private is linked entry by entry.
fn link(source: &Path, target: &Path, private: &[PathBuf]) -> io::Result<()> {
    if !source.exists() || private.iter().any(|path| path == source) || target.is_symlink() {
        return Ok(());
    }
    if target.is_dir() || private.iter().any(|path| path.starts_with(source)) {
        return files::names_in(source)
            .iter()
            .try_for_each(|name| link(&source.join(name), &target.join(name), private));
    }
    target.parent().map_or(Ok(()), files::private_dir)?;
    match std::os::unix::fs::symlink(source, target) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        linked => linked,
    }
}

/// Copies what is newer, whole or not at all. A copy keeps its time, so that it never outranks its source.
fn bring(source: &Path, target: &Path) -> io::Result<()> {
    let Ok(found) = source.symlink_metadata() else { return Ok(()) };
    if found.is_dir() {
        return files::names_in(source).iter().try_for_each(|name| bring(&source.join(name), &target.join(name)));
    }
    let time = found.modified()?;
    if !found.is_file() || target.metadata().and_then(|copy| copy.modified()).is_ok_and(|copied| copied >= time) {
        return Ok(());
    }
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = target.with_added_extension(format!("{}.new", std::process::id()));
    fs::copy(source, &draft)?;
    let copy = File::open(&draft)?;
    copy.set_modified(time)?;
    copy.sync_all()?;
    fs::rename(draft, target)
}

#[cfg(test)]
mod tests {
    use drover_capabilities::{Isolation, Manifest};

    use super::*;

    #[test]
    fn a_linked_home_has_everything_but_what_is_private() {
        let scratch = tempfile::tempdir().unwrap();
        let paths = [".gitconfig", ".mine/login", "Library/Keychains/key", "Library/Fonts/font"];
        for path in paths.map(|path| scratch.path().join("home").join(path)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let shared = vec![".".into()];
        let private = vec![".mine".into(), "Library/Keychains".into()];
        let account = Isolation { variable: "HOME".into(), shared, private, ..Isolation::default() };
        let mut manifest = Manifest { account, ..Manifest::acp("../mine", "mine", &[]) };
        manifest.capabilities.set(Flag::HasAccounts, true);
        let config = Config { manifest, root: scratch.path().join("root"), ..Config::default() };
        let env = Env::from([("HOME".into(), scratch.path().join("home").display().to_string())]);
        let folder = PathBuf::from(&add(&config, "work", &env).unwrap().env["HOME"]);
        assert_eq!(paths.map(|path| folder.join(path).exists()), [true, false, false, true]);
        assert_eq!(folder, config.root.join("accounts/%2E%2E%2Fmine/work"));

        remove(&config, "work", &Store::open(&config.root).unwrap()).unwrap();
        assert!(!folder.exists() && paths.iter().all(|path| scratch.path().join("home").join(path).exists()));
    }
}
