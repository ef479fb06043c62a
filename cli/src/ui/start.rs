//! The form that starts a session.

use std::collections::HashMap;

use drover_client::Overview;
use drover_protocol::domain::agent::AgentInfo;
use drover_protocol::host::{Agents, ConnectMachine, LOCAL, Link, NewLane, Profiles, Run};
use drover_protocol::session::launch::{DEFAULT_PROFILE, Launch, Profile};
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::{Code, Error, Result};
use drover_system::identity;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use tui_input::InputRequest as Edit;

use super::actions::caller;
use super::app::{App, Focus, Outside, Overlay};
use super::lines::{height_of, put, put_box, put_field, span, spread};
use super::theme::{ACTIVE, BOLD, DIM, PLAIN};
use crate::console;
use crate::editor::{Field, Key, Press};

const LABEL_WIDTH: usize = 10;
const USUAL_MODE: &str = "ask";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Part {
    Prompt,
    Agent,
    Machine,
    Lane,
    Folder,
    Mode,
    Terminal,
    Name,
}

const PARTS: [(Part, &str); 8] = [
    (Part::Prompt, "Task"),
    (Part::Agent, "Agent"),
    (Part::Machine, "Machine"),
    (Part::Lane, "Lane"),
    (Part::Folder, "Folder"),
    (Part::Mode, "Mode"),
    (Part::Terminal, "Own UI"),
    (Part::Name, "Name"),
];

pub struct StartForm {
    /// The place in `PARTS` of the one that has the keys.
    at: usize,
    pub prompt: Field,
    /// None until the user has picked one.
    agent: Option<String>,
    machine: String,
    has_lane: bool,
    folder: Field,
    /// Without one, the profile's or the usual.
    mode: Option<String>,
    in_terminal: bool,
    name: Field,
    /// The installed agents of each machine that has answered.
    agents: HashMap<String, Vec<AgentInfo>>,
    profiles: Vec<Profile>,
}

fn next_of(choices: &[String], now: &str, by: isize) -> Option<String> {
    let at = choices.iter().position(|choice| choice == now).map_or(0, |at| at.cast_signed() + by);
    choices.get(at.checked_rem_euclid(choices.len().cast_signed())?.cast_unsigned()).cloned()
}

impl StartForm {
    pub fn new(task: &str) -> Self {
        Self {
            at: 0,
            prompt: Field::with(task),
            agent: None,
            machine: LOCAL.to_owned(),
            has_lane: console::is_in_repository(),
            folder: Field::default(),
            mode: None,
            in_terminal: false,
            name: Field::default(),
            agents: HashMap::new(),
            profiles: Vec::new(),
        }
    }

    /// The user's default comes first, then the agents that are signed in, and last the other profiles.
    fn agent_names(&self) -> Vec<String> {
        let mut agents: Vec<&AgentInfo> = self.agents.get(&self.machine).into_iter().flatten().collect();
        agents.sort_by_key(|agent| (agent.signed_in != Some(true), agent.signed_in.is_none()));
        let (default, others): (Vec<_>, Vec<_>) =
            self.profiles.iter().map(|it| it.name.clone()).partition(|name| name == DEFAULT_PROFILE);
        [default, agents.into_iter().map(|agent| agent.agent.clone()).collect(), others].concat()
    }

    /// The one that the user has picked stays, even where it is not installed: no other may start in its place.
    fn agent(&self) -> Option<String> {
        self.agent
            .clone()
            .or_else(|| self.agents.contains_key(&self.machine).then(|| self.agent_names().into_iter().next())?)
    }

    /// The default profile may name another profile.
    fn profiles_in_use(&self) -> impl Iterator<Item = &Profile> {
        let named = |name: &str| self.profiles.iter().find(|profile| profile.name == name);
        std::iter::successors(self.agent().and_then(|name| named(&name)), move |profile| named(&profile.agent)).take(2)
    }

    fn info(&self) -> Option<&AgentInfo> {
        let name = self.profiles_in_use().last().map(|profile| profile.agent.clone()).or(self.agent())?;
        self.agents.get(&self.machine)?.iter().find(|info| info.agent == name)
    }

    fn mode(&self) -> String {
        self.mode
            .clone()
            .or_else(|| self.profiles_in_use().find_map(|it| it.mode.clone()))
            .unwrap_or(USUAL_MODE.to_owned())
    }

