//! What goes on while the laptop is shut, and what waits for it.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{on_hub, shut_the_laptop, wait_on_hub};
use crate::access::{add_target, with_stand_in};
use crate::lanes::{at_home, lane, with_repo};
use crate::rig::{Rig, Running, free_port, open, repository, request};

/// Returns it with its address.
fn start_ntfy(rig: &Rig) -> (Running, String) {
    let address = format!("127.0.0.1:{}", free_port());
    let path = format!("{}:{}", repository().join("target/ntfy/bin").display(), std::env::var("PATH").unwrap());
    fs::write(rig.path("ntfy.yml"), "").unwrap();
    let mut command = Command::new("ntfy");
    command
        .args(["serve", "--listen-http", &address, "--config"])
        .arg(rig.path("ntfy.yml"))
        .env_clear()
        .env("PATH", path);
    let mut server = Running::start(command);
    server.until_stderr("Listening on");
    let url = format!("http://{address}");
    assert_eq!(request(&["--retry", "20", "--retry-connrefused", &format!("{url}/v1/health")]).0, 200);
    (server, url)
}

fn subscribe(topic: &str) -> Running {
    let mut command = Command::new("curl");
    command.args(["--silent", "--no-buffer", "--noproxy", "*", &format!("{topic}/json")]);
    let mut phone = Running::start(command);
    phone.until(|message| message["event"] == "open");
    phone
}

/// As the app does.
fn press(action: &Value) -> u16 {
    assert_eq!(action["action"], "http");
    request(&["-X", action["method"].as_str().unwrap(), action["url"].as_str().unwrap()]).0
}

const FLOW: &str = r#"version = 1
name = "night"
step = [
  { name = "first", on = "box", dir = "project", run = ["sh", "-c", "mkfifo gate.new && mv gate.new gate && cat gate"] },
  { name = "lead", in = "first", agent = "fake", mode = "ask", prompt = "Lead." },
  { name = "last", in = "first", needs = ["lead"], run = "cat fence" },
]"#;

const PLAY: &str = r#"version = 1
[[turn]]
prompt = "Lead."
steps = [
  { mcp = { tool = "delegate", input = { agent = "fake", name = "child", prompt = "Mend." } } },
  { mcp = { tool = "wait" } },
  { say = "Led." },
]
[[turn]]
prompt = "Mend."
steps = [{ run = "echo mended > fence" }, { say = "Mended." }]"#;

