//! The fake agent's stdio.

use std::fs::File;
use std::io::{self, BufRead, BufWriter, Stdout, Write};

use drover_protocol::format::json;
use drover_providers::fake::{FromAgent, ToAgent};
use tokio::sync::mpsc;

pub struct Wire {
    pub incoming: mpsc::UnboundedReceiver<ToAgent>,
    stdout: BufWriter<Stdout>,
    log: Option<File>,
}

/// With `DROVER_FAKE_LOG` set, both directions are appended to that file, so that a test can
/// compare what the agent heard and said with what the host holds.
fn open_log() -> Option<File> {
    File::options().create(true).append(true).open(std::env::var_os("DROVER_FAKE_LOG")?).ok()
}

impl Wire {
    pub fn open() -> Self {
        let (sender, incoming) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            let mut log = open_log();
            for line in io::stdin().lock().split(b'\n').map_while(Result::ok) {
                let Ok(message) = json::parse::<ToAgent>(&line) else { continue };
                if let Some(log) = &mut log {
                    let _ = log.write_all(&json::line(&message));
                }
                let _ = sender.send(message);
            }
        });
        Self { incoming, stdout: BufWriter::with_capacity(64 << 10, io::stdout()), log: open_log() }
    }

    pub fn send(&mut self, message: &FromAgent) {
        let line = json::line(message);
        if let Some(log) = &mut self.log {
            let _ = log.write_all(&line);
        }
        self.print(&line);
    }

    pub fn print(&mut self, bytes: &[u8]) {
        if self.stdout.write_all(bytes).is_err() {
            std::process::exit(0);
        }
    }

    pub fn flush(&mut self) {
        let _ = self.stdout.flush();
    }
}
