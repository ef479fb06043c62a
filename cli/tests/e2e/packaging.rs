//! What an archive carries beside the binaries.

use std::fs;
use std::process::Command;

use crate::rig::Rig;

#[test]
fn bash_completes_commands_and_flags() {
    let rig = Rig::new();
    let script = rig.run(&["completions", "bash"]).ok().stdout;
    let complete = |words: &str| {
        let press_tab = format!(
            "COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             _drover drover \"${{COMP_WORDS[COMP_CWORD]}}\" ''; echo \"${{COMPREPLY[@]}}\""
        );
        fs::write(rig.path("tab"), format!("{script}\n{press_tab}")).unwrap();
        String::from_utf8(Command::new("bash").arg(rig.path("tab")).output().unwrap().stdout).unwrap()
    };
    assert_eq!([complete("drover mach"), complete("drover machine add --v")], ["machine\n", "--via\n"]);
}

#[test]
fn each_command_has_a_man_page() {
    let rig = Rig::new();
    rig.run(&["man-pages", "man1"]).ok();
    assert!(fs::read_to_string(rig.project().join("man1/drover-machine-add.1")).unwrap().contains(r"\-\-via"));
}
