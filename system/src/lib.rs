//! Files, sockets, processes and pipes. All of drover's platform code is here.

pub mod clock;
pub mod detached;
pub mod duplex;
pub mod files;
pub mod folder;
pub mod hash;
pub mod home;
pub mod identity;
pub mod job;
pub mod log;
mod platform;
pub mod process;
pub mod pty;
pub mod socket;
