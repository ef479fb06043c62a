//! Has the user write a text in their own editor.

use std::process::Command;

use drover_protocol::{Code, Error, Result};

use crate::console;

/// The caller has given the terminal up.
pub async fn edit_outside(text: &str) -> Result<String> {
    let failed = |cause| Error::io("hand the text to the editor", cause);
    let file = tempfile::Builder::new().prefix("drover-prompt-").suffix(".md").tempfile().map_err(failed)?;
    std::fs::write(&file, text).map_err(failed)?;
    // As with git, the variable may hold flags too.
    let editor = console::editor_command();
    let script = format!("{editor} \"$1\"");
    match console::hand_over(Command::new("sh").args(["-c", &script, "sh"]).arg(file.path())).await? {
        0 => {
            let written = std::fs::read(&file).map_err(failed)?;
            Ok(String::from_utf8_lossy(&written).trim_start_matches('\u{feff}').trim_end().to_owned())
        }
        code => Err(Error::new(Code::Io, format!("{editor} ended with status {code}, so the text stays as it was"))
            .hint("$VISUAL or $EDITOR names the editor")),
    }
}
