//! Reads the host's commands, and starts the work for each. A command for a keeper is passed on unread, so a new one
//! needs no change here.

use std::pin::Pin;
use std::sync::Arc;

use drover_protocol::format::json;
use drover_protocol::ids::{CommandId, SessionId};
use drover_protocol::sidecar::{Diff, DiffPaths, OwnCommand, Routed, SidecarCommand, Start};
use drover_protocol::wire::command::{Done, Reply, Request};
use drover_protocol::wire::frame::{Frame, NoNote};
use drover_protocol::{Code, Error, Result};
use drover_system::log::Cause;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tracing::{Instrument, Span};

use super::supervisor::SupervisorRequest;
use super::{
    Context, REPLIES, Sidecar, adoption, caller_envs, creation, logs, one_shot, probe, programs, purge, query, screens,
    setup, tail,
};
use crate::job;
use crate::lane::{self, LaneStore};
use crate::machine::inspect;

type Outcome = Pin<Box<dyn Future<Output = Result<Value>> + Send>>;

/// What is left to do for a command, after its dispatch.
enum Work {
    /// It has been carried out, and only needs its reply.
    Done,
    /// Something else replies to it.
    HandedOver,
    Task(Outcome),
    /// It makes a session, which has to be announced before the reply.
    Creation(Outcome),
    /// It may wait for ever.
    Endless(Outcome),
}

impl Work {
    fn after_login(self, context: Arc<Context>) -> Self {
        let delayed = |outcome: Outcome| -> Outcome {
            Box::pin(async move {
                context.login.refresh().await;
                outcome.await
            })
        };
        match self {
            Self::Task(outcome) => Self::Task(delayed(outcome)),
            Self::Creation(outcome) => Self::Creation(delayed(outcome)),
            Self::Endless(outcome) => Self::Endless(delayed(outcome)),
            Self::Done | Self::HandedOver => self,
        }
    }
}

/// These look for the user's programs, or run them. A keeper's start reads the login again too.
fn needs_current_login(command: &OwnCommand) -> bool {
    use OwnCommand as C;
    let makes_session =
        matches!(command, C::StartLane(_) | C::Arrive(_) | C::ArriveFromBackup(_) | C::Adopt(_) | C::Handoff(_));
    let runs_for_user = matches!(command, C::RunJob(_) | C::RunJobInSandbox(_) | C::CheckLane(_) | C::OpenProgram(_));
    makes_session || runs_for_user || matches!(command, C::Agents(_) | C::OneShot(_) | C::Probe(_))
}

fn boxed<T: Serialize>(work: impl Future<Output = Result<T>> + Send + 'static) -> Outcome {
    Box::pin(async { work.await.map(|output| json::to_value(&output)) })
}

fn task<T: Serialize>(work: impl Future<Output = Result<T>> + Send + 'static) -> Work {
    Work::Task(boxed(work))
}

fn endless<T: Serialize>(work: impl Future<Output = Result<T>> + Send + 'static) -> Work {
    Work::Endless(boxed(work))
}

/// Git work, which gets a thread of its own.
fn in_lanes<T: Serialize>(
    context: Arc<Context>,
    work: impl FnOnce(LaneStore) -> Result<T> + Send + 'static,
) -> Outcome {
    // Boxed, so that the program holds one copy of the code that starts a thread.
    let work: Box<dyn FnOnce(LaneStore) -> Result<Value> + Send> =
        Box::new(|lanes| work(lanes).map(|output| json::to_value(&output)));
    Box::pin(async move { lane::in_thread(&context, work).await })
}

fn lane_task<T: Serialize>(context: Arc<Context>, work: impl FnOnce(LaneStore) -> Result<T> + Send + 'static) -> Work {
    Work::Task(in_lanes(context, work))
}

fn done(outcome: Result<()>) -> Result<Done> {
    outcome.map(|()| Done {})
}

fn session_named_in(request: &Request) -> Option<SessionId> {
    #[derive(Deserialize)]
    struct Addressed {
        session_id: Option<SessionId>,
    }
    request.fields_for_log::<Addressed>()?.session_id
}

async fn reply_when_done(id: CommandId, outcome: Outcome, logs_failure: bool) -> Reply {
    let outcome = outcome.await;
    match &outcome {
        Err(error) if logs_failure => tracing::info!("failed: {}", error.for_log()),
        Err(error) => tracing::debug!("failed: {}", error.for_log()),
        Ok(_) => {}
    }
    Reply::new(&id, outcome)
}

