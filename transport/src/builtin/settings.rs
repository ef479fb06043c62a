//! The settings for one connection, resolved from its destination and the ssh config.

use std::path::{Path, PathBuf};

use drover_protocol::{Code, Env, Error, Result};
use drover_system::identity;

use super::config::{self, Options};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Proxy {
    /// Destinations, with commas between them. The last is next to the target.
    Jump(String),
    Command(String),
}

/// What to do about a host key that is not known yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NewKey {
    Ask,
    Accept,
    Refuse,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub proxy: Option<Proxy>,
    pub connect_timeout: Option<u32>,
    pub identity_files: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent: Option<PathBuf>,
    pub forwarded_agent: Option<PathBuf>,
    /// The host as `known_hosts` names it.
    pub known_as: String,
    /// A new key goes into the first.
    pub user_known_hosts: Vec<PathBuf>,
    pub global_known_hosts: Vec<PathBuf>,
    pub new_key: NewKey,
    pub skipped: Vec<String>,
}

impl Settings {
    pub fn resolve(dest: &str, config: Option<&Path>, env: &Env) -> Result<Self> {
        let (user, alias, port) = split(dest);
        let mut options = Options::new(alias, env.get("HOME").map_or_else(identity::home, PathBuf::from));
        // These may end up in a ProxyCommand, which a shell reads.
        let is_plain = |word: &str| {
            !word.is_empty()
                && !word.starts_with('-')
                && word.chars().all(|c| c.is_alphanumeric() || "._-:@%+".contains(c))
        };
        if ![user, Some(alias), port].into_iter().flatten().all(is_plain) {
            return Err(Error::new(Code::Usage, format!("{dest:?} is not an ssh destination"))
                .hint("write HOST, USER@HOST or ssh://USER@HOST:PORT"));
        }
        if let Some(user) = user {
            options.add("user", user);
        }
        if let Some(port) = port {
            options.add("port", port);
        }
        options.read(config)?;
        Self::from_options(&options, env)
    }

    fn from_options(options: &Options, env: &Env) -> Result<Self> {
        let local_user = env.get("USER").cloned().or_else(identity::user).unwrap_or_default();
        let host = options.host_name();
        let user = options.word("user").unwrap_or_else(|| local_user.clone());
        let bad = |name: &str| {
            let value = options.raw(name).unwrap_or_default();
            Error::new(Code::BadFile, format!("the ssh option {name} can't be {value:?}")).hint("see `man ssh_config`")
        };
        let port: u16 = options.word("port").map_or(Ok(22), |port| port.parse()).map_err(|_| bad("port"))?;
        let port_text = port.to_string();
        let home = options.home.to_string_lossy();
        let tokens: [(char, &str); 7] = [
            ('%', "%"),
            ('d', &home),
            ('h', &host),
            ('n', &options.alias),
            ('p', &port_text),
            ('r', &user),
            ('u', &local_user),
        ];
        let path = |word: &str| options.with_home(&expand(word, &tokens));
        let paths = |words: Vec<String>| words.iter().filter(|word| *word != "none").map(|word| path(word)).collect();
        let files = |name, default| paths(config::words(options.raw(name).unwrap_or(default)));
        let choice = |name| options.word(name).map(|word| word.to_lowercase());
        let socket = |word: &str| match word.strip_prefix('$') {
            Some(variable) => env.get(variable.trim_matches(['{', '}'])).map(PathBuf::from),
            None => Some(path(word)),
        };
        let agent = match options.word("identityagent").as_deref() {
            Some("none") => None,
            None | Some("SSH_AUTH_SOCK") => socket("$SSH_AUTH_SOCK"),
            Some(word) => socket(word),
        };
        let mut identity_files = options.each("identityfile");
        if identity_files.is_empty() {
            identity_files = ["rsa", "ecdsa", "ed25519"].map(|kind| format!("~/.ssh/id_{kind}")).into();
        }
        let jump = options.word("proxyjump").filter(|jump| jump != "none");
        let command = options.raw("proxycommand").filter(|command| *command != "none");
        Ok(Self {
            proxy: jump.map(Proxy::Jump).or(command.map(|command| Proxy::Command(expand(command, &tokens)))),
            connect_timeout: options
                .word("connecttimeout")
                .and_then(|seconds| seconds.trim_end_matches('s').parse().ok()),
            identity_files: paths(identity_files),
            identities_only: matches!(choice("identitiesonly").as_deref(), Some("yes" | "true")),
            forwarded_agent: match choice("forwardagent").as_deref() {
                None | Some("no" | "false") => None,
                Some("yes" | "true") => agent.clone(),
                Some(_) => options.word("forwardagent").and_then(|word| socket(&word)),
            },
            agent,
            known_as: options
                .word("hostkeyalias")
                .unwrap_or_else(|| if port == 22 { host.clone() } else { format!("[{host}]:{port}") }),
            user_known_hosts: files("userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2"),
            global_known_hosts: files("globalknownhostsfile", "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"),
            new_key: match choice("stricthostkeychecking").as_deref() {
                None | Some("ask") => NewKey::Ask,
                Some("yes" | "true") => NewKey::Refuse,
                Some("accept-new" | "no" | "off" | "false") => NewKey::Accept,
                Some(_) => return Err(bad("stricthostkeychecking")),
            },
            skipped: options.skipped.clone(),
            host: host.clone(),
            port,
            user: user.clone(),
        })
    }
}

