//! `drover-sidecar hook EVENT`: what a terminal agent's hooks run. It never fails and prints nothing,
//! since an agent would read a failure or any output as the hook's decision.

use std::io::Read;
use std::time::Duration;

use drover_protocol::Extra;
use drover_protocol::domain::screen::HOOK_CALL;
use drover_protocol::format::json;
use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_providers::terminal::hooks::IDENTITY_ONLY;
use serde_json::{Value, json};

const HOOK_TIMEOUT: Duration = Duration::from_secs(3);
const LONGEST_FIELD: usize = 16 << 10;

pub async fn run(event: &str, more: &[&str]) {
    let tell = async {
        let reading = tokio::task::spawn_blocking(|| {
            let mut bytes = Vec::new();
            let _ = std::io::stdin().take(MAX_LINE_BYTES as u64).read_to_end(&mut bytes);
            json::parse_outside::<Extra>(&bytes).unwrap_or_default()
        });
        let mut input = reading.await.unwrap_or_default();
        // A tool's input and output may be large, and only their presence counts.
        for value in input.values_mut().filter(|value| value.as_str().is_none_or(|text| text.len() > LONGEST_FIELD)) {
            *value = Value::Null;
        }
        super::call(
            HOOK_CALL,
            json!({"event": event, "is_identity_only": more.contains(&IDENTITY_ONLY), "input": input}),
        )
        .await
    };
    let _ = tokio::time::timeout(HOOK_TIMEOUT, tell).await;
}
