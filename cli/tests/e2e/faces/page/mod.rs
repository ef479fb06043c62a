//! The page in Chromium. `DROVER_SCREENSHOTS` names a folder that gets a picture of every view.

use std::process::Command;

use drover_protocol::config::scenario::Scenario;
use drover_scenarios::mock::MockModel;

use super::{node, serve};
use crate::lanes::{at_home, set_project, with_repo, with_repo_on_box};
use crate::rig::{Rig, Running, folder_of_agent, free_port, repository};
use crate::terminals::real_agents::answer_first_run_questions;

fn play_on(device: &str, rig: Rig, script: &str) {
    let (_web, url) = serve(&rig);
    node(&rig, &format!("page/{script}.mjs"), &[&url, device]).finish().ok();
}

fn play(rig: Rig, script: &str) {
    play_on("desk", rig, script);
}

#[test]
#[ignore = "needs the web tools"]
fn its_unit_tests_pass() {
    let tested = Command::new("npm").arg("test").current_dir(repository().join("web/page")).output().unwrap();
    assert!(tested.status.success(), "{}", String::from_utf8_lossy(&[tested.stdout, tested.stderr].concat()));
}

fn finish_a_task_on(device: &str) {
    let mock = MockModel::start(Scenario::parse("task.toml", include_bytes!("task.toml")).unwrap()).unwrap();
    let rig = with_repo(Rig::with_agents(&["claude"], &mock));
    set_project(&rig, "checks = ['grep -q herd README']");
    at_home(&rig, "git add .; git commit -qm Checks");
    play_on(device, rig, "task");
}

#[test]
#[ignore = "needs sshd, chromium and the web tools"]
fn a_task_is_finished_at_a_desk() {
    finish_a_task_on("desk");
}

#[test]
#[ignore = "needs sshd, chromium and the web tools"]
fn a_task_is_finished_on_a_phone() {
    finish_a_task_on("phone");
}

/// Makes a certificate for the loopback, and prints the hash by which Chromium is told to trust it.
const CERTIFY: &str = "cd ..; new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    openssl req -x509 $new -subj /CN=authority -keyout ca.key -out ca.crt
    openssl req -x509 $new -subj /CN=localhost -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \\
      -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE
    openssl pkey -in tls.key -pubout -outform der | openssl dgst -sha256 -binary | base64";

#[test]
#[ignore = "needs caddy, chromium, the web tools and the pinned agents"]
fn a_phone_pairs_through_a_proxy_starts_a_session_and_answers_its_push() {
    let scenario = Scenario::parse("paired.toml", include_bytes!("paired.toml")).unwrap();
    let (mut rig, _mock) = Rig::with_agent("claude", "local", scenario);
    rig.env.insert("TRUSTED_KEY".into(), at_home(&rig, CERTIFY));
    rig.env.insert("SSL_CERT_FILE".into(), rig.path("ca.crt").display().to_string());
    let (url, port) = (format!("https://localhost:{}", free_port()), free_port().to_string());
    let options = "{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\n}";
    let config = format!("{options}\n{url} {{\ntls tls.crt tls.key\nreverse_proxy 127.0.0.1:{port}\n}}\n");
    std::fs::write(rig.path("Caddyfile"), config).unwrap();
    let mut caddy = Command::new("caddy");
    caddy.arg("run").current_dir(rig.path("")).env_clear().envs(&rig.env);
    let mut caddy = Running::start(caddy);
    caddy.until_stderr("serving initial configuration");
    rig.run(&["web", "--public-url", &url, "--port", &port]).ok();
    node(&rig, "page/paired.mjs", &[&format!("{url}/"), "phone"]).finish().ok();
}

#[test]
#[ignore = "needs sshd, chromium and the web tools"]
fn a_session_on_a_box_is_driven_from_the_page() {
    let mock = MockModel::start(Scenario::parse("session.toml", include_bytes!("session.toml")).unwrap()).unwrap();
    play(with_repo_on_box(Rig::with_agents(&["claude"], &mock)), "session");
}