impl Sidecar {
    pub(super) fn read_commands(&mut self) {
        while let Some(frame) = self.link.take::<NoNote>() {
            match frame {
                Frame::Request(request) => self.command(caller_envs::filled_in(request, self.envs.as_deref())),
                Frame::Unreadable(refusal) => self.link.send(REPLIES, &refusal),
                Frame::Event(_) => {
                    let error = Error::new(Code::BadRequest, "that line has no \"command\"");
                    self.link.send(REPLIES, &Reply::refusal(None, error));
                }
                Frame::Reply(_) => {}
            }
        }
        self.link.mux.grant();
    }

    fn command(&mut self, request: Request) {
        let id = CommandId::new(&request.id);
        let span = tracing::info_span!("command", name = %request.command, %id, session = tracing::field::Empty);
        let _entered = span.enter();
        let reply = |outcome, logs_failure| reply_when_done(id.clone(), outcome, logs_failure).in_current_span();
        match self.route(request) {
            Ok(Work::Done) => self.link.send(REPLIES, &Reply::new(&id, Ok(Done {}))),
            Ok(Work::HandedOver) => {}
            Ok(Work::Task(outcome)) => drop(self.tasks.spawn(reply(outcome, true))),
            Ok(Work::Creation(outcome)) => drop(self.creations.spawn(reply(outcome, true))),
            // Each forwarded connection ends with such a failure.
            Ok(Work::Endless(outcome)) => drop(self.endless_tasks.spawn(reply(outcome, false))),
            Err(error) => {
                tracing::info!("refused: {}", error.for_log());
                self.link.send(REPLIES, &Reply::refusal(Some(id.into()), error));
            }
        }
    }

    fn route(&mut self, request: Request) -> Result<Work> {
        let routed = SidecarCommand::parse(&request)?.route();
        let session_id = match &routed {
            Routed::Keeper(command) => Some(command.session_id()),
            Routed::Own(_) => session_named_in(&request),
        };
        if let Some(session_id) = session_id {
            Span::current().record("session", tracing::field::display(session_id));
        }
        // Whoever follows the log would only see their own reads.
        if !matches!(routed, Routed::Own(OwnCommand::ReadLog(_))) {
            tracing::debug!("received");
        }
        match routed {
            Routed::Keeper(command) => self.hand_over(&command.session_id(), request),
            Routed::Own(command) if needs_current_login(&command) => {
                Ok(self.dispatch(command, request)?.after_login(Arc::clone(&self.context)))
            }
            Routed::Own(command) => self.dispatch(command, request),
        }
    }

    /// The user may just have put the agent on the `PATH`, or set a variable that it needs.
    fn start_or_read_login(&mut self, id: &CommandId, start: Start, request: Request) -> Work {
        if self.start(id, start).is_err() {
            let context = Arc::clone(&self.context);
            self.second_tries.spawn(async move {
                context.login.refresh().await;
                request
            });
        }
        Work::HandedOver
    }

    pub(super) fn start_again(&mut self, request: &Request) {
        if let Err(error) = request.input().and_then(|start| self.start(&CommandId::new(&request.id), start)) {
            tracing::info!("refused the command {} {}: {}", request.command, request.id, error.for_log());
            self.link.send(REPLIES, &Reply::refusal(Some(request.id.clone()), error));
        }
    }

    fn hand_over(&mut self, session_id: &SessionId, request: Request) -> Result<Work> {
        self.forward(session_id, request).map(|()| Work::HandedOver)
    }

