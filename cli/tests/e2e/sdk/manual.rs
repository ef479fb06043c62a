//! The examples of docs/sdk.md.

use super::*;

#[test]
#[ignore = "needs sshd, the pinned agents and the SDKs"]
fn the_examples_of_the_manual_work() {
    let manual = fs::read_to_string(repository().join("docs/sdk.md")).unwrap();
    let blocks: Vec<(&str, &str)> =
        manual.split("```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap()).collect();
    let block_of = |kind: &str| blocks.iter().find(|(other, _)| *other == kind).unwrap().1;
    let (rig, mock) = Rig::with_agent("codex", "openssh", Scenario::parse("", block_of("toml").as_bytes()).unwrap());
    fs::create_dir_all(rig.path("box/home/src/app")).unwrap();
    std::os::unix::fs::symlink(repository().join("target/sdks/node_modules"), rig.project().join("node_modules"))
        .unwrap();
    for (_, text) in blocks.iter().filter(|(kind, _)| *kind != "sh") {
        let name = text.lines().next().unwrap().trim_start_matches(['#', '/', ' ']);
        fs::write(rig.project().join(name), text).unwrap();
    }
    // The first one installs things and adds the box, which the rig has done.
    let scripts = blocks.iter().filter(|(kind, _)| *kind == "sh").skip(1);
    let mut shell = with_sdks(&rig, "sh");
    shell.args(["-ec", &scripts.map(|(_, text)| *text).collect::<String>()]);
    let ran = Running::start(shell).finish().ok();
    assert_eq!(ran.stdout.matches("The report is written.").count(), 2, "{}", ran.stdout);
    assert!(ran.stderr.contains("Ran 1 test"), "{}", ran.stderr);
    assert!(rig.path("box/home/src/app/REPORT.md").exists());
    assert!(mock.requests().iter().any(|request| request.to_string().contains("Login is slow")));
}
