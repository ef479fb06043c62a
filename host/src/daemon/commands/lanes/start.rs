//! `run --lane`.

use drover_protocol::host::{LOCAL, NewLane, Receipt, Run, Subject};
use drover_protocol::lane::Home;
use drover_protocol::project::DefaultMode;
use drover_protocol::sidecar::{self, Checkout, LanePlan, OpenRepo, Start, StartLane, Survey};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;

use super::freight::{self, Shipment};
use super::{Call, Host, step, trust, with_scripts};
use crate::authority::{LaneRecord, Record};
use crate::daemon::access::targets;
use crate::daemon::commands::screens;
use crate::daemon::commands::sessions::{self, Creation, naming};
use crate::station::Parcel;

/// Without a `source`, the lane comes from where the user's options say.
pub async fn run(host: &Host, call: &Call, run: Run, wanted: NewLane, source: Option<Home>) -> Result<Receipt> {
    let (id, Run { agent, machine, name, launch, prompt, caller_env, .. }) = (call.lasting_id(), run);
    if let Some(words) = &prompt {
        words.check()?;
    }
    let subject = Subject { agent, machine, launch, caller_env };
    let (machine, mut subject) = sessions::for_sidecar(host, subject).await?;
    let (agent, caller_env) = (subject.agent.clone(), subject.caller_env.clone());
    if host.lock().view(&id).is_none() {
        let launch = &mut subject.launch;
        let (home, checkout) = find_home(host, &machine, launch.dir.clone(), &wanted, source).await?;
        trust::require(host, call, &home.machine, &checkout, wanted.interactive).await?;
        launch.guarded = targets::guarded_in_project(host, Some(&checkout.project_id))?;
        let defaults = checkout.project.defaults_for(&agent);
        // A session's command was judged without the project's default, which must not loosen it.
        let default_mode = defaults.mode.filter(|mode| call.starter.is_none() || *mode != DefaultMode::Edit);
        launch.mode = launch.mode.take().or(default_mode.map(|mode| mode.name().to_owned()));
        launch.model = launch.model.take().or(defaults.model);
        launch.effort = launch.effort.take().or(defaults.effort);

        let (mut repo, mut cargo) = (home.dir.clone(), None);
        if home.machine != machine {
            step(call, format!("sending {} to {machine}", home.dir)).await;
            freight::allow_exchange(host, &home, &machine)?;
            let open = OpenRepo { project_id: checkout.project_id.clone(), dir: launch.dir.clone() };
            let holdings = host.query(&machine, &open).await.map_err(|error| naming(&machine, error))?;
            repo.clone_from(&holdings.repo);
            let shipment = Shipment { from: &home, commit: &checkout.tip, to: &machine, holdings, with_included: true };
            cargo = freight::ship(host, call, shipment).await?;
        }
        let setup = checkout.project.script(&checkout.project.setup);
        if !setup.commands.is_empty() {
            step(call, format!("setting the lane up: {}", setup.commands.join("; "))).await;
        }
        let lane = Some(LaneRecord::new(&home, &checkout));
        let record = Some(Record { lane, ..sessions::record_for(host, call, &machine, &subject) });
        let plan = LanePlan { repo, home, checkout, cargo: freight::id_of(&cargo), setup };
        let start = |name| StartLane { start: Start::new(&id, name, subject), plan };
        let creation = Creation { id: &id, machine: &machine, agent: &agent, name, record };
        with_scripts(host, call, &machine, &id, sessions::create(host, creation, start)).await?;
        if let Err(cancelled) = call.require_wanted() {
            let remove = sidecar::Remove { session_id: id.clone(), force: true };
            host.command(&machine, &clock::new_id(), &id, &remove).await?;
            let _ = host.query(&machine, &sidecar::DiscardLane { removed_id: format!("{id}-0") }).await;
            return host.lock().forget_record(&id).and(Err(cancelled));
        }
    }
    let mut in_outbox = false;
    if let Some(words) = prompt {
        let prompt = sidecar::Prompt { session_id: id.clone(), words, now: false, caller_env };
        in_outbox = host.deliver(&machine, Parcel::prompt(&id, prompt), true).await?.is_none();
    } else {
        screens::open(host, &id, caller_env).await?;
    }
    Ok(Receipt { session_id: id.clone(), command_id: id, in_outbox })
}

/// The machine's own checkout where `dir` names one, else the caller's.
async fn find_home(
    host: &Host,
    machine: &str,
    dir: Option<String>,
    wanted: &NewLane,
    source: Option<Home>,
) -> Result<(Home, Checkout)> {
    let survey = async |machine: &str, dir| {
        let checkout = host.query(machine, &Survey { dir, base: wanted.base.clone() }).await;
        let checkout = checkout.map_err(|error| naming(machine, error))?;
        Ok((Home { machine: machine.to_owned(), dir: checkout.root.clone() }, checkout))
    };
    if let Some(Home { machine, dir }) = source {
        return survey(&machine, Some(dir)).await;
    }
    let Some(own) = wanted.send_from.clone().filter(|_| machine != LOCAL) else { return survey(machine, dir).await };
    if dir.is_none() {
        return survey(LOCAL, Some(own)).await;
    }
    match survey(machine, dir).await {
        Err(missing @ Error { code: Code::NoSuchDir, .. }) => survey(LOCAL, Some(own)).await.or(Err(missing)),
        found => found,
    }
}
