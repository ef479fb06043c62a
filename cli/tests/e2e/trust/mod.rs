//! The trust boundary: what a box, and a command from inside a session, can make the host do.

mod any_box;
mod boxes;
mod command_line;
mod database;
mod identity;
mod scripted_box;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use drover_system::clock;
use serde_json::{Value, json};

use crate::access::add_target;
use crate::rig::{Rig, Running, WAIT_TIMEOUT};

/// The secrets of the targets `dev`, `staging` and `prod`. A rule allows only the first.
const TOKENS: [(&str, &str); 3] = [("dev", "ewe-in-a-pen"), ("staging", "ram-in-a-pen"), ("prod", "lamb-in-a-pen")];

fn add_targets(rig: &Rig) {
    for (name, token) in TOKENS {
        let prod = (name == "prod").then_some("--prod");
        add_target(rig, &[name, "--tool", "gh", "--no-check"].into_iter().chain(prod).collect::<Vec<_>>(), token).ok();
    }
    rig.run(&["rule", "allow", "dev"]).ok();
}

/// The user's own connection to the host, which is quicker than a process for each command.
struct User(Running);

impl User {
    fn new(rig: &Rig) -> Self {
        Self(rig.api())
    }

    /// Returns the reply.
    fn call(&mut self, command: &str, mut fields: Value) -> Value {
        let id = clock::new_id();
        (fields["id"], fields["command"]) = (json!(id), json!(command));
        self.0.write(&fields.to_string());
        self.0.until(|line| line["type"] == "reply" && line["id"] == id)
    }

    #[track_caller]
    fn value(&mut self, command: &str, fields: Value) -> Value {
        let mut reply = self.call(command, fields);
        assert_eq!(reply["ok"], true, "{reply}");
        reply["value"].take()
    }
}

/// The test's end of a program's stdio, on a loopback port of the test's own.
struct Pipe {
    reader: BufReader<TcpStream>,
}

impl Pipe {
    /// With the bash script that joins `program` to it.
    fn listen(program: &str) -> (TcpListener, String) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        (listener, format!("exec 3<>/dev/tcp/127.0.0.1/{port}; {program}"))
    }

    fn accept(listener: &TcpListener) -> Self {
        assert!(crate::rig::is_readable_in_time(listener), "nothing has connected");
        let (stream, _) = listener.accept().unwrap();
        stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self { reader: BufReader::new(stream) }
    }

    fn write(&mut self, line: impl std::fmt::Display) {
        self.reader.get_mut().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn read(&mut self) -> String {
        let mut line = String::new();
        assert!(self.reader.read_line(&mut line).unwrap() > 0, "the other end has closed");
        line
    }

    fn read_json(&mut self) -> Value {
        serde_json::from_str(&self.read()).unwrap()
    }
}