    fn change(&mut self, by: isize, overview: &Overview) {
        match PARTS[self.at].0 {
            Part::Agent => {
                self.agent = next_of(&self.agent_names(), &self.agent().unwrap_or_default(), by);
                self.mode = None;
            }
            Part::Machine => {
                let names: Vec<String> = overview.machines.keys().cloned().collect();
                self.machine = next_of(&names, &self.machine, by).unwrap_or(LOCAL.to_owned());
            }
            Part::Mode => self.mode = next_of(self.info().map_or(&[], |info| &info.modes), &self.mode(), by),
            Part::Lane => self.has_lane ^= true,
            Part::Terminal => self.in_terminal ^= true,
            Part::Prompt | Part::Folder | Part::Name => {}
        }
    }

    fn command(&self) -> Result<Run> {
        let machine = self.machine.clone();
        let agent = self.agent().ok_or_else(|| {
            Error::new(Code::NotInstalled, format!("no agent was found on {machine}"))
                .hint(format!("drover doctor --on {machine}"))
        })?;
        let here = std::env::current_dir().map_err(|cause| Error::io("find this folder", cause))?;
        let typed = self.folder.text().trim();
        let dir = match typed {
            _ if machine == LOCAL && !typed.starts_with('~') => {
                Some(here.join(typed).components().as_path().to_string_lossy().into_owned())
            }
            "" => None,
            _ => Some(typed.to_owned()),
        };
        let terminal_size = console::size_of(std::io::stdout());
        let launch =
            Launch { dir, mode: self.mode.clone(), terminal: self.in_terminal, terminal_size, ..Launch::default() };
        let filled = |field: &Field| Some(field.text().trim().to_owned()).filter(|text| !text.is_empty());
        Ok(Run {
            agent,
            caller_env: (machine == LOCAL).then(identity::env),
            machine: Some(machine),
            name: filled(&self.name),
            launch,
            prompt: filled(&self.prompt).map(|text| PromptInput { text, attachments: Vec::new() }),
            lane: self.has_lane.then(|| NewLane {
                base: None,
                send_from: here.to_str().map(str::to_owned),
                interactive: true,
            }),
        })
    }

    /// A part's value, and what that means.
    fn describe(&self, part: Part, overview: &Overview) -> (String, String) {
        let is_down = overview.machines.get(&self.machine).is_some_and(|machine| machine.link == Link::Down);
        let (value, note) = match part {
            Part::Agent if self.agent().is_none() => {
                ("", if self.agents.contains_key(&self.machine) { "none was found" } else { "looking" })
            }
            Part::Agent => {
                let note = match self.info() {
                    None if self.agents.contains_key(&self.machine) => "not installed there",
                    Some(info) if info.signed_in == Some(false) => "not signed in",
                    Some(info) if self.profiles_in_use().next().is_some() => &info.agent,
                    _ => "",
                };
                if note.is_empty() && PARTS[self.at].0 == Part::Agent {
                    let others = self.agent_names().into_iter().filter(|name| Some(name) != self.agent().as_ref());
                    return (self.agent().unwrap_or_default(), others.collect::<Vec<_>>().join(" "));
                }
                return (self.agent().unwrap_or_default(), note.to_owned());
            }
            Part::Mode => {
                let help =
                    self.info().and_then(|info| info.mode_help.iter().find(|help| help.names.contains(&self.mode())));
                return (self.mode(), help.map(|help| help.description.clone()).unwrap_or_default());
            }
            Part::Machine => (&*self.machine, if is_down { "its link is down" } else { "" }),
            Part::Lane if self.has_lane => ("yes", "a worktree and a branch of its own"),
            Part::Lane => ("no", "it works in the folder itself"),
            Part::Terminal if self.in_terminal => ("yes", "the agent's own terminal UI"),
            Part::Terminal => ("no", ""),
            Part::Prompt => ("", "what the agent should do"),
            Part::Folder if self.machine == LOCAL => ("", "this one"),
            Part::Folder => ("", if self.has_lane { "this repository is sent there" } else { "the home folder there" }),
            Part::Name => ("", "the agent's, with a number"),
        };
        (value.to_owned(), note.to_owned())
    }

