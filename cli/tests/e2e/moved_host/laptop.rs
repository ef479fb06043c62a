//! The laptop, while it is awake.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::{on_hub, status};
use crate::access::{add_target, with_stand_in};
use crate::lanes::{at_home, lane, run_with, sh, with_repo};
use crate::rig::{Rig, Running, Terminal, gate, open, prompts_in, wait_for_file};

fn files_with(rig: &Rig, text: &str) -> String {
    sh(rig, rig.on_hub(""), &format!("grep -rlF -D skip {text} . || true"))
}

#[test]
#[ignore = "needs sshd"]
fn its_sessions_checkouts_and_ports_work_as_before_over_one_connection() {
    let mut rig = with_repo(Rig::new()).with_host_on_hub();
    let knocks = rig.hub().sshd.knocks();
    rig.env.insert("FLOCK".into(), "only-on-the-laptop".into());
    run_with(&rig, "here", &[], &["echo $FLOCK $PWD > seen"]).ok();
    assert_eq!(at_home(&rig, "cat seen; rm seen"), format!("only-on-the-laptop {}", rig.project().display()));
    fs::write(rig.path("flow.toml"), "version = 1\n[[step]]\nname = 'a'\nrun = ['sh', '-c', 'test -n \"$FLOCK\"']")
        .unwrap();
    rig.run(&["workflow", "run", "../flow.toml"]).ok();
    assert_eq!(files_with(&rig, "only-on-the-laptop"), "");
    assert_eq!(rig.run(&["exec", "here", "--", "cat", "README"]).ok().stdout, "a flock\n");

    rig.machine = "hub";
    lane(&rig, "there", &["echo herd > README"]);
    rig.run(&["land", "there", "-m", "Rename"]).ok();
    assert_eq!(at_home(&rig, "cat README"), "herd");

    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut forward = rig.spawn(&["forward", "there", &server.local_addr().unwrap().port().to_string(), "--json"]);
    let address = forward.next_json()["address"].as_str().unwrap().to_owned();
    let mut near = TcpStream::connect(&address).unwrap();
    near.write_all(b"baa").unwrap();
    near.shutdown(std::net::Shutdown::Write).unwrap();
    let (mut far, mut heard) = (server.accept().unwrap().0, String::new());
    far.read_to_string(&mut heard).unwrap();
    far.write_all(b" moo").unwrap();
    drop(far);
    near.read_to_string(&mut heard).unwrap();
    assert_eq!(heard, "baa moo");
    let listener = at_home(&rig, &format!("ss -Hltnp src {address}"));
    assert!(listener.contains(&format!("pid={},", rig.host_on("laptop")[0].pid)), "{listener}");

    Terminal::run(&rig, &["ui"]).shows("there");
    let mut web = rig.spawn(&["web"]);
    let (_, listed) = crate::rig::request(&["-X", "POST", &format!("{}api/list", web.next_line().unwrap())]);
    assert_eq!(listed["sessions"].as_array().unwrap().len(), 2);
    let mut api = rig.api();
    api.write(r#"{"id":"1","command":"session","session":"here"}"#);
    assert_eq!(api.finish().ok().json()[1]["value"]["machine"], "local");
    assert_eq!(rig.hub().sshd.knocks(), knocks);
}

#[test]
#[ignore = "needs sshd"]
fn with_the_box_out_of_reach_its_own_sessions_are_seen_and_driven() {
    let mut rig = Rig::new().with_host_on_hub();
    rig.start_fake("fix-2", "ask", &[r#"{ run = "touch wool" }"#]);
    rig.run(&["wait", "fix-2"]).exits(3);
    rig.run(&["run", "fake", "hi", "--on", "hub", "--name", "fix"]).ok();
    let mut follower = rig.spawn(&["log", "fix", "--follow", "--json"]);
    follower.until(|event| event["type"] == "result");
    rig.hub().sshd.refuse();
    rig.hub().sshd.cut();

    assert!(rig.run(&["host", "status"]).exits(4).stderr.contains("the host on hub is out of reach"));
    let listed = rig.run(&["ls", "--json"]).ok();
    assert!(listed.json().len() == 1 && listed.stderr.contains("only this machine's sessions"), "{listed:?}");
    rig.run(&["allow", "fix-2"]).ok();
    rig.run(&["send", "fix-2", "offline"]).ok();
    rig.run(&["run", "fake", "hi", "--name", "new"]).ok();
    for command in [&["send", "fix", "astray"][..], &["rule", "allow"], &["run", "fake", "hi", "--on", "hub"]] {
        assert!(rig.run(&[command, &["--json"]].concat()).fails(4, "unreachable").contains("host on hub"));
    }

    rig.hub().sshd.admit();
    rig.run(&["host", "connect"]).ok();
    assert_eq!(prompts_in(&rig.journal("fix-2")), ["go", "offline"]);
    assert_eq!(rig.sessions().len(), 3);
    rig.machine = "hub";
    rig.run(&["send", "fix", "back"]).ok();
    assert_eq!(follower.until(|event| event["type"] == "user")["message"]["content"][0]["text"], "back");
}

#[test]
#[ignore = "needs sshd"]
fn a_command_outlasts_a_cut_link_and_runs_once_but_not_its_own_client() {
    let mut rig = with_repo(Rig::new()).with_host_on_hub();
    let [begun, fifo, ran] = ["begun", "fifo", "ran"].map(|name| rig.on_hub(name));
    sh(&rig, rig.on_hub(""), "mkfifo fifo");
    crate::lanes::set_project(&rig, "checks = ['echo >> ~/ran; touch ~/begun; cat ~/fifo']");
    at_home(&rig, "git add .; git commit -qm Checks");
    rig.run(&["trust"]).ok();
    rig.machine = "hub";
    lane(&rig, "s", &["echo herd > README"]);

    let landing = rig.spawn(&["land", "s", "-m", "Rename"]);
    wait_for_file(&begun);
    let check = rig.processes_run_as(&[fifo.to_str().unwrap()]);
    drop(landing);
    assert!(check.iter().all(|process| process.ends_in_time()));

    fs::remove_file(&begun).unwrap();
    let landing = rig.spawn(&["land", "s", "-m", "Again", "--json"]);
    wait_for_file(&begun);
    rig.hub().sshd.cut();
    rig.run(&["host", "connect"]).ok();
    fs::write(&fifo, "").unwrap();
    let landed = landing.finish().ok();
    assert_eq!(landed.json()[0]["commit"], at_home(&rig, "git rev-parse HEAD"));
    assert_eq!(landed.stderr.matches("your message is not used").count(), 1, "{landed:?}");
    assert_eq!((fs::read_to_string(ran).unwrap().len(), at_home(&rig, "cat README")), (2, "herd".into()));
}

#[test]
#[ignore = "needs sshd"]
fn a_warning_that_comes_after_a_cut_is_shown() {
    let mut rig = with_repo(Rig::new()).with_host_on_hub();
    rig.machine = "hub";
    lane(&rig, "s", &["touch fleece; git add .; git -c user.name=a -c user.email=a@example.com commit -qm Fleece"]);
    at_home(&rig, "touch horn; git add .; git commit -qm Horn");
    let hook = r#"mkfifo ~/fifo; hooks=$(git rev-parse --git-path hooks); mkdir -p "$hooks"
        printf '#!/bin/sh\ntouch ~/begun; cat ~/fifo\n' >"$hooks/post-merge"; chmod +x "$hooks/post-merge""#;
    rig.run(&["exec", "s", "--", "sh", "-c", hook]).ok();
    let landing = rig.spawn(&["land", "s", "-m", "Shear", "--json"]);
    wait_for_file(&rig.on_hub("begun"));
    rig.hub().sshd.cut();
    rig.run(&["host", "connect"]).ok();
    fs::write(rig.on_hub("fifo"), "").unwrap();
    let said = landing.finish().ok().stderr;
    assert_eq!(said.matches("your message is not used").count(), 1, "{said}");
}

#[test]
#[ignore = "needs sshd"]
fn a_laptop_that_declines_runs_nothing_for_the_box() {
    let mut rig = Rig::new().with_hub();
    rig.start_fake("s", "full", &[&gate("gate")]);
    rig.run(&["notify", "add", "--command", &format!("touch {}", rig.path("told").display())]).ok();
    rig.run(&["host", "move", "hub", "--no-local"]).ok();
    assert!(rig.run(&["host", "move", "hub", "--json"]).fails(2, "usage").contains("declined"));
    assert_eq!(status(&rig)["may_use_local"], false);
    assert!(rig.run(&["run", "fake", "hi", "--json"]).fails(4, "unreachable").contains("DROVER_HERE=1"));
    on_hub(&rig, &["exec", "s", "--json", "--", "true"]).finish().fails(4, "unreachable");
    rig.run(&["notify", "test", "command", "--json"]).fails(1, "forbidden");
    assert!(!rig.path("told").exists());
    rig.run(&["run", "fake", "hi", "--on", "hub"]).ok();

    rig.env.insert("DROVER_HERE".into(), "1".into());
    open(&rig, "gate");
    rig.run(&["send", "s", "more"]).ok();
    rig.run(&["rule", "allow", "--json"]).fails(2, "usage");
    rig.env.remove("DROVER_HERE");
    rig.run(&["host", "move", "hub", "--yes"]).ok();
    rig.run(&["notify", "test", "command"]).ok();
    assert_eq!(prompts_in(&rig.journal("s")), ["go", "more"]);
}

#[test]
#[ignore = "needs sshd, user namespaces and openssl"]
fn production_is_confirmed_by_the_laptops_os_and_by_no_other() {
    let rig = with_stand_in("gh").with_host_on_hub();
    rig.run(&["shutdown"]).ok();
    let shadow = r#"echo "root:$(openssl passwd -6 bleat-bleat):19000:0:99999:7:::" > ../shadow && mount --bind ../shadow /etc/shadow"#;
    Running::start(rig.command_after(&["USER=root", "unshare", "--map-root-user", "--mount"], shadow, &["ls"]))
        .finish()
        .ok();
    add_target(&rig, &["forge", "--tool", "gh", "--no-check", "--prod"], "seven-sheep-in-a-pen").ok();
    rig.start_fake("s", "full", &[r#"{ run = "gh pr create" }"#]);
    rig.run(&["wait", "s"]).exits(3);
    assert!(on_hub(&rig, &["allow", "s", "--json"]).finish().fails(1, "forbidden").contains("your own laptop"));
    Terminal::run(&rig, &["allow", "s"]).answer("password of root", "moo").exits(1);
    Terminal::run(&rig, &["allow", "s"]).answer("password of root", "bleat-bleat").exits(0);
    rig.run(&["wait", "s"]).ok();
    assert_eq!(
        json!([at_home(&rig, "cat ~/saw"), files_with(&rig, "seven-sheep")]),
        json!(["GH_TOKEN=seven-sheep-in-a-pen", ""])
    );
}