    fn dispatch(&mut self, command: OwnCommand, request: Request) -> Result<Work> {
        use OwnCommand as C;
        let id = CommandId::new(&request.id);
        let context = Arc::clone(&self.context);
        let ports = self.ports.clone();
        Ok(match command {
            // The link and the journals.
            C::Watch(watch) => self.watch(id, watch).map(|()| Work::HandedOver)?,
            C::Tail(asked) => task(tail::read(context.store.files(&asked.session_id)?, asked.count)),
            C::Mend(mend) => {
                if let Some(supervisor) = self.awaited_copies.remove(mend.session_id.as_str()) {
                    let _ = supervisor.send(mend.lines);
                }
                Work::Done
            }
            C::CheckJournal(check) => {
                self.ask_supervisor(context.store.files(&check.session_id)?, SupervisorRequest::Check(check.after));
                Work::Done
            }

            // Sessions.
            C::Start(start) => self.start_or_read_login(&id, start, request),
            C::Remove(remove) => self.hand_over(&SessionId::new(remove.session_id), request)?,
            C::Depart(depart) => self.hand_over(&SessionId::new(depart.session_id), request)?,
            C::Adopt(adopt) => Work::Creation(boxed(creation::adopt(adopt, context))),
            C::Branch(branch) => Work::Creation(boxed(creation::branch(branch, context))),
            C::Handoff(handoff) => Work::Creation(boxed(creation::hand_off(handoff, context))),
            C::Screen(screen) => task(async move { screens::step(screen, &request, &context.store).await }),

            // The machine.
            C::Inspect(_) => task(async move {
                let login = context.login.check().await;
                Ok([inspect::checks(&context.store, context.logout().await), Vec::from_iter(login)].concat())
            }),
            C::ReadLog(read) => task(async move { logs::read(read, &context) }),
            C::SetLogLevel(set) => task(async move { logs::set_level(set, &context.store).await }),
            C::RunJob(run) => endless(async move { job::run(&context, run, None).await }),
            C::RunJobInSandbox(it) => endless(async move { job::run(&context, it.run, Some(it.sandbox)).await }),
            C::EndJob(end) => task(async move { job::end(&context, end).await }),
            C::Purge(_) => task(async move { done(purge::purge(&context).await) }),

            // The user's programs in a session's folder.
            C::OpenProgram(open) => task(async move { done(programs::open(open, context).await) }),
            C::Program(step) => endless(async move { context.programs.step(step).await }),

            // Agents, outside any session.
            C::Agents(agents) => task(async move { setup::agents(agents, &context).await }),
            C::Models(asked) => task(async move { query::models(asked.0, &context).await }),
            C::SlashCommands(asked) => task(async move { query::slash_commands(asked.0, &context).await }),
            C::OneShot(call) => task(async move { one_shot::call(call, &context).await }),
            C::Conversations(asked) => task(async move { adoption::list(asked.0, &context).await }),
            C::Probe(asked) => task(async move { probe::probe(asked.0, &context).await }),
            C::ProjectMcp(project) => task(async move { setup::project_mcp(project, &context) }),
            C::Accounts(asked) => task(async move { setup::accounts(&asked.0, &context) }),
            C::AddAccount(asked) => task(async move { setup::add_account(&asked.0, &context) }),
            C::RemoveAccount(asked) => task(async move { done(setup::remove_account(&asked.0, &context)) }),
            C::Recipe(asked) => task(async move { setup::recipe(&asked.0, &context) }),
            C::ChangeProgram(change) => task(async move { setup::change_program(change, &context).await }),
            C::ChangeHooks(change) => task(async move { setup::change_hooks(change, &context) }),
            C::Skills(skills) => task(async move { setup::skills(skills, &context) }),
            C::OpenTerminal(open) => task(async move { setup::open_terminal(open, &context) }),
            C::Terminal(step) => task(async move { context.terminals.step(step).await }),

            // Repositories and lanes.
            C::Survey(survey) => lane_task(context, |lanes| lanes.survey(survey)),
            C::Identify(identify) => lane_task(context, |lanes| lanes.identify(identify.dir)),
            C::FindAllowedEnvFiles(find) => lane_task(context, |lanes| Ok(lanes.allowed_env_files(find))),
            C::OpenRepo(open) => lane_task(context, |lanes| lanes.open_repo(open)),
            C::PackCommit(pack) => lane_task(context, move |lanes| lanes.pack_commit(&pack)),
            C::ReadCargo(read) => lane_task(context, move |lanes| lanes.read_bundle(&read)),
            C::WriteCargo(write) => lane_task(context, move |lanes| done(lanes.write_bundle(&write))),
            C::DropCargo(unwanted) => lane_task(context, move |lanes| done(lanes.drop_bundle(&unwanted.cargo))),
            C::StartLane(start) => Work::Creation(in_lanes(context, |lanes| lanes.start_lane(start))),
            C::Diff(Diff { session_id, turn }) => {
                lane_task(context, move |lanes| lanes.diff(&DiffPaths { session_id, turn, paths: Vec::new() }))
            }
            C::DiffPaths(diff) => lane_task(context, move |lanes| lanes.diff(&diff)),
            C::ListChanges(list) => lane_task(context, move |lanes| lanes.list_changes(&list)),
            C::DiffFile(diff) => lane_task(context, move |lanes| lanes.diff_file(&diff)),
            C::FindPaths(find) => lane_task(context, move |lanes| lanes.find_paths(&find)),
            C::CommitLane(commit) => lane_task(context, |lanes| lanes.commit_lane(commit)),
            C::MergeBase(merge) => lane_task(context, |lanes| lanes.merge_base(merge)),
            C::CheckLane(check) => lane_task(context, |lanes| done(lanes.check_lane(check))),
            C::EndScripts(end) => {
                if let Some(supervisor) = end.session_id.as_deref().and_then(|id| self.supervisors.get(id)) {
                    let _ = supervisor.send(SupervisorRequest::EndScripts);
                }
                task(async move {
                    lane::end_scripts(&context.store.root, end.session_id.as_deref()).await;
                    Ok(Done {})
                })
            }
            C::Uncommitted(query) => lane_task(context, move |lanes| lanes.uncommitted(&query.session_id)),
            C::Rewrite(rewrite) => lane_task(context, |lanes| lanes.rewrite(rewrite)),
            C::ReplaceHead(replace) => lane_task(context, move |lanes| done(lanes.replace_head(&replace))),
            C::Advance(advance) => lane_task(context, |lanes| lanes.advance(advance, None)),
            C::AdvanceFrom(from) => lane_task(context, move |lanes| lanes.advance(from.work, Some(&from.onto))),
            C::FindUnpushed(find) => lane_task(context, |lanes| lanes.find_unpushed(find)),
            C::Propose(propose) => lane_task(context, |lanes| lanes.propose(propose)),
            C::MarkKept(mark) => lane_task(context, move |lanes| done(lanes.mark_kept(&mark))),
            C::FindLanding(find) => lane_task(context, move |lanes| lanes.find_landing(&find.landing)),
            C::CheckArchive(check) => lane_task(context, move |lanes| lanes.check_archive(&check)),
            C::FreeLane(free) => lane_task(context, move |lanes| lanes.free_lane(&free)),
            C::RemovedLanes(_) => lane_task(context, |lanes| Ok(lanes.removed_lanes())),
            C::Restore(restore) => Work::Creation(in_lanes(context, move |lanes| lanes.restore(&restore))),
            C::DiscardLane(discard) => lane_task(context, move |lanes| done(lanes.discard_lane(&discard.removed_id))),
            C::PackSession(pack) => lane_task(context, move |lanes| lanes.pack_session(&pack)),
            C::Arrive(arrive) => Work::Creation(in_lanes(context, |lanes| lanes.arrive(arrive, None))),
            C::PackBackup(pack) => lane_task(context, move |lanes| lanes.pack_backup(&pack)),
            C::ArriveFromBackup(rescue) => Work::Creation(in_lanes(context, move |lanes| {
                lanes.arrive(rescue.arrive, Some(rescue.epoch)).map(|_| Done {})
            })),
            C::Fence(fence) => {
                let ending = super::fencing::set_aside(&context.store, &fence)?;
                Work::Creation(boxed(async { Ok(ending.await) }))
            }
            C::CheckOldCopies(_) => {
                let store = context.store.clone();
                lane_task(context, move |lanes| done(super::fencing::check_old_copies(&store, &lanes)))
            }
            C::CloseMove(close) => lane_task(context, move |lanes| lanes.close_move(&close)),

            // Forwarded ports.
            C::OpenPort(open) => endless(async move { done(ports.open(open).await) }),
            C::ListenPort(listen) => endless(async move { ports.listen(listen.listener).await }),
            C::AcceptPort(accept) => endless(async move { done(ports.accept(accept).await) }),
            C::ReadPort(read) => endless(async move { ports.read(&read.connection).await }),
            C::WritePort(write) => endless(async move { done(ports.write(write).await) }),
            C::ClosePort(close) => endless(async move { Ok(ports.close(&close.connection).await) }),
        })
    }
}
