//! The steps that `sync`, `land` and `publish` share, between a lane and its home.

use std::cell::RefCell;

use drover_protocol::domain::lane::{Home, Landing, Lane, name_some};
use drover_protocol::host::SessionView;
use drover_protocol::ids::MachineName;
use drover_protocol::sidecar::{
    Advance, AdvanceFrom, Checkout, CommitLane, CommitRange, Delivery, Identify, LaneHead, MarkKept, MergeBase,
    OpenRepo, ReplaceHead, Rewrite, Survey, Unreviewed,
};
use drover_protocol::{Code, Env, Error, Result};
use drover_system::log::OrLog;

use super::Lanes;
use super::env_files::LanePlace;
use super::transfer::{Bundle, CommitTransfer};
use crate::features::command_context::CommandContext;
use crate::machines::{env_for, on_machine};

/// A lane and its home, for the length of one command.
pub(super) struct LaneOperation<'a> {
    lanes: &'a Lanes,
    context: &'a CommandContext,
    pub session: SessionView,
    pub lane: Lane,
    pub lane_machine: MachineName,
    pub home_machine: MachineName,
    pub caller_env: Option<Env>,
    /// The version of the only changes that may be committed.
    pub reviewed: RefCell<Option<String>>,
    /// Whether the user can be asked about commits that the review has not shown.
    pub is_interactive: bool,
    /// Those that the user has said yes to.
    accepted: RefCell<Vec<String>>,
}

/// The first few of `count` commits, each on a new line.
pub(super) fn list_commits(commits: impl Iterator<Item = String>, count: usize) -> String {
    const MOST: usize = 20;
    let more = (count > MOST).then(|| format!("and {} more", count - MOST));
    commits.take(MOST).chain(more).flat_map(|line| ["\n  ".to_owned(), line]).collect()
}

fn repository_is_gone(Home { machine, dir }: &Home) -> Error {
    Error::new(Code::NoSuchDir, format!("the repository {dir} on {machine} does not exist"))
        .hint(format!("if it was renamed, rename it back, or link to it: ln -s NEW-PLACE {dir}"))
}

impl<'a> LaneOperation<'a> {
    /// `into` is a checkout on the caller's machine that takes the place of the lane's home.
    pub fn new(
        lanes: &'a Lanes,
        context: &'a CommandContext,
        (session, mut lane): (SessionView, Lane),
        into: Option<String>,
        caller_env: Option<Env>,
    ) -> Result<Self> {
        let lane_machine = session.machine_name();
        match into {
            Some(dir) => lane.home = Home { machine: context.caller.to_string(), dir },
            None => lanes.authority.require_exchange(&lane.home, &lane_machine)?,
        }
        let home_machine = MachineName::new(&lane.home.machine);
        Ok(Self {
            lanes,
            context,
            session,
            lane,
            lane_machine,
            home_machine,
            caller_env,
            reviewed: RefCell::default(),
            is_interactive: false,
            accepted: RefCell::default(),
        })
    }

    pub fn env_on(&self, machine: &MachineName) -> Option<Env> {
        env_for(machine, self.caller_env.clone())
    }

    /// Waits while the home is on a laptop that is away. `to` completes "it waits for that laptop, to …".
    pub async fn await_home(&self, to: &str) -> Result<()> {
        let (machines, home) = (&self.lanes.machines, &self.home_machine);
        let session_id = self.session.session_id();
        self.lanes.warnings.note_wait(&session_id, None);
        // A client that the sleep has cut off sends its command again, or may have been given up.
        if !machines.is_laptop_away(home)
            || self.context.connection.relayed.as_ref().is_some_and(|it| it.laptop.name == *home)
        {
            return Ok(());
        }
        self.context.step("waiting for the laptop that has the checkout, which is asleep or offline".to_owned()).await;
        // Any other client gives its command again to the next host.
        if self.context.device.is_some() {
            let words = format!(
                "the host restarted while {} waited for the laptop, to {to}; that has not happened",
                self.session.name
            );
            self.lanes.warnings.note_wait(&session_id, Some(words));
        }
        let has_same_turn = || machines.with_summary(&session_id, |_, now| now.turn) == Some(self.session.turn);
        let mut journal = machines.follow(&session_id);
        let wait = async {
            tokio::select! {
                () = machines.await_laptop(home, &session_id, to) => {}
                () = async { while has_same_turn() && journal.changed().await.is_ok() {} } => {}
            }
        };
        let waited = self.context.unless_cancelled(wait).await;
        self.lanes.warnings.note_wait(&session_id, None);
        waited?;
        if has_same_turn() {
            return Ok(());
        }
        let name = self.lanes.sessions.find(&session_id)?.name;
        Err(Error::new(Code::Outdated, format!("{name} has had another turn while this waited for the laptop"))
            .hint("look at its changes, and try again"))
    }

