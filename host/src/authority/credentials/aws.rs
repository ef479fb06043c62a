//! AWS STS. The key that is kept never leaves the host: each command gets one that lasts 15 minutes.

use drover_protocol::domain::access::{Loan, Scopes, Secret, Target};
use drover_protocol::{Code, Error, Result};
use drover_system::hash;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Url;

use crate::authority::access::policy;

/// A regional endpoint, since the keys of the global one may fail in the regions that an account opts in to.
const STS: &str = "https://sts.us-east-1.amazonaws.com/";
const FORM: &str = "application/x-www-form-urlencoded; charset=utf-8";

/// The least that STS takes.
const LIFE_SECONDS: &str = "900";

pub struct Keys {
    id: String,
    secret: String,
}

impl Keys {
    /// `ID:SECRET`, the two on a line each, or lines such as those of `~/.aws/credentials`.
    pub fn parse(Secret(text): &Secret) -> Result<Self> {
        let lines = text.lines().map(str::trim).filter(|line| !line.starts_with(['[', '#']));
        let values = lines.map(|line| {
            line.split_once('=')
                .filter(|(name, _)| name.to_lowercase().contains("aws_"))
                .map_or(line, |(_, value)| value)
        });
        match values.flat_map(|value| value.split([':', ' ', '"'])).filter(|word| !word.is_empty()).collect::<Vec<_>>()
            [..]
        {
            [id, secret] if id.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                Ok(Self { id: id.to_owned(), secret: secret.to_owned() })
            }
            _ => {
                Err(Error::new(Code::Usage, "that is not an AWS key")
                    .hint("give it as ACCESS_KEY_ID:SECRET_ACCESS_KEY"))
            }
        }
    }

    /// Signature version 4, for a form that is posted to STS.
    fn authorization(&self, url: &Url, body: &str, time: &str) -> String {
        let host =
            url.port().map_or_else(|| url.host_str().unwrap_or_default().to_owned(), |_| url.authority().to_owned());
        let region = host
            .strip_prefix("sts.")
            .and_then(|rest| rest.split_once(".amazonaws."))
            .map_or("us-east-1", |(region, _)| region);
        let scope = format!("{}/{region}/sts/aws4_request", &time[..8]);
        let signed = "content-type;host;x-amz-date";
        let request = format!(
            "POST\n{}\n\ncontent-type:{FORM}\nhost:{host}\nx-amz-date:{time}\n\n{signed}\n{}",
            url.path(),
            hash::of_bytes(body.as_bytes())
        );
        let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hash::of_bytes(request.as_bytes()));
        let sign = |key: Vec<u8>, part: &str| {
            Hmac::<sha2::Sha256>::new_from_slice(&key)
                .map(|mac| mac.chain_update(part).finalize().into_bytes().to_vec())
                .unwrap_or_default()
        };
        let signature = scope.split('/').chain([&*text]).fold(format!("AWS4{}", self.secret).into_bytes(), sign);
        format!(
            "AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={signed}, Signature={}",
            self.id,
            hash::hex(&signature)
        )
    }
}

async fn call(target: &Target, secret: &Secret, fields: &[(&str, &str)]) -> Result<String> {
    let url = Url::parse(target.api_url.as_deref().unwrap_or(STS))
        .map_err(|cause| Error::new(Code::Usage, cause.to_string()))?;
    let mut form = url.clone();
    form.query_pairs_mut().clear().extend_pairs(fields).append_pair("Version", "2011-06-15");
    let body = form.query().unwrap_or_default().to_owned();
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
    let authorization = Keys::parse(secret)?.authorization(&url, &body, &time);
    let request = drover_transport::http::client()?.post(url).header("content-type", FORM).header("x-amz-date", time);
    super::send(request.header("authorization", authorization).body(body)).await
}

fn element(xml: &str, name: &str) -> Option<String> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.split_whitespace().collect())
}

pub async fn identity(target: &Target, secret: &Secret) -> Result<Option<String>> {
    Ok(element(&call(target, secret, &[("Action", "GetCallerIdentity")]).await?, "Arn"))
}

/// AWS would answer that the key is invalid, which hides the cause.
pub fn require_usable_for(target: &Target, service: Option<&str>) -> Result<()> {
    if target.tool != "aws" || target.role_arn.is_some() || service != Some("iam") {
        return Ok(());
    }
    let message = format!("{} has no role, and AWS refuses IAM calls with a temporary key of a user", target.name);
    Err(Error::new(Code::Unsupported, message).hint("ask the user for a target with --role-arn"))
}

pub async fn issue(target: &Target, secret: &Secret, scopes: &Scopes) -> Result<Loan> {
    let mut fields = match &target.role_arn {
        Some(role) => vec![("Action", "AssumeRole"), ("RoleArn", role), ("RoleSessionName", "drover")],
        None => vec![("Action", "GetSessionToken")],
    };
    if target.role_arn.is_some() && policy::only_reads(scopes) {
        fields.push(("PolicyArns.member.1.arn", "arn:aws:iam::aws:policy/ReadOnlyAccess"));
    }
    fields.push(("DurationSeconds", LIFE_SECONDS));
    let xml = call(target, secret, &fields).await?;
    let mut loan = Loan::default();
    for (variable, name) in [
        ("AWS_ACCESS_KEY_ID", "AccessKeyId"),
        ("AWS_SECRET_ACCESS_KEY", "SecretAccessKey"),
        ("AWS_SESSION_TOKEN", "SessionToken"),
    ] {
        let value =
            element(&xml, name).ok_or_else(|| Error::new(Code::Io, format!("the answer of STS has no {name}")))?;
        loan.env.insert(variable.to_owned(), value.clone());
        loan.secrets.push(Secret(value));
    }
    Ok(loan)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_signed_for_the_region_of_its_endpoint() {
        let keys = Keys::parse(&Secret("ID1:secret".into())).unwrap();
        assert_ne!(STS, "https://sts.amazonaws.com/");
        for (url, region) in [
            (STS, "us-east-1"),
            ("https://sts.amazonaws.com/", "us-east-1"),
            ("https://sts.ap-east-1.amazonaws.com/", "ap-east-1"),
            ("https://sts.cn-north-1.amazonaws.com.cn/", "cn-north-1"),
        ] {
            let signed = keys.authorization(&Url::parse(url).unwrap(), "", "20260101T000000Z");
            assert!(signed.contains(&format!("Credential=ID1/20260101/{region}/sts/")), "{signed}");
        }
    }

    #[test]
    fn a_key_is_read_in_each_form_that_people_have_it_in() {
        for text in [
            "ID1:a/b+c",
            "ID1\na/b+c",
            "[farm]\naws_access_key_id = ID1\n\naws_secret_access_key=a/b+c",
            "export AWS_ACCESS_KEY_ID=\"ID1\"\nexport AWS_SECRET_ACCESS_KEY=\"a/b+c\"",
        ] {
            let Keys { id, secret } = Keys::parse(&Secret(text.into())).unwrap();
            assert_eq!((&*id, &*secret), ("ID1", "a/b+c"));
        }
        assert!(Keys::parse(&Secret("ID1".into())).is_err());
    }
}
