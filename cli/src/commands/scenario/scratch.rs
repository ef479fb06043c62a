//! The scratch home and folder that one scenario plays in, on any machine.

use std::collections::BTreeMap;
use std::path::Path;

use drover_capabilities::builtin;
use drover_protocol::config::scenario::Scenario;
use drover_protocol::domain::job::{Job, JobOutcome};
use drover_protocol::host::{
    CancelWorkflow, Execute, HostNote, LOCAL, LendPort, List, Progress, Remove, RemoveWorkflow,
};
use drover_protocol::wire::command::{Command, Done};
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Env, Error, Result};
use drover_scenarios::expect::{self, Problem};
use drover_scenarios::mock::{self, MockModel};
use drover_system::duplex::Duplex;
use drover_system::{clock, identity};

use crate::client::Client;
use crate::commands::{Context, place};

/// Some agents refuse a home under /tmp.
const BUILD: &str = r#"root=$(mktemp -d /var/tmp/drover-scenario.XXXXXX 2>/dev/null || mktemp -d); cd "$root"
mkdir home project; printf '[user]\nname = Scenario\nemail = scenario@example.com\n[init]\ndefaultBranch = main\n' >home/.gitconfig
pwd -P; echo "$PATH"; env | sed -n 's/=.*//p'"#;

const COMMIT: &str = "git init -q; git config user.name Scenario; git config user.email scenario@example.com
git add -A; git commit -q --allow-empty -m Start";

pub struct Scratch {
    pub client: Client,
    pub machine: String,
    root: String,
    /// What the agent and each command get on top of the machine's own.
    pub env: Env,
    machine_path: String,
    machine_variables: Vec<String>,
    /// The sessions and the run that go with it.
    pub session_ids: Vec<String>,
    pub run_id: Option<String>,
    /// The part of the scenario that is being played.
    pub pointer: String,
    /// While it is open, the machine reaches the mock.
    tunnel: Option<Duplex>,
}

impl Scratch {
    pub async fn build(context: &Context, machine: &str) -> Result<Self> {
        let mut scratch = Self {
            client: Client::new(context.client.home.clone()),
            machine: machine.to_owned(),
            root: String::new(),
            env: Env::new(),
            machine_path: String::new(),
            machine_variables: Vec::new(),
            session_ids: Vec::new(),
            run_id: None,
            pointer: String::new(),
            tunnel: None,
        };
        let said = scratch.run_script("/", BUILD, &[], "").await?;
        let mut lines = said.lines().map(str::to_owned);
        scratch.root = lines.next().unwrap_or_default();
        scratch.machine_path = lines.next().unwrap_or_default();
        scratch.machine_variables = lines.collect();
        for (name, folder) in [
            ("HOME", ""),
            ("XDG_CONFIG_HOME", "/.config"),
            ("XDG_DATA_HOME", "/.local/share"),
            ("XDG_STATE_HOME", "/.local/state"),
            ("XDG_CACHE_HOME", "/.cache"),
        ] {
            scratch.env.insert(name.to_owned(), scratch.home() + folder);
        }
        Ok(scratch)
    }

    fn home(&self) -> String {
        format!("{}/home", self.root)
    }

    pub fn project(&self) -> String {
        format!("{}/project", self.root)
    }

    /// It lacks the `GIT_` variables, which in a git hook would lead git to the caller's own repository.
    pub fn caller_env(&self) -> Option<Env> {
        let mut env = identity::env();
        env.retain(|name, _| !name.starts_with("GIT_") && self.env.get(name).is_none_or(|own| !own.is_empty()));
        env.extend(self.env.get("HOME").map(|home| ("HOME".to_owned(), home.clone())));
        (self.machine == LOCAL).then_some(env)
    }

    async fn shell(&mut self, dir: &str, script: &str, args: &[&str], stdin: &str) -> Result<JobOutcome> {
        let words = ["sh", "-ec", script, "sh"].iter().chain(args).map(|&word| word.to_owned()).collect();
        let dir = Some(dir.to_owned());
        let stdin = stdin.to_owned();
        let env = self.env.clone();
        let caller_env = self.caller_env();
        let job = Job { words, dir, stdin, env, caller_env, timeout_ms: Some(600_000) };
        self.client.call(&Execute { machine: self.machine.clone(), job }).await
    }

    async fn run_script(&mut self, dir: &str, script: &str, args: &[&str], stdin: &str) -> Result<String> {
        match self.shell(dir, script, args, stdin).await? {
            JobOutcome { exit_code: 0, stdout, .. } => Ok(stdout),
            JobOutcome { exit_code, stderr, .. } => Err(Error::new(
                Code::CheckFailed,
                format!("a command for the scratch folder exited with {exit_code}\n{stderr}"),
            )),
        }
    }

