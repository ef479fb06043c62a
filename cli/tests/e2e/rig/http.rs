//! Requests, and ports for the servers that a test has to name beforehand.

use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::Value;

/// It is below those that the system gives out by itself, so nothing else takes it meanwhile.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let next = || 20_000 + (std::process::id() % 100) as u16 * 100 + TAKEN.fetch_add(1, Ordering::Relaxed);
    // A child of another test could inherit a listener, and keep the port.
    let is_free = |port: &u16| std::net::TcpStream::connect(("127.0.0.1", *port)).is_err();
    std::iter::repeat_with(next).find(is_free).unwrap()
}

/// Gives the status, and the body as JSON or else as a string. `args` are curl's.
pub fn request(args: &[&str]) -> (u16, Value) {
    let output = Command::new("curl")
        .args(["--silent", "--noproxy", "*", "--write-out", "\n%{http_code}"])
        .args(args)
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let (body, status) = text.rsplit_once('\n').unwrap();
    (status.parse().unwrap(), serde_json::from_str(body).unwrap_or_else(|_| body.into()))
}
