//! A comparison as one patch.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_protocol::domain::lane::{BINARY_MARK, LeftOut, Patch};
use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::{Code, Error, Result};

use super::comparison::{Comparison, failed};
use super::lossy;

/// Escaping can multiply the size of the reply.
const MAX_DIFF_BYTES: usize = MAX_LINE_BYTES / 8;

impl Comparison {
    pub fn patch(&self) -> Result<Patch> {
        let too_large = || Error::new(Code::TooLarge, format!("the diff is larger than {} MiB", MAX_DIFF_BYTES >> 20));
        let plain = self.diff_if_it_fits("--patch")?.ok_or_else(too_large)?;
        let patch = self.masked(&plain);
        let exact =
            if patch.contains(BINARY_MARK) { self.diff_if_it_fits("--binary")?.unwrap_or(plain) } else { plain };
        Ok(Patch {
            files: self.names.iter().map(|name| lossy(name)).collect(),
            exact_patch: (exact != patch.as_bytes()).then(|| BASE64_STANDARD.encode(exact)),
            patch,
            left_out: LeftOut::new(self.notes.omissions.names()),
        })
    }

    fn diff_if_it_fits(&self, format: &str) -> Result<Option<Vec<u8>>> {
        let path = self.write_diff(&[format])?;
        let fits = path.metadata().map_err(failed)?.len() <= MAX_DIFF_BYTES as u64;
        fits.then(|| std::fs::read(path).map_err(failed)).transpose()
    }
}
