//! Workflows on a timetable. A test makes one due by changing the stored time, as a host that was off would find it.

use std::fs;

use serde_json::{Value, json};

use crate::lanes::at_home;
use crate::rig::Rig;

fn make_due(rig: &Rig, hours_ago: u64) {
    rig.run(&["shutdown"]).ok();
    let due = drover_system::clock::now() - hours_ago * 3_600_000;
    let db = rusqlite::Connection::open(rig.path("state/host.db")).unwrap();
    db.execute("UPDATE schedules SET body = json_set(body, '$.view.next_at', ?)", [due]).unwrap();
}

fn wait_for_run(rig: &Rig, name: &str, state: &str) {
    let mut api = rig.api();
    api.write(r#"{"id":"1","command":"subscribe"}"#);
    let is_it = |run: &Value| run["name"] == name && run["state"] == state;
    api.until(|note| is_it(&note["run"]) || note["workflows"].as_array().is_some_and(|runs| runs.iter().any(is_it)));
}

fn runs(rig: &Rig) -> usize {
    rig.run(&["workflow", "ls", "--json"]).ok().json().len()
}

#[test]
fn a_missed_run_happens_once_and_the_next_waits_for_its_end() {
    let mut rig = Rig::new();
    rig.env.insert("FLOCK".into(), "merino".into());
    let flow = "\u{feff}version = 1\r\ninputs.pen = {}\r\nstep = [\r\n{ name = 'a', run = ['sh', '-c', 'echo $FLOCK {{inputs.pen}} >> ran'] },\r\n\
                { name = 'b', needs = ['a'], approve = 'Go on?' }]";
    fs::write(rig.project().join("night.toml"), flow).unwrap();
    rig.sessions();
    let add = |more: &[&str]| rig.run(&[&["schedule", "add", "night.toml", "--json"], more].concat());
    assert!(add(&["--cron", "@yearly"]).fails(2, "usage").contains("--input pen="));
    add(&["--cron", "every night", "--input", "pen=north"]).fails(2, "usage");
    let yearly = ["--cron", "0 0 29 2 *", "--tz", "Asia/Tokyo", "--input", "pen=north"];
    let added = add(&yearly).ok().json().remove(0);
    add(&yearly).fails(1, "already_exists");
    let first = jiff::Timestamp::from_millisecond(added["next_at"].as_i64().unwrap()).unwrap();
    assert!(first.to_string().ends_with("-02-28T15:00:00Z"), "{first}");
    rig.env.remove("FLOCK");
    fs::remove_file(rig.project().join("night.toml")).unwrap();

    make_due(&rig, 20 * 365 * 24);
    wait_for_run(&rig, "night-1", "needs_you");
    assert_eq!(rig.run(&["schedule", "ls", "--json"]).ok().json()[0]["next_at"], added["next_at"]);
    make_due(&rig, 1);
    assert!(rig.run(&["schedule", "ls"]).ok().stdout.contains("when night-1 has ended"));
    assert_eq!(runs(&rig), 1);
    rig.run(&["allow", "night-1"]).ok();
    wait_for_run(&rig, "night-2", "needs_you");
    rig.run(&["schedule", "rm", "night"]).ok();
    assert_eq!(json!([runs(&rig), at_home(&rig, "cat ran")]), json!([2, "merino north\nmerino north"]));
}

#[test]
fn a_schedule_that_cant_start_its_run_says_so() {
    let rig = Rig::new();
    fs::write(
        rig.project().join("night.toml"),
        "version = 1\nstep = [{ name = 'a', agent = 'careful', prompt = 'go' }]",
    )
    .unwrap();
    rig.run(&["profile", "add", "careful", "fake"]).ok();
    rig.run(&["schedule", "add", "night.toml", "--cron", "@yearly"]).ok();
    rig.run(&["profile", "rm", "careful"]).ok();
    let (url, told) = crate::access::credentials::service(vec![(200, String::new())]);
    rig.run(&["notify", "add", "--webhook", &url]).ok();
    make_due(&rig, 1);
    rig.sessions();
    assert!(told.recv().unwrap().contains("the schedule night could not start its run"));
    assert!(rig.run(&["ls"]).ok().stderr.contains("the schedule night could not start its run"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_steps_sandbox_holds_its_agent_its_check_and_the_steps_in_its_folder() {
    let rig = crate::lanes::with_repo(Rig::new());
    at_home(&rig, "echo key > ~/key; echo map > ~/map");
    let look = "cat ~/key ~/map 2>/dev/null | xargs";
    let flow = format!(
        r#"version = 1
        step = [
          {{ name = "work", agent = "fake", mode = "full", lane = true, prompt = "go", sandbox = {{ read = ["~/map"] }}, until = ["sh", "-c", "{look} > check"] }},
          {{ name = "test", in = "work", run = ["sh", "-c", "cat agent check; {look}; git status --short"] }},
          {{ name = "open", in = "work", sandbox = false, run = ["sh", "-c", "{look}"] }},
          {{ name = "plain", sandbox = true, run = ["sh", "-c", "{look}; cat README"] }},
        ]"#
    );
    fs::write(rig.path("flow.toml"), flow).unwrap();
    rig.run(&[
        "workflow",
        "run",
        "../flow.toml",
        "--scenario",
        &rig.scenario("play", &[&format!("{{ run = '{look} > agent' }}")]),
    ])
    .ok();
    let outputs = ["test", "open", "plain"].map(|step| rig.run(&["workflow", "show", "flow-1", step]).ok().stdout);
    assert_eq!(outputs, ["map\nmap\nmap\n?? agent\n?? check\n", "key map\n", "\na flock\n"]);
}
