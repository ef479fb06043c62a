//! The OpenAPI document, made from the commands' own types.

use drover_protocol::host::{HostCommand, HostNote};
use drover_protocol::session::event::Event;
use drover_protocol::{Error, Extra};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::commands::LEFT_OUT;

pub fn document() -> Value {
    let generator = &mut SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let as_json = |schema: &Value| json!({"application/json": {"schema": schema}});
    let failure =
        json!({"type": "object", "required": ["error"], "properties": {"error": generator.subschema_for::<Error>()}});
    let failure =
        json!({"description": "The command failed, or the request was refused.", "content": as_json(&failure)});
    let parameter = |place: &str, name: &str, kind: &str, description: &str| json!({"in": place, "name": name, "required": place == "path", "schema": {"type": kind}, "description": description});
    let commands = HostCommand::schemas(generator);
    let mut paths = Extra::new();
    for (name, schemas) in
        commands.as_object().into_iter().flatten().filter(|(name, _)| !LEFT_OUT.contains(&name.as_str()))
    {
        let input =
            schemas["input"]["$ref"].as_str().and_then(|path| generator.definitions().get(path.rsplit('/').next()?));
        let post = json!({
            "operationId": name,
            "description": input.and_then(|input| input["description"].as_str()).unwrap_or_default(),
            "parameters": [parameter("header", "Idempotency-Key", "string", "A command on a session takes effect once for each.")],
            "requestBody": {"content": as_json(&schemas["input"])},
            "responses": {"200": {"description": "Done.", "content": as_json(&schemas["output"])}, "default": failure},
        });
        paths.insert(format!("/api/{name}"), json!({"post": post}));
    }
    let resume = parameter("header", "Last-Event-ID", "string", "Go on after the event with this id.");
    let stream = |name: &str, description: &str, parameters: Value, item: schemars::Schema| {
        let content = json!({"text/event-stream": {"schema": item}});
        json!({"get": {"operationId": name, "parameters": parameters, "responses": {"200": {"description": description, "content": content}, "default": failure}}})
    };
    let changes = "A snapshot, and then a delta for each change. Where it can't resume, it starts with a new snapshot.";
    paths.insert(
        "/api/events".into(),
        stream("events", changes, json!([resume]), generator.subschema_for::<HostNote>()),
    );
    let range = json!([
        parameter("path", "session", "string", "A name, an id or a unique prefix."),
        parameter("query", "after", "integer", "Only the events after this seq."),
        parameter("query", "tail", "integer", "At most so many of the events that exist now."),
        parameter("query", "until", "integer", "End with this seq."),
        parameter("query", "follow", "boolean", "With false, end after the events that exist now."),
        resume,
    ]);
    let events = stream(
        "session_events",
        "The session's events. Each one's id is its seq.",
        range,
        generator.subschema_for::<Event>(),
    );
    paths.insert("/api/sessions/{session}/events".into(), events);
    json!({
        "openapi": "3.1.0",
        "info": {"title": "drover", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": generator.definitions()},
    })
}
