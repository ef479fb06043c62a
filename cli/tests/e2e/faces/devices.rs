//! The page's public address: who is let in, and to what.

use std::process::Command;

use serde_json::{Value, json};

use crate::access::credentials::service;
use crate::access::{add_target, with_stand_in};
use crate::lanes::at_home;
use crate::rig::{Rig, Running, Terminal, free_port, kill, request};

struct Public {
    rig: Rig,
    url: String,
}

impl Public {
    fn of(rig: Rig) -> Self {
        let port = free_port().to_string();
        let url = format!("http://127.0.0.1:{port}");
        rig.run(&["web", "--public-url", &url, "--port", &port]).ok();
        Self { rig, url }
    }

    fn offer(&self, args: &[&str]) -> Value {
        self.rig.run(&[&["device", "add", "--json"], args].concat()).ok().json()[0]["code"].take()
    }

    fn redeem(&self, code: &Value) -> (u16, Value) {
        request(&["--data", &json!({"code": code}).to_string(), &format!("{}/pair", self.url)])
    }

    /// Gives the header with its credential.
    fn pair(&self, name: &str, may: &str) -> String {
        format!(
            "Authorization: Bearer {}",
            self.redeem(&self.offer(&[name, "--may", may])).1["credential"].as_str().unwrap()
        )
    }

    /// It waits for a server that is starting.
    fn call(&self, device: &str, command: &str, input: Value) -> u16 {
        let url = format!("{}/api/{command}", self.url);
        request(&["--retry", "20", "--retry-connrefused", "-H", device, "--data", &input.to_string(), &url]).0
    }

    fn stream(&self, args: &[&str], path: &str) -> Running {
        let mut command = Command::new("curl");
        command.args(["--silent", "--no-buffer", "--noproxy", "*"]).args(args).arg(format!("{}/api/{path}", self.url));
        Running::start(command)
    }

    fn audit(&self) -> Vec<String> {
        self.rig
            .run(&["audit", "--json"])
            .ok()
            .json()
            .iter()
            .map(|row| row["kind"].as_str().unwrap().to_owned())
            .collect()
    }
}

