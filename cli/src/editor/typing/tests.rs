use drover_protocol::domain::ask::AskRequest;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::editor::Decoder;

/// Someone at a terminal, whose screen shows each question at once.
struct User {
    typing: Typing,
    decoder: Decoder,
    now: Millis,
    outcomes: Vec<Outcome>,
}

fn permission() -> AskRequest {
    AskRequest::permission("Bash", json!({}), None, false).with_always(Some("git".into()))
}

fn questions() -> AskRequest {
    let question = json!({"question": "Which?", "options": [{"label": "ewe"}, {"label": "ram"}]});
    AskRequest::question(json!({"questions": [question, question]}), Vec::new(), None)
}

fn answer(ask_id: &str, decision: Decision) -> Outcome {
    Outcome::Answer { ask_id: ask_id.into(), decision }
}

const ONCE: Decision = Decision::Allow { always: false };

impl User {
    fn asked(request: AskRequest) -> Self {
        let mut user =
            Self { typing: Typing::for_prompts(), decoder: Decoder::default(), now: 0, outcomes: Vec::new() };
        user.show("first", request);
        user
    }

    fn show(&mut self, ask_id: &str, request: AskRequest) {
        self.typing.set_ask(Some(Ask { ask_id: ask_id.into(), request }));
        self.typing.shown(self.now);
    }

    fn send(&mut self, after: Millis, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.now += after;
        let presses = self.decoder.feed(bytes.as_ref()).into_iter();
        let outcomes: Vec<_> = presses.filter_map(|press| self.typing.press(press, self.now)).collect();
        if outcomes.contains(&Outcome::Step) {
            self.typing.shown(self.now);
        }
        self.outcomes.extend(outcomes);
        self
    }

    fn choose(&mut self, key: &str) -> &mut Self {
        self.send(PAUSE_MS, key).send(60, "\r")
    }
}

#[test]
fn a_key_and_enter_answer_on_purpose() {
    assert_eq!(User::asked(permission()).choose("Y").outcomes, [answer("first", ONCE)]);
    assert_eq!(User::asked(permission()).send(9, "oh\x15").choose("y").outcomes, [answer("first", ONCE)]);
    let denial = answer("first", Decision::Deny { reason: Some("y".into()) });
    assert_eq!(User::asked(permission()).choose("r").send(5, "y\r").outcomes, [Outcome::Step, denial]);
    let mut user = User::asked(questions());
    user.choose("3").choose("2").choose("t").send(5, "goat\r");
    assert_eq!(user.outcomes.last(), Some(&answer("first", Decision::Answer { text: "ram\ngoat".into() })));
}

#[test]
fn always_takes_a_second_step_that_says_what_it_covers() {
    let mut user = User::asked(permission());
    user.choose("a");
    assert!(user.typing.asking().unwrap().prompt().contains("Always allow git?"));
    user.send(100, "y").send(60, "\r").choose("n").choose("a").choose("y");
    let always = answer("first", Decision::Allow { always: true });
    assert_eq!(user.outcomes, [Outcome::Step, Outcome::TooSoon("y".into()), Outcome::Step, Outcome::Step, always]);
    assert_eq!(User::asked(permission().with_always(None)).choose("a").outcomes, [Outcome::Text("a".into())]);
}

#[test]
fn a_repeated_answer_reaches_neither_the_next_ask_nor_the_agent() {
    for has_next in [true, false] {
        let mut user = User::asked(permission());
        user.choose("y");
        if has_next {
            user.show("second", permission());
        }
        let repeats = if has_next { 20 } else { 1 };
        for _ in 0..repeats {
            user.send(180, "y").send(60, "\r");
        }
        assert_eq!(user.outcomes.len(), repeats + 1);
        assert!(user.outcomes[1..].iter().all(|outcome| *outcome == Outcome::TooSoon("y".into())));
    }
}

#[test]
fn a_key_that_was_meant_for_another_ask_answers_none() {
    let mut user = User::asked(permission());
    user.send(PAUSE_MS, "y").show("second", permission());
    assert_eq!(user.send(5_000, "\r").choose("y").outcomes, [Outcome::TooSoon("y".into()), answer("second", ONCE)]);
    let mut user = User::asked(permission());
    user.send(PAUSE_MS, "y").typing.set_ask(None);
    assert_eq!(user.send(60, "\r").outcomes, [Outcome::TooSoon("y".into())]);
}

#[test]
fn a_paste_of_an_answer_is_none() {
    let ways: [&[&str]; 4] = [&["y\r"], &["y", "\r"], &["y\r\ry\r"], &["\x1b[200~y\x1b[201~", "\r"]];
    for reads in ways {
        let mut user = User::asked(permission());
        user.now = 5_000;
        for read in reads {
            user.send(1, read);
        }
        assert!(user.outcomes.iter().all(|outcome| matches!(outcome, Outcome::TooSoon(_))), "{reads:?}");
    }
}

#[test]
fn the_line_can_be_edited_and_recalled() {
    let mut user = User::asked(permission());
    for byte in "ewé\x1b[D\x1b[Dx\x7f\x01an \x05\x1b[200~\r\nram\x07\x1b[201~\r".bytes() {
        user.send(1, [byte]);
    }
    user.send(1, "draft\x1b[A!\r").send(1, "goat\x1b[A\x1b[B\r");
    assert_eq!(user.outcomes, ["an ewé\nram", "an ewé\nram!", "goat"].map(|text| Outcome::Text(text.into())));
}