#[test]
#[ignore = "needs sshd and ntfy"]
fn a_workflow_and_its_delegation_go_on_and_the_ask_is_answered_from_its_button() {
    let rig = Rig::on("openssh").with_host_on_hub();
    let (_ntfy, url) = start_ntfy(&rig);
    let topic = format!("{url}/ewes");
    let mut phone = subscribe(&topic);
    let port = free_port().to_string();
    let page = format!("http://127.0.0.1:{port}");
    rig.run(&["web", "--public-url", &page, "--port", &port]).ok();
    rig.run(&["notify", "add", "--ntfy", &topic, "--when", "needs_you"]).ok();
    fs::write(rig.path("night.toml"), FLOW.replace(r#""project""#, &format!("{:?}", rig.workdir()))).unwrap();
    fs::write(rig.path("play.toml"), PLAY).unwrap();
    rig.run(&["workflow", "run", "../night.toml", "--scenario", "../play.toml", "--detach"]).ok();
    shut_the_laptop(&rig);

    open(&rig, "gate");
    let message = phone.until(|message| message["event"] == "message");
    assert_eq!(
        json!([message["title"], message["message"]]),
        json!(["child on box needs you", "Bash echo mended > fence"])
    );
    let child = wait_on_hub(&rig, "child", |_| true);
    assert_eq!(message["click"], format!("{page}/#/sessions/{}", child["id"].as_str().unwrap()));
    let [allow, deny] = [0, 1].map(|nth| &message["actions"][nth]);
    assert_eq!([&allow["label"], &deny["label"]], ["Allow", "Deny"]);
    assert_eq!(press(allow), 200);
    wait_on_hub(&rig, "night-1", |run| run["state"] == "succeeded");
    assert_eq!([press(allow), press(deny)], [409, 409]);
    assert!(rig.processes_on("laptop").is_empty());

    assert_eq!(rig.run(&["workflow", "show", "night-1", "last"]).ok().stdout, "mended\n");
    assert_eq!(["night-1-lead", "child"].map(|name| rig.results(name)[0]["result"].clone()), ["Led.", "Mended."]);
    assert!(rig.run(&["audit"]).ok().stdout.contains("by a button of ntfy"));
}

#[test]
#[ignore = "needs sshd"]
fn a_landing_waits_for_the_laptop_in_plain_view_and_then_happens() {
    let mut rig = with_repo(Rig::new()).with_host_on_hub();
    rig.machine = "hub";
    lane(&rig, "s", &["echo herd > README"]);
    lane(&rig, "busy", &["echo 1 > one", "echo 2 > two"]);
    let flow = r#"version = 1
        step = [{ name = "gate", approve = "Go?" }, { name = "land", land = "work" }]"#;
    let work = r#"{ name = "work", on = "hub", agent = "fake", mode = "full", lane = true, prompt = "go", needs = ["gate"] }, { name = "land""#;
    fs::write(rig.path("flow.toml"), flow.replace(r#"{ name = "land""#, work)).unwrap();
    rig.run(&[
        "workflow",
        "run",
        "../flow.toml",
        "--detach",
        "--scenario",
        &rig.scenario("play", &[r#"{ run = "echo 3 > three" }"#]),
    ])
    .ok();
    shut_the_laptop(&rig);

    let [landing, overtaken] = ["s", "busy"].map(|name| {
        let landing = on_hub(&rig, &["land", name, "-m", "Rename", "--json"]);
        wait_on_hub(&rig, name, |session| session["waits_for"] == json!({"machine": "local", "to": "land"}));
        landing
    });
    assert!(on_hub(&rig, &["ls"]).finish().ok().stdout.contains("s waits for the laptop local, to land"));
    on_hub(&rig, &["send", "busy", "more"]).finish().ok();
    overtaken.finish().fails(1, "outdated");
    on_hub(&rig, &["allow", "flow-1"]).finish().ok();
    wait_on_hub(&rig, "flow-1", |run| run["steps"][1]["note"] == "waits for local");

    rig.run(&["wait", "flow-1"]).ok();
    landing.finish().ok();
    assert_eq!(at_home(&rig, "cat README three; ls | xargs"), "herd\n3\nREADME list three");
    assert_eq!(rig.session("s")["waits_for"], Value::Null);
}

#[test]
#[ignore = "needs sshd"]
fn a_phones_waiting_landing_ends_with_its_removal_and_is_reported_if_it_ends_with_the_host() {
    let mut rig = with_repo(Rig::new()).with_host_on_hub();
    rig.machine = "hub";
    lane(&rig, "s", &["echo wool > fleece"]);
    let (port, id) = (free_port().to_string(), rig.session("s")["id"].take());
    let url = format!("http://127.0.0.1:{port}");
    rig.run(&["web", "--public-url", &url, "--port", &port]).ok();
    let phones = ["lost", "kept"].map(|name| {
        let code = rig.run(&["device", "add", name, "--json"]).ok().json()[0]["code"].take();
        let (_, paired) = request(&["--data", &json!({"code": code}).to_string(), &format!("{url}/pair")]);
        format!("Authorization: Bearer {}", paired["credential"].as_str().unwrap())
    });
    assert!(rig.run(&["logs"]).ok().stdout.contains("name=pair_device"), "that is not the log of the host on the hub");
    shut_the_laptop(&rig);
    let land = |phone: &str| {
        let input = json!({"session": id, "message": "Shear"}).to_string();
        assert_eq!(request(&["-H", phone, "--data", &input, &format!("{url}/api/page/tasks/land")]).0, 200);
        wait_on_hub(&rig, "s", |session| session["waits_for"]["to"] == "land");
    };
    land(&phones[0]);
    on_hub(&rig, &["device", "rm", "lost"]).finish().ok();
    wait_on_hub(&rig, "s", |session| session["waits_for"].is_null());
    land(&phones[1]);
    rig.switch_off("hub");
    assert!(rig.run(&["host", "connect"]).ok().stdout.contains("runs on hub"));
    assert!(rig.run(&["ls"]).ok().stderr.contains("s waited for the laptop, to land; that has not happened"));
    assert!(!rig.project().join("fleece").exists());
    rig.run(&["land", "s", "-m", "Shear"]).ok();
    assert_eq!(rig.run(&["ls"]).ok().stderr, "");
}

#[test]
#[ignore = "needs sshd"]
fn a_secret_waits_with_its_laptop_unless_it_was_put_on_the_host() {
    let mut rig = with_stand_in("gh").with_hub();
    add_target(&rig, &["early", "--tool", "gh", "--no-check", "--everywhere", "--on-host"], "token-of-early").ok();
    add_target(&rig, &["kept", "--tool", "gh", "--no-check", "--everywhere"], "token-of-kept").ok();
    rig.run(&["host", "move", "hub"]).ok();
    add_target(&rig, &["late", "--tool", "gh", "--no-check", "--everywhere"], "token-of-late").ok();
    rig.run(&["rule", "allow"]).ok();
    rig.machine = "hub";
    let borrow = |target: &str| {
        format!("DROVER_TARGET={target} PATH=$DROVER_SHIMS:{} gh pr list; cat ~/saw >> ~/all", rig.env["PATH"])
    };
    crate::lanes::run_with(&rig, "s", &[], &["true", &borrow("early"), &[borrow("kept"), borrow("late")].join(";")])
        .ok();
    shut_the_laptop(&rig);

    on_hub(&rig, &["send", "s", "next"]).finish().ok();
    on_hub(&rig, &["send", "s", "next", "--detach"]).finish().ok();
    wait_on_hub(&rig, "s", |session| session["waits_for"]["to"] == "lend the secret of kept");
    rig.run(&["wait", "s"]).ok();
    let lent = ["early", "kept", "late"].map(|name| format!("GH_TOKEN=token-of-{name}\n")).concat();
    assert_eq!(fs::read_to_string(rig.on_hub("all")).unwrap(), lent);
    assert_eq!(
        crate::lanes::sh(&rig, rig.on_hub(".drover"), "grep -rhoE -D skip 'token-of-[a-z]+' ."),
        "token-of-early"
    );

    rig.run(&["host", "move", "local"]).ok();
    rig.run(&["target", "rm", "late"]).ok();
    assert_eq!(at_home(&rig, "grep -rh . ../state/secrets | sort | xargs"), "token-of-early token-of-kept");
}
