use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::serve;
use crate::lanes::at_home;
use crate::rig::{Rig, WAIT_TIMEOUT, prompts_in, repository};

struct Response {
    status: u16,
    head: String,
    body: BufReader<TcpStream>,
}

/// HTTP/1.0, so that a stream is not chunked. `url` may lack the token.
fn request(url: &str, headers: &[&str], body: Option<&str>) -> Response {
    let (host, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut stream = TcpStream::connect(host).unwrap();
    stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    let own_host = format!("Host: {host}");
    let headers =
        headers.iter().copied().chain((!headers.iter().any(|it| it.starts_with("Host"))).then_some(&*own_host));
    let (method, body, headers) =
        (if body.is_some() { "POST" } else { "GET" }, body.unwrap_or(""), headers.collect::<Vec<_>>().join("\r\n"));
    write!(stream, "{method} /{path} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let (mut body, mut head) = (BufReader::new(stream), String::new());
    while body.read_line(&mut head).unwrap() > 2 {}
    Response { status: head[9..12].parse().unwrap(), head, body }
}

impl Response {
    fn json(mut self) -> Value {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        serde_json::from_str(&text).unwrap()
    }

    /// The next event's id and data.
    fn event(&mut self) -> Option<(String, Value)> {
        let mut lines = self.body.by_ref().lines().map(Result::unwrap);
        let id = lines.find_map(|line| Some(line.strip_prefix("id: ")?.to_owned()))?;
        Some((id, serde_json::from_str(lines.next()?.strip_prefix("data: ")?).unwrap()))
    }
}

#[test]
fn a_request_with_no_token_or_from_another_origin_is_refused() {
    let rig = Rig::new();
    let (_web, url) = serve(&rig);
    let (origin, token) = url.trim_end_matches('/').rsplit_once('/').unwrap();
    let (bare, own) = (format!("{origin}/"), format!("Origin: {origin}"));
    let cases: [(&str, &str, u16); 10] = [
        (&bare, "Accept: */*", 401),
        (&format!("{origin}/{}/", &token[1..]), "Accept: */*", 401),
        (&bare, "Authorization: Bearer wrong", 401),
        (&bare, &format!("Cookie: token={token}"), 401),
        (&url, "Origin: http://example.com", 403),
        (&url, "Origin: http://127.0.0.1:1", 403),
        (&url, "Origin: null", 403),
        (&url, "Host: 127.0.0.1.example.com", 403),
        (&url, &own, 200),
        (&bare, &format!("Authorization: Bearer {token}"), 200),
    ];
    for (base, header, status) in cases {
        for (path, body) in [("", None), ("main.js", None), ("api/events", None), ("api/list", Some(""))] {
            let response = request(&format!("{base}{path}"), &[header], body);
            assert!(
                response.status == status && response.head.contains("default-src 'none'"),
                "{path} with {header}: {}",
                response.head
            );
        }
    }
    assert!(request(url.trim_end_matches('/'), &[], None).head.contains(&format!("location: /{token}/\r")));
}

#[test]
fn a_command_fails_with_its_code_and_takes_effect_once_for_a_key() {
    let rig = Rig::new();
    let (_web, url) = serve(&rig);
    let post =
        |command: &str, body: &str| request(&format!("{url}api/{command}"), &["Idempotency-Key: once"], Some(body));
    for (command, body, status, code) in [
        ("nope", "", 404, "unknown_command"),
        ("stop", "[", 400, "bad_request"),
        ("stop", "{}", 400, "bad_request"),
        ("stop", r#"{"session":"x"}"#, 404, "unknown_session"),
        ("subscribe", "", 400, "bad_request"),
    ] {
        let response = post(command, body);
        assert_eq!((response.status, response.json()["error"]["code"].as_str()), (status, Some(code)), "{command}");
    }
    for _ in 0..2 {
        assert_eq!(post("run", "\u{feff}{\"agent\":\"fake\",\r\n\"name\":\"s\"}").status, 200);
        assert_eq!(post("send", r#"{"session":"s","text":"hi"}"#).status, 200);
    }
    rig.run(&["wait", "s"]).ok();
    assert_eq!(prompts_in(&rig.journal("s")), ["hi"]);
    assert_eq!(post("usage", "").json()[0]["agent"], "fake");
}

#[test]
fn both_streams_resume_from_the_last_event_id() {
    let rig = Rig::new();
    let (_web, url) = serve(&rig);
    let changes = |last: &str| request(&format!("{url}api/events"), &[&format!("Last-Event-ID: {last}")], None);
    let (id, snapshot) = changes("none").event().unwrap();
    rig.spawn_agent("fake", "s", &["hi"]).finish().ok();
    let (_, delta) = changes(&id).event().unwrap();
    assert_eq!(json!([snapshot["type"], delta["rev"], delta["session"]["name"]]), json!(["snapshot", 1, "s"]));

    let mut events = request(&format!("{url}api/sessions/s/events?tail=1"), &["Last-Event-ID: 3"], None);
    let mut reader = changes(&id);
    rig.kill_host();
    rig.run(&["send", "s", "again"]).ok();
    for event in &rig.journal("s")[3..] {
        assert_eq!(events.event(), Some((event["seq"].to_string(), event.clone())));
    }
    while reader.event().unwrap().1["type"] != "snapshot" {}
    let mut range = request(&format!("{url}api/sessions/s/events?after=1&until=3"), &[], None);
    assert_eq!(std::iter::from_fn(|| range.event()).map(|(id, _)| id).collect::<Vec<_>>(), ["2", "3"]);
}

#[test]
fn the_openapi_document_has_every_schema_that_it_names() {
    let rig = Rig::new();
    let (_web, url) = serve(&rig);
    let document = request(&format!("{url}api/openapi.json"), &[], None).json();
    let text = document.to_string();
    let named: Vec<&str> = text.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(named.len() > 100 && named.iter().all(|pointer| document.pointer(pointer).is_some()));
    assert!(document["paths"]["/api/land"]["post"]["description"].as_str().unwrap().contains("checks"));
}

#[test]
#[ignore = "needs curl and jq"]
fn the_script_in_the_manual_does_a_whole_session() {
    let rig = Rig::new();
    let (_web, url) = serve(&rig);
    let printed = at_home(&rig, &format!("sh {} {url}", repository().join("docs/session-with-curl.sh").display()));
    assert_eq!(
        (printed, at_home(&rig, "cat hello.txt"), rig.sessions().len()),
        ("allowing Write\nsuccess: Written.".into(), "hi".into(), 0)
    );
}