    /// The home's checkout as it is now.
    pub async fn survey_home(&self) -> Result<Checkout> {
        let Lane { home, base, project_id, .. } = &self.lane;
        let machines = &self.lanes.machines;
        let survey = Survey { dir: Some(home.dir.clone()), base: Some(base.clone()) };
        machines.await_link(&self.home_machine).await;
        let checkout = machines.query(&self.home_machine, &survey).await.map_err(|error| match error.code {
            Code::NoSuchDir => repository_is_gone(home),
            Code::NoRepo if error.message.contains("has no branch") => error
                .hint(format!("the lane lands there; if it was renamed, make it again: git branch {base} NEW-NAME")),
            _ => on_machine(&self.home_machine, error),
        })?;
        // A shallow or deepened clone of the project has another id. Opening it fails only for another project.
        if checkout.project_id != *project_id {
            let open = OpenRepo { project_id: project_id.clone(), dir: Some(home.dir.clone()) };
            machines.query(&self.home_machine, &open).await?;
        }
        Ok(checkout)
    }

    /// A typed path may begin with `~`, or name a folder inside the checkout. The later steps need its root.
    pub async fn resolve_typed_home(&mut self) -> Result<()> {
        let checkout = self.survey_home().await.map_err(|error| match error.code {
            Code::NoSuchDir | Code::NoRepo => {
                error.hint(format!("name a clone of the project that has {}", self.lane.base))
            }
            _ => error,
        })?;
        self.lane.home.dir = checkout.root;
        Ok(())
    }