fn body_of(request: &str) -> Value {
    serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn a_code_pairs_once_and_in_time_and_guesses_are_limited() {
    let rig = Rig::new();
    assert!(rig.run(&["device", "add", "phone", "--json"]).fails(2, "usage").contains("--public-url"));
    let public = Public::of(rig);
    let (hook, told) = service(vec![(200, String::new())]);
    public.rig.run(&["notify", "add", "--discord", &hook, "--when", "failed"]).ok();
    let code = public.offer(&["phone"]);
    let (status, paired) = public.redeem(&code);
    assert_eq!((status, public.redeem(&code).0), (200, 401));
    assert!(body_of(&told.recv().unwrap())["content"].as_str().unwrap().contains("the device phone has paired"));
    public.rig.run(&["device", "add", "phone", "--json"]).fails(1, "already_exists");
    let (status, refusal) = public.redeem(&public.offer(&["late", "--within", "0"]));
    assert_eq!((status, &refusal["error"]["message"]), (401, &json!("that code has expired")));
    let withdrawn = public.offer(&["stray"]);
    public.rig.run(&["device", "rm", "stray"]).ok();
    assert_eq!(public.redeem(&withdrawn).0, 401);
    assert_eq!(public.audit()[1..4], ["pairing_offered", "device_paired", "pairing_refused"]);

    let code = public.offer(&["tablet"]);
    assert!((0..10).all(|_| public.redeem(&json!("guess")).0 == 401));
    assert_eq!(public.redeem(&code).0, 429);

    let credential = paired["credential"].as_str().unwrap();
    assert_eq!(at_home(&public.rig, &format!("grep -rlF -D skip {credential} ../state || true")), "");
    let server = public.rig.processes_run_as(&["serve-devices"]);
    public.rig.kill_host();
    server.iter().for_each(|process| process.wait_for_end());
    public.rig.sessions();
    let device = format!("Authorization: Bearer {credential}");
    assert_eq!(public.call(&device, "list", json!({})), 200);
    kill(&public.rig.processes_run_as(&["serve-devices"]));
    assert_eq!(public.call(&device, "list", json!({})), 200);
    Terminal::run(&public.rig, &["device", "add", "other"]).see("█ ▄▄▄▄▄ █").see("/#/pair/").exits(0);
    public.rig.run(&["shutdown"]).ok();
    assert!(public.rig.processes().iter().all(|process| process.ends_in_time()));
}

#[test]
fn a_device_does_only_what_it_may_and_only_from_the_pages_own_origin() {
    let public = Public::of(Rig::new());
    let rig = &public.rig;
    rig.start_fake("s", "ask", &[r#"{ run = "true" }"#]);
    rig.run(&["wait", "s"]).exits(3);
    let devices = [public.pair("watcher", "watch"), public.pair("answerer", "answer"), public.pair("phone", "act")];
    let phone_id = rig.run(&["device", "ls", "--json"]).ok().json()[2]["id"].take();
    let table = [
        ("list", json!({}), [200, 200, 200]),
        ("rename", json!({"session": "s", "name": "s", "as_device": phone_id}), [403, 403, 200]),
        ("execute", json!({"machine": "local", "words": ["true"]}), [403, 403, 200]),
        ("page/tasks/connect_machine", json!({"name": "local"}), [403, 403, 200]),
        ("page/task", json!({"task": "a", "step": "cancel"}), [403, 403, 200]),
        ("add_device", json!({"name": "spy"}), [403, 403, 403]),
        ("serve_publicly", json!({"url": "https://pen.example"}), [403, 403, 403]),
        (
            "set_push",
            json!({"subscription": {"endpoint": "http://127.0.0.1:9/", "keys": {"p256dh": "", "auth": ""}}}),
            [400, 400, 400],
        ),
        ("answer", json!({"ask": "s", "decision": "allow"}), [403, 200, 404]),
    ];
    for (command, input, statuses) in table {
        assert_eq!(devices.each_ref().map(|device| public.call(device, command, input.clone())), statuses, "{command}");
    }
    assert!(rig.run(&["audit"]).ok().stdout.contains("by the device answerer"));

    let url = &public.url;
    let status = |args: &[&str], path: &str| {
        request(&[args, &["--path-as-is", "-X", "POST", &format!("{url}{path}")]].concat()).0
    };
    for path in ["/api/list", "/pair", "/button/x"] {
        assert_eq!(status(&["-H", &devices[2], "-H", "Origin: https://wolf.example"], path), 403);
        assert_eq!(status(&["-H", &devices[2], "-H", "Host: wolf.example"], path), 403);
    }
    assert_eq!(status(&["-H", &devices[2], "-H", &format!("Origin: {url}")], "/api/list"), 200);
    assert_eq!([status(&[], "/api/list"), status(&["-H", "Authorization: Bearer guess"], "/api/list")], [401, 401]);
    assert_eq!(["//api/list", "/./api/list", "/%61pi/list"].map(|path| status(&[], path)), [404; 3]);
    assert_eq!(request(&[url]).0, 200);
}

#[test]
fn removing_a_device_ends_its_streams_and_no_others() {
    let public = Public::of(Rig::new());
    public.rig.run(&["run", "fake", "hi", "--name", "s"]).ok();
    let [lost, kept] = ["lost", "kept"].map(|name| public.pair(name, "act"));
    let mut streams = [(&lost, "events"), (&lost, "sessions/s/events"), (&kept, "events")]
        .map(|(device, path)| public.stream(&["-H", device], path));
    streams.iter_mut().for_each(|stream| assert!(stream.next_line().unwrap().starts_with("retry")));
    public.rig.run(&["device", "rm", "lost"]).ok();
    assert_eq!([&lost, &kept].map(|device| public.call(device, "list", json!({}))), [401, 200]);
    let [changes, events, mut others] = streams;
    changes.finish().ok();
    events.finish().ok();
    public.rig.run(&["rename", "s", "later"]).ok();
    while !others.next_line().unwrap().contains("later") {}
    assert_eq!(public.audit().last().unwrap(), "device_removed");
}

#[test]
fn a_button_answers_its_own_ask_alone_and_none_is_made_for_production_or_a_long_command() {
    let public = Public::of(with_stand_in("gh"));
    let rig = &public.rig;
    let (server, requests) = service(vec![(200, String::new()); 5]);
    rig.run(&["notify", "add", "--ntfy", &server, "--json"]).fails(2, "usage");
    rig.run(&["notify", "add", "--ntfy", &format!("{server}/ewes"), "--when", "needs_you"]).ok();
    add_target(rig, &["forge", "--tool", "gh", "--no-check", "--prod"], "seven-sheep").ok();
    let buttons_for = |name: &str, mode: &str, command: &str| -> Vec<String> {
        rig.start_fake(name, mode, &[&format!("{{ run = {command:?} }}")]);
        let actions = body_of(&requests.recv().unwrap())["actions"].take();
        actions.as_array().unwrap().iter().map(|action| action["url"].as_str().unwrap().to_owned()).collect()
    };
    assert_eq!(buttons_for("long", "ask", &format!("echo {}; rm wool", "a".repeat(200))), [""; 0]);
    assert_eq!(buttons_for("prod", "full", "gh pr list"), [""; 0]);
    let [one, two, three] = ["one", "two", "three"].map(|name| buttons_for(name, "ask", &format!("touch {name}")));

    let press = |url: &str| request(&["-X", "POST", url]).0;
    let ask_id = |url: &str| url.rsplit('/').next().unwrap()[..26].to_owned();
    assert_eq!(request(&[&one[0]]).0, 405);
    assert_eq!(press(&one[1].replace(".deny.", ".allow.")), 401);
    assert_eq!(press(&one[0].replace(&ask_id(&one[0]), &ask_id(&two[0]))), 401);
    assert_eq!([&one[0], &one[0], &one[1], &two[1], &two[0]].map(|url| press(url)), [200, 409, 409, 200, 409]);
    rig.run(&["notify", "rm", "ntfy"]).ok();
    assert_eq!(press(&three[0]), 401);
    rig.run(&["wait", "one", "two"]).ok();
    assert_eq!(at_home(rig, "ls"), "one");
}

#[test]
fn a_channel_that_fails_shows_until_it_works_again() {
    let rig = Rig::new();
    let (url, requests) = service([404, 200].map(|status| (status, String::new())).into());
    rig.run(&["notify", "add", "--slack", &url]).ok();
    let mut api = rig.api();
    api.write(r#"{"id":"1","command":"subscribe"}"#);
    api.until(|note| note["type"] == "snapshot");
    rig.run(&["run", "fake", "<!channel>", "--name", "s"]).ok();
    assert_eq!(body_of(&requests.recv().unwrap())["text"], "s on local has finished");
    assert_eq!(api.until(|note| note["change"] == "warnings")["warnings"][0]["code"], "keeps_failing");
    let warning = "notifications through slack fail: the webhook answered 404";
    assert!(rig.run(&["ls"]).ok().stderr.contains(warning) && rig.run(&["doctor"]).stdout.contains(warning));
    rig.run(&["notify", "test", "slack"]).ok();
    assert_eq!(api.until(|note| note["change"] == "warnings")["warnings"], json!([]));
    assert_eq!(rig.run(&["ls"]).ok().stderr, "");
}

#[test]
fn an_address_that_cant_be_served_leaves_the_last_one() {
    let public = Public::of(Rig::new());
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert!(
        public
            .rig
            .run(&["web", "--public-url", "https://pen.example", "--port", &port, "--json"])
            .fails(1, "io")
            .contains("--port")
    );
    public.rig.run(&["web", "--public-url", "http://pen.example", "--json"]).fails(2, "usage");
    assert_eq!(public.call("Authorization: none", "list", json!({})), 401);
    public.rig.run(&["web", "--no-public-url"]).ok();
    assert_eq!(request(&[&public.url]).0, 0);
}

#[test]
fn a_browser_that_comes_through_another_address_is_told_so() {
    let public = Public::of(Rig::new());
    let open = |host: &str| {
        let mut curl = Command::new("curl");
        curl.args([
            "--silent",
            "--noproxy",
            "*",
            "-H",
            "Accept: text/html",
            "-H",
            &format!("X-Forwarded-Host: {host}"),
            &public.url,
        ]);
        Running::start(curl).finish().ok().stdout.contains("set up for another address")
    };
    assert_eq!(["localhost:1", public.url.trim_start_matches("http://")].map(open), [true, false]);
}
