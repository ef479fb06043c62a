use drover_protocol::config::scenario::Scenario;

use super::*;
use crate::lanes::{at_home, dir_of, lane, sh, with_repo};
use crate::rig::prompts_in;

const TRACEBACK: &str =
    "Fix this:\nTraceback (most recent call last):\n  File \"shear.py\", line 7\nValueError: no wool";

#[test]
#[ignore = "needs sshd, the agents and util-linux's script"]
fn a_whole_task_is_done_on_a_box() {
    let scenario = r#"version = 1
        [[turn]]
        prompt = "ValueError: no wool"
        steps = [{ write = { path = "shear.py", content = "wool = 0\n" } }, { say = "The fleece is **ready**." }]
        [[turn]]
        prompt = "Count them"
        steps = [{ say = "Counted." }]
        [[turn]]
        prompt = "Make it one"
        steps = [{ edit = { path = "shear.py", old = "0", new = "1" } }, { say = "Addressed." }]"#;
    let (rig, _mock) = Rig::with_agent("claude", "openssh", Scenario::parse("task", scenario.as_bytes()).unwrap());
    let rig = with_repo(rig);
    let ui = Terminal::run(&rig, &[""; 0]).shows("No session is open yet").resize(80, 24);

    let ui = ui.press("n").shows("A new session").press(&pasted(TRACEBACK)).shows("ValueError: no wool");
    let ui = ui.press("\t\t").shows("‹ local ›").press(RIGHT).shows("‹ box ›").shows("Agent   claude");
    let ui = ui.press(&BACK_TAB.repeat(3)).shows("▸ Name").press("shear").shows("Name    shear").press("\r");
    let ui = ui.shows("Allow this?").shows(IN_CHAT).shows("shear · box up · ask mode");
    assert_eq!(ui.contents().matches("+ wool = 0").count(), 1, "{}", ui.contents());

    let ui = ui.enter("Cuont them").shows("1 queued").enter("Sell them").shows("2 queued");
    let ui = ui.press(&control('q')).shows("2 Sell them").press("x").shows_no("Sell them");
    let ui =
        ui.press(UP).press("\r").shows("Enter save").press(&control('u')).enter("Count them").shows("1 Count them");
    let ui = ui.press(ESCAPE).shows(IN_CHAT).pick("y").shows("The fleece is ready.").shows("Counted.").shows(" idle");

    let ui = ui.shows("context 0%").press("/compa").shows("▸ /compact").press(&control('u')).shows_no("/compact");

    let ui = ui.press(&control('r')).shows("1 +wool = 0").press("c").shows("comment:").press("Make it one");
    let ui = ui
        .shows("comment: Make it one")
        .press("\r")
        .shows("1 comment to send")
        .press("s")
        .pick("y")
        .shows("Addressed.");
    rig.run(&["wait", "shear"]).ok();
    let ui = ui.press(&control('r')).shows("1 +wool = 1").press("l").confirm("Land shear (1 file, +1 -0)");
    let ui = ui.shows("landed shear in main").shows("landed│");
    assert_eq!(at_home(&rig, "git status --short; cat shear.py"), "wool = 1");
    let review = "I have reviewed your changes. Address each of these comments.\n\nshear.py:1\n> wool = 0\nMake it one";
    assert_eq!(prompts_in(&rig.journal("shear")), [TRACEBACK, "Count them", review]);

    let folder = dir_of(&rig, "shear");
    let ui = ui
        .press(ESCAPE)
        .shows(IN_LIST)
        .press("x")
        .confirm("Archive shear?")
        .shows("archived shear")
        .shows("1 archived");
    assert!(!folder.exists());

    let ui = ui.press("s").shows("Search all").press("valueerror").shows("1 hit").press("\r");
    ui.shows("archived; R restores it").shows("ValueError: no wool").press("q").exits(0);
}

#[test]
#[ignore = "needs util-linux's script"]
fn land_lands_only_what_the_review_has_shown() {
    let rig = with_repo(Rig::new());
    let folder = lane(&rig, "s", &["echo wool > fleece"]);
    let ui = chat(&rig, "s").press(&control('r')).shows("1 +wool").press("l").shows("Land s (1 file");
    sh(&rig, &folder, "echo burr >> fleece");
    let ui = ui.confirm("Land s (1 file").shows("no longer as it was shown").shows("2 +burr");
    assert!(!rig.project().join("fleece").exists());
    ui.press("l").confirm("(1 file, +2 -0)").shows("landed s in main");
    assert_eq!(at_home(&rig, "cat fleece"), "wool\nburr");
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_review_undoes_a_turn_and_keeps_comments_that_were_not_sent() {
    let rig = with_repo(Rig::new());
    let folder = lane(&rig, "s", &["echo wool > fleece", "echo hay > trough"]);
    rig.run(&["send", "s", "more"]).ok();
    let ui = chat(&rig, "s").press(&control('r')).shows("2 files").press("u").shows("turn 2  1 file").press("u");
    let ui = ui.confirm("what turn 2 changed in trough").press("tt").shows("all changes  1 file");
    assert!(!folder.join("trough").exists());
    let ui = ui.press(&pasted("Finer")).shows("comment: Finer").press(&control('c')).shows_no("comment: Finer");
    let ui = ui.press("c").shows("comment: Finer").press("\r").shows("1 comment to send");
    ui.press(ESCAPE).shows("1 comment unsent").press(&control('d')).exits(0);
    chat(&rig, "s").shows("fleece:1").shows("Finer");
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_review_publishes() {
    let rig = crate::lanes::publishing::ahead_of_its_remote();
    let ui = chat(&rig, "early").press(&control('r')).shows("1 file").press("p").confirm("Publish early");
    ui.shows("published: https://forge.example/pull/1").press(ESCAPE).shows(" PR");
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_conflict_is_handed_to_the_agent() {
    let rig = with_repo(Rig::new());
    lane(&rig, "s", &["echo ewes > README"]);
    at_home(&rig, "echo rams > README; git commit -qam Rams");
    chat(&rig, "s").enter("/land").confirm_after_a_look("Hand that to the agent").shows("You said:");
    rig.run(&["wait", "s"]).ok();
    assert!(prompts_in(&rig.journal("s"))[1].contains("README"));
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_terminal_agent_opens_in_place_and_one_key_comes_back() {
    let rig = Rig::new();
    rig.run(&["run", "shell", "--name", "sh", "--detach"]).ok();
    let ui = Terminal::run(&rig, &["ui"]).shows("Enter opens its terminal").press("\r").shows_no(IN_LIST);
    let ui = ui.shows(rig.project().to_str().unwrap()).press("echo $((6 * 7)) ewes\r").shows("42 ewes");
    ui.press("\x1d").shows(IN_LIST).shows("42 ewes").press("q").exits(0);
}
