//! Gives an open session its model, effort and mode.

use drover_capabilities::Access;
use drover_protocol::domain::agent::{Flag, ModeInfo, OWN_MODES};
use drover_protocol::domain::conversation::Model;
use drover_protocol::session::event::Body;
use drover_protocol::{Code, Error, Extra};
use serde_json::{Value, json};

use super::handshake::describe;
use super::{Acp, AcpRequest, modes};
use crate::rpc::{RpcError, list, text};
use crate::{Output, Ready};

/// In the order in which they are set: the efforts on offer depend on the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Model,
    Effort,
    Mode,
}

impl Setting {
    fn next(self) -> Option<Self> {
        match self {
            Self::Model => Some(Self::Effort),
            Self::Effort => Some(Self::Mode),
            Self::Mode => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Effort => "effort",
            Self::Mode => "mode",
        }
    }
}

/// How the agent lets one setting be chosen.
#[derive(Debug)]
struct Choice {
    /// Where it is a config option. Otherwise it has a method of its own.
    config_id: Option<String>,
    current: String,
    values: Vec<String>,
    /// What the agent says of each value.
    entries: Vec<Value>,
}

impl Choice {
    fn of_option(options: &Value, category: &str) -> Option<Self> {
        let option = list(options).iter().find(|option| option["category"] == category)?;
        let grouped = list(&option["options"]).iter().flat_map(|group| list(&group["options"]));
        let entries = list(&option["options"]).iter().chain(grouped).filter(|entry| entry["value"].is_string());
        Some(Self {
            config_id: Some(option["id"].as_str()?.to_owned()),
            current: text(&option["currentValue"]).to_owned(),
            values: entries.clone().map(|entry| text(&entry["value"]).to_owned()).collect(),
            entries: entries.cloned().collect(),
        })
    }

    fn of_list(current: &Value, available: &Value, key: &str) -> Option<Self> {
        let values = list(available).iter().map(|entry| text(&entry[key]).to_owned()).collect();
        Some(Self { config_id: None, current: current.as_str()?.to_owned(), values, entries: list(available).to_vec() })
    }
}

#[derive(Debug, Default)]
pub struct Session {
    pub id: String,
    /// By [`Setting`].
    choices: [Option<Choice>; 3],
    /// The mode is set once. The agent may leave it by itself, as when a plan is approved.
    has_mode: bool,
}

impl Session {
    /// Takes in the choices that a reply lists.
    pub fn learn(&mut self, reply: &Value) {
        let options = &reply["configOptions"];
        let models = &reply["models"];
        let modes = &reply["modes"];
        let [model, effort, mode] = &mut self.choices;
        *model = Choice::of_option(options, "model")
            .or_else(|| Choice::of_list(&models["currentModelId"], &models["availableModels"], "modelId"))
            .or(model.take());
        *mode = Choice::of_option(options, "mode")
            .or_else(|| Choice::of_list(&modes["currentModeId"], &modes["availableModes"], "id"))
            .or(mode.take());
        if options.is_array() {
            *effort = Choice::of_option(options, "thought_level");
        }
    }

    pub fn models(&self) -> Option<Vec<Model>> {
        let choice = self.choice(Setting::Model)?;
        // The agent names only the efforts of the model in use.
        let efforts = self.choice(Setting::Effort).map(|efforts| efforts.values.clone());
        let model = |(id, entry): (&String, &Value)| Model {
            id: id.clone(),
            name: text(&entry["name"]).into(),
            description: text(&entry["description"]).into(),
            efforts: efforts.clone().filter(|_| *id == choice.current).unwrap_or_default(),
            is_default: *id == choice.current,
        };
        Some(choice.values.iter().zip(&choice.entries).map(model).collect())
    }

    /// Each with its description.
    fn modes(&self) -> Vec<(&str, &str)> {
        let offered =
            self.choice(Setting::Mode).into_iter().flat_map(|choice| choice.values.iter().zip(&choice.entries));
        offered.map(|(id, entry)| (id.as_str(), text(&entry["description"]))).collect()
    }

    pub fn has_modes(&self) -> bool {
        self.choice(Setting::Mode).is_some()
    }

    fn choice(&self, setting: Setting) -> Option<&Choice> {
        self.choices[setting as usize].as_ref()
    }
}

impl Acp {
    fn wanted(&self, setting: Setting) -> Option<&str> {
        match setting {
            Setting::Model => self.settings.model.as_deref(),
            Setting::Effort => self.settings.effort.as_deref(),
            Setting::Mode if self.session.has_mode => None,
            Setting::Mode => {
                let native = self.settings.mode.native.as_deref();
                native.or_else(|| modes::strictest_fitting(self.access, &self.session.modes()))
            }
        }
    }

    /// Sets the first setting from `next` on that needs it. With none left, the session is ready.
    pub(super) fn set_from(&mut self, next: Option<Setting>, out: &mut Vec<Output>) {
        let Some(setting) = next else {
            self.warn_of_unknown_mode(out);
            self.session.has_mode = true;
            return out.push(Output::Ready(self.ready()));
        };
        let Some(value) = self.wanted(setting) else { return self.set_from(setting.next(), out) };
        let Some(choice) = self.session.choice(setting) else {
            return self.refused(setting, "it offers no such choice", out);
        };
        let skips_rules = self.settings.manifest.acp.skips_rules_in.as_deref() == Some(value);
        let is_unsure = setting == Setting::Mode && self.settings.manifest.acp.misreports_resumed_mode;
        if choice.current == value && !skips_rules && !is_unsure {
            return self.set_from(setting.next(), out);
        }
        let session = &self.session.id;
        let (method, params) = match (&choice.config_id, setting) {
            (Some(id), _) => {
                ("session/set_config_option", json!({"sessionId": session, "configId": id, "value": value}))
            }
            (None, Setting::Mode) => ("session/set_mode", json!({"sessionId": session, "modeId": value})),
            (None, _) => ("session/set_model", json!({"sessionId": session, "modelId": value})),
        };
        self.rpc.call(AcpRequest::Set(setting), method, params, out);
    }

