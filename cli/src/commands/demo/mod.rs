//! `demo`: a real host, sidecars and fake agents, in a folder that is thrown away.

use std::fs;
use std::path::Path;

use drover_client::{Feed, Item};
use drover_protocol::config::scenario::Scenario;
use drover_protocol::domain::ask::Decision;
use drover_protocol::host::{
    AddMachine, Answer, Caller, ConnectMachine, Find, LOCAL, Link, List, Route, Run, SessionView,
};
use drover_protocol::session::event::{Body, System};
use drover_protocol::session::launch::Launch;
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::{Code, Error, Result};
use drover_system::home::Home;

use super::{Context, Exit, shutdown};
use crate::client::Client;
use crate::console::{self, Role, SessionViewer};
use crate::show::sessions::board;
use crate::show::style::{ACTIVE, paint};

const BOX: &str = "demo-box";

/// Stands in for ssh: it runs its arguments with another home, unless the file `unplugged` exists.
const FAKE_SSH: &str = r#"test ! -e "$0/unplugged" && HOME="$0" exec "$@""#;

const COUNT_SCRIPT: &str =
    "sheep=1\nfor name in Dolly Shaun Timmy; do sheep=$((sheep + 1)); done\necho \"$sheep sheep\"\n";

fn failed(cause: std::io::Error) -> Error {
    Error::io("set the demo up", cause)
}

pub async fn run(json: bool) -> Exit {
    let scratch = tempfile::Builder::new().prefix("drover-demo-").tempdir().map_err(failed)?;
    let home = Home::at(scratch.path().join("host"))?;
    let mut demo = Demo { context: Context { client: Client::new(home.clone()), json }, dir: scratch.path() };
    let played = tokio::select! {
        played = demo.play() => played,
        _ = tokio::signal::ctrl_c() => Err(Error::new(Code::Interrupted, "interrupted")),
    };
    let _ = fs::remove_file(demo.dir.join("box/unplugged"));
    let ended = shutdown::shut_down(&home, true).await;
    played.and(ended).map(|_| 0)
}

struct Demo<'a> {
    context: Context,
    dir: &'a Path,
}

impl Demo<'_> {
    fn say(&self, text: &str) {
        let write = if self.context.json { console::eprint } else { console::print };
        write(&format!("\n{}\n", paint(ACTIVE.bold(), &format!("── {text}"))));
    }

    async fn play(&mut self) -> Result<()> {
        let project = self.dir.join("project");
        let there = self.dir.join("box");
        [&project, &there].into_iter().try_for_each(fs::create_dir).map_err(failed)?;
        fs::write(project.join("count.sh"), COUNT_SCRIPT).map_err(failed)?;

        self.say("Add a machine. A shell stands in for ssh here; the rest is as on a real box.");
        let via = ["sh", "-c", FAKE_SSH, &there.to_string_lossy()].map(str::to_owned).into();
        self.context
            .client
            .call(&AddMachine { name: BOX.to_owned(), route: Route::Via { via }, caller: Caller::default() })
            .await?;

        self.say("Start two fake agents, one here and one there.");
        let fix = self.start(LOCAL, &project, "edit", include_bytes!("fix.toml")).await?;
        let survey = self.start(BOX, &there, "full", include_bytes!("survey.toml")).await?;
        self.list().await?;

        self.say("The local one edits a file, and asks before it runs a command.");
        self.watch(fix, None).await?;
        self.say("The remote one counts, and its link is cut on the way.");
        fs::write(there.join("begin"), "").map_err(failed)?;
        let survey = self.watch(survey, Some(&there.join("unplugged"))).await?;

        self.say(&format!("All {} of its events came, once each and in order.", survey.seen));
        self.list().await?;
        self.say("Now with a real agent: drover run claude \"say hello\"; or drover machine add box user@host");
        Ok(())
    }

    async fn start(&mut self, machine: &str, dir: &Path, mode: &str, scenario: &[u8]) -> Result<SessionView> {
        let scenario = Scenario::parse("the demo", scenario)?;
        let prompt =
            scenario.turns.first().map(|turn| PromptInput { text: turn.prompt.clone(), attachments: Vec::new() });
        let name = Some(scenario.name.clone());
        let dir = Some(dir.to_string_lossy().into_owned());
        let launch = Launch { dir, mode: Some(mode.to_owned()), scenario: Some(scenario), ..Launch::default() };
        let run = Run {
            agent: "fake".to_owned(),
            machine: Some(machine.to_owned()),
            name,
            launch,
            prompt,
            lane: None,
            caller_env: None,
        };
        let session = self.context.client.call(&run).await?.session_id;
        self.context.client.call(&Find { session }).await
    }

    async fn list(&mut self) -> Result<()> {
        let sessions = self.context.client.call(&List {}).await?.sessions;
        self.context.list(&sessions, |sessions| board(sessions, super::ls::listing(false)), "").map(drop)
    }

    /// Shows a turn and allows its asks. With an `off_switch`, the link is cut early in the streamed text, by making that file.
    async fn watch(&mut self, session: SessionView, mut off_switch: Option<&Path>) -> Result<SessionViewer> {
        let mut feed = Feed::after(&self.context.client.home, &session.id, 0);
        let mut viewer = SessionViewer::new(session, Role::Log, self.context.json);
        let mut deltas = 0;
        loop {
            let Item::Event(raw) = feed.next().await? else { continue };
            if raw.seq != viewer.seen + 1 {
                return Err(Error::new(Code::Io, format!("event {} came after {}", raw.seq, viewer.seen)));
            }
            let event = raw.parse()?;
            viewer.show(&raw, Some(&event));
            viewer.seen = raw.seq;
            deltas += usize::from(raw.is_stream);
            match event.body {
                Body::System(System::Ask(ask)) => {
                    viewer.remark(&format!("$ drover allow {}", viewer.view.name));
                    self.context
                        .client
                        .call(&Answer {
                            ask: ask.ask_id,
                            decision: Decision::Allow { always: false },
                            terms: Default::default(),
                        })
                        .await?;
                }
                Body::Result(result) => return result.error().map_or(Ok(viewer), Err),
                _ => {}
            }
            if let Some(off_switch) = off_switch.take_if(|_| deltas > 12) {
                self.cut(&mut viewer, off_switch).await?;
            }
        }
    }

    async fn cut(&mut self, viewer: &mut SessionViewer, off_switch: &Path) -> Result<()> {
        let connect = |fresh| ConnectMachine { name: BOX.to_owned(), fresh, caller: Caller::default() };
        fs::write(off_switch, "").map_err(failed)?;
        // The old link is dropped, and the new one fails while that file exists.
        let _ = self.context.client.call(&connect(true)).await;
        for wanted in [Link::Down, Link::Up] {
            if wanted == Link::Up {
                tokio::time::sleep(std::time::Duration::from_secs(2)).await;
                fs::remove_file(off_switch).map_err(failed)?;
                self.context.client.call(&connect(false)).await?;
            }
            viewer.view = self.context.client.call(&Find { session: viewer.view.id.clone() }).await?;
            viewer.catch_up();
        }
        Ok(())
    }
}
