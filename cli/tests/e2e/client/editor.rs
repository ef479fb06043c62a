//! Each case runs in `attach` and in the client, which share the editor.

use super::*;
use crate::lanes::{sh, with_repo_on_box};
use crate::rig::prompts_in;

const FACES: [&str; 2] = ["attach", "ui"];

/// Each face has a session of its own name.
fn editor(rig: &Rig, face: &str) -> Terminal {
    Terminal::run(rig, &[face, face]).shows(&format!("{face} · {} up", rig.machine)).shows("✓ done")
}

#[test]
#[ignore = "needs util-linux's script"]
fn several_lines_are_one_prompt_however_they_come() {
    let mut rig = Rig::new();
    let program = rig.put_program("shared/edit", "#!/bin/sh\nprintf ' in\\r\\nvi\\r\\n' >> \"$1\"\n");
    rig.env.insert("EDITOR".into(), program.to_str().unwrap().into());
    for face in FACES {
        idle(&rig, face, "");
        let ui =
            editor(&rig, face).press(&pasted("a paste\r  of two")).shows("of two").press("\r").shows("said: a paste");
        let ui = ui.press("no marks\rat all").shows("at all").press("\r").shows("said: no marks");
        let ui = ui.press("by\x1b\rhand").shows("hand").press("\r").shows("said: by");
        let ui = ui.press("written").shows("› written").press(&control('g')).shows("› written in").press("\r");
        ui.shows("said: written in");
        rig.run(&["wait", face]).ok();
        let prompts = ["go", "a paste\n  of two", "no marks\nat all", "by\nhand", "written in\nvi"];
        assert_eq!(prompts_in(&rig.journal(face)), prompts);
    }
}

#[test]
#[ignore = "needs util-linux's script"]
fn the_history_and_the_draft_outlast_a_client_and_hold_no_secret() {
    let rig = Rig::new();
    let token = format!("ghp_{}", "a1".repeat(18));
    for face in FACES {
        idle(&rig, face, "");
        let ui = editor(&rig, face).enter(&format!("for {face}")).shows("said: for").enter(&token).shows("said: [");
        ui.press("a draft").shows("› a draft").press(&control('s')).shows("aside").press(&control('d')).exits(0);
        let ui = editor(&rig, face).shows("› a draft").press(UP).shows_no("› a draft").press(" again");
        ui.shows(&format!("› for {face} again"));
    }
    assert!(!std::fs::read_to_string(rig.path("state/history-1.ndjson")).unwrap().contains("ghp_"));
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_terminal_that_closes_loses_no_letter() {
    let rig = Rig::new();
    for face in FACES {
        idle(&rig, face, "");
        let ui = editor(&rig, face).press("last words").shows("› last words");
        let client = rig.processes_run_as(&[face]).pop().unwrap();
        ui.close();
        client.wait_for_end();
        editor(&rig, face).shows("› last words");
    }
}

#[test]
#[ignore = "needs sshd and util-linux's script"]
fn commands_and_paths_complete_and_a_command_runs_on_the_sessions_machine() {
    let rig = with_repo_on_box(Rig::on("openssh"));
    sh(&rig, rig.workdir(), "mkdir pens; echo only-on-the-box > pens/north.txt");
    for face in FACES {
        idle(&rig, face, "{ usage = { input_tokens = 9, output_tokens = 1, cost_usd = 1.25 } }");
        let ui =
            editor(&rig, face).shows("full mode · scripted · $1.25").press("/la").shows("▸ /land").press(&control('u'));
        let ui =
            ui.shows_no("/land").press("/mo").shows("/model").press("\t").shows("▸ ask").press("ed").shows("▸ edit");
        let ui = ui.press("\t").shows("› /mode edit").press("\r").shows("edit mode · ");
        let ui = ui.press("see @nor").shows("▸ @pens/north.txt").press("\t").shows("› see @pens/north.txt").press("\r");
        let ui = ui.shows("said: see").enter("!cat pens/* | tr a-z A-Z").shows("ONLY-ON-THE-BOX");
        ui.shows("edit mode · ").enter("/help").shows("Ctrl-");
        rig.run(&["wait", face]).ok();
        assert_eq!(
            prompts_in(&rig.journal(face)).iter().map(|it| it.trim()).collect::<Vec<_>>(),
            ["go", "see @pens/north.txt"]
        );
    }
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_paste_answers_no_ask_and_control_d_leaves_it_open() {
    let rig = Rig::new();
    for face in FACES {
        rig.start_fake(face, "ask", &["{ run = 'touch fleece' }"]);
        let ui = Terminal::run(&rig, &[face, face]).shows("Allow this?").press(&pasted("y")).shows("› y").press("\r");
        ui.shows("too fast").press(&control('d')).exits(0);
        assert_eq!(rig.session(face)["state"], "needs_you");
    }
}
