//! Rounds of work that run beside the twenty sessions: a lane that is landed, a workflow, and a delegation.
//!
//! Each effect appends a line to a file. A round that the user saw succeed says which lines there must be, once each.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, RwLock, RwLockWriteGuard};

use serde_json::{Value, json};

use crate::delegation::{outputs, tool};
use crate::lanes::{at_home, set_project};
use crate::rig::{Finished, Rig, wait_on_files};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Script,
    Lane,
    Workflow,
    Delegation,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Script, Self::Lane, Self::Workflow, Self::Delegation];

    /// The argument of the `sleep` that this kind of work leaves behind, for drover to end.
    pub fn daemon_argument(self) -> String {
        format!("7777{}", self as u8)
    }

    fn daemon(self) -> String {
        format!("(setsid sleep {} >/dev/null 2>&1 &)", self.daemon_argument())
    }
}

/// One that the user saw succeed.
pub struct Round {
    pub kind: Kind,
    pub name: String,
    /// The lines that its effects must have left.
    pub effects: Vec<String>,
    /// What must have come back to the user or the agent, and what did.
    pub outputs: [Vec<String>; 2],
}

pub struct Rounds<'a> {
    rig: &'a Rig,
    /// Each round holds it for reading.
    pause: RwLock<()>,
    is_over: AtomicBool,
    named: AtomicUsize,
    pub finished: Mutex<Vec<Round>>,
    pub failures: Mutex<Vec<String>>,
}

fn error_code(finished: &Finished) -> Value {
    finished.json().pop().map_or(Value::Null, |mut last| last["error"]["code"].take())
}

fn run_step(script: &str) -> String {
    format!("{{ run = {} }}", json!(script))
}

impl<'a> Rounds<'a> {
    pub fn prepare(rig: &'a Rig) -> Self {
        fs::create_dir(rig.shared("rounds")).unwrap();
        let rounds = Self {
            rig,
            pause: RwLock::default(),
            is_over: AtomicBool::default(),
            named: AtomicUsize::default(),
            finished: Mutex::default(),
            failures: Mutex::default(),
        };
        let start =
            format!("echo >> {}; {}; sleep 0.2", rounds.file("started-scripts").display(), Kind::Script.daemon());
        let passed = rounds.file("passed-trees");
        let end = format!("echo >> {}", rounds.file("ended-checks").display());
        let check =
            format!("{start}; {end}; ! ls work/*.broken && git rev-parse 'HEAD^{{tree}}' >> {}", passed.display());
        set_project(rig, &format!("setup = [{}]\nchecks = [{}]", json!(start), json!(check)));
        at_home(rig, "git add .drover; git commit -qm Project; git tag start");
        rig.run(&["trust"]).ok();
        rounds
    }

    fn file(&self, name: &str) -> PathBuf {
        self.rig.shared("rounds").join(name)
    }

    /// Of `effects`, or of `passed-trees`.
    pub fn lines_of(&self, file: &str) -> Vec<String> {
        fs::read_to_string(self.file(file)).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// Returns as the next set-up or check starts.
    pub fn wait_for_script(&self) {
        self.wait_for_line("started-scripts");
    }

    /// Returns as the next check ends, which is just before the base moves.
    pub fn wait_for_landing(&self) {
        self.wait_for_line("ended-checks");
    }

    fn wait_for_line(&self, file: &str) {
        let before = self.lines_of(file).len();
        wait_on_files(&self.file(""), || self.lines_of(file).len() > before);
    }

    /// Lets the rounds that are under way finish, and holds the next ones back.
    pub fn pause(&self) -> RwLockWriteGuard<'_, ()> {
        self.pause.write().unwrap()
    }

    pub fn end(&self) {
        self.is_over.store(true, Ordering::Relaxed);
    }

