//! `host use`, and what `local` means on each laptop.

use drover_scenarios::sshd::Sshd;
use serde_json::{Value, json};

use super::status;
use crate::access::add_target;
use crate::lanes::{at_home, lane, run_with, with_repo};
use crate::rig::Rig;

fn machines_of_sessions(rig: &Rig) -> Value {
    rig.sessions().iter().map(|session| session["machine"].clone()).collect()
}

#[test]
#[ignore = "needs sshd"]
fn each_laptop_is_local_to_itself() {
    let first = Rig::new().with_hub();
    let mut second = with_repo(Rig::new());
    let config = first.hub().sshd.ssh_config();
    let join = ["host", "use", Sshd::DEST, "--ssh-config", config.to_str().unwrap(), "--json"];
    assert!(second.run(&join).fails(2, "usage").contains("no host lives on"));
    first.run(&["host", "move", "hub"]).ok();
    second.run(&["profile", "add", "own", "fake"]).ok();
    add_target(&second, &["forge", "--tool", "gh", "--no-check"], "its-own-token").ok();
    second.run(&join).ok();
    assert_eq!(status(&second)["machine"], "hub");

    run_with(&first, "one", &[], &["touch first"]).ok();
    second.env.insert("FLOCK".into(), "second".into());
    run_with(&second, "two", &[], &["echo $FLOCK > ~/seen"]).ok();
    assert!(first.project().join("first").exists() && at_home(&second, "cat ~/seen") == "second");
    let [name_of_second, name_of_first] =
        [machines_of_sessions(&first)[1].clone(), machines_of_sessions(&second)[0].clone()];
    assert!(name_of_first != "local" && name_of_second != "local" && name_of_first != name_of_second);
    assert_eq!(
        [machines_of_sessions(&first), machines_of_sessions(&second)],
        [json!(["local", name_of_second]), json!([name_of_first, "local"])]
    );
    let listed = second.run(&["machine", "ls", "--json"]).ok().json();
    assert_eq!(listed.iter().find(|machine| machine["name"] == name_of_first).unwrap()["transport"], "laptop");
    second.run(&["run", "fake", "hi", "--on", name_of_first.as_str().unwrap(), "--name", "three"]).ok();
    assert_eq!(first.session("three")["machine"], "local");

    second.machine = "hub";
    lane(&second, "four", &["echo herd > README"]);
    first.run(&["land", "four", "-m", "Rename"]).ok();
    assert_eq!(at_home(&second, "cat README"), "herd");
    std::fs::write(second.path("flow.toml"), "version = 1\nstep = [{ name = 'a', on = 'local', run = 'touch ran' }]")
        .unwrap();
    second.run(&["workflow", "run", "../flow.toml"]).ok();
    assert!(second.project().join("ran").exists());
    add_target(&second, &["forge", "--tool", "gh", "--no-check"], "a-shared-token").ok();
    assert_eq!(first.run(&["target", "ls", "--json"]).ok().json()[0]["machine"], name_of_second);

    second.run(&["host", "move", "local", "--json"]).fails(1, "forbidden");
    first.run(&["host", "use", "local", "--json"]).fails(1, "in_use");
    second.run(&["host", "use", "local"]).ok();
    assert_eq!(second.run(&["profile", "ls", "--json"]).ok().json()[0]["name"], "own");
    assert_eq!(at_home(&second, "grep -rh . ../state/secrets | sort | xargs"), "a-shared-token its-own-token");
}
