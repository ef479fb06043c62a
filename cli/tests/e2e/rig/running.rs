//! A command that a test reads from as it runs.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use drover_protocol::session::event::Event;
use serde_json::Value;

/// Only a test that has failed waits this long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

struct Lines {
    coming: Receiver<String>,
    so_far: String,
}

impl Lines {
    fn of(stream: impl Read + Send + 'static) -> Self {
        let (sender, coming) = mpsc::channel();
        std::thread::spawn(move || {
            let lines = BufReader::new(stream).split(b'\n').map_while(Result::ok);
            lines.into_iter().try_for_each(|line| sender.send(String::from_utf8(line).expect("output is UTF-8")))
        });
        Self { coming, so_far: String::new() }
    }

    fn next(&mut self) -> Option<String> {
        match self.coming.recv_timeout(WAIT_TIMEOUT) {
            Ok(line) => {
                self.so_far.extend([&line, "\n"]);
                Some(line)
            }
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("nothing more came after:\n{}", end_of(&self.so_far)),
        }
    }

    fn rest(&mut self) -> String {
        while self.next().is_some() {}
        std::mem::take(&mut self.so_far)
    }
}

fn end_of(text: &str) -> &str {
    &text[text.floor_char_boundary(text.len().saturating_sub(6000))..]
}

pub struct Running {
    pub child: Child,
    stdout: Lines,
    stderr: Lines,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stdout: Lines::of(child.stdout.take().unwrap()), stderr: Lines::of(child.stderr.take().unwrap()), child }
    }

    pub fn write(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// None at the end of stdout.
    pub fn next_line(&mut self) -> Option<String> {
        self.stdout.next()
    }

    pub fn next_json(&mut self) -> Value {
        let line = self
            .next_line()
            .unwrap_or_else(|| panic!("it ended:\n{}{}", end_of(&self.stdout.so_far), self.stderr.rest()));
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error}: {line}"))
    }

    pub fn until(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        std::iter::repeat_with(|| self.next_json()).find(is_it).unwrap()
    }

    pub fn until_stderr(&mut self, part: &str) {
        while !self.stderr.next().unwrap_or_else(|| panic!("no {part:?} in:\n{}", self.stderr.so_far)).contains(part) {}
    }

    /// Closes its stdin, and returns all that it has printed since it started.
    pub fn finish(mut self) -> Finished {
        self.child.stdin = None;
        let (stdout, stderr) = (self.stdout.rest(), self.stderr.rest());
        Finished { code: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", end_of(&self.stdout), self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    pub fn json(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}")))
            .collect()
    }

    pub fn events(&self) -> Vec<Event> {
        super::events_in(&self.stdout)
    }

    /// For a command run with `--json`. Returns the message and the hint.
    #[track_caller]
    pub fn fails(self, exit: i32, code: &str) -> String {
        let error = self.exits(exit).json().pop().expect("it printed nothing")["error"].take();
        assert_eq!(error["code"], code, "{error}");
        format!("{}\n{}", error["message"].as_str().unwrap(), error["hint"].as_str().unwrap())
    }
}