    /// Plays these kinds in turn, until the [`Self::end`].
    pub fn play(&self, kinds: &[Kind]) {
        for (nth, &kind) in kinds.iter().cycle().enumerate() {
            let _under_way = self.pause.read();
            if self.is_over.load(Ordering::Relaxed) && nth >= kinds.len() {
                return;
            }
            let round = catch_unwind(AssertUnwindSafe(|| match kind {
                Kind::Lane | Kind::Script => self.land_a_lane(nth % 3 == 2),
                Kind::Workflow => self.run_a_workflow(),
                Kind::Delegation => self.delegate(),
            }));
            match round {
                Ok(round) => self.finished.lock().unwrap().push(round),
                Err(panic) => {
                    let words = panic.downcast::<String>().map_or_else(|_| String::new(), |words| *words);
                    self.failures.lock().unwrap().push(format!("a round of {kind:?} failed: {words:.2000}"));
                }
            }
        }
    }

    /// None if the box was away. Such a command may have taken effect all the same.
    fn attempt(&self, args: &[&str]) -> Option<Finished> {
        Some(self.rig.run(&[args, &["--json"]].concat())).filter(|finished| error_code(finished) != "unreachable")
    }

    fn insist(&self, args: &[&str]) -> Finished {
        std::iter::repeat_with(|| self.attempt(args)).flatten().next().unwrap()
    }

    /// Tries under new names until a start is acknowledged, and returns that name.
    fn start(&self, stem: &str, attempt: impl Fn(&str) -> Option<Finished>) -> String {
        loop {
            let name = format!("{stem}-{}", self.named.fetch_add(1, Ordering::Relaxed));
            if attempt(&name).map(Finished::ok).is_some() {
                return name;
            }
        }
    }

    fn start_agent(&self, name: &str, options: &[&str], turns: &[(&str, String)]) -> Option<Finished> {
        let (scenario, args) = (self.scenario(name, turns), ["run", "fake", "go", "--on", "box", "--mode", "full"]);
        self.attempt(&[&args[..], &["--name", name, "--scenario", &scenario, "--detach"], options].concat())
    }

    fn scenario(&self, name: &str, turns: &[(&str, String)]) -> String {
        let turn = |(prompt, steps): &(&str, String)| format!("[[turn]]\nprompt = {prompt:?}\nsteps = [{steps}]\n");
        let path = self.rig.path(&format!("{name}.toml"));
        fs::write(&path, format!("version = 1\n{}", turns.iter().map(turn).collect::<String>())).unwrap();
        path.to_str().unwrap().to_owned()
    }

    fn effect(&self, kind: Kind, line: &str) -> String {
        format!("echo {line} >> {}; {}", self.file("effects").display(), kind.daemon())
    }

    pub fn remove(&self, session: &str, options: &[&str]) {
        let removed = self.insist(&[&["rm", session], options].concat());
        if error_code(&removed) != "unknown_session" {
            removed.ok();
        }
    }

    /// Its effect is a line in the base, unless it `is_broken` and has to fail the checks.
    fn land_a_lane(&self, is_broken: bool) -> Round {
        let name = self.start("lane", |name| {
            let file = format!("work/{name}.{}", if is_broken { "broken" } else { "sound" });
            let work = format!("mkdir -p work; echo {name}/work >> {file}; {}", Kind::Lane.daemon());
            self.start_agent(name, &["--lane"], &[("go", run_step(&work))])
        });
        self.rig.run(&["wait", &name]).ok();
        let landed = self.insist(&["land", &name]);
        if is_broken {
            landed.fails(1, "check_failed");
            self.insist(&["rm", &name]).fails(1, "in_use");
            self.remove(&name, &["--force"]);
        } else {
            if landed.ok().stderr.contains("could not be told") {
                self.insist(&["sync", &name]).ok();
            }
            self.remove(&name, &[]);
        }
        let effects = if is_broken { Vec::new() } else { vec![format!("{name}/work")] };
        Round { kind: Kind::Lane, name, effects, outputs: Default::default() }
    }

