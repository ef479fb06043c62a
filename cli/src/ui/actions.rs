//! What the user can have done to the open session. Whatever a stray key could set off asks first.

use drover_protocol::domain::lane::name_some;
use drover_protocol::host::{
    Archive, Caller, ConnectMachine, IfUnpushed, Land, Publish, Rename, Restore, SessionView, SyncLane, Undo,
};
use drover_protocol::{Code, Error, Result};
use drover_system::identity;

use super::app::{App, Overlay};
use super::dialog::Dialog;
use crate::show;

pub fn caller() -> Caller {
    Caller { interactive: true, caller_env: Some(identity::env()) }
}

impl App {
    pub fn report(&mut self, outcome: Result<String>) {
        match outcome {
            Ok(words) => self.banner.say(&words),
            Err(error) => self.banner.fail(&error),
        }
    }

    pub fn cancel_job(&mut self) -> bool {
        let Some(job) = self.jobs.last_mut() else { return false };
        job.cancel.notify_one();
        "cancelling".clone_into(&mut job.step);
        true
    }

    pub fn quit(&mut self) {
        let leave = |app: &mut App| app.exit = Some(Ok(()));
        match self.jobs.first() {
            Some(job) => self.dialogs.push_back(Dialog::confirm(
                "Leave",
                &format!("Drover is still {}. Cancel that, and leave?", job.label),
                leave,
            )),
            None => leave(self),
        }
    }

    pub fn land(&mut self) {
        let Some(SessionView { id, name, .. }) = self.session().cloned() else { return };
        let land = Land { sync: SyncLane { session: id.clone(), message: None, caller: caller() }, ..Land::default() };
        self.start_job(
            format!("landing {name}"),
            async move |user| user.call(&land).await,
            move |app, landed| match landed {
                Err(conflict @ Error { code: Code::Conflict, .. }) => {
                    let question =
                        format!("{conflict}\n\nHand that to the agent of {name}? Land again when it is done.");
                    let hand_over = move |app: &mut App| {
                        app.overlay.take_if(|overlay| matches!(overlay, Overlay::Review(_)));
                        app.send(id, show::prompt_to_settle(&conflict), false);
                    };
                    app.dialogs.push_back(Dialog::confirm("A conflict", &question, hand_over).unasked());
                }
                landed => {
                    if landed.is_ok() && app.chat_of(&id).is_some() {
                        app.overlay.take_if(|overlay| matches!(overlay, Overlay::Review(_)));
                    }
                    app.report(landed.map(|landed| show::landed(&name, &landed)));
                }
            },
        );
    }

    pub fn publish(&mut self) {
        let Some(SessionView { id, name, .. }) = self.session().cloned() else { return };
        let publish = Publish {
            reviewed: None,
            session: id,
            message: None,
            draft: false,
            if_unpushed: IfUnpushed::Ask,
            caller_env: Some(identity::env()),
        };
        let label = format!("publishing {name}");
        self.start_job(
            label,
            async move |user| user.call(&publish).await,
            |app, done| app.report(done.map(|it| format!("published: {}", it.url))),
        );
    }

    pub fn offer_undo(&mut self, turn: u64, paths: &[String]) {
        let Some(id) = self.session().map(|session| session.id.clone()) else { return };
        let question = format!("Take back what turn {turn} changed in {}?", name_some(paths, 5));
        self.dialogs.push_back(Dialog::confirm("Undo", &question, move |app| {
            app.tasks.call(Undo { session: id, turn: Some(turn), redo: false }, |app, undone| {
                app.report(undone.map(|it| show::undone(it.of_turn, it.redo, &it.files)));
            });
        }));
    }

    pub fn offer_archive(&mut self) {
        let Some(SessionView { id, name, in_turn, .. }) = self.session().filter(|it| !it.archived).cloned() else {
            return;
        };
        let turn = if in_turn { "This ends its running turn. " } else { "" };
        let question = format!("{turn}Archive {name}? Its transcript stays, and it can be restored.");
        // A turn that begins while the question shows is not the user's to end unawares.
        self.dialogs.push_back(Dialog::confirm("Archive", &question, move |app| {
            let has_begun = !in_turn && app.overview.sessions.get(&id).is_some_and(|session| session.in_turn);
            app.archive(name, Archive { session: id, only_at_rest: has_begun, ..Archive::default() });
        }));
    }

    fn archive(&mut self, name: String, archive: Archive) {
        let label = format!("archiving {name}");
        self.start_job(
            label,
            async move |user| user.call(&archive).await,
            move |app, done| app.report(done.map(|_| format!("archived {name}"))),
        );
    }

    pub fn restore(&mut self) {
        let Some(SessionView { id, name, .. }) = self.session().filter(|it| it.archived).cloned() else { return };
        let label = format!("restoring {name}");
        let restore = Restore { removed: id };
        self.start_job(
            label,
            async move |user| user.call(&restore).await,
            move |app, done| app.report(done.map(|_| format!("restored {name}"))),
        );
    }

    pub fn offer_rename(&mut self) {
        let Some(SessionView { id, name, .. }) = self.session().cloned() else { return };
        self.dialogs.push_back(Dialog::line("Rename", &format!("A new name for {name}:"), "", move |app, typed| {
            if !typed.trim().is_empty() {
                let rename = Rename { session: id, name: typed.trim().to_owned() };
                app.tasks.call(rename, move |app, done| {
                    app.report(done.map(|it| format!("{name} is called {} now", it.name)))
                });
            }
        }));
    }

    /// So that the user can answer what ssh asks.
    pub fn connect(&mut self) {
        let Some(name) = self.session().map(|session| session.machine.clone()) else { return };
        let label = format!("connecting to {name}");
        let connect = ConnectMachine { name, fresh: false, caller: caller() };
        self.start_job(
            label,
            async move |user| user.call(&connect).await,
            |app, done| app.report(done.map(|it| format!("{} is up", it.name))),
        );
    }
}
