//! `exec`, `shell`, `open`, and the forms of `diff`.

use std::process::Stdio;

use serde_json::json;

use crate::lanes::{lane, with_repo};
use crate::rig::{Rig, Running, Terminal};

fn exec_passes_words_streams_and_the_exit_code(place: &str) {
    let rig = with_repo(Rig::on(place));
    let folder = lane(&rig, "s", &["true"]);
    let script = r#"pwd; printf '%s|' "$@"; cat; echo oops >&2; exit 7"#;
    let mut running = rig.spawn_piped(&["exec", "s", "--", "sh", "-c", script, "sh", "a b", "$(id)", "--json"]);
    running.write("fed");
    let done = running.finish().exits(7);
    assert_eq!([done.stdout, done.stderr], [format!("{}\na b|$(id)|--json|fed\n", folder.display()), "oops\n".into()]);
    let as_json = rig.run(&["exec", "--json", "s", "cat", "README"]).ok().json();
    assert_eq!(as_json, [json!({"exit_code": 0, "stdout": "a flock\n", "stderr": ""})]);
    assert!(rig.run(&["exec", "s", "ls | wc"]).exits(127).stderr.contains("drover exec s -- sh -c 'ls | wc'"));

    let bytes: Vec<u8> = (0..3 << 20).map(|at: u32| (at % 251) as u8).collect();
    std::fs::write(rig.path("bytes"), &bytes).unwrap();
    let mut cat = rig.command(&["exec", "s", "cat"]);
    assert!(cat.stdin(std::fs::File::open(rig.path("bytes")).unwrap()).output().unwrap().stdout == bytes);

    let mut command = rig.command(&["exec", "s", "--", "sh", "-c", "sleep 601 & echo begun; wait"]);
    command.stdin(Stdio::piped());
    let mut running = Running::start(command);
    running.next_line();
    let shell = rig.processes_run_as(&["-c", "sleep 601 & echo begun; wait"]).pop().unwrap();
    rig.processes_run_as(&["exec"])[0].signal(rustix::process::Signal::INT);
    running.finish().exits(130);
    shell.wait_for_end();
    rig.processes_run_as(&["601"]).iter().for_each(|process| process.wait_for_end());
}

#[test]
fn exec_runs_in_the_folder() {
    exec_passes_words_streams_and_the_exit_code("local");
}

#[test]
#[ignore = "needs sshd"]
fn exec_runs_in_the_folder_on_a_box() {
    exec_passes_words_streams_and_the_exit_code("openssh");
}

#[test]
#[ignore = "needs sshd and util-linux's script"]
fn a_shell_on_a_box_is_a_terminal_and_says_when_its_link_is_lost() {
    let rig = with_repo(Rig::on("openssh"));
    lane(&rig, "s", &["echo wool > fleece"]);
    let shell = Terminal::run(&rig, &["shell", "s"]).see("a shell in box:").press("cat fleece; stty size\r");
    shell.see("wool").see("30 100").press("exit 5\r").exits(5);
    let shell = Terminal::run(&rig, &["shell", "s"]).press("echo $((6 * 7))\r").see("42");
    rig.cut_off();
    assert!(shell.exits(4).contains("box"));
}

#[test]
#[ignore = "needs sshd"]
fn open_gives_each_editor_the_folder_in_its_own_way() {
    let mut rig = with_repo(Rig::new());
    for name in ["code", "zed", "nano"] {
        rig.put_program(&format!("shared/{name}"), "#!/bin/sh\necho \"${0##*/} ${SSH_CONNECTION:+there} $*\"\n");
    }
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", rig.shared("").display()));
    rig.env.insert("EDITOR".into(), "nano -w".into());
    let near = lane(&rig, "near", &["true"]);
    let rig = rig.with("openssh");
    let far = lane(&rig, "far", &["true"]);
    let (near, far, dest) = (near.display(), far.display(), drover_scenarios::sshd::Sshd::DEST);
    for (args, opened) in [
        ("near", format!("nano  -w {near}")),
        ("far README", format!("nano there -w {far}/README")),
        ("far --editor code", format!("code  --remote ssh-remote+{dest} {far}")),
        ("far --editor zed", format!("zed  ssh://{dest}{far}")),
    ] {
        assert_eq!(
            rig.run(&["open"].into_iter().chain(args.split(' ')).collect::<Vec<_>>()).ok().stdout.trim(),
            opened
        );
    }
    assert!(rig.run(&["open", "near", "--editor", "quill"]).exits(1).stderr.contains("--editor"));
}

#[test]
#[ignore = "needs util-linux's script"]
fn diff_counts_lines_takes_paths_and_pages_on_a_terminal() {
    let mut rig = with_repo(Rig::new());
    lane(&rig, "s", &["mkdir pen; seq 50 > 'pen/é 1.rs'; git mv list roll; sed -i 1d roll; printf '\\0' > blob"]);
    let stat = rig.run(&["diff", "s", "--stat"]).ok().stdout;
    let counts: Vec<&str> = stat.lines().map(|line| line.trim_end_matches(['+', '-', ' '])).collect();
    assert_eq!(counts, ["blob        | binary", "pen/é 1.rs  | 50", "list → roll |  1", "3 files, +50 -1"]);
    for path in ["pen", "*.rs", "./pen/é 1.rs"] {
        assert_eq!(rig.run(&["diff", "s", "--name-only", "--turn", "1", path]).ok().stdout, "pen/é 1.rs\n");
    }
    assert!(rig.run(&["diff", "s", "barn"]).ok().stderr.contains("no changed file fits"));

    rig.env.insert("PAGER".into(), "sed s/^/paged:/".into());
    let is_paged = |path| Terminal::run(&rig, &["diff", "s", path]).exits(0).contains("paged:");
    assert_eq!([is_paged("pen"), is_paged("blob")], [true, false]);
    assert!(!rig.run(&["diff", "s"]).ok().stdout.contains("paged:"));
}
