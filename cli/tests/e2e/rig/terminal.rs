//! A user who answers a command's questions at a terminal.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use super::Rig;

pub struct Terminal {
    script: Child,
    coming: Receiver<Vec<u8>>,
    screen: String,
    read_up_to: usize,
}

impl Terminal {
    pub fn run(rig: &Rig, args: &[impl AsRef<str>]) -> Self {
        let words = rig.binary.to_str().into_iter().chain(args.iter().map(AsRef::as_ref));
        let line = format!("stty cols 100 rows 30; exec {}", shlex::try_join(words).unwrap());
        let mut command = Command::new("script");
        command
            .args(["-qec", &line, "/dev/null"])
            .env_clear()
            .envs(&rig.env)
            .env("TERM", "xterm")
            .current_dir(rig.project());
        let mut script = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdout, (sender, coming)) = (script.stdout.take().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = stdout.read(&mut buffer) {
                let _ = sender.send(buffer[..read].to_vec());
            }
        });
        Self { script, coming, screen: String::new(), read_up_to: 0 }
    }

    fn read_more(&mut self) -> bool {
        let more = self.coming.recv_timeout(Duration::from_secs(120));
        assert_ne!(more, Err(RecvTimeoutError::Timeout), "nothing more came after:\n{}", self.screen);
        more.map(|bytes| self.screen += &String::from_utf8_lossy(&bytes)).is_ok()
    }

    pub fn see(mut self, text: &str) -> Self {
        while !self.screen[self.read_up_to..].contains(text) {
            assert!(self.read_more(), "no {text:?} in:\n{}", self.screen);
        }
        self.read_up_to += self.screen[self.read_up_to..].find(text).unwrap() + text.len();
        self
    }

    /// Waits until a terminal of this size looks like that, and returns it.
    pub fn until_screen(&mut self, is_so: impl Fn(&vt100::Screen) -> bool) -> vt100::Screen {
        loop {
            let mut terminal = vt100::Parser::new(30.try_into().unwrap(), 100.try_into().unwrap(), 1000);
            terminal.process(self.screen.as_bytes());
            if is_so(terminal.screen()) {
                return terminal.screen().clone();
            }
            assert!(self.read_more(), "it ended with:\n{}", terminal.screen().contents());
        }
    }

    pub fn answer(self, question: &str, answer: &str) -> Self {
        self.see(question).press(&format!("{answer}\n"))
    }

    /// Answers the ask on screen as a person does: after a look at it, and one key at a time.
    pub fn choose(mut self, key: &str) -> Self {
        loop {
            std::thread::sleep(Duration::from_millis(600));
            self = self.press(key).see(&format!("› {key}"));
            std::thread::sleep(Duration::from_millis(30));
            self = self.press("\r");
            // A loaded machine may have read the key and the ask too close together.
            let is_decided = |rest: &str| rest.contains('\n');
            while !is_decided(&self.screen[self.read_up_to..]) {
                assert!(self.read_more(), "it ended with:\n{}", self.screen);
            }
            if !self.screen[self.read_up_to..].lines().next().unwrap().contains("too fast") {
                return self;
            }
            self = self.see("(then Enter)");
        }
    }

    pub fn press(mut self, keys: &str) -> Self {
        self.script.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Returns all that was on the screen.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        while self.read_more() {}
        assert_eq!(self.script.wait().unwrap().code(), Some(code), "{}", self.screen);
        self.screen
    }
}