    async fn write(&mut self, dir: &str, files: &BTreeMap<String, String>) -> Result<()> {
        for (path, content) in files {
            self.run_script(dir, r#"mkdir -p "$(dirname "./$1")"; cat >"./$1""#, &[path], content).await?;
        }
        Ok(())
    }

    pub async fn set_up(&mut self, scenario: &Scenario) -> Result<()> {
        self.pointer = "/files".to_owned();
        self.write(&self.project(), &scenario.files).await?;
        for (key, script) in [("/setup", scenario.setup.as_deref()), ("/git", scenario.git.then_some(COMMIT))] {
            if let Some(script) = script {
                self.pointer = key.to_owned();
                self.run_script(&self.project(), script, &[], "").await?;
            }
        }
        self.pointer.clear();
        Ok(())
    }

    /// A checksum of all the files in the project.
    pub async fn fingerprint(&mut self) -> Result<String> {
        let script = "find . -name .git -prune -o -type f -exec cksum {} + | sort | cksum";
        self.run_script(&self.project(), script, &[], "").await
    }

    pub async fn check_files(
        &mut self,
        dir: &str,
        files: &BTreeMap<String, String>,
        absent: &[String],
    ) -> Result<Vec<Problem>> {
        // The file is compared on its machine, since what a job prints is masked and cut.
        const COMPARE: &str =
            r#"test -e "./$1" || test -h "./$1" || exit 3; cmp -s - "./$1" || { cat "./$1" || :; exit 4; }"#;
        let present = files.iter().map(|(path, content)| (path, Some(content.as_str())));
        let mut problems = Vec::new();
        for (path, expected) in present.chain(absent.iter().map(|path| (path, None))) {
            let outcome = self.shell(dir, COMPARE, &[path], expected.unwrap_or_default()).await?;
            let found = match outcome.exit_code {
                0 => Some(expected.unwrap_or_default()),
                3 => None,
                _ => Some(outcome.stdout.as_str()),
            };
            problems.extend(expect::file(path, expected, found));
        }
        Ok(problems)
    }

    /// Points a real agent at the mock, and away from every login that the user has.
    pub async fn point_at_mock(&mut self, agent: &str, mock: &MockModel) -> Result<()> {
        let url = format!("http://127.0.0.1:{}", self.port_for(mock.port()).await?);
        let (files, own) =
            mock::layout(agent, &url).map_err(|cause| Error::new(Code::Unsupported, cause.to_string()))?;
        let asked = place::agents_on(Some(self.machine.clone()), Some(agent.to_owned()));
        let program = self.client.call(&asked).await?.into_iter().find_map(|found| found.info.path);
        self.write(&self.home(), &files).await?;
        // The other agents' variables are emptied too, since this agent may delegate.
        let family = |name: &str| name.split('_').next().unwrap_or_default().to_uppercase();
        let known = builtin().iter().flat_map(|manifest| manifest.sign_in.env.iter().chain([&manifest.name]));
        let families: Vec<String> = known.chain(own.keys()).map(|name| family(name)).collect();
        let is_related = |name: &&String| name.contains('_') && families.contains(&family(name));
        self.env.extend(self.machine_variables.iter().filter(is_related).map(|name| (name.clone(), String::new())));
        for account in builtin().iter().map(|it| &it.account).filter(|it| self.machine_variables.contains(&it.variable))
        {
            self.env.insert(account.variable.clone(), account.home.replacen('~', &self.home(), 1));
        }
        // It may have been found under the real home.
        if let Some(folder) = program.as_deref().and_then(|program| Path::new(program).parent()) {
            self.env.insert("PATH".to_owned(), format!("{}:{}", folder.display(), self.machine_path));
        }
        self.env.extend(own);
        Ok(())
    }

    /// The port on the machine that leads to this one here.
    async fn port_for(&mut self, port: u16) -> Result<String> {
        if self.machine == LOCAL {
            return Ok(port.to_string());
        }
        let link = self.tunnel.insert(drover_client::connect(&self.client.home, false).await?.link);
        link.mux.send("", LendPort { machine: self.machine.clone(), port }.line(&clock::new_id()));
        loop {
            match link.next::<HostNote>().await.ok_or_else(drover_client::shut_down)? {
                Frame::Note(HostNote::Progress { progress: Progress::Listening { address }, .. }) => {
                    return Ok(address.rsplit(':').next().unwrap_or_default().to_owned());
                }
                Frame::Reply(reply) => drop(reply.into_result::<Done>()?),
                _ => {}
            }
        }
    }

    /// Leaves no run, session, process or file behind.
    pub async fn clear(mut self) -> Result<()> {
        if let Some(run) = self.run_id.take()
            && let Ok(ended) = self.client.call(&CancelWorkflow { run: run.clone() }).await
        {
            self.session_ids.extend(ended.steps.into_iter().filter_map(|step| step.session_id));
            self.client.call(&RemoveWorkflow { run }).await?;
        }
        let sessions = self.client.call(&List {}).await?.sessions;
        let mut ours: Vec<String> =
            sessions.iter().map(|it| it.id.clone()).filter(|id| self.session_ids.contains(id)).collect();
        while let Some(child) =
            sessions.iter().find(|it| !ours.contains(&it.id) && it.parent.as_ref().is_some_and(|id| ours.contains(id)))
        {
            ours.insert(0, child.id.clone());
        }
        for session in ours {
            self.client.call(&Remove { session, force: true }).await?;
        }
        let root = self.root.clone();
        self.run_script("/", r#"chmod -R u+rwx "$1" || :; rm -rf "$1""#, &[&root], "").await.map(drop)
    }
}
