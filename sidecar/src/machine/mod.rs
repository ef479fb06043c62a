//! What the sidecar finds out about the machine that it runs on.

pub mod accounts;
pub mod binaries;
pub mod detect;
pub mod folder_env;
pub mod hooks;
pub mod inspect;
pub mod login;
pub mod logout;
pub mod programs;
pub mod settings_file;
pub mod skills;
pub mod state_folder;
