//! Finding words in transcripts.

use crate::lanes::sh;
use crate::rig::Rig;

fn found(rig: &Rig, args: &[&str]) -> Vec<String> {
    let hits = rig.run(&[&["search", "--json"], args].concat()).ok().json();
    hits.iter().map(|hit| format!("{}: {}", hit["name"].as_str().unwrap(), hit["text"].as_str().unwrap())).collect()
}

#[test]
#[ignore = "needs sshd"]
fn prompts_answers_and_outputs_are_found_with_no_link() {
    let rig = Rig::on("openssh");
    rig.start_fake("ewe", "full", &["{ run = 'echo src/Fle${e}ece_count.rs:12' }, { say = '羊の毛 is Äußerst fine' }"]);
    rig.run(&["wait", "ewe"]).ok();
    rig.start_fake("ram", "full", &["{ say = 'fine wool' }"]);
    rig.run(&["wait", "ram"]).ok();
    assert_eq!(found(&rig, &["fine"]), ["ram: fine wool", "ewe: 羊の毛 is Äußerst fine"]);
    rig.run(&["send", "ram", "count the lambs"]).ok();
    rig.cut_off();
    rig.kill_host();

    assert_eq!(found(&rig, &["fleece_COUNT.rs"]), ["ewe: src/Fleece_count.rs:12"]);
    assert_eq!(found(&rig, &["lambs", "count"]), ["ram: You said: count the lambs", "ram: count the lambs"]);
    for (args, count) in [
        (&["羊"][..], 1),
        (&["äußerst"], 1),
        (&["\"wool fine\""], 0),
        (&["wool fine"], 1),
        (&["fine", "--in", "ewe"], 1),
        (&["fine", "--limit", "1"], 1),
        (&["fine OR * \" NEAR("], 0),
    ] {
        assert_eq!(found(&rig, args).len(), count, "{args:?}");
    }
    assert!(rig.run(&["search", "fine", "--limit", "1"]).ok().stderr.contains("more than 1 hits"));
    rig.run(&["search", " ", "--json"]).fails(2, "usage");
}

#[test]
fn the_index_holds_no_secret_and_no_removed_session() {
    let rig = Rig::new();
    let token = format!("ghp_{}", "a1".repeat(18));
    rig.run(&["run", "fake", &format!("shibboleth {token}"), "--name", "s"]).ok();
    assert_eq!([found(&rig, &["shibboleth"]).len(), found(&rig, &[&token]).len()], [2, 0]);
    rig.run(&["rm", "s"]).ok();
    assert_eq!(found(&rig, &["shibboleth"]), [""; 0]);
    rig.run(&["shutdown"]).ok();
    let mirror = rusqlite::Connection::open(rig.path("state/mirror.db")).unwrap();
    let left = "SELECT (SELECT count(*) FROM passages) + (SELECT count(*) FROM passage_index('shibboleth'))";
    assert_eq!(mirror.query_row(left, [], |row| row.get(0)), Ok(0));
}

#[test]
fn a_lost_mirror_is_indexed_again() {
    let rig = Rig::new();
    rig.run(&["run", "fake", "shibboleth", "--name", "s"]).ok();
    let before = found(&rig, &["shibboleth"]);
    rig.kill_host();
    sh(&rig, rig.path("state"), "rm mirror.db*");
    rig.run(&["log", "s"]).ok();
    assert_eq!((found(&rig, &["shibboleth"]), before.len()), (before, 2));
}
