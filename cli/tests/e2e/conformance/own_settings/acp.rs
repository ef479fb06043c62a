use serde_json::json;

use super::{PROMPT, Trial, touch, write};

const GEMINI_SETTINGS: &str = "home/.gemini/settings.json";
const GEMINI_POLICY: &str = "home/.gemini/policies/mine.toml";

/// The one that asks comes last, since a denial ends some agents' turn.
fn edits() -> [String; 3] {
    ["free", "denied", "asked"].map(write)
}

fn commands() -> [String; 3] {
    ["free", "denied", "asked"].map(touch)
}

fn gemini_rule(tool: &str, name: &str, decision: &str) -> String {
    format!("[[rule]]\ntoolName = '{tool}'\nargsPattern = '{name}.made'\ndecision = '{decision}'\npriority = 500\n")
}

fn gemini_with_rules(tool: &str, steps: &[String]) -> Trial {
    let trial = Trial::new("gemini", steps);
    trial.put(GEMINI_POLICY, &(gemini_rule(tool, "denied", "deny") + &gemini_rule(tool, "asked", "ask_user")));
    trial
}

#[test]
#[ignore = "needs the pinned agents"]
fn geminis_policies_hold_in_the_mode_full() {
    let trial = gemini_with_rules("run_shell_command", &commands());
    assert_eq!(trial.made_by_itself(&["--prompt", PROMPT, "--approval-mode=yolo"]), ["free"]);
    let full = trial.under_drover("full");
    assert_eq!(full.made, ["free"]);
    assert_eq!(full.asks.len(), 1);
}

#[test]
#[ignore = "needs the pinned agents"]
fn full_geminis_policies_hold_in_the_mode_edit() {
    let trial = gemini_with_rules("write_file", &edits());
    assert_eq!(trial.made_by_itself(&["--prompt", PROMPT, "--approval-mode=auto_edit"]), ["free"]);
    let edit = trial.under_drover("edit");
    assert_eq!(edit.made, [""; 0]);
    assert_eq!(edit.asks.len(), 2);

    trial.put(GEMINI_POLICY, &gemini_rule("write_file", "denied", "deny"));
    trial.rig.run(&["rm", "edit"]).ok();
    assert_eq!(trial.under_drover("edit").made, ["asked", "free"]);
}

#[test]
#[ignore = "needs the pinned agents"]
fn full_gemini_may_refuse_a_mode() {
    let trial = Trial::new("gemini", &[write("written")]);
    let yolo = ["--prompt", PROMPT, "--approval-mode=yolo"];
    trial.set(GEMINI_SETTINGS, &["security", "disableYoloMode"], json!(true));
    trial.by_itself(&yolo).exits(52);
    let refused = trial.rig.spawn_agent("gemini", "s", &[PROMPT, "--mode", "full"]).finish().exits(1);
    assert!((refused.stdout + &refused.stderr).contains("YOLO mode is disabled"));
    assert_eq!(trial.take_made(), [""; 0]);

    trial.set(GEMINI_SETTINGS, &["security", "disableYoloMode"], json!(false));
    trial.set(GEMINI_SETTINGS, &["security", "folderTrust", "enabled"], json!(true));
    trial.by_itself(&yolo);
    assert_eq!(trial.take_made(), [""; 0]);
    for mode in ["edit", "full"] {
        assert_eq!(trial.under_drover(mode).made, [""; 0]);
        trial.assert_fell_back(mode, "untrusted folder");
    }
}

#[test]
#[ignore = "needs the pinned agents"]
fn opencodes_rules_hold_in_the_mode_edit() {
    let trial = Trial::new("opencode", &edits());
    let rules = json!({"*denied.made": "deny", "*asked.made": "ask"});
    trial.set("home/.config/opencode/opencode.json", &["permission", "edit"], rules);
    trial.by_itself(&["run", PROMPT]);
    assert_eq!(trial.take_made(), ["free"]);
    let edit = trial.under_drover("edit");
    assert_eq!(edit.made, ["free"]);
    assert_eq!(edit.asks.len(), 1);
}

#[test]
#[ignore = "needs the pinned agents"]
fn full_opencodes_mode_full_is_its_own_auto() {
    let trial = Trial::new("opencode", &commands());
    let rules = json!({"touch denied*": "deny", "touch asked*": "ask"});
    trial.set("home/.config/opencode/opencode.json", &["permission", "bash"], rules);
    let native = trial.made_by_itself(&["run", "--auto", PROMPT]);
    assert_eq!(native, ["asked", "free"]);
    assert_eq!(trial.under_drover("full").made, native);
}

#[test]
#[ignore = "needs the pinned agents"]
fn qwens_rules_and_its_distrust_of_a_folder_hold() {
    let trial = Trial::new("qwen", &["free", "denied"].map(touch));
    let settings = "home/.qwen/settings.json";
    trial.set(settings, &["permissions", "deny"], json!(["Bash(touch denied.made)"]));
    let yolo = ["--prompt", PROMPT, "--approval-mode=yolo"];
    assert_eq!(trial.made_by_itself(&yolo), ["free"]);
    assert_eq!(trial.under_drover("full").made, ["free"]);

    trial.rig.run(&["rm", "full"]).ok();
    trial.set(settings, &["security", "folderTrust", "enabled"], json!(true));
    trial.set("home/.qwen/trustedFolders.json", &[trial.rig.project().to_str().unwrap()], json!("DO_NOT_TRUST"));
    assert_eq!(trial.made_by_itself(&yolo), [""; 0]);
    assert_eq!(trial.under_drover("full").made, [""; 0]);
    trial.assert_fell_back("full", "untrusted folder");
}

#[test]
#[ignore = "needs the pinned agents"]
fn copilots_disabled_bypass_mode_stays_disabled() {
    let trial = Trial::new("copilot", &[touch("run")]);
    assert_eq!(trial.under_drover("full").made, ["run"]);

    trial.rig.run(&["rm", "full"]).ok();
    trial.set("home/.copilot/settings.json", &["permissions", "disableBypassPermissionsMode"], json!("disable"));
    assert_eq!(trial.made_by_itself(&["--no-auto-update", "--prompt", PROMPT, "--allow-all"]), [""; 0]);
    let full = trial.under_drover("full");
    assert_eq!(full.made, [""; 0]);
    assert_eq!(full.asks.len(), 1);
}
