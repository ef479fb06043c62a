//! The commands for the user's channels: where notifications go.

use drover_protocol::domain::access::Secret;
use drover_protocol::domain::notify::{Channel, ChannelKind, Notification, Occasion, SecretAddress};
use drover_protocol::host::AddChannel;
use drover_protocol::ids::SessionId;
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use drover_system::log::OrLog;

use super::{Notifier, formats, push};
use crate::features::command_context::CommandContext;
use crate::names::check_name;

impl Notifier {
    pub fn channels(&self) -> Result<Vec<Channel>> {
        self.store.channels()
    }

    pub async fn add_channel(
        &self,
        context: &CommandContext,
        AddChannel { mut channel, url }: AddChannel,
    ) -> Result<Channel> {
        check_name("a notification", &channel.name)?;
        if self.find_channel(&channel.name).is_ok() {
            return Err(Error::new(Code::AlreadyExists, format!("a notification is called {} already", channel.name))
                .hint("give this one another --name"));
        }
        if matches!(channel.way, ChannelKind::Push(_)) || channel.name.starts_with(&push::channel_of("")) {
            return Err(Error::new(Code::Usage, "pushes are a device's own").hint("turn them on on its page"));
        }
        if matches!(&channel.way, ChannelKind::Command { command } if command.is_empty()) {
            return Err(Error::new(Code::Usage, "the command is empty"));
        }
        channel.machine = None;
        if channel.way.address().is_some() {
            let unusable = || Error::new(Code::Usage, "its address has to start with https:// or http://");
            let url = Secret(url.ok_or_else(unusable)?.0.trim().to_owned());
            let parsed = reqwest::Url::parse(&url.0).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            let parsed = parsed.ok_or_else(unusable)?;
            if let ChannelKind::Ntfy(_) = channel.way {
                formats::split_topic(&parsed)?;
            }
            let host = parsed.host_str().unwrap_or_default().to_owned();
            channel.way =
                channel.way.at(SecretAddress { host, kept_in: self.address_of(&channel.name).put(url).await?.0 });
        } else if self.machines.of_host().is_some() {
            channel.machine = Some(context.caller.to_string());
        }
        self.start_channel(channel).await
    }

    /// What has happened so far is not announced on it.
    pub(super) async fn start_channel(&self, channel: Channel) -> Result<Channel> {
        let channel = Channel { added_at: clock::now(), last_error: None, ..channel };
        self.machines.await_links().await;
        let journal_ends: Vec<(SessionId, u64)> =
            self.machines.with_summaries(|all| all.iter().map(|it| (SessionId::new(&it.id), it.last_seq)).collect());
        self.store.notice(&journal_ends, &[], 0)?;
        self.change_channels(|channels| channels.push(channel.clone()))?;
        Ok(channel)
    }

    pub async fn remove_channel(&self, name: &str) -> Result<Done> {
        if let Some(address) = self.find_channel(name)?.way.address() {
            self.address_of(name).remove(address.kept_in).await?;
        }
        self.change_channels(|channels| channels.retain(|channel| channel.name != name))?;
        self.store.forget_notices(Some(name), clock::now()).map(|()| Done {})
    }

    pub async fn test_channel(&self, name: &str) -> Result<Done> {
        let text = "drover can reach you here".to_owned();
        let notification =
            Notification::of_host(clock::new_id(), Occasion::Finished, text, String::new(), clock::now());
        let outcome = self.deliver(&self.find_channel(name)?, notification).await;
        self.note_outcome(name, &outcome);
        outcome.map(|()| Done {})
    }

    pub(super) fn note_outcome(&self, name: &str, outcome: &Result<()>) {
        let noted = self.change_channels(|channels| {
            if let Some(channel) = channels.iter_mut().find(|channel| channel.name == name) {
                channel.last_error = outcome.as_ref().err().map(|error| error.message.clone());
            }
        });
        noted.or_log("store a channel's last error");
    }

    pub(super) fn find_channel(&self, name: &str) -> Result<Channel> {
        let found = self.channels()?.into_iter().find(|channel| channel.name == name);
        found.ok_or_else(|| {
            Error::new(Code::Usage, format!("no notification is called \"{name}\"")).hint("drover notify ls lists them")
        })
    }

    pub(super) fn change_channels(&self, edit: impl FnOnce(&mut Vec<Channel>)) -> Result<()> {
        let old = self.channels()?;
        let mut channels = old.clone();
        edit(&mut channels);
        if channels != old {
            self.store.set_channels(&channels)?;
            self.warnings.publish();
        }
        Ok(())
    }
}
