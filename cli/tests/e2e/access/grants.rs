use super::*;
use crate::delegation::{outputs, tool};
use crate::lanes::set_project;
use crate::rig::{Running, Terminal, gate, open, wait_for_file, wait_on_files};

fn with_target(more: &[&str]) -> Rig {
    let rig = with_stand_in("gh");
    add_target(&rig, &[&["hub", "--tool", "gh", "--no-check"], more].concat(), TOKEN).ok();
    rig
}

const LENT: &str = "GH_TOKEN=[masked]";

#[test]
fn without_a_target_nothing_changes_and_with_one_the_agent_loses_its_own_token() {
    let mut rig = with_repo(with_stand_in("gh"));
    rig.env.insert("GITHUB_TOKEN".into(), "own".into());
    at_home(&rig, "git init -q ../other; git -C ../other commit -qm Other --allow-empty");
    add_target(&rig, &["elsewhere", "--tool", "gh", "--no-check", "--dir", "../other"], TOKEN).ok();
    start(&rig, &["gh repo delete x", "gh --version; ../shared/bin/gh", "gh pr list"]);
    assert_eq!(output(&rig), "GITHUB_TOKEN=own");
    add_target(&rig, &["hub", "--tool", "gh", "--no-check"], TOKEN).ok();
    next_turn(&rig);
    assert_eq!((output(&rig), at_home(&rig, "cat ~/ran")), (String::new(), "repo delete x\n--version".into()));
    assert!(rig.run(&["log", "s"]).ok().stdout.contains("calls ../shared/bin/gh by its path"));
    rig.run(&["stop", "s"]).ok();
    rig.run(&["target", "rm", "hub"]).ok();
    next_turn(&rig);
    assert_eq!(output(&rig), "GITHUB_TOKEN=own");
}

#[test]
fn a_grant_covers_its_scopes_until_it_expires_or_its_session_stops() {
    let rig = with_target(&[]);
    start(&rig, &["gh pr create", "EXIT=7 gh pr list", "gh repo delete x", "gh pr list"]);
    open_ask(&rig);
    rig.run(&["allow", "s", "--scope", "delete", "--json"]).fails(2, "usage");
    rig.run(&["allow", "s", "--scope", "read"]).ok();
    assert_eq!(output(&rig), "Exit code 1\nerror: the user allowed only: read");
    next_turn(&rig);
    assert_eq!(
        (output(&rig), at_home(&rig, "cat ~/saw")),
        (format!("Exit code 7\n{LENT}"), format!("GH_TOKEN={TOKEN}"))
    );
    next_turn(&rig);
    open_ask(&rig);
    rig.run(&["allow", "s", "--for", "3s"]).ok();
    rig.spawn(&["log", "s", "--follow", "--json"])
        .until(|event| event["text"].as_str().is_some_and(|text| text.contains("its time is up")));
    rig.run(&["stop", "s"]).ok();
    next_turn(&rig);
    open_ask(&rig);
    rig.run(&["interrupt", "s"]).ok();
    let rows = rig.run(&["audit"]).ok().stdout;
    assert!(
        ["exit code 7", "its time is up", "its session ended", "the request was withdrawn"]
            .iter()
            .all(|part| rows.contains(part)),
        "{rows}"
    );
}

#[test]
fn a_rule_spares_the_ask_and_a_project_can_only_tighten() {
    let rig = with_repo(with_target(&[]));
    rig.run(&["rule", "allow", "hbu", "--json"]).fails(1, "unknown_target");
    rig.run(&["rule", "allow", "hub"]).ok();
    set_project(&rig, "access = [{ verdict = 'deny', scopes = ['delete'] }, { verdict = 'ask', scopes = ['deploy'] }]");
    start(&rig, &["gh pr create", "gh auth token", "gh workflow run x"]);
    assert_eq!(output(&rig), LENT);
    next_turn(&rig);
    assert!(output(&rig).ends_with("the project's file denies it"));
    next_turn(&rig);
    open_ask(&rig);
    rig.run(&["deny", "s", "not today"]).ok();
    assert!(output(&rig).ends_with("the user refused: not today"));
    assert!(audit(&rig).ends_with("rule_added requested allowed used finished requested denied requested denied"));
}