    fn run_a_workflow(&self) -> Round {
        let name = self.start("flow", |name| {
            let effect = |step: &str| self.effect(Kind::Workflow, &format!("{name}/{step}"));
            let scenario = self.scenario(name, &[("go", format!("{}, {{ say = 'two' }}", run_step(&effect("agent"))))]);
            let first = json!(["sh", "-c", format!("{}; sleep 0.3; echo one", effect("box"))]);
            let passed_on = ["{{steps.first.output}}", "{{steps.second.output}}"];
            let last = json!(["sh", "-c", format!("{}; echo $0 $1", effect("local")), passed_on[0], passed_on[1]]);
            let steps = format!(
                "version = 1
                [[step]]\nname = 'first'\non = 'box'\nrun = {first}
                [[step]]\nname = 'second'\non = 'box'\nneeds = ['first']\nagent = 'fake'\nmode = 'full'\nprompt = 'go'
                [[step]]\nname = 'last'\nrun = {last}"
            );
            let file = self.file(&format!("{name}.toml"));
            fs::write(&file, steps).unwrap();
            self.attempt(&["workflow", "run", file.to_str().unwrap(), "--scenario", &scenario, "--detach"])
        });
        let run = self.rig.run(&["workflow", "resume", &format!("{name}-1"), "--json"]).ok().json().pop().unwrap();
        let steps = run["steps"].as_array().unwrap();
        let given = steps.iter().map(|step| format!("{} in try {}", step["output"].as_str().unwrap(), step["tries"]));
        let outputs = [["one", "two", "one two"].map(|output| format!("{output} in try 1")).into(), given.collect()];
        self.remove(steps[1]["session_id"].as_str().unwrap(), &[]);
        let effects = ["box", "agent", "local"].map(|step| format!("{name}/{step}")).into();
        Round { kind: Kind::Workflow, name, effects, outputs }
    }

    /// The child is still at work when its parent is removed.
    fn delegate(&self) -> Round {
        let name = self.start("boss", |name| {
            let send = |prompt: &str| tool("send", &format!("session = '{name}-kid', prompt = '{prompt}'"));
            let start = tool("delegate", &format!("agent = 'fake', name = '{name}-kid', prompt = 'one', lane = false"));
            let own = [start, tool("wait", ""), send("two"), tool("wait", ""), send("hang")].join(", ");
            let effect = |word: &str| run_step(&self.effect(Kind::Delegation, &format!("{name}/{word}")));
            let task = |word| (word, format!("{}, {{ say = '{word}' }}", effect(word)));
            self.start_agent(name, &[], &[("go", own), task("one"), task("two"), ("hang", "{ hang = {} }".to_owned())])
        });
        self.rig.run(&["wait", &name]).ok();
        let waited = self.tool_outputs_of(&name);
        let answers = waited.iter().flat_map(|output| output["sessions"].as_array().cloned().unwrap_or_default());
        let outputs = [
            vec!["one".to_owned(), "two".to_owned()],
            answers.map(|it| it["answer"].to_string().replace('"', "")).collect(),
        ];

        let (kid, removed) = (format!("{name}-kid"), self.attempt(&["rm", &name]));
        if removed.map(Finished::ok).is_some_and(|removed| !removed.stderr.contains("may work on")) {
            assert!(self.is_done(&kid), "{kid} works on, and rm has not said so");
        }
        self.remove(&kid, &[]);
        let effects = ["one", "two"].map(|word| format!("{name}/{word}")).into();
        Round { kind: Kind::Delegation, name, effects, outputs }
    }

    /// A link may be cut between a stop's reply and its last events, which only the machine's journal has then.
    fn is_done(&self, name: &str) -> bool {
        let session = self.rig.session(name);
        let journal =
            || fs::read_to_string(self.rig.session_dir(session["id"].as_str().unwrap()).join("journal.ndjson"));
        session["state"] == "done" || journal().unwrap().contains(r#""state":"done""#)
    }

    /// The outputs of a session's tools, once the host has its whole turn.
    fn tool_outputs_of(&self, name: &str) -> Vec<Value> {
        self.rig.spawn(&["log", name, "--follow", "--json"]).until(|event| event["type"] == "result");
        outputs(self.rig, name)
    }
}
