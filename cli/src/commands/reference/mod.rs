//! Keeps the generated pages current: the command line's reference, and the JSON Schema.

mod examples;

use clap::CommandFactory;
use drover_protocol::config::scenario::Scenario;
use drover_protocol::config::workflow::Workflow;
use drover_protocol::host::{HostCommand, HostNote};
use drover_protocol::session::event::Event;
use drover_protocol::sidecar::{SidecarCommand, SidecarNote};
use drover_protocol::wire::command::Reply;
use drover_protocol::wire::mux::Control;
use serde_json::{Value, json};

fn path_of(page: &str) -> String {
    format!("{}/../docs/{page}", env!("CARGO_MANIFEST_DIR"))
}

fn keep_current(page: &str, current: &str) {
    let path = path_of(page);
    if std::env::var_os("DROVER_UPDATE_DOCS").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    let is_current = std::fs::read_to_string(path).is_ok_and(|found| found == current);
    assert!(is_current, "docs/{page} is stale; run DROVER_UPDATE_DOCS=1 cargo test --bin drover reference");
}

/// Puts the keys in the order of `earlier`, with new ones last, so that a diff of the page shows only real changes.
fn keep_order(object: &mut Value, earlier: &Value) {
    let position = |key: &String| earlier.as_object().and_then(|earlier| earlier.keys().position(|known| known == key));
    let mut entries: Vec<(String, Value)> = object.as_object().unwrap().clone().into_iter().collect();
    entries.sort_by_key(|(key, _)| position(key).unwrap_or(usize::MAX));
    *object = entries.into_iter().collect();
}

fn describe(command: &mut clap::Command, page: &mut String) {
    if !command.has_subcommands() {
        let name = command.get_bin_name().unwrap().to_owned();
        let about = command.get_about().unwrap().to_string();
        let help = command.clone().term_width(110).help_template("{usage}\n\n{all-args}").render_help().to_string();
        let is_own = |line: &&str| {
            !["--json", "-h, --help", "Arguments:", "Options:"].iter().any(|start| line.trim().starts_with(start))
        };
        let lines: Vec<&str> = help.lines().filter(is_own).map(str::trim_end).filter(|line| !line.is_empty()).collect();
        *page += &format!("\n## {name}\n\n{about}.\n\n```text\n{}\n```\n", lines.join("\n"));
    }
    let listed = command.get_subcommands_mut().filter(|command| !command.is_hide_set() && command.get_name() != "help");
    listed.for_each(|command| describe(command, page));
}

#[test]
fn the_reference_is_current() {
    let (mut command, mut page) = (
        super::Cli::command(),
        "# Commands\n\nGenerated from `drover help`. Every command takes `--json`.\n".to_owned(),
    );
    command.build();
    describe(&mut command, &mut page);
    keep_current("commands.md", &page);
}

#[test]
fn the_schema_is_current() {
    let generator = &mut schemars::SchemaGenerator::default();
    let mut schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A line that drover sends",
        "anyOf": [
            generator.subschema_for::<Event>(),
            generator.subschema_for::<Reply>(),
            generator.subschema_for::<HostNote>(),
            generator.subschema_for::<SidecarNote>(),
            generator.subschema_for::<Control>(),
        ],
        "x-host-commands": HostCommand::schemas(generator),
        "x-sidecar-commands": SidecarCommand::schemas(generator),
        "x-page-messages": drover_web::page_schemas(generator),
        "$defs": generator.definitions(),
    });
    let on_file: Value =
        serde_json::from_slice(&std::fs::read(path_of("schema.json")).unwrap_or_default()).unwrap_or_default();
    for table in ["x-host-commands", "x-sidecar-commands", "$defs"] {
        keep_order(&mut schema[table], &on_file[table]);
    }
    keep_current("schema.json", &format!("{schema:#}\n"));
}

#[test]
fn the_schemas_of_the_file_formats_are_current() {
    keep_current("scenario.schema.json", &format!("{:#}\n", schemars::schema_for!(Scenario).as_value()));
    let recipe = schemars::schema_for!(drover_protocol::config::recipe::MachineRecipe);
    keep_current("recipe.schema.json", &format!("{:#}\n", recipe.as_value()));
    keep_current("workflow.schema.json", &format!("{:#}\n", schemars::schema_for!(Workflow).as_value()));
}
