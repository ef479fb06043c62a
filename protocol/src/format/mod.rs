//! Text formats and their limits: JSON, TOML, lines, and the masking of secrets.

pub mod json;
pub mod limits;
pub mod lines;
pub mod mask;
pub mod toml_file;
