//! `demo`: a real host, sidecars and fake agents, in a folder that is thrown away.

use std::fs;
use std::path::Path;

use drover_protocol::config::scenario::Scenario;
use drover_protocol::domain::ask::Decision;
use drover_protocol::host::{
    AddMachine, Answer, Caller, ConnectMachine, Find, LOCAL, Link, List, Route, Run, SessionView,
};
use drover_protocol::session::event::{Body, System};
use drover_protocol::session::launch::Launch;
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::{Code, Error, Result};

use super::{Context, Exit, shutdown};
use crate::client::Client;
use crate::console::{self, Audience, Seat};
use crate::show::sessions::board;
use crate::show::style::{ACTIVE, paint};
use drover_client::{Feed, Item};
use drover_system::home::Home;

const BOX: &str = "demo-box";

/// Stands in for ssh: it runs its arguments with another home, unless the cable is out.
const CABLE: &str = r#"test ! -e "$0/unplugged" && HOME="$0" exec "$@""#;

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
        let (project, there) = (self.dir.join("project"), self.dir.join("box"));
        [&project, &there].into_iter().try_for_each(fs::create_dir).map_err(failed)?;
        fs::write(project.join("count.sh"), COUNT_SCRIPT).map_err(failed)?;

        self.say("Add a machine. A shell stands in for ssh here; the rest is as on a real box.");
        let via = ["sh", "-c", CABLE, &there.to_string_lossy()].map(str::to_owned).into();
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
        let (name, dir) = (Some(scenario.name.clone()), Some(dir.to_string_lossy().into_owned()));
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
        self.context.list(&sessions, board, "").map(drop)
    }

    /// Shows a turn and allows its asks. With a `plug`, cuts the link early in the streamed text.
    async fn watch(&mut self, session: SessionView, mut plug: Option<&Path>) -> Result<Audience> {
        let mut feed = Feed::after(&self.context.client.home, &session.id, 0);
        let (mut audience, mut deltas) = (Audience::new(session, Seat::Log, self.context.json), 0);
        loop {
            let Item::Event(raw) = feed.next().await? else { continue };
            if raw.seq != audience.seen + 1 {
                return Err(Error::new(Code::Io, format!("event {} came after {}", raw.seq, audience.seen)));
            }
            let event = raw.parse()?;
            audience.show(&raw, Some(&event));
            (audience.seen, deltas) = (raw.seq, deltas + usize::from(raw.is_stream));
            match event.body {
                Body::System(System::Ask(ask)) => {
                    audience.remark(&format!("$ drover allow {}", audience.view.name));
                    self.context
                        .client
                        .call(&Answer {
                            ask: ask.ask_id,
                            decision: Decision::Allow { always: false },
                            terms: Default::default(),
                        })
                        .await?;
                }
                Body::Result(result) => return result.error().map_or(Ok(audience), Err),
                _ => {}
            }
            if let Some(plug) = plug.take_if(|_| deltas > 12) {
                self.cut(&mut audience, plug).await?;
            }
        }
    }

    async fn cut(&mut self, audience: &mut Audience, plug: &Path) -> Result<()> {
        let connect = |fresh| ConnectMachine { name: BOX.to_owned(), fresh, caller: Caller::default() };
        fs::write(plug, "").map_err(failed)?;
        // The old link is dropped, and the new one finds the cable out.
        let _ = self.context.client.call(&connect(true)).await;
        for wanted in [Link::Down, Link::Up] {
            if wanted == Link::Up {
                tokio::time::sleep(std::time::Duration::from_secs(2)).await;
                fs::remove_file(plug).map_err(failed)?;
                self.context.client.call(&connect(false)).await?;
            }
            audience.view = self.context.client.call(&Find { session: audience.view.id.clone() }).await?;
            audience.catch_up();
        }
        Ok(())
    }
}
