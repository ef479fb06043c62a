//! A journal is damaged in its middle.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use drover_protocol::session::sdk_fields::SdkFields;

use crate::rig::{Rig, gate, kill, open, prompts_in, wait_for_file};

/// A session after three turns, with the path and the content of its journal.
fn stopped_session(rig: &Rig) -> (PathBuf, String) {
    let id = rig.start_fake("s", "ask", &[]);
    for prompt in ["two", "three"] {
        rig.run(&["send", "s", prompt]).ok();
    }
    rig.run(&["stop", "s"]).ok();
    let path = rig.session_dir(&id).join("journal.ndjson");
    (path.clone(), fs::read_to_string(path).unwrap())
}

/// As a failing disk does it: the file's time stays.
fn overwrite(path: &Path, offset: usize, byte: u8) {
    let file = fs::File::options().write(true).open(path).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    file.write_all_at(&[byte], offset as u64).unwrap();
    file.set_modified(modified).unwrap();
}

fn line_starts(journal: &str) -> Vec<usize> {
    [0].into_iter().chain(journal.match_indices('\n').map(|(newline, _)| newline + 1)).collect()
}

/// Where the line starts that a bisection reads first.
fn middle_line(journal: &str) -> usize {
    line_starts(journal).into_iter().find(|&start| start >= journal.len() / 2).unwrap()
}

fn log(rig: &Rig) -> String {
    rig.run(&["log", "s", "--json"]).ok().stdout
}

fn lose_the_mirror(rig: &Rig) {
    rig.run(&["shutdown"]).ok();
    fs::remove_file(rig.path("state/mirror.db")).unwrap();
}

#[test]
#[ignore = "needs sshd"]
fn the_mirror_mends_a_bad_byte_on_a_box() {
    let rig = Rig::on("openssh");
    let (path, sound) = stopped_session(&rig);
    rig.cut_off();
    overwrite(&path, middle_line(&sound), b'#');
    rig.reconnect();
    assert_eq!(log(&rig), sound);
    assert_eq!(fs::read_to_string(&path).unwrap(), sound);
    rig.run(&["send", "s", "four"]).ok();
    assert_eq!(prompts_in(&rig.journal("s")), ["go", "two", "three", "four"]);
}

#[test]
fn whatever_the_damage_the_mirror_is_kept_and_the_next_prompt_finds_the_journal_whole() {
    let damages: [fn(&Path, &str); 9] = [
        |path, _| overwrite(path, 0, b'#'),
        |path, sound| overwrite(path, middle_line(sound) + 10, 0xff),
        |path, sound| overwrite(path, middle_line(sound) + 20, b'\n'),
        |path, sound| overwrite(path, middle_line(sound) - 1, b'#'),
        |path, sound| overwrite(path, sound.len() - 1, 0),
        |path, sound| {
            overwrite(path, middle_line(sound) + sound[middle_line(sound)..].find("seq\":").unwrap() + 5, b'9')
        },
        |path, sound| {
            fs::write(path, [&sound[..middle_line(sound)], &sound[middle_line(sound) + 1..]].concat()).unwrap()
        },
        |path, sound| fs::write(path, &sound[..sound.len() / 2]).unwrap(),
        |path, _| fs::remove_file(path).unwrap(),
    ];
    let rig = Rig::new();
    let (path, mut sound) = stopped_session(&rig);
    for (number, damage) in damages.into_iter().enumerate() {
        rig.run(&["shutdown"]).ok();
        damage(&path, &sound);
        assert!(log(&rig) == sound, "damage {number} has changed the mirror");
        rig.run(&["send", "s", "more"]).ok();
        rig.run(&["stop", "s"]).ok();
        let after = fs::read_to_string(&path).unwrap();
        assert!(after.starts_with(&sound) && after == log(&rig), "damage {number} is still there");
        sound = after;
    }
}

