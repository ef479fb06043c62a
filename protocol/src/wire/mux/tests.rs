use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::wire::frame::{NoNote, RawEvent};

fn pair() -> (Mux, Mux) {
    let mut near = Mux::default();
    let mut far = Mux::default();
    near.open_window(WINDOW);
    far.open_window(WINDOW);
    (near, far)
}

fn event(session: &str, seq: u64, size: usize) -> Vec<u8> {
    json::line(&json!({"type": "x", "session_id": session, "seq": seq, "text": "é\"".repeat(size / 4)}))
}

/// Moves all that `from` may send, and returns the events in the order they became whole.
fn carry(from: &mut Mux, to: &mut Mux) -> Vec<RawEvent> {
    let mut events = Vec::new();
    loop {
        let mut wire = Vec::new();
        from.transmit(&mut wire);
        if wire.is_empty() {
            return events;
        }
        for line in wire.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            assert!(line.len() < 3 * CHUNK_BYTES);
            match to.receive::<NoNote>(line) {
                Some(Frame::Event(event)) => events.push(event),
                other => assert_eq!(other, None),
            }
        }
    }
}

#[test]
fn a_stream_without_credit_waits_while_the_others_go_on() {
    let (mut near, mut far) = pair();
    let long = event("loud", 1, 3 * SHARED_WINDOW / 2);
    near.send_events("loud", &long);
    near.send_events("quiet", &event("quiet", 1, 8));
    let sessions = |events: Vec<RawEvent>| events.into_iter().map(|event| event.session_id).collect::<Vec<_>>();
    assert_eq!(sessions(carry(&mut near, &mut far)), ["quiet"]);
    assert!(!near.is_drained("loud"));

    far.grant();
    carry(&mut far, &mut near);
    assert_eq!(carry(&mut near, &mut far)[0].line, long);
}

#[test]
fn a_stream_widens_to_the_window_while_it_is_alone() {
    let (mut near, mut far) = pair();
    let mebibyte = event("loud", 1, 800).repeat(1000);
    let mut round = |quiet_sends: bool| {
        (0..5).for_each(|_| near.send_events("loud", &mebibyte));
        if quiet_sends {
            near.send_events("quiet", &event("quiet", 1, 8));
        }
        let bytes: usize = carry(&mut near, &mut far).iter().map(|event| event.line.len()).sum();
        far.grant();
        carry(&mut far, &mut near);
        bytes
    };
    let is_about = |bytes: usize, window: usize| (window..window + 2 * CHUNK_BYTES).contains(&bytes);
    let alone = [false; 7].map(&mut round);
    assert!(is_about(alone[0], SHARED_EVENT_WINDOW) && is_about(alone[6], WINDOW), "{alone:?}");
    assert_eq!(alone.map(|bytes| bytes / SHARED_EVENT_WINDOW), [1, 1, 2, 4, 8, 12, 12]);
    assert!(is_about(round(true), SHARED_EVENT_WINDOW));
}

#[test]
fn a_peer_that_named_no_window_gets_whole_lines() {
    let mut mux = Mux::default();
    let long = event("a", 1, 2 * WINDOW);
    let mut wire = Vec::new();
    mux.send_events("a", &long);
    mux.transmit(&mut wire);
    assert_eq!(wire, long);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_line_arrives_once_and_in_its_streams_order(
        sends in prop::collection::vec((0_usize..3, prop_oneof![0_usize..200, 32_600_usize..32_900, 0..SHARED_WINDOW]), 1..20),
    ) {
        let (mut near, mut far) = pair();
        let mut sent = [const { Vec::new() }; 3];
        let mut received = [const { Vec::new() }; 3];
        for (seq, (stream, size)) in (1..).zip(sends) {
            sent[stream].extend(event(&stream.to_string(), seq, size));
        }
        for (stream, lines) in sent.iter().enumerate() {
            near.send_events(&stream.to_string(), lines);
        }
        for _ in 0..40 {
            for event in carry(&mut near, &mut far) {
                received[event.session_id.parse::<usize>().unwrap()].extend(event.line);
            }
            far.grant();
            carry(&mut far, &mut near);
        }
        prop_assert!(sent == received && near.queued_bytes() == 0);
    }
}
