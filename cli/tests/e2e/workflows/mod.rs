//! Workflows, on the fake agent.

mod examples;
mod schedules;

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::rig::{Rig, Running, repository, wait_on_files};

/// Keeps every [`held`] script waiting until it is dropped.
fn hold(rig: &Rig) -> File {
    drover_system::files::lock(&rig.shared("hold")).unwrap()
}

/// A script that notes its start, and waits for the [`hold`] to end.
fn held(rig: &Rig) -> String {
    format!("echo >> {0}/starts; flock -s {0}/hold true", rig.shared("").display())
}

fn starts(rig: &Rig) -> usize {
    fs::read_to_string(rig.shared("starts")).unwrap_or_default().len()
}

fn wait_for_starts(rig: &Rig, count: usize) {
    wait_on_files(&rig.shared(""), || starts(rig) >= count);
}

fn held_processes(rig: &Rig) -> usize {
    rig.processes_run_as(&["-s"]).len()
}

fn start(rig: &Rig, steps: &str) -> Running {
    fs::write(rig.project().join("w.toml"), format!("version = 1\n{steps}")).unwrap();
    rig.spawn(&["workflow", "run", "w.toml", "--json"])
}

fn column(run: &Value, field: &str) -> Value {
    run["steps"].as_array().unwrap().iter().map(|step| step[field].clone()).collect()
}

fn command_outlives(rig: &Rig, mishap: impl FnOnce(File)) {
    let (held_up, script) = (hold(rig), held(rig));
    let running = start(
        rig,
        &format!(
            "[[step]]\nname = 'a'\non = '{0}'\nrun = ['sh', '-c', 'echo >> {1}']
             [[step]]\nname = 'b'\nin = 'a'\nrun = ['sh', '-c', '{script}; echo baa']",
            rig.machine,
            rig.shared("starts").display()
        ),
    );
    wait_for_starts(rig, 2);
    mishap(held_up);
    let run = running.finish().ok().json().pop().unwrap();
    assert_eq!((starts(rig), column(&run, "output")), (2, json!(["", "baa"])));
}

#[test]
fn a_command_runs_once_through_a_killed_host_and_sidecar() {
    let rig = Rig::new();
    command_outlives(&rig, |held_up| {
        crate::rig::kill(&rig.processes_run_as(&["sidecar", "--root"]));
        rig.kill_host();
        assert_eq!(rig.run(&["workflow", "ls", "--json"]).ok().json()[0]["state"], "running");
        drop(held_up);
    });
}

#[test]
#[ignore = "needs sshd"]
fn a_command_runs_once_through_a_cut_link_and_a_pool_spreads_its_work() {
    let rig = Rig::on("openssh");
    command_outlives(&rig, |held_up| {
        rig.cut_off();
        drop(held_up);
        rig.reconnect();
    });
    let pool = "[[step]]\nname = 'a'\nfor_each = ['1', '2']\non = ['local', 'box']\nagent = 'fake'\nprompt = 'p'";
    let (held_up, scenario) = (hold(&rig), rig.scenario("s", &[&format!("{{ run = '{}' }}", held(&rig))]));
    fs::write(rig.project().join("w.toml"), format!("version = 1\n{pool}\nmode = 'full'")).unwrap();
    let running = rig.spawn(&["workflow", "run", "w.toml", "--scenario", &scenario, "--json"]);
    wait_for_starts(&rig, 4);
    drop(held_up);
    let machines = column(&running.finish().ok().json().pop().unwrap(), "machine");
    assert_ne!(machines[0], machines[1]);
}

