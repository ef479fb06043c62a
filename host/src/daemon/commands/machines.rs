//! Adding, connecting and forgetting machines.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use drover_protocol::command::Done;
use drover_protocol::event::State;
use drover_protocol::host::{
    AddMachine, Caller, ConnectMachine, LOCAL, MachineView, Progress, RemoveMachine, Route, Snapshot, TellSsh,
};
use drover_protocol::workflow::{RunState, StepView};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use tokio::sync::oneshot;

use super::{Call, Host};
use crate::daemon::lookup::check_name;
use crate::store::KnownMachine;
use drover_transport::{ToUser, User};

/// What ssh or the host has asked a connection's client, and waits to hear.
#[derive(Clone, Default)]
pub struct Questions(Arc<Mutex<HashMap<String, Answerer>>>);

type Answerer = oneshot::Sender<Option<String>>;

impl Questions {
    fn open(&self, answerer: Answerer) -> String {
        let id = clock::new_id();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(id.clone(), answerer);
        id
    }

    pub fn answer(&self, tell: TellSsh) -> Result<Done> {
        let answerer = self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&tell.question_id);
        let _ = answerer.ok_or_else(|| Error::new(Code::AlreadyAnswered, "ssh has no such question"))?.send(tell.text);
        Ok(Done {})
    }

    /// Those of them that are still open.
    fn decline(&self, ids: Vec<String>) {
        for question_id in ids {
            let _ = self.answer(TellSsh { question_id, text: None });
        }
    }
}

impl Call {
    /// None if the client declines or leaves.
    pub async fn ask(&self, text: String, secret: bool) -> Option<String> {
        let (answerer, answer) = oneshot::channel();
        self.progress(Progress::Question { question_id: self.questions.open(answerer), text, secret }).await;
        tokio::select! {
            answer = answer => answer.ok().flatten(),
            () = self.input_ended() => None,
        }
    }
}

pub async fn add(host: &Arc<Host>, call: &Call, AddMachine { name, route, caller }: AddMachine) -> Result<MachineView> {
    check_name("a machine", &name)?;
    match &route {
        Route::Local => return Err(Error::new(Code::Usage, "the local machine is there already")),
        Route::Via { via } if via.is_empty() => {
            return Err(Error::new(Code::Usage, "--via needs a command").hint("such as: docker exec -i box"));
        }
        _ => {}
    }
    {
        let mut state = host.lock();
        match state.machines.get(&name) {
            None => state.add(host, KnownMachine { name: name.clone(), route, sidecar: None })?.is_on_trial = true,
            Some(machine) if machine.known.route == route => {}
            Some(_) => {
                return Err(Error::new(Code::AlreadyExists, format!("a machine is called {name} already"))
                    .hint(format!("pick another name, or first run drover machine rm {name}")));
            }
        }
    }
    bring_up(host, call, &name, false, caller).await
}

pub async fn connect(host: &Host, call: &Call, connect: ConnectMachine) -> Result<MachineView> {
    host.lock().machine(&connect.name)?;
    bring_up(host, call, &connect.name, connect.fresh, connect.caller).await
}

/// Has the machine's task try now with the caller at hand, and passes on what it tells and asks.
async fn bring_up(host: &Host, call: &Call, name: &str, fresh: bool, caller: Caller) -> Result<MachineView> {
    let gone = || Error::new(Code::UnknownMachine, format!("{name} was removed"));
    let ((user, mut messages), (told, mut outcome)) = (User::new(caller.interactive), oneshot::channel());
    {
        let mut state = host.lock();
        let machine = state.machines.get_mut(name).ok_or_else(gone)?;
        machine.env = caller.caller_env.filter(|_| name != LOCAL).or(machine.env.take());
        if machine.station.link.is_up() && !fresh {
            return Ok(machine.view());
        }
        // A try that someone else waits for serves this caller too.
        machine.waiting.retain(|waiting| !waiting.is_closed());
        if machine.waiting.is_empty() {
            machine.summons = Some(user);
        }
        machine.waiting.push(told);
        machine.wake.notify_one();
    }
    let mut asked = Vec::new();
    let outcome = loop {
        tokio::select! {
            biased;
            Some(message) = messages.recv() => call.progress(match message {
                ToUser::Progress(progress) => progress,
                ToUser::Question { text, secret, answer } => {
                    let question_id = call.questions.open(answer);
                    asked.push(question_id.clone());
                    Progress::Question { question_id, text, secret }
                }
            }).await,
            outcome = &mut outcome => break outcome.unwrap_or_else(|_| Err(gone())),
            () = call.input_ended(), if !asked.is_empty() => {
                call.questions.decline(std::mem::take(&mut asked));
            }
            () = call.client_left() => break Err(Error::new(Code::Interrupted, "the client has left")),
        }
    };
    call.questions.decline(asked);
    outcome.and_then(|()| Ok(host.lock().machine(name)?.view()))
}

/// Its sessions go on, so it names those that are at work.
pub async fn remove(host: &Host, call: &Call, remove: RemoveMachine) -> Result<Done> {
    let name = &remove.name;
    host.settle(Some(name)).await;
    let Snapshot { sessions, workflows, .. } = host.lock().snapshot();
    forget(host, &remove)?;
    let sessions =
        sessions.iter().filter(|it| it.machine == *name && matches!(it.state, State::Working | State::NeedsYou));
    let mut at_work: Vec<String> = sessions.map(|session| session.name.clone()).collect();
    for run in &workflows {
        let is_command_there = |step: &&StepView| {
            step.machine.as_ref() == Some(name) && step.session_id.is_none() && step.state == RunState::Running
        };
        at_work
            .extend(run.steps.iter().filter(is_command_there).map(|step| format!("{} of {}", step.label(), run.name)));
    }
    if !at_work.is_empty() {
        let hint = "to end a turn, add the machine again and run drover stop";
        let text = format!("warning: still at work on {name}: {}\n  hint: {hint}", at_work.join(", "));
        call.progress(Progress::Notice { text }).await;
    }
    Ok(Done {})
}

fn forget(host: &Host, RemoveMachine { name, force }: &RemoveMachine) -> Result<Done> {
    if name == LOCAL {
        return Err(Error::new(Code::Usage, "the local machine can't be removed").hint("drover rm removes a session"));
    }
    let waiting = host.lock().machine(name)?.station.parcels().iter().filter(|parcel| parcel.letter.is_some()).count();
    if waiting > 0 && !force {
        return Err(Error::new(Code::InUse, format!("the outbox still holds {waiting} for {name}"))
            .hint("wait for its link; or add --force, and they go out if you add the machine again"));
    }
    crate::daemon::access::remove_rules_that_allow(host, name)?;
    let mut state = host.lock();
    state.close_routes_of(name)?;
    state.store.forget_machine(name)?;
    state.drop_machine(name);
    Ok(Done {})
}
