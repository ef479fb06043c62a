//! Carries out a machine's recipe. All commands of one try share a shell, and so one login.

use std::time::Duration;

use drover_protocol::config::recipe::MachineRecipe;
use drover_protocol::host::{Allocation, OnDemand, Progress};
use drover_protocol::text::{clip, last_lines};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::duplex::{Reader, Writer};
use drover_system::{clock, identity};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use super::sidecars::SidecarBinaries;
use super::{Attempt, Connection, SIDECAR_ARGUMENTS, bootstrap, openssh, program};

const BUILT_IN: [(&str, &str); 3] = [
    ("slurm", include_str!("../recipes/slurm.toml")),
    ("kubernetes", include_str!("../recipes/kubernetes.toml")),
    ("docker", include_str!("../recipes/docker.toml")),
];

/// A scheduler is asked ever less often while a machine is pending.
const FIRST_POLL: Duration = Duration::from_millis(250);
const LONGEST_POLL: Duration = Duration::from_secs(20);
/// `create` may pull an image, or boot a machine.
const CREATE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const DESTROY_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const KEPT_OUTPUT_BYTES: usize = 8 << 10;

pub fn recipe_of(machine: &OnDemand) -> Result<MachineRecipe> {
    if let Some(own) = &machine.own_recipe {
        return Ok(own.clone());
    }
    let (name, text) = BUILT_IN.iter().find(|(name, _)| *name == machine.recipe).ok_or_else(|| {
        Error::new(Code::Usage, format!("no recipe is called {}", machine.recipe))
            .hint("use slurm, kubernetes or docker")
    })?;
    MachineRecipe::parse(name, text.as_bytes())
}

/// Whether the recipe's commands work. Nothing is created.
pub async fn check(machine: &OnDemand, attempt: &Attempt) -> Result<()> {
    let mut shell = RecipeShell::open(machine, attempt).await?;
    if let Some(check) = shell.recipe.check.clone() {
        shell.run("check", &check, attempt.step_timeout()).await?;
    }
    shell.status().await.map(drop)
}

pub async fn destroy(machine: &OnDemand, attempt: &Attempt) -> Result<()> {
    let mut shell = RecipeShell::open(machine, attempt).await?;
    // A status command that fails must not keep a machine running.
    if shell.status().await != Ok(Allocation::Released) {
        shell.run("destroy", &shell.recipe.destroy.clone(), DESTROY_TIMEOUT).await?;
    }
    Ok(())
}

/// Waits for as long as the machine is pending. `report` hears each answer of the scheduler.
pub async fn connect(
    machine: &OnDemand,
    attempt: &Attempt,
    may_create: bool,
    report: impl Fn(Allocation),
) -> Result<Connection> {
    let name = &attempt.name;
    let mut shell = RecipeShell::open(machine, attempt).await?;
    let mut allocation = shell.status().await?;
    let is_new = allocation == Allocation::Released && may_create;
    if is_new {
        attempt.user.tell(Progress::Step { text: format!("asking {} for {name}", machine.recipe) });
        report(Allocation::Pending { reason: String::new() });
        let created = shell.run("create", &shell.recipe.create.clone(), CREATE_TIMEOUT).await;
        if let Err(error) = created {
            // It may have come far enough to leave a machine behind.
            report(shell.status().await?);
            return Err(error);
        }
        allocation = shell.status().await?;
    }
    let mut pause = FIRST_POLL;
    let mut told = String::new();
    while let Allocation::Pending { reason } = &allocation {
        if *reason != told && !reason.is_empty() {
            attempt.user.tell(Progress::Step { text: format!("{name} waits in the queue: {reason}") });
            told.clone_from(reason);
        }
        report(allocation);
        tokio::time::sleep(pause).await;
        pause = LONGEST_POLL.min(pause * 5 / 4);
        allocation = shell.status().await?;
    }
    report(allocation.clone());
    match allocation {
        Allocation::Released if is_new => {
            Err(Error::new(Code::Unreachable, format!("{name} has ended before it could be reached"))
                .hint(format!("ask {} what became of {}", machine.recipe, machine.instance)))
        }
        Allocation::Released => Err(released(name)),
        _ => {
            let (shell, binaries) = tokio::try_join!(shell.attach(), SidecarBinaries::find(attempt))?;
            bootstrap::start_binary(shell, &binaries, SIDECAR_ARGUMENTS, attempt).await
        }
    }
}

pub fn released(name: &str) -> Error {
    Error::new(Code::Unreachable, format!("{name} is released"))
        .hint(format!("it is created when a session needs it, or by drover machine connect {name}"))
}

/// The last line that makes sense, since a tool may print warnings too.
fn parse_status(output: &str, now: Millis) -> Option<Allocation> {
    output.lines().rev().find_map(|line| match &line.split_whitespace().collect::<Vec<_>>()[..] {
        ["gone"] => Some(Allocation::Released),
        ["pending", reason @ ..] => Some(Allocation::Pending { reason: clip(&reason.join(" "), 200) }),
        ["running", seconds @ ..] if seconds.len() <= 2 => {
            let as_ms = |word: &&str| word.parse::<u32>().ok().map(|seconds| Millis::from(seconds) * 1000);
            let times = seconds.iter().map(as_ms).collect::<Option<Vec<_>>>()?;
            Some(Allocation::Running { ends_at: times.first().map(|left| now + left), limit_ms: times.get(1).copied() })
        }
        _ => None,
    })
}