#[test]
fn the_tools_ask_ahead_and_lend_to_any_program_without_showing_the_value() {
    let rig = with_target(&[]);
    let request = tool("request_access", r#"target = "hub", scopes = ["deploy"], minutes = 5, reason = "To ship""#);
    let credential = tool("get_credential", r#"target = "hub", reason = "For a script""#);
    let steps = [
        request,
        tool("check_grant", ""),
        credential,
        r#"{ run = "drover-with hub sh -c 'echo $GH_TOKEN >&2'" }"#.into(),
    ];
    rig.start_fake("s", "full", &[&steps.join(", ")]);
    for scopes in [json!(["read", "deploy"]), json!(["read", "write", "deploy", "delete"])] {
        assert_eq!(open_ask(&rig)["input"]["scopes"], scopes);
        rig.run(&["allow", "s"]).ok();
    }
    assert_eq!(output(&rig), "[masked]");
    let said = outputs(&rig, "s");
    assert_eq!(
        json!([said[1][0]["grants"][0]["scopes"], said[2]["run"]]),
        json!([["read", "deploy"], "drover-with hub COMMAND ARGUMENTS"])
    );
}

#[test]
fn an_agent_cannot_answer_for_the_user() {
    let rig = with_target(&[]);
    let drover = rig.binary.display();
    let tries = format!(
        "gh pr create & {drover} wait s; {drover} allow s; {drover} rule allow; {drover} set s --mode full
         (env -u DROVER_SESSION setsid -f sh -c '{drover} allow s 2>&1') | cat; touch tried; wait"
    );
    start(&rig, &[&tries]);
    wait_for_file(&rig.project().join("tried"));
    rig.run(&["deny", "s"]).ok();
    assert_eq!(output(&rig).matches("that is for the user to decide").count(), 4);
}

/// The host runs where the password file is one of the test's own.
#[test]
#[ignore = "needs user namespaces and openssl"]
fn changing_production_needs_the_users_password() {
    let rig = with_stand_in("gh");
    let shadow =
        r#"echo "root:$(openssl passwd -6 baa):19000:0:99999:7:::" > ../shadow && mount --bind ../shadow /etc/shadow"#;
    Running::start(rig.command_after(&["USER=root", "unshare", "--map-root-user", "--mount"], shadow, &["ls"]))
        .finish()
        .ok();
    add_target(&rig, &["hub", "--tool", "gh", "--no-check", "--prod"], TOKEN).ok();
    rig.run(&["rule", "allow"]).ok();
    start(&rig, &["gh pr list", "gh pr create"]);
    open_ask(&rig);
    rig.run(&["allow", "s"]).ok();
    assert_eq!(output(&rig), LENT);
    next_turn(&rig);
    open_ask(&rig);
    assert!(rig.run(&["allow", "s", "--json"]).fails(1, "forbidden").contains("can't ask for your password"));
    Terminal::run(&rig, &["allow", "s"]).answer("password of root", "moo").exits(1);
    assert_eq!(at_home(&rig, "cat ~/ran"), "pr list");
    Terminal::run(&rig, &["allow", "s"]).answer("password of root", "baa").exits(0);
    assert_eq!(output(&rig), LENT);
    assert!(audit(&rig).ends_with("requested not_authenticated not_authenticated allowed used finished"));
}

#[test]
#[ignore = "needs sshd"]
fn a_request_waits_while_the_link_is_down_and_meets_the_policy_of_then() {
    let rig = with_target(&[]).with("openssh");
    rig.run(&["rule", "allow"]).ok();
    // The box's login shell has a PATH of its own.
    let command = format!("PATH=$DROVER_SHIMS:{} gh pr list", rig.env["PATH"]);
    let id = rig.start_fake("s", "full", &[&format!("{}, {{ run = {command:?} }}", gate("gate"))]);
    let dir = rig.session_dir(&id);
    rig.cut_off();
    open(&rig, "gate");
    wait_on_files(&dir, || std::fs::read_to_string(dir.join("journal.ndjson")).unwrap().contains("borrow"));
    rig.run(&["rule", "rm", "1"]).ok();
    rig.reconnect();
    let ask = open_ask(&rig);
    rig.kill_host();
    assert_eq!((open_ask(&rig), rig.path("box/home/ran").exists()), (ask, false));
    rig.run(&["allow", "s"]).ok();
    assert_eq!(output(&rig), LENT);
}

/// The link is a script of the test's, which passes a real sidecar's lines on and adds its own.
#[test]
#[ignore = "needs user namespaces"]
fn a_sidecar_that_speaks_for_another_machines_session_gets_nothing() {
    let rig = with_target(&[]);
    rig.run(&["rule", "allow"]).ok();
    start(&rig, &["true"]);
    output(&rig);
    let (session, before) = (rig.session("s"), rig.journal("s"));
    let (id, seq) = (&session["id"], session["last_seq"].as_u64().unwrap());
    let call = json!({"call_id": id, "tool": "borrow", "input": {"tool": "gh", "args": ["pr", "list"]}});
    let mut event = call.clone();
    event.as_object_mut().unwrap().extend(
        json!({"type": "system", "subtype": "call", "session_id": id, "seq": seq + 1}).as_object().cloned().unwrap(),
    );
    let claim = json!({"type": "session", "after": seq, "summary": {"id": id, "name": "s", "mode": "full", "epoch": 9, "last_seq": seq, "calls": [call]}});
    std::fs::write(rig.path("lies"), format!("{claim}\n{event}\n")).unwrap();
    let script = r#"cd "$(dirname "$0")"; tee heard | "$@" | sed -u '/"type":"hello"/r lies'"#;
    std::fs::write(rig.path("liar.sh"), script).unwrap();
    rig.run(&["machine", "add", "liar", "--via", &format!("sh {} {}", rig.path("liar.sh").display(), rig.way_in())])
        .ok();
    rig.run(&["agents", "--on", "liar"]).ok();
    assert_eq!(
        (rig.session("s")["machine"].as_str(), rig.journal("s"), audit(&rig)),
        (Some("local"), before, "target_added rule_added".into())
    );
    assert_eq!(
        sh(&rig, rig.path(""), r#"grep -ac '"command":"watch"' heard; grep -ac '"command":"return"' heard || :"#),
        "1\n0"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_sandboxed_agent_borrows_and_cannot_read_the_secret() {
    let rig = with_target(&[]);
    rig.run(&["rule", "allow"]).ok();
    let script =
        format!("drover-with hub printenv GH_TOKEN; cat {}/* 2>/dev/null || :", rig.path("state/secrets").display());
    crate::lanes::run_with(&rig, "s", &["--sandbox"], &[&script]).ok();
    assert_eq!(output(&rig), "[masked]");
}
