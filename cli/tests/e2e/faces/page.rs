//! The page in Chromium. `DROVER_SCREENSHOTS` names a folder that gets a picture of every view.

use drover_protocol::config::scenario::Scenario;
use drover_scenarios::mock::MockModel;

use super::{node, serve};
use crate::lanes::{with_repo, with_repo_on_box};
use crate::rig::Rig;

fn play(rig: Rig, script: &str) {
    let (_web, url) = serve(&rig);
    node(&rig, script, &[&url]).finish().ok();
}

#[test]
#[ignore = "needs sshd, chromium and the web tools"]
fn a_session_on_a_box_is_driven_from_the_page() {
    let mock = MockModel::start(Scenario::parse("page.toml", include_bytes!("page.toml")).unwrap()).unwrap();
    play(with_repo_on_box(Rig::with_agents(&["claude"], &mock)), "page-session.mjs");
}

#[test]
#[ignore = "needs sshd, chromium and the web tools"]
fn every_view_works_and_is_accessible_on_a_desk_and_on_a_phone() {
    play(with_repo(Rig::on("openssh")), "page-views.mjs");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn no_typing_paste_or_double_click_answers_an_ask_or_sets_a_mode() {
    play(Rig::new(), "page-accidents.mjs");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn always_takes_a_second_step_and_is_listed_and_taken_back() {
    play(Rig::new(), "page-always.mjs");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn the_warnings_of_the_host_and_of_an_ask_are_shown() {
    play(Rig::new(), "page-warnings.mjs");
}

#[test]
#[ignore = "needs chromium and the web tools"]
fn the_page_says_what_is_left_out_in_conflict_or_not_pushed() {
    let rig = crate::lanes::publishing::ahead_of_its_remote();
    crate::lanes::lane(&rig, "large", &["head -c 11M /dev/zero > dump; echo agent > README"]);
    crate::lanes::lane(&rig, "torn", &["echo agent > list"]);
    crate::lanes::at_home(&rig, "echo user > list; git commit -qam Theirs");
    rig.run(&["sync", "torn"]).exits(1);
    play(rig, "page-lanes.mjs");
}
