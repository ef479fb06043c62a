use drover_protocol::domain::agent::Flag;
use drover_scenarios::mock::PIXEL;
use serde_json::{Value, json};

use super::bench::{Bench, Turn, assert_holds};

const SECRET: &str = "opensesame-for-the-server";

fn own_tools(bench: &Bench) -> &Turn {
    bench.own_tools.get_or_init(|| bench.send("s", &["Use your tools."]))
}

/// Claude's names and inputs, with the output, the diff, the failure and the usage.
pub fn come_in_one_shape(bench: &Bench) {
    let turn = own_tools(bench);
    let [(read, _), (edit, _), (look, _), (run, failure)] = turn.calls()[..] else { panic!("{turn}") };
    assert_eq!([read, edit, look, run].map(|call| &call["name"]), ["Read", "Edit", "Read", "Bash"], "{turn}");
    assert_holds(&read["input"]["file_path"], "note.txt");
    assert_holds(&edit["input"]["old_string"], "seven sheep");
    assert_holds(&edit["input"]["new_string"], "nine sheep");
    assert_holds(&look["input"]["file_path"], "dot.png");
    assert_eq!(run["input"]["command"], "echo bleat; exit 3");
    assert_holds(&failure["message"], "bleat");
    // Five model calls, and none of the turn before.
    let used = turn.result()["usage"]["output_tokens"].as_u64();
    // Kimi reports none.
    assert!(used.map_or(bench.agent == "kimi", |used| (20..=100).contains(&used)), "{turn}");

    let wire = bench.rig.run(&["wire", "s"]).ok().stdout;
    let has_line = |arrow, part| wire.lines().any(|line| line.starts_with(arrow) && line.contains(part));
    assert!(has_line("> {", "Use your tools.") && has_line("< {", "bleat"), "{wire}");
}

pub fn report_exit_codes(bench: &Bench) {
    let failure = own_tools(bench).calls()[3].1;
    let told = json!([failure["tool_use_result"]["exit_code"], failure["message"]["content"][0]["is_error"]]);
    assert_eq!(told, json!([3, true]), "{failure}");
}

pub fn report_no_exit_codes(bench: &Bench) {
    assert_eq!(own_tools(bench).calls()[3].1["tool_use_result"]["exit_code"], Value::Null);
}

/// The result of a tool that gives an image.
fn picture(bench: &Bench) -> &Value {
    let takes_servers = bench.manifest().capabilities.has(Flag::TakesMcpServers);
    if takes_servers { mcp_tools(bench).calls()[1].1 } else { own_tools(bench).calls()[2].1 }
}

pub fn show_images(bench: &Bench) {
    assert_holds(&picture(bench)["message"], PIXEL);
}

pub fn show_no_images(bench: &Bench) {
    assert!(!picture(bench).to_string().contains(PIXEL));
}

pub fn keep_todos(bench: &Bench) {
    let turn = bench.send("s", &["Make a list."]);
    let mut calls = turn.calls();
    // These report their own tool too.
    calls.retain(|(call, _)| call["name"] != "TodoList" && call["name"] != "todo");
    let [(call, result)] = calls[..] else { panic!("{turn}") };
    let todos = &call["input"]["todos"];
    assert_eq!(
        [&call["name"], &todos[1]["content"], &todos[1]["status"]],
        ["TodoWrite", "Mend the fence", "pending"],
        "{turn}"
    );
    assert_eq!(result["message"]["content"][0]["is_error"], false, "{turn}");
}

pub fn keep_no_todos(bench: &Bench) {
    let turn = bench.send("s", &["Make a list."]);
    assert!(turn.calls().iter().all(|(call, _)| call["name"] != "TodoWrite"), "{turn}");
}

/// The turn, and the events in it that are linked to the call that started the subagent.
fn delegate(bench: &Bench) -> (Turn, Value) {
    let turn = bench.start("delegating", &["Get help.", "--mode", "full"]);
    let found = turn.calls().into_iter().find(|(call, _)| call["name"] == "Task" || call["name"] == "Agent");
    let (call, _) = found.unwrap_or_else(|| panic!("{turn}"));
    let linked = turn.0.iter().filter(|event| event["parent_tool_use_id"] == call["id"]).cloned().collect();
    (turn, linked)
}

pub fn link_subagents(bench: &Bench) {
    let (turn, linked) = delegate(bench);
    assert_holds(&linked, "note.txt");
    assert_eq!(turn.result()["result"], "Helped.");
}

pub fn link_no_subagents(bench: &Bench) {
    let (turn, linked) = delegate(bench);
    // Hermes starts the text after a tool call with a blank line.
    let said = if bench.agent == "hermes" { "\n\nHelped." } else { "Helped." };
    assert_eq!((linked, &turn.result()["result"]), (json!([]), &json!(said)));
}

/// A program that the project has, and a URL that the session has.
fn mcp_tools(bench: &Bench) -> &Turn {
    bench.mcp_tools.get_or_init(|| {
    bench.write("count.sh", include_str!("count.sh"));
    let script = bench.rig.workdir().join("count.sh");
    let near = json!({"command": "sh", "args": [script], "env": {"FLOCK": "${FLOCK}", "GATE_TOKEN": SECRET}});
    let far = json!({"url": format!("{}/mcp", bench.mock.url()), "headers": {"x-colour": "teal", "Authorization": SECRET}});
    bench.write_on_laptop("project.json", json!({"mcpServers": {"near": near}}).to_string());
    bench.write_on_laptop("session.json", json!({"mcpServers": {"far": far}}).to_string());
    bench.run_there(&["mcp", "project.json"]).ok();
    let options = ["Use my tools.", "--mcp-config", "session.json", "--env", "FLOCK=eleven", "--dump-wire"];
    let turn = bench.start("serving", &options);
    assert_eq!(bench.run_there(&["mcp", "--clear"]).ok().stdout, "");
    turn
    })
}

pub fn of_mcp_servers(bench: &Bench) {
    let turn = mcp_tools(bench);
    let [(count, counted), (paint, painted)] = turn.calls()[..] else { panic!("{turn}") };
    // Qwen Code asks about an MCP tool without naming it.
    let names = if bench.agent == "qwen" { ["other"; 2] } else { ["mcp__near__count", "mcp__far__paint"] };
    assert_eq!([&count["name"], &paint["name"]], names, "{turn}");
    assert_eq!(turn.asks().len(), if bench.asks_about_commands() { 2 } else { 0 }, "{turn}");
    assert_holds(counted, "counted eleven");
    assert_holds(painted, "painted teal");
    let journal = Value::from(bench.rig.journal("serving")).to_string();
    assert!(journal.contains("GATE_TOKEN") && !journal.contains(SECRET));
}

pub fn of_no_mcp_servers(bench: &Bench) {
    bench.write_on_laptop("session.json", r#"{"mcpServers": {"near": {"command": "true"}}}"#);
    bench.refuses(
        Flag::TakesMcpServers,
        bench.run_there(&["run", bench.agent, "Say hello.", "--mcp-config", "session.json"]),
    );
}
