//! The rules on screens that were captured from the real UIs, and turns in made-up time.

use drover_protocol::domain::content::Block;
use drover_protocol::domain::mcp::McpServer;
use drover_protocol::domain::turn::Outcome;
use serde_json::json;

use super::*;
use crate::jsonc;

fn captured(name: &str) -> String {
    let path = format!("{}/src/terminal/screens/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

fn settings(agent: &str) -> Settings {
    let manifest = drover_capabilities::builtin().iter().find(|it| it.name == agent).unwrap().clone();
    let manifest = manifest.in_terminal().unwrap();
    Settings::new(manifest.clone(), manifest.mode("ask").unwrap().clone(), "/project".into())
}

struct TestTerminal {
    terminal: Terminal,
    out: Vec<Output>,
    typed: String,
}

impl TestTerminal {
    fn new(agent: &str, screen: &str) -> Self {
        let mut terminal = Terminal::new(settings(agent));
        terminal.launch(1_000_000, USUAL_SIZE, "/state");
        let mut test = Self { terminal, out: Vec::new(), typed: String::new() };
        test.show(screen, 1_000);
        test
    }

    fn show(&mut self, screen: &str, for_ms: Millis) {
        self.terminal.output(format!("\x1b[H\x1b[2J{}", screen.trim_end().replace('\n', "\r\n")).as_bytes());
        self.pass(for_ms);
    }

    /// Steps only at the deadlines, as a keeper does.
    fn pass(&mut self, millis: Millis) {
        let end = self.terminal.now + millis;
        loop {
            for _ in 0..2 {
                self.terminal.step(|_| true, &mut self.out);
            }
            for need in self.terminal.take_needs() {
                if let Need::Type(keys) = need {
                    self.typed += &String::from_utf8(keys).unwrap();
                }
            }
            let Some(next) = self.terminal.deadline().filter(|next| *next <= end) else { break };
            self.terminal.set_time(next);
        }
        self.terminal.set_time(end);
    }

    fn prompt(&mut self, text: &str) {
        self.terminal.prompt(Prompt { uuid: String::new(), content: vec![Block::text(text)] }, &mut self.out);
        self.pass(1);
    }

    fn hook(&mut self, event: &str, input: Value) {
        self.terminal.hook(event, false, input.as_object().unwrap());
        self.pass(1);
    }

    fn state(&self) -> Option<State> {
        self.terminal.status.verdict(self.terminal.now).map(|verdict| verdict.state)
    }

    fn outcome(&self) -> Option<Outcome> {
        self.out
            .iter()
            .find_map(|output| if let Output::TurnEnded(result) = output { Some(result.subtype) } else { None })
    }
}

#[test]
fn each_captured_screen_gets_its_state_without_its_title() {
    let mut count = 0;
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/terminal/screens")).unwrap() {
        let name = file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        let (agent, screen) = name.split_once('-').unwrap();
        let (state, rules): (_, &[&str]) = match screen {
            "idle" | "quote" => (State::Idle, &["input-box"]),
            "working" => (State::Working, &["interruptible", "spinner"]),
            "ask" | "edit" => (State::NeedsYou, &["permission"]),
            _ => (State::NeedsYou, &["dialog"]),
        };
        let test = TestTerminal::new(agent, &captured(&name));
        let rule = test.terminal.reasons().rule;
        assert!(test.state() == Some(state) && rules.contains(&rule.as_str()), "{name}: {rule}");
        count += usize::from(screen == "quote" && captured(&name).contains("Do you want to proceed?"));
    }
    assert_eq!(count, 4);
}

#[test]
fn a_prompt_on_the_screen_outranks_a_hook_once_it_is_confirmed() {
    let mut test = TestTerminal::new("claude", "a screen that no rule knows");
    test.hook("PreToolUse", json!({"tool_name": "Bash"}));
    test.pass(10_000);
    assert_eq!(test.state(), Some(State::Working));
    test.show(&captured("claude-ask"), 100);
    assert_eq!(test.state(), None);
    test.pass(400);
    assert_eq!(test.state(), Some(State::NeedsYou));
    test.show("unknown again", 31_000);
    assert_eq!(test.state(), Some(State::Idle));
    test.hook("PreToolUse", json!({"tool_name": "AskUserQuestion"}));
    assert_eq!(test.state(), Some(State::NeedsYou));
}

#[test]
fn no_key_goes_to_a_dialog_that_has_changed_or_that_a_viewer_has_touched() {
    for (change, keys) in [("none", "1"), ("text", ""), ("touch", "\x1b[B")] {
        let mut test = TestTerminal::new("claude", &captured("claude-ask"));
        match change {
            "text" => test.terminal.output(b"\x1b[H\x1b[2J"),
            "touch" => test.terminal.view(keys.into(), None),
            _ => {}
        }
        test.terminal.answer(1, &Decision::Allow { always: false }, &mut test.out);
        test.pass(1_000);
        assert_eq!(test.typed, keys, "{change}");
    }
}

#[test]
fn a_dropped_paste_is_made_again_and_a_prompt_that_is_never_taken_fails() {
    let idle = captured("gemini-idle");
    let mut test = TestTerminal::new("gemini", &idle);
    test.prompt("baa");
    test.show("Resuming session...", 1_000);
    test.show(&idle, 3_500);
    assert_eq!(test.typed, "baabaa");
    test.show(&idle.replace("Type your message", "baa"), 1_000);
    assert_eq!((test.typed.as_str(), test.outcome()), ("baabaa\r", None));
    test.pass(5_000);
    assert_eq!(test.typed, "baabaa\r");
    test.show(&format!("Resumed.\n{}", idle.replace("Type your message", "baa")), 31_000);
    assert_eq!((test.typed.as_str(), test.outcome()), ("baabaa\r\r", Some(Outcome::Error)));
}

#[test]
fn a_turn_too_short_to_show_as_work_succeeds_if_its_prompt_is_in_the_transcript() {
    let idle = captured("codex-idle");
    let earlier = format!("› baa\n{idle}");
    for (after, outcome) in [(&format!("› baa\n• Moo.\n{idle}"), Outcome::Success), (&earlier, Outcome::Error)] {
        let mut test = TestTerminal::new("codex", &earlier);
        test.prompt("baa");
        test.show(&earlier.replace("Ask Codex to do anything", "baa"), 1_000);
        test.show(after, 10_000);
        assert_eq!((test.typed.as_str(), test.outcome()), ("baa\r", None));
        // The agent's store never answers here.
        test.pass(60_000);
        assert_eq!(test.outcome(), Some(outcome));
    }
}

#[test]
fn the_screen_of_a_new_conversation_takes_no_prompt_while_another_is_being_resumed() {
    let mut terminal = Terminal::new(Settings { resume: Some("ses_1".into()), ..settings("opencode") });
    terminal.launch(0, USUAL_SIZE, "/state");
    let mut test = TestTerminal { terminal, out: Vec::new(), typed: String::new() };
    test.show(&captured("opencode-idle"), 5_000);
    assert_eq!(test.out, []);
    test.show(&captured("opencode-quote"), 500);
    assert!(matches!(&test.out[..], [Output::Ready(ready)] if ready.native_id == "ses_1"));
}

#[test]
fn a_prompt_for_the_running_turn_is_not_entered_into_a_dialog_that_opens_meanwhile() {
    let mut test = TestTerminal::new("claude", &captured("claude-idle"));
    test.show(&captured("claude-working"), 100);
    assert!(test.terminal.steer(Prompt { uuid: String::new(), content: vec![Block::text("baa")] }, &mut test.out));
    test.show(&captured("claude-ask"), 5_000);
    assert_eq!(test.typed, "baa");
    test.show(&captured("claude-working"), 100);
    assert_eq!(test.typed, "baa\r");
}

#[test]
fn nothing_is_typed_into_a_screen_that_no_rule_knows() {
    let mut test = TestTerminal::new("claude", &captured("claude-idle"));
    test.show("Pick a theme", 100);
    test.prompt("baa");
    test.pass(11_000);
    assert!(
        test.typed.is_empty()
            && matches!(test.out.last(), Some(Output::Ask { request, .. }) if request.options.is_empty())
    );
}

#[test]
fn hooks_name_the_conversation_but_not_those_of_an_agent_inside_a_tool() {
    let mut test = TestTerminal::new("claude", &captured("claude-idle"));
    test.prompt("baa");
    test.hook("UserPromptSubmit", json!({"session_id": "ours"}));
    test.hook("SessionStart", json!({"session_id": "nested"}));
    assert_eq!(test.terminal.identity.to_resume(), Some("ours"));
}

#[test]
fn no_strategy_puts_a_secret_in_a_file_or_an_argument() {
    for agent in ["claude", "codex", "gemini", "cursor", "pi", "opencode"] {
        let servers = json!({
            "local": {"command": "serve", "args": ["SECRET-1"], "env": {"KEY": "it's SECRET-2"}},
            "remote": {"url": "https://example.com/mcp", "headers": {"Authorization": "SECRET-3"}},
            "keyed": {"url": "https://example.com/?key=SECRET-4"},
        });
        let mcp_servers: std::collections::BTreeMap<String, McpServer> = serde_json::from_value(servers).unwrap();
        let launch = Terminal::new(Settings { mcp_servers, ..settings(agent) }).launch(0, USUAL_SIZE, "/state");
        let lent = launch.loan.iter().map(|loan| loan.add_to("").unwrap()).collect::<String>();
        let shown =
            format!("{:?} {:?} {lent} {:?}", launch.args, launch.files, launch.env.get("OPENCODE_CONFIG_CONTENT"));
        assert!(
            !shown.contains("SECRET") && shown.contains("DROVER_MCP_local") && shown.contains("DROVER_MCP_remote_0"),
            "{shown}"
        );
        assert_eq!(launch.failures.len(), usize::from(["codex", "pi"].contains(&agent)), "{agent}");
        assert_eq!(Loan::take_from(&jsonc::or_new(&lent, &Default::default())).unwrap(), "");
    }
}

#[test]
fn a_prompt_for_a_screen_that_has_long_been_still_makes_a_step_due() {
    let mut test = TestTerminal::new("claude", &captured("claude-idle"));
    test.pass(60_000);
    assert_eq!(test.terminal.deadline(), None);
    test.terminal.prompt(Prompt { uuid: String::new(), content: vec![Block::text("go")] }, &mut test.out);
    assert_eq!(test.terminal.deadline(), Some(test.terminal.now));
    test.pass(1);
    assert!(test.typed.contains("go") && test.terminal.deadline() > Some(test.terminal.now));
}

#[test]
fn a_screen_that_lags_behind_the_hook_does_not_end_the_turn() {
    for (prompt, lag) in [("Shear", 1_500), ("Shear", 20_000), ("/srv/app/main.py fails", 5_000)] {
        let idle = captured("claude-idle");
        let mut test = TestTerminal::new("claude", &idle);
        test.prompt(prompt);
        test.show(&idle.replacen('❯', &format!("❯ {prompt}"), 1), 1_000);
        assert!(test.typed.ends_with('\r'), "{:?}", test.typed);
        test.hook("UserPromptSubmit", json!({}));
        test.pass(lag);
        assert_eq!(test.outcome(), None, "{lag}");
        test.show(&captured("claude-working"), 1_000);
        // No hook reports a turn that fails, or that is interrupted at the terminal.
        test.show(&idle, 1_000);
        assert_eq!(test.outcome(), Some(Outcome::Success));
    }
}
