//! The journal that a new session starts with: empty, in a lane, a branch of another, a handoff, or
//! an adopted conversation.

use drover_capabilities::require;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::content::{Message, Role};
use drover_protocol::domain::lane::Lane;
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::Branch;
use drover_protocol::{Code, Env, Error, Millis, Result};
use drover_providers::history::PastTurn;

use super::encoder::JournalEncoder;
use super::rewind::check_turn;
use super::{Config, JOURNAL_VERSION, JournalState, Stored, digest};

pub struct NewSession {
    pub config: Config,
    pub journal: Vec<u8>,
}

fn begin(config: &Config, now: Millis) -> JournalEncoder {
    let mut encoder = JournalEncoder::new(config.session_id.clone(), JournalState::default(), now);
    encoder.write(Body::System(System::Created {
        version: JOURNAL_VERSION,
        name: config.name.clone(),
        agent: config.manifest.name.clone(),
        dir: config.dir.clone(),
        mode: config.mode.clone(),
        account: config.account.clone(),
        parent: config.parent.clone(),
        owner: config.owner.clone(),
        terminal: config.manifest.is_terminal(),
        sandboxed: config.sandbox.is_some(),
        model: config.model.clone(),
        effort: config.effort.clone(),
    }));
    if config.manifest.terminal.is_fallback {
        let agent = &config.manifest.name;
        encoder.write(Body::notice(format!(
            "this {agent} is too old for its structured wire, so it runs in its terminal"
        )));
    }
    if !config.guarded.is_empty() {
        encoder.write(Body::System(System::Guarded { tools: config.guarded.clone() }));
    }
    encoder
}

/// The first line of a new session's journal.
pub fn first_line(config: &Config, now: Millis) -> Vec<u8> {
    begin(config, now).take()
}

impl NewSession {
    pub fn empty(config: Config, now: Millis) -> Self {
        Self { journal: first_line(&config, now), config }
    }

    pub fn in_lane(config: Config, lane: Lane, warnings: &[String], now: Millis) -> Self {
        let mut encoder = begin(&config, now);
        encoder.write_lane(lane, warnings);
        Self::of(config, encoder)
    }

    /// `events` are those of the source's journal.
    pub fn handoff(config: Config, source: Summary, events: impl Iterator<Item = Event>, now: Millis) -> Self {
        let mut encoder = begin(&config, now);
        let text = digest::digest(&source.agent, events);
        if let Some(lane) = source.lane {
            encoder.write(Body::System(System::Lane(lane)));
        }
        encoder.write(Body::System(System::Handoff { from_session: source.id, from_agent: source.agent }));
        encoder.write(Body::System(System::Note { topic: digest::TOPIC.to_owned(), text }));
        Self::of(config, encoder)
    }

    fn of(config: Config, mut encoder: JournalEncoder) -> Self {
        Self { config, journal: encoder.take() }
    }

    /// The last turn that the branch holds.
    pub fn check_branch(branch: &Branch, source: &Stored) -> Result<u64> {
        let Stored { config, ledger: journal_state, .. } = source;
        require(&config.manifest, Flag::CanBranch, "branch")?;
        let last = branch.turn.unwrap_or(journal_state.summary.turn - u64::from(journal_state.summary.in_turn));
        check_turn(&journal_state.summary, last)?;
        if last != journal_state.summary.turn {
            config.manifest.require_partial_copies("branch before its latest turn, or during one")?;
        }
        if config.manifest.is_terminal() && journal_state.summary.native_id.is_none() {
            let message = format!("no conversation is known for sure to be that of {}", config.name);
            return Err(Error::new(Code::Unsupported, message).hint("send it a prompt first"));
        }
        Ok(last)
    }

    /// `events` are those of the source's journal. `copy` is the agent's id for its copy, if it has made that already.
    pub fn branch(
        branch: Branch,
        source: Stored,
        events: impl Iterator<Item = Event>,
        copy: Option<String>,
        now: Millis,
    ) -> Result<Self> {
        let last = Self::check_branch(&branch, &source)?;
        let Stored { config, ledger: journal_state, .. } = source;
        let mut latest_init = None;
        let config = Config {
            session_id: branch.session_id,
            name: branch.name,
            guarded: journal_state.summary.guarded.clone(),
            ..config
        };
        let mut encoder = begin(&config, now);
        for Event { mut body, turn, .. } in events {
            let copied = &encoder.state.summary;
            if copied.turn == last && !copied.in_turn && branch.turn.is_some() || turn.is_some_and(|turn| turn > last) {
                break;
            }
            if turn.is_some() && !copied.in_turn {
                encoder.open_turn();
            }
            match &mut body {
                // What a turn cost counts in one session only.
                Body::Result(result) => {
                    result.usage = None;
                    result.total_cost_usd = None;
                }
                Body::User { .. } | Body::Assistant { .. } => {}
                Body::System(init @ System::Init { .. }) => latest_init = Some(init.clone()),
                Body::System(System::Rewound { .. } | System::Adopted { .. }) => {}
                Body::System(System::Handoff { .. }) => {}
                _ => continue,
            }
            encoder.write(body);
        }
        encoder.write(Body::System(System::Branched { from_session: branch.from_session }));
        match (copy, latest_init) {
            (Some(native_id), Some(System::Init { agent, model, mode, flags, extra, .. })) => {
                encoder.write(Body::System(System::Init { agent, model, mode, flags, native_id, extra }));
            }
            (Some(native_id), _) => encoder.write(Body::System(System::Adopted { native_id })),
            (None, _) => {}
        }
        if let Some(lane) = journal_state.summary.lane {
            encoder.write(Body::System(System::Lane(lane)));
        }
        if journal_state.choices != Default::default() {
            encoder.write(Body::System(System::Changed { choices: journal_state.choices, command_id: None }));
        }
        Ok(Self::of(config, encoder))
    }

    /// `env` is the agent's, whose secrets the turns may hold.
    pub fn adoption(config: Config, env: &Env, native_id: String, turns: Vec<PastTurn>, now: Millis) -> Self {
        let mut encoder = begin(&config, now);
        encoder.masker.learn_env(env);
        for (number, PastTurn { prompt, events, result }) in (1..).zip(turns) {
            encoder.open_turn();
            let message = Message::new(Role::User, prompt);
            let prompt_id = Some(format!("{native_id}/{number}"));
            encoder.write(Body::User { message, parent_tool_use_id: None, prompt_id, tool_use_result: None });
            for event in events {
                encoder.write(event);
            }
            encoder.close_tools(false, result.subtype);
            encoder.write(Body::Result(result));
        }
        encoder.write(Body::System(System::Adopted { native_id }));
        Self::of(config, encoder)
    }
}
