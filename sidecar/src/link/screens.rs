//! Passes a viewer's request to a keeper, on a connection of its own so that it delays no other command.

use drover_protocol::Result;
use drover_protocol::domain::screen::{Screen, ScreenOutput, ScreenStep};
use drover_protocol::wire::command::Request;

use crate::keeper;
use crate::session::SCREEN_FILE;
use crate::store::Store;

pub async fn step(screen: Screen, request: &Request, store: &Store) -> Result<ScreenOutput> {
    let files = store.existing(&screen.session_id)?;
    let mut output = keeper::ask_if_running::<ScreenOutput>(&files, request).await.transpose()?.unwrap_or_default();
    if screen.step == ScreenStep::Text && !output.is_live {
        output.text = std::fs::read_to_string(files.dir.join(SCREEN_FILE)).ok();
    }
    Ok(output)
}
