//! Files, sockets, processes, pipes and logs. All of drover's platform code is here.
//!
//! The three main types are [`duplex::Duplex`], one end of a connection between two of drover's processes;
//! [`process::SessionProcesses`], which finds and ends all that a session has started; and [`log::LogFile`].

pub mod clock;
mod compression;
pub mod detached;
pub mod duplex;
pub mod files;
pub mod folder;
pub mod folder_watch;
pub mod hash;
pub mod home;
pub mod identity;
pub mod job;
pub mod limits;
pub mod log;
mod platform;
pub mod process;
pub mod pty;
pub mod socket;
