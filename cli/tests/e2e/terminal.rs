//! What a user sees and types at a terminal.

use crate::rig::{Rig, Terminal, gate, open, prompts_in};

const STEPS: &str = r#"{ think = "Hm." }, { say = "Two changes.\u001b[2J" }, { write = { path = "list", content = "ewe\nram\n" } },
    { edit = { path = "list", old = "ram", new = "goat" } }, { run = "seq 20\nexit 3" }, { say = "Done." }"#;

#[test]
fn the_transcript_reads_well() {
    let rig = Rig::new();
    rig.start_fake("s", "full", &[STEPS, r#"{ fail = "out to pasture" }"#]);
    rig.run(&["wait", "s"]).ok();
    rig.run(&["send", "s", "more"]).exits(1);
    let log = rig.run(&["log", "s"]).ok().stdout;
    let timeless = |line: &str| {
        line.split(" · ")
            .enumerate()
            .filter(|(index, _)| *index != 1)
            .map(|(_, part)| part)
            .collect::<Vec<_>>()
            .join(" · ")
    };
    insta::assert_snapshot!(log.lines().map(timeless).collect::<Vec<_>>().join("\n"));
}

#[test]
#[ignore = "needs util-linux's script"]
fn asks_are_answered_with_a_key_and_agent_text_stays_text() {
    let rig = Rig::new();
    let terminal = Terminal::run(&rig, &["run", "fake", "go", "--scenario", &rig.scenario("s", &[STEPS])]);
    let terminal = terminal.see("Allow this?").choose("y").see("\x1b[31m- ram").see("Allow this?").choose("n");
    let screen = terminal.see("exit 3").see("Allow this?").choose("r").answer("reason:", "too loud").exits(0);
    assert!(screen.contains("Denied: too loud") && screen.contains("␛[2J") && !screen.contains("\x1b[2J"), "{screen}");
    assert_eq!(std::fs::read_to_string(rig.project().join("list")).unwrap(), "ewe\nram\n");
}

#[test]
#[ignore = "needs util-linux's script"]
fn control_c_interrupts_the_turn() {
    let rig = Rig::new();
    for (name, steps, cue) in
        [("a", "{ say = 'begun' }, { hang = {} }", "begun"), ("b", "{ run = 'true' }", "Allow this?")]
    {
        let terminal =
            Terminal::run(&rig, &["run", "fake", "go", "--name", name, "--scenario", &rig.scenario(name, &[steps])]);
        terminal.see(cue).press("\x03").see("interrupted").exits(130);
        assert_eq!(rig.session(name)["state"], "idle");
    }
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_chat_takes_prompts_at_any_time_and_attach_goes_on_with_it() {
    let rig = Rig::new();
    let chat = Terminal::run(&rig, &["run", "fake", "--name", "s", "--scenario", &rig.scenario("s", &[&gate("g")])]);
    let chat = chat.see("› ").press("one\r").see("Allow this?").choose("y").see("allowed");
    let chat = chat.press("t").see("› ").press("wo\r").see("queued: two");
    open(&rig, "g");
    chat.see("said: ").see("✓ done").see("› ").press("\x04").exits(0);

    let chat = Terminal::run(&rig, &["attach", "s"]).see("› two").see("✓ done").see("› ");
    rig.run(&["send", "s", "three"]).ok();
    chat.see("› three").see("✓ done").press("\x04").exits(0);
    assert_eq!(prompts_in(&rig.journal("s")), ["one", "two", "three"]);
}

#[test]
#[ignore = "needs util-linux's script"]
fn typing_and_pasting_at_an_open_ask_make_prompts_and_no_answer() {
    let rig = Rig::new();
    rig.start_fake("s", "ask", &["{ run = 'touch first' }"]);
    rig.wait_for_state("s", "needs_you");
    let mut chat = Terminal::run(&rig, &["attach", "s"]).see("Allow this?");
    for (key, line) in [("w", "› w"), ("a", "› wa"), ("i", "› wai"), ("t", "› wait"), ("\r", "queued: wait")] {
        chat = chat.press(key).see(line);
    }
    let chat = chat.press("y\r").see("too fast");
    let chat = chat.press("\x1b[200~y\ra\ry\x1b[201~").see("  a").press("\r").see("queued: y");
    assert_eq!(rig.session("s")["state"], "needs_you");

    let chat = chat.choose("a").see("Always allow ");
    assert!(!rig.project().join("first").exists());
    chat.choose("y").see("from now on").see("› y").see("✓ done").press("\x04").exits(0);
    assert_eq!(prompts_in(&rig.journal("s")), ["go", "wait", "y\na\ny"]);
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_long_line_stays_whole_below_what_arrives_while_it_is_typed() {
    let rig = Rig::new();
    let scenario = rig.scenario("s", &["{ run = 'touch first' }"]);
    let draft = "ewe ".repeat(60);
    let chat = Terminal::run(&rig, &["run", "fake", "--name", "s", "--scenario", &scenario]);
    let mut chat = chat.see("› ").press(&format!("{draft}\x01a ")).see("› a ewe");
    rig.run(&["send", "s", "go", "--detach"]).ok();
    chat.until_screen(|screen| {
        let shown = screen.contents();
        let below = shown.split_once("(then Enter)\n› a ").and_then(|(_, rest)| rest.split_once("to answer first"));
        let below = below.map(|(line, _)| line.replace([' ', '\n'], ""));
        below == Some(draft.replace(' ', "")) && shown.matches("a ewe").count() == 1 && screen.cursor_position().1 == 4
    });
    chat.press("\x05\x15").choose("n").see("denied").see("✓ done").press("\x04").exits(0);
}

#[test]
#[ignore = "needs util-linux's script"]
fn the_keyboard_is_not_read_through_dev_tty_which_macos_cannot_poll() {
    let rig = Rig::new();
    let _terminal =
        Terminal::run(&rig, &["run", "fake", "go", "--scenario", &rig.scenario("s", &["{ run = 'true' }"])])
            .see("Allow this?");
    let files = std::fs::read_dir(format!("/proc/{}/fd", rig.processes_run_as(&["run"])[0].pid)).unwrap();
    let files: Vec<_> = files.filter_map(|file| std::fs::read_link(file.ok()?.path()).ok()).collect();
    // The three standard streams, and the keyboard.
    assert!(files.iter().filter(|file| file.starts_with("/dev/pts")).count() > 3, "{files:?}");
    assert!(files.iter().all(|file| !file.ends_with("tty")), "{files:?}");
}
