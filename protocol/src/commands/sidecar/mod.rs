//! The inputs and outputs of the sidecar's commands.

mod access;
mod agents;
mod backups;
mod conversations;
mod jobs;
mod lanes;
mod link;
mod logs;
mod sessions;

pub use self::access::*;
pub use self::agents::*;
pub use self::backups::*;
pub use self::conversations::*;
pub use self::jobs::*;
pub use self::lanes::*;
pub use self::link::*;
pub use self::logs::*;
pub use self::sessions::*;
