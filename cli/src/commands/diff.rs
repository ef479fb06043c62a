use std::io::IsTerminal;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_protocol::domain::lane::{BINARY_MARK, Patch};
use drover_protocol::host::{Diff, DiffPaths};

use super::{Context, Exit};
use crate::{console, show};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// Only what this turn changed [default: a lane against its base, else all since the first turn]
    #[arg(long, value_name = "N")]
    turn: Option<u64>,
    /// List only the files
    #[arg(long)]
    name_only: bool,
    /// Count the changed lines of each file
    #[arg(long, conflicts_with = "name_only")]
    stat: bool,
    /// Only these files, folders or patterns such as '*.rs'
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
}

pub async fn run(context: &mut Context, Args { session, turn, name_only, stat, paths }: Args) -> Exit {
    let nothing = if paths.is_empty() {
        "no file has changed"
    } else {
        "no changed file fits those paths, which start at the session's folder"
    };
    let patch = match paths[..] {
        [] => context.client.call(&Diff { session, turn }).await?,
        _ => context.client.call(&DiffPaths { session, turn, paths }).await?,
    };
    let left_out = show::left_out(&patch.left_out).filter(|_| !context.json);
    if let Some(words) = &left_out {
        console::remark(&format!("not shown, since {words}"));
    }
    if stat && (context.json || !patch.files.is_empty()) {
        let files = show::patch::files_of(&patch.patch);
        if !context.json {
            console::page(&show::patch::stat(&files));
            return Ok(0);
        }
        console::print_json(&serde_json::json!({"files": patch.files, "stat": files}));
    } else if context.json {
        let text = String::from_utf8(exact_bytes(&patch)).unwrap_or_else(|_| patch.patch.clone());
        console::print_json(&Patch { patch: text, ..patch });
    } else if patch.files.is_empty() {
        console::remark(if left_out.is_some() { "no other file has changed" } else { nothing });
    } else if name_only {
        return context.done(&patch, &patch.files.join("\n"));
    } else if std::io::stdout().is_terminal() {
        console::page(&show::patch::coloured(&patch.patch));
    } else {
        let exact = exact_bytes(&patch);
        if memchr::memmem::find(&exact, BINARY_MARK.as_bytes()).is_some() {
            console::remark("warning: the binary files are too large for a patch, so git apply will refuse this one");
        }
        console::print_bytes(&exact);
    }
    Ok(0)
}

fn exact_bytes(patch: &Patch) -> Vec<u8> {
    let exact = patch.exact_patch.as_ref().and_then(|exact| BASE64_STANDARD.decode(exact).ok());
    exact.unwrap_or_else(|| patch.patch.clone().into_bytes())
}
