//! How each kind of shell is made to read its startup files, also if one of those starts tmux or hangs.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use drover_protocol::sidecar::Check;
use drover_system::identity;
use drover_system::limits::Limits;

use super::probe::{self, FILE_MARK, Outcome, PRINT, Report};
use crate::machine::detect;

const TIMEOUT: Duration = Duration::from_secs(8);
/// Shorter, so that all tries together end before the host gives the link up.
const FALLBACK_TIMEOUT: Duration = Duration::from_secs(4);
const CHECK: &str = "login shell";

/// A startup file that runs a multiplexer usually tests that its variable is not set.
const MULTIPLEXER_VARIABLES: [&str; 3] = ["TMUX", "STY", "ZELLIJ"];
const PRETENDED: &str = "drover";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Bash,
    Zsh,
    Fish,
    Csh,
    Posix,
}

pub struct Shell {
    path: PathBuf,
    kind: Kind,
    /// What the sidecar began with, so that a line which is taken out of a profile stops counting.
    limits: Limits,
}

pub struct Reading {
    /// None if the shell gave no environment at all.
    pub report: Option<Report>,
    pub check: Check,
}

impl Shell {
    pub fn of_user() -> Self {
        let path = identity::shell();
        let kind = match path.file_name().and_then(|name| name.to_str()) {
            Some("bash") => Kind::Bash,
            Some("zsh") => Kind::Zsh,
            Some("fish") => Kind::Fish,
            Some("csh" | "tcsh") => Kind::Csh,
            _ => Kind::Posix,
        };
        Self { path, kind, limits: Limits::of_this_process() }
    }

    /// The files that it reads at an interactive login, in that order. Only those that exist.
    fn startup_files(&self) -> Vec<PathBuf> {
        let home = identity::home();
        let folder = |variable, usual| std::env::var_os(variable).map_or_else(|| home.join(usual), PathBuf::from);
        let first_of = |names: &[&str]| names.iter().map(|name| home.join(name)).find(|file| file.exists());
        let profile = Some(PathBuf::from("/etc/profile"));
        let files = match self.kind {
            Kind::Bash => {
                vec![profile, first_of(&[".bash_profile", ".bash_login", ".profile"]), first_of(&[".bashrc"])]
            }
            Kind::Zsh => {
                let with_systems = |name: &str| {
                    let own = folder("ZDOTDIR", "").join(format!(".{name}"));
                    [PathBuf::from("/etc").join(name), PathBuf::from("/etc/zsh").join(name), own].map(Some)
                };
                ["zshenv", "zprofile", "zshrc", "zlogin"].into_iter().flat_map(with_systems).collect()
            }
            Kind::Fish => vec![Some(folder("XDG_CONFIG_HOME", ".config").join("fish/config.fish"))],
            Kind::Csh => {
                let [system_rc, system_login] = ["/etc/csh.cshrc", "/etc/csh.login"].map(|file| Some(file.into()));
                vec![system_rc, system_login, first_of(&[".tcshrc", ".cshrc"]), first_of(&[".login"])]
            }
            Kind::Posix => vec![profile, first_of(&[".profile"])],
        };
        files.into_iter().flatten().filter(|file| file.exists()).collect()
    }

    /// The startup files, and the files in the home folder that those name, as in `. ~/.bash_aliases`.
    pub fn files_with_times(&self) -> Vec<(PathBuf, SystemTime)> {
        let mut files = self.startup_files();
        if self.kind == Kind::Fish {
            files.extend(detect::expand_in(identity::home(), ".config/fish/conf.d/*.fish"));
        }
        let named: Vec<_> = files.iter().flat_map(|file| files_named_in(file)).collect();
        let with_time = |file: PathBuf| {
            let changed_at = file.metadata().ok().filter(Metadata::is_file)?.modified().ok()?;
            Some((file, changed_at))
        };
        files.into_iter().chain(named).filter_map(with_time).collect()
    }

    pub async fn read(&self) -> Reading {
        let shell = self.path.display();
        let mut outcome = probe::run(self.interactive(), TIMEOUT).await;
        if outcome.report.is_none() {
            outcome = self.read_past_multiplexer(if outcome.is_late { FALLBACK_TIMEOUT } else { TIMEOUT }).await;
        }
        let Outcome { report, is_late, last_file } = outcome;
        if report.is_some() {
            return Reading { report, check: self.check_of_interactive() };
        }
        let report = probe::run(self.command(&["-l", "-c", PRINT]), FALLBACK_TIMEOUT).await.report;
        let files = last_file.map_or_else(|| self.startup_files(), |file| vec![file]);
        let files: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
        let place = if files.is_empty() { String::new() } else { format!(" in {}", files.join(" or ")) };
        let how = if is_late { "hangs" } else { "ends early" };
        let instead = if report.is_some() { "a login that is not interactive" } else { "a plain ssh command" };
        let detail = format!("an interactive {shell} {how}{place}, so agents get the environment of {instead}");
        tracing::warn!("{detail}");
        Reading {
            report,
            check: Check::warning(CHECK, detail, "run that part only on a terminal, where test -t 0 holds"),
        }
    }

