//! The fake agent: plays a scenario with no model. It is a real process, so it can change files,
//! hang and crash.

mod listening;
mod mcp;
mod steps;
mod tools;
mod wire;

use std::collections::VecDeque;
use std::time::Duration;

use drover_capabilities::Access;
use drover_protocol::config::scenario::{Scenario, Step};
use drover_protocol::domain::agent::Capabilities;
use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::mcp::McpServers;
use drover_protocol::session::event::Body;
use drover_providers::fake::{FromAgent, ToAgent};

use self::wire::Wire;

/// Why a turn ends before its last step.
enum Halt {
    Interrupted,
    Failed(String),
    /// A step has sent the result.
    Ended(Box<Body>),
    StdinClosed,
}

struct Player {
    wire: Wire,
    access: Access,
    pace: Duration,
    written: u64,
    /// What the user has added to the running turn.
    steers: VecDeque<String>,
    answers: VecDeque<Decision>,
    /// How many asks were emitted whose answers no step has waited for yet.
    open_asks: usize,
    /// The answer that an `if` step tests.
    last_answer: String,
    mcp_servers: McpServers,
    flags: Capabilities,
}

pub async fn run() {
    let mut wire = Wire::open();
    let Some(ToAgent::Setup { conversation, access, scenario, earlier_turns, mcp_servers, flags }) =
        wire.incoming.recv().await
    else {
        return;
    };
    wire.send(&FromAgent::Ready { conversation });

    let mut player = Player {
        wire,
        access,
        pace: Duration::ZERO,
        written: 0,
        steers: VecDeque::new(),
        answers: VecDeque::new(),
        open_asks: 0,
        last_answer: String::new(),
        mcp_servers,
        flags,
    };
    let mut nth = earlier_turns as usize;
    loop {
        player.wire.flush();
        let prompt = match player.wire.incoming.recv().await {
            Some(ToAgent::Prompt(prompt)) => prompt,
            // The steer came after its turn had ended, so the next turn gets it.
            Some(ToAgent::Steer(late)) => {
                player.steers.push_back(late);
                continue;
            }
            Some(_) => continue,
            None => return,
        };
        let ending = match player.play(&steps_for(scenario.as_deref(), &prompt, nth)).await {
            Ok(()) => FromAgent::Done { read: prompt.split_whitespace().count() as u64, written: player.written },
            Err(Halt::Interrupted) => FromAgent::Interrupted {},
            Err(Halt::Failed(message)) => FromAgent::Failed(message),
            Err(Halt::Ended(result)) => FromAgent::Event(result),
            Err(Halt::StdinClosed) => return,
        };
        player.wire.send(&ending);
        nth += 1;
    }
}

/// Past a scenario's end, or without one, the agent repeats what it was told.
fn steps_for(scenario: Option<&Scenario>, prompt: &str, nth: usize) -> Vec<Step> {
    match scenario.and_then(|scenario| scenario.turn_for(prompt, nth)) {
        Some(turn) => turn.steps.clone(),
        None => vec![
            Step::Think("No script covers this, so I'll echo it.".into()),
            Step::Say(format!("You said: {prompt}")),
        ],
    }
}
