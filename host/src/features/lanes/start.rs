//! `run --lane`.

use drover_protocol::config::project::DefaultMode;
use drover_protocol::domain::lane::Home;
use drover_protocol::host::{NewLane, Receipt, Run, Subject};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::launch::Launch;
use drover_protocol::sidecar::{self, Checkout, LanePlan, OpenRepo, Start, StartLane, Survey};
use drover_protocol::{Code, Env, Error, Result};
use drover_system::log::OrLog;

use super::Lanes;
use super::env_files::LanePlace;
use super::transfer::{Bundle, CommitTransfer};
use crate::features::command_context::CommandContext;
use crate::features::launch::Creation;
use crate::machines::{PendingCommand, on_machine};
use crate::store::{LaneRecord, Record};

struct NewSession<'a> {
    session_id: &'a SessionId,
    machine: &'a MachineName,
    name: Option<String>,
    subject: sidecar::Subject,
    /// Also if the session is for a box.
    caller_env: Option<Env>,
}

impl Lanes {
    /// Without a `source`, the lane comes from where the user's options say.
    pub async fn run(
        &self,
        context: &CommandContext,
        run: Run,
        wanted: NewLane,
        source: Option<Home>,
    ) -> Result<Receipt> {
        let Run { agent, machine, name, launch, prompt, caller_env, .. } = run;
        let command_id = context.lasting_id();
        let session_id = SessionId::new(command_id.as_str());
        if let Some(words) = &prompt {
            words.check()?;
        }
        let own_env = caller_env.clone();
        let (machine, subject) = self.agents.resolve(Subject { agent, machine, launch, caller_env }).await?;
        let caller_env = subject.caller_env.clone();
        if !self.machines.has_session(&session_id) {
            let (home, checkout) =
                self.find_home(context, &machine, subject.launch.dir.clone(), &wanted, source).await?;
            self.require_trust(context, &MachineName::new(&home.machine), &checkout, wanted.interactive).await?;
            let new = NewSession { session_id: &session_id, machine: &machine, name, subject, caller_env: own_env };
            self.create_in_lane(context, new, home, checkout).await?;
        }
        let mut in_outbox = false;
        if let Some(words) = prompt {
            let prompt = sidecar::Prompt { session_id: session_id.to_string(), words, now: false, caller_env };
            in_outbox = self.machines.deliver_or_queue(&machine, PendingCommand::prompt(&command_id, prompt)).await?;
        } else {
            self.launcher.open_terminal(&session_id, caller_env).await?;
        }
        Ok(Receipt { session_id: session_id.into(), command_id: command_id.into(), in_outbox })
    }

    async fn create_in_lane(
        &self,
        context: &CommandContext,
        new: NewSession<'_>,
        home: Home,
        checkout: Checkout,
    ) -> Result<()> {
        let NewSession { session_id, machine, name, mut subject, caller_env } = new;
        let agent = subject.agent.clone();
        subject.launch.guarded = self.access.shims_for_project(Some(&checkout.project_id))?;
        apply_project_defaults(context, &checkout, &agent, &mut subject.launch);
        let mut repo = home.dir.clone();
        let mut bundle = None;
        if *machine != home.machine {
            context.step(format!("sending {} to {machine}", home.dir)).await;
            self.authority.allow_exchange(&home, machine)?;
            let open = OpenRepo { project_id: checkout.project_id.clone(), dir: subject.launch.dir.clone() };
            let holdings = self.machines.query(machine, &open).await.map_err(|error| on_machine(machine, error))?;
            repo.clone_from(&holdings.repo);
            let transfer =
                CommitTransfer { from: &home, commit: &checkout.tip, to: machine, holdings, with_included: true };
            bundle = transfer.run(&self.machines, context).await?;
        }
        let setup = checkout.project.script(&checkout.project.setup);
        if !setup.commands.is_empty() {
            context.step(format!("setting the lane up: {}", setup.commands.join("; "))).await;
        }
        let lane = Some(LaneRecord::new(&home, &checkout));
        let record = Some(Record { lane, ..self.launcher.record_for(context, machine, &subject) });
        let place =
            LanePlace { machine, subfolder: &checkout.subfolder, is_sandboxed: subject.launch.sandbox.is_some() };
        let allowed_env_files = self.allowed_env_files(&home, place, caller_env).await;
        let plan = LanePlan { repo, home, checkout, cargo: bundle.as_ref().map(Bundle::id), setup, allowed_env_files };
        let start = |name| StartLane { start: Start::new(session_id, name, subject), plan };
        let creation = Creation { session_id, machine, agent: &agent, name, record };
        self.with_scripts(context, machine, session_id, self.launcher.create(creation, start)).await?;
        if let Err(cancelled) = context.require_wanted() {
            self.discard_new_lane(machine, session_id).await?;
            return Err(cancelled);
        }
        Ok(())
    }

    /// For a start that was cancelled too late. The lane holds no work yet.
    async fn discard_new_lane(&self, machine: &MachineName, session_id: &SessionId) -> Result<()> {
        let remove = sidecar::Remove { session_id: session_id.to_string(), force: true };
        self.machines.new_command(machine, session_id, &remove).await?;
        let discard = sidecar::DiscardLane { removed_id: format!("{session_id}-0") };
        self.machines.query(machine, &discard).await.or_log("discard a cancelled lane");
        self.sessions.forget_record(session_id)
    }

    /// The machine's own checkout if `dir` names one, else the caller's.
    async fn find_home(
        &self,
        context: &CommandContext,
        machine: &MachineName,
        dir: Option<String>,
        wanted: &NewLane,
        source: Option<Home>,
    ) -> Result<(Home, Checkout)> {
        let survey = async |machine: &MachineName, dir| {
            if context.connection.relayed.is_none() && self.machines.is_laptop_away(machine) {
                context.step(format!("waiting for the laptop {machine}, which is asleep or offline")).await;
                let session_id = SessionId::new(context.id.as_str());
                context.unless_cancelled(self.machines.await_laptop(machine, &session_id, "make its lane")).await?;
            }
            let checkout = self.machines.query(machine, &Survey { dir, base: wanted.base.clone() }).await;
            let checkout = checkout.map_err(|error| on_machine(machine, error))?;
            Ok((Home { machine: machine.to_string(), dir: checkout.root.clone() }, checkout))
        };
        if let Some(Home { machine, dir }) = source {
            return survey(&MachineName::new(machine), Some(dir)).await;
        }
        let Some(callers_dir) = wanted.send_from.clone().filter(|_| *machine != context.caller) else {
            return survey(machine, dir).await;
        };
        let local = &context.caller;
        if dir.is_none() {
            return survey(local, Some(callers_dir)).await;
        }
        match survey(machine, dir).await {
            Err(missing @ Error { code: Code::NoSuchDir, .. }) => {
                survey(local, Some(callers_dir)).await.or(Err(missing))
            }
            found => found,
        }
    }
}

fn apply_project_defaults(context: &CommandContext, checkout: &Checkout, agent: &str, launch: &mut Launch) {
    let defaults = checkout.project.defaults_for(agent);
    // A session's command was authorized without the project's default mode, so that must not loosen it.
    let default_mode = defaults.mode.filter(|mode| context.starter.is_none() || *mode != DefaultMode::Edit);
    launch.mode = launch.mode.take().or(default_mode.map(|mode| mode.name().to_owned()));
    launch.model = launch.model.take().or(defaults.model);
    launch.effort = launch.effort.take().or(defaults.effort);
}
