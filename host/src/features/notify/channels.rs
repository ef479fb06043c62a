//! The commands for the user's channels: where notifications go.

use drover_protocol::domain::notify::{Channel, ChannelKind, Notification, Occasion};
use drover_protocol::host::AddChannel;
use drover_protocol::ids::{LOCAL, SessionId};
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;

use super::Notifier;
use crate::names::check_name;

impl Notifier {
    pub fn channels(&self) -> Result<Vec<Channel>> {
        self.store.channels()
    }

    pub async fn add_channel(&self, AddChannel { mut channel, url }: AddChannel) -> Result<Channel> {
        check_name("a notification", &channel.name)?;
        if self.find_channel(&channel.name).is_ok() {
            return Err(Error::new(Code::AlreadyExists, format!("a notification is called {} already", channel.name))
                .hint("give this one another --name"));
        }
        match &mut channel.way {
            ChannelKind::Webhook { host, kept_in } => {
                let unusable = || Error::new(Code::Usage, "a webhook needs an http or https address");
                let url = url.ok_or_else(unusable)?;
                let parsed = reqwest::Url::parse(&url.0).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
                parsed.ok_or_else(unusable)?.host_str().unwrap_or_default().clone_into(host);
                *kept_in = self.address_of(&channel.name).put(url).await?.0;
            }
            ChannelKind::Command { command } if command.is_empty() => {
                return Err(Error::new(Code::Usage, "the command is empty"));
            }
            ChannelKind::Command { .. } | ChannelKind::Desktop => {}
        }
        channel.added_at = clock::now();
        channel.last_error = None;
        // What has happened so far is not announced on the new channel.
        self.machines.await_links().await;
        let journal_ends: Vec<(SessionId, u64)> =
            self.machines.with_summaries(|all| all.iter().map(|it| (SessionId::new(&it.id), it.last_seq)).collect());
        self.store.notice(&journal_ends, &[], 0)?;
        self.change_channels(|channels| channels.push(channel.clone()))?;
        Ok(channel)
    }

    pub async fn remove_channel(&self, name: &str) -> Result<Done> {
        if let ChannelKind::Webhook { kept_in, .. } = self.find_channel(name)?.way {
            self.address_of(name).remove(kept_in).await?;
        }
        self.change_channels(|channels| channels.retain(|channel| channel.name != name))?;
        self.store.forget_notices(Some(name), clock::now()).map(|()| Done {})
    }

    pub async fn test_channel(&self, name: &str) -> Result<Done> {
        let notification = Notification {
            id: clock::new_id(),
            occasion: Occasion::Finished,
            text: "drover can reach you here".to_owned(),
            detail: String::new(),
            session_id: String::new(),
            session: String::new(),
            machine: LOCAL.to_owned(),
            at: clock::now(),
        };
        self.deliver(&self.find_channel(name)?, &notification).await.map(|()| Done {})
    }

    fn find_channel(&self, name: &str) -> Result<Channel> {
        let found = self.channels()?.into_iter().find(|channel| channel.name == name);
        found.ok_or_else(|| {
            Error::new(Code::Usage, format!("no notification is called \"{name}\"")).hint("drover notify ls lists them")
        })
    }

    pub(super) fn change_channels(&self, edit: impl FnOnce(&mut Vec<Channel>)) -> Result<()> {
        let old = self.channels()?;
        let mut channels = old.clone();
        edit(&mut channels);
        if channels == old { Ok(()) } else { self.store.set_channels(&channels) }
    }
}
