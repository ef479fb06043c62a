//! From bytes to frames: the splitter, the JSON repair, the frame parser and the mux.

#![no_main]

use drover_protocol::Code;
use drover_protocol::format::json;
use drover_protocol::format::lines::LineSplitter;
use drover_protocol::sidecar::{SidecarCommand, SidecarNote};
use drover_protocol::wire::frame::{Frame, NoNote};
use drover_protocol::wire::mux::{CHUNK_BYTES, Mux, WINDOW};
use serde_json::{Value, json};

const LIMIT: usize = 400;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[step, kind], bytes)) = input.split_first_chunk() else { return };
    if kind == b'M' {
        return every_line_arrives_once_and_in_order(bytes);
    }
    let mut mux = open();
    for line in split(bytes, usize::from(step) + 1).into_iter().flatten() {
        repair_changes_only_what_is_broken(&line);
        mux.receive(&line).iter().for_each(can_be_relayed);
        mux.grant();
    }
    for credit in lines_of(&mut mux) {
        assert_eq!(open().receive::<NoNote>(&credit), None);
    }
});

fn open() -> Mux {
    let mut mux = Mux::default();
    mux.open_window(WINDOW);
    mux
}

/// The lines are the same however the input is cut, and memory stays within the limit.
fn split(bytes: &[u8], step: usize) -> Vec<Option<Vec<u8>>> {
    let mut splitter = LineSplitter::with_limit(LIMIT);
    let mut found = Vec::new();
    for piece in bytes.chunks(step).chain([&b"\n"[..]]) {
        splitter.push(piece);
        while let Some(line) = splitter.next_line() {
            found.push(line.ok().map(<[u8]>::to_vec));
        }
        assert!(splitter.input().len() <= LIMIT);
    }
    let lines = bytes.split(|&byte| byte == b'\n').filter(|line| line.len() > LIMIT || !line.trim_ascii().is_empty());
    let expected = lines.map(|line| (line.len() <= LIMIT).then(|| line.strip_suffix(b"\r").unwrap_or(line).to_vec()));
    assert_eq!(found, expected.collect::<Vec<_>>());
    found
}

fn repair_changes_only_what_is_broken(line: &[u8]) {
    let repaired = json::repair(line);
    if serde_json::from_slice::<Value>(line).is_ok() {
        assert_eq!(repaired.as_bytes(), line);
    }
    if let Err(cause) = serde_json::from_str::<Value>(&repaired) {
        let cause = cause.to_string();
        assert!(!cause.contains("lone leading surrogate") && !cause.contains("invalid unicode"), "{cause}");
    }
    if let Ok(value) = json::parse_outside::<Value>(line) {
        json::parse::<Value>(&json::line(&json!({"wrapped": [value]}))).unwrap();
    }
}

/// What is passed on as bytes is one line of JSON, and means the same to the next reader.
fn can_be_relayed(frame: &Frame<SidecarNote>) {
    let line = match frame {
        Frame::Request(request) => {
            let _ = SidecarCommand::parse(request);
            &request.line
        }
        Frame::Event(event) => {
            let _ = event.parse();
            &event.line
        }
        Frame::Unreadable(reply) => return assert_eq!(reply.error.as_ref().unwrap().code, Code::BadRequest),
        Frame::Reply(_) | Frame::Note(_) => return,
    };
    let line = line.strip_suffix(b"\n").unwrap();
    assert!(!line.contains(&b'\n'), "one frame is several lines");
    assert!(str::from_utf8(line).is_ok(), "a frame is not UTF-8");
    assert_eq!(Frame::parse(line), *frame);
}

fn lines_of(mux: &mut Mux) -> Vec<Vec<u8>> {
    let mut wire = Vec::new();
    mux.transmit(&mut wire);
    wire.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).map(<[u8]>::to_vec).collect()
}

/// Each pair of bytes is a step: send on one of three streams, carry, or give credit.
fn every_line_arrives_once_and_in_order(steps: &[u8]) {
    let mut near = open();
    let mut far = open();
    let mut sent = [const { Vec::new() }; 3];
    let mut received = [const { Vec::new() }; 3];
    let mut carry = |from: &mut Mux, to: &mut Mux| {
        let lines = lines_of(from);
        for line in &lines {
            match to.receive::<NoNote>(line) {
                Some(Frame::Event(event)) => received[event.session_id.parse::<usize>().unwrap()].extend(event.line),
                other => assert_eq!(other, None),
            }
        }
        lines.len()
    };
    for (seq, &[action, size]) in steps.as_chunks().0.iter().take(8).enumerate() {
        let stream = usize::from(action % 3);
        let size = usize::from(size);
        let length = match action / 3 % 5 {
            0 => size,
            1 => CHUNK_BYTES - size,
            2 if size == 255 => WINDOW / 4,
            2 | 3 => {
                carry(&mut near, &mut far);
                continue;
            }
            _ => {
                far.grant();
                carry(&mut far, &mut near);
                continue;
            }
        };
        let text = "x".repeat(length % 6) + &"😀\"".repeat(length / 6);
        let line = json::line(&json!({"type": "x", "session_id": stream.to_string(), "seq": seq, "text": text}));
        near.send_events(&stream.to_string(), &line);
        sent[stream].extend(line);
    }
    far.grant();
    while carry(&mut near, &mut far) + carry(&mut far, &mut near) > 0 {
        far.grant();
    }
    assert!(sent == received && near.queued_bytes() == 0);
}
