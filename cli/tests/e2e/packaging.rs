//! What an archive carries beside the binaries, and the files of a release.

use std::fs;
use std::process::Command;

use crate::lanes::sh;
use crate::rig::{Finished, Rig, Running, repository};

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

/// A release in the folder "release", whose `drover` is a script.
fn with_release() -> Rig {
    let rig = Rig::new();
    rig.put_program("tree/bin/drover", "echo drover 9.9.9");
    let archives = "for platform in x86_64-linux aarch64-linux x86_64-macos aarch64-macos; do name=drover-9.9.9-$platform
        cp -R tree $name; mkdir -p $name/share; echo $platform > $name/share/platform; tar -czf release/$name.tar.gz $name; done";
    let files = repository().join("scripts/release-files");
    sh(
        &rig,
        rig.path(""),
        &format!("mkdir release; {archives}; {files:?} release 9.9.9 https://example.com file://$PWD/release"),
    );
    rig
}

fn install(rig: &Rig, args: &[&str]) -> Finished {
    let mut command = Command::new("sh");
    command.arg(rig.path("release/install.sh")).args(args).env("HOME", rig.path("home")).current_dir(rig.path(""));
    Running::start(command).finish()
}

#[test]
#[ignore = "needs curl"]
fn the_install_script_takes_this_platforms_archive_if_its_hash_is_right() {
    let (rig, platform) = (with_release(), format!("{}-linux", std::env::consts::ARCH));
    assert!(install(&rig, &[]).ok().stdout.contains("installed drover 9.9.9"));
    install(&rig, &["a prefix"]).ok();
    for prefix in ["home/.local", "a prefix"] {
        assert_eq!(fs::read_to_string(rig.path(prefix).join("share/platform")).unwrap().trim(), platform);
    }
    assert!(install(&rig, &["--prefix=x"]).exits(1).stderr.contains("the only argument"));

    sh(&rig, rig.path("release"), &format!("echo >> drover-9.9.9-{platform}.tar.gz"));
    assert!(install(&rig, &["other"]).exits(1).stderr.contains("wrong hash"));
    assert!(!rig.path("other/bin/drover").exists());
}

#[test]
fn the_formula_has_the_hash_of_each_archive_below_its_address() {
    let rig = with_release();
    let formula = fs::read_to_string(rig.path("release/drover.rb")).unwrap();
    let sums = sh(&rig, rig.path("release"), "sha256sum --check --quiet SHA256SUMS && grep tar.gz SHA256SUMS");
    for (hash, archive) in sums.lines().map(|line| line.split_once("  ").unwrap()) {
        assert!(formula.contains(&format!("/release/{archive}\"\n      sha256 \"{hash}\"")), "{formula}");
    }
    assert!(sums.lines().count() == 4 && !formula.contains('@'), "{formula}");
}
