//! The inputs and outputs of the host's commands.

mod access;
mod agents;
mod changes;
mod control;
mod conversations;
mod devices;
mod lanes;
mod logs;
mod machines;
mod notify;
mod placement;
mod rescue;
mod schedules;
mod sessions;
mod workflows;

pub use self::access::*;
pub use self::agents::*;
pub use self::changes::*;
pub use self::control::*;
pub use self::conversations::*;
pub use self::devices::*;
pub use self::lanes::*;
pub use self::logs::*;
pub use self::machines::*;
pub use self::notify::*;
pub use self::placement::*;
pub use self::rescue::*;
pub use self::schedules::*;
pub use self::sessions::*;
pub use self::workflows::*;
