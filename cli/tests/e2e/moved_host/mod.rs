//! A host that lives on a box, over real sshd.

mod away;
mod laptop;
mod moving;
mod second_laptop;
mod service;

use serde_json::Value;

use crate::rig::Rig;

fn status(rig: &Rig) -> Value {
    rig.run(&["host", "status", "--json"]).ok().json().remove(0)
}

/// Runs a command as the hub's user, with the host there. It needs no laptop.
fn on_hub(rig: &Rig, args: &[&str]) -> crate::rig::Running {
    let mut command = std::process::Command::new("env");
    command.args(rig.hub().stranger.prefix()).arg(rig.on_hub(".drover/host/start")).args(args);
    command.env_clear().env("HOME", rig.on_hub("")).stdin(std::process::Stdio::piped());
    crate::rig::Running::start(command)
}

/// Waits, on the hub, until the session or the run with this name looks like that.
fn wait_on_hub(rig: &Rig, name: &str, is_so: impl Fn(&Value) -> bool) -> Value {
    let mut api = on_hub(rig, &["api"]);
    api.write(r#"{"id":"1","command":"subscribe"}"#);
    loop {
        let note = api.next_json();
        let listed = ["sessions", "machines", "workflows"].map(|list| note[list].as_array());
        let mut views =
            listed.into_iter().flatten().flatten().chain([&note["session"], &note["machine"], &note["run"]]);
        if let Some(view) = views.find(|view| view["name"] == name && is_so(view)) {
            return view.clone();
        }
    }
}

/// Kills every process of the laptop, and waits until the host has noticed.
fn shut_the_laptop(rig: &Rig) {
    rig.switch_off("laptop");
    wait_on_hub(rig, "local", |machine| machine["link"] == "down");
}
