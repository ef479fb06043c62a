//! The laptop's part of a move. It runs in the user's command, since the host can't pack its own open files.

use std::path::Path;

use drover_protocol::host::{HostPlacement, MachineView, Progress, Relocation, Route};
use drover_protocol::{Code, Error, Result};
use drover_system::home::Home;
use drover_system::log::OrLog;
use drover_system::{clock, identity};
use drover_transport::{Attempt, ToUser, User, gate};
use tokio::task::LocalSet;

use super::archive::Archive;
use super::stop_host;
use crate::server::gate_link::{self, GateLink, GateRequest, MachineToCheck, read_answer, write_line};
use crate::store::placement::{Placement, RemoteHost};
use crate::store::{Entry, HostId, Store};

/// A smaller archive gets no progress bar.
const LARGE_ARCHIVE_BYTES: u64 = 4 << 20;

struct Mover<'a> {
    home: &'a Home,
    user: User,
}

/// `report` shows progress, and gives the answer to a question.
pub async fn relocate(
    home: &Home,
    wanted: Relocation,
    interactive: bool,
    mut report: impl AsyncFnMut(Progress) -> Result<Option<String>>,
) -> Result<()> {
    let (user, mut messages) = User::new(interactive);
    let mover = Mover { home, user };
    let mut work = std::pin::pin!(async {
        match wanted {
            Relocation::ToBox { to, others, options, force } => mover.to_box(&to, others, &options, force).await,
            Relocation::Back { force } => mover.back(force).await,
            Relocation::Join { name, route, offers_sidecar } => mover.join(&name, route, offers_sidecar).await,
            Relocation::Leave => mover.leave().await,
            Relocation::Upgrade { program } => mover.upgrade(program.as_deref()).await,
        }
    });
    let attend = async {
        let mut outcome = None;
        loop {
            let message = tokio::select! {
                biased;
                Some(message) = messages.recv() => message,
                done = &mut work, if outcome.is_none() => {
                    outcome = Some(done);
                    messages.close();
                    continue;
                }
                else => return outcome.unwrap_or(Ok(())),
            };
            match message {
                ToUser::Progress(progress) => drop(report(progress).await?),
                ToUser::Question { text, secret, answer } => {
                    // ssh may have given up.
                    let _ = answer.send(report(Progress::Question { question_id: String::new(), text, secret }).await?);
                }
            }
        }
    };
    LocalSet::new().run_until(attend).await
}

