//! The commands that question an agent: `test`, `probe`, `models`, `modes` and `commands`.

use drover_capabilities::builtin;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::agent::ModeInfo;
use drover_protocol::domain::conversation::Model;
use drover_protocol::domain::setup::Findings;
use drover_protocol::host::{Models, OneShot, Probe, SlashCommands};
use drover_protocol::session::event::SlashCommand;

use super::{Placed, setup};
use crate::commands::place::Machine;
use crate::commands::{Context, Exit};
use crate::console;
use crate::show::style::{BOLD, DIM, PLAIN, paint};
use crate::show::table;
use crate::show::text::{clip, duration};

const TEST_PROMPT: &str = "Reply with one word: ready";

pub async fn test(context: &mut Context, Placed { agent, place }: Placed) -> Exit {
    let call = OneShot { prompt: TEST_PROMPT.to_owned(), subject: place.connect(context, agent.clone()).await? };
    let answer = context.client.call(&call).await?;
    let model = answer.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
    context.done(
        &answer,
        &format!("{agent}{model} replied in {}: {}", duration(answer.duration_ms), clip(&answer.text, 200)),
    )
}

pub async fn probe(context: &mut Context, Placed { agent, place }: Placed) -> Exit {
    let asked = Probe(place.connect(context, agent).await?);
    let findings = context.client.call(&asked).await?;
    context.list(&[findings], |found| found.iter().map(report).collect(), "")
}

pub async fn models(context: &mut Context, Placed { agent, place }: Placed) -> Exit {
    let asked = Models(place.connect(context, agent).await?);
    let models = context.client.call(&asked).await?;
    context.list(&models, models_table, "it lists no models")
}

pub async fn modes(context: &mut Context, agent: String, machine: Machine) -> Exit {
    let info = setup::look_up(context, agent.clone(), &machine).await?;
    let mut modes = info.mode_help;
    let is_added = builtin().iter().all(|manifest| manifest.name != agent);
    if is_added && info.installed && info.capabilities.has(Flag::Structured) {
        let probe = Probe(machine.connect(context, agent, None).await?);
        match context.client.call(&probe).await {
            Ok(found) => modes.extend(found.own_modes.iter().map(as_own)),
            Err(error) => console::remark(&format!("its own modes are not listed: {error}")),
        }
    }
    context.list(&modes, modes_table, "it has no modes")
}

pub async fn commands(context: &mut Context, Placed { agent, place }: Placed) -> Exit {
    let asked = SlashCommands(place.connect(context, agent).await?);
    let commands = context.client.call(&asked).await?;
    let row = |command: &SlashCommand| [(BOLD, format!("/{}", command.name)), (DIM, clip(&command.description, 80))];
    context.list(&commands, |all| table(["COMMAND", "ABOUT"], all.iter().map(row)), "it lists no slash commands")
}

/// `--mode` doesn't take its name.
fn as_own(ModeInfo { names, description }: &ModeInfo) -> ModeInfo {
    ModeInfo { names: Vec::new(), description: format!("Its own mode {}: {description}", names.join(", ")) }
}

fn report(Findings { path, version, models, modes, own_modes, capabilities, mcp }: &Findings) -> String {
    let flags = |wanted| {
        capabilities.iter().filter(|(_, on)| *on == wanted).map(|(flag, _)| flag).collect::<Vec<_>>().join(" ")
    };
    let seen = |was_seen| if was_seen { "yes" } else { "not observed" };
    let mcp = match mcp.handed_over {
        true => format!("handed over: yes; initialised: {}; tools listed: {}", seen(mcp.initialized), seen(mcp.listed)),
        false => "not handed over, since this agent takes no MCP servers".to_owned(),
    };
    let program = format!("{path} {}", version.as_deref().unwrap_or_default());
    let facts = [("program", program), ("flags on", flags(true)), ("flags off", flags(false)), ("MCP", mcp)];
    let facts = facts.map(|(name, fact)| format!("{}{}\n", paint(DIM, &format!("{name:11}")), paint(PLAIN, &fact)));
    let models = if models.is_empty() { String::new() } else { format!("\n{}", models_table(models)) };
    format!(
        "{}\n{}{models}",
        facts.concat(),
        modes_table(&modes.iter().cloned().chain(own_modes.iter().map(as_own)).collect::<Vec<_>>())
    )
}

fn modes_table(modes: &[ModeInfo]) -> String {
    table(
        ["MODE", "WHAT IT DOES"],
        modes.iter().map(|mode| [(BOLD, mode.names.join(", ")), (PLAIN, mode.description.clone())]),
    )
}

fn models_table(models: &[Model]) -> String {
    let row = |model: &Model| {
        let about = if model.description.is_empty() { &model.name } else { &model.description };
        let default = if model.is_default { "yes" } else { "" };
        [(BOLD, model.id.clone()), (PLAIN, default.into()), (PLAIN, model.efforts.join(" ")), (DIM, clip(about, 70))]
    };
    table(["MODEL", "DEFAULT", "EFFORTS", "ABOUT"], models.iter().map(row))
}
