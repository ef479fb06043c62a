//! Takes a viewer's step to a keeper, on a connection of its own, so that it holds no command up.

use drover_protocol::Result;
use drover_protocol::command::Request;
use drover_protocol::frame::Frame;
use drover_protocol::screen::{Screen, ScreenOutput, ScreenStep};
use drover_system::duplex::Duplex;
use drover_system::socket;

use crate::keeper::KeeperNote;
use crate::session::SCREEN_FILE;
use crate::store::{SessionFiles, Store};

pub async fn step(screen: Screen, request: &Request, store: &Store) -> Result<ScreenOutput> {
    let files = store.files(&screen.session_id)?;
    if !files.exists() {
        return Err(files.unknown());
    }
    let mut output = ask_keeper(&files, request).await.transpose()?.unwrap_or_default();
    if screen.step == ScreenStep::Text && !output.is_live {
        output.text = std::fs::read_to_string(files.dir.join(SCREEN_FILE)).ok();
    }
    Ok(output)
}

/// None if there is none.
async fn ask_keeper(files: &SessionFiles, request: &Request) -> Option<Result<ScreenOutput>> {
    let mut keeper = Duplex::over(socket::connect(&files.socket).await.ok()?);
    keeper.mux.send("", request.line.clone());
    loop {
        if let Frame::Reply(reply) = keeper.next::<KeeperNote>().await? {
            return Some(reply.into_result());
        }
    }
}
