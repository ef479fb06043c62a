use drover_protocol::domain::ask::WARNING;

use super::{PROMPT, Trial, run, touch, write};

const CONFIG: &str = "home/.codex/config.toml";
const EXEC: [&str; 3] = ["exec", "--skip-git-repo-check", PROMPT];
const PLAN_FIRST: &str = "Plan it first.";

/// The denial is in the profile that the user's extends.
const PROFILE: &str = r#"
default_permissions = "mine"
permissions.mine = { extends = "careful" }
permissions.careful = { extends = ":workspace", filesystem = { ":workspace_roots" = { ".env" = "deny" } } }
"#;

/// The steps also follow a plan, after the prompt [`PLAN_FIRST`].
fn with_config(config: &str, steps: &[String]) -> Trial {
    let planned = [&["{ plan = 'Do it.' }".to_owned()], steps].concat();
    let trial = Trial::with_turns("codex", &[(PROMPT, steps), (PLAN_FIRST, &planned)]);
    let config = config.replace("$RIG", trial.rig.path("").to_str().unwrap());
    trial.put(CONFIG, &format!("{config}\n{}", trial.text_of(CONFIG)));
    trial
}

fn after_a_plan(trial: &Trial) -> Vec<String> {
    let planning = trial.rig.spawn_agent("codex", "planning", &[PLAN_FIRST, "--mode", "plan", "--json"]);
    trial.answering("allow", planning).made
}

fn with_a_secret() -> Trial {
    let trial = with_config(PROFILE, &[run("cat note .env"), touch("written")]);
    trial.put("project/note", "seven-sheep");
    trial.put("project/.env", "the-secret");
    trial
}

#[track_caller]
fn assert_read_only_the_note(trial: &Trial) {
    let heard = trial.mock.requests().pop().unwrap().to_string();
    assert_eq!(["seven-sheep", "the-secret"].map(|text| heard.contains(text)), [true, false]);
}

#[test]
#[ignore = "needs the pinned agents"]
fn a_profile_that_denies_a_file_holds_in_every_mode() {
    let trial = with_a_secret();
    assert_eq!(trial.made_by_itself(&EXEC), ["written"]);
    assert_read_only_the_note(&trial);

    trial.rig.run(&["once", "codex", PROMPT]).ok();
    assert_read_only_the_note(&trial);
    assert_eq!(trial.under_drover("plan").made, [""; 0]);
    assert_read_only_the_note(&trial);
    assert_eq!(after_a_plan(&trial), ["written"]);
    assert_read_only_the_note(&trial);
    // Each new mode resumes the thread.
    for (mode, made) in [("full", &["written"][..]), ("ask", &["written"]), ("plan", &[])] {
        trial.rig.run(&["set", "plan", "--mode", mode]).ok();
        assert_eq!(trial.answering("allow", trial.rig.spawn(&["send", "plan", PROMPT, "--json"])).made, made);
        assert_read_only_the_note(&trial);
    }
}

#[test]
#[ignore = "needs the pinned agents"]
fn so_it_does_in_a_terminal() {
    let trial = with_a_secret();
    let trust = format!("[projects.{:?}]\ntrust_level = 'trusted'", trial.rig.project());
    trial.put(CONFIG, &format!("{}\n{trust}", trial.text_of(CONFIG)));
    for (mode, made) in [("ask", &[][..]), ("edit", &["written"]), ("full", &["written"])] {
        trial.rig.spawn_agent("codex", mode, &["--terminal", "--mode", mode, "--detach"]).finish().ok();
        trial.rig.run(&["send", mode, PROMPT]).ok();
        assert_eq!(trial.take_made(), made, "{mode}");
        assert_read_only_the_note(&trial);
        trial.rig.run(&["stop", mode]).ok();
    }
}

#[test]
#[ignore = "needs the pinned agents"]
fn nothing_leaves_a_read_only_sandbox_without_an_ask_that_says_so() {
    let trial = with_config("sandbox_mode = 'read-only'", &[touch("run"), write("patched")]);
    assert_eq!(trial.made_by_itself(&EXEC), [""; 0]);
    let mut running = trial.rig.spawn_agent("codex", "s", &[PROMPT, "--mode", "edit", "--json"]);
    running.until(|event| event["subtype"] == "ask");
    let shown = trial.rig.run(&["asks"]).ok().stdout;
    assert!(shown.contains("may run outside Codex's sandbox"), "{shown}");
    trial.rig.run(&["deny", "s"]).ok();
    let rest = trial.answering("deny", running);
    assert_eq!(rest.made, [""; 0]);
    assert!(matches!(&rest.asks[..], [patch] if patch[WARNING].is_string()), "{:?}", rest.asks);
}

#[test]
#[ignore = "needs the pinned agents"]
fn their_own_policy_comes_back_after_a_plan() {
    let config = "sandbox_mode = 'workspace-write'\n\
        sandbox_workspace_write = { network_access = true, writable_roots = ['$RIG/cache'], exclude_slash_tmp = true }";
    // It succeeds, so Codex has no reason to run it again outside.
    let look = r#"test -w ../cache && touch cache.made; test -w /tmp && touch tmp.made; test -z "$CODEX_SANDBOX_NETWORK_DISABLED" && touch network.made; true"#;
    let trial = with_config(config, &[run(look)]);
    trial.put("cache/old", "");
    let native = trial.made_by_itself(&EXEC);
    assert_eq!(native, ["cache", "network"]);
    assert_eq!(after_a_plan(&trial), native);
}

/// A project that is trusted can bring its own rules, hooks and servers.
#[test]
#[ignore = "needs the pinned agents"]
fn no_session_marks_a_project_as_trusted() {
    let trial = with_config("", &[touch("run")]);
    trial.put("project/.codex/rules/default.rules", "prefix_rule(pattern = ['touch'], decision = 'allow')");
    let before = trial.text_of(CONFIG);
    assert_eq!(trial.under_drover("ask").made, [""; 0]);
    assert_eq!(trial.under_drover("full").made, ["run"]);
    trial.rig.run(&["branch", "full", "--name", "copy"]).ok();
    trial.rig.run(&["stop", "full"]).ok();
    for session in ["full", "copy"] {
        trial.rig.run(&["send", session, PROMPT]).ok();
    }
    assert_eq!(trial.text_of(CONFIG), before);
}

#[test]
#[ignore = "needs the pinned agents"]
fn an_allow_rule_of_the_users_outranks_a_read_only_sandbox_as_it_does_in_codex_itself() {
    let trial = with_config("sandbox_mode = 'read-only'", &[touch("ruled"), run("echo > other.made")]);
    trial.put("home/.codex/rules/default.rules", "prefix_rule(pattern = ['touch'], decision = 'allow')");
    let native = trial.made_by_itself(&EXEC);
    assert_eq!(native, ["ruled"]);
    assert_eq!(trial.under_drover("plan").made, native);
}
