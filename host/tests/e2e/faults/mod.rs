//! One fault at a time, at a chosen moment.

mod disk;
mod host;
mod link;
mod machine;
mod upgrade;
