//! The stated limits. Past one, the user gets a refusal or a notice, and the session goes on.

/// The longest line that an agent, a sidecar or a client may send.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// The largest attachment.
pub const MAX_ATTACHMENT_BYTES: usize = 20 << 20;

/// The deepest JSON that an agent or a client may send.
pub const MAX_NESTING: usize = 128;

/// The largest scenario or manifest.
pub const MAX_TOML_BYTES: usize = 16 << 20;