#[test]
#[ignore = "needs chromium, the web tools and the pinned agents"]
fn a_conversation_is_adopted_and_its_wire_is_read() {
    let scenario = Scenario::parse("session.toml", include_bytes!("session.toml")).unwrap();
    let (mut rig, _mock) = Rig::with_agent("claude", "local", scenario);
    rig.env.insert("CLAUDE".into(), folder_of_agent("claude").join("claude").display().to_string());
    play(rig, "adopt");
}

#[test]
#[ignore = "needs chromium, the web tools and the pinned agents"]
fn a_new_session_takes_a_profile_and_more_options() {
    let scenario = Scenario::parse("session.toml", include_bytes!("session.toml")).unwrap();
    let (rig, _mock) = Rig::with_agent("claude", "local", scenario);
    answer_first_run_questions(&rig, "local");
    play(rig, "options");
}

#[test]
#[ignore = "needs sshd, chromium and the web tools"]
fn a_session_is_rescued_and_lands_in_another_checkout() {
    let rig = with_repo(Rig::on("openssh"));
    let scenario = rig.scenario("s", &["{ run = 'echo 1 > one' }", "{ hang = {} }"]);
    let options = ["--name", "s", "--on", "box", "--lane", "--mode", "full", "--backup", "--scenario", &scenario];
    rig.run(&[&["run", "fake", "go"], &options[..]].concat()).ok();
    rig.wait_until("s", |session| session["backed_up_turn"] == 1);
    for prompt in ["two", "three"] {
        rig.run(&["send", "s", prompt, "--detach"]).ok();
    }
    rig.wait_until("s", |session| session["turn"] == 2 && session["queued"] == 1);
    rig.cut_off();
    play(rig, "rescue");
}

#[test]
#[ignore = "needs sshd, chromium and the web tools"]
fn every_view_works_and_is_accessible_on_a_desk_and_on_a_phone() {
    play(with_repo(Rig::on("openssh")), "views");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn no_typing_paste_or_double_click_answers_an_ask_or_sets_a_mode() {
    play(Rig::new(), "accidents");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn always_takes_a_second_step_and_is_listed_and_taken_back() {
    play(Rig::new(), "always");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn the_warnings_of_the_host_and_of_an_ask_are_shown() {
    play(Rig::new(), "warnings");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn the_page_says_what_is_left_out_in_conflict_or_not_pushed() {
    let rig = crate::lanes::publishing::ahead_of_its_remote();
    crate::lanes::lane(&rig, "large", &["head -c 11M /dev/zero > dump; echo agent > README"]);
    crate::lanes::lane(&rig, "torn", &["echo agent > list"]);
    crate::lanes::at_home(&rig, "echo user > list; git commit -qam Theirs");
    rig.run(&["sync", "torn"]).exits(1);
    play(rig, "lanes");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn it_says_when_the_host_or_drover_web_is_away() {
    play(Rig::new(), "connection");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn no_prompt_is_lost_or_runs_twice() {
    play(with_repo(Rig::new()), "prompts");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn an_ask_shows_all_that_it_is_about() {
    play(with_repo(Rig::new()), "asks");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn only_what_the_review_has_shown_lands() {
    play(with_repo(Rig::new()), "review");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn a_run_shows_its_true_graph_and_whole_outputs() {
    play(Rig::new(), "workflows");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn grants_and_the_audit_log_are_current_and_whole() {
    play(Rig::new(), "access");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn a_long_session_loads_as_it_is_scrolled() {
    play(with_repo(Rig::new()), "long");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn sixty_sessions_with_long_names_fit() {
    play(with_repo(Rig::new()), "crowd");
}

#[test]
#[ignore = "needs sshd, chromium and the web tools"]
fn a_terminal_a_shell_and_a_port_work_on_a_box() {
    play(Rig::on("openssh"), "terminal");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn a_machine_is_added_and_is_shown_as_it_is() {
    let mut rig = Rig::new();
    rig.env.insert("PATH".to_owned(), format!("{}:{}", rig.path("bin").display(), std::env::var("PATH").unwrap()));
    let login = "printf 'Your code: '; read -r code; echo \"$code\" > ~/.codex/auth.json";
    rig.put_program("bin/codex", &format!("#!/bin/sh\n[ \"$1\" = login ] || exec echo codex-cli 1.0.0\n{login}\n"));
    play(rig, "machines");
}
