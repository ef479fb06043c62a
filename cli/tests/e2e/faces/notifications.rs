use serde_json::Value;

use crate::access::credentials::service;
use crate::lanes::at_home;
use crate::rig::{Rig, Running, Terminal, gate, open, wait_for_results, wait_on_files};

#[test]
fn each_cause_is_told_once_also_across_restarts() {
    let rig = Rig::new();
    rig.start_fake("old", "full", &[]);
    rig.run(&["wait", "old"]).ok();
    let file = rig.path("told");
    rig.run(&["notify", "add", "--command", &format!("tee -a {}", file.display())]).ok();
    let told = |count: usize| {
        let lines = || std::fs::read_to_string(&file).unwrap_or_default();
        wait_on_files(&rig.path(""), || lines().matches('\n').count() >= count);
        lines()
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .map(|it| format!("{}: {}", it["text"], it["detail"]).replace('"', ""))
            .collect::<Vec<_>>()
    };
    let id = rig.start_fake(
        "s",
        "ask",
        &[&gate("gate"), r#"{ fail = "no hay" }"#, r#"{ say = "$(Done)" }"#, r#"{ say = "Again." }"#],
    );
    ["two", "three"].iter().for_each(|prompt| drop(rig.run(&["send", "s", prompt, "--detach"]).ok()));
    told(1);
    rig.kill_host();
    rig.run(&["allow", "s"]).ok();
    // These turns end while there is no host.
    rig.kill_host();
    open(&rig, "gate");
    wait_for_results(&rig.session_dir(&id), 3);
    rig.sessions();
    told(3);
    rig.kill_host();
    rig.run(&["send", "s", "four"]).ok();
    assert!(told(4)[0].starts_with("s on local needs you: Bash mkfifo"));
    assert_eq!(
        told(4)[1..],
        ["s on local has failed: no hay", "s on local has finished: $(Done)", "s on local has finished: Again."]
    );
}

#[test]
fn a_webhook_is_tried_again_under_one_key_and_its_address_is_kept_as_a_secret() {
    let rig = Rig::new();
    let (url, requests) = service([404, 503, 200].map(|status| (status, String::new())).into());
    rig.run(&["notify", "add", "--webhook", "pen", "--json"]).fails(2, "usage");
    rig.run(&["notify", "add", "--webhook", &format!("{url}/hush-hush"), "--when", "failed"]).ok();
    assert!(rig.run(&["notify", "test", "webhook"]).exits(1).stderr.contains("answered 404"));
    rig.start_fake("s", "ask", &["", r#"{ fail = "no hay" }"#]);
    rig.run(&["wait", "s"]).ok();
    rig.run(&["send", "s", "more"]).exits(1);
    let refused = requests.iter().nth(1).unwrap();
    rig.kill_host();
    rig.sessions();
    assert_eq!(requests.recv().unwrap(), refused);
    assert!(
        ["POST /hush-hush ", "idempotency-key: ", r#""occasion":"failed""#].iter().all(|part| refused.contains(part)),
        "{refused}"
    );
    assert_eq!(at_home(&rig, "grep -rl -D skip hush-hush ../state | xargs dirname"), "../state/secrets");
}

#[test]
#[ignore = "needs dbus"]
fn a_desktop_notification_goes_over_the_session_bus_as_text() {
    let mut rig = Rig::new();
    let bus = format!("unix:path={}", rig.path("bus").display());
    rig.env.insert("DBUS_SESSION_BUS_ADDRESS".into(), bus.clone());
    at_home(&rig, &format!("dbus-daemon --session --fork --address={bus}"));
    let mut command = std::process::Command::new("dbus-monitor");
    command.envs(&rig.env);
    let mut monitor = Running::start(command);
    while !monitor.next_line().unwrap().contains("NameLost") {}
    rig.run(&["notify", "add", "--desktop"]).ok();
    rig.start_fake("s", "ask", &[r#"{ say = "<b>wool</b>" }"#]);
    while !monitor.next_line().unwrap().contains("s on local has finished") {}
    assert_eq!(monitor.next_line().unwrap().trim(), r#"string "&lt;b&gt;wool&lt;/b&gt;""#);
}

#[test]
fn the_live_board_follows_sessions_through_a_new_host() {
    let rig = Rig::new();
    let board = Terminal::run(&rig, &["ls", "--watch"]).see("no sessions");
    rig.kill_host();
    rig.start_fake("shearer", "ask", &[r#"{ run = "true" }"#]);
    board.see("needs_you");
}