#[test]
fn a_command_that_a_power_cut_ends_runs_again_only_on_resume() {
    let rig = Rig::new();
    let held_up = hold(&rig);
    let _running = start(&rig, &format!("[[step]]\nname = 'a'\nrun = ['sh', '-c', '{}']", held(&rig)));
    wait_for_starts(&rig, 1);
    rig.power_off();
    drop(held_up);
    let mut api = rig.api();
    api.write(r#"{"id":"1","command":"subscribe"}"#);
    let told = api.until(|note| note["run"]["state"] == "failed" || note["workflows"][0]["state"] == "failed");
    assert!(told.to_string().contains("cut short") && starts(&rig) == 1, "{told}");
    rig.run(&["workflow", "resume", "w-1"]).ok();
    assert_eq!(starts(&rig), 2);
}

#[test]
fn a_command_ends_with_its_timeout_or_a_cancel() {
    let rig = Rig::new();
    let (_held_up, step) = (hold(&rig), format!("[[step]]\nname = 'a'\nrun = ['sh', '-c', '{}']", held(&rig)));
    let running = start(&rig, &step);
    wait_for_starts(&rig, 1);
    rig.run(&["workflow", "rm", "w-1", "--json"]).fails(1, "in_use");
    rig.run(&["workflow", "cancel", "w-1"]).ok();
    assert_eq!(held_processes(&rig), 0);
    running.finish().exits(130);
    start(&rig, &format!("{step}\ntimeout_seconds = 0.5")).finish().fails(124, "timeout");
    assert_eq!(held_processes(&rig), 0);
}

#[test]
fn an_agents_output_stays_one_argument() {
    let (rig, nasty) = (Rig::new(), "a b; $(touch x) \"'{{{{item}}\n*");
    let steps = format!(
        "[[step]]\nname = 'a'\nagent = 'fake'\nprompt = {}\n[[step]]\nname = 'b'\nrun = 'printf <%s> {{{{ steps.a.output }}}}'",
        json!(nasty)
    );
    let run = start(&rig, &steps).finish().ok().json().pop().unwrap();
    assert_eq!(run["steps"][1]["output"], format!("<You said: {}>", nasty.replace("{{{{", "{{")));
}

#[test]
fn the_whole_file_is_checked_before_anything_runs() {
    let rig = Rig::new();
    for (rest, code, part) in [
        ("agent = 'nobody'", "unknown_agent", "w.toml:8: no agent"),
        ("agent = 'codex'", "not_installed", "w.toml:8: codex is not installed on local"),
        ("agent = 'fake'\nmode = 'wild'", "unknown_mode", "w.toml:9: "),
        ("agent = 'fake'\neffort = 'high'", "unsupported", "w.toml:9: fake can't take an effort"),
        ("agent = 'fake'\non = ['local', 'moon']", "unknown_machine", "w.toml:9: "),
    ] {
        let steps = format!("[[step]]\nname = 'a'\nrun = 'touch ran'\n[[step]]\nname = 'b'\nprompt = 'p'\n{rest}");
        let said = start(&rig, &steps).finish().fails(1, code);
        assert!(said.contains(part) && !said.ends_with('\n'), "{said}");
    }
    assert!(!rig.project().join("ran").exists() && rig.run(&["workflow", "ls", "--json"]).ok().json().is_empty());
}

/// Each TOML block is a file that its first line names, and each shell block has to succeed.
#[test]
fn the_first_workflow_page_works_as_written() {
    let (mut rig, page) = (Rig::new(), fs::read_to_string(repository().join("docs/first-workflow.md")).unwrap());
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", rig.binary.parent().unwrap().display()));
    let mut printed = String::new();
    for (kind, block) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        match kind {
            "toml" => fs::write(rig.project().join(&block.lines().next().unwrap()[2..]), block).unwrap(),
            "sh" => printed = crate::lanes::at_home(&rig, block),
            "text" => assert_eq!(printed, block.trim_end()),
            _ => {}
        }
    }
    assert!(page.contains("1 passed") && printed.contains("1 failed"), "{printed}");
}

#[test]
fn a_gate_and_a_failure_are_told_once_and_wait_follows_the_run() {
    let rig = Rig::new();
    let file = rig.path("told");
    rig.run(&["notify", "add", "--command", &format!("tee -a {}", file.display())]).ok();
    let told = |count: usize| {
        let lines = || fs::read_to_string(&file).unwrap_or_default();
        wait_on_files(&rig.path(""), || lines().matches('\n').count() >= count);
        lines().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["text"].take()).collect::<Vec<_>>()
    };
    let held_up = hold(&rig);
    let steps = "[[step]]\nname = 'ask'\napprove = 'Shear?'\n[[step]]\nname = 'b'\nneeds = ['ask']";
    drop((start(&rig, &format!("{steps}\nrun = ['sh', '-c', '{}; false']", held(&rig))), told(1)));
    rig.kill_host();
    assert!(rig.run(&["wait", "w-1"]).exits(3).stderr.contains("w-1 needs you"));
    rig.run(&["allow", "w-1"]).ok();
    assert!(rig.run(&["wait", "w-1", "--timeout", "0", "--json"]).fails(124, "timeout").contains("w-1"));

    let mut api = rig.api();
    api.write(r#"{"id":"1","command":"wait","names":["w-1"]}"#);
    drop(held_up);
    assert_eq!(api.until(|line| line["id"] == "1")["value"]["runs"][0]["state"], "failed");
    rig.run(&["wait", "w-1"]).exits(1);
    told(2);
    rig.kill_host();
    rig.run(&["run", "fake", "hi", "--name", "s"]).ok();
    assert_eq!(told(3), ["the run w-1 needs you", "the run w-1 has failed", "s on local has finished"]);
}
