//! The form in which a binary travels: the smallest that the box can unpack.

use std::io::{self, Write};

use drover_system::hash;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::sidecars::SidecarBinary;

/// A static sidecar is smaller than this, and is compressed well. A whole `drover` is compressed quickly.
const SMALL_BINARY_BYTES: usize = 16 << 20;

/// Only a debug build is larger. It would take longer to compress than to send to a box nearby.
const LARGEST_COMPRESSED_BYTES: usize = 56 << 20;

/// An xz file has the hash of its content within this many bytes of its end.
const XZ_TRAILER_BYTES: usize = 128;

/// The bytes, and what the script calls their form. `known_forms` is the script's list, with commas.
pub fn smallest(binary: &SidecarBinary, known_forms: &str) -> io::Result<(Vec<u8>, &'static str)> {
    let is_known = |form| known_forms.split(',').any(|known| known == form);
    if is_known("xz")
        && let Some(packed) = xz_beside(binary)
    {
        return Ok((packed, "xz"));
    }
    let plain = std::fs::read(&binary.path)?;
    if !is_known("gzip") || plain.len() > LARGEST_COMPRESSED_BYTES {
        return Ok((plain, "plain"));
    }
    let level = if plain.len() > SMALL_BINARY_BYTES { Compression::fast() } else { Compression::default() };
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(&plain)?;
    Ok((encoder.finish()?, "gzip"))
}

/// xz takes seconds, so the build runs it. A file that is cut short, or left from another build, is passed over.
fn xz_beside(binary: &SidecarBinary) -> Option<Vec<u8>> {
    let packed = std::fs::read(binary.path.with_added_extension("xz")).ok()?;
    let trailer = &packed[packed.len().saturating_sub(XZ_TRAILER_BYTES)..];
    let is_whole = trailer.ends_with(b"YZ");
    (is_whole && hash::hex(trailer).contains(&binary.hash)).then_some(packed)
}
