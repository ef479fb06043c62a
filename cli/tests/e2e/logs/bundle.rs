//! `doctor --bundle`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::logs;
use crate::access::credentials::service;
use crate::access::{add_target, with_stand_in};
use crate::lanes::{at_home, set_project, with_repo};
use crate::rig::Rig;

/// Writes a bundle, and returns its files' names and all their text.
fn bundle(rig: &Rig, options: &[&str]) -> (String, String) {
    rig.run(&[&["doctor", "--bundle", "../b.tar"], options].concat()).ok();
    assert_eq!(rig.path("b.tar").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let names = at_home(rig, "tar -tf ../b.tar | cut -d/ -f2- | xargs");
    (names, at_home(rig, "tar -xOf ../b.tar; rm ../b.tar"))
}

#[test]
fn a_bundle_holds_no_prompt_no_file_and_no_secret_at_the_most_verbose_level() {
    let mut rig = with_repo(with_stand_in("gh"));
    rig.env.insert("DROVER_LOG".into(), "debug".into());
    rig.env.insert("PLAIN".into(), "CANARY-variable".into());
    set_project(&rig, "checks = ['echo CANARY-check; exit 1']");
    at_home(&rig, "git add .; git commit -qm Checks; echo CANARY-attachment > ../note");
    rig.run(&["trust"]).ok();
    add_target(&rig, &["hub", "--tool", "gh", "--no-check"], "CANARY-secret").ok();
    let (url, requests) = service(vec![(404, "CANARY-reply".to_owned())]);
    rig.run(&["notify", "add", "--webhook", &format!("{url}/CANARY-webhook"), "--when", "failed"]).ok();

    let run = |script: &str| format!("{{ run = {} }}", json!(script));
    let status = "{ mcp = { server = 'drover', tool = 'report_status', input = { status = 'CANARY-status' } } }";
    let turns = [
        format!("{}, {status}, {{ say = 'CANARY-answer' }}", run("echo CANARY-file | tee fleece")),
        "{ print = 'CANARY-stdout' }, { crash = 'CANARY-stderr' }".to_owned(),
        "{ fail = 'CANARY-failure' }".to_owned(),
        run("gh pr create --title CANARY-ask"),
    ];
    let scenario = rig.scenario("s", &turns.each_ref().map(String::as_str));
    let args = ["CANARY-prompt", "--lane", "--mode", "full", "--scenario", &scenario, "--attach", "../note"];
    rig.spawn_agent("fake", "s", &[&args[..], &["--env", "OTHER=CANARY-env"]].concat()).finish().ok();
    assert!(rig.run(&["land", "s", "--json"]).fails(1, "check_failed").contains("CANARY-check"));
    for _ in 0..2 {
        rig.run(&["send", "s", "CANARY-next"]).exits(1);
    }
    assert!(requests.recv().unwrap().contains("CANARY-webhook"));
    rig.run(&["send", "s", "CANARY-last", "--detach"]).ok();
    rig.wait_for_state("s", "needs_you");
    rig.run(&["send", "s", "CANARY-queued", "--detach"]).ok();
    let mut api = rig.api();
    api.write(r#"{"id":"1","command":"send","session":"s","text":"x","now":"CANARY-bad-request"}"#);
    api.until(|line| line["error"]["code"] == "bad_request");
    let journal = rig.run(&["log", "s", "--json"]).ok().stdout;
    for canary in ["prompt", "file", "status", "answer", "stderr", "failure", "ask", "queued"] {
        assert!(journal.contains(&format!("CANARY-{canary}")), "{canary}");
    }

    let (names, text) = bundle(&rig, &[]);
    let id = rig.session("s")["id"].as_str().unwrap().to_owned();
    let expected = format!(
        "about.ndjson checks.ndjson machines.ndjson sessions.ndjson logs/sidecar.log logs/keeper-{id}.log logs/host.log missing.txt"
    );
    assert_eq!(names, expected);
    assert_eq!(text.lines().filter(|line| line.contains("CANARY")).collect::<Vec<_>>(), [""; 0]);
    let parts = [r#""state":"needs_you""#, r#""check":"disk""#, "DEBUG command{name=prompt", "check_failed", "script["];
    assert_eq!(parts.map(|part| text.contains(part)), [true; 5], "{text}");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_bundle_is_written_when_the_link_is_down_and_holds_no_argument_of_via() {
    let rig = Rig::new();
    let script = "#!/bin/sh\nif [ -e ~/cut ]; then echo \"refused: $1\" >&2; exit 1; fi; shift; exec \"$@\"";
    let via = format!("{} CANARY {}", rig.put_program("carrier", script).display(), rig.way_in());
    rig.run(&["machine", "add", "box", "--via", &via]).ok();
    assert!(bundle(&rig, &["--on", "box"]).0.contains("logs/sidecar.log"));
    fs::write(rig.path("home/cut"), "").unwrap();
    rig.kill_host();
    assert!(rig.run(&["machine", "connect", "box"]).exits(4).stderr.contains("refused: CANARY"));

    let (names, text) = bundle(&rig, &["--on", "box"]);
    assert_eq!(names, "about.ndjson checks.ndjson machines.ndjson sessions.ndjson logs/host.log missing.txt");
    assert!(text.contains("the logs on box: unreachable") && text.contains("link is down"), "{text}");
    assert!(!text.contains("CANARY"), "{text}");
}

#[test]
fn a_host_that_cannot_start_leaves_its_reason_in_the_log_and_the_bundle() {
    let rig = Rig::new();
    fs::create_dir_all(rig.path("state/host.id")).unwrap();
    rig.run(&["ls"]).exits(1);
    let log = logs(&rig, &[]);
    assert!(log.lines().any(|line| line.contains("ERROR") && line.contains("the host's id: Is a directory")), "{log}");
    let (names, text) = bundle(&rig, &[]);
    assert_eq!(names, "about.ndjson logs/host.log missing.txt");
    assert!(text.contains(&log), "{text}");
}

#[test]
fn a_bundle_replaces_no_file_and_leaves_none_for_an_unknown_machine() {
    let rig = Rig::new();
    fs::write(rig.project().join("mine"), "wool").unwrap();
    rig.run(&["doctor", "--bundle", "mine", "--json"]).fails(1, "already_exists");
    rig.run(&["doctor", "--bundle", "new", "--on", "nowhere", "--json"]).fails(1, "unknown_machine");
    assert_eq!(at_home(&rig, "ls; cat mine"), "mine\nwool");
}