impl Mover<'_> {
    /// It yields, so that the step is shown before it is taken.
    async fn step(&self, text: String) {
        self.user.tell(Progress::Step { text });
        tokio::task::yield_now().await;
    }

    fn progress_of(&self, total: u64) -> impl Fn(u64) {
        move |bytes| {
            if total > LARGE_ARCHIVE_BYTES {
                self.user.tell(Progress::Transfer { text: "Copying".to_owned(), bytes, total });
            }
        }
    }

    fn attempt(&self, name: &str, route: &Route) -> Attempt {
        gate_link::attempt(&self.home.dir, name, route, identity::env(), self.user.clone())
    }

    fn remote(&self) -> Result<Option<RemoteHost>> {
        Ok(match Placement::read(&self.home.dir)? {
            Some(Placement::Remote(remote)) => Some(remote),
            _ => None,
        })
    }

    fn own_id(&self) -> Result<String> {
        Ok(HostId::open(&self.home.dir, || Ok(Vec::new()))?.id)
    }

    async fn install(&self, link: &GateLink, program: Option<&Path>) -> Result<()> {
        let sidecars = Archive::of_files(&self.home.dir, &gate::sidecars_beside(program))?;
        let mut stream = link.open(&GateRequest::Install { bytes: sidecars.bytes }).await?;
        let report = self.progress_of(sidecars.bytes);
        sidecars.send(&mut stream, report).await?;
        read_answer(&mut stream).await
    }

    async fn to_box(
        &self,
        to: &MachineView,
        others: Vec<MachineView>,
        options: &HostPlacement,
        force: bool,
    ) -> Result<()> {
        let name = &to.name;
        let HostPlacement { offers_sidecar, program } = options;
        if let Some(remote) = self.remote()? {
            let _lock = stop_host(self.home).await?;
            return Placement::Remote(RemoteHost { offers_sidecar: *offers_sidecar, ..remote }).write(&self.home.dir);
        }
        self.step(format!("installing the host on {name}")).await;
        let link =
            GateLink::over(gate::upload_and_connect(&self.attempt(name, &to.route), program.as_deref()).await?).await?;
        link.require_same_protocol(name)?;
        if let Some(Placement::OnBox { .. }) = link.hello.placement {
            return Err(Error::new(Code::AlreadyExists, format!("a host lives on {name} already")).hint(
                "drover host use DEST joins it; or end it there, and delete ~/.drover/host with all that it knows",
            ));
        }
        self.install(&link, program.as_deref()).await?;
        if let Err(error) = self.check(&link, name, others, force).await {
            link.ask::<()>(&GateRequest::Forget).await.or_log("take the host's program off the box");
            return Err(error);
        }

        self.step("stopping the host here; agents go on".to_owned()).await;
        let lock = stop_host(self.home).await?;
        if Placement::settle(&self.home.dir)?.is_some_and(|placement| placement != Placement::Here) {
            return Err(
                Error::new(Code::InUse, "another command has moved the host meanwhile").hint("drover host status")
            );
        }
        let host_id = self.own_id()?;
        let move_id = format!("{host_id}-{}", clock::new_id());
        let archive =
            Archive::of_host(&self.home.dir, &Placement::OnBox { machine: name.clone(), move_id: move_id.clone() })
                .await?;
        self.step(format!("copying its files to {name}")).await;
        let mut stream = link.open(&GateRequest::Stage { move_id: move_id.clone(), bytes: archive.bytes }).await?;
        let report = self.progress_of(archive.bytes);
        archive.send(&mut stream, report).await?;
        read_answer::<()>(&mut stream).await?;

        self.step("handing over".to_owned()).await;
        let route = to.route.clone();
        let remote = RemoteHost {
            machine: name.clone(),
            route,
            host_id,
            move_id: Some(move_id.clone()),
            offers_sidecar: *offers_sidecar,
        };
        Placement::Remote(remote).write(&self.home.dir)?;
        self.step(format!("starting the host on {name}")).await;
        let activated = link.ask(&GateRequest::Activate { move_id }).await;
        drop(lock);
        activated
            .map_err(|error| error.hint(format!("the host has moved, and starts when a command next reaches {name}")))
    }

    async fn check(&self, link: &GateLink, name: &str, mut others: Vec<MachineView>, force: bool) -> Result<()> {
        others.retain(|machine| machine.name != name && !matches!(machine.route, Route::Local | Route::Laptop));
        if others.is_empty() {
            return Ok(());
        }
        self.step(format!("checking that {name} reaches the other machines")).await;
        let to_check = |MachineView { name, route, sidecar, .. }| MachineToCheck {
            name,
            route,
            id: sidecar.map(|it| it.machine.id),
        };
        let request = GateRequest::Check { machines: others.iter().cloned().map(to_check).collect() };
        let errors: Vec<Option<Error>> = link.ask(&request).await?;
        let failed = others.iter().zip(errors).filter_map(|(machine, error)| Some((machine, error?)));
        let lines: Vec<String> = failed.map(|(machine, error)| how_to_mend(name, machine, &error)).collect();
        if lines.is_empty() {
            return Ok(());
        }
        if force {
            self.user.tell(Progress::Notice { text: format!("warning: {}", lines.join("\n")) });
            return Ok(());
        }
        Err(Error::new(Code::Unreachable, format!("the host has not moved, since {}", lines.join("\n")))
            .hint("mend that and try again; or add --force, and those machines are down until you have"))
    }

    async fn back(&self, force: bool) -> Result<()> {
        let lock = stop_host(self.home).await?;
        let Some(Placement::Remote(remote)) = Placement::settle(&self.home.dir)? else { return Ok(()) };
        let name = &remote.machine;
        if remote.host_id != self.own_id()? {
            return Err(Error::new(Code::Forbidden, "only the laptop that has moved the host can take it back")
                .hint("drover host use local leaves it, and goes back to this laptop's own host"));
        }
        self.step(format!("connecting to {name}")).await;
        match GateLink::to_host(self.home, &remote, identity::env(), self.user.clone()).await {
            Ok(Some(link)) => self.fetch_host(&link, &remote).await?,
            Ok(None) => {}
            Err(_) if force => return self.use_earlier_copy(name),
            Err(error) => {
                return Err(error.hint(format!("try again when {name} is back; if it is lost for good, add --force")));
            }
        }
        self.step("putting its files in place".to_owned()).await;
        Placement::settle(&self.home.dir)?;
        drop(lock);
        Ok(())
    }

    async fn fetch_host(&self, link: &GateLink, RemoteHost { machine: name, host_id, .. }: &RemoteHost) -> Result<()> {
        self.step(format!("stopping the host on {name}; agents go on")).await;
        let move_id = format!("{host_id}-{}", clock::new_id());
        let mut stream = link.open(&GateRequest::Export { move_id: move_id.clone() }).await?;
        let bytes = read_answer(&mut stream).await?;
        self.step("copying its files here".to_owned()).await;
        Archive::receive(&self.home.dir, &mut stream, bytes, self.progress_of(bytes))
            .await?
            .stage(&self.home.dir, &move_id)?;
        self.step("handing over".to_owned()).await;
        let commit = async {
            write_line(&mut stream, &move_id).await?;
            read_answer::<()>(&mut stream).await
        };
        commit.await.map_err(|error| {
            error.hint(format!("drover host status says where the host is, once it reaches {name}"))
        })?;
        self.step(format!("clearing {name}")).await;
        link.finish_return(self.home, &move_id).await
    }

    fn use_earlier_copy(&self, name: &str) -> Result<()> {
        let store = Store::open(&self.home.dir)?;
        store.forget_work_under_way()?;
        store.audit(Entry {
            kind: "host_moved",
            detail: &format!("back, without what it did on {name}"),
            ..Entry::default()
        })?;
        Placement::Here.write(&self.home.dir)?;
        let text = format!(
            "warning: {name} can't be reached, so the host has its settings from before it moved there, and no runs or devices\n  \
             hint: if {name} comes back, run rm -r ~/.drover/host there, which ends its host; until then two hosts serve your sessions"
        );
        self.user.tell(Progress::Notice { text });
        Ok(())
    }

    async fn join(&self, name: &str, route: Route, offers_sidecar: bool) -> Result<()> {
        let connected = gate::connect(&self.attempt(name, &route)).await;
        let no_host = || {
            Error::new(Code::Usage, format!("no host lives on {name}"))
                .hint("on the first laptop, drover host move puts one there")
        };
        let link = GateLink::over(
            connected.map_err(|error| if error.code == Code::NotInstalled { no_host() } else { error })?,
        )
        .await?;
        link.require_same_protocol(name)?;
        let (Some(Placement::OnBox { machine, move_id }), Some(host_id)) =
            (link.hello.placement.clone(), link.hello.host_id.clone())
        else {
            return Err(no_host());
        };
        let _lock = stop_host(self.home).await?;
        if let Some(Placement::Remote(own)) = Placement::settle(&self.home.dir)?
            && own.move_id.is_some()
            && own.host_id != host_id
        {
            return Err(Error::new(Code::InUse, format!("this laptop's own host is on {}", own.machine))
                .hint("first bring that back: drover host move local"));
        }
        let move_id = (host_id == self.own_id()?).then_some(move_id);
        Placement::Remote(RemoteHost { machine, route, host_id, move_id, offers_sidecar }).write(&self.home.dir)
    }

    async fn leave(&self) -> Result<()> {
        let _lock = stop_host(self.home).await?;
        match self.remote()? {
            Some(RemoteHost { move_id: Some(_), machine, .. }) => {
                Err(Error::new(Code::InUse, format!("this laptop's own host is the one on {machine}"))
                    .hint("drover host move local brings it back"))
            }
            Some(_) => Placement::Here.write(&self.home.dir),
            None => Ok(()),
        }
    }

    async fn upgrade(&self, program: Option<&Path>) -> Result<()> {
        let is_here =
            || Error::new(Code::Usage, "the host is on this machine, where each newer drover replaces it by itself");
        let RemoteHost { machine, route, .. } = self.remote()?.ok_or_else(is_here)?;
        let link = GateLink::over(gate::upload_and_connect(&self.attempt(&machine, &route), program).await?).await?;
        self.install(&link, program).await
    }
}

fn how_to_mend(host: &str, MachineView { name, route, .. }: &MachineView, error: &Error) -> String {
    let advice = match route {
        _ if error.code == Code::NoSidecar => error.hint.clone().unwrap_or_default(),
        Route::Openssh(target) | Route::Russh(target) => format!(
            "on {host}, `ssh {0}` has to work with no question. There, give {0} an entry in ~/.ssh/config if it needs one, \
             and run ssh-keygen and then ssh-copy-id {0}",
            target.dest
        ),
        _ => format!("on {host}, the --via command of {name} has to work as it does here"),
    };
    format!("{host} can't reach {name}\n  {}\n  {advice}", error.message.replace('\n', "\n  "))
}
