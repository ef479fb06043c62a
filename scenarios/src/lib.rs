//! Mock model APIs, and a runner that plays one scenario on any agent.

pub mod mock;
pub mod sshd;
