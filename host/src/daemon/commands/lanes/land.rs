//! `sync` and `land`. A conflict is met in the lane, so the base only ever moves forward to a
//! commit that has passed the checks.

use drover_protocol::access::Identify;
use drover_protocol::host::{LOCAL, Land, Landed, Progress, SessionView, SyncLane, Synced};
use drover_protocol::lane::{Home, Landing, Lane, name_some};
use drover_protocol::sidecar::{
    Advance, CheckLane, Checkout, CommitLane, CommitRange, Delivery, Env, LaneHead, MarkKept, MergeBase, OpenRepo,
    Survey, Tell,
};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;

use super::freight::{self, Cargo, Shipment};
use super::{Call, Host, lane_at_rest, record_delivery, step, trust, with_scripts};
use crate::daemon::commands::env_for;
use crate::daemon::commands::sessions::naming;

/// A base that moves this often while the checks run is given up on.
const TRIES: usize = 5;

/// A lane and its home, for the length of one command.
pub(super) struct Errand<'a> {
    pub host: &'a Host,
    pub call: &'a Call,
    pub session: SessionView,
    pub lane: Lane,
    pub caller_env: Option<Env>,
}

pub async fn sync(host: &Host, call: &Call, sync: SyncLane) -> Result<Synced> {
    let errand = Errand::new(host, call, lane_at_rest(host, &sync.session, None).await?, None, sync.caller.caller_env)?;
    let checkout = errand.survey().await?;
    call.require_wanted()?;
    let head = errand.merge(&checkout, sync.message).await?;
    Ok(Synced { base: errand.lane.base, commit: head.commit, files: head.merged })
}

/// A `caller` that lands its own lane is at work, but waits for this.
pub async fn land(
    host: &Host,
    call: &Call,
    Land { sync, into, skip_checks }: Land,
    caller: Option<&str>,
) -> Result<Landed> {
    let errand =
        Errand::new(host, call, lane_at_rest(host, &sync.session, caller).await?, into, sync.caller.caller_env)?;
    let (SessionView { id, name, machine, .. }, Lane { home, base, .. }) = (&errand.session, &errand.lane);
    let landed = |commit| Landed { machine: home.machine.clone(), dir: home.dir.clone(), base: base.clone(), commit };
    // Landings take turns, or each would send the others back to their checks.
    let queue = host.turnstiles.of(&format!("landing in {}:{} {base}", home.machine, home.dir));
    if queue.try_lock().is_err() {
        step(call, format!("waiting for another landing in {base}")).await;
    }
    let _alone = call.unless_cancelled(queue.lock()).await?;
    lane_at_rest(host, id, caller).await?;
    for _ in 0..TRIES {
        // The checks are the home's, so that no agent can loosen them in its lane.
        let checkout = errand.survey().await?;
        let checks = checkout.project.script(if skip_checks { &[] } else { &checkout.project.checks });
        if !checks.commands.is_empty() {
            trust::require(host, call, &home.machine, &checkout, sync.caller.interactive).await?;
        }
        call.require_wanted()?;
        let head = errand.merge(&checkout, sync.message.clone()).await?;
        if !head.is_ahead {
            return Ok(landed(None));
        }
        if !checks.commands.is_empty() {
            step(call, format!("checking {name}: {}", checks.commands.join("; "))).await;
            let commit = Some(head.commit.clone());
            let check = CheckLane { session_id: id.clone(), checks, caller_env: errand.env_on(machine), commit };
            with_scripts(host, call, machine, id, host.query(machine, &check)).await?;
        }
        let (advance, _cargo) = errand.bring_home(&head.commit).await?;
        call.require_wanted()?;
        if let Some(commit) = host.query(&home.machine, &advance).await? {
            errand.record_landing(&commit, CommitRange { after: checkout.tip, last: head.commit.clone() }).await;
            // It has landed, whatever comes of these. The next sync does the same for the lane.
            let _ =
                host.query(machine, &MarkKept { session_id: id.clone(), commit: head.commit, has_landed: true }).await;
            errand.tell("land", format!("Your work so far was committed, and has landed in {base} as {commit}.")).await;
            return Ok(landed(Some(commit)));
        }
    }
    Err(Error::new(Code::InUse, format!("{base} moved {TRIES} times while {name} was being checked"))
        .hint("land it again"))
}

fn gone(Home { machine, dir }: &Home) -> Error {
    Error::new(Code::NoSuchDir, format!("the repository {dir} on {machine} does not exist"))
        .hint(format!("if it was renamed, rename it back, or link to it: ln -s NEW-PLACE {dir}"))
}

impl<'a> Errand<'a> {
    pub fn new(
        host: &'a Host,
        call: &'a Call,
        (session, mut lane): (SessionView, Lane),
        into: Option<String>,
        caller_env: Option<Env>,
    ) -> Result<Self> {
        match into {
            Some(dir) => lane.home = Home { machine: LOCAL.to_owned(), dir },
            None => freight::require_exchange(host, &lane.home, &session.machine)?,
        }
        Ok(Self { host, call, session, lane, caller_env })
    }

