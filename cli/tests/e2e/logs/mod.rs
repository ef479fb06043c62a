//! The logs of the host, the sidecars and the keepers.

mod bundle;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::lanes::{at_home, lane, set_project, with_repo};
use crate::rig::{Rig, Running, gate, kill, open, wait_for_file};

fn logs(rig: &Rig, args: &[&str]) -> String {
    rig.run(&[&["logs"], args].concat()).ok().stdout
}

fn follow(rig: &Rig, args: &[&str]) -> Running {
    rig.spawn(&[&["logs", "--follow", "--json"], args].concat())
}

fn until_text(log: &mut Running, part: &str) -> Value {
    log.until(|line| line["text"].as_str().unwrap().contains(part))
}

/// Starts the session `s` on a turn that stays open, and returns its id.
fn start_working(rig: &Rig) -> String {
    let id = rig.start_fake("s", "full", &[&gate("gate"), "{ say = 'again' }"]);
    wait_for_file(&rig.workdir().join("gate"));
    id
}

#[test]
fn each_process_has_a_private_log_with_its_start_and_its_work() {
    let rig = Rig::new();
    let id = rig.start_fake("s", "full", &["{ crash = 'baa' }"]);
    rig.run(&["wait", "s"]);
    until_text(&mut follow(&rig, &["s"]), "ended, since the session is at rest");
    let started = format!("started: drover {}", env!("CARGO_PKG_VERSION"));
    let host = rig.run(&["logs", "--json"]).ok().json().remove(0);
    assert_eq!(json!([host["process"], host["level"]]), json!(["host", "info"]));
    assert_eq!(host["pid"], rig.processes_run_as(&["host"])[0].pid);
    assert!(host["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok(), "{host}");
    let expected = [
        (&[][..], ["link{machine=local}: link is up", &started].map(str::to_owned)),
        (&["--on", "local"], [format!("session{{id={id}}}"), "started the keeper".to_owned()]),
        (&["s"], ["started the agent fake", "fake exited with status 1"].map(str::to_owned)),
    ];
    for (args, parts) in expected {
        let log = logs(&rig, args);
        assert!(parts.iter().chain([&started]).all(|part| log.contains(part)), "{log}");
        assert!(!log.contains("DEBUG") && !log.contains("baa"), "{log}");
    }
    for path in
        [rig.path("state/host.log"), rig.path("state/local/sidecar.log"), rig.session_dir(&id).join("keeper.log")]
    {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    rig.run(&["logs", "nobody", "--json"]).fails(1, "unknown_session");
    rig.run(&["logs", "--on", "nowhere", "--json"]).fails(1, "unknown_machine");
}

#[test]
fn a_level_changes_without_a_restart_and_starts_as_a_variable_says() {
    let mut rig = Rig::new();
    let id = start_working(&rig);
    let pids = |rig: &Rig| [rig.processes_run_as(&["host"])[0].pid, rig.keeper_of(&id).pid];
    let before = pids(&rig);
    let debug_lines = |rig: &Rig| {
        let in_log = |args| logs(rig, args).matches("DEBUG command{name=pause").count();
        let count = || [&[][..], &["--on", "local"], &["s"]].map(in_log);
        let earlier = count();
        rig.run(&["pause", "s"]).ok();
        let later = count();
        [0, 1, 2].map(|at| later[at] > earlier[at])
    };
    assert_eq!(debug_lines(&rig), [false, false, false]);
    rig.run(&["logs", "--level", "debug", "s"]).ok();
    assert_eq!(debug_lines(&rig), [false, false, true]);
    rig.run(&["logs", "--level", "debug"]).ok();
    assert_eq!(debug_lines(&rig), [true, false, true]);
    let changed = rig.run(&["logs", "--level", "warn", "--on", "local", "--json"]).ok().json();
    assert_eq!(changed, [json!({"level": "warn", "keepers": {"changed": 1, "unchanged": 0}})]);
    assert_eq!(debug_lines(&rig), [true, false, false]);
    assert_eq!(pids(&rig), before);
    rig.run(&["logs", "--level", "loud"]).exits(2);

    rig.run(&["stop", "s"]).ok();
    assert!(logs(&rig, &["--level", "debug", "s"]).contains("has no keeper now"));
    rig.run(&["shutdown"]).ok();
    rig.env.insert("DROVER_LOG".into(), "debug".into());
    assert_eq!(debug_lines(&rig), [true, true, true]);
}

#[test]
fn a_keeper_that_gives_no_answer_keeps_its_level_and_holds_nobody_up() {
    let rig = Rig::new();
    let id = start_working(&rig);
    rig.keeper_of(&id).signal(rustix::process::Signal::STOP);
    let changed = rig.run(&["logs", "--level", "debug", "--on", "local", "--json"]).ok().json();
    assert_eq!(changed[0]["keepers"], json!({"changed": 0, "unchanged": 1}));
}

/// Only a debug build has the command that makes a keeper panic.
#[cfg(debug_assertions)]
#[test]
fn a_keepers_panic_is_reported_as_a_crash_and_a_kill_as_a_kill() {
    let rig = Rig::new();
    let id = rig.start_fake("s", "full", &["{ hang = {} }", "{ hang = {} }"]);
    let mut events = rig.spawn(&["log", "s", "--follow", "--json"]);
    events.until(|event| event["subtype"] == "init");
    let socket = rig.path(&format!("state/local/run/{id}.sock"));
    let mut keeper = std::os::unix::net::UnixStream::connect(socket).unwrap();
    writeln!(keeper, r#"{{"id":"1","command":"panic"}}"#).unwrap();
    let result = events.until(|event| event["type"] == "result").to_string();
    assert!(["keeper_died", "its keeper crashed", "drover logs s "].iter().all(|it| result.contains(it)), "{result}");
    let log = logs(&rig, &["s"]);
    let panic = log.lines().find(|line| line.contains("panicked at sidecar/src/keeper/commands.rs:")).expect(&log);
    assert!(panic.contains("ERROR command{name=panic id=1") && panic.ends_with("a test has asked for this panic"));
    assert!(log.contains("backtrace: "), "{log}");
    assert!(logs(&rig, &["--on", "local"]).contains("the keeper has crashed"));

    rig.run(&["send", "s", "again", "--detach"]).ok();
    events.until(|event| event["subtype"] == "init");
    kill([&rig.keeper_of(&id)]);
    assert!(events.until(|event| event["type"] == "result").to_string().contains("its keeper was killed"));
}

#[test]
fn what_a_keeper_prints_gets_into_its_log_masked() {
    let rig = Rig::new();
    let scenario = rig.scenario("s", &[&gate("gate")]);
    let args = ["go", "--mode", "full", "--scenario", &scenario, "--env", "PEN_TOKEN=seven-sheep-in-a-pen", "--detach"];
    let id = rig.spawn_agent("fake", "s", &args).finish().ok().stdout.trim().to_owned();
    wait_for_file(&rig.project().join("gate"));
    let keeper = rig.keeper_of(&id);
    let mut stderr = fs::File::options().append(true).open(format!("/proc/{}/fd/2", keeper.pid)).unwrap();
    writeln!(stderr, "out of \x1b[2Jhay: seven-sheep-in-a-pen").unwrap();
    kill([&keeper]);
    let line = until_text(&mut follow(&rig, &["s"]), "stderr");
    assert_eq!(line["text"], "stderr: out of ␛[2Jhay: [masked]");
}

#[test]
fn a_log_that_cannot_be_written_stops_nothing() {
    let rig = Rig::new();
    let id = start_working(&rig);
    for path in
        [rig.path("state/host.log"), rig.path("state/local/sidecar.log"), rig.session_dir(&id).join("keeper.log")]
    {
        fs::remove_file(&path).unwrap();
        fs::create_dir(path).unwrap();
    }
    open(&rig, "gate");
    rig.run(&["stop", "s"]).ok();
    rig.kill_host();
    assert!(rig.run(&["send", "s", "more"]).ok().stdout.contains("again"));
    rig.run(&["rm", "s"]).ok();
}

#[test]
fn what_a_machine_has_in_its_log_is_shown_as_text_of_a_bounded_size() {
    let rig = Rig::new();
    rig.sessions();
    let lines = format!("{}\n\x1b]0;title\x07 \u{9b}2J\n", "x".repeat(9 << 20));
    fs::write(rig.path("state/local/sidecar.log"), lines).unwrap();
    let shown = logs(&rig, &["--on", "local"]);
    assert!(shown.len() < 5_000 && shown.contains("\n␛]0;title␇ \u{fffd}2J\n"), "{}", shown.len());
}

#[test]
fn following_goes_on_through_a_rotation_and_a_new_host() {
    let rig = Rig::new();
    rig.sessions();
    let mut followers = [follow(&rig, &[]), follow(&rig, &["--on", "local"])];
    let first_pids = followers.each_mut().map(|log| until_text(log, "started: drover")["pid"].take());
    // The next line doesn't fit any more.
    for path in ["state/host.log", "state/local/sidecar.log"].map(|path| rig.path(path)) {
        let room = (1 << 20) - path.metadata().unwrap().len() as usize;
        writeln!(fs::File::options().append(true).open(path).unwrap(), "{}", "x".repeat(room - 1)).unwrap();
    }
    rig.kill_host();
    for (log, first_pid) in followers.iter_mut().zip(first_pids) {
        assert_ne!(until_text(log, "started: drover")["pid"], first_pid);
    }
    assert_eq!(at_home(&rig, "cd ../state; ls *.log.1 local/*.log.1"), "host.log.1\nlocal/sidecar.log.1");
}

#[test]
#[ignore = "needs sshd"]
fn the_hosts_log_tells_of_each_outage_with_its_cause() {
    let rig = Rig::on("openssh");
    let mut on_box = follow(&rig, &["--on", "box"]);
    until_text(&mut on_box, "the link is open");
    for _ in 0..2 {
        rig.cut_off();
        let refusal = rig.run(&["logs", "--on", "box", "--json"]).fails(4, "unreachable");
        assert!(refusal.contains("box") && refusal.contains("drover logs prints the host's log"), "{refusal}");
        on_box.until_stderr("waiting for the link");
        rig.reconnect();
        until_text(&mut on_box, "the link is open");
    }
    let log = logs(&rig, &[]);
    let mut story: Vec<&str> =
        log.lines().filter_map(|line| line.split_once("link{machine=box}: link is ")).map(|it| it.1).collect();
    assert!(story.iter().all(|line| *line == "up" || line.starts_with("down: ") && line.contains("box")), "{log}");
    story.dedup_by_key(|line| *line == "up");
    assert_eq!(story.iter().map(|line| &line[..2]).collect::<String>(), "updoupdoup", "{log}");
}

#[test]
fn the_logs_say_which_session_and_which_step_has_failed() {
    let rig = with_repo(Rig::new());
    set_project(&rig, "setup = ['true', 'test -z \"$BAD\" || exit 7']\nchecks = ['exit 9']");
    rig.run(&["trust"]).ok();
    lane(&rig, "wool", &["touch a"]);
    rig.run(&["land", "wo", "-m", "A"]).exits(1);
    rig.run(&["send", "a prompt in the wrong place", "wool"]).exits(1);
    let mut failing = rig.command(&["run", "fake", "go", "--lane"]);
    failing.env("BAD", "1");
    Running::start(failing).finish().exits(1);
    rig.start_fake("s", "full", &["{ fail = 'baa' }"]);
    until_text(&mut follow(&rig, &["s"]), "turn 1 has ended: error");
    let host = logs(&rig, &[]);
    let land = host.lines().find(|line| line.contains("name=land")).expect(&host);
    assert!(land.contains(" session=wool machine=local}: failed after "), "{land}");
    assert!(host.contains("starting the session wool of fake on local") && !host.contains("wrong place"), "{host}");
    assert!(!host.contains("the client has left"), "{host}");
    let sidecar = logs(&rig, &["--on", "local"]);
    for (step, status) in [("command 1 of the check", 9), ("command 2 of the set-up", 7)] {
        let line = sidecar.lines().find(|line| line.contains(step)).expect(&sidecar);
        assert!(line.ends_with(&format!("failed (exit status: {status})")), "{line}");
    }
}

#[test]
fn a_new_host_says_whether_the_last_one_was_killed() {
    let rig = Rig::new();
    let deaths = || {
        rig.run(&["ls"]).ok();
        logs(&rig, &[]).matches("the last host did not end by itself").count()
    };
    assert_eq!(deaths(), 0);
    rig.kill_host();
    assert_eq!(deaths(), 1);
    rig.run(&["shutdown"]).ok();
    assert_eq!(deaths(), 1);
}

#[test]
fn a_variable_in_front_of_via_is_refused_without_its_value() {
    let rig = Rig::new();
    let refusal = rig.run(&["machine", "add", "box", "--via", "TOKEN=fleece ssh box"]).exits(4).stderr;
    assert!(refusal.contains("env TOKEN=… COMMAND"), "{refusal}");
    assert!(!(refusal + &logs(&rig, &[])).contains("fleece"));
}
