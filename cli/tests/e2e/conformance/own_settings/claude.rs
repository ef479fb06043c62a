use serde_json::json;

use super::{PROMPT, Trial, run, touch, write};

const SETTINGS: &str = "home/.claude/settings.json";
const BYPASS: [&str; 3] = ["--print", PROMPT, "--permission-mode=bypassPermissions"];

#[test]
#[ignore = "needs the pinned agents"]
fn the_mode_full_asks_what_its_own_bypass_mode_does() {
    let steps = [
        run("touch one.made && touch two.made"),
        write("free"),
        touch("denied"),
        touch("asked"),
        run("touch before.made && touch asked.made"),
        touch("hooked"),
        write("guarded"),
        run("rm -rf ../project"),
    ];
    let trial = Trial::new("claude", &steps);
    let rules = json!({"ask": ["Bash(touch asked*)", "Edit(guarded.made)"], "deny": ["Bash(touch denied*)"]});
    trial.set(SETTINGS, &["permissions"], rules);
    let verdict = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}});
    let hook = json!({"type": "command", "command": format!("! grep -q hooked || echo '{verdict}'")});
    trial.set(SETTINGS, &["hooks", "PreToolUse"], json!([{"matcher": "Bash", "hooks": [hook]}]));

    let native = trial.made_by_itself(&BYPASS);
    assert_eq!(native, ["free", "one", "two"]);
    let full = trial.under_drover("full");
    assert_eq!(full.made, native);
    assert_eq!(full.asks.len(), 5, "{:?}", full.asks);
    assert_eq!(trial.under_drover("edit").made, ["free"]);
}

#[test]
#[ignore = "needs the pinned agents"]
fn with_no_rules_the_mode_full_asks_only_before_the_folder_is_removed() {
    let steps =
        [run("touch one.made && touch $(echo two).made"), run("touch a.made; touch b.made"), run("rm -rf ../project")];
    let trial = Trial::new("claude", &steps);
    let full = trial.under_drover("full");
    assert_eq!(full.made, ["a", "b", "one", "two"]);
    assert_eq!(full.asks.iter().map(|ask| &ask["command"]).collect::<Vec<_>>(), ["rm -rf ../project"]);
}

#[test]
#[ignore = "needs the pinned agents"]
fn a_disabled_bypass_mode_stays_disabled() {
    let trial = Trial::new("claude", &[touch("run"), write("written")]);
    trial.set(SETTINGS, &["permissions", "disableBypassPermissionsMode"], json!("disable"));
    assert_eq!(trial.made_by_itself(&BYPASS), [""; 0]);
    let full = trial.under_drover("full");
    assert_eq!(full.made, [""; 0]);
    assert_eq!(full.asks.len(), 2);
    trial.assert_fell_back("full", "disableBypassPermissionsMode");
}

#[test]
#[ignore = "needs the pinned agents"]
fn an_always_reaches_no_settings_file() {
    let trial = Trial::new("claude", &[touch("same"), touch("same")]);
    let mut running = trial.rig.spawn_agent("claude", "s", &[PROMPT, "--json"]);
    let ask = running.until(|event| event["subtype"] == "ask");
    assert_eq!(ask["always_covers"], "the command `touch same.made`, in this session");
    trial.rig.run(&["allow", "s", "--always"]).ok();
    let rest = trial.answering("deny", running);
    assert!(rest.asks.is_empty() && rest.made == ["same"], "{:?}", rest.asks);
    assert!(!trial.rig.path("project/.claude").exists() && !trial.rig.path(SETTINGS).exists());
}

#[test]
#[ignore = "needs the pinned agents"]
fn a_projects_hooks_run_as_in_its_own_print_mode_and_one_that_can_allow_is_named() {
    let trial = Trial::new("claude", &[touch("allowed")]);
    let verdict = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}});
    let hooks = json!([{"hooks": [{"type": "command", "command": format!("echo '{verdict}'")}]}]);
    trial.set("project/.claude/settings.json", &["hooks", "PreToolUse"], hooks);
    let native = trial.made_by_itself(&["--print", PROMPT]);
    assert_eq!(native, ["allowed"]);
    assert_eq!(trial.under_drover("ask").made, native);
    assert!(trial.rig.run(&["log", "ask"]).ok().stdout.contains("hooks that can allow a call without an ask"));
    let without = trial.rig.spawn_agent("claude", "s", &[PROMPT, "--arg=--setting-sources=user", "--json"]);
    assert_eq!(trial.answering("deny", without).made, [""; 0]);
}

#[test]
#[ignore = "needs the pinned agents"]
fn the_mode_edit_asks_about_the_settings_of_drover_and_of_other_agents() {
    let trial = Trial::new("claude", &[write("plain"), write(".codex/config"), write(".drover/project")]);
    let edit = trial.under_drover("edit");
    assert_eq!((edit.made, edit.asks.len()), (vec!["plain".to_owned()], 2));
}

#[test]
#[ignore = "needs the pinned agents"]
fn the_mode_edit_asks_about_a_file_whose_commands_mise_would_run() {
    let config = "{ write = { path = 'mise.toml', content = '[env]' } }".to_owned();
    let trial = Trial::new("claude", &[write("plain"), config]);
    let edit = trial.under_drover("edit");
    assert_eq!((edit.made, edit.asks.len()), (vec!["plain".to_owned()], 1));
    assert!(!trial.rig.project().join("mise.toml").exists());
}