    fn check_of_interactive(&self) -> Check {
        let gets = format!("agents get the environment of an interactive {}", self.path.display());
        let Some(file) = self.startup_files().into_iter().find(|file| changes_shell_on_a_terminal(&text_of(file)))
        else {
            return Check::ok(CHECK, gets);
        };
        let detail = format!("{gets}, and not of the shell that {} starts on a terminal", file.display());
        Check::warning(CHECK, detail, "start that one in any interactive shell: case $- in *i*) exec SHELL ;; esac")
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.path);
        command.args(args).env("DROVER_SHELL", &self.path);
        self.limits.apply_to(&mut command);
        command
    }

    fn interactive(&self) -> Command {
        match self.kind {
            // A login bash reads `.bashrc`, where nvm lives, only if its profile says so.
            Kind::Bash => self.command(&["-l", "-c", &format!(r#"exec "$DROVER_SHELL" -i -c 'exec {PRINT}'"#)]),
            // With a command, it is neither a login shell nor interactive. Its files tell the latter by `prompt`.
            Kind::Csh => {
                let files = self.startup_files();
                let sourcing: String = (1..=files.len()).map(|nth| format!("source $argv[{nth}]:q; ")).collect();
                let mut command = self.command(&["-f", "-c", &format!("set prompt = '> '; {sourcing}exec {PRINT}")]);
                command.args(files);
                command
            }
            Kind::Zsh | Kind::Fish | Kind::Posix => self.command(&["-l", "-i", "-c", &format!("exec {PRINT}")]),
        }
    }

    async fn read_past_multiplexer(&self, timeout: Duration) -> Outcome {
        let mut command = match self.kind {
            Kind::Bash => self.sourcing(&["--noprofile", "--norc"], "${BASH_SOURCE-}"),
            Kind::Zsh => self.sourcing(&["-f"], "%x"),
            Kind::Posix => self.sourcing(&[], "$drover_file"),
            Kind::Fish | Kind::Csh => self.interactive(),
        };
        // The shell inside tmux would have one, and so would read its files to their end.
        command.envs(MULTIPLEXER_VARIABLES.map(|name| (name, PRETENDED)));
        let mut outcome = probe::run(command, timeout).await;
        if let Some(Report { env, .. }) = &mut outcome.report {
            env.retain(|name, value| !(MULTIPLEXER_VARIABLES.contains(&name.as_str()) && value == PRETENDED));
        }
        outcome
    }

    /// The shell reads its files on our command, with an `exec` that starts another shell and nothing else. It reports
    /// when it exits, for any reason. `current_file` expands to the file that it is in.
    fn sourcing(&self, no_startup_files: &[&str], current_file: &str) -> Command {
        let script = format!(
            r#"exec 2>&1
            drover_exec() {{ case ${{1-}} in *bash | *zsh | *fish) exec "$@" -i -c 'exec {PRINT}' ;; esac; }}
            alias exec=drover_exec
            trap '{PRINT}' EXIT
            PS4='+{FILE_MARK}{current_file}{FILE_MARK}'
            set -x
            for drover_file do . "$drover_file"; done
            exit"#
        );
        let mut command = self.command(&[no_startup_files, &["-i", "-c", &script, "-"]].concat());
        command.args(self.startup_files());
        command
    }
}

/// Without its quotes.
fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).replace(['"', '\''], "")
}

/// Whether a test for a terminal has a shell's name at the start of a command, in its line or the next two.
fn changes_shell_on_a_terminal(text: &str) -> bool {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let tests_terminal = |line: &str| ["-t 0", "-t 1", "SSH_TTY", "tty -s"].iter().any(|test| line.contains(test));
    let is_shell = |command: &str| {
        let program = command.split_whitespace().find(|word| !["then", "exec"].contains(word));
        program.and_then(|it| it.rsplit('/').next()).is_some_and(|name| ["bash", "zsh", "fish"].contains(&name))
    };
    let starts_shell = |line: &&str| line.split([';', '&', '|']).any(is_shell);
    (0..lines.len()).any(|at| tests_terminal(lines[at]) && lines[at..].iter().take(3).any(starts_shell))
}

fn files_named_in(file: &Path) -> Vec<PathBuf> {
    let text = text_of(file);
    let words = text.split(|c: char| c.is_whitespace() || c == ';');
    let in_home = words.filter_map(|word| ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home)));
    in_home.flat_map(|pattern| detect::expand_in(identity::home(), pattern)).collect()
}
