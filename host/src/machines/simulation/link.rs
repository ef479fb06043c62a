//! A connection: two pipes that deliver any number of bytes at a time, and may stop at any byte.

use drover_protocol::format::lines::LineSplitter;
use drover_protocol::wire::frame::Frame;
use drover_protocol::wire::mux::Mux;
use fastrand::Rng;
use serde::de::DeserializeOwned;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Condition {
    #[default]
    Open,
    /// Carries nothing, not even a hang-up.
    Silent,
    /// Each end reads what is left, and then the hang-up.
    Closed,
}

#[derive(Default)]
pub struct Link {
    pub condition: Condition,
    pub to_host: Vec<u8>,
    pub to_box: Vec<u8>,
}

impl Link {
    pub fn close(&mut self, rng: &mut Rng) {
        if self.condition == Condition::Open {
            self.condition = Condition::Closed;
            tear(&mut self.to_host, rng);
            tear(&mut self.to_box, rng);
        }
    }

    pub fn silence(&mut self) {
        *self = Self { condition: Condition::Silent, ..Self::default() };
    }
}

/// Loses the bytes from any one on.
pub fn tear(bytes: &mut Vec<u8>, rng: &mut Rng) {
    bytes.truncate(rng.usize(..=bytes.len()));
}

pub fn read_some(pipe: &mut Vec<u8>, lines: &mut LineSplitter, rng: &mut Rng) {
    let count = if rng.bool() { pipe.len() } else { rng.usize(..=pipe.len()) };
    lines.push(&pipe[..count]);
    pipe.drain(..count);
}

#[derive(Default)]
pub struct End {
    pub mux: Mux,
    pub lines: LineSplitter,
}

impl End {
    pub fn take<N: DeserializeOwned>(&mut self) -> Option<Frame<N>> {
        loop {
            if let Some(frame) = self.mux.receive(self.lines.next_line()?.unwrap()) {
                return Some(frame);
            }
        }
    }

    /// Returns whether there was anything to write.
    pub fn write(&mut self, condition: Condition, pipe: &mut Vec<u8>) -> bool {
        let mut bytes = Vec::new();
        self.mux.transmit(&mut bytes);
        if condition == Condition::Open {
            pipe.extend_from_slice(&bytes);
        }
        !bytes.is_empty()
    }
}
