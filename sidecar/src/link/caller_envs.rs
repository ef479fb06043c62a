//! A caller's environment doesn't go through a host on a box. The laptop holds it, and a command has only a reference.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use drover_protocol::domain::caller_env::{REFERENCE_ID, REFERENCE_MACHINE};
use drover_protocol::format::json;
use drover_protocol::wire::command::Request;
use drover_system::log::OrLog;
use serde_json::Value;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

/// Replaces each reference with its environment. One that `socket` doesn't know becomes null.
pub fn filled_in(request: Request, socket: Option<&Path>) -> Request {
    let may_have_one = memchr::memmem::find(&request.line, REFERENCE_MACHINE.as_bytes()).is_some();
    let Some(mut fields) = may_have_one.then(|| request.input::<Value>().ok()).flatten() else { return request };
    fill_in(&mut fields, socket);
    Request { line: json::line(&fields), ..request }
}

fn fill_in(value: &mut Value, socket: Option<&Path>) {
    for (name, field) in value.as_object_mut().into_iter().flatten() {
        if name == "caller_env" && field.get(REFERENCE_MACHINE).is_some() {
            let found = socket.zip(field[REFERENCE_ID].as_str()).and_then(|(socket, id)| look_up(socket, id));
            *field = found.unwrap_or_default();
        } else {
            fill_in(field, socket);
        }
    }
}

/// It blocks, so that commands keep their order. The other end answers from memory.
fn look_up(socket: &Path, id: &str) -> Option<Value> {
    let ask = || {
        let mut stream = UnixStream::connect(socket)?;
        stream.set_read_timeout(Some(LOOKUP_TIMEOUT))?;
        stream.write_all(&json::line(&id))?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).map(|_| answer)
    };
    json::parse(&ask().or_log("look up a caller's environment")?).ok()
}
