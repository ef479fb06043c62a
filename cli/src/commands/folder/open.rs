//! Opens a session's folder in the user's editor.

use std::path::Path;
use std::process::Command;

use drover_protocol::host::{List, Route, SessionView, SshTarget};
use drover_protocol::{Code, Error, Result};

use super::{find, program};
use crate::commands::{Context, Exit, split_command};
use crate::console;

/// These take `--remote ssh-remote+DEST`.
const LIKE_VS_CODE: &str = "code code-insiders codium cursor windsurf";
/// These take an `ssh://` address.
const LIKE_ZED: &str = "zed zeditor";

#[derive(clap::Args)]
pub struct OpenArgs {
    /// A name, an id or a unique prefix
    session: String,
    /// A file or a folder below the session's [default: the session's folder]
    path: Option<String>,
    /// [default: $VISUAL, else $EDITOR, else vi]
    #[arg(long, value_name = "CMD")]
    editor: Option<String>,
}

pub async fn open(context: &mut Context, OpenArgs { session, path, editor }: OpenArgs) -> Exit {
    let session = find(context, session).await?;
    let mut words = split_command("--editor", &editor.unwrap_or_else(console::editor_command))?;
    let no_editor = || Error::new(Code::Usage, "no editor is named").hint("name one with --editor, or in $EDITOR");
    let name = words.first().and_then(|program| Path::new(program).file_name()).ok_or_else(no_editor)?;
    let name = name.to_string_lossy().into_owned();
    let is_among = |names: &str| names.split(' ').any(|known| known == name);
    // With a slash in front, no editor takes what a box calls its folder for a flag.
    let dir = Path::new("/").join(&session.dir);
    let place = path.map_or(dir.clone(), |path| dir.join(path)).to_string_lossy().into_owned();
    let is_local = session.machine_name().is_local();
    if is_local {
        words.push(place);
    } else if is_among(LIKE_VS_CODE) {
        words.extend([
            "--remote".to_owned(),
            format!("ssh-remote+{}", ssh_destination(context, &session, &name).await?),
            place,
        ]);
    } else if is_among(LIKE_ZED) {
        words.push(format!("ssh://{}{place}", ssh_destination(context, &session, &name).await?));
    } else {
        // Its path here means nothing there.
        words[0] = name;
        words.push(place);
        return program::run(context, &session, words).await;
    }
    let mut editor = Command::new(&words[0]);
    editor.args(&words[1..]).current_dir(if is_local { &session.dir } else { "." });
    let exit_code = console::hand_over(&mut editor).await.map_err(|error| error.hint("name another with --editor"))?;
    if context.json {
        console::print_json(&serde_json::json!({"command": words, "exit_code": exit_code}));
    }
    Ok(exit_code)
}

/// The editor makes its own connection, with the user's own ssh config.
async fn ssh_destination(context: &mut Context, session: &SessionView, editor: &str) -> Result<String> {
    let machines = context.client.call(&List {}).await?.machines;
    match machines.into_iter().find(|machine| machine.name == session.machine).map(|machine| machine.route) {
        Some(Route::Openssh(SshTarget { dest, ssh_config }) | Route::Russh(SshTarget { dest, ssh_config })) => {
            if let Some(config) = ssh_config {
                console::remark(&format!("{editor} has to find {dest} without {config}, or be set to read that file"));
            }
            Ok(dest.trim_start_matches("ssh://").to_owned())
        }
        _ => Err(Error::new(
            Code::Unsupported,
            format!("{editor} needs ssh, and {} is reached by --via", session.machine),
        )
        .hint(format!("an editor in the terminal runs there: drover open {} --editor vi", session.name))),
    }
}
