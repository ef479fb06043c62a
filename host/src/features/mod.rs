//! What the host does for its clients and its agents. Each feature is a struct that owns its state, and has a method
//! for each of its commands. A feature uses only those that [`Features::new`] makes before it.

pub mod access;
pub mod agents;
pub mod command_context;
pub mod control;
pub mod delegation;
pub mod devices;
pub mod doctor;
pub mod host_status;
pub mod lanes;
pub mod launch;
pub mod layers;
pub mod logs;
pub mod machine_setup;
pub mod notify;
pub mod on_demand;
pub mod output;
pub mod overview;
pub mod ports;
pub mod schedules;
pub mod search;
mod titles;
pub mod tool_call;
pub mod waiting;
pub mod warnings;
pub mod workflows;

use std::rc::Rc;

use drover_protocol::Result;

use self::access::TargetAccess;
use self::agents::AgentSetup;
use self::control::SessionControl;
use self::delegation::Delegator;
use self::devices::Devices;
use self::doctor::Diagnosis;
use self::host_status::HostDescriber;
use self::lanes::Lanes;
use self::launch::Launcher;
use self::layers::Layers;
use self::logs::Logs;
use self::machine_setup::MachineSetup;
use self::notify::Notifier;
use self::on_demand::OnDemandMachines;
use self::overview::Overview;
use self::ports::Ports;
use self::schedules::Scheduler;
use self::search::Searcher;
use self::titles::MissingTitles;
use self::waiting::Waiter;
use self::workflows::Workflows;
use crate::machines::Machines;
use crate::sessions::SessionHook;
use crate::store::Store;

pub struct Features {
    pub agents: Rc<AgentSetup>,
    pub access: Rc<TargetAccess>,
    pub notify: Rc<Notifier>,
    pub ports: Ports,
    pub lanes: Rc<Lanes>,
    pub control: Rc<SessionControl>,
    pub delegation: Delegator,
    pub workflows: Rc<Workflows>,
    pub overview: Overview,
    pub machine_setup: Rc<MachineSetup>,
    pub on_demand: Rc<OnDemandMachines>,
    pub doctor: Diagnosis,
    pub logs: Logs,
    pub searcher: Searcher,
    pub waiter: Waiter,
    pub devices: Rc<Devices>,
    pub schedules: Rc<Scheduler>,
    pub describer: Rc<HostDescriber>,
}

impl Features {
    pub fn new(layers: &Layers) -> Self {
        let agents = Rc::new(AgentSetup::new(layers));
        let access = Rc::new(TargetAccess::new(layers));
        let launcher = Rc::new(Launcher::new(layers));
        let lanes = Rc::new(Lanes::new(layers, &agents, &access, &launcher));
        let control = Rc::new(SessionControl::new(layers, &agents, &access, &launcher, &lanes));
        let workflows = Rc::new(Workflows::new(layers, &agents, &lanes, &control));
        let on_demand = Rc::new(OnDemandMachines::new(layers, &lanes, &workflows));
        let machine_setup = Rc::new(MachineSetup::new(layers, &access, &control, &workflows, &on_demand));
        let notify = Rc::new(Notifier::new(layers));
        let describer = Rc::new(HostDescriber::new(layers));
        Self {
            devices: Rc::new(Devices::new(layers, &notify)),
            schedules: Rc::new(Scheduler::new(layers, &notify, &workflows)),
            notify,
            ports: Ports::new(layers),
            logs: Logs::new(layers),
            searcher: Searcher::new(layers),
            waiter: Waiter::new(layers, &workflows),
            delegation: Delegator::new(layers, &agents, &lanes, &control),
            overview: Overview::new(layers, &lanes, &workflows),
            doctor: Diagnosis::new(layers, &agents, &access, &machine_setup, &describer),
            describer,
            agents,
            access,
            lanes,
            control,
            workflows,
            on_demand,
            machine_setup,
        }
    }

    /// How the features take part in the life of each session.
    pub fn session_hooks(store: &Rc<Store>, machines: &Rc<Machines>) -> Vec<Rc<dyn SessionHook>> {
        vec![
            Rc::new(lanes::OverlapTracker::new(machines)),
            Rc::new(notify::CursorCleanup::new(store)),
            Rc::new(MissingTitles::new(machines)),
        ]
    }

    /// Goes on with what the last host left, and starts the background tasks.
    pub fn start(&self) -> Result<()> {
        self.lanes.start();
        self.workflows.start()?;
        self.access.start();
        let workflows = Rc::clone(&self.workflows);
        self.notify.start(move || workflows.views());
        self.schedules.start();
        self.on_demand.start();
        self.devices.start()
    }
}
