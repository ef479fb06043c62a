//! A notification in the format of each service. An agent's words stay text in all of them.

use drover_protocol::domain::notify::{Notification, Occasion};
use drover_protocol::{Code, Error, Result};
use reqwest::Url;
use serde_json::{Value, json};

use super::buttons::Button;

const NTFY_HIGH_PRIORITY: u8 = 4;
const NTFY_USUAL_PRIORITY: u8 = 3;
const DISCORD_NO_PREVIEWS: u8 = 4;

/// ntfy takes JSON at the server's own address, with the topic in the body.
pub fn split_topic(address: &Url) -> Result<(Url, String)> {
    let (server_path, topic) = address.path().trim_end_matches('/').rsplit_once('/').unwrap_or_default();
    let is_plain = topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if !is_plain || !(1..=64).contains(&topic.len()) {
        return Err(Error::new(Code::Usage, "the address has to end in a topic, of up to 64 letters, digits, - and _")
            .hint("write it like https://ntfy.sh/TOPIC, with a topic that nobody can guess"));
    }
    let mut server = address.clone();
    server.set_path(&format!("{server_path}/"));
    Ok((server, topic.to_owned()))
}

pub fn ntfy(topic: &str, Notification { occasion, text, detail, url, .. }: &Notification, buttons: &[Button]) -> Value {
    let action = |Button { label, url }: &Button| json!({"action": "http", "label": label, "url": url, "method": "POST", "clear": true});
    json!({
        "topic": topic,
        "title": if detail.is_empty() { "drover" } else { text },
        "message": if detail.is_empty() { text } else { detail },
        "priority": if *occasion == Occasion::NeedsYou { NTFY_HIGH_PRIORITY } else { NTFY_USUAL_PRIORITY },
        "click": url,
        "actions": buttons.iter().map(action).collect::<Value>(),
    })
}

pub fn slack(Notification { text, detail, url, .. }: &Notification) -> Value {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let words = format!("{text}\n{detail}");
    let mut blocks =
        vec![json!({"type": "section", "text": {"type": "plain_text", "text": words.trim_end(), "emoji": false}})];
    if let Some(url) = url {
        blocks.push(json!({"type": "section", "text": {"type": "mrkdwn", "text": format!("<{url}|Open it>")}}));
    }
    json!({"text": escaped, "blocks": blocks, "unfurl_links": false})
}

pub fn discord(Notification { text, detail, url, .. }: &Notification) -> Value {
    let escaped = |letter: char| "\\*_~`|<>[]#@:".contains(letter).then_some('\\').into_iter().chain([letter]);
    let mut lines = vec![text.chars().flat_map(escaped).collect::<String>()];
    if !detail.is_empty() {
        // Nothing can be escaped in a code block, so a zero-width space keeps backticks from closing it.
        lines.push(format!("```\n{}\n```", detail.replace('`', "`\u{200b}")));
    }
    lines.extend(url.clone());
    json!({"content": lines.join("\n"), "allowed_mentions": {"parse": []}, "flags": DISCORD_NO_PREVIEWS})
}

/// What the page's service worker reads.
pub fn push(Notification { id, text, detail, url, .. }: &Notification, buttons: &[Button]) -> Value {
    let buttons: Value = buttons.iter().map(|Button { label, url }| json!({"label": label, "url": url})).collect();
    json!({"id": id, "text": text, "detail": detail, "url": url, "buttons": buttons})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_can_neither_mention_nor_link() {
        let words = "<!channel> @everyone ``` [pay](https://example.com)";
        let mut told =
            Notification::of_host("id".into(), Occasion::Failed, "<@a_b> has failed".into(), words.into(), 0);
        told.url = Some("https://pen.example/#/sessions/1".into());
        let blocks = [
            json!({"type": "section", "text": {"type": "plain_text", "text": format!("<@a_b> has failed\n{words}"), "emoji": false}}),
            json!({"type": "section", "text": {"type": "mrkdwn", "text": "<https://pen.example/#/sessions/1|Open it>"}}),
        ];
        assert_eq!(slack(&told), json!({"text": "&lt;@a_b&gt; has failed", "blocks": blocks, "unfurl_links": false}));
        let posted = discord(&told);
        let content = posted["content"].as_str().unwrap();
        assert!(
            content.starts_with("\\<\\@a\\_b\\> has failed\n```\n") && content.matches("```").count() == 2,
            "{content}"
        );
        assert_eq!(posted["allowed_mentions"], json!({"parse": []}));
    }

    #[test]
    fn a_topic_is_split_from_its_server() {
        let split = |address: &str| {
            split_topic(&address.parse().unwrap()).ok().map(|(server, topic)| format!("{server} {topic}"))
        };
        assert_eq!(
            split("https://a:b@pen.example/ntfy/ewes/?auth=x").unwrap(),
            "https://a:b@pen.example/ntfy/?auth=x ewes"
        );
        assert_eq!([split("https://pen.example"), split("https://pen.example/a b")], [None, None]);
    }
}