fn texts(lines: &[&str]) -> Vec<Outcome> {
    lines.iter().map(|&line| Outcome::Text(line.into())).collect()
}

#[test]
fn several_lines_are_one_prompt_however_they_are_made() {
    let mut user = User::asked(permission());
    user.send(1, "Traceback:\r\tFile x\r\rKeyError\r").send(1, "ewe\x1b\rram\\").send(1, "\r").send(1, "goat\r");
    assert_eq!(user.outcomes, texts(&["Traceback:\n\tFile x\n\nKeyError", "ewe\nram\ngoat"]));
}

#[test]
fn a_text_that_is_put_aside_for_an_ask_comes_back() {
    let mut user = User::asked(permission());
    user.send(1, "a long prompt\x13");
    assert_eq!(user.typing.draft(), "a long prompt");
    user.choose("y").send(PAUSE_MS, "\r");
    assert_eq!(user.outcomes, [answer("first", ONCE), Outcome::Text("a long prompt".into())]);
}

#[test]
fn a_key_for_a_covered_ask_answers_nothing() {
    let mut user = User::asked(permission());
    user.typing.hidden();
    assert_eq!(user.choose("y").outcomes, [Outcome::TooSoon("y".into())]);
}

#[test]
fn commands_and_paths_complete() {
    let choices =
        |texts: &[&str]| texts.iter().map(|&text| Choice { text: text.into(), note: String::new() }).collect();
    let mut user = User::asked(permission());
    user.send(1, "/mo\t").send(1, "e\t\r").send(1, "/mode\r").send(1, "/co");
    assert_eq!(user.typing.wanted_lookup(), Some(Lookup::AgentCommands));
    user.typing.found(Lookup::AgentCommands, choices(&["/compact", "/cost"]));
    user.send(1, "\x1b[B\r\r").send(1, "see @s");
    user.typing.found(Lookup::Paths("s".into()), choices(&["@setup.py"]));
    // This Tab comes before the choices for what has been typed.
    user.send(1, "r\t").typing.found(Lookup::Paths("sr".into()), choices(&["@src/"]));
    assert_eq!(user.typing.wanted_lookup(), Some(Lookup::Paths("src/".into())));
    user.typing.found(Lookup::Paths("src/".into()), choices(&["@src/\x1b[2J"]));
    user.send(1, "\t").send(1, "a@b.c\r");
    assert_eq!(user.outcomes, texts(&["/mode edit ", "/mode", "/cost ", "see @src/␛[2J a@b.c"]));
}

#[derive(Debug, Clone)]
enum Act {
    /// A line of two letters or more, with the wait before each key.
    Prose(String, Vec<Millis>),
    /// In reads of this size, and in brackets or not.
    Paste(String, usize, bool),
    Pause(Millis),
    NextAsk(bool),
}

fn act() -> impl Strategy<Value = Act> {
    let word = prop_oneof!["[yanrt12YAN]", "yes|no|wait|and|any|ready|1\\.", "[a-zé羊,.?]{1,8}"];
    let line = prop::collection::vec(word, 1..6).prop_map(|words| words.join(" "));
    let prose = line.clone().prop_filter("a lone key is an answer", |line| line.chars().count() > 1);
    let waits = prop::collection::vec(prop_oneof![0..300_u64, 300..5_000_u64], 1..9);
    let lines = prop::collection::vec(line, 1..5).prop_map(|lines| lines.join("\r") + "\r");
    prop_oneof![
        4 => (prose, waits).prop_map(|(line, waits)| Act::Prose(line, waits)),
        3 => (lines, 1..40_usize, any::<bool>()).prop_map(|(text, size, is_marked)| Act::Paste(text, size, is_marked)),
        2 => (0..5_000_u64).prop_map(Act::Pause),
        1 => any::<bool>().prop_map(Act::NextAsk),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn prose_and_pastes_answer_nothing_and_are_not_lost(acts in prop::collection::vec(act(), 1..12)) {
        let mut user = User::asked(permission());
        let mut written = String::new();
        for act in acts {
            match act {
                Act::Prose(line, waits) => {
                    for (key, wait) in line.chars().chain(['\r']).zip(waits.into_iter().cycle()) {
                        user.send(wait, key.to_string());
                    }
                    written += &format!("{line} ");
                }
                Act::Paste(text, size, is_marked) => {
                    let sent = if is_marked { format!("\x1b[200~{text}\x1b[201~") } else { text.clone() };
                    for read in sent.as_bytes().chunks(size) {
                        user.send(1, read);
                    }
                    user.send(700, "\r");
                    written += &text;
                }
                Act::Pause(wait) => user.now += wait,
                Act::NextAsk(is_question) => user.show("next", if is_question { questions() } else { permission() }),
            }
        }
        let mut kept = Vec::new();
        for outcome in &user.outcomes {
            match outcome {
                Outcome::Text(text) | Outcome::TooSoon(text) => kept.extend(text.split_whitespace()),
                other => prop_assert!(false, "{other:?}"),
            }
        }
        prop_assert_eq!(kept, written.split_whitespace().collect::<Vec<_>>());
    }

    #[test]
    fn no_bytes_in_one_burst_answer(reads in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..9), 0..9)) {
        let mut user = User::asked(permission());
        user.now = 5_000;
        for read in reads {
            user.send(1, read);
        }
        prop_assert_eq!(user.typing.asking().map(AskDialogue::prompt), User::asked(permission()).typing.asking().map(AskDialogue::prompt));
    }
}
