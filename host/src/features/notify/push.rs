//! A device's pushes. Each device that takes them has a channel, whose secret address is its subscription.

use drover_protocol::domain::access::{Secret, SecretStorage};
use drover_protocol::domain::device::{Device, DeviceRights, PushSubscription};
use drover_protocol::domain::notify::{Channel, ChannelKind, SecretAddress};
use drover_protocol::format::json;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use reqwest::{RequestBuilder, Url};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Notifier;
use super::web_push::{self, SenderKey};
use crate::store::Store;

/// Of the preference, and of the secret.
pub(super) const KEY_NAME: &str = "push key";
/// How long a push service keeps a message for a phone that is off.
const KEPT_SECONDS: u32 = 24 * 60 * 60;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredKey {
    public: String,
    pub kept_in: SecretStorage,
}

pub(super) fn stored_key(store: &Store) -> Result<Option<StoredKey>> {
    store.preference(KEY_NAME)
}

pub fn channel_of(device: &str) -> String {
    format!("push/{device}")
}

fn endpoint_of(subscription: &PushSubscription) -> Result<Url> {
    let url = Url::parse(&subscription.endpoint).ok().filter(|url| url.scheme() == "https");
    url.ok_or_else(|| Error::new(Code::BadRequest, "a push service has an https address"))
}

impl Notifier {
    /// The key is made when it is first asked for.
    pub async fn push_key(&self) -> Result<String> {
        let _lock = self.push_lock.lock().await;
        if let Some(stored) = stored_key(&self.store)? {
            return Ok(stored.public);
        }
        let key = SenderKey::generate();
        let (kept_in, _) = self.vault.slot(KEY_NAME).put(Secret(key.to_text())).await?;
        self.store.set_preference(KEY_NAME, &StoredKey { public: key.public_text(), kept_in })?;
        Ok(key.public_text())
    }

    /// The page sends its subscription each time that it opens, since a browser may replace it.
    pub async fn set_push(&self, device: &Device, subscription: Option<PushSubscription>) -> Result<()> {
        let _lock = self.push_lock.lock().await;
        let name = channel_of(&device.name);
        let known = self.find_channel(&name).ok();
        let Some(subscription) = subscription else {
            return if known.is_some() { self.remove_channel(&name).await.map(drop) } else { Ok(()) };
        };
        web_push::encrypt(b"", &subscription.keys)?;
        let host = endpoint_of(&subscription)?.host_str().unwrap_or_default().to_owned();
        let secret = Secret(json::to_value(&subscription).to_string());
        if let Some(address) = known.as_ref().and_then(|channel| channel.way.address())
            && self.address_of(&name).get(address.kept_in).await.is_ok_and(|kept| kept == secret)
        {
            return Ok(());
        }
        let (kept_in, _) = self.address_of(&name).put(secret).await?;
        let channel = Channel::new(name, ChannelKind::Push(SecretAddress { host, kept_in }));
        self.change_channels(|channels| channels.retain(|other| other.name != channel.name))?;
        self.start_channel(Channel { no_buttons: device.may < DeviceRights::Answer, ..channel }).await.map(drop)
    }

    pub(super) async fn push_request(&self, Secret(subscription): &Secret, message: &Value) -> Result<RequestBuilder> {
        let subscription: PushSubscription = json::parse(subscription.as_bytes())?;
        let endpoint = endpoint_of(&subscription)?;
        let (Some(stored), Some(web)) = (stored_key(&self.store)?, self.store.public_web()?) else {
            return Err(
                Error::new(Code::Forbidden, "the page has no public address").hint("drover web --public-url URL")
            );
        };
        let key = SenderKey::from_text(&self.vault.slot(KEY_NAME).get(stored.kept_in).await?.0)?;
        let authorization = key.authorization(&endpoint.origin().ascii_serialization(), &web.url, clock::now());
        Ok(drover_transport::http::client()?
            .post(endpoint)
            .header("authorization", authorization)
            .header("content-encoding", "aes128gcm")
            .header("content-type", "application/octet-stream")
            .header("ttl", KEPT_SECONDS)
            .header("urgency", "high")
            .body(web_push::encrypt(&json::line(message), &subscription.keys)?))
    }
}
