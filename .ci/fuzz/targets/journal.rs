//! The journal reader, on a file that holds anything at all.

#![no_main]

use std::io;

use drover_protocol::sidecar::Cursor;
use drover_protocol::wire::frame::{Frame, NoNote, RawEvent};
use drover_sidecar::session::JournalState;
use drover_sidecar::store::journal::{Journal, Position};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[seq, at], file)) = input.split_first_chunk() else { return };
    let cursor = Cursor { seq: u64::from(seq % 16), at: (at % 2 == 0).then_some(u64::from(at)) };
    let open = |length: usize| Journal::new(io::Cursor::new(&file[..length]));

    // The sound part is the longest run of whole events that count from 1.
    let lines = file.split_inclusive(|&byte| byte == b'\n');
    let sound: Vec<_> = (1..).zip(lines).map_while(|(seq, line)| event(line).filter(|it| it.0.seq == seq)).collect();
    let length_of = |count: usize| sound[..count].iter().map(|(_, length)| length).sum::<usize>();
    let sound_length = length_of(sound.len());
    let mut state = JournalState::default();
    assert_eq!(open(file.len()).replay(0, &mut state).unwrap(), sound_length as u64);
    assert_eq!(state.summary.last_seq, sound.len() as u64);

    // A snapshot and the rest of the journal come to the same as the whole journal.
    let middle = length_of(sound.len() / 2);
    let mut resumed = JournalState::default();
    open(middle).replay(0, &mut resumed).unwrap();
    open(file.len()).replay(middle as u64, &mut resumed).unwrap();
    assert_eq!(resumed, state);

    // Whatever the damage, a relay starts between two lines, and sends each whole line after it.
    let start = open(file.len()).find(cursor).unwrap().offset as usize;
    assert!(start == 0 || file[start - 1] == b'\n');
    let mut journal = open(file.len());
    let mut relayed = Vec::new();
    while let more = journal.lines_at((start + relayed.len()) as u64).unwrap()
        && !more.is_empty()
    {
        relayed.extend(more);
    }
    let whole = file.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
    assert_eq!(relayed, file[start..whole]);

    // With no damage but a torn last line, it starts exactly after what the host holds.
    if sound_length == whole && sound.is_sorted_by_key(|(event, _)| event.at) {
        let is_held = |event: &RawEvent| event.seq <= cursor.seq && cursor.at.is_none_or(|at| event.at <= at);
        let held = sound.iter().take_while(|(event, _)| is_held(event)).count();
        assert_eq!(journal.find(cursor).unwrap(), Position { offset: length_of(held) as u64, seq: held as u64 });
        assert_eq!(journal.end().unwrap(), Position { offset: whole as u64, seq: sound.len() as u64 });
    }
});

fn event(line: &[u8]) -> Option<(RawEvent, usize)> {
    match Frame::<NoNote>::parse(line.strip_suffix(b"\n")?) {
        Frame::Event(event) => Some((event, line.len())),
        _ => None,
    }
}