/// User, host and port.
fn split(dest: &str) -> (Option<&str>, &str, Option<&str>) {
    let dest = dest.strip_prefix("ssh://").map_or(dest, |rest| rest.trim_end_matches('/'));
    let (user, address) = dest.rsplit_once('@').map_or((None, dest), |(user, address)| (Some(user), address));
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (address, None),
    };
    (user, host.trim_matches(['[', ']']), port)
}

fn expand(text: &str, tokens: &[(char, &str)]) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('%') {
        let token = tokens.iter().find(|(letter, _)| after.starts_with(*letter));
        expanded.extend([before, token.map_or("%", |token| token.1)]);
        rest = &after[usize::from(token.is_some())..];
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const CONFIG: &str = "\
# A comment
Include DIR/parts/*.conf
Host web? !web9 \"db\"
    HostName %h.Example.com
    Port = 2200 # the usual one
\tuser=deploy
Host gate
    ProxyCommand nc %h %p
    ProxyJump ignored
Match host *.example.com !originalhost db
    ProxyJump gate
    IdentitiesOnly yes

Host *
    User fallback
    Port 2022
    ConnectTimeout 7
";

    /// The destination, then `user host port` as OpenSSH has them.
    const CASES: [(&str, &str); 8] = [
        ("web1", "deploy web1.example.com 2200"),
        ("web9", "fallback web9 2022"),
        ("db", "deploy db.example.com 2200"),
        ("me@web2", "me web2.example.com 2200"),
        ("ssh://me@web2:99", "me web2.example.com 99"),
        ("me@::1", "me ::1 2022"),
        ("included", "first included 2022"),
        ("gate", "fallback gate 2022"),
    ];

    fn write_config(dir: &Path, text: &str) -> PathBuf {
        fs::create_dir_all(dir.join("parts")).unwrap();
        fs::write(dir.join("parts/a.conf"), "Host included\nUser first\n").unwrap();
        fs::write(dir.join("parts/b.conf"), "Host included\nUser second\n").unwrap();
        fs::write(dir.join("config"), text.replace("DIR", dir.to_str().unwrap())).unwrap();
        dir.join("config")
    }

    fn resolve(dest: &str, text: &str) -> Result<Settings> {
        let dir = tempfile::tempdir().unwrap();
        Settings::resolve(dest, Some(&write_config(dir.path(), text)), &Env::from([("HOME".into(), "/h".into())]))
    }

    #[test]
    fn the_first_value_that_applies_wins() {
        for text in [CONFIG.to_owned(), format!("\u{feff}{}", CONFIG.replace('\n', "\r\n"))] {
            for (dest, expected) in CASES {
                let Settings { user, host, port, .. } = resolve(dest, &text).unwrap();
                assert_eq!(format!("{user} {host} {port}"), expected, "{dest}");
            }
            assert_eq!(resolve("web1", &text).unwrap().proxy, Some(Proxy::Jump("gate".into())));
            assert_eq!(resolve("db", &text).unwrap().proxy, None);
            assert_eq!(resolve("gate", &text).unwrap().proxy, Some(Proxy::Command("nc gate 2022".into())));
        }
    }

    #[test]
    #[ignore = "needs ssh"]
    fn openssh_reads_it_alike() {
        let dir = tempfile::tempdir().unwrap();
        let config = write_config(dir.path(), CONFIG);
        for (dest, expected) in CASES {
            let said = std::process::Command::new("ssh").arg("-GF").arg(&config).arg(dest).output().unwrap().stdout;
            let said = String::from_utf8(said).unwrap();
            let value = |name| said.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            assert_eq!(["user ", "hostname ", "port "].map(value).join(" "), expected);
        }
    }

    #[test]
    fn paths_are_expanded() {
        let settings = resolve("me@box", "IdentityFile \"~/my keys/%r@%h\"\nIdentityFile %d/100%%").unwrap();
        assert_eq!(settings.identity_files, [Path::new("/h/my keys/me@box"), Path::new("/h/100%")]);
    }

    #[test]
    fn bad_input_is_named() {
        for (dest, text, expected) in [
            ("box", "\nPort", "config:2: Port has no value"),
            ("box", "Port many", "port can't be \"many\""),
            ("box", "StrictHostKeyChecking maybe", "can't be \"maybe\""),
            ("box", "Include DIR/config", "circle"),
            ("-oProxyCommand=x", "", "not an ssh destination"),
            ("$(x)@box", "", "not an ssh destination"),
            ("", "", "not an ssh destination"),
        ] {
            let message = resolve(dest, text).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
        assert_eq!(resolve("box", "Match exec true\nPort 1").map(|it| (it.port, it.skipped.len())), Ok((22, 1)));
    }
}
