//! The things that drover deals with, as plain data: agents, asks, lanes, grants and so on.

pub mod access;
pub mod account;
pub mod agent;
pub mod ask;
pub mod caller_env;
pub mod content;
pub mod conversation;
pub mod device;
pub mod folder;
pub mod job;
pub mod lane;
pub mod log;
pub mod mcp;
pub mod notify;
pub mod queue;
pub mod review;
pub mod sandbox;
pub mod screen;
pub mod setup;
pub mod state;
pub mod turn;
