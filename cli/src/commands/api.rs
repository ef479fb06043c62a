use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;

use drover_client::connect;
use drover_protocol::Error;
use drover_system::socket;
use tokio::net::UnixStream;

use super::{Context, Exit};
use crate::console;

const BUFFER_BYTES: usize = 64 << 10;

/// When stdin ends, commands in progress finish, streams end, and so does this.
pub async fn run(context: &mut Context) -> Exit {
    let home = &context.client.home;
    let failed = |cause| Error::io("talk to the host", cause);
    let _running = connect(home, false).await?;
    let stream = socket::connect(&home.socket_for_clients()).await.and_then(UnixStream::into_std).map_err(failed)?;
    stream.set_nonblocking(false).map_err(failed)?;
    let mut to_host = stream.try_clone().map_err(failed)?;
    // Plain threads, since a pipe that is polled would be left non-blocking for whoever shares it.
    std::thread::spawn(move || {
        let mut stdin = std::io::stdin().lock();
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(read @ 1..) = stdin.read(&mut buffer)
            && to_host.write_all(&buffer[..read]).is_ok()
        {}
        to_host.shutdown(Shutdown::Write)
    });
    let mut from_host = BufReader::with_capacity(BUFFER_BYTES, stream);
    let mut lines = Vec::new();
    // A host that is killed may leave half a line.
    while from_host.read_until(b'\n', &mut lines).is_ok() && lines.ends_with(b"\n") {
        if memchr::memchr(b'\n', from_host.buffer()).is_none() {
            console::print_json_lines(&std::mem::take(&mut lines));
        }
    }
    Ok(0)
}