    pub(super) fn was_set(&mut self, setting: Setting, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        match reply {
            Ok(reply) => {
                let value = self.wanted(setting).unwrap_or_default().to_owned();
                if let Some(choice) = &mut self.session.choices[setting as usize] {
                    choice.current = value;
                }
                self.session.learn(&reply);
                let skips_rules_in = &self.settings.manifest.acp.skips_rules_in;
                if setting == Setting::Mode && skips_rules_in.is_some() && *skips_rules_in == self.settings.mode.native
                {
                    self.settings.mode.native = Some(self.asking_mode().to_owned());
                    return self.set_from(Some(Setting::Mode), out);
                }
                self.set_from(setting.next(), out);
            }
            Err(error) => self.refused(setting, &describe(&error), out),
        }
    }

    fn warn_of_unknown_mode(&self, out: &mut Vec<Output>) {
        let is_unchosen = !self.session.has_mode && self.wanted(Setting::Mode).is_none();
        let needs_one = self.access != Access::Full
            && self.settings.mode.args.is_empty()
            && self.settings.manifest.verified_against.is_none();
        if let Some(Choice { current, values, .. }) =
            self.session.choice(Setting::Mode).filter(|_| is_unchosen && needs_one)
        {
            out.push(Output::Event(Body::notice(format!(
                "drover can't tell which of this agent's modes asks ({}), so it stays in \"{current}\": name one as native in a manifest",
                values.join(", ")
            ))));
        }
    }

    /// The agent's own name for the mode that asks.
    fn asking_mode(&self) -> &str {
        let mode = self.settings.manifest.mode(Access::Ask.name()).ok();
        mode.and_then(|mode| mode.native.as_deref()).unwrap_or("default")
    }

    fn refused(&mut self, setting: Setting, why: &str, out: &mut Vec<Output>) {
        let manifest = &self.settings.manifest;
        let agent = &manifest.name;
        let name = setting.name();
        let value = self.wanted(setting).unwrap_or_default();
        let message = format!("{agent} can't take the {name} \"{value}\": {why}");
        let choice = self.session.choice(setting);
        let is_asking = choice.is_some_and(|mode| mode.current == self.asking_mode());
        // To answer for the user here would overrule the agent's own settings.
        if setting == Setting::Mode && is_asking && matches!(self.access, Access::Edit | Access::Full) {
            out.push(Output::Event(Body::notice(format!("{message}\nthe session goes on in the mode \"ask\""))));
            out.push(Output::ModeRefused);
            self.access = Access::Ask;
            return self.set_from(setting.next(), out);
        }
        // If the agent stays in a mode that asks, we can enforce any other mode by answering its asks.
        if setting == Setting::Mode && (self.access == Access::Full || choice.is_none() || is_asking) {
            let notice = format!("{message}\ndrover answers its asks to keep to the mode \"{}\"", self.access.name());
            out.push(Output::Event(Body::notice(notice)));
            return self.set_from(setting.next(), out);
        }
        // An effort that was set for one model must not rule out another.
        if setting == Setting::Effort && choice.is_none() && self.session.choice(Setting::Model).is_some() {
            out.push(Output::Event(Body::notice(format!("the effort \"{value}\" was not taken; this model has none"))));
            return self.set_from(setting.next(), out);
        }
        let error = match choice {
            Some(choice) => {
                let some: Vec<_> = choice.values.iter().take(12).map(String::as_str).collect();
                Error::new(Code::AgentError, message).hint(format!("its choices include: {}", some.join(", ")))
            }
            None => Error::new(Code::Unsupported, message).hint(format!("leave out --{name}")),
        };
        out.push(Output::Failed(error));
    }

    fn ready(&self) -> Ready {
        let has = [
            (Flag::CanResume, self.features.resume_method.is_some()),
            (Flag::CanBranch, self.features.forks),
            (Flag::AcceptsImages, self.features.takes_images),
            // Another model may take an effort, where this one takes none.
            (Flag::TakesEffort, [Setting::Effort, Setting::Model].iter().any(|it| self.session.choice(*it).is_some())),
            (Flag::ListsModels, self.session.choice(Setting::Model).is_some()),
            (
                Flag::CanAdopt,
                self.features.replays && (self.features.lists || !self.settings.manifest.history.files.is_empty()),
            ),
            (Flag::CanSteer, self.settings.manifest.acp.prompt_steers),
        ];
        let lacking = has.into_iter().filter(|&(flag, has)| !has && self.settings.manifest.capabilities.has(flag));
        Ready {
            native_id: self.session.id.clone(),
            model: self.settings.model.clone().or_else(|| Some(self.session.choice(Setting::Model)?.current.clone())),
            lacks: lacking.map(|(flag, _)| flag).collect(),
            extra: self.own_modes(),
        }
    }

    /// For an agent whose manifest doesn't list them.
    fn own_modes(&self) -> Extra {
        let is_listed = self.settings.manifest.modes.iter().any(|mode| mode.native.is_some());
        let Some(choice) = self.session.choice(Setting::Mode).filter(|_| !is_listed) else { return Extra::new() };
        let info =
            |(id, description): (&str, &str)| ModeInfo { names: vec![id.into()], description: description.into() };
        let all: Vec<ModeInfo> = self.session.modes().into_iter().map(info).collect();
        Extra::from_iter([("own_mode".to_owned(), json!(choice.current)), (OWN_MODES.to_owned(), json!(all))])
    }
}
