//! Past a stated limit comes a refusal, within a memory cap, and work goes on.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use crate::rig::{Rig, Running};

/// Every process of the rig inherits it. It is less than the input.
const CAP: &str = "ulimit -d 300000";
const ENDLESS_MIB: usize = 400;

pub fn capped(rig: &Rig, args: &[&str], stdin: Stdio) -> Running {
    let mut command = rig.command_after(&[], CAP, args);
    command.stdin(stdin);
    Running::start(command)
}

#[test]
fn a_wire_refuses_a_long_or_a_deep_line_and_goes_on() {
    let rig = Rig::new();
    for (wire, command) in [("sidecar", "agents"), ("api", "run")] {
        let mut running = capped(&rig, &[wire], Stdio::piped());
        let stdin = running.child.stdin.as_mut().unwrap();
        (0..ENDLESS_MIB).for_each(|_| stdin.write_all(&[b'x'; 1 << 20]).unwrap());
        let refusal = running.until(|line| line["type"] == "reply");
        assert!(refusal["error"]["message"].as_str().unwrap().contains("longer than 64 MiB"), "{refusal}");
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        running.write(&format!("\n{{\"id\":\"deep\",\"command\":\"{command}\",\"manifests\":{deep}}}"));
        let refusal = running.next_json();
        assert!(refusal["error"]["message"].as_str().unwrap().contains("more than 128 deep"), "{refusal}");
        running.write(r#"{"id":"next","command":"frolic"}"#);
        assert_eq!(running.next_json()["id"], "next");
    }
}

#[test]
fn an_endless_file_is_refused() {
    let rig = Rig::new();
    let cases: [(&[&str], &str); 3] = [
        (&["hi", "--attach", "/dev/zero"], "20 MiB"),
        (&["hi", "--scenario", "/dev/zero"], "16 MiB"),
        (&["-"], "64 MiB"),
    ];
    for (args, limit) in cases {
        let running =
            capped(&rig, &[&["run", "fake", "--json"], args].concat(), File::open("/dev/zero").unwrap().into());
        assert!(running.finish().fails(1, "too_large").contains(limit));
    }
}

#[test]
fn an_attachment_at_the_limit_arrives() {
    let rig = Rig::new();
    let content: Vec<u8> = (0..20 << 20).map(|index: u32| (index % 251) as u8).collect();
    std::fs::write(rig.project().join("flock.bin"), &content).unwrap();
    let run = rig.run(&["run", "fake", "hi", "--attach", "flock.bin", "--json"]).ok().json();
    let saved =
        run.iter().find_map(|event| event["message"]["content"][1]["text"].as_str()?.strip_prefix("Attached file: "));
    assert!(std::fs::read(saved.unwrap()).unwrap() == content);
}

#[test]
fn an_agents_long_or_deep_line_is_a_notice() {
    let rig = Rig::new();
    let print = |bytes: usize, letter: char| {
        format!("{{ run = \"(head -c {bytes} /dev/zero | tr '\\\\0' '{letter}'; echo) > /proc/$PPID/fd/1\" }}")
    };
    let scenario =
        rig.scenario("s", &[&format!("{}, {}, {{ say = 'on' }}", print(ENDLESS_MIB << 20, 'x'), print(100_000, '['))]);
    let run =
        capped(&rig, &["run", "fake", "go", "--mode", "full", "--scenario", &scenario], Stdio::null()).finish().ok();
    assert!(run.stdout.contains("longer than 64 MiB") && run.stdout.contains("more than 128 deep"), "{}", run.stdout);
}
