//! `scenario run` and `scenario record`. The same files play on every agent, locally and over a real sshd.

use std::fs;

use drover_protocol::config::scenario::Scenario;
use drover_protocol::session::event::Event;
use drover_scenarios::record::join_deltas;
use serde_json::Value;

use crate::rig::{Finished, Rig, repository};

/// The files that expect what an agent's manifest doesn't claim.
fn beyond(agent: &str) -> &'static [&'static str] {
    match agent {
        // Its turn fails, but it doesn't say why.
        "kimi" => &["model-error"],
        // It asks about no plain command.
        "hermes" => &["branch", "command", "deny", "interrupt-ask", "mode-edit", "mode-plan", "resume"],
        _ => &[],
    }
}

fn play_all(agent: &str, place: &str) {
    // The user's own set-up leads to a model with nothing to say, which a scenario must not use.
    let (rig, own_model) = Rig::with_agent(agent, place, Scenario::parse("", b"version = 1").unwrap());
    let files = fs::read_dir(repository().join("scenarios/files")).unwrap().map(|file| file.unwrap().path());
    let files: Vec<_> =
        files.filter(|file| beyond(agent).iter().all(|name| file.file_stem().unwrap() != *name)).collect();
    let files: Vec<&str> = files.iter().map(|file| file.to_str().unwrap()).collect();
    let played = rig.run(&[&["scenario", "run", "--agent", agent, "--on", rig.machine], &files[..]].concat()).ok();
    let count = files.len();
    assert!(played.stdout.ends_with(&format!("{count} passed, 0 failed, 0 skipped\n")), "{}", played.stdout);
    assert!(own_model.requests().is_empty() && rig.sessions().is_empty());
}

fn play(rig: &Rig, text: &str) -> Finished {
    fs::write(rig.project().join("s.toml"), text).unwrap();
    rig.run(&["scenario", "run", "s.toml", "--junit", "out.xml"])
}

