//! One try at getting a notification to the user.

use std::process::{Command, Stdio};
use std::time::Duration;

use drover_protocol::domain::notify::{Channel, ChannelKind, Notification};
use drover_protocol::format::json;
use drover_protocol::format::json::variant_name;
use drover_protocol::{Code, Error, Result};
use drover_system::job;

use super::Notifier;
use crate::authority::credentials::vault::Slot;

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(30);

impl Notifier {
    /// A webhook's address may hold a token, so it is kept as a secret.
    pub(super) fn address_of(&self, channel: &str) -> Slot {
        Slot::new(&self.home.dir, &self.host_id, &format!("webhook {channel}"))
    }

    /// Fails with `forbidden` where another try would fail too.
    pub(super) async fn deliver(&self, channel: &Channel, notification: &Notification) -> Result<()> {
        let blocking = match channel.way.clone() {
            ChannelKind::Webhook { kept_in, .. } => {
                return post(&self.address_of(&channel.name).get(kept_in).await?.0, notification).await;
            }
            ChannelKind::Desktop => {
                let notification = notification.clone();
                tokio::task::spawn_blocking(move || show(&notification))
            }
            ChannelKind::Command { command } => {
                let notification = notification.clone();
                tokio::task::spawn_blocking(move || run(&command, &notification))
            }
        };
        blocking.await.map_err(|cause| Error::io("notify", cause))?
    }
}

async fn post(url: &str, notification: &Notification) -> Result<()> {
    let request = drover_transport::http::client()?
        .post(url)
        .timeout(DELIVERY_TIMEOUT)
        .header("content-type", "application/json");
    let key = drover_system::hash::of_bytes(notification.id.as_bytes());
    let sent = request.header("idempotency-key", key).body(json::line(notification)).send().await;
    let status = sent.map_err(|cause| Error::new(Code::Io, drover_transport::http::describe(cause)))?.status();
    match status.as_u16() {
        200..300 => Ok(()),
        408 | 429 | 500.. => Err(Error::new(Code::Io, format!("the webhook answered {status}"))),
        _ => Err(Error::new(Code::Forbidden, format!("the webhook answered {status}"))),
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
