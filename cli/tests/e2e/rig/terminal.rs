//! A user at a terminal.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::{Rig, WAIT_TIMEOUT};

pub struct Terminal {
    script: Child,
    coming: Receiver<Vec<u8>>,
    screen: String,
    read_up_to: usize,
    emulator: vt100::Parser,
    /// A program that redraws is never silent, so a wait is timed as a whole.
    deadline: Instant,
}

impl Terminal {
    pub fn run(rig: &Rig, args: &[impl AsRef<str>]) -> Self {
        Self::run_program(rig, rig.binary.to_str().into_iter().chain(args.iter().map(AsRef::as_ref)))
    }

    pub fn run_program<'a>(rig: &Rig, words: impl Iterator<Item = &'a str>) -> Self {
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
        let emulator = vt100::Parser::new(30.try_into().unwrap(), 100.try_into().unwrap(), 1000);
        Self { script, coming, screen: String::new(), read_up_to: 0, emulator, deadline: Instant::now() + WAIT_TIMEOUT }
    }

    #[track_caller]
    fn read_more(&mut self) -> bool {
        let more = self.coming.recv_timeout(self.deadline.saturating_duration_since(Instant::now()));
        assert!(more != Err(RecvTimeoutError::Timeout), "it stayed at:\n{}", self.contents());
        let Ok(bytes) = more else { return false };
        self.screen += &String::from_utf8_lossy(&bytes);
        self.emulator.process(&bytes);
        true
    }

    fn begin_wait(&mut self) {
        self.deadline = Instant::now() + WAIT_TIMEOUT;
    }

    /// What is on screen, as far as it has been read.
    pub fn contents(&self) -> String {
        self.emulator.screen().contents()
    }

    pub fn see(mut self, text: &str) -> Self {
        self.begin_wait();
        while !self.screen[self.read_up_to..].contains(text) {
            assert!(self.read_more(), "no {text:?} in:\n{}", self.screen);
        }
        self.read_up_to += self.screen[self.read_up_to..].find(text).unwrap() + text.len();
        self
    }

    /// Waits until a terminal of this size looks like that, and returns it.
    #[track_caller]
    pub fn until_screen(&mut self, is_so: impl Fn(&vt100::Screen) -> bool) -> vt100::Screen {
        self.begin_wait();
        while !is_so(self.emulator.screen()) {
            assert!(self.read_more(), "it ended with:\n{}", self.contents());
        }
        self.emulator.screen().clone()
    }

    #[track_caller]
    pub fn shows(mut self, text: &str) -> Self {
        self.until_screen(|screen| screen.contents().contains(text));
        self
    }

    #[track_caller]
    pub fn shows_no(mut self, text: &str) -> Self {
        self.until_screen(|screen| !screen.contents().contains(text));
        self
    }

    pub fn resize(mut self, columns: u16, rows: u16) -> Self {
        let id = self.script.id();
        let child = std::fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap();
        self.emulator.screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        let size = format!("-F /proc/{}/fd/0 cols {columns} rows {rows}", child.trim());
        assert!(Command::new("stty").args(size.split(' ')).status().unwrap().success());
        self
    }

    /// Clicks on the first place where `text` stands.
    pub fn click_on(mut self, text: &str) -> Self {
        let screen = self.until_screen(|screen| screen.contents().contains(text));
        let place = |(row, line): (usize, String)| Some((line[..line.find(text)?].chars().count() + 1, row + 1));
        let (column, row) = screen.rows(0, u16::MAX).enumerate().find_map(place).unwrap();
        self.press(&format!("\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m"))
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

    /// As when the window is closed: the program gets SIGHUP, and its writes fail.
    pub fn close(mut self) {
        self.script.kill().unwrap();
        self.script.wait().unwrap();
    }

    /// Returns all that was on the screen.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        self.begin_wait();
        while self.read_more() {}
        assert_eq!(self.script.wait().unwrap().code(), Some(code), "{}", self.screen);
        self.screen
    }
}
