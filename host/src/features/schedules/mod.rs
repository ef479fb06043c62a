//! Runs workflows on a timetable. However many times a schedule has been missed, it then runs once.

mod timetable;

use std::rc::Rc;

use drover_protocol::domain::caller_env::CallerEnv;
use drover_protocol::domain::notify::{Notification, Occasion};
use drover_protocol::host::{AddSchedule, Change, RunWorkflow, Schedule};
use drover_protocol::ids::CommandId;
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock;
use drover_system::log::OrLog;
use tokio::sync::Notify;

use self::timetable::Timetable;
use super::command_context::CommandContext;
use super::layers::Layers;
use super::notify::Notifier;
use super::warnings::Warnings;
use super::workflows::Workflows;
use crate::changes::{ChangeFeed, ChangeReceiver};
use crate::names::check_name;
use crate::store::{Store, StoredSchedule};
use crate::tasks;

/// A laptop's timers stand still while it sleeps, so the clock is read at least this often.
const CHECK_EVERY_MS: Millis = 30_000;

pub struct Scheduler {
    store: Rc<Store>,
    changes: ChangeFeed,
    warnings: Rc<Warnings>,
    notify: Rc<Notifier>,
    workflows: Rc<Workflows>,
    added: Notify,
}

impl Scheduler {
    pub fn new(layers: &Layers, notify: &Rc<Notifier>, workflows: &Rc<Workflows>) -> Self {
        Self {
            store: Rc::clone(&layers.store),
            changes: layers.changes.clone(),
            warnings: Rc::clone(&layers.warnings),
            notify: Rc::clone(notify),
            workflows: Rc::clone(workflows),
            added: Notify::new(),
        }
    }

    pub fn list(&self) -> Result<Vec<Schedule>> {
        Ok(self.store.schedules()?.into_iter().map(|schedule| schedule.view).collect())
    }

    pub async fn add(&self, context: &CommandContext, add: AddSchedule) -> Result<Schedule> {
        let AddSchedule { name, cron, time_zone, mut workflow } = add;
        let next_at = Timetable::new(&cron, &time_zone)?.next_after(clock::now())?;
        let checked = self.workflows.check(context, workflow.clone()).await?;
        let name = name.unwrap_or(checked.name);
        check_name("a schedule", &name)?;
        let id = String::from(context.lasting_id());
        match self.store.schedules()?.into_iter().find(|schedule| schedule.view.name == name) {
            Some(same) if same.id == id => return Ok(same.view),
            Some(_) => {
                return Err(Error::new(Code::AlreadyExists, format!("a schedule is called {name} already"))
                    .hint(format!("give this one another --name, or first run drover schedule rm {name}")));
            }
            None => {}
        }
        let file = workflow.file.clone();
        let view = Schedule { name, file, cron, time_zone, next_at, last_run: None, last_error: None };
        let caller_env = workflow.caller_env.take().as_ref().map(CallerEnv::new);
        let caller = context.caller.clone();
        self.store.add_schedule(&StoredSchedule {
            id,
            view: view.clone(),
            workflow,
            caller_env,
            caller,
            last_run_id: None,
        })?;
        self.added.notify_one();
        Ok(view)
    }

    pub fn remove(&self, name: &str) -> Result<Done> {
        let found = self.store.schedules()?.into_iter().find(|schedule| schedule.view.name == name);
        let unknown = || {
            Error::new(Code::Usage, format!("no schedule is called \"{name}\"")).hint("drover schedule ls lists them")
        };
        self.store.remove_schedule(&found.ok_or_else(unknown)?.id)?;
        self.warnings.publish();
        Ok(Done {})
    }

    pub fn start(self: &Rc<Self>) {
        let scheduler = Rc::clone(self);
        tasks::supervise(tracing::info_span!("schedules"), move || Rc::clone(&scheduler).watch());
    }

    async fn watch(self: Rc<Self>) {
        let mut changes = self.changes.subscribe();
        loop {
            let mut wake_at: Option<Millis> = None;
            for mut schedule in self.store.schedules().or_log("read the schedules").unwrap_or_default() {
                let is_at_work = |id: &String| self.workflows.show(id).is_ok_and(|run| !run.state.has_ended());
                if schedule.view.next_at <= clock::now() && !schedule.last_run_id.as_ref().is_some_and(is_at_work) {
                    self.start_run(&mut schedule).await.or_log("go on with a schedule");
                }
                let now = clock::now();
                let latest = wake_at.unwrap_or(now + CHECK_EVERY_MS);
                wake_at = Some(if schedule.view.next_at > now { latest.min(schedule.view.next_at) } else { latest });
            }
            tokio::select! {
                () = self.added.notified() => {}
                () = clock::sleep_until(wake_at) => {}
                () = end_of_a_run(&mut changes), if wake_at.is_some() => {}
            }
        }
    }

    /// The run's id derives from the time that was due. So if the host dies before that is stored, no second run starts.
    async fn start_run(&self, schedule: &mut StoredSchedule) -> Result<()> {
        let view = &mut schedule.view;
        let id = clock::derived_id(view.next_at, &schedule.id);
        let next_at = Timetable::new(&view.cron, &view.time_zone).and_then(|it| it.next_after(clock::now()));
        let mut context = CommandContext::unattended(CommandId::new(&id), None);
        context.caller = schedule.caller.clone();
        let caller_env = schedule.caller_env.as_ref().and_then(|env| self.workflows.restore_env(env));
        let started = match &next_at {
            Ok(_) => self.workflows.run(&context, RunWorkflow { caller_env, ..schedule.workflow.clone() }).await,
            Err(error) => Err(error.clone()),
        };
        view.next_at = next_at.unwrap_or(view.next_at);
        view.last_error = started.as_ref().err().cloned();
        match started {
            Ok(run) => {
                view.last_run = Some(run.name);
                schedule.last_run_id = Some(run.id);
            }
            Err(error) => {
                let text = format!("the schedule {} could not start its run", view.name);
                self.notify.announce(&Notification::of_host(id, Occasion::Failed, text, error.message, clock::now()));
            }
        }
        self.store.update_schedule(schedule)?;
        self.warnings.publish();
        Ok(())
    }
}

async fn end_of_a_run(changes: &mut ChangeReceiver) {
    loop {
        match changes.recv().await.as_deref() {
            Ok(Change::Workflow { run }) if run.state.has_ended() => return,
            Ok(_) => {}
            Err(_) => return,
        }
    }
}
