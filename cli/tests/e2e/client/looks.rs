use vt100::Color;

use super::*;

fn colours(screen: &vt100::Screen) -> Vec<Color> {
    let cells = (0..30).flat_map(|row| (0..100).filter_map(move |column| screen.cell(row, column)));
    cells.flat_map(|cell| [cell.fgcolor(), cell.bgcolor()]).filter(|colour| *colour != Color::Default).collect()
}

#[test]
#[ignore = "needs util-linux's script"]
fn the_list_leads_with_what_needs_the_user_and_counts_what_it_hides() {
    let rig = Rig::new();
    rig.start_fake("asker", "ask", &["{ run = 'true' }"]);
    rig.start_fake("loser", "ask", &["{ fail = 'lost' }"]);
    rig.run(&["wait", "asker"]).exits(3);
    rig.run(&["wait", "loser"]).exits(1);
    (1..=7).for_each(|number| idle(&rig, &format!("ewe{number}"), ""));
    let ui = Terminal::run(&rig, &["ui"]).shows("9 sessions").resize(80, 24).shows("3 below");
    let shown = ui.contents();
    let places = ["1 for you", "asker", "needs you", "loser", "failed", "ewe7"].map(|text| shown.find(text).unwrap());
    assert!(places.is_sorted(), "{shown}");

    let ui = ui.press("/fail").shows("8 hidden by the filter").shows("loser · local up").press("\r").shows(IN_LIST);
    let ui = ui.press(" ").shows("asker · local up").shows(IN_CHAT).shows("9 sessions");
    let ui = ui.click_on("ewe6").shows("ewe6 · local up").press("?").shows("Ctrl-N").press(ESCAPE).shows(IN_CHAT);
    let ui = ui.resize(50, 12).shows_no("9 sessions").shows("ewe6 · local up").press(ESCAPE).shows("9 sessions");
    ui.resize(2, 2).resize(120, 40).shows("ewe1").shows_no("below").press("q").exits(0);
}

#[test]
#[ignore = "needs util-linux's script"]
fn the_transcript_renders_expands_scrolls_and_is_searched() {
    let rig = Rig::new();
    let text = r"| pen | ewes |\n|---|--:|\n| north | 12 |\n\n```rust\nfn shear() {}\n```\n\u001b]0;title\u0007";
    let steps = format!(r#"{{ run = "seq -f 'case %g.' 40; echo FAILED at last" }}, {{ say = "{text}" }}"#);
    idle(&rig, "s", &format!("{{ say = 'The first words. ' }}, {{ count = {{ to = 3000 }} }}, {steps}"));
    let mut ui = chat(&rig, "s").shows("✓ done").shows("│ FAILED at last").shows("north │   12").shows("␛]0;title");
    let screen = ui.until_screen(|_| true);
    let (row, line) = screen.rows(0, 100).enumerate().find(|(_, line)| line.contains("fn shear")).unwrap();
    let column = line[..line.find("fn shear").unwrap()].chars().count();
    assert_ne!(screen.cell(row as u16, column as u16).unwrap().fgcolor(), Color::Default);
    assert!(!ui.contents().contains("case 30."));

    let ui = ui.click_on("more lines").shows("case 12.").shows("scrolled back").press(ESCAPE).shows_no("scrolled back");
    let ui = ui.shows("case 30.").press(PAGE_UP).shows("case 12.").press(&control('f')).shows("find:");
    ui.press("FIRST WORDS").shows("find: FIRST WORDS").press("\r").shows("The first words.");
}

#[test]
#[ignore = "needs util-linux's script"]
fn it_follows_the_background_and_no_color_and_leaves_the_terminal_as_it_was() {
    let mut rig = Rig::new();
    idle(&rig, "s", "");
    let done = |screen: &vt100::Screen| screen.contents().contains("✓ done");
    let (on_dark, on_light) = (Color::Idx(237), Color::Idx(253));
    let mut ui = Terminal::run(&rig, &["ui"]).see("\x1b]11;?");
    assert!(colours(&ui.until_screen(done)).contains(&on_dark));
    ui = ui.press("\x1b]11;rgb:ffff/ffff/eeee\x1b\\");
    ui.until_screen(|screen| colours(screen).contains(&on_light));
    let after = ui.press("q").until_screen(|screen| !screen.alternate_screen() && !screen.bracketed_paste());
    assert!(!after.hide_cursor() && after.mouse_protocol_mode() == vt100::MouseProtocolMode::None);

    assert!(colours(&Terminal::run(&rig, &["ui", "--theme", "light"]).until_screen(done)).contains(&on_light));
    rig.env.insert("NO_COLOR".into(), "1".into());
    let plain = Terminal::run(&rig, &["ui"]).until_screen(done);
    assert!(colours(&plain).is_empty() && plain.cell(1, 1).unwrap().inverse());
}