    fn env_on(&self, machine: &str) -> Option<Env> {
        env_for(machine, self.caller_env.clone())
    }

    pub async fn survey(&self) -> Result<Checkout> {
        let Lane { home, base, project_id, .. } = &self.lane;
        let survey = Survey { dir: Some(home.dir.clone()), base: Some(base.clone()) };
        self.host.settle(Some(&home.machine)).await;
        let checkout = self.host.query(&home.machine, &survey).await.map_err(|error| match error.code {
            Code::NoSuchDir => gone(home),
            Code::NoRepo if error.message.contains("has no branch") => error
                .hint(format!("the lane lands there; if it was renamed, make it again: git branch {base} NEW-NAME")),
            _ => naming(&home.machine, error),
        })?;
        // Opening it tells a clone that is shallow or has been deepened from another project.
        if checkout.project_id != *project_id {
            self.host
                .query(&home.machine, &OpenRepo { project_id: project_id.clone(), dir: Some(home.dir.clone()) })
                .await?;
        }
        Ok(checkout)
    }

    /// Sends `commit` from one repository to the other, if they are two.
    async fn ship(&self, from: &Home, to: &Home, commit: &str) -> Result<Option<Cargo<'a>>> {
        if from == to {
            return Ok(None);
        }
        // Opening a repository would make one where it has gone.
        for place in [from, to] {
            let found = self.host.query(&place.machine, &Identify { dir: Some(place.dir.clone()) }).await;
            found.map_err(|error| if error.code == Code::NoSuchDir { gone(place) } else { error })?;
        }
        let open = OpenRepo { project_id: self.lane.project_id.clone(), dir: Some(to.dir.clone()) };
        let holdings = self.host.query(&to.machine, &open).await?;
        freight::ship(self.host, self.call, Shipment { from, commit, to: &to.machine, holdings, with_included: false })
            .await
    }

    fn own_repo(&self) -> Home {
        Home { machine: self.session.machine.clone(), dir: self.lane.repo.clone() }
    }

    pub async fn bring_home(&self, commit: &str) -> Result<(Advance, Option<Cargo<'a>>)> {
        let Lane { home, base, branch, .. } = self.lane.clone();
        let (cargo, caller_env) = (self.ship(&self.own_repo(), &home, commit).await?, self.env_on(&home.machine));
        Ok((
            Advance {
                dir: home.dir,
                base,
                commit: commit.to_owned(),
                branch,
                cargo: freight::id_of(&cargo),
                caller_env,
            },
            cargo,
        ))
    }

    pub fn commit(&self, message: Option<String>) -> CommitLane {
        CommitLane { session_id: self.session.id.clone(), message, caller_env: self.env_on(&self.session.machine) }
    }

    async fn merge(&self, checkout: &Checkout, message: Option<String>) -> Result<LaneHead> {
        let cargo = self.ship(&self.lane.home, &self.own_repo(), &checkout.tip).await?;
        let merge =
            MergeBase { commit: self.commit(message), tip: checkout.tip.clone(), cargo: freight::id_of(&cargo) };
        let head = self.host.query(&self.session.machine, &merge).await?;
        for warning in &head.warnings {
            self.call.progress(Progress::Notice { text: format!("warning: {warning}") }).await;
        }
        // The user has merged it by hand, or the host died at the end of a landing.
        if let Some(work) = head.found_in_base.clone() {
            self.record_landing(&checkout.tip, work).await;
        }
        if !head.merged.is_empty() {
            let text = format!(
                "{} was merged into your branch, and changed: {}.",
                self.lane.base,
                name_some(&head.merged, 30)
            );
            self.tell("sync", text).await;
        }
        self.refuse_conflicts(head).await
    }

    async fn record_landing(&self, commit: &str, work: CommitRange) {
        let Lane { home, base, .. } = self.lane.clone();
        let landing = Landing { home, base, commit: commit.to_owned(), previous: work.after, lane_commit: work.last };
        record_delivery(self.host, &self.session, Delivery::Landed(landing)).await;
    }

    pub async fn refuse_conflicts(&self, head: LaneHead) -> Result<LaneHead> {
        if head.conflicts != self.lane.conflicts {
            super::recount(self.host, &self.session).await;
        }
        if head.conflicts.is_empty() {
            return Ok(head);
        }
        let (name, Lane { base, root, .. }) = (&self.session.name, &self.lane);
        Err(Error::new(
            Code::Conflict,
            format!("merging {base} into {name} met conflicts in: {}", name_some(&head.conflicts, 50)),
        )
        .hint(format!(
            "{base} is untouched; add --settle to hand them to the agent, or settle them in {root} and try again"
        )))
    }

    async fn tell(&self, topic: &str, text: String) {
        let SessionView { id, machine, .. } = &self.session;
        let tell = Tell { session_id: id.clone(), topic: topic.to_owned(), text };
        let _ = self.host.command(machine, &clock::new_id(), id, &tell).await;
    }
}