    fn field(&mut self, part: Part) -> Option<&mut Field> {
        match part {
            Part::Prompt => Some(&mut self.prompt),
            Part::Folder => Some(&mut self.folder),
            Part::Name => Some(&mut self.name),
            _ => None,
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, within: Rect, overview: &Overview) {
        let width = within.width.saturating_sub(4).min(90);
        let prompt_height =
            height_of(&self.prompt, width.saturating_sub(LABEL_WIDTH as u16 - 2), within.height.saturating_sub(11)) + 1;
        let inside = put_box(frame, within, "A new session", width, prompt_height + 7);
        let heights = PARTS.map(|(part, _)| Constraint::Length(if part == Part::Prompt { prompt_height } else { 1 }));
        let areas: [Rect; PARTS.len()] = inside.layout(&Layout::vertical(heights));
        for (nth, ((part, label), area)) in PARTS.into_iter().zip(areas).enumerate() {
            let has_keys = nth == self.at;
            let label = span(
                if has_keys { ACTIVE.bold() } else { DIM },
                &format!("{} {label:8}", if has_keys { "▸" } else { " " }),
            );
            let (value, note) = self.describe(part, overview);
            let value = if value.is_empty() {
                value
            } else if has_keys {
                format!("‹ {value} › ")
            } else {
                format!("{value}  ")
            };
            if self.field(part).is_none_or(|field| field.is_empty()) {
                let parts = vec![label.clone(), span(if has_keys { BOLD } else { PLAIN }, &value), span(DIM, &note)];
                put(frame, area, [&spread(parts, span(DIM, ""), width.into())]);
            }
            if let Some(field) = self.field(part) {
                put_field(frame, area, label, field, has_keys);
            }
        }
    }
}

impl App {
    pub fn open_start_form(&mut self) {
        self.overlay = Some(Overlay::Start);
        self.start_form.at = 0;
        self.tasks.call(Profiles {}, |app, profiles| app.start_form.profiles = profiles.unwrap_or_default());
        self.look_for_agents();
    }

    fn look_for_agents(&mut self) {
        let machine = self.start_form.machine.clone();
        self.tasks.call(
            Agents { machine: Some(machine.clone()), only: None, caller_env: Some(identity::env()) },
            |app, agents| {
                let installed =
                    agents.unwrap_or_default().into_iter().map(|agent| agent.info).filter(|info| info.installed);
                app.start_form.agents.insert(machine, installed.collect());
            },
        );
    }

    pub fn press_in_start(&mut self, press: &Press) {
        let form = &mut self.start_form;
        let part = PARTS[form.at].0;
        let key = match form.field(part) {
            Some(field) if part == Part::Prompt => field.press_in_text(press),
            Some(field) => (!field.press_in_line(&press.key)).then(|| press.key.clone()),
            None => Some(press.key.clone()),
        };
        let by = match key {
            Some(Key::Edit(Edit::GoToPrevChar)) => -1,
            Some(Key::Edit(Edit::GoToNextChar) | Key::Letter(' ')) => 1,
            Some(Key::Tab | Key::Down) => return form.at = (form.at + 1) % PARTS.len(),
            Some(Key::BackTab | Key::Up) => return form.at = (form.at + PARTS.len() - 1) % PARTS.len(),
            Some(Key::Escape | Key::Control('c')) => return self.overlay = None,
            Some(Key::Control('g')) => return self.outside = Some(Outside::Editor),
            Some(Key::Enter) if form.agents.contains_key(&form.machine) || form.agent.is_some() => return self.start(),
            Some(Key::Enter) => return self.banner.say("still looking for the agents there"),
            _ => return,
        };
        form.change(by, &self.overview);
        if part == Part::Machine {
            self.look_for_agents();
        }
    }

    fn start(&mut self) {
        let run = match self.start_form.command() {
            Ok(run) => run,
            Err(error) => return self.banner.fail(&error),
        };
        self.overlay = None;
        self.banner.clear();
        let typed = [self.start_form.prompt.take(), self.start_form.name.take()];
        let in_terminal = std::mem::take(&mut self.start_form.in_terminal);
        let connect = ConnectMachine { name: self.start_form.machine.clone(), fresh: false, caller: caller() };
        let title = crate::show::text::fit(&typed[0], 20);
        let label = format!("starting {} on {} {title}", run.name.as_ref().unwrap_or(&run.agent), connect.name);
        let work = async move |user: &mut super::tasks::User| {
            user.call(&connect).await?;
            user.call(&run).await
        };
        self.start_job(label.trim_end().to_owned(), work, move |app, receipt| {
            let is_free = app.focus == Focus::List && app.overlay.is_none() && app.dialogs.is_empty();
            match receipt {
                Ok(receipt) if is_free => app.awaited = Some(receipt.session_id),
                Ok(_) => app.banner.say("the new session has started"),
                Err(error) => {
                    app.banner.fail(&error);
                    let [prompt, name] = typed;
                    app.start_form.prompt.insert(&prompt);
                    app.start_form.name.set(&name);
                    app.start_form.in_terminal = in_terminal;
                    if is_free {
                        app.overlay = Some(Overlay::Start);
                    }
                }
            }
        });
    }
}
