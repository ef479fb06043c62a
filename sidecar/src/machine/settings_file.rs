//! Edits a text file of the user's: whole or not at all, with its permissions, and never through a link.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use drover_protocol::format::limits::MAX_TOML_BYTES;
use drover_protocol::{Code, Error, Result};

/// `change` gets the text, which is empty for a missing file, and may give none to have it removed.
pub fn edit(path: &Path, change: impl FnOnce(&str) -> Result<String, String>) -> Result<()> {
    let refuse = |why: &str| Error::new(Code::BadFile, format!("{} is left as it is: {why}", path.display()));
    let failed = |cause| Error::io(format!("change {}", path.display()), cause);
    let folder = path.parent().unwrap_or(path);
    if let Some(link) = [path, folder].into_iter().find(|path| path.is_symlink()) {
        return Err(refuse(&format!("{} is a link", link.display())).hint("put a copy in its place"));
    }
    let found = path.symlink_metadata().ok();
    let text = match &found {
        Some(found) if !found.is_file() || found.len() > MAX_TOML_BYTES as u64 => {
            return Err(refuse("it is not a regular file, or is too large"));
        }
        Some(_) => String::from_utf8(fs::read(path).map_err(failed)?)
            .map_err(|_| refuse("it is not UTF-8").hint("save it as UTF-8, and try again"))?,
        None => String::new(),
    };
    let changed = change(&text).map_err(|why| refuse(&why).hint("fix the file, and try again"))?;
    let write = || {
        fs::create_dir_all(folder)?;
        let draft = path.with_added_extension(format!("{}.new", drover_system::clock::new_id()));
        let mut file = fs::File::create_new(&draft)?;
        let written = (|| {
            found.map_or(Ok(()), |found| file.set_permissions(found.permissions()))?;
            file.write_all(changed.as_bytes())?;
            file.sync_data()?;
            fs::rename(&draft, path)
        })();
        written.inspect_err(|_| drop(fs::remove_file(&draft)))
    };
    if changed == text {
        return Ok(());
    }
    let done: io::Result<()> = if changed.is_empty() { fs::remove_file(path) } else { write() };
    done.map_err(failed)
}
