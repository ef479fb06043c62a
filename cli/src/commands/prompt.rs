//! What a command reads for the user: a prompt, its attachments, and the files that flags name.

use std::io::Read;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_protocol::format::limits::{MAX_ATTACHMENT_BYTES, MAX_LINE_BYTES, MAX_TOML_BYTES};
use drover_protocol::session::prompt::{Attachment, PromptInput};
use drover_protocol::{Code, Error, Result};

/// `-` reads the text from stdin.
pub fn read(prompt: String, attach: &[PathBuf]) -> Result<PromptInput> {
    let text = if prompt == "-" { from_stdin()? } else { prompt };
    let mut words = PromptInput { text, attachments: Vec::new() };
    let mut size = 0;
    for path in attach {
        let attachment = attachment(path)?;
        size += attachment.data.len();
        if size > MAX_LINE_BYTES {
            let message = format!("the attachments come to more than {} MiB", (MAX_LINE_BYTES / 4 * 3) >> 20);
            return Err(Error::new(Code::TooLarge, message).hint("send fewer at a time"));
        }
        words.attachments.push(attachment);
    }
    words.check().map(|()| words)
}

fn from_stdin() -> Result<String> {
    let bytes = read_up_to(std::io::stdin(), MAX_LINE_BYTES).map_err(|cause| Error::io("read the prompt", cause))?;
    if bytes.len() > MAX_LINE_BYTES {
        let message = format!("the prompt is longer than {} MiB", MAX_LINE_BYTES >> 20);
        return Err(
            Error::new(Code::TooLarge, message).hint("put it in the session's folder, and name it in the prompt")
        );
    }
    let not_text = |_| {
        Error::new(Code::BadFile, "the prompt is not UTF-8 text").hint("save it as UTF-8, or pass it with --attach")
    };
    let text = String::from_utf8(bytes).map_err(not_text)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_matches('\n').to_owned())
}

/// Reads one byte past `limit` at most, so that an endless file is refused as quickly as any.
fn read_up_to(source: impl Read, limit: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

pub fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>> {
    std::fs::File::open(path).and_then(|file| read_up_to(file, limit)).map_err(|cause| {
        Error::new(Code::BadFile, format!("can't read {}: {cause}", path.display())).hint("name a file on this machine")
    })
}

/// `parse` is given the file's name, for its errors.
pub fn parse_file<T>(path: &Path, parse: impl FnOnce(&str, &[u8]) -> Result<T>) -> Result<T> {
    parse(&path.display().to_string(), &read_file(path, MAX_TOML_BYTES)?)
}

fn attachment(path: &Path) -> Result<Attachment> {
    let bytes = read_file(path, MAX_ATTACHMENT_BYTES)?;
    Attachment::check_size(&path.display().to_string(), bytes.len() as u64)?;
    let image_type = match bytes[..] {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Attachment { name, image_type: image_type.map(str::to_owned), data: BASE64_STANDARD.encode(bytes) })
}
