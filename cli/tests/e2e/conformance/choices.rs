use drover_protocol::domain::agent::Flag;
use serde_json::Value;

use super::bench::Bench;

fn effort_in(heard: &Value) -> Value {
    let places = ["/output_config/effort", "/reasoning/effort", "/reasoning_effort"];
    places.iter().find_map(|place| heard.pointer(place)).cloned().unwrap_or_default()
}

pub fn effort(bench: &Bench) {
    assert_eq!(effort_in(&bench.mock.requests()[0]), "high");
    bench.run(&["set", "s", "--effort", "low"]).ok();
    bench.send("s", &["Say more."]);
    assert_eq!(effort_in(&bench.heard()), "low");
}

pub fn no_effort(bench: &Bench) {
    bench.refuses(Flag::TakesEffort, bench.run(&["set", "s", "--effort", "high"]));
    bench.refuses(Flag::TakesEffort, bench.run_there(&["run", bench.agent, "Say hello.", "--effort", "high"]));
}

/// The last of the listed models, taken mid-session and kept over a restart.
pub fn model(bench: &Bench) {
    let models = bench.run_there(&["agent", "models", bench.agent]).ok().json();
    assert!(models.len() > 1, "{models:?}");
    let id = models.last().unwrap()["id"].as_str().unwrap();
    bench.send("s", &["Say hello."]);
    let (before, own_name) = (bench.heard()["model"].clone(), bench.rig.session("s")["model"].clone());
    bench.run(&["set", "s", "--model", id]).ok();
    for is_restarted in [false, true] {
        if is_restarted {
            bench.run(&["stop", "s"]).ok();
        }
        bench.send("s", &["Say more."]);
        let (heard, family) =
            (bench.heard()["model"].clone(), id.split('(').next().unwrap().rsplit('/').next().unwrap());
        assert!(heard != before && heard.as_str().unwrap().contains(family), "{id}: from {before} to {heard}");
    }
    bench.run(&["set", "s", "--model", own_name.as_str().unwrap()]).ok();
    bench.send("s", &["Say hello."]);
    assert_eq!((&bench.heard()["model"], bench.heard_of(["Say more."])), (&before, [true]));
}

pub fn no_models(bench: &Bench) {
    bench.refuses(Flag::ListsModels, bench.run_there(&["agent", "models", bench.agent]));
}
