//! Secrets on the host: where they are kept, how a service checks or exchanges one, and who may release one.

pub mod aws;
mod holder;
pub mod ssh_agent;
pub mod user_check;
pub mod vault;

use std::time::Duration;

use drover_protocol::domain::access::{Loan, Scopes, Secret, Target};
use drover_protocol::{Code, Error, Result};
use serde_json::Value;

use crate::authority::access::classify;

const MOST_BYTES: usize = 64 << 10;

/// Each token service's address, the call that names a token's owner, and where in its answer.
const SERVICES: [(&str, &str, &str, &str); 4] = [
    ("gh", "https://api.github.com", "/user", "/login"),
    ("vercel", "https://api.vercel.com", "/v2/user", "/user/username"),
    ("supabase", "https://api.supabase.com", "/v1/organizations", "/0/name"),
    ("gcloud", "https://oauth2.googleapis.com", "/tokeninfo", "/email"),
];

/// Takes from a secret what an editor or a shell has put around it.
pub fn normalize(target: &Target, Secret(typed): &Secret) -> Result<Secret> {
    let secret = Secret(typed.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n"));
    match &*target.tool {
        _ if secret.0.len() > MOST_BYTES => {
            Err(Error::new(Code::TooLarge, "the secret is larger than 64 KiB").hint("give only the token or the key"))
        }
        "ssh" => ssh_agent::read_key(&secret).map(drop),
        "aws" => aws::Keys::parse(&secret).map(drop),
        _ if secret.0.is_empty() || !secret.0.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Err(Error::new(Code::Usage, "the secret is not one word").hint("give only the token"))
        }
        _ => Ok(()),
    }
    .map(|()| secret)
}

/// Asks the service whose credential it is. Fails with `forbidden` if the service refuses it.
pub async fn check(target: &Target, secret: &Secret) -> Result<Option<String>> {
    if target.tool == "aws" {
        return aws::identity(target, secret).await;
    }
    let Some((_, usual, path, owner)) = SERVICES.iter().find(|(tool, ..)| *tool == target.tool) else {
        return Ok(None);
    };
    let url = format!("{}{path}", target.api_url.as_deref().unwrap_or(usual).trim_end_matches('/'));
    let answer: Value =
        serde_json::from_str(&send(drover_transport::http::client()?.get(url).bearer_auth(&secret.0)).await?)
            .unwrap_or_default();
    Ok(answer.pointer(owner).and_then(Value::as_str).map(str::to_owned))
}

/// The credential for one command.
pub async fn lend(target: &Target, secret: Secret, scopes: &Scopes) -> Result<Loan> {
    let table = classify::table(&target.tool)?;
    let token_in = |variable: &str| Loan {
        env: [(variable.to_owned(), secret.0.clone())].into(),
        secrets: vec![secret.clone()],
        ..Loan::default()
    };
    let loan = match (&*target.tool, &table.lends) {
        ("aws", _) => aws::issue(target, &secret, scopes).await?,
        ("gh", _) if is_enterprise_server(target) => token_in("GH_ENTERPRISE_TOKEN"),
        (_, Some(variable)) => token_in(variable),
        (_, None) => Loan { signs: true, ..Loan::default() },
    };
    Ok(Loan { tool: target.tool.clone(), unset: [&table.variables[..], &table.also_unset].concat(), ..loan })
}

fn is_enterprise_server(target: &Target) -> bool {
    target.api_url.as_ref().is_some_and(|url| url.trim_end_matches('/').ends_with("/api/v3"))
}

/// The body of a refusal is left out, since it may repeat the credential.
async fn send(request: reqwest::RequestBuilder) -> Result<String> {
    let unreachable = |cause| {
        Error::new(Code::Io, format!("the service can't be reached: {}", drover_transport::http::describe(cause)))
    };
    let response = request.timeout(Duration::from_secs(15)).send().await.map_err(unreachable)?;
    match response.status().as_u16() {
        200..300 => response.text().await.map_err(unreachable),
        400 | 401 | 403 => {
            Err(Error::new(Code::Forbidden, format!("the service refuses the credential ({})", response.status())))
        }
        _ => Err(Error::new(Code::Io, format!("the service answered {}", response.status()))),
    }
}
