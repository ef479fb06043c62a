//! One try at getting a notification to the user.

use std::process::{Command, Stdio};
use std::time::Duration;

use drover_protocol::domain::notify::{Channel, ChannelKind, Notification};
use drover_protocol::format::json;
use drover_protocol::format::json::variant_name;
use drover_protocol::ids::MachineName;
use drover_protocol::{Code, Error, Result};
use drover_system::{hash, job};
use drover_transport::http;
use reqwest::RequestBuilder;
use serde_json::Value;

use super::buttons::whole_text;
use super::{Notifier, formats};
use crate::authority::credentials::vault::Slot;
use crate::machines::LaptopRequest;

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(30);

pub fn slot_name(channel: &str) -> String {
    format!("webhook {channel}")
}

impl Notifier {
    /// A webhook's address may hold a token, so it is kept as a secret.
    pub(super) fn address_of(&self, channel: &str) -> Slot {
        self.vault.slot(&slot_name(channel))
    }

    /// None for a channel that the host serves itself.
    pub(super) fn laptop_of(&self, channel: &Channel) -> Option<MachineName> {
        let laptop = MachineName::or_local(channel.machine.clone());
        let is_own = channel.on_host
            || channel.way.address().is_some()
            || laptop.is_local() && self.machines.of_host().is_none();
        (!is_own).then_some(laptop)
    }

    /// Fails with `forbidden` where another try would fail too.
    pub(super) async fn deliver(&self, channel: &Channel, mut notification: Notification) -> Result<()> {
        let public_url = self.store.public_web()?.map(|web| web.url);
        notification.url = public_url.as_ref().map(|url| format!("{url}/{}", self.place_on_page(&notification)));
        if let Some(laptop) = self.laptop_of(channel) {
            return self
                .machines
                .laptops
                .get(&laptop)?
                .ask(LaptopRequest::Notify { way: channel.way.clone(), notification })
                .await;
        }
        let Some(address) = channel.way.address() else {
            return deliver_on_this_machine(channel.way.clone(), notification).await;
        };
        let address = self.address_of(&channel.name).get(address.kept_in).await?;
        let mut buttons = Vec::new();
        if matches!(channel.way, ChannelKind::Ntfy(_) | ChannelKind::Push(_))
            && !channel.no_buttons
            && let Some(public_url) = &public_url
            && let Some(open) = notification.ask_id.as_ref().and_then(|ask_id| self.open_ask(ask_id))
            && let Some(whole) = whole_text(&open).filter(|_| open.asker_id == notification.session_id)
        {
            notification.detail = whole;
            buttons = self.buttons(public_url, channel, &open);
        }
        let post = |url: &str, body: Value| {
            let request = http::client()?.post(url).header("content-type", "application/json");
            Result::Ok(request.body(json::line(&body)))
        };
        let request = match channel.way {
            ChannelKind::Push(_) => self.push_request(&address, &formats::push(&notification, &buttons)).await?,
            ChannelKind::Ntfy(_) => {
                let unusable = |_| Error::new(Code::Forbidden, "its address can't be read");
                let (server, topic) = formats::split_topic(&address.0.parse().map_err(unusable)?)?;
                post(server.as_str(), formats::ntfy(&topic, &notification, &buttons))?
            }
            ChannelKind::Slack(_) => post(&address.0, formats::slack(&notification))?,
            ChannelKind::Discord(_) => post(&address.0, formats::discord(&notification))?,
            _ => post(&address.0, json::to_value(&notification))?,
        };
        send(request.header("idempotency-key", hash::of_bytes(notification.id.as_bytes())), &channel.way).await
    }

    fn place_on_page(&self, Notification { session_id, .. }: &Notification) -> String {
        match session_id.as_str() {
            "" => String::new(),
            id if self.machines.has_session(id) => format!("#/sessions/{id}"),
            id => format!("#/workflows/{id}"),
        }
    }
}

/// For the desktop, and for a command.
pub async fn deliver_on_this_machine(way: ChannelKind, notification: Notification) -> Result<()> {
    let deliver = move || match way {
        ChannelKind::Command { command } => run(&command, &notification),
        _ => show(&notification),
    };
    tokio::task::spawn_blocking(deliver).await.map_err(|cause| Error::io("notify", cause))?
}

async fn send(request: RequestBuilder, way: &ChannelKind) -> Result<()> {
    let sent = request.timeout(DELIVERY_TIMEOUT).send().await;
    let status = sent.map_err(|cause| Error::new(Code::Io, http::describe(cause)))?.status();
    let answered = format!("the webhook answered {status}");
    match (status.as_u16(), way) {
        (200..300, _) => Ok(()),
        (408 | 429 | 500.., _) => Err(Error::new(Code::Io, answered)),
        (404 | 410, ChannelKind::Push(_)) => Err(Error::new(
            Code::Forbidden,
            "its subscription has ended; on that device, turn notifications off and on again",
        )),
        (400, ChannelKind::Webhook { .. }) => Err(Error::new(Code::Forbidden, answered)
            .hint("for Discord or Slack, add it with --discord or --slack instead")),
        _ => Err(Error::new(Code::Forbidden, answered)),
    }
}

fn show(Notification { text, detail, .. }: &Notification) -> Result<()> {
    // A desktop's notification server reads the body as markup.
    let body = if cfg!(target_os = "macos") {
        detail.clone()
    } else {
        detail.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    };
    let shown = notify_rust::Notification::new().appname("drover").summary(text).body(&body).show();
    shown.map(drop).map_err(|cause| {
        Error::new(Code::Io, format!("can't show a notification: {cause}"))
            .hint("if the host was started outside your desktop, run drover shutdown there")
    })
}

fn run(words: &[String], notification: &Notification) -> Result<()> {
    let (program, args) = words.split_first().ok_or_else(|| Error::new(Code::Usage, "the command is empty"))?;
    let Notification { occasion, text, detail, session, machine, .. } = notification;
    let mut command = Command::new(program);
    let named = [
        ("OCCASION", &variant_name(occasion)),
        ("TEXT", text),
        ("DETAIL", detail),
        ("SESSION", session),
        ("MACHINE", machine),
    ];
    command.args(args).envs(named.map(|(name, value)| (format!("DROVER_NOTIFY_{name}"), value)));
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    match job::run(command, &json::line(notification), DELIVERY_TIMEOUT)
        .map_err(|cause| Error::io(format!("run {program}"), cause))?
    {
        Some(ended) if ended.status.success() => Ok(()),
        Some(ended) => Err(Error::new(Code::Io, format!("{program} failed ({})", ended.status))),
        None => Err(Error::new(Code::Timeout, format!("{program} took more than {} s", DELIVERY_TIMEOUT.as_secs()))),
    }
}
