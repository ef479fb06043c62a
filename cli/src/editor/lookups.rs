//! Fetches the choices for completion. One that can't be had is simply not offered.

use std::mem::{Discriminant, discriminant};

use drover_client::Client;
use drover_protocol::Result;
use drover_protocol::host::{FindPaths, Models, SessionCommands, SessionView, SlashCommands, Subject};
use drover_protocol::session::launch::Launch;
use drover_system::home::Home;
use drover_system::identity;
use tokio::task::JoinSet;

use super::menu::{Choice, Lookup};
use super::slash;

pub struct Lookups {
    home: Home,
    running: JoinSet<(Lookup, Vec<Choice>)>,
    /// One of each kind runs at a time.
    kinds: Vec<Discriminant<Lookup>>,
}

impl Lookups {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), running: JoinSet::new(), kinds: Vec::new() }
    }

    pub fn start(&mut self, session: &SessionView, lookup: Lookup) {
        if self.kinds.contains(&discriminant(&lookup)) {
            return;
        }
        self.kinds.push(discriminant(&lookup));
        let mut client = Client::new(self.home.clone());
        let session = session.clone();
        self.running.spawn(async move {
            let choices = fetch(&mut client, session, &lookup).await.unwrap_or_default();
            (lookup, choices)
        });
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> (Lookup, Vec<Choice>) {
        let Some(Ok((lookup, choices))) = self.running.join_next().await else { return std::future::pending().await };
        self.kinds.retain(|kind| *kind != discriminant(&lookup));
        (lookup, choices)
    }
}

async fn fetch(client: &mut Client, session: SessionView, lookup: &Lookup) -> Result<Vec<Choice>> {
    let SessionView { id, agent, machine, dir, account, sandboxed, turn, .. } = session;
    // Outside its sandbox, the agent must not read what it has written in its folder.
    let launch = Launch { dir: (!sandboxed).then_some(dir), account, ..Launch::default() };
    let subject = Subject { agent, machine: Some(machine), launch, caller_env: Some(identity::env()) };
    Ok(match lookup {
        Lookup::Paths(text) => {
            let choice = |path: String| {
                let text = if path.contains(' ') { format!("@\"{path}\"") } else { format!("@{path}") };
                Choice { text, note: String::new() }
            };
            client.call(&FindPaths { session: id, text: text.clone() }).await?.into_iter().map(choice).collect()
        }
        Lookup::Models => {
            let models = client.call(&Models(subject)).await?;
            models.into_iter().map(|model| Choice { text: model.id, note: model.name }).collect()
        }
        Lookup::AgentCommands => {
            let mut commands = client.call(&SessionCommands { session: id }).await?;
            if commands.is_empty() && turn == 0 {
                commands = client.call(&SlashCommands(subject)).await?;
            }
            commands.into_iter().map(|it| Choice { text: slash::for_agent(&it.name), note: it.description }).collect()
        }
    })
}
