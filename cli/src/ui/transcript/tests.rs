use proptest::prelude::*;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::layout::Position;

use super::*;

fn of(first_seq: u64, bodies: &[Body]) -> Transcript {
    let mut transcript = Transcript::new("/pen");
    for (seq, body) in (first_seq..).zip(bodies) {
        transcript.add(Event { body: body.clone(), session_id: "s".into(), seq, at: 0, turn: Some(1) });
    }
    transcript
}

/// The events of a text that is streamed in chunks of so many letters.
fn streamed(text: &str, letters: usize) -> Vec<Body> {
    let start = Body::stream(StreamEvent::ContentBlockStart { index: 0, content_block: Block::text("") });
    let delta = |chunk: &[char]| {
        Body::stream(StreamEvent::ContentBlockDelta { index: 0, delta: Delta::Text { text: chunk.iter().collect() } })
    };
    let all: Vec<char> = text.chars().collect();
    [start].into_iter().chain(all.chunks(letters).map(delta)).chain([Body::assistant(Block::text(text))]).collect()
}

fn whole_text(transcript: &mut Transcript) -> String {
    transcript
        .entries
        .iter_mut()
        .flat_map(|entry| entry.rows(60, false).to_vec())
        .map(|row| crate::ui::lines::text_of(&row))
        .collect()
}

fn screen(view: &mut View, transcript: &mut Transcript) -> String {
    let mut terminal = Terminal::new(TestBackend::new(30, 12)).unwrap();
    view.resize(terminal.get_frame().area());
    terminal.draw(|frame| view.draw(frame, transcript, "")).unwrap();
    terminal.backend().to_string()
}

fn test_run() -> Vec<Body> {
    let output: String = (1..=30).map(|number| format!("test {number}.\n")).collect();
    let call = Block::tool_use("t", "Bash", serde_json::json!({"command": "make"}));
    vec![Body::assistant(call), Body::tool_result(Block::tool_result("t", output.into(), true), None)]
}

#[test]
fn an_output_shows_its_ends_and_all_of_it_on_a_click_or_a_match() {
    let (mut transcript, mut view) = (of(1, &test_run()), View::default());
    let short = screen(&mut view, &mut transcript);
    assert!(["test 1.", "22 more lines", "test 30."].iter().all(|text| short.contains(text)), "{short}");
    view.click(&mut transcript, Position::new(3, 3));
    assert!(screen(&mut view, &mut transcript).contains("test 9."));
    view.click(&mut transcript, Position::new(3, 3));
    assert_eq!(screen(&mut view, &mut transcript), short);
    assert!(view.find(&mut transcript, "TEST 17", true) && !view.find(&mut transcript, "TEST 17", true));
    assert!(screen(&mut view, &mut transcript).contains("test 17."));
}

#[test]
fn a_view_that_has_scrolled_stays_put_while_more_comes() {
    let lines: Vec<Body> = (0..50).map(|number| Body::notice(format!("line {number}."))).collect();
    let (mut transcript, mut view) = (of(3, &lines), View::default());
    screen(&mut view, &mut transcript);
    view.scroll(&mut transcript, -20);
    let before = screen(&mut view, &mut transcript);
    transcript.add_painted("news".into());
    view.shift(transcript.put_in_front(of(1, &test_run())));
    assert!(before.contains("line 18.") && screen(&mut view, &mut transcript) == before);
    view.scroll(&mut transcript, 21);
    assert!(view.is_at_end() && screen(&mut view, &mut transcript).contains("news"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_text_shows_once_in_small_pieces_wherever_the_loaded_events_start(
        block in "([a-z羊]{1,9}[ \n]?){1,9}(\n\n)?", is_code in any::<bool>(), letters in 1_usize..900, split in any::<prop::sample::Index>(),
    ) {
        let words = block.repeat(40_000 / block.len());
        let events = streamed(&if is_code { format!("```\n{words}\n```") } else { words.clone() }, letters);
        let (earlier, later) = events.split_at(split.index(events.len()));
        let mut transcript = of(earlier.len() as u64 + 1, later);
        transcript.put_in_front(of(1, earlier));
        let letters = |text: &str| text.split_whitespace().collect::<String>();
        prop_assert!(letters(&whole_text(&mut transcript)) == letters(&words));
        let is_small = |entry: &mut Entry| !matches!(entry.content_mut(), Content::Text(text) if text.len() > 18 << 10);
        prop_assert!(transcript.entries.iter_mut().all(is_small));
    }
}
