use drover_protocol::Error;
use drover_system::socket;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{Context, Exit};
use crate::client::connect;
use crate::console;

/// When stdin ends, commands in progress finish, streams end, and so does this.
pub async fn run(context: &mut Context) -> Exit {
    let (home, failed) = (&context.client.home, |cause| Error::io("talk to the host", cause));
    let _running = connect(home, false).await?;
    let (from_host, mut to_host) = socket::connect(&home.socket).await.map_err(failed)?.into_split();
    // A pipe that is polled would be left non-blocking for whoever shares it.
    tokio::spawn(async move {
        let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut to_host).await;
        to_host.shutdown().await
    });
    let (mut from_host, mut line) = (BufReader::with_capacity(64 << 10, from_host), Vec::new());
    // A host that is killed may leave half a line.
    while from_host.read_until(b'\n', &mut line).await.is_ok() && line.ends_with(b"\n") {
        console::print_json_lines(&std::mem::take(&mut line));
    }
    Ok(0)
}
