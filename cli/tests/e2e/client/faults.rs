use super::*;
use crate::rig::{gate, open, prompts_in, wait_for_results};

#[test]
#[ignore = "needs sshd and util-linux's script"]
fn a_cut_link_shows_and_what_is_typed_meanwhile_arrives_once() {
    let rig = Rig::on("openssh");
    let id = rig.start_fake("s", "full", &[&format!("{{ say = 'Before.' }}, {}, {{ say = 'Meanwhile.' }}", gate("g"))]);
    let ui = chat(&rig, "s").shows("Before.").shows("s · box up");
    rig.cut_off();
    let ui = ui.shows("s · box down").press(&control('c')).shows("its turn goes on");
    let ui = ui.enter("tow").shows("1 queued").shows("  outbox").press(&control('q')).shows("1 tow").press("\r");
    let ui = ui.shows("Enter save").press(&control('u')).enter("two").shows("1 two").press(ESCAPE).shows(IN_CHAT);
    open(&rig, "g");
    wait_for_results(&rig.session_dir(&id), 1);
    let ui = ui.press(&control('r')).shows("error: ");
    rig.reconnect();
    let ui = ui.shows("s · box up").shows_no("the link to box").press(ESCAPE).shows("You said: two");
    assert_eq!(["Before.", "Meanwhile."].map(|text| ui.contents().matches(text).count()), [1, 1]);
    rig.run(&["wait", "s"]).ok();
    assert_eq!(prompts_in(&rig.journal("s")), ["go", "two"]);
}

#[test]
#[ignore = "needs sshd and util-linux's script"]
fn a_killed_host_loses_neither_the_ask_nor_the_line() {
    let rig = Rig::on("openssh");
    rig.start_fake("s", "ask", &["{ say = 'Before.' }, { run = 'touch fleece' }, { say = 'After.' }"]);
    let ui = chat(&rig, "s").shows("Allow this?").press("half a tho").shows("› half a tho");
    rig.kill_host();
    let ui = ui.press("ught").shows("› half a thought").press("\r").shows("1 queued");
    rig.kill_host();
    let ui = ui.pick("y").shows("After.").shows("You said: half a thought");
    assert_eq!(ui.contents().matches("Before.").count(), 1);
    rig.run(&["wait", "s"]).ok();
    assert_eq!(prompts_in(&rig.journal("s")), ["go", "half a thought"]);
    assert!(rig.workdir().join("fleece").exists());
}

#[test]
#[ignore = "needs util-linux's script"]
fn keys_for_a_session_that_has_gone_reach_no_other() {
    let rig = Rig::new();
    ["ewe", "ram"].into_iter().for_each(|name| idle(&rig, name, ""));
    let ui = chat(&rig, "ram").press("Sell").shows("› Sell");
    rig.run(&["rm", "ram"]).ok();
    ui.shows("1 session").shows(IN_LIST).press("q").exits(0);
    assert_eq!(prompts_in(&rig.journal("ewe")), ["go"]);
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_task_outlasts_the_client_and_a_start_that_fails() {
    let rig = Rig::new();
    rig.run(&["profile", "add", "default", "fake"]).ok();
    let ui = Terminal::run(&rig, &["ui"]).shows(IN_LIST).press("nShear them").shows("Task    Shear them");
    let ui = ui.shows("Agent   default").press(ESCAPE).shows(IN_LIST).press("q");
    ui.exits(0);
    let ui =
        Terminal::run(&rig, &["ui"]).shows(IN_LIST).press("n").shows("Task    Shear them").shows("Agent   default");
    let ui = ui.press(&UP.repeat(4)).shows("▸ Folder").press("nowhere").shows("Folder  nowhere").press("\r");
    let ui = ui.shows("error: ").shows("Task    Shear them");
    ui.press(&control('u')).shows("Folder  this one").press("\r").shows("You said: Shear them");
}

#[test]
#[ignore = "needs util-linux's script"]
fn words_that_are_typed_into_the_list_run_no_commands() {
    let rig = Rig::new();
    idle(&rig, "s", "");
    for words in ["quick note", "and fix the tests"] {
        let ui = Terminal::run(&rig, &["ui"]).shows("✓ done").press(words).shows("letters are commands here");
        ui.press("\r").shows(IN_CHAT).press(&control('d')).exits(0);
    }
}

#[test]
fn off_a_terminal_there_is_no_client() {
    let rig = Rig::new();
    assert!(rig.run(&["ui"]).exits(2).stderr.contains("drover ls --watch"));
    assert!(rig.run(&[]).exits(2).stderr.contains("Usage:"));
}
