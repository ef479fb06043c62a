use drover_capabilities::Access;
use drover_protocol::domain::lane::Home;
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::{Code, Error};

use super::*;

fn access_in(words: &str) -> Access {
    Access::ALL.into_iter().find(|access| words.contains(access.name())).unwrap_or(Access::Ask)
}

fn machine_in(words: &str) -> MachineName {
    MachineName::new(if words.contains("far") { "laptop" } else { "box" })
}

fn other(words: &str) -> TargetSession {
    TargetSession {
        name: "it".into(),
        machine: machine_in(words),
        relation: match () {
            () if words.contains("self") => Relation::Itself,
            () if words.contains("stranger") => Relation::Stranger,
            () => Relation::Descendant,
        },
        access: access_in(words),
        sandboxed: words.contains("sandbox"),
        approved_from: words.contains("approved").then(|| MachineName::new("box")),
    }
}

fn action(words: &str) -> Action<'static> {
    let cap = words.contains("capped").then(|| Error::new(Code::Forbidden, "capped"));
    match words.split(' ').next().unwrap() {
        "look" => Action::Read,
        "read" => Action::ReadSession(other(words)),
        "stop" => Action::Stop(other(words)),
        "change" => Action::Change(other(words)),
        "prompt" => Action::Prompt { session: other(words), cap },
        "programs" => Action::RunPrograms { elsewhere: words.contains("far") },
        "settings" => Action::Exceptional("why"),
        "answer" => Action::UserOnly,
        "land" => Action::Land(Landing {
            session: other(&words.replace("far", "")),
            home: Home { machine: machine_in(words).into(), dir: String::new() },
            is_irregular: words.contains("unchecked"),
        }),
        "start" => Action::Start(NewSession {
            machine: machine_in(words),
            access: access_in(words),
            sandboxed: words.contains("sandbox"),
            unchecked_settings: if words.contains("args") { vec!["arguments"] } else { Vec::new() },
            has_unseen_scenario: words.contains("scenario"),
            cap,
            source: words.contains("stranger").then(|| other(words)),
        }),
        unknown => panic!("{unknown}"),
    }
}

#[test]
fn each_right_has_its_say() {
    // The requester on the box and the policy, the action, and the verdicts for a tool and for the command line.
    let table = [
        ("plan", "look", "allow allow"),
        ("full", "answer", "deny deny"),
        ("full", "settings", "deny ask"),
        ("ask", "start ask", "allow allow"),
        ("ask", "start plan", "allow allow"),
        ("plan", "start ask", "deny ask"),
        ("ask", "start edit", "deny ask"),
        ("edit", "start full", "deny ask"),
        ("full", "start full", "allow allow"),
        ("full", "start capped", "deny ask"),
        ("full", "start stranger", "deny ask"),
        ("full lost", "start", "ask ask"),
        ("edit", "start args", "deny ask"),
        ("full", "start args", "allow allow"),
        ("full sandbox", "start", "deny ask"),
        ("full sandbox", "start sandbox", "allow allow"),
        ("full sandbox", "start sandbox args", "deny ask"),
        ("full unrecorded", "start scenario", "allow allow"),
        ("full", "start far", "ask ask"),
        ("full way-back", "start far", "ask ask"),
        ("full route", "start far", "allow allow"),
        ("ask route", "start far full", "deny ask"),
        ("full route", "start far scenario", "ask ask"),
        ("full route unrecorded", "start far", "ask ask"),
        ("ask", "prompt", "allow allow"),
        ("ask", "prompt self", "allow allow"),
        ("ask", "prompt full", "deny ask"),
        ("ask", "prompt capped", "deny ask"),
        ("full sandbox", "prompt", "deny ask"),
        ("full", "prompt stranger", "deny ask"),
        ("full", "prompt far", "deny ask"),
        ("full route", "prompt far", "allow allow"),
        ("full route unrecorded", "prompt far", "deny ask"),
        ("full", "prompt far approved", "allow allow"),
        ("full route", "prompt far stranger", "deny ask"),
        ("plan", "stop full", "allow allow"),
        ("full", "stop stranger", "deny ask"),
        ("full", "stop far", "deny ask"),
        ("full", "read far", "deny ask"),
        ("edit", "change", "allow allow"),
        ("ask", "change", "deny ask"),
        ("edit", "change full", "deny ask"),
        ("full", "land self", "allow allow"),
        ("full", "land unchecked", "deny ask"),
        ("full route", "land far", "ask ask"),
        ("full sandbox", "land", "ask ask"),
        ("edit", "land", "ask ask"),
        ("plan", "land", "deny ask"),
        ("full", "land stranger", "deny ask"),
        ("full", "programs", "allow allow"),
        ("edit", "programs", "deny ask"),
        ("full sandbox", "programs", "deny ask"),
        ("full route", "programs far", "deny ask"),
    ];
    for row @ (about, wanted, expected) in table {
        let requester = Requester {
            id: SessionId::new("s"),
            name: "s".into(),
            machine: MachineName::new("box"),
            agent: "a".into(),
            access: access_in(about),
            sandboxed: about.contains("sandbox"),
            is_recorded: !about.contains("unrecorded"),
        };
        let routes = [("route", "box", "laptop"), ("way-back", "laptop", "box")].into_iter();
        let routes = routes.filter(|it| about.contains(it.0)).map(|(_, from, to)| (from.into(), to.into())).collect();
        let policy = Policy { routes, is_lost: about.contains("lost") };
        let verdict = |channel| match authorize(&requester, channel, &action(wanted), &policy) {
            Verdict::Allow => "allow",
            Verdict::Ask(_) => "ask",
            Verdict::Deny(_) => "deny",
        };
        assert_eq!([Channel::Tool, Channel::CommandLine].map(verdict).join(" "), expected, "{row:?}");
    }
}
