//! The scenarios that show whether a version of an agent can be trusted with work.

use drover_protocol::domain::agent::Flag;

pub struct CoreCase {
    pub name: &'static str,
    /// The case is played only on an agent that claims this.
    pub flag: Flag,
    /// Each scenario's file name and text.
    pub scenarios: &'static [(&'static str, &'static str)],
}

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../files/", $name)))),*] };
}

pub const CORE_CASES: [CoreCase; 5] = [
    CoreCase { name: "turns", flag: Flag::Structured, scenarios: files!["say.toml"] },
    CoreCase { name: "asks", flag: Flag::CanAsk, scenarios: files!["command.toml", "write.toml"] },
    CoreCase { name: "denials", flag: Flag::CanAsk, scenarios: files!["deny.toml"] },
    CoreCase { name: "interrupt", flag: Flag::Structured, scenarios: files!["interrupt.toml", "interrupt-ask.toml"] },
    CoreCase { name: "resume", flag: Flag::CanResume, scenarios: files!["resume.toml"] },
];