#[test]
fn a_wrong_expectation_says_where_however_the_file_was_saved() {
    let (rig, clean) = (
        Rig::new(),
        r#"version = 1
mode = "full"
[[turn]]
steps = [{ write = { path = "a", content = "ewe\nram\n" } }, { say = "<baa>" }]
[turn.expect]
text = "moo"
files = { a = "ewe\ngoat\n" }
events = [{ subtype = "ask" }]
"#,
    );
    let said = play(&rig, clean).exits(1).stdout;
    for part in ["s.toml:6: the text lacks", "s.toml:7: a differs", "-goat\n     +ram", "s.toml:8: no further event"] {
        assert!(said.contains(part), "{said}");
    }
    let xml = fs::read_to_string(rig.project().join("out.xml")).unwrap();
    assert!(xml.contains(r#"tests="1" failures="1""#) && xml.contains("&#60;baa&#62;"), "{xml}");
    assert_eq!(play(&rig, &format!("\u{feff}{}\r\n\r\n", clean.replace('\n', "\r\n"))).exits(1).stdout, said);
    let said = play(&rig, "version = 1\n[[turn]]\nsteps = [{ emit = '{}' }]").exits(1).stderr;
    assert!(said.contains("s.toml:3: ") && said.contains("hint: "), "{said}");
    let said = play(&rig, "version = 1\ntimeout_seconds = 2\n[[turn]]\nsteps = [{ hang = {} }]").exits(1).stdout;
    assert!(said.contains("more than 2 s") && rig.sessions().is_empty(), "{said}");
}

#[test]
fn the_fake_agent_reports_branches_delegates_and_wears_another_agents_flags() {
    let rig = Rig::new();
    play(
        &rig,
        r#"version = 1
[[turn]]
answers = ["south"]
steps = [
  { question = { text = "Which gate?", options = ["north", "south"] } },
  { if = { answer = "north", then = [{ say = "Cold." }], else = [{ say = "Warm." }] } },
  { image = { media_type = "image/png", data = "AAAA" } },
  { limits = [{ name = "week", used_percent = 90 }] },
  { usage = { input_tokens = 7, cost_usd = 0.5 } },
  { fail = "429 used up" },
]
[turn.expect]
result = "error"
text = "Warm."
events = [
  { message = { content = [{ type = "image" }] } },
  { windows = [{ used_percent = 90 }] },
  { error_code = "rate_limited", total_cost_usd = 0.5, usage = { input_tokens = 7 } },
]
[[turn]]
prompt = "Delegate."
user = "allow"
steps = [{ mcp = { tool = "delegate", input = { agent = "codex", prompt = "Help." } } }, { mcp = { tool = "wait" } }]
expect = { files = { helped = "" } }
[[turn]]
prompt = "Help."
user = "allow"
steps = [{ run = "touch helped" }]
"#,
    )
    .ok();
    let scenario = "version = 1\nlike = 'antigravity'\nwithout = ['can_ask']\n[[turn]]\nuser = 'allow'\nsteps = [{ run = 'touch a' }]";
    play(&rig, &format!("{scenario}\nexpect = {{ asks = 0, no_files = ['a'], tool_output = 'can_ask' }}")).ok();
    rig.run(&["run", "fake", "go", "--name", "s", "--scenario", "s.toml"]).ok();
    assert!(rig.run(&["branch", "s", "--json"]).fails(1, "unsupported").contains("can_branch"));
}

fn without_ids_and_times(events: &[Event]) -> Vec<String> {
    let bare = |event: &Event| {
        let Value::Object(mut fields) = drover_protocol::format::json::to_value(&event.body) else { unreachable!() };
        fields
            .retain(|key, _| !["prompt_id", "ask_id", "command_id", "duration_ms", "bookmark"].contains(&key.as_str()));
        (fields.get("subtype").is_none_or(|it| it != "init" && it != "created"))
            .then(|| Value::from(fields).to_string())
    };
    join_deltas(events).iter().filter_map(bare).collect()
}

fn replays(agent: &str) {
    let scenario = r#"version = 1
[[turn]]
prompt = "Write the list."
steps = [{ think = "It's short." }, { write = { path = "list.txt", content = "ewe\n" } }, { say = "The list is written." }]
[[turn]]
prompt = "Use ghp_0123456789abcdefghijklmnopqrstuvwxyz"
steps = [{ run = "touch gate" }, { say = "It is \"open\"." }]
"#;
    let (rig, _mock) = Rig::with_agent(agent, "local", Scenario::parse("", scenario.as_bytes()).unwrap());
    let converse = |agent: &str, options: &[&str]| {
        for (index, prompt) in
            ["Write the list.", "Use ghp_0123456789abcdefghijklmnopqrstuvwxyz"].into_iter().enumerate()
        {
            let mut running = match index {
                0 => rig.spawn_agent(agent, "s", &[&[prompt, "--json"], options].concat()),
                _ => rig.spawn(&["send", "s", prompt, "--json"]),
            };
            rig.run(&["allow", running.until(|event| event["subtype"] == "ask")["ask_id"].as_str().unwrap()]).ok();
            running.finish().ok();
        }
        fs::remove_file(rig.project().join("list.txt")).unwrap();
        without_ids_and_times(&rig.run(&["log", "s", "--json"]).ok().events())
    };
    let real = converse(agent, &[]);
    for (file, options) in [("exact.toml", &[][..]), ("plain.toml", &["--plain"])] {
        let recording = rig.run(&[&["scenario", "record", "s"], options].concat()).ok().stdout;
        assert!(!recording.contains("0123456789abcdefghijkl"), "{recording}");
        fs::write(rig.project().join(file), recording).unwrap();
        rig.run(&["scenario", "run", file]).ok();
    }
    rig.run(&["rm", "s"]).ok();
    let replayed = converse("fake", &["--scenario", "exact.toml"]);
    let changes = similar::TextDiff::from_lines(real.join("\n"), replayed.join("\n")).unified_diff().to_string();
    assert!(real.len() > 20 && real == replayed, "{changes}");
}

#[test]
#[ignore = "needs the pinned agents"]
fn a_recorded_real_session_replays_to_the_same_events() {
    ["claude", "codex"].into_iter().for_each(replays);
}

#[test]
fn fake_local() {
    play_all("fake", "local");
}

macro_rules! matrix {
    ($($test:ident: $agent:literal $place:literal,)*) => {$(
        #[test]
        #[ignore = "needs sshd and the pinned agents"]
        fn $test() {
            play_all($agent, $place);
        }
    )*};
}

matrix! {
    fake_over_ssh: "fake" "openssh",
    claude_local: "claude" "local",
    claude_over_ssh: "claude" "openssh",
    codex_local: "codex" "local",
    codex_over_ssh: "codex" "openssh",
    full_opencode_local: "opencode" "local",
    full_opencode_over_ssh: "opencode" "openssh",
    full_gemini_local: "gemini" "local",
    full_gemini_over_ssh: "gemini" "openssh",
    full_qwen_local: "qwen" "local",
    full_copilot_local: "copilot" "local",
    full_kimi_local: "kimi" "local",
    full_hermes_local: "hermes" "local",
    full_claude_adapter_local: "claude-agent-acp" "local",
    full_codex_adapter_local: "codex-acp" "local",
}
