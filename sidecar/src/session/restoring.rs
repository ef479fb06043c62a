//! What a removed session's journal gets when the session is brought back.

use drover_protocol::Millis;
use drover_protocol::domain::lane::Lane;
use drover_protocol::domain::state::Hold;
use drover_protocol::session::event::{Body, System};

use super::Stored;
use super::encoder::JournalEncoder;

/// Returns the lines to append. The session is stopped, so that no prompt of a week ago runs by itself.
pub fn restore(stored: &mut Stored, name: &str, lane: &Lane, now: Millis) -> Vec<u8> {
    name.clone_into(&mut stored.config.name);
    let mut encoder = JournalEncoder::new(stored.config.session_id.clone(), std::mem::take(&mut stored.ledger), now);
    write_return(&mut encoder, name, Some(&lane.branch));
    let hold = Some(Hold::Stopped);
    encoder.state.summary.hold = hold;
    encoder.write(Body::System(System::State { state: encoder.state.summary.state(), hold, command_id: None }));
    let lines = encoder.take();
    stored.ledger = encoder.state;
    lines
}

/// `branch` is what the lane's branch is called now.
pub(super) fn write_return(encoder: &mut JournalEncoder, name: &str, branch: Option<&str>) {
    encoder.write(Body::System(System::Restored { name: name.to_owned() }));
    if let Some((earlier, branch)) = encoder.state.summary.lane.clone().zip(branch)
        && earlier.branch != branch
    {
        let text = format!("Your branch {} is called {branch} now.", earlier.branch);
        encoder.write(Body::System(System::Lane(Lane { branch: branch.to_owned(), ..earlier })));
        encoder.write(Body::System(System::Note { topic: "restore".to_owned(), text }));
    }
}
