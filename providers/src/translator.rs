//! The front of every provider: picks one for a manifest, and turns raw lines into its messages.

use std::ops::{Deref, DerefMut};

use drover_capabilities::Wire;
use drover_protocol::Code;
use drover_protocol::format::json;
use drover_protocol::session::event::Body;
use serde_json::Value;

use crate::headless::{Antigravity, Cursor, Headless};
use crate::{Output, Provider, Settings, acp, claude, codex, fake};

pub struct Translator(Box<dyn Provider>);

impl Translator {
    pub fn new(settings: Settings) -> Self {
        Self(match settings.manifest.wire {
            Wire::Claude => Box::new(claude::Claude::new(settings)),
            Wire::Codex => Box::new(codex::Codex::new(settings)),
            Wire::Acp => Box::new(acp::Acp::new(settings)),
            Wire::Antigravity => Box::new(Headless::<Antigravity>::new(settings)),
            Wire::CursorPrint => Box::new(Headless::<Cursor>::new(settings)),
            Wire::Terminal => Box::new(crate::terminal::Terminal::new(settings)),
            Wire::Fake => Box::new(fake::Fake::new(settings)),
        })
    }

    /// A line from the agent's stdout, whatever it holds.
    pub fn line(&mut self, line: &[u8], out: &mut Vec<Output>) {
        if line.trim_ascii().is_empty() || self.0.receive_quickly(line, out) {
            return;
        }
        let notice = match json::parse_outside::<Value>(line) {
            Ok(message) if message.is_object() => return self.0.receive(message, out),
            Err(error) if error.code == Code::TooLarge => format!("skipped a line from the agent: {error}"),
            _ => return self.0.stray_line(String::from_utf8_lossy(line.trim_ascii()).into_owned(), out),
        };
        out.push(Output::Event(Body::notice(notice)));
    }
}

impl Deref for Translator {
    type Target = dyn Provider;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref()
    }
}

impl DerefMut for Translator {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0.as_mut()
    }
}
