//! One fault at a time at a chosen moment, and in `chaos` many at random.

mod chaos;
mod deleted;
mod disk;
mod host;
mod inner_host;
mod journal;
mod left_working;
mod link;
mod machine;
mod private_file;
mod sockets;
mod upgrade;
