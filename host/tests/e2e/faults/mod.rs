//! One fault at a time at a chosen moment, and in `chaos` many at random.

mod chaos;
mod disk;
mod host;
mod link;
mod machine;
mod upgrade;
