//! The official SDKs, unchanged, with `drover sdk` as their `claude`.

mod manual;
mod wire;

use std::fs;
use std::process::{Command, Stdio};

use drover_protocol::config::scenario::Scenario;

use crate::rig::{Rig, Running, open, repository, wait_for_file};

fn program_for(rig: &Rig, agent: &str, more: &[&str]) -> String {
    let dir = rig.workdir();
    let args = ["sdk", "--agent", agent, "--on", rig.machine, "--dir", dir.to_str().unwrap()];
    rig.run(&[&args, more].concat()).ok().stdout.trim_end().to_owned()
}

/// A command of the rig's user that finds the SDKs.
pub fn with_sdks(rig: &Rig, program: &str) -> Command {
    let sdks = repository().join("target/sdks");
    assert!(sdks.exists(), "the SDKs are missing; run scripts/install-sdks");
    let mut command = Command::new(program);
    command.env_clear().envs(&rig.env).env("PYTHONPATH", sdks.join("python")).env("SDKS", sdks);
    let path = [rig.binary.parent().unwrap().to_str().unwrap(), &std::env::var("PATH").unwrap(), &rig.env["PATH"]];
    command.env("PATH", path.join(":")).current_dir(rig.project()).stdin(Stdio::null());
    command
}

fn start_script(rig: &Rig, script: &str, program: &str) -> Running {
    let mut command = with_sdks(rig, if script.ends_with(".py") { "python3" } else { "node" });
    command.arg(repository().join("cli/tests/e2e/sdk").join(script)).arg(program);
    Running::start(command)
}

pub fn assert_sdk_parses(rig: &Rig, events: &str) {
    fs::write(rig.path("events"), events).unwrap();
    let mut parser = with_sdks(rig, "python3");
    parser.arg(repository().join("providers/tests/replay/parse_events.py"));
    parser.stdin(fs::File::open(rig.path("events")).unwrap());
    assert_eq!(Running::start(parser).finish().ok().stdout.trim(), events.lines().count().to_string());
}

/// The script checks what the program sees, and this what has happened on the box.
fn day_on_the_farm(script: &str, agent: &str) {
    let (rig, mock) = Rig::with_agent(agent, "openssh", Scenario::parse("", include_bytes!("farm.toml")).unwrap());
    let scenario = repository().join("cli/tests/e2e/sdk/farm.toml");
    let more: &[&str] = if agent == "fake" { &["--scenario", scenario.to_str().unwrap()] } else { &[] };
    let running = start_script(&rig, script, &program_for(&rig, agent, more));
    wait_for_file(&rig.workdir().join("gate"));
    rig.cut_off();
    open(&rig, "gate");
    wait_for_file(&rig.workdir().join("wool"));
    rig.kill_host();
    rig.reconnect();
    running.finish().ok();
    assert_eq!(["sold", "counted"].map(|file| rig.workdir().join(file).exists()), [false, true]);
    let sessions = rig.sessions();
    assert!(sessions.len() == 1 && sessions[0]["state"] == "done", "{sessions:?}");
    assert_sdk_parses(&rig, &rig.run(&["log", sessions[0]["id"].as_str().unwrap(), "--json"]).ok().stdout);
    if agent != "fake" {
        let requests: Vec<String> = mock.requests().iter().map(ToString::to_string).collect();
        assert!(requests[0].contains("You are a shepherd."));
        for heard in ["Mind the ram.", "seven of ewe", "seven of ram"] {
            assert!(requests.last().unwrap().contains(heard), "{heard}");
        }
    }
}

macro_rules! days {
    ($($test:ident: $script:literal $agent:literal,)*) => {$(
        #[test]
        #[ignore = "needs sshd, the pinned agents and the SDKs"]
        fn $test() {
            day_on_the_farm($script, $agent);
        }
    )*};
}

days! {
    python_drives_codex_on_a_box: "farm.py" "codex",
    typescript_drives_codex_on_a_box: "farm.mjs" "codex",
    python_drives_claude_on_a_box: "farm.py" "claude",
    typescript_drives_fake_on_a_box: "farm.mjs" "fake",
    full_python_drives_opencode_on_a_box: "farm.py" "opencode",
    full_typescript_drives_gemini_on_a_box: "farm.mjs" "gemini",
}

#[test]
#[ignore = "needs the SDKs"]
fn each_option_holds_or_fails_by_name() {
    let rig = Rig::new();
    let touch = r#"{ prompt = "Touch.", steps = [{ run = "touch made" }] }"#;
    let ask = r#"{ prompt = "Ask.", steps = [
        { question = { text = "Which?", options = ["Ewe", "Ram"] } }, { if = { answer = "Ram", then = [{ say = "The ram." }] } },
    ] }"#;
    fs::write(rig.project().join("s.toml"), format!("version = 1\nturn = [{touch}, {ask}, {touch}]")).unwrap();
    start_script(&rig, "options.py", &program_for(&rig, "fake", &["--scenario", "s.toml"])).finish().ok();
    let sessions = rig.sessions();
    assert!(sessions.iter().all(|session| session["state"] == "done" && session["turn"] != 0), "{sessions:?}");
}
