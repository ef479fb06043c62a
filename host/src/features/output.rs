//! What goes to a client. Its commands share one queue, and no line is ever cut by another.

use tokio::sync::mpsc;

pub enum Output {
    /// Whole lines, or none.
    Lines(Vec<u8>),
    /// One very long line, which is read as it is written.
    Parts(mpsc::Receiver<Vec<u8>>),
}
