//! Serves a scenario as a mock model, for watching a real agent by hand.
//!
//! `cargo run --example mock -- scenarios/files/say.toml claude /var/tmp/home` prints the exports
//! to paste into another shell, and serves until it is killed. `GET /requests` shows what the agent sent.

use std::error::Error;
use std::process::ExitCode;
use std::{env, fs, path, thread};

use drover_protocol::config::scenario::Scenario;
use drover_scenarios::mock::MockModel;

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let [file, agent, home] = args.as_slice() else {
        eprintln!("usage: mock SCENARIO AGENT HOME");
        return ExitCode::from(2);
    };
    match start(file, agent, home) {
        Ok(_serving) => loop {
            thread::park();
        },
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn start(file: &str, agent: &str, home: &str) -> Result<MockModel, Box<dyn Error>> {
    let bytes = fs::read(file).map_err(|cause| format!("can't read {file}: {cause}"))?;
    let mock = MockModel::start(Scenario::parse(file, &bytes)?)?;
    let home = path::absolute(home)?;
    fs::create_dir_all(&home)?;
    let mut exports = mock.configure(agent, &home)?;
    exports.insert("HOME".into(), home.to_string_lossy().into_owned());
    for (name, value) in exports {
        println!("export {name}={}", shlex::try_quote(&value)?);
    }
    println!("# serving {}", mock.url());
    Ok(mock)
}