#[test]
fn a_turn_that_runs_meanwhile_goes_on_and_a_new_keeper_cuts_nothing() {
    for is_killed in [false, true] {
        let rig = Rig::new();
        let id = rig.start_fake("s", "full", &[&format!("{{ pace = 1 }}, {{ count = {{ to = 30 }} }}, {}", gate("g"))]);
        wait_for_file(&rig.project().join("g"));
        rig.run(&["send", "s", "two", "--detach"]).ok();
        let (path, sound) = (rig.session_dir(&id).join("journal.ndjson"), log(&rig));
        rig.run(&["shutdown"]).ok();
        overwrite(&path, middle_line(&fs::read_to_string(&path).unwrap()), b'#');
        if is_killed {
            kill([&rig.keeper_of(&id)]);
        } else {
            rig.run(&["ls"]).ok();
            open(&rig, "g");
        }
        rig.wait_until("s", |session| session["turn"] == 2 && session["state"] == "idle");
        assert!(log(&rig).starts_with(&sound) && log(&rig) == fs::read_to_string(&path).unwrap());
        assert_eq!(rig.results("s")[0]["subtype"], if is_killed { "error" } else { "success" });
    }
}

#[test]
fn with_no_mirror_only_the_bad_line_is_lost_and_the_log_says_so() {
    let rig = Rig::new();
    let (path, mut before) = stopped_session(&rig);
    let last = before.lines().count() - 1;
    // A bisection reads few of the lines, so the host meets the others first.
    for number in [3, 8, 13, last] {
        lose_the_mirror(&rig);
        overwrite(&path, line_starts(&fs::read_to_string(&path).unwrap())[number] + 1, b'#');
        rig.wait_until("s", |session| session["link"] == "up");
        let mut follower = rig.spawn(&["log", "s", "--follow", "--json"]);
        follower.until(|event| event["seq"] == last + 1);
        let after = log(&rig);
        let changed: Vec<_> = before.lines().zip(after.lines()).filter(|(old, new)| old != new).collect();
        assert!(matches!(changed[..], [(_, notice)] if notice.contains("damaged")), "line {number}: {changed:?}");
        // The notice has to fit the damaged line's room, so it gets its `uuid` as it is read.
        assert_eq!(after.as_bytes(), SdkFields::default().complete(fs::read(&path).unwrap()));
        assert!(rig.session("s")["trouble"].is_null());
        before = after;
    }
    rig.run(&["send", "s", "four"]).ok();
}

#[test]
fn with_no_mirror_a_bad_newline_or_first_line_loses_nothing() {
    let rig = Rig::new();
    let (path, sound) = stopped_session(&rig);
    for offset in [middle_line(&sound) - 1, sound.len() - 1, 0] {
        lose_the_mirror(&rig);
        overwrite(&path, offset, b'#');
        rig.wait_until("s", |session| session["link"] == "up");
        rig.run(&["stop", "s"]).ok();
        let mended = fs::read_to_string(&path).unwrap();
        // A first line that is made anew has the time of the second.
        assert!(mended.lines().skip(1).take(sound.lines().count() - 1).eq(sound.lines().skip(1)), "{offset}");
        assert!(mended.starts_with(&sound[..sound.find("\"at\":").unwrap()]), "{offset}");
    }
}

#[test]
fn with_no_mirror_a_journal_that_is_cut_short_or_gone_says_so_and_goes_on() {
    let damages: [fn(&Path, &str); 2] =
        [|path, sound| fs::write(path, &sound[..sound.len() / 2]).unwrap(), |path, _| fs::remove_file(path).unwrap()];
    for damage in damages {
        let rig = Rig::new();
        let (path, sound) = stopped_session(&rig);
        lose_the_mirror(&rig);
        damage(&path, &sound);
        rig.wait_until("s", |session| session["link"] == "up");
        rig.run(&["send", "s", "four"]).ok();
        assert_eq!(log(&rig).matches("lost its events from here").count(), 1);
    }
}
