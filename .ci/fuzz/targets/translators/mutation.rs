//! Changes a recording by its lines and values, since most changes of bytes only break the JSON.

use fastrand::Rng;
use serde_json::{Value, json};

const COMMANDS: [&str; 7] = [
    r#"{"prompt":{"uuid":"p","content":[{"type":"text","text":"go"}]}}"#,
    r#"{"steer":{"uuid":"s","content":[{"type":"text","text":"also"}]}}"#,
    r#"{"answer":{"key":1,"decision":"allow","always":true}}"#,
    r#"{"answer":{"key":2,"decision":"deny","reason":"no"}}"#,
    r#"{"answer":{"key":1,"decision":"answer","text":"a\nb"}}"#,
    r#"{"choose":{"model":"m","effort":"high"}}"#,
    r#"{"interrupt":{}}"#,
];

pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let mut lines: Vec<Vec<u8>> = data[..size].split(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
    let at = rng.usize(..lines.len());
    let other = rng.usize(..lines.len());
    let parse = |line: &[u8]| serde_json::from_slice::<Value>(line).unwrap_or_default();
    match rng.u8(..10) {
        0 => lines.insert(at + 1, COMMANDS[rng.usize(..COMMANDS.len())].into()),
        1 => lines.insert(at + 1, lines[other].clone()),
        2 => lines.swap(at, other),
        3 => drop(lines.remove(at)),
        4 => mutate_bytes(&mut lines[at]),
        choice => {
            let mut line = parse(&lines[at]);
            let mut donor = parse(&lines[other]);
            let edges = [json!(null), json!(true), json!(-1), json!(u64::MAX), json!(1e308), json!([]), json!({})];
            match (choice, pick(&mut line, &mut rng)) {
                (5 | 6, Value::String(text)) => {
                    let mut bytes = std::mem::take(text).into_bytes();
                    mutate_bytes(&mut bytes);
                    *text = String::from_utf8_lossy(&bytes).into_owned();
                }
                (7 | 8, part) => *part = pick(&mut donor, &mut rng).take(),
                (_, part) => *part = edges[rng.usize(..edges.len())].clone(),
            }
            lines[at] = line.to_string().into_bytes();
        }
    }
    let mutated = lines.join(&b'\n');
    let size = mutated.len().min(max_size);
    data[..size].copy_from_slice(&mutated[..size]);
    size
}

fn mutate_bytes(bytes: &mut Vec<u8>) {
    let size = bytes.len();
    let room = bytes.len() + 64;
    bytes.resize(room, 0);
    let size = libfuzzer_sys::fuzzer_mutate(bytes, size, room);
    bytes.truncate(size);
}

fn pick<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len())).unwrap_or(0);
    if count == 0 || rng.u8(..10) == 0 {
        return value;
    }
    let index = rng.usize(..count);
    let child = match value {
        Value::Object(fields) => fields.values_mut().nth(index).unwrap(),
        items => &mut items[index],
    };
    pick(child, rng)
}
