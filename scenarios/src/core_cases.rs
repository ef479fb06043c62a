//! The scenarios that show whether a version of an agent can be trusted with work.

use drover_protocol::domain::agent::Flag;

pub struct CoreCase {
    pub name: &'static str,
    /// The flag that it puts to the test.
    pub flag: Flag,
    /// Each scenario's file name and text.
    pub scenarios: &'static [(&'static str, &'static str)],
    /// More of them, for an agent that asks before commands and edits in a folder without git.
    pub with_asks: &'static [(&'static str, &'static str)],
}

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../files/", $name)))),*] };
}

pub const CORE_CASES: [CoreCase; 5] = [
    CoreCase { name: "turns", flag: Flag::Structured, scenarios: files!["say.toml"], with_asks: files![] },
    CoreCase { name: "asks", flag: Flag::CanAsk, scenarios: files![], with_asks: files!["command.toml", "write.toml"] },
    CoreCase { name: "denials", flag: Flag::CanAsk, scenarios: files![], with_asks: files!["deny.toml"] },
    CoreCase {
        name: "interrupt",
        flag: Flag::Structured,
        scenarios: files!["interrupt.toml"],
        with_asks: files!["interrupt-ask.toml"],
    },
    CoreCase {
        name: "resume",
        flag: Flag::CanResume,
        scenarios: files!["remember.toml"],
        with_asks: files!["resume.toml"],
    },
];