struct RecipeShell<'a> {
    machine: &'a OnDemand,
    attempt: &'a Attempt,
    recipe: MachineRecipe,
    reader: BufReader<Reader>,
    writer: Writer,
    pid: Option<u32>,
    ended: std::pin::Pin<Box<dyn Future<Output = Error> + Send>>,
    marker: String,
}

impl<'a> RecipeShell<'a> {
    async fn open(machine: &'a OnDemand, attempt: &'a Attempt) -> Result<Self> {
        let Connection { reader, writer, pid, ended } = match &machine.login {
            Some(target) => openssh::open_shell(target, attempt).await?,
            None => program::spawn(attempt.command("sh"), &attempt.name)?,
        };
        let (recipe, marker) = (recipe_of(machine)?, format!("drover-{}", clock::new_id()));
        Ok(Self { machine, attempt, recipe, reader: BufReader::new(reader), writer, pid, ended, marker })
    }

    /// Whatever the user has given stays one word.
    fn command(&self, script: &str) -> Result<String> {
        let OnDemand { instance, variables, args, .. } = self.machine;
        let settings: Vec<String> = variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let start = ["env".to_owned(), format!("DROVER_NAME={instance}")];
        let words = start.iter().chain(&settings).map(String::as_str).chain(["sh", "-c", script, "sh"]);
        quoted(words.chain(args.iter().map(String::as_str)))
    }

    async fn run(&mut self, key: &str, script: &str, limit: Duration) -> Result<String> {
        let line = format!("{} </dev/null 2>&1; printf '\\n{} %s\\n' $?\n", self.command(script)?, self.marker);
        let name = &self.attempt.name;
        let failed = |words: String| {
            Error::new(Code::Unreachable, format!("the {key} command of {name} {words}").trim_end())
                .hint(format!("mend that; to change its options, run drover machine rm {name} and add it again"))
        };
        match timeout(limit, self.until_marker(&line)).await {
            Ok(Ok((output, status))) if status == "0" => Ok(output),
            Ok(Ok((output, status))) => Err(failed(format!("exited with {status}\n{}", last_lines(output.trim(), 10)))),
            Ok(Err(error)) => Err(error),
            Err(_) => Err(failed(format!("has not ended within {} s", limit.as_secs()))),
        }
    }

    /// Returns the end of the output, and what follows the marker.
    async fn until_marker(&mut self, line: &str) -> Result<(String, String)> {
        // If the shell has ended, its reason says more than this write's error would.
        let _ = self.writer.write_all(line.as_bytes()).await.and(self.writer.flush().await);
        let mut output = Vec::new();
        loop {
            output.drain(..output.len().saturating_sub(KEPT_OUTPUT_BYTES));
            let start = output.len();
            if (&mut self.reader).take(4 << 10).read_until(b'\n', &mut output).await.unwrap_or(0) == 0 {
                return Err(self.ended.as_mut().await);
            }
            if let Some(rest) = output[start..].strip_prefix(self.marker.as_bytes()) {
                let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
                return Ok((text(&output[..start]), text(rest)));
            }
        }
    }

    async fn status(&mut self) -> Result<Allocation> {
        let output = self.run("status", &self.recipe.status.clone(), self.attempt.step_timeout()).await?;
        parse_status(&output, clock::now()).ok_or_else(|| {
            let message =
                format!("the status command of {} has named no state\n{}", self.attempt.name, last_lines(&output, 10));
            Error::new(Code::Unreachable, message.trim_end())
                .hint("have it print gone, pending or running; then remove the machine and add it again")
        })
    }

    /// A shell reads ahead, so nothing more is sent until it has taken the line that replaces it.
    async fn attach(mut self) -> Result<Connection> {
        let line = format!("printf '\\n{}\\n'; exec {}\n", self.marker, self.command(&self.recipe.attach)?);
        let silent = Error::new(Code::Unreachable, format!("the shell for {} doesn't answer", self.attempt.name));
        timeout(self.attempt.step_timeout(), self.until_marker(&line)).await.map_err(|_| silent)??;
        // With one id, each machine in turn has the sessions of the last.
        let id = quoted(["export", &format!("{}={}", identity::ID_VARIABLE, self.machine.instance)])?;
        let _ = self.writer.write_all(format!("{id}\n").as_bytes()).await;
        let Self { reader, writer, pid, ended, .. } = self;
        Ok(Connection { reader: Box::new(reader), writer, pid, ended })
    }
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String> {
    shlex::try_join(words).map_err(|_| Error::new(Code::Usage, "a recipe and its arguments can't hold a NUL byte"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_the_last_line_that_names_one() {
        let running = |ends_at, limit_ms| Some(Allocation::Running { ends_at, limit_ms });
        let table = [
            ("gone\r\nWarning: old client", Some(Allocation::Released)),
            ("gone\npending  Resources,  in\tuse", Some(Allocation::Pending { reason: "Resources, in use".into() })),
            ("running", running(None, None)),
            ("running 5 60", running(Some(5_001), Some(60_000))),
            ("running out of disk", None),
            ("running 99999999999999999999", None),
            ("", None),
        ];
        for (output, expected) in table {
            assert_eq!(parse_status(output, 1), expected, "{output}");
        }
    }

    #[test]
    fn each_built_in_recipe_parses() {
        for (name, text) in BUILT_IN {
            assert_eq!(MachineRecipe::parse(name, text.as_bytes()).unwrap().disk_lasts, name == "slurm");
        }
    }
}