    /// Sends `commit` from one repository to the other, unless they are the same.
    async fn transfer(&self, from: &Home, to: &Home, commit: &str) -> Result<Option<Bundle<'a>>> {
        if from == to {
            return Ok(None);
        }
        let machines = &self.lanes.machines;
        // Opening a repository that is gone would make a new one, so both are looked for first.
        for place in [from, to] {
            let found =
                machines.query(&MachineName::new(&place.machine), &Identify { dir: Some(place.dir.clone()) }).await;
            found.map_err(|error| if error.code == Code::NoSuchDir { repository_is_gone(place) } else { error })?;
        }
        let destination = MachineName::new(&to.machine);
        let open = OpenRepo { project_id: self.lane.project_id.clone(), dir: Some(to.dir.clone()) };
        let mut holdings = machines.query(&destination, &open).await?;
        // The lane will be removed, so its work arrives whole.
        if *to == self.lane.home {
            holdings.partial = None;
        }
        CommitTransfer { from, commit, to: &destination, holdings, with_included: false }
            .run(machines, self.context)
            .await
    }

    fn lane_repository(&self) -> Home {
        Home { machine: self.session.machine.clone(), dir: self.lane.repo.clone() }
    }

    /// Sends a commit of the lane to its home. The result names the commit to deliver, which the home may have signed
    /// or squashed. The bundle has to be kept until the home has used it.
    pub async fn bring_home(
        &self,
        commit: &str,
        onto: Option<String>,
        squash: Option<String>,
    ) -> Result<(Advance, Option<Bundle<'a>>)> {
        let bundle = self.transfer(&self.lane_repository(), &self.lane.home, commit).await?;
        let work = Advance {
            dir: self.lane.home.dir.clone(),
            base: self.lane.base.clone(),
            commit: commit.to_owned(),
            branch: self.lane.branch.clone(),
            cargo: bundle.as_ref().map(Bundle::id),
            caller_env: self.env_on(&self.home_machine),
        };
        let rewrite = Rewrite { work, onto, squash };
        match self.lanes.machines.query(&self.home_machine, &rewrite).await {
            Ok(commit) => Ok((Advance { commit, cargo: None, ..rewrite.work }, None)),
            // An older sidecar delivers the commit as it is.
            Err(Error { code: Code::UnknownCommand, .. }) if rewrite.squash.is_none() => Ok((rewrite.work, bundle)),
            Err(error) => Err(error),
        }
    }

    /// Gives the base's new commit, or None if it has moved from `onto`.
    pub async fn advance_base(&self, work: &Advance, onto: &str) -> Result<Option<String>> {
        let machines = &self.lanes.machines;
        match machines.query(&self.home_machine, &AdvanceFrom { work: work.clone(), onto: onto.to_owned() }).await {
            // An older sidecar notices only a base that has got new commits.
            Err(Error { code: Code::UnknownCommand, .. }) => machines.query(&self.home_machine, work).await,
            outcome => outcome,
        }
    }

    /// Lets the lane go on from the commit that the home has made of `old`.
    pub async fn replace_head(&self, old: &str, new: &str) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let bundle = self.transfer(&self.lane.home, &self.lane_repository(), new).await?;
        let cargo = bundle.as_ref().map(Bundle::id);
        let replace = ReplaceHead { session_id: self.session.id.clone(), old: old.into(), new: new.into(), cargo };
        self.lanes.machines.query(&self.lane_machine, &replace).await.map(drop)
    }

    pub fn commit_command(&self, checkout: &Checkout, message: Option<String>) -> CommitLane {
        CommitLane {
            session_id: self.session.id.clone(),
            message,
            caller_env: self.env_on(&self.lane_machine),
            conversions: Some(checkout.conversions.clone()),
            reviewed: self.reviewed.borrow().clone(),
        }
    }

    pub async fn show_warnings(&self, head: &LaneHead) {
        for warning in &head.warnings {
            self.context.notice(format!("warning: {warning}")).await;
        }
    }

    /// Commits the lane, and merges the base into it.
    pub async fn merge_base(&self, checkout: &Checkout, message: Option<String>) -> Result<LaneHead> {
        let bundle = self.transfer(&self.lane.home, &self.lane_repository(), &checkout.tip).await?;
        let commit = self.commit_command(checkout, message);
        let place = LanePlace::of(&self.session, &self.lane_machine);
        let allowed_env_files = self.lanes.allowed_env_files(&self.lane.home, place, self.caller_env.clone()).await;
        let (tip, cargo) = (checkout.tip.clone(), bundle.as_ref().map(Bundle::id));
        let mut merge = MergeBase { commit, tip, cargo, allowed_env_files, accepted: self.accepted.take() };
        let head = loop {
            let head = self.lanes.machines.query(&self.lane_machine, &merge).await?;
            let Some(unreviewed) = head.unreviewed else { break head };
            self.confirm(&unreviewed).await?;
            merge.accepted.extend(unreviewed.commits);
        };
        self.accepted.replace(merge.accepted);
        self.reviewed.replace(head.reviewed.clone());
        self.show_warnings(&head).await;
        // The user has merged the lane by hand, or the host died at the end of a landing.
        if let Some(work) = head.found_in_base.clone() {
            self.record_landing(&checkout.tip, work).await;
        }
        if !head.merged.is_empty() {
            let text = format!(
                "{} was merged into your branch, and changed: {}.",
                self.lane.base,
                name_some(&head.merged, 30)
            );
            self.lanes.tell_agent(&self.session, "sync", text).await;
        }
        self.refuse_conflicts(head).await
    }

    /// Fails unless the user, who has reviewed only the lane's own changes, wants these to land too.
    async fn confirm(&self, Unreviewed { commits, files }: &Unreviewed) -> Result<()> {
        let Lane { home: Home { machine, dir }, base, .. } = &self.lane;
        let text = format!(
            "{base} in {dir} on {machine} has dropped these earlier commits of the lane, or never had them. \
             They were not among its listed changes:{}\nThey change: {}",
            list_commits(commits.iter().cloned(), commits.len()),
            if files.is_empty() { "no file".to_owned() } else { name_some(files, 50) }
        );
        let refusal = if self.is_interactive {
            let question = self.context.confirm(format!("{text}\nLand them too? [y/N] "));
            if self.context.unless_cancelled(question).await? {
                return Ok(());
            }
            Error::new(Code::Denied, "you declined to land the earlier commits")
        } else {
            Error::new(Code::Outdated, text)
        };
        Err(refusal
            .hint(format!("{base} is untouched; to land without them, have the agent rebase them out of its branch")))
    }

    pub async fn record_landing(&self, commit: &str, work: CommitRange) {
        let Lane { home, base, .. } = self.lane.clone();
        let landing = Landing { home, base, commit: commit.to_owned(), previous: work.after, lane_commit: work.last };
        self.lanes.record_delivery(&self.session, Delivery::Landed(landing)).await;
    }

    /// Tells the lane's machine that a commit is safe elsewhere. If this fails, `rm` refuses, so the user is told.
    pub async fn mark_kept(&self, commit: &str, has_landed: bool) {
        let mark = MarkKept { session_id: self.session.id.clone(), commit: commit.to_owned(), has_landed };
        let marked = self.lanes.machines.query(&self.lane_machine, &mark).await;
        if marked.or_log("note in a lane that its work is safe").is_none() {
            let SessionView { name, machine, .. } = &self.session;
            let command = if has_landed { "sync" } else { "publish" };
            let warning = format!(
                "warning: the work is safe, but {machine} could not be told, so rm would refuse\n  \
                 hint: when it is back, run drover {command} {name}"
            );
            self.context.notice(warning).await;
        }
    }

    pub async fn refuse_conflicts(&self, head: LaneHead) -> Result<LaneHead> {
        if head.conflicts != self.lane.conflicts {
            self.lanes.recount(&self.session).await;
        }
        if head.conflicts.is_empty() {
            return Ok(head);
        }
        let Lane { base, root, .. } = &self.lane;
        let files = name_some(&head.conflicts, 50);
        let message = format!("merging {base} into {} met conflicts in: {files}", self.session.name);
        let hint = format!(
            "{base} is untouched; add --settle to hand them to the agent, or settle them in {root} and try again"
        );
        Err(Error::new(Code::Conflict, message).hint(hint))
    }
}
