//! Viewers of a terminal.

use std::fs;

use super::send;
use crate::rig::{Rig, Terminal};

const DETACH: &str = "\x1d";

fn has(text: &str) -> impl Fn(&vt100::Screen) -> bool {
    move |screen| screen.contents().contains(text)
}

#[test]
#[ignore = "needs sshd, script and vi"]
fn a_full_screen_program_comes_back_the_same_after_a_cut_link() {
    let rig = Rig::on("openssh");
    fs::write(rig.workdir().join("flock"), "ewe\nram\n").unwrap();
    rig.spawn_agent("shell", "s", &["--detach", "--env", "SHELL=/bin/bash"]).finish().ok();
    send(&rig, "s", "seq 100; printf '\\033[31mred\\033[m\\033]52;c;YmFh\\007\\n'");

    let mut viewer = Terminal::run(&rig, &["attach", "s"]);
    let shown = viewer.until_screen(has("100\nred"));
    let row = shown.rows(0, 100).position(|row| row == "red").unwrap();
    assert_eq!(shown.cell(row as u16, 0).unwrap().fgcolor(), vt100::Color::Idx(1));
    viewer = viewer.press("stty size\r");
    viewer.until_screen(|screen| has("30 100")(screen) && screen.bracketed_paste());
    viewer = viewer.press("\x1b[200~vi flock\x1b[201~\r");
    viewer.until_screen(|screen| screen.alternate_screen() && has("ewe\nram")(screen));
    viewer = viewer.press("Golamb");
    let is_edited = |screen: &vt100::Screen| has("ram\nlamb")(screen) && screen.cursor_position() == (2, 4);
    let before = viewer.until_screen(is_edited);

    rig.cut_off();
    viewer.until_screen(has("Waiting"));
    rig.reconnect();
    let mut second = Terminal::run(&rig, &["attach", "s"]);
    let after = second.until_screen(is_edited);
    assert_eq!((after.contents(), after.cursor_position()), (before.contents(), before.cursor_position()));
    viewer
        .until_screen(|screen| screen.alternate_screen() && screen.contents_formatted() == after.contents_formatted());

    second = second.press("\x1b:wq\r");
    second.until_screen(|screen| !screen.alternate_screen() && screen.bracketed_paste());
    second = second.press("echo bye$((1 + 1))\r");
    viewer.until_screen(|screen| !screen.alternate_screen() && has("bye2")(screen));
    assert_eq!(fs::read_to_string(rig.workdir().join("flock")).unwrap(), "ewe\nram\nlamb\n");
    let mut history = second.until_screen(has("bye2"));
    let mut rows: Vec<String> = Vec::new();
    for back in (1..=history.scrollback_len()).rev() {
        history.set_scrollback(back);
        rows.extend(history.rows(0, 100).next());
    }
    let numbers: Vec<u32> = rows.iter().filter_map(|row| row.parse().ok()).collect();
    assert!(numbers.len() > 60 && numbers.iter().copied().eq(1..=numbers.len() as u32), "{rows:?}");

    let seen = viewer.press(DETACH).exits(0);
    assert!(seen.contains("s goes on") && !seen.contains("\x1b]52;"));
    assert!(second.press("exit\r").exits(0).contains("s has ended"));
}
